//! Reads A2A events from a stream of server-sent events (SSE).

use std::{collections::VecDeque, num::NonZeroUsize};

use a2ax_proto::{
    Event, Operation,
    codec::{Codec, EventReader},
};
use bytes::Bytes;
use futures_util::{Stream, stream};
use sse_core::{SseDecoder, SseEvent};

use super::exchange::{check_size, unreadable};
use crate::{Error, Limits, net::Incoming};

/// VoltAgent's a2a-server 2.0 puts this before each event's JSON, as RFC 7464 does outside SSE.
const RECORD_SEPARATOR: char = '\u{1e}';

pub(super) fn events(reply: Incoming, codec: Codec, limits: Limits) -> impl Stream<Item = Result<Event, Error>> {
    let limit = limits.for_reply_to(Operation::SubscribeToTask);
    let decoder = SseDecoder::with_limit(NonZeroUsize::new(limit).unwrap_or(NonZeroUsize::MIN));
    let events = Box::new(Events {
        data: DataReader { reply, decoder, unread: Bytes::new(), ended: false, limit },
        reader: EventReader::new(codec, limits.reply_bounds()),
        ready: VecDeque::new(),
        limits,
    });
    stream::try_unfold(events, |mut events| async { Ok(events.next().await?.map(|event| (event, events))) })
}

struct Events {
    data: DataReader,
    reader: EventReader,
    /// Used only when the reader has added an event of its own.
    ready: VecDeque<Event>,
    limits: Limits,
}

impl Events {
    async fn next(&mut self) -> Result<Option<Event>, Error> {
        if let Some(event) = self.ready.pop_front() {
            return Ok(Some(event));
        }
        let Some(data) = self.data.next().await? else {
            self.ready.extend(self.reader.finish());
            return Ok(self.ready.pop_front());
        };
        let data = data.as_bytes();
        let (before, event) = self.reader.read(data).map_err(|error| unreadable(data, error))?;
        check_size(&event, data, self.limits)?;
        if before.is_empty() {
            return Ok(Some(event));
        }
        self.ready.extend(before);
        self.ready.push_back(event);
        Ok(self.ready.pop_front())
    }
}

/// Gives the data of each event, up to `limit` bytes apiece.
struct DataReader {
    reply: Incoming,
    decoder: SseDecoder,
    unread: Bytes,
    ended: bool,
    limit: usize,
}

impl DataReader {
    async fn next(&mut self) -> Result<Option<String>, Error> {
        loop {
            match self.decoder.next(&mut self.unread) {
                Some(Err(_)) => return Err(Error::TooLarge { what: "an event", limit: self.limit }),
                Some(Ok(SseEvent::Message(mut event))) => {
                    if event.data.starts_with(RECORD_SEPARATOR) {
                        event.data.remove(0);
                    }
                    if is_filler(&event) {
                        continue;
                    }
                    // The body ended inside this event. It counts only if its JSON is whole.
                    if self.ended && !is_json_object(&event.data) {
                        return Err(self.reply.interrupted("the stream ended inside an event"));
                    }
                    // What only starts like JSON may be a chunk, so it is an error and is not skipped.
                    if is_a2a_name(&event.event) || event.data.trim_start().starts_with('{') {
                        return Ok(Some(event.data));
                    }
                }
                Some(Ok(_)) => {}
                None if self.ended => return Ok(None),
                None => {
                    // Even an empty slice keeps its whole buffer alive.
                    self.unread = Bytes::new();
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

/// Whether an event of this name must hold A2A, so that it is an error if it cannot be read.
/// Under another name, what is not a JSON object is meant for some other reader.
fn is_a2a_name(name: &str) -> bool {
    const NAMES: [&str; 7] = [
        "message",
        "error",
        "task",
        "status-update",
        "artifact-update",
        "TaskStatusUpdateEvent",
        "TaskArtifactUpdateEvent",
    ];
    NAMES.iter().any(|known| known.eq_ignore_ascii_case(name))
}

fn is_json_object(data: &str) -> bool {
    data.trim_start().starts_with('{') && serde_json::from_str::<serde::de::IgnoredAny>(data).is_ok()
}
