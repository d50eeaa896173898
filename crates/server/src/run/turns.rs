//! Keeps a conversation's next run from starting while its last one is still cleaning up.
//!
//! The store's queue orders the turns, but a turn leaves it with its task's final status. After a cancel or a limit,
//! that is committed before the agent has stopped.

use std::pin::pin;

use a2ax_store::Scope;
use foldhash::HashSet;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Run;
use crate::{AgentError, Outcome, agents::HostedAgent};

/// A scope and the id of one of its contexts.
type Conversation = (Scope, String);

/// The conversations in which an agent is running on this server.
#[derive(Default)]
pub(crate) struct Turns {
    running: Mutex<HashSet<Conversation>>,
    ended: Notify,
}

struct Turn<'a> {
    turns: &'a Turns,
    conversation: Conversation,
}

impl Turns {
    /// Calls the agent once no other run of the conversation is left.
    pub(super) async fn run(&self, hosted: &HostedAgent, run: Run) -> Result<Outcome, AgentError> {
        let conversation = (run.0.key.scope.clone(), run.task().context_id.clone());
        if !self.try_begin(&conversation) {
            run.unless_stopped(self.begin(&conversation)).await?;
        }
        let _turn = Turn { turns: self, conversation };
        hosted.agent.run(run).await
    }

    fn try_begin(&self, conversation: &Conversation) -> bool {
        self.running.lock().insert(conversation.clone())
    }

    async fn begin(&self, conversation: &Conversation) {
        loop {
            // Subscribe before checking, or an end between the two would be missed.
            let ended = pin!(self.ended.notified());
            if self.try_begin(conversation) {
                return;
            }
            ended.await;
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.turns.running.lock().remove(&self.conversation);
        self.turns.ended.notify_waiters();
    }
}
