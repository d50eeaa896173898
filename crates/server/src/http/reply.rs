//! Writes answers, streams and refusals in the binding that was asked in.

use std::{
    convert::Infallible,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

#[cfg(feature = "grpc")]
use a2ax_proto::codec::grpc;
use a2ax_proto::{
    Binding, EventStream, Json, Operation, ProtocolError,
    codec::{Codec, Heartbeat, jsonrpc, rest},
};
use axum::{body::Body, response::Response};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use http_body::Frame;
use http_body_util::StreamBody;
use tokio::time::{Instant, Sleep};

use super::{Refusal, coalesce::Coalescer};
use crate::{Call, Reader, calls::shutting_down, server::Core};

/// Events that are ready go out together, up to about this much.
const FRAME_BYTES: usize = 32 * 1024;
/// Room for a token with its ids, so that the buffer need not grow to it in small steps.
const USUAL_EVENT_BYTES: usize = 512;
/// A larger answer is encoded on a thread of its own, where it holds no other call up.
const INLINE_BYTES: usize = 1 << 20;

/// Writes the response to one request, in its codec and with its JSON-RPC id.
#[derive(Clone)]
pub(super) struct Responder {
    pub codec: Codec,
    pub id: Json,
    pub content_type: &'static str,
}

impl Responder {
    pub async fn answer(
        &self,
        reader: &Reader,
        operation: Operation,
        answer: a2ax_proto::Response,
    ) -> Result<Response, ProtocolError> {
        let size = reader.bytes_read();
        let out = if size <= INLINE_BYTES {
            self.encode(operation, answer, 1024)?
        } else {
            // The reader goes along, so that the memory stays reserved if the caller hangs up.
            let moved = (self.clone(), reader.clone());
            let encode = move || {
                let (responder, _reader) = moved;
                responder.encode(operation, answer, size + size / 16)
            };
            tokio::task::spawn_blocking(encode).await.map_err(|_| shutting_down())??
        };
        Ok(self.success(reader.hand_over(out)))
    }

    fn encode(
        &self,
        operation: Operation,
        answer: a2ax_proto::Response,
        capacity: usize,
    ) -> Result<Vec<u8>, ProtocolError> {
        let mut out = Vec::with_capacity(capacity);
        self.codec.encode_response(&self.id, operation, &answer, &mut out)?;
        if capacity > INLINE_BYTES && out.len() < capacity / 2 {
            out.shrink_to_fit();
        }
        Ok(out)
    }

    pub fn success(&self, out: Bytes) -> Response {
        let body = match self.trailers(Ok(())) {
            None => out.into(),
            Some(trailers) => {
                let frames = [Frame::data(out), Frame::trailers(trailers)];
                Body::new(StreamBody::new(stream::iter(frames.map(Ok::<_, Infallible>))))
            }
        };
        self.response(StatusCode::OK, body)
    }

    pub fn stream(&self, call: &Call, events: EventStream<ProtocolError>) -> Response {
        let core = call.core.clone();
        let is_sse = self.codec.binding() != Binding::Grpc;
        let quiet = Box::pin(tokio::time::sleep(core.site.heartbeat));
        let grpc_heartbeat = (!is_sse).then(Heartbeat::default);
        let body = Events {
            responder: self.clone(),
            events: Some(events),
            trailers: None,
            core,
            reader: call.reader.clone(),
            quiet,
            grpc_heartbeat,
            coalescer: Coalescer::new(),
        };
        let mut response = self.response(StatusCode::OK, Body::new(body));
        if is_sse {
            let headers = response.headers_mut();
            headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
            headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
            headers.insert(HeaderName::from_static("x-accel-buffering"), HeaderValue::from_static("no"));
        }
        response
    }

    pub fn refuse(&self, Refusal { error, status }: &Refusal) -> Response {
        if let Some(trailers) = self.trailers(Err(error)) {
            let mut response = self.response(StatusCode::OK, Body::empty());
            response.headers_mut().extend(trailers);
            response.headers_mut().insert("grpc-accept-encoding", HeaderValue::from_static("identity"));
            return response;
        }
        let in_band = self.codec.binding() == Binding::JsonRpc && !error.kind.is_http_level();
        let status = status.unwrap_or(if in_band { StatusCode::OK } else { error.kind.http_status() });
        let mut out = Vec::new();
        self.write_error(status, error, &mut out);
        let mut response = self.response(status, out.into());
        response.headers_mut().extend(error.kind.http_header());
        response
    }

    fn response(&self, status: StatusCode, body: Body) -> Response {
        let mut response = Response::new(body);
        *response.status_mut() = status;
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(self.content_type));
        response
    }

    fn write_error(&self, status: StatusCode, error: &ProtocolError, out: &mut Vec<u8>) {
        match self.codec {
            Codec::Rest(version) => rest::encode_error(version, status, error, out),
            _ => jsonrpc::encode_error(&self.id, error, out),
        }
    }

    /// How gRPC ends a call. The other bindings have no trailers.
    #[cfg_attr(not(feature = "grpc"), expect(unused_variables))]
    fn trailers(&self, outcome: Result<(), &ProtocolError>) -> Option<HeaderMap> {
        #[cfg(feature = "grpc")]
        if self.codec == Codec::Grpc {
            return Some(grpc::encode_status(outcome));
        }
        None
    }
}

