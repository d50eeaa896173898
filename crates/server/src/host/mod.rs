//! What a host of other people's agents, such as a hub, needs from a server: rules for approvals, an
//! audit, and ways to answer or end a caller's paused task. An agent's author needs none of it.

mod cancel;
mod marks;

use std::sync::Arc;

use a2ax_proto::{
    CancelTask, ErrorKind, Fields, Message, ProtocolError, Reply, Request, Response, SendMessage, Task,
    approval::{Approval, AuditEntry, Verdict},
};
use a2ax_store::TaskKey;
pub use cancel::CancelReport;
use futures_util::future::BoxFuture;
pub use marks::{Decided, left_a_question_behind};
pub(crate) use marks::{deferred_audit, mark_question_left_behind};

pub use crate::auth::{IssuerClient, IssuerError, caller_token};
use crate::{
    Agent, AgentError, Principal, Run, Server,
    agent::DynAgent,
    agents::no_such_tenant,
    service::{self, Call},
};

/// An agent of any type, for [`Agents::insert_hosted`](crate::Agents::insert_hosted). Clones are the
/// same agent.
#[derive(Clone)]
pub struct SharedAgent(pub(crate) Arc<dyn DynAgent>);

impl SharedAgent {
    /// Erases the agent's type.
    pub fn new(agent: impl Agent) -> Self {
        Self(Arc::new(agent))
    }
}

/// What a host decides about one agent, beside the agent's own [`AgentOptions`](crate::AgentOptions).
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct HostOptions {
    /// How many runs it can have at once, unless it sets a bound of its own.
    pub default_max_runs: Option<usize>,
    /// Whether its runs relay an agent elsewhere. After such an agent has granted a cancel, its run
    /// gets two seconds to relay the last output and the final status.
    pub relays: bool,
    /// Who may answer its questions. Without rules the task's owner may, and nothing is audited.
    pub rules: Option<Arc<dyn ApprovalRules>>,
}

/// Treats an agent's pauses as approvals.
///
/// The server commits each audit entry in the same write as the answer or status that it tells of.
/// So the audit agrees with the task, whichever of several racing decisions wins.
pub trait ApprovalRules: Send + Sync + 'static {
    /// The approval that stands for a task's pause, or `None` if the task is not paused. Its id must
    /// be the same each time for one pause, and differ for the next.
    fn approval(&self, task: &Task) -> Option<Approval>;

    /// Decides what an answer that came as an A2A message does, before anything is stored. An error
    /// refuses it.
    fn check_answer<'a>(
        &'a self,
        approval: &'a Approval,
        sender: &'a Principal,
        answer: &'a Message,
    ) -> BoxFuture<'a, Result<Ruling, ProtocolError>>;

    /// Whether the conversation must not go on from this pause, if its task is canceled in it. The server
    /// notes that with the final status, where [`left_a_question_behind`] reads it.
    fn outlives_a_cancel(&self, approval: &Approval) -> bool;

    /// Whether the server should call [`ApprovalRules::check_context`].
    fn guards_contexts(&self) -> bool;

    /// Gives the error with which to refuse a new task in a context that its caller named, if any.
    /// This runs after the message is committed, so that two racing messages see each other, and
    /// before the caller or the agent learns of the task.
    fn check_context<'a>(&'a self, run: &'a Run) -> BoxFuture<'a, Result<Option<ProtocolError>, AgentError>>;
}

/// What a decision does, and what the audit says of it.
#[derive(Clone, Debug)]
pub struct Ruling {
    /// It is committed with the effect.
    pub audit: AuditEntry,
    /// What happens to the task.
    pub effect: Effect,
}

/// What a decision does to a paused task.
#[derive(Clone, Debug)]
pub enum Effect {
    /// The agent gets this message's content as the answer.
    Send(Message),
    /// The task is canceled with this reason.
    Cancel(String),
}

