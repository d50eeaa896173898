//! What has been delivered of a task, and what a snapshot adds to it. Pure.

use std::collections::HashMap;

use a2ax_proto::{
    Artifact, ArtifactUpdate, Content, Event, Message, Part, Role, StatusUpdate, Task, TaskState, TaskStatus,
    reading::Reading,
};
use serde::{Deserialize, Serialize};

use super::digest::Digest;

/// How far a consumer has come in a task: lengths and fingerprints, never content.
///
/// Make one from the task as folded so far, or [`advance`](Self::advance) it event by event. It
/// can be stored with `serde`, and [resumed](super::WatchOptions::resume) from in another process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    task_id: String,
    status: StatusMark,
    artifacts: HashMap<String, ArtifactMark>,
    /// The newest message of the history, and the newest that came in a status.
    anchors: [Option<Digest>; 2],
    /// The message of the status before the newest. An agent's history often ends with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    earlier_status_message: Option<Digest>,
    metadata: Digest,
    bytes: usize,
    /// The length and digest of the status's text, if the next status may repeat it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    repeatable: Option<(usize, Digest)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct StatusMark {
    state: TaskState,
    microseconds: Option<i64>,
    message: Option<Digest>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct ArtifactMark {
    /// A byte of text is one unit, and so is any other part: agents may join or split text.
    units: usize,
    digest: Digest,
    /// The units and digest of its first chunk, to tell a copy that lags from a replacement.
    head: (usize, Digest),
    bytes: usize,
    whole: bool,
}

/// How far to believe a snapshot that disagrees with what was delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Authority {
    /// It may lag behind a stream, so it can only add.
    MayLag,
    /// Nothing but snapshots was delivered, so one that is not shorter replaces.
    OnlySource,
    /// The agent's turn is over, and this is its result.
    Settled,
}

impl StatusMark {
    pub fn of(status: &TaskStatus) -> Self {
        let microseconds = status.timestamp.map(|time| time.as_microsecond());
        Self { state: status.state, microseconds, message: status.message.as_ref().map(Digest::of_message) }
    }

    /// Streams and snapshots of the same status may each leave the time or the message out.
    pub fn matches(&self, status: &TaskStatus) -> bool {
        let other = Self::of(status);
        self.state == other.state
            && self.microseconds.zip(other.microseconds).is_none_or(|(mine, theirs)| mine == theirs)
            && (other.message.is_none() || self.message == other.message)
    }

    /// Whether a later status in the same state could be told from this one.
    pub fn is_distinct(&self) -> bool {
        self.microseconds.is_some() || self.message.is_some()
    }

    fn is_ahead_of(&self, status: &TaskStatus) -> bool {
        let by_time = self.microseconds.zip(Self::of(status).microseconds).is_some_and(|(mine, theirs)| mine > theirs);
        let by_state = self.state == TaskState::Working && status.state == TaskState::Submitted;
        // A clock that steps back must not hide the end of a turn.
        !status.state.is_settled() && !self.state.is_paused() && (by_time || by_state)
    }
}

impl ArtifactMark {
    fn add(&mut self, artifact: &Artifact) {
        let is_first = self.units == 0;
        self.units += artifact.parts.iter().map(units).sum::<usize>();
        self.digest = artifact.parts.iter().fold(self.digest, Digest::part);
        self.bytes += artifact.size();
        if is_first {
            self.head = (self.units, self.digest);
        }
    }

    /// Whether `parts` begin as the delivered content does, but stop short of it.
    fn is_ahead_of(&self, parts: &[Part]) -> bool {
        let head = Self { units: self.head.0, digest: self.head.1, ..Self::default() };
        parts.iter().map(units).sum::<usize>() < self.units && (parts.is_empty() || head.end_in(parts).is_some())
    }

    /// Where the delivered content ends in `parts`: a part's index and a byte within it. `None`
    /// unless `parts` starts with that content.
    fn end_in(&self, parts: &[Part]) -> Option<(usize, usize)> {
        let (mut left, mut digest) = (self.units, Digest::default());
        for (index, part) in parts.iter().enumerate() {
            if units(part) > left {
                let start = part.as_text().unwrap_or_default().get(..left)?;
                return (digest.bytes(start.as_bytes()) == self.digest).then_some((index, left));
            }
            (left, digest) = (left - units(part), digest.part(part));
        }
        (left == 0 && digest == self.digest).then_some((parts.len(), 0))
    }
}

