//! What an agent can and cannot make happen.

use std::{future::pending, sync::Arc, time::Duration};

use a2ax_proto::{ErrorKind::*, TaskState::*, *};
use a2ax_server::{Agent, AgentError, Cancel, Outcome, Run, Stopped};
use a2ax_testkit::{Gate, Harness, Script};
use futures_util::future::join_all;
use tokio::sync::mpsc;

use crate::support::*;

#[tokio::test]
async fn an_error_or_panic_fails_that_task_alone_and_tells_nothing() {
    let broken = agent(async |run| {
        run.artifact("out").write("so far").await?;
        match &*run.text() {
            "error" => Err("the password is hunter2".into()),
            "panic" => panic!("the password is hunter2"),
            _ => Ok(Outcome::done()),
        }
    });
    let agent = Harness::start(broken).unwrap();
    for text in ["error", "panic"] {
        let task = send(agent.client(), text).await;
        assert_eq!((task.status.state, &*task.answer()), (Failed, "so far"));
        assert!(!format!("{task:?}").contains("hunter2"));
    }
    assert_eq!(send(agent.client(), "fine").await.status.state, Completed);
}

#[tokio::test]
async fn a_cancel_signals_the_run_and_drops_what_it_writes_afterwards() {
    let (tell, mut told) = mpsc::unbounded_channel();
    let agent = Harness::start(agent(move |run| {
        let tell = tell.clone();
        async move {
            assert!(!run.is_stopped());
            run.stopped().await;
            assert!(run.is_stopped());
            tell.send(run.artifact("late").write("late").await)?;
            Ok(Outcome::answer("too late"))
        }
    }))
    .unwrap();
    let task = start(agent.client(), "go").await;
    assert_eq!(refusal(agent.client().send_message(to(&task, "more")).await), UnsupportedOperation);
    agent.client().cancel_task(&task.id).await.unwrap();

    assert_eq!(told.recv().await, Some(Err(Stopped)));
    let task = agent.client().get_task(task.id).await.unwrap();
    assert_eq!((task.status.state, task.artifacts.len()), (Canceled, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn when_cancel_races_completion_exactly_one_wins() {
    let quick = agent(async |run| {
        for _ in 0..run.text().parse::<u32>()? {
            tokio::task::yield_now().await;
        }
        Ok(Outcome::answer("done"))
    });
    let agent = Harness::start(quick).unwrap();
    let race = async |turns: u32| {
        let mut events = agent.client().send_streaming_message((turns * 20).to_string()).await.unwrap();
        let id = next(&mut events).await.task_id().unwrap().to_owned();
        match (agent.client().cancel_task(id).await, outlines(events).await) {
            (Ok(_), seen) => assert_eq!(seen, ["canceled"]),
            (refused, seen) => {
                assert_eq!((refusal(refused), seen.join(" ")), (TaskNotCancelable, "done. completed".into()))
            }
        }
    };
    for turns in 0..200 {
        race(turns).await;
    }
}

#[tokio::test]
async fn of_many_answers_to_one_question_the_first_wins() {
    let agent = Script::needs_input().in_process().unwrap();
    let asked = send(agent.client(), "go").await;
    let answers = join_all((0..10).map(|n| agent.client().send_message(to(&asked, &n.to_string())))).await;

    assert_eq!(answers.iter().filter(|answer| answer.is_ok()).count(), 1);
    assert_eq!(agent.client().get_task(asked.id).await.unwrap().history.len(), 3);
}

#[tokio::test]
async fn an_answer_is_taken_although_the_waiting_run_wrote_just_before_it() {
    let gate = Gate::new();
    let write_now = gate.clone();
    let harness = Harness::start(agent(move |run| {
        let gate = gate.clone();
        async move {
            if !run.is_follow_up() {
                run.await_auth("sign in").await?;
                gate.passed().await;
                run.save("in between").await?;
                run.stopped().await;
            }
            Ok(Outcome::answer(Part::data(run.checkpoint().cloned().unwrap_or_default())))
        }
    }))
    .unwrap();
    let task = send(harness.client(), "go").await;
    // On one thread, the run wakes after the answer has read the task and before it writes.
    write_now.open();
    assert_eq!(send(harness.client(), to(&task, "done")).await.answer(), r#""in between""#);
}

#[tokio::test]
async fn a_run_outlives_its_request() {
    let gate = Gate::new();
    let agent = Script::new().drop_connections().wait(&gate).chunk("done").in_process().unwrap();
    assert!(client(&agent, CODECS[0], None).send_message("go").await.is_err());

    let events = agent.client().subscribe_to_task(&agent.tasks().await.unwrap()[0].id).await.unwrap();
    gate.open();
    assert_eq!(outlines(events).await, ["task working", "done.", "completed"]);
}

#[tokio::test(start_paused = true)]
async fn a_run_can_work_through_auth_required_and_the_wait_is_not_timed() {
    let granted = Gate::new();
    let grant = granted.clone();
    let agent = Harness::start(agent(move |run| {
        let granted = granted.clone();
        async move {
            if !run.is_follow_up() {
                run.await_auth("sign in").await?;
                granted.passed().await;
            }
            Ok(Outcome::answer(run.text()))
        }
    }))
    .unwrap();
    let mut patient = agent.client().send_streaming_message("by itself").await.unwrap();
    assert_eq!(
        [outline(&next(&mut patient).await), outline(&next(&mut patient).await)],
        ["task working", "auth-required"]
    );
    let told = send(agent.client(), "first").await;
    assert_eq!(send(agent.client(), to(&told, "when told")).await.answer(), "when told");

    tokio::time::sleep(Duration::from_secs(7200)).await;
    grant.open();
    assert_eq!(outlines(patient).await, ["working", "by itself.", "completed"]);
    assert_eq!(agent.client().get_task(told.id).await.unwrap().answer(), "when told");
}

#[tokio::test]
async fn the_run_is_given_its_history_checkpoint_and_conversation() {
    let agent = Harness::start(agent(async |run| {
        let history: Vec<_> = run.history().map(Message::text).collect();
        if history.is_empty() {
            run.save("private note").await?;
            return Ok(Outcome::ask("why?"));
        }
        let earlier = run.conversation(10).await?.len();
        Ok(Outcome::answer(format!("{history:?} {} {earlier}", run.checkpoint().unwrap())))
    }))
    .unwrap();
    let first = send(agent.client(), "one").await;
    assert!(!format!("{first:?}").contains("private"));
    let second = send(agent.client(), Message { context_id: Some(first.context_id), ..Message::user("two") }).await;

    assert_eq!(send(agent.client(), to(&second, "because")).await.answer(), r#"["two", "why?"] "private note" 1"#);
}

/// The core of a forwarder.
struct Relay(a2ax_client::Client);

impl Agent for Relay {
    fn card(&self) -> AgentCard {
        a2ax_server::card("relay", "Passes messages on")
    }

    fn traits(&self) -> a2ax_server::AgentOptions {
        a2ax_server::AgentOptions { replies: true, ..Default::default() }
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        if run.text() == "refuse" {
            return Ok(Outcome::refuse(ProtocolError::new(Other(-31000), "not today")));
        }
        let task_id = run.checkpoint().map(Json::parse).transpose()?;
        let mut upstream = self.0.watch(Message { task_id, context_id: None, ..run.message().clone() });
        while let Some(event) = upstream.next().await? {
            if let Event::Task(task) = &event {
                run.save(&*task.id).await?;
            }
            if let Some(outcome) = run.relay(event).await? {
                return Ok(outcome);
            }
        }
        pending().await
    }

    async fn cancel(&self, cancel: Cancel) -> Result<(), ProtocolError> {
        match (cancel.metadata.get("please"), cancel.checkpoint.unwrap().parse::<String>()) {
            (Some(_), Ok(id)) => self.0.cancel_task(id).await.map(drop).map_err(|_| ProtocolError::new(Internal, "no")),
            _ => Err(ProtocolError::new(TaskNotCancelable, "say please")),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_forwarder_can_relay_reply_refuse_and_decline_a_cancel() {
    let upstream = Arc::new(Harness::start(a2ax_testkit::Mock::default()).unwrap());
    let hub = Harness::start(Relay(upstream.client().clone())).unwrap();
    let client = hub.client();

    let relayed = send(client, "chunks 3").await;
    let original = upstream.tasks().await.unwrap().remove(0);
    assert_eq!(relayed.artifacts, original.artifacts);
    assert_ne!(relayed.id, original.id);
    assert_eq!(outlines(client.send_streaming_message("say hi").await.unwrap()).await, ["message hi"]);
    assert_eq!(refusal(client.send_message("refuse").await), Other(-31000));
    assert_eq!(hub.tasks().await.unwrap().len(), 1);

    let paused = send(client, "ask").await;
    assert_eq!(refusal(client.send_message(to(&paused, "refuse")).await), Other(-31000));
    assert_eq!(client.get_task(&paused.id).await.unwrap(), paused, "a refused answer leaves no trace");
    for task in [paused, start(client, "slow 1000").await] {
        assert_eq!(refusal(client.cancel_task(&task.id).await), TaskNotCancelable);
        assert_eq!(client.get_task(&task.id).await.unwrap().status.state, task.status.state);
        let politely = CancelTask { id: task.id, metadata: Fields::from_iter([("please", "yes")]) };
        assert_eq!(client.cancel_task(politely).await.unwrap().status.state, Canceled);
    }
    assert_eq!(send(client, to(&send(client, "ask").await, "large")).await.answer(), "got large");
}

#[tokio::test]
async fn relayed_events_cannot_make_an_illegal_stream() {
    let agent = Harness::start(agent(async |run| {
        let foreign = ArtifactUpdate { task_id: "foreign".into(), append: true, ..ArtifactUpdate::default() };
        run.relay(Event::Artifact(ArtifactUpdate { artifact: Artifact::new("a", ["x".into()]), ..foreign })).await?;
        run.relay(Event::Message(Message::new(Role::User, []))).await?;
        run.relay(Event::Status(StatusUpdate::default())).await?;
        Ok(Outcome::reply("bye"))
    }))
    .unwrap();
    let events = agent.client().send_streaming_message("go").await.unwrap();
    assert_eq!(outlines(events).await, ["task working", "x", "working", "working", "completed"]);
}

#[tokio::test]
async fn agents_can_be_replaced_while_a_stream_is_open() {
    let gate = Gate::new();
    let agent = Script::new().wait(&gate).chunk("old").in_process().unwrap();
    let events = agent.client().send_streaming_message("go").await.unwrap();

    agent.server().agents().insert("default", Script::new().chunk("new")).unwrap();
    assert_eq!(send(agent.client(), "go").await.answer(), "new");
    assert!(agent.server().agents().remove("default"));
    assert_eq!(ask(&agent.server().router(), "POST /", &[], rpc_send("go")).await.status, 404);
    gate.open();
    assert_eq!(outlines(events).await, ["task working", "old.", "completed"]);
}
