//! [`AuditLog`] in memory.

use a2ax_proto::approval::AuditEntry;

use super::Memory;
use crate::{AuditLog, StoreFuture};

impl AuditLog for Memory {
    fn record(&self, entry: AuditEntry) -> StoreFuture<'_, ()> {
        self.with(|state| {
            state.audit.record(entry);
            Ok(())
        })
    }

    fn audit(&self, before: Option<u64>, limit: usize) -> StoreFuture<'_, Vec<AuditEntry>> {
        self.with(|state| Ok(state.audit.newest(before, limit)))
    }
}
