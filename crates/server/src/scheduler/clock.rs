//! The time by which delayed messages become due.

use std::time::Duration;

use a2ax_proto::Timestamp;
use tokio::time::Instant;

/// The system's time, except that it is never slower than the runtime's timers. So a delay ends on time even
/// if the system's clock is set back, or a test's paused time runs ahead of it.
pub(super) struct Clock {
    started: Instant,
    started_at: Timestamp,
}

impl Default for Clock {
    fn default() -> Self {
        Self { started: Instant::now(), started_at: Timestamp::now() }
    }
}

impl Clock {
    pub fn now(&self) -> Timestamp {
        later(self.started_at, self.started.elapsed()).max(Timestamp::now())
    }

    pub fn after(&self, delay: Duration) -> Timestamp {
        later(self.now(), delay)
    }
}

fn later(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}
