//! A page of tasks, across the agents and callers that a user may see.

use std::collections::{BTreeMap, HashMap};

use a2ax_proto::{ProtocolError, Timestamp};
use a2ax_store::{Entry, Error, IndexedTask, Store, TaskKey};

use super::{
    parts::{created_at, headline},
    wire::{self, BoardFilter, Count, TaskSummary},
};
use crate::{
    Hub, HubUser,
    inbox::{id_at, position_in, unstored},
};

const DEFAULT_PAGE_SIZE: usize = 50;
const MAX_PAGE_SIZE: usize = 100;

pub struct Board {
    filter: BoardFilter,
    /// The page's rows by the time of their status, so that a log is read only when that changes.
    known: HashMap<TaskKey, (i64, TaskSummary)>,
}

impl Board {
    pub fn new(filter: BoardFilter) -> Self {
        Self { filter, known: HashMap::new() }
    }

    pub async fn page(&mut self, hub: &Hub, user: &HubUser) -> Result<wire::Board, ProtocolError> {
        let (filter, store) = (&self.filter, &**hub.store());
        let foreign = || ProtocolError::invalid_params("after is not a page that this hub gave out");
        let after = filter.after.as_deref().map(|token| position_in(token).ok_or_else(foreign)).transpose()?;
        let limit = filter.limit.unwrap_or(DEFAULT_PAGE_SIZE).clamp(1, MAX_PAGE_SIZE);

        let caller = (!user.operator || filter.mine == Some(true)).then(|| user.caller.id.clone());
        let (mut counts, mut groups) = (BTreeMap::new(), Vec::new());
        for (group, tasks) in store.count_by_state(caller).await.map_err(unstored)? {
            if user.may_see(&group.scope) && filter.agent.as_deref().is_none_or(|agent| agent == &*group.scope.agent) {
                let state = wire::TaskState::from(group.state);
                *counts.entry(state).or_default() += tasks;
                groups.extend(filter.states.as_ref().is_none_or(|states| states.contains(&state)).then_some(group));
            }
        }
        let mut heads = store.list_summaries(groups, after, limit + 1).await.map_err(unstored)?;
        let next = heads.get(limit).and(heads.get(limit - 1)).map(|last| id_at(&last.position()));
        heads.truncate(limit);

        let (mut before, mut tasks) = (std::mem::take(&mut self.known), Vec::new());
        for head in heads {
            let row = match before.remove(&head.key) {
                Some((updated, row)) if updated == head.updated && row.state == head.state.into() => row,
                known => match summarize(store, &head, known.map(|(_, row)| row.title)).await {
                    Err(Error::Gone) => continue,
                    row => row.map_err(unstored)?,
                },
            };
            tasks.push(row.clone());
            self.known.insert(head.key, (head.updated, row));
        }
        Ok(wire::Board {
            tasks,
            counts: counts.into_iter().map(|(state, tasks)| Count { state, tasks }).collect(),
            next,
        })
    }
}

/// Reads only the two ends of the log, however long it is.
async fn summarize(store: &dyn Store, head: &IndexedTask, title: Option<String>) -> Result<TaskSummary, Error> {
    let entry = async |seq: u64| {
        let batch = store.read(&head.key, seq.saturating_sub(1)).await?;
        Ok::<_, Error>(batch.and_then(|batch| batch.get(seq).cloned()))
    };
    let title = match title {
        Some(known) => known,
        None => match entry(1).await? {
            Some(Entry::Input(input)) => headline(&input.filed()),
            _ => String::new(),
        },
    };
    let note = match entry(head.seq).await? {
        Some(Entry::Status(update)) => update.status.message.as_ref().map(headline),
        _ => None,
    };
    Ok(TaskSummary {
        id: head.key.id.to_string(),
        agent: head.key.scope.agent.to_string(),
        caller: head.key.scope.caller.to_string(),
        state: head.state.into(),
        title,
        note,
        created_at: created_at(&head.key.id),
        updated_at: Timestamp::from_microsecond(head.updated).ok().map(|at| at.to_string()),
    })
}
