//! Tells a token that comes twice in a row from a status that is sent again. Pure.

use a2ax_proto::{Message, new_id};

/// The newest message that a stream brought in a status.
#[derive(Default)]
pub(super) struct Tokens {
    last: Option<Message>,
    /// Whether the agent gives different tokens the same id, which then says nothing.
    shares_ids: bool,
    pub were_streamed: bool,
}

impl Tokens {
    /// Gives a token an id of its own if it would otherwise pass for the one before it.
    pub fn note(&mut self, message: &mut Message) {
        let is_token = message.looks_like_a_token();
        // A status that repeats a long text is no token, and copying it would cost as much again.
        let last = std::mem::replace(&mut self.last, (message.size() < LONGEST_TOKEN).then(|| message.clone()));
        let Some(last) = last.filter(|last| last.message_id == message.message_id) else { return };
        if last.parts != message.parts {
            self.shares_ids |= !message.text().starts_with(&last.text());
        } else if is_token && (self.shares_ids || message.message_id.is_empty()) {
            message.message_id = new_id();
        }
    }
}

const LONGEST_TOKEN: usize = 1024;
