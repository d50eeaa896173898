//! The reading of a task or a direct reply, as `reading.ts` declares it.

use a2ax_client::Outcome;
use a2ax_proto::{
    Content, Event, Json, Message, Part, Task,
    approval::{Abilities, Need, Pause, Question},
    reading::{File, Framework},
};
use serde::{Deserialize, Serialize};
use wasm_bindgen::prelude::*;

use crate::{
    call::{json, parse},
    failure::Failure,
    view::wire,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reading<'a> {
    answer: String,
    data: Vec<&'a Json>,
    files: Vec<Part>,
    thoughts: String,
    progress: Option<String>,
    reason: Option<String>,
    not_understood: Option<String>,
    question: Option<OpenQuestion>,
}

#[derive(Serialize)]
struct OpenQuestion {
    id: String,
    need: Need,
    question: String,
    asked: wire::Question,
    abilities: Abilities,
    saved: String,
}

/// What another process needs to decide a question. Users store it, so its names never change.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedQuestion {
    pub task_id: String,
    pub pause: Pause,
    pub asked: Question,
}

impl SavedQuestion {
    /// Whether the task, as it has just been read, still asks this.
    pub fn is_open_in(&self, task: &Task) -> bool {
        let pause = Pause::of(task);
        // langgraph-api 0.16 dates a blocking send's pause by its reply, and the stored one by its run's earlier end.
        let is_langgraph = Framework::of_task(&task.id, &task.context_id) == Some(Framework::LangGraph);
        self.task_id == task.id && (self.pause.matches(&pause) || (is_langgraph && pause.precedes(&self.pause)))
    }
}

#[derive(Serialize)]
struct Read<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<&'a Task>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<&'a Message>,
    reading: Reading<'a>,
}

impl<'a> Reading<'a> {
    pub fn of(outcome: &'a Outcome) -> Self {
        let reading = outcome.reading();
        Self {
            answer: reading.answer(),
            data: reading.data_beside_text(),
            files: reading.files().iter().map(whole).collect(),
            thoughts: reading.thoughts(),
            progress: reading.progress(),
            reason: reading.reason(),
            not_understood: reading.not_understood(),
            question: outcome.task().and_then(OpenQuestion::of),
        }
    }
}

/// A file's chunks as one part.
fn whole(file: &File<'_>) -> Part {
    match file.first.content {
        Content::Url(_) => file.first.clone(),
        _ => Part { content: Content::Raw(file.bytes()), ..file.first.clone() },
    }
}

impl OpenQuestion {
    fn of(task: &Task) -> Option<Self> {
        let saved = SavedQuestion { task_id: task.id.clone(), pause: Pause::of(task), asked: Question::of(task)? };
        let asked_in = task.status.message.as_ref().map(|message| message.message_id.clone());
        Some(Self {
            id: asked_in.filter(|id| !id.is_empty()).or_else(|| saved.pause.token()).unwrap_or_else(|| task.id.clone()),
            need: saved.asked.need(),
            question: saved.asked.to_string(),
            abilities: saved.asked.abilities(),
            saved: json(&saved),
            asked: saved.asked.into(),
        })
    }
}

/// An outcome with its reading, as JSON.
pub fn with_reading(outcome: &Outcome) -> String {
    let message = if let Outcome::Message(message) = outcome { Some(message) } else { None };
    json(&Read { task: outcome.task(), message, reading: Reading::of(outcome) })
}

#[wasm_bindgen]
pub fn read(outcome: &str) -> Result<String, Failure> {
    let outcome = match parse("the task or message", outcome)? {
        Event::Task(task) => Outcome::Task(task),
        Event::Message(message) => Outcome::Message(message),
        Event::Status(_) | Event::Artifact(_) => return Err(Failure::setting("only a task or a message can be read")),
    };
    Ok(json(&Reading::of(&outcome)))
}
