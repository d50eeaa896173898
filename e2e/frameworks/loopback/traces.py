"""Turns tracing on for one process, toward a collector that a test has started."""

import os

from a2a import plugins
from a2a.plugins.otel import OpenTelemetryPlugin
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


def export_as(service: str) -> None:
    """Exports this process's spans to COLLECTOR_URL, if that is set."""
    collector = os.environ.get("COLLECTOR_URL")
    if not collector:
        return
    del os.environ["OTEL_SDK_DISABLED"]
    provider = TracerProvider(resource=Resource.create({"service.name": service}))
    exporter = OTLPSpanExporter(endpoint=f"{collector}/v1/traces")
    provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=10))
    trace.set_tracer_provider(provider)
    plugins.set_global(plugins.sequential(OpenTelemetryPlugin()))
