//! [`Agents`] on a hub: which agents and tasks a caller's model reaches there, and what it may decide.

use std::{cmp::Reverse, future::ready};

use a2ax_fleet::{Approval, Decision, Error, Question, Turn, tool::Wait};
use a2ax_hub::{Inbox, Prompt};
use a2ax_proto::{
    ErrorKind, ListTasks, Message, ProtocolError, Role, Task, TaskState,
    approval::{DecisionKind, Need, PAUSE_KEY},
    new_id,
};
use async_trait::async_trait;
use futures_util::FutureExt;
use parking_lot::Mutex;

use super::{
    calls::Calls,
    following::{Start, refused, take_turn},
};
use crate::{AgentRef, Agents, Asked, BoxError, Listing, TaskListing};

const NO_SUCH_TASK: &str = "there is no such task; give the task_id of an earlier result, or one from a2a_tasks";
const FOR_OPERATOR: &str = "only an operator of the hub may answer this; call a2a_task later, or a2a_cancel";
/// The hub's own ids are UUIDs.
const MAX_TASK_ID_BYTES: usize = 100;

pub(super) struct HubAgents {
    calls: Calls,
    /// The hub's address as the caller knows it, without a last slash.
    base: String,
    /// Counts the request's body toward the server's memory for as long as the call lasts.
    _reservation: Mutex<Box<dyn Send>>,
}

impl HubAgents {
    pub fn new(calls: Calls, base: String, reservation: impl Send + 'static) -> Self {
        Self { calls, base, _reservation: Mutex::new(Box::new(reservation)) }
    }

    fn names(&self) -> Vec<String> {
        self.known().into_iter().map(|agent| agent.name).collect()
    }

