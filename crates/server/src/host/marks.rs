//! What a server notes in a task about a decision, in the same write as the decision itself.

use a2ax_proto::{
    Json, Message, StatusUpdate, Task,
    approval::{Approval, AuditEntry, Verdict},
};
use serde::{Deserialize, Serialize};

/// In a task's metadata: see [`left_a_question_behind`].
const LEFT_BEHIND_KEY: &str = "urn:a2ax:question-left-behind";

/// Who is behind a message that carries out a decision: an answer, or the message of a `canceled` status.
///
/// Only the server writes it. It removes one that a caller or an agent has put in a message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Decided {
    /// What they decided. An operator's cancel is [`Verdict::Withdrawn`].
    pub outcome: Verdict,
    /// A caller's id, or `policy`. Unset for an expiry.
    pub by: Option<String>,
    /// The answer or the reason, as the audit has it.
    pub detail: Option<String>,
    /// Whether it repeats a decision that did not get through. The audit then tells of it only if it may
    /// have got through this time, so that an outage does not flood it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_retry: bool,
}

impl Decided {
    /// Its key in the message's metadata.
    pub const KEY: &str = a2ax_store::Input::DECIDED;

    /// The decision that a message of a stored task carries out, if any.
    pub fn of(message: &Message) -> Option<Self> {
        message.metadata.parse(Self::KEY)
    }

    pub(crate) fn audited_as(entry: &AuditEntry) -> Self {
        Self { outcome: entry.outcome, by: entry.by.clone(), detail: entry.detail.clone(), is_retry: false }
    }

    pub(crate) fn cancel_by(operator: &str) -> Self {
        Self { outcome: Verdict::Withdrawn, by: Some(operator.to_owned()), detail: None, is_retry: false }
    }

    pub(crate) fn mark(&self, message: &mut Message) {
        if let Ok(json) = Json::new(self) {
            message.metadata.insert(Self::KEY, json);
        }
    }

    /// Whether this is a policy's second try of the same decision.
    pub(crate) fn repeats(&self, earlier: &Self) -> bool {
        let is_automatic = matches!(self.outcome, Verdict::AutoAllowed | Verdict::AutoDenied);
        is_automatic && self.outcome == earlier.outcome && self.detail == earlier.detail
    }
}

/// The audit entry that was held back when this answer was committed, because it is a retry.
pub(crate) fn deferred_audit(approval: &Approval, answer: &Message) -> Option<AuditEntry> {
    let decided = Decided::of(answer).filter(|decided| decided.is_retry)?;
    Some(approval.audit_entry(decided.outcome, decided.by.as_deref(), decided.detail, a2ax_proto::Timestamp::now()))
}

/// Whether the task was canceled in a pause that its agent's conversation may still be in. See
/// [`ApprovalRules::outlives_a_cancel`](super::ApprovalRules::outlives_a_cancel).
pub fn left_a_question_behind(task: &Task) -> bool {
    task.metadata.get(LEFT_BEHIND_KEY).is_some()
}

pub(crate) fn mark_question_left_behind(canceled: &mut StatusUpdate) {
    canceled.metadata.insert(LEFT_BEHIND_KEY, serde_json::Value::Bool(true));
}
