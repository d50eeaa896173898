//! What an agent that relays another, such as a hub's forwarder, needs from a [`Run`] beyond what
//! other agents do.

use a2ax_proto::Json;
use std::time::Duration;

use a2ax_proto::ProtocolError;
use a2ax_store::{ConversationUpdate, Entry, Snapshot};

pub use super::queued::GivenBack;
use super::{Artifacts, Origin, Run, phase::RunPhase};
use crate::{AgentError, Outcome, Stopped};

/// Why a relayed agent is not known to have an answer, although the run did not refuse it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undelivered {
    /// The agent's task had ended, or the agent no longer knew it.
    TaskGone,
    /// The answer may or may not have arrived.
    InDoubt,
    /// The agent took the message, and ignored the decision in it.
    Ignored,
}

/// Further methods of [`Run`], for an agent that relays another.
pub trait RelayRun: sealed::Sealed {
    /// Whether the server made the context's id for this message, so that nothing else can be in
    /// it yet. A resumed run cannot tell, and says no.
    fn opens_context(&self) -> bool;

    /// Whether the host's rules refuse some answers to this agent's questions. A new message must then never
    /// reach a conversation that may be waiting for one.
    fn is_guarded(&self) -> bool;

    /// Like [`Run::conversation`], but without reading artifacts.
    fn conversation_outline(&self, limit: usize) -> impl Future<Output = Result<Vec<Snapshot>, AgentError>> + Send;

    /// What a run in this context last [noted](RelayRun::note_conversation). It outlives that run's task.
    fn conversation_record(&self) -> impl Future<Output = Result<Option<Json>, AgentError>> + Send;

    /// Updates the context's record, in the commit of the run's next write.
    fn note_conversation(&self, update: ConversationUpdate);

    /// Like [`Run::save`], but does not wait for the commit, which the run's next writes can then share.
    fn queue_checkpoint(&self, state: Json) -> impl Future<Output = Result<(), Stopped>> + Send;

    /// Whether the run was stopped because the server failed its task, as for a limit. That is not so
    /// after a cancel, an answer or a takeover.
    fn was_failed(&self) -> bool;

    /// Has the audit say, with the run's last entry, that the agent did not take the answer, or may not have.
    fn note_undelivered(&self, how: Undelivered);

    /// The outcome for a message that the agent is too busy to take. Call it only while the run has written
    /// nothing but checkpoints, or has just [accepted](Run::accept) the message.
    ///
    /// The message waits in the queue for `wait`, and the first time the agent's other messages do too. Its next
    /// run gets the task as this one did, with the newest checkpoint. Without a queue, the caller gets `refusal`.
    fn give_back(&self, wait: Duration, refusal: ProtocolError) -> Outcome;

    /// Whether the message comes from the queue. Callers have then seen it as submitted, so a refusal fails its task.
    fn was_queued(&self) -> bool;

    /// Whether earlier runs have given this message back.
    fn given_back(&self) -> Option<GivenBack>;

    /// Runs `step` as a critical section: a graceful shutdown waits for it, up to the grace period,
    /// although it leaves a run that [resumes](crate::AgentOptions::resumes) at once otherwise. Use it
    /// around a side effect that a resumed run could not repeat safely, such as sending a message.
    fn uninterrupted<T>(&self, step: impl Future<Output = T> + Send) -> impl Future<Output = T> + Send;
}

mod sealed {
    pub trait Sealed {}

    impl Sealed for super::Run {}
}

impl RelayRun for Run {
    fn opens_context(&self) -> bool {
        matches!(self.0.origin, Origin::Message { opens_context: true, .. })
    }

    fn is_guarded(&self) -> bool {
        self.0.is_guarded
    }

    fn conversation_outline(&self, limit: usize) -> impl Future<Output = Result<Vec<Snapshot>, AgentError>> + Send {
        self.other_exchanges(limit, Artifacts::Skip)
    }

    async fn conversation_record(&self) -> Result<Option<Json>, AgentError> {
        let record =
            self.read_patiently(|| self.0.store.conversation(&self.0.key.scope, &self.task().context_id)).await?;
        Ok(record.and_then(|record| record.state))
    }

    fn note_conversation(&self, update: ConversationUpdate) {
        self.0.writer.note_conversation(update);
    }

    fn queue_checkpoint(&self, state: Json) -> impl Future<Output = Result<(), Stopped>> + Send {
        self.0.writer.write(Entry::Checkpoint(state))
    }

    fn note_undelivered(&self, how: Undelivered) {
        self.0.writer.note_undelivered(how);
    }

    fn give_back(&self, wait: Duration, refusal: ProtocolError) -> Outcome {
        self.requeue_as_busy(wait, refusal)
    }

    fn was_queued(&self) -> bool {
        self.0.passage.is_rewound
    }

    fn given_back(&self) -> Option<GivenBack> {
        self.0.passage.given_back
    }

    fn was_failed(&self) -> bool {
        // While the agent still runs, only the server can have ended the run. Other stops leave it as `Left`.
        self.0.writer.phase() == RunPhase::Ended
    }

    fn uninterrupted<T>(&self, step: impl Future<Output = T> + Send) -> impl Future<Output = T> + Send {
        // Boxed, because the future would otherwise hold room for `step` twice.
        let step = Box::pin(step);
        async {
            let _section = self.0.writer.critical_section();
            step.await
        }
    }
}
