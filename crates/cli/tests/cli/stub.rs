//! An agent whose every answer the test decides.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    body::{Body, Bytes},
    http::{HeaderMap, Uri},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};

use crate::support::{Ran, a2ax};

#[derive(Clone)]
pub struct Seen {
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: String,
}

impl Seen {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

pub struct Stub {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    _server: JoinSet<()>,
}

impl Stub {
    /// Leaves even the card to `answer`.
    pub async fn raw(answer: impl Fn(&Seen) -> Response + Send + Sync + 'static) -> Self {
        Self::on(TcpListener::bind("127.0.0.1:0").await.unwrap(), answer)
    }

    pub fn on<L>(listener: L, answer: impl Fn(&Seen) -> Response + Send + Sync + 'static) -> Self
    where
        L: axum::serve::Listener<Addr = std::net::SocketAddr>,
    {
        let (seen, answer) = (Arc::new(Mutex::new(Vec::new())), Arc::new(answer));
        let (log, url) = (seen.clone(), format!("http://{}", listener.local_addr().unwrap()));
        let router = Router::new().fallback(async move |uri: Uri, headers: HeaderMap, body: String| {
            let request = Seen { uri, headers, body };
            log.lock().unwrap().push(request.clone());
            answer(&request)
        });
        let mut server = JoinSet::new();
        server.spawn(async move { axum::serve(listener, router).await.unwrap() });
        Self { url, seen, _server: server }
    }

    /// A streaming 1.0 agent at `/rpc`.
    pub async fn agent(answer: impl Fn(&Seen) -> Response + Send + Sync + 'static) -> Self {
        Self::raw(move |seen| with_card(seen, &answer)).await
    }

    /// Answers every call with this result.
    pub async fn answering(value: Value) -> Self {
        Self::agent(move |_| result(&value)).await
    }

    pub async fn call(&self, arguments: &[&str]) -> Ran {
        a2ax(&[&["-u", &self.url], arguments].concat()).await
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    pub fn last_params(&self) -> Value {
        self.seen().last().unwrap().json()["params"].clone()
    }
}

pub fn with_card(seen: &Seen, otherwise: impl Fn(&Seen) -> Response) -> Response {
    if !seen.uri.path().ends_with("agent-card.json") {
        return otherwise(seen);
    }
    let scheme = seen.uri.scheme_str().unwrap_or("http");
    let host =
        seen.uri.authority().map_or_else(|| seen.headers["host"].to_str().unwrap(), |authority| authority.as_str());
    let interface =
        json!({"url": format!("{scheme}://{host}/rpc"), "protocolBinding": "JSONRPC", "protocolVersion": "1.0"});
    json!({"name": "stub", "supportedInterfaces": [interface], "capabilities": {"streaming": true}})
        .to_string()
        .into_response()
}

pub fn result(value: &Value) -> Response {
    json!({"jsonrpc": "2.0", "id": 1, "result": value}).to_string().into_response()
}

pub fn sse(event: &Value) -> String {
    format!("data: {}\n\n", json!({"jsonrpc": "2.0", "id": 1, "result": event}))
}

pub fn event_stream(chunks: impl futures_util::Stream<Item = String> + Send + 'static) -> Response {
    let body = Body::from_stream(chunks.map(|chunk| Ok::<_, std::io::Error>(Bytes::from(chunk))));
    ([("content-type", "text/event-stream")], body).into_response()
}

pub fn events(events: &[Value]) -> Response {
    event_stream(stream::iter(events.iter().map(sse).collect::<Vec<_>>()))
}

/// A working task, and then silence.
pub fn working_for_ever(seen: &Seen) -> Response {
    match seen.json()["method"].as_str() {
        Some("GetTask") => result(&task("working", json!([]))),
        _ => event_stream(stream::iter([sse(&task("working", json!([])))]).chain(stream::pending())),
    }
}

/// Task `t1` with these parts in one artifact.
pub fn task(state: &str, parts: Value) -> Value {
    let artifacts = if parts == json!([]) { parts } else { json!([{"artifactId": "a1", "parts": parts}]) };
    json!({"task": {"id": "t1", "contextId": "c1", "status": {"state": state}, "artifacts": artifacts}})
}

pub fn done(text: &str) -> Value {
    task("completed", json!([{"text": text}]))
}

pub fn status(state: &str, said: &str) -> Value {
    let message = json!({"messageId": "s", "role": "ROLE_AGENT", "parts": [{"text": said}]});
    json!({"statusUpdate": {"taskId": "t1", "contextId": "c1", "status": {"state": state, "message": message}}})
}

pub fn chunk(artifact: &str, text: &str, append: bool) -> Value {
    json!({"artifactUpdate": {"taskId": "t1", "contextId": "c1", "append": append, "artifact": {"artifactId": artifact, "parts": [{"text": text}]}}})
}
