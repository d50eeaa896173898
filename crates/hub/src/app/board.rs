//! The board's topic: a page of tasks, across the agents and callers that a user may see.

use std::collections::BTreeMap;

use a2ax_proto::ProtocolError;

use super::{
    summaries::{Summaries, cut_to_page, invalid_cursor, page_size},
    wire::{self, BoardFilter, Count},
};
use crate::{
    Hub, HubUser,
    inbox::{cursor_text, position_in, store_failure},
};

pub struct Board {
    filter: BoardFilter,
    summaries: Summaries,
}

impl Board {
    pub fn new(filter: BoardFilter) -> Self {
        Self { filter, summaries: Summaries::default() }
    }

    pub async fn page(&mut self, hub: &Hub, user: &HubUser) -> Result<wire::Board, ProtocolError> {
        let filter = &self.filter;
        let store = &**hub.store();
        let invalid = || invalid_cursor("after");
        let after = filter.after.as_deref().map(|token| position_in(token).ok_or_else(invalid)).transpose()?;
        let limit = page_size(filter.limit);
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
        let next = cut_to_page(&mut tasks, limit).map(|last| cursor_text(&last.page_cursor()));
        let rows = self.summaries.rows(hub, user, tasks.into_iter().map(Into::into).collect()).await?;
        Ok(wire::Board {
            tasks: rows.into_iter().flatten().map(|hit| hit.task).collect(),
            counts: counts.into_iter().map(|(state, tasks)| Count { state, tasks }).collect(),
            next,
        })
    }
}
