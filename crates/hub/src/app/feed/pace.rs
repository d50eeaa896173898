//! When a feed reads a topic again. Pure.
//!
//! The store counts its changes, so a topic is left alone while that count stands. The count misses some
//! things, such as an agent's health or another replica's write behind a pooler. So a topic is still read
//! now and then, at a pace that keeps the cost of an idle page the same on any hub.

use std::time::Duration;

use tokio::time::Instant;

/// A topic that has not changed rests this many times as long as reading it took.
const REST_PER_WORK: u32 = 2500;
const LONGEST_REST: Duration = Duration::from_secs(15);

/// By default, the topic is due.
#[derive(Default)]
pub(super) struct Pace(Option<Rest>);

struct Rest {
    changes: u64,
    until: Instant,
}

impl Pace {
    pub fn is_due(&self, changes: u64, now: Instant) -> bool {
        self.0.as_ref().is_none_or(|rest| rest.changes != changes || now >= rest.until)
    }

    /// Notes a read that found nothing new. `changes` is the store's count from before it began.
    pub fn rest(&mut self, changes: u64, began: Instant, now: Instant) {
        let rest = (now - began).saturating_mul(REST_PER_WORK).min(LONGEST_REST);
        self.0 = Some(Rest { changes, until: now + rest });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_costly_topic_rests_longer_but_not_past_a_change() {
        let began = Instant::now();
        let after = |millis| began + Duration::from_millis(millis);
        let mut pace = Pace::default();
        assert!(pace.is_due(7, began));

        pace.rest(7, began, after(2));
        assert!(!pace.is_due(7, after(5000)));
        assert!(pace.is_due(7, after(5002)));
        assert!(pace.is_due(8, after(6)));

        pace.rest(7, began, after(2000));
        assert!(pace.is_due(7, after(17_000)));
    }
}
