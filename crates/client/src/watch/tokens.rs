//! What a watch has to know of tokens that come in statuses. Pure.

use a2ax_proto::{Message, new_id};

/// A status that repeats a long text is no token, and copying it would cost as much again.
const LONGEST_TOKEN: usize = 1024;

#[derive(Default)]
pub(super) struct Tokens {
    /// The message of the newest status.
    last: Option<Message>,
    /// Whether the agent gives different tokens the same id, which then says nothing.
    shares_ids: bool,
    /// Whether the answer seems to come outside any artifact.
    pub were_streamed: bool,
}

impl Tokens {
    /// Takes note of a running task's status message. A token gets an id of its own if it would
    /// otherwise pass for the one before it.
    pub fn note(&mut self, message: &mut Message) {
        let is_token = message.looks_like_a_token();
        self.were_streamed |= is_token;
        let kept = (message.size() < LONGEST_TOKEN).then(|| message.clone());
        let Some(last) = std::mem::replace(&mut self.last, kept) else { return };
        let is_same = last.parts == message.parts;
        let repeats_the_text = !last.text().is_empty() && message.text().starts_with(&last.text());
        self.were_streamed |= repeats_the_text && !is_same;
        if last.message_id != message.message_id {
            return;
        }
        self.shares_ids |= !repeats_the_text;
        if is_same && is_token && (self.shares_ids || message.message_id.is_empty()) {
            message.message_id = new_id();
        }
    }
}
