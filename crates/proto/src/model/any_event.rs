//! Reads an event of any kind, whether it is wrapped in a key that names the kind or bare.

use serde::de::MapAccess;

use crate::{
    Artifact, ArtifactUpdate, Artifacts, Event, Fields, Json, Message, Part, Role, StatusUpdate, Task, TaskStatus,
    wire::{ReadObject, reads, reads_through},
};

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
    message: "message" | "msg",
    status_update: "statusUpdate" | "status_update",
    artifact_update: "artifactUpdate" | "artifact_update",
    kind: "kind",
    id: "id",
    task_id: "taskId" | "task_id",
    context_id: "contextId" | "context_id",
    status: "status",
    artifacts: "artifacts",
    history: "history",
    artifact: "artifact",
    append: "append",
    last_chunk: "lastChunk" | "last_chunk",
    message_id: "messageId" | "message_id",
    role: "role",
    parts: "parts" | "content",
    extensions: "extensions",
    reference_task_ids: "referenceTaskIds" | "reference_task_ids",
    metadata: "metadata",
    _: "final",
    ..extra
});

/// Reads [`EventMembers`]. Once a bare event's kind is known, members that belong to other kinds are
/// kept as unknown fields.
#[derive(Default)]
struct AnyEvent(EventMembers);

impl ReadObject for AnyEvent {
    const WHAT: &'static str = EventMembers::WHAT;

    fn read_member<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<(), A::Error> {
        let Self(members) = self;
        let is_own = match members.kind.as_deref() {
            Some("message") if members.parts.is_some() => Message::knows(key),
            Some("task") if members.status.is_some() => Task::knows(key),
            Some("status-update") if members.status.is_some() => StatusUpdate::knows(key),
            Some("artifact-update") if members.artifact.is_some() => ArtifactUpdate::knows(key),
            _ => true,
        };
        if is_own || matches!(key, "kind" | "final") {
            return members.read_member(key, map);
        }
        members.extra.insert(key, map.next_value::<Json>()?);
        Ok(())
    }
}

impl TryFrom<AnyEvent> for Event {
    type Error = &'static str;

    fn try_from(AnyEvent(mut members): AnyEvent) -> Result<Self, Self::Error> {
        let wrapped = (members.task.take().map(Self::Task))
            .or(members.status_update.take().map(Self::Status))
            .or(members.artifact_update.take().map(Self::Artifact))
            .or(members.message.take().map(Self::Message));
        match wrapped.or_else(|| members.into_bare()) {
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
        // Only a task has artifacts or a history, so they outrank a `kind` that says otherwise.
        let has_task_content = self.artifact.is_none() && !(self.artifacts.is_empty() && self.history.is_empty());
        let is_task = has_task_content || self.kind.map_or(id.is_some(), |kind| kind == "task");
        let context_id = context_id.unwrap_or_default();
        let task_id = if is_task && !has_task_content { id } else { task_id.or(id).or_else(|| extra.parse("id")) };
        let task_id = task_id.unwrap_or_default();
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
