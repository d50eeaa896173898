//! The job of removing what is old.

use a2ax_proto::Timestamp;

use crate::{StoreFuture, store::Sealed};

/// Removes old tasks and idempotency keys.
pub trait Retention: Sealed {
    /// Applies retention. Removes each task that has no lease and whose status is older than
    /// `tasks_before`, with its log and webhooks. Idempotency keys that are older than `keys_before`
    /// may be forgotten.
    fn purge(&self, tasks_before: Option<Timestamp>, keys_before: Timestamp) -> StoreFuture<'_, ()>;
}
