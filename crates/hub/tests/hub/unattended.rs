//! Tasks that nobody waits for any more: long pauses for authorization, and those that the hub failed.

use std::{sync::Arc, time::Duration};

use a2ax_hub::{Hub, Roster};
use a2ax_proto::{Event, Operation, StatusUpdate, Task, TaskState, TaskStatus, Timestamp};
use a2ax_server::{Limits, Outcome, Run};
use a2ax_store::{Append, Entry, Expect, Lease, Scope};
use a2ax_testkit::{Fault, Gate, Harness};
use futures_util::TryStreamExt;
use tokio::time::sleep;

use crate::rig::*;

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);

/// Asks each question in turn, and goes on by itself when its gate opens.
fn asking(questions: &[(&'static str, &Gate)]) -> Harness {
    let questions: Arc<[_]> = questions.iter().map(|(question, gate)| (*question, (*gate).clone())).collect();
    plain(Behaves(move |run: Run| {
        let questions = questions.clone();
        async move {
            write_out(&run, "wel", false).await?;
            for (question, gate) in &*questions {
                run.await_auth(*question).await?;
                gate.passed().await;
            }
            write_out(&run, "come", true).await?;
            Ok(Outcome::done())
        }
    }))
}

async fn gauge(rig: &Rig, name: &str) -> usize {
    let (_, text) = rig.get(Some("olga"), "/metrics").await;
    let line = text.lines().find(|line| line.starts_with(name)).unwrap();
    line.rsplit(' ').next().unwrap().parse().unwrap()
}

async fn now(rig: &Rig, task: &Task) -> Task {
    rig.client("ana").get_task(&*task.id).await.unwrap()
}

async fn limited(agent: &Harness, limits: Limits) -> Rig {
    let roster = Roster::new(access()).agent("agent", upstream(agent));
    let hub = Hub::builder(roster).server(|server| server.public_url(URL).limits(limits)).start().await.unwrap();
    hub.server().ready().await;
    Rig { hub }
}

#[tokio::test(start_paused = true)]
async fn abandoned_tasks_hold_no_run_and_can_still_be_answered() {
    let agent = mock();
    let rig = limited(&agent, Limits { runs: 2, ..Limits::default() }).await;
    let idle = gauge(&rig, "a2ax_tokio_tasks").await;
    let (first, _) = (rig.send("ana", "auth").await, rig.send("ana", "auth").await);
    assert!(gauge(&rig, "a2ax_tokio_tasks").await >= idle + 2);

    sleep(2 * MINUTE).await;

    assert_eq!((gauge(&rig, "a2ax_runs_active").await, gauge(&rig, "a2ax_tokio_tasks").await), (0, idle));
    assert_eq!(now(&rig, &first).await, first);
    assert_eq!(rig.send("ana", answer(&first, "key")).await.answer(), "got key");
}

#[tokio::test(start_paused = true)]
async fn a_senders_stream_ends_with_the_run() {
    let agent = mock();
    let rig = Rig::of(upstream(&agent)).await;
    let stream = rig.client("ana").send_streaming_message(a2ax_proto::Message::user("auth")).await.unwrap();

    let events: Vec<Event> = tokio::time::timeout(2 * MINUTE, stream.try_collect()).await.unwrap().unwrap();

    assert_eq!(events.last().unwrap().status().unwrap().state, TaskState::AuthRequired);
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_goes_on_by_itself_is_followed_however_late() {
    for wait in [MINUTE / 2, MINUTE, HOUR] {
        let (first, second) = (Gate::new(), Gate::new());
        let agent = asking(&[("sign in", &first), ("and again", &second)]);
        let rig = Rig::of(upstream(&agent)).await;
        let task = rig.send("ana", "go").await;
        let rig = rig.restart(upstream(&agent)).await;
        sleep(wait).await;
        assert_eq!(now(&rig, &task).await.status, task.status);

        first.open();
        sleep(wait).await;
        assert_eq!(now(&rig, &task).await.status.message.unwrap().text(), "and again");
        second.open();
        sleep(MINUTE / 2).await;

        let done = now(&rig, &task).await;
        assert_eq!((done.status.state, &*done.answer()), (TaskState::Completed, "welcome"));
        assert_eq!(Vec::from_iter(done.history.iter().map(|said| said.text())), ["go", "sign in", "and again"]);
        assert_eq!(agent.messages_received(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn so_is_one_that_was_out_of_reach_and_missed_an_answer() {
    let gate = Gate::new();
    let agent = asking(&[("sign in", &gate)]);
    let rig = Rig::of(upstream(&agent)).await;
    let task = rig.send("ana", "go").await;
    agent.inject(Fault::unreachable().always());
    rig.client("ana").send(answer(&task, "too early")).await.unwrap_err();
    sleep(HOUR).await;

    agent.heal();
    gate.open();
    sleep(MINUTE).await;

    assert_eq!((&*now(&rig, &task).await.answer(), received(&agent).len()), ("welcome", 1));
}

#[tokio::test(start_paused = true)]
async fn older_pauses_are_asked_about_less_often() {
    for (age, asked) in [(5 * MINUTE, 480), (5 * HOUR, 40), (500 * HOUR, 2)] {
        let agent = mock();
        let rig = Rig::of(upstream(&agent)).await;
        let task = rig.send("ana", "auth").await;
        // A paused clock does not move the time of day, so the pause is dated back.
        let status = TaskStatus { timestamp: Some(Timestamp::now() - age), ..task.status };
        let dated =
            StatusUpdate { task_id: task.id.clone(), context_id: task.context_id, status, ..Default::default() };
        let key = Scope::new("agent", "", "ana").task(&*task.id);
        rig.hub
            .store()
            .append(Append::new(key, Expect::Unfinished, [Entry::Status(dated)], Lease::Release))
            .await
            .unwrap();
        sleep(MINUTE / 60).await;
        let reads = || agent.calls().iter().filter(|call| call.request.operation() == Operation::GetTask).count();
        let before = reads();

        sleep(2 * HOUR).await;

        assert_eq!(reads() - before, asked, "at {age:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn every_pause_that_the_agent_forgot_fails() {
    let agent = mock();
    let rig = Rig::of(upstream(&agent)).await;
    let mut tasks = Vec::new();
    for _ in 0..70 {
        tasks.push(rig.send("ana", "auth").await);
    }
    sleep(2 * MINUTE).await;

    let fresh = mock();
    let rig = rig.restart(upstream(&fresh)).await;
    sleep(MINUTE / 3).await;

    for task in &tasks {
        assert!(now(&rig, task).await.reason().unwrap().contains("no longer knows this task"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_passes_a_limit_of_the_hub_is_canceled_at_the_agent() {
    let agent = mock();
    let rig = limited(&agent, Limits { task_bytes: 10_000, ..Limits::default() }).await;

    let reason = rig.send("ana", "burst 1000 1000 1000").await.reason().unwrap();
    sleep(MINUTE).await;

    assert!(reason.contains("limit of 10000 bytes"), "{reason}");
    assert_eq!(agent.tasks().await.unwrap()[0].status.state, TaskState::Canceled);
}
