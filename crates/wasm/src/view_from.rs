//! The model's values as a page gets them.

use std::collections::HashMap;

use a2ax_client::timeline::{Kind, Timeline};
use a2ax_proto::{
    AgentCard,
    approval::{Approval, AuditEntry, Question, ToolCall},
};

use super::{
    parts::json_text,
    wire::{self, TimelineEntry, TimelineEvent},
};

const TIMELINE_ENTRIES: usize = 200;

/// Newest first, with each reply joined to its request.
pub fn timeline_entries(timeline: &Timeline) -> Vec<(a2ax_proto::Timestamp, TimelineEntry)> {
    let mut replies = HashMap::new();
    let entries = timeline.entries().into_iter().rev().filter_map(|entry| {
        let event = match entry.kind {
            // Only a request has a size. Its reply is newer, so it has been seen already.
            Kind::Wire { id, method, bytes: bytes @ Some(_), .. } => {
                let (status, millis) = replies.remove(&(entry.agent.clone(), id)).unwrap_or_default();
                TimelineEvent::Wire { method: method.into(), bytes, status, millis }
            }
            Kind::Wire { id, status, millis, .. } => {
                replies.insert((entry.agent.clone(), id), (status, millis));
                return None;
            }
            Kind::Stream { change } => TimelineEvent::Stream { change: change.into() },
            Kind::Status { state } => TimelineEvent::Status { state: state.into() },
            _ => return None,
        };
        let shown = TimelineEntry {
            id: format!("{}/{}", entry.agent, entry.seq),
            at: entry.at.to_string(),
            agent: entry.agent.clone(),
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

impl wire::Prompt {
    pub fn new(approval: Approval, caller: String, may_decide: bool) -> Self {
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

impl From<AuditEntry> for wire::AuditEntry {
    fn from(entry: AuditEntry) -> Self {
        Self {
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
        }
    }
}
