//! Memory is reserved before it is used, and past a budget work waits or is refused.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use a2ax_client::{Client, Retry};
use a2ax_proto::{ErrorKind::Unavailable, TaskState::*, *};
use a2ax_server::{AgentOptions, Auth, Limits, Outcome, Run, Server};
use a2ax_store::{Memory, Sqlite, Store};
use a2ax_testkit::{Gate, Harness, Mock};
use axum::response::Response;
use futures_util::{StreamExt, future::join_all};
use tokio::time::{Instant, sleep};
use tower::ServiceExt;

use crate::support::*;

const LARGE: usize = 400_000;
const LARGE_TASK: &str = "burst 1 400000";
const NO_MEMORY: &str = "limit of memory for replies";

/// Has room to build one reply with a large task, but not while another is being sent.
fn room_for_one_reply() -> Limits {
    Limits { total_reply_bytes: LARGE * 7 / 2, ..Limits::default() }
}

fn mock(limits: Limits) -> Harness {
    Harness::setup(Mock::default()).server(|server| server.limits(limits)).start().unwrap()
}

fn with_file(text: &str) -> Message {
    Message::new(Role::User, vec![Part::text(text), Part::file(vec![7; LARGE * 3 / 4], "f.bin", "a/b")])
}

/// A client that waits longer than the server does.
fn patient(harness: &Harness, (binding, version): (Binding, Version)) -> Client {
    let builder = harness.client_builder().binding(binding).version(version);
    builder.retry(Retry::never()).timeout(Duration::from_secs(600)).build().unwrap()
}

async fn unread_reply(harness: &Harness, id: &str) -> Response {
    let get = request(&format!("GET /tasks/{id}"), &[("a2a-version", "1.0")], "");
    let reply = harness.server().router().oneshot(get).await.unwrap();
    assert_eq!(reply.status(), 200);
    reply
}

#[tokio::test(start_paused = true)]
async fn a_large_read_waits_for_memory_and_a_small_one_does_not() {
    let mock = mock(room_for_one_reply());
    let client = patient(&mock, CODECS[0]);
    let id = send(&client, LARGE_TASK).await.id;
    let unread = unread_reply(&mock, &id).await;

    let started = Instant::now();
    let others = async {
        let small = send(&client, "small").await;
        assert_eq!(client.get_task(small.id).await.unwrap().answer(), "small");
        assert!(started.elapsed() < Duration::from_secs(1));
        sleep(Duration::from_secs(5)).await;
        drop(unread);
    };
    let (read, ()) = tokio::join!(client.get_task(&*id), others);
    assert_eq!(read.unwrap().answer().len(), LARGE);
    assert!(started.elapsed() >= Duration::from_secs(5));
}

#[tokio::test(start_paused = true)]
async fn calls_that_find_no_memory_are_refused_and_change_nothing() {
    let mock = mock(room_for_one_reply());
    let client = patient(&mock, CODECS[0]);
    let paused = send(&client, with_file("ask")).await;
    let unread = unread_reply(&mock, &paused.id).await;

    let refusals = [
        client.get_task(&*paused.id).await.err(),
        client.list_tasks(ListTasks::default()).await.err(),
        client.subscribe_to_task(&paused.id).await.err(),
        client.cancel_task(&*paused.id).await.err(),
    ];
    for refused in refusals.map(Option::unwrap) {
        assert!(refused.kind() == Some(Unavailable) && refused.to_string().contains(NO_MEMORY), "{refused}");
    }
    for codec in CODECS {
        let refused = patient(&mock, codec).send_message(to(&paused, "yes")).await.unwrap_err();
        assert!(!refused.may_have_run() && refused.to_string().contains(NO_MEMORY), "{codec:?}: {refused}");
    }

    drop(unread);
    assert_eq!(send(&client, to(&paused, "yes")).await.answer(), "got yes");
}

