use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use a2ax_proto::{PushConfig, TaskState, Timestamp, approval::AuditEntry};
use futures_util::future::BoxFuture;

use crate::{
    AuditLog, Batch, Delivery, DeliveryProgress, Entry, Error, LogNotifier, Scope, Seq, Snapshot, TaskIndex, TaskKey,
    Webhook,
};

/// A store's answer, once it is durable.
pub type StoreFuture<'a, T> = BoxFuture<'a, Result<T, Error>>;

/// Keeps task logs, and the audit of who answered their pauses. Each call is atomic, and what it returns is committed.
///
/// A value of this trait stands for one server. The leases and claims that it takes are that
/// server's until it gives them up or dies; how a store learns of a death is its own affair.
/// It is not meant to be implemented outside this crate, and may gain methods.
pub trait Store: AuditLog + TaskIndex {
    /// Adds entries to a log and tells its watchers. An error means that nothing was written,
    /// unless it is [`Error::InDoubt`].
    fn append(&self, append: Append) -> StoreFuture<'_, Appended>;

    /// A task as it stands, visible or not.
    fn load<'a>(&'a self, task: &'a TaskKey) -> StoreFuture<'a, Option<Snapshot>>;

    /// A batch of bounded size that holds the entry after `after`, if there is one yet.
    /// [`Error::Gone`] if there is no such task.
    fn read<'a>(&'a self, task: &'a TaskKey, after: Seq) -> StoreFuture<'a, Option<Batch>>;

    /// Learns of every commit to this task from now on, whichever server makes it.
    fn watch(&self, task: &TaskKey) -> LogNotifier;

    /// A page of a scope's tasks, newest status first.
    fn list<'a>(&'a self, scope: &'a Scope, query: Query) -> StoreFuture<'a, Page>;

    /// Paused tasks of any scope, the longest waiting first, without their artifacts. Like a
    /// [`TaskIndex`], this is for operators.
    fn paused(&self, query: PausedQuery) -> StoreFuture<'_, PausedPage>;

    /// The id of the task that took this request before, if it is still remembered.
    fn find_duplicate<'a>(&'a self, scope: &'a Scope, repeat: IdempotencyKey) -> StoreFuture<'a, Option<Arc<str>>>;

    /// Up to `limit` tasks whose lease outlived its holder, each with its last entry's number.
    /// Appending at that number takes the task over, and only one server can.
    fn abandoned(&self, limit: usize) -> StoreFuture<'_, Vec<(TaskKey, Seq)>>;

    /// Abandons this server's lease on a task whose log still ends at `seq`, for another to take
    /// now. A store that has one server at a time need do nothing.
    fn release<'a>(&'a self, _task: &'a TaskKey, _seq: Seq) -> StoreFuture<'a, ()> {
        Box::pin(async { Ok(()) })
    }

    /// Abandons all of this server's leases and claims at once, for others to take.
    fn hand_over(&self) -> StoreFuture<'_, ()>;

    /// Removes the tasks that no run holds and whose status is older than `tasks_before`, with all
    /// that belongs to them, and forgets the requests made before `repeats_before`.
    fn purge(&self, tasks_before: Option<Timestamp>, repeats_before: Timestamp) -> StoreFuture<'_, ()>;

    /// Adds or replaces a webhook. A new one starts at the end of the log. False if no visible
    /// task has this key, here and below.
    fn put_webhook<'a>(&'a self, task: &'a TaskKey, webhook: Webhook) -> StoreFuture<'a, bool>;

    /// Removes a webhook, if the task has it.
    fn delete_webhook<'a>(&'a self, task: &'a TaskKey, id: &'a str) -> StoreFuture<'a, bool>;

    /// A task's webhooks, oldest first.
    fn webhooks<'a>(&'a self, task: &'a TaskKey) -> StoreFuture<'a, Option<Vec<PushConfig>>>;

    /// Claims up to `limit` webhooks that are due, the longest due first.
    fn claim_deliveries(&self, now: Timestamp, limit: usize) -> StoreFuture<'_, Vec<Delivery>>;

    /// Saves a delivery's cursor and failures. False if the webhook or the claim is gone.
    fn advance<'a>(&'a self, delivery: &'a Delivery, progress: DeliveryProgress) -> StoreFuture<'a, bool>;
}

/// One atomic write to a log.
#[derive(Clone, Debug)]
pub struct Append {
    /// Tells another try of this write from another write. [`Append::new`] picks it.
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
    /// What to do about the request that led to it.
    pub repeat: Option<Dedupe>,
    /// A webhook to add or replace. A new one starts with these entries.
    pub webhook: Option<Box<Webhook>>,
    /// A line for the audit, which is kept only if the entries are.
    pub audit: Option<Box<AuditEntry>>,
}

/// What an [`Append`] does with the task's lease, which records that a server should be working on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lease {
    /// This server holds it afterwards.
    Hold,
    /// Nobody holds it afterwards.
    Release,
}

impl Lease {
    /// Whether this server holds the lease afterwards.
    pub fn is_held(self) -> bool {
        self == Self::Hold
    }
}

/// The condition of an [`Append`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expect {
    /// There is no such task yet.
    New {
        /// The conversation that it joins.
        context_id: String,
    },
    /// The log ends with this entry.
    At(Seq),
    /// The log may end anywhere. This is how a cancel gets in between a busy run's writes.
    Unfinished,
}

/// Identifies a request, so that its repeats can be told from new ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IdempotencyKey {
    /// A hash of the scope, the message's id and its content.
    pub digest: [u8; 16],
    /// Requests made before this time no longer count.
    pub since: Timestamp,
}

/// What an [`Append`] does about its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dedupe {
    /// Writes nothing if the request was made before, and otherwise remembers it.
    Remember(IdempotencyKey),
    /// Forgets it: it was turned down, so it may be made again.
    Forget(IdempotencyKey),
}

