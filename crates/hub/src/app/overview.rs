//! The topics that are read afresh each time: the session, the agents, the queues, the inbox and the logs.

use std::collections::HashMap;

use a2ax_client::timeline::{Kind, Timeline};
use a2ax_proto::{
    AgentCard, ProtocolError,
    approval::{Question, ToolCall},
};

use super::{
    parts::json_text,
    wire::{self, PeerState, PeerStatus, TimelineEntry, TimelineEvent},
};
use crate::{Hub, HubUser, Prompt, inbox::store_failure};

const PROMPTS: usize = 100;
const AUDIT_PAGE: usize = 50;
const TIMELINE_ENTRIES: usize = 200;

pub fn session(user: &HubUser) -> wire::Session {
    let tenants = user.caller.tenants.iter().flatten().cloned().collect();
    wire::Session { caller: user.caller.id.to_string(), operator: user.operator, tenants }
}

pub fn agents(hub: &Hub, user: &HubUser) -> Vec<wire::Agent> {
    let roster = hub.roster();
    let cards = hub.server().agents().cards();
    let agents = cards.into_iter().filter(|(name, _)| user.may_use(name)).map(|(id, card)| {
        let member = roster.members.get(&*id);
        let forwarder = member.and_then(|member| member.forwarder.as_ref());
        let is_down = member.is_some_and(|member| member.are_workers_down());
        let own_state = if is_down { PeerState::Degraded } else { PeerState::Ready };
        let status = match forwarder.map(|forwarder| forwarder.status()) {
            Some(status) => PeerStatus {
                state: status.state.into(),
                since: Some(status.since.to_string()),
                attempt: status.attempt,
                retry_at: status.retry_at.map(|at| at.to_string()),
                last_error: if user.operator { status.last_error } else { None },
            },
            None => PeerStatus { state: own_state, since: None, attempt: 0, retry_at: None, last_error: None },
        };
        wire::Agent { id, upstream: forwarder.is_some(), status, card: card.into() }
    });
    agents.collect()
}

/// They count every caller's tasks, so only an operator may see them.
pub async fn queues(hub: &Hub, user: &HubUser) -> Result<Vec<wire::Queue>, ProtocolError> {
    user.require_oversight("the queues")?;
    let mut backlogs = hub.store().backlogs().await.map_err(store_failure)?;
    backlogs.retain(|backlog| user.may_use(&backlog.agent));
    backlogs.sort_by_key(|backlog| backlog.oldest);
    let queues = backlogs.into_iter().map(|backlog| wire::Queue {
        agent: backlog.agent.to_string(),
        tasks: backlog.depth.tasks,
        oldest_at: backlog.oldest.to_string(),
    });
    Ok(queues.collect())
}

pub async fn approvals(hub: &Hub, user: &HubUser) -> Result<wire::Approvals, ProtocolError> {
    let page = hub.inbox(user.clone()).list(None, PROMPTS).await?;
    Ok(wire::Approvals {
        pending: page.prompts.into_iter().map(Into::into).collect(),
        more: page.next_page_token.is_some(),
    })
}

pub async fn audit(hub: &Hub, user: &HubUser, before: Option<u64>) -> Result<wire::Audit, ProtocolError> {
    let page = hub.inbox(user.clone()).audit(before, AUDIT_PAGE).await?;
    let entries = page.entries.into_iter().map(|entry| wire::AuditEntry {
        id: entry.seq,
        at: entry.at.to_string(),
        agent: entry.agent,
        task_id: entry.task_id,
        need: entry.need.into(),
        question: entry.question,
        calls: entry.calls.into_iter().map(Into::into).collect(),
        outcome: entry.outcome.into(),
        by: entry.by,
        detail: entry.detail,
    });
    Ok(wire::Audit { entries: entries.collect(), next: page.next })
}

/// The requests to all upstreams, newest first. They are every caller's, so only an operator may see them.
pub fn timeline(hub: &Hub, user: &HubUser) -> Result<Vec<TimelineEntry>, ProtocolError> {
    user.require_oversight("the wire log")?;
    let mut all = Vec::new();
    for (name, member) in hub.roster().members.iter().filter(|(name, _)| user.may_use(name)) {
        if let Some(forwarder) = &member.forwarder {
            all.extend(agent_timeline(name, &forwarder.timeline()));
        }
    }
    all.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
    Ok(all.into_iter().take(TIMELINE_ENTRIES).map(|(_, entry)| entry).collect())
}

/// Newest first, with each reply joined to its request.
fn agent_timeline(agent: &str, timeline: &Timeline) -> Vec<(a2ax_proto::Timestamp, TimelineEntry)> {
    let mut replies = HashMap::new();
    let entries = timeline.entries().into_iter().rev().filter_map(|entry| {
        let event = match entry.kind {
            // Only a request has a size. Its reply is newer, so it has been seen already.
            Kind::Wire { id, method, bytes: bytes @ Some(_), .. } => {
                let (status, millis) = replies.remove(&id).unwrap_or_default();
                TimelineEvent::Wire { method: method.into(), bytes, status, millis }
            }
            Kind::Wire { id, status, millis, .. } => {
                replies.insert(id, (status, millis));
                return None;
            }
            Kind::Stream { change } => TimelineEvent::Stream { change: change.into() },
            Kind::Status { state } => TimelineEvent::Status { state: state.into() },
            _ => return None,
        };
        let shown = TimelineEntry {
            id: format!("{agent}/{}", entry.seq),
            at: entry.at.to_string(),
            agent: agent.into(),
            upstream_task_id: entry.task_id.clone(),
            event,
        };
        Some((entry.at, shown))
    });
    entries.take(TIMELINE_ENTRIES).collect()
}

impl From<AgentCard> for wire::AgentCard {
    fn from(card: AgentCard) -> Self {
        let skills = card.skills.into_iter().map(|skill| wire::Skill {
            id: skill.id,
            name: skill.name,
            description: skill.description,
            tags: skill.tags,
            examples: skill.examples,
        });
        Self {
            name: card.name,
            description: card.description,
            version: card.version,
            provider: card.provider.map(|provider| provider.organization),
            documentation_url: card.documentation_url,
            default_input_modes: card.default_input_modes,
            default_output_modes: card.default_output_modes,
            skills: skills.collect(),
        }
    }
}

impl From<Prompt> for wire::Prompt {
    fn from(Prompt { approval, caller, may_decide, .. }: Prompt) -> Self {
        let abilities = approval.asked.abilities();
        Self {
            id: approval.id,
            agent: approval.agent,
            task_id: approval.task_id.unwrap_or_default(),
            caller,
            need: approval.need.into(),
            question: approval.question,
            asked: approval.asked.into(),
            abilities: wire::Abilities { approve: abilities.approve, decline: abilities.decline, edit: abilities.edit },
            note: approval.note,
            may_decide,
            created_at: approval.created_at.to_string(),
            expires_at: approval.expires_at.map(|at| at.to_string()),
        }
    }
}

impl From<Question> for wire::Question {
    fn from(question: Question) -> Self {
        Self {
            text: question.text,
            data: question.data.iter().map(json_text).collect(),
            calls: question.calls.into_iter().map(Into::into).collect(),
            request: question.request,
        }
    }
}

impl From<ToolCall> for wire::ToolCall {
    fn from(call: ToolCall) -> Self {
        Self { id: call.id, name: call.name, arguments: call.arguments.as_ref().map(json_text) }
    }
}
