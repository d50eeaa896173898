//! gRPC replies: frames, then a status.

use a2ax_proto::{
    Event,
    codec::{
        Heartbeat,
        grpc::{self, BadFrame},
    },
};
use bytes::{Bytes, BytesMut};
use futures_util::{Stream, TryStreamExt, future, stream};

use crate::{Error, net::Incoming};

const LARGE_FRAME_BYTES: usize = 256 << 10;

pub(super) struct Frames {
    reply: Incoming,
    buffer: BytesMut,
    limit: usize,
}

impl Frames {
    pub fn new(reply: Incoming, limit: usize) -> Result<Self, Error> {
        grpc::decode_status(&reply.headers).unwrap_or(Ok(())).map_err(Error::Refused)?;
        if !reply.has_media_type(grpc::CONTENT_TYPE) {
            return Err(Error::unexpected("it is not gRPC"));
        }
        Ok(Self { reply, buffer: BytesMut::new(), limit })
    }

    /// The frame of a call that does not stream, once the status has confirmed it.
    pub async fn only(mut self) -> Result<Bytes, Error> {
        match (self.next().await?, self.next().await?) {
            (Some(content), None) => Ok(content),
            _ => Err(Error::unexpected("it does not hold exactly one gRPC message")),
        }
    }

    pub fn into_stream(self) -> impl Stream<Item = Result<Bytes, Error>> {
        stream::try_unfold(self, |mut frames| async { Ok(frames.next().await?.map(|content| (content, frames))) })
    }

    async fn next(&mut self) -> Result<Option<Bytes>, Error> {
        loop {
            match grpc::take_frame(&mut self.buffer, self.limit) {
                Ok(Some(content)) => {
                    if content.len() > LARGE_FRAME_BYTES {
                        // The rest would keep the frame's memory for as long as the stream lasts.
                        self.buffer = BytesMut::from(&self.buffer[..]);
                    }
                    return Ok(Some(content));
                }
                Ok(None) => {}
                Err(BadFrame::TooLarge) => return Err(Error::TooLarge { what: "the reply", limit: self.limit }),
                Err(bad) => return Err(Error::unexpected(&bad.to_string())),
            }
            let Some(chunk) = self.reply.chunk().await? else {
                return match grpc::decode_status(&self.reply.headers) {
                    Some(Err(error)) => Err(Error::Refused(error)),
                    Some(Ok(())) if self.buffer.is_empty() => Ok(None),
                    _ => Err(self.reply.interrupted("the gRPC call ended without a status")),
                };
            };
            self.buffer.extend_from_slice(&chunk);
        }
    }
}

pub(super) fn without_heartbeats(
    events: impl Stream<Item = Result<Event, Error>>,
) -> impl Stream<Item = Result<Event, Error>> {
    let mut heartbeat = Heartbeat::default();
    events.try_filter(move |event| {
        let is_news = heartbeat.event() != Some(event);
        heartbeat.follow(event);
        future::ready(is_news)
    })
}
