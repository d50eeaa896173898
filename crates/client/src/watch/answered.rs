//! A message that answers a task often meets the old question again before the agent has moved on.
//! This decides when seeing it means "not yet" and when it means "the question stands".

use std::time::Duration;

use a2ax_proto::TaskStatus;

use super::position::StatusMark;
use crate::rt::Instant;

/// How long to wait for a sign of life when a new question would look just like the old one.
const SAME_QUESTION_AFTER: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub(super) struct Answered {
    pause: StatusMark,
    evidence: Evidence,
    until: Option<Instant>,
}

/// What is known of the agent's turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Evidence {
    /// Nothing: it may be thinking, for as long as it likes.
    None,
    /// It seemed to end without a word, but some agents never block.
    TurnEnded,
    /// The stream said the old question again, which stands if the stream now closes.
    Restated,
    /// The stream opened with a pause that may or may not be an old one. It stands if the stream
    /// closes or falls silent.
    Opened,
}

impl Answered {
    pub fn new(pause: &TaskStatus, evidence: Evidence) -> Self {
        Self { pause: StatusMark::of(pause), evidence, until: None }
    }

    pub fn is(&self, status: &TaskStatus) -> bool {
        self.pause.matches(status)
    }

    /// Whether it could still be told from a new pause once the task has moved on.
    pub fn is_distinct(&self) -> bool {
        self.pause.is_distinct()
    }

    /// Takes note of a streamed status, and says whether that is only the old question again.
    pub fn is_restated_by(&mut self, status: &TaskStatus) -> bool {
        let restated = self.pause.is_distinct() && self.pause == StatusMark::of(status);
        if restated && self.evidence != Evidence::Opened {
            self.evidence = Evidence::Restated;
        }
        restated
    }

    pub fn stands_on_close(&mut self) -> bool {
        if self.evidence == Evidence::None {
            self.evidence = Evidence::TurnEnded;
        }
        self.evidence != Evidence::TurnEnded
    }

    pub fn stands_on_silence(&self) -> bool {
        self.evidence == Evidence::Opened
    }

    /// Takes note of a snapshot that still shows it, and says whether that has gone on long enough.
    pub fn stands_by(&mut self, now: Instant, timeout: Duration) -> bool {
        let wait = match self.evidence {
            _ if !self.pause.is_distinct() => SAME_QUESTION_AFTER,
            Evidence::None => return false,
            _ => timeout.min(LONGEST_WAIT),
        };
        *self.until.get_or_insert(now + wait) <= now
    }

    pub fn is_running_out(&self) -> bool {
        self.until.is_some()
    }
}
