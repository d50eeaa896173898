//! What stands in for the sockets between a client and the server.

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
pub(crate) struct Cutter(watch::Sender<()>);

impl Cutter {
    pub fn cut(&self) {
        self.0.send_replace(());
    }
}

pub(crate) struct Network {
    pub router: Router,
    /// The path that the agent is mounted at, without a final slash.
    pub base: String,
    pub cutter: Cutter,
    pub faults: Mutex<Vec<Fault>>,
    pub calls: Mutex<Vec<Call>>,
}

impl Network {
    fn log(&self, request: &http::Request<Bytes>) -> Option<(Effect, Codec)> {
        let mut call = Call::read(request, request.uri().path().strip_prefix(&self.base)?)?;
        let effect = self.faults.lock().iter_mut().find_map(|fault| fault.strike(call.request.operation()));
        call.delivered = !matches!(effect, Some(Effect::Unreachable | Effect::Status(_)));
        let codec = call.codec;
        self.calls.lock().push(call);
        Some((effect?, codec))
    }

    async fn exchange(&self, request: http::Request<Bytes>) -> Result<http::Response<Body>, SendError> {
        let (fault, mut cut) = (self.log(&request), self.cutter.0.subscribe());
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
            _ = cut.changed() => return Err(SendError::Interrupted(BROKEN.into())),
            Ok(response) = self.router.clone().oneshot(request.map(axum::body::Body::from)) => response,
        };
        let allowance = match fault {
            Some((Effect::LoseReply, _)) => return Err(SendError::Interrupted(BROKEN.into())),
            Some((Effect::CutAfter(events), codec)) => Some((events, codec)),
            _ => None,
        };
        Ok(response.map(|body| {
            let line = Line { body, cut, allowance, ready: VecDeque::new(), _cutter: self.cutter.clone() };
            let frames = stream::unfold(Some(line), |line| async {
                let mut line = line?;
                let frame = line.next().await?;
                let line = frame.is_ok().then_some(line);
                Some((frame, line))
            });
            StreamBody::new(frames).boxed_unsync()
        }))
    }
}

impl Http for Network {
    fn send(&self, request: http::Request<Bytes>) -> BoxFuture<'_, Result<http::Response<Body>, SendError>> {
        Box::pin(self.exchange(request))
    }
}

/// A reply on its way.
struct Line {
    body: axum::body::Body,
    cut: watch::Receiver<()>,
    /// How many more events may pass, and how to tell them apart.
    allowance: Option<(usize, Codec)>,
    ready: VecDeque<Bytes>,
    /// Without a sender, `cut` would fire.
    _cutter: Cutter,
}

impl Line {
    async fn next(&mut self) -> Option<Result<Frame<Bytes>, BoxError>> {
        while self.ready.is_empty() && !matches!(self.allowance, Some((0, _))) {
            let frame = tokio::select! {
                biased;
                _ = self.cut.changed() => return Some(Err(BROKEN.into())),
                frame = self.body.frame() => frame?,
            };
            match (frame.map(Frame::into_data), self.allowance) {
                (Ok(Ok(data)), Some((_, codec))) => self.ready.extend(events(data, codec)),
                (Ok(Ok(data)), None) => return Some(Ok(Frame::data(data))),
                (Ok(Err(trailers)), _) => return Some(Ok(trailers)),
                (Err(error), _) => return Some(Err(error.into())),
            }
        }
        let Some((left @ 1.., _)) = &mut self.allowance else { return Some(Err(BROKEN.into())) };
        let event = self.ready.pop_front()?;
        *left -= usize::from(!event.starts_with(b":"));
        Some(Ok(Frame::data(event)))
    }
}

/// The server sends whole events, but several at a time.
fn events(mut data: Bytes, codec: Codec) -> impl Iterator<Item = Bytes> {
    std::iter::from_fn(move || {
        let length = match (codec, data.first_chunk::<5>()) {
            (Codec::Grpc, Some([_, length @ ..])) => Some(5 + u32::from_be_bytes(*length) as usize),
            _ => data.windows(2).position(|pair| pair == b"\n\n").map(|end| end + 2),
        };
        (!data.is_empty()).then(|| data.split_to(length.unwrap_or(usize::MAX).min(data.len())))
    })
}
