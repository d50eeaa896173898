//! The four kinds of event, and how each is written.

use serde::ser::SerializeMap;

use crate::{
    Artifact, Fields, Message, Part, Task, TaskStatus,
    wire::{Dialect, Members, WriteObject, reads},
};

/// One item of a stream or a push notification: the spec's `StreamResponse`.
///
/// # Examples
///
/// ```
/// use a2ax_proto::Event;
///
/// let event: Event = serde_json::from_str(r#"{"statusUpdate": {"taskId": "t1", "status": {"state": "working"}}}"#)?;
///
/// let line = match &event {
///     Event::Task(task) => format!("the task is {}", task.status.state),
///     Event::Status(update) => format!("now {}", update.status.state),
///     Event::Artifact(chunk) => chunk.artifact.text(),
///     Event::Message(message) => message.text(),
/// };
/// assert_eq!(line, "now working");
/// assert_eq!(event.task_id(), Some("t1"));
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// The whole task as it stands.
    Task(Task),
    /// A direct answer or, within a task, an addition to its history.
    Message(Message),
    /// A new status.
    Status(StatusUpdate),
    /// An artifact, or a chunk of one.
    Artifact(ArtifactUpdate),
}

/// A task's new status.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StatusUpdate {
    /// The task.
    pub task_id: String,
    /// The task's conversation.
    pub context_id: String,
    /// The status.
    pub status: TaskStatus,
    /// Merged into the task's metadata.
    pub metadata: Fields,
    /// Fields that a2ax does not know.
    pub extra: Fields,
}

/// An artifact, or a chunk of one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ArtifactUpdate {
    /// The task.
    pub task_id: String,
    /// The task's conversation.
    pub context_id: String,
    /// The artifact's id and the new parts.
    pub artifact: Artifact,
    /// Whether the parts follow those sent before. If not, they replace them.
    pub append: bool,
    /// Whether the artifact is now whole.
    pub last_chunk: bool,
    /// Anything else that the agent attached to this event.
    pub metadata: Fields,
    /// Fields that a2ax does not know.
    pub extra: Fields,
}

impl Event {
    /// The task that it is about, if any.
    pub fn task_id(&self) -> Option<&str> {
        let id = match self {
            Self::Task(task) => &task.id,
            Self::Message(message) => message.task_id.as_ref()?,
            Self::Status(update) => &update.task_id,
            Self::Artifact(update) => &update.task_id,
        };
        (!id.is_empty()).then_some(id)
    }

    /// The conversation that it belongs to, if it says.
    pub fn context_id(&self) -> Option<&str> {
        let id = match self {
            Self::Task(task) => &task.context_id,
            Self::Message(message) => message.context_id.as_ref()?,
            Self::Status(update) => &update.context_id,
            Self::Artifact(update) => &update.context_id,
        };
        (!id.is_empty()).then_some(id)
    }

    /// The status that it reports, if any.
    pub fn status(&self) -> Option<&TaskStatus> {
        match self {
            Self::Task(task) => Some(&task.status),
            Self::Status(update) => Some(&update.status),
            Self::Message(_) | Self::Artifact(_) => None,
        }
    }

    /// The bytes that it carries, for limits.
    pub fn size(&self) -> usize {
        match self {
            Self::Task(task) => task.size(),
            Self::Message(message) => message.size(),
            Self::Status(update) => update.status.message.as_ref().map_or(0, Message::size) + update.metadata.size(),
            Self::Artifact(update) => update.artifact.size() + update.metadata.size(),
        }
    }

    /// Visits every part that it holds.
    pub fn for_each_part(&mut self, visit: &mut impl FnMut(&mut Part)) {
        match self {
            Self::Task(task) => task.for_each_part(visit),
            Self::Message(message) => message.for_each_part(visit),
            Self::Status(update) => {
                if let Some(message) = &mut update.status.message {
                    message.for_each_part(visit);
                }
            }
            Self::Artifact(update) => {
                for part in &mut update.artifact.parts {
                    visit(part);
                }
            }
        }
    }
}

reads!(StatusUpdate, "a status update" {
    task_id: "taskId" | "task_id",
    context_id: "contextId" | "context_id",
    status: "status",
    metadata: "metadata",
    _: "kind" | "final",
    ..extra
});

impl WriteObject for StatusUpdate {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        out.kind("status-update")?;
        out.required("taskId", &self.task_id)?;
        out.required("contextId", &self.context_id)?;
        out.required("status", &self.status)?;
        if out.dialect != Dialect::V1 {
            out.required("final", &self.status.state.is_settled())?;
        }
        out.optional("metadata", &self.metadata)?;
        out.extra(&self.extra)
    }
}

reads!(ArtifactUpdate, "an artifact update" {
    task_id: "taskId" | "task_id",
    context_id: "contextId" | "context_id",
    artifact: "artifact",
    append: "append",
    last_chunk: "lastChunk" | "last_chunk",
    metadata: "metadata",
    _: "kind",
    ..extra
});

impl WriteObject for ArtifactUpdate {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        out.kind("artifact-update")?;
        out.required("taskId", &self.task_id)?;
        out.required("contextId", &self.context_id)?;
        out.required("artifact", &self.artifact)?;
        out.optional("append", &self.append)?;
        out.optional("lastChunk", &self.last_chunk)?;
        out.optional("metadata", &self.metadata)?;
        out.extra(&self.extra)
    }
}

impl WriteObject for Event {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        match self {
            Self::Task(task) => out.payload("task", task),
            Self::Message(message) => out.payload("message", message),
            Self::Status(update) => out.payload("statusUpdate", update),
            Self::Artifact(update) => out.payload("artifactUpdate", update),
        }
    }
}
