//! Maps the upstream's task ids in a message back to the hub's. Pure.

use a2ax_proto::Message;

/// A task that the caller's message refers to.
pub(super) struct TaskReference {
    pub our_id: String,
    pub their_id: String,
    /// The address that has it. At any other, `their_id` is unknown or is another task's.
    pub address: String,
}

/// The only tasks that the upstream may mention to this caller: the run's own, and those that the
/// caller's message refers to.
#[derive(Clone, Copy)]
pub(super) struct TaskIds<'a> {
    pub our_id: &'a str,
    pub their_id: Option<&'a str>,
    pub references: &'a [TaskReference],
}

impl TaskIds<'_> {
    /// Any other id is left out, since the caller could not use it.
    pub fn with_hub_ids(&self, mut message: Message) -> Message {
        let known = message.reference_task_ids.iter().filter_map(|id| self.hub_id(id));
        message.reference_task_ids = known.map(str::to_owned).collect();
        message
    }

    fn hub_id(&self, their_id: &str) -> Option<&str> {
        if self.their_id == Some(their_id) {
            return Some(self.our_id);
        }
        let reference = self.references.iter().rfind(|reference| reference.their_id == their_id)?;
        Some(&reference.our_id)
    }
}
