//! The data behind the memory store's one lock.

use std::sync::Arc;

use a2ax_proto::{Timestamp, approval::RecentAudit};
use foldhash::{HashMap, HashSet};

use super::{
    conversations::Conversations,
    eviction::Eviction,
    figures::Sums,
    push_queue::{DueQueue, StoredWebhook},
    queue::Places,
    search_index::Documents,
    task_index::Index,
};
use crate::{Batch, Entry, Seq, Snapshot, TaskKey, head::TaskHead, notifier::LogNotifiers, snapshot::Artifacts};

pub(super) struct State {
    pub records: HashMap<TaskKey, Record>,
    /// The task that took each request, and when, by the digest of the request's idempotency key.
    pub idempotency_keys: HashMap<[u8; 16], (TaskKey, Timestamp)>,
    /// The tasks whose lease is abandoned.
    pub abandoned: HashSet<TaskKey>,
    pub places: Places,
    pub index: Index,
    pub documents: Documents,
    pub sums: Sums,
    pub conversations: Conversations,
    pub due: DueQueue,
    pub audit: RecentAudit,
    pub eviction: Eviction,
    /// The sum of the records' bytes.
    pub bytes: usize,
    pub notifiers: LogNotifiers,
}

/// One task.
pub(super) struct Record {
    pub head: TaskHead,
    /// Its number in the order of arrival.
    pub position: i64,
    pub context_id: Arc<str>,
    /// The log, with a batch for each commit.
    pub batches: Vec<Batch>,
    pub webhooks: Vec<StoredWebhook>,
    /// The digests of the idempotency keys that are forgotten along with the task.
    pub digests: Vec<[u8; 16]>,
    /// What its entries, webhooks and document count toward the cap.
    pub bytes: usize,
}

/// A cheap copy of a log, so that it can be folded after the lock is released.
pub(super) struct LogCopy {
    snapshot: Snapshot,
    batches: Vec<Batch>,
}

impl State {
    pub fn new(max_finished: usize, max_bytes: usize, notifiers: LogNotifiers) -> Self {
        Self {
            records: HashMap::default(),
            idempotency_keys: HashMap::default(),
            abandoned: HashSet::default(),
            places: Places::default(),
            index: Index::default(),
            documents: Documents::default(),
            sums: Sums::default(),
            conversations: Conversations::new(max_finished),
            due: DueQueue::default(),
            audit: RecentAudit::default(),
            eviction: Eviction::new(max_finished, max_bytes),
            bytes: 0,
            notifiers,
        }
    }

    pub fn copy_log(&self, key: &TaskKey) -> Option<LogCopy> {
        let record = self.records.get(key)?;
        Some(LogCopy { snapshot: Snapshot::new(&*key.id, &*record.context_id), batches: record.batches.clone() })
    }
}

impl Record {
    pub fn new(head: TaskHead, context_id: &str) -> Self {
        Self {
            head,
            position: 0,
            context_id: context_id.into(),
            batches: Vec::with_capacity(2),
            webhooks: Vec::new(),
            digests: Vec::new(),
            bytes: 0,
        }
    }

    /// The batches that hold the entries after this one.
    pub fn batches_after(&self, seq: Seq) -> &[Batch] {
        &self.batches[self.batches.partition_point(|batch| batch.end() <= seq)..]
    }

    /// Puts a stub in the place of an entry.
    pub fn replace(&mut self, seq: Seq, stub: Entry) {
        let index = self.batches.partition_point(|batch| batch.end() < seq);
        let Some(batch) = self.batches.get_mut(index) else { return };
        let Some(erased) = batch.get(seq) else { return };
        self.bytes = self.bytes + stub.size() - erased.size();
        let entries = (batch.after + 1..).zip(batch.entries.iter());
        batch.entries = entries.map(|(number, entry)| if number == seq { &stub } else { entry }).cloned().collect();
    }

    pub fn is_visible(&self) -> bool {
        self.head.state.is_visible()
    }
}

impl LogCopy {
    pub fn size(&self, artifacts: Artifacts) -> usize {
        let entries = self.batches.iter().flat_map(|batch| batch.entries.iter());
        entries.filter(|entry| artifacts.includes(entry)).map(Entry::size).sum()
    }

    pub fn fold(mut self, artifacts: Artifacts) -> Snapshot {
        for entry in self.batches.iter().flat_map(|batch| batch.entries.iter()) {
            if artifacts.includes(entry) {
                self.snapshot.apply(entry.clone());
            }
        }
        self.snapshot
    }
}