/// What came of an [`Append`].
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

/// Which tasks to list.
#[derive(Clone, Debug)]
pub struct Query {
    /// Only those of this conversation.
    pub context_id: Option<String>,
    /// Only those in this state.
    pub state: Option<TaskState>,
    /// Only those whose status is this new or newer.
    pub since: Option<Timestamp>,
    /// Only those that come after this place in the list.
    pub after: Option<PageCursor>,
    /// Whether to list the exchanges that never became tasks too.
    pub hidden: bool,
    /// Whether to read artifacts. Without them a snapshot's `seq` and `size` fall short.
    pub artifacts: bool,
    /// Whether to count the matches on all pages, which takes time for each.
    pub counted: bool,
    /// At most this many.
    pub limit: usize,
    /// The page ends early rather than grow past this size, but never before its first task.
    pub max_size: usize,
}

/// Which paused tasks to list.
#[derive(Clone, Debug, Default)]
pub struct PausedQuery {
    /// Only this agent's.
    pub agent: Option<Arc<str>>,
    /// Only this caller's.
    pub caller: Option<Arc<str>>,
    /// Only the one at this place and those that are greater.
    pub from: Option<PageCursor>,
    /// At most this many.
    pub limit: usize,
}

/// Some paused tasks. Large ones make it short without its being the last.
#[derive(Clone, Debug, Default)]
pub struct PausedPage {
    /// The tasks.
    pub tasks: Vec<(TaskKey, Snapshot)>,
    /// What to give as [`PausedQuery::from`] for the next page, if there is one.
    pub next: Option<PageCursor>,
}

/// A place in a list of tasks. A scope's list runs from the greatest to the least.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PageCursor {
    /// The time of the task's status, in microseconds since the Unix epoch.
    pub updated: i64,
    /// The task's id.
    pub id: Arc<str>,
}

/// One page of tasks.
#[derive(Clone, Debug, Default)]
pub struct Page {
    /// The tasks.
    pub tasks: Vec<Snapshot>,
    /// Where the next page starts, if there is one.
    pub next: Option<PageCursor>,
    /// How many tasks match, on all pages. Zero unless [`Query::counted`].
    pub total: u64,
}

impl Append {
    /// A write that carries no request, webhook or audit entry.
    pub fn new(task: TaskKey, expect: Expect, entries: impl Into<Arc<[Entry]>>, lease: Lease) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            task,
            expect,
            entries: entries.into(),
            lease,
            at: Timestamp::now(),
            repeat: None,
            webhook: None,
            audit: None,
        }
    }

    /// The state that it leaves the task in and that status's time in microseconds, if it holds
    /// a status.
    pub fn status(&self) -> Option<(TaskState, i64)> {
        self.entries.iter().rev().find_map(|entry| match entry {
            Entry::Status(update) => {
                Some((update.status.state, update.status.timestamp.unwrap_or(self.at).as_microsecond()))
            }
            _ => None,
        })
    }

    /// Whether it may follow entry `seq` of a task in this state.
    pub(crate) fn may_follow(&self, seq: Seq, state: TaskState) -> bool {
        !state.is_terminal() && (self.expect == Expect::At(seq) || self.expect == Expect::Unfinished)
    }
}

impl Default for Query {
    fn default() -> Self {
        Self {
            context_id: None,
            state: None,
            since: None,
            after: None,
            hidden: false,
            artifacts: false,
            counted: true,
            limit: 50,
            max_size: usize::MAX,
        }
    }
}

impl Query {
    /// The oldest matching [`PageCursor::updated`].
    pub(crate) fn since_microsecond(&self) -> i64 {
        let rounded_up = |since: Timestamp| since.as_microsecond() + i64::from(since.subsec_nanosecond() % 1000 > 0);
        self.since.map_or(i64::MIN, rounded_up)
    }

    /// Makes a page of the `total` matches from those that come after [`Query::after`], in order.
    pub(crate) fn fill<T>(
        &self,
        total: u64,
        matches: impl IntoIterator<Item = (PageCursor, T)>,
        mut load: impl FnMut(T) -> Result<Snapshot, Error>,
    ) -> Result<Page, Error> {
        let (mut tasks, mut size, mut last) = (Vec::new(), 0_usize, None);
        for (position, found) in matches {
            if tasks.len() == self.limit {
                return Ok(Page { tasks, next: last, total });
            }
            let snapshot = load(found)?;
            size = size.saturating_add(snapshot.size);
            if size > self.max_size && last.is_some() {
                return Ok(Page { tasks, next: last, total });
            }
            tasks.push(snapshot);
            last = Some(position);
        }
        Ok(Page { tasks, next: None, total })
    }
}

impl PausedQuery {
    /// A page ends with the task that takes it past this size.
    pub(crate) const PAGE_BYTES: usize = 16 << 20;

    /// Makes a page from the matches, in order, of which it needs one more than it can hold.
    pub(crate) fn fill<T>(
        &self,
        matches: impl IntoIterator<Item = (i64, TaskKey, T)>,
        mut load: impl FnMut(T) -> Result<Option<Snapshot>, Error>,
    ) -> Result<PausedPage, Error> {
        let (mut tasks, mut size) = (Vec::new(), 0_usize);
        for (place, (updated, key, found)) in matches.into_iter().enumerate() {
            if place == self.limit || size > Self::PAGE_BYTES {
                return Ok(PausedPage { tasks, next: Some(PageCursor { updated, id: key.id }) });
            }
            if let Some(snapshot) = load(found)? {
                size += snapshot.size;
                tasks.push((key, snapshot));
            }
        }
        Ok(PausedPage { tasks, next: None })
    }
}
