//! What follows a push that has failed. Pure.
//!
//! The fault may lie with the webhook, or with one event that it will never take (a poison message). The count
//! of failures in a row is all that is stored, so it also says how far the giving up has got.

use http::StatusCode;

/// With the default backoff, these take a little over an hour.
const ATTEMPTS: u32 = 16;
/// How many more events get one try each before the webhook itself counts as dead.
const FURTHER_EVENTS: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Tries the same event again after the backoff.
    Retry,
    /// Goes on with the next event.
    DropEvent,
    /// Goes on with the newest status, which may be the final one.
    SkipToLastStatus,
}

/// The next step and the new count, given the count before this failure and the webhook's answer, if it gave one.
pub(super) fn after(failures: u32, answer: Option<StatusCode>) -> (Step, u32) {
    let failures = failures.saturating_add(1);
    // Only this answer is surely about the event. A receiver may answer 400 to everything during a bad deploy.
    if answer == Some(StatusCode::PAYLOAD_TOO_LARGE) {
        return (Step::DropEvent, 0);
    }
    if failures < ATTEMPTS {
        (Step::Retry, failures)
    } else if failures < ATTEMPTS + FURTHER_EVENTS {
        (Step::DropEvent, failures)
    } else {
        (Step::SkipToLastStatus, failures)
    }
}

#[cfg(test)]
mod tests {
    use super::{Step::*, *};

    #[test]
    fn an_event_that_is_too_large_is_dropped_at_once_and_any_other_late() {
        let table = [
            (0, Some(413), (DropEvent, 0)),
            (0, Some(400), (Retry, 1)),
            (3, Some(422), (Retry, 4)),
            (14, Some(404), (Retry, 15)),
            (15, Some(500), (DropEvent, 16)),
            (22, None, (DropEvent, 23)),
            (23, None, (SkipToLastStatus, 24)),
            (u32::MAX, None, (SkipToLastStatus, u32::MAX)),
        ];
        for (failures, answer, expected) in table {
            let status = answer.and_then(|answer| StatusCode::from_u16(answer).ok());
            assert_eq!(after(failures, status), expected, "{failures} {answer:?}");
        }
    }
}
