//! An MCP host in front of a hub. Each caller's token is their name and `-secret`.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use a2ax_hub::{Access, Hub, Member, Roster};
use a2ax_proto::approval::Verdict;
use a2ax_server::{Auth, Builder, Principal};
use a2ax_store::{Memory, Store};
use a2ax_testkit::Script;
use axum::body::Body;
use http::{HeaderMap, Request, StatusCode, request};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tower::ServiceExt;

pub const MODERN: &str = "2026-07-28";
pub const LEGACY: &str = "2025-11-25";

/// Olga is the operator, and Nina may use only the agent `other`.
pub fn access() -> Access {
    let callers =
        ["ana", "bob", "olga"].map(Principal::new).into_iter().chain([Principal::new("nina").only_agents(["other"])]);
    let tokens = callers.map(|caller| (caller.clone(), format!("{}-secret", caller.id)));
    Access::new(Auth::tokens(tokens)).operators(|caller| &*caller.id == "olga")
}

/// A roster with one agent, named `agent`.
pub fn roster(member: Member) -> Roster {
    Roster::new(access()).agent("agent", member)
}

pub fn deployer() -> Script {
    Script::new().confirm_editable("deploy", json!({"to": "prod"}).into())
}

#[derive(Clone)]
pub struct Host {
    pub hub: Hub,
    pub caller: &'static str,
    pub version: &'static str,
    pub has_dialog: bool,
    last_id: Arc<AtomicUsize>,
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// The JSON body, or each message of a stream.
    pub messages: Vec<Value>,
}

impl Host {
    /// Ana's host, without a dialog.
    pub async fn of(script: Script) -> Self {
        Self::start(roster(Member::local(script)), |server| server).await
    }

    pub async fn start(roster: Roster, change: impl FnOnce(Builder) -> Builder) -> Self {
        let store: Arc<dyn Store> = Arc::new(Memory::new());
        let settings = |server: Builder| change(server.public_url("https://hub.example").drain(Duration::ZERO));
        let hub = Hub::builder(roster).store(store).server(settings).start().await.unwrap();
        hub.server().ready().await;
        Self { hub, caller: "ana", version: MODERN, has_dialog: false, last_id: Arc::default() }
    }

    pub fn with_dialog(self) -> Self {
        Self { has_dialog: true, ..self }
    }

    pub fn for_caller(&self, caller: &'static str) -> Self {
        Self { caller, ..self.clone() }
    }

    pub fn post(&self) -> request::Builder {
        Request::post("https://hub.example/mcp")
            .header("authorization", format!("Bearer {}-secret", self.caller))
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
    }

    /// Each request gets a router of its own, so none can lean on what an earlier one left there.
    pub async fn exchange(&self, request: request::Builder, body: String) -> Reply {
        let router = self.hub.router_with(a2ax_mcp::hub::routes(&self.hub));
        let (response, body) = router.oneshot(request.body(Body::from(body)).unwrap()).await.unwrap().into_parts();
        let body = String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap();
        let messages = body.lines().filter_map(|line| serde_json::from_str(line.trim_start_matches("data:")).ok());
        Reply { status: response.status, headers: response.headers, messages: messages.collect() }
    }

    pub async fn request_with(&self, mut request: request::Builder, method: &str, mut params: Value) -> Reply {
        request = request.header("mcp-protocol-version", self.version);
        if self.version == MODERN {
            request = request.header("mcp-method", method);
            if let Some(name) = params["name"].as_str() {
                request = request.header("mcp-name", name);
            }
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!(MODERN);
            params["_meta"]["io.modelcontextprotocol/clientInfo"] = json!({"name": "test", "version": "1"});
        }
        // An older host names these only in its handshake. Here it repeats them, which must make no difference.
        let capabilities = if self.has_dialog { json!({"elicitation": {"form": {}}}) } else { json!({}) };
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = capabilities;
        let id = self.last_id.fetch_add(1, Ordering::Relaxed);
        self.exchange(request, json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string())
            .await
    }

    pub async fn request(&self, method: &str, params: Value) -> Value {
        let mut reply = self.request_with(self.post(), method, params).await;
        let mut last = reply.messages.pop().unwrap_or_else(|| panic!("no message with HTTP {}", reply.status));
        assert!(last.get("result").is_some(), "{last:#}");
        last["result"].take()
    }

    /// The tool's own result, or else the round trip that the host is asked to make.
    pub async fn call(&self, name: &str, arguments: Value) -> Value {
        content(self.request("tools/call", json!({"name": name, "arguments": arguments})).await)
    }

    pub async fn say(&self, message: &str) -> Value {
        self.call("a2a_call", said(message)).await
    }

    /// Replies to the question in a result, with these further arguments.
    pub async fn reply(&self, asked: &Value, more: Value) -> Value {
        self.call("a2a_reply", reply_to(asked, more)).await
    }

    /// Repeats a call with the user's response to the dialog that it ended in.
    pub async fn repeat(&self, name: &str, arguments: Value, round_trip: &Value, response: Value) -> Value {
        let key = round_trip["inputRequests"].as_object().unwrap().keys().next().unwrap();
        let params = json!({
            "name": name,
            "arguments": arguments,
            "requestState": round_trip["requestState"],
            "inputResponses": {key: response},
        });
        content(self.request("tools/call", params).await)
    }

    /// Each entry of the audit with who decided. Oldest first.
    pub async fn verdicts(&self) -> Vec<(Verdict, String)> {
        let entries = self.hub.store().audit(None, 100).await.unwrap();
        entries.into_iter().rev().map(|entry| (entry.outcome, entry.by.unwrap_or_default())).collect()
    }
}

fn content(mut result: Value) -> Value {
    if result["resultType"] == "input_required" { result } else { result["structuredContent"].take() }
}

pub fn said(message: &str) -> Value {
    json!({"agent": "agent", "message": message})
}

pub fn reply_to(asked: &Value, mut more: Value) -> Value {
    more["task_id"] = asked["task_id"].clone();
    more["question_id"] = asked["question_id"].clone();
    more
}

pub fn accept(content: Value) -> Value {
    json!({"action": "accept", "content": content})
}

/// The form of a round trip's one dialog.
#[track_caller]
pub fn form(round_trip: &Value) -> &Value {
    let requests = round_trip["inputRequests"].as_object().unwrap_or_else(|| panic!("no dialog in {round_trip:#}"));
    &requests.values().next().unwrap()["params"]
}

#[track_caller]
pub fn assert_refused(result: &Value, words: &str) {
    assert!(result["error"].as_str().is_some_and(|error| error.contains(words)), "no {words:?} in {result:#}");
}
