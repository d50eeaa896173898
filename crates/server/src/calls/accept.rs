//! Accepts a message: checks it and has it committed exactly once, as a new task or as the answer to a
//! paused one. Starting its run, or queueing it, is the scheduler's job.

use std::sync::Arc;

use a2ax_proto::{
    CancelTask, ErrorKind, Fields, Message, ProtocolError, SendMessage, Timestamp,
    approval::{AuditEntry, PAUSE_KEY},
};
use a2ax_store::{Appended, Cursor, Entry, IdempotencyKey, Input, Snapshot};

use super::{
    answer::{self, Checked},
    check, dedupe, end,
    follow::Follower,
    not_found, store_failure, strangers, webhooks,
};
use crate::{
    Call,
    host::{Decided, HostDecision, no_longer_waiting},
    run::Origin,
    scheduler::{self, Arrival},
    trace::{self, Wait},
};

/// A paused task's log can move without the task being answered: a run that waits in it may save a
/// checkpoint, or another server may take it over. An answer is then tried this many times more.
const ANSWER_RETRIES: usize = 3;

pub(super) enum Accepted {
    /// The message is committed, and the follower stands just after it.
    Now(Box<Follower>),
    /// An earlier copy of the message was committed, in the task with this id.
    Duplicate(Arc<str>),
    /// The message was a denial, which has canceled the task with this id.
    Canceled(Arc<str>),
}

pub(super) async fn accept(call: &Call, mut send: Box<SendMessage>) -> Result<Accepted, ProtocolError> {
    check::message(call, &send.message)?;
    strangers::drop_foreign_context(call, &mut send.message).await?;
    let key = dedupe::idempotency_key(call, &send);
    match (accept_with_retries(call, send, key).await, key) {
        // The first copy of a message may itself be why its duplicate is refused: it may hold the last
        // slot, or have finished the task. The duplicate must then get the first one's outcome.
        (Err(refusal), Some(key)) => {
            let first = call.core.store.find_duplicate(&call.scope, key).await.map_err(store_failure)?;
            first.map(Accepted::Duplicate).ok_or(refusal)
        }
        (accepted, _) => accepted,
    }
}

async fn accept_with_retries(
    call: &Call,
    send: Box<SendMessage>,
    key: Option<IdempotencyKey>,
) -> Result<Accepted, ProtocolError> {
    let retries = if send.message.task_id.is_some() { ANSWER_RETRIES } else { 0 };
    for _ in 0..retries {
        if let Some(accepted) = Box::pin(try_accept(call, send.clone(), key)).await? {
            return Ok(accepted);
        }
    }
    try_accept(call, send, key).await?.ok_or_else(|| unsupported("the task keeps changing; send again"))
}

/// `None` if the task changed between reading it and writing to it.
async fn try_accept(
    call: &Call,
    mut send: Box<SendMessage>,
    key: Option<IdempotencyKey>,
) -> Result<Option<Accepted>, ProtocolError> {
    send.message.metadata.remove(Decided::KEY);
    let context_id = send.message.context_id.as_deref();
    let ((before, cursor), audit) = match &send.message.task_id {
        Some(id) => {
            let (paused, cursor) = Box::pin(paused_task(call, id, context_id)).await?;
            match Box::pin(answer::check(call, &paused, &mut send.message)).await? {
                Checked::Send(audit) => ((paused, cursor), audit),
                Checked::Cancel(denial) => {
                    return Box::pin(deny(call, &paused, denial, key)).await.map(Some);
                }
            }
        }
        None if send.message.metadata.get(PAUSE_KEY).is_some() => {
            return Err(ProtocolError::invalid_params("the message names a pause but no task; give message.taskId"));
        }
        None => (new_task(call, context_id), None),
    };
    // Agno's reply is made from the caller's messages, however far back they are.
    let history_length = if call.is_from_agno { None } else { send.configuration.history_length };
    let snapshot = before.copy_recent(history_length);
    let mut follower = Follower::new(&call.core, &call.reader, snapshot, cursor);
    let wait = Wait::of(&before);
    let (appended, entries) = scheduler::arrive(call, arrival_of(call, *send, before, key, audit)?).await?;
    match appended {
        Appended::Committed { seq, .. } => {
            if let Some(wait) = wait {
                wait.record_end(call);
            }
            for entry in entries.iter() {
                follower.snapshot.apply(entry.clone());
            }
            follower.cursor.skip_to(seq);
            Ok(Some(Accepted::Now(follower)))
        }
        Appended::Duplicate(first) => Ok(Some(Accepted::Duplicate(first))),
        Appended::Conflict => Ok(None),
    }
}

