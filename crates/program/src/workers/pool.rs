//! A fixed number of places, each kept filled with a worker, and the choice of one for a run.

use std::{
    hash::{BuildHasher, RandomState},
    num::NonZeroUsize,
    pin::pin,
    sync::Arc,
    time::Duration,
};

use a2ax_server::{Run, Stopped};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    StartError,
    hello::Hello,
    link::{Assignment, Link},
    process::Worker,
    sources::Sources,
};
use crate::Command;

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A worker that has lived this long was no failed start, so its successor starts at once.
const STEADY_AFTER: Duration = Duration::from_secs(10);
/// How long a run waits while no worker is up, before its attempt fails.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Pool {
    pub command: Command,
    pub stopping: CancellationToken,
    /// The newest worker of each place, which may have retired.
    places: Vec<Mutex<Option<Arc<Link>>>>,
    hasher: RandomState,
    /// Is notified when a worker may have room for a run.
    room: Arc<Notify>,
    /// One for each process.
    attendants: TaskTracker,
}

impl Pool {
    pub fn new(command: Command, count: NonZeroUsize) -> Self {
        Self {
            command,
            stopping: CancellationToken::new(),
            places: (0..count.get()).map(|_| Mutex::default()).collect(),
            hasher: RandomState::new(),
            room: Arc::default(),
            attendants: TaskTracker::new(),
        }
    }

    /// Starts a worker in each place, and from then on keeps it filled. Gives the first one's hello.
    pub async fn fill(self: &Arc<Self>, reloads: bool) -> Result<Hello, StartError> {
        let changed = watch::Sender::new(());
        let changes = changed.subscribe();
        // Watching comes first, or a change during the start would be missed.
        if reloads {
            self.spawn(Sources::watch(&self.command)?.announce(changed));
        }
        // The first starts alone, so that a mistake in the program is shown once.
        let hello = self.fill_place(0, changes.clone()).await?;
        let mut others = JoinSet::new();
        for place in 1..self.places.len() {
            let (pool, changes) = (self.clone(), changes.clone());
            others.spawn(async move { pool.fill_place(place, changes).await });
        }
        for started in others.join_all().await {
            started?;
        }
        Ok(hello)
    }

    async fn fill_place(self: &Arc<Self>, place: usize, changes: watch::Receiver<()>) -> Result<Hello, StartError> {
        let (link, hello) = self.start_worker(place).await?;
        self.spawn(self.clone().keep_filled(place, link, changes));
        Ok(hello)
    }

    fn spawn(&self, job: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(job));
    }

    /// Starts a worker, and only then retires the one that had its place.
    async fn start_worker(&self, place: usize) -> Result<(Arc<Link>, Hello), StartError> {
        let (worker, hello) = Worker::start(&self.command).await?;
        let (link, outbox) = Link::new(hello.concurrency.get(), self.room.clone());
        let (attended, stopping) = (link.clone(), self.stopping.clone());
        self.attendants.spawn(async move { worker.attend(&attended, outbox, &stopping).await });
        if let Some(old) = self.places[place].lock().replace(link.clone()) {
            old.retire();
        }
        self.room.notify_waiters();
        Ok((link, hello))
    }

    /// Replaces a place's worker when it dies, and when its source changes.
    async fn keep_filled(self: Arc<Self>, place: usize, mut link: Arc<Link>, mut changes: watch::Receiver<()>) {
        let mut started = Instant::now();
        let mut failures = 0;
        loop {
            let is_up = !link.is_retired();
            let restart_is_due = async {
                link.retired().await;
                if is_up && started.elapsed() >= STEADY_AFTER {
                    failures = 0;
                }
                sleep(backoff(failures)).await;
                failures += 1;
            };
            tokio::select! {
                () = restart_is_due => {}
                Ok(()) = changes.changed() => failures = 0,
            }
            match self.start_worker(place).await {
                Ok((new, _)) => {
                    tracing::info!(place = place + 1, "a new worker is ready");
                    link = new;
                    started = Instant::now();
                }
                Err(error) if link.is_retired() => tracing::error!("{error}; trying again"),
                Err(error) => tracing::error!("{error}; the old one goes on"),
            }
        }
    }

    /// A place for this run in a worker, as soon as one has room. `None` if all have been down for long.
    pub async fn assign(&self, run: &Run) -> Result<Option<Assignment>, Stopped> {
        let preferred = self.hasher.hash_one(&run.task().context_id) as usize % self.places.len();
        match self.try_assign(preferred) {
            Some(assignment) => Ok(Some(assignment)),
            None => run.unless_stopped(self.wait_for_room(preferred)).await,
        }
    }

    fn try_assign(&self, preferred: usize) -> Option<Assignment> {
        let (before, from_preferred) = self.places.split_at(preferred);
        from_preferred.iter().chain(before).find_map(|place| place.lock().as_ref()?.try_assign())
    }

    async fn wait_for_room(&self, preferred: usize) -> Option<Assignment> {
        loop {
            // Subscribe before checking, or room that comes between the two would be missed.
            let room = pin!(self.room.notified());
            if let Some(assignment) = self.try_assign(preferred) {
                return Some(assignment);
            }
            let was_down = self.up() == 0;
            if timeout(PATIENCE, room).await.is_err() && was_down {
                return None;
            }
        }
    }

    pub fn up(&self) -> usize {
        self.places.iter().filter(|place| place.lock().as_ref().is_some_and(|link| !link.is_retired())).count()
    }

    pub async fn stop(&self) {
        self.stopping.cancel();
        self.attendants.close();
        self.attendants.wait().await;
    }
}

/// The wait before a start that follows this many in quick succession.
fn backoff(failures: u32) -> Duration {
    match failures.checked_sub(1) {
        None => Duration::ZERO,
        Some(doublings) => LONGEST_BACKOFF.min(FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(doublings))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_restart_is_at_once_and_later_ones_back_off() {
        let milliseconds = [0, 1, 2, 7, 8, u32::MAX].map(|failures| backoff(failures).as_millis());
        assert_eq!(milliseconds, [0, 250, 500, 16_000, 30_000, 30_000]);
    }
}
