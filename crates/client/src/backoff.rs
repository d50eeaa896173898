//! Exponential backoff: the growing delays of every loop that retries or polls.

use std::time::Duration;

/// Delays that grow from a first one up to a longest one. It only computes them; the caller waits.
///
/// # Examples
///
/// ```
/// use std::time::Duration;
///
/// use a2ax_client::Backoff;
///
/// let mut backoff = Backoff::doubling(Duration::from_secs(1), Duration::from_secs(5));
/// let seconds: Vec<u64> = (0..5).map(|_| backoff.next_delay().as_secs()).collect();
/// assert_eq!(seconds, [1, 2, 4, 5, 5]);
///
/// backoff.reset();
/// assert_eq!(backoff.next_delay(), Duration::from_secs(1));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
    upcoming: Duration,
    growth: Growth,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Growth {
    Double,
    ByHalf,
}

impl Backoff {
    /// Each delay is twice the one before. None is longer than `longest`, not even the first.
    pub fn doubling(first: Duration, longest: Duration) -> Self {
        let first = first.min(longest);
        Self { first, longest, upcoming: first, growth: Growth::Double }
    }

    /// Each delay is one and a half times the one before. This suits polling, where a delay is also latency.
    pub(crate) fn growing_by_half(first: Duration, longest: Duration) -> Self {
        Self { growth: Growth::ByHalf, ..Self::doubling(first, longest) }
    }

    /// Gives the next delay, and lengthens the one after it.
    pub fn next_delay(&mut self) -> Duration {
        let delay = self.upcoming;
        self.grow();
        delay
    }

    /// Starts again from the first delay, as after a success.
    pub fn reset(&mut self) {
        self.upcoming = self.first;
    }

    /// The delay that [`next_delay`](Self::next_delay) would give.
    pub(crate) fn peek(&self) -> Duration {
        self.upcoming
    }

    /// Lengthens the next delay.
    pub(crate) fn grow(&mut self) {
        let increase = match self.growth {
            Growth::Double => self.upcoming,
            Growth::ByHalf => self.upcoming / 2,
        };
        self.upcoming = self.upcoming.saturating_add(increase).min(self.longest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_grow_up_to_the_longest() {
        let millis = Duration::from_millis;
        let cases = [
            (Backoff::doubling(millis(20), millis(100)), [20, 40, 80, 100, 100]),
            (Backoff::growing_by_half(millis(40), millis(100)), [40, 60, 90, 100, 100]),
            (Backoff::doubling(millis(500), millis(100)), [100; 5]),
            (Backoff::doubling(Duration::ZERO, millis(100)), [0; 5]),
        ];
        for (mut backoff, expected) in cases {
            assert_eq!(expected.map(|_| backoff.next_delay()), expected.map(millis));
        }
    }

    #[test]
    fn delays_without_a_limit_do_not_overflow() {
        let mut backoff = Backoff::doubling(Duration::from_secs(1), Duration::MAX);
        assert_eq!((0..100).map(|_| backoff.next_delay()).last(), Some(Duration::MAX));
    }
}