#[tokio::test(start_paused = true)]
async fn a_send_whose_reply_finds_no_memory_says_that_it_was_accepted() {
    let mock = mock(room_for_one_reply());
    let client = patient(&mock, CODECS[0]);
    let first = Message::user(LARGE_TASK);
    let id = send(&client, first.clone()).await.id;
    let unread = unread_reply(&mock, &id).await;

    let duplicate = client.send_message(first).await.unwrap_err();
    assert!(duplicate.may_have_run() && duplicate.to_string().contains(&id), "{duplicate}");
    let ended = match client.send_streaming_message(LARGE_TASK).await {
        Ok(events) => events.collect::<Vec<_>>().await.pop().unwrap().unwrap_err(),
        Err(error) => error,
    };
    assert!(ended.to_string().contains("was accepted"), "{ended}");
    let blocking = client.send_message(LARGE_TASK).await.unwrap_err();
    assert!(blocking.may_have_run());

    drop(unread);
    let said = blocking.to_string();
    let named = said.split("get the task ").nth(1).unwrap().split(' ').next().unwrap();
    assert_eq!(client.get_task(named).await.unwrap().answer().len(), LARGE);
}

#[tokio::test]
async fn many_readers_take_turns_at_a_task_that_is_larger_than_the_budget() {
    let folder = tempfile::tempdir().unwrap();
    let sqlite = Arc::new(Sqlite::open(folder.path().join("tasks.db")).await.unwrap());
    for store in [sqlite as Arc<dyn Store>, Arc::new(Memory::new())] {
        let limits = Limits { total_reply_bytes: 1, total_output_bytes: 1, ..Limits::default() };
        let mock = Harness::setup(Mock::default()).store(store).server(|server| server.limits(limits)).start().unwrap();
        let readers = CODECS.map(|codec| patient(&mock, codec));
        let answers = readers.iter().map(async |client| {
            let sent = send(client, "burst 2 300000").await;
            let streamed = client.send("burst 2 300000").await.unwrap();
            [sent.answer().len(), client.get_task(sent.id).await.unwrap().answer().len(), streamed.answer().len()]
        });
        assert_eq!(join_all(answers).await, [[600_000; 3]; 5]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_who_waits_holds_no_memory_and_gets_the_whole_task() {
    let gate = Gate::new();
    let wait = gate.clone();
    let writes_then_waits = agent(move |run: Run| {
        let wait = wait.clone();
        async move {
            let mut out = run.artifact("out");
            for _ in 0..4 {
                out.write("x".repeat(LARGE / 4)).await?;
            }
            if run.text() == "wait" {
                wait.passed().await;
            }
            out.finish("!").await?;
            Ok(Outcome::done())
        }
    });
    let harness = Harness::setup(writes_then_waits).server(|server| server.limits(room_for_one_reply()));
    let harness = harness.start().unwrap();
    let client = patient(&harness, CODECS[0]);
    let finished = send(&client, "go").await;

    let others = async {
        sleep(Duration::from_secs(2)).await;
        let started = Instant::now();
        client.get_task(&*finished.id).await.unwrap();
        assert!(started.elapsed() < Duration::from_secs(1));
        gate.open();
    };
    let joins_text = patient(&harness, CODECS[3]);
    let (in_parts, joined, ()) = tokio::join!(send(&client, "wait"), send(&joins_text, "wait"), others);

    assert_eq!([in_parts.answer(), joined.answer()], [finished.answer(), finished.answer()]);
    assert_eq!([in_parts.artifacts[0].parts.len(), joined.artifacts[0].parts.len()], [5, 1]);
    assert_eq!(in_parts.history[0].text(), "wait");
}

#[tokio::test(start_paused = true)]
async fn a_send_whose_task_is_evicted_before_its_reply_says_that_it_has_run() {
    let setup = Harness::setup(Mock::default()).store(Arc::new(Memory::with_bounds(1, 1 << 30)));
    let mock = setup.server(|server| server.limits(room_for_one_reply())).start().unwrap();
    let client = patient(&mock, CODECS[0]);
    let unread = unread_reply(&mock, &send(&client, LARGE_TASK).await.id).await;

    let evict = async {
        sleep(Duration::from_secs(5)).await;
        send(&client, "small").await;
        drop(unread);
    };
    let lost = tokio::join!(client.send_message("burst 4 100000"), evict).0.unwrap_err();
    assert!(lost.may_have_run() && lost.to_string().contains("no longer kept"), "{lost}");
}

/// An agent that works until the gate opens, and counts the runs that have begun.
fn holding(gate: &Gate, begun: &Arc<AtomicUsize>) -> impl a2ax_server::Agent {
    let shared = (gate.clone(), begun.clone());
    let mut holding = agent(move |mut run: Run| {
        let (gate, begun) = shared.clone();
        async move {
            let size = run.message().size();
            if run.text() == "pass on" {
                drop(run.take_input());
            }
            begun.fetch_add(1, SeqCst);
            run.unless_stopped(gate.passed()).await?;
            Ok(Outcome::answer(size.to_string()))
        }
    });
    holding.traits = AgentOptions { resumes: true, ..AgentOptions::default() };
    holding
}

/// One caller's share holds two runs with a file.
fn room_for_two_runs() -> Limits {
    Limits { total_run_bytes: LARGE * 10, ..Limits::default() }
}

#[tokio::test(start_paused = true)]
async fn only_as_many_runs_hold_large_inputs_as_the_budget_allows() {
    let gate = Gate::new();
    let begun = Arc::default();
    let harness = Harness::setup(holding(&gate, &begun)).server(|server| server.limits(room_for_two_runs()));
    let harness = harness.auth(alice_and_bob()).start().unwrap();
    let alice = client(&harness, CODECS[0], Some("alice"));
    for _ in 0..5 {
        start(&alice, with_file("pass on")).await;
    }
    sleep(Duration::from_secs(5)).await;
    let mut states = Vec::new();
    for _ in 0..4 {
        states.push(start(&alice, with_file("keep")).await.status.state);
    }
    assert_eq!(states, [Working, Working, Submitted, Submitted]);
    sleep(Duration::from_secs(5)).await;
    assert_eq!(begun.load(SeqCst), 5 + 2);

    let bob = client(&harness, CODECS[0], Some("bob"));
    start(&bob, with_file("keep")).await;
    start(&bob, "small").await;
    sleep(Duration::from_secs(5)).await;
    assert_eq!(begun.load(SeqCst), 5 + 2 + 2);

    gate.open();
    sleep(Duration::from_secs(10)).await;
    assert_eq!(begun.load(SeqCst), 5 + 4 + 2);
}

#[tokio::test(start_paused = true)]
async fn a_small_message_passes_its_callers_large_one_that_waits_for_memory() {
    let harness = Harness::setup(holding(&Gate::new(), &Arc::default()));
    let harness = harness.server(|server| server.limits(room_for_two_runs())).start().unwrap();
    for state in [Working, Working, Submitted] {
        assert_eq!(start(harness.client(), with_file("keep")).await.status.state, state);
    }
    sleep(Duration::from_secs(5)).await;
    assert_eq!(start(harness.client(), "small").await.status.state, Working);
}

#[tokio::test(start_paused = true)]
async fn a_restart_resumes_large_tasks_as_memory_allows_and_loses_none() {
    let store = Memory::new();
    let gate = Gate::new();
    let first = Harness::setup(holding(&gate, &Arc::default())).store(Arc::new(store.clone())).start().unwrap();
    let mut ids = Vec::new();
    for _ in 0..5 {
        ids.push(start(first.client(), with_file("keep")).await.id);
    }
    first.server().shutdown().await;

    let begun = Arc::default();
    let second = Server::builder(holding(&gate, &begun), Auth::anonymous()).limits(room_for_two_runs());
    let second = second.store(store).build().unwrap();
    second.ready().await;
    sleep(Duration::from_secs(5)).await;
    assert_eq!(begun.load(SeqCst), 2);

    gate.open();
    sleep(Duration::from_secs(10)).await;
    for id in ids {
        let task = ask(&second.router(), &format!("GET /tasks/{id}"), &[("a2a-version", "1.0")], "").await.json;
        assert_eq!(serde_json::from_value::<Task>(task).unwrap().status.state, Completed);
    }
}

#[tokio::test(start_paused = true)]
async fn runs_take_turns_at_building_large_output() {
    let building = Arc::new(AtomicUsize::new(0));
    let builds = agent(move |run: Run| {
        let building = building.clone();
        async move {
            let room = run.output_room();
            room.add(LARGE).await;
            let others = building.fetch_add(1, SeqCst);
            sleep(Duration::from_secs(1)).await;
            building.fetch_sub(1, SeqCst);
            Ok(Outcome::answer(others.to_string()))
        }
    });
    let limits = Limits { total_output_bytes: LARGE * 7, ..Limits::default() };
    let harness = Harness::setup(builds).server(|server| server.limits(limits)).start().unwrap();

    let tasks = join_all((0..8).map(|_| send(harness.client(), "go"))).await;
    // One fits the caller's share, and one more may overdraw it.
    assert_eq!(tasks.iter().map(Task::answer).max().unwrap(), "1");
}
