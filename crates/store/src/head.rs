//! A task's head: the summary of its log that a write checks and a listing filters by.
//!
//! It is derived here alone, without I/O, and the backends store the result. Postgres checks and
//! updates a head inside its function `a2ax.append`, so it takes only [`TaskHead::status_of`].

use a2ax_proto::TaskState;

use crate::{Append, Expect, Lease, Seq};

/// What a backend knows of a task without reading its log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TaskHead {
    pub state: HeadState,
    /// The time of the newest status, or else of the first write, in Unix microseconds.
    pub updated: i64,
    /// The last entry's number.
    pub seq: Seq,
    pub lease: LeaseState,
}

/// Whether callers can see a task, and in which state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum HeadState {
    /// The log has no status yet. After a direct reply, it never gets one.
    Hidden,
    /// The state of the newest status, which is never [`TaskState::Unspecified`].
    Visible(TaskState),
}

/// Whether a server should be working on a task. SQLite stores the discriminants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LeaseState {
    Free = 0,
    Held = 1,
    /// Its holder has gone, and the task waits for a takeover.
    Abandoned = 2,
    /// The task waits in the queue.
    Queued = 3,
}

impl TaskHead {
    /// The head of the task that `append` creates.
    pub fn first(append: &Append) -> Self {
        let empty =
            Self { state: HeadState::Hidden, updated: append.at.as_microsecond(), seq: 0, lease: LeaseState::Free };
        empty.with(append)
    }

    /// The head after `append`, or `None` if the append conflicts with this one.
    pub fn next(self, append: &Append) -> Option<Self> {
        let is_as_expected = match append.expect {
            Expect::New { .. } => false,
            Expect::At(seq) => seq == self.seq,
            Expect::Unfinished => true,
        };
        if is_as_expected && !self.state.is_terminal() { Some(self.with(append)) } else { None }
    }

    /// The state and the time that `append` gives a head, if it changes them.
    pub fn status_of(append: &Append) -> Option<(HeadState, i64)> {
        let (state, updated) = append.status()?;
        // Like `Working`, an unknown state is visible and neither paused nor final.
        let state = if state == TaskState::Unspecified { TaskState::Working } else { state };
        Some((HeadState::Visible(state), updated))
    }

    fn with(self, append: &Append) -> Self {
        let (state, updated) = Self::status_of(append).unwrap_or((self.state, self.updated));
        let lease = match append.lease {
            Lease::Hold => LeaseState::Held,
            Lease::Release => LeaseState::Free,
            Lease::Queue => LeaseState::Queued,
        };
        Self { state, updated, seq: self.seq + append.entries.len() as Seq, lease }
    }

    /// Whether the exchange is over: the task has a final state, or its run ended without a task.
    pub fn is_finished(self) -> bool {
        match self.state {
            HeadState::Hidden => self.lease == LeaseState::Free,
            HeadState::Visible(state) => state.is_terminal(),
        }
    }
}

impl HeadState {
    /// The task's state, if callers can see it.
    pub fn visible(self) -> Option<TaskState> {
        match self {
            Self::Hidden => None,
            Self::Visible(state) => Some(state),
        }
    }

    pub fn is_visible(self) -> bool {
        self != Self::Hidden
    }

    pub fn is_paused(self) -> bool {
        self.visible().is_some_and(TaskState::is_paused)
    }

    fn is_terminal(self) -> bool {
        self.visible().is_some_and(TaskState::is_terminal)
    }
}

#[cfg(test)]
mod tests {
    use a2ax_proto::{StatusUpdate, TaskState::*, TaskStatus, Timestamp};

    use super::{HeadState::*, LeaseState::*, *};
    use crate::{Entry, Scope};

    const WRITTEN_AT: i64 = 50;

    fn status(state: TaskState, time: Option<i64>) -> Entry {
        let timestamp = time.map(|time| Timestamp::from_microsecond(time).unwrap());
        Entry::Status(StatusUpdate { status: TaskStatus { timestamp, ..state.into() }, ..StatusUpdate::default() })
    }

    fn append(expect: Expect, entries: Vec<Entry>, lease: Lease) -> Append {
        let append = Append::new(Scope::new("agent", "", "alice").task("t"), expect, entries, lease);
        Append { at: Timestamp::from_microsecond(WRITTEN_AT).unwrap(), ..append }
    }

    fn head(state: HeadState, updated: i64, seq: Seq, lease: LeaseState) -> TaskHead {
        TaskHead { state, updated, seq, lease }
    }

    fn new_task() -> Expect {
        Expect::New { context_id: "c".into() }
    }

    #[test]
    fn a_new_head_has_the_last_status_or_is_hidden() {
        let two_statuses = vec![status(Working, Some(1)), status(Completed, Some(2)), Entry::WaitEnded];
        for (entries, lease, expected) in [
            (vec![Entry::Input(Default::default())], Lease::Hold, head(Hidden, WRITTEN_AT, 1, Held)),
            (vec![status(Working, None)], Lease::Hold, head(Visible(Working), WRITTEN_AT, 1, Held)),
            (vec![status(Unspecified, Some(1))], Lease::Hold, head(Visible(Working), 1, 1, Held)),
            (two_statuses, Lease::Release, head(Visible(Completed), 2, 3, Free)),
        ] {
            assert_eq!(TaskHead::first(&append(new_task(), entries, lease)), expected);
        }
    }

    #[test]
    fn an_append_without_a_status_moves_only_the_end_and_the_lease() {
        let adoption = append(Expect::At(4), vec![Entry::Adopted], Lease::Hold);
        for state in [Hidden, Visible(Working), Visible(AuthRequired)] {
            assert_eq!(head(state, 7, 4, Abandoned).next(&adoption), Some(head(state, 7, 5, Held)));
        }
    }

    #[test]
    fn an_append_conflicts_unless_the_log_is_open_and_as_expected() {
        let canceled = Some(head(Visible(Canceled), 9, 5, Free));
        for (state, expect, expected) in [
            (Working, Expect::At(4), canceled),
            (InputRequired, Expect::Unfinished, canceled),
            (Working, Expect::At(3), None),
            (Working, Expect::At(5), None),
            (Working, new_task(), None),
            (Completed, Expect::At(4), None),
            (Rejected, Expect::Unfinished, None),
        ] {
            let cancel = append(expect.clone(), vec![status(Canceled, Some(9))], Lease::Release);
            assert_eq!(head(Visible(state), 7, 4, Held).next(&cancel), expected, "{state}, {expect:?}");
        }
    }

    #[test]
    fn an_exchange_is_finished_by_a_final_state_or_by_a_run_that_made_no_task() {
        for (state, lease, finished) in [
            (Hidden, Held, false),
            (Hidden, Abandoned, false),
            (Hidden, Free, true),
            (Visible(InputRequired), Free, false),
            (Visible(Failed), Free, true),
        ] {
            assert_eq!(head(state, 0, 1, lease).is_finished(), finished, "{state:?}, {lease:?}");
        }
    }
}
