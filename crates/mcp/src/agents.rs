//! The one trait through which the tools reach agents.

use a2ax_fleet::{Decision, Question, Turn, tool::Wait};
use a2ax_proto::{Message, Task, TaskState};
use async_trait::async_trait;
use serde::Serialize;

use crate::BoxError;

/// The agents and tasks that one model may reach.
///
/// The three look-ups decide what is allowed. The other methods get only what a look-up returned.
/// If the host cancels a call, its future is dropped, and the task must go on.
#[async_trait]
pub trait Agents: Send + Sync + 'static {
    /// The agents that can be called.
    async fn list(&self) -> Result<Vec<Listing>, BoxError>;

    /// For each name that a model gave, in order, its agent or why it cannot be called.
    async fn find(&self, names: &[String]) -> Vec<Result<AgentRef, BoxError>>;

    /// The agent that has the task with this whole id.
    async fn find_by_task(&self, task_id: &str) -> Result<AgentRef, BoxError>;

    /// Sends a first message, and waits until its task ends or pauses.
    async fn send(&self, agent: &AgentRef, message: Message, wait: Wait<'_>) -> Turn;

    /// Gives the model's decision on the question that it was last shown, and waits for what follows.
    /// The result is [`NeedsPerson`](a2ax_fleet::Error::NeedsPerson) if that would let a tool call run.
    async fn reply(&self, agent: &AgentRef, task_id: &str, decision: Decision, wait: Wait<'_>) -> Turn;

    /// Gives the decision that the user made in the host's dialog, and waits for what follows.
    async fn reply_as_user(
        &self,
        agent: &AgentRef,
        task_id: &str,
        approval_id: &str,
        decision: Decision,
        wait: Wait<'_>,
    ) -> Turn;

    /// Waits until a task ends or pauses.
    async fn wait(&self, agent: &AgentRef, task_id: &str, wait: Wait<'_>) -> Turn;

    /// What a paused task from a [`Turn`] asks.
    async fn question(&self, agent: &AgentRef, task: &Task) -> Question;

    /// Cancels a task, and gives the state that it is in afterwards.
    async fn cancel(&self, agent: &AgentRef, task_id: &str) -> Result<TaskState, BoxError>;
}

/// An agent that a model may call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AgentRef {
    /// What tells it from every other agent, such as its name in a fleet. The model never sees this.
    pub key: String,
    /// What results call it.
    pub name: String,
}

/// An agent as `a2a_agents` lists it.
#[derive(Clone, Debug, Serialize)]
pub struct Listing {
    name: String,
    status: String,
    description: String,
    skills: Vec<Skill>,
}

#[derive(Clone, Debug, Serialize)]
struct Skill {
    id: String,
    description: String,
}

impl AgentRef {
    /// An agent with this key and name.
    pub fn new(key: impl Into<String>, name: impl Into<String>) -> Self {
        Self { key: key.into(), name: name.into() }
    }
}

impl Listing {
    const MAX_SKILLS: usize = 10;

    /// An agent without skills. Its `status` is `up`, `down` or `unknown`.
    pub fn new(name: impl Into<String>, status: impl Into<String>, description: impl Into<String>) -> Self {
        Self { name: name.into(), status: status.into(), description: description.into(), skills: Vec::new() }
    }

    /// Lists the first ten of these skills, each given as its id and description.
    #[must_use]
    pub fn with_skills(self, skills: impl IntoIterator<Item = (String, String)>) -> Self {
        let skills = skills.into_iter().take(Self::MAX_SKILLS).map(|(id, description)| Skill { id, description });
        Self { skills: skills.collect(), ..self }
    }
}
