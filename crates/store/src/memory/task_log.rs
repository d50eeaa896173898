//! The memory store's logs, indexes and bounds.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use a2ax_proto::{TaskState, Timestamp, approval::RecentAudit};
use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use super::{
    Log,
    push_queue::{Due, Hook, cost_of},
};
use crate::{
    Append, Appended, Batch, Dedupe, Entry, Error, Expect, IdempotencyKey, LogNotifiers, PageCursor, PausedQuery,
    Query, Scope, Seq, Snapshot, TaskKey,
};

/// What an entry takes in memory beyond its payload: its own size, its ids and the allocator's share.
const ENTRY_COST: usize = size_of::<Entry>() + 320;

pub(super) struct Tasks {
    pub records: HashMap<TaskKey, Record>,
    pub abandoned: HashSet<TaskKey>,
    pub due: Due,
    pub bytes: usize,
    pub audit: RecentAudit,
    paused: BTreeMap<PageCursor, Scope>,
    pub lists: HashMap<Scope, BTreeMap<PageCursor, Listed>>,
    repeats: HashMap<[u8; 16], (TaskKey, Timestamp)>,
    finished: VecDeque<TaskKey>,
    /// Finished tasks that are past `max_finished`, and stay only until their webhooks have caught up.
    owing: BTreeMap<PageCursor, Scope>,
    max_finished: usize,
    max_bytes: usize,
}

pub(super) struct Record {
    pub batches: Vec<Batch>,
    pub lease: LeaseState,
    pub hooks: Vec<Hook>,
    pub bytes: usize,
    listed: Listed,
    updated: i64,
    repeats: Vec<[u8; 16]>,
}

/// What a listing filters by.
#[derive(Clone)]
pub(super) struct Listed {
    context_id: Arc<str>,
    pub state: TaskState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LeaseState {
    Free,
    Held,
    Abandoned,
}

impl Record {
    fn new(context_id: &str) -> Self {
        Self {
            batches: Vec::with_capacity(2),
            lease: LeaseState::Free,
            hooks: Vec::new(),
            bytes: 0,
            listed: Listed { context_id: context_id.into(), state: TaskState::Unspecified },
            updated: 0,
            repeats: Vec::new(),
        }
    }

    pub fn seq(&self) -> Seq {
        self.batches.last().map_or(0, Batch::end)
    }

    pub fn is_visible(&self) -> bool {
        self.listed.state != TaskState::Unspecified
    }

    fn is_finished(&self) -> bool {
        self.listed.state.is_terminal() || (!self.is_visible() && self.lease == LeaseState::Free)
    }
}

impl Tasks {
    pub fn new(max_finished: usize, max_bytes: usize) -> Self {
        Self {
            records: HashMap::new(),
            abandoned: HashSet::new(),
            due: Due::default(),
            bytes: 0,
            audit: RecentAudit::default(),
            paused: BTreeMap::new(),
            lists: HashMap::new(),
            repeats: HashMap::new(),
            finished: VecDeque::new(),
            owing: BTreeMap::new(),
            max_finished,
            max_bytes,
        }
    }

    pub fn append(&mut self, append: Append, watchers: &LogNotifiers) -> Result<Appended, Error> {
        let key = &append.task;
        if let Some(Dedupe::Remember(repeat)) = append.repeat
            && let Some(first) = self.find_duplicate(&key.scope, repeat)
        {
            return Ok(Appended::Duplicate(first));
        }
        let context_id = match (self.records.get(key), &append.expect) {
            (None, Expect::New { context_id }) => context_id.as_str(),
            (Some(record), _) if !record.is_finished() && append.may_follow(record.seq(), record.listed.state) => {
                append.webhook.iter().try_for_each(|webhook| Due::check_room(&record.hooks, webhook))?;
                ""
            }
            _ => return Ok(Appended::Conflict),
        };
        let cost: usize = append.entries.iter().map(|entry| entry.size() + ENTRY_COST).sum();
        let room = self.make_room(cost + append.webhook.as_deref().map_or(0, cost_of), watchers);
        // A full store must still let its tasks end, or it would stay full.
        if !matches!((&*append.entries, append.lease.is_held()), ([Entry::Adopted], _) | ([_], false)) {
            room?;
        }

        let record = self.records.entry(key.clone()).or_insert_with(|| Record::new(context_id));
        let batch = Batch { after: record.seq(), entries: append.entries.clone() };
        let created = (batch.after == 0).then(|| (TaskState::Unspecified, append.at.as_microsecond()));
        if let Some((state, updated)) = append.status().or(created) {
            let list = self.lists.entry(key.scope.clone()).or_default();
            if created.is_none() {
                let before = PageCursor { updated: record.updated, id: key.id.clone() };
                list.remove(&before);
                self.paused.remove(&before);
            }
            if state.is_paused() {
                self.paused.insert(PageCursor { updated, id: key.id.clone() }, key.scope.clone());
            }
            (record.listed.state, record.updated) = (state, updated);
            list.insert(PageCursor { updated, id: key.id.clone() }, record.listed.clone());
        }
        if record.lease == LeaseState::Abandoned {
            self.abandoned.remove(key);
        }
        record.lease = if append.lease.is_held() { LeaseState::Held } else { LeaseState::Free };
        match append.repeat {
            Some(Dedupe::Remember(repeat)) => {
                self.repeats.insert(repeat.digest, (key.clone(), append.at));
                record.repeats.push(repeat.digest);
            }
            Some(Dedupe::Forget(repeat)) => drop(self.repeats.remove(&repeat.digest)),
            None => {}
        }
        append.audit.into_iter().for_each(|entry| self.audit.record(*entry));
        self.bytes -= record.bytes;
        if let Some(webhook) = append.webhook {
            self.due.put(key, record, *webhook);
        }
        record.bytes += cost;
        self.bytes += record.bytes;
        record.batches.push(batch.clone());
        self.due.wake(key, &mut record.hooks, append.at);

        let (seq, has_webhooks) = (batch.end(), !record.hooks.is_empty());
        watchers.committed(key, seq, Some(batch));
        if record.is_finished() {
            self.finished.push_back(append.task);
            if self.finished.len() > self.max_finished
                && let Some(oldest) = self.finished.pop_front()
            {
                self.retire(oldest, watchers);
            }
        }
        Ok(Appended::Committed { seq, has_webhooks })
    }

