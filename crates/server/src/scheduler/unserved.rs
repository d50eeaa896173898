//! Tells an agent that no server serves from one that only this server lacks. Pure.
//!
//! Whoever serves an agent that has a backlog attends to it in the store now and then. The others only look for
//! a change, so no two clocks are compared.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use tokio::time::Instant;

pub(super) const ATTEND_EVERY: Duration = Duration::from_secs(60);
/// Long enough for a rollout to be undone, or a mistake in a file to be corrected.
const UNSERVED_AFTER: Duration = Duration::from_secs(3600);
/// A longer gap between two looks means that this server or the store was away, and others may have been too.
const LONGEST_STEP: Duration = Duration::from_secs(10);

/// The backlogs of the agents that this server does not serve.
#[derive(Default)]
pub(super) struct Unserved(HashMap<Arc<str>, Watched>);

struct Watched {
    attended: i64,
    last_look: Instant,
    unattended_for: Duration,
}

impl Unserved {
    /// Notes a backlog's [`attended`](a2ax_store::Backlog::attended), and says whether nobody serves its agent.
    pub fn look(&mut self, agent: &Arc<str>, attended: i64, now: Instant) -> bool {
        let fresh = || Watched { attended, last_look: now, unattended_for: Duration::ZERO };
        let watched = self.0.entry(agent.clone()).or_insert_with(fresh);
        if watched.attended != attended {
            *watched = fresh();
        }
        watched.unattended_for += LONGEST_STEP.min(now - watched.last_look);
        watched.last_look = now;
        watched.unattended_for >= UNSERVED_AFTER
    }

    /// Forgets the agents that were not looked at in the pass at `now`.
    pub fn keep_only_seen_at(&mut self, now: Instant) {
        self.0.retain(|_, watched| watched.last_look == now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_is_unserved_after_an_hour_of_watching_in_which_nobody_attended() {
        // The seconds between looks, how many looks there are, every how many somebody attends, and the verdict.
        let cases = [(10, 360, 999, false), (10, 361, 999, true), (10, 900, 6, false), (7200, 2, 999, false)];
        for (step, looks, attended_every, expected) in cases {
            let start = Instant::now();
            let mut unserved = Unserved::default();
            let mut verdict = false;
            for look in 0..looks {
                let now = start + Duration::from_secs(step * look);
                verdict = unserved.look(&"agent".into(), (look / attended_every) as i64, now);
            }
            assert_eq!(verdict, expected, "{step}, {looks}, {attended_every}");
        }
    }
}