fn units(part: &Part) -> usize {
    part.as_text().map_or(1, str::len)
}

impl Position {
    /// The position of a consumer who holds this task.
    pub fn of(task: &Task) -> Self {
        let mut position = Self {
            task_id: task.id.clone(),
            anchors: [task.history.last().map(Digest::of_message), None],
            metadata: Digest::of_fields(&task.metadata),
            ..Self::default()
        };
        position.mark_status(&task.status);
        position.mark_repeatable(&task.status);
        task.artifacts.iter().for_each(|artifact| position.mark_chunk(artifact, true, false));
        position
    }

    /// The task.
    pub fn task_id(&self) -> &str {
        &self.task_id
    }

    /// The task's state as last delivered.
    pub fn state(&self) -> TaskState {
        self.status.state
    }

    /// Moves past one event of a watch.
    pub fn advance(&mut self, event: &Event) {
        match event {
            Event::Task(task) => *self = Self::of(task),
            Event::Message(message) => {
                self.anchors[0] = Some(Digest::of_message(message));
                self.bytes += message.size();
            }
            Event::Status(update) => {
                self.bytes = self.bytes.saturating_sub(self.mark_repeatable(&update.status));
                self.mark_status(&update.status);
                if !update.metadata.is_empty() {
                    self.metadata = Digest::of_fields(&update.metadata);
                }
                self.bytes += event.size();
            }
            Event::Artifact(update) => self.mark_chunk(&update.artifact, update.append, update.last_chunk),
        }
    }

    /// The chunks that bring a consumer from here to a snapshot's artifacts.
    pub fn chunks_until(&self, snapshot: Task) -> Vec<Event> {
        self.difference(Task { history: Vec::new(), ..snapshot }, Authority::Settled, false)
    }

    fn mark_status(&mut self, status: &TaskStatus) {
        self.status = StatusMark::of(status);
        if self.status.message.is_some() && self.status.message != self.anchors[1] {
            self.earlier_status_message = self.anchors[1];
        }
        self.anchors[1] = self.status.message.or(self.anchors[1]);
    }

    /// Gives the length of the earlier text if the status repeats it. A fold keeps that text only once.
    fn mark_repeatable(&mut self, status: &TaskStatus) -> usize {
        let earlier = self.repeatable.take();
        let Some(text) = status.repeatable_text().map(str::as_bytes) else { return 0 };
        let (start, rest) = text.split_at(earlier.map_or(0, |(length, _)| length.min(text.len())));
        let digest = Digest::default().bytes(start);
        self.repeatable = Some((text.len(), digest.bytes(rest)));
        if earlier == Some((start.len(), digest)) { start.len() } else { 0 }
    }

