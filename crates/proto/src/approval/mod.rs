//! What waits for a decision, how it is decided, and the record of that. A fleet and a hub store
//! approvals differently, and share their meaning here.

mod audit;
mod decision;
mod policy;
mod question;
mod recent;
mod terms;

pub use audit::{AuditEntry, Need, Verdict};
pub use decision::{CannotDecide, Decider, Decision, DecisionKind, Resolution};
pub use policy::Policy;
pub use question::{Abilities, Accepts, Question, ToolCall};
pub use recent::RecentAudit;
use serde::{Deserialize, Serialize};
pub use terms::adk::{IGNORED_DECISION, ignored_calls};

use crate::{Json, Role, Task, TaskState, Timestamp};

/// The key under which an answer's metadata may name its pause, by [`Pause::token`]. An a2ax server
/// refuses an answer that names another pause than the one that the task is in.
pub const PAUSE_KEY: &str = "urn:a2ax:pause";

/// Something that waits for a decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    /// Names this one pause, so a second question has another id. A fleet also uses it as the message id
    /// of the answer, which makes it an idempotency key and lets the answer be found in the history.
    pub id: String,
    /// The agent's name.
    pub agent: String,
    /// The task. A payment for a first message has none yet.
    pub task_id: Option<String>,
    /// What is needed.
    pub need: Need,
    /// What the agent asks in words, with a line for each tool call, or what the payment is.
    pub question: String,
    /// The whole question. It is empty in an approval that 0.1.0 stored: read the task again to decide that.
    #[serde(default)]
    pub asked: Question,
    /// The agent's whole message, or the payment's challenge.
    pub details: Option<Json>,
    /// Where the decision stands. A hub lists only open approvals, which are all `Pending`.
    pub state: ApprovalState,
    /// Why the last answer did not get through, or why it was denied.
    pub note: Option<String>,
    /// When it was first seen.
    pub created_at: Timestamp,
    /// When its state last changed.
    pub updated_at: Timestamp,
    /// When it expires, if ever.
    pub expires_at: Option<Timestamp>,
    /// Which pause it is about.
    pub pause: Pause,
    /// Rises with each change, for compare-and-set in a fleet's ledger. Always 0 in a hub.
    pub revision: u32,
    /// Whether a fleet's policy gave the latest answer. If that did not get through, any fleet with the policy tries again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_automatic: bool,
}

/// Where an [`Approval`] stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ApprovalState {
    /// It waits for a decision.
    Pending,
    /// Someone has approved it, and their answer is on its way.
    Resuming,
    /// An answer may have arrived. A person must decide whether to send another.
    Unknown,
    /// The agent has the answer.
    Answered,
    /// It was denied or has expired.
    Denied,
}

/// Tells one pause of a task from the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pause {
    state: TaskState,
    message_id: Option<String>,
    at: Option<Timestamp>,
}

impl ApprovalState {
    /// Whether the matter is not yet closed.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Resuming | Self::Unknown)
    }
}

impl Pause {
    /// The pause that a task is in.
    pub fn of(task: &Task) -> Self {
        let asked = task.status.message.iter().chain(task.history.last()).find(|message| message.role != Role::User);
        let message_id = asked.map(|message| message.message_id.clone()).filter(|id| !id.is_empty());
        Self { state: task.status.state, message_id, at: task.status.timestamp }
    }

    /// Whether the two may be the same pause. A stream or a snapshot may lack the message id or the time,
    /// so each is compared only if both have it.
    pub fn matches(&self, other: &Self) -> bool {
        self.state == other.state
            && self.message_id.as_ref().zip(other.message_id.as_ref()).is_none_or(|(mine, theirs)| mine == theirs)
            && self.at.zip(other.at).is_none_or(|(mine, theirs)| mine == theirs)
    }

    /// Whether this one is known to have come before `other`.
    pub fn precedes(&self, other: &Self) -> bool {
        self.at.zip(other.at).is_some_and(|(mine, theirs)| mine < theirs)
    }

    /// Names this pause to an a2ax server, under [`PAUSE_KEY`]. Such a server gives each status its own
    /// time, which streams and snapshots both carry, so the token is made of that alone.
    pub fn token(&self) -> Option<String> {
        self.at.map(|at| at.as_microsecond().to_string())
    }

    /// Whether a later pause could be told from this one.
    pub fn is_distinct(&self) -> bool {
        self.message_id.is_some() || self.at.is_some()
    }
}

impl Approval {
    /// A pending approval, as of `now`.
    pub fn new(agent: &str, task_id: Option<&str>, need: Need, question: String, now: Timestamp) -> Self {
        Self {
            id: crate::new_id(),
            agent: agent.to_owned(),
            task_id: task_id.map(str::to_owned),
            need,
            asked: Question::in_words(need, question.clone()),
            question,
            details: None,
            state: ApprovalState::Pending,
            note: None,
            created_at: now,
            updated_at: now,
            expires_at: None,
            pause: Pause::default(),
            revision: 0,
            is_automatic: false,
        }
    }

    /// A pending approval for the pause that a task is in, or `None` if it is in none.
    pub fn of_pause(agent: &str, task: &Task, now: Timestamp) -> Option<Self> {
        let asked = Question::of(task)?;
        let details = task.status.message.as_ref().and_then(|message| Json::new(message).ok());
        let approval = Self::new(agent, Some(&task.id), asked.need(), asked.to_string(), now);
        Some(Self { asked, details, pause: Pause::of(task), ..approval })
    }

    /// Whether 0.1.0 stored it, with only the words of its question.
    pub fn lacks_its_question(&self) -> bool {
        self.asked == Question::default()
    }

    /// Whether a denial may be sent to the agent. If it [lacks its question](Self::lacks_its_question), only its
    /// task can tell.
    pub fn may_be_declined(&self) -> bool {
        self.asked.abilities().decline || self.lacks_its_question()
    }

    /// The audit entry that records this outcome. Long texts are cut.
    pub fn audit_entry(
        &self,
        outcome: Verdict,
        by: Option<&str>,
        detail: Option<String>,
        now: Timestamp,
    ) -> AuditEntry {
        let is_an_answer = matches!(outcome, Verdict::Approved | Verdict::Answered | Verdict::AutoAllowed);
        let may_be_a_credential = is_an_answer && self.need == Need::AuthRequired;
        AuditEntry {
            seq: 0,
            at: now,
            agent: self.agent.clone(),
            task_id: self.task_id.clone(),
            approval_id: self.id.clone(),
            need: self.need,
            question: audit::shortened(&self.question),
            calls: self.asked.calls.iter().map(ToolCall::shortened).collect(),
            outcome,
            by: by.map(str::to_owned),
            detail: if may_be_a_credential { None } else { detail.as_deref().map(audit::shortened) },
        }
    }
}
