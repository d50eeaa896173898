//! What a model is told of a turn. Everything that an agent wrote is bounded.

use a2ax_client::Outcome;
use a2ax_fleet::{Error, Turn};
use a2ax_proto::TaskState;
use serde_json::{Value, json};

use crate::{output::excerpt, save};

const MAX_ID_CHARS: usize = 500;
const MAX_ERROR_CHARS: usize = 1000;
const MAX_FILES: usize = 20;

/// The part of an answer to give, in characters.
#[derive(Clone, Copy)]
pub struct Window {
    pub offset: usize,
    pub length: usize,
}

pub fn is_error(result: &Value) -> bool {
    match result["results"].as_array() {
        Some(results) => results.iter().all(is_error),
        None => matches!(result["status"].as_str(), Some("error" | "failed" | "rejected")),
    }
}

pub fn of_error(agent: &str, why: &str) -> Value {
    json!({"agent": agent, "status": "error", "error": excerpt(why, MAX_ERROR_CHARS)})
}

pub fn of_turn(agent: &str, turn: Turn, window: Window) -> Value {
    let mut result = match &turn.result {
        Ok(outcome) => of_outcome(agent, outcome, window),
        Err(Error::StoppedWaiting) if turn.task_id.is_some() => {
            json!({"agent": agent, "status": "working", "next": "call a2a_task with this task_id; do not send again"})
        }
        Err(Error::StoppedWaiting) => of_error(agent, "no response in time; the agent may or may not have the message"),
        Err(error @ Error::NotOpen) => of_error(agent, &format!("{error}; call a2a_task to see where it stands")),
        Err(error) => of_error(agent, &error.to_string()),
    };
    if let Some(id) = turn.task_id {
        result["task_id"] = excerpt(&id, MAX_ID_CHARS).into();
    }
    result
}

fn of_outcome(agent: &str, outcome: &Outcome, window: Window) -> Value {
    let (state, context_id) = match outcome {
        Outcome::Task(task) => (task.status.state, Some(&task.context_id)),
        Outcome::Message(message) => (TaskState::Completed, message.context_id.as_ref()),
    };
    let mut result = json!({"agent": agent, "status": state.to_string()});
    let (answer, mut room) = (outcome.answer(), window.length);
    if let Some(whole) = outcome.question() {
        // The text keeps some room, or reading on would never get anywhere.
        let for_text = answer.chars().take(room.div_ceil(2)).count();
        let question: String = whole.chars().take(room - for_text).collect();
        room -= question.chars().count();
        if question.len() < whole.len() {
            result["question_truncated"] = true.into();
        }
        (result["status"], result["question"], result["needs"]) =
            ("question".into(), question.into(), state.to_string().into());
        result["next"] = "call a2a_reply with this task_id; ask the user if the decision is theirs".into();
    }
    let (total, end) = (answer.chars().count(), window.offset.saturating_add(room));
    result["text"] = answer.chars().skip(window.offset).take(room).collect::<String>().into();
    if end < total {
        (result["truncated"], result["total_chars"]) = (true.into(), total.into());
        // A direct answer is not kept, so there is nothing to page through.
        if outcome.task().is_some() {
            result["next_offset"] = end.into();
        }
    }
    if let Some(reason) = outcome.task().and_then(|task| task.reason()) {
        result["error"] = excerpt(&reason, MAX_ERROR_CHARS).into();
    }
    if let Some(id) = context_id.filter(|id| !id.is_empty()) {
        result["context_id"] = excerpt(id, MAX_ID_CHARS).into();
    }
    let files = save::attachments(outcome);
    if !files.is_empty() {
        result["files"] = files.iter().take(MAX_FILES).map(|file| excerpt(&file.name, 100)).collect();
    }
    result
}