/// Cancels the task, unless the message is a duplicate of the answer to an earlier question.
async fn deny(
    call: &Call,
    paused: &Snapshot,
    denial: Box<HostDecision>,
    key: Option<IdempotencyKey>,
) -> Result<Accepted, ProtocolError> {
    if let Some(key) = key
        && let Some(first) = call.core.store.find_duplicate(&call.scope, key).await.map_err(store_failure)?
    {
        return Ok(Accepted::Duplicate(first));
    }
    let cancel = CancelTask { id: paused.task.id.clone(), metadata: Fields::default() };
    let canceled = end::end_task(call, cancel, Some(denial)).await?;
    Ok(Accepted::Canceled(canceled.id.into()))
}

fn new_task(call: &Call, context_id: Option<&str>) -> (Arc<Snapshot>, Cursor) {
    let id = time_ordered_id();
    let context_id = context_id.map_or_else(time_ordered_id, str::to_owned);
    let cursor = Cursor::new(call.core.store.clone(), &call.scope.task(&*id), 0);
    (Arc::new(Snapshot::new(id, context_id)), cursor)
}

/// The task that a message answers, if it can take an answer now.
async fn paused_task(
    call: &Call,
    id: &str,
    context_id: Option<&str>,
) -> Result<(Arc<Snapshot>, Cursor), ProtocolError> {
    let opened = call.reader.open(&call.scope.task(id)).await;
    let (snapshot, cursor) = opened.map_err(|error| store_failure(error).with_nothing_ran())?.ok_or_else(not_found)?;
    let state = snapshot.task.status.state;
    if !snapshot.is_visible() {
        Err(not_found())
    } else if call.decision.is_some() && (snapshot.is_undecided() || !state.is_paused()) {
        Err(no_longer_waiting())
    } else if context_id.is_some_and(|given| given != snapshot.task.context_id) {
        Err(ProtocolError::invalid_params("message.contextId is not that of the task; leave it out"))
    } else if state.is_terminal() {
        Err(unsupported(format!("the task is {state}; leave out taskId to start a new one in its context")))
    } else if snapshot.is_undecided() || !state.is_paused() {
        Err(unsupported("the task is being worked on and takes a message only when it pauses"))
    } else {
        Ok((snapshot, cursor))
    }
}

fn arrival_of(
    call: &Call,
    send: SendMessage,
    before: Arc<Snapshot>,
    key: Option<IdempotencyKey>,
    audit: Option<Box<AuditEntry>>,
) -> Result<Arrival, ProtocolError> {
    let task = &before.task;
    let is_answer = send.message.task_id.is_some();
    let opens_context = !is_answer && send.message.context_id.is_none();
    let webhook = match send.configuration.push {
        Some(config) => Some(Box::new(webhooks::checked(call, config, &task.id, || task.id.clone())?)),
        None => None,
    };
    let input = Arc::new(Input {
        message: Message { task_id: Some(task.id.clone()), context_id: Some(task.context_id.clone()), ..send.message },
        metadata: send.metadata,
        accepted_output_modes: send.configuration.accepted_output_modes,
        extensions: call.extensions.clone(),
        extra: send.extra,
        received: is_answer.then(Timestamp::now),
        trace: trace::context_for_message(call, &before),
    });
    let input_bytes = Entry::Input(input.clone()).size();
    if before.size + input_bytes > call.limits().task_bytes {
        return Err(check::too_large("bytes for one task", call.limits().task_bytes));
    }
    let origin = Origin::Message { opens_context, trace_headers: call.trace_headers.clone() };
    Ok(Arrival { input, input_bytes, before, origin, key, webhook, audit })
}

fn unsupported(why: impl Into<String>) -> ProtocolError {
    ProtocolError::new(ErrorKind::UnsupportedOperation, why)
}

/// A version 7 UUID. It starts with the time, so that a store's indexes grow at their ends.
///
/// `Uuid::now_v7` would take a process-wide lock and spend 42 bits on a counter, which makes the ids
/// of one millisecond guessable from each other. On an open server an id is all that guards a task,
/// so all 74 bits after the time are random here.
fn time_ordered_id() -> String {
    let random = uuid::Uuid::new_v4().into_bytes();
    // Bytes 6 and 8 of a version 4 UUID are partly fixed.
    let random = [0, 1, 2, 3, 4, 5, 10, 11, 12, 13].map(|at| random[at]);
    let id = uuid::Builder::from_unix_timestamp_millis(Timestamp::now().as_millisecond().unsigned_abs(), &random);
    id.into_uuid().hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()).to_owned()
}
