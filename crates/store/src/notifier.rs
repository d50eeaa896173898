//! Wakes a task's subscribers when its log grows or cannot go on.

use std::{pin::pin, sync::Arc};

use a2ax_proto::ProtocolError;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{Batch, Changes, Entry, Error, LARGE_ENTRY_BYTES, Seq, TaskKey};

/// The latest news of a log. Each commit replaces it, so a subscriber that falls behind holds no
/// memory, and one that keeps up never has to read the database.
#[derive(Debug, Default)]
pub(crate) struct Tip {
    /// How far the log is known to reach.
    pub seq: Seq,
    /// The entries of the last commit, if this server made it and none of them is large.
    pub batch: Option<Batch>,
    /// Why the log cannot go on, until its next commit.
    pub failure: Option<Box<Error>>,
    /// The refusal with which this server erases the log.
    refusal: Option<Box<ProtocolError>>,
}

/// A backend's registry of the tasks that have a [`LogNotifier`].
#[derive(Clone, Debug, Default)]
pub(crate) struct LogNotifiers {
    tasks: Arc<Mutex<HashMap<TaskKey, Registered>>>,
    pub changes: Arc<Changes>,
}

#[derive(Debug)]
struct Registered {
    channel: Arc<Channel>,
    subscribers: usize,
}

/// What the subscribers of one task share.
#[derive(Debug)]
struct Channel {
    task: TaskKey,
    tip: Mutex<Tip>,
    changed: Notify,
    registry: LogNotifiers,
}

impl LogNotifiers {
    pub fn watch(&self, task: &TaskKey) -> LogNotifier {
        let mut all = self.tasks.lock();
        let registered = all.entry(task.clone()).or_insert_with(|| {
            let channel =
                Channel { task: task.clone(), tip: Mutex::default(), changed: Notify::new(), registry: self.clone() };
            Registered { channel: Arc::new(channel), subscribers: 0 }
        });
        registered.subscribers += 1;
        LogNotifier(registered.channel.clone())
    }

    /// Reports that this server has committed `entries`, the last of which has the number `seq`.
    pub fn committed(&self, task: &TaskKey, seq: Seq, entries: Arc<[Entry]>) {
        self.changes.note_commit(task, seq, &entries);
        let batch = Batch { after: seq - entries.len() as Seq, entries };
        self.advance(task, seq, (batch.largest_entry() <= LARGE_ENTRY_BYTES).then_some(batch));
    }

    /// Reports that a log reaches `seq`. Its subscribers read the entries for themselves.
    #[cfg(feature = "postgres")]
    pub fn reached(&self, task: &TaskKey, seq: Seq) {
        self.advance(task, seq, None);
    }

    /// Reports that the backend refused an append. If the log cannot go on, its subscribers get the
    /// error rather than wait without end. This is the one rule for all backends.
    ///
    /// A lost connection is not a refusal. The write is retried, and subscribers wait for it.
    #[cfg(any(feature = "sqlite", feature = "postgres"))]
    pub fn refused(&self, append: &crate::Append, error: &Error) {
        let is_stuck = match error {
            // The server answers any other such refusal by failing the task, which subscribers see.
            Error::Full => append.is_last_resort(),
            Error::Failed(_) => true,
            _ => false,
        };
        if is_stuck {
            self.fail(&append.task, error);
        }
    }

    /// Keeps the refusal of an append that erases its log. It is called before the write, because a
    /// reader can find the log gone before the commit is reported.
    pub fn keep_refusal(&self, append: &crate::Append) {
        if let Some(Entry::Refused(refusal)) = append.entries.last()
            && append.erases_log()
        {
            self.update(&append.task, |tip| tip.refusal = Some(Box::new(refusal.clone())));
        }
    }

    /// Reports that a task was removed.
    pub fn removed(&self, task: &TaskKey) {
        self.changes.note();
        self.fail(task, &Error::Gone);
    }

    /// How far a log is known to reach, or `None` if it has no subscriber.
    #[cfg(feature = "postgres")]
    pub fn known_end(&self, task: &TaskKey) -> Option<Seq> {
        self.tasks.lock().get(task).map(|registered| registered.channel.tip.lock().seq)
    }

    fn advance(&self, task: &TaskKey, seq: Seq, batch: Option<Batch>) {
        self.update(task, |tip| {
            if seq > tip.seq {
                *tip = Tip { seq, batch, failure: None, refusal: tip.refusal.take() };
            }
        });
    }

    fn fail(&self, task: &TaskKey, error: &Error) {
        self.update(task, |tip| tip.failure = Some(Box::new(error.clone())));
    }

    fn update(&self, task: &TaskKey, change: impl FnOnce(&mut Tip)) {
        if let Some(Registered { channel, .. }) = self.tasks.lock().get(task) {
            change(&mut channel.tip.lock());
            channel.changed.notify_waiters();
        }
    }
}

/// A subscription to the commits of one task. To read the entries too, use a [`Cursor`](crate::Cursor).
#[derive(Debug)]
pub struct LogNotifier(Arc<Channel>);

impl LogNotifier {
    /// Waits until the log reaches past `seq`.
    pub async fn passed(&self, seq: Seq) {
        self.until(|tip| (tip.seq > seq).then_some(())).await;
    }

    pub(crate) fn refusal(&self) -> Option<ProtocolError> {
        self.0.tip.lock().refusal.as_deref().cloned()
    }

    pub(crate) fn task(&self) -> &TaskKey {
        &self.0.task
    }

    /// Waits until `check` finds something in the tip.
    pub(crate) async fn until<T>(&self, check: impl Fn(&Tip) -> Option<T>) -> T {
        loop {
            // Created before the check, so that a change right after the check still wakes it.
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
        let mut all = self.0.registry.tasks.lock();
        if let Some(registered) = all.get_mut(&self.0.task) {
            registered.subscribers -= 1;
            if registered.subscribers == 0 {
                all.remove(&self.0.task);
            }
        }
    }
}
