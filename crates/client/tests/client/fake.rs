//! A network on which one function answers for every host.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use a2ax_client::{
    Client, ClientBuilder,
    net::{Body, BoxError, Http, SendError},
};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, future::BoxFuture, stream};
use http_body_util::{BodyExt, StreamBody};
use serde_json::{Value, json};

pub const AGENT: &str = "https://agent.test";

#[derive(Clone, Debug)]
pub struct Seen {
    pub url: String,
    pub headers: http::HeaderMap,
    pub body: Bytes,
    pub at: tokio::time::Instant,
}

impl Seen {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The JSON-RPC method, or else the URL.
    pub fn what(&self) -> String {
        self.json()["method"].as_str().unwrap_or(&self.url).to_owned()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }
}

pub enum Answer {
    Reply(http::Response<Body>),
    Late(Duration, Box<Answer>),
    NoConnection,
    Lost,
}

impl Answer {
    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        if let Self::Reply(reply) = &mut self {
            reply.headers_mut().insert(name, value.parse().unwrap());
        }
        self
    }

    pub fn after(self, seconds: u64) -> Self {
        Self::Late(Duration::from_secs(seconds), Box::new(self))
    }
}

pub fn body(status: u16, chunks: impl Stream<Item = Result<Bytes, BoxError>> + Send + 'static) -> Answer {
    let frames = StreamBody::new(chunks.map(|chunk| chunk.map(http_body::Frame::data)));
    Answer::Reply(http::Response::builder().status(status).body(frames.boxed_unsync()).unwrap())
}

pub fn reply(status: u16, text: impl ToString) -> Answer {
    body(status, stream::iter([Ok(text.to_string().into())]))
}

pub fn result(value: Value) -> Answer {
    reply(200, json!({"jsonrpc": "2.0", "id": 1, "result": value}))
}

pub fn error(code: i32) -> Answer {
    reply(200, json!({"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": "no"}}))
}

pub enum End {
    Closed,
    Cut,
    HeldOpen,
}

pub fn sse(event: &Value) -> Bytes {
    let key = if event["code"].is_number() { "error" } else { "result" };
    format!("data: {}\n\n", json!({"jsonrpc": "2.0", "id": 1, key: event})).into()
}

pub fn events(events: impl IntoIterator<Item = Value>, end: End) -> Answer {
    let end = match end {
        End::Closed => stream::empty().boxed(),
        End::Cut => stream::iter([Err("cut".into())]).boxed(),
        End::HeldOpen => stream::pending().boxed(),
    };
    let chunks: Vec<_> = events.into_iter().map(|event| Ok(sse(&event))).collect();
    body(200, stream::iter(chunks).chain(end)).with("content-type", "text/event-stream")
}

pub fn card(streaming: bool) -> Value {
    json!({"name": "fake", "capabilities": {"streaming": streaming},
        "supportedInterfaces": [{"url": format!("{AGENT}/rpc"), "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}]})
}

/// Task `t1` with these parts in artifact `a1`.
pub fn snapshot(state: &str, parts: &[&str]) -> Value {
    let parts: Vec<_> = parts.iter().map(|text| json!({"text": text})).collect();
    let artifacts = if parts.is_empty() { json!([]) } else { json!([{"artifactId": "a1", "parts": parts}]) };
    json!({"id": "t1", "contextId": "c1", "status": {"state": state}, "artifacts": artifacts})
}

pub fn task(state: &str, parts: &[&str]) -> Value {
    json!({"task": snapshot(state, parts)})
}

pub fn status(state: &str) -> Value {
    json!({"statusUpdate": {"taskId": "t1", "contextId": "c1", "status": {"state": state}}})
}

pub fn chunk(text: &str, append: bool) -> Value {
    json!({"artifactUpdate": {"taskId": "t1", "contextId": "c1", "append": append,
        "artifact": {"artifactId": "a1", "parts": [{"text": text}]}}})
}

type Handler = Box<dyn FnMut(&Seen) -> Answer + Send>;

pub struct Fake {
    handler: Mutex<Handler>,
    seen: Mutex<Vec<Seen>>,
    notices: Mutex<Vec<String>>,
}

impl Fake {
    pub fn new(handler: impl FnMut(&Seen) -> Answer + Send + 'static) -> Arc<Self> {
        Arc::new(Self { handler: Mutex::new(Box::new(handler)), seen: Mutex::default(), notices: Mutex::default() })
    }

    /// Serves the card, and leaves the rest to `handler`.
    pub fn agent(card: Value, mut handler: impl FnMut(&Seen) -> Answer + Send + 'static) -> Arc<Self> {
        Self::new(move |seen| if seen.url.contains("agent-card.json") { reply(200, &card) } else { handler(seen) })
    }

    /// Expects exactly these calls, in this order.
    pub fn script(card: Value, script: impl IntoIterator<Item = (&'static str, Answer)>) -> Arc<Self> {
        let mut script = script.into_iter().collect::<Vec<_>>().into_iter();
        Self::agent(card, move |seen| {
            let (expected, answer) = script.next().unwrap_or_else(|| panic!("one call too many: {}", seen.what()));
            assert_eq!(seen.what(), expected);
            answer
        })
    }

    pub fn at(self: &Arc<Self>, address: &str) -> ClientBuilder {
        let fake = self.clone();
        Client::builder(address)
            .http(self.clone())
            .on_notice(move |notice| fake.notices.lock().unwrap().push(notice.to_string()))
    }

    pub fn client(self: &Arc<Self>) -> Client {
        self.at(AGENT).build().unwrap()
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    /// All but the requests for the card.
    pub fn calls(&self) -> Vec<Seen> {
        self.seen().into_iter().filter(|seen| !seen.url.contains("agent-card.json")).collect()
    }

    pub fn noticed(&self, words: &str) -> bool {
        self.notices.lock().unwrap().iter().any(|notice| notice.contains(words))
    }
}

impl Http for Fake {
    fn send(&self, request: http::Request<Bytes>) -> BoxFuture<'_, Result<http::Response<Body>, SendError>> {
        let (head, body) = request.into_parts();
        let seen = Seen { url: head.uri.to_string(), headers: head.headers, body, at: tokio::time::Instant::now() };
        let mut answer = self.handler.lock().unwrap()(&seen);
        self.seen.lock().unwrap().push(seen);
        Box::pin(async move {
            loop {
                match answer {
                    Answer::Reply(reply) => return Ok(reply),
                    Answer::NoConnection => return Err(SendError::NotSent("refused".into())),
                    Answer::Lost => return Err(SendError::Interrupted("reset".into())),
                    Answer::Late(delay, later) => {
                        tokio::time::sleep(delay).await;
                        answer = *later;
                    }
                }
            }
        })
    }
}
