//! The sample agents that ask do what was decided.
#![allow(clippy::unwrap_used)]

use a2ax_hub::{Access, Hub, Roster};
use a2ax_proto::{
    Context, Message, Reply, Request, Response, Service, Task,
    approval::{Decision, Question},
};
use a2ax_server::{Auth, Principal};
use serde_json::json;

async fn send(hub: &Hub, agent: &str, message: Message) -> Task {
    let service = hub.server().service(agent, Principal::new("ana"));
    let reply = service.call(Context::default(), Request::SendMessage(message.into())).await.unwrap();
    let Reply::Single(Response::Task(task)) = reply else { panic!("{reply:?}") };
    task
}

/// What the agent asks about the request, and its task after the decision.
async fn decide(agent: &str, request: &str, decision: Decision) -> (Question, Task) {
    let mut roster = Roster::new(Access::new(Auth::tokens([("ana", "ana-secret")])));
    for (name, member) in a2ax_demo::agents().unwrap() {
        roster = roster.agent(&name, member);
    }
    let hub = Hub::builder(roster).start().await.unwrap();
    let paused = send(&hub, agent, request.into()).await;
    let question = Question::of(&paused).unwrap();
    let answer = question.resolve(decision).unwrap().message.unwrap();
    (question, send(&hub, agent, Message { task_id: Some(paused.id), ..answer }).await)
}

#[tokio::test(start_paused = true)]
async fn the_deployer_rolls_out_what_was_approved() {
    let rollout = |instances: u32| json!({"release": "mail 1.8", "target": "production", "instances": instances});
    let edit = Decision::Approve { arguments: [("rollout".into(), rollout(3).into())].into() };
    let cases = [
        (Decision::approve(), Some(12)),
        (edit, Some(3)),
        (Decision::allow("canary"), Some(1)),
        (Decision::allow("No: too risky"), None),
        (Decision::deny("too risky"), None),
    ];
    for (decision, instances) in cases {
        let (question, task) = decide("deployer", "Deploy mail 1.8 to production", decision).await;
        assert_eq!(question.calls[0].arguments, Some(rollout(12).into()));
        let done = task.artifacts.first().and_then(|artifact| artifact.parts[0].as_data().cloned());
        assert_eq!(done, instances.map(|instances| rollout(instances).into()));
    }
}

#[tokio::test(start_paused = true)]
async fn billing_shows_the_amount_and_takes_no_for_an_answer() {
    let (question, refunded) = decide("billing", "Refund it", Decision::approve()).await;
    assert_eq!(question.data, [json!({"amount": "249.00", "currency": "USD"}).into()]);
    assert_eq!(refunded.answer(), "The refund is on its way.");
    assert_eq!(decide("billing", "Refund it", Decision::allow("no")).await.1.answer(), "Nothing was refunded.");
}
