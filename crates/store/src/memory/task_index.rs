//! [`TaskIndex`] in memory.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    future::ready,
    ops::Bound,
    sync::Arc,
};

use a2ax_proto::{Json, Timestamp};
use foldhash::HashMap;

use super::{
    Memory,
    state::{LogCopy, Record, State},
};
use crate::{
    Conversation, ConversationUpdate, IndexedTask, Page, PageCursor, PausedPage, PausedQuery, Query, Scope,
    StoreFuture, TaskGroup, TaskIndex, TaskKey,
    head::{HeadState, TaskHead},
    page::{FEW_TASKS, PausedList},
};

/// The tasks in the order of their times.
#[derive(Default)]
pub(super) struct Index {
    by_scope: HashMap<Scope, ScopeIndex>,
    paused: HashMap<PausedList, BTreeMap<PageCursor, Scope>>,
}

#[derive(Default)]
struct ScopeIndex {
    by_state: HashMap<HeadState, BTreeSet<PageCursor>>,
    by_context: HashMap<Arc<str>, ContextTasks>,
}

/// A context's tasks, oldest first. Most have one, and a change is nearly always at the end or the start.
type ContextTasks = VecDeque<(PageCursor, HeadState)>;

impl Index {
    /// Moves a task to where its record now belongs. `before` is its last head, unless it is new.
    pub fn update(&mut self, key: &TaskKey, before: Option<TaskHead>, record: &Record) {
        let head = record.head;
        if before.is_some_and(|before| before.state == head.state && before.updated == head.updated) {
            return;
        }
        let cursor = PageCursor::of(key, head.updated);
        if let Some(before) = before {
            self.remove_pause(key, before);
        }
        for list in PausedList::holding(&key.scope, head.state) {
            self.paused.entry(list).or_default().insert(cursor.clone(), key.scope.clone());
        }
        let scope = match self.by_scope.get_mut(&key.scope) {
            Some(scope) => scope,
            None => self.by_scope.entry(key.scope.clone()).or_default(),
        };
        let context = scope.by_context.entry(record.context_id.clone()).or_insert_with(|| VecDeque::with_capacity(1));
        if let Some(before) = before {
            let earlier = PageCursor::of(key, before.updated);
            remove_from_context(context, &earlier);
            scope.by_state.entry(before.state).or_default().remove(&earlier);
        }
        context.insert(place_in_context(context, &cursor), (cursor.clone(), head.state));
        scope.by_state.entry(head.state).or_default().insert(cursor);
    }

    pub fn remove(&mut self, key: &TaskKey, record: &Record) {
        self.remove_pause(key, record.head);
        if let Some(scope) = self.by_scope.get_mut(&key.scope) {
            scope.remove(&record.context_id, record.head.state, PageCursor::of(key, record.head.updated));
            if scope.by_context.is_empty() {
                self.by_scope.remove(&key.scope);
            }
        }
    }

    /// A context's tasks, newest status first.
    pub fn in_context(&self, scope: &Scope, id: &str) -> impl Iterator<Item = &PageCursor> {
        let tasks = self.by_scope.get(scope).map(|index| index.in_context(id, None));
        tasks.into_iter().flatten().map(|(cursor, _)| cursor)
    }

    fn remove_pause(&mut self, key: &TaskKey, head: TaskHead) {
        for list in PausedList::holding(&key.scope, head.state) {
            let Some(tasks) = self.paused.get_mut(&list) else { continue };
            tasks.remove(&PageCursor::of(key, head.updated));
            if tasks.is_empty() {
                self.paused.remove(&list);
            }
        }
    }
}

impl ScopeIndex {
    fn remove(&mut self, context_id: &Arc<str>, state: HeadState, cursor: PageCursor) {
        if let Some(group) = self.by_state.get_mut(&state) {
            group.remove(&cursor);
        }
        if let Some(context) = self.by_context.get_mut(context_id) {
            remove_from_context(context, &cursor);
            if context.is_empty() {
                self.by_context.remove(context_id);
            }
        }
    }

