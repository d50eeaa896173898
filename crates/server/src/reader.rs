//! The one way in which tasks are read from the store: large ones only once their memory is reserved.
//!
//! A read is first tried with a small bound, so a small task costs nothing more. The store refuses a
//! larger one with its size, which is then reserved before the read is tried again.

use std::{mem, sync::Arc, time::Duration};

use a2ax_store::{
    Batch, Cursor, Entry, Error, Load, Page, PausedPage, PausedQuery, Query, Scope, Seq, Snapshot, Store, StoreFuture,
    TaskKey,
};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::Instant,
};

use crate::{
    Server,
    budget::{Budget, Holder, Reservation},
    quota::BRIEF_WAIT,
    server::Core,
};

/// A read or a reply is not counted up to this size.
pub(crate) const SMALL_READ_BYTES: usize = a2ax_store::LARGE_ENTRY_BYTES;
/// How long a reply waits for memory when its caller has been told, or must be told, that something has happened.
pub(crate) const LONG_WAIT: Duration = Duration::from_secs(60);
/// As the store's row, as it is folded, and as the encoded reply.
const COPIES: usize = 3;
/// Fewer than a database has connections, so that small reads always find one free.
const LARGE_READS_AT_ONCE: usize = 2;

/// [`Limits::total_reply_bytes`](crate::Limits).
pub(crate) struct ReplyBudget {
    budget: Budget,
    turns: Semaphore,
}

/// Reads tasks within the server's memory budget, in one caller's name.
///
/// It holds the memory for what it has read last, until its next read or until it is dropped. So keep
/// it for as long as you keep the result. Clones are the same reader.
///
/// A read that finds no memory in time fails with [`Error::Exceeds`].
#[derive(Clone)]
pub struct Reader {
    shared: Arc<Shared>,
    patience: Duration,
}

struct Shared {
    store: Arc<dyn Store>,
    replies: Arc<ReplyBudget>,
    holder: Holder,
    memory: Mutex<Reservation>,
}

/// How much one read may take, over its tries.
pub(crate) struct Allowance<'a> {
    pub bytes: usize,
    deadline: Option<Instant>,
    turn: Option<SemaphorePermit<'a>>,
}

/// Gives its reservation back when the connection has let go of its bytes.
struct ReservedReply<T> {
    bytes: T,
    _reservation: Reservation,
}

impl<T: AsRef<[u8]>> AsRef<[u8]> for ReservedReply<T> {
    fn as_ref(&self) -> &[u8] {
        self.bytes.as_ref()
    }
}

impl ReplyBudget {
    pub fn new(limit: usize) -> Self {
        Self { budget: Budget::new(limit), turns: Semaphore::new(LARGE_READS_AT_ONCE) }
    }
}

impl Allowance<'_> {
    pub fn small() -> Self {
        Self { bytes: SMALL_READ_BYTES, deadline: None, turn: None }
    }
}

impl Core {
    pub fn reader(&self, holder: Holder) -> Reader {
        Reader::new(self.store.clone(), self.quotas.replies.clone(), holder)
    }

    /// A reader for work on a task that nobody waits for, which counts toward the share of its owner.
    pub fn reader_for(&self, task: &TaskKey) -> Reader {
        self.reader(Holder::Caller(task.scope.caller.clone()))
    }
}

impl Server {
    /// A reader whose memory counts toward this caller's share. It waits up to ten seconds for memory.
    pub fn reader(&self, caller: &Arc<str>) -> Reader {
        self.0.reader(Holder::Caller(caller.clone()))
    }
}

impl Reader {
    pub(crate) fn new(store: Arc<dyn Store>, replies: Arc<ReplyBudget>, holder: Holder) -> Self {
        Self { shared: Arc::new(Shared { store, replies, holder, memory: Mutex::default() }), patience: BRIEF_WAIT }
    }

