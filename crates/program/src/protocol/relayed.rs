//! What a program's output has come to, and the outcome that this makes once the program is done with its run.

use a2ax_proto::{Json, TaskState};
use a2ax_server::{AgentError, ArtifactWriter, Outcome, Run};

/// All that waits for the end of a run.
pub(crate) struct Relayed {
    /// It holds if the program ends well.
    pub(super) outcome: Outcome,
    /// The answer, if it lacks its last chunk. It gets none if another attempt goes on with it.
    pub(super) answer: Option<ArtifactWriter>,
    /// State that came with or after a question. It counts only if that question is asked.
    pub(super) state: Option<Json>,
    pub(super) conversation_state: Option<Json>,
    /// Why the program wants another attempt, if it does.
    pub(super) retry: Option<String>,
}

/// How a program was done with its run.
pub(crate) enum Exit {
    Clean,
    /// For a reason that may pass, so that another attempt is worth making.
    Interrupted(String),
    Failed(String),
}

impl Relayed {
    pub(super) fn new(answer: Option<ArtifactWriter>) -> Self {
        Self { outcome: Outcome::done(), answer, state: None, conversation_state: None, retry: None }
    }

    /// Whether the program has failed or rejected its task. That stands, whatever it writes afterwards and
    /// however it ends.
    pub(super) fn has_failed(&self) -> bool {
        matches!(self.outcome.state(), Some(TaskState::Failed | TaskState::Rejected))
    }

    /// The run's outcome, for an agent that makes this many `attempts`. Return it at once, so that the state is
    /// committed with it.
    pub async fn conclude(mut self, run: &Run, exit: Exit, attempts: u32) -> Result<Outcome, AgentError> {
        let exit = if self.has_failed() { Exit::Clean } else { self.retry.take().map_or(exit, Exit::Interrupted) };
        let (outcome, conversation_state) = match exit {
            Exit::Clean => (self.outcome, self.conversation_state),
            Exit::Interrupted(reason) if run.attempt() < attempts => return Ok(run.try_again(reason)),
            Exit::Interrupted(reason) | Exit::Failed(reason) => (Outcome::fail(reason), None),
        };
        if let Some(answer) = self.answer {
            answer.finish_with([]).await?;
        }
        if let Some(state) = conversation_state {
            run.save_conversation_state(state);
        }
        if let Some(state) = self.state {
            run.save_with_outcome(state);
        }
        Ok(outcome)
    }
}
