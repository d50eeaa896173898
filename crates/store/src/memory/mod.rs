//! The backend that keeps everything in the process's memory.

mod audit_log;
mod conversations;
mod eviction;
mod figures;
mod leases;
mod push_queue;
mod queue;
mod retention;
mod search_index;
mod state;
mod task_index;
mod task_log;

use std::{future::ready, sync::Arc};

use parking_lot::Mutex;

use self::state::State;
use crate::{ChangeFeed, Changes, Error, StoreFuture, load::FoldCache, notifier::LogNotifiers, store::Sealed};

/// Keeps tasks in memory, within bounds. Clones share the same tasks.
///
/// The oldest finished tasks are evicted to make room for new ones. One with events left to push is
/// evicted only when bytes run short. Unfinished tasks are never evicted: once they fill the cap,
/// writes fail with [`Error::Full`] until some finish. The newest 10,000 audit entries are kept.
///
/// # Examples
///
/// An application gives the store to a server's builder. This does what that server would do:
///
/// ```
/// use a2ax_proto::{StatusUpdate, TaskState};
/// use a2ax_store::{Append, Entry, Expect, Lease, Memory, Scope, TaskLog};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), a2ax_store::Error> {
/// let store = Memory::with_bounds(1_000, 64 << 20);
/// let key = Scope::new("greeter", "", "alice").task("task-1");
///
/// let done = Entry::Status(StatusUpdate { status: TaskState::Completed.into(), ..Default::default() });
/// let expect = Expect::New { context_id: "chat-1".into() };
/// store.append(Append::new(key.clone(), expect, [done], Lease::Release)).await?;
///
/// let state = store.load(&key).await?.map(|snapshot| snapshot.task.status.state);
/// assert_eq!(state, Some(TaskState::Completed));
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Memory {
    state: Arc<Mutex<State>>,
    /// The same registry as the state's, so that subscribing does not take the state's lock.
    notifiers: LogNotifiers,
    folds: FoldCache,
}

impl Memory {
    /// Keeps 10,000 finished tasks, and 512 MiB in all.
    pub fn new() -> Self {
        Self::with_bounds(10_000, 512 << 20)
    }

    /// Keeps this many finished tasks, and about this many bytes in all.
    pub fn with_bounds(finished_tasks: usize, bytes: usize) -> Self {
        let notifiers = LogNotifiers::default();
        let state = State::new(finished_tasks, bytes, notifiers.clone());
        Self { state: Arc::new(Mutex::new(state)), notifiers, folds: FoldCache::default() }
    }

    /// Runs `act` at once, under the lock.
    fn with<T: Send + 'static>(&self, act: impl FnOnce(&mut State) -> Result<T, Error>) -> StoreFuture<'static, T> {
        let result = act(&mut self.state.lock());
        Box::pin(ready(result))
    }
}

impl Default for Memory {
    fn default() -> Self {
        Self::new()
    }
}

impl Sealed for Memory {}

impl ChangeFeed for Memory {
    fn changes(&self) -> &Changes {
        &self.notifiers.changes
    }
}
