//! The state machine of a watch. It decides what to deliver and what to do next, and does no I/O.
//!
//! The driver gives it an [`Input`] and the time, and gets back the [`Action`] whose result is the next input.
//!
//! ```text
//! Starting ──► Streaming ── final status ──► ConfirmingEnd ──► Done
//!    │           │    ▲                            │
//!    │   dropped │    │ snapshot                   │ the stored task disagrees
//!    │           ▼    │                            │
//!    └──────► Polling ⇄ Subscribing                │
//!                ▲─────────────────────────────────┘
//! ```
//!
//! The other states are short detours from these. The transitions are in [`starting`], [`streaming`],
//! [`ending`] and [`polling`], and [`delivery`] has what they share.

mod delivery;
mod ending;
mod polling;
mod starting;
mod streaming;
#[cfg(test)]
mod tests;

use std::{collections::VecDeque, mem, sync::Arc, time::Duration};

use a2ax_proto::{AgentCard, Event, Message, Task};
use delivery::Delivered;
use ending::Ending;
use polling::{FailedReads, SubscriptionPolicy};
pub(super) use starting::{Exchange, SendResult};
use streaming::OpenStream;

use super::{Position, WatchOptions, answered::AnsweredPause};
use crate::{Backoff, Error, Limits, Notice, rt::Instant};

/// How long an event may still be on its way after a snapshot has shown it.
const IN_FLIGHT: Duration = Duration::from_millis(50);
/// How long a finished task may lack output that was streamed, before that output counts as lost.
const STORED_WITHIN: Duration = Duration::from_secs(2);
/// How long a subscription may take to give its first event, if the client's timeout is no shorter.
const SUBSCRIBED_WITHIN: Duration = Duration::from_secs(5);

/// What has happened. The first four start a watch, and each of the others is the result of an [`Action`].
pub(super) enum Input {
    /// The agent answered the message without a task.
    DirectReply(Message),
    /// The agent took the message, and named its task.
    SendResult(Box<SendResult>),
    /// The task to watch was read for the first time.
    Found(Task),
    /// The watch goes on from a stored position.
    Resumed,
    /// The result of [`Action::Read`] or [`Action::Poll`], and the card that was current for that read.
    Read { result: Result<Task, Error>, card: Option<Arc<AgentCard>> },
    /// The result of [`Action::Listen`] or [`Action::Subscribe`].
    Stream(StreamItem),
    /// [`Action::Subscribe`] sent nothing, because the agent or the options rule subscriptions out.
    CannotSubscribe,
}

/// What came of waiting on a stream.
#[expect(clippy::large_enum_variant, reason = "a box would cost an allocation for each chunk")]
pub(super) enum StreamItem {
    Event(Event),
    Failed(Error),
    Closed,
    /// Nothing came within the time limit.
    Silent,
}

/// What the driver does next, once the consumer has taken the events that are ready.
#[derive(Debug)]
pub(super) enum Action {
    /// Wait at most this long for the open stream's next item.
    Listen(Duration),
    /// Open a subscription, and wait at most this long for its first item.
    Subscribe(Duration),
    /// Read the task after this delay.
    Read(Duration),
    /// Read the task after this delay, or as soon as the watch is woken.
    Poll(Duration),
    /// End the watch.
    Finish,
    /// End the watch with an error.
    Fail(Box<Error>),
}

/// What the driver passes on to the client as soon as a transition is over.
#[derive(Debug)]
pub(super) enum Report {
    Notice(Notice),
    /// The agent could not find its own task, so later sends must not rely on polling.
    TaskMissing,
}

enum State {
    /// No input has come yet.
    Starting,
    /// Events come from an open stream.
    Streaming(OpenStream),
    /// The stream is silent, so the task is being read to see whether it has moved on.
    CheckingSilence(OpenStream),
    /// The task has moved on. The stream gets a moment to say so, because it is the better source.
    AwaitingLateEvent(OpenStream),
    /// The stream gave an error that will not pass, so the task is being read to see how it stands.
    CheckingStreamError(OpenStream, Box<Error>),
    /// The stream ended the agent's turn. The status is held back until the stored task confirms it.
    ConfirmingEnd(Box<Ending>),
    /// That read failed or lacks something, but the stream may still bring the whole task.
    AwaitingFinalSnapshot(Box<Ending>, Box<Result<Task, Error>>),
    /// No stream is open, and the task is read after this delay.
    Polling(Duration),
    /// A subscription is being opened.
    Subscribing,
    /// The watch is over.
    Done,
}

/// The next state, or the error that ends the watch.
type Transition = Result<State, Error>;

pub(super) struct Machine {
    state: State,
    options: WatchOptions,
    /// The client's time limit for a short call.
    timeout: Duration,
    limits: Limits,
    /// The card that was current for the latest read. It tells which quirks to expect.
    card: Option<Arc<AgentCard>>,
    /// Includes the events that are still in `events`.
    delivered: Delivered,
    /// The pause that this watch's message answered, for as long as the agent may still show it.
    answered: Option<AnsweredPause>,
    subscribing: SubscriptionPolicy,
    failed_reads: Option<FailedReads>,
    /// Since when the agent has answered no read, while its stream has brought nothing.
    silent_since: Option<Instant>,
    /// When the first input came.
    began: Option<Instant>,
    /// The growing waits between polls. Any new event starts them over.
    poll_intervals: Backoff,
    events: VecDeque<Event>,
    reports: Vec<Report>,
}

