//! The `tracing` spans of a distributed trace, named as OpenTelemetry's conventions for A2A name them.
//!
//! There is a span for each request, each wait in the queue, each run and each wait for a person. They have the
//! target [`TARGET`] and the level `TRACE`, and hold ids, names and states, but no content. Unless a subscriber
//! asks for them, none is made.
//!
//! A trace crosses processes only with a [`Propagator`]. The crate `a2ax-otel` has one, and an exporter.

mod call;
mod task;

use std::sync::OnceLock;

use a2ax_proto::Timestamp;
pub use a2ax_store::TraceContext;
pub use call::CallSpan;
use http::{HeaderMap, HeaderValue};
pub(crate) use task::{Wait, context_for_message, join_task, record_queue_wait};
use tracing::{Level, Span};

/// The target of every span of a trace.
pub const TARGET: &str = "a2ax::trace";

static PROPAGATOR: OnceLock<Box<dyn Propagator>> = OnceLock::new();

/// Ties `tracing`'s spans to those of other processes, which `tracing` itself cannot.
pub trait Propagator: Send + Sync + 'static {
    /// Makes a span that has not been entered the child of `parent`. With `since`, it began at that earlier time.
    fn set_parent(&self, span: &Span, parent: &TraceContext, since: Option<Timestamp>);

    /// Points from a span to one of another trace.
    fn link(&self, span: &Span, other: &TraceContext);

    /// What names the span to another process. Its parent cannot be changed afterwards.
    fn context_of(&self, span: &Span) -> Option<TraceContext>;
}

/// Sets the propagator of every server in this process. As with a global subscriber, the first one stays.
pub fn set_propagator(propagator: impl Propagator) {
    PROPAGATOR.get_or_init(|| Box::new(propagator));
}

/// Whether a subscriber wants the spans.
pub fn is_enabled() -> bool {
    tracing::span_enabled!(target: TARGET, Level::TRACE)
}

pub(crate) fn set_parent(span: &Span, parent: &TraceContext, since: Option<Timestamp>) {
    if let Some(propagator) = PROPAGATOR.get() {
        propagator.set_parent(span, parent, since);
    }
}

fn link(span: &Span, other: &TraceContext) {
    if let Some(propagator) = PROPAGATOR.get() {
        propagator.link(span, other);
    }
}

fn context_of(span: &Span) -> Option<TraceContext> {
    PROPAGATOR.get()?.context_of(span)
}

/// The span that a request names as its parent.
fn context_in(headers: &HeaderMap) -> Option<TraceContext> {
    let traceparent = headers.get("traceparent")?.to_str().ok()?.to_owned();
    let states: Vec<_> = headers.get_all("tracestate").iter().filter_map(|state| state.to_str().ok()).collect();
    Some(TraceContext { traceparent, tracestate: states.join(",") })
}

/// Makes `span` the parent of whatever gets these headers.
pub(crate) fn inject(span: &Span, headers: &mut HeaderMap) {
    let Some(TraceContext { traceparent, tracestate }) = context_of(span) else { return };
    for (name, value) in [("traceparent", traceparent), ("tracestate", tracestate)] {
        match HeaderValue::try_from(value) {
            Ok(value) if !value.is_empty() => headers.insert(name, value),
            _ => headers.remove(name),
        };
    }
}

/// Marks a span as failed. `kind` is one word, since an error's own text may quote content.
pub(crate) fn record_error(span: &Span, kind: &str) {
    span.record("error.type", kind);
    span.record("otel.status_code", "error");
}