    /// A context's tasks that come after a cursor, newest first.
    fn in_context(
        &self,
        id: &str,
        after: Option<&PageCursor>,
    ) -> impl DoubleEndedIterator<Item = (&PageCursor, HeadState)> {
        let tasks = self.by_context.get(id).map(|context| {
            let end = after.map_or(context.len(), |after| place_in_context(context, after));
            context.range(..end)
        });
        tasks.unwrap_or_default().rev().map(|(cursor, state)| (cursor, *state))
    }

    /// How many tasks match.
    fn count(&self, query: &Query) -> usize {
        let oldest = first_at(query.since_microsecond());
        if let Some(id) = &query.context_id {
            let recent = self.in_context(id, None).take_while(|(cursor, _)| **cursor >= oldest);
            return recent.filter(|(_, state)| query.matches_state(*state)).count();
        }
        let mut total = 0;
        for (_, group) in self.by_state.iter().filter(|(state, _)| query.matches_state(**state)) {
            let older = group.range(..&oldest).take(FEW_TASKS).count();
            total += if older < FEW_TASKS { group.len() - older } else { group.range(&oldest..).count() };
        }
        total
    }

    /// One more of the matching tasks than the page can hold.
    fn page(&self, query: &Query) -> Vec<&PageCursor> {
        let limit = query.limit.saturating_add(1);
        let since = query.since_microsecond();
        let after = query.after.as_ref();
        let mut page = Vec::new();
        if let Some(id) = &query.context_id {
            let recent = self.in_context(id, after).take_while(|(cursor, _)| cursor.updated >= since);
            page.extend(recent.filter(|(_, state)| query.matches_state(*state)).map(|(cursor, _)| cursor).take(limit));
            return page;
        }
        for (_, group) in self.by_state.iter().filter(|(state, _)| query.matches_state(**state)) {
            page.extend(newest_first(group, after).take_while(|cursor| cursor.updated >= since).take(limit));
        }
        page.sort_by(|one, other| other.cmp(one));
        page.truncate(limit);
        page
    }
}

/// How many of a context's tasks are older than the cursor.
fn place_in_context(context: &ContextTasks, cursor: &PageCursor) -> usize {
    context.partition_point(|(other, _)| other < cursor)
}

fn remove_from_context(context: &mut ContextTasks, cursor: &PageCursor) {
    let place = place_in_context(context, cursor);
    if context.get(place).is_some_and(|(found, _)| found == cursor) {
        context.remove(place);
    }
}

/// The place before every task with this time.
fn first_at(updated: i64) -> PageCursor {
    PageCursor { updated, id: Arc::default() }
}

fn newest_first<'a>(
    group: &'a BTreeSet<PageCursor>,
    after: Option<&PageCursor>,
) -> impl Iterator<Item = &'a PageCursor> {
    group.range((Bound::Unbounded, after.map_or(Bound::Unbounded, Bound::Excluded))).rev()
}

impl TaskIndex for Memory {
    fn list<'a>(&'a self, scope: &'a Scope, mut query: Query) -> StoreFuture<'a, Page> {
        let (total, matches) = self.state.lock().list(scope, &query);
        let artifacts = query.wanted_artifacts();
        let fitted = query.fit(matches.iter().map(|(_, log)| Ok(log.size(artifacts))));
        Box::pin(ready(fitted.and_then(|()| query.fill(total, matches, |log| Ok(log.fold(artifacts))))))
    }

