//! What keeps a quiet gRPC stream open.
//!
//! gRPC has no comments, and some load balancers do not count HTTP/2's pings as activity. So the
//! heartbeat is a real event that tells nothing new: the task's last status again, without its message.

use crate::{Event, StatusUpdate, TaskStatus};

/// The heartbeat of one stream. The server writes it, and the client recognizes it.
#[derive(Default)]
pub struct Heartbeat(Option<Box<Event>>);

impl Heartbeat {
    /// Takes note of an event of the stream.
    pub fn follow(&mut self, event: &Event) {
        let Some(status) = event.status() else { return };
        // A repeated pause would look like a new question. A status without a timestamp could not be
        // recognized as a repeat at all. So neither is used as a heartbeat.
        if status.state.is_settled() || status.timestamp.is_none() {
            self.0 = None;
            return;
        }
        self.0 = Some(Box::new(Event::Status(StatusUpdate {
            task_id: event.task_id().unwrap_or_default().to_owned(),
            context_id: event.context_id().unwrap_or_default().to_owned(),
            status: TaskStatus { timestamp: status.timestamp, ..status.state.into() },
            ..StatusUpdate::default()
        })));
    }

    /// The heartbeat as things stand, if there is one.
    pub fn event(&self) -> Option<&Event> {
        self.0.as_deref()
    }
}