/// A host's decision about one pause, which travels with the call that carries it out.
#[derive(Clone)]
pub(crate) struct HostDecision {
    /// Its `approval_id` names the pause. The call fails if the task is no longer in that one.
    pub audit: AuditEntry,
    /// The message of the final status, for a decision that ends the task.
    pub reason: Option<String>,
}

impl HostDecision {
    /// The entry to commit, if the decision is about the approval that is open now.
    pub fn audit_for(&self, open: Option<&Approval>) -> Result<AuditEntry, ProtocolError> {
        match open {
            Some(open) if open.id == self.audit.approval_id => Ok(self.audit.clone()),
            _ => Err(no_longer_waiting()),
        }
    }
}

/// The error for an approval that is not open. It is the same for one that was decided, one that never
/// existed and someone else's, so that it reveals nothing.
pub fn no_longer_waiting() -> ProtocolError {
    ProtocolError::new(ErrorKind::TaskNotFound, "no such approval is waiting; someone may have decided it already")
}

/// A decision is made in the name of the task's owner and passes the server's layers, but it does not
/// use up the owner's request rate.
impl Server {
    /// Answers the pause that `audit` names, and commits that entry with the answer. `extensions` are
    /// those to activate.
    ///
    /// # Errors
    ///
    /// [`no_longer_waiting`] if the task is in another pause, or whatever a send of the owner's gives.
    /// `UnsupportedOperation` if the task has ended because a relayed agent no longer had the question.
    pub async fn answer_task(
        &self,
        task: &TaskKey,
        mut answer: SendMessage,
        extensions: &[String],
        audit: AuditEntry,
    ) -> Result<Task, ProtocolError> {
        let mut call = Call::for_decision(&self.0, &task.scope, HostDecision { audit, reason: None })?;
        if let Some(tenant) = call.tenant()
            && !call.hosted.options.tenants.contains(tenant)
        {
            return Err(no_such_tenant(tenant));
        }
        call.activate_extensions(extensions.iter().map(String::as_str));
        answer.message.task_id = Some(task.id.to_string());
        let task = task_in(service::dispatch(&self.0, &mut call, Request::SendMessage(answer)).await?)?;
        let closing = task.status.message.as_ref().and_then(Decided::of);
        if let Some(closing) = closing.filter(|closing| closing.outcome == Verdict::ResumeFailed) {
            let cause = closing.detail.unwrap_or_default();
            let why = format!("the decision was not delivered: {cause}; the task has ended as {}", task.status.state);
            return Err(ProtocolError::new(ErrorKind::UnsupportedOperation, why));
        }
        Ok(task)
    }

    /// Cancels a task that is in the pause that `audit` names, and commits that entry with the final
    /// status. Its owner sees `reason`. The agent is [told](Agent::cancel) afterwards, and cannot refuse.
    ///
    /// # Errors
    ///
    /// [`no_longer_waiting`] if the task is not in that pause.
    pub async fn end_task(&self, task: &TaskKey, reason: String, audit: AuditEntry) -> Result<Task, ProtocolError> {
        let mut call = Call::for_decision(&self.0, &task.scope, HostDecision { audit, reason: Some(reason) })?;
        let cancel = CancelTask { id: task.id.to_string(), metadata: Fields::default() };
        task_in(service::dispatch(&self.0, &mut call, Request::CancelTask(cancel)).await?)
    }

    /// Starts a [resumed](Run::is_resumed) run on a paused task that has none, with its newest
    /// message, even one that was refused. False if there is no such task, or its agent cannot resume.
    pub async fn resume(&self, task: &TaskKey) -> Result<bool, a2ax_store::Error> {
        crate::scheduler::resume_paused(&self.0, task).await
    }
}

fn task_in(reply: Reply<ProtocolError>) -> Result<Task, ProtocolError> {
    match reply {
        Reply::Single(Response::Task(task)) => Ok(task),
        _ => Err(ProtocolError::new(ErrorKind::Internal, "the decision led to no task")),
    }
}
