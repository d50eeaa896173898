//! The testkit's own promises.
#![allow(clippy::unwrap_used)]

use std::time::Duration;

use a2ax_client::Retry;
use a2ax_proto::{
    Binding, Message, Operation,
    Operation::*,
    TaskState,
    approval::{Decision, Pause, Question},
};
use a2ax_testkit::{Fault, Harness, Mock, Script};
use futures_util::StreamExt;
use http::StatusCode;
use serde_json::json;

fn log(agent: &Harness) -> Vec<(Operation, bool)> {
    agent.calls().iter().map(|call| (call.request.operation(), call.delivered)).collect()
}

#[tokio::test(start_paused = true)]
async fn ready_made_scripts_answer_as_they_say() {
    let cases = [
        (Script::echo(), TaskState::Completed, "echo: one"),
        (Script::needs_input(), TaskState::InputRequired, "got: two"),
        (Script::needs_auth(), TaskState::AuthRequired, "authed: two"),
        (Script::paced(["a", "b", "c"], Duration::from_millis(25)), TaskState::Completed, "abc"),
        (Script::new().chunk("half").fail("broke"), TaskState::Failed, "half"),
        (Script::new().reject("no"), TaskState::Rejected, ""),
    ];
    for (script, state, answer) in cases {
        let agent = script.in_process().unwrap();
        let mut outcome = agent.client().send("one").await.unwrap();
        let task = outcome.task().unwrap();
        assert_eq!(task.status.state, state);
        if state.is_paused() {
            outcome =
                agent.client().send(Message { task_id: Some(task.id.clone()), ..Message::user("two") }).await.unwrap();
        }
        assert_eq!(outcome.answer(), answer);
    }
    let direct = Script::new().named("Bo").reply("hi").setup().url("https://bo.example/a2a").start().unwrap();
    assert!(direct.client().send("x").await.unwrap().task().is_none());
    assert_eq!(direct.client().card().await.unwrap().name, "Bo");
    assert_eq!(log(&direct), [(SendStreamingMessage, true)]);
}

#[tokio::test(start_paused = true)]
async fn calls_that_fail_before_delivery_are_logged_and_only_the_named_ones_fail() {
    let agent = Script::echo().in_process().unwrap();
    agent
        .inject(Fault::unreachable().times(2).on([GetTask]))
        .inject(Fault::status(StatusCode::BAD_GATEWAY).on([GetTask]));
    let id = agent.client().send_message("hi").await.unwrap().task().unwrap().id.clone();
    agent.client().get_task(id).await.unwrap();

    assert_eq!(
        log(&agent),
        [(SendMessage, true), (GetTask, false), (GetTask, false), (GetTask, false), (GetTask, true)]
    );
}

#[tokio::test(start_paused = true)]
async fn a_stream_is_cut_after_exactly_so_many_events_on_every_binding() {
    let mock = Harness::start(Mock::default()).unwrap();
    for binding in [Binding::JsonRpc, Binding::Rest, Binding::Grpc] {
        let client = mock.client_builder().binding(binding).retry(Retry::never()).build().unwrap();
        mock.inject(Fault::cut_after(3));
        let events = client.send_streaming_message("burst 10").await.unwrap();
        assert_eq!(events.map(|event| event.is_ok()).collect::<Vec<_>>().await, [true, true, true, false]);
        assert_eq!(mock.calls().pop().unwrap().codec.binding(), binding);
    }
}

#[tokio::test(start_paused = true)]
async fn the_agent_works_on_while_streams_stay_broken() {
    let agent = Script::paced(["a", "b", "c"], Duration::from_secs(1)).in_process().unwrap();
    agent.inject(Fault::cut_after(2)).inject(Fault::unreachable().on_streams().always());

    assert_eq!(agent.client().send("go").await.unwrap().answer(), "abc");
    assert!(log(&agent).contains(&(SubscribeToTask, false)) && log(&agent).contains(&(GetTask, true)));
    assert_eq!(agent.messages_received(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_test_can_move_a_task_to_any_state() {
    let agent = Script::new().sleep(Duration::from_secs(60)).in_process().unwrap();
    let id = agent.client().start("go").await.unwrap().task().unwrap().id.clone();
    agent.set_task_state(&id, TaskState::InputRequired, Some("sure?")).await.unwrap();
    tokio::time::sleep(Duration::from_secs(120)).await;

    assert_eq!(agent.client().get_task(id).await.unwrap().question().unwrap(), "sure?");
    assert!(agent.set_task_state("nothing", TaskState::Failed, None).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_confirmed_call_runs_only_if_it_is_approved() {
    let arguments = || json!({"target": "prod"}).into();
    let fixed = || Script::new().confirm("deploy", arguments()).chunk("deployed");
    let editable = || Script::new().confirm_editable("deploy", arguments());
    let edit = Decision::Approve { arguments: [("call-1".into(), json!({"target": "test"}).into())].into() };
    let cases = [
        (fixed(), Decision::approve(), "deployed"),
        (fixed(), Decision::allow("Yes."), "deployed"),
        (fixed(), Decision::deny("not today"), "declined"),
        (editable(), Decision::approve(), r#"ran deploy with {"target":"prod"}"#),
        (editable(), edit, r#"ran deploy with {"target":"test"}"#),
    ];
    for (script, decision, expected) in cases {
        let agent = script.in_process().unwrap();
        let paused = agent.client().send("go").await.unwrap().task().unwrap().clone();
        let question = Question::of(&paused).unwrap();
        assert_eq!(question.to_string(), r#"Run deploy with {"target":"prod"}?"#);

        let answer = question.resolve(decision).unwrap().message.unwrap();
        let done = agent.client().send(Message { task_id: Some(paused.id), ..answer }).await.unwrap();
        assert_eq!(done.answer(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn each_pause_has_its_own_token_which_a_stream_and_a_snapshot_agree_on() {
    for binding in [Binding::JsonRpc, Binding::Rest] {
        let agent = Script::new().ask("sure?").ask("sure?").in_process().unwrap();
        let client = agent.client_builder().binding(binding).build().unwrap();
        let mut task_id = None;
        let mut tokens = Vec::new();
        for _ in 0..2 {
            let mut watch = client.watch(Message { task_id: task_id.clone(), ..Message::user("go") });
            let mut streamed = a2ax_proto::Task::default();
            while let Some(event) = watch.next().await.unwrap() {
                streamed.id = event.task_id().unwrap().to_owned();
                streamed.apply(event).unwrap();
            }
            let stored = client.get_task(streamed.id.clone()).await.unwrap();
            assert_eq!(Pause::of(&streamed).token(), Pause::of(&stored).token());
            tokens.push(Pause::of(&stored).token().unwrap());
            task_id = Some(stored.id);
        }
        assert_ne!(tokens[0], tokens[1]);
    }
}
