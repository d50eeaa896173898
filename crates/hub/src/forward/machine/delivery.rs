//! The states in which a message gets to the upstream at most once.
//!
//! The checkpoint is saved before the message leaves, and again once the agent has named its task. So
//! a resumed run finds one of three things: neither, and it sends; both, and it reattaches; or only the
//! first, and then it is in doubt and must find out whether the message arrived, or fail.
//!
//! | When | The states that follow |
//! |---|---|
//! | The run is new | `LoadingReferences`, `Locating`, `SavingIntent`, `Sending` |
//! | The run is resumed | `LoadingReferences`, `CheckingOwnTask`, then `Locating`, `Follow` or doubt |
//! | In doubt, also after a send broke off | `ReadingCard`, then `Sending` again, or `SearchingHistory` and `Confirming` |
//! | The send gives a task | `Confirming`, `Follow` |
//! | The send gives a reply | `SavingReply`; for an answer also `ReadingAfterReply`, `Confirming`, `RelayingReply` |
//! | An answer does not get through | `RollingBack`, `CheckingRefusal` |
//! | A cancel overtakes `Confirming` | `CheckingForCancel`, `Abandoning` |

use std::{sync::Arc, time::Duration};

use a2ax_client::{Error, locate::Locator, resend_window, watch::Position};
use a2ax_proto::{AgentCard, Event, Message, StatusUpdate, Task, TaskState, TaskStatus, Timestamp, reading::Framework};
use a2ax_server::{AgentError, Outcome};
use a2ax_store::{Entry, Snapshot};
use tokio::time::Instant;

use super::{Attempt, ForwardEnding, InputStatus, RunFacts};
use crate::forward::{
    checkpoint::{SentMessage, UpstreamCheckpoint},
    failure::{came_before_the_send, is_busy, is_recoverable, is_task_not_found, leaves_doubt},
    incoming::IncomingEvents,
    outgoing::MAX_REFERENCES,
    task_ids::{TaskIds, TaskReference},
};

/// How agno 3.1 fails a send that does not block, before it runs anything, if the agent has no database.
pub(super) const NO_BACKGROUND: &str = "Error: Background execution requires a database";

#[derive(Debug)]
pub(in crate::forward) enum SendState {
    /// Looking up the tasks that the message refers to.
    LoadingReferences,
    /// Reading the hub's task, to see whether an earlier run finished with the message.
    CheckingOwnTask,
    /// Finding the agent's endpoint and the conversation's ids. This precedes the checkpoint, so that
    /// a restart while the agent is being looked for leaves no doubt.
    Locating,
    /// Saving in the checkpoint that the message is about to leave.
    SavingIntent,
    /// Sending the message, and waiting for the first event.
    Sending(SendAttempt),
    /// Saving in the checkpoint that the agent has the message.
    Confirming(Box<Task>, Evidence),
    /// Reading the hub's task, to see whether a cancel is why that could not be saved.
    CheckingForCancel {
        task_id: String,
        cause: AgentError,
    },
    /// Canceling the agent's task, which the caller's cancel came too early to know of.
    Abandoning {
        task_id: String,
        cause: AgentError,
    },
    /// Saving the context id that came with a direct reply.
    SavingReply(Box<Message>),
    /// Reading the agent's task, since a direct reply to an answer need not mean that it is done.
    ReadingAfterReply {
        task_id: String,
        reply: Box<Message>,
        retry: Attempt,
    },
    /// Writing to the log what came with a direct reply. Without a `pause`, the events end the task.
    RelayingReply {
        events: Vec<Event>,
        pause: Option<Box<ForwardEnding>>,
    },
    /// Saving the checkpoint without an answer that did not get through.
    RollingBack {
        task_id: String,
        cause: Error,
    },
    /// Reading the agent's task, which may have refused the answer because it has ended.
    CheckingRefusal {
        task_id: String,
        cause: Error,
    },
    /// In doubt: reading the agent's card, to see whether it is safe to send again.
    ReadingCard(Attempt),
    /// In doubt: looking for the message in the history of the task that it answers.
    SearchingHistory {
        task_id: String,
        retry: Attempt,
    },
    /// The agent has a task, which a [`Follower`](super::Follower) takes over.
    Follow(FollowStart),
    Done(ForwardEnding),
}

