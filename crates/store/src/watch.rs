use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{Batch, Error, Seq, TaskKey};

/// The newest thing known about a log. It replaces the one before, so a watcher that falls behind
/// costs nothing, and one that keeps up never has to ask the database.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tip {
    pub seq: Seq,
    pub batch: Option<Batch>,
    pub failure: Option<Box<Error>>,
}

/// The watchers of all tasks, for implementations of [`Store`](crate::Store).
#[derive(Clone, Debug, Default)]
pub struct Watchers(Arc<Mutex<HashMap<TaskKey, Watched>>>);

#[derive(Debug)]
struct Watched {
    tip: watch::Sender<Tip>,
    watchers: usize,
}

impl Watchers {
    /// Starts watching a task.
    pub fn watch(&self, task: &TaskKey) -> Watch {
        let mut all = self.0.lock();
        let watched = all.entry(task.clone()).or_insert_with(|| Watched { tip: watch::Sender::default(), watchers: 0 });
        watched.watchers += 1;
        Watch { task: task.clone(), tip: watched.tip.subscribe(), registry: self.clone() }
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
    pub fn reached(&self, task: &TaskKey) -> Option<Seq> {
        self.0.lock().get(task).map(|watched| watched.tip.borrow().seq)
    }

    fn update(&self, task: &TaskKey, change: impl FnOnce(&mut Tip)) {
        if let Some(watched) = self.0.lock().get(task) {
            watched.tip.send_modify(change);
        }
    }
}

/// Learns of a task's commits.
#[derive(Debug)]
pub struct Watch {
    pub(crate) task: TaskKey,
    pub(crate) tip: watch::Receiver<Tip>,
    registry: Watchers,
}

impl Watch {
    /// Waits until the log reaches past `seq`.
    pub async fn passed(&mut self, seq: Seq) {
        // The sender lives as long as any watch does.
        self.tip.wait_for(|tip| tip.seq > seq).await.ok();
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut all = self.registry.0.lock();
        if let Some(watched) = all.get_mut(&self.task) {
            watched.watchers -= 1;
            if watched.watchers == 0 {
                all.remove(&self.task);
            }
        }
    }
}
