//! How the connection to an agent is doing, as its calls show.

use std::{fmt, sync::Arc, time::Duration};

use a2ax_proto::Timestamp;
use serde::Serialize;
use tokio::sync::watch;

use crate::{
    Error, Notice,
    timeline::{Kind, Timeline},
};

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
            Err(Error::UnverifiedCard(_) | Error::CardKeys { .. }) => Self::Closed,
            Err(_) => Self::Degraded,
        }
    }
}

impl AgentStatus {
    /// The status of an agent that has not been called yet.
    pub fn idle() -> Self {
        Self { state: AgentState::Idle, since: Timestamp::now(), attempt: 0, retry_at: None, last_error: None }
    }
}

impl fmt::Display for AgentState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Keeps one agent's [`AgentStatus`] from the results of calls and the client's notices, and writes
/// each change of state to a timeline. Clones share the status.
#[derive(Clone, Debug)]
pub struct AgentHealth {
    name: Arc<str>,
    timeline: Timeline,
    status: watch::Sender<AgentStatus>,
    describe: fn(&Error) -> String,
}

/// What was last seen of an agent.
struct Observation {
    state: AgentState,
    attempt: u32,
    retry_at: Option<Timestamp>,
    error: Option<String>,
}

impl Observation {
    fn of(state: AgentState, error: Option<String>) -> Self {
        Self { state, attempt: 0, retry_at: None, error }
    }
}

impl AgentHealth {
    /// The health of an agent that has not been called yet.
    pub fn new(name: &str, timeline: Timeline) -> Self {
        Self {
            name: name.into(),
            timeline,
            status: watch::Sender::new(AgentStatus::idle()),
            describe: Error::to_string,
        }
    }

    /// Sets how an error is worded in the status, for example to leave out what the agent said.
    pub fn describing_errors(self, describe: fn(&Error) -> String) -> Self {
        Self { describe, ..self }
    }

    /// The agent's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The timeline that changes are written to.
    pub fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    /// The state now.
    pub fn state(&self) -> AgentState {
        self.status.borrow().state
    }

    /// The state now, with what led to it.
    pub fn status(&self) -> AgentStatus {
        self.status.borrow().clone()
    }

    /// The status now and after each change.
    pub fn subscribe(&self) -> watch::Receiver<AgentStatus> {
        self.status.subscribe()
    }

    /// Awaits a call to the agent, and notes its result.
    pub async fn observe<T>(&self, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        if matches!(self.state(), AgentState::Idle | AgentState::Closed) {
            self.set(Observation::of(AgentState::Connecting, None));
        }
        let result = call.await;
        match (AgentState::after(&result), &result) {
            (AgentState::Ready, _) | (_, Ok(_)) => self.answered(),
            (state, Err(error)) => self.set(Observation::of(state, Some((self.describe)(error)))),
        }
        result
    }

    /// Notes that the agent answered a request.
    pub fn answered(&self) {
        self.set(Observation::of(AgentState::Ready, None));
    }

    /// Notes that the agent cannot be used at all, as when its card cannot be read.
    pub fn unusable(&self, error: &Error) {
        self.set(Observation::of(AgentState::Closed, Some((self.describe)(error))));
    }

    /// Notes that try number `attempt` failed, and that the next follows after `delay`.
    pub fn retrying(&self, attempt: u32, delay: Duration, error: String) {
        let retry_at = Timestamp::now().checked_add(delay).ok();
        self.set(Observation { state: AgentState::Degraded, attempt, retry_at, error: Some(error) });
    }

    /// Notes what the client reports of its retries and streams. Other notices say nothing of health.
    pub fn notice(&self, notice: &Notice) {
        let stream_changed =
            |task_id: &str, change| self.timeline.record(&self.name, Some(task_id), Kind::Stream { change });
        match notice {
            Notice::Retrying { attempt, delay, error } => self.retrying(*attempt, *delay, (self.describe)(error)),
            Notice::StreamDropped { task_id } => {
                self.set(Observation::of(AgentState::Degraded, Some("a stream ended early".into())));
                stream_changed(task_id, "drop");
            }
            Notice::Resubscribed { task_id } => stream_changed(task_id, "resubscribe"),
            Notice::Polling { task_id } => stream_changed(task_id, "fallback"),
            _ => {}
        }
    }

    fn set(&self, seen: Observation) {
        let Observation { state, attempt, retry_at, error } = seen;
        let mut is_new_state = false;
        self.status.send_if_modified(|status| {
            is_new_state = status.state != state;
            let since = if is_new_state { Timestamp::now() } else { status.since };
            let next = AgentStatus { state, since, attempt, retry_at, last_error: error };
            let has_changed = *status != next;
            *status = next;
            has_changed
        });
        if is_new_state {
            self.timeline.record(&self.name, None, Kind::Status { state });
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn timed_out() -> Error {
        Error::TimedOut(Duration::from_secs(1))
    }

    fn retry_notice() -> Notice {
        Notice::Retrying { attempt: 2, delay: Duration::from_secs(1), error: timed_out() }
    }

    #[test]
    fn each_change_of_state_is_on_the_timeline_once() {
        let health = AgentHealth::new("scout", Timeline::new(10));
        for result in [Ok(()), Ok(()), Err(timed_out()), Ok(())] {
            assert!(health.observe(async { result }).now_or_never().is_some());
        }
        let kinds = Vec::from_iter(health.timeline().entries().iter().map(|entry| entry.kind.clone()));
        let states = [AgentState::Connecting, AgentState::Ready, AgentState::Degraded, AgentState::Ready];
        assert_eq!(kinds, states.map(|state| Kind::Status { state }));
        assert_eq!(health.status().last_error, None);
    }

    #[test]
    fn a_retry_degrades_an_agent_and_errors_are_worded_as_asked() {
        let health = AgentHealth::new("scout", Timeline::new(10)).describing_errors(|_| "no details".into());
        health.answered();
        health.notice(&retry_notice());
        let status = health.status();
        assert_eq!((status.state, status.attempt), (AgentState::Degraded, 2));
        assert_eq!(status.last_error.as_deref(), Some("no details"));

        health.unusable(&timed_out());
        assert_eq!(health.state(), AgentState::Closed);
    }
}
