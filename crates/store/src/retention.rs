//! The job of removing what is old, and of knowing whether there is room for more.

use a2ax_proto::Timestamp;

use crate::{StoreFuture, store::Sealed};

/// Removes old tasks, idempotency keys and conversations' records.
pub trait Retention: Sealed {
    /// Removes each finished task whose status is older than `tasks_before`, with its log and webhooks,
    /// and says how many there were. A task stays while any of its webhooks is behind.
    /// The [slots of figures](crate::Grain) that end by then go too, and so do those that are too old.
    ///
    /// Idempotency keys outlive their tasks. Those older than `keys_before` may be forgotten.
    fn purge(&self, tasks_before: Option<Timestamp>, keys_before: Timestamp) -> StoreFuture<'_, usize>;

    /// Removes the record of each conversation that has no task left and has not been used since
    /// `before`, and says how many there were. Memory, which keeps only the newest ones, removes none.
    fn purge_conversations(&self, before: Timestamp) -> StoreFuture<'_, usize>;

    /// Overwrites what is left on disk of all that was removed. Only SQLite can.
    fn scrub(&self) -> StoreFuture<'_, ()> {
        Box::pin(async { Ok(()) })
    }

    /// Fails if the store would not take a message now. It is cheap while all is well.
    ///
    /// # Errors
    ///
    /// [`Full`](crate::Error::Full) if there is no room, or else why writes fail.
    fn check_writes(&self) -> StoreFuture<'_, ()>;
}