    /// The same reader, which waits this long for memory.
    #[must_use]
    pub fn waiting(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// A whole task.
    pub async fn load(&self, task: &TaskKey) -> Result<Option<Arc<Snapshot>>, Error> {
        self.within(|max_bytes| self.shared.store.load_shared(task, Load { artifacts: true, max_bytes })).await
    }

    /// A task without its artifacts.
    pub async fn load_outline(&self, task: &TaskKey) -> Result<Option<Arc<Snapshot>>, Error> {
        self.within(|max_bytes| self.shared.store.load_shared(task, Load { artifacts: false, max_bytes })).await
    }

    /// A page of one scope's tasks.
    pub async fn list(&self, scope: &Scope, query: Query) -> Result<Page, Error> {
        let bounded = |max_bytes| Query { max_bytes: Some(max_bytes), ..query.clone() };
        self.within(|max_bytes| self.shared.store.list(scope, bounded(max_bytes))).await
    }

    /// A page of paused tasks.
    pub async fn paused(&self, query: PausedQuery) -> Result<PausedPage, Error> {
        let bounded = |max_bytes| PausedQuery { max_bytes: Some(max_bytes), ..query.clone() };
        self.within(|max_bytes| self.shared.store.paused(bounded(max_bytes))).await
    }

    /// The batch that holds the entry after `after`, if there is one yet.
    pub async fn read(&self, task: &TaskKey, after: Seq) -> Result<Option<Batch>, Error> {
        self.within(|max_bytes| self.shared.store.read_within(task, after, max_bytes)).await
    }

    /// Like [`Reader::read`], within the memory that it has reserved for the whole task.
    pub(crate) async fn read_again(&self, task: &TaskKey, after: Seq) -> Result<Option<Batch>, Error> {
        self.read_in_turn(task, after, usize::MAX).await
    }

    async fn read_in_turn(&self, task: &TaskKey, after: Seq, max_bytes: usize) -> Result<Option<Batch>, Error> {
        let _turn = if max_bytes > SMALL_READ_BYTES { self.shared.replies.turns.acquire().await.ok() } else { None };
        self.shared.store.read_within(task, after, max_bytes).await
    }

    /// Reserves the memory for a whole task, for one who folds its log with [`Reader::read_more`].
    pub async fn reserve_for(&self, task: &TaskKey) -> Result<(), Error> {
        self.release();
        match self.shared.store.load_shared(task, Load { artifacts: true, max_bytes: 0 }).await {
            Err(Error::Exceeds { bytes }) => self.reserve(bytes).await,
            other => other.map(drop),
        }
    }

    /// Like [`Reader::read`], for one who keeps `kept_bytes` of earlier reads. It never waits, since
    /// several who each held a part would wait for each other.
    pub async fn read_more(&self, task: &TaskKey, after: Seq, kept_bytes: usize) -> Result<Option<Batch>, Error> {
        let mut max_bytes = SMALL_READ_BYTES;
        let mut bytes = kept_bytes;
        while self.try_cover(bytes) {
            match self.read_in_turn(task, after, max_bytes).await {
                Err(Error::Exceeds { bytes: needed }) => {
                    max_bytes = needed;
                    bytes = kept_bytes.saturating_add(needed);
                }
                read => return read,
            }
        }
        Err(Error::Exceeds { bytes })
    }

    /// Gives back all but this many bytes, for one who has made something smaller of what was read.
    pub fn keep(&self, bytes: usize) {
        let mut memory = self.shared.memory.lock();
        let kept = bytes.min(memory.amount());
        memory.set(kept);
    }

    /// Gives back all that it holds.
    pub fn release(&self) {
        self.keep(0);
    }

    /// Counts a large reply for as long as its bytes live, in place of what it was made from.
    pub fn hand_over(&self, bytes: impl AsRef<[u8]> + Into<Bytes> + Send + 'static) -> Bytes {
        let length = bytes.as_ref().len();
        if length <= SMALL_READ_BYTES {
            return bytes.into();
        }
        let mut reservation = mem::take(&mut *self.shared.memory.lock());
        if reservation.amount() == 0 {
            // Escapes have made a large reply of a small task.
            reservation = self.shared.replies.budget.open(&self.shared.holder);
        }
        reservation.set(length);
        Bytes::from_owner(ReservedReply { bytes, _reservation: reservation })
    }

    pub(crate) fn holder(&self) -> &Holder {
        &self.shared.holder
    }

    /// About the size of what it has read last, or zero if that was small.
    pub(crate) fn bytes_read(&self) -> usize {
        self.shared.memory.lock().amount() / COPIES
    }

    /// A task as it stands, and a cursor for all that follows.
    pub(crate) async fn open(&self, task: &TaskKey) -> Result<Option<(Arc<Snapshot>, Cursor)>, Error> {
        let store = &self.shared.store;
        self.within(|max_bytes| Box::pin(Cursor::open_shared(store.clone(), task, Load { artifacts: true, max_bytes })))
            .await
    }

    /// A cursor's next entry. It holds nothing while it waits for one.
    pub(crate) async fn next(&self, cursor: &mut Cursor) -> Result<Entry, Error> {
        if let Some(entry) = cursor.next_at_hand() {
            return Ok(entry);
        }
        self.release();
        let mut allowance = Allowance::small();
        loop {
            match cursor.next_within(allowance.bytes).await {
                Err(Error::Exceeds { bytes }) => Box::pin(self.widen(&mut allowance, bytes)).await?,
                next => return next,
            }
        }
    }

    /// Whether it holds the memory for this many bytes now. It never waits.
    pub fn try_cover(&self, bytes: usize) -> bool {
        bytes <= SMALL_READ_BYTES || self.try_keep(bytes.saturating_mul(COPIES))
    }

    /// Like [`Reader::try_cover`], for bytes of which there is only one copy.
    pub(crate) fn try_keep(&self, bytes: usize) -> bool {
        if bytes <= SMALL_READ_BYTES {
            return true;
        }
        let mut memory = self.shared.memory.lock();
        if memory.amount() == 0 {
            *memory = self.shared.replies.budget.open(&self.shared.holder);
        }
        memory.try_grow_to(bytes)
    }

    /// Waits for the memory for this many bytes, in place of what it holds.
    pub(crate) async fn reserve(&self, bytes: usize) -> Result<(), Error> {
        self.reserve_within(bytes, self.patience).await
    }

    async fn reserve_within(&self, bytes: usize, patience: Duration) -> Result<(), Error> {
        if self.try_cover(bytes) {
            return Ok(());
        }
        // It waits with empty hands, so that no two readers wait for each other.
        self.release();
        let Shared { replies, holder, memory, .. } = &*self.shared;
        let reserved = replies.budget.reserve(holder, bytes.saturating_mul(COPIES), patience).await;
        *memory.lock() = reserved.ok_or(Error::Exceeds { bytes })?;
        Ok(())
    }

    async fn within<'a, T>(&self, read: impl Fn(usize) -> StoreFuture<'a, T>) -> Result<T, Error> {
        self.release();
        let mut allowance = Allowance::small();
        loop {
            let needed = match read(allowance.bytes).await {
                Err(Error::Exceeds { bytes }) => bytes,
                result => return result,
            };
            Box::pin(self.widen(&mut allowance, needed)).await?;
        }
    }

    async fn widen<'a>(&'a self, allowance: &mut Allowance<'a>, needed: usize) -> Result<(), Error> {
        // A task that has grown between two tries is likely to grow on.
        let headroom = if allowance.deadline.is_some() { needed / 8 } else { 0 };
        let deadline = *allowance.deadline.get_or_insert_with(|| Instant::now() + self.patience);
        allowance.turn = None;
        allowance.bytes = needed.saturating_add(headroom);
        self.reserve_within(allowance.bytes, deadline.saturating_duration_since(Instant::now())).await?;
        allowance.turn = self.shared.replies.turns.acquire().await.ok();
        Ok(())
    }
}
