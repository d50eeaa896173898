//! The job of listing and counting tasks.

use std::sync::Arc;

use a2ax_proto::{Json, TaskState};

use crate::{
    Conversation, ConversationUpdate, Error, Page, PageCursor, PausedPage, PausedQuery, Query, Scope, Seq, StoreFuture,
    TaskKey, store::Sealed,
};

/// Finds tasks by their owner, state and time.
///
/// The methods that take no scope look across scopes, for operators, so their callers must check who
/// may see the results.
pub trait TaskIndex: Sealed {
    /// A page of one scope's tasks, newest status first.
    fn list<'a>(&'a self, scope: &'a Scope, query: Query) -> StoreFuture<'a, Page>;

    /// A page of paused tasks, the longest waiting first.
    fn paused(&self, query: PausedQuery) -> StoreFuture<'_, PausedPage>;

    /// Like [`paused`](TaskIndex::paused), but it reads no logs, and only the last page is short.
    fn pauses(&self, query: PausedQuery) -> StoreFuture<'_, Vec<IndexedTask>>;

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

    /// The record of a context, if an [append](crate::Append::conversation) has made one.
    fn conversation<'a>(&'a self, scope: &'a Scope, context_id: &'a str) -> StoreFuture<'a, Option<Conversation>>;

    /// Updates a record without an append, and gives its state afterwards. A host can keep records of its own this
    /// way, under ids with a control character, which no context has.
    fn update_conversation<'a>(
        &'a self,
        scope: &'a Scope,
        context_id: &'a str,
        update: ConversationUpdate,
    ) -> StoreFuture<'a, Option<Json>>;

    /// Whether a context has a record, or a task, visible or not.
    fn has_context<'a>(&'a self, scope: &'a Scope, context_id: &'a str) -> StoreFuture<'a, bool>;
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

    /// The newest `limit` tasks of these groups. `newest_in` gives up to so many of one, newest first.
    pub(crate) fn newest_of(
        groups: &[TaskGroup],
        limit: usize,
        mut newest_in: impl FnMut(&TaskGroup, usize) -> Result<Vec<Self>, Error>,
    ) -> Result<Vec<Self>, Error> {
        let newest_first = |one: &Self, other: &Self| (other.updated, &other.key.id).cmp(&(one.updated, &one.key.id));
        let mut leaders = Vec::new();
        for group in groups {
            leaders.extend(newest_in(group, 1)?.pop().map(|leader| (leader, group)));
        }
        leaders.sort_by(|(one, _), (other, _)| newest_first(one, other));
        let mut tasks = Vec::new();
        // Each leader before it takes a place on the page from a group.
        for (room, (_, group)) in (1..=limit).rev().zip(leaders) {
            tasks.extend(newest_in(group, room)?);
        }
        tasks.sort_by(newest_first);
        tasks.truncate(limit);
        Ok(tasks)
    }
}
