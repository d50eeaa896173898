//! What ties one of the hub's tasks to the agent's. It is the task's checkpoint, so its names never
//! change.

use a2ax_client::locate::{Conversation, Locator, Session};
use a2ax_proto::{Json, Timestamp, new_id};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct UpstreamCheckpoint {
    /// The agent's id for the conversation.
    pub context_id: Option<String>,
    /// The session of the agent's host, which belongs to this caller's conversation alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<Session>,
    /// The agent's id for the task.
    pub task_id: Option<String>,
    /// How many of the hub's artifacts came from earlier tasks of the agent's. fasta2a starts a new
    /// task for every answer.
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
    /// A checkpoint of another kind, left by another agent of the same name, links to nothing.
    pub fn read(checkpoint: Option<&Json>) -> Self {
        checkpoint.and_then(|checkpoint| checkpoint.parse().ok()).unwrap_or_default()
    }

    /// Every call about the task is made within this. The client's own memory goes by the agent's
    /// ids, which may be the same for two callers, and does not outlive the process.
    pub fn conversation(&self) -> Conversation {
        Conversation::new(Locator { context_id: self.context_id.clone(), session: self.session.clone() })
    }
}

/// The agent sees one hub, so one that ignores repeats would give a caller another's task if ids
/// passed unchanged. A UUID stays a UUID, and any other id keeps its start, which may mean something.
pub(super) fn message_id_for(callers: &str) -> String {
    match uuid::Uuid::try_parse(callers) {
        Ok(_) => new_id(),
        Err(_) => format!("{callers:.200}-{}", new_id()),
    }
}
