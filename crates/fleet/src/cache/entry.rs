//! A cached task, with enough about its changes for a slow reader to catch up. It does no I/O.

use std::{
    collections::{BTreeMap, VecDeque},
    mem,
};

use a2ax_proto::{Artifact, ArtifactUpdate, Event, Message, Part, StatusUpdate, Task};

/// A reader that falls further behind skips statuses. It never skips a chunk or the latest status.
const RECENT_EVENTS: usize = 16;

#[derive(Default)]
pub(crate) struct TaskEntry {
    /// An evicted artifact is still listed, without its parts.
    pub task: Task,
    /// One for each artifact, in the same order.
    pub artifact_meta: Vec<ArtifactMeta>,
    /// Counts all changes.
    pub revision: u64,
    /// The last change to anything but an artifact's content.
    pub outline_revision: u64,
    /// Each artifact's position in the list, keyed by the revision of its last chunk.
    pub chunked: BTreeMap<u64, usize>,
    /// The newest statuses and messages, by revision.
    pub recent: VecDeque<(u64, Event)>,
    outline_bytes: usize,
    artifact_bytes: usize,
}

/// What the cache knows of an artifact beside its content.
#[derive(Clone, Copy, Default)]
pub(crate) struct ArtifactMeta {
    /// The revision of its last chunk.
    pub revision: u64,
    /// The revision of the chunk that began its present content. It changes when the artifact is replaced.
    pub generation: u64,
    /// Whether the agent has sent its last chunk.
    pub whole: bool,
    pub evicted: bool,
    pub bytes: usize,
}

/// A task without some of its artifacts' content. They are left out and named, never shown empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Snapshot {
    /// The task, with the artifacts that are at hand.
    pub task: Task,
    /// The ids of its other artifacts.
    pub missing: Vec<String>,
}

impl TaskEntry {
    pub fn bytes(&self) -> usize {
        self.outline_bytes + self.artifact_bytes
    }

    /// A copy of the task, with the artifacts that are not evicted.
    pub fn snapshot(&self) -> Snapshot {
        self.copy(|meta| !meta.evicted)
    }

    /// A copy of the task that only names its artifacts.
    pub fn outline(&self) -> Snapshot {
        self.copy(|_| false)
    }

    /// The last artifact and the revision of its last chunk, if it holds a question and is at hand.
    pub fn question_artifact(&self) -> Option<(&Artifact, u64)> {
        let meta = self.artifact_meta.last().filter(|meta| !meta.evicted)?;
        Some((self.task.artifacts.last().filter(|last| last.is_question())?, meta.revision))
    }

    fn copy(&self, includes: impl Fn(&ArtifactMeta) -> bool) -> Snapshot {
        let Task { id, context_id, status, artifacts, history, metadata, extra } = &self.task;
        let mut task = Task {
            id: id.clone(),
            context_id: context_id.clone(),
            status: status.clone(),
            artifacts: Default::default(),
            history: history.clone(),
            metadata: metadata.clone(),
            extra: extra.clone(),
        };
        let mut missing = Vec::new();
        for (artifact, meta) in artifacts.iter().zip(&self.artifact_meta) {
            if includes(meta) {
                task.artifacts.push(artifact.clone());
            } else {
                missing.push(artifact.artifact_id.clone());
            }
        }
        Snapshot { task, missing }
    }

    /// Applies an event. One that changes nothing leaves the revision as it is.
    pub fn write(&mut self, event: Event) {
        match event {
            Event::Task(snapshot) => self.write_snapshot(snapshot),
            _ if self.task.status.state.is_terminal() => {}
            Event::Artifact(chunk) => self.write_chunk(chunk),
            Event::Status(update) if update.status == self.task.status && update.metadata.is_empty() => {}
            event => {
                if event.status().is_some_and(|status| status.repeats(&self.task.status)) {
                    let repeated = self.task.status.message.as_ref().map_or(0, Message::size);
                    self.outline_bytes = self.outline_bytes.saturating_sub(repeated);
                }
                self.outline_bytes += event.size();
                if self.task.apply(event.clone()).is_ok() {
                    self.push_recent(event);
                }
            }
        }
    }

    /// Artifacts that the snapshot lacks are kept: some agents stream what they do not store.
    fn write_snapshot(&mut self, mut snapshot: Task) {
        if snapshot.id != self.task.id {
            *self = Self { revision: self.revision, ..Self::default() };
            self.task.id.clone_from(&snapshot.id);
        } else if self.task.status.state.is_terminal() && !snapshot.status.state.is_terminal() {
            return;
        }
        // `Task::apply` refuses chunks for a finished task. The status is set aside so that such a
        // task can still get its evicted artifacts back.
        let status = mem::take(&mut self.task.status);
        for artifact in mem::take(&mut snapshot.artifacts) {
            self.write_chunk(self.as_chunk(artifact));
        }
        self.task.status = status;

        // With the artifacts out of both, the comparison sees only the outlines.
        let artifacts = mem::take(&mut self.task.artifacts);
        if snapshot != self.task {
            self.outline_bytes = size_of::<Self>() + snapshot.size();
            self.revision += 1;
            self.outline_revision = self.revision;
        }
        if snapshot.status != self.task.status {
            self.push_recent(Event::Status(StatusUpdate {
                task_id: snapshot.id.clone(),
                context_id: snapshot.context_id.clone(),
                status: snapshot.status.clone(),
                metadata: snapshot.metadata.clone(),
                ..StatusUpdate::default()
            }));
        }
        self.task = Task { artifacts, ..snapshot };
    }

