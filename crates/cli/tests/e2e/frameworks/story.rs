//! One task under every face: begun in a chat, approved in the dashboard and read from an MCP host.

use serde_json::json;

use super::{
    agents::Agent,
    deciders::{Choice, Decider, approvals},
    model::Target,
    route::{Route, TOKEN, Way},
};
use crate::{
    mcp_host::Host,
    peer::PEERS,
    support::{command, run},
};

/// The official `openai` package, Chromium and the official MCP client each meet a new process of the hub, since
/// the one before has been killed with SIGKILL.
#[tokio::test]
async fn a_task_from_a_chat_is_approved_in_the_dashboard_and_read_from_an_mcp_host() {
    let mut route = Route::new(Agent::named("adk"), Way::Hub);
    let target = Target::unused();
    let request = format!("confirm {}", target.name);

    let chat = json!({
        "url": format!("{}/v1", route.hub_root().await),
        "request": {"model": "agent", "stream": true, "messages": [{"role": "user", "content": request}]},
    });
    let mut openai = command(PEERS);
    let reply = run(openai.args(["client", "pyopenai", "--token", TOKEN]), chat.to_string().as_bytes()).await.exits(0);
    assert!(reply.json()["content"].as_str().unwrap().contains(&target.name), "{reply:#?}");
    assert_eq!(target.runs().await, 0);
    route.kill_hub().await;

    let approval = approvals(&mut route, &["list"]).await.exits(0).json()[0].take();
    Decider::Browser.decide(&mut route, &approval, Choice::Approve).await;
    route.kill_hub().await;

    // The host is given no id. It finds the task by what was asked in the chat.
    let mut host = Host::connect("auto", &[&route.hub_root().await], TOKEN).await;
    let tasks = host.result("a2a_tasks", json!({})).await["tasks"].take();
    let [task] = tasks.as_array().unwrap().as_slice() else { panic!("not one task: {tasks:#}") };
    assert_eq!(task["request"], request);
    assert_eq!(task["task_id"], approval["taskId"]);
    let read = host.result("a2a_task", json!({"task_id": task["task_id"]})).await;
    assert_eq!(read["text"], "deployed", "{read:#}");

    let recall = json!({"agent": "agent", "message": "recall", "context_id": read["context_id"]});
    assert_eq!(host.result("a2a_call", recall).await["text"], request);
    assert_eq!(target.runs().await, 1);
    let audit = approvals(&mut route, &["audit"]).await.exits(0).json();
    assert_eq!(json!([audit[0]["outcome"], audit[0]["by"], audit[1]]), json!(["approved", "olga", null]));
}
