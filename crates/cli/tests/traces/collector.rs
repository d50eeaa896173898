//! Receives OTLP over HTTP on loopback, and decodes it with OpenTelemetry's own protobuf definitions.
#![allow(dead_code, reason = "each test binary uses its own part")]

use std::{fmt::Write, io::Read, sync::Arc};

use axum::{Router, body::Bytes, http::HeaderMap, routing::post};
use flate2::read::GzDecoder;
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{KeyValue, any_value::Value},
    trace::v1,
};
use prost::Message;
use tokio::{net::TcpListener, process::Command, sync::watch, time::timeout};

use crate::support::HUNG;

pub struct Collector {
    pub url: String,
    received: watch::Receiver<Vec<Span>>,
}

/// A span, with the name of the service that sent it.
#[derive(Clone, Debug)]
pub struct Span {
    pub service: String,
    pub is_gzipped: bool,
    pub otlp: v1::Span,
}

impl Collector {
    pub async fn start() -> Self {
        let (sender, received) = watch::channel(Vec::new());
        let sender = Arc::new(sender);
        let take = async move |headers: HeaderMap, body: Bytes| {
            let is_gzipped = headers.get("content-encoding").is_some_and(|encoding| encoding == "gzip");
            sender.send_modify(|spans| spans.extend(spans_in(body, is_gzipped)));
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().route("/v1/traces", post(take))).into_future());
        Self { url, received }
    }

    /// Has a server export to it, without the usual five seconds' delay.
    pub fn receive_from<'a>(&self, server: &'a mut Command, service: &str) -> &'a mut Command {
        server.env("OTEL_EXPORTER_OTLP_ENDPOINT", &self.url).env("OTEL_SERVICE_NAME", service);
        server.env("OTEL_BSP_SCHEDULE_DELAY", "10")
    }

    /// All spans so far, the earliest first, once `is_complete` says so.
    pub async fn until(&self, is_complete: impl Fn(&[Span]) -> bool) -> Vec<Span> {
        let waited = timeout(HUNG, self.received.clone().wait_for(|spans| is_complete(spans))).await.is_ok();
        let mut spans = self.received.borrow().clone();
        spans.sort_by_key(|span| span.otlp.start_time_unix_nano);
        assert!(waited, "other spans were expected than these:\n{}", outline(&spans));
        spans
    }

    /// Waits until the spans have this [`outline`].
    pub async fn shows(&self, expected: &str) -> Vec<Span> {
        let lines = expected.lines().count();
        let spans = self.until(|spans| spans.len() >= lines).await;
        assert_eq!(outline(&spans), expected);
        spans
    }
}

fn spans_in(mut body: Bytes, is_gzipped: bool) -> Vec<Span> {
    if is_gzipped {
        let mut plain = Vec::new();
        GzDecoder::new(&*body).read_to_end(&mut plain).unwrap();
        body = plain.into();
    }
    let mut spans = Vec::new();
    for batch in ExportTraceServiceRequest::decode(body).unwrap().resource_spans {
        let service = value_of(&batch.resource.unwrap().attributes, "service.name").unwrap();
        let sent = batch.scope_spans.into_iter().flat_map(|scope| scope.spans);
        spans.extend(sent.map(|otlp| Span { service: service.clone(), is_gzipped, otlp }));
    }
    spans
}

fn value_of(attributes: &[KeyValue], key: &str) -> Option<String> {
    Some(match attributes.iter().find(|attribute| attribute.key == key)?.value.clone()?.value? {
        Value::StringValue(text) => text,
        Value::IntValue(number) => number.to_string(),
        Value::BoolValue(flag) => flag.to_string(),
        other => format!("{other:?}"),
    })
}

pub fn hex(id: &[u8]) -> String {
    id.iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Span {
    pub fn label(&self) -> String {
        format!("{}: {}", self.service, self.otlp.name)
    }

    pub fn get(&self, attribute: &str) -> Option<String> {
        value_of(&self.otlp.attributes, attribute)
    }

    pub fn parent_among<'a>(&self, spans: &'a [Span]) -> Option<&'a Span> {
        let own = &self.otlp;
        spans.iter().find(|other| other.otlp.trace_id == own.trace_id && other.otlp.span_id == own.parent_span_id)
    }
}

/// One line for each span, indented below its parent. A span whose parent is not among them is not indented.
pub fn outline(spans: &[Span]) -> String {
    fn write_below(parent: Option<&Span>, depth: usize, spans: &[Span], text: &mut String) {
        let id = |span: Option<&Span>| span.map(|span| span.otlp.span_id.clone());
        for span in spans.iter().filter(|span| id(span.parent_among(spans)) == id(parent)) {
            writeln!(text, "{}{}", "  ".repeat(depth), span.label()).unwrap();
            write_below(Some(span), depth + 1, spans, text);
        }
    }
    let mut text = String::new();
    write_below(None, 0, spans, &mut text);
    text
}

pub fn named<'a>(spans: &'a [Span], label: &str) -> Vec<&'a Span> {
    spans.iter().filter(|span| span.label() == label).collect()
}
