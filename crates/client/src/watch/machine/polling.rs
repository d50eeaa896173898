//! The transitions while no stream is open: reading the task, and subscribing to it again.

use std::time::Duration;

use a2ax_proto::{ErrorKind, Event, Task};

use super::{Machine, Report, STORED_WITHIN, State, StreamItem, Transition, streaming::OpenStream};
use crate::{
    Error, Notice,
    rt::Instant,
    watch::{answered::AnsweredPause, quirks, retention::promises_to_keep_tasks},
};

/// How many subscriptions in a row may open with what could be a repeat, before polling takes over.
const MAX_POSSIBLE_REPEATS: u8 = 8;
/// How many reads in a row may miss a task that another replica of the agent has.
const MAX_MISSES: u32 = 8;
/// Polls may always read this many bytes a second.
const FREE_POLL_RATE: f64 = 16.0 * 1024.0;
/// Past that rate, the wait between polls is this fraction of the watch's age. Output that grows steadily is
/// then read about nine times in all, however long it takes.
const AGE_DIVISOR: u32 = 8;

/// Whether a read is followed by a subscription or by another read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SubscriptionPolicy {
    /// `possible_repeats` subscriptions in a row were left because their first event may have been a repeat.
    Allowed { possible_repeats: u8 },
    /// The task is polled to its end.
    GivenUp,
}

impl SubscriptionPolicy {
    /// A subscription has delivered a new chunk.
    pub fn note_progress(&mut self) {
        if let Self::Allowed { possible_repeats } = self {
            *possible_repeats = 0;
        }
    }
}

/// Reads in a row that gave no usable snapshot.
#[derive(Clone, Copy)]
pub(super) struct FailedReads {
    since: Instant,
    count: u32,
}

impl Machine {
    pub(super) fn on_polled(&mut self, read: Result<Task, Error>, now: Instant) -> Transition {
        match read {
            Ok(snapshot) => {
                quirks::check_for_hidden_pause(self.card.as_deref(), &snapshot)?;
                self.on_snapshot(snapshot, now)
            }
            Err(error) if error.kind() == Some(ErrorKind::TaskNotFound) && self.replicas_may_not_share_tasks() => {
                self.try_another_replica(error, now)
            }
            Err(error) if error.is_transient() || error.kind() == Some(ErrorKind::Internal) => {
                self.retry_read(error, self.options.patience, now)
            }
            Err(error) => Err(error),
        }
    }

    /// Goes on from a snapshot that was taken after a gap.
    pub(super) fn on_snapshot(&mut self, snapshot: Task, now: Instant) -> Transition {
        if let Some(artifact_id) = self.delivered.lost_in(&snapshot) {
            return self.retry_read(Error::Incomplete(artifact_id), STORED_WITHIN, now);
        }
        self.failed_reads = None;
        self.note_sign_of_life();
        let least_delay = self.least_poll_delay(&snapshot, now);
        if let Some(answered) = &mut self.answered
            && answered.matches(&snapshot.status)
        {
            answered.note_still_shown(now, self.timeout);
            if answered.stands_at(now) {
                self.answered = None;
            }
        }
        let is_over = self.is_ended_by(&snapshot);
        self.deliver_difference(snapshot);
        if is_over {
            return Ok(State::Done);
        }
        // Only polling would notice that the answered pause has reached its deadline.
        let has_deadline = self.answered.as_ref().is_some_and(AnsweredPause::has_deadline);
        if self.subscribing == SubscriptionPolicy::GivenUp || has_deadline {
            return Ok(State::Polling(self.poll_intervals.next_delay().max(least_delay)));
        }
        Ok(State::Subscribing)
    }

    /// Every poll brings the whole task again, so a large one is polled less often.
    fn least_poll_delay(&self, snapshot: &Task, now: Instant) -> Duration {
        let age = self.began.map_or(Duration::ZERO, |began| now.duration_since(began));
        Duration::from_secs_f64(snapshot.size() as f64 / FREE_POLL_RATE).min(age / AGE_DIVISOR)
    }

