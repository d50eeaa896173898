//! The phases of a run, and what each write does in each. Pure: no clock, lock or store.

use a2ax_proto::{Message, TaskState};
use a2ax_store::{Entry, Snapshot};

use super::Stopped;
use crate::outcome::{Ending, status};

/// Where a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RunPhase {
    /// No caller has seen a task yet, so the agent may still reply directly or refuse the message.
    Opening,
    /// The agent has yet to take an answer to the task's question, and may still refuse it.
    Answering,
    /// The agent has taken the message.
    Working,
    /// The task asks for authorization, and the run waits in that pause. Its time limit is suspended.
    AwaitingAuth,
    /// The run was resumed on a task that asks for authorization, and has written no status since.
    RecheckingAuth,
    /// The run's last entry is queued. It releases the lease.
    Ended,
    /// The run stopped without a last entry: it was fenced, or left for another server to resume.
    Left,
}

/// What an agent writes, as far as it matters for the phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Write {
    Status(TaskState),
    Artifact,
    Checkpoint,
}

/// An entry that must go into the log just before the agent's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Prefix {
    /// A `working` status, because only a working task may get artifacts.
    WorkingStatus,
    /// [`Entry::Waiting`], which tells readers that the run goes on through the pause that follows.
    WaitingMarker,
}

impl Write {
    pub fn of(entry: &Entry) -> Self {
        match entry {
            Entry::Status(update) => Self::Status(update.status.state),
            Entry::Artifact(_) => Self::Artifact,
            _ => Self::Checkpoint,
        }
    }
}

impl RunPhase {
    /// The phase of a run whose agent has yet to take its message, in the task that the message is for.
    pub fn undecided(task: &Snapshot) -> Self {
        if task.is_visible() { Self::Answering } else { Self::Opening }
    }

    /// The phase of a run that takes this task over.
    pub fn resumed(task: &Snapshot) -> Self {
        match task.task.status.state {
            _ if task.is_undecided() => Self::undecided(task),
            TaskState::AuthRequired if task.is_waiting() => Self::AwaitingAuth,
            TaskState::AuthRequired => Self::RecheckingAuth,
            _ => Self::Working,
        }
    }

    pub fn is_undecided(self) -> bool {
        matches!(self, Self::Opening | Self::Answering)
    }

    pub fn is_over(self) -> bool {
        matches!(self, Self::Ended | Self::Left)
    }

    /// The phase after a write that does not end the run, and what must be logged before that write.
    pub fn after_write(self, write: Write) -> Result<(Self, Option<Prefix>), Stopped> {
        match (self, write) {
            (Self::Ended | Self::Left, _) => Err(Stopped),
            (_, Write::Status(TaskState::AuthRequired)) => Ok((Self::AwaitingAuth, Some(Prefix::WaitingMarker))),
            (_, Write::Status(_)) => Ok((Self::Working, None)),
            (Self::Opening | Self::Answering | Self::AwaitingAuth, Write::Artifact) => {
                Ok((Self::Working, Some(Prefix::WorkingStatus)))
            }
            (_, Write::Artifact | Write::Checkpoint) => Ok((self, None)),
        }
    }

    /// The entry with which an ending closes the run. The phase is [`RunPhase::Ended`] after it.
    pub fn last_entry(self, ending: Ending) -> Result<Entry, Stopped> {
        let settle = |state, message: Option<Message>| Entry::Status(status(state, message.map(Into::into)));
        Ok(match (self, ending) {
            (Self::Ended | Self::Left, _) => return Err(Stopped),
            (_, Ending::Queue(_)) => settle(TaskState::Submitted, None),
            (_, Ending::Settle(update)) => Entry::Status(update),
            (Self::AwaitingAuth | Self::RecheckingAuth, Ending::StillNeedAuth) => Entry::WaitEnded,
            (_, Ending::StillNeedAuth) => settle(TaskState::AuthRequired, None),
            (Self::Opening, Ending::Reply(message)) => Entry::Replied(message),
            (_, Ending::Reply(message)) => settle(TaskState::Completed, Some(message)),
            (Self::Opening | Self::Answering, Ending::Refuse(error)) => Entry::Refused(error),
            (_, Ending::Refuse(error)) => settle(TaskState::Failed, Some(Message::agent(error.message))),
        })
    }

    /// The phase after the run is stopped without an ending. An ending that is queued still counts.
    pub fn after_leaving(self) -> Self {
        if self == Self::Ended { Self::Ended } else { Self::Left }
    }
}

