//! The job of listing and counting tasks.

use std::sync::Arc;

use a2ax_proto::TaskState;

use crate::{Page, PageCursor, PausedPage, PausedQuery, Query, Scope, Seq, StoreFuture, TaskKey, store::Sealed};

/// Finds tasks by their owner, state and time.
///
/// Only [`list`](TaskIndex::list) stays within one scope. The other methods look across scopes, for
/// operators, so their callers must check who may see the results.
pub trait TaskIndex: Sealed {
    /// A page of one scope's tasks, newest status first.
    fn list<'a>(&'a self, scope: &'a Scope, query: Query) -> StoreFuture<'a, Page>;

    /// A page of paused tasks, the longest waiting first.
    fn paused(&self, query: PausedQuery) -> StoreFuture<'_, PausedPage>;

    /// Each group that has visible tasks, with their number: this caller's, or everyone's.
    fn count_by_state(&self, caller: Option<Arc<str>>) -> StoreFuture<'_, Vec<(TaskGroup, u64)>>;

    /// Up to `limit` tasks of these groups that come after a cursor, newest status first. It reads
    /// no logs.
    fn list_summaries(
        &self,
        groups: Vec<TaskGroup>,
        after: Option<PageCursor>,
        limit: usize,
    ) -> StoreFuture<'_, Vec<IndexedTask>>;

    /// The key of this agent's task with this id, visible or not.
    fn find(&self, agent: Arc<str>, id: Arc<str>) -> StoreFuture<'_, Option<TaskKey>>;
}

/// The visible tasks of one scope that are in one state.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct TaskGroup {
    /// Whose they are.
    pub scope: Scope,
    /// Their state.
    pub state: TaskState,
}

/// What the index knows of a visible task.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct IndexedTask {
    /// The task.
    pub key: TaskKey,
    /// Its state.
    pub state: TaskState,
    /// The time of its status, in microseconds since the Unix epoch.
    pub updated: i64,
    /// Its last entry's number.
    pub seq: Seq,
}

impl IndexedTask {
    /// Its place in a list.
    pub fn page_cursor(&self) -> PageCursor {
        PageCursor::of(&self.key, self.updated)
    }

    /// Sorts the tasks, newest first, and keeps the first `limit`.
    pub(crate) fn keep_newest(tasks: &mut Vec<Self>, limit: usize) {
        tasks.sort_by(|a, b| (b.updated, &b.key.id).cmp(&(a.updated, &a.key.id)));
        tasks.truncate(limit);
    }
}
