//! Agents that find no task by its id alone. The host is a mock of Bedrock AgentCore, which cannot
//! run here; the end-to-end suite has the real Agno.

use std::{
    collections::HashMap,
    fs,
    os::unix::fs::PermissionsExt,
    sync::{Arc, Mutex},
};

use a2ax_client::{Client, Credentials, Retry};
use a2ax_fleet::{Fleet, Ledger, MemoryLedger, SqliteLedger};
use a2ax_proto::{Message, TaskState, new_id};
use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use futures_util::future::try_join_all;
use serde_json::{Value, json};

use crate::{
    stub::{Seen, Stub, result},
    support::{
        a2ax, home,
        served::{Served, at_home},
    },
};

const AGENTCORE: &str = "x-amzn-bedrock-agentcore-runtime-session-id";
const RUNTIME: &str = "/runtimes/arn%3Aa/invocations";

/// One instance of an agent for each session. Every conversation has the context id `c`. The answer
/// is all that the session has been told, and a task told `hold` works until the session hears `release`.
struct Host {
    stub: Stub,
    url: String,
    header: &'static str,
}

#[derive(Default)]
struct Instance {
    heard: Vec<String>,
    states: HashMap<String, &'static str>,
}

impl Instance {
    fn answer(&mut self, call: &Value, session: &str) -> Response {
        let params = &call["params"];
        let mut id = params["id"].as_str().unwrap_or_default().to_owned();
        if let Some(text) = params["message"]["parts"][0]["text"].as_str() {
            if text == "refuse" {
                return refusal(-32602, &format!("not in session {session}"));
            }
            if text == "release" {
                self.states.values_mut().filter(|state| **state == "working").for_each(|state| *state = "completed");
            }
            self.heard.push(text.to_owned());
            id = params["message"]["taskId"].as_str().map_or_else(new_id, str::to_owned);
            let state = match text {
                "hold" => "working",
                "ask" => "input-required",
                _ => "completed",
            };
            self.states.insert(id.clone(), state);
        }
        let Some(state) = self.states.get_mut(&id) else { return refusal(-32001, "Task not found") };
        if call["method"] == "tasks/cancel" {
            *state = "canceled";
        }
        let mut task = json!({"kind": "task", "id": id, "contextId": "c", "status": {"state": state}});
        if *state == "completed" {
            task["artifacts"] = json!([{"artifactId": "a", "parts": [{"kind": "text", "text": self.heard.join(" ")}]}]);
        }
        result(&task)
    }
}

fn refusal(code: i32, message: &str) -> Response {
    json!({"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": message}}).to_string().into_response()
}

fn card_for(seen: &Seen, path: &str) -> Option<Response> {
    let url = format!("http://{}{path}", seen.headers["host"].to_str().unwrap());
    let card = json!({"name": "hosted", "protocolVersion": "0.3.0", "url": url});
    seen.body.is_empty().then(|| card.to_string().into_response())
}

impl Host {
    async fn start(path: &'static str, header: &'static str) -> Self {
        let instances = Mutex::new(HashMap::<String, Instance>::new());
        let stub = Stub::raw(move |seen| {
            if let Some(card) = card_for(seen, path) {
                return card;
            }
            let session = seen.headers.get(header).map_or_else(new_id, |id| id.to_str().unwrap().to_owned());
            let reply = instances.lock().unwrap().entry(session.clone()).or_default().answer(&seen.json(), &session);
            ([(header, session)], reply).into_response()
        })
        .await;
        Self { url: format!("{}{path}", stub.url), stub, header }
    }

    async fn agentcore() -> Self {
        Self::start(RUNTIME, AGENTCORE).await
    }

    async fn call(&self, arguments: &[&str]) -> crate::support::Ran {
        a2ax(&[&["-u", &self.url, "-otext"], arguments].concat()).await
    }

    async fn start_task(&self, arguments: &[&str]) -> String {
        self.call(&[&["send", "--async"], arguments].concat()).await.exits(0).stdout.trim().to_owned()
    }

