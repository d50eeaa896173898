//! When a forwarded run tries something again, and when it gives up.

use std::time::Duration;

use a2ax_client::Backoff;
use tokio::time::Instant;

/// The client has already backed off within each attempt, so the delays between attempts do not grow.
const INTERVAL: Duration = Duration::from_secs(1);

/// One attempt in a series that ends at a deadline.
#[derive(Clone, Debug)]
pub(in crate::forward) struct Attempt {
    delay: Duration,
    backoff: Backoff,
    give_up_at: Instant,
}

impl Attempt {
    /// The first attempt, which is made at once.
    pub(super) fn until(give_up_at: Instant) -> Self {
        Self::every(INTERVAL, give_up_at)
    }

    /// Like [`Attempt::until`], with another interval.
    pub(super) fn every(interval: Duration, give_up_at: Instant) -> Self {
        Self { delay: Duration::ZERO, backoff: Backoff::doubling(interval, interval), give_up_at }
    }

    /// How long to wait before making this attempt.
    pub fn delay(&self) -> Duration {
        self.delay
    }

    pub(super) fn has_time_left(&self, now: Instant) -> bool {
        now < self.give_up_at
    }

    /// The attempt after this one.
    pub(super) fn again(mut self) -> Self {
        self.delay = self.backoff.next_delay();
        self
    }
}
