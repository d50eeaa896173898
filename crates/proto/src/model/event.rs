use serde::{de::MapAccess, ser::SerializeMap};

use crate::{
    Artifact, Artifacts, Fields, Json, Message, Part, Role, Task, TaskStatus,
    wire::{Dialect, Members, ReadObject, WriteObject, reads, reads_through},
};

/// One item of a stream or a push notification: the spec's `StreamResponse`.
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
            Self::Message(message) => message.parts.iter_mut().for_each(visit),
            Self::Status(update) => update.status.message.iter_mut().flat_map(|m| &mut m.parts).for_each(visit),
            Self::Artifact(update) => update.artifact.parts.iter_mut().for_each(visit),
        }
    }
}

reads!(StatusUpdate, "a status update" {
    task_id: "taskId",
    context_id: "contextId",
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
    task_id: "taskId",
    context_id: "contextId",
    artifact: "artifact",
    append: "append",
    last_chunk: "lastChunk",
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

/// The members of a wrapped event and of all four bare ones. A bare event's `kind` may come last
/// or not at all, so this is what lets it be read in one pass.
#[derive(Default)]
struct EventMembers {
    task: Option<Task>,
    message: Option<Message>,
    status_update: Option<StatusUpdate>,
    artifact_update: Option<ArtifactUpdate>,

    kind: Option<String>,
    id: Option<String>,
    task_id: Option<String>,
    context_id: Option<String>,
    status: Option<TaskStatus>,
    artifacts: Artifacts,
    history: Vec<Message>,
    artifact: Option<Artifact>,
    append: bool,
    last_chunk: bool,
    message_id: String,
    role: Role,
    parts: Option<Vec<Part>>,
    extensions: Vec<String>,
    reference_task_ids: Vec<String>,
    metadata: Fields,
    extra: Fields,
}

reads!(EventMembers, "a task, a message or an update" {
    task: "task",
    message: "msg",
    status_update: "statusUpdate",
    artifact_update: "artifactUpdate",
    kind: "kind",
    id: "id",
    task_id: "taskId",
    context_id: "contextId",
    status: "status",
    artifacts: "artifacts",
    history: "history",
    artifact: "artifact",
    append: "append",
    last_chunk: "lastChunk",
    message_id: "messageId",
    role: "role",
    parts: "content",
    extensions: "extensions",
    reference_task_ids: "referenceTaskIds",
    metadata: "metadata",
    _: "final",
    ..extra
});

/// Once a bare event has shown what it is, the other kinds' members are unknown fields to it.
#[derive(Default)]
struct AnyEvent(EventMembers);

impl ReadObject for AnyEvent {
    const WHAT: &'static str = EventMembers::WHAT;

    fn read_member<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<(), A::Error> {
        let Self(m) = self;
        let is_own = match m.kind.as_deref() {
            Some("message") if m.parts.is_some() => Message::knows(key),
            Some("task") if m.status.is_some() => Task::knows(key),
            Some("status-update") if m.status.is_some() => StatusUpdate::knows(key),
            Some("artifact-update") if m.artifact.is_some() => ArtifactUpdate::knows(key),
            _ => true,
        };
        if is_own || matches!(key, "kind" | "final") {
            return m.read_member(key, map);
        }
        m.extra.insert(key, map.next_value::<Json>()?);
        Ok(())
    }
}

impl TryFrom<AnyEvent> for Event {
    type Error = &'static str;

    fn try_from(AnyEvent(mut m): AnyEvent) -> Result<Self, Self::Error> {
        let wrapped = (m.task.take().map(Self::Task))
            .or(m.status_update.take().map(Self::Status))
            .or(m.artifact_update.take().map(Self::Artifact))
            .or(m.message.take().map(Self::Message));
        match wrapped.or_else(|| m.into_bare()) {
            Some(Self::Task(task)) if task.id.is_empty() => Err("a task without an id"),
            Some(event) => Ok(event),
            None => Err("neither a task, a message nor an update"),
        }
    }
}

impl EventMembers {
    fn into_bare(self) -> Option<Event> {
        let Self { id, task_id, context_id, metadata, mut extra, .. } = self;
        if let Some(parts) = self.parts {
            if let Some(id) = id {
                extra.insert("id", id.as_str());
            }
            let Self { message_id, role, extensions, reference_task_ids, .. } = self;
            let message = Message {
                message_id,
                context_id,
                task_id,
                role,
                parts,
                metadata,
                extensions,
                reference_task_ids,
                extra,
            };
            return Some(Event::Message(message));
        }
        // An update has no room for these, whatever it calls itself.
        let has_task_content = self.artifact.is_none() && !(self.artifacts.is_empty() && self.history.is_empty());
        let is_task = has_task_content || self.kind.map_or(id.is_some(), |kind| kind == "task");
        let context_id = context_id.unwrap_or_default();
        let task_id = if is_task && !has_task_content { id } else { task_id.or(id).or_else(|| extra.parse("id")) }
            .unwrap_or_default();
        Some(if let Some(artifact) = self.artifact {
            let Self { append, last_chunk, .. } = self;
            Event::Artifact(ArtifactUpdate { task_id, context_id, artifact, append, last_chunk, metadata, extra })
        } else if is_task {
            let Self { artifacts, history, .. } = self;
            Event::Task(Task { id: task_id, context_id, status: self.status?, artifacts, history, metadata, extra })
        } else {
            Event::Status(StatusUpdate { task_id, context_id, status: self.status?, metadata, extra })
        })
    }
}

reads_through!(Event, AnyEvent);
