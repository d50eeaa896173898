//! The message that began a task, and sending it again as a new task.

use crate::{Message, Role, Task, TaskState, new_id, reading::Framework};

/// Why a task's input cannot be sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CannotRetry {
    /// The task is in this state, so its work would be done twice.
    #[error("the task is {0}, and only one that failed or was rejected or canceled can be retried")]
    State(TaskState),
    /// The task's history does not have the message.
    #[error("the task's history does not show the message that began it")]
    NoInput,
}

impl TaskState {
    /// Whether a task in this state has ended without doing its work.
    pub fn may_be_retried(self) -> bool {
        matches!(self, Self::Failed | Self::Rejected | Self::Canceled)
    }
}

impl Message {
    /// In the metadata of a message whose content an a2ax server keeps out of its task's history.
    pub const WITHHELD_KEY: &str = "urn:a2ax:withheld";
}

impl Task {
    /// The message that began it, as a new message in the same conversation. It needs the task's whole history.
    /// Answers to the task's questions are left out, since the new task may ask others.
    ///
    /// # Errors
    ///
    /// [`CannotRetry`] if the task [may not be retried](TaskState::may_be_retried), or lacks that message.
    pub fn retry_message(&self) -> Result<Message, CannotRetry> {
        if !self.status.state.may_be_retried() {
            return Err(CannotRetry::State(self.status.state));
        }
        let request = self.first_message().filter(|first| first.metadata.get(Message::WITHHELD_KEY).is_none());
        Ok(Message {
            message_id: new_id(),
            task_id: None,
            context_id: Some(self.context_id.clone()).filter(|id| !id.is_empty()),
            ..request.ok_or(CannotRetry::NoInput)?.clone()
        })
    }

    /// The caller's message that began it, if the history shows which that is.
    fn first_message(&self) -> Option<&Message> {
        // langgraph-api 0.16 gives a task the history of its whole conversation, so a message may be of work that is done.
        if Framework::of_task(&self.id, &self.context_id) == Some(Framework::LangGraph) {
            return None;
        }
        let is_its_own = |message: &Message| message.task_id.as_ref().is_none_or(|id| *id == self.id);
        self.history.iter().find(|message| message.role == Role::User && is_its_own(message))
    }
}
