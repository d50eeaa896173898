//! The model to and from its protobuf messages. Unknown fields have no place there.

use a2a_pb::{self as pb, part, stream_response::Payload};
use jiff::Timestamp;

use super::value::{cannot_carry, from_struct, from_value, to_struct, to_value};
use crate::{
    Artifact, ArtifactUpdate, Content, Event, Fields, Message, Part, ProtocolError, PushAuthentication, PushConfig,
    Role, StatusUpdate, Task, TaskState, TaskStatus,
};

/// A type with a protobuf counterpart.
pub(super) trait Protobuf: Sized {
    type Pb;

    fn to_pb(&self) -> Result<Self::Pb, ProtocolError>;
    fn from_pb(message: Self::Pb) -> Self;
}

pub(super) fn all_to_pb<T: Protobuf>(items: &[T]) -> Result<Vec<T::Pb>, ProtocolError> {
    items.iter().map(T::to_pb).collect()
}

pub(super) fn all_from_pb<T: Protobuf, C: FromIterator<T>>(items: Vec<T::Pb>) -> C {
    items.into_iter().map(T::from_pb).collect()
}

pub(super) fn or_empty(text: &Option<String>) -> String {
    text.clone().unwrap_or_default()
}

pub(super) fn non_empty(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}

pub(super) fn time_to_pb(time: Timestamp) -> prost_types::Timestamp {
    prost_types::Timestamp { seconds: time.as_second(), nanos: time.subsec_nanosecond() }.normalized()
}

pub(super) fn time_from_pb(time: prost_types::Timestamp) -> Option<Timestamp> {
    Timestamp::new(time.seconds, time.nanos).ok()
}

impl Protobuf for Part {
    type Pb = pb::Part;

    fn to_pb(&self) -> Result<pb::Part, ProtocolError> {
        let content = match &self.content {
            Content::Text(text) => part::Content::Text(text.clone()),
            Content::Raw(bytes) => part::Content::Raw(bytes.to_vec()),
            Content::Url(url) => part::Content::Url(url.clone()),
            Content::Data(data) => part::Content::Data(to_value(data)?),
            Content::Unknown => return Err(cannot_carry(format_args!("a part of an unknown kind"))),
        };
        Ok(pb::Part {
            content: Some(content),
            metadata: to_struct(&self.metadata)?,
            filename: or_empty(&self.filename),
            media_type: or_empty(&self.media_type),
        })
    }

    fn from_pb(part: pb::Part) -> Self {
        let content = match part.content {
            Some(part::Content::Text(text)) => Content::Text(text),
            Some(part::Content::Raw(bytes)) => Content::Raw(bytes.into()),
            Some(part::Content::Url(url)) => Content::Url(url),
            Some(part::Content::Data(data)) => Content::Data(from_value(&data)),
            None => Content::Unknown,
        };
        Self {
            content,
            filename: non_empty(part.filename),
            media_type: non_empty(part.media_type),
            metadata: from_struct(part.metadata),
            extra: Fields::default(),
        }
    }
}

impl Protobuf for Message {
    type Pb = pb::Message;

    fn to_pb(&self) -> Result<pb::Message, ProtocolError> {
        let role = match self.role {
            Role::Unspecified => pb::Role::Unspecified,
            Role::User => pb::Role::User,
            Role::Agent => pb::Role::Agent,
        };
        Ok(pb::Message {
            message_id: self.message_id.clone(),
            context_id: or_empty(&self.context_id),
            task_id: or_empty(&self.task_id),
            role: role.into(),
            parts: all_to_pb(&self.parts)?,
            metadata: to_struct(&self.metadata)?,
            extensions: self.extensions.clone(),
            reference_task_ids: self.reference_task_ids.clone(),
        })
    }

    fn from_pb(message: pb::Message) -> Self {
        Self {
            role: match message.role() {
                pb::Role::Unspecified => Role::Unspecified,
                pb::Role::User => Role::User,
                pb::Role::Agent => Role::Agent,
            },
            message_id: message.message_id,
            context_id: non_empty(message.context_id),
            task_id: non_empty(message.task_id),
            parts: all_from_pb(message.parts),
            metadata: from_struct(message.metadata),
            extensions: message.extensions,
            reference_task_ids: message.reference_task_ids,
            extra: Fields::default(),
        }
    }
}

impl Protobuf for Artifact {
    type Pb = pb::Artifact;

    fn to_pb(&self) -> Result<pb::Artifact, ProtocolError> {
        Ok(pb::Artifact {
            artifact_id: self.artifact_id.clone(),
            name: or_empty(&self.name),
            description: or_empty(&self.description),
            parts: all_to_pb(&self.parts)?,
            metadata: to_struct(&self.metadata)?,
            extensions: self.extensions.clone(),
        })
    }

