//! [`TaskLog`] in memory.

use std::{future::ready, sync::Arc};

use super::{
    Memory,
    push_queue::{check_webhook_limit, webhook_cost},
    state::{Record, State},
};
use crate::{
    Append, Appended, Batch, Dedupe, Entry, Erase, Error, Expect, IdempotencyKey, Load, LogNotifier, Scope, Seq,
    Snapshot, StoreFuture, TaskKey, TaskLog, entry_format,
    head::{LeaseState, TaskHead},
};

/// What an entry takes in memory beyond its payload: its own size, its ids and the allocator's share.
const ENTRY_COST: usize = size_of::<Entry>() + 320;

impl TaskLog for Memory {
    fn append(&self, append: Append) -> StoreFuture<'_, Appended> {
        // Memory could hold any entry, but tests on it must not pass what a database would refuse.
        if let Err(error) = entry_format::check(&append.entries) {
            return Box::pin(ready(Err(error)));
        }
        self.notifiers.keep_refusal(&append);
        self.with(|state| state.append(append))
    }

    fn load_shared<'a>(&'a self, task: &'a TaskKey, load: Load) -> StoreFuture<'a, Option<Arc<Snapshot>>> {
        Box::pin(ready(self.fold(task, load)))
    }

    fn read_within<'a>(&'a self, task: &'a TaskKey, after: Seq, max_bytes: usize) -> StoreFuture<'a, Option<Batch>> {
        self.with(|state| {
            let batch = state.records.get(task).ok_or(Error::Gone)?.batches_after(after).first();
            // The batch itself is shared, not copied.
            Error::check_bound(batch.map_or(0, Batch::largest_entry), max_bytes)?;
            Ok(batch.cloned())
        })
    }

    fn watch(&self, task: &TaskKey) -> LogNotifier {
        self.notifiers.watch(task)
    }

    fn find_duplicate<'a>(&'a self, scope: &'a Scope, key: IdempotencyKey) -> StoreFuture<'a, Option<Arc<str>>> {
        self.with(|state| Ok(state.find_duplicate(scope, key)))
    }
}

impl Memory {
    fn fold(&self, task: &TaskKey, load: Load) -> Result<Option<Arc<Snapshot>>, Error> {
        let mut fold = self.folds.begin(task, load);
        // The batches are cheap to copy, and are folded after the lock is released.
        let copy =
            |record: &Record| (record.context_id.clone(), record.head.seq, record.batches_after(fold.seq()).to_vec());
        let found = self.state.lock().records.get(task).map(copy);
        let Some((context_id, end, batches)) = found else { return Ok(fold.not_found()) };
        let artifacts = fold.artifacts();
        let entries =
            || batches.iter().flat_map(|batch| batch.entries.iter()).filter(|entry| artifacts.includes(entry));
        if fold.room().is_some() {
            fold.check_room(entries().map(Entry::size).sum())?;
        }
        for entry in entries() {
            fold.snapshot_mut().apply(entry.clone());
        }
        Ok(Some(fold.finish(&context_id, end)))
    }
}

impl State {
    /// Makes every check of an append, and then writes it.
    fn append(&mut self, append: Append) -> Result<Appended, Error> {
        if let Some(Dedupe::Remember(key)) = append.dedupe
            && let Some(original) = self.find_duplicate(&append.task.scope, key)
        {
            return Ok(Appended::Duplicate(original));
        }
        let record = self.records.get(&append.task);
        let before = record.map(|record| record.head);
        let head = match (before, &append.expect) {
            (Some(before), _) => before.next(&append),
            (None, Expect::New { .. }) => Some(TaskHead::first(&append)),
            (None, _) => None,
        };
        let Some(head) = head else { return Ok(Appended::Conflict) };
        if let Some(record) = record
            && let Some(webhook) = &append.webhook
        {
            check_webhook_limit(&record.webhooks, webhook)?;
        }

        let entries_cost: usize = append.entries.iter().map(|entry| entry.size() + ENTRY_COST).sum();
        let room = self.make_room(entries_cost + append.webhook.as_deref().map_or(0, webhook_cost));
        // A full store must still let its tasks end, or it would stay full. So, unlike the SQL
        // backends, memory always takes the write that fails a task, and never has to end a stream.
        // It must let its queued tasks start, too.
        if !append.is_last_resort() && before.is_none_or(|before| before.lease != LeaseState::Queued) {
            room?;
        }
        // A log that ended without a status can still be added to, unless it was just evicted.
        if let Some(before) = before
            && before.is_finished()
        {
            if !self.records.contains_key(&append.task) {
                return Ok(Appended::Conflict);
            }
            self.eviction.remove(&append.task, before);
        }
        Ok(self.write(append, before, head, entries_cost))
    }

    /// Writes an append that has passed its checks, and takes the task's head from `before` to `head`.
    fn write(&mut self, append: Append, before: Option<TaskHead>, head: TaskHead, entries_cost: usize) -> Appended {
        self.places.follow(&append);
        let erases_log = append.erases_log();
        let Append { task, expect, entries, at, dedupe, webhook, audit, conversation, erase, .. } = append;
        let context_id = if let Expect::New { context_id } = &expect { context_id } else { "" };
        let record = self.records.entry(task.clone()).or_insert_with(|| Record::new(head, context_id));
        let after = before.map_or(0, |before| before.seq);

        record.head = head;
        record.batches.push(Batch { after, entries: entries.clone() });
        record.bytes += entries_cost;
        self.bytes += entries_cost;
        for (seq, stub) in erase.iter().filter_map(Erase::replacement) {
            self.bytes -= record.bytes;
            record.replace(seq, stub);
            self.bytes += record.bytes;
        }
        if let Some(update) = conversation
            && !erases_log
        {
            self.conversations.update(&task.scope, record.context_id.clone(), &update, at);
        }
        self.index.update(&task, before, record);
        self.documents.note_write(&task, before, record);
        if before.is_some_and(|before| before.lease == LeaseState::Abandoned) {
            self.abandoned.remove(&task);
        }
        match dedupe {
            Some(Dedupe::Remember(key)) => {
                self.idempotency_keys.insert(key.digest, (task.clone(), at));
                record.digests.push(key.digest);
            }
            Some(Dedupe::Forget(key)) => {
                self.idempotency_keys.remove(&key.digest);
            }
            None => {}
        }
        if let Some(entry) = audit {
            self.audit.record(*entry);
        }
        if let Some(webhook) = webhook {
            self.bytes -= record.bytes;
            self.due.put(&task, record, *webhook, after);
            self.bytes += record.bytes;
        }
        self.due.wake(&task, &mut record.webhooks, at);
        let has_webhooks = !record.webhooks.is_empty();

        self.notifiers.committed(&task, head.seq, entries);
        if erases_log {
            self.remove(&task);
        } else if head.is_finished() {
            self.add_finished(task);
        }
        Appended::Committed { seq: head.seq, has_webhooks }
    }

    fn find_duplicate(&self, scope: &Scope, key: IdempotencyKey) -> Option<Arc<str>> {
        let (task, at) = self.idempotency_keys.get(&key.digest)?;
        if *at >= key.since && task.scope == *scope { Some(task.id.clone()) } else { None }
    }
}
