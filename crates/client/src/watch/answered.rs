//! The pause that a watch's message answered.
//!
//! An agent often shows that pause again before it has moved on. This decides when that means "not
//! yet", and when the pause *stands*: the agent has ended its turn and still asks the same question.

use std::time::Duration;

use a2ax_proto::TaskStatus;

use super::position::StatusMark;
use crate::rt::Instant;

/// How long to wait for a change when a new question would look just like the old one.
const SAME_QUESTION_AFTER: Duration = Duration::from_secs(2);
/// The longest wait for a change after the agent's turn seemed to end.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub(super) struct AnsweredPause {
    pause: StatusMark,
    turn: AgentTurn,
    /// The pause stands if a snapshot still shows it at this time.
    deadline: Option<Instant>,
}

/// What is known of the turn that the answer began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AgentTurn {
    /// The agent may still be working, for as long as it likes.
    Unknown,
    /// The exchange ended with nothing new. That proves little, because some agents never block.
    SeemedToEnd,
    /// The stream gave the old pause again. It stands if the stream now closes.
    Restated,
    /// The stream opened with a pause that may or may not be an old one. It stands if the stream
    /// closes or falls silent.
    OpenedPaused,
}

impl AnsweredPause {
    pub fn new(pause: &TaskStatus, turn: AgentTurn) -> Self {
        Self { pause: StatusMark::of(pause), turn, deadline: None }
    }

    /// Whether a snapshot's status may be this pause.
    pub fn matches(&self, status: &TaskStatus) -> bool {
        self.pause.matches(status)
    }

    /// Whether it has a time or a message, by which to tell it from a new pause.
    pub fn is_distinct(&self) -> bool {
        self.pause.is_distinct()
    }

    /// Whether a streamed status is certainly this pause again.
    pub fn is_restated_by(&self, status: &TaskStatus) -> bool {
        self.pause.is_distinct() && self.pause == StatusMark::of(status)
    }

    pub fn note_restated(&mut self) {
        if self.turn != AgentTurn::OpenedPaused {
            self.turn = AgentTurn::Restated;
        }
    }

    pub fn note_stream_closed(&mut self) {
        if self.turn == AgentTurn::Unknown {
            self.turn = AgentTurn::SeemedToEnd;
        }
    }

    /// A snapshot still shows the pause. That sets the deadline, unless the agent may still be working.
    pub fn note_still_shown(&mut self, now: Instant, client_timeout: Duration) {
        let wait = match self.turn {
            _ if !self.is_distinct() => SAME_QUESTION_AFTER,
            AgentTurn::Unknown => return,
            _ => client_timeout.min(LONGEST_WAIT),
        };
        self.deadline.get_or_insert(now + wait);
    }

    pub fn is_final_on_close(&self) -> bool {
        matches!(self.turn, AgentTurn::Restated | AgentTurn::OpenedPaused)
    }

    pub fn is_final_on_silence(&self) -> bool {
        self.turn == AgentTurn::OpenedPaused
    }

    pub fn stands_at(&self, now: Instant) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= now)
    }

    pub fn has_deadline(&self) -> bool {
        self.deadline.is_some()
    }
}

#[cfg(test)]
mod tests {
    use a2ax_proto::TaskState;

    use super::{AgentTurn::*, *};
    use crate::watch::fixtures::asking;

    fn bare() -> TaskStatus {
        TaskState::InputRequired.into()
    }

    #[test]
    fn a_snapshot_may_leave_the_question_out_but_a_restatement_may_not() {
        let answered = AnsweredPause::new(&asking("size?"), Unknown);
        // The status, whether it matches, and whether it restates.
        let cases = [
            (asking("size?"), true, true),
            (bare(), true, false),
            (asking("colour?"), false, false),
            (TaskState::Working.into(), false, false),
        ];
        for (status, matches, restates) in cases {
            assert_eq!(answered.matches(&status), matches, "{status:?}");
            assert_eq!(answered.is_restated_by(&status), restates, "{status:?}");
        }
        assert!(!AnsweredPause::new(&bare(), Unknown).is_restated_by(&bare()));
    }

    #[test]
    fn a_pause_is_final_on_close_or_silence_only_if_the_stream_gave_it() {
        // The turn, whether the stream restates the pause, and whether it then stands on silence and on close.
        let cases = [
            (Unknown, false, false, false),
            (SeemedToEnd, false, false, false),
            (Unknown, true, false, true),
            (OpenedPaused, false, true, true),
            (OpenedPaused, true, true, true),
        ];
        for (turn, is_restated, on_silence, on_close) in cases {
            let mut answered = AnsweredPause::new(&asking("size?"), turn);
            if is_restated {
                answered.note_restated();
            }
            assert_eq!(answered.is_final_on_silence(), on_silence, "{turn:?}, restated: {is_restated}");
            answered.note_stream_closed();
            assert_eq!(answered.is_final_on_close(), on_close, "{turn:?}, restated: {is_restated}");
        }
    }

    #[test]
    fn the_first_snapshot_that_still_shows_a_pause_sets_its_deadline() {
        // The pause, the turn, the client's timeout, and the second at which the pause stands.
        let cases = [
            (asking("size?"), Unknown, 30, None),
            (asking("size?"), SeemedToEnd, 30, Some(30)),
            (asking("size?"), SeemedToEnd, 3600, Some(60)),
            (bare(), Unknown, 30, Some(2)),
        ];
        let start = Instant::now();
        for (pause, turn, timeout, expected) in cases {
            let mut answered = AnsweredPause::new(&pause, turn);
            let stands_at = (0..100).find(|second| {
                let now = start + Duration::from_secs(*second);
                answered.note_still_shown(now, Duration::from_secs(timeout));
                answered.stands_at(now)
            });
            assert_eq!(stands_at, expected, "{turn:?} with a timeout of {timeout}");
        }
    }

    #[test]
    fn a_stream_that_closes_with_nothing_new_lets_the_deadline_start() {
        let mut answered = AnsweredPause::new(&asking("size?"), Unknown);
        answered.note_stream_closed();
        answered.note_still_shown(Instant::now(), Duration::from_secs(30));
        assert!(answered.has_deadline());
    }
}