    fn replicas_may_not_share_tasks(&self) -> bool {
        !self.delivered.has_streamed_chunks() && !self.card.as_deref().is_some_and(promises_to_keep_tasks)
    }

    fn try_another_replica(&mut self, error: Error, now: Instant) -> Transition {
        self.reports.push(Report::TaskMissing);
        if self.count_failed_read(now).count > MAX_MISSES {
            return Err(error);
        }
        Ok(State::Polling(self.options.min_poll_interval))
    }

    /// Reads again, unless reads have been failing for as long as `limit`.
    fn retry_read(&mut self, error: Error, limit: Duration, now: Instant) -> Transition {
        let failed = self.count_failed_read(now);
        if now.duration_since(failed.since) >= limit {
            return Err(error);
        }
        let asked_for = error.retry_after().unwrap_or_default().min(limit);
        let delay = self.poll_intervals.next_delay().max(asked_for);
        self.notify(Notice::Retrying { attempt: failed.count, delay, error });
        Ok(State::Polling(delay))
    }

    fn count_failed_read(&mut self, now: Instant) -> FailedReads {
        let failed = self.failed_reads.get_or_insert(FailedReads { since: now, count: 0 });
        failed.count += 1;
        *failed
    }

    /// A subscription is trusted only if it opens with a snapshot that covers what was delivered.
    pub(super) fn on_subscribed(&mut self, first: StreamItem, now: Instant) -> Transition {
        let snapshot = match first {
            StreamItem::Event(Event::Task(snapshot)) if snapshot.id == self.position().task_id() => {
                quirks::join_artifacts_by_id(snapshot)
            }
            StreamItem::Failed(error) if is_outage(&error) => return Ok(self.poll_later()),
            _ => return Ok(self.stop_subscribing()),
        };
        if self.is_ended_by(&snapshot) {
            return self.on_snapshot(snapshot, now);
        }
        if !self.position().is_covered_by(&snapshot) {
            return Ok(self.stop_subscribing());
        }
        let stream = OpenStream::of_subscription(&snapshot);
        self.deliver_difference(snapshot);
        if matches!(self.subscribing, SubscriptionPolicy::Allowed { possible_repeats: 0 }) {
            self.notify(Notice::Resubscribed { task_id: self.task_id() });
        }
        Ok(State::Streaming(stream))
    }

    /// Polling is this agent's ordinary way, so there is no notice.
    pub(super) fn on_cannot_subscribe(&mut self) -> State {
        self.subscribing = SubscriptionPolicy::GivenUp;
        self.poll_later()
    }

    /// Leaves a subscription whose event may be a repeat. If the event was new, the next read has it.
    pub(super) fn leave_for_possible_repeat(&mut self) -> State {
        if let SubscriptionPolicy::Allowed { possible_repeats } = &mut self.subscribing {
            *possible_repeats += 1;
            if *possible_repeats < MAX_POSSIBLE_REPEATS {
                return self.poll_later();
            }
        }
        self.stop_subscribing()
    }

    /// Reads the task after its stream has dropped. A stream that closes on a pause has not dropped.
    pub(super) fn catch_up(&mut self) -> State {
        if !self.position().state().is_paused() {
            self.notify(Notice::StreamDropped { task_id: self.task_id() });
        }
        self.poll_later()
    }

    pub(super) fn stop_subscribing(&mut self) -> State {
        if self.subscribing != SubscriptionPolicy::GivenUp {
            self.subscribing = SubscriptionPolicy::GivenUp;
            self.notify(Notice::Polling { task_id: self.task_id() });
        }
        self.poll_later()
    }

    pub(super) fn poll_later(&mut self) -> State {
        State::Polling(self.poll_intervals.next_delay())
    }
}

/// Whether the way to the agent failed for now, which says nothing against its subscriptions.
fn is_outage(error: &Error) -> bool {
    matches!(error, Error::Unreachable { .. } | Error::Interrupted { .. } | Error::Http(_)) && error.is_transient()
}
