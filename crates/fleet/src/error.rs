//! The fleet's errors.

use std::sync::Arc;

use a2ax_proto::{Task, TaskState, approval::CannotDecide};

#[cfg(feature = "x402")]
use crate::x402::Challenge;
use crate::{Approval, SentTask, ledger::LedgerError};

/// Why something that was asked of a fleet did not happen.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The fleet has no agent of this name.
    #[error("no agent is named {0:?}; add it to the fleet first")]
    UnknownAgent(String),
    /// A call to the agent failed.
    #[error(transparent)]
    Call(a2ax_client::Error),
    /// The agent wants to be paid, and was not. Without the feature `x402`, a 402 is a [`Call`](Self::Call).
    #[error("{cause}")]
    #[non_exhaustive]
    Payment {
        /// What it asks for.
        #[cfg(feature = "x402")]
        challenge: Box<Challenge>,
        /// The 402 reply. Its message says why nothing was paid.
        #[source]
        cause: a2ax_client::Error,
    },
    /// The task failed, was rejected or was canceled.
    #[error("task {} {}", .0.id, ending(.0))]
    Ended(Arc<Task>),
    /// The agent completed with content in a shape that A2A does not have. This is the start of it.
    #[error("the agent gave no answer that a2ax can read; it sent {0}")]
    NotUnderstood(String),
    /// The task's question was denied or has expired. The task is still paused.
    #[error("the question {:?} was not answered: {}; respond to the task or cancel it", .0.question, .0.note.as_deref().unwrap_or("denied"))]
    Denied(Box<Approval>),
    /// The task is not waiting for an answer.
    #[error("the task is {0}, and waits for no answer")]
    NotPaused(TaskState),
    /// There is no such approval, or it has been decided. Nothing was sent.
    #[error("that question is not open: it was decided, has lapsed, or its task has moved on")]
    NotOpen,
    /// The decision cannot be said in the agent's terms. Nothing was sent, and the question is still open.
    #[error(transparent)]
    CannotDecide(#[from] CannotDecide),
    /// A model tried to let a tool call run, which only a person may do. Nothing was sent.
    #[error("only a person can approve this tool call; it waits in their inbox as approval {}", .0.id)]
    NeedsPerson(Box<Approval>),
    /// A model sent a new message in a conversation that has a tool call to decide. Nothing was sent.
    #[error("task {0} in this conversation waits for a decision on a tool call; decline it, or wait for the user")]
    CallUndecided(String),
    /// A task paused for a payment, and none was signed. The approval is still open.
    #[error("nothing was paid: {0}")]
    NotPaid(String),
    /// A model answered a task of which it was shown no open question. Nothing was sent.
    #[error("you were shown no open question of this task")]
    NotShown,
    /// A policy acted on the task that it is deciding on, which would be a deadlock. Nothing was sent.
    #[error("a policy can only read the task that it is deciding on; return a Decision to act on it")]
    Deciding,
    /// A payment was given an answer, or a question a payment.
    #[error("a payment is approved with `pay`, and a question with `approve`")]
    WrongKind,
    /// An answer surely did not reach the agent. The approval is open again.
    #[error("the answer did not get through, and can be sent again: {0}")]
    ResumeFailed(#[source] a2ax_client::Error),
    /// An answer may have reached the agent. The approval is marked unknown.
    #[error("the answer may have arrived; check the task before approving again: {0}")]
    ResumeUnknown(#[source] a2ax_client::Error),
    /// An artifact has left the cache, and the agent cannot give it again.
    #[error("artifact {0:?} is no longer in the cache and cannot be fetched again; allow the cache more bytes")]
    Evicted(String),
    /// The agent has the task, but the ledger could not note it.
    #[error("task {task_id} was sent but could not be remembered: {cause}")]
    NotRemembered {
        /// The task, by which it can be opened.
        task_id: String,
        /// What the ledger said.
        #[source]
        cause: LedgerError,
    },
    /// Several remembered tasks have ids that start so.
    #[error("{reference:?} is the start of several tasks' ids: {}", ids(.matches))]
    Ambiguous {
        /// What was given.
        reference: String,
        /// The newest few of them.
        matches: Vec<SentTask>,
    },
    /// The caller stopped waiting. The task, if there is one, goes on.
    #[error("the agent had not finished when the wait ended")]
    StoppedWaiting,
    /// The wait ended before the agent had named a task.
    #[error("the agent did not respond in time, and may or may not have taken the message")]
    NoResponse,
    /// A step of a chain would have sent nothing.
    #[error("the message is empty, since the step before gave no text")]
    NothingToSend,
    /// The ledger failed.
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    /// A setting is wrong.
    #[error("{0}")]
    Setting(&'static str),
    /// The task's actor has stopped, as happens when the runtime shuts down.
    #[error("the task is no longer being watched; open it again")]
    Stopped,
}

/// How a task ended, as the rest of a sentence that starts with it.
fn ending(task: &Task) -> String {
    let state = task.status.state;
    let how = if state == TaskState::Failed { "failed".into() } else { format!("was {state}") };
    match task.reason() {
        Some(reason) => format!("{how}: {reason}"),
        None => how,
    }
}

fn ids(tasks: &[SentTask]) -> String {
    let ids: Vec<_> = tasks.iter().map(|task| task.id.as_str()).collect();
    ids.join(", ")
}

impl From<a2ax_client::Error> for Error {
    fn from(cause: a2ax_client::Error) -> Self {
        #[cfg(feature = "x402")]
        if let Some(challenge) = Challenge::in_error(&cause) {
            return Self::Payment { challenge: Box::new(challenge), cause };
        }
        Self::Call(cause)
    }
}
