//! A server's periodic jobs: taking over abandoned tasks, delivering pushes, and retention.

use std::{sync::Arc, time::Duration};

use a2ax_proto::Timestamp;
use a2ax_store::Error;
use tokio::sync::Notify;

use crate::{push, retention, scheduler, server::Core};

const TAKEOVER_EVERY: Duration = Duration::from_secs(1);
const PUSH_EVERY: Duration = Duration::from_secs(1);
const PURGE_EVERY: Duration = Duration::from_secs(60);

pub(crate) fn start(core: &Arc<Core>) {
    spawn_periodic(core, TAKEOVER_EVERY, Arc::default(), |core| async move {
        core.quotas.sweep();
        scheduler::adopt_abandoned(&core).await
    });
    spawn_periodic(core, PUSH_EVERY.min(core.pusher.backoff), core.pusher.due.clone(), push::dispatch);
    let purge_every = core.retention.map_or(PURGE_EVERY, |retention| retention.min(PURGE_EVERY));
    spawn_periodic(core, purge_every, Arc::default(), retention::apply);
}

pub(crate) fn ago(span: Duration) -> Timestamp {
    Timestamp::now().checked_sub(span).unwrap_or(Timestamp::MIN)
}

/// Runs a job now, and again after each `interval` or when woken, until the server is closed or dropped.
fn spawn_periodic<F>(core: &Arc<Core>, interval: Duration, wake: Arc<Notify>, job: fn(Arc<Core>) -> F)
where
    F: Future<Output = Result<(), Error>> + Send + 'static,
{
    // A weak reference, so that dropping a server releases its store.
    let core = Arc::downgrade(core);
    tokio::spawn(async move {
        let mut was_failing = false;
        while let Some(core) = core.upgrade().filter(|core| !core.lifecycle.closed.is_cancelled()) {
            let result = job(core).await;
            if let Err(error) = &result
                && !was_failing
            {
                tracing::error!(%error, "background work is failing; retrying");
            }
            was_failing = result.is_err();
            tokio::time::timeout(interval, wake.notified()).await.ok();
        }
    });
}
