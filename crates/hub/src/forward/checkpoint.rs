//! The checkpoint that ties one of the hub's tasks to the upstream's.
//!
//! It is stored as JSON in the task's log, so its keys never change.

use a2ax_client::locate::{Conversation, Locator, Session};
use a2ax_proto::{Json, Timestamp};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct UpstreamCheckpoint {
    /// The agent's id for the conversation.
    pub context_id: Option<String>,
    /// The session of the agent's host, which belongs to this caller's conversation alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<Session>,
    /// Which of the upstream's addresses has the conversation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// Whether that was one of several, so that no other address can stand in for it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_pinned: bool,
    /// The agent's id for the task.
    pub task_id: Option<String>,
    /// How many of the hub's artifacts came from earlier tasks of the agent's. fasta2a (0.6 and 2)
    /// starts a new task for every answer.
    pub inherited: usize,
    /// The newest message that went out, or was about to.
    pub sent: Option<SentMessage>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SentMessage {
    /// How many messages the task had before it.
    pub turn: usize,
    /// Its id, as the agent knows it.
    pub message_id: String,
    pub at: Timestamp,
    /// Whether the agent is known to have it.
    pub arrived: bool,
}

impl UpstreamCheckpoint {
    /// A checkpoint of another kind, left by another agent of the same name, reads as an empty one.
    pub fn read(stored: Option<&Json>) -> Self {
        stored.and_then(|stored| stored.parse().ok()).unwrap_or_default()
    }

    /// The conversation within which every call about the task is made.
    ///
    /// The client's own memory of sessions will not do: it is keyed by the agent's ids, which may be
    /// the same for two callers, and it does not outlive the process.
    pub fn conversation(&self) -> Conversation {
        Conversation::new(Locator { context_id: self.context_id.clone(), session: self.session.clone() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_checkpoint_is_written_back_as_it_was() {
        let stored = concat!(
            r#"{"contextId":"c","taskId":"t","inherited":2,"#,
            r#""sent":{"turn":4,"messageId":"m","at":"2026-01-02T03:04:05Z","arrived":true}}"#
        );
        let checkpoint: UpstreamCheckpoint = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&checkpoint).unwrap(), stored);
    }
}
