//! A task's states, and their names in each dialect.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serializer};

use crate::{
    Json, UnknownName,
    wire::{Dialect, Read, Write},
};

/// Where a task stands. The discriminants are those of the protobuf enum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum TaskState {
    /// Missing, or a state that a2ax does not know.
    #[default]
    Unspecified = 0,
    /// Accepted, not yet begun.
    Submitted = 1,
    /// Being worked on.
    Working = 2,
    /// Finished well.
    Completed = 3,
    /// Finished with an error.
    Failed = 4,
    /// Stopped on request.
    Canceled = 5,
    /// Waiting for an answer from the caller.
    InputRequired = 6,
    /// Declined by the agent.
    Rejected = 7,
    /// Waiting for authorization.
    AuthRequired = 8,
}

/// Each state with its 1.0 and 0.3 names, in the order of the discriminants.
const NAMES: [(TaskState, &str, &str); 9] = [
    (TaskState::Unspecified, "TASK_STATE_UNSPECIFIED", "unknown"),
    (TaskState::Submitted, "TASK_STATE_SUBMITTED", "submitted"),
    (TaskState::Working, "TASK_STATE_WORKING", "working"),
    (TaskState::Completed, "TASK_STATE_COMPLETED", "completed"),
    (TaskState::Failed, "TASK_STATE_FAILED", "failed"),
    (TaskState::Canceled, "TASK_STATE_CANCELED", "canceled"),
    (TaskState::InputRequired, "TASK_STATE_INPUT_REQUIRED", "input-required"),
    (TaskState::Rejected, "TASK_STATE_REJECTED", "rejected"),
    (TaskState::AuthRequired, "TASK_STATE_AUTH_REQUIRED", "auth-required"),
];

impl TaskState {
    /// Whether the task is over for good.
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Canceled | Self::Rejected)
    }

    /// Whether the task waits for input or authorization.
    pub fn is_paused(self) -> bool {
        matches!(self, Self::InputRequired | Self::AuthRequired)
    }

    /// Whether the agent's turn is over: the task is terminal or paused.
    pub fn is_settled(self) -> bool {
        self.is_terminal() || self.is_paused()
    }

    /// The A2A 1.0 name, such as `TASK_STATE_INPUT_REQUIRED`.
    pub fn wire_name(self) -> &'static str {
        NAMES[self as usize].1
    }

    /// The state with this protobuf number.
    pub fn from_number(number: i32) -> Option<Self> {
        NAMES.get(usize::try_from(number).ok()?).map(|(state, ..)| *state)
    }
}

/// The name for people, such as `input-required`.
impl fmt::Display for TaskState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NAMES[*self as usize].2)
    }
}

/// Takes every dialect's spelling, in any letter case.
impl FromStr for TaskState {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, UnknownName> {
        let named = |(_, new, old): &&(Self, &str, &str)| text == *new || text == *old;
        let loosely = || {
            let letters = text.trim().to_ascii_lowercase().replace(['-', '_'], "").replace("cancelled", "canceled");
            let name = letters.strip_prefix("taskstate").unwrap_or(&letters);
            NAMES.iter().find(|(.., old)| old.replace('-', "") == name)
        };
        NAMES.iter().find(named).or_else(loosely).map(|(state, ..)| *state).ok_or(UnknownName(
            "submitted, working, input-required, auth-required, completed, failed, canceled or rejected",
        ))
    }
}

impl Read for TaskState {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let value = Json::deserialize(input)?;
        let text = value.as_str().trim_matches('"');
        Ok(text.parse().ok().or_else(|| Self::from_number(text.parse().ok()?)).unwrap_or_default())
    }
}

impl Write for TaskState {
    fn write<S: Serializer>(&self, dialect: Dialect, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(match (self, dialect) {
            (Self::Canceled, Dialect::Rest03) => "TASK_STATE_CANCELLED",
            (_, Dialect::Rpc03) => NAMES[*self as usize].2,
            _ => self.wire_name(),
        })
    }
}
