//! The job of keeping the decisions about paused tasks.

use a2ax_proto::approval::AuditEntry;

use crate::{StoreFuture, store::Sealed};

/// Keeps audit entries. It never changes one, and retention does not remove them.
pub trait AuditLog: Sealed {
    /// Adds an entry under the next number.
    fn record(&self, entry: AuditEntry) -> StoreFuture<'_, ()>;

    /// Up to `limit` entries, newest first, from those numbered below `before`.
    fn audit(&self, before: Option<u64>, limit: usize) -> StoreFuture<'_, Vec<AuditEntry>>;
}
