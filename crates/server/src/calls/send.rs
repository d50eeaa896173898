//! Sending a message: a new task, an answer to a paused one, or a repeat of either.

use std::sync::Arc;

use a2ax_proto::{
    ErrorKind, Event, Message, ProtocolError, Reply, Response, SHORTEST_UNIQUE_ID, SendMessage, TaskState, Timestamp,
    Version,
};
use a2ax_store::{Append, Appended, Cursor, Dedupe, Entry, Expect, IdempotencyKey, Input, Lease, Snapshot};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::oneshot;

use super::{
    Call,
    adk::{WholeText, is_from_adk},
    agno,
    appends::{Appends, is_from_ag2},
    ask_agent, check, dedupe,
    follow::{Follower, Until, drop_repeated_message},
    not_found, shutting_down, store_failure, webhooks,
};
use crate::{
    Answer,
    background::ago,
    outcome::status,
    run::{driver::Start, stamped},
};

const ANSWER_RETRIES: usize = 3;

pub(super) async fn blocking(call: &mut Call, send: Box<SendMessage>) -> Result<Reply<ProtocolError>, ProtocolError> {
    let (history_length, wait) = (send.configuration.history_length, !send.configuration.return_immediately);
    // ADK, and Mastra's client, which speaks 0.3 by default, put a line break between parts.
    let needs_whole_text = call.version == Version::V0_3 || is_from_adk(&send.message);
    let (mut follower, reply) = deliver(call, send).await?;
    if let Some(message) = reply {
        return Ok(Reply::Single(Response::Message(*message)));
    }
    if wait && needs_whole_text {
        follower.until_settled_joining_text().await?;
    } else if wait {
        follower.until(|snapshot| snapshot.task.status.state.is_settled()).await?;
    }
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
    let until = if call.version == Version::V0_3 { Until::Settled } else { Until::RunEnds };
    let history_length = send.configuration.history_length;
    let needs_whole_text = is_from_adk(&send.message);
    let adds_every_chunk = call.is_from_agno || (call.version == Version::V1_0 && is_from_ag2(&send));
    let (mut follower, reply) = deliver(call, send).await?;
    follower.snapshot.task.trim_history(history_length);
    let only = match reply {
        Some(message) => Event::Message(*message),
        None if until.reached(follower.snapshot.task.status.state, follower.snapshot.waiting) => {
            Event::Task(follower.snapshot.task)
        }
        None if needs_whole_text => {
            let mut whole_text = WholeText::default();
            let adapted =
                follower.into_stream(until).map_ok(move |event| stream::iter(whole_text.adapt(event)).map(Ok));
            return Ok(Reply::Stream(adapted.try_flatten().boxed()));
        }
        None if adds_every_chunk => {
            let mut appends = Appends::default();
            return Ok(Reply::Stream(follower.into_stream(until).map_ok(move |event| appends.adapt(event)).boxed()));
        }
        None => return Ok(Reply::Stream(follower.into_stream(until))),
    };
    Ok(Reply::Stream(stream::iter([Ok(only)]).boxed()))
}

/// Gets the message to its agent exactly once, and follows the task until the agent has taken the
/// message or given a direct reply.
async fn deliver(
    call: &mut Call,
    send: Box<SendMessage>,
) -> Result<(Box<Follower>, Option<Box<Message>>), ProtocolError> {
    check::message(call, &send.message)?;
    let key = |window| IdempotencyKey { digest: dedupe::digest(&call.scope, &send), since: ago(window) };
    let is_theirs =
        !call.shared || send.message.task_id.is_some() || send.message.message_id.len() >= SHORTEST_UNIQUE_ID;
    let (repeat, message_id) =
        (call.core.dedupe_window.filter(|_| is_theirs).map(key), send.message.message_id.clone());
    let begun = match (begin(call, send, repeat).await, repeat) {
        // What turns a message away, such as a limit or a finished task, may be its first copy's doing.
        (Err(refusal), Some(repeat)) => Begun::Before(
            call.core.store.find_duplicate(&call.scope, repeat).await.map_err(store_failure)?.ok_or(refusal)?,
        ),
        (begun, _) => begun?,
    };
    call.share = None;
    let mut follower = match begun {
        Begun::Now(follower) => follower,
        Begun::Before(id) => Box::pin(Follower::open(&call.core, &call.scope.task(id))).await?,
    };
    follower.until(|snapshot| !snapshot.undecided).await?;
    let is_about_this = follower.snapshot.input.as_ref().is_some_and(|input| input.message.message_id == message_id);
    match follower.snapshot.verdict.take().filter(|_| is_about_this).map(|verdict| *verdict) {
        Some(Entry::Refused(refusal)) => Err(refusal),
        Some(Entry::Replied(message)) => Ok((follower, Some(Box::new(message)))),
        _ => Ok((follower, None)),
    }
}

enum Begun {
    Now(Box<Follower>),
    /// By an earlier copy of the message, in the task with this id.
    Before(Arc<str>),
}

async fn begin(call: &Call, send: Box<SendMessage>, repeat: Option<IdempotencyKey>) -> Result<Begun, ProtocolError> {
    // A paused task's log can move without the task being answered: a run that waits in it may
    // save a checkpoint, or another server take it over.
    for _ in 0..if send.message.task_id.is_some() { ANSWER_RETRIES } else { 0 } {
        if let Some(begun) = Box::pin(try_begin(call, send.clone(), repeat)).await? {
            return Ok(begun);
        }
    }
    try_begin(call, send, repeat).await?.ok_or_else(|| unsupported("the task keeps changing; send again".into()))
}

