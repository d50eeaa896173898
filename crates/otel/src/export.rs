//! Sends spans to a collector, from a thread of its own and through a bounded queue, so that nobody waits for it.

use std::{
    env,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use a2ax_server::trace;
use opentelemetry::{Key, KeyValue, trace::TracerProvider};
use opentelemetry_otlp::{Protocol, WithExportConfig};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{SdkTracerProvider, SpanData, SpanExporter},
};
use tracing::Subscriber;
use tracing_subscriber::{Layer, filter::filter_fn, registry::LookupSpan};

use crate::{Error, settings::wants_export};

/// How long a process that is ending waits for the collector to take its last spans.
const LAST_EXPORT: Duration = Duration::from_secs(1);

/// An export over OTLP/HTTP. Dropping it sends the spans that are left, and waits a second at most.
#[derive(Debug)]
pub struct Export(SdkTracerProvider);

impl Export {
    /// Starts an export as the standard `OTEL_*` variables say. `None` unless they name an endpoint or the
    /// exporter `otlp`. Nothing is sent yet.
    ///
    /// # Errors
    ///
    /// If they ask for an export in a way that cannot be had, such as over gRPC.
    pub fn from_env() -> Result<Option<Self>, Error> {
        if !wants_export(|name| env::var(name).ok())? {
            return Ok(None);
        }
        let otlp = opentelemetry_otlp::SpanExporter::builder().with_http().with_protocol(Protocol::HttpBinary).build();
        let exporter = Reporting { otlp: otlp.map_err(|_| Error::Exporter)?, is_failing: AtomicBool::new(false) };
        Ok(Some(Self(SdkTracerProvider::builder().with_resource(resource()).with_batch_exporter(exporter).build())))
    }

    /// The layer that exports a2ax's own spans. It takes no other span and no event, since those may hold content.
    pub fn layer<S: Subscriber + for<'span> LookupSpan<'span>>(&self) -> impl Layer<S> + use<S> {
        crate::layer(self.0.tracer("a2ax"))
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false)
            .with_filter(filter_fn(|metadata| !metadata.is_event() && metadata.target() == trace::TARGET))
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        self.0.shutdown_with_timeout(LAST_EXPORT).ok();
    }
}

/// What the variables say of this service. Unless they name it, it is `a2ax`.
fn resource() -> Resource {
    let given = Resource::builder().build();
    if given.get(&Key::new("service.name")).is_some_and(|name| !name.as_str().starts_with("unknown_service")) {
        return given;
    }
    Resource::builder().with_attribute(KeyValue::new("service.name", "a2ax")).build()
}

/// Logs when the collector stops taking spans, and when it takes them again.
#[derive(Debug)]
struct Reporting {
    otlp: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for Reporting {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let result = self.otlp.export(batch).await;
        // The error is left out, because it quotes the address, which may hold a key.
        match (self.is_failing.swap(result.is_err(), Ordering::Relaxed), &result) {
            (false, Err(_)) => tracing::warn!(
                "the collector does not take spans, so they are dropped; check the OTEL_EXPORTER_OTLP_* variables"
            ),
            (true, Ok(())) => tracing::info!("the collector takes spans again"),
            _ => {}
        }
        result
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.otlp.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}
