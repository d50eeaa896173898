//! What a caller can ask.

use jiff::Timestamp;

use crate::{Fields, Message, Operation, Part, PushConfig, TaskState};

/// One call, whatever the binding and version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// See [`Operation::SendMessage`].
    SendMessage(SendMessage),
    /// See [`Operation::SendStreamingMessage`].
    SendStreamingMessage(SendMessage),
    /// See [`Operation::GetTask`].
    GetTask(GetTask),
    /// See [`Operation::ListTasks`].
    ListTasks(ListTasks),
    /// See [`Operation::CancelTask`].
    CancelTask(CancelTask),
    /// See [`Operation::SubscribeToTask`]. Holds the task's id.
    SubscribeToTask(String),
    /// See [`Operation::CreatePushConfig`].
    CreatePushConfig(PushConfig),
    /// See [`Operation::GetPushConfig`].
    GetPushConfig(PushConfigId),
    /// See [`Operation::ListPushConfigs`].
    ListPushConfigs(ListPushConfigs),
    /// See [`Operation::DeletePushConfig`].
    DeletePushConfig(PushConfigId),
    /// See [`Operation::GetExtendedAgentCard`].
    GetExtendedAgentCard,
}

/// A message, and how to treat it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SendMessage {
    /// The message.
    pub message: Message,
    /// How to treat it.
    pub configuration: SendConfiguration,
    /// Anything else that the caller attached to the request.
    pub metadata: Fields,
    /// Fields that a2ax does not know.
    pub extra: Fields,
}

/// How an agent should treat a message.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SendConfiguration {
    /// The media types that the caller can take. Empty means any.
    pub accepted_output_modes: Vec<String>,
    /// A webhook for the task's events.
    pub push: Option<PushConfig>,
    /// How many of the newest messages to return. Unset means all.
    pub history_length: Option<u32>,
    /// Whether to answer as soon as the task exists, rather than when it ends or pauses.
    pub return_immediately: bool,
    /// Fields that a2ax does not know.
    pub extra: Fields,
}

/// Which task to read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GetTask {
    /// The task.
    pub id: String,
    /// How many of the newest messages to return. Unset leaves it to the agent.
    pub history_length: Option<u32>,
}

/// Which tasks to list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ListTasks {
    /// Only those of this conversation.
    pub context_id: Option<String>,
    /// Only those in this state.
    pub status: Option<TaskState>,
    /// Only those whose status is this new or newer.
    pub status_timestamp_after: Option<Timestamp>,
    /// From 1 to 100. Unset leaves it to the agent.
    pub page_size: Option<u32>,
    /// The previous page's `next_page_token`.
    pub page_token: Option<String>,
    /// How many of each task's newest messages to return.
    pub history_length: Option<u32>,
    /// Whether to return artifacts too.
    pub include_artifacts: bool,
}

/// Which task to cancel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CancelTask {
    /// The task.
    pub id: String,
    /// Anything else that the caller attached.
    pub metadata: Fields,
}

/// One of a task's push configs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PushConfigId {
    /// The task.
    pub task_id: String,
    /// The config.
    pub id: String,
}

/// Whose push configs to list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ListPushConfigs {
    /// The task.
    pub task_id: String,
    /// Unset leaves it to the agent.
    pub page_size: Option<u32>,
    /// The previous page's `next_page_token`.
    pub page_token: Option<String>,
}

impl Request {
    /// Which operation this is.
    pub fn operation(&self) -> Operation {
        match self {
            Self::SendMessage(_) => Operation::SendMessage,
            Self::SendStreamingMessage(_) => Operation::SendStreamingMessage,
            Self::GetTask(_) => Operation::GetTask,
            Self::ListTasks(_) => Operation::ListTasks,
            Self::CancelTask(_) => Operation::CancelTask,
            Self::SubscribeToTask(_) => Operation::SubscribeToTask,
            Self::CreatePushConfig(_) => Operation::CreatePushConfig,
            Self::GetPushConfig(_) => Operation::GetPushConfig,
            Self::ListPushConfigs(_) => Operation::ListPushConfigs,
            Self::DeletePushConfig(_) => Operation::DeletePushConfig,
            Self::GetExtendedAgentCard => Operation::GetExtendedAgentCard,
        }
    }

    /// The task that it names, if any.
    pub fn task_id(&self) -> Option<&str> {
        match self {
            Self::SendMessage(send) | Self::SendStreamingMessage(send) => send.message.task_id.as_deref(),
            Self::GetTask(GetTask { id, .. }) | Self::CancelTask(CancelTask { id, .. }) | Self::SubscribeToTask(id) => {
                Some(id)
            }
            Self::CreatePushConfig(config) => config.task_id.as_deref(),
            Self::GetPushConfig(config) | Self::DeletePushConfig(config) => Some(&config.task_id),
            Self::ListPushConfigs(list) => Some(&list.task_id),
            Self::ListTasks(_) | Self::GetExtendedAgentCard => None,
        }
    }

    /// The message that it sends, if any.
    pub fn message(&self) -> Option<&Message> {
        match self {
            Self::SendMessage(send) | Self::SendStreamingMessage(send) => Some(&send.message),
            _ => None,
        }
    }

    /// Whether making it twice does no more than making it once. A cancel is not: agents refuse
    /// the second one, which would turn a success into an error.
    pub fn is_idempotent(&self) -> bool {
        match self {
            Self::SendMessage(_) | Self::SendStreamingMessage(_) | Self::CancelTask(_) => false,
            Self::CreatePushConfig(config) => config.id.is_some(),
            _ => true,
        }
    }

    /// Visits every part that it holds.
    pub fn for_each_part(&mut self, visit: &mut impl FnMut(&mut Part)) {
        if let Self::SendMessage(send) | Self::SendStreamingMessage(send) = self {
            send.message.for_each_part(visit);
        }
    }
}

impl<M: Into<Message>> From<M> for SendMessage {
    fn from(message: M) -> Self {
        Self { message: message.into(), ..Self::default() }
    }
}

impl<S: Into<String>> From<S> for GetTask {
    fn from(id: S) -> Self {
        Self { id: id.into(), history_length: None }
    }
}

impl<S: Into<String>> From<S> for CancelTask {
    fn from(id: S) -> Self {
        Self { id: id.into(), metadata: Fields::default() }
    }
}
