//! What a load reads, and the cache that keeps it from reading a long log again.
//!
//! An agent is given its task's whole history, so each turn would otherwise cost more than the last.
//! A cached fold is never served as it is: every load asks the backend for what has followed it.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::{Error, Seq, Snapshot, TaskKey, snapshot::Artifacts};

const CACHE_BYTES: usize = 32 << 20;
/// What a message takes in memory beyond its [size](crate::Entry::size).
const MESSAGE_COST: usize = 512;
/// A task with fewer messages, and a paused one with fewer entries, is quick to fold.
const MANY_MESSAGES: usize = 16;
const MANY_ENTRIES: Seq = 32;

/// How much of a task to load. The default is all of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load {
    /// Whether to read artifacts. Without them a snapshot's `size` is too low.
    pub artifacts: bool,
    /// A task of more bytes is not read, and gives [`Error::Exceeds`] with its size.
    pub max_bytes: usize,
}

impl Default for Load {
    fn default() -> Self {
        Self { artifacts: true, max_bytes: usize::MAX }
    }
}

/// The folds of long unfinished logs. The least recently used go first.
#[derive(Clone, Default)]
pub(crate) struct FoldCache(Arc<Mutex<Folds>>);

#[derive(Default)]
struct Folds {
    by_task: HashMap<TaskKey, Cached>,
    by_use: BTreeMap<u64, TaskKey>,
    uses: u64,
    bytes: usize,
}

#[derive(Clone)]
struct Cached {
    snapshot: Arc<Snapshot>,
    mark: i64,
    last_use: u64,
}

impl FoldCache {
    /// Begins a load, from the cached fold if there is one.
    pub fn begin(&self, task: &TaskKey, load: Load) -> Fold {
        let cached = if load.artifacts { self.0.lock().by_task.get(task).cloned() } else { None };
        let (snapshot, mark) = match cached {
            Some(cached) => (cached.snapshot, cached.mark),
            None => (Arc::new(Snapshot::new(&*task.id, "")), 0),
        };
        Fold { cache: self.clone(), task: task.clone(), load, is_cached: snapshot.seq > 0, snapshot, mark }
    }

    pub fn forget(&self, task: &TaskKey) {
        // Bound to a name, so that it is freed after the lock is released.
        let _forgotten = self.0.lock().remove(task);
    }
}

impl Folds {
    fn insert(&mut self, task: TaskKey, snapshot: Arc<Snapshot>, mark: i64) {
        self.remove(&task);
        self.bytes += cost(&snapshot);
        self.uses += 1;
        self.by_use.insert(self.uses, task.clone());
        self.by_task.insert(task, Cached { snapshot, mark, last_use: self.uses });
        while self.bytes > CACHE_BYTES
            && let Some((_, oldest)) = self.by_use.pop_first()
        {
            self.remove(&oldest);
        }
    }

    fn remove(&mut self, task: &TaskKey) -> Option<Arc<Snapshot>> {
        let Cached { snapshot, last_use, .. } = self.by_task.remove(task)?;
        self.by_use.remove(&last_use);
        self.bytes -= cost(&snapshot);
        Some(snapshot)
    }
}

fn cost(snapshot: &Snapshot) -> usize {
    snapshot.size + snapshot.task.history.len() * MESSAGE_COST
}

fn is_worth_caching(snapshot: &Snapshot) -> bool {
    let task = &snapshot.task;
    let is_long =
        task.history.len() >= MANY_MESSAGES || (task.status.state.is_paused() && snapshot.seq >= MANY_ENTRIES);
    is_long && !task.status.state.is_terminal() && cost(snapshot) <= CACHE_BYTES
}

/// A load under way. The backend adds the entries that follow [`Fold::seq`].
pub(crate) struct Fold {
    cache: FoldCache,
    task: TaskKey,
    load: Load,
    snapshot: Arc<Snapshot>,
    is_cached: bool,
    /// Tells the write of its last entry from any other at that number, for a backend that can lose writes.
    pub mark: i64,
}

impl Fold {
    #[cfg(feature = "sqlite")]
    pub fn task(&self) -> &TaskKey {
        &self.task
    }

    /// The last entry that it has already.
    pub fn seq(&self) -> Seq {
        self.snapshot.seq
    }

    pub fn artifacts(&self) -> Artifacts {
        if self.load.artifacts { Artifacts::Read } else { Artifacts::Skip }
    }

    /// How many bytes the entries that follow may have, if there is a bound.
    pub fn room(&self) -> Option<usize> {
        let is_bounded = self.load.max_bytes < usize::MAX;
        is_bounded.then(|| self.load.max_bytes.saturating_sub(self.snapshot.size))
    }

    /// Fails if the task is too large with these bytes more.
    pub fn check_room(&self, more: usize) -> Result<(), Error> {
        Error::check_bound(self.snapshot.size.saturating_add(more), self.load.max_bytes)
    }

    /// The snapshot, to add entries to. It is copied only if an earlier reader still holds it.
    pub fn snapshot_mut(&mut self) -> &mut Snapshot {
        if self.is_cached {
            self.cache.forget(&self.task);
            self.is_cached = false;
        }
        Arc::make_mut(&mut self.snapshot)
    }

    /// Ends the load of a log whose last entry is `end`.
    pub fn finish(mut self, context_id: &str, end: Seq) -> Arc<Snapshot> {
        if !self.is_cached {
            let snapshot = self.snapshot_mut();
            context_id.clone_into(&mut snapshot.task.context_id);
            snapshot.seq = end;
        }
        if self.load.artifacts && is_worth_caching(&self.snapshot) {
            self.cache.0.lock().insert(self.task, self.snapshot.clone(), self.mark);
        }
        self.snapshot
    }

    /// Ends the load of a task that does not exist.
    pub fn not_found(self) -> Option<Arc<Snapshot>> {
        self.cache.forget(&self.task);
        None
    }
}

#[cfg(test)]
mod tests {
    use a2ax_proto::Message;

    use super::*;
    use crate::Scope;

    #[test]
    fn the_least_recently_used_folds_make_room() {
        let cache = FoldCache::default();
        let begin = |id| cache.begin(&Scope::new("agent", "", "alice").task(id), Load::default());
        for id in ["a", "b", "a", "c"] {
            let mut fold = begin(id);
            fold.snapshot_mut().task.history = vec![Message::user("hi"); MANY_MESSAGES];
            fold.snapshot_mut().size = CACHE_BYTES * 2 / 5;
            fold.finish("context", 7);
        }
        assert_eq!(["a", "b", "c"].map(|id| begin(id).seq()), [7, 0, 7]);
    }
}