    fn last_session(&self) -> String {
        let seen = self.stub.seen();
        let last = seen.iter().rev().find_map(|seen| seen.headers.get(self.header));
        last.unwrap().to_str().unwrap().to_owned()
    }
}

#[tokio::test]
async fn later_commands_stay_in_a_conversation_s_session_and_a_new_conversation_gets_another() {
    // The second is AgentCore behind a gateway, which only its replies give away.
    for host in [Host::agentcore().await, Host::start("/gateway", AGENTCORE).await] {
        let held = host.start_task(&["hold"]).await;
        host.call(&["send", "--continue", "release"]).await.prints("hold release\n");
        let asking = host.start_task(&["ask"]).await;
        let other = host.start_task(&["hold"]).await;

        host.call(&["task", "get", "--wait", &held]).await.prints("hold release\n");
        let pending = a2ax(&["pending", "--refresh", "-ojson"]).await.exits(0).json();
        assert_eq!([&pending[0]["current"], &pending[1]["current"]], [true, true], "{pending}");
        host.call(&["send", "--context-id", "c", "more"]).await.prints("hold more\n");
        host.call(&["task", "cancel", &other]).await.exits(0);
        host.call(&["task", "reply", &asking, "yes"]).await.prints("ask yes\n");
    }
}

#[tokio::test]
async fn a_session_id_is_in_no_output_and_only_in_private_files() {
    let host = Host::agentcore().await;
    let sent = host.call(&["send", "-v", "hi"]).await.exits(0);
    let refused = host.call(&["send", "-v", "--continue", "refuse"]).await.exits(1).says("not in session [redacted]");

    let session = host.last_session();
    assert!(session.len() >= 33);
    assert!(!format!("{sent:?} {refused:?}").contains(&session));
    let mut files = fs::read_dir(home()).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();
    files.retain(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).contains(&session));
    assert!(!files.is_empty());
    for file in files {
        assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o077, 0);
    }
}

#[tokio::test]
async fn a_fixed_header_wins_and_reaches_a_task_that_was_sent_from_elsewhere() {
    let host = Host::agentcore().await;
    let fixed = format!("{AGENTCORE}: {}", new_id());
    host.call(&["send", "-H", &fixed, "one"]).await.prints("one\n");
    let task = host.start_task(&["-H", &fixed, "two"]).await;

    host.call(&["task", "get", &task]).await.exits(1).says(&format!("needs its session in the header {AGENTCORE}"));
    host.call(&["task", "get", "-H", &fixed, &task]).await.prints("one two\n");
}

#[tokio::test]
async fn another_host_s_header_can_be_named_and_is_otherwise_left_alone() {
    let host = Host::start("/rpc", "x-sticky").await;
    host.call(&["send", "one"]).await.prints("one\n");
    host.call(&["send", "--continue", "two"]).await.prints("two\n");

    a2ax(&["agent", "add", "sticky", &host.url, "--session-header", "X-Sticky"]).await.exits(0);
    a2ax(&["send", "-a", "sticky", "-otext", "one"]).await.prints("one\n");
    a2ax(&["send", "-a", "sticky", "-otext", "--continue", "two"]).await.prints("one two\n");
    host.call(&["send", "--session-header", "X-Sticky: 1", "hi"]).await.exits(2).says("a header's name alone");
}

#[tokio::test]
async fn a_fleet_recovers_its_tasks_sessions_from_either_ledger() {
    let on_disk = SqliteLedger::open(home().join("fleet.db")).await.unwrap();
    for ledger in [Arc::new(on_disk) as Arc<dyn Ledger>, Arc::new(MemoryLedger::default())] {
        let host = Host::agentcore().await;
        let fleet = || Fleet::builder().agent("a", &host.url).shared_ledger(ledger.clone()).build().unwrap();
        let id = fleet().send("a", "hold").await.unwrap().task().unwrap().id();

        let after = fleet();
        assert_eq!(after.recover().await.unwrap(), [("a".into(), id.clone())]);
        after.send("a", in_context("c", "release")).await.unwrap();
        assert_eq!(after.task("a", &id).await.unwrap().result().await.unwrap().answer(), "hold release");
    }
}

