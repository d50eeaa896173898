//! Server-sent events.

use std::num::NonZeroUsize;

use bytes::Bytes;
use futures_util::{Stream, stream};
use sse_core::{SseDecoder, SseEvent};

use crate::{Error, net::Incoming};

/// The data of each event, up to `limit` bytes apiece.
pub(super) fn data(reply: Incoming, limit: usize) -> impl Stream<Item = Result<String, Error>> {
    let decoder = SseDecoder::with_limit(NonZeroUsize::new(limit).unwrap_or(NonZeroUsize::MIN));
    let reader = Reader { reply, decoder, unread: Bytes::new(), ended: false, limit };
    stream::try_unfold(reader, |mut reader| async { Ok(reader.next().await?.map(|data| (data, reader))) })
}

struct Reader {
    reply: Incoming,
    decoder: SseDecoder,
    unread: Bytes,
    ended: bool,
    limit: usize,
}

impl Reader {
    async fn next(&mut self) -> Result<Option<String>, Error> {
        loop {
            match self.decoder.next(&mut self.unread) {
                Some(Err(_)) => return Err(Error::TooLarge { what: "an event", limit: self.limit }),
                Some(Ok(SseEvent::Message(event))) if !is_filler(&event) => {
                    // The body ended inside this event. It counts only if its JSON is whole.
                    if self.ended && serde_json::from_str::<serde::de::IgnoredAny>(&event.data).is_err() {
                        return Err(self.reply.interrupted("the stream ended inside an event"));
                    }
                    return Ok(Some(event.data));
                }
                Some(Ok(_)) => {}
                None if self.ended => return Ok(None),
                None => {
                    let chunk = self.reply.chunk().await?;
                    self.ended = chunk.is_none();
                    self.unread = chunk.unwrap_or(Bytes::from_static(b"\n\n\n"));
                }
            }
        }
    }
}

fn is_filler(event: &sse_core::MessageEvent) -> bool {
    matches!(&*event.event, "ping" | "heartbeat" | "keepalive" | "keep-alive")
        || matches!(event.data.trim(), "" | "[DONE]")
}
