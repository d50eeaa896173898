//! A task's messages as a person reads them: one for each note or text, however many tokens it came in.

use std::mem;

use a2ax_proto::{
    Message,
    reading::{Heard, Transcript},
};

use super::wire;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MessageKind {
    /// A caller's message, or the agent's with which the task paused or ended. It is shown as it is.
    Turn,
    /// A note or a token that came while the agent was working.
    Progress,
}

#[derive(Default)]
pub struct MessageList {
    shown: Vec<(wire::Message, MessageKind)>,
    /// The progress since the last [`MessageKind::Turn`].
    transcript: Transcript,
    /// For each message of the transcript, the index in `shown` that it has or would have had.
    indexes: Vec<usize>,
}

impl MessageList {
    /// `to_wire` gives the message as it would be shown on its own. It is not called for most tokens.
    pub fn add(&mut self, message: &Message, kind: MessageKind, to_wire: impl FnOnce() -> wire::Message) {
        if kind == MessageKind::Turn {
            self.join_tokens();
            self.shown.push((to_wire(), kind));
            return;
        }
        let number = self.indexes.len();
        self.indexes.push(self.shown.len());
        let is_token = matches!(self.transcript.hear(message), Heard::Token | Heard::Repeated(_));
        let begins_passage = self.transcript.passages().last().is_some_and(|passage| passage.first_message == number);
        let continues_passage = is_token && !begins_passage;
        if continues_passage && message.parts.iter().all(|part| part.as_text().is_some()) {
            return;
        }
        let mut message = to_wire();
        if continues_passage {
            remove_text(&mut message);
        }
        let last_part = self.shown.last_mut().and_then(|(last, _)| last.parts.last_mut());
        match (last_part, &message.parts[..]) {
            (Some(wire::Part::Thought { text }), [wire::Part::Thought { text: more }]) => text.push_str(more),
            _ => self.shown.push((message, kind)),
        }
    }

    /// Gives each text that came in tokens to the message that it began in, and starts a new transcript.
    fn join_tokens(&mut self) {
        let transcript = mem::take(&mut self.transcript);
        let indexes = mem::take(&mut self.indexes);
        let passages = transcript.passages();
        for (at, passage) in passages.iter().enumerate().filter(|(_, passage)| passage.is_streamed) {
            let start = indexes[passage.first_message];
            let end = passages.get(at + 1).map_or(self.shown.len(), |next| indexes[next.first_message]);
            // The first tokens may have been taken for notes, and shown on their own.
            for (message, _) in &mut self.shown[start..end] {
                remove_text(message);
            }
            if let Some((first, _)) = self.shown.get_mut(start) {
                first.parts.push(wire::Part::Text { text: passage.text.clone(), media_type: None });
            }
        }
    }

    /// Leaves out progress that only repeats `text_in_artifacts`.
    pub fn finish(mut self, text_in_artifacts: &str) -> Vec<wire::Message> {
        self.join_tokens();
        let is_repeated = |part: &wire::Part| matches!(part, wire::Part::Text { text, .. } if text.trim() == text_in_artifacts.trim());
        let mut messages = Vec::with_capacity(self.shown.len());
        for (mut message, kind) in self.shown {
            if kind == MessageKind::Progress {
                message.parts.retain(|part| !is_repeated(part));
                if message.parts.is_empty() {
                    continue;
                }
            }
            messages.push(message);
        }
        messages
    }
}

fn remove_text(message: &mut wire::Message) {
    message.parts.retain(|part| !matches!(part, wire::Part::Text { .. }));
}