    pub fn find_duplicate(&self, scope: &Scope, repeat: IdempotencyKey) -> Option<Arc<str>> {
        let (task, at) = self.repeats.get(&repeat.digest)?;
        (*at >= repeat.since && task.scope == *scope).then(|| task.id.clone())
    }

    pub fn log(&self, key: &TaskKey) -> Option<Log> {
        let record = self.records.get(key)?;
        Some(Log { start: Snapshot::new(&*key.id, &*record.listed.context_id), batches: record.batches.clone() })
    }

    /// How many tasks match, and one more of them than the page can hold.
    pub fn list(&self, scope: &Scope, query: &Query) -> (u64, Vec<(PageCursor, Log)>) {
        let Some(list) = self.lists.get(scope) else { return (0, Vec::new()) };
        let matches = list.range(PageCursor { updated: query.since_microsecond(), id: "".into() }..).rev();
        let matches = matches.filter(|(_, listed)| {
            (query.hidden || listed.state != TaskState::Unspecified)
                && query.state.is_none_or(|state| state == listed.state)
                && query.context_id.as_deref().is_none_or(|id| id == &*listed.context_id)
        });
        let page = (matches.clone().map(|(position, _)| position))
            .skip_while(|position| query.after.as_ref().is_some_and(|after| *position >= after))
            .take(query.limit.saturating_add(1))
            .filter_map(|position| Some((position.clone(), self.log(&scope.task(position.id.clone()))?)));
        (if query.counted { matches.count() as u64 } else { 0 }, page.collect())
    }

    pub fn paused(&self, query: &PausedQuery) -> Vec<(i64, TaskKey, Log)> {
        let from = query.from.clone().unwrap_or(PageCursor { updated: i64::MIN, id: "".into() });
        let wanted = self.paused.range(from..).filter(|(_, scope)| {
            query.agent.as_ref().is_none_or(|agent| *agent == scope.agent)
                && query.caller.as_ref().is_none_or(|caller| *caller == scope.caller)
        });
        let keys = wanted.map(|(position, scope)| (position.updated, scope.task(position.id.clone())));
        let found = keys.filter_map(|(updated, key)| self.log(&key).map(|log| (updated, key, log)));
        found.take(query.limit.saturating_add(1)).collect()
    }

    pub fn purge(&mut self, before: Timestamp, watchers: &LogNotifiers) {
        let is_old = |record: &Record| record.lease == LeaseState::Free && record.updated < before.as_microsecond();
        let old: Vec<_> =
            self.records.iter().filter(|(_, record)| is_old(record)).map(|(key, _)| key.clone()).collect();
        old.iter().for_each(|key| self.remove(key, watchers));
        self.finished.retain(|key| self.records.contains_key(key));
    }

    pub fn make_room(&mut self, cost: usize, watchers: &LogNotifiers) -> Result<(), Error> {
        while self.bytes + cost > self.max_bytes {
            if cost > self.max_bytes || !self.evict_oldest(watchers) {
                return Err(Error::Full);
            }
        }
        Ok(())
    }

    fn evict_oldest(&mut self, watchers: &LogNotifiers) -> bool {
        let owing = self.owing.pop_first().map(|(position, scope)| scope.task(position.id));
        owing.or_else(|| self.finished.pop_front()).map(|key| self.remove(&key, watchers)).is_some()
    }

    fn retire(&mut self, key: TaskKey, watchers: &LogNotifiers) {
        match self.records.get(&key).filter(|record| record.hooks.iter().any(Hook::is_behind)) {
            Some(record) => drop(self.owing.insert(PageCursor { updated: record.updated, id: key.id }, key.scope)),
            None => self.remove(&key, watchers),
        }
    }

    /// Removes a task that stayed only for its webhooks, if none needs it any more.
    pub fn settle(&mut self, key: &TaskKey, watchers: &LogNotifiers) {
        let position = self.records.get(key).map(|record| PageCursor { updated: record.updated, id: key.id.clone() });
        if position.is_some_and(|position| self.owing.contains_key(&position)) {
            self.retire(key.clone(), watchers);
        }
    }

    fn remove(&mut self, key: &TaskKey, watchers: &LogNotifiers) {
        let Some(record) = self.records.remove(key) else { return };
        self.bytes -= record.bytes;
        let position = PageCursor { updated: record.updated, id: key.id.clone() };
        self.paused.remove(&position);
        self.owing.remove(&position);
        if let Some(list) = self.lists.get_mut(&key.scope) {
            list.remove(&position);
            if list.is_empty() {
                self.lists.remove(&key.scope);
            }
        }
        for digest in &record.repeats {
            if self.repeats.get(digest).is_some_and(|(task, _)| task == key) {
                self.repeats.remove(digest);
            }
        }
        record.hooks.iter().for_each(|hook| self.due.forget(hook));
        if !record.is_finished() {
            watchers.failed(key, &Error::Gone);
        }
    }
}
