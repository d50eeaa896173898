//! The place of one card, or of one task with its artifacts.

use std::{sync::Arc, time::Duration};

use a2ax_client::rt::Instant;
use a2ax_proto::{AgentCard, Artifact, Json, Task};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{Info, Key, Snapshot, Value, entry::TaskEntry};

pub(super) type PatchFn = Arc<dyn Fn(&mut Task) + Send + Sync>;

/// Anyone who holds one keeps it in the cache.
pub(crate) struct Slot {
    pub state: Mutex<SlotState>,
    pub changed: watch::Sender<()>,
    /// Held by the one who writes the task.
    pub writer: tokio::sync::Mutex<()>,
}

pub(crate) struct SlotState {
    pub content: Content,
    /// When it was last confirmed, and how old it was then.
    pub confirmed: (Instant, Duration),
    pub used_at: Instant,
    pub invalidated: bool,
    /// Whether a watcher is keeping it current.
    pub is_watched: bool,
    pub(super) patch: Option<PatchFn>,
    /// Counts the changes that the content's own revision does not: cards and patches.
    pub(super) edits: u64,
}

#[derive(Default)]
pub(crate) enum Content {
    #[default]
    Empty,
    Card(Arc<AgentCard>, usize),
    Task(Box<TaskEntry>),
}

impl Slot {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        let state = SlotState {
            content: Content::Empty,
            confirmed: (now, Duration::ZERO),
            used_at: now,
            invalidated: false,
            is_watched: false,
            patch: None,
            edits: 0,
        };
        Self { state: Mutex::new(state), changed: watch::Sender::default(), writer: tokio::sync::Mutex::new(()) }
    }

    /// Looks at the task, if there is one yet.
    pub fn read<T>(&self, look: impl FnOnce(&TaskEntry) -> T) -> Option<T> {
        self.state.lock().task().map(look)
    }
}

impl SlotState {
    pub fn task(&self) -> Option<&TaskEntry> {
        if let Content::Task(entry) = &self.content { Some(entry) } else { None }
    }

    pub(super) fn task_mut(&mut self) -> Option<&mut TaskEntry> {
        if let Content::Task(entry) = &mut self.content { Some(entry) } else { None }
    }

    pub(super) fn set_card(&mut self, card: Arc<AgentCard>) {
        if !matches!(&self.content, Content::Card(known, _) if *known == card) {
            let bytes = Json::new(&*card).map_or(0, |json| json.as_str().len());
            self.content = Content::Card(card, bytes);
            self.edits += 1;
        }
    }

    pub(super) fn confirm(&mut self, age: Duration) {
        (self.confirmed, self.used_at, self.invalidated) = ((Instant::now(), age), Instant::now(), false);
    }

    pub(super) fn clear(&mut self) {
        self.edits += 1 + self.task().map_or(0, |entry| entry.revision);
        (self.content, self.patch) = (Content::Empty, None);
    }

    pub(super) fn bytes(&self) -> usize {
        match &self.content {
            Content::Empty => 0,
            Content::Card(_, bytes) => *bytes,
            Content::Task(entry) => entry.bytes(),
        }
    }

    /// Differs after any change that a subscriber should hear of.
    pub(super) fn version(&self) -> (u64, bool) {
        (self.edits + self.task().map_or(0, |entry| entry.revision), self.invalidated)
    }

    pub(super) fn age(&self) -> Duration {
        self.confirmed.0.elapsed().saturating_add(self.confirmed.1)
    }

    pub fn is_stale(&self, stale_after: Duration) -> bool {
        let keeps = self.is_watched || self.task().is_some_and(|entry| entry.task.status.state.is_terminal());
        self.invalidated || (!keeps && self.age() >= stale_after)
    }

    /// The task as it is shown, so with its patch.
    pub fn snapshot(&self) -> Option<Snapshot> {
        Some(self.patched(self.task()?.snapshot()))
    }

    /// The same without any artifact's content.
    pub fn outline(&self) -> Option<Snapshot> {
        Some(self.patched(self.task()?.outline()))
    }

    fn patched(&self, mut snapshot: Snapshot) -> Snapshot {
        if let Some(patch) = &self.patch {
            patch(&mut snapshot.task);
        }
        snapshot
    }

    pub(super) fn info(&self, key: &Key, stale_after: Duration) -> Option<Info> {
        let (revision, bytes, evicted) = match (key, &self.content) {
            (Key::Card(_), Content::Card(_, bytes)) => (self.edits, *bytes, false),
            (Key::Task(..), Content::Task(entry)) => (self.edits + entry.outline_revision, entry.bytes(), false),
            (Key::Artifact(.., id), Content::Task(entry)) => {
                let meta = entry.artifact_meta[entry.task.artifacts.position(id)?];
                (meta.revision, meta.bytes, meta.evicted)
            }
            _ => return None,
        };
        Some(Info { key: key.clone(), revision, age: self.age(), stale: self.is_stale(stale_after), bytes, evicted })
    }

    pub(super) fn value(&self, key: &Key) -> Option<Value> {
        match (key, &self.content) {
            (Key::Card(_), Content::Card(card, _)) => Some(Value::Card(card.clone())),
            (Key::Task(..), _) => self.outline().map(|snapshot| Value::Task(Box::new(snapshot))),
            (Key::Artifact(.., id), _) => self.artifact(id).cloned().map(Value::Artifact),
            _ => None,
        }
    }

    /// An artifact, unless it is unknown or evicted.
    pub fn artifact(&self, id: &str) -> Option<&Artifact> {
        let entry = self.task()?;
        entry
            .task
            .artifacts
            .position(id)
            .filter(|at| !entry.artifact_meta[*at].evicted)
            .map(|at| &entry.task.artifacts[at])
    }

    /// Its own key, then its artifacts'.
    pub(super) fn keys(&self, own: &Key) -> Vec<Key> {
        let artifacts = self.task().into_iter().flat_map(|entry| {
            entry
                .task
                .artifacts
                .iter()
                .map(|artifact| Key::artifact(own.agent(), &entry.task.id, &artifact.artifact_id))
        });
        [own.clone()].into_iter().chain(artifacts).collect()
    }
}
