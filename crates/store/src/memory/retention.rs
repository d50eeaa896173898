//! [`Retention`] in memory.

use a2ax_proto::Timestamp;

use super::{Memory, state::State};
use crate::{
    Retention, StoreFuture,
    head::{LeaseState, TaskHead},
};

impl Retention for Memory {
    fn purge(&self, tasks_before: Option<Timestamp>, _keys_before: Timestamp) -> StoreFuture<'_, ()> {
        // Idempotency keys are forgotten along with their tasks, which the cap bounds.
        self.with(|state| {
            if let Some(before) = tasks_before {
                state.purge(before);
            }
            Ok(())
        })
    }
}

impl State {
    /// Removes the tasks that have no lease and whose status is older than `before`.
    fn purge(&mut self, before: Timestamp) {
        let is_old = |head: TaskHead| head.lease == LeaseState::Free && head.updated < before.as_microsecond();
        let old: Vec<_> =
            self.records.iter().filter(|(_, record)| is_old(record.head)).map(|(key, _)| key.clone()).collect();
        for key in &old {
            self.remove(key);
        }
        self.eviction.finished.retain(|key| self.records.contains_key(key));
    }
}