#[derive(Debug, Default)]
pub(in crate::forward) struct SendAttempt {
    /// Whether the attempt before this one showed that the agent cannot be polled.
    pub needs_stream: bool,
    /// Set if the message is being sent again to settle a doubt.
    pub(super) doubt: Option<Attempt>,
}

/// How the hub knows that the agent has the message.
#[derive(Debug)]
pub(in crate::forward) enum Evidence {
    /// The send's first event was the task.
    Task,
    /// The send's first event was this reply.
    Reply(Box<Message>),
    /// The message is in the task's history.
    History,
}

/// Where following the agent's task begins.
#[derive(Debug)]
pub(in crate::forward) enum FollowStart {
    /// With the first event of the send's watch, which goes on.
    Sent(Box<Task>),
    /// With a task that was read. A new watch goes on from the position.
    Read(Box<Task>, Box<Position>),
    /// With what the hub's log holds, which is exactly what callers can have seen.
    Reattach { task_id: String, input: InputStatus },
}

/// What a delivery knows, whichever state it is in.
pub(in crate::forward) struct UpstreamSend<'a> {
    pub info: RunFacts<'a>,
    pub checkpoint: UpstreamCheckpoint,
    pub references: Vec<TaskReference>,
    /// Whether the upstream has another address than the message went to. What is there may never have seen its id.
    pub has_moved: bool,
    /// The agent's id for the task that the message answers. Its answer may start another.
    pub(super) answered_task_id: Option<String>,
    /// What the checkpoint recorded before this message, for a rollback.
    sent_before: Option<SentMessage>,
    /// Whether the caller has been given a task, and so can get no direct reply.
    caller_has_task: bool,
    /// How this run's own send broke off, if it did.
    broken_send: Option<Error>,
}

impl<'a> UpstreamSend<'a> {
    pub fn new(info: RunFacts<'a>, checkpoint: UpstreamCheckpoint) -> Self {
        Self {
            info,
            answered_task_id: checkpoint.task_id.clone(),
            checkpoint,
            references: Vec::new(),
            has_moved: false,
            sent_before: None,
            broken_send: None,
            caller_has_task: info.ours.status.state != TaskState::Unspecified,
        }
    }

    pub fn start(message: &Message) -> SendState {
        if message.reference_task_ids.len() > MAX_REFERENCES {
            return SendState::Done(ForwardEnding::TooManyReferences);
        }
        SendState::LoadingReferences
    }

    pub fn task_ids(&self) -> TaskIds<'_> {
        let their_id = self.checkpoint.task_id.as_deref();
        TaskIds { our_id: &self.info.ours.id, their_id, references: &self.references }
    }

    pub(super) fn incoming_events(&self, framework: Option<Framework>) -> IncomingEvents<'_> {
        IncomingEvents::new(self.info.ours, &self.checkpoint, self.task_ids(), framework)
    }

    /// What the checkpoint records of this run's message, as opposed to an earlier one.
    fn sent(&self) -> Option<&SentMessage> {
        self.checkpoint.sent.as_ref().filter(|sent| sent.turn == self.info.turn)
    }
}

/// Choosing between sending, reattaching and doubt.
impl UpstreamSend<'_> {
    pub fn on_references(&mut self, references: Vec<TaskReference>) -> SendState {
        self.references = references;
        if !self.info.is_resumed {
            self.begin_sending()
        } else if self.sent().is_some_and(|sent| sent.arrived) {
            self.reattach(self.info.input)
        } else {
            SendState::CheckingOwnTask
        }
    }

    pub fn on_own_task(&self, ours: Option<&Snapshot>, now: Instant) -> SendState {
        if ours.is_some_and(has_handled_its_input) {
            self.reattach(InputStatus::Handled)
        } else if self.sent().is_some() {
            SendState::ReadingCard(Attempt::until(now + self.info.patience))
        } else {
            self.begin_sending()
        }
    }

    fn begin_sending(&self) -> SendState {
        if self.info.is_answer() && self.checkpoint.task_id.is_none() {
            return SendState::Done(ForwardEnding::TaskNotFound);
        }
        SendState::Locating
    }

    fn reattach(&self, input: InputStatus) -> SendState {
        match self.checkpoint.task_id.clone() {
            Some(task_id) => SendState::Follow(FollowStart::Reattach { task_id, input }),
            None => SendState::Done(ForwardEnding::Error("the checkpoint names no task".into())),
        }
    }
}

