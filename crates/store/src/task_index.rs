//! Looking at tasks across scopes, as a dashboard does. All of it reads the indexes that listings
//! have anyway, so it costs a write nothing.

use std::sync::Arc;

use a2ax_proto::TaskState;

use crate::{PageCursor, Scope, Seq, StoreFuture, TaskKey};

/// Finds tasks without naming their owner. Whoever calls it must check who may see them.
pub trait TaskIndex: Send + Sync + 'static {
    /// Each group that has visible tasks, with their number: this caller's, or everyone's.
    fn count_by_state(&self, caller: Option<Arc<str>>) -> StoreFuture<'_, Vec<(StateCount, u64)>>;

    /// Up to `limit` tasks of these groups that come after a place, newest status first.
    fn list_summaries(
        &self,
        groups: Vec<StateCount>,
        after: Option<PageCursor>,
        limit: usize,
    ) -> StoreFuture<'_, Vec<IndexedTask>>;

    /// The key of this agent's task with this id, visible or not.
    fn find(&self, agent: Arc<str>, id: Arc<str>) -> StoreFuture<'_, Option<TaskKey>>;
}

/// The tasks of one scope that are in one state.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StateCount {
    /// Whose they are.
    pub scope: Scope,
    /// Their state.
    pub state: TaskState,
}

/// What is known of a task without reading its log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexedTask {
    /// The task.
    pub key: TaskKey,
    /// Its state.
    pub state: TaskState,
    /// As in [`PageCursor::updated`].
    pub updated: i64,
    /// Its last entry's number.
    pub seq: Seq,
}

impl IndexedTask {
    /// Its place in a list.
    pub fn position(&self) -> PageCursor {
        PageCursor { updated: self.updated, id: self.key.id.clone() }
    }

    /// Leaves the newest `limit`, in order.
    pub(crate) fn keep_newest(heads: &mut Vec<Self>, limit: usize) {
        heads.sort_by(|a, b| (b.updated, &b.key.id).cmp(&(a.updated, &a.key.id)));
        heads.truncate(limit);
    }
}