/// `None` if the task changed between reading it and writing to it.
async fn try_begin(
    call: &Call,
    mut send: Box<SendMessage>,
    repeat: Option<IdempotencyKey>,
) -> Result<Option<Begun>, ProtocolError> {
    let core = &call.core;
    let opens_context = send.message.task_id.is_none() && send.message.context_id.is_none();
    let (mut follower, expect) = match &send.message.task_id {
        Some(id) => Box::pin(paused_task(call, id, send.message.context_id.as_deref())).await?,
        None => {
            let (id, context_id) = (ordered_id(), send.message.context_id.take().unwrap_or_else(ordered_id));
            let cursor = Cursor::new(core.store.clone(), &call.scope.task(&*id), 0);
            let follower = Box::new(Follower { core: core.clone(), snapshot: Snapshot::new(id, &context_id), cursor });
            (follower, Expect::New { context_id })
        }
    };
    let before = follower.snapshot.clone();
    let (key, task) = (call.scope.task(&*before.task.id), &before.task);
    let answer = Answer { task, message: &send.message, caller: &call.caller, values: &call.values };
    let audit = match before.is_visible() {
        true => Box::pin(ask_agent(call.hosted.agent.admit(answer))).await?.map(Box::new),
        false => None,
    };
    let webhook = send.configuration.push.map(|config| webhooks::checked(call, config, &task.id, || task.id.clone()));
    let webhook = webhook.transpose()?.map(Box::new);
    let input = Arc::new(Input {
        message: Message { task_id: Some(task.id.clone()), context_id: Some(task.context_id.clone()), ..send.message },
        metadata: send.metadata,
        accepted_output_modes: send.configuration.accepted_output_modes,
        extensions: call.extensions.clone(),
        extra: send.extra,
    });
    let working = || stamped(Entry::Status(status(TaskState::Working, None)), &task.id, &task.context_id);
    let entries: Arc<[Entry]> = match call.hosted.options.replies {
        true => [Entry::Input(input.clone())].into(),
        false => [Entry::Input(input.clone()), working()].into(),
    };
    if before.size + entries[0].size() > core.limits.task_bytes {
        return Err(check::too_large("bytes for one task", core.limits.task_bytes));
    }
    if core.lifecycle.closing.is_cancelled() {
        return Err(shutting_down());
    }

    let slot = core.quotas.run(&core.limits, &call.hosted, &call.caller, repeat.map(|repeat| repeat.digest))?;
    let first = Append::new(key.clone(), expect, entries.clone(), Lease::Hold);
    let first = Append { repeat: repeat.map(Dedupe::Remember), webhook, audit, ..first };
    let (hosted, caller, trace) = (call.hosted.clone(), call.caller.clone(), call.trace.clone());
    let start =
        Start { core: core.clone(), hosted, key, caller, input, before, resumed: false, opens_context, trace, slot };
    // Even the first commit happens apart from the request: a caller who hangs up during it would
    // otherwise leave a task that nobody works on.
    let (report, reported) = oneshot::channel();
    core.lifecycle.runs.spawn(start.drive(first, |result| drop(report.send(result))));
    match reported.await.map_err(|_| shutting_down())?.map_err(store_failure)? {
        Appended::Committed { seq, .. } => {
            entries.iter().for_each(|entry| follower.snapshot.apply(entry.clone()));
            follower.cursor.skip_to(seq);
            Ok(Some(Begun::Now(follower)))
        }
        Appended::Duplicate(first) => Ok(Some(Begun::Before(first))),
        Appended::Conflict => Ok(None),
    }
}

async fn paused_task(
    call: &Call,
    id: &str,
    context_id: Option<&str>,
) -> Result<(Box<Follower>, Expect), ProtocolError> {
    let follower = Follower::open(&call.core, &call.scope.task(id)).await?;
    let Snapshot { task, undecided, seq, .. } = &follower.snapshot;
    let (state, expect) = (task.status.state, Expect::At(*seq));
    if !follower.snapshot.is_visible() {
        Err(not_found())
    } else if context_id.is_some_and(|given| given != task.context_id) {
        Err(ProtocolError::invalid_params("message.contextId is not that of the task; leave it out"))
    } else if state.is_terminal() {
        Err(unsupported(format!("the task is {state}; leave out taskId to start a new one in its context")))
    } else if *undecided || !state.is_paused() {
        Err(unsupported("the task is being worked on and takes a message only when it pauses".into()))
    } else {
        Ok((follower, expect))
    }
}

fn unsupported(why: String) -> ProtocolError {
    ProtocolError::new(ErrorKind::UnsupportedOperation, why)
}

/// A UUID that starts with the time, so that a store's indexes grow at their ends. Its other 74
/// bits are random.
fn ordered_id() -> String {
    let random = uuid::Uuid::new_v4().into_bytes();
    // Bytes 6 and 8 of a version 4 UUID are partly fixed.
    let random = [0, 1, 2, 3, 4, 5, 10, 11, 12, 13].map(|at| random[at]);
    let id = uuid::Builder::from_unix_timestamp_millis(Timestamp::now().as_millisecond().unsigned_abs(), &random);
    id.into_uuid().hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()).to_owned()
}