#[cfg(test)]
mod tests {
    use a2ax_proto::{
        ProtocolError,
        TaskState::{AuthRequired, InputRequired},
    };

    use super::{Prefix::*, RunPhase::*, *};

    const OPEN: [RunPhase; 5] = [Opening, Answering, Working, AwaitingAuth, RecheckingAuth];

    fn status_entry(state: TaskState) -> Entry {
        Entry::Status(status(state, None))
    }

    #[test]
    fn a_resumed_run_goes_on_in_the_phase_that_its_log_shows() {
        let input = || Entry::Input(Default::default());
        let refused = || Entry::Refused(ProtocolError::invalid_params("no"));
        let cases = [
            (vec![input()], Opening),
            (vec![input(), status_entry(TaskState::Working)], Working),
            (vec![input(), status_entry(InputRequired), input()], Answering),
            (vec![input(), Entry::Waiting, status_entry(AuthRequired)], AwaitingAuth),
            (vec![input(), Entry::Waiting, status_entry(AuthRequired), input()], Answering),
            (vec![input(), Entry::Waiting, status_entry(AuthRequired), Entry::WaitEnded], RecheckingAuth),
            (vec![input(), status_entry(AuthRequired), input(), refused()], RecheckingAuth),
        ];
        for (log, expected) in cases {
            let mut snapshot = Snapshot::new("", "");
            for entry in &log {
                snapshot.apply(entry.clone());
            }
            assert_eq!(RunPhase::resumed(&snapshot), expected, "{log:?}");
        }
    }

    #[test]
    fn a_status_takes_the_message_and_a_checkpoint_changes_nothing() {
        for phase in OPEN {
            assert_eq!(phase.after_write(Write::Status(TaskState::Working)), Ok((Working, None)));
            assert_eq!(phase.after_write(Write::Status(AuthRequired)), Ok((AwaitingAuth, Some(WaitingMarker))));
            assert_eq!(phase.after_write(Write::Checkpoint), Ok((phase, None)));
        }
    }

    #[test]
    fn an_artifact_puts_the_task_to_work_first() {
        let cases = [
            (Opening, Working, Some(WorkingStatus)),
            (Answering, Working, Some(WorkingStatus)),
            (AwaitingAuth, Working, Some(WorkingStatus)),
            (Working, Working, None),
            (RecheckingAuth, RecheckingAuth, None),
        ];
        for (phase, next, prefix) in cases {
            assert_eq!(phase.after_write(Write::Artifact), Ok((next, prefix)), "{phase:?}");
        }
    }

    #[test]
    fn what_an_ending_writes_depends_on_what_callers_have_seen() {
        let outline = |phase: RunPhase, ending| match phase.last_entry(ending).unwrap() {
            Entry::Status(update) => update.status.state.to_string(),
            Entry::Replied(_) => "replied".into(),
            Entry::Refused(_) => "refused".into(),
            Entry::WaitEnded => "rested".into(),
            other => panic!("{other:?} ends no run"),
        };
        // The phase, then the entries for a reply, a refusal and `still_need_auth`.
        let cases = [
            (Opening, "replied", "refused", "auth-required"),
            (Answering, "completed", "refused", "auth-required"),
            (Working, "completed", "failed", "auth-required"),
            (AwaitingAuth, "completed", "failed", "rested"),
            (RecheckingAuth, "completed", "failed", "rested"),
        ];
        for (phase, reply, refusal, still_need_auth) in cases {
            assert_eq!(outline(phase, Ending::Reply(Message::agent("hi"))), reply, "{phase:?}");
            assert_eq!(outline(phase, Ending::Refuse(ProtocolError::invalid_params("no"))), refusal, "{phase:?}");
            assert_eq!(outline(phase, Ending::StillNeedAuth), still_need_auth, "{phase:?}");
            assert_eq!(outline(phase, Ending::Settle(status(InputRequired, None))), "input-required", "{phase:?}");
        }
    }

    #[test]
    fn a_run_that_is_over_takes_nothing_more_and_stays_as_it_is() {
        for phase in [Ended, Left] {
            for write in [Write::Status(TaskState::Working), Write::Artifact, Write::Checkpoint] {
                assert_eq!(phase.after_write(write), Err(Stopped));
            }
            assert_eq!(phase.last_entry(Ending::StillNeedAuth), Err(Stopped));
            assert_eq!(phase.after_leaving(), phase);
        }
        for phase in OPEN {
            assert_eq!(phase.after_leaving(), Left);
        }
    }
}
