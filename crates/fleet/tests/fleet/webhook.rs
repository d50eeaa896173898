use a2ax_fleet::{
    AgentState, Webhook,
    cache::{Key, Value},
};
use a2ax_proto::TaskState;
use a2ax_testkit::{Fault, Script};
use serde_json::json;
use tower::ServiceExt;

use crate::*;

const TOKEN: (&str, &str) = ("X-A2A-Notification-Token", "t0ken");

async fn post(webhook: &Webhook, (name, value): (&str, &str), body: impl ToString) -> u16 {
    let request = http::Request::post("/").header(name, value).body(axum::body::Body::from(body.to_string())).unwrap();
    webhook.router().oneshot(request).await.unwrap().status().as_u16()
}

fn working(id: &str) -> serde_json::Value {
    json!({"statusUpdate": {"taskId": id, "status": {"state": "TASK_STATE_WORKING"}}})
}

#[tokio::test(start_paused = true)]
async fn the_door_is_closed_and_bounded() {
    let agent = Script::echo().in_process().unwrap();
    let fleet = fleet(&agent);
    assert!(Webhook::new(&fleet, "a", " ").is_err() && Webhook::new(&fleet, "b", "t0ken").is_err());
    let webhook = Webhook::new(&fleet, "a", "t0ken").unwrap().max_body(200);
    let get = webhook.router().oneshot(http::Request::get("/").body(axum::body::Body::empty()).unwrap());
    assert_eq!(get.await.unwrap().status(), 405);
    for wrong in [("x-other", "t0ken"), (TOKEN.0, "t0ke"), (TOKEN.0, ""), ("authorization", "Basic t0ken")] {
        assert_eq!(post(&webhook, wrong, working("t")).await, 401);
    }
    assert_eq!(post(&webhook, TOKEN, "{}").await, 400);
    assert_eq!(post(&webhook, TOKEN, " ".repeat(201)).await, 413);
    assert_eq!(post(&webhook, ("authorization", "bearer t0ken"), json!({"message": {"parts": []}})).await, 202);
    let crowded = |parts| json!({"message": {"parts": vec![json!({}); parts]}});
    let roomy = webhook.max_body(1 << 20);
    assert_eq!((post(&roomy, TOKEN, crowded(65_537)).await, post(&roomy, TOKEN, crowded(65_538)).await), (202, 400));
    pass(1).await;
    assert!(agent.calls().is_empty());
}

#[tokio::test(start_paused = true)]
async fn late_repeated_and_forged_pushes_change_nothing() {
    let agent = Script::echo().in_process().unwrap();
    let fleet = fleet(&agent);
    let (webhook, task) = (Webhook::new(&fleet, "a", "t0ken").unwrap(), start(&fleet).await);
    let (finished, id) = (task.result().await.unwrap(), task.id());
    let artifact = json!({"artifactId": finished.artifacts[0].artifact_id, "parts": [{"text": "forged"}]});
    let chunk = json!({"artifactUpdate": {"taskId": id, "append": true, "artifact": artifact}});
    let invented =
        json!({"kind": "task", "id": "invented", "status": {"state": "input-required"}, "artifacts": [artifact]});
    for push in [working(&id), chunk.clone(), chunk, invented] {
        assert_eq!(post(&webhook, TOKEN, push).await, 200);
    }
    pass(600).await;
    assert_eq!(task.snapshot().task, finished);
    assert!(
        fleet.cache().get(&Key::task("a", "invented")).is_none() && fleet.approvals().list().await.unwrap().is_empty()
    );
}

#[tokio::test(start_paused = true)]
async fn a_push_for_an_unknown_task_is_read_from_the_agent_and_a_failed_read_is_retried_and_shown() {
    let agent = Script::needs_input().in_process().unwrap();
    let fleet = fleet(&agent);
    let id = agent.client().send("go").await.unwrap().task().unwrap().id.clone();
    agent.inject(Fault::unreachable().always());
    assert_eq!(post(&Webhook::new(&fleet, "a", "t0ken").unwrap(), TOKEN, working(&id)).await, 200);
    pass(20).await;
    let status = fleet.status("a").unwrap();
    assert!(status.state == AgentState::Degraded && status.retry_at.is_some(), "{status:?}");

    agent.heal();
    assert_eq!(prompt(&fleet).await.question, "what next?");
    assert!(
        matches!(fleet.cache().get(&Key::task("a", &id)), Some(Value::Task(cached)) if cached.task.status.state == TaskState::InputRequired)
    );
    assert_eq!(fleet.status("a").unwrap().state, AgentState::Ready);
}
