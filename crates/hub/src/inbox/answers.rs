//! The rules that the server enforces for a hub when a caller answers a question, or tries to.

use std::sync::Arc;

use a2ax_proto::{
    ErrorKind, Message, ProtocolError, Task, TaskState,
    approval::{Approval, Decider, Decision},
};
use a2ax_server::{
    AgentError, Principal, Run,
    host::{ApprovalRules, Decided, Ruling, left_a_question_behind},
    relay::RelayRun,
};
use a2ax_store::{Entry, Snapshot};
use futures_util::future::BoxFuture;

use super::{Rules, paused::approval_of, ruling};

/// How many of a context's newest exchanges are checked. Each was checked against those before it in its turn.
const NEWEST_EXCHANGES: usize = 8;
/// How far back a context is searched if all of those are refused messages, which a2ax 0.1.0 kept.
const RECENT_EXCHANGES: usize = 100;

pub(crate) struct AnswerRules {
    agent: Arc<str>,
    rules: Rules,
}

impl AnswerRules {
    pub fn new(agent: Arc<str>, rules: &Rules) -> Self {
        Self { agent, rules: rules.clone() }
    }

    /// Why a context cannot take a new task after these exchanges, which are newest first.
    fn objection(&self, others: &[Snapshot]) -> Option<&'static str> {
        let mut exchanges = others.iter().filter(|other| !was_refused(other)).peekable();
        let Some(last) = exchanges.peek() else {
            let why = "too many messages in this context were refused; leave out contextId to start a new one";
            return (others.len() >= RECENT_EXCHANGES).then_some(why);
        };
        if self.rules.operator_only && !has_completed(last) && !was_closed_by_a_decision(&last.task) {
            return Some(
                "this agent's questions are for an operator, so a context goes on only after a task that completed, \
                 was denied or expired; leave out contextId to start a new one",
            );
        }
        exchanges.any(is_unfinished).then_some(
            "this agent's questions are subject to rules, so a context has one unfinished task at a time; \
             answer or cancel that one, or leave out contextId to start a new context",
        )
    }
}

impl ApprovalRules for AnswerRules {
    fn approval(&self, task: &Task) -> Option<Approval> {
        approval_of(&self.agent, task)
    }

    fn check_answer<'a>(
        &'a self,
        approval: &'a Approval,
        sender: &'a Principal,
        answer: &'a Message,
    ) -> BoxFuture<'a, Result<Ruling, ProtocolError>> {
        Box::pin(async {
            if self.rules.operator_only {
                let why = "only an operator may answer this agent's questions; the task goes on once one has";
                return Err(ProtocolError::new(ErrorKind::PermissionDenied, why));
            }
            let decision = Decision::Allow(answer.clone());
            self.rules.enforce(approval, &decision).await?;
            ruling::of_decision(approval, decision, Decider::Person, &sender.id)
        })
    }

    /// A cancel does not undo a framework's interrupt: strands-agents 1.72 refuses every later message in the
    /// context, and langgraph-api 0.16 keeps a tool call without a result. Where the caller may not give every
    /// answer, they must not give one later in the same conversation either.
    fn outlives_a_cancel(&self, approval: &Approval) -> bool {
        self.guards_contexts() || approval.asked.is_interrupt()
    }

    fn guards_contexts(&self) -> bool {
        self.rules.guards_contexts()
    }

    /// Some agents, fasta2a 0.6 among them, take any message in a context as the answer to its question. A task
    /// that is running counts too, since its agent may have asked before the hub has heard of it.
    fn check_context<'a>(&'a self, run: &'a Run) -> BoxFuture<'a, Result<Option<ProtocolError>, AgentError>> {
        Box::pin(async {
            let mut others = run.conversation_outline(NEWEST_EXCHANGES).await?;
            if !others.is_empty() && others.iter().all(was_refused) {
                others = run.conversation_outline(RECENT_EXCHANGES).await?;
            }
            Ok(self.objection(&others).map(|why| ProtocolError::new(ErrorKind::UnsupportedOperation, why)))
        })
    }
}

/// Whether the exchange never became a task, because its first message was refused.
fn was_refused(exchange: &Snapshot) -> bool {
    !exchange.is_visible() && matches!(exchange.verdict(), Some(Entry::Refused(_)))
}

fn is_direct_reply(exchange: &Snapshot) -> bool {
    !exchange.is_visible() && !exchange.is_undecided()
}

fn has_completed(exchange: &Snapshot) -> bool {
    is_direct_reply(exchange) || exchange.task.status.state == TaskState::Completed
}

fn is_unfinished(exchange: &Snapshot) -> bool {
    !is_direct_reply(exchange) && !exchange.task.status.state.is_terminal()
}

fn was_closed_by_a_decision(task: &Task) -> bool {
    left_a_question_behind(task) && task.status.message.as_ref().and_then(Decided::of).is_some()
}
