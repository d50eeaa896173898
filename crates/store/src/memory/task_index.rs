//! [`TaskIndex`] in memory.

use std::{collections::BTreeMap, future::ready, ops::Bound, sync::Arc};

use foldhash::HashMap;

use super::{
    Memory,
    state::{LogCopy, Record, State},
};
use crate::{
    IndexedTask, Page, PageCursor, PausedPage, PausedQuery, Query, Scope, StoreFuture, TaskGroup, TaskIndex, TaskKey,
    head::{HeadState, TaskHead},
};

/// The tasks in the order of their times.
#[derive(Default)]
pub(super) struct Index {
    by_scope: HashMap<Scope, BTreeMap<PageCursor, Listed>>,
    paused: BTreeMap<PageCursor, Scope>,
}

/// What a listing filters by.
struct Listed {
    context_id: Arc<str>,
    state: HeadState,
}

impl Index {
    /// Moves a task to where its record now belongs. `before` is its last head, unless it is new.
    pub fn update(&mut self, key: &TaskKey, before: Option<TaskHead>, record: &Record) {
        let head = record.head;
        if before.is_some_and(|before| before.state == head.state && before.updated == head.updated) {
            return;
        }
        let list = self.by_scope.entry(key.scope.clone()).or_default();
        if let Some(before) = before {
            let cursor = PageCursor::of(key, before.updated);
            list.remove(&cursor);
            self.paused.remove(&cursor);
        }
        let cursor = PageCursor::of(key, head.updated);
        if head.state.is_paused() {
            self.paused.insert(cursor.clone(), key.scope.clone());
        }
        list.insert(cursor, Listed { context_id: record.context_id.clone(), state: head.state });
    }

    pub fn remove(&mut self, scope: &Scope, cursor: &PageCursor) {
        self.paused.remove(cursor);
        if let Some(list) = self.by_scope.get_mut(scope) {
            list.remove(cursor);
            if list.is_empty() {
                self.by_scope.remove(scope);
            }
        }
    }
}

impl Listed {
    fn matches(&self, query: &Query) -> bool {
        let state_matches = match self.state {
            HeadState::Hidden => query.matches_hidden(),
            HeadState::Visible(state) => query.state.is_none_or(|wanted| wanted == state),
        };
        state_matches && query.context_id.as_deref().is_none_or(|wanted| wanted == &*self.context_id)
    }
}

impl TaskIndex for Memory {
    fn list<'a>(&'a self, scope: &'a Scope, query: Query) -> StoreFuture<'a, Page> {
        let (total, matches) = self.state.lock().list(scope, &query);
        Box::pin(ready(query.fill(total, matches, |log| Ok(log.fold(query.wanted_artifacts())))))
    }

    fn paused(&self, query: PausedQuery) -> StoreFuture<'_, PausedPage> {
        let matches = self.state.lock().paused(&query);
        Box::pin(ready(query.fill(matches, |log| Ok(Some(log.fold(query.wanted_artifacts()))))))
    }

    fn count_by_state(&self, caller: Option<Arc<str>>) -> StoreFuture<'_, Vec<(TaskGroup, u64)>> {
        self.with(|state| Ok(state.count_by_state(caller.as_deref())))
    }

    fn list_summaries(
        &self,
        groups: Vec<TaskGroup>,
        after: Option<PageCursor>,
        limit: usize,
    ) -> StoreFuture<'_, Vec<IndexedTask>> {
        self.with(|state| Ok(state.list_summaries(groups, after.as_ref(), limit)))
    }

    fn find(&self, agent: Arc<str>, id: Arc<str>) -> StoreFuture<'_, Option<TaskKey>> {
        self.with(|state| {
            let scopes = state.index.by_scope.keys().filter(|scope| scope.agent == agent);
            Ok(scopes.map(|scope| scope.task(id.clone())).find(|key| state.records.contains_key(key)))
        })
    }
}

impl State {
    /// How many tasks match, and one more of them than the page can hold.
    fn list(&self, scope: &Scope, query: &Query) -> (u64, Vec<(PageCursor, LogCopy)>) {
        let Some(list) = self.index.by_scope.get(scope) else { return (0, Vec::new()) };
        let oldest = PageCursor { updated: query.since_microsecond(), id: "".into() };
        let matches = list.range(oldest..).rev().filter(|(_, listed)| listed.matches(query)).map(|(cursor, _)| cursor);
        let total = if query.counted { matches.clone().count() as u64 } else { 0 };
        let page = matches
            .skip_while(|cursor| query.after.as_ref().is_some_and(|after| *cursor >= after))
            .take(query.limit.saturating_add(1))
            .filter_map(|cursor| Some((cursor.clone(), self.copy_log(&scope.task(cursor.id.clone()))?)));
        (total, page.collect())
    }

    /// One more of the matching tasks than the page can hold.
    fn paused(&self, query: &PausedQuery) -> Vec<(i64, TaskKey, LogCopy)> {
        let from = query.from.as_ref().map_or(Bound::Unbounded, Bound::Included);
        let matches = self.index.paused.range((from, Bound::Unbounded)).filter(|(_, scope)| {
            query.agent.as_ref().is_none_or(|agent| *agent == scope.agent)
                && query.caller.as_ref().is_none_or(|caller| *caller == scope.caller)
        });
        let with_logs = matches.filter_map(|(cursor, scope)| {
            let key = scope.task(cursor.id.clone());
            let log = self.copy_log(&key)?;
            Some((cursor.updated, key, log))
        });
        with_logs.take(query.limit.saturating_add(1)).collect()
    }

    fn count_by_state(&self, caller: Option<&str>) -> Vec<(TaskGroup, u64)> {
        let mut groups = Vec::new();
        for (scope, list) in &self.index.by_scope {
            if caller.is_some_and(|caller| caller != &*scope.caller) {
                continue;
            }
            let mut counts = HashMap::default();
            for state in list.values().filter_map(|listed| listed.state.visible()) {
                *counts.entry(state).or_default() += 1;
            }
            groups.extend(counts.into_iter().map(|(state, count)| (TaskGroup { scope: scope.clone(), state }, count)));
        }
        groups
    }

    fn list_summaries(&self, groups: Vec<TaskGroup>, after: Option<&PageCursor>, limit: usize) -> Vec<IndexedTask> {
        let older = (Bound::Unbounded, after.map_or(Bound::Unbounded, Bound::Excluded));
        let mut tasks = Vec::new();
        for TaskGroup { scope, state } in groups {
            let Some(list) = self.index.by_scope.get(&scope) else { continue };
            let in_group = list.range(older).rev().filter(|(_, listed)| listed.state == HeadState::Visible(state));
            for (cursor, _) in in_group.take(limit) {
                let key = scope.task(cursor.id.clone());
                if let Some(record) = self.records.get(&key) {
                    tasks.push(IndexedTask { key, state, updated: cursor.updated, seq: record.head.seq });
                }
            }
            IndexedTask::keep_newest(&mut tasks, limit);
        }
        tasks
    }
}
