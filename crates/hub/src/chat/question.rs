//! A task's question as a chat shows it, and what is remembered of having shown it. Pure.

use a2ax_proto::{
    Artifact, Part, Task,
    approval::{Pause, Question},
    plain_text,
};
use serde::{Deserialize, Serialize};

use super::{digest::Digest, request::ChatMessage};

/// Ends a request for authorization. An app sends the answer again in every later history, and this line is all that
/// then tells it from other messages. Chats keep it, so it never changes.
pub(super) const ASKS_FOR_A_CREDENTIAL: &str = "*Your next message is taken as a credential, for this agent alone.*";

impl ChatMessage {
    pub fn asks_for_a_credential(&self) -> bool {
        self.is_reply() && self.text.contains(ASKS_FOR_A_CREDENTIAL)
    }
}

/// It is stored as JSON, so its keys never change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ShownQuestion {
    pub task_id: String,
    /// Its [`Pause::token`].
    pub pause: String,
    /// The digest of the message that led to it, unless that was an answer.
    pub prompt: Option<String>,
    pub output: ShownOutput,
}

impl ShownQuestion {
    pub fn is_asked_by(&self, task: &Task) -> bool {
        task.id == self.task_id
            && task.status.state.is_paused()
            && Pause::of(task).token().as_ref() == Some(&self.pause)
    }

    /// A line that tells it from every other question with the same words.
    pub fn reference(&self) -> String {
        let mut digest = Digest::new("chat question");
        digest.add(&self.task_id);
        digest.add(&self.pause);
        format!("\n\n(Reference {:.8})", digest.hex())
    }
}

/// What a task had written when it asked, which the next reply must not repeat. For each artifact, it has the number of
/// its parts and their digest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ShownOutput(Vec<(usize, String)>);

impl ShownOutput {
    pub fn of(task: &Task) -> Self {
        Self(task.artifacts.iter().map(|artifact| (artifact.parts.len(), digest_of(&artifact.parts))).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The task with only what it has written since. An artifact that was replaced is new as a whole.
    pub fn removed_from(&self, task: &Task) -> Task {
        let new_in = |(at, artifact): (usize, &Artifact)| {
            let is_unchanged = |(parts, digest): &&(usize, String)| {
                artifact.parts.get(..*parts).is_some_and(|old| digest_of(old) == *digest)
            };
            let shown = self.0.get(at).filter(is_unchanged).map_or(0, |(parts, _)| *parts);
            let mut artifact = artifact.clone();
            artifact.parts.drain(..shown);
            (shown == 0 || !artifact.parts.is_empty()).then_some(artifact)
        };
        Task { artifacts: task.artifacts.iter().enumerate().filter_map(new_in).collect(), ..task.clone() }
    }
}

fn digest_of(parts: &[Part]) -> String {
    let mut digest = Digest::new("chat output");
    for part in parts {
        digest.add_part(part);
    }
    format!("{:.16}", digest.hex())
}

/// A question's data and tool calls as a block of code, where Markdown can hide none of it. Each has one line, which
/// starts with a word and so cannot end the block.
pub(super) fn details(question: &Question) -> Option<String> {
    let data = question.data.iter().map(|data| format!("data: {}", plain_text::json(data)));
    let calls = plain_text::calls(&question.calls).into_iter().map(|call| call.trim_start().to_owned());
    let lines: Vec<String> = data.chain(calls).collect();
    (!lines.is_empty()).then(|| format!("~~~~\n{}\n~~~~", lines.join("\n")))
}

/// Whether a reply puts this question.
pub(super) fn is_put_by(reply: &str, question: &Question) -> bool {
    reply.contains(question.text.trim()) && details(question).is_none_or(|details| reply.contains(&details))
}