    /// A snapshot's artifact as a chunk: an append of what follows the cached content, or else a replacement.
    fn as_chunk(&self, mut stored: Artifact) -> ArtifactUpdate {
        let position = self.task.artifacts.position(&stored.artifact_id);
        let append = match position {
            Some(position) if !self.artifact_meta[position].evicted => {
                strip_cached(&mut stored, &self.task.artifacts[position])
            }
            _ => false,
        };
        ArtifactUpdate { artifact: stored, append, ..ArtifactUpdate::default() }
    }

    fn write_chunk(&mut self, chunk: ArtifactUpdate) {
        let known = self.task.artifacts.position(&chunk.artifact.artifact_id);
        let at = known.unwrap_or(self.artifact_meta.len());
        let before = self.artifact_meta.get(at).copied().unwrap_or_default();
        let append = chunk.append && known.is_some();
        let whole = chunk.last_chunk;
        let adds_nothing = if append {
            chunk.artifact.parts.is_empty()
        } else {
            !before.evicted && self.task.artifacts.get(at) == Some(&chunk.artifact)
        };
        if adds_nothing && (before.whole || !whole) {
            return;
        }
        // An append to an evicted artifact is dropped, since it is of no use without the start.
        let evicted = before.evicted && append;
        let chunk_bytes = chunk.artifact.size() + chunk.artifact.parts.len() * size_of::<Part>();
        if !evicted && self.task.apply(Event::Artifact(ArtifactUpdate { task_id: String::new(), ..chunk })).is_err() {
            return;
        }
        self.revision += 1;
        let generation = if append { before.generation } else { self.revision };
        let kept_bytes = if append { before.bytes } else { 0 };
        let bytes = if evicted { 0 } else { kept_bytes + chunk_bytes };
        let meta = ArtifactMeta { revision: self.revision, generation, whole, evicted, bytes };
        self.artifact_bytes = self.artifact_bytes - before.bytes + meta.bytes;
        self.chunked.remove(&before.revision);
        self.chunked.insert(self.revision, at);
        match self.artifact_meta.get_mut(at) {
            Some(existing) => *existing = meta,
            None => {
                self.artifact_meta.push(meta);
                self.outline_revision = self.revision;
            }
        }
    }

    fn push_recent(&mut self, event: Event) {
        self.revision += 1;
        self.outline_revision = self.revision;
        if self.recent.len() == RECENT_EVENTS {
            self.recent.pop_front();
        }
        // The queue grows by one and not by doubling, since most tasks have few events and each is large.
        self.recent.reserve_exact(1);
        self.recent.push_back((self.revision, event));
    }

    /// Removes and returns the content of the chosen artifacts. They stay in the list, without parts.
    pub fn evict(&mut self, mut chosen: impl FnMut(&Artifact, &ArtifactMeta) -> bool) -> Vec<Artifact> {
        let mut taken = Vec::new();
        for (mut artifact, meta) in mem::take(&mut self.task.artifacts).into_iter().zip(&mut self.artifact_meta) {
            if !meta.evicted && chosen(&artifact, meta) {
                let placeholder = Artifact::new(artifact.artifact_id.clone(), []);
                taken.push(mem::replace(&mut artifact, placeholder));
                self.artifact_bytes -= mem::take(&mut meta.bytes);
                meta.evicted = true;
            }
            self.task.artifacts.push(artifact);
        }
        if !taken.is_empty() {
            self.revision += 1;
        }
        taken
    }
}

/// If `stored` starts with the content of `cached`, removes that from it and returns true.
fn strip_cached(stored: &mut Artifact, cached: &Artifact) -> bool {
    if stored.parts.starts_with(&cached.parts) {
        stored.parts.drain(..cached.parts.len());
        return true;
    }
    // The agent may have joined the chunks of a text into one part.
    let is_text = |artifact: &Artifact| artifact.parts.iter().all(|part| part.as_text().is_some());
    if !is_text(stored) || !is_text(cached) {
        return false;
    }
    let text = stored.text();
    let Some(rest) = text.strip_prefix(&cached.text()) else { return false };
    stored.parts = if rest.is_empty() { Vec::new() } else { vec![Part::text(rest)] };
    true
}

#[cfg(test)]
mod tests {
    use a2ax_proto::TaskState::{self, Completed, Working};

    use super::*;

    fn artifact(id: &str, texts: &[&str]) -> Artifact {
        Artifact::new(id, texts.iter().map(|text| Part::text(*text)))
    }

    fn task(state: TaskState, artifacts: impl IntoIterator<Item = Artifact>) -> Event {
        let artifacts = artifacts.into_iter().collect();
        Event::Task(Task { id: "t".into(), status: state.into(), artifacts, ..Task::default() })
    }

