//! Cards, tasks and artifacts under structured keys, bounded in bytes.
//!
//! Only a fleet writes here, and each task has one writer. Everyone else reads, subscribes,
//! invalidates or evicts.

mod cursor;
mod entry;
mod key;
mod saved;
mod slot;
mod sweep;

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use a2ax_client::rt::Instant;
use a2ax_proto::{AgentCard, Artifact, Event, Task};
pub(crate) use cursor::{ArtifactCursor, TaskCursor};
pub use entry::Snapshot;
pub(crate) use entry::TaskEntry;
use futures_util::{StreamExt, stream};
pub use key::{Key, Tag};
use parking_lot::Mutex;
pub use saved::Saved;
pub(crate) use slot::Slot;
use slot::{Content, PatchFn, SlotState};
use sweep::NextSweep;
use tokio::sync::watch;

use crate::Updates;

/// How much a [`Cache`] keeps, and for how long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Past this, entries that nobody holds go first, then the artifacts of those that are held.
    /// 256 MiB.
    pub max_bytes: usize,
    /// When a card, or an unfinished task that is not being watched, becomes stale. 30 seconds.
    pub stale_after: Duration,
    /// How long an entry that nobody holds or reads stays. Five minutes.
    pub keep_unused: Duration,
}

/// A fleet's cards, tasks and artifacts. Clones share them.
///
/// # Examples
///
/// ```
/// use a2ax_fleet::{
///     Cache, Fleet,
///     cache::{Key, Limits},
/// };
/// use a2ax_testkit::Script;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
/// let agent = Script::echo().in_process()?;
/// let cache = Cache::new(Limits { max_bytes: 16 << 20, ..Limits::default() });
/// let fleet = Fleet::builder().client("echo", agent.client_builder()).cache(cache.clone()).build()?;
///
/// fleet.card("echo").await?;
/// let key = Key::card("echo");
/// assert!(cache.info(&key).is_some_and(|info| !info.stale));
///
/// cache.invalidate(key.clone());
/// assert!(cache.info(&key).is_some_and(|info| info.stale));
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Cache {
    inner: Arc<Inner>,
    partition: Arc<str>,
}

/// A partition and a key in it.
type SlotKey = (Arc<str>, Key);

struct Inner {
    slots: Mutex<HashMap<SlotKey, Arc<Slot>>>,
    limits: Limits,
    bytes: AtomicUsize,
    next_sweep: Mutex<NextSweep>,
    changed: watch::Sender<()>,
}

/// All about an entry but its content.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Info {
    /// Which entry.
    pub key: Key,
    /// Changes when the content does. A task's does not change for each chunk; its artifact's does.
    pub revision: u64,
    /// How long ago the agent last confirmed it.
    pub age: Duration,
    /// Whether it is old or was invalidated.
    pub stale: bool,
    /// About how much memory it takes. A task's includes its artifacts'.
    pub bytes: usize,
    /// Whether it is an artifact whose content has been evicted.
    pub evicted: bool,
}

/// An entry's content.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Value {
    /// A card.
    Card(Arc<AgentCard>),
    /// A task. Its artifacts are entries of their own, and are only named.
    Task(Box<Snapshot>),
    /// An artifact.
    Artifact(Artifact),
}

/// A change to how a task is shown, until the agent next sends its status.
pub struct Patch {
    cache: Cache,
    slot: Arc<Slot>,
    change: PatchFn,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_bytes: 256 << 20, stale_after: Duration::from_secs(30), keep_unused: Duration::from_secs(300) }
    }
}

impl Default for Cache {
    fn default() -> Self {
        Self::new(Limits::default())
    }
}

impl Cache {
    /// An empty cache.
    pub fn new(limits: Limits) -> Self {
        let next_sweep = Mutex::new(NextSweep { bytes: limits.max_bytes, time: Instant::now() });
        let inner = Inner {
            slots: Mutex::default(),
            limits,
            bytes: AtomicUsize::new(0),
            next_sweep,
            changed: watch::Sender::default(),
        };
        Self { inner: Arc::new(inner), partition: "".into() }
    }

