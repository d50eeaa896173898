//! Each run's spans, and the hook through which metrics learn of runs.

use std::{fmt, time::Duration};

use a2ax_proto::TaskState;
use futures_util::future::BoxFuture;
use tokio::time::Instant;
use tracing::{Instrument, Span};

use super::{Run, span};
use crate::agents::HostedAgent;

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
    /// Names the run in the log.
    pub span: Span,
    /// Its span in a distributed trace.
    trace_span: Option<Span>,
    pub result: RunResult,
    observers: &'a [Box<dyn RunObserver>],
    info: RunInfo<'a>,
    /// Unset without observers, so that a plain server does not read the clock.
    started: Option<Instant>,
}

impl<'a> Observation<'a> {
    pub fn begin(
        observers: &'a [Box<dyn RunObserver>],
        info: RunInfo<'a>,
        hosted: &HostedAgent,
        run: &mut Run,
    ) -> Self {
        let trace_span = span::begin(hosted, run);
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
        if started.is_some() {
            run.0.writer.mark_times(info.waited.is_some());
        }
        Self { span, trace_span, result: RunResult::Stopped, observers, info, started }
    }

    /// Makes the run's span in the trace the parent of those that `work` opens.
    pub fn traced<'w, T: 'w>(&self, work: BoxFuture<'w, T>) -> BoxFuture<'w, T> {
        match &self.trace_span {
            Some(span) => Box::pin(work.instrument(span.clone())),
            None => work,
        }
    }
}

impl Drop for Observation<'_> {
    fn drop(&mut self) {
        if let Some(trace_span) = &self.trace_span {
            span::record_end(trace_span, self.result);
        }
        let Some(started) = self.started else { return };
        let took = started.elapsed();
        for observer in self.observers {
            self.span.in_scope(|| observer.run_ended(self.info, self.result, took));
        }
    }
}