fn in_context(context_id: &str, text: &str) -> Message {
    Message { context_id: Some(context_id.into()), ..Message::user(text) }
}

async fn hub(upstream: &str) -> Served {
    let file = format!(
        r#"server = {{ listen = "127.0.0.1:0", store = "sqlite:hub.db" }}
        callers.ana.token = {{ env = "ANA" }}
        callers.bob.token = {{ env = "BOB" }}
        agents.a = {{ {upstream} }}"#
    );
    fs::write(home().join("a2ax.toml"), file).unwrap();
    let mut serve = at_home(&home(), &["serve", "--config", "a2ax.toml"]);
    Served::spawn(serve.current_dir(home()).env("ANA", "ana-secret").env("BOB", "bob-secret")).await
}

fn caller(hub: &Served, name: &str, credentials: Credentials) -> Client {
    let credentials = credentials.bearer(format!("{name}-secret"));
    Client::builder(&hub.url).credentials(credentials).retry(Retry::never()).build().unwrap()
}

#[tokio::test]
async fn in_a_hub_each_caller_s_conversation_has_its_own_session_which_outlives_the_hub() {
    let hosts = [
        (Host::agentcore().await, ""),
        (Host::start("/gateway", AGENTCORE).await, ""),
        (Host::start("/rpc", "x-sticky").await, r#", session_header = "X-Sticky""#),
    ];
    for (host, setting) in hosts {
        let upstream = format!(r#"upstream = "{}"{setting}"#, host.url);
        let mut first = hub(&upstream).await;
        let (ana, chosen) = (caller(&first, "ana", Credentials::new()), new_id());
        let doomed = ana.start("hold").await.unwrap().task().unwrap().id.clone();
        ana.send(in_context(&chosen, "ana")).await.unwrap();
        let held = ana.start(in_context(&chosen, "hold")).await.unwrap().task().unwrap().id.clone();
        let sent = host.stub.seen().into_iter().rfind(|seen| seen.body.contains("hold")).unwrap();
        let session = sent.headers[host.header].to_str().unwrap().to_owned();
        first.kill().await;

        let mut second = hub(&upstream).await;
        let ana = caller(&second, "ana", Credentials::new());
        let bob = caller(&second, "bob", Credentials::new().header(host.header, session.clone()));
        assert_eq!(bob.send(in_context(&chosen, "bob")).await.unwrap().answer(), "bob");
        assert_eq!(ana.send("new").await.unwrap().answer(), "new");
        assert_eq!(ana.cancel_task(doomed).await.unwrap().status.state, TaskState::Canceled);
        ana.send(in_context(&chosen, "release")).await.unwrap();
        let outcome = ana.watch_task(held).outcome().await.unwrap();
        assert_eq!(outcome.answer(), "ana hold release");
        let refused = ana.send(in_context(&chosen, "refuse")).await.unwrap_err();

        second.kill().await;
        let logs = first.log.await.unwrap() + &second.log.await.unwrap();
        assert!(!format!("{outcome:?} {refused:?} {logs}").contains(&session));
    }
}

#[tokio::test]
async fn a_session_follows_neither_a_redirect_nor_a_hub_s_new_upstream_to_another_host() {
    let (old, new) = (Host::agentcore().await, Host::agentcore().await);
    let mut first = hub(&format!(r#"upstream = "{}""#, old.url)).await;
    caller(&first, "ana", Credentials::new()).send(in_context("mine", "x")).await.unwrap();
    first.kill().await;
    let second = hub(&format!(r#"upstream = "{}""#, new.url)).await;
    caller(&second, "ana", Credentials::new()).send(in_context("mine", "y")).await.unwrap();
    assert_ne!(new.last_session(), old.last_session());

    let elsewhere = Host::agentcore().await;
    let location = elsewhere.url.clone();
    let redirect = move || (StatusCode::TEMPORARY_REDIRECT, [("location", location.clone())]).into_response();
    let moved = Stub::raw(move |seen| card_for(seen, RUNTIME).unwrap_or_else(&redirect)).await;
    moved.call(&["send", "-otext", "z"]).await.prints("z\n");
    let has_session = |stub: &Stub| stub.seen().iter().any(|seen| seen.headers.contains_key(AGENTCORE));
    assert!(has_session(&moved) && !has_session(&elsewhere.stub));
    moved.call(&["send", "-otext", "--context-id", "c", "again"]).await.prints("z again\n");
}

#[tokio::test]
async fn messages_that_open_one_conversation_at_once_share_its_session_in_a_hub() {
    let host = Host::agentcore().await;
    let hub = hub(&format!(r#"upstream = "{}""#, host.url)).await;
    let ana = caller(&hub, "ana", Credentials::new());
    try_join_all((0..8).map(|_| ana.send(in_context("mine", "x")))).await.unwrap();
    assert_eq!(ana.send(in_context("mine", "y")).await.unwrap().answer(), "x x x x x x x x y");
}

#[tokio::test]
async fn a_fleet_reports_a_cancel_that_agno_has_granted_but_not_yet_stored() {
    let agent = Stub::raw(|seen| {
        let state = if seen.uri.path().ends_with(":cancel") { "canceled" } else { "working" };
        let task = json!({"kind": "task", "id": "t", "contextId": "c", "status": {"state": state}});
        card_for(seen, "/v1/message:stream").unwrap_or_else(|| result(&task))
    })
    .await;
    let fleet = Fleet::builder().agent("a", &agent.url).build().unwrap();
    let task = fleet.send("a", "hi").await.unwrap().task().unwrap();
    assert_eq!(task.cancel().await.unwrap(), TaskState::Canceled);
}

/// Agno 3.1 with one task, `t`, in the context `c`. It works until it is canceled.
async fn agno() -> Stub {
    let state = Mutex::new("working");
    Stub::raw(move |seen| {
        if let Some(card) = card_for(seen, "/v1/message:stream") {
            return card;
        }
        let mut state = state.lock().unwrap();
        if !seen.uri.path().ends_with(":send") && seen.json()["params"]["contextId"] != "c" {
            return (StatusCode::NOT_FOUND, r#"{"detail":"Task not found"}"#).into_response();
        }
        if seen.uri.path().ends_with(":cancel") {
            *state = "canceled";
        }
        result(&json!({"kind": "task", "id": "t", "contextId": "c", "status": {"state": *state}}))
    })
    .await
}

#[tokio::test]
async fn agno_s_task_is_found_by_later_commands_and_by_one_that_is_told_its_context() {
    let agent = agno().await;
    agent.call(&["task", "get", "t"]).await.exits(2).says("--task-context ID");
    assert_eq!(agent.call(&["task", "get", "t", "--task-context", "c", "-ojson"]).await.exits(0).id(), "t");
    assert!(!home().join("ledger.db").exists());

    agent.call(&["send", "--async", "hi"]).await.exits(0);
    a2ax(&["task", "get", "t"]).await.exits(0);
    a2ax(&["task", "cancel", "t"]).await.exits(0);
    a2ax(&["task", "get", "--wait", "t"]).await.exits(8);
}

#[tokio::test]
async fn a_hub_that_was_killed_still_follows_and_cancels_agno_s_task() {
    let agent = agno().await;
    let upstream = format!(r#"upstream = "{}""#, agent.url);
    let mut first = hub(&upstream).await;
    let id = caller(&first, "ana", Credentials::new()).start("hi").await.unwrap().task().unwrap().id.clone();
    first.kill().await;

    let second = hub(&upstream).await;
    let canceled = caller(&second, "ana", Credentials::new()).cancel_task(id).await.unwrap();
    assert_eq!(canceled.status.state, TaskState::Canceled);
    let cancel = agent.seen().into_iter().find(|seen| seen.uri.path().ends_with(":cancel")).unwrap();
    assert_eq!(cancel.json()["params"]["contextId"], "c");
}
