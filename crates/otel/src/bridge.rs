//! Turns a server's `tracing` spans into OpenTelemetry's, with their parents in other processes.

use std::{
    collections::HashMap,
    time::{SystemTime, UNIX_EPOCH},
};

use a2ax_proto::Timestamp;
use a2ax_server::trace::{self, Propagator, TraceContext};
use opentelemetry::{
    Context,
    propagation::TextMapPropagator,
    trace::{SpanBuilder, TraceContextExt, Tracer},
};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::{Span, Subscriber};
use tracing_opentelemetry::{OpenTelemetryLayer, OpenTelemetrySpanExt};
use tracing_subscriber::registry::LookupSpan;

/// Use it in place of `tracing_opentelemetry`'s own layer. It also carries traces across requests, restarts and
/// pauses, for every server in this process.
///
/// Like that layer, it exports every span and event that its filter lets through, and the events of a log may quote
/// content. a2ax's own spans have the level `TRACE` and the target [`trace::TARGET`].
pub fn layer<S, T>(tracer: T) -> OpenTelemetryLayer<S, impl Tracer<Span = T::Span>>
where
    S: Subscriber + for<'span> LookupSpan<'span>,
    T: Tracer<Span: Send + Sync> + 'static,
{
    trace::set_propagator(W3c);
    tracing_opentelemetry::layer().with_tracer(Backdating(tracer))
}

struct W3c;

impl Propagator for W3c {
    fn set_parent(&self, span: &Span, parent: &TraceContext, since: Option<Timestamp>) {
        let mut context = extract(parent);
        if let Some(since) = since {
            context = context.with_value(Since(UNIX_EPOCH + since.as_duration().unsigned_abs()));
        }
        // It fails only for a span that is not exported, or that has its parent already.
        span.set_parent(context).ok();
    }

    fn link(&self, span: &Span, other: &TraceContext) {
        span.add_link(extract(other).span().span_context().clone());
    }

    fn context_of(&self, span: &Span) -> Option<TraceContext> {
        let mut headers = HashMap::new();
        TraceContextPropagator::new().inject_context(&span.context(), &mut headers);
        let traceparent = headers.remove("traceparent")?;
        Some(TraceContext { traceparent, tracestate: headers.remove("tracestate").unwrap_or_default() })
    }
}

/// A context that is not valid gives none, and its child begins a trace.
fn extract(context: &TraceContext) -> Context {
    let headers = [("traceparent", &context.traceparent), ("tracestate", &context.tracestate)];
    let headers = HashMap::from(headers.map(|(name, value)| (name.to_owned(), value.clone())));
    TraceContextPropagator::new().extract_with_context(&Context::new(), &headers)
}

/// When a span began that is made only at its end.
struct Since(SystemTime);

/// tracing-opentelemetry 0.34 starts every span now, so an earlier start reaches the tracer in the parent's context.
struct Backdating<T>(T);

impl<T: Tracer> Tracer for Backdating<T> {
    type Span = T::Span;

    fn build_with_context(&self, mut builder: SpanBuilder, parent: &Context) -> T::Span {
        if let Some(Since(start)) = parent.get() {
            builder.start_time = Some(*start);
        }
        self.0.build_with_context(builder, parent)
    }
}
