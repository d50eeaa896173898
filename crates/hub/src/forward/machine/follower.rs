//! The states in which the upstream's task is copied to the hub's log, until it ends or pauses.
//!
//! | When | The states that follow |
//! |---|---|
//! | Following begins | `Opening` or `Reattaching`, then `Listening` |
//! | Events come | `Relaying`, and `Listening` again |
//! | The task completes | `CheckingCancel`, after a restart `ReadingStoredAnswer`, then `Relaying` |
//! | The task is canceled | `CheckingCancel`, `YieldingToCancel` if it was not asked for here, then `Relaying` |
//! | The watch fails | `Reconnecting`, `Subscribing`, `Listening`; or `Abandoning` if waiting cannot help |
//! | An answer's task may still show the old question | `AwaitingNewQuestion`, `Subscribing` |
//!
//! A run usually ends in `Relaying`, when the log takes a status that settles the task.

use std::time::Duration;

use a2ax_client::{Error, watch::Position};
use a2ax_proto::{Event, StatusUpdate, Task, TaskState, reading::Framework};
use tokio::time::Instant;

use super::{Attempt, FollowStart, ForwardEnding, InputStatus, RunFacts, UpstreamSend};
use crate::forward::{
    failure::{is_recoverable, is_task_not_found},
    incoming::IncomingEvents,
};

/// How long an agent that has an answer may go on showing the old question, before the hub takes that
/// for the agent asking again.
const OLD_QUESTION_WAIT: Duration = Duration::from_secs(30);
const OLD_QUESTION_POLL: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(in crate::forward) enum FollowState {
    /// Writing the events of the opening snapshot to the log, and giving the caller the task.
    Opening(Vec<Event>),
    /// Giving the caller the task, in a run that goes on from the log.
    Reattaching,
    /// Waiting for the watch's next events.
    Listening,
    /// The task has completed or is canceled: waiting for the answer to any cancel that is under way.
    CheckingCancel(WatchBatch),
    /// The task is canceled: giving another replica, which alone would know who asked for that, time to end it.
    YieldingToCancel(WatchBatch),
    /// The task has completed: reading it, since text may have come twice or not at all around a restart.
    ReadingStoredAnswer(WatchBatch),
    /// Writing events to the log.
    Relaying(WatchBatch),
    /// The watch has failed: reading the task until that works again.
    Reconnecting(Attempt),
    /// Reading the task until it no longer shows the question that was just answered.
    AwaitingNewQuestion(Attempt),
    /// Opening a new watch from the follower's position.
    Subscribing,
    /// Canceling the agent's task, so that it does not work on for nobody.
    Abandoning(Error),
    Done(Box<ForwardEnding>),
}

/// Events that came together.
#[derive(Debug)]
pub(in crate::forward) struct WatchBatch {
    pub events: Vec<Event>,
    pub watch: WatchStatus,
}

/// How the watch stands after a batch.
#[derive(Debug)]
pub(in crate::forward) enum WatchStatus {
    Open,
    Ended,
    Failed(Error),
}

/// What a run knows while it follows a task, whichever state it is in.
pub(in crate::forward) struct Follower<'a> {
    info: &'a RunFacts<'a>,
    incoming: IncomingEvents<'a>,
    /// How far the agent's task has been followed.
    position: Position,
    /// A pause with which the watch of an answer opened. That is often the old question, so it is
    /// held back until the watch's end shows it to be new, and dropped if another status follows.
    held_pause: Option<Event>,
}

impl<'a> Follower<'a> {
    /// `framework` is read anew, since the card may not have been known when the run began.
    pub fn start(
        delivery: &'a UpstreamSend<'a>,
        handover: FollowStart,
        framework: Option<Framework>,
    ) -> (Self, FollowState) {
        let mut follower = Self {
            info: &delivery.info,
            incoming: delivery.incoming_events(framework),
            position: Position::default(),
            held_pause: None,
        };
        let state = match handover {
            FollowStart::Sent(theirs) | FollowStart::Read(theirs, _) => {
                follower.open(*theirs, delivery.answered_task_id.as_deref())
            }
            FollowStart::Reattach { task_id, input } => follower.reattach(&task_id, input),
        };
        (follower, state)
    }

    fn open(&mut self, theirs: Task, answered_task_id: Option<&str>) -> FollowState {
        // A position hashes all of the content, and nothing follows a task that has ended.
        if !theirs.status.state.is_terminal() {
            self.position = Position::of(&theirs);
        }
        let may_be_old_question = answered_task_id == Some(theirs.id.as_str()) && theirs.status.state.is_paused();
        let mut events = self.incoming.filter.events_until(theirs);
        if may_be_old_question {
            self.held_pause = events.pop();
        }
        FollowState::Opening(self.incoming.prepare(events))
    }

    fn reattach(&mut self, task_id: &str, input: InputStatus) -> FollowState {
        let status = match input {
            InputStatus::Handled => {
                self.incoming.normalizer.resume(self.info.ours);
                self.info.ours.status.clone()
            }
            InputStatus::Pending => TaskState::Working.into(),
        };
        self.position = self.incoming.filter.position(task_id, status);
        FollowState::Reattaching
    }

    pub fn position(&self) -> &Position {
        &self.position
    }

    /// Whether the caller has been told that the agent waits for authorization.
    pub fn awaits_auth(&self) -> bool {
        self.position.state() == TaskState::AuthRequired && self.held_pause.is_none()
    }

