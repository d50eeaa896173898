//! Has a run's reads wait out an outage of the store, as its writes do.

use std::time::Duration;

use a2ax_store::Error;
use tokio::time::{Instant, timeout};

use super::{Run, committer::StoreRetry};

/// A damaged row fails like an outage, so the wait has an end.
const LONGEST_OUTAGE: Duration = Duration::from_secs(300);

impl Run {
    /// Repeats a read while the store fails, unless the run is stopped.
    pub(super) async fn read_patiently<T, F>(&self, read: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let began = Instant::now();
        let mut retry = StoreRetry::new();
        loop {
            let failure = match read().await {
                Err(failure @ Error::Failed(_)) if began.elapsed() < LONGEST_OUTAGE => failure,
                result => return result,
            };
            if timeout(retry.next_delay(), self.stopped()).await.is_ok() {
                return Err(failure);
            }
        }
    }
}
