//! The job of finding the tasks whose server has gone.

use crate::{Seq, StoreFuture, TaskKey, store::Sealed};

/// Tracks the leases that appends [take and release](crate::Lease).
///
/// A lease only records that a server should be working on a task. Fencing does not depend on it,
/// but on the entry number that each append expects.
pub trait Leases: Sealed {
    /// Up to `limit` tasks whose lease outlived its holder, each with its last entry's number.
    /// Appending at that number takes the task over, and only one server can do so.
    fn abandoned(&self, limit: usize) -> StoreFuture<'_, Vec<(TaskKey, Seq)>>;

    /// Abandons this server's lease on a task whose log still ends at `seq`, so that another server
    /// can take it over now. A backend that has one server at a time does nothing.
    fn release<'a>(&'a self, _task: &'a TaskKey, _seq: Seq) -> StoreFuture<'a, ()> {
        Box::pin(async { Ok(()) })
    }

    /// Abandons all of this server's leases, and its claims on webhooks, for others to take over.
    fn hand_over(&self) -> StoreFuture<'_, ()>;
}
