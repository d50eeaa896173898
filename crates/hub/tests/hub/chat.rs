//! OpenAI's chat API, over HTTP without sockets. The official SDKs are in the binary's end-to-end tests.

mod conversations;
mod questions;
mod replies;
mod requests;
mod retries;

use std::sync::Arc;

use a2ax_hub::{Hub, Member, Roster};
use a2ax_proto::Message;
use a2ax_server::{Agent, Builder, Outcome, Run};
use axum::body::Body;
use http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::rig::*;

/// A chat as an app keeps it.
#[derive(Clone)]
struct Chat {
    hub: Hub,
    caller: &'static str,
    headers: Vec<(&'static str, String)>,
    body: Value,
}

#[derive(Debug)]
struct Answered {
    status: StatusCode,
    headers: HeaderMap,
    /// The whole body, or each event of a stream.
    values: Vec<Value>,
    is_done: bool,
}

impl Chat {
    fn of(rig: &Rig, caller: &'static str) -> Self {
        Self { hub: rig.hub.clone(), caller, headers: Vec::new(), body: json!({"model": "agent", "messages": []}) }
    }

    fn with(mut self, name: &str, value: Value) -> Self {
        self.body[name] = value;
        self
    }

    fn streamed(self, stream: bool) -> Self {
        self.with("stream", stream.into())
    }

    fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }

    fn push(&mut self, role: &str, content: impl Into<Value>) -> &mut Self {
        self.body["messages"].as_array_mut().unwrap().push(json!({"role": role, "content": content.into()}));
        self
    }

    /// Adds the message and its reply to the history.
    async fn say(&mut self, content: impl Into<Value>) -> Answered {
        let answered = self.push("user", content).post().await;
        self.push("assistant", answered.joined("content"));
        answered
    }

    async fn post(&self) -> Answered {
        Answered::read(self.open().await).await
    }

    async fn open(&self) -> http::Response<Body> {
        let mut request = http::Request::post("/v1/chat/completions");
        request = request.header("authorization", format!("Bearer {}-secret", self.caller));
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        self.hub.router().oneshot(request.body(Body::from(self.body.to_string())).unwrap()).await.unwrap()
    }
}

impl Answered {
    async fn read(response: http::Response<Body>) -> Self {
        let (head, body) = response.into_parts();
        let text = String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap();
        let is_stream = head.headers["content-type"] == "text/event-stream";
        let values = text.lines().filter_map(|line| if is_stream { line.strip_prefix("data: ") } else { Some(line) });
        let values = values.filter(|value| *value != "[DONE]").map(|value| serde_json::from_str(value).unwrap());
        let is_done = !is_stream || text.ends_with("data: [DONE]\n\n");
        Self { status: head.status, headers: head.headers, values: values.collect(), is_done }
    }

    fn joined(&self, member: &str) -> String {
        let choices = self.values.iter().map(|value| &value["choices"][0]);
        choices.filter_map(|choice| choice["delta"][member].as_str().or(choice["message"][member].as_str())).collect()
    }

    /// The content of a reply that ended well.
    #[track_caller]
    fn content(&self) -> String {
        let stops = self.values.iter().filter(|value| value["choices"][0]["finish_reason"] == "stop").count();
        assert!(self.status == StatusCode::OK && self.is_done && stops == 1, "{self:#?}");
        self.joined("content")
    }

    /// The error, which must have this code.
    #[track_caller]
    fn error(&self, code: &str) -> &Value {
        let error = &self.values.last().unwrap()["error"];
        assert_eq!(error["code"], code, "{self:#?}");
        assert!(self.status != StatusCode::OK || !self.is_done, "a failed stream ended as a whole one does");
        error
    }

    fn context(&self) -> &str {
        self.headers["x-a2a-context-id"].to_str().unwrap()
    }

    fn task(&self) -> &str {
        self.headers["x-a2a-task-id"].to_str().unwrap()
    }
}

/// The messages that an agent has run, each with its caller.
#[derive(Clone, Default)]
struct Heard(Arc<Mutex<Vec<(String, Message)>>>);

impl Heard {
    fn agent(&self, behave: fn(&Run) -> Outcome) -> impl Agent + use<> {
        let heard = self.clone();
        Behaves(move |run: Run| {
            heard.0.lock().push((run.caller().id.to_string(), run.message().clone()));
            std::future::ready(Ok(behave(&run)))
        })
    }

    fn texts(&self) -> Vec<String> {
        self.0.lock().iter().map(|(_, message)| message.text_as_lines()).collect()
    }

    fn last(&self) -> (String, Message) {
        self.0.lock().last().unwrap().clone()
    }
}

async fn hearing(behave: fn(&Run) -> Outcome) -> (Rig, Heard) {
    let heard = Heard::default();
    (Rig::of(Member::local(heard.agent(behave))).await, heard)
}

async fn hub_with(roster: Roster, settings: impl FnOnce(Builder) -> Builder) -> Rig {
    let hub = Hub::builder(roster).server(|server| settings(server.public_url(URL))).start().await.unwrap();
    hub.server().ready().await;
    Rig { hub }
}

fn greet(_: &Run) -> Outcome {
    Outcome::answer("hello")
}

fn ask_where(run: &Run) -> Outcome {
    if run.is_follow_up() { Outcome::answer(format!("booked {}", run.text())) } else { Outcome::ask("Where to?") }
}
