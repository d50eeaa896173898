use a2ax_client::{Client, Credentials, Error, Retry};
use a2ax_proto::{Binding, ErrorKind, Event, EventStream, Message, SendMessage, Task, Version};
use a2ax_server::{Agent, AgentCard, AgentError, AgentOptions, Auth, Outcome, Run};
use a2ax_testkit::Harness;
use axum::{Router, body::Body};
use futures_util::StreamExt;
use http::{HeaderMap, Request, StatusCode};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tower::ServiceExt;

pub const CODECS: [(Binding, Version); 5] = [
    (Binding::JsonRpc, Version::V1_0),
    (Binding::Rest, Version::V1_0),
    (Binding::Grpc, Version::V1_0),
    (Binding::JsonRpc, Version::V0_3),
    (Binding::Rest, Version::V0_3),
];

/// An agent made of a closure.
pub struct Act<F> {
    pub act: F,
    pub traits: AgentOptions,
    pub card: AgentCard,
}

pub fn agent<F, R>(act: F) -> Act<F>
where
    F: Fn(Run) -> R + Send + Sync + 'static,
    R: Future<Output = Result<Outcome, AgentError>> + Send,
{
    Act { act, traits: AgentOptions::default(), card: a2ax_server::card("test", "An agent of a test") }
}

impl<F, R> Agent for Act<F>
where
    F: Fn(Run) -> R + Send + Sync + 'static,
    R: Future<Output = Result<Outcome, AgentError>> + Send,
{
    fn card(&self) -> AgentCard {
        self.card.clone()
    }

    fn traits(&self) -> AgentOptions {
        self.traits.clone()
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        (self.act)(run).await
    }
}

/// Each caller's token is their name and `-token`.
pub fn alice_and_bob() -> Auth {
    Auth::tokens([("alice", "alice-token"), ("bob", "bob-token")])
}

pub fn client(harness: &Harness, (binding, version): (Binding, Version), caller: Option<&str>) -> Client {
    let credentials = caller.into_iter().fold(Credentials::new(), |none, name| none.bearer(format!("{name}-token")));
    harness
        .client_builder()
        .binding(binding)
        .version(version)
        .credentials(credentials)
        .retry(Retry::never())
        .build()
        .unwrap()
}

pub fn to(task: &Task, text: &str) -> Message {
    Message { task_id: Some(task.id.clone()), ..Message::user(text) }
}

/// One blocking call, without the watcher that would paper over a server's faults.
pub async fn send(client: &Client, message: impl Into<SendMessage>) -> Task {
    client.send_message(message).await.unwrap().task().unwrap().clone()
}

pub async fn start(client: &Client, message: impl Into<SendMessage>) -> Task {
    let mut message = message.into();
    message.configuration.return_immediately = true;
    send(client, message).await
}

#[track_caller]
pub fn refusal<T>(result: Result<T, Error>) -> ErrorKind {
    result.err().expect("it was not refused").kind().unwrap()
}

pub fn outline(event: &Event) -> String {
    match event {
        Event::Task(task) => format!("task {}", task.status.state),
        Event::Message(message) => format!("message {}", message.text()),
        Event::Status(update) => update.status.state.to_string(),
        Event::Artifact(update) => {
            let (append, last) = (if update.append { "+" } else { "" }, if update.last_chunk { "." } else { "" });
            format!("{append}{}{last}", update.artifact.text())
        }
    }
}

pub async fn outlines(events: EventStream<Error>) -> Vec<String> {
    events.map(|event| outline(&event.unwrap())).collect().await
}

pub async fn next(events: &mut EventStream<Error>) -> Event {
    events.next().await.unwrap().unwrap()
}

pub fn rpc_send(text: &str) -> String {
    let message = json!({"messageId": a2ax_proto::new_id(), "role": "ROLE_USER", "parts": [{"text": text}]});
    json!({"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}).to_string()
}

#[derive(Debug)]
pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub json: Value,
}

/// `line` is a method and a path.
pub fn request(line: &str, headers: &[(&str, &str)], body: impl Into<Body>) -> Request<Body> {
    let (method, path) = line.split_once(' ').unwrap();
    let request = Request::builder().method(method).uri(path);
    headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).body(body.into()).unwrap()
}

pub async fn ask(router: &Router, line: &str, headers: &[(&str, &str)], body: impl Into<Body>) -> Answer {
    let (head, body) = router.clone().oneshot(request(line, headers, body)).await.unwrap().into_parts();
    let json = serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap_or_default();
    Answer { status: head.status, headers: head.headers, json }
}
