//! Who decided what about an agent's question, and when.

use serde::{Deserialize, Serialize};

use super::ToolCall;
use crate::{Json, Timestamp};

/// The audit keeps this many characters of a text. Rules and people get all of it.
const AUDITED_CHARACTERS: usize = 4096;

/// Why a task or a call waits for a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Need {
    /// The task asks a question.
    InputRequired,
    /// The task wants authorization.
    AuthRequired,
    /// A call was answered with an x402 challenge, or the task asks for an x402 payment.
    X402Payment,
}

/// What became of an approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The policy approved or answered it.
    AutoAllowed,
    /// The policy turned it down.
    AutoDenied,
    /// A person or the application approved it. In entries of 0.1.0, this stands for any answer.
    Approved,
    /// A person or the application answered it, with something other than an approval or a denial.
    Answered,
    /// A person turned it down.
    Denied,
    /// Nobody decided in time.
    Expired,
    /// Its task went on or ended, or its call was dropped, before anyone decided.
    Withdrawn,
    /// The answer surely did not reach the agent.
    ResumeFailed,
    /// The answer may or may not have reached the agent.
    ResumeUnknown,
    /// An answer that was in doubt turned up in the task's history.
    ResumeConfirmed,
}

/// One line of the audit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditEntry {
    /// Rises with each entry. The log sets it.
    pub seq: u64,
    /// When it was decided.
    pub at: Timestamp,
    /// The agent that asked.
    pub agent: String,
    /// The task. A payment for a first message has none yet.
    pub task_id: Option<String>,
    /// The approval.
    pub approval_id: String,
    /// What was needed.
    pub need: Need,
    /// What the agent asked.
    pub question: String,
    /// The tool calls that it asked about. Very long arguments are cut, and are then a string.
    #[serde(default)]
    pub calls: Vec<ToolCall>,
    /// What became of it.
    pub outcome: Verdict,
    /// Who decided: a name that the application gave, or `policy`. Unset if nobody did.
    pub by: Option<String>,
    /// The answer or the reason. An answer to a request for authorization is left out, as it may
    /// be a credential.
    pub detail: Option<String>,
}

/// A text as the audit keeps it. One that was cut ends in `…`.
pub(super) fn shortened(text: &str) -> String {
    if text.chars().nth(AUDITED_CHARACTERS).is_none() {
        return text.to_owned();
    }
    text.chars().take(AUDITED_CHARACTERS - 1).chain(['…']).collect()
}

impl ToolCall {
    pub(super) fn shortened(&self) -> Self {
        let shortened_json = |json: &Json| {
            let text = shortened(json.as_str());
            if text == json.as_str() { json.clone() } else { Json::of(&text) }
        };
        let arguments = self.arguments.as_ref().map(shortened_json);
        Self { id: shortened(&self.id), name: shortened(&self.name), arguments }
    }
}

/// The name in JSON, such as `auto-allowed`.
impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The name in JSON, such as `input-required`.
impl std::fmt::Display for Need {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
