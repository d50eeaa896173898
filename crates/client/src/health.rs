//! How the connection to an agent is doing, as its calls show.

use std::fmt;

use a2ax_proto::Timestamp;
use serde::Serialize;

use crate::Error;

/// Where an agent's connection stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum AgentState {
    /// It has not been called yet.
    Idle,
    /// The first call, or the first since it was closed, is under way.
    Connecting,
    /// It answered the last call, if only to refuse it.
    Ready,
    /// A call failed or a stream dropped.
    Degraded,
    /// It could not be reached or has no card, and nothing is being retried.
    Closed,
}

/// An agent's state, with what led to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentStatus {
    /// The state.
    pub state: AgentState,
    /// When it began.
    pub since: Timestamp,
    /// The number of the try that failed last, or 0.
    pub attempt: u32,
    /// When the next is due, if one is.
    pub retry_at: Option<Timestamp>,
    /// What went wrong, until a call succeeds.
    pub last_error: Option<String>,
}

impl AgentState {
    /// The state that a call's result shows.
    pub fn after<T>(result: &Result<T, Error>) -> Self {
        match result {
            Ok(_) | Err(Error::Unsendable(_)) => Self::Ready,
            Err(error @ Error::Refused(_)) if !error.may_have_run() && !error.is_transient() => Self::Ready,
            Err(Error::Unreachable { .. } | Error::NoCard { .. } | Error::NoInterface { .. }) => Self::Closed,
            Err(_) => Self::Degraded,
        }
    }
}

impl AgentStatus {
    /// That of an agent that has not been called yet.
    pub fn idle() -> Self {
        Self { state: AgentState::Idle, since: Timestamp::now(), attempt: 0, retry_at: None, last_error: None }
    }
}

impl fmt::Display for AgentState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
