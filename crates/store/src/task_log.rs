//! The job of keeping each task's log.

use std::sync::Arc;

use crate::{
    Append, Appended, Batch, IdempotencyKey, Load, LogNotifier, Scope, Seq, Snapshot, StoreFuture, TaskKey,
    store::Sealed,
};

/// Keeps the log of each task, and the idempotency keys of the requests that were written to it.
pub trait TaskLog: Sealed {
    /// Adds entries to a log, if it is as the append expects, and wakes its subscribers.
    ///
    /// # Errors
    ///
    /// Nothing was written, unless the error is [`InDoubt`](crate::Error::InDoubt).
    ///
    /// The task's [`Cursor`](crate::Cursor)s get the error too if the log cannot go on: when the
    /// database refuses the write for a reason of its own, or is too full even to end the task.
    /// They are not affected by a mistake in the append, and they wait out a lost connection.
    fn append(&self, append: Append) -> StoreFuture<'_, Appended>;

    /// Folds a task's whole log, whether or not callers can see the task yet.
    fn load<'a>(&'a self, task: &'a TaskKey) -> StoreFuture<'a, Option<Snapshot>> {
        Box::pin(async move { Ok(self.load_shared(task, Load::default()).await?.map(Arc::unwrap_or_clone)) })
    }

    /// Like [`load`](TaskLog::load), but without a copy. The folds of long unfinished logs are cached,
    /// so loading one again costs only its new entries, if the last snapshot has been dropped.
    ///
    /// # Errors
    ///
    /// [`Exceeds`](crate::Error::Exceeds) if the task is larger than `load` allows.
    fn load_shared<'a>(&'a self, task: &'a TaskKey, load: Load) -> StoreFuture<'a, Option<Arc<Snapshot>>>;

    /// Reads a batch of bounded size that holds the entry after `after`, if there is one yet.
    ///
    /// # Errors
    ///
    /// [`Gone`](crate::Error::Gone) if there is no such task.
    fn read<'a>(&'a self, task: &'a TaskKey, after: Seq) -> StoreFuture<'a, Option<Batch>> {
        self.read_within(task, after, usize::MAX)
    }

    /// Like [`read`](TaskLog::read), for a reader with room for only so many bytes.
    ///
    /// # Errors
    ///
    /// Also [`Exceeds`](crate::Error::Exceeds), if the batch needs more.
    fn read_within<'a>(&'a self, task: &'a TaskKey, after: Seq, max_bytes: usize) -> StoreFuture<'a, Option<Batch>>;

    /// Subscribes to every commit to this task from now on, whichever server makes it.
    fn watch(&self, task: &TaskKey) -> LogNotifier;

    /// The id of the task that took the request with this key, if the key is still remembered.
    fn find_duplicate<'a>(&'a self, scope: &'a Scope, key: IdempotencyKey) -> StoreFuture<'a, Option<Arc<str>>>;
}
