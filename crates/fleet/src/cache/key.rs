//! Names for one entry of the cache, and for groups of entries.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Names one entry of the cache.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Key {
    /// An agent's card, by the agent's name.
    Card(String),
    /// A task, by agent and id.
    Task(String, String),
    /// An artifact, by agent, task and id.
    Artifact(String, String, String),
}

/// Names a group of entries.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tag {
    /// All of an agent's.
    Agent(String),
    /// This one. A task and its artifacts are fetched together, so either stands for all of them.
    Key(Key),
}

impl Key {
    /// An agent's card.
    pub fn card(agent: &str) -> Self {
        Self::Card(agent.into())
    }

    /// A task.
    pub fn task(agent: &str, id: &str) -> Self {
        Self::Task(agent.into(), id.into())
    }

    /// An artifact.
    pub fn artifact(agent: &str, task_id: &str, id: &str) -> Self {
        Self::Artifact(agent.into(), task_id.into(), id.into())
    }

    /// The agent's name.
    pub fn agent(&self) -> &str {
        let (Self::Card(agent) | Self::Task(agent, _) | Self::Artifact(agent, ..)) = self;
        agent
    }

    /// The key of the slot that holds it. An artifact is in its task's.
    pub(super) fn slot_key(&self) -> Self {
        match self {
            Self::Artifact(agent, task_id, _) => Self::task(agent, task_id),
            other => other.clone(),
        }
    }
}

impl From<Key> for Tag {
    fn from(key: Key) -> Self {
        Self::Key(key)
    }
}

/// `card:A`, `task:A:T` or `artifact:A:T:I`.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Card(agent) => write!(f, "card:{agent}"),
            Self::Task(agent, id) => write!(f, "task:{agent}:{id}"),
            Self::Artifact(agent, task_id, id) => write!(f, "artifact:{agent}:{task_id}:{id}"),
        }
    }
}