    fn from_pb(artifact: pb::Artifact) -> Self {
        Self {
            artifact_id: artifact.artifact_id,
            name: non_empty(artifact.name),
            description: non_empty(artifact.description),
            parts: all_from_pb(artifact.parts),
            metadata: from_struct(artifact.metadata),
            extensions: artifact.extensions,
            extra: Fields::default(),
        }
    }
}

impl Protobuf for TaskStatus {
    type Pb = pb::TaskStatus;

    fn to_pb(&self) -> Result<pb::TaskStatus, ProtocolError> {
        let message = self.message.as_ref().map(Message::to_pb).transpose()?;
        Ok(pb::TaskStatus { state: self.state as i32, message, timestamp: self.timestamp.map(time_to_pb) })
    }

    fn from_pb(status: pb::TaskStatus) -> Self {
        Self {
            state: TaskState::from_number(status.state).unwrap_or_default(),
            message: status.message.map(Message::from_pb),
            timestamp: status.timestamp.and_then(time_from_pb),
            extra: Fields::default(),
        }
    }
}

impl Protobuf for Task {
    type Pb = pb::Task;

    fn to_pb(&self) -> Result<pb::Task, ProtocolError> {
        Ok(pb::Task {
            id: self.id.clone(),
            context_id: self.context_id.clone(),
            status: Some(self.status.to_pb()?),
            artifacts: all_to_pb(&self.artifacts)?,
            history: all_to_pb(&self.history)?,
            metadata: to_struct(&self.metadata)?,
        })
    }

    fn from_pb(task: pb::Task) -> Self {
        Self {
            id: task.id,
            context_id: task.context_id,
            status: TaskStatus::from_pb(task.status.unwrap_or_default()),
            artifacts: all_from_pb(task.artifacts),
            history: all_from_pb(task.history),
            metadata: from_struct(task.metadata),
            extra: Fields::default(),
        }
    }
}

impl Protobuf for Event {
    type Pb = Payload;

    fn to_pb(&self) -> Result<Payload, ProtocolError> {
        Ok(match self {
            Self::Task(task) => Payload::Task(task.to_pb()?),
            Self::Message(message) => Payload::Message(message.to_pb()?),
            Self::Status(update) => Payload::StatusUpdate(pb::TaskStatusUpdateEvent {
                task_id: update.task_id.clone(),
                context_id: update.context_id.clone(),
                status: Some(update.status.to_pb()?),
                metadata: to_struct(&update.metadata)?,
            }),
            Self::Artifact(update) => Payload::ArtifactUpdate(pb::TaskArtifactUpdateEvent {
                task_id: update.task_id.clone(),
                context_id: update.context_id.clone(),
                artifact: Some(update.artifact.to_pb()?),
                append: update.append,
                last_chunk: update.last_chunk,
                metadata: to_struct(&update.metadata)?,
            }),
        })
    }

    fn from_pb(payload: Payload) -> Self {
        match payload {
            Payload::Task(task) => Self::Task(Task::from_pb(task)),
            Payload::Message(message) => Self::Message(Message::from_pb(message)),
            Payload::StatusUpdate(update) => Self::Status(StatusUpdate {
                task_id: update.task_id,
                context_id: update.context_id,
                status: TaskStatus::from_pb(update.status.unwrap_or_default()),
                metadata: from_struct(update.metadata),
                extra: Fields::default(),
            }),
            Payload::ArtifactUpdate(update) => Self::Artifact(ArtifactUpdate {
                task_id: update.task_id,
                context_id: update.context_id,
                artifact: Artifact::from_pb(update.artifact.unwrap_or_default()),
                append: update.append,
                last_chunk: update.last_chunk,
                metadata: from_struct(update.metadata),
                extra: Fields::default(),
            }),
        }
    }
}

impl Protobuf for PushConfig {
    type Pb = pb::TaskPushNotificationConfig;

    fn to_pb(&self) -> Result<Self::Pb, ProtocolError> {
        Ok(pb::TaskPushNotificationConfig {
            tenant: String::new(),
            id: or_empty(&self.id),
            task_id: or_empty(&self.task_id),
            url: self.url.clone(),
            token: or_empty(&self.token),
            authentication: self.authentication.as_ref().map(|given| pb::AuthenticationInfo {
                scheme: given.scheme.clone(),
                credentials: or_empty(&given.credentials),
            }),
        })
    }

    fn from_pb(config: Self::Pb) -> Self {
        Self {
            id: non_empty(config.id),
            task_id: non_empty(config.task_id),
            url: config.url,
            token: non_empty(config.token),
            authentication: (config.authentication)
                .map(|given| PushAuthentication { scheme: given.scheme, credentials: non_empty(given.credentials) }),
            extra: Fields::default(),
        }
    }
}
