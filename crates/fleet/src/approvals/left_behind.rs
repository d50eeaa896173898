//! Moves a conversation on when its agent is left in an interrupt, by a denial that could not be sent.
//!
//! strands-agents 1.72 refuses every later message in such a context, and langgraph-api 0.16 keeps a tool call
//! without a result. Canceling the task undoes neither. So the ledger notes a new context id under the old one,
//! and messages go there instead.

use a2ax_proto::{Message, new_id};

use super::Broker;
use crate::{Approval, ApprovalState, Error};

/// The key among the ledger's locators.
fn key(context_id: &str) -> String {
    format!("left-behind:{context_id}")
}

fn is_left_behind(record: &Approval) -> bool {
    record.state == ApprovalState::Denied && record.asked.is_interrupt() && !record.asked.abilities().decline
}

impl Broker {
    /// Sends a message that begins a task to the context that has taken the place of its own, if there is one.
    pub async fn redirect(&self, agent: &str, message: &mut Message) {
        if let (None, Some(context_id)) = (&message.task_id, &mut message.context_id) {
            // Each successor is a new random id, so there is no cycle.
            while let Some(successor) = self.successor_of(agent, context_id).await {
                *context_id = successor;
            }
        }
    }

    /// Leaves the context of a record that has just been denied, and returns to it if it is answered after all.
    pub(super) async fn update_successor(&self, old: Option<&Approval>, new: &Approval) {
        let successor = match (old.is_some_and(is_left_behind), is_left_behind(new)) {
            (false, true) => Some(new_id()),
            (true, false) if old.is_some_and(|old| old.id == new.id) => None,
            _ => return,
        };
        // The decision is committed, so this must not fail it.
        if let Err(error) = self.keep_successor(new, successor).await {
            tracing::warn!("a conversation could not be remembered: {error}");
        }
    }

    async fn keep_successor(&self, record: &Approval, successor: Option<String>) -> Result<(), Error> {
        let task_id = record.task_id.as_deref().unwrap_or_default();
        let Some(sent) = self.remembered(&record.agent, task_id).await? else { return Ok(()) };
        // Another task's denial may have moved the conversation already, and it has gone on there.
        if successor.is_some() && self.successor_of(&record.agent, &sent.context_id).await.is_some() {
            return Ok(());
        }
        let json = serde_json::json!(successor).to_string();
        Ok(self.ledger.keep_locator(&record.agent, &[key(&sent.context_id)], &json).await?)
    }

    /// If the ledger fails, the message goes where its sender wanted it.
    async fn successor_of(&self, agent: &str, context_id: &str) -> Option<String> {
        let json = self.ledger.locator(agent, &key(context_id)).await.ok()??;
        serde_json::from_str(&json).ok()?
    }
}
