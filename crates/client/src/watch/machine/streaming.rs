//! The transitions while a stream is open: its events, its silence and its failure.

use std::time::Duration;

use a2ax_proto::{ArtifactUpdate, Event, StatusUpdate, Task};

use super::{IN_FLIGHT, Machine, State, StreamItem, Transition, delivery::ChunkSource};
use crate::{
    Backoff, Error,
    rt::Instant,
    watch::{
        overlap::{Overlap, has_content},
        position::{Authority, Include},
        quirks,
    },
};

/// A silent stream is checked against the task after this long, and then ever less often. The
/// connection may be half open, and a2a-sdk 0.3 does not tell open streams of a cancel.
const FIRST_CHECK: Duration = Duration::from_secs(5);
const SLOWEST_CHECK: Duration = Duration::from_secs(60);

/// What the machine knows of the stream that the driver holds.
pub(super) struct OpenStream {
    origin: Origin,
    silence_limits: Backoff,
    /// How much longer an agent that answers no read is waited for.
    time_left: Duration,
}

enum Origin {
    /// The send opened it, so it has every event.
    Send,
    /// A subscription whose next event may repeat the snapshot that it opened with.
    Overlapping(Box<Overlap>),
    /// A subscription that has gone past its snapshot.
    Subscription,
}

impl OpenStream {
    pub fn of_send() -> Self {
        Self::new(Origin::Send)
    }

    pub fn of_subscription(snapshot: &Task) -> Self {
        Self::new(Origin::Overlapping(Box::new(Overlap::of(snapshot))))
    }

    fn new(origin: Origin) -> Self {
        Self { origin, silence_limits: Backoff::doubling(FIRST_CHECK, SLOWEST_CHECK), time_left: Duration::MAX }
    }

    /// Whether it joined the task midway, so that chunks may have been missed.
    pub fn is_subscription(&self) -> bool {
        !matches!(self.origin, Origin::Send)
    }

    pub fn silence_limit(&self) -> Duration {
        self.silence_limits.peek().min(self.time_left.max(IN_FLIGHT))
    }

    fn may_repeat(&self, event: &Event) -> bool {
        matches!(&self.origin, Origin::Overlapping(overlap) if overlap.may_hold(event))
    }
}

impl Machine {
    pub(super) fn on_stream_item(&mut self, mut stream: OpenStream, item: StreamItem, now: Instant) -> Transition {
        match item {
            StreamItem::Event(event) => {
                stream.silence_limits.reset();
                stream.time_left = Duration::MAX;
                self.note_sign_of_life();
                Ok(self.on_event(stream, event, now))
            }
            StreamItem::Failed(error) if error.is_transient() => Ok(self.catch_up()),
            StreamItem::Failed(error @ Error::TooLarge { .. }) => Err(error),
            StreamItem::Failed(error) => Ok(State::CheckingStreamError(stream, Box::new(error))),
            StreamItem::Closed => Ok(self.on_closed()),
            StreamItem::Silent if self.is_frozen(now) => Err(Error::TimedOut(self.options.max_silence)),
            StreamItem::Silent => Ok(self.on_silent(stream)),
        }
    }

    fn on_event(&mut self, stream: OpenStream, event: Event, now: Instant) -> State {
        if event.task_id().is_some_and(|id| id != self.position().task_id()) {
            return State::Streaming(stream);
        }
        if stream.may_repeat(&event) {
            return self.leave_for_possible_repeat();
        }
        match event {
            Event::Task(snapshot) => self.on_streamed_snapshot(stream, snapshot),
            Event::Artifact(chunk) => self.on_chunk(stream, chunk),
            Event::Status(update) => self.on_status(stream, update, now),
            Event::Message(_) => {
                self.deliver(event);
                State::Streaming(stream)
            }
        }
    }

    fn on_streamed_snapshot(&mut self, stream: OpenStream, snapshot: Task) -> State {
        let is_over = self.is_ended_by(&snapshot);
        if is_over && stream.is_subscription() {
            // Only a read can confirm what a subscription delivered.
            return State::Polling(Duration::ZERO);
        }
        self.deliver_difference(quirks::join_artifacts_by_id(snapshot));
        if is_over { State::Done } else { State::Streaming(stream) }
    }