    /// Refuses a new message in a conversation that waits for a person, because an agent could take the message for
    /// the decision. A task that is working counts too, since its agent may have asked before the hub has heard.
    async fn check_context(&self, agent: &str, context_id: &str) -> Result<(), Error> {
        // In the order in which a task passes them, so that none slips between two reads.
        for state in [TaskState::Submitted, TaskState::Working, TaskState::InputRequired, TaskState::AuthRequired] {
            let mut list = ListTasks {
                context_id: Some(context_id.to_owned()),
                status: Some(state),
                include_artifacts: state.is_paused(),
                ..ListTasks::default()
            };
            loop {
                let page = self.calls.list(agent, list.clone()).await.map_err(refused)?;
                if let Some(objection) = page.tasks.iter().find_map(objection_to_a_message) {
                    return Err(objection);
                }
                list.page_token = page.next_page_token;
                if list.page_token.is_none() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// The task, if it is in the pause with this id and the user may decide that.
    async fn open_question(&self, agent: &str, task_id: &str, id: &str) -> Result<(Task, Approval), Error> {
        let task = self.calls.get(agent, task_id).await.map_err(refused)?;
        match self.calls.users_inbox().prompt_of(agent, &task).filter(|prompt| prompt.approval.id == id) {
            Some(Prompt { approval, may_decide: true, .. }) => Ok((task, approval)),
            Some(_) => Err(unsent(FOR_OPERATOR)),
            None => Err(Error::NotOpen),
        }
    }

    /// A model may answer a plain question, and decline. A tool call or an authorization takes a person.
    async fn decide_as_model(&self, agent: &str, task_id: &str, id: &str, decision: Decision) -> Result<(), Error> {
        let (task, approval) = self.open_question(agent, task_id, id).await?;
        let inbox = self.calls.models_inbox();
        let is_for_operator = !inbox.prompt_of(agent, &task).is_some_and(|prompt| prompt.may_decide);
        drop(task);
        let resolution = approval.asked.resolve(decision.clone())?;
        match resolution.kind {
            DecisionKind::Denied if is_for_operator => Err(unsent(FOR_OPERATOR)),
            _ if is_for_operator => Err(Error::NeedsPerson(Box::new(approval))),
            // The model's own words are not passed on, in case the agent reads more into them than a refusal.
            DecisionKind::Denied => {
                let denial = Decision::Deny(resolution.detail.unwrap_or_default());
                self.carry_out(inbox, task_id, &approval, denial).await
            }
            _ if !approval.asked.calls.is_empty() || approval.need != Need::InputRequired => {
                Err(Error::NeedsPerson(Box::new(approval)))
            }
            _ => self.carry_out(inbox, task_id, &approval, decision).await,
        }
    }

    async fn decide_as_user(&self, agent: &str, task_id: &str, id: &str, decision: Decision) -> Result<(), Error> {
        let (_, approval) = self.open_question(agent, task_id, id).await?;
        self.carry_out(self.calls.users_inbox(), task_id, &approval, decision).await
    }

    async fn carry_out(
        &self,
        inbox: Inbox,
        task_id: &str,
        approval: &Approval,
        decision: Decision,
    ) -> Result<(), Error> {
        if self.calls.user.verified.is_shared() {
            return self.carry_out_as_stranger(task_id, approval, decision).await;
        }
        match inbox.decide(&approval.id, decision).await {
            Ok(_) => Ok(()),
            Err(error) if error.kind == ErrorKind::TaskNotFound => Err(Error::NotOpen),
            Err(error) => Err(refused(error)),
        }
    }

    /// Strangers who share an identity have no inbox, so they answer as any A2A client does.
    async fn carry_out_as_stranger(&self, task_id: &str, approval: &Approval, decision: Decision) -> Result<(), Error> {
        let Some(answer) = approval.asked.resolve(decision)?.message else {
            return self.calls.cancel(&approval.agent, task_id).await.map(drop).map_err(refused);
        };
        let mut answer =
            Message { message_id: new_id(), task_id: Some(task_id.to_owned()), role: Role::User, ..answer };
        answer.metadata.insert(PAUSE_KEY, serde_json::Value::from(approval.pause.token()));
        self.calls.send(&approval.agent, answer).await.map(drop).map_err(refused)
    }
}

fn objection_to_a_message(task: &Task) -> Option<Error> {
    match Question::of(task) {
        Some(question) if question.need() != Need::InputRequired => {
            Some(unsent(format!("task {} in this conversation waits for the user; reply to it, or cancel it", task.id)))
        }
        // The hub's own rules guard the conversation of a question that is for an operator.
        Some(question) if question.calls.is_empty() => None,
        Some(_) => Some(Error::CallUndecided(task.id.clone())),
        None => {
            let why = "in this conversation is still working; wait for it with a2a_task, or cancel it";
            Some(unsent(format!("task {} {why}", task.id)))
        }
    }
}

fn unsent(why: impl Into<String>) -> Error {
    Error::Call(a2ax_client::Error::Unsendable(ProtocolError::new(ErrorKind::PermissionDenied, why)))
}

#[async_trait]
impl Agents for HubAgents {
    async fn list(&self) -> Result<Vec<Listing>, BoxError> {
        Ok(self.known())
    }

    async fn find(&self, names: &[String]) -> Vec<Result<AgentRef, BoxError>> {
        let usable = self.names();
        let find = |name: &String| match usable.iter().find(|usable| *usable == name.trim()) {
            Some(name) => Ok(AgentRef::new(name, name)),
            None => Err("there is no such agent; a2a_agents lists those that can be called".into()),
        };
        names.iter().map(find).collect()
    }

    async fn find_by_task(&self, task_id: &str) -> Result<AgentRef, BoxError> {
        if task_id.len() > MAX_TASK_ID_BYTES || task_id.contains(char::is_control) {
            return Err(NO_SUCH_TASK.into());
        }
        match self.calls.hub.find_task_by_id(&self.calls.model(), task_id).await {
            Ok(task) => Ok(AgentRef::new(&*task.scope.agent, &*task.scope.agent)),
            Err(error) if error.kind == ErrorKind::TaskNotFound => Err(NO_SUCH_TASK.into()),
            Err(error) => Err(error.into()),
        }
    }

    async fn send(&self, agent: &AgentRef, message: Message, wait: Wait<'_>) -> Turn {
        if let Some(context_id) = &message.context_id
            && let Err(error) = self.check_context(&agent.key, context_id).await
        {
            return Turn { task_id: None, result: Err(error) };
        }
        take_turn(&self.calls, &agent.key, Start::Message(Box::new(message)), wait).await
    }

    async fn reply(
        &self,
        agent: &AgentRef,
        task_id: &str,
        question_id: Option<&str>,
        decision: Decision,
        wait: Wait<'_>,
    ) -> Turn {
        let deciding = self.decide_as_model(&agent.key, task_id, question_id.unwrap_or_default(), decision);
        take_turn(&self.calls, &agent.key, Start::Task(task_id, deciding.boxed()), wait).await
    }

    async fn reply_as_user(
        &self,
        agent: &AgentRef,
        task_id: &str,
        approval_id: &str,
        decision: Decision,
        wait: Wait<'_>,
    ) -> Turn {
        let deciding = self.decide_as_user(&agent.key, task_id, approval_id, decision);
        take_turn(&self.calls, &agent.key, Start::Task(task_id, deciding.boxed()), wait).await
    }

    async fn wait(&self, agent: &AgentRef, task_id: &str, wait: Wait<'_>) -> Turn {
        take_turn(&self.calls, &agent.key, Start::Task(task_id, ready(Ok(())).boxed()), wait).await
    }

    async fn question(&self, agent: &AgentRef, task: &Task) -> Asked {
        match self.calls.users_inbox().prompt_of(&agent.key, task) {
            Some(Prompt { approval, may_decide, .. }) => {
                Asked { question: approval.asked, id: Some(approval.id), is_for_operator: !may_decide }
            }
            None => Question::of(task).unwrap_or_default().into(),
        }
    }

    async fn cancel(&self, agent: &AgentRef, task_id: &str) -> Result<TaskState, BoxError> {
        Ok(self.calls.cancel(&agent.key, task_id).await?.status.state)
    }

    fn is_stateless(&self) -> bool {
        true
    }

    fn known(&self) -> Vec<Listing> {
        let listings = self.calls.hub.catalogue(&self.calls.user, &self.base).into_iter().map(|agent| {
            let skills = agent.skills.into_iter().map(|skill| {
                let description = if skill.description.is_empty() { skill.name } else { skill.description };
                (skill.id, description)
            });
            Listing::new(agent.name, if agent.reachable { "up" } else { "down" }, agent.description).with_skills(skills)
        });
        listings.collect()
    }

    async fn tasks(&self, agent: Option<&AgentRef>, limit: usize) -> Result<Vec<TaskListing>, BoxError> {
        if self.calls.user.verified.is_shared() {
            return Err("this hub does not tell its callers apart, so it lists no tasks".into());
        }
        let mut tasks = Vec::new();
        for name in agent.map_or_else(|| self.names(), |agent| vec![agent.key.clone()]) {
            let newest = ListTasks { page_size: u32::try_from(limit).ok(), ..ListTasks::default() };
            let page = self.calls.list(&name, newest).await?;
            tasks.extend(page.tasks.iter().map(|task| TaskListing::new(&name, task)));
        }
        tasks.sort_by_key(|task| Reverse(task.updated));
        tasks.truncate(limit);
        Ok(tasks)
    }

    /// A hub that lets anybody in has no dashboard to sign in to.
    fn how_to_approve(&self, approval: &Approval) -> String {
        let Approval { id, agent, task_id, .. } = approval;
        if self.calls.user.caller.is_anonymous() {
            format!(
                "run `a2ax task reply -u {}/agents/{agent} {} yes`",
                self.base,
                task_id.as_deref().unwrap_or_default()
            )
        } else {
            format!("decide it at {}/dashboard/#/approvals/{id}", self.base)
        }
    }
}
