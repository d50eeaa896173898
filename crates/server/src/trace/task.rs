//! Keeps a task in one trace, and records the times during which no server works on it.
//!
//! A wait may outlast the process that saw it begin, so its span is made when it ends, and is backdated.

use a2ax_proto::{TaskState, Timestamp};
use a2ax_store::{Snapshot, TaskKey};

use super::{TARGET, TraceContext, context_of, is_enabled, link, set_parent};
use crate::Call;

fn trace_of(task: &Snapshot) -> Option<&TraceContext> {
    task.input.as_ref()?.trace.as_deref()
}

/// Puts a call that changes a task into that task's trace. One that came with a trace of its own is linked to it.
pub(crate) fn join_task(call: &Call, task: &Snapshot) {
    let Some(trace) = trace_of(task).filter(|_| !call.span.is_disabled()) else { return };
    if !call.trace_headers.contains_key("traceparent") {
        set_parent(&call.span, trace, None);
    }
    if context_of(&call.span).is_some_and(|own| own.trace_id() != trace.trace_id()) {
        link(&call.span, trace);
    }
}

/// The parent of all work on the call's message, to be stored with it: the call's span, unless that is outside the
/// task's trace.
pub(crate) fn context_for_message(call: &Call, task: &Snapshot) -> Option<Box<TraceContext>> {
    join_task(call, task);
    let stored = trace_of(task);
    let own = if call.span.is_disabled() { None } else { context_of(&call.span) };
    let own = own.filter(|own| stored.is_none_or(|stored| stored.trace_id() == own.trace_id()));
    own.or_else(|| stored.cloned()).map(Box::new)
}

/// Records that a message has been in the queue until now.
pub(crate) fn record_queue_wait(task: &TaskKey, parent: &TraceContext, since: Timestamp) {
    let span = tracing::trace_span!(
        target: TARGET,
        parent: None,
        "queue",
        gen_ai.agent.name = &*task.scope.agent,
        a2a.task.id = &*task.id,
    );
    set_parent(&span, parent, Some(since));
}

/// A task's wait for a person, which an answer or a cancel is about to end.
pub(crate) struct Wait {
    task_id: String,
    state: TaskState,
    since: Timestamp,
    parent: TraceContext,
}

impl Wait {
    /// `None` unless the task is paused and traced.
    pub fn of(task: &Snapshot) -> Option<Box<Self>> {
        let status = &task.task.status;
        let parent = trace_of(task).filter(|_| status.state.is_paused() && is_enabled())?.clone();
        // An answer that the agent refused has ended the first part of this wait.
        let since = status.timestamp.max(task.input.as_ref()?.received)?;
        Some(Box::new(Self { task_id: task.task.id.clone(), state: status.state, since, parent }))
    }

    pub fn record_end(&self, call: &Call) {
        let span = tracing::trace_span!(
            target: TARGET,
            parent: None,
            "wait",
            gen_ai.agent.name = call.agent(),
            a2a.task.id = self.task_id,
            a2a.task.state = self.state.wire_name(),
        );
        set_parent(&span, &self.parent, Some(self.since));
    }
}
