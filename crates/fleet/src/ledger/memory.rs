//! A ledger in memory, bounded in what it keeps of finished work.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    future::ready,
};

use a2ax_client::locate;
use a2ax_proto::{TaskState, approval::RecentAudit};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{LOCATORS_KEPT, Ledger, LedgerFuture, SentFilter, SentTask, Swap};
use crate::{Approval, AuditEntry};

/// How many finished tasks and closed approvals are kept, each.
const KEPT: usize = 10_000;

/// An agent, and a task's id or a locator's key.
type Key = (String, String);

/// A ledger that lasts as long as the process. It keeps all that is unfinished, and the newest
/// 10,000 each of audit entries, finished tasks and closed approvals.
#[derive(Default)]
pub struct MemoryLedger(Mutex<Tables>);

/// A copy of a [`MemoryLedger`], for `serde_json`. Each list has its oldest first. It may hold session ids, which
/// are secrets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedLedger {
    sent: Vec<SentTask>,
    /// The order in which those of them ended that have.
    finished: Vec<Key>,
    approvals: Vec<Approval>,
    audit: Vec<AuditEntry>,
    locators: Vec<(Key, String)>,
}

#[derive(Default)]
struct Tables {
    /// Numbers the sent tasks and the locators in the order in which they were written.
    counter: u64,
    sent: BTreeMap<u64, SentTask>,
    sent_numbers: HashMap<Key, u64>,
    /// The numbers of the finished tasks, oldest first.
    finished: VecDeque<u64>,
    approvals: HashMap<Key, Approval>,
    /// Each approval's key, by its id.
    approval_keys: HashMap<String, Key>,
    /// The ids of the closed approvals, oldest first.
    closed: VecDeque<String>,
    audit: RecentAudit,
    /// Each with its number in `locator_keys`.
    locators: HashMap<Key, (u64, String)>,
    locator_keys: BTreeMap<u64, Key>,
}

fn key(agent: &str, task_id: &str) -> Key {
    (agent.to_owned(), task_id.to_owned())
}

impl Tables {
    fn remember(&mut self, task: SentTask) {
        let key = key(&task.agent, &task.id);
        let number = self.counter;
        let finished = task.state.is_terminal();
        self.counter += 1;
        self.forget(&key);
        self.sent_numbers.insert(key, number);
        self.sent.insert(number, task);
        if finished {
            self.finish(number);
        }
    }

    fn forget(&mut self, key: &Key) {
        if let Some(number) = self.sent_numbers.remove(key) {
            self.sent.remove(&number);
        }
    }

    fn finish(&mut self, number: u64) {
        self.finished.push_back(number);
        if self.finished.len() > KEPT
            && let Some(oldest) = self.finished.pop_front().and_then(|number| self.sent.remove(&number))
        {
            self.sent_numbers.remove(&(oldest.agent, oldest.id));
        }
    }

    fn keep_locator(&mut self, key: Key, json: &str) {
        self.counter += 1;
        if let Some((replaced, _)) = self.locators.insert(key.clone(), (self.counter, json.to_owned())) {
            self.locator_keys.remove(&replaced);
        }
        self.locator_keys.insert(self.counter, key);
        if self.locators.len() > LOCATORS_KEPT as usize
            && let Some((_, oldest)) = self.locator_keys.pop_first()
        {
            self.locators.remove(&oldest);
        }
    }

    fn set_approval(&mut self, key: Key, next: Option<Approval>) {
        if let Some(previous) = self.approvals.remove(&key) {
            self.approval_keys.remove(&previous.id);
        }
        let Some(next) = next else { return };
        if !next.state.is_open() {
            self.closed.push_back(next.id.clone());
        }
        self.approval_keys.insert(next.id.clone(), key.clone());
        self.approvals.insert(key, next);
        if self.closed.len() > KEPT
            && let Some(oldest) = self.closed.pop_front().and_then(|id| self.approval_keys.get(&id).cloned())
            && self.approvals.get(&oldest).is_some_and(|approval| !approval.state.is_open())
        {
            self.set_approval(oldest, None);
        }
    }

    /// The unfinished tasks, and the `kept` that finished last.
    fn saved_tasks(&self, kept: usize) -> Vec<SentTask> {
        let finished = self.finished.iter().rev().filter(|number| self.sent.contains_key(number));
        let newest: HashSet<_> = finished.take(kept).collect();
        let saved = self.sent.iter().filter(|(number, task)| !task.state.is_terminal() || newest.contains(number));
        saved.map(|(_, task)| task.clone()).collect()
    }

    /// The open approvals, those of unfinished tasks, and the newest `kept` of the others.
    fn saved_approvals(&self, mut kept: usize) -> Vec<Approval> {
        let mut approvals: Vec<_> = self.approvals.iter().collect();
        approvals.sort_unstable_by_key(|(_, approval)| (approval.updated_at, &approval.id));
        let mut saved = Vec::new();
        for (key, approval) in approvals.into_iter().rev() {
            // A denied question leaves its task paused, and would be asked again without its record.
            let task = self.sent_numbers.get(key).and_then(|number| self.sent.get(number));
            if approval.state.is_open() || task.is_some_and(|task| !task.state.is_terminal()) {
                saved.push(approval.clone());
            } else if kept > 0 {
                kept -= 1;
                saved.push(approval.clone());
            }
        }
        saved.reverse();
        saved
    }

