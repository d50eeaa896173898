//! Queues events for the consumer, and keeps the record of what it was given.

use a2ax_proto::{Event, Role, Task, TaskState, reading::Reading};

use super::Machine;
use crate::{
    Notice,
    watch::{
        Position,
        position::{Authority, Include},
        tokens::TokenTracker,
    },
};

/// What an error calls an answer that came outside any artifact.
const ANSWER: &str = "answer";

/// What the consumer was given, and how much of that the stored task must confirm.
pub(super) struct Delivered {
    pub position: Position,
    /// The least certain source of any chunk so far.
    source: ChunkSource,
    /// An artifact whose start was missed. A later chunk of it was seen, and not delivered.
    pub missed_artifact: Option<String>,
    tokens: TokenTracker,
}

/// Where chunks came from, from the most certain to agree with the stored task to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ChunkSource {
    Snapshots,
    /// A snapshot may lag behind these chunks, or lack them.
    SendStream,
    /// The stream joined midway, so the finished task has to confirm these chunks.
    Subscription,
}

impl Delivered {
    pub fn up_to(position: Position) -> Self {
        // A stored position does not say where its chunks came from, so a snapshot may lag behind them.
        let source = if position.has_artifacts() { ChunkSource::SendStream } else { ChunkSource::Snapshots };
        Self { position, source, missed_artifact: None, tokens: TokenTracker::default() }
    }

    pub fn note_source(&mut self, source: ChunkSource) {
        self.source = self.source.max(source);
    }

    pub fn has_streamed_chunks(&self) -> bool {
        self.source != ChunkSource::Snapshots
    }

    /// An artifact that a stream left unfinished and that this snapshot, of a completed task, cannot make whole.
    pub fn lost_in(&self, snapshot: &Task) -> Option<String> {
        if snapshot.status.state != TaskState::Completed {
            return None;
        }
        if self.tokens.were_streamed() && !self.position.has_artifacts() && says_nothing(snapshot) {
            return Some(ANSWER.to_owned());
        }
        if let Some(id) = &self.missed_artifact
            && snapshot.artifacts.by_id(id).is_none()
        {
            return Some(id.clone());
        }
        let lost = match self.source {
            ChunkSource::Snapshots => None,
            ChunkSource::SendStream => self.position.lost_in(snapshot),
            ChunkSource::Subscription => self.position.lost_in(snapshot).or_else(|| self.position.shorter_in(snapshot)),
        };
        lost.map(str::to_owned)
    }
}

fn says_nothing(task: &Task) -> bool {
    task.artifacts.is_empty() && Reading::of(task).said().next().is_none()
}

impl Machine {
    pub(super) fn deliver(&mut self, mut event: Event) {
        if let Event::Artifact(chunk) = &event
            && self.position().is_shrunk_by(chunk)
        {
            self.notify(Notice::Shrunk { artifact_id: chunk.artifact.artifact_id.clone() });
        }
        if event.status().is_some_and(|status| status.state == TaskState::Unspecified) {
            self.notify(Notice::UnknownState);
        }
        let shows_agent_moved_on = match &event {
            Event::Status(_) => true,
            Event::Message(message) => message.role == Role::Agent && self.position().state().is_paused(),
            Event::Task(_) | Event::Artifact(_) => false,
        };
        if shows_agent_moved_on {
            // From here on, a pause that cannot be told from the answered one is a new one.
            self.answered.take_if(|answered| !answered.is_distinct());
        }
        self.delivered.tokens.track(&mut event);
        self.delivered.position.advance(&event);
        self.poll_intervals.reset();
        self.events.push_back(event);
    }

    /// Delivers what the snapshot adds.
    pub(super) fn deliver_difference(&mut self, snapshot: Task) {
        let is_stale = self.is_answered_pause(&snapshot);
        let authority = if snapshot.status.state.is_settled() && !is_stale {
            Authority::Settled
        } else if self.delivered.has_streamed_chunks() {
            Authority::MayLag
        } else {
            Authority::OnlySource
        };
        let include = if is_stale { Include::OnlyOutput } else { Include::Status };
        for event in self.position().difference(snapshot, authority, include) {
            self.deliver(event);
        }
    }

    /// Whether the watch is over once the snapshot is delivered. Ask before delivering it, which may
    /// forget the answered pause.
    pub(super) fn is_ended_by(&self, snapshot: &Task) -> bool {
        self.ends_at(snapshot.status.state) && !self.is_answered_pause(snapshot)
    }

    pub(super) fn ends_at(&self, state: TaskState) -> bool {
        state.is_terminal() || (state.is_paused() && !self.options.through_pauses)
    }

    pub(super) fn is_answered_pause(&self, snapshot: &Task) -> bool {
        self.answered.as_ref().is_some_and(|answered| answered.matches(&snapshot.status))
    }
}
