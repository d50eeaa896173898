//! What has been delivered of a task, and what a snapshot adds to it.

use std::collections::HashMap;

use a2ax_proto::{
    Artifact, ArtifactUpdate, Content, Event, Message, Part, StatusUpdate, Task, TaskState, TaskStatus,
    reading::Reading,
};
use serde::{Deserialize, Serialize};

use super::{digest::Digest, quirks};

/// How far a consumer has come in a task: lengths and fingerprints, never content.
///
/// Make one from the task as folded so far, or [`advance`](Self::advance) it event by event. It
/// can be stored with `serde`, and [resumed](super::WatchOptions::resume) from in another process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    // The names and shapes of these fields, and of the marks in them, are a stored format.
    task_id: String,
    status: StatusMark,
    artifacts: HashMap<String, ArtifactMark>,
    /// The newest message of the history, and the newest that came in a status.
    anchors: [Option<Digest>; 2],
    /// The message of the status before the newest. An agent's history often ends with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    earlier_status_message: Option<Digest>,
    metadata: Digest,
    /// The size of the output so far, for the limit on it.
    bytes: usize,
    /// The length and digest of the status's text, if the next status may repeat it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    repeatable: Option<(usize, Digest)>,
}

/// Identifies a status.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct StatusMark {
    state: TaskState,
    microseconds: Option<i64>,
    message: Option<Digest>,
}

/// Identifies what was delivered of an artifact.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct ArtifactMark {
    /// A byte of text is one unit, and so is any other part: agents may join or split text.
    units: usize,
    digest: Digest,
    /// The units and digest of its first chunk, to tell a copy that lags from a replacement.
    head: (usize, Digest),
    /// The digest before its newest chunk, to recognize a copy that holds only that chunk.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    before_tail: Option<Digest>,
    bytes: usize,
    /// Whether its newest chunk was marked as the last.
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

/// Which events a difference has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Include {
    /// Chunks and messages.
    OnlyOutput,
    /// The status too, if it is new.
    Status,
}

