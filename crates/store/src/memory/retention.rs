//! [`Retention`] in memory.

use a2ax_proto::Timestamp;

use super::{
    Memory,
    push_queue::StoredWebhook,
    state::{Record, State},
};
use crate::{Retention, StoreFuture};

/// Beyond this many idempotency keys, one is forgotten with its task, as in an eviction. The cap on bytes
/// does not count a key whose task is gone.
const MAX_KEYS: usize = 100_000;
/// About what a short message takes.
const MESSAGE_BYTES: usize = 2048;

impl Retention for Memory {
    fn purge(&self, tasks_before: Option<Timestamp>, keys_before: Timestamp) -> StoreFuture<'_, usize> {
        self.with(|state| {
            state.sums.purge(tasks_before);
            let Some(before) = tasks_before else { return Ok(0) };
            state.idempotency_keys.retain(|_, (_, at)| *at >= keys_before);
            Ok(state.purge(before))
        })
    }

    fn purge_conversations(&self, _before: Timestamp) -> StoreFuture<'_, usize> {
        self.with(|_| Ok(0))
    }

    fn check_writes(&self) -> StoreFuture<'_, ()> {
        self.with(|state| state.make_room(MESSAGE_BYTES))
    }
}

impl State {
    fn purge(&mut self, before: Timestamp) -> usize {
        let keeps_keys = self.idempotency_keys.len() <= MAX_KEYS;
        let mut old = Vec::new();
        for (key, record) in &mut self.records {
            if is_removable(record, before) {
                old.push(key.clone());
                if keeps_keys {
                    record.digests.clear();
                }
            }
        }
        for key in &old {
            self.remove(key);
        }
        self.eviction.finished.retain(|key| self.records.contains_key(key));
        old.len()
    }
}

fn is_removable(record: &Record, before: Timestamp) -> bool {
    record.head.is_finished()
        && record.head.updated < before.as_microsecond()
        && !record.webhooks.iter().any(StoredWebhook::is_behind)
}
