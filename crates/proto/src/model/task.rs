//! A task and its status.

use jiff::Timestamp;
use serde::ser::SerializeMap;

use crate::{
    Artifact, Artifacts, Fields, Message, Part, TaskState,
    wire::{Members, WriteObject, object, reads},
};

/// A unit of work, as of some moment.
///
/// The agent works on it until it ends, or pauses it to ask. [`Task::apply`] brings it up to date,
/// and [`Task::answer`] gives its result as text.
///
/// # Examples
///
/// ```
/// use a2ax_proto::{Message, Task, TaskState};
///
/// let mut task = Task { id: "t1".into(), status: TaskState::InputRequired.into(), ..Task::default() };
/// task.status.message = Some(Message::agent("Which city?"));
///
/// assert!(task.status.state.is_paused());
/// assert_eq!(task.question().as_deref(), Some("Which city?"));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Task {
    /// Chosen by the agent.
    pub id: String,
    /// The conversation that it belongs to.
    pub context_id: String,
    /// Where it stands.
    pub status: TaskStatus,
    /// What it has produced.
    pub artifacts: Artifacts,
    /// Its messages, oldest first.
    pub history: Vec<Message>,
    /// Anything else that the agent attached.
    pub metadata: Fields,
    /// Fields that a2ax does not know.
    pub extra: Fields,
}

/// A task's state, with what the agent said about it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TaskStatus {
    /// The state.
    pub state: TaskState,
    /// A progress note, a question or a reason.
    pub message: Option<Message>,
    /// When the agent recorded it.
    pub timestamp: Option<Timestamp>,
    /// Fields that a2ax does not know.
    pub extra: Fields,
}

impl Task {
    /// Keeps the newest `length` messages of the history, or all for `None`.
    pub fn trim_history(&mut self, length: Option<u32>) {
        if let Some(length) = length {
            self.history.drain(..self.history.len().saturating_sub(length as usize));
        }
    }

    /// The bytes that it carries, for limits.
    pub fn size(&self) -> usize {
        let messages = self.history.iter().chain(&self.status.message).map(Message::size);
        self.artifacts.iter().map(Artifact::size).chain(messages).sum::<usize>()
            + self.metadata.size()
            + self.extra.size()
    }

    /// Visits every part of its messages and artifacts.
    pub fn for_each_part(&mut self, visit: &mut impl FnMut(&mut Part)) {
        for message in self.history.iter_mut().chain(&mut self.status.message) {
            message.for_each_part(visit);
        }
        for part in self.artifacts.parts_mut() {
            visit(part);
        }
    }
}

impl From<TaskState> for TaskStatus {
    fn from(state: TaskState) -> Self {
        Self { state, ..Self::default() }
    }
}

reads!(Task, "a task" {
    id: "id",
    context_id: "contextId" | "context_id",
    status: "status",
    artifacts: "artifacts",
    history: "history",
    metadata: "metadata",
    _: "kind",
    ..extra
});

impl WriteObject for Task {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        out.kind("task")?;
        out.required("id", &self.id)?;
        out.required("contextId", &self.context_id)?;
        out.required("status", &self.status)?;
        out.optional("artifacts", &*self.artifacts)?;
        out.optional("history", &self.history)?;
        out.optional("metadata", &self.metadata)?;
        out.extra(&self.extra)
    }
}

object!(TaskStatus, "a task's status" {
    state: "state" => required,
    message: "message" | "update",
    timestamp: "timestamp",
    ..extra
});
