//! Tasks and events for the unit tests of a watch. All are about task `t1` and its artifact `a1`.

use a2ax_proto::{Event, Message, StatusUpdate, Task, TaskState, TaskStatus};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_str(&value.to_string()).expect("valid A2A")
}

/// A task whose artifact has these text parts, or that has no artifact if there are none.
pub fn task(state: TaskState, parts: &[&str]) -> Task {
    let parts: Vec<_> = parts.iter().map(|text| json!({"text": text})).collect();
    let artifacts = if parts.is_empty() { json!([]) } else { json!([{"artifactId": "a1", "parts": parts}]) };
    Task { status: state.into(), ..parse(json!({"id": "t1", "contextId": "c1", "status": {}, "artifacts": artifacts})) }
}

/// An agent's message whose id is its text.
pub fn said(text: &str) -> Message {
    parse(json!({"messageId": text, "role": "agent", "parts": [{"text": text}]}))
}

pub fn asking(question: &str) -> TaskStatus {
    TaskStatus { message: Some(said(question)), ..TaskState::InputRequired.into() }
}

pub fn status(status: impl Into<TaskStatus>) -> Event {
    let task_id = "t1".to_owned();
    Event::Status(StatusUpdate { task_id, context_id: "c1".into(), status: status.into(), ..StatusUpdate::default() })
}

/// A chunk in the notation of [`words`]: `=TEXT` replaces the artifact, and `+TEXT` appends to it.
pub fn chunk(word: &str) -> Event {
    let (sign, text) = word.split_at(1);
    let artifact = json!({"artifactId": "a1", "parts": [{"text": text}]});
    Event::Artifact(parse(json!({"taskId": "t1", "contextId": "c1", "append": sign == "+", "artifact": artifact})))
}

/// Each event in a word: `task:STATE`, `=TEXT`, `+TEXT`, `said:TEXT` or a state.
pub fn words(events: impl IntoIterator<Item = Event>) -> String {
    let word = |event| match event {
        Event::Task(task) => format!("task:{}", task.status.state),
        Event::Message(message) => format!("said:{}", message.text()),
        Event::Status(update) => update.status.state.to_string(),
        Event::Artifact(chunk) => format!("{}{}", if chunk.append { '+' } else { '=' }, chunk.artifact.text()),
    };
    events.into_iter().map(word).collect::<Vec<_>>().join(" ")
}
