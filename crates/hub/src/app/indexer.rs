//! The hub's background job that keeps the search index up with the logs, at a pace that leaves sends alone.

use std::{sync::Weak, time::Duration};

use a2ax_store::{Error, index_next};
use tokio::time::{Instant, sleep};

use crate::hub::Shared;

/// How long changes gather before they are indexed. While there are none, a tick only reads a counter.
const TICK: Duration = Duration::from_millis(500);
/// The counter can miss another replica's writes. That replica indexes them itself, unless it dies first.
const LOOK_ANYWAY_EVERY: Duration = Duration::from_secs(60);
/// While others write too, a batch is followed by a rest this many times as long as it took.
const REST_PER_WORK: u32 = 19;
/// Once the backlog is this far above its lowest, that pace cannot keep up, and a rest is as long as its batch.
const MOST_GROWTH: u64 = 10_000;
const COUNT_BACKLOG_EVERY: Duration = Duration::from_secs(5);
const LONGEST_REST: Duration = Duration::from_secs(10);
const REST_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// Large logs are read within the server's memory budget, as if by a caller of this name.
const READER: &str = "(search index)";
const MEMORY_WAIT: Duration = Duration::from_secs(1);

/// Runs until the hub is dropped or closed.
pub(crate) async fn keep_indexed(hub: Weak<Shared>) {
    // The store's count of changes when the index was last found up to date, and when that was.
    let mut caught_up: Option<(u64, Instant)> = None;
    let mut rest = TICK;
    let mut lag = Lag::default();
    loop {
        sleep(rest).await;
        let Some(hub) = hub.upgrade().filter(|hub| !hub.server.is_closed()) else { return };
        let changes = hub.store.changes().count();
        let began = Instant::now();
        rest = TICK;
        if caught_up.is_some_and(|(seen, at)| seen == changes && began < at + LOOK_ANYWAY_EVERY) {
            continue;
        }
        match index_batch(&hub).await {
            Ok(0) => caught_up = Some((changes, began)),
            Ok(_) => {
                caught_up = None;
                // The batch itself is one change.
                let is_busy = hub.store.changes().count() > changes + 1;
                let took = began.elapsed();
                let has_backlog = hub.store.has_backlog().await.unwrap_or(false);
                if !has_backlog {
                    lag.note(0);
                } else if lag.counted.is_none_or(|at| at.elapsed() > COUNT_BACKLOG_EVERY)
                    && let Ok(tasks) = hub.store.unindexed().await
                {
                    lag.note(tasks);
                }
                let fair_rest = if is_busy { took * lag.rest_per_work() } else { Duration::ZERO };
                // Only a backlog is worth a batch before the next tick.
                let least = if has_backlog { Duration::ZERO } else { TICK };
                rest = fair_rest.clamp(least, LONGEST_REST);
            }
            Err(error) => {
                // The server reports a store that fails.
                tracing::debug!(%error, "the search index cannot be brought up to date");
                rest = REST_AFTER_FAILURE;
            }
        }
    }
}

async fn index_batch(hub: &Shared) -> Result<usize, Error> {
    let reader = &hub.server.reader(&READER.into()).waiting(MEMORY_WAIT);
    index_next(&*hub.store, |task, after| async move { reader.read(&task, after).await }).await
}

/// Tells a backlog that grows from one that is only large, as after an upgrade.
#[derive(Default)]
struct Lag {
    tasks: u64,
    lowest: Option<u64>,
    counted: Option<Instant>,
}

impl Lag {
    fn note(&mut self, tasks: u64) {
        let lowest = self.lowest.map_or(tasks, |lowest| lowest.min(tasks));
        *self = Self { tasks, lowest: Some(lowest), counted: Some(Instant::now()) };
    }

    fn rest_per_work(&self) -> u32 {
        if self.lowest.is_some_and(|lowest| self.tasks > lowest + MOST_GROWTH) { 1 } else { REST_PER_WORK }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_indexer_hurries_only_while_its_backlog_has_grown() {
        let mut lag = Lag::default();
        for (tasks, rest) in [(900_000, 19), (500_000, 19), (520_000, 1), (505_000, 19), (0, 19), (10_001, 1)] {
            lag.note(tasks);
            assert_eq!(lag.rest_per_work(), rest, "{tasks}");
        }
    }
}