    /// A cache that shares this one's bytes and none of its entries, as for one user's fleet.
    pub fn partition(&self, name: &str) -> Self {
        Self { inner: self.inner.clone(), partition: name.into() }
    }

    /// A copy of an entry's content. An evicted artifact has none.
    pub fn get(&self, key: &Key) -> Option<Value> {
        let slot = self.find(key)?;
        let mut state = slot.state.lock();
        state.used_at = Instant::now();
        state.value(key)
    }

    /// An entry's age, size and revision.
    pub fn info(&self, key: &Key) -> Option<Info> {
        self.find(key)?.state.lock().info(key, self.inner.limits.stale_after)
    }

    /// The same for every entry, by key.
    pub fn entries(&self) -> Vec<Info> {
        let of_slot = |(own, slot): (Key, Arc<Slot>)| {
            let state = slot.state.lock();
            Vec::from_iter(state.keys(&own).iter().filter_map(|key| state.info(key, self.inner.limits.stale_after)))
        };
        let mut entries: Vec<_> = self.slots().into_iter().flat_map(of_slot).collect();
        entries.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        entries
    }

    /// About how much memory all partitions take.
    pub fn bytes(&self) -> usize {
        self.inner.bytes.load(Ordering::Relaxed)
    }

    /// The entry as it is now, then after each change, invalidation, eviction or removal. A write
    /// that changes nothing tells nobody. The entry stays for as long as the stream does.
    pub fn subscribe(&self, key: Key) -> Updates<Option<Info>> {
        let slot = self.slot(&key);
        let stale_after = self.inner.limits.stale_after;
        let start = (slot.changed.subscribe(), slot, key, None);
        let updates = stream::unfold(start, move |(mut changed, slot, key, previous)| async move {
            loop {
                let (info, invalidated) = {
                    let state = slot.state.lock();
                    (state.info(&key, stale_after), state.invalidated)
                };
                let version = Some(info.as_ref().map(|info| (info.revision, info.evicted, invalidated)));
                if version != previous {
                    return Some((info, (changed, slot, key, version)));
                }
                changed.changed().await.ok()?;
            }
        });
        updates.boxed()
    }

    /// Marks entries stale and tells their subscribers. Nothing is removed; the next use, or
    /// [`Fleet::revalidate`](crate::Fleet::revalidate), fetches them again.
    pub fn invalidate(&self, tag: impl Into<Tag>) {
        let slots = match tag.into() {
            Tag::Key(key) => Vec::from_iter(self.find(&key)),
            Tag::Agent(agent) => {
                self.slots().into_iter().filter(|(key, _)| key.agent() == agent).map(|(_, slot)| slot).collect()
            }
        };
        for slot in slots {
            self.change(&slot, |state| state.invalidated = true);
        }
    }

    /// Removes the entries that match. A task that has a handle stays, and loses its artifacts.
    pub fn clear_where(&self, mut matches: impl FnMut(&Info) -> bool) {
        let matched: HashSet<_> =
            self.entries().into_iter().filter(|info| matches(info)).map(|info| info.key).collect();
        for (key, slot) in self.slots() {
            let is_matched = matched.contains(&key);
            let has_actor = slot.writer.try_lock().is_err();
            self.change(&slot, |state| match (state.task_mut(), &key) {
                (Some(entry), Key::Task(agent, id)) if has_actor || !is_matched => {
                    entry.evict(|artifact, _| {
                        is_matched || matched.contains(&Key::artifact(agent, id, &artifact.artifact_id))
                    });
                }
                _ if is_matched => state.clear(),
                _ => {}
            });
        }
    }

    /// Shows a task as changed at once, as "canceled" while the request is on its way. Gives `None`
    /// if the task is not cached.
    pub fn patch(&self, key: &Key, change: impl Fn(&mut Task) + Send + Sync + 'static) -> Option<Patch> {
        let slot = self.find(key).filter(|slot| slot.state.lock().task().is_some())?;
        let change: PatchFn = Arc::new(change);
        self.change(&slot, |state| {
            state.patch = Some(change.clone());
            state.edits += 1;
        });
        Some(Patch { cache: self.clone(), slot, change })
    }

