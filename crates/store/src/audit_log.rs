//! The audit of decisions about paused tasks.

use a2ax_proto::approval::AuditEntry;

use crate::StoreFuture;

/// Keeps audit entries, and never changes one.
pub trait AuditLog: Send + Sync + 'static {
    /// Adds an entry under the next number.
    fn record(&self, entry: AuditEntry) -> StoreFuture<'_, ()>;

    /// Up to `limit` entries, newest first, from those numbered below `before`.
    fn audit(&self, before: Option<u64>, limit: usize) -> StoreFuture<'_, Vec<AuditEntry>>;
}
