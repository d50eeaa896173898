//! The topics that are read afresh each time: the session, the agents, the board, the inbox and the logs.

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
    time::Duration,
};

use a2ax_client::rt::Instant;
use a2ax_fleet::{
    Fleet, SentTask,
    cache::{Key, Value},
};
use a2ax_proto::AgentCard;
use futures_util::{
    StreamExt,
    stream::{self, LocalBoxStream},
};

use crate::{
    failure::Failure,
    fleet::sent_tasks,
    fleet_cache::cached_task,
    view::{self, CALLER, parts::headline, wire},
};

const PROMPTS: usize = 100;
const AUDIT_PAGE: usize = 50;
const DEFAULT_PAGE_SIZE: usize = 50;
const MAX_PAGE_SIZE: usize = 100;
const CONCURRENT_CARDS: usize = 16;
/// How often a card is asked for while the agents are watched. The cache answers while it is fresh.
const CARD_INTERVAL: Duration = Duration::from_secs(30);

pub fn session() -> wire::Session {
    wire::Session { caller: CALLER.into(), operator: true, tenants: Vec::new() }
}

/// Keeps the agents' cards in the cache, and gives an item after each try. A failure shows in the agent's status.
pub fn fetch_cards(fleet: Fleet, ticks: LocalBoxStream<'static, ()>) -> LocalBoxStream<'static, ()> {
    let mut tried_at = HashMap::<String, Instant>::new();
    let due = ticks.flat_map(move |()| {
        tried_at.retain(|_, at| at.elapsed() < CARD_INTERVAL);
        let mut fetches = Vec::new();
        for name in fleet.agents() {
            if !tried_at.contains_key(&name) {
                tried_at.insert(name.clone(), Instant::now());
                let fleet = fleet.clone();
                fetches.push(async move { drop(fleet.card(&name).await) });
            }
        }
        stream::iter(fetches)
    });
    due.buffer_unordered(CONCURRENT_CARDS).boxed_local()
}

/// An agent whose card has not come has one with only its name.
pub fn agents(fleet: &Fleet) -> Vec<wire::Agent> {
    let agent = |id: String| {
        let status = fleet.status(&id).ok()?;
        let card = match fleet.cache().get(&Key::card(&id)) {
            Some(Value::Card(card)) => AgentCard::clone(&card),
            _ => AgentCard { name: id.clone(), ..AgentCard::default() },
        };
        let status = wire::PeerStatus {
            state: status.state.into(),
            since: Some(status.since.to_string()),
            attempt: status.attempt,
            retry_at: status.retry_at.map(|at| at.to_string()),
            last_error: status.last_error,
        };
        Some(wire::Agent { id, upstream: true, status, card: card.into() })
    };
    fleet.agents().into_iter().filter_map(agent).collect()
}

/// The tasks that were sent from here, the newest first.
pub async fn board(fleet: Fleet, filter: Rc<wire::BoardFilter>) -> Result<wire::Board, Failure> {
    let mut tasks = sent_tasks(&fleet).await?;
    tasks.retain(|task| filter.agent.as_ref().is_none_or(|agent| *agent == task.agent));
    let mut counts = BTreeMap::new();
    for task in &tasks {
        *counts.entry(wire::TaskState::from(task.state)).or_default() += 1;
    }
    if let Some(after) = &filter.after {
        let last_shown = tasks.iter().position(|task| cursor(task) == *after);
        tasks.drain(..last_shown.map_or(tasks.len(), |at| at + 1));
    }
    tasks.retain(|task| filter.states.as_ref().is_none_or(|states| states.contains(&task.state.into())));
    let limit = filter.limit.unwrap_or(DEFAULT_PAGE_SIZE).clamp(1, MAX_PAGE_SIZE);
    let has_more = tasks.len() > limit;
    tasks.truncate(limit);
    Ok(wire::Board {
        next: if has_more { tasks.last().map(cursor) } else { None },
        tasks: tasks.into_iter().map(|task| summary(&fleet, task)).collect(),
        counts: counts.into_iter().map(|(state, tasks)| wire::Count { state, tasks }).collect(),
    })
}

fn cursor(task: &SentTask) -> String {
    format!("{}/{}", task.agent, task.id)
}

fn summary(fleet: &Fleet, task: SentTask) -> wire::TaskSummary {
    let status = cached_task(fleet, &task.agent, &task.id).map(|cached| cached.status).unwrap_or_default();
    wire::TaskSummary {
        id: task.id,
        agent: task.agent,
        tenant: None,
        caller: CALLER.into(),
        context_id: task.context_id,
        state: task.state.into(),
        direct: false,
        title: task.preview,
        note: status.message.as_ref().map(headline),
        created_at: Some(task.sent_at.to_string()),
        updated_at: Some(status.timestamp.unwrap_or(task.sent_at).to_string()),
    }
}

pub async fn approvals(fleet: Fleet) -> Result<wire::Approvals, Failure> {
    let open = fleet.approvals().list().await?;
    let more = open.len() > PROMPTS;
    Ok(wire::Approvals { pending: open.into_iter().take(PROMPTS).map(view::prompt).collect(), more })
}

pub async fn audit(fleet: Fleet, before: Option<u64>) -> Result<wire::Audit, Failure> {
    let entries = fleet.approvals().audit(before, AUDIT_PAGE).await?;
    let next = if entries.len() == AUDIT_PAGE { entries.last().map(|last| last.seq) } else { None };
    Ok(wire::Audit { entries: entries.into_iter().map(Into::into).collect(), next })
}

pub fn timeline(fleet: &Fleet) -> Vec<wire::TimelineEntry> {
    view::timeline_entries(fleet.timeline()).into_iter().map(|(_, entry)| entry).collect()
}