    /// The slot that holds this key, made empty if there is none.
    pub(crate) fn slot(&self, key: &Key) -> Arc<Slot> {
        self.sweep_if_due();
        self.inner
            .slots
            .lock()
            .entry((self.partition.clone(), key.slot_key()))
            .or_insert_with(|| Arc::new(Slot::new()))
            .clone()
    }

    fn find(&self, key: &Key) -> Option<Arc<Slot>> {
        self.sweep_if_due();
        self.inner.slots.lock().get(&(self.partition.clone(), key.slot_key())).cloned()
    }

    fn slots(&self) -> Vec<(Key, Arc<Slot>)> {
        self.sweep_if_due();
        let slots = self.inner.slots.lock();
        slots
            .iter()
            .filter(|((partition, _), _)| *partition == self.partition)
            .map(|((_, key), slot)| (key.clone(), slot.clone()))
            .collect()
    }

    /// The keys of the stale entries that someone holds.
    pub(crate) fn stale_in_use(&self) -> Vec<Key> {
        // The table holds one reference and `slots` another, so any more are a user's.
        let is_due =
            |slot: &Arc<Slot>| Arc::strong_count(slot) > 2 && slot.state.lock().is_stale(self.inner.limits.stale_after);
        self.slots().into_iter().filter(|(_, slot)| is_due(slot)).map(|(key, _)| key).collect()
    }

    pub(crate) fn write_card(&self, agent: &str, card: Arc<AgentCard>) {
        self.change(&self.slot(&Key::card(agent)), |state| {
            state.set_card(card);
            state.confirm(Duration::ZERO);
        });
    }

    pub(crate) fn write_task(&self, slot: &Slot, event: Event) {
        self.change(slot, |state| {
            if state.task().is_none() {
                state.content = Content::Task(Box::default());
            }
            // Only a whole task makes an invalidated entry fresh again.
            let stays_invalidated = state.invalidated && !matches!(event, Event::Task(_));
            // A status from the agent ends a patch, and a chunk does not.
            if event.status().is_some() && state.patch.take().is_some() {
                state.edits += 1;
            }
            if let Some(entry) = state.task_mut() {
                entry.write(event);
            }
            state.confirm(Duration::ZERO);
            state.invalidated = stays_invalidated;
        });
        self.sweep_if_due();
    }

    /// Removes and returns the content of one artifact, or of all.
    pub(crate) fn evict(&self, slot: &Slot, only: Option<&str>) -> Vec<Artifact> {
        let evict = |entry: &mut TaskEntry| entry.evict(|artifact, _| only.is_none_or(|id| id == artifact.artifact_id));
        self.change(slot, |state| state.task_mut().map(evict).unwrap_or_default())
    }

    /// Files a task's slot under the id of the task that took its place.
    pub(crate) fn rekey(&self, from: &Key, to: Key) {
        let mut slots = self.inner.slots.lock();
        let Some(slot) = slots.remove(&(self.partition.clone(), from.clone())) else { return };
        let displaced = slots.insert((self.partition.clone(), to), slot);
        drop(slots);
        if let Some(displaced) = displaced {
            self.change(&displaced, SlotState::clear);
        }
    }

    /// Every change goes through here, which keeps the count of bytes and tells the subscribers.
    fn change<T>(&self, slot: &Slot, change: impl FnOnce(&mut SlotState) -> T) -> T {
        let mut state = slot.state.lock();
        let bytes = state.bytes();
        let version = state.version();
        let result = change(&mut state);
        // Adding the wrapped difference also subtracts correctly.
        self.inner.bytes.fetch_add(state.bytes().wrapping_sub(bytes), Ordering::Relaxed);
        if state.version() != version {
            drop(state);
            slot.changed.send_replace(());
            self.inner.changed.send_replace(());
        }
        result
    }
}

impl Patch {
    /// Takes the change back, unless a status or another patch has replaced it.
    pub fn rollback(self) {
        self.cache.change(&self.slot, |state| {
            if state.patch.take_if(|patch| Arc::ptr_eq(patch, &self.change)).is_some() {
                state.edits += 1;
            }
        });
    }
}

impl std::fmt::Debug for Cache {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cache")
            .field("partition", &self.partition)
            .field("bytes", &self.bytes())
            .finish_non_exhaustive()
    }
}