    fn paused(&self, mut query: PausedQuery) -> StoreFuture<'_, PausedPage> {
        let matches = self.state.lock().paused(&query);
        let artifacts = query.wanted_artifacts();
        let fitted = query.fit(matches.iter().map(|(.., log)| Ok(log.size(artifacts))));
        Box::pin(ready(fitted.and_then(|()| query.fill(matches, |log| Ok(Some(log.fold(artifacts)))))))
    }

    fn pauses(&self, query: PausedQuery) -> StoreFuture<'_, Vec<IndexedTask>> {
        self.with(|state| Ok(state.pauses(&query, query.limit)))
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
        self.with(|state| {
            IndexedTask::newest_of(&groups, limit, |group, limit| Ok(state.newest_in(group, after.as_ref(), limit)))
        })
    }

    fn find(&self, agent: Arc<str>, id: Arc<str>) -> StoreFuture<'_, Option<TaskKey>> {
        self.with(|state| {
            let scopes = state.index.by_scope.keys().filter(|scope| scope.agent == agent);
            Ok(scopes.map(|scope| scope.task(id.clone())).find(|key| state.records.contains_key(key)))
        })
    }

    fn conversation<'a>(&'a self, scope: &'a Scope, context_id: &'a str) -> StoreFuture<'a, Option<Conversation>> {
        self.with(|state| Ok(state.conversations.get(scope, context_id).cloned()))
    }

    fn update_conversation<'a>(
        &'a self,
        scope: &'a Scope,
        context_id: &'a str,
        update: ConversationUpdate,
    ) -> StoreFuture<'a, Option<Json>> {
        self.with(|state| {
            state.conversations.update(scope, context_id.into(), &update, Timestamp::now());
            Ok(state.conversations.get(scope, context_id).and_then(|record| record.state.clone()))
        })
    }

    fn has_context<'a>(&'a self, scope: &'a Scope, context_id: &'a str) -> StoreFuture<'a, bool> {
        self.with(|state| {
            let index = state.index.by_scope.get(scope);
            let has_tasks = index.is_some_and(|index| index.in_context(context_id, None).next().is_some());
            Ok(has_tasks || state.conversations.get(scope, context_id).is_some())
        })
    }
}

impl State {
    /// How many tasks match, and one more of them than the page can hold.
    fn list(&self, scope: &Scope, query: &Query) -> (u64, Vec<(PageCursor, LogCopy)>) {
        let Some(index) = self.index.by_scope.get(scope) else { return (0, Vec::new()) };
        let total = if query.counted { index.count(query) as u64 } else { 0 };
        let with_log = |cursor: &PageCursor| Some((cursor.clone(), self.copy_log(&scope.task(cursor.id.clone()))?));
        (total, index.page(query).into_iter().filter_map(with_log).collect())
    }

    /// One more of the matching tasks than the page can hold.
    fn paused(&self, query: &PausedQuery) -> Vec<(i64, TaskKey, LogCopy)> {
        let with_log = |task: IndexedTask| {
            let log = self.copy_log(&task.key)?;
            Some((task.updated, task.key, log))
        };
        self.pauses(query, query.limit.saturating_add(1)).into_iter().filter_map(with_log).collect()
    }

    fn pauses(&self, query: &PausedQuery, limit: usize) -> Vec<IndexedTask> {
        let Some(list) = self.index.paused.get(&query.list()) else { return Vec::new() };
        let from = query.from.as_ref().map_or(Bound::Unbounded, Bound::Included);
        list.range((from, Bound::Unbounded))
            .filter(|(_, scope)| query.agent.as_ref().is_none_or(|agent| *agent == scope.agent))
            .filter_map(|(cursor, scope)| self.indexed(scope, cursor))
            .filter(|task| query.state.is_none_or(|state| state == task.state))
            .take(limit)
            .collect()
    }

    fn count_by_state(&self, caller: Option<&str>) -> Vec<(TaskGroup, u64)> {
        let mut groups = Vec::new();
        for (scope, index) in &self.index.by_scope {
            if caller.is_some_and(|caller| caller != &*scope.caller) {
                continue;
            }
            for (state, tasks) in &index.by_state {
                if let Some(state) = state.visible()
                    && !tasks.is_empty()
                {
                    groups.push((TaskGroup { scope: scope.clone(), state }, tasks.len() as u64));
                }
            }
        }
        groups
    }

    fn newest_in(&self, group: &TaskGroup, after: Option<&PageCursor>, limit: usize) -> Vec<IndexedTask> {
        let index = self.index.by_scope.get(&group.scope);
        let Some(tasks) = index.and_then(|index| index.by_state.get(&HeadState::Visible(group.state))) else {
            return Vec::new();
        };
        newest_first(tasks, after).take(limit).filter_map(|cursor| self.indexed(&group.scope, cursor)).collect()
    }

    fn indexed(&self, scope: &Scope, cursor: &PageCursor) -> Option<IndexedTask> {
        let key = scope.task(cursor.id.clone());
        let head = self.records.get(&key)?.head;
        Some(IndexedTask { key, state: head.state.visible()?, updated: head.updated, seq: head.seq })
    }
}
