//! A cached task, with enough about its changes for readers to catch up. Pure.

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
    /// Each artifact's place in the list, under the revision of its last chunk.
    pub chunked: BTreeMap<u64, usize>,
    /// The newest statuses and messages, by revision.
    pub recent: VecDeque<(u64, Event)>,
    outline_bytes: usize,
    artifact_bytes: usize,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct ArtifactMeta {
    /// Its last chunk.
    pub revision: u64,
    /// The chunk that began its present content.
    pub generation: u64,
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

    /// An event that changes nothing leaves the revision as it is.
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
        // The fold takes no chunk for a finished task, but its evicted artifacts must come back.
        let status = mem::take(&mut self.task.status);
        for artifact in mem::take(&mut snapshot.artifacts) {
            let (artifact, append) = self.news_in(artifact);
            self.write_chunk(ArtifactUpdate { artifact, append, ..ArtifactUpdate::default() });
        }
        self.task.status = status;

        let artifacts = mem::take(&mut self.task.artifacts);
        if snapshot != self.task {
            self.outline_bytes = size_of::<Self>() + snapshot.size();
            self.revision += 1;
            self.outline_revision = self.revision;
        }
        if snapshot.status != self.task.status {
            let (task_id, context_id) = (snapshot.id.clone(), snapshot.context_id.clone());
            let (status, metadata) = (snapshot.status.clone(), snapshot.metadata.clone());
            self.push_recent(Event::Status(StatusUpdate {
                task_id,
                context_id,
                status,
                metadata,
                ..StatusUpdate::default()
            }));
        }
        self.task = Task { artifacts, ..snapshot };
    }

    /// A stored artifact as a chunk: what follows the cached content, or else all of it.
    fn news_in(&self, mut stored: Artifact) -> (Artifact, bool) {
        let at = self.task.artifacts.position(&stored.artifact_id).filter(|at| !self.artifact_meta[*at].evicted);
        let Some(cached) = at.map(|at| &self.task.artifacts[at]) else { return (stored, false) };
        let all_text = |artifact: &Artifact| artifact.parts.iter().all(|part| part.as_text().is_some());
        if stored.parts.starts_with(&cached.parts) {
            stored.parts.drain(..cached.parts.len());
        } else if let Some(rest) =
            stored.text().strip_prefix(&cached.text()).filter(|_| all_text(&stored) && all_text(cached))
        {
            // The agent has joined the chunks.
            stored.parts = Vec::from_iter((!rest.is_empty()).then(|| Part::text(rest)));
        } else {
            return (stored, false);
        }
        (stored, true)
    }

    fn write_chunk(&mut self, chunk: ArtifactUpdate) {
        let known = self.task.artifacts.position(&chunk.artifact.artifact_id);
        let (at, before) =
            known.map_or((self.artifact_meta.len(), ArtifactMeta::default()), |at| (at, self.artifact_meta[at]));
        let (append, whole) = (chunk.append && known.is_some(), chunk.last_chunk);
        let adds_nothing = match append {
            true => chunk.artifact.parts.is_empty(),
            false => !before.evicted && self.task.artifacts.get(at) == Some(&chunk.artifact),
        };
        if adds_nothing && (before.whole || !whole) {
            return;
        }
        // What would follow evicted content is of no use without it.
        let evicted = before.evicted && append;
        let weight = chunk.artifact.size() + chunk.artifact.parts.len() * size_of::<Part>();
        if !evicted && self.task.apply(Event::Artifact(ArtifactUpdate { task_id: String::new(), ..chunk })).is_err() {
            return;
        }
        self.revision += 1;
        let (generation, bytes) =
            if append { (before.generation, before.bytes + weight) } else { (self.revision, weight) };
        let meta = ArtifactMeta {
            revision: self.revision,
            generation,
            whole,
            evicted,
            bytes: if evicted { 0 } else { bytes },
        };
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
        // Most tasks only ever have two or three, and an event is large.
        self.recent.reserve_exact(1);
        self.recent.push_back((self.revision, event));
    }

    /// Takes the content of the chosen artifacts out.
    pub fn evict(&mut self, mut chosen: impl FnMut(&Artifact, &ArtifactMeta) -> bool) -> Vec<Artifact> {
        let mut taken = Vec::new();
        for (mut artifact, meta) in mem::take(&mut self.task.artifacts).into_iter().zip(&mut self.artifact_meta) {
            if !meta.evicted && chosen(&artifact, meta) {
                let name = Artifact::new(artifact.artifact_id.clone(), []);
                taken.push(mem::replace(&mut artifact, name));
                self.artifact_bytes -= mem::take(&mut meta.bytes);
                meta.evicted = true;
            }
            self.task.artifacts.push(artifact);
        }
        self.revision += u64::from(!taken.is_empty());
        taken
    }
}