    fn on_chunk(&mut self, mut stream: OpenStream, chunk: ArtifactUpdate) -> State {
        let is_known = self.position().has_artifact(&chunk.artifact.artifact_id);
        if chunk.append && !is_known && stream.is_subscription() {
            self.delivered.missed_artifact = Some(chunk.artifact.artifact_id);
            return self.stop_subscribing();
        }
        let source = if stream.is_subscription() { ChunkSource::Subscription } else { ChunkSource::SendStream };
        self.delivered.note_source(source);

        let chunk = Event::Artifact(ArtifactUpdate { append: chunk.append && is_known, ..chunk });
        if stream.is_subscription() && has_content(&chunk) {
            stream.origin = Origin::Subscription;
            self.subscribing.note_progress();
        }
        self.deliver(chunk);
        State::Streaming(stream)
    }

    fn on_status(&mut self, stream: OpenStream, update: StatusUpdate, now: Instant) -> State {
        if self.position().state().is_paused()
            && let Some(answered) = &mut self.answered
            && answered.is_restated_by(&update.status)
        {
            answered.note_restated();
            return State::Streaming(stream);
        }
        if update.status.state.is_settled() {
            return self.on_final_status(stream, update, now);
        }
        self.deliver(Event::Status(update));
        State::Streaming(stream)
    }

    fn on_closed(&mut self) -> State {
        if self.position().state().is_paused()
            && let Some(answered) = &mut self.answered
        {
            answered.note_stream_closed();
            if answered.is_final_on_close() {
                self.answered = None;
                if !self.options.through_pauses {
                    return State::Done;
                }
            }
        }
        self.catch_up()
    }

    fn on_silent(&mut self, stream: OpenStream) -> State {
        if self.position().state().is_paused()
            && let Some(answered) = &self.answered
            && answered.is_final_on_silence()
        {
            self.answered = None;
            if !self.options.through_pauses {
                return State::Done;
            }
        }
        State::CheckingSilence(stream)
    }

    fn is_frozen(&self, now: Instant) -> bool {
        self.silent_since.is_some_and(|since| now.duration_since(since) >= self.options.max_silence)
    }

    /// A read that fails never ends the watch by itself, because the stream may have spoken meanwhile.
    pub(super) fn on_silence_checked(
        &mut self,
        mut stream: OpenStream,
        read: Result<Task, Error>,
        now: Instant,
    ) -> State {
        if read.as_ref().is_err_and(Error::is_silence) {
            let since = *self.silent_since.get_or_insert(now);
            stream.time_left = self.options.max_silence.saturating_sub(now.duration_since(since));
        } else {
            stream.time_left = Duration::MAX;
            self.note_sign_of_life();
        }
        if read.is_ok_and(|snapshot| self.is_behind(snapshot)) {
            return State::AwaitingLateEvent(stream);
        }
        stream.silence_limits.grow();
        State::Streaming(stream)
    }

    /// Whether the snapshot has output or a state that was not delivered.
    fn is_behind(&self, snapshot: Task) -> bool {
        if self.is_answered_pause(&snapshot) {
            return false;
        }
        let difference = self.position().difference(snapshot, Authority::MayLag, Include::Status);
        difference.iter().any(|event| match event {
            Event::Status(update) => update.status.state != self.position().state(),
            Event::Artifact(_) => true,
            Event::Task(_) | Event::Message(_) => false,
        })
    }

    /// An agent that broke may leave its task working for ever, so the watch goes on only if the
    /// error was about the stream and not about the run.
    pub(super) fn on_stream_error_checked(
        &mut self,
        stream: &OpenStream,
        error: Error,
        read: Result<Task, Error>,
        now: Instant,
    ) -> Transition {
        let Ok(snapshot) = read else { return Err(error) };
        if self.is_ended_by(&snapshot) {
            return self.on_snapshot(snapshot, now);
        }
        if !stream.is_subscription() && quirks::abandons_its_task(&error) {
            return Err(error);
        }
        if !error.may_have_run() || matches!(error, Error::Malformed(_)) {
            return Ok(self.stop_subscribing());
        }
        Err(error)
    }
}
