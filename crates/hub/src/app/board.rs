//! The board's topic: a page of tasks, across the agents and callers that a user may see.

use std::collections::{BTreeMap, HashMap};

use a2ax_proto::{ProtocolError, Timestamp};
use a2ax_server::Reader;
use a2ax_store::{Entry, Error, IndexedTask, Seq, TaskKey};

use super::{
    parts::{created_at, headline},
    wire::{self, BoardFilter, Count, TaskSummary},
};
use crate::{
    Hub, HubUser,
    inbox::{cursor_text, position_in, store_failure},
};

const DEFAULT_PAGE_SIZE: usize = 50;
const MAX_PAGE_SIZE: usize = 100;

pub struct Board {
    filter: BoardFilter,
    /// The rows of the last page, so that a task's log is read again only when its status changes.
    cache: HashMap<TaskKey, CachedRow>,
}

struct CachedRow {
    /// The time of the status that it shows, in microseconds.
    updated: i64,
    summary: TaskSummary,
}

impl Board {
    pub fn new(filter: BoardFilter) -> Self {
        Self { filter, cache: HashMap::new() }
    }

    pub async fn page(&mut self, hub: &Hub, user: &HubUser) -> Result<wire::Board, ProtocolError> {
        let filter = &self.filter;
        let store = &**hub.store();
        let invalid = || ProtocolError::invalid_params("after is not a page that this hub gave out");
        let after = filter.after.as_deref().map(|token| position_in(token).ok_or_else(invalid)).transpose()?;
        let limit = filter.limit.unwrap_or(DEFAULT_PAGE_SIZE).clamp(1, MAX_PAGE_SIZE);
        let shows_all_callers = user.operator && filter.mine != Some(true);
        let caller = if shows_all_callers { None } else { Some(user.caller.id.clone()) };

        let mut counts = BTreeMap::new();
        let mut wanted_groups = Vec::new();
        for (group, tasks) in store.count_by_state(caller).await.map_err(store_failure)? {
            let is_wanted_agent = filter.agent.as_deref().is_none_or(|agent| agent == &*group.scope.agent);
            if !is_wanted_agent || !user.may_see(&group.scope) {
                continue;
            }
            let state = wire::TaskState::from(group.state);
            *counts.entry(state).or_default() += tasks;
            if filter.states.as_ref().is_none_or(|states| states.contains(&state)) {
                wanted_groups.push(group);
            }
        }

        // One more than the limit shows whether there is a next page.
        let mut tasks = store.list_summaries(wanted_groups, after, limit + 1).await.map_err(store_failure)?;
        let has_more = tasks.len() > limit;
        tasks.truncate(limit);
        let next = if has_more { tasks.last().map(|last| cursor_text(&last.page_cursor())) } else { None };
        Ok(wire::Board {
            tasks: self.rows(&hub.server().reader(&user.caller.id), tasks).await.map_err(store_failure)?,
            counts: counts.into_iter().map(|(state, tasks)| Count { state, tasks }).collect(),
            next,
        })
    }

    async fn rows(&mut self, reader: &Reader, tasks: Vec<IndexedTask>) -> Result<Vec<TaskSummary>, Error> {
        let mut last_page = std::mem::take(&mut self.cache);
        let mut rows = Vec::new();
        for task in tasks {
            let summary = match last_page.remove(&task.key) {
                Some(row) if row.updated == task.updated && row.summary.state == task.state.into() => row.summary,
                stale => match summarize(reader, &task, stale.map(|row| row.summary.title)).await {
                    Err(Error::Gone) => continue,
                    summary => summary?,
                },
            };
            rows.push(summary.clone());
            self.cache.insert(task.key, CachedRow { updated: task.updated, summary });
        }
        Ok(rows)
    }
}

/// Reads only the two ends of the log, however long it is.
async fn summarize(reader: &Reader, task: &IndexedTask, known_title: Option<String>) -> Result<TaskSummary, Error> {
    let title = match known_title {
        Some(title) => title,
        None => match read_entry(reader, &task.key, 1).await? {
            Some(Entry::Input(input)) => headline(&input.for_history()),
            _ => String::new(),
        },
    };
    let note = match read_entry(reader, &task.key, task.seq).await? {
        Some(Entry::Status(update)) => update.status.message.as_ref().map(headline),
        _ => None,
    };
    Ok(TaskSummary {
        id: task.key.id.to_string(),
        agent: task.key.scope.agent.to_string(),
        caller: task.key.scope.caller.to_string(),
        state: task.state.into(),
        title,
        note,
        created_at: created_at(&task.key.id),
        updated_at: Timestamp::from_microsecond(task.updated).ok().map(|at| at.to_string()),
    })
}

async fn read_entry(reader: &Reader, key: &TaskKey, seq: Seq) -> Result<Option<Entry>, Error> {
    let batch = reader.read(key, seq.saturating_sub(1)).await?;
    Ok(batch.and_then(|batch| batch.get(seq).cloned()))
}
