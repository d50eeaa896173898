//! A slot holds one card, or one task with its artifacts, and knows how fresh that is.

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
    /// Held by the task's actor, so that a task has one writer at a time.
    pub writer: tokio::sync::Mutex<()>,
}

pub(crate) struct SlotState {
    pub content: Content,
    /// When the content was last confirmed by its agent, or restored from a saved cache.
    pub confirmed_at: Instant,
    /// How old it was then. Only restored content has an age.
    age_when_confirmed: Duration,
    pub used_at: Instant,
    pub invalidated: bool,
    /// Whether an actor is keeping it current.
    pub is_watched: bool,
    pub(super) patch: Option<PatchFn>,
    /// Counts the changes that the content's own revision does not: cards and patches.
    pub(super) edits: u64,
}

#[derive(Default)]
pub(crate) enum Content {
    #[default]
    Empty,
    Card {
        card: Arc<AgentCard>,
        bytes: usize,
    },
    Task(Box<TaskEntry>),
}

impl Slot {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        let state = SlotState {
            content: Content::Empty,
            confirmed_at: now,
            age_when_confirmed: Duration::ZERO,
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
        if !matches!(&self.content, Content::Card { card: known, .. } if *known == card) {
            let bytes = Json::new(&*card).map_or(0, |json| json.as_str().len());
            self.content = Content::Card { card, bytes };
            self.edits += 1;
        }
    }

    pub(super) fn confirm(&mut self, age: Duration) {
        let now = Instant::now();
        self.confirmed_at = now;
        self.age_when_confirmed = age;
        self.used_at = now;
        self.invalidated = false;
    }

    pub(super) fn clear(&mut self) {
        // The task's revisions move to `edits`, so that `version` never goes back.
        self.edits += 1 + self.task().map_or(0, |entry| entry.revision);
        self.content = Content::Empty;
        self.patch = None;
    }

    pub(super) fn bytes(&self) -> usize {
        match &self.content {
            Content::Empty => 0,
            Content::Card { bytes, .. } => *bytes,
            Content::Task(entry) => entry.bytes(),
        }
    }

    /// Differs after any change that a subscriber should hear of.
    pub(super) fn version(&self) -> (u64, bool) {
        (self.edits + self.task().map_or(0, |entry| entry.revision), self.invalidated)
    }

    pub(super) fn age(&self) -> Duration {
        self.confirmed_at.elapsed().saturating_add(self.age_when_confirmed)
    }

    pub fn is_stale(&self, stale_after: Duration) -> bool {
        let stays_fresh = self.is_watched || self.task().is_some_and(|entry| entry.task.status.state.is_terminal());
        self.invalidated || (!stays_fresh && self.age() >= stale_after)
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
        let info = |revision, bytes| Info {
            key: key.clone(),
            revision,
            age: self.age(),
            stale: self.is_stale(stale_after),
            bytes,
            evicted: false,
        };
        match (key, &self.content) {
            (Key::Card(_), Content::Card { bytes, .. }) => Some(info(self.edits, *bytes)),
            (Key::Task(..), Content::Task(entry)) => Some(info(self.edits + entry.outline_revision, entry.bytes())),
            (Key::Artifact(.., id), Content::Task(entry)) => {
                let meta = entry.artifact_meta[entry.task.artifacts.position(id)?];
                Some(Info { evicted: meta.evicted, ..info(meta.revision, meta.bytes) })
            }
            _ => None,
        }
    }

    pub(super) fn value(&self, key: &Key) -> Option<Value> {
        match (key, &self.content) {
            (Key::Card(_), Content::Card { card, .. }) => Some(Value::Card(card.clone())),
            (Key::Task(..), _) => self.outline().map(|snapshot| Value::Task(Box::new(snapshot))),
            (Key::Artifact(.., id), _) => self.artifact(id).cloned().map(Value::Artifact),
            _ => None,
        }
    }

    /// An artifact, unless it is unknown or evicted.
    pub fn artifact(&self, id: &str) -> Option<&Artifact> {
        let entry = self.task()?;
        let position = entry.task.artifacts.position(id)?;
        if entry.artifact_meta[position].evicted { None } else { Some(&entry.task.artifacts[position]) }
    }

    /// Its own key, then its artifacts'.
    pub(super) fn keys(&self, own: &Key) -> Vec<Key> {
        let mut keys = vec![own.clone()];
        if let Some(TaskEntry { task, .. }) = self.task() {
            for artifact in &task.artifacts {
                keys.push(Key::artifact(own.agent(), &task.id, &artifact.artifact_id));
            }
        }
        keys
    }
}
