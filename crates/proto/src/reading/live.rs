//! A task's answer as it grows, event by event.

use std::{collections::HashMap, mem};

use super::{Heard, Reading, Transcript, artifact_text::ArtifactText};
use crate::{Artifact, Event, Message, Role, Task};

/// The start of the answer that can be shown already. Each event costs time in proportion to itself.
///
/// Text that was shown cannot be taken back, so an artifact waits until the one before it is whole.
/// At the end, the finished task's [answer](Reading::answer) decides.
#[derive(Clone, Debug, Default)]
pub struct LiveText {
    /// The artifacts' text, once there is any.
    written: String,
    outputs: Vec<QueuedArtifact>,
    positions: HashMap<String, usize>,
    /// The output that `written` ends in, and where its text starts.
    current: usize,
    start: usize,
    /// The newest output before it that had text, and where that starts.
    previous: Option<(usize, usize)>,
    /// Whether the artifacts so far were single tokens, so that a similar next one is a token too.
    follows_tokens: bool,
    transcript: Transcript,
    /// The passage of the transcript that came token by token most recently.
    streamed: Option<usize>,
    note: Option<String>,
    is_eager: bool,
}

/// An artifact, with the text that has not been shown yet.
#[derive(Clone, Debug, Default)]
struct QueuedArtifact {
    piece: ArtifactText,
    is_whole: bool,
}

/// An artifact as an update or a snapshot delivers it.
struct Chunk<'a> {
    artifact: &'a Artifact,
    append: bool,
    is_last: bool,
}

/// What an event did to the live text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Growth {
    /// The text is the same, or has grown at its end.
    Continued,
    /// The text no longer starts as it did.
    Restarted,
}

impl LiveText {
    /// For a person: an unfinished artifact of data or files does not hold up the text behind it.
    pub fn eager() -> Self {
        Self { is_eager: true, ..Self::default() }
    }

    /// The text so far.
    pub fn text(&self) -> &str {
        if !self.written.is_empty() {
            return &self.written;
        }
        let passage = self.streamed.and_then(|at| self.transcript.passages().get(at));
        passage.map_or("", |passage| &passage.text)
    }

    /// Whether the text comes from statuses or messages. Those also carry what a model says before it
    /// calls a tool, which is no part of the answer.
    pub fn is_tentative(&self) -> bool {
        self.written.is_empty()
    }

    /// What the last event said about the work in progress, if it said anything. A token is no note.
    pub fn note(&self) -> Option<&str> {
        self.note.as_deref()
    }

    /// Takes in the next event of a watch.
    pub fn advance(&mut self, event: &Event) -> Growth {
        self.note = None;
        match event {
            Event::Task(task) => self.open(task),
            Event::Message(message) => self.hear(message),
            Event::Status(update) => match &update.status.message {
                Some(message) if !update.status.state.is_settled() => self.hear(message),
                _ => Growth::Continued,
            },
            Event::Artifact(chunk) => {
                self.write(Chunk { artifact: &chunk.artifact, append: chunk.append, is_last: chunk.last_chunk })
            }
        }
    }

    fn open(&mut self, task: &Task) -> Growth {
        let before = self.text().to_owned();
        let transcript = Transcript::new(&task.id, &task.context_id);
        *self = Self { is_eager: self.is_eager, transcript, ..Self::default() };
        if !task.status.state.is_settled() {
            for message in Reading::of(task).said() {
                self.hear(message);
            }
        }
        for artifact in &task.artifacts {
            self.write(Chunk { artifact, append: false, is_last: false });
        }
        if self.text().starts_with(&before) { Growth::Continued } else { Growth::Restarted }
    }

    fn hear(&mut self, message: &Message) -> Growth {
        if message.role == Role::User {
            self.transcript = Transcript::default();
            let was_shown = self.streamed.take().is_some() && self.written.is_empty();
            return if was_shown { Growth::Restarted } else { Growth::Continued };
        }
        let shown =
            self.streamed.and_then(|at| self.transcript.passages().get(at)).map(|passage| passage.first_message);
        if matches!(self.transcript.hear(message), Heard::NoText | Heard::Note) {
            self.note = message.note();
            return Growth::Continued;
        }
        let passages = self.transcript.passages();
        self.streamed = passages.len().checked_sub(1);
        let is_another = shown.is_some() && shown != passages.last().map(|passage| passage.first_message);
        if is_another && self.written.is_empty() { Growth::Restarted } else { Growth::Continued }
    }

    fn write(&mut self, Chunk { artifact, append, is_last }: Chunk<'_>) -> Growth {
        // Many agents set `append` on the first chunk too.
        let append = append && self.positions.contains_key(&artifact.artifact_id);
        let at = match self.positions.get(&artifact.artifact_id) {
            Some(at) => *at,
            None => {
                self.positions.insert(artifact.artifact_id.clone(), self.outputs.len());
                self.outputs.push(QueuedArtifact::default());
                self.outputs.len() - 1
            }
        };
        let mut growth = Growth::Continued;
        let output = &mut self.outputs[at];
        output.is_whole |= is_last;
        if append {
            output.piece.parts += artifact.parts.len();
            output.piece.text.push_str(&artifact.answer_text());
        } else {
            output.piece = ArtifactText::of(artifact);
            if at == self.current {
                growth = self.replace_current();
            }
        }
        if !self.written.is_empty() {
            self.show_ready_text();
            return growth;
        }
        // The first text of an artifact takes the place of any tokens.
        self.show_ready_text();
        let tokens = self.streamed.and_then(|at| self.transcript.passages().get(at));
        let replaces_tokens = tokens.is_some_and(|tokens| !self.text().starts_with(&tokens.text));
        if replaces_tokens { Growth::Restarted } else { growth }
    }

    fn replace_current(&mut self) -> Growth {
        let new = &mut self.outputs[self.current].piece.text;
        let shown = &self.written[self.start..];
        if new.starts_with(shown) {
            new.drain(..shown.len());
            return Growth::Continued;
        }
        self.written.truncate(self.start);
        self.written.push_str(&mem::take(new));
        Growth::Restarted
    }

    fn show_ready_text(&mut self) {
        loop {
            self.show_current();
            let Some(next) = self.outputs.get(self.current + 1) else { return };
            let current = &self.outputs[self.current];
            let text = &self.written[self.start..];
            let is_passed_over = self.is_eager && text.is_empty();
            let is_token = !text.is_empty() && self.continues(&current.piece, text, &next.piece);
            if !(current.is_whole || is_passed_over || is_token) {
                return;
            }
            if !text.is_empty() {
                self.previous = Some((self.current, self.start));
            }
            self.current += 1;
            self.start = self.written.len();
        }
    }

    fn continues(&self, before: &ArtifactText, text: &str, next: &ArtifactText) -> bool {
        (self.follows_tokens && before.is_like(next)) || before.is_token_before(text, next)
    }

    fn show_current(&mut self) {
        let current = &self.outputs[self.current].piece;
        if current.text.is_empty() {
            return;
        }
        if let Some((previous, start)) = self.previous.take() {
            self.follows_tokens = self.continues(&self.outputs[previous].piece, &self.written[start..], current);
            if !self.follows_tokens {
                self.written.push('\n');
                self.start += 1;
            }
        }
        self.written.push_str(&mem::take(&mut self.outputs[self.current].piece.text));
    }
}
