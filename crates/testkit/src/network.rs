//! An in-process stand-in for the network between a client and the server, which logs calls and
//! injects faults.

use std::collections::VecDeque;

use a2ax_client::net::{Body, BoxError, Http, SendError};
use a2ax_proto::codec::Codec;
use axum::Router;
use bytes::Bytes;
use futures_util::{future::BoxFuture, stream};
use http_body::Frame;
use http_body_util::{BodyExt, Empty, StreamBody};
use parking_lot::Mutex;
use tokio::sync::watch;
use tower::ServiceExt;

use crate::{Call, Fault, fault::Effect};

const BROKEN: &str = "the test broke the connection";

/// Breaks every connection that is open.
#[derive(Clone, Debug, Default)]
pub(crate) struct Disconnector(watch::Sender<()>);

impl Disconnector {
    pub fn disconnect_all(&self) {
        self.0.send_replace(());
    }
}

pub(crate) struct Network {
    pub router: Router,
    /// The path that the agent is mounted at, without a final slash.
    pub base: String,
    pub disconnector: Disconnector,
    pub faults: Mutex<Vec<Fault>>,
    pub calls: Mutex<Vec<Call>>,
}

impl Network {
    /// Logs the call, and returns the fault that affects it, if any, with the call's codec.
    fn log(&self, request: &http::Request<Bytes>) -> Option<(Effect, Codec)> {
        let mut call = Call::read(request, request.uri().path().strip_prefix(&self.base)?)?;
        let effect = self.faults.lock().iter_mut().find_map(|fault| fault.trigger(call.request.operation()));
        call.delivered = !matches!(effect, Some(Effect::Unreachable | Effect::Status(_)));
        let codec = call.codec;
        self.calls.lock().push(call);
        Some((effect?, codec))
    }

    async fn exchange(&self, request: http::Request<Bytes>) -> Result<http::Response<Body>, SendError> {
        let fault = self.log(&request);
        let mut disconnected = self.disconnector.0.subscribe();
        match fault {
            Some((Effect::Unreachable, _)) => return Err(SendError::NotSent("the test refused the connection".into())),
            Some((Effect::Status(status), _)) => {
                let mut response = http::Response::new(Empty::new().map_err(BoxError::from).boxed_unsync());
                *response.status_mut() = status;
                return Ok(response);
            }
            _ => {}
        }
        let response = tokio::select! {
            biased;
            _ = disconnected.changed() => return Err(SendError::Interrupted(BROKEN.into())),
            Ok(response) = self.router.clone().oneshot(request.map(axum::body::Body::from)) => response,
        };
        let limit = match fault {
            Some((Effect::LoseReply, _)) => return Err(SendError::Interrupted(BROKEN.into())),
            Some((Effect::CutAfter(events), codec)) => Some(EventLimit { left: events, codec }),
            _ => None,
        };
        let (head, body) = response.into_parts();
        let body =
            FaultyBody { body, disconnected, limit, events: VecDeque::new(), _disconnector: self.disconnector.clone() };
        Ok(http::Response::from_parts(head, body.boxed()))
    }
}

impl Http for Network {
    fn send(&self, request: http::Request<Bytes>) -> BoxFuture<'_, Result<http::Response<Body>, SendError>> {
        Box::pin(self.exchange(request))
    }
}

/// The body of a response, which a test can break at any time or after some events.
struct FaultyBody {
    body: axum::body::Body,
    disconnected: watch::Receiver<()>,
    limit: Option<EventLimit>,
    /// Events that the server has sent and that have yet to be counted against the limit.
    events: VecDeque<Bytes>,
    /// Keeps the channel open. Otherwise dropping the harness would count as a disconnection.
    _disconnector: Disconnector,
}

/// How many more events a stream delivers before it breaks.
#[derive(Clone, Copy)]
struct EventLimit {
    left: usize,
    /// Says where one event ends and the next begins.
    codec: Codec,
}

impl FaultyBody {
    /// The body for the client, which ends after its first error.
    fn boxed(self) -> Body {
        let frames = stream::unfold(Some(self), |body| async {
            let mut body = body?;
            match body.next_frame().await? {
                Ok(frame) => Some((Ok(frame), Some(body))),
                Err(error) => Some((Err(error), None)),
            }
        });
        StreamBody::new(frames).boxed_unsync()
    }

    async fn next_frame(&mut self) -> Option<Result<Frame<Bytes>, BoxError>> {
        loop {
            if let Some(limit) = &mut self.limit {
                if limit.left == 0 {
                    return Some(Err(BROKEN.into()));
                }
                if let Some(event) = self.events.pop_front() {
                    let is_sse_comment = event.starts_with(b":");
                    if !is_sse_comment {
                        limit.left -= 1;
                    }
                    return Some(Ok(Frame::data(event)));
                }
            }
            let frame = tokio::select! {
                biased;
                _ = self.disconnected.changed() => return Some(Err(BROKEN.into())),
                frame = self.body.frame() => frame?,
            };
            match (frame.map(Frame::into_data), self.limit) {
                (Ok(Ok(data)), Some(limit)) => self.events.extend(split_events(data, limit.codec)),
                (Ok(Ok(data)), None) => return Some(Ok(Frame::data(data))),
                (Ok(Err(trailers)), _) => return Some(Ok(trailers)),
                (Err(error), _) => return Some(Err(error.into())),
            }
        }
    }
}

/// Splits a frame into its events. The server may put several in one frame, but never part of one.
fn split_events(mut data: Bytes, codec: Codec) -> impl Iterator<Item = Bytes> {
    std::iter::from_fn(move || {
        if data.is_empty() {
            return None;
        }
        let length = match (codec, data.first_chunk::<5>()) {
            // A gRPC message starts with a byte of flags and its length in four bytes.
            (Codec::Grpc, Some([_, length @ ..])) => Some(5 + u32::from_be_bytes(*length) as usize),
            _ => data.windows(2).position(|pair| pair == b"\n\n").map(|end| end + 2),
        };
        Some(data.split_to(length.unwrap_or(usize::MAX).min(data.len())))
    })
}
