//! Looking across the memory store's scopes.

use std::{collections::HashMap, ops::Bound, sync::Arc};

use a2ax_proto::TaskState;

use super::Memory;
use crate::{IndexedTask, PageCursor, StateCount, StoreFuture, TaskIndex, TaskKey};

impl TaskIndex for Memory {
    fn count_by_state(&self, caller: Option<Arc<str>>) -> StoreFuture<'_, Vec<(StateCount, u64)>> {
        self.with(|tasks| {
            let mut groups = Vec::new();
            for (scope, list) in &tasks.lists {
                if caller.as_ref().is_none_or(|caller| *caller == scope.caller) {
                    let mut counts = HashMap::new();
                    list.values().for_each(|listed| *counts.entry(listed.state).or_default() += 1);
                    counts.remove(&TaskState::Unspecified);
                    groups.extend(
                        counts.into_iter().map(|(state, tasks)| (StateCount { scope: scope.clone(), state }, tasks)),
                    );
                }
            }
            Ok(groups)
        })
    }

    fn list_summaries(
        &self,
        groups: Vec<StateCount>,
        after: Option<PageCursor>,
        limit: usize,
    ) -> StoreFuture<'_, Vec<IndexedTask>> {
        self.with(|tasks| {
            let (mut heads, older) = (Vec::new(), (Bound::Unbounded, after.map_or(Bound::Unbounded, Bound::Excluded)));
            for StateCount { scope, state } in groups {
                let list = tasks.lists.get(&scope).into_iter().flat_map(|list| list.range(older.clone()).rev());
                heads.extend(list.filter(|(_, listed)| listed.state == state).take(limit).filter_map(|(at, _)| {
                    let key = scope.task(at.id.clone());
                    Some(IndexedTask { seq: tasks.records.get(&key)?.seq(), key, state, updated: at.updated })
                }));
                IndexedTask::keep_newest(&mut heads, limit);
            }
            Ok(heads)
        })
    }

    fn find(&self, agent: Arc<str>, id: Arc<str>) -> StoreFuture<'_, Option<TaskKey>> {
        self.with(|tasks| {
            let mut keys = tasks.lists.keys().filter(|scope| scope.agent == agent).map(|scope| scope.task(id.clone()));
            Ok(keys.find(|key| tasks.records.contains_key(key)))
        })
    }
}
