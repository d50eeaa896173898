//! The store that lives and dies with its process.

mod push_queue;
mod task_index;
mod task_log;

use std::{future::ready, sync::Arc};

use a2ax_proto::{PushConfig, Timestamp, approval::AuditEntry};
use parking_lot::Mutex;

use self::task_log::{LeaseState, Tasks};
use crate::{
    Append, Appended, AuditLog, Batch, Delivery, DeliveryProgress, Entry, Error, IdempotencyKey, LogNotifier,
    LogNotifiers, Page, PausedPage, PausedQuery, Query, Scope, Seq, Snapshot, Store, StoreFuture, TaskKey, Webhook,
};

/// Keeps tasks in memory, within bounds. Clones share the same tasks.
///
/// The oldest finished tasks make room for new ones. One with events left to push goes only for want
/// of bytes. Unfinished tasks are never dropped: once they fill the cap, writes fail with
/// [`Error::Full`] until some finish. Of the audit, the newest 10,000 entries are kept.
#[derive(Clone)]
pub struct Memory {
    tasks: Arc<Mutex<Tasks>>,
    watchers: LogNotifiers,
}

impl Memory {
    /// Keeps 10,000 finished tasks, and 1 GiB in all.
    pub fn new() -> Self {
        Self::with_bounds(10_000, 1 << 30)
    }

    /// Keeps this many finished tasks, and about this many bytes in all.
    pub fn with_bounds(finished_tasks: usize, bytes: usize) -> Self {
        Self { tasks: Arc::new(Mutex::new(Tasks::new(finished_tasks, bytes))), watchers: LogNotifiers::default() }
    }

    fn with<T: Send + 'static>(&self, act: impl FnOnce(&mut Tasks) -> Result<T, Error>) -> StoreFuture<'static, T> {
        let result = act(&mut self.tasks.lock());
        Box::pin(ready(result))
    }
}

impl Default for Memory {
    fn default() -> Self {
        Self::new()
    }
}

/// What it takes to fold a task after the lock is released.
struct Log {
    start: Snapshot,
    batches: Vec<Batch>,
}

impl Log {
    fn fold(mut self, artifacts: bool) -> Snapshot {
        let entries = self.batches.iter().flat_map(|batch| batch.entries.iter());
        let wanted = entries.filter(|entry| artifacts || !matches!(entry, Entry::Artifact(_)));
        wanted.for_each(|entry| self.start.apply(entry.clone()));
        self.start
    }
}

impl AuditLog for Memory {
    fn record(&self, entry: AuditEntry) -> StoreFuture<'_, ()> {
        self.with(|tasks| {
            tasks.audit.record(entry);
            Ok(())
        })
    }

    fn audit(&self, before: Option<u64>, limit: usize) -> StoreFuture<'_, Vec<AuditEntry>> {
        self.with(|tasks| Ok(tasks.audit.newest(before, limit)))
    }
}

impl Store for Memory {
    fn append(&self, append: Append) -> StoreFuture<'_, Appended> {
        self.with(|tasks| tasks.append(append, &self.watchers))
    }

    fn load<'a>(&'a self, task: &'a TaskKey) -> StoreFuture<'a, Option<Snapshot>> {
        let log = self.tasks.lock().log(task);
        Box::pin(ready(Ok(log.map(|log| log.fold(true)))))
    }

    fn read<'a>(&'a self, task: &'a TaskKey, after: Seq) -> StoreFuture<'a, Option<Batch>> {
        self.with(|tasks| {
            let batches = &tasks.records.get(task).ok_or(Error::Gone)?.batches;
            Ok(batches.get(batches.partition_point(|batch| batch.end() <= after)).cloned())
        })
    }

    fn watch(&self, task: &TaskKey) -> LogNotifier {
        self.watchers.watch(task)
    }

    fn list<'a>(&'a self, scope: &'a Scope, query: Query) -> StoreFuture<'a, Page> {
        let (total, matches) = self.tasks.lock().list(scope, &query);
        Box::pin(ready(query.fill(total, matches, |log| Ok(log.fold(query.artifacts)))))
    }

    fn paused(&self, query: PausedQuery) -> StoreFuture<'_, PausedPage> {
        let found = self.tasks.lock().paused(&query);
        Box::pin(ready(query.fill(found, |log| Ok(Some(log.fold(false))))))
    }

    fn find_duplicate<'a>(&'a self, scope: &'a Scope, repeat: IdempotencyKey) -> StoreFuture<'a, Option<Arc<str>>> {
        self.with(|tasks| Ok(tasks.find_duplicate(scope, repeat)))
    }

    fn abandoned(&self, limit: usize) -> StoreFuture<'_, Vec<(TaskKey, Seq)>> {
        self.with(|tasks| {
            let with_seq = |key: &TaskKey| Some((key.clone(), tasks.records.get(key)?.seq()));
            Ok(tasks.abandoned.iter().filter_map(with_seq).take(limit).collect())
        })
    }

    fn hand_over(&self) -> StoreFuture<'_, ()> {
        self.with(|tasks| {
            for (key, record) in &mut tasks.records {
                if record.lease == LeaseState::Held {
                    record.lease = LeaseState::Abandoned;
                    tasks.abandoned.insert(key.clone());
                }
                tasks.due.release_claims(key, &mut record.hooks);
            }
            Ok(())
        })
    }

    fn purge(&self, tasks_before: Option<Timestamp>, _: Timestamp) -> StoreFuture<'_, ()> {
        // Requests are forgotten along with their tasks, which the cap bounds.
        self.with(|tasks| {
            tasks_before.into_iter().for_each(|before| tasks.purge(before, &self.watchers));
            Ok(())
        })
    }

    fn put_webhook<'a>(&'a self, task: &'a TaskKey, webhook: Webhook) -> StoreFuture<'a, bool> {
        self.with(|tasks| tasks.put_webhook(task, webhook, &self.watchers))
    }

    fn delete_webhook<'a>(&'a self, task: &'a TaskKey, id: &'a str) -> StoreFuture<'a, bool> {
        self.with(|tasks| Ok(tasks.delete_webhook(task, id, &self.watchers)))
    }

    fn webhooks<'a>(&'a self, task: &'a TaskKey) -> StoreFuture<'a, Option<Vec<PushConfig>>> {
        self.with(|tasks| {
            let record = tasks.records.get(task).filter(|record| record.is_visible());
            Ok(record.map(|record| record.hooks.iter().map(|hook| hook.webhook.config.clone()).collect()))
        })
    }

    fn claim_deliveries(&self, now: Timestamp, limit: usize) -> StoreFuture<'_, Vec<Delivery>> {
        self.with(|tasks| Ok(std::iter::from_fn(|| tasks.claim_delivery(now)).take(limit).collect()))
    }

    fn advance<'a>(&'a self, delivery: &'a Delivery, progress: DeliveryProgress) -> StoreFuture<'a, bool> {
        self.with(|tasks| Ok(tasks.advance(delivery, progress, &self.watchers)))
    }
}
