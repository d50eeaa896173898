//! Holds back the runs of an agent that has said that it is busy, and lets them grow again. Pure.
//!
//! Otherwise each queued message would be sent to that agent in turn, only to come back.

use std::time::Duration;

use tokio::time::Instant;

/// One message's `Retry-After` holds up the agent's other messages for no longer than this.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const DOUBLES_EVERY: Duration = Duration::from_secs(1);
/// After this many doublings without a refusal, the agent has its own limit again.
const DOUBLINGS: u32 = 10;

#[derive(Clone, Copy, Debug)]
pub(super) struct Throttle {
    paused_until: Instant,
    /// How many runs the agent has shown that it takes at once.
    runs: usize,
}

impl Throttle {
    /// For an agent that has refused a message for `wait` while it had `other_runs`.
    pub fn new(now: Instant, wait: Duration, other_runs: usize) -> Self {
        Self { paused_until: now + wait.min(LONGEST_PAUSE), runs: other_runs.max(1) }
    }

    /// How many runs the agent may have now. `None` once the throttle is over.
    pub fn limit(self, now: Instant) -> Option<usize> {
        let Some(since_pause) = now.checked_duration_since(self.paused_until) else { return Some(0) };
        let doublings = u32::try_from(since_pause.as_millis() / DOUBLES_EVERY.as_millis()).ok()?;
        (doublings <= DOUBLINGS).then(|| self.runs.saturating_mul(1 << doublings))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_starts_during_the_pause_and_then_the_runs_double_each_second() {
        let start = Instant::now();
        // The wait and the other runs, a later second, and the limit then.
        let cases = [
            (5, 3, 4, Some(0)),
            (5, 3, 5, Some(3)),
            (5, 3, 7, Some(12)),
            (5, 0, 5, Some(1)),
            (5, 3, 16, None),
            (3600, 3, 60, Some(3)),
        ];
        for (wait, other_runs, second, expected) in cases {
            let throttle = Throttle::new(start, Duration::from_secs(wait), other_runs);
            assert_eq!(throttle.limit(start + Duration::from_secs(second)), expected, "{wait}, {other_runs}, {second}");
        }
    }
}
