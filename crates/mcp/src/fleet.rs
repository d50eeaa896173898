//! [`Agents`] on a fleet and its ledger.

use a2ax_fleet::{
    Decision, Error, Fleet, Sent, SentFilter, Turn,
    tool::{ToolSession, Wait},
};
use a2ax_proto::{Message, Task, TaskState};
use async_trait::async_trait;

use crate::{AgentRef, Agents, Asked, BoxError, Listing};

/// Who the audit names for a model's answer.
const MODEL: &str = "mcp";

/// Says which agents a model may call, and adds them to the fleet when they are first needed.
///
/// The key of each [`AgentRef`] that it returns must by then be the name of an agent in `fleet`.
#[async_trait]
pub trait Registry: Send + Sync + 'static {
    /// The agents that can be called.
    async fn list(&self) -> Result<Vec<Listing>, BoxError>;

    /// For each name that a model gave, in order, its agent or why it cannot be called.
    fn find(&self, fleet: &Fleet, names: &[String]) -> Vec<Result<AgentRef, BoxError>>;

    /// The agent that the ledger knows by this key, or `None` if a model may not reach it.
    fn find_by_key(&self, fleet: &Fleet, key: &str) -> Result<Option<AgentRef>, BoxError>;
}

/// The agents of a [`Registry`], called through a fleet. A model reaches only the tasks in that fleet's ledger.
pub struct FleetAgents<R> {
    session: ToolSession,
    registry: R,
    user: String,
}

#[derive(Debug, thiserror::Error)]
enum TaskLookupError {
    #[error("there is no such task; give the task_id of an earlier result")]
    Unknown,
    #[error("several agents have a task with that id, so the user must handle it with `a2ax task`")]
    Ambiguous,
}

impl<R: Registry> FleetAgents<R> {
    /// Offers the agents of `registry`.
    pub fn new(fleet: Fleet, registry: R) -> Self {
        Self { session: ToolSession::new(fleet), registry, user: "user".into() }
    }

    /// Who the audit names for a decision in the host's dialog. It is `user` by default.
    #[must_use]
    pub fn user(self, name: impl Into<String>) -> Self {
        Self { user: name.into(), ..self }
    }

    /// Lets the model approve an agent's tool calls without asking the user.
    #[must_use]
    pub fn let_model_approve(self) -> Self {
        Self { session: self.session.let_model_approve(), ..self }
    }

    fn fleet(&self) -> &Fleet {
        self.session.fleet()
    }

    /// A server may run for days, so the card is fetched again if it has gone stale.
    async fn send_with_fresh_card(&self, agent: &str, message: Message) -> Result<Sent, Error> {
        self.session.check_context(agent, message.context_id.as_deref()).await?;
        match self.fleet().card(agent).await {
            // An agent that was registered by its endpoint has no card, which shows as a wrong setting.
            Ok(_) | Err(Error::Call(a2ax_client::Error::Setting(_))) => self.fleet().send(agent, message).await,
            Err(error) => Err(error),
        }
    }
}

#[async_trait]
impl<R: Registry> Agents for FleetAgents<R> {
    async fn list(&self) -> Result<Vec<Listing>, BoxError> {
        self.registry.list().await
    }

    async fn find(&self, names: &[String]) -> Vec<Result<AgentRef, BoxError>> {
        self.registry.find(self.fleet(), names)
    }

    async fn find_by_task(&self, task_id: &str) -> Result<AgentRef, BoxError> {
        let filter = SentFilter { id_prefix: Some(task_id.to_owned()), ..SentFilter::default() };
        let mut matches = self.fleet().journal().tasks(filter).await?;
        // A prefix is not enough, so that a model cannot guess its way to a task that it was not told of.
        matches.retain(|task| task.id == task_id);
        match &matches[..] {
            [] => Err(TaskLookupError::Unknown.into()),
            [task] => Ok(self.registry.find_by_key(self.fleet(), &task.agent)?.ok_or(TaskLookupError::Unknown)?),
            _ => Err(TaskLookupError::Ambiguous.into()),
        }
    }

    async fn send(&self, agent: &AgentRef, message: Message, wait: Wait<'_>) -> Turn {
        self.session.wait(&agent.key, self.send_with_fresh_card(&agent.key, message), wait).await
    }

    async fn reply(
        &self,
        agent: &AgentRef,
        task_id: &str,
        _question_id: Option<&str>,
        decision: Decision,
        wait: Wait<'_>,
    ) -> Turn {
        match self.fleet().task(&agent.key, task_id).await {
            Ok(task) => self.session.reply(&task, MODEL, decision, wait).await,
            Err(error) => Turn { task_id: None, result: Err(error) },
        }
    }

    async fn reply_as_user(
        &self,
        agent: &AgentRef,
        task_id: &str,
        approval_id: &str,
        decision: Decision,
        wait: Wait<'_>,
    ) -> Turn {
        match self.fleet().task(&agent.key, task_id).await {
            Ok(task) => self.session.reply_as_person(&task, approval_id, &self.user, decision, wait).await,
            Err(error) => Turn { task_id: None, result: Err(error) },
        }
    }

    async fn wait(&self, agent: &AgentRef, task_id: &str, wait: Wait<'_>) -> Turn {
        // The task is read before the wait's time starts, so that a short wait still gives its state.
        match self.fleet().task(&agent.key, task_id).await {
            Ok(task) => self.session.wait_again(task, wait).await,
            Err(error) => Turn { task_id: None, result: Err(error) },
        }
    }

    async fn question(&self, agent: &AgentRef, task: &Task) -> Asked {
        self.session.question(&agent.key, task).await.into()
    }

    async fn cancel(&self, agent: &AgentRef, task_id: &str) -> Result<TaskState, BoxError> {
        let task = self.fleet().task(&agent.key, task_id).await?;
        Ok(task.cancel().await?)
    }
}
