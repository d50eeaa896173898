//! The two operations that send a message, and the shape in which each kind of client gets its reply.

use std::future::ready;

use a2ax_proto::{ErrorKind, Event, Message, ProtocolError, Reply, Response, SendMessage, Version};
use a2ax_store::Entry;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{
    accept::{Accepted, accept},
    adk::{WholeText, is_from_adk},
    agno,
    appends::{Appends, is_from_ag2},
    follow::{Follower, Until, accepted_without_memory, drop_repeated_message},
    held_back::HeldBack,
};
use crate::Call;

pub(super) async fn blocking(call: &mut Call, send: Box<SendMessage>) -> Result<Reply<ProtocolError>, ProtocolError> {
    let history_length = send.configuration.history_length;
    let wait = !send.configuration.return_immediately;
    // ADK, and Mastra's client, which speaks 0.3 by default, put a line break between parts.
    let needs_whole_text = call.version == Version::V0_3 || is_from_adk(&send.message);
    let _subscription = if wait { Some(call.core.quotas.subscribe(call.reader.holder())?) } else { None };
    let (mut follower, reply) = deliver(call, send).await?;
    if let Some(message) = reply {
        return Ok(Reply::Single(Response::Message(*message)));
    }
    if needs_whole_text {
        follower.join_text();
    }
    if wait {
        let waited = follower.until(|snapshot| snapshot.task.status.state.is_settled()).await;
        // Another server goes on with the message. An error would have it sent again, so the caller gets its task.
        let is_left = call.core.lifecycle.closed.is_cancelled() && call.core.store.outlives_the_process();
        if !is_left {
            waited?;
        }
    }
    follower.complete().await?;
    if needs_whole_text {
        drop_repeated_message(&mut follower.snapshot.task.status);
    }
    if call.is_from_agno {
        agno::put_answer_in_history(&mut follower.snapshot.task);
    }
    follower.snapshot.task.trim_history(history_length);
    Ok(Reply::Single(Response::Task(follower.snapshot.task)))
}

pub(super) async fn streaming(call: &mut Call, send: Box<SendMessage>) -> Result<Reply<ProtocolError>, ProtocolError> {
    let until = if call.version.features().streams_end_at_pauses { Until::Settled } else { Until::RunEnds };
    let history_length = send.configuration.history_length;
    let needs_whole_text = is_from_adk(&send.message);
    let adds_every_chunk = call.is_from_agno || (call.version == Version::V1_0 && is_from_ag2(&send));
    let subscription = call.core.quotas.subscribe(call.reader.holder())?;
    let (mut follower, reply) = deliver(call, send).await?;
    follower.complete().await?;
    follower.snapshot.task.trim_history(history_length);
    let only = match reply {
        Some(message) => Event::Message(*message),
        None if until.reached(follower.snapshot.task.status.state, follower.snapshot.is_waiting()) => {
            Event::Task(follower.snapshot.task)
        }
        None if needs_whole_text => {
            let task = follower.cursor.task().clone();
            let mut whole_text = WholeText::default();
            let memory = call.core.reader(call.reader.holder().clone());
            let adapt = move |event| {
                let events = whole_text.adapt(event);
                let has_room = memory.try_keep(whole_text.kept_bytes);
                ready(if has_room { Ok(stream::iter(events).map(Ok)) } else { Err(accepted_without_memory(&task)) })
            };
            return Ok(Reply::Stream(follower.into_stream(until, subscription).and_then(adapt).try_flatten().boxed()));
        }
        None if adds_every_chunk && call.hosted.options.attempts > 1 => {
            let task = follower.cursor.task().clone();
            let mut held_back = HeldBack::default();
            let memory = call.core.reader(call.reader.holder().clone());
            let adapt = move |event| {
                let events = held_back.adapt(event);
                let has_room = memory.try_keep(held_back.kept_bytes);
                ready(if has_room { Ok(stream::iter(events).map(Ok)) } else { Err(accepted_without_memory(&task)) })
            };
            return Ok(Reply::Stream(follower.into_stream(until, subscription).and_then(adapt).try_flatten().boxed()));
        }
        None if adds_every_chunk => {
            let mut appends = Appends::default();
            return Ok(Reply::Stream(
                follower.into_stream(until, subscription).map_ok(move |event| appends.adapt(event)).boxed(),
            ));
        }
        None => return Ok(Reply::Stream(follower.into_stream(until, subscription))),
    };
    Ok(Reply::Stream(stream::iter([Ok(only)]).boxed()))
}

/// Accepts the message, and follows its task until the agent has taken it, refused it or replied
/// directly. The second value is the direct reply.
async fn deliver(
    call: &mut Call,
    send: Box<SendMessage>,
) -> Result<(Box<Follower>, Option<Box<Message>>), ProtocolError> {
    let message_id = send.message.message_id.clone();
    let accepted = accept(call, send).await?;
    call.body_memory = Default::default();
    let mut follower = match accepted {
        Accepted::Now(follower) => follower,
        Accepted::Duplicate(id) | Accepted::Canceled(id) => {
            Box::pin(Follower::open_accepted(&call.core, &call.reader, &call.scope.task(id)))
                .await
                .map_err(unless_removed)?
        }
    };
    if let Err(error) = follower.until(|snapshot| !snapshot.is_undecided()).await {
        return Err(unless_erased(error, follower.cursor.refusal()));
    }
    // A duplicate may find that the task has gone on to a later message, whose verdict is not its own.
    let is_latest = follower.snapshot.input.as_ref().is_some_and(|input| input.message.message_id == message_id);
    // A direct reply's log has one message, whose id a duplicate under a route's own key does not share.
    if !is_latest && follower.snapshot.is_visible() {
        return Ok((follower, None));
    }
    if let Some(Entry::Replied(_)) = follower.snapshot.verdict() {
        follower.complete().await?;
    }
    match follower.snapshot.take_verdict() {
        Some(Entry::Refused(refusal)) => Err(refusal),
        Some(Entry::Replied(message)) => Ok((follower, Some(Box::new(message)))),
        _ => Ok((follower, None)),
    }
}

/// An idempotency key outlives its task, so that retention never lets a message run twice.
fn unless_removed(error: ProtocolError) -> ProtocolError {
    if error.kind != ErrorKind::TaskNotFound {
        return error;
    }
    let why = "this message was sent before, and its task is no longer kept; give it a new id to run it again";
    ProtocolError::new(ErrorKind::TaskNotFound, why)
}

/// A refusal erases a new task's log, so a reader who is behind finds no task. Only the server that
/// wrote the refusal knows what it was.
fn unless_erased(error: ProtocolError, refusal: Option<ProtocolError>) -> ProtocolError {
    if error.kind != ErrorKind::TaskNotFound {
        return error;
    }
    let why = "the message was refused, or it has run and its task is no longer kept";
    refusal.unwrap_or_else(|| ProtocolError::new(ErrorKind::Unavailable, why))
}
