//! Notices that an agent has taken the message with a decision, and has ignored the decision itself.

use a2ax_proto::{
    TaskState,
    approval::{Question, ignored_calls},
};
use a2ax_server::{
    Outcome,
    relay::{RelayRun, Undelivered},
};

use super::ForwardedRun;

impl ForwardedRun<'_> {
    /// Has the audit say so if the turn has ended without the calls that its message decided.
    pub(super) async fn note_if_ignored(&self, outcome: &Outcome) {
        // Only ADK is answered with a tool's result, so no other message costs a read.
        if !self.has_tool_result || !matches!(outcome.state(), Some(TaskState::Completed | TaskState::InputRequired)) {
            return;
        }
        let Some(asked) = Question::of(self.run.task()) else { return };
        let Some(id) = &self.delivery.checkpoint.task_id else { return };
        // The agent's own task is read, because a result that the hub has missed must not pass for none.
        let Ok(Ok(theirs)) = self.run.unless_stopped(self.read_task(id)).await else { return };
        let ignored = ignored_calls(&theirs);
        if asked.calls.iter().any(|call| ignored.contains(&call.id)) {
            self.run.note_undelivered(Undelivered::Ignored);
        }
    }
}
