//! Streamable HTTP: both revisions, no session, and what is refused before any tool runs.

use std::time::Duration;

use a2ax_hub::Member;
use a2ax_server::{Agent, AgentCard, AgentError, AgentOptions, Limits, Outcome, Run};
use a2ax_testkit::{Gate, Script};
use http::{Method, StatusCode};
use serde_json::json;

use crate::host::{Host, LEGACY, MODERN, roster, said};

#[tokio::test(start_paused = true)]
async fn both_revisions_are_served_without_a_session() {
    let mut host = Host::of(Script::echo()).await;
    let versions = host.request("server/discover", json!({})).await["supportedVersions"].take();
    assert!([MODERN, LEGACY].iter().all(|version| versions.as_array().unwrap().contains(&json!(version))));
    assert_eq!(host.say("hi").await["text"], "echo: hi");

    host.version = LEGACY;
    let hello = json!({"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    let greeted = host.request_with(host.post(), "initialize", hello).await;
    assert_eq!(greeted.messages[0]["result"]["protocolVersion"], LEGACY);
    assert_eq!(greeted.headers.get("mcp-session-id"), None);
    let notification = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    assert_eq!(host.exchange(host.post(), notification.to_string()).await.status, StatusCode::ACCEPTED);
    assert_eq!(host.say("hi").await["text"], "echo: hi");
    let stream = host.exchange(host.post().method(Method::GET), String::new()).await;
    assert_eq!(stream.status, StatusCode::METHOD_NOT_ALLOWED);
}

#[tokio::test(start_paused = true)]
async fn a_request_needs_a_token_an_allowed_origin_and_a_body_within_the_limits() {
    let limits = Limits { request_bytes: 4096, ..Limits::default() };
    let host = Host::start(roster(Member::local(Script::echo())), |server| server.limits(limits)).await;

    let stranger = host.for_caller("nobody");
    let refused = stranger.request_with(stranger.post(), "tools/list", json!({})).await;
    assert_eq!(refused.status, StatusCode::UNAUTHORIZED);
    assert!(refused.headers.contains_key("www-authenticate"));
    let from_page = host.post().header("origin", "https://elsewhere.example");
    assert_eq!(host.request_with(from_page, "tools/list", json!({})).await.status, StatusCode::FORBIDDEN);

    for (body, status, code) in [
        ("{".to_owned(), StatusCode::BAD_REQUEST, -32700),
        ("[]".to_owned(), StatusCode::BAD_REQUEST, -32600),
        (String::new(), StatusCode::BAD_REQUEST, -32600),
        (json!("x".repeat(5000)).to_string(), StatusCode::PAYLOAD_TOO_LARGE, -32600),
    ] {
        let refused = host.exchange(host.post(), body).await;
        assert_eq!((refused.status, &refused.messages[0]["error"]["code"]), (status, &json!(code)));
    }
}

#[tokio::test(start_paused = true)]
async fn progress_is_streamed_before_the_result() {
    let script = Script::new().progress("Reading the logs").sleep(Duration::from_secs(2)).chunk("done");
    let host = Host::of(script).await;

    let call = json!({"name": "a2a_call", "arguments": said("hi"), "_meta": {"progressToken": 7}});
    let mut reply = host.request_with(host.post(), "tools/call", call).await;

    assert_eq!(reply.messages.pop().unwrap()["result"]["structuredContent"]["text"], "done");
    let progress = json!(reply.messages).to_string();
    assert!(progress.contains("agent: working Reading the logs"), "{progress}");
}

#[tokio::test(start_paused = true)]
async fn a_task_goes_on_when_its_host_hangs_up() {
    let gate = Gate::new();
    let host = Host::of(Script::new().wait(&gate).chunk("done")).await;

    tokio::time::timeout(Duration::from_secs(1), host.say("hi")).await.unwrap_err();
    gate.open();

    let tasks = host.call("a2a_tasks", json!({})).await;
    assert_eq!(host.call("a2a_task", json!({"task_id": tasks["tasks"][0]["task_id"]})).await["text"], "done");
}

/// May reply directly, so it has no task until it has said something.
struct Silent(Gate);

impl Agent for Silent {
    fn card(&self) -> AgentCard {
        a2ax_server::card("Silent", "Takes its time")
    }

    fn traits(&self) -> AgentOptions {
        AgentOptions { replies: true, ..AgentOptions::default() }
    }

    async fn run(&self, _: Run) -> Result<Outcome, AgentError> {
        self.0.passed().await;
        Ok(Outcome::answer("done"))
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_ends_before_the_agent_names_a_task_says_how_to_find_it() {
    let gate = Gate::new();
    let host = Host::start(roster(Member::local(Silent(gate.clone()))), |server| server).await;

    let unknown = host.call("a2a_call", json!({"agent": "agent", "message": "hi", "timeout_seconds": 1})).await;
    assert!(unknown["next"].as_str().unwrap().contains("do not send again; a2a_tasks"), "{unknown:#}");

    gate.open();
    // The paused clock moves only once the run has ended.
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(host.call("a2a_tasks", json!({})).await["tasks"][0]["status"], "completed");
}
