//! The parts of [`Run`] that only an agent needs that relays another, such as a hub's forwarder.

use a2ax_store::Snapshot;

use super::{Artifacts, Origin, Run, phase::RunPhase};
use crate::AgentError;

impl Run {
    /// Whether the server made the context's id for this message, so that nothing else can be in
    /// it yet. A resumed run cannot tell, and says no.
    pub fn opens_context(&self) -> bool {
        matches!(self.0.origin, Origin::Message { opens_context: true, .. })
    }

    /// Like [`Run::conversation`], but without reading artifacts.
    pub fn conversation_outline(&self, limit: usize) -> impl Future<Output = Result<Vec<Snapshot>, AgentError>> + Send {
        self.other_exchanges(limit, Artifacts::Skip)
    }

    /// Whether the run was stopped because the server failed its task, as for a limit. That is not so
    /// after a cancel, an answer or a takeover.
    pub fn was_failed(&self) -> bool {
        self.0.writer.phase() == RunPhase::Ended
    }

    /// Runs `step` as a critical section: a graceful shutdown waits for it, up to the grace period,
    /// although it leaves a run that [resumes](crate::AgentOptions::resumes) at once otherwise. Use it
    /// around a side effect that a resumed run could not repeat safely, such as sending a message.
    pub fn uninterrupted<T>(&self, step: impl Future<Output = T>) -> impl Future<Output = T> {
        // Boxed, because the future would otherwise hold room for `step` twice.
        let step = Box::pin(step);
        async {
            let _section = self.0.writer.critical_section();
            step.await
        }
    }
}
