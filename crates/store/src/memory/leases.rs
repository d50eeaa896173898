//! [`Leases`] in memory.

use super::Memory;
use crate::{Leases, Seq, StoreFuture, TaskKey, head::LeaseState};

impl Leases for Memory {
    fn abandoned(&self, limit: usize) -> StoreFuture<'_, Vec<(TaskKey, Seq)>> {
        self.with(|state| {
            let with_seq = |key: &TaskKey| Some((key.clone(), state.records.get(key)?.head.seq));
            Ok(state.abandoned.iter().filter_map(with_seq).take(limit).collect())
        })
    }

    fn hand_over(&self) -> StoreFuture<'_, ()> {
        self.with(|state| {
            for (key, record) in &mut state.records {
                if record.head.lease == LeaseState::Held {
                    record.head.lease = LeaseState::Abandoned;
                    state.abandoned.insert(key.clone());
                }
                state.due.release_claims(key, &mut record.webhooks);
            }
            Ok(())
        })
    }
}
