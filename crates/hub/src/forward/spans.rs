//! Gives each call to an upstream a span, which is the parent of what the agent does for it.

use a2ax_client::{Client, Error, Interceptor, Next};
use a2ax_proto::{Context, Reply, Request};
use a2ax_server::trace::{self, CallSpan};
use futures_util::future::BoxFuture;
use http::Uri;
use tracing::Span;

/// The client for calls within the current span: a run's, or a cancel's. Other calls, such as probes, are in no trace.
pub(super) fn traced(client: Client) -> Client {
    if !trace::is_enabled() {
        return client;
    }
    let parent = Span::current();
    if parent.metadata().is_none_or(|span| span.target() != trace::TARGET) {
        return client;
    }
    let address: Uri = client.address().parse().unwrap_or_default();
    let usual_port = if address.scheme_str() == Some("https") { 443 } else { 80 };
    let host = address.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
    client.intercepted(CallSpans { parent, host, port: address.port_u16().unwrap_or(usual_port) })
}

struct CallSpans {
    parent: Span,
    host: String,
    port: u16,
}

impl Interceptor for CallSpans {
    fn intercept<'a>(
        &'a self,
        mut context: Context,
        request: Request,
        next: &'a Next,
    ) -> BoxFuture<'a, Result<Reply<Error>, Error>> {
        Box::pin(async move {
            let span = CallSpan::client(&self.parent, &self.host, self.port, &mut context, &request);
            span.finish(next.call(context, request).await, error_type)
        })
    }
}

fn error_type(error: &Error) -> &'static str {
    match (error, error.kind()) {
        (Error::OutcomeUnknown { cause, .. }, _) => error_type(cause),
        (Error::Unreachable { .. }, _) => "UNREACHABLE",
        (Error::Interrupted { .. }, _) => "INTERRUPTED",
        (Error::TimedOut(_), _) => "TIMED_OUT",
        (_, Some(kind)) => kind.reason(),
        // OpenTelemetry's word for any other.
        (_, None) => "_OTHER",
    }
}
