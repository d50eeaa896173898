//! The job of saying that something has changed, so that nobody has to scan the store to find out.

use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::broadcast;

use crate::{Entry, IndexedTask, Seq, TaskKey, store::Sealed};

const PAUSES_KEPT: usize = 1024;

/// Tells of changes to any task. To follow one task, use a [`Cursor`](crate::Cursor).
pub trait ChangeFeed: Sealed {
    /// What this server has heard of.
    fn changes(&self) -> &Changes;
}

/// News of a store's tasks. It has all of this server's own writes, but may miss another replica's, so
/// whoever relies on it must still read the store now and then.
#[derive(Debug)]
pub struct Changes {
    count: AtomicU64,
    pauses: broadcast::Sender<IndexedTask>,
}

impl Default for Changes {
    fn default() -> Self {
        Self { count: AtomicU64::new(0), pauses: broadcast::Sender::new(PAUSES_KEPT) }
    }
}

impl Changes {
    /// A number that grows when a list of tasks may have changed. This server's chunks leave it alone.
    pub fn count(&self) -> u64 {
        self.count.load(Ordering::Acquire)
    }

    /// Each pause that this server commits from now on. A receiver that falls far behind misses some.
    pub fn pauses(&self) -> broadcast::Receiver<IndexedTask> {
        self.pauses.subscribe()
    }

    /// Reports a change of which nothing more is known.
    pub(crate) fn note(&self) {
        self.count.fetch_add(1, Ordering::Release);
    }

    /// Reports that this server has committed `entries`, the last of which has the number `seq`.
    pub(crate) fn note_commit(&self, task: &TaskKey, seq: Seq, entries: &[Entry]) {
        if entries.iter().all(|entry| matches!(entry, Entry::Artifact(_))) {
            return;
        }
        self.note();
        let last_status = entries.iter().rev().find_map(|entry| match entry {
            Entry::Status(update) => Some(&update.status),
            _ => None,
        });
        if let Some(status) = last_status
            && status.state.is_paused()
        {
            let updated = status.timestamp.unwrap_or_default().as_microsecond();
            // An error only says that nobody listens.
            self.pauses.send(IndexedTask { key: task.clone(), state: status.state, updated, seq }).ok();
        }
    }
}
