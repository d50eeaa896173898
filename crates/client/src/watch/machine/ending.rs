//! The transitions after a stream has ended the agent's turn, while the stored task is asked to confirm that.

use std::time::Duration;

use a2ax_proto::{Event, StatusUpdate, Task, TaskState};

use super::{Machine, STORED_WITHIN, State, StreamItem, Transition, streaming::OpenStream};
use crate::{
    Backoff, Error,
    rt::Instant,
    watch::{
        position::{Authority, Include, with_unread_content_in_status},
        quirks,
    },
};

/// The delays between reads of a stored task that lags behind its stream.
const FIRST_REREAD: Duration = Duration::from_millis(10);
const SLOWEST_REREAD: Duration = Duration::from_millis(200);

/// A final status that is held back.
pub(super) struct Ending {
    update: StatusUpdate,
    stream: OpenStream,
    missing: Missing,
    /// Until then, a stored task that lags behind the stream is read again.
    reread_until: Instant,
    reread_delays: Backoff,
    /// The delay before the next read.
    pub read_after: Duration,
}

/// What the stream did not say, and the stored task may.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Missing {
    Nothing,
    /// The question of a pause, or the reason for a failure.
    Message,
    /// The answer of a completed task.
    Answer,
}

impl Machine {
    /// The task is read once more if the stream may have missed something, said nothing, or is
    /// known to end differently from the stored task.
    pub(super) fn on_final_status(&mut self, stream: OpenStream, mut update: StatusUpdate, now: Instant) -> State {
        let missing = self.missing_from(&update);
        let may_differ = quirks::may_differ_from_stored_task(&update);
        if !stream.is_subscription() && missing == Missing::Nothing && !may_differ {
            return self.end_turn(stream, update);
        }
        if missing == Missing::Answer {
            // Members that a2ax does not know may be all that the agent said, and a fold keeps only the status's.
            update.status.extra.merge(update.extra.clone());
        }
        let needs_stored_task = missing == Missing::Answer || (may_differ && update.status.state != TaskState::Failed);
        // A subscription falls back on polling, which does its own waiting.
        let waits_for_store = needs_stored_task && !stream.is_subscription();
        State::ConfirmingEnd(Box::new(Ending {
            update,
            stream,
            missing,
            reread_until: if waits_for_store { now + STORED_WITHIN } else { now },
            reread_delays: Backoff::doubling(FIRST_REREAD, SLOWEST_REREAD),
            read_after: Duration::ZERO,
        }))
    }

    fn missing_from(&self, update: &StatusUpdate) -> Missing {
        if update.status.message.is_some() {
            Missing::Nothing
        } else if update.status.state != TaskState::Completed {
            Missing::Message
        } else if self.position().has_artifacts() {
            Missing::Nothing
        } else {
            Missing::Answer
        }
    }

    pub(super) fn on_end_read(
        &mut self,
        mut ending: Box<Ending>,
        read: Result<Task, Error>,
        now: Instant,
    ) -> Transition {
        match read {
            Ok(stored) => {
                let lags = stored.status.state != ending.update.status.state && !stored.status.state.is_terminal();
                if lags && now < ending.reread_until {
                    ending.read_after = ending.reread_delays.next_delay();
                    return Ok(State::ConfirmingEnd(ending));
                }
                let has_completed = ending.missing == Missing::Answer && stored.status.state == TaskState::Completed;
                if has_completed && quirks::reports_tokens_after_final_status(self.card.as_deref()) {
                    return Ok(State::AwaitingFinalSnapshot(ending, Box::new(Ok(stored))));
                }
                self.end_with_stored_task(*ending, stored, now)
            }
            Err(error) if ending.missing == Missing::Answer => {
                Ok(State::AwaitingFinalSnapshot(ending, Box::new(Err(error))))
            }
            Err(error) => Ok(self.end_without_stored_task(*ending, &error)),
        }
    }

    /// `read` is what came of reading the stored task.
    pub(super) fn on_final_item(
        &mut self,
        mut ending: Ending,
        read: Result<Task, Error>,
        item: StreamItem,
        now: Instant,
    ) -> Transition {
        let snapshot = match item {
            StreamItem::Event(event) => quirks::snapshot_after_final_status(event),
            _ => None,
        };
        if let Some(snapshot) = &snapshot {
            quirks::take_tokens_of_final_snapshot(&mut ending.update, snapshot);
        }
        match read.or_else(|error| snapshot.ok_or(error)) {
            Ok(task) => self.end_with_stored_task(ending, task, now),
            Err(error) => Ok(self.end_without_stored_task(ending, &error)),
        }
    }

    fn end_with_stored_task(&mut self, ending: Ending, stored: Task, now: Instant) -> Transition {
        let Ending { mut update, stream, missing, .. } = ending;
        let agrees = stored.status.state == update.status.state;
        if stream.is_subscription() && (!agrees || self.delivered.lost_in(&stored).is_some()) {
            return Ok(self.stop_subscribing());
        }
        if agrees {
            quirks::take_stored_time_of_pause(&mut update.status, &stored.status);
            if stream.is_subscription() {
                self.deliver_stored_output(&mut update, stored, Authority::Settled);
            } else if missing != Missing::Nothing {
                self.deliver_stored_output(&mut update, stored, Authority::MayLag);
            }
        } else if quirks::stored_end_overrules(&update.status, &stored.status) {
            return self.on_snapshot(stored, now);
        } else if missing == Missing::Answer {
            quirks::check_for_hidden_pause(self.card.as_deref(), &stored)?;
        }
        Ok(self.end_turn(stream, update))
    }

    fn end_without_stored_task(&mut self, ending: Ending, error: &Error) -> State {
        let needs_stored_task = ending.stream.is_subscription() || ending.missing == Missing::Answer;
        if needs_stored_task && error.is_transient() {
            return self.stop_subscribing();
        }
        self.end_turn(ending.stream, ending.update)
    }

    /// Delivers what the stored task has beyond its stream. A final status that says nothing takes the stored message.
    fn deliver_stored_output(&mut self, update: &mut StatusUpdate, stored: Task, authority: Authority) {
        let stored = with_unread_content_in_status(stored);
        if update.status.message.is_none() && !self.position().has_artifacts() {
            update.status.message.clone_from(&stored.status.message);
            update.status.extra.merge(stored.status.extra.clone());
        }
        let stored = Task { status: update.status.clone(), ..stored };
        for event in self.position().difference(stored, authority, Include::OnlyOutput) {
            self.deliver(event);
        }
    }

    fn end_turn(&mut self, stream: OpenStream, update: StatusUpdate) -> State {
        let is_over = self.ends_at(update.status.state);
        self.answered = None;
        self.deliver(Event::Status(update));
        if is_over { State::Done } else { State::Streaming(stream) }
    }
}
