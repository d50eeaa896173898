//! Gives a completion to its caller, whole or as server-sent events.

use std::{convert::Infallible, time::Duration};

use a2ax_proto::{Bytes, Task, reading::Tokens};
use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use http::{HeaderValue, header};
use tokio::time::timeout;

use super::{
    completion::{Completion, Progress},
    reply::Delta,
    wire::{Envelope, JSON},
};

const HEARTBEAT: Duration = Duration::from_secs(15);
/// How many events that are at hand share one write.
const EVENTS_PER_WRITE: usize = 256;

const EVENT_STREAM: [(header::HeaderName, &str); 3] = [
    (header::CONTENT_TYPE, "text/event-stream"),
    (header::CACHE_CONTROL, "no-store"),
    (header::HeaderName::from_static("x-accel-buffering"), "no"),
];

/// How a request wants its reply.
pub(super) struct Responder {
    pub envelope: Envelope,
    pub stream: bool,
    pub include_usage: bool,
}

impl Responder {
    /// For a reply that no agent had a part in.
    pub fn text(self, content: String) -> Response {
        let whole = Delta { content, ..Delta::default() };
        if !self.stream {
            return (JSON, self.envelope.completion(&whole, Tokens::default())).into_response();
        }
        let mut out = Vec::new();
        self.envelope.write_opening(&mut out);
        self.envelope.write_delta(&whole, &mut out);
        self.envelope.write_ending(self.include_usage.then(Tokens::default), &mut out);
        (EVENT_STREAM, out).into_response()
    }

    pub async fn completion(self, completion: Box<Completion>) -> Response {
        let Task { id, context_id, .. } = completion.reply.task();
        let ids = [("x-a2a-task-id", id), ("x-a2a-context-id", context_id)];
        let ids = ids.map(|(name, id)| (name, HeaderValue::from_str(id).ok().filter(|id| !id.is_empty())));
        let mut response = if self.stream { self.streamed(completion) } else { self.whole(completion).await };
        for (name, id) in ids {
            if let Some(id) = id {
                response.headers_mut().insert(name, id);
            }
        }
        response
    }

    async fn whole(self, mut completion: Box<Completion>) -> Response {
        loop {
            match completion.advance().await {
                Ok(Progress::Going) => {}
                Ok(Progress::Finished) => break,
                Err(error) => return error.into_response(),
            }
        }
        let body = self.envelope.completion(&completion.reply.take(), completion.reply.tokens());
        (JSON, completion.reader.hand_over(body)).into_response()
    }

    fn streamed(self, completion: Box<Completion>) -> Response {
        let mut opening = Vec::new();
        self.envelope.write_opening(&mut opening);
        let rest = stream::unfold(Some((self, completion)), async |going| {
            let (responder, mut completion) = going?;
            let mut out = Vec::new();
            let progress = responder.write_next(&mut completion, &mut out).await;
            Some((out, (progress == Progress::Going).then_some((responder, completion))))
        });
        let writes = stream::iter([opening]).chain(rest).ready_chunks(EVENTS_PER_WRITE).map(|all| all.concat()).boxed();
        // Waiting for `next` can be given up without loss, since the stream keeps the work that is under way.
        let with_heartbeats = stream::unfold(writes, async |mut writes| {
            let write = timeout(HEARTBEAT, writes.next()).await.unwrap_or_else(|_| Some(b": ping\n\n".to_vec()))?;
            Some((Ok::<_, Infallible>(Bytes::from(write)), writes))
        });
        (EVENT_STREAM, Body::from_stream(with_heartbeats)).into_response()
    }

    /// Waits until there is something to write.
    async fn write_next(&self, completion: &mut Completion, out: &mut Vec<u8>) -> Progress {
        self.envelope.write_delta(&completion.reply.take(), out);
        while out.is_empty() {
            let progress = completion.advance().await;
            self.envelope.write_delta(&completion.reply.take(), out);
            match progress {
                Ok(Progress::Going) => continue,
                Ok(Progress::Finished) => {
                    self.envelope.write_ending(self.include_usage.then(|| completion.reply.tokens()), out);
                }
                Err(error) => error.write_event(out),
            }
            return Progress::Finished;
        }
        Progress::Going
    }
}
