use std::{pin::pin, sync::Arc};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{Batch, Error, Seq, TaskKey};

/// The newest thing known about a log. It replaces the one before, so a watcher that falls behind
/// costs nothing, and one that keeps up never has to ask the database.
#[derive(Debug, Default)]
pub(crate) struct Tip {
    pub seq: Seq,
    pub batch: Option<Batch>,
    pub failure: Option<Box<Error>>,
}

/// The watchers of all tasks, for implementations of [`Store`](crate::Store).
#[derive(Clone, Debug, Default)]
pub(crate) struct LogNotifiers(Arc<Mutex<HashMap<TaskKey, Counted>>>);

/// With the number of its watchers.
type Counted = (Arc<Watched>, usize);

#[derive(Debug)]
struct Watched {
    task: TaskKey,
    tip: Mutex<Tip>,
    changed: Notify,
    registry: LogNotifiers,
}

impl LogNotifiers {
    /// Starts watching a task.
    pub fn watch(&self, task: &TaskKey) -> LogNotifier {
        let new =
            || Watched { task: task.clone(), tip: Mutex::default(), changed: Notify::new(), registry: self.clone() };
        let mut all = self.0.lock();
        let (watched, watchers) = all.entry(task.clone()).or_insert_with(|| (Arc::new(new()), 0));
        *watchers += 1;
        LogNotifier(watched.clone())
    }

    /// Says that a log now reaches `seq`, and how, if the entries are at hand.
    pub fn committed(&self, task: &TaskKey, seq: Seq, batch: Option<Batch>) {
        self.update(task, |tip| {
            if seq > tip.seq {
                *tip = Tip { seq, batch, failure: None };
            }
        });
    }

    /// Says that a log cannot go on for now, so that nobody waits for it without end.
    pub fn failed(&self, task: &TaskKey, error: &Error) {
        self.update(task, |tip| tip.failure = Some(Box::new(error.clone())));
    }

    /// How far a log is known to reach, or `None` if nobody watches it.
    #[cfg(feature = "postgres")]
    pub fn reached(&self, task: &TaskKey) -> Option<Seq> {
        self.0.lock().get(task).map(|(watched, _)| watched.tip.lock().seq)
    }

    fn update(&self, task: &TaskKey, change: impl FnOnce(&mut Tip)) {
        if let Some((watched, _)) = self.0.lock().get(task) {
            change(&mut watched.tip.lock());
            watched.changed.notify_waiters();
        }
    }
}

/// Learns of a task's commits.
#[derive(Debug)]
pub struct LogNotifier(Arc<Watched>);

impl LogNotifier {
    /// Waits until the log reaches past `seq`.
    pub async fn passed(&self, seq: Seq) {
        self.until(|tip| (tip.seq > seq).then_some(())).await;
    }

    pub(crate) fn task(&self) -> &TaskKey {
        &self.0.task
    }

    pub(crate) async fn until<T>(&self, check: impl Fn(&Tip) -> Option<T>) -> T {
        loop {
            // Made first, so that it hears of a change that follows the check.
            let changed = pin!(self.0.changed.notified());
            if let Some(found) = check(&self.0.tip.lock()) {
                return found;
            }
            changed.await;
        }
    }
}

impl Drop for LogNotifier {
    fn drop(&mut self) {
        let mut all = self.0.registry.0.lock();
        if let Some((_, watchers)) = all.get_mut(&self.0.task) {
            *watchers -= 1;
            if *watchers == 0 {
                all.remove(&self.0.task);
            }
        }
    }
}
