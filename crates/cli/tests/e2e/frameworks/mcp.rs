//! The official MCP client calls a framework's agent through two replicas of a hub, which take its requests in turn.

use std::fs;

use serde_json::{Value, json};

use super::{
    agents::Agent,
    model::{Hold, Target, WHOLE_ANSWER},
    route::{OPERATOR_TOKEN, TOKEN, a2ax},
};
use crate::{
    mcp_host::Host,
    replicas::cluster::Cluster,
    support::{home, run, served::Served},
};

/// A hub with the caller `ana` and the operator `olga`, which forwards `helper` to the named agent.
async fn replica(cluster: &Cluster, agent: &str) -> Served {
    let config = home().join("hub.toml");
    fs::write(&config, format!("agents.helper.upstream = {:?}", Agent::named(agent).url().await)).unwrap();
    let mut serve = a2ax();
    serve.args(["serve", "--listen", "127.0.0.1:0", "--store", &cluster.url(), "--token", &format!("ana={TOKEN}")]);
    serve.args(["--token", &format!("olga={OPERATOR_TOKEN}"), "--operator", "olga", "--config"]).arg(config);
    Served::spawn(&mut serve).await
}

fn said(message: &str) -> Value {
    json!({"agent": "helper", "message": message})
}

/// Calls the agent, with a person who gives this response to any dialog.
async fn call_with(host: &mut Host, message: &str, content: Value) -> Value {
    let user = json!({"action": "accept", "content": content});
    host.request(json!({"name": "a2a_call", "arguments": said(message), "user": user})).await
}

#[tokio::test]
async fn a_current_host_puts_questions_and_tool_calls_to_the_person() {
    let cluster = Cluster::start().await;
    let hubs = [replica(&cluster, "langgraph").await, replica(&cluster, "langgraph").await];
    let mut host = Host::connect("auto", &hubs.each_ref().map(Served::root), TOKEN).await;

    let told = host.request(json!({"describe": "a2a_call"})).await;
    assert_eq!(told["version"], "2026-07-28");
    assert!(told["instructions"].as_str().unwrap().ends_with(": helper"), "{told:#}");
    assert!(told["description"].as_str().unwrap().contains("[skills: "), "{told:#}");

    for (decision, text, runs) in [("approve", "deployed", 1), ("deny", "the tool did not run", 0)] {
        let target = Target::unused();
        let request = format!("confirm {}", target.name);
        let decided = call_with(&mut host, &request, json!({"decision": decision})).await;
        assert_eq!(decided["result"]["text"], text, "{decided:#}");
        assert!(decided["dialogs"][0].as_str().unwrap().contains(&format!(r#"deploy {{"target":"{}"}}"#, target.name)));
        assert_eq!(target.runs().await, runs);
        let recall = json!({"agent": "helper", "message": "recall", "context_id": decided["result"]["context_id"]});
        assert_eq!(host.result("a2a_call", recall).await["text"], request);
    }

    let target = Target::unused();
    let answered = call_with(&mut host, &format!("ask {}", target.name), json!({"answer": "yes"})).await;
    assert!(answered["dialogs"][0].as_str().unwrap().contains(&format!("Deploy to {}?", target.name)), "{answered:#}");
    assert_eq!(answered["result"]["text"], "deployed");
    assert_eq!(target.runs().await, 1);
    assert_eq!(host.result("a2a_tasks", json!({})).await["tasks"].as_array().unwrap().len(), 5);
}

#[tokio::test]
async fn an_older_host_gets_results_and_its_model_cannot_approve() {
    let cluster = Cluster::start().await;
    let hubs = [replica(&cluster, "adk").await, replica(&cluster, "adk").await];
    let mut host = Host::connect("legacy", &hubs.each_ref().map(Served::root), TOKEN).await;
    assert_eq!(host.request(json!({"describe": "a2a_call"})).await["version"], "2025-11-25");

    let target = Target::unused();
    let called = call_with(&mut host, &format!("confirm {}", target.name), json!({"decision": "approve"})).await;
    assert_eq!(called["dialogs"], json!([]));
    let asked = &called["result"];
    assert_eq!(asked["tool_calls"][0]["arguments"], json!({"target": target.name}), "{asked:#}");
    let approve = json!({"task_id": asked["task_id"], "question_id": asked["question_id"], "decision": "approve"});
    assert_eq!(host.call("a2a_reply", approve).await["isError"], true);
    assert_eq!(target.runs().await, 0);

    let id = asked["question_id"].as_str().unwrap();
    run(a2ax().args(["approvals", "approve", id, "-u", hubs[1].root(), "--bearer", TOKEN]), b"").await.exits(0);
    assert_eq!(host.result("a2a_task", json!({"task_id": asked["task_id"]})).await["text"], "deployed");
    assert_eq!(target.runs().await, 1);

    let hold = Hold::new().await;
    let release = async {
        hold.reached().await;
        hold.release().await;
    };
    let (slow, ()) = tokio::join!(host.call("a2a_call", said(&hold.silently())), release);
    assert!(slow["progress"][0].as_str().unwrap().starts_with("helper: "), "{slow:#}");
    assert_eq!(slow["result"]["text"], WHOLE_ANSWER);
}