    fn status(state: TaskState, note: &str) -> Event {
        let mut update = StatusUpdate { task_id: "t".into(), status: state.into(), ..StatusUpdate::default() };
        update.status.message = Some(Message { message_id: note.into(), ..Message::agent(note) });
        Event::Status(update)
    }

    fn replace(id: &str, text: &str) -> Event {
        Event::Artifact(ArtifactUpdate { artifact: artifact(id, &[text]), ..ArtifactUpdate::default() })
    }

    fn append(id: &str, text: &str) -> Event {
        Event::Artifact(ArtifactUpdate { artifact: artifact(id, &[text]), append: true, ..ArtifactUpdate::default() })
    }

    /// A working task whose artifact `x` came as the chunks `a` and `b`.
    fn streamed() -> TaskEntry {
        let mut entry = TaskEntry::default();
        for event in [task(Working, []), replace("x", "a"), append("x", "b")] {
            entry.write(event);
        }
        entry
    }

    fn texts(entry: &TaskEntry) -> Vec<String> {
        entry.snapshot().task.artifacts.iter().map(Artifact::text).collect()
    }

    #[derive(Debug, PartialEq)]
    enum Effect {
        None,
        Appended,
        Replaced,
    }

    #[test]
    fn a_write_appends_replaces_or_changes_nothing() {
        let stored = |texts| task(Working, [artifact("x", texts)]);
        for (case, event, effect, text) in [
            ("a chunk", append("x", "c"), Effect::Appended, "abc"),
            ("a chunk without append", replace("x", "c"), Effect::Replaced, "c"),
            ("the same parts", stored(&["a", "b"]), Effect::None, "ab"),
            ("the same text, joined", stored(&["ab"]), Effect::None, "ab"),
            ("one more part", stored(&["a", "b", "c"]), Effect::Appended, "abc"),
            ("more text, joined", stored(&["abc"]), Effect::Appended, "abc"),
            ("other text", stored(&["ac"]), Effect::Replaced, "ac"),
            ("a snapshot that lacks the artifact", task(Working, []), Effect::None, "ab"),
        ] {
            let mut entry = streamed();
            let before = entry.artifact_meta[0];
            let outline_revision = entry.outline_revision;
            entry.write(event);
            let actual = if entry.revision == before.revision {
                Effect::None
            } else if entry.artifact_meta[0].generation == before.generation {
                Effect::Appended
            } else {
                Effect::Replaced
            };
            assert_eq!(actual, effect, "{case}");
            assert_eq!(texts(&entry), [text], "{case}");
            assert_eq!(entry.outline_revision, outline_revision, "{case}");
        }
    }

    #[test]
    fn a_finished_task_takes_no_update_and_no_older_snapshot() {
        for event in [append("x", "c"), status(Working, "again"), task(Working, [artifact("x", &["abc"])])] {
            let mut entry = streamed();
            entry.write(status(Completed, "done"));
            let revision = entry.revision;
            entry.write(event);
            assert_eq!(entry.revision, revision);
            assert_eq!(entry.task.status.state, Completed);
            assert_eq!(texts(&entry), ["ab"]);
        }
    }

    #[test]
    fn an_evicted_artifact_is_named_drops_appends_and_comes_back_with_a_snapshot() {
        let mut entry = streamed();
        let evicted = entry.evict(|_, _| true);
        assert_eq!(evicted[0].text(), "ab");
        entry.write(append("x", "c"));
        assert_eq!(entry.snapshot().missing, ["x"]);
        assert_eq!(entry.artifact_bytes, 0);

        entry.write(status(Completed, "done"));
        entry.write(task(Completed, [artifact("x", &["abc"])]));
        assert_eq!(texts(&entry), ["abc"]);
        assert_eq!(entry.artifact_bytes, entry.artifact_meta[0].bytes);
    }

    #[test]
    fn a_replaced_artifact_gives_its_bytes_back() {
        let mut entry = streamed();
        entry.write(replace("x", "small"));
        let bytes = entry.bytes();
        entry.write(append("x", &"large".repeat(200)));
        assert!(entry.bytes() >= bytes + 1000);
        entry.write(replace("x", "small"));
        assert_eq!(entry.bytes(), bytes);
    }

    #[test]
    fn only_the_newest_statuses_are_kept_and_a_repeat_is_none() {
        let mut entry = streamed();
        for step in 0..40 {
            entry.write(status(Working, &step.to_string()));
        }
        let revision = entry.revision;
        entry.write(status(Working, "39"));
        assert_eq!(entry.recent.len(), RECENT_EVENTS);
        assert_eq!(entry.recent.back(), Some(&(revision, status(Working, "39"))));
    }

    #[test]
    fn a_task_that_takes_another_s_place_starts_empty_at_a_later_revision() {
        let mut entry = streamed();
        let revision = entry.revision;
        entry.write(Event::Task(Task { id: "next".into(), status: Working.into(), ..Task::default() }));
        assert_eq!(entry.task.id, "next");
        assert_eq!(entry.outline().missing, [""; 0]);
        assert!(entry.revision > revision);
    }
}