impl Machine {
    pub fn new(options: WatchOptions, timeout: Duration, limits: Limits, position: Position) -> Self {
        let longest_interval = options.max_poll_interval.max(options.min_poll_interval);
        Self {
            state: State::Starting,
            poll_intervals: Backoff::growing_by_half(options.min_poll_interval, longest_interval),
            options,
            timeout,
            limits,
            card: None,
            delivered: Delivered::up_to(position),
            answered: None,
            subscribing: SubscriptionPolicy::Allowed { possible_repeats: 0 },
            failed_reads: None,
            silent_since: None,
            began: None,
            events: VecDeque::new(),
            reports: Vec::new(),
        }
    }

    /// Makes one transition. It may queue [events](Self::next_event) and [reports](Self::take_reports).
    pub fn handle(&mut self, input: Input, now: Instant) -> Action {
        self.began.get_or_insert(now);
        let state = mem::replace(&mut self.state, State::Done);
        let transition = self.transition(state, input, now);
        if let Err(too_large) = self.limits.check_output(self.position().bytes()) {
            self.events.clear();
            return Action::Fail(Box::new(too_large));
        }
        match transition {
            Ok(state) => {
                self.state = state;
                self.action()
            }
            Err(error) => Action::Fail(Box::new(error)),
        }
    }

    /// The next event for the consumer.
    pub fn next_event(&mut self) -> Option<Event> {
        let event = self.events.pop_front()?;
        // Catching up may have queued many events, and most watches then sit idle.
        if self.events.is_empty() {
            self.events.shrink_to(1);
        }
        Some(event)
    }

    /// Bytes have come from the agent, if only a stream's keep-alive.
    pub fn note_sign_of_life(&mut self) {
        self.silent_since = None;
    }

    pub fn take_reports(&mut self) -> Vec<Report> {
        mem::take(&mut self.reports)
    }

    pub fn position(&self) -> &Position {
        &self.delivered.position
    }

    /// Whether the driver must keep its stream open.
    pub fn uses_stream(&self) -> bool {
        !matches!(self.state, State::Starting | State::Polling(_) | State::Subscribing | State::Done)
    }

    fn transition(&mut self, state: State, mut input: Input, now: Instant) -> Transition {
        if let Input::Read { card, .. } = &mut input {
            self.card = card.take();
        }
        match (state, input) {
            (State::Starting, Input::DirectReply(message)) => Ok(self.on_direct_reply(message)),
            (State::Starting, Input::SendResult(sent)) => Ok(self.on_sent(*sent)),
            (State::Starting, Input::Found(task)) => Ok(self.on_found(task)),
            (State::Starting, Input::Resumed) => Ok(self.on_resumed()),

            (State::AwaitingLateEvent(_), Input::Stream(StreamItem::Silent)) => Ok(self.catch_up()),
            (State::Streaming(stream) | State::AwaitingLateEvent(stream), Input::Stream(item)) => {
                self.on_stream_item(stream, item, now)
            }
            (State::CheckingSilence(stream), Input::Read { result, .. }) => {
                Ok(self.on_silence_checked(stream, result, now))
            }
            (State::CheckingStreamError(stream, error), Input::Read { result, .. }) => {
                self.on_stream_error_checked(&stream, *error, result, now)
            }

            (State::ConfirmingEnd(ending), Input::Read { result, .. }) => self.on_end_read(ending, result, now),
            (State::AwaitingFinalSnapshot(ending, read), Input::Stream(item)) => {
                self.on_final_item(*ending, *read, item, now)
            }

            (State::Polling(_), Input::Read { result, .. }) => self.on_polled(result, now),
            (State::Subscribing, Input::Stream(first)) => self.on_subscribed(first, now),
            (State::Subscribing, Input::CannotSubscribe) => Ok(self.on_cannot_subscribe()),

            _ => unreachable!("the driver gives only the result of the action that it was asked for"),
        }
    }

    /// What the current state waits for.
    fn action(&self) -> Action {
        match &self.state {
            State::Streaming(stream) => Action::Listen(stream.silence_limit()),
            State::AwaitingLateEvent(_) | State::AwaitingFinalSnapshot(..) => Action::Listen(IN_FLIGHT),
            State::CheckingSilence(_) | State::CheckingStreamError(..) => Action::Read(Duration::ZERO),
            State::ConfirmingEnd(ending) => Action::Read(ending.read_after),
            State::Polling(delay) => Action::Poll(*delay),
            State::Subscribing => Action::Subscribe(self.timeout.min(SUBSCRIBED_WITHIN)),
            State::Starting | State::Done => Action::Finish,
        }
    }

    fn notify(&mut self, notice: Notice) {
        self.reports.push(Report::Notice(notice));
    }

    fn task_id(&self) -> String {
        self.position().task_id().to_owned()
    }
}
