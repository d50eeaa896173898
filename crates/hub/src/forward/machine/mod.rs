//! The decisions of a forwarded run, as two state machines without I/O.
//!
//! [`UpstreamSend`] gets the message to the upstream at most once, and learns what it led to. If that is a
//! task, [`Follower`] then copies it to the hub's log until it ends or pauses.
//!
//! Each state names the one thing that the run waits for. The driver does that thing, and passes the
//! result, with the time if it matters, to the state's `on_…` method, which returns the next state.

mod busy;
mod delivery;
mod follower;
mod retry;
#[cfg(test)]
mod tests;

use std::time::Duration;

use a2ax_client::Error;
use a2ax_proto::{Message, Task, reading::Framework};
use a2ax_server::{AgentError, Outcome};

pub(super) use self::{
    busy::BusyAgent,
    delivery::{Evidence, FollowStart, SendState, UpstreamSend},
    follower::{FollowState, Follower, WatchBatch, WatchStatus},
    retry::Attempt,
};

/// What is known when a run begins.
#[derive(Clone, Copy)]
pub(super) struct RunFacts<'a> {
    /// The hub's task.
    pub ours: &'a Task,
    /// How many messages the task had before this run's.
    pub turn: usize,
    /// Whether an earlier run on this message was cut off, or this run's own send was.
    pub is_resumed: bool,
    pub input: InputStatus,
    /// How long the agent may stay out of reach.
    pub patience: Duration,
    pub framework: Option<Framework>,
    /// Whether the operator has left the choice between streaming and polling to the hub.
    pub may_choose_streaming: bool,
}

/// How far the hub's task has come with the caller's message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum InputStatus {
    /// The hub's task is still as it was before the message.
    Pending,
    /// The hub's task shows what the agent made of the message.
    Handled,
}

impl RunFacts<'_> {
    /// Whether the message answers a pause, rather than opening the task.
    pub fn is_answer(&self) -> bool {
        self.turn > 0
    }
}

/// How a run ends.
#[derive(Debug)]
pub(super) enum ForwardEnding {
    /// A status that was relayed has ended or paused the task.
    Settled(Box<Outcome>),
    /// The agent answered without a task.
    Reply(Message),
    /// The agent replied directly to an answer, and its task waits for more input.
    Ask(Message),
    /// The agent replied directly to an answer, and its task waits for authorization.
    NeedAuth(Message),
    /// The run has waited long enough for authorization, and `auth_poll` takes over.
    StillNeedAuth,
    TooManyReferences,
    /// The message provably gave the agent nothing to run.
    NotSent(Error),
    /// The same, and it can wait: the agent is busy, or is down while the message is in the queue.
    Busy(Error),
    /// The agent turned the message down.
    Refused(Error),
    /// The message may have run, and there is no way to find out.
    InDoubt(Error),
    /// The same, because the hub stopped while it was sending.
    CutOffWhileSending,
    /// The agent no longer knows its task.
    TaskNotFound,
    /// The agent's task can no longer be read.
    LostContact(Error),
    /// Tokens were missed during a restart, and the agent has not kept them.
    AnswerLost,
    /// The run was stopped, or the hub itself is at fault.
    Error(AgentError),
}
