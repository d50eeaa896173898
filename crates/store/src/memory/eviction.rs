//! Removes tasks from memory, to stay within its bounds.

use std::collections::{BTreeMap, VecDeque};

use super::{push_queue::StoredWebhook, state::State};
use crate::{Error, PageCursor, Scope, TaskKey, head::TaskHead};

/// The bounds, and the tasks that may be evicted to keep them.
pub(super) struct Eviction {
    max_finished: usize,
    max_bytes: usize,
    /// Finished tasks, oldest first.
    pub finished: VecDeque<TaskKey>,
    /// Finished tasks beyond `max_finished`, which stay only until their webhooks have caught up.
    awaiting_push: BTreeMap<PageCursor, Scope>,
}

impl Eviction {
    pub fn new(max_finished: usize, max_bytes: usize) -> Self {
        Self { max_finished, max_bytes, finished: VecDeque::new(), awaiting_push: BTreeMap::new() }
    }

    /// Stops counting a task as finished. It scans them all, which is fine for so rare a case.
    pub fn remove(&mut self, key: &TaskKey, head: TaskHead) {
        self.finished.retain(|finished| finished != key);
        self.awaiting_push.remove(&PageCursor::of(key, head.updated));
    }

    fn pop_oldest(&mut self) -> Option<TaskKey> {
        match self.awaiting_push.pop_first() {
            Some((cursor, scope)) => Some(scope.task(cursor.id)),
            None => self.finished.pop_front(),
        }
    }
}

impl State {
    /// Evicts finished tasks until `cost` more bytes fit.
    pub fn make_room(&mut self, cost: usize) -> Result<(), Error> {
        if cost > self.eviction.max_bytes {
            return Err(Error::Full);
        }
        while self.bytes + cost > self.eviction.max_bytes {
            let oldest = self.eviction.pop_oldest().ok_or(Error::Full)?;
            self.remove(&oldest);
        }
        Ok(())
    }

    /// Counts a task as finished, and evicts the oldest if there are now too many.
    pub fn add_finished(&mut self, key: TaskKey) {
        self.eviction.finished.push_back(key);
        if self.eviction.finished.len() > self.eviction.max_finished
            && let Some(oldest) = self.eviction.finished.pop_front()
        {
            self.evict_once_pushed(oldest);
        }
    }

    /// Evicts a task that stayed only for its webhooks, if none of them is behind any more.
    pub fn recheck_awaiting_push(&mut self, key: &TaskKey) {
        if let Some(record) = self.records.get(key)
            && self.eviction.awaiting_push.contains_key(&PageCursor::of(key, record.head.updated))
        {
            self.evict_once_pushed(key.clone());
        }
    }

    fn evict_once_pushed(&mut self, key: TaskKey) {
        match self.records.get(&key) {
            Some(record) if record.webhooks.iter().any(StoredWebhook::is_behind) => {
                self.eviction.awaiting_push.insert(PageCursor::of(&key, record.head.updated), key.scope);
            }
            _ => self.remove(&key),
        }
    }

    /// Removes a task with all that belongs to it, but leaves it among the finished ones.
    pub fn remove(&mut self, key: &TaskKey) {
        let Some(record) = self.records.remove(key) else { return };
        let cursor = PageCursor::of(key, record.head.updated);
        self.bytes -= record.bytes;
        self.index.remove(key, &record);
        self.documents.remove(&record);
        self.eviction.awaiting_push.remove(&cursor);
        for digest in &record.digests {
            // After its window, a request may have been made again and taken by another task.
            if self.idempotency_keys.get(digest).is_some_and(|(task, _)| task == key) {
                self.idempotency_keys.remove(digest);
            }
        }
        for webhook in &record.webhooks {
            self.due.dequeue(webhook);
        }
        if !record.head.is_finished() {
            self.notifiers.removed(key);
        }
    }
}