    fn mark_chunk(&mut self, artifact: &Artifact, append: bool, last: bool) {
        let mark = self.artifacts.entry(artifact.artifact_id.clone()).or_default();
        self.bytes = self.bytes.saturating_sub(mark.bytes);
        if !append {
            *mark = ArtifactMark::default();
        }
        mark.add(artifact);
        mark.whole = last;
        self.bytes += mark.bytes;
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn has_artifact(&self, id: &str) -> bool {
        self.artifacts.contains_key(id)
    }

    pub(super) fn has_artifacts(&self) -> bool {
        !self.artifacts.is_empty()
    }

    pub(super) fn is_shrunk_by(&self, update: &ArtifactUpdate) -> bool {
        let delivered = self.artifacts.get(&update.artifact.artifact_id).filter(|_| !update.append);
        delivered.is_some_and(|mark| update.artifact.parts.iter().map(units).sum::<usize>() < mark.units)
    }

    /// Whether the snapshot starts with all that was delivered.
    pub(super) fn is_covered_by(&self, snapshot: &Task) -> bool {
        self.artifacts
            .iter()
            .all(|(id, mark)| snapshot.artifacts.by_id(id).is_some_and(|theirs| mark.end_in(&theirs.parts).is_some()))
    }

    /// An artifact that was cut off and that the snapshot cannot complete.
    pub(super) fn lost_in(&self, snapshot: &Task) -> Option<&str> {
        let mut cut_off = self.artifacts.iter().filter(|(_, mark)| !mark.whole);
        let lost = cut_off
            .find(|(id, mark)| snapshot.artifacts.by_id(id).is_none_or(|theirs| mark.is_ahead_of(&theirs.parts)));
        lost.map(|(id, _)| id.as_str())
    }

    /// An artifact that the snapshot has the start of, but less of than was delivered.
    pub(super) fn shorter_in(&self, snapshot: &Task) -> Option<&str> {
        let kept = |id| snapshot.artifacts.by_id(id).filter(|theirs| !theirs.parts.is_empty());
        let longer =
            self.artifacts.iter().find(|(id, mark)| kept(id).is_some_and(|theirs| mark.is_ahead_of(&theirs.parts)));
        longer.map(|(id, _)| id.as_str())
    }

    /// The events that bring a consumer from here to the snapshot: chunks, messages, then the
    /// status, unless `with_status` is false.
    pub(super) fn difference(&self, snapshot: Task, authority: Authority, with_status: bool) -> Vec<Event> {
        let snapshot = with_unread_content_in_status(snapshot);
        let Task { id: task_id, context_id, status, artifacts, history, metadata, .. } = snapshot;
        let chunks = artifacts.into_iter().filter_map(|artifact| self.missing_from(artifact, authority));
        let mut events: Vec<_> = chunks
            .map(|(artifact, append)| {
                let (task_id, context_id, last_chunk) =
                    (task_id.clone(), context_id.clone(), status.state.is_terminal());
                Event::Artifact(ArtifactUpdate {
                    task_id,
                    context_id,
                    artifact,
                    append,
                    last_chunk,
                    ..ArtifactUpdate::default()
                })
            })
            .collect();
        let owned_by_task = |message| Event::Message(Message { task_id: Some(task_id.clone()), ..message });
        // langgraph-api 0.16 gives the history of the whole conversation.
        let is_own = |message: &Message| message.task_id.as_ref().is_none_or(|id| *id == task_id);
        events.extend(self.unseen(history, &status).filter(is_own).map(owned_by_task));

        let new_metadata = !metadata.is_empty() && Digest::of_fields(&metadata) != self.metadata;
        let is_news = !self.status.matches(&status) || (new_metadata && !status.state.is_paused());
        if with_status && is_news && !self.status.is_ahead_of(&status) {
            events.push(Event::Status(StatusUpdate {
                task_id,
                context_id,
                status,
                metadata,
                ..StatusUpdate::default()
            }));
        }
        events
    }

    /// What to send of a snapshot's artifact, and whether it appends.
    fn missing_from(&self, mut artifact: Artifact, authority: Authority) -> Option<(Artifact, bool)> {
        let Some(mark) = self.artifacts.get(&artifact.artifact_id) else { return Some((artifact, false)) };
        let Some((index, byte)) = mark.end_in(&artifact.parts) else {
            let replaces = match authority {
                Authority::MayLag => false,
                Authority::OnlySource => artifact.parts.iter().map(units).sum::<usize>() >= mark.units,
                Authority::Settled => !mark.is_ahead_of(&artifact.parts),
            };
            return replaces.then_some((artifact, false));
        };
        artifact.parts.drain(..index);
        if let Content::Text(text) = &mut artifact.parts.first_mut()?.content {
            text.drain(..byte);
        }
        Some((artifact, true))
    }

    /// The history's messages after the newest that was delivered. If that one is not there, the
    /// history may lag, and nothing is known to be new. But a task that has settled cannot lag: its
    /// history was trimmed, or has new ids on every read as in agno 3.1, and may hold the only answer.
    fn unseen(&self, history: Vec<Message>, status: &TaskStatus) -> impl Iterator<Item = Message> {
        let was_delivered = |message: &Message| {
            let digest = Some(Digest::of_message(message));
            self.anchors.contains(&digest) || self.earlier_status_message == digest
        };
        let newest_seen = history.iter().rposition(was_delivered);
        let from = match newest_seen {
            Some(seen) => seen + 1,
            None if self.anchors[0].is_none() => 0,
            None if status.state.is_settled() && !self.status.matches(status) => {
                history.iter().rposition(|message| message.role == Role::User).map_or(0, |asked| asked + 1)
            }
            None => history.len(),
        };
        let in_status = status.message.as_ref().map(Digest::of_message);
        history.into_iter().skip(from).filter(move |message| Some(Digest::of_message(message)) != in_status)
    }
}

/// No update carries a task's unknown members. If they are all that it has to say, its status does.
pub(super) fn with_unread_content_in_status(mut task: Task) -> Task {
    if !task.extra.is_empty() && Reading::of(&task).not_understood().is_some() {
        task.status.extra.merge(std::mem::take(&mut task.extra));
    }
    task
}
