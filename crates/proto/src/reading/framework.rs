//! The frameworks whose habits cannot be told from a single part.

use crate::AgentCard;

/// A framework that an agent is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Framework {
    /// langgraph-api 0.16.
    LangGraph,
    /// agno 3.1.
    Agno,
    /// @mastra/server 1.82.
    Mastra,
}

impl Framework {
    /// The framework that serves this card, if the card shows it.
    pub fn of_card(card: &AgentCard) -> Option<Self> {
        let url = card.supported_interfaces.first()?.url.as_str();
        let has_tag = |tag: &str| card.skills.iter().any(|skill| skill.tags.iter().any(|own| own == tag));
        if url.ends_with("/v1/message:stream") && has_tag("agno") {
            return Some(Self::Agno);
        }
        // A hub passes the provider and the tags on, so the address has to match too.
        let has_own_path = |name: &str| url.ends_with(&format!("/a2a/{name}"));
        if card.skills.iter().any(|skill| skill.id.strip_suffix("-main").is_some_and(has_own_path)) {
            return Some(Self::LangGraph);
        }
        let is_by_mastra = card.provider.as_ref().is_some_and(|provider| provider.organization == "Mastra");
        (is_by_mastra && url.rsplit('/').nth(1) == Some("a2a")).then_some(Self::Mastra)
    }

    /// The framework that names its tasks so.
    pub fn of_task(task_id: &str, context_id: &str) -> Option<Self> {
        uuid::Uuid::try_parse(Self::run_in(task_id, context_id)?).is_ok().then_some(Self::LangGraph)
    }

    /// What follows the context's id in a task's id. LangGraph joins the ids of a thread and of a run.
    pub fn run_in<'a>(task_id: &'a str, context_id: &str) -> Option<&'a str> {
        task_id.strip_prefix(context_id)?.strip_prefix(':')
    }

    /// Whether it aborts a run when the connection that streams it closes.
    pub fn aborts_with_its_stream(self) -> bool {
        matches!(self, Self::Agno | Self::Mastra)
    }
}
