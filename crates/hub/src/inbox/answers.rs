//! The rules that the server enforces for a hub when a caller answers a question, or tries to.

use std::sync::Arc;

use a2ax_proto::{
    ErrorKind, Message, ProtocolError, Task, TaskState, Timestamp,
    approval::{Approval, AuditEntry, Verdict},
};
use a2ax_server::{AgentError, Principal, Run, host::ApprovalRules, relay::RelayRun};
use a2ax_store::{Entry, Snapshot};
use futures_util::future::BoxFuture;

use super::{
    Rules,
    paused::{approval_of, shortened},
};

/// How far back a context is searched for its last exchange that was not refused.
const RECENT_EXCHANGES: usize = 100;

pub(crate) struct AnswerRules {
    agent: Arc<str>,
    operator_only: bool,
}

impl AnswerRules {
    pub fn new(agent: Arc<str>, rules: &Rules) -> Self {
        Self { agent, operator_only: rules.operator_only }
    }
}

impl ApprovalRules for AnswerRules {
    fn approval(&self, task: &Task) -> Option<Approval> {
        approval_of(&self.agent, task)
    }

    fn check_answer(
        &self,
        approval: &Approval,
        owner: &Principal,
        answer: &Message,
    ) -> Result<AuditEntry, ProtocolError> {
        if self.operator_only {
            let why = "only an operator may answer this agent's questions; the task goes on once one has";
            return Err(ProtocolError::new(ErrorKind::PermissionDenied, why));
        }
        let detail = shortened(&answer.answer());
        Ok(approval.audit_entry(Verdict::Approved, Some(&owner.id), Some(detail), Timestamp::now()))
    }

    fn guards_contexts(&self) -> bool {
        self.operator_only
    }

    /// Some agents, fasta2a 0.6 among them, take any message in a context as the answer to its question.
    /// So where only an operator may answer, a context goes on only after an exchange that completed.
    fn check_context<'a>(&'a self, run: &'a Run) -> BoxFuture<'a, Result<Option<ProtocolError>, AgentError>> {
        Box::pin(async {
            let others = run.conversation_outline(RECENT_EXCHANGES).await?;
            let may_go_on = match others.iter().find(|other| !was_refused(other)) {
                Some(last) => has_completed(last),
                None => others.len() < RECENT_EXCHANGES,
            };
            if may_go_on {
                return Ok(None);
            }
            let why = "this agent's questions are for an operator, so a context goes on only after a completed task; \
                       leave out contextId to start a new one";
            Ok(Some(ProtocolError::new(ErrorKind::UnsupportedOperation, why)))
        })
    }
}

/// Whether the exchange never became a task, because its first message was refused.
fn was_refused(exchange: &Snapshot) -> bool {
    !exchange.is_visible() && matches!(exchange.verdict(), Some(Entry::Refused(_)))
}

fn has_completed(exchange: &Snapshot) -> bool {
    let is_direct_reply = !exchange.is_visible() && !exchange.is_undecided();
    is_direct_reply || exchange.task.status.state == TaskState::Completed
}
