//! Where a task's run stands, as a pure state machine over the entries of its log.
//!
//! A task's state says what callers see. The phase says what they do not: whether the agent has yet
//! to decide about the newest input, and whether a run is alive during a pause.

use crate::Entry;

/// What the agent made of the newest input if it did not take it: an [`Entry::Replied`] or an
/// [`Entry::Refused`]. It lasts until the next input, so that a resumed run can still see it.
type Verdict = Option<Box<Entry>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// The agent has yet to take the newest input, answer it directly or refuse it.
    Undecided,
    /// Like `EnteringWait`, but the status that follows also takes the input.
    UndecidedEnteringWait,
    /// No input is open, and no run waits. If the task is paused, it is at rest.
    Decided(Verdict),
    /// The last entry was [`Entry::Waiting`]. The status that pauses the task follows in its commit.
    EnteringWait(Verdict),
    /// A run keeps going during the task's pause.
    Waiting(Verdict),
}

impl Default for Phase {
    fn default() -> Self {
        Self::Decided(None)
    }
}

impl Phase {
    /// The phase after one more entry.
    pub fn next(self, entry: &Entry) -> Self {
        use Phase::*;
        match (self, entry) {
            (_, Entry::Input(_)) => Undecided,
            (_, Entry::Replied(_) | Entry::Refused(_)) => Decided(Some(Box::new(entry.clone()))),

            (Undecided | UndecidedEnteringWait, Entry::Waiting) => UndecidedEnteringWait,
            (Undecided, Entry::Status(_)) => Decided(None),
            (UndecidedEnteringWait, Entry::Status(_)) => Waiting(None),
            (Undecided | UndecidedEnteringWait, _) => Undecided,

            (Decided(verdict) | EnteringWait(verdict) | Waiting(verdict), Entry::Waiting) => EnteringWait(verdict),
            (EnteringWait(verdict), Entry::Status(_)) => Waiting(verdict),
            (Waiting(verdict), Entry::Status(_) | Entry::WaitEnded) => Decided(verdict),
            (Waiting(verdict), _) => Waiting(verdict),
            (Decided(verdict) | EnteringWait(verdict), _) => Decided(verdict),
        }
    }

    pub fn is_undecided(&self) -> bool {
        matches!(self, Self::Undecided | Self::UndecidedEnteringWait)
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self, Self::EnteringWait(_) | Self::Waiting(_))
    }

    pub fn verdict(&self) -> Option<&Entry> {
        match self {
            Self::Undecided | Self::UndecidedEnteringWait => None,
            Self::Decided(verdict) | Self::EnteringWait(verdict) | Self::Waiting(verdict) => verdict.as_deref(),
        }
    }

    pub fn take_verdict(&mut self) -> Verdict {
        match self {
            Self::Undecided | Self::UndecidedEnteringWait => None,
            Self::Decided(verdict) | Self::EnteringWait(verdict) | Self::Waiting(verdict) => verdict.take(),
        }
    }
}

#[cfg(test)]
mod tests {
    use a2ax_proto::{ErrorKind, Message, ProtocolError};

    use super::{Phase::*, *};

    fn refusal(why: &str) -> Entry {
        Entry::Refused(ProtocolError::new(ErrorKind::RateLimited, why))
    }

    fn verdict(entry: &Entry) -> Verdict {
        Some(Box::new(entry.clone()))
    }

    fn earlier() -> Verdict {
        verdict(&refusal("earlier"))
    }

    fn every_phase() -> [Phase; 5] {
        [Undecided, UndecidedEnteringWait, Decided(earlier()), EnteringWait(earlier()), Waiting(earlier())]
    }

    #[test]
    fn an_input_is_undecided_and_ends_any_wait() {
        for phase in every_phase() {
            assert_eq!(phase.next(&Entry::Input(Default::default())), Undecided);
        }
    }

    #[test]
    fn a_reply_or_a_refusal_becomes_the_verdict() {
        for entry in [Entry::Replied(Message::agent("hello")), refusal("now")] {
            for phase in every_phase() {
                assert_eq!(phase.next(&entry), Decided(verdict(&entry)));
            }
        }
    }

    #[test]
    fn other_entries_keep_the_verdict_and_only_an_announced_status_begins_a_wait() {
        let decided = || Decided(earlier());
        let entering = || EnteringWait(earlier());
        let waiting = || Waiting(earlier());
        // Each row gives the next phase for each of `every_phase`, in that order.
        let table = [
            (Entry::Status(Default::default()), [Decided(None), Waiting(None), decided(), waiting(), decided()]),
            (Entry::Waiting, [UndecidedEnteringWait, UndecidedEnteringWait, entering(), entering(), entering()]),
            (Entry::WaitEnded, [Undecided, Undecided, decided(), decided(), decided()]),
            (Entry::Adopted, [Undecided, Undecided, decided(), decided(), waiting()]),
            (Entry::Artifact(Default::default()), [Undecided, Undecided, decided(), decided(), waiting()]),
            (Entry::Checkpoint("1".parse().unwrap()), [Undecided, Undecided, decided(), decided(), waiting()]),
        ];
        for (entry, expected) in table {
            assert_eq!(every_phase().map(|phase| phase.next(&entry)), expected, "{entry:?}");
        }
    }
}
