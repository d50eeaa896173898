//! Keeps webhooks that never answer from taking the slots that all others share.

use std::{collections::HashMap, sync::Arc, time::Duration};

use a2ax_store::Delivery;
use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, TryAcquireError},
    time::Instant,
};
use url::{Origin, Url};

const TRIES_AT_ONCE: usize = 16;
/// Longer than the longest backoff, so that a host's retries find it still marked.
const REMEMBERED: Duration = Duration::from_secs(900);

/// A caller and a host, so that nobody can mark a host for another.
type Destination = (Arc<str>, Option<Origin>);

/// The destinations that have lately let a push time out.
#[derive(Default)]
pub(super) struct StalledHosts(Mutex<HashMap<Destination, (Instant, Arc<Semaphore>)>>);

impl StalledHosts {
    /// An error if the destination has stalled and is being tried by enough others.
    pub fn admit(&self, delivery: &Delivery) -> Result<Option<OwnedSemaphorePermit>, TryAcquireError> {
        let tries = self.0.lock().get(&destination(delivery)).map(|(_, tries)| tries.clone());
        tries.map(Semaphore::try_acquire_owned).transpose()
    }

    pub fn mark(&self, delivery: &Delivery) {
        let mut all = self.0.lock();
        let now = Instant::now();
        all.retain(|_, (last, _)| now - *last < REMEMBERED);
        let (last_stall, _) =
            all.entry(destination(delivery)).or_insert_with(|| (now, Arc::new(Semaphore::new(TRIES_AT_ONCE))));
        *last_stall = now;
    }

    /// Forgets a stall. This takes a permit, because a push that began before the stall does not show
    /// that the host has recovered.
    pub fn clear(&self, delivery: &Delivery, _permit: OwnedSemaphorePermit) {
        self.0.lock().remove(&destination(delivery));
    }
}

fn destination(Delivery { task, webhook, .. }: &Delivery) -> Destination {
    (task.scope.caller.clone(), Url::parse(&webhook.config.url).ok().map(|url| url.origin()))
}
