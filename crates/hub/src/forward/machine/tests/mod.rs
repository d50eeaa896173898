//! Tables of the transitions, and what they are built from.

/// Checks the state that each input leads to.
macro_rules! table {
    ($transition:expr; $($input:expr => $expected:pat $(if $condition:expr)?,)+) => {$(
        let state = $transition($input);
        let is_expected = matches!(&state, $expected $(if $condition)?);
        assert!(is_expected, "{} led to {state:?}", stringify!($input));
    )+};
}

mod delivery;
mod follower;

use std::{io, sync::Arc, time::Duration};

use a2ax_client::Error;
use a2ax_proto::{ErrorKind, Event, Message, ProtocolError, StatusUpdate, Task, TaskState, TaskStatus, Timestamp};
use tokio::time::Instant;

use super::{Attempt, InputStatus, RunFacts, UpstreamSend};
use crate::forward::checkpoint::{SentMessage, UpstreamCheckpoint};

const SECOND: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(600);
/// The turn of an answer: its task holds the first message and the question.
const ANSWER_TURN: usize = 2;

/// The hub's task before its first status.
fn new_task() -> Task {
    Task { id: "ours".into(), ..Task::default() }
}

/// The hub's task, paused on [`old_question`].
fn paused_task() -> Task {
    let status = TaskStatus { message: Some(old_question()), ..TaskState::InputRequired.into() };
    Task { status, history: vec![Message::user("go")], ..new_task() }
}

fn old_question() -> Message {
    Message { message_id: "question".into(), ..Message::agent("sure?") }
}

fn theirs(state: TaskState) -> Task {
    Task { id: "theirs".into(), context_id: "their context".into(), status: state.into(), ..Task::default() }
}

fn theirs_saying(state: TaskState, message: Message) -> Task {
    Task { status: TaskStatus { message: Some(message), ..state.into() }, ..theirs(state) }
}

fn status(state: TaskState) -> Event {
    Event::Status(StatusUpdate { status: state.into(), ..StatusUpdate::default() })
}

fn states(events: &[Event]) -> Vec<TaskState> {
    events.iter().filter_map(Event::status).map(|status| status.state).collect()
}

fn first_message(ours: &Task) -> UpstreamSend<'_> {
    let info = RunFacts {
        ours,
        turn: 0,
        is_resumed: false,
        input: InputStatus::Pending,
        patience: PATIENCE,
        framework: None,
        may_choose_streaming: true,
    };
    UpstreamSend::new(info, UpstreamCheckpoint::default())
}

/// An answer to a task whose first message has arrived.
fn answer(ours: &Task) -> UpstreamSend<'_> {
    let info = RunFacts { turn: ANSWER_TURN, ..first_message(ours).info };
    let sent = Some(confirmed(0));
    UpstreamSend::new(
        info,
        UpstreamCheckpoint { task_id: Some("theirs".into()), sent, ..UpstreamCheckpoint::default() },
    )
}

fn resumed(mut delivery: UpstreamSend<'_>, sent: Option<SentMessage>) -> UpstreamSend<'_> {
    delivery.info.is_resumed = true;
    delivery.checkpoint.sent = sent;
    delivery
}

fn unconfirmed(turn: usize) -> SentMessage {
    SentMessage { turn, message_id: "sent".into(), at: Timestamp::UNIX_EPOCH, arrived: false }
}

fn confirmed(turn: usize) -> SentMessage {
    SentMessage { arrived: true, ..unconfirmed(turn) }
}

/// Calls `transition` with a first attempt and the time, `elapsed` into the patience.
fn after<T>(elapsed: Duration, transition: impl FnOnce(Attempt, Instant) -> T) -> T {
    let start = Instant::now();
    transition(Attempt::until(start + PATIENCE), start + elapsed)
}

fn unreachable() -> Error {
    Error::Unreachable { address: "agent".into(), cause: Arc::new(io::Error::other("connection refused")) }
}

fn outcome_unknown() -> Error {
    Error::OutcomeUnknown { message_id: "sent".into(), cause: Box::new(Error::TimedOut(SECOND)) }
}

fn refused(kind: ErrorKind) -> Error {
    Error::Refused(ProtocolError::new(kind, "no"))
}
