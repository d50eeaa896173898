//! Follows an answer that comes as tokens in messages and statuses, outside any artifact.

use std::mem;

use a2ax_proto::{Event, Message, Role, StatusUpdate, Task, new_id};

/// A longer message is not a token, so it is not worth a copy.
const LONGEST_TOKEN: usize = 1024;

#[derive(Default)]
pub(super) struct TokenTracker {
    /// The message of the newest status.
    last: Option<Message>,
    /// Whether the agent gives different tokens the same id, so that an equal id does not show a repeat.
    shares_ids: bool,
    were_streamed: bool,
}

impl TokenTracker {
    /// Whether the answer seems to come outside any artifact.
    pub fn were_streamed(&self) -> bool {
        self.were_streamed
    }

    /// Looks at an event that is about to be delivered. A token gets a new id if it would otherwise
    /// be taken for a repeat of the one before it.
    pub fn track(&mut self, event: &mut Event) {
        match event {
            Event::Status(StatusUpdate { status, .. }) | Event::Task(Task { status, .. }) => {
                if !status.state.is_settled()
                    && let Some(message) = &mut status.message
                {
                    self.track_status_message(message);
                }
            }
            Event::Message(message) => self.were_streamed |= message.role != Role::User && message.looks_like_a_token(),
            Event::Artifact(_) => {}
        }
    }

    fn track_status_message(&mut self, message: &mut Message) {
        let is_token = message.looks_like_a_token();
        self.were_streamed |= is_token;
        let kept = (message.size() < LONGEST_TOKEN).then(|| message.clone());
        let Some(last) = mem::replace(&mut self.last, kept) else { return };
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
