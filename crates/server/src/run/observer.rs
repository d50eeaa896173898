//! Each run's tracing span, and the hook through which metrics learn of runs.

use std::{fmt, time::Duration};

use a2ax_proto::TaskState;
use tokio::time::Instant;
use tracing::Span;

use super::Run;

/// Hears of every run of a server's agents, new or resumed. Add one with
/// [`Builder::observer`](crate::Builder::observer).
///
/// Its methods are called inside the run's span and in the run's Tokio task, so they must neither
/// block nor panic.
pub trait RunObserver: Send + Sync + 'static {
    /// The agent is about to be called.
    fn run_started(&self, run: RunInfo<'_>);

    /// The agent has returned, or was dropped. This follows each [`RunObserver::run_started`] once.
    fn run_ended(&self, run: RunInfo<'_>, result: RunResult, took: Duration);
}

/// Names a run for a [`RunObserver`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RunInfo<'a> {
    /// The name under which the agent is served.
    pub agent: &'a str,
    /// The task's id.
    pub task_id: &'a str,
    /// How long its message was in the queue before it. `None` if it found a free slot.
    pub waited: Option<Duration>,
}

/// How an agent ended its run. A cancel that came first still decides the state of the task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RunResult {
    /// It ended or paused the task in this state.
    Settled(TaskState),
    /// It answered with a message and no task.
    Replied,
    /// It refused the message.
    Refused,
    /// It left its message to the queue, for a later run.
    Queued,
    /// It returned [`Stopped`](super::Stopped), or was dropped before it returned.
    Stopped,
    /// It returned another error, or panicked.
    Failed,
}

/// One word, such as `completed` or `refused`, that suits a metric's label.
impl fmt::Display for RunResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Settled(state) => write!(f, "{state}"),
            Self::Replied => f.write_str("replied"),
            Self::Refused => f.write_str("refused"),
            Self::Queued => f.write_str("queued"),
            Self::Stopped => f.write_str("stopped"),
            Self::Failed => f.write_str("failed"),
        }
    }
}

/// One run in progress. Dropping this tells the observers that the run has ended.
pub(super) struct Observation<'a> {
    pub span: Span,
    pub result: RunResult,
    observers: &'a [Box<dyn RunObserver>],
    info: RunInfo<'a>,
    /// Unset without observers, so that a plain server does not read the clock.
    started: Option<Instant>,
}

impl<'a> Observation<'a> {
    pub fn begin(observers: &'a [Box<dyn RunObserver>], info: RunInfo<'a>, run: &Run) -> Self {
        let RunInfo { agent, task_id: task, .. } = info;
        let caller = &*run.caller().id;
        let resumed = run.is_resumed();
        // A subscriber formats each span as it opens, which costs a tenth of a short run. So a server
        // without observers, which logs nothing for a run that goes well, has it at the debug level.
        let span = if observers.is_empty() {
            tracing::debug_span!(target: "a2ax::run", "run", agent, caller, task, resumed)
        } else {
            tracing::info_span!(target: "a2ax::run", "run", agent, caller, task, resumed)
        };
        for observer in observers {
            span.in_scope(|| observer.run_started(info));
        }
        let started = (!observers.is_empty()).then(Instant::now);
        Self { span, result: RunResult::Stopped, observers, info, started }
    }
}

impl Drop for Observation<'_> {
    fn drop(&mut self) {
        let Some(started) = self.started else { return };
        let took = started.elapsed();
        for observer in self.observers {
            self.span.in_scope(|| observer.run_ended(self.info, self.result, took));
        }
    }
}
