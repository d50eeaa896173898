//! Looking at tasks across scopes, as a dashboard does. All of it reads the indexes that listings
//! have anyway, so it costs a write nothing.

use std::sync::Arc;

use a2ax_proto::TaskState;

use crate::{Pending, Position, Scope, Seq, TaskKey};

/// Finds tasks without naming their owner. Whoever calls it must check who may see them.
pub trait Survey: Send + Sync + 'static {
    /// Each group that has visible tasks, with their number: this caller's, or everyone's.
    fn census(&self, caller: Option<Arc<str>>) -> Pending<'_, Vec<(Group, u64)>>;

    /// Up to `limit` tasks of these groups that come after a place, newest status first.
    fn heads(&self, groups: Vec<Group>, after: Option<Position>, limit: usize) -> Pending<'_, Vec<Head>>;

    /// The key of this agent's task with this id, visible or not.
    fn find(&self, agent: Arc<str>, id: Arc<str>) -> Pending<'_, Option<TaskKey>>;
}

/// The tasks of one scope that are in one state.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Group {
    /// Whose they are.
    pub scope: Scope,
    /// Their state.
    pub state: TaskState,
}

/// What is known of a task without reading its log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    /// The task.
    pub key: TaskKey,
    /// Its state.
    pub state: TaskState,
    /// As in [`Position::updated`].
    pub updated: i64,
    /// Its last entry's number.
    pub seq: Seq,
}

impl Head {
    /// Its place in a list.
    pub fn position(&self) -> Position {
        Position { updated: self.updated, id: self.key.id.clone() }
    }

    /// Leaves the newest `limit`, in order.
    pub(crate) fn keep_newest(heads: &mut Vec<Self>, limit: usize) {
        heads.sort_by(|a, b| (b.updated, &b.key.id).cmp(&(a.updated, &a.key.id)));
        heads.truncate(limit);
    }
}
