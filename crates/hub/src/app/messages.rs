//! A task's messages as a person reads them: one for each note or text, however many tokens it came in.

use a2ax_proto::{
    Message,
    reading::{Heard, Transcript},
};

use super::wire;

#[derive(Default)]
pub struct MessageList {
    /// Each with whether it came while the agent was working.
    shown: Vec<(wire::Message, bool)>,
    /// Of the working statuses since anything else was said.
    transcript: Transcript,
    /// For each message that it has heard, where that is in `shown`, or would have been.
    places: Vec<usize>,
}

impl MessageList {
    /// `as_sent` gives the message as it would be shown on its own.
    pub fn add(&mut self, message: &Message, is_progress: bool, as_sent: impl FnOnce() -> wire::Message) {
        if !is_progress {
            self.end_turn();
            return self.shown.push((as_sent(), false));
        }
        self.places.push(self.shown.len());
        let heard = self.transcript.hear(message);
        let is_only_text = message.parts.iter().all(|part| part.as_text().is_some());
        let first = self.transcript.passages().last().map(|passage| passage.first_message);
        let continues = matches!(heard, Heard::Token | Heard::Repeated(_)) && first != Some(self.places.len() - 1);
        if continues && is_only_text {
            return;
        }
        let mut message = as_sent();
        if continues {
            message.parts.retain(|part| !matches!(part, wire::Part::Text { .. }));
        }
        match (self.shown.last_mut().and_then(|(last, _)| last.parts.last_mut()), &message.parts[..]) {
            (Some(wire::Part::Thought { text }), [wire::Part::Thought { text: more }]) => text.push_str(more),
            _ => self.shown.push((message, true)),
        }
    }

    /// Gives each text that came in tokens to the message that it began in.
    fn end_turn(&mut self) {
        let transcript = std::mem::take(&mut self.transcript);
        let places = std::mem::take(&mut self.places);
        let passages = transcript.passages();
        for (at, passage) in passages.iter().enumerate().filter(|(_, passage)| passage.is_streamed) {
            let start = places[passage.first_message];
            let end = passages.get(at + 1).map_or(self.shown.len(), |next| places[next.first_message]);
            // Its first tokens may have passed for notes.
            for (message, _) in &mut self.shown[start..end] {
                message.parts.retain(|part| !matches!(part, wire::Part::Text { .. }));
            }
            if let Some((first, _)) = self.shown.get_mut(start) {
                first.parts.push(wire::Part::Text { text: passage.text.clone(), media_type: None });
            }
        }
    }

    /// `written` is the text of the task's artifacts.
    pub fn finish(mut self, written: &str) -> Vec<wire::Message> {
        self.end_turn();
        let is_written =
            |part: &wire::Part| matches!(part, wire::Part::Text { text, .. } if text.trim() == written.trim());
        let mut messages = Vec::with_capacity(self.shown.len());
        for (mut message, is_progress) in self.shown {
            if is_progress {
                message.parts.retain(|part| !is_written(part));
            }
            if !(is_progress && message.parts.is_empty()) {
                messages.push(message);
            }
        }
        messages
    }
}