/// A stream's body. It asks for events only as fast as the connection takes them (backpressure).
struct Events {
    responder: Responder,
    events: Option<EventStream<ProtocolError>>,
    trailers: Option<HeaderMap>,
    core: Arc<Core>,
    reader: Reader,
    /// Ends when the next heartbeat is due.
    quiet: Pin<Box<Sleep>>,
    /// `None` for server-sent events, whose heartbeat is a comment.
    grpc_heartbeat: Option<Heartbeat>,
    coalescer: Coalescer,
}

impl Events {
    fn write(&mut self, event: &a2ax_proto::Event, out: &mut Vec<u8>) -> Result<(), ProtocolError> {
        out.reserve(USUAL_EVENT_BYTES);
        if let Some(heartbeat) = &mut self.grpc_heartbeat {
            heartbeat.follow(event);
            return self.responder.codec.encode_event(&self.responder.id, event, out);
        }
        out.extend_from_slice(b"data: ");
        self.responder.codec.encode_event(&self.responder.id, event, out)?;
        out.extend_from_slice(b"\n\n");
        Ok(())
    }

    /// `None` while a gRPC stream has nothing that it could repeat.
    fn heartbeat(&self) -> Option<Bytes> {
        let Some(heartbeat) = &self.grpc_heartbeat else { return Some(Bytes::from_static(b": ping\n\n")) };
        let mut frame = Vec::new();
        self.responder.codec.encode_event(&self.responder.id, heartbeat.event()?, &mut frame).ok()?;
        Some(frame.into())
    }

    fn end(&mut self, outcome: Result<(), &ProtocolError>, out: &mut Vec<u8>) {
        self.events = None;
        self.trailers = self.responder.trailers(outcome);
        if let (Err(error), None) = (outcome, &self.trailers) {
            let is_rest = self.responder.codec.binding() == Binding::Rest;
            out.extend_from_slice(if is_rest { b"event: error\ndata: " } else { b"data: " });
            self.responder.write_error(error.kind.http_status(), error, out);
            out.extend_from_slice(b"\n\n");
        }
    }
}

impl http_body::Body for Events {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let this = self.get_mut();
        let mut out = Vec::new();
        ready!(this.coalescer.poll_ready(cx));
        while out.len() < FRAME_BYTES
            && let Some(events) = &mut this.events
        {
            match events.poll_next_unpin(cx) {
                Poll::Pending => break,
                Poll::Ready(None) => this.end(Ok(()), &mut out),
                Poll::Ready(Some(event)) => {
                    if let Err(error) = event.and_then(|event| this.write(&event, &mut out)) {
                        this.end(Err(&error), &mut out);
                    }
                }
            }
        }
        let mut out = this.reader.hand_over(out);
        if out.is_empty() && this.events.is_none() {
            return Poll::Ready(this.trailers.take().map(|trailers| Ok(Frame::trailers(trailers))));
        }
        if out.is_empty() {
            ready!(this.quiet.as_mut().poll(cx));
            // Without a heartbeat, the next event is what wakes the stream.
            let Some(heartbeat) = this.heartbeat() else { return Poll::Pending };
            out = heartbeat;
        }
        if let Some(next) = Instant::now().checked_add(this.core.site.heartbeat) {
            this.quiet.as_mut().reset(next);
        }
        if out.len() < FRAME_BYTES && this.events.is_some() {
            this.coalescer.count();
        }
        Poll::Ready(Some(Ok(Frame::data(out))))
    }
}
