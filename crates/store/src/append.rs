//! One write to a task's log, and its outcome.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use a2ax_proto::{TaskState, Timestamp, approval::AuditEntry};

use crate::{ConversationUpdate, Entry, Erase, Seq, TaskKey, Turn, Webhook};

/// The largest ending that a full store still takes. An agent's closing message can be of any size.
const LAST_RESORT_BYTES: usize = 64 << 10;
/// A larger write comes from a stream that is behind, or is worth a commit of its own.
#[cfg(any(feature = "sqlite", feature = "postgres"))]
const CHUNKS_BYTES: usize = 16 << 10;

/// Commits of nothing but chunks begin about this far apart, so that streams which are too slow to fill a commit
/// of their own share one.
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub(crate) const CHUNK_INTERVAL: std::time::Duration = std::time::Duration::from_micros(3500);

/// One atomic write to a log.
#[derive(Clone, Debug)]
pub struct Append {
    /// Tells a retry of this write from a different write. [`Append::new`] picks it.
    pub id: u64,
    /// The task.
    pub task: TaskKey,
    /// What the log must look like. Nothing is ever added after a final status.
    pub expect: Expect,
    /// At least one entry.
    pub entries: Arc<[Entry]>,
    /// Who holds the task's lease afterwards.
    pub lease: Lease,
    /// The time of the write.
    pub at: Timestamp,
    /// What to do with the idempotency key of the request that led to this write.
    pub dedupe: Option<Dedupe>,
    /// A webhook to add or replace. A new one is sent these entries too.
    pub webhook: Option<Box<Webhook>>,
    /// An audit entry, which is kept only if the log's entries are.
    pub audit: Option<Box<AuditEntry>>,
    /// What to do with the record of the task's context.
    pub conversation: Option<ConversationUpdate>,
    /// What these entries refuse or supersede, as an [`Eraser`](crate::Eraser) gives it.
    pub erase: Vec<Erase>,
    /// Gives the task a place in the [queue](crate::Queue). [`Lease::Queue`] needs it.
    pub turn: Option<Box<Turn>>,
}

impl Append {
    /// A write of entries and nothing else.
    pub fn new(task: TaskKey, expect: Expect, entries: impl Into<Arc<[Entry]>>, lease: Lease) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            task,
            expect,
            entries: entries.into(),
            lease,
            at: Timestamp::now(),
            dedupe: None,
            webhook: None,
            audit: None,
            conversation: None,
            erase: Vec::new(),
            turn: None,
        }
    }

    /// The state of its last status and that status's time in microseconds, if it holds a status.
    pub fn status(&self) -> Option<(TaskState, i64)> {
        self.entries.iter().rev().find_map(|entry| match entry {
            Entry::Status(update) => {
                Some((update.status.state, update.status.timestamp.unwrap_or(self.at).as_microsecond()))
            }
            _ => None,
        })
    }

    /// When the task begins to wait in the queue, in microseconds, if it does.
    pub(crate) fn waiting_since(&self) -> Option<i64> {
        (self.lease == Lease::Queue).then(|| self.at.as_microsecond())
    }

    /// Whether the task is gone after it.
    pub(crate) fn erases_log(&self) -> bool {
        self.erase.contains(&Erase::Log)
    }

    /// Whether it only adds a little to a running task's stream, so that it may wait a moment to share a commit.
    #[cfg(any(feature = "sqlite", feature = "postgres"))]
    pub(crate) fn only_streams(&self) -> bool {
        let is_chunk = |entry: &Entry| match entry {
            Entry::Artifact(_) => true,
            Entry::Status(update) => update.status.state == TaskState::Working,
            _ => false,
        };
        self.lease == Lease::Hold
            && self.entries.iter().all(is_chunk)
            && self.entries.iter().map(Entry::size).sum::<usize>() <= CHUNKS_BYTES
    }

    /// Whether this is the least that a server can write to end a run or to take one over. When a
    /// full store refuses a larger write, the server falls back to such a one.
    pub fn is_last_resort(&self) -> bool {
        match (&*self.entries, self.lease) {
            ([Entry::Adopted], _) => true,
            ([ending], Lease::Release) => ending.size() <= LAST_RESORT_BYTES,
            _ => false,
        }
    }
}

/// What an [`Append`] does with the task's lease, which records that a server should be working on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lease {
    /// This server holds it afterwards.
    Hold,
    /// Nobody holds it afterwards.
    Release,
    /// The task waits in the [queue](crate::Queue) for any server to take it.
    Queue,
}

impl Lease {
    /// Whether this server holds the lease afterwards.
    pub fn is_held(self) -> bool {
        self == Self::Hold
    }
}

/// The precondition of an [`Append`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Expect {
    /// There is no such task yet.
    New {
        /// The conversation that it joins.
        context_id: String,
    },
    /// The log ends with this entry. This is the fencing check: a run that has lost its task expects
    /// an end that the log has passed.
    At(Seq),
    /// The log may end anywhere. This lets a cancel in between the writes of a busy run.
    Unfinished,
}

/// Identifies a request, so that its duplicates can be told from new requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IdempotencyKey {
    /// A hash of the scope, the message's id and its content.
    pub digest: [u8; 16],
    /// Requests made before this time no longer count.
    pub since: Timestamp,
}

/// What an [`Append`] does with its request's idempotency key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dedupe {
    /// Writes nothing if the key is known, and otherwise remembers it.
    Remember(IdempotencyKey),
    /// Forgets the key, because the request was refused and may be made again.
    Forget(IdempotencyKey),
}

/// The outcome of an [`Append`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Appended {
    /// The entries are durable.
    Committed {
        /// The last one's number.
        seq: Seq,
        /// Whether the task has webhooks, which are now behind.
        has_webhooks: bool,
    },
    /// The log is not as expected, has ended, or is gone.
    Conflict,
    /// The task with this id took the same request before.
    Duplicate(Arc<str>),
}
