//! What a hub's operator learns of a real agent's work: its trace, its tokens and its tool calls.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    agents::{Agent, WELL_KNOWN},
    model::{self, Target, http},
    route::{OPERATOR_TOKEN, TOKEN, a2ax, hub_command, start_hub},
    service::{FOLDER, Service},
};
use crate::{
    collector::{Collector, Span, hex, named, outline},
    support::{HUNG, Ran, command, run, served::Served},
};

async fn as_operator(hub: &Served, arguments: &[&str]) -> Ran {
    run(a2ax().args(arguments).args(["-u", hub.root(), "--bearer", OPERATOR_TOKEN]), b"").await.exits(0)
}

/// Approves the one task that waits, and gives its id.
async fn approve(hub: &Served) -> String {
    let waiting = as_operator(hub, &["approvals", "list", "-o", "json"]).await.json();
    as_operator(hub, &["approvals", "approve", waiting[0]["id"].as_str().unwrap()]).await;
    waiting[0]["taskId"].as_str().unwrap().to_owned()
}

async fn send(hub: &Served, text: &str) -> String {
    let url = format!("{}/agents/agent", hub.root());
    run(a2ax().args(["send", text, "-o", "json", "-u", &url, "--bearer", TOKEN]), b"").await.id()
}

/// The first value of a topic of the dashboard's feed for which `is_ready` holds.
async fn topic(hub: &Served, topic: Value, is_ready: impl Fn(&Value) -> bool) -> Value {
    let poll = async {
        loop {
            let request = http().post(format!("{}/api/feed", hub.root().trim_end_matches('/')));
            let request = request.bearer_auth(OPERATOR_TOKEN).body(json!({ "topics": [topic] }).to_string());
            let mut feed = request.send().await.unwrap().error_for_status().unwrap();
            let mut text = Vec::new();
            while !text.ends_with(b"]\n\n") {
                text.extend(feed.chunk().await.unwrap().unwrap());
            }
            let (_, data) = str::from_utf8(&text).unwrap().split_once("\ndata: ").unwrap();
            let data = serde_json::from_str::<Value>(data).unwrap()[0]["data"].take();
            if is_ready(&data) {
                return data;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(HUNG, poll).await.unwrap()
}

async fn activity_of(hub: &Served, task: &str) -> Value {
    let named = json!({"kind": "task", "agent": "agent", "taskId": task});
    topic(hub, named, |task| task["state"] == "TASK_STATE_COMPLETED").await["activity"].take()
}

async fn tokens_of_tasks(hub: &Served, tasks: u64) -> Value {
    let figures = json!({"kind": "figures", "agent": "agent", "window": "hour"});
    topic(hub, figures, |figures| figures["total"]["tasks"] == tasks).await["total"]["tokens"].take()
}

/// Each call of the scripted model reads ten tokens and writes ten.
fn model_calls(calls: u64) -> Value {
    json!({"input": 10 * calls, "output": 10 * calls})
}

async fn adks_tokens_and_tools(agent: &str) {
    let hub = start_hub(&format!("[agents.agent]\nupstream = {:?}\n", Agent::named(agent).url().await)).await;

    let looked_up = activity_of(&hub, &send(&hub, "tool").await).await;
    assert_eq!(looked_up["tokens"], model_calls(2));
    let [call] = &looked_up["toolCalls"].as_array().unwrap()[..] else { panic!("{looked_up:#}") };
    assert!(call["name"] == "lookup" && call["result"].as_str().unwrap().contains("42"), "{call:#}");
    assert!(looked_up["firstTextAt"].is_string(), "{looked_up:#}");

    let target = Target::unused();
    send(&hub, &format!("confirm {}", target.name)).await;
    let deployed = activity_of(&hub, &approve(&hub).await).await;
    assert_eq!(deployed["tokens"], model_calls(2));
    let [call] = &deployed["toolCalls"].as_array().unwrap()[..] else { panic!("{deployed:#}") };
    assert!(call["arguments"].as_str().unwrap().contains(&target.name), "{call:#}");
    assert!(call["result"].as_str().unwrap().contains("deployed"), "{call:#}");
    let kinds = Vec::from_iter(deployed["periods"].as_array().unwrap().iter().map(|period| &period["kind"]));
    assert_eq!(kinds, ["run", "wait", "run"]);

    assert_eq!(tokens_of_tasks(&hub, 2).await, model_calls(4));
}

#[tokio::test]
async fn adk_reports_tokens_and_tools() {
    adks_tokens_and_tools("adk").await;
}

#[tokio::test]
async fn a_streaming_adk_reports_the_same() {
    adks_tokens_and_tools("adk-stream").await;
}

#[tokio::test]
async fn agno_reports_tokens_when_it_is_streamed() {
    let table = format!("[agents.agent]\nupstream = {:?}\nstream = true\n", Agent::named("agno").url().await);
    let hub = start_hub(&table).await;
    assert_eq!(activity_of(&hub, &send(&hub, "echo hello there").await).await["tokens"], model_calls(1));
    assert_eq!(activity_of(&hub, &send(&hub, "tool").await).await["tokens"], model_calls(2));
    assert_eq!(tokens_of_tasks(&hub, 2).await, model_calls(3));
}

/// The labels of a span's ancestors and its own, from the root on.
fn path_to(span: &Span, spans: &[Span]) -> Vec<String> {
    let mut path = span.parent_among(spans).map(|parent| path_to(parent, spans)).unwrap_or_default();
    path.push(span.label());
    path
}

#[tokio::test]
async fn one_trace_leads_from_the_official_client_to_adks_tool_across_an_approval() {
    let collector = Collector::start().await;
    let frameworks = format!("{FOLDER}/frameworks");
    let model_url = format!("http://127.0.0.1:{}/v1", model::port().await);
    let settings = [("MODEL_URL", &*model_url), ("COLLECTOR_URL", &collector.url)];
    let adk = Service::start("adk-traced", &[&frameworks, "serve", "adk"], &settings).await;
    let table = format!("[agents.agent]\nupstream = \"http://127.0.0.1:{}\"\n", adk.port);
    let hub = Served::spawn(collector.receive_from(&mut hub_command(&table), "hub")).await;

    let target = Target::unused();
    let card = format!("{}/agents/agent{WELL_KNOWN}", hub.root());
    let mut client = command(&frameworks);
    client.args(["client", "adk-traced", &format!("confirm {}", target.name), &card]);
    let sent = run(client.env("TOKEN", TOKEN).env("COLLECTOR_URL", &collector.url), b"").await;
    assert_eq!(sent.json()["text"], "TASK_STATE_INPUT_REQUIRED", "{sent:#?}");
    let activity = activity_of(&hub, &approve(&hub).await).await;
    assert_eq!(target.runs().await, 1);

    let of_task = |spans: &[Span]| {
        Vec::from_iter(spans.iter().filter(|span| activity["traceId"] == hex(&span.otlp.trace_id)).cloned())
    };
    // A span is sent after its children, so the trace is whole once only the client's has no parent.
    let is_whole = |spans: &[Span]| {
        let trace = of_task(spans);
        let roots = trace.iter().filter(|span| span.parent_among(&trace).is_none()).count();
        roots == 1 && named(&trace, "adk: invoke_agent adk").len() == 2
    };
    let trace = of_task(&collector.until(is_whole).await);
    let shown = outline(&trace);
    println!("{shown}");
    let asked = ["client: SendStreamingMessage", "hub: SendStreamingMessage"];
    let forwarded = ["hub: invoke_agent agent", "hub: SendStreamingMessage", "adk: SendStreamingMessage"];
    let first_run = named(&trace, "adk: invoke_agent adk")[0];
    assert_eq!(path_to(first_run, &trace)[..5], [&asked[..], &forwarded].concat(), "{shown}");
    assert_eq!(path_to(named(&trace, "hub: wait")[0], &trace)[..2], asked, "{shown}");
    let deploy = named(&trace, "adk: execute_tool deploy").pop().unwrap();
    assert_eq!(path_to(deploy, &trace)[..6], [&asked[..], &["hub: SendMessage"], &forwarded].concat(), "{shown}");
    for span in trace.iter().filter(|span| span.service == "hub") {
        assert!(!format!("{span:?}").contains(&target.name), "{span:#?}");
    }
}