/// Sending.
impl UpstreamSend<'_> {
    /// An answer has no `locator`, since it stays in the conversation of its task.
    pub fn on_located(&mut self, locator: Option<Locator>, message_id: String, at: Timestamp) -> SendState {
        if let Some(locator) = locator {
            self.checkpoint.context_id = locator.context_id;
            self.checkpoint.session = locator.session;
        }
        let sent = SentMessage { turn: self.info.turn, message_id, at, arrived: false };
        self.sent_before = self.checkpoint.sent.replace(sent);
        SendState::SavingIntent
    }

    pub fn on_not_located(&self, cause: Error) -> SendState {
        SendState::Done(if is_busy(&cause) { ForwardEnding::Busy(cause) } else { ForwardEnding::NotSent(cause) })
    }

    /// Makes the checkpoint say that a first message has gone nowhere. An answer's has been rolled back already.
    pub fn forget_first_message(&mut self) {
        if !self.info.is_answer() {
            self.checkpoint = UpstreamCheckpoint::default();
        }
    }

    pub fn on_intent_saved(&self) -> SendState {
        SendState::Sending(SendAttempt::default())
    }

    /// Notes that the caller was given a task while the agent was still silent.
    pub fn note_task_given(&mut self) {
        self.caller_has_task = true;
    }

    /// `first` is what the send's watch gave first.
    pub fn on_sent(&mut self, attempt: SendAttempt, first: Result<Option<Event>, Error>, now: Instant) -> SendState {
        match (first, attempt.doubt) {
            (Ok(Some(Event::Task(theirs))), doubt)
                if !attempt.needs_stream && self.should_switch_to_stream(&theirs) =>
            {
                SendState::Sending(SendAttempt { needs_stream: true, doubt })
            }
            (Ok(Some(first)), _) => self.on_first_event(first),
            (Ok(None), _) => SendState::Done(ForwardEnding::Error("a watch ended without an event".into())),
            (Err(cause), Some(retry)) => still_in_doubt(retry, cause, now),
            (Err(cause), None) => self.on_send_failed(cause, now),
        }
    }

    fn should_switch_to_stream(&self, theirs: &Task) -> bool {
        self.info.may_choose_streaming && theirs.reason().is_some_and(|reason| reason.starts_with(NO_BACKGROUND))
    }

    fn on_first_event(&mut self, first: Event) -> SendState {
        if let Some(context_id) = first.context_id().filter(|id| !id.is_empty()) {
            self.checkpoint.context_id = Some(context_id.to_owned());
        }
        match first {
            Event::Task(theirs) => {
                let previous_id = self.checkpoint.task_id.replace(theirs.id.clone());
                if previous_id.is_some_and(|previous_id| previous_id != theirs.id) {
                    self.checkpoint.inherited = self.info.ours.artifacts.len();
                }
                self.confirm(theirs, Evidence::Task)
            }
            Event::Message(reply) => SendState::SavingReply(Box::new(reply)),
            _ => SendState::Done(ForwardEnding::Error("a watch opened with an update".into())),
        }
    }

    fn confirm(&mut self, theirs: Task, evidence: Evidence) -> SendState {
        if let Some(sent) = &mut self.checkpoint.sent {
            sent.arrived = true;
        }
        SendState::Confirming(Box::new(theirs), evidence)
    }

    pub fn on_confirmed(&self, theirs: Box<Task>, evidence: Evidence, saved: Result<(), AgentError>) -> SendState {
        if let Err(cause) = saved {
            return SendState::CheckingForCancel { task_id: theirs.id, cause };
        }
        match evidence {
            Evidence::Task => SendState::Follow(FollowStart::Sent(theirs)),
            Evidence::Reply(reply) => self.combine_reply_and_task(*reply, theirs),
            Evidence::History => self.reattach(self.info.input),
        }
    }

    /// The run was stopped before its confirmation, which was only queued, was known to be stored.
    pub fn on_confirmation_lost(&self, cause: AgentError) -> SendState {
        match self.checkpoint.task_id.clone() {
            Some(task_id) => SendState::CheckingForCancel { task_id, cause },
            None => SendState::Done(ForwardEnding::Error(cause)),
        }
    }

    pub fn on_cancel_checked(&self, task_id: String, cause: AgentError, ours: Option<TaskState>) -> SendState {
        match ours {
            Some(TaskState::Canceled) => SendState::Abandoning { task_id, cause },
            _ => SendState::Done(ForwardEnding::Error(cause)),
        }
    }

    pub fn on_abandoned(&self, cause: AgentError) -> SendState {
        SendState::Done(ForwardEnding::Error(cause))
    }
}

