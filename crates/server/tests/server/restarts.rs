//! One server after another on the same store. Killing the real binary is in the CLI's tests.

use std::{future::pending, sync::Arc, time::Duration};

use a2ax_proto::{ErrorKind::*, TaskState::*, *};
use a2ax_server::{Agent, Outcome, relay::RelayRun};
use a2ax_store::{Leases, Memory, TaskLog};
use a2ax_testkit::{Harness, Mock};
use futures_util::StreamExt;

use crate::support::*;

async fn serve(agent: impl Agent, store: &Memory) -> Harness {
    let harness = Harness::setup(agent).store(Arc::new(store.clone())).start().unwrap();
    harness.server().ready().await;
    harness
}

fn resumable() -> impl Agent {
    let mut agent = agent(async |run| {
        if run.is_resumed() {
            let (sent, history) = (run.task().answer(), run.history().count());
            return Ok(Outcome::answer(format!(
                "{} after {sent} at {} {history}",
                run.text(),
                run.checkpoint().unwrap()
            )));
        }
        run.artifact("out").write("one").await?;
        run.save("step 1").await?;
        run.progress("saved").await?;
        run.unless_stopped(pending()).await?
    });
    agent.traits.resumes = true;
    agent
}

#[tokio::test(start_paused = true)]
async fn a_cut_off_run_fails_with_that_reason_and_the_other_tasks_are_whole() {
    let store = Memory::new();
    let first = serve(Mock::default(), &store).await;
    let (done, paused) = (send(first.client(), "hi").await, send(first.client(), "ask").await);
    let running = start(first.client(), "slow 1000").await;
    store.hand_over().await.unwrap();

    let second = serve(Mock::default(), &store).await;
    assert_eq!(second.client().get_task(&done.id).await.unwrap(), done);
    assert_eq!(send(second.client(), to(&paused, "large")).await.answer(), "got large");
    tokio::time::sleep(Duration::from_secs(2000)).await;
    let cut_off = second.client().get_task(running.id).await.unwrap();
    assert!(
        cut_off.reason().unwrap().contains("server stopped") && cut_off.artifacts.is_empty(),
        "the old run is fenced"
    );
}

#[tokio::test(start_paused = true)]
async fn a_resumable_run_is_handed_over_at_shutdown_and_goes_on_from_its_checkpoint() {
    let store = Memory::new();
    let first = serve(resumable(), &store).await;
    let mut events = first.client().send_streaming_message("go").await.unwrap();
    let id = next(&mut events).await.task_id().unwrap().to_owned();
    while outline(&next(&mut events).await) != "working" {}
    let began = tokio::time::Instant::now();
    first.server().shutdown().await;
    assert_eq!(began.elapsed(), Duration::ZERO);
    assert_eq!(refusal(events.next().await.unwrap()), Unavailable);

    let second = serve(resumable(), &store).await;
    let outcome = second.client().watch_task(id).outcome().await.unwrap();
    assert_eq!(outcome.answer(), "one\ngo after one at \"step 1\" 0");
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_waits_for_the_last_uninterrupted_step_and_not_for_a_dropped_one() {
    let mut agent = agent(async |run| {
        let step = |seconds| run.uninterrupted(tokio::time::sleep(Duration::from_secs(seconds)));
        run.accept();
        let (_, _, dropped) = tokio::join!(step(1), step(3), tokio::time::timeout(Duration::from_secs(2), step(1000)));
        assert!(dropped.is_err());
        run.unless_stopped(pending()).await?
    });
    agent.traits.resumes = true;
    let harness = serve(agent, &Memory::new()).await;
    start(harness.client(), "go").await;
    let began = tokio::time::Instant::now();
    harness.server().shutdown().await;
    assert_eq!(began.elapsed(), Duration::from_secs(3));
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_lets_short_runs_finish_fails_long_ones_and_takes_no_more() {
    let mock = serve(Mock::default(), &Memory::new()).await;
    let client = client(&mock, CODECS[0], None);
    let shutdown = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        mock.server().shutdown().await;
    };
    let (short, long, ()) = tokio::join!(send(&client, "slow 500"), send(&client, "slow 700"), shutdown);

    assert_eq!((short.status.state, long.status.state), (Completed, Failed));
    assert!(long.reason().unwrap().contains("shut down"));
    assert_eq!(refusal(client.send_message("hi").await), Unavailable);
    assert_eq!(ask(&mock.server().router(), "GET /healthz", &[], "").await.status, 503);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_was_waiting_for_authorization_stays_answerable() {
    let waits = || {
        agent(async |run| {
            if !run.is_follow_up() {
                run.await_auth("sign in").await?;
                run.stopped().await;
            }
            Ok(Outcome::answer("in"))
        })
    };
    let store = Memory::new();
    let first = serve(waits(), &store).await;
    let task = send(first.client(), "go").await;
    first.server().shutdown().await;

    let second = serve(waits(), &store).await;
    let key = a2ax_store::Scope::new("default", "", a2ax_server::Principal::anonymous().id).task(&*task.id);
    assert!(store.load(&key).await.unwrap().unwrap().is_at_rest());
    assert_eq!(send(second.client(), to(&task, "done")).await.answer(), "in");
}

#[tokio::test]
async fn what_would_not_read_back_is_never_stored() {
    let folder = tempfile::tempdir().unwrap();
    let store = Arc::new(a2ax_store::Sqlite::open(folder.path().join("tasks.db")).await.unwrap());
    let odd = || Part { extra: [("url", serde_json::json!(1))].into_iter().collect(), ..Part::text("x") };
    let harness =
        Harness::setup(agent(move |_| async move { Ok(Outcome::answer(odd())) })).store(store).start().unwrap();

    let task = harness.client().get_task(send(harness.client(), "go").await.id).await.unwrap();
    assert!(task.status.state == TaskState::Failed && task.reason().unwrap().contains("cannot be stored"), "{task:?}");
    let service = harness.server().service("default", a2ax_server::Principal::anonymous());
    let sent = service.call(Context::default(), Request::SendMessage(Message::user(odd()).into())).await;
    assert_eq!(sent.err().unwrap().kind, ErrorKind::InvalidParams);
    assert_eq!(harness.client().list_tasks(ListTasks::default()).await.unwrap().tasks, [task]);
}
