//! A run's span in its task's trace.

use a2ax_proto::TaskState;
use tracing::{Span, field::Empty};

use super::{Run, RunResult};
use crate::{
    agents::HostedAgent,
    trace::{self, TARGET},
};

/// Begins the span, and has [`Run::trace_headers`] name it. `None` if spans are off.
pub(super) fn begin(hosted: &HostedAgent, run: &mut Run) -> Option<Span> {
    if !trace::is_enabled() {
        return None;
    }
    let agent = &*hosted.name;
    let span = tracing::trace_span!(
        target: TARGET,
        parent: None,
        "invoke_agent",
        otel.name = format!("invoke_agent {agent}"),
        otel.kind = if hosted.host.relays { "client" } else { "internal" },
        otel.status_code = Empty,
        gen_ai.operation.name = "invoke_agent",
        gen_ai.agent.name = agent,
        gen_ai.conversation.id = run.task().context_id,
        a2a.task.id = run.task().id,
        a2a.task.state = Empty,
        a2ax.run.attempt = i64::from(run.attempt()),
        a2ax.run.resumed = run.is_resumed(),
        a2ax.run.outcome = Empty,
        "error.type" = Empty,
    );
    if let Some(parent) = &run.input().trace {
        trace::set_parent(&span, parent, None);
        if let Some(since) = run.0.passage.queued_at {
            trace::record_queue_wait(&run.0.key, parent, since);
        }
    }
    let mut headers = run.trace_headers().clone();
    trace::inject(&span, &mut headers);
    run.0.span_headers = Some(Box::new(headers));
    Some(span)
}

pub(super) fn record_end(span: &Span, result: RunResult) {
    let outcome = result.to_string();
    span.record("a2ax.run.outcome", &outcome);
    if let RunResult::Settled(state) = result {
        span.record("a2a.task.state", state.wire_name());
    }
    if matches!(result, RunResult::Failed | RunResult::Refused | RunResult::Settled(TaskState::Failed)) {
        trace::record_error(span, &outcome);
    }
}