/// A send that failed.
impl UpstreamSend<'_> {
    fn on_send_failed(&mut self, cause: Error, now: Instant) -> SendState {
        if let Error::OutcomeUnknown { cause: inner, .. } = &cause {
            // An agent that froze has had its patience already.
            let spent = if let Error::TimedOut(waited) = **inner { waited } else { Duration::ZERO };
            if spent < self.info.patience {
                self.info.is_resumed = true;
                self.broken_send = Some(cause);
                return SendState::ReadingCard(Attempt::until(now + (self.info.patience - spent)));
            }
        }
        if leaves_doubt(&cause) {
            return SendState::Done(ForwardEnding::InDoubt(cause));
        }
        let Some(task_id) = self.checkpoint.task_id.clone() else { return undelivered(cause) };
        if is_task_not_found(&cause) {
            return SendState::Done(ForwardEnding::TaskNotFound);
        }
        // The question stays open. A run resumed on the next answer must not take this record for its own.
        self.checkpoint.sent = self.sent_before.take();
        SendState::RollingBack { task_id, cause }
    }

    pub fn on_rolled_back(&self, task_id: String, cause: Error) -> SendState {
        match cause {
            Error::Refused(_) if !is_busy(&cause) => SendState::CheckingRefusal { task_id, cause },
            _ => undelivered(cause),
        }
    }

    pub fn on_refusal_checked(&self, cause: Error, theirs: Result<Task, Error>) -> SendState {
        match theirs {
            Ok(theirs) if theirs.status.state.is_terminal() => {
                let position = Position::of(&theirs);
                SendState::Follow(FollowStart::Read(Box::new(theirs), Box::new(position)))
            }
            _ => undelivered(cause),
        }
    }
}

/// A direct reply.
impl UpstreamSend<'_> {
    pub fn on_reply_saved(&self, reply: Box<Message>, now: Instant) -> SendState {
        match self.checkpoint.task_id.clone() {
            Some(task_id) => {
                SendState::ReadingAfterReply { task_id, reply, retry: Attempt::until(now + self.info.patience) }
            }
            None => self.pass_reply_on(*reply),
        }
    }

    pub fn on_read_after_reply(
        &mut self,
        task_id: String,
        reply: Box<Message>,
        retry: Attempt,
        theirs: Result<Task, Error>,
        now: Instant,
    ) -> SendState {
        match theirs {
            Ok(theirs) => self.confirm(theirs, Evidence::Reply(reply)),
            Err(cause) if !cause.is_transient() => self.pass_reply_on(*reply),
            Err(_) if retry.has_time_left(now) => SendState::ReadingAfterReply { task_id, reply, retry: retry.again() },
            Err(cause) => SendState::Done(ForwardEnding::LostContact(cause)),
        }
    }

    /// `settled` is set if one of the events has ended the task.
    pub fn on_reply_relayed(&self, pause: Option<Box<ForwardEnding>>, settled: Option<Outcome>) -> SendState {
        SendState::Done(match (pause, settled) {
            (Some(pause), _) => *pause,
            (None, Some(outcome)) => ForwardEnding::Settled(Box::new(outcome)),
            (None, None) => ForwardEnding::Error("a completed status did not end the run".into()),
        })
    }

    /// If the caller has a task already, that completes with the reply.
    fn pass_reply_on(&self, reply: Message) -> SendState {
        if !self.caller_has_task {
            return SendState::Done(ForwardEnding::Reply(self.task_ids().with_hub_ids(reply)));
        }
        let events = self.incoming_events(self.info.framework).prepare(vec![completed_with(reply)]);
        SendState::RelayingReply { events, pause: None }
    }

    /// The reply stands for the status of a task that has paused or completed with nothing else to say.
    /// Any other task is followed, with the reply in its history.
    fn combine_reply_and_task(&self, reply: Message, mut theirs: Box<Task>) -> SendState {
        let mut incoming = self.incoming_events(self.info.framework);
        let state = theirs.status.state;
        let status_message = theirs.status.message.as_ref();
        let says_more = status_message.is_some_and(|own| own.parts != reply.parts && !incoming.filter.has_seen(own));
        if says_more || !(state.is_paused() || state == TaskState::Completed) {
            let position = Position::of(&theirs);
            if theirs.history.iter().all(|message| message.message_id != reply.message_id) {
                theirs.history.push(reply);
            }
            return SendState::Follow(FollowStart::Read(theirs, Box::new(position)));
        }
        let mut chunks = incoming.filter.events_until(*theirs);
        chunks.retain(|event| matches!(event, Event::Artifact(_)));
        let mut events = incoming.prepare(chunks);
        let pause = match state {
            TaskState::InputRequired => Some(ForwardEnding::Ask(self.task_ids().with_hub_ids(reply))),
            TaskState::AuthRequired => Some(ForwardEnding::NeedAuth(self.task_ids().with_hub_ids(reply))),
            _ => {
                events.extend(incoming.prepare(vec![completed_with(reply)]));
                None
            }
        };
        SendState::RelayingReply { events, pause: pause.map(Box::new) }
    }
}

