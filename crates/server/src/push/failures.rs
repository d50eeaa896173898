//! What follows a push that has failed. Pure.
//!
//! The fault may lie with the webhook, or with one event that it will never take (a poison message). The count
//! of failures in a row is all that is stored, so it also says how far the giving up has got.

use http::StatusCode;

/// With the default backoff, these take a little over an hour.
const ATTEMPTS: u32 = 16;
/// A receiver may refuse an event only because it has not heard of the task yet.
const ATTEMPTS_IF_REFUSED: u32 = 3;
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
    if answer == Some(StatusCode::PAYLOAD_TOO_LARGE) {
        return (Step::DropEvent, 0);
    }
    if answer.is_some_and(is_about_the_body) && failures >= ATTEMPTS_IF_REFUSED {
        return (Step::DropEvent, ATTEMPTS_IF_REFUSED);
    }
    if failures < ATTEMPTS {
        (Step::Retry, failures)
    } else if failures < ATTEMPTS + FURTHER_EVENTS {
        (Step::DropEvent, failures)
    } else {
        (Step::SkipToLastStatus, failures)
    }
}

/// Whether a webhook that answers this works, and refuses only what it was sent.
pub(super) fn is_about_the_body(status: StatusCode) -> bool {
    matches!(status, StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE | StatusCode::UNPROCESSABLE_ENTITY)
}

#[cfg(test)]
mod tests {
    use super::{Step::*, *};

    #[test]
    fn a_refusal_drops_its_event_soon_and_an_outage_late() {
        let table = [
            (0, Some(413), (DropEvent, 0)),
            (0, Some(400), (Retry, 1)),
            (2, Some(422), (DropEvent, 3)),
            (3, Some(400), (DropEvent, 3)),
            (3, Some(503), (Retry, 4)),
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