    /// The newest `kept` locators, and those without which an unfinished task would not be found again.
    fn saved_locators(&self, kept: usize) -> Vec<(Key, String)> {
        let unfinished = self.sent.values().filter(|task| !task.state.is_terminal());
        let needed: HashSet<_> = unfinished.flat_map(|task| [&task.id, &task.context_id]).collect();
        let older = self.locator_keys.len().saturating_sub(kept);
        let mut saved = Vec::new();
        for (index, key) in self.locator_keys.values().enumerate() {
            let is_saved = index >= older || locate::id_in(&key.1).is_some_and(|id| needed.contains(&id));
            if is_saved && let Some((_, json)) = self.locators.get(key) {
                saved.push((key.clone(), json.clone()));
            }
        }
        saved
    }
}

impl From<SavedLedger> for MemoryLedger {
    fn from(saved: SavedLedger) -> Self {
        let mut tables = Tables { audit: saved.audit.into_iter().collect(), ..Tables::default() };
        for task in saved.sent {
            tables.remember(task);
        }
        tables.finished = saved.finished.iter().filter_map(|key| tables.sent_numbers.get(key).copied()).collect();
        for approval in saved.approvals {
            tables.set_approval(key(&approval.agent, approval.task_id.as_deref().unwrap_or_default()), Some(approval));
        }
        for (key, json) in saved.locators {
            tables.keep_locator(key, &json);
        }
        Self(Mutex::new(tables))
    }
}

impl MemoryLedger {
    /// Copies all that is unfinished, and the newest `kept` each of audit entries, finished tasks and closed
    /// approvals. `MemoryLedger::from` goes on from the copy.
    pub fn dehydrate(&self, kept: usize) -> SavedLedger {
        let tables = self.0.lock();
        let mut audit = tables.audit.newest(None, kept);
        audit.reverse();
        let sent = tables.saved_tasks(kept);
        // A task and its conversation have a locator each.
        let locators = tables.saved_locators(kept.saturating_add(sent.len()).saturating_mul(2));
        let finished = tables.finished.iter().rev().filter_map(|number| tables.sent.get(number)).take(kept);
        let mut finished: Vec<_> = finished.map(|task| key(&task.agent, &task.id)).collect();
        finished.reverse();
        SavedLedger { sent, finished, approvals: tables.saved_approvals(kept), audit, locators }
    }

    fn with<T: Send + 'static>(&self, work: impl FnOnce(&mut Tables) -> T) -> LedgerFuture<'_, T> {
        Box::pin(ready(Ok(work(&mut self.0.lock()))))
    }
}

impl Ledger for MemoryLedger {
    fn record(&self, entry: AuditEntry) -> LedgerFuture<'_, ()> {
        self.with(|tables| tables.audit.record(entry))
    }

    fn audit(&self, before: Option<u64>, limit: usize) -> LedgerFuture<'_, Vec<AuditEntry>> {
        self.with(|tables| tables.audit.newest(before, limit))
    }

    fn remember(&self, task: SentTask) -> LedgerFuture<'_, ()> {
        self.with(|tables| tables.remember(task))
    }

    fn update<'a>(&'a self, agent: &'a str, task_id: &'a str, state: TaskState) -> LedgerFuture<'a, ()> {
        self.with(|tables| {
            let Some(&number) = tables.sent_numbers.get(&key(agent, task_id)) else { return };
            if let Some(task) = tables.sent.get_mut(&number).filter(|task| !task.state.is_terminal()) {
                task.state = state;
                if state.is_terminal() {
                    tables.finish(number);
                }
            }
        })
    }

    fn forget<'a>(&'a self, agent: &'a str, task_id: &'a str) -> LedgerFuture<'a, ()> {
        self.with(|tables| tables.forget(&key(agent, task_id)))
    }

    fn sent(&self, filter: SentFilter) -> LedgerFuture<'_, Vec<SentTask>> {
        let wanted = |task: &&SentTask| {
            filter.agent.as_ref().is_none_or(|agent| task.agent == *agent)
                && filter.id_prefix.as_ref().is_none_or(|prefix| task.id.starts_with(prefix))
                && !(filter.unfinished && task.state.is_terminal())
        };
        self.with(|tables| {
            tables.sent.values().rev().filter(wanted).take(filter.limit.unwrap_or(usize::MAX)).cloned().collect()
        })
    }

    fn approval_of<'a>(&'a self, agent: &'a str, task_id: &'a str) -> LedgerFuture<'a, Option<Approval>> {
        self.with(|tables| tables.approvals.get(&key(agent, task_id)).cloned())
    }

    fn approval<'a>(&'a self, id: &'a str) -> LedgerFuture<'a, Option<Approval>> {
        self.with(|tables| tables.approvals.get(tables.approval_keys.get(id)?).cloned())
    }

    fn open_approvals(&self) -> LedgerFuture<'_, Vec<Approval>> {
        self.with(|tables| {
            let mut open: Vec<_> = tables.approvals.values().filter(|one| one.state.is_open()).cloned().collect();
            open.sort_by(|a, b| (a.created_at, &a.id).cmp(&(b.created_at, &b.id)));
            open
        })
    }

    fn locator<'a>(&'a self, agent: &'a str, id: &'a str) -> LedgerFuture<'a, Option<String>> {
        self.with(|tables| tables.locators.get(&key(agent, id)).map(|(_, json)| json.clone()))
    }

    fn keep_locator<'a>(&'a self, agent: &'a str, keys: &'a [String], json: &'a str) -> LedgerFuture<'a, ()> {
        self.with(|tables| {
            for id in keys {
                tables.keep_locator(key(agent, id), json);
            }
        })
    }

    fn swap(&self, swap: Swap) -> LedgerFuture<'_, bool> {
        self.with(|tables| {
            let key = (swap.agent, swap.task_id);
            let as_expected =
                tables.approvals.get(&key).map(|found| (found.id.clone(), found.revision)) == swap.expected;
            if as_expected {
                tables.set_approval(key, swap.next);
                for entry in swap.audit {
                    tables.audit.record(entry);
                }
            }
            as_expected
        })
    }
}