/// Doubt: the send broke off, or the hub stopped before it had heard that the message had arrived.
/// Only an agent that deduplicates, or the history of the task that was answered, can settle that.
impl UpstreamSend<'_> {
    pub fn on_card(
        &self,
        retry: Attempt,
        card: Result<Arc<AgentCard>, Error>,
        now: Instant,
        wall_clock: Timestamp,
    ) -> SendState {
        let card = match card {
            Ok(card) => card,
            Err(cause) => return still_in_doubt(retry, cause, now),
        };
        if !self.has_moved && self.sent().is_some_and(|sent| still_deduplicates(&card, sent.at, wall_clock)) {
            return SendState::Sending(SendAttempt { needs_stream: false, doubt: Some(retry) });
        }
        match self.checkpoint.task_id.clone() {
            Some(task_id) => SendState::SearchingHistory { task_id, retry },
            None => self.give_up_in_doubt(),
        }
    }

    pub fn on_history(&mut self, retry: Attempt, theirs: Result<Task, Error>, now: Instant) -> SendState {
        let theirs = match theirs {
            Ok(theirs) => theirs,
            Err(cause) => return still_in_doubt(retry, cause, now),
        };
        let is_ours = |message: &Message| self.sent().is_some_and(|sent| sent.message_id == message.message_id);
        if theirs.history.iter().any(is_ours) {
            self.confirm(theirs, Evidence::History)
        } else {
            self.give_up_in_doubt()
        }
    }

    fn give_up_in_doubt(&self) -> SendState {
        SendState::Done(self.broken_send.clone().map_or(ForwardEnding::CutOffWhileSending, ForwardEnding::InDoubt))
    }
}

fn still_in_doubt(retry: Attempt, cause: Error, now: Instant) -> SendState {
    if is_task_not_found(&cause) {
        SendState::Done(ForwardEnding::TaskNotFound)
    } else if (is_recoverable(&cause) || matches!(cause, Error::OutcomeUnknown { .. })) && retry.has_time_left(now) {
        SendState::ReadingCard(retry.again())
    } else {
        SendState::Done(ForwardEnding::InDoubt(cause))
    }
}

fn undelivered(cause: Error) -> SendState {
    SendState::Done(if is_busy(&cause) {
        ForwardEnding::Busy(cause)
    } else if came_before_the_send(&cause) {
        ForwardEnding::NotSent(cause)
    } else {
        ForwardEnding::Refused(cause)
    })
}

/// Whether the newest input was an answer that left the task waiting for authorization. A run that is
/// resumed after that must not send it again.
fn has_handled_its_input(ours: &Snapshot) -> bool {
    let was_refused = matches!(ours.verdict(), Some(Entry::Refused(_)));
    was_refused || (!ours.is_undecided() && ours.task.status.state == TaskState::AuthRequired)
}

/// Whether the agent would still recognize a message of that time as a duplicate.
fn still_deduplicates(card: &AgentCard, sent_at: Timestamp, now: Timestamp) -> bool {
    let age = Duration::try_from(now.duration_since(sent_at)).unwrap_or_default();
    resend_window(card).is_some_and(|window| age < window)
}

fn completed_with(reply: Message) -> Event {
    let status = TaskStatus { message: Some(reply), ..TaskState::Completed.into() };
    Event::Status(StatusUpdate { status, ..StatusUpdate::default() })
}