/// What a chunk does to its artifact.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Merge {
    Append,
    Replace,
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
        let added = artifact.parts.iter().map(units).sum::<usize>();
        if !is_first && added > 0 {
            self.before_tail = Some(self.digest);
        }
        self.units += added;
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

    /// Whether `parts` are the newest of several chunks. An agent that ignores `append` when it stores has only that.
    fn ends_with(&self, parts: &[Part]) -> bool {
        self.before_tail.is_some_and(|before| parts.iter().fold(before, Digest::part) == self.digest)
    }

    /// Whether `parts` may be just a later chunk than the several that were delivered, as @a2a-js/sdk 0.3 keeps it.
    /// A shorter rewrite of those chunks looks the same, and a false alarm is better than a piece taken for the whole.
    fn may_be_followed_by(&self, parts: &[Part]) -> bool {
        let [only] = parts else { return false };
        self.before_tail.is_some() && only.as_text().is_some() && units(only) < self.units && !self.ends_with(parts)
    }

    /// Where the delivered content ends in `parts`: a part's index and a byte within it. `None`
    /// unless `parts` starts with that content.
    fn end_in(&self, parts: &[Part]) -> Option<(usize, usize)> {
        let mut left = self.units;
        let mut digest = Digest::default();
        for (index, part) in parts.iter().enumerate() {
            if units(part) > left {
                let start = part.as_text().unwrap_or_default().get(..left)?;
                return (digest.bytes(start.as_bytes()) == self.digest).then_some((index, left));
            }
            left -= units(part);
            digest = digest.part(part);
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
        for artifact in &task.artifacts {
            position.mark_chunk(artifact, Merge::Append);
        }
        position
    }

    /// The task's id.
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
            Event::Artifact(update) => {
                let merge = if update.append { Merge::Append } else { Merge::Replace };
                let mark = self.mark_chunk(&update.artifact, merge);
                mark.whole = update.last_chunk;
            }
        }
    }

    /// The chunks that bring a consumer from here to a snapshot's artifacts.
    pub fn chunks_until(&self, snapshot: Task) -> Vec<Event> {
        self.difference(Task { history: Vec::new(), ..snapshot }, Authority::Settled, Include::OnlyOutput)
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

    fn mark_chunk(&mut self, artifact: &Artifact, merge: Merge) -> &mut ArtifactMark {
        let mark = self.artifacts.entry(artifact.artifact_id.clone()).or_default();
        self.bytes = self.bytes.saturating_sub(mark.bytes);
        if merge == Merge::Replace {
            *mark = ArtifactMark::default();
        }
        mark.add(artifact);
        self.bytes += mark.bytes;
        mark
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
        if update.append {
            return false;
        }
        let delivered = self.artifacts.get(&update.artifact.artifact_id);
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
        let lost = cut_off.find(|(id, mark)| match snapshot.artifacts.by_id(id) {
            Some(theirs) => mark.is_ahead_of(&theirs.parts) || mark.may_be_followed_by(&theirs.parts),
            None => true,
        });
        lost.map(|(id, _)| id.as_str())
    }

    /// An artifact that the snapshot has the start of, but less of than was delivered.
    pub(super) fn shorter_in(&self, snapshot: &Task) -> Option<&str> {
        let kept = |id| snapshot.artifacts.by_id(id).filter(|theirs| !theirs.parts.is_empty());
        let longer =
            self.artifacts.iter().find(|(id, mark)| kept(id).is_some_and(|theirs| mark.is_ahead_of(&theirs.parts)));
        longer.map(|(id, _)| id.as_str())
    }

    /// The events that bring a consumer from here to the snapshot: chunks, messages, then the status.
    pub(super) fn difference(&self, snapshot: Task, authority: Authority, include: Include) -> Vec<Event> {
        let snapshot = with_unread_content_in_status(snapshot);
        let Task { id: task_id, context_id, status, artifacts, history, metadata, .. } = snapshot;
        let mut events = Vec::new();
        for artifact in artifacts {
            let Some((artifact, merge)) = self.missing_from(artifact, authority) else { continue };
            events.push(Event::Artifact(ArtifactUpdate {
                task_id: task_id.clone(),
                context_id: context_id.clone(),
                artifact,
                append: merge == Merge::Append,
                last_chunk: status.state.is_terminal(),
                ..ArtifactUpdate::default()
            }));
        }
        for message in self.unseen(history, &status) {
            if !quirks::is_of_another_task(&message, &task_id) {
                events.push(Event::Message(Message { task_id: Some(task_id.clone()), ..message }));
            }
        }

        let new_metadata = !metadata.is_empty() && Digest::of_fields(&metadata) != self.metadata;
        let is_news = !self.status.matches(&status) || (new_metadata && !status.state.is_paused());
        if include == Include::Status && is_news && !self.status.is_ahead_of(&status) {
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

    /// What is still to be delivered of a snapshot's artifact.
    fn missing_from(&self, mut artifact: Artifact, authority: Authority) -> Option<(Artifact, Merge)> {
        let Some(mark) = self.artifacts.get(&artifact.artifact_id) else { return Some((artifact, Merge::Replace)) };
        let Some((index, byte)) = mark.end_in(&artifact.parts) else {
            let replaces = match authority {
                Authority::MayLag => false,
                Authority::OnlySource => artifact.parts.iter().map(units).sum::<usize>() >= mark.units,
                Authority::Settled => !mark.is_ahead_of(&artifact.parts) && !mark.ends_with(&artifact.parts),
            };
            return replaces.then_some((artifact, Merge::Replace));
        };
        artifact.parts.drain(..index);
        if let Content::Text(text) = &mut artifact.parts.first_mut()?.content {
            text.drain(..byte);
        }
        Some((artifact, Merge::Append))
    }

    /// The history's messages after the newest that was delivered. If that one is not there, the
    /// history may lag, and nothing is known to be new. But a task that has settled cannot lag: its
    /// history was trimmed or has new ids, and its latest turn may hold the only answer.
    fn unseen(&self, history: Vec<Message>, status: &TaskStatus) -> impl Iterator<Item = Message> {
        let was_delivered = |message: &Message| {
            let digest = Some(Digest::of_message(message));
            self.anchors.contains(&digest) || self.earlier_status_message == digest
        };
        let newest_seen = history.iter().rposition(was_delivered);
        let from = match newest_seen {
            Some(seen) => seen + 1,
            None if self.anchors[0].is_none() => 0,
            None if status.state.is_settled() && !self.status.matches(status) => quirks::start_of_latest_turn(&history),
            None => history.len(),
        };
        let in_status = status.message.as_ref().map(Digest::of_message);
        history.into_iter().skip(from).filter(move |message| Some(Digest::of_message(message)) != in_status)
    }
}

/// Moves a task's unknown members into its status if they are all that it has to say, because no
/// update can carry them otherwise.
pub(super) fn with_unread_content_in_status(mut task: Task) -> Task {
    if !task.extra.is_empty() && Reading::of(&task).not_understood().is_some() {
        task.status.extra.merge(std::mem::take(&mut task.extra));
    }
    task
}

#[cfg(test)]
mod tests {
    use a2ax_proto::{
        TaskState::{Completed, Submitted, Working},
        Timestamp,
    };

    use super::{Authority::*, *};
    use crate::watch::fixtures::{chunk, said, status, task, words};

    /// The position in a working task after these chunks.
    fn after(chunks: &[&str]) -> Position {
        let mut position = Position::of(&task(Working, &[]));
        for word in chunks {
            position.advance(&chunk(word));
        }
        position
    }

    #[test]
    fn a_snapshot_that_continues_the_output_adds_the_rest_however_it_is_split() {
        let cases: [(&[&str], &str); 5] = [
            (&["ab", "c"], ""),
            (&["abc"], ""),
            (&["abcd"], "+d"),
            (&["a", "bc", "d", "e"], "+de"),
            (&["a", "bcé"], "+é"),
        ];
        for (parts, expected) in cases {
            let position = after(&["=ab", "+c"]);
            let snapshot = task(Working, parts);
            assert!(position.is_covered_by(&snapshot), "{parts:?}");
            assert_eq!(words(position.difference(snapshot, MayLag, Include::Status)), expected, "{parts:?}");
        }
    }

    #[test]
    fn a_snapshot_that_disagrees_replaces_the_output_as_far_as_it_has_the_authority() {
        // What the snapshot holds, and what follows from it with `MayLag`, `OnlySource` and `Settled`.
        let cases = [
            ("ab", ["", "", ""]),
            // Only the newest chunk was stored.
            ("c", ["", "", ""]),
            ("x", ["", "", "=x"]),
            ("wxyz", ["", "=wxyz", "=wxyz"]),
            // The delivered length ends inside a character of this text.
            ("abé", ["", "=abé", "=abé"]),
        ];
        for (text, expected) in cases {
            let position = after(&["=ab", "+c"]);
            let difference = |authority| words(position.difference(task(Working, &[text]), authority, Include::Status));
            assert_eq!([MayLag, OnlySource, Settled].map(difference), expected, "{text}");
            assert!(!position.is_covered_by(&task(Working, &[text])), "{text}");
        }
    }

    #[test]
    fn output_is_lost_if_it_was_cut_off_and_the_snapshot_has_less() {
        let cut_off = after(&["=ab", "+c"]);
        let mut whole = cut_off.clone();
        let Event::Artifact(empty) = chunk("+") else { panic!("not a chunk") };
        whole.advance(&Event::Artifact(ArtifactUpdate { last_chunk: true, ..empty }));

        // What the snapshot holds, whether that loses the artifact, and whether it is a shorter copy.
        let cases: [(&[&str], bool, bool); 7] = [
            (&[], true, false),
            (&["ab"], true, true),
            (&["abc"], false, false),
            // Only the newest chunk was stored, or only a later one.
            (&["c"], false, false),
            (&["x"], true, false),
            // The output was rewritten.
            (&["wxyz"], false, false),
            (&["x", "y"], false, false),
        ];
        for (parts, is_lost, is_shorter) in cases {
            let snapshot = task(Completed, parts);
            assert_eq!(cut_off.lost_in(&snapshot), is_lost.then_some("a1"), "{parts:?}");
            assert_eq!(whole.lost_in(&snapshot), None, "{parts:?}");
            assert_eq!(whole.shorter_in(&snapshot), is_shorter.then_some("a1"), "{parts:?}");
        }
        assert_eq!(after(&["=draft"]).lost_in(&task(Completed, &["x"])), None);
    }

    #[test]
    fn an_older_status_is_dropped_unless_it_ends_the_turn() {
        let at =
            |state: TaskState, second| TaskStatus { timestamp: Timestamp::from_second(second).ok(), ..state.into() };
        let mut position = after(&[]);
        position.advance(&status(at(Working, 10)));
        let cases = [
            (at(Working, 10), ""),
            (Working.into(), ""),
            (at(Working, 9), ""),
            (at(Submitted, 11), ""),
            (at(Working, 11), "working"),
            (at(Completed, 9), "completed"),
        ];
        for (status, expected) in cases {
            let snapshot = Task { status: status.clone(), ..task(Working, &[]) };
            assert_eq!(words(position.difference(snapshot.clone(), MayLag, Include::Status)), expected, "{status:?}");
            assert_eq!(words(position.difference(snapshot, MayLag, Include::OnlyOutput)), "", "{status:?}");
        }
    }

    #[test]
    fn only_messages_after_the_newest_delivered_one_are_new() {
        let with_history = |state, history| Task { history, ..task(state, &[]) };
        let position = Position::of(&with_history(Working, vec![said("one")]));
        let of_another_task = Message { task_id: Some("t2".into()), ..said("other") };
        let cases = [
            (Working, vec![said("one")], ""),
            (Working, vec![said("zero"), said("one"), said("two")], "said:two"),
            (Working, vec![said("one"), of_another_task], ""),
            (Working, vec![said("two")], ""),
            (Completed, vec![said("old"), Message::user("go"), said("two")], "said:two completed"),
        ];
        for (state, history, expected) in cases {
            assert_eq!(words(position.difference(with_history(state, history), MayLag, Include::Status)), expected);
        }
    }

    #[test]
    fn a_replaced_artifact_no_longer_counts_towards_the_size() {
        assert_eq!(after(&["=a long first draft", "=b"]).bytes(), after(&["=b"]).bytes());
        assert!(after(&["=a", "+b"]).bytes() > after(&["=b"]).bytes());
    }
}