    /// Whether the next progress note could turn out to be the answer.
    pub fn may_end_on_a_note(&self) -> bool {
        self.incoming.normalizer.may_end_on_a_note()
    }

    pub fn on_opened(&self) -> FollowState {
        FollowState::Listening
    }

    pub fn on_reattached(&self, now: Instant) -> FollowState {
        if self.info.is_answer() && !self.awaits_auth() { await_new_question(now) } else { FollowState::Listening }
    }

    pub fn on_subscribed(&self) -> FollowState {
        FollowState::Listening
    }

    pub fn on_auth_wait_over(&self) -> FollowState {
        done(ForwardEnding::StillNeedAuth)
    }

    pub fn on_batch(&mut self, batch: WatchBatch) -> FollowState {
        for event in &batch.events {
            self.position.advance(event);
            if event.status().is_some() {
                self.held_pause = None;
            }
        }
        if matches!(self.position.state(), TaskState::Completed | TaskState::Canceled) {
            return FollowState::CheckingCancel(batch);
        }
        self.relay(batch)
    }

    pub fn on_cancel_checked(&mut self, mut batch: WatchBatch, was_granted: bool) -> FollowState {
        if self.position.state() == TaskState::Canceled {
            return if was_granted { self.relay(batch) } else { FollowState::YieldingToCancel(batch) };
        }
        if was_granted {
            batch.events.retain(|event| matches!(event, Event::Artifact(_)));
            let canceled = StatusUpdate { status: TaskState::Canceled.into(), ..StatusUpdate::default() };
            batch.events.push(Event::Status(canceled));
        }
        if self.info.is_resumed && self.incoming.normalizer.lacks_text() {
            return FollowState::ReadingStoredAnswer(batch);
        }
        self.relay(batch)
    }

    pub fn on_yielded(&mut self, batch: WatchBatch) -> FollowState {
        self.relay(batch)
    }

    pub fn on_stored_answer(&mut self, batch: WatchBatch, theirs: Result<Task, Error>) -> FollowState {
        if let Ok(theirs) = theirs {
            if self.incoming.normalizer.is_answer_lost(&theirs) {
                return done(ForwardEnding::AnswerLost);
            }
            self.incoming.normalizer.prefer_stored_answer(&theirs);
        }
        self.relay(batch)
    }

    fn relay(&mut self, WatchBatch { mut events, watch }: WatchBatch) -> FollowState {
        if matches!(watch, WatchStatus::Ended) {
            events.extend(self.held_pause.take());
        }
        FollowState::Relaying(WatchBatch { events: self.incoming.prepare(events), watch })
    }

    /// The events are in the log, and none of them has settled the task. This is on the path of every
    /// chunk, so the clock is read only if the watch has failed.
    pub fn on_relayed(&self, watch: WatchStatus, now: impl FnOnce() -> Instant) -> FollowState {
        match watch {
            WatchStatus::Open => FollowState::Listening,
            // The agent may go on by itself once it is authorized.
            WatchStatus::Ended if self.awaits_auth() => FollowState::Subscribing,
            WatchStatus::Ended => done(ForwardEnding::Error("a watch ended before its task had settled".into())),
            WatchStatus::Failed(cause) if !is_recoverable(&cause) => give_up(cause),
            WatchStatus::Failed(_) if self.awaits_auth() => done(ForwardEnding::StillNeedAuth),
            WatchStatus::Failed(cause) => {
                // The watch has already spent the patience on an outage, so that gets one more attempt.
                // Refused credentials get all of it, since a reload may bring new ones.
                let patience = if cause.is_transient() { Duration::ZERO } else { self.info.patience };
                FollowState::Reconnecting(Attempt::until(now() + patience).again())
            }
        }
    }

    pub fn on_reconnect_attempt(&self, retry: Attempt, theirs: Result<Task, Error>, now: Instant) -> FollowState {
        match theirs {
            Ok(_) if self.held_pause.is_some() => await_new_question(now),
            Ok(_) => FollowState::Subscribing,
            Err(cause) if is_recoverable(&cause) && retry.has_time_left(now) => {
                FollowState::Reconnecting(retry.again())
            }
            Err(cause) => give_up(cause),
        }
    }

    pub fn on_question_read(&self, retry: Attempt, theirs: Result<Task, Error>, now: Instant) -> FollowState {
        if theirs.is_ok_and(|theirs| self.shows_old_question(&theirs)) && retry.has_time_left(now) {
            return FollowState::AwaitingNewQuestion(retry.again());
        }
        FollowState::Subscribing
    }

    fn shows_old_question(&self, theirs: &Task) -> bool {
        let question = theirs.status.message.as_ref();
        theirs.status.state.is_paused() && question.is_none_or(|question| self.incoming.filter.has_seen(question))
    }

    pub fn on_abandoned(&self, cause: Error) -> FollowState {
        done(ForwardEnding::LostContact(cause))
    }
}

fn await_new_question(now: Instant) -> FollowState {
    FollowState::AwaitingNewQuestion(Attempt::every(OLD_QUESTION_POLL, now + OLD_QUESTION_WAIT))
}

fn give_up(cause: Error) -> FollowState {
    if is_task_not_found(&cause) {
        done(ForwardEnding::TaskNotFound)
    } else if is_recoverable(&cause) {
        // The agent is out of reach, so a cancel can only be tried later.
        done(ForwardEnding::LostContact(cause))
    } else {
        FollowState::Abandoning(cause)
    }
}

fn done(ending: ForwardEnding) -> FollowState {
    FollowState::Done(Box::new(ending))
}
