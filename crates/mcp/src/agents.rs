//! The one trait through which the tools reach agents.

use a2ax_fleet::{Approval, Decision, Question, Turn, tool::Wait};
use a2ax_proto::{Message, Role, Task, TaskState, Timestamp};
use async_trait::async_trait;
use serde::Serialize;

use crate::{BoxError, results::one_line};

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

    /// Gives the model's decision on the question that it names, or else was last shown, and waits for what follows.
    /// The result is [`NeedsPerson`](a2ax_fleet::Error::NeedsPerson) if that would let a tool call run.
    async fn reply(
        &self,
        agent: &AgentRef,
        task_id: &str,
        question_id: Option<&str>,
        decision: Decision,
        wait: Wait<'_>,
    ) -> Turn;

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
    async fn question(&self, agent: &AgentRef, task: &Task) -> Asked;

    /// Cancels a task, and gives the state that it is in afterwards.
    async fn cancel(&self, agent: &AgentRef, task_id: &str) -> Result<TaskState, BoxError>;

    /// Whether nothing is remembered from one call to the next, as over HTTP. Each question then has an
    /// [id](Asked::id) that its reply must give, and goes straight to the user if the host can ask them without a
    /// session. A model can also list [its tasks](Agents::tasks).
    fn is_stateless(&self) -> bool {
        false
    }

    /// The agents that a model is told of before any call. This must not wait for anything.
    fn known(&self) -> Vec<Listing> {
        Vec::new()
    }

    /// Up to `limit` of the tasks that a model may reach, at one agent or at all, the last changed first.
    async fn tasks(&self, _agent: Option<&AgentRef>, _limit: usize) -> Result<Vec<TaskListing>, BoxError> {
        Err("these agents' tasks cannot be listed".into())
    }

    /// What the user can do about an approval without a dialog, as the end of "ask them to".
    fn how_to_approve(&self, approval: &Approval) -> String {
        format!("run `a2ax approvals approve {}`", approval.id)
    }
}

/// What a paused task asks, and of whom.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Asked {
    /// The question.
    pub question: Question,
    /// The id of its approval, if the agents are [stateless](Agents::is_stateless).
    pub id: Option<String>,
    /// Whether neither the model nor its user may answer.
    pub is_for_operator: bool,
}

impl From<Question> for Asked {
    fn from(question: Question) -> Self {
        Self { question, ..Self::default() }
    }
}

/// A task as `a2a_tasks` lists it.
#[derive(Clone, Debug, Serialize)]
pub struct TaskListing {
    agent: String,
    task_id: String,
    status: String,
    request: String,
    pub(crate) updated: Option<Timestamp>,
}

impl TaskListing {
    const MAX_REQUEST_CHARS: usize = 200;

    /// This task of the named agent, with the start of the first message in its history.
    pub fn new(agent: impl Into<String>, task: &Task) -> Self {
        let state = task.status.state;
        let request = task.history.iter().find(|message| message.role == Role::User).map(Message::answer);
        Self {
            agent: agent.into(),
            task_id: task.id.clone(),
            status: if state.is_paused() { "question".into() } else { state.to_string() },
            request: one_line(&request.unwrap_or_default(), Self::MAX_REQUEST_CHARS),
            updated: task.status.timestamp,
        }
    }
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
    pub(crate) name: String,
    status: String,
    pub(crate) description: String,
    pub(crate) skills: Vec<Skill>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Skill {
    pub id: String,
    pub description: String,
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
