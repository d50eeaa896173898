//! The search's topic and route: a page of the tasks and direct replies that match a filter.

use a2ax_proto::{ProtocolError, TaskState, Timestamp};
use a2ax_store::{Match, Owners, SearchQuery};
use axum::{
    extract::{Query, State, rejection::QueryRejection},
    response::Response,
};
use serde::Deserialize;

use super::{
    SignedIn,
    summaries::{Summaries, cut_to_page, invalid_cursor, page_size},
    wire::{Found, SearchFilter},
};
use crate::{ApiError, Hub, HubUser, api::json, inbox::store_failure};

const MAX_TEXT_CHARACTERS: usize = 500;

pub struct Search {
    filter: SearchFilter,
    summaries: Summaries,
}

impl Search {
    pub fn new(filter: SearchFilter) -> Self {
        Self { summaries: Summaries::with_excerpts_for(given(&filter.text).map(str::to_owned)), filter }
    }

    pub async fn page(&mut self, hub: &Hub, user: &HubUser) -> Result<Found, ProtocolError> {
        let limit = page_size(self.filter.limit);
        let query = SearchQuery { limit: limit + 1, ..self.query(user)? };
        let (owners, states) = (query.owners.clone(), query.states.clone());
        let mut matches = hub.store().search(query).await.map_err(store_failure)?;
        let next = cut_to_page(&mut matches, limit).map(|last| last.position.to_string());
        // The index compares names by their hashes, and may have an earlier state.
        let still_matches = |Match { exchange, .. }: &Match| {
            let state = exchange.state.unwrap_or(TaskState::Completed);
            owners.include(&exchange.key.scope) && states.as_ref().is_none_or(|states| states.contains(&state))
        };
        let exchanges = matches.into_iter().filter(still_matches).map(|found| found.exchange).collect();
        Ok(Found {
            hits: self.summaries.rows(hub, user, exchanges).await?.into_iter().flatten().collect(),
            next,
            indexing: hub.store().has_backlog().await.map_err(store_failure)?,
        })
    }

    fn query(&self, user: &HubUser) -> Result<SearchQuery, ProtocolError> {
        let filter = &self.filter;
        let text = given(&filter.text);
        if text.is_some_and(|text| text.chars().count() > MAX_TEXT_CHARACTERS) {
            let why = format!("a search takes at most {MAX_TEXT_CHARACTERS} characters; give a few words");
            return Err(ProtocolError::invalid_params(why));
        }
        let mut states = filter.states.clone();
        if let Some(states) = &mut states {
            states.sort();
            states.dedup();
        }
        Ok(SearchQuery {
            text: text.map(str::to_owned),
            id: given(&filter.id).map(str::to_owned),
            context_id: given(&filter.context_id).map(str::to_owned),
            owners: user.owners(given(&filter.agent), given(&filter.caller), filter.mine),
            states: states.map(|states| states.into_iter().map(Into::into).collect()),
            since: time("since", &filter.since)?,
            until: time("until", &filter.until)?,
            before: given(&filter.after).map(|after| after.parse().map_err(|_| invalid_cursor("after"))).transpose()?,
            ..SearchQuery::default()
        })
    }
}

/// A blank value counts as none, since that is what an empty field of a form gives.
pub fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty())
}

fn time(name: &str, value: &Option<String>) -> Result<Option<Timestamp>, ProtocolError> {
    let invalid = |_| ProtocolError::invalid_params(format!("{name} must be a time such as 2026-02-03T04:05:06Z"));
    given(value).map(|text| text.parse().map_err(invalid)).transpose()
}

impl HubUser {
    /// The scopes that they ask for, as far as they [may see](HubUser::may_see) them.
    pub(super) fn owners(&self, agent: Option<&str>, caller: Option<&str>, mine: Option<bool>) -> Owners {
        let is_limited_to_own = !self.operator || mine == Some(true);
        let asks_for_another = caller.is_some_and(|caller| caller != &*self.caller.id);
        let agents = match agent {
            _ if is_limited_to_own && asks_for_another => Some(Vec::new()),
            Some(agent) => Some(Vec::from_iter(self.may_use(agent).then(|| agent.to_owned()))),
            None => self.caller.agents.clone(),
        };
        let caller = if is_limited_to_own { Some(self.caller.id.clone()) } else { caller.map(Into::into) };
        Owners { caller, agents, tenants: self.caller.tenants.clone() }
    }
}

/// A [`SearchFilter`] in a URL, which has no lists. It is flat, because numbers do not pass `serde(flatten)` there.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct UrlFilter {
    text: Option<String>,
    id: Option<String>,
    context_id: Option<String>,
    agent: Option<String>,
    caller: Option<String>,
    mine: Option<bool>,
    /// With commas between them.
    states: Option<String>,
    since: Option<String>,
    until: Option<String>,
    after: Option<String>,
    limit: Option<usize>,
}

pub(super) async fn get(
    State(hub): State<Hub>,
    SignedIn(user): SignedIn,
    filter: Result<Query<UrlFilter>, QueryRejection>,
) -> Result<Response, ApiError> {
    let Query(filter) = filter.map_err(|rejection| ProtocolError::invalid_params(rejection.body_text()))?;
    let UrlFilter { text, id, context_id, agent, caller, mine, states, since, until, after, limit } = filter;
    let state = |name: &str| match name.trim().parse::<TaskState>() {
        Ok(state) => Ok(state.into()),
        Err(error) => Err(ProtocolError::invalid_params(format!("states: {error}"))),
    };
    let states = given(&states).map(|names| names.split(',').map(state).collect()).transpose()?;
    let filter = SearchFilter { text, id, context_id, agent, caller, mine, states, since, until, after, limit };
    json(&Search::new(filter).page(&hub, &user).await?)
}
