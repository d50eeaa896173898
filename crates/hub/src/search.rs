//! What a [`HubClient`](crate::HubClient) searches with, and what it finds.

use a2ax_proto::{TaskState, Timestamp};
use serde::{Deserialize, Serialize};

/// What to search a hub for. Each field that is set must hold.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// Whole words that must all have been asked or answered, or else the id of a task or a context. It has no syntax.
    pub text: Option<String>,
    /// Only the task with this id.
    pub id: Option<String>,
    /// Only those of this conversation.
    pub context_id: Option<String>,
    /// Only this agent's.
    pub agent: Option<String>,
    /// Only this caller's. Only an operator finds another's.
    pub caller: Option<String>,
    /// Only those in one of these states, if there are any. A direct reply counts as completed.
    pub states: Vec<TaskState>,
    /// Only those made at this time or later.
    pub since: Option<Timestamp>,
    /// Only those made before this time.
    pub until: Option<Timestamp>,
    /// The [`next`](Found::next) of the page before.
    pub after: Option<String>,
    /// From 1 to 100; 50 by default.
    pub limit: Option<usize>,
}

impl Search {
    pub(crate) fn query(&self) -> Vec<(&'static str, String)> {
        let states = Vec::from_iter(self.states.iter().map(ToString::to_string));
        let fields = [
            ("text", self.text.clone()),
            ("id", self.id.clone()),
            ("contextId", self.context_id.clone()),
            ("agent", self.agent.clone()),
            ("caller", self.caller.clone()),
            ("states", (!states.is_empty()).then(|| states.join(","))),
            ("since", self.since.map(|time| time.to_string())),
            ("until", self.until.map(|time| time.to_string())),
            ("after", self.after.clone()),
            ("limit", self.limit.map(|limit| limit.to_string())),
        ];
        fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

/// A page of what a search found, the newest first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Found {
    /// The tasks and direct replies.
    pub hits: Vec<Hit>,
    /// What to give as [`Search::after`] for the next page, if there is one.
    pub next: Option<String>,
    /// True while many tasks wait to be indexed, so that some may be missing.
    pub indexing: bool,
}

/// A task or a direct reply that a search found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Hit {
    /// Its id.
    pub id: String,
    /// Its agent's name in the hub.
    pub agent: String,
    /// Its tenant, if it has one.
    pub tenant: Option<String>,
    /// Who sent it.
    pub caller: String,
    /// Its conversation.
    pub context_id: String,
    /// Its state.
    pub state: TaskState,
    /// True if the agent replied without making a task.
    pub direct: bool,
    /// The start of its first message.
    pub title: String,
    /// The start of a direct reply, or of its status message unless output has followed that.
    pub note: Option<String>,
    /// When it was made.
    pub created_at: Option<Timestamp>,
    /// The time of its status.
    pub updated_at: Option<Timestamp>,
    /// The text around a match, if there is one near the task's start.
    pub excerpt: Vec<Stretch>,
}

/// A piece of a [`Hit`]'s excerpt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stretch {
    /// Plain text.
    pub text: String,
    /// Whether it is what was searched for.
    pub matches: bool,
}
