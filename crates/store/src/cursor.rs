//! Follows a task's log as it grows.

use std::sync::Arc;

use a2ax_proto::ProtocolError;

use crate::{Batch, Entry, Error, Load, LogNotifier, Seq, Snapshot, Store, TaskKey};

/// Reads a log entry by entry, waiting at its end. However far behind it is, it holds one batch,
/// so a slow reader needs no backpressure and delays nobody.
pub struct Cursor {
    store: Arc<dyn Store>,
    notifier: LogNotifier,
    batch: Option<Batch>,
    seq: Seq,
}

impl Cursor {
    /// A cursor after entry `seq`. Every later entry must be committed after this call; to start
    /// from what is stored, use [`Cursor::open`].
    pub fn new(store: Arc<dyn Store>, task: &TaskKey, seq: Seq) -> Self {
        Self { notifier: store.watch(task), store, batch: None, seq }
    }

    /// A task as it stands, and a cursor for all that follows.
    pub async fn open(store: Arc<dyn Store>, task: &TaskKey) -> Result<Option<(Snapshot, Self)>, Error> {
        let opened = Self::open_shared(store, task, Load::default()).await?;
        Ok(opened.map(|(snapshot, cursor)| (Arc::unwrap_or_clone(snapshot), cursor)))
    }

    /// Like [`Cursor::open`], with a [shared](crate::TaskLog::load_shared) snapshot.
    pub async fn open_shared(
        store: Arc<dyn Store>,
        task: &TaskKey,
        load: Load,
    ) -> Result<Option<(Arc<Snapshot>, Self)>, Error> {
        // Listen first: a commit landing between the two would otherwise be missing from the
        // snapshot and wake nobody.
        let mut cursor = Self::new(store, task, 0);
        let Some(snapshot) = cursor.store.load_shared(task, load).await? else { return Ok(None) };
        cursor.seq = snapshot.seq;
        Ok(Some((snapshot, cursor)))
    }

    /// The refusal with which this server has [erased the log](crate::Erase::Log), if it has. A cursor
    /// that was behind gets [`Error::Gone`] in place of that entry.
    pub fn refusal(&self) -> Option<ProtocolError> {
        self.notifier.refusal()
    }

    /// Moves past entries that the reader has already, because it wrote them.
    pub fn skip_to(&mut self, seq: Seq) {
        self.seq = seq;
    }

    /// Waits for the next entry. It is cancel safe: dropping the future loses nothing.
    ///
    /// # Errors
    ///
    /// [`Error::Gone`] if the task was removed, or the store's error if the log cannot be read or
    /// [cannot go on](crate::TaskLog::append).
    pub async fn next(&mut self) -> Result<Entry, Error> {
        self.next_within(usize::MAX).await
    }

    /// Like [`Cursor::next`], but gives [`Error::Exceeds`] rather than read a batch of more bytes.
    pub async fn next_within(&mut self, max_bytes: usize) -> Result<Entry, Error> {
        loop {
            if let Some(entry) = self.next_at_hand() {
                return Ok(entry);
            }
            self.batch = None;
            self.batch = Some(self.next_batch(max_bytes).await?);
        }
    }

    /// The next entry, if the batch that it has read holds one more. Cursors are for callers, so it has no time mark.
    pub fn next_at_hand(&mut self) -> Option<Entry> {
        let mut entry = self.batch.as_ref()?.get(self.seq + 1)?.clone();
        entry.remove_time_mark();
        self.seq += 1;
        // Freed at once, so that an idle cursor holds no entries.
        self.batch.take_if(|batch| batch.end() == self.seq);
        Some(entry)
    }

    /// The task whose log it follows.
    pub fn task(&self) -> &TaskKey {
        self.notifier.task()
    }

    async fn next_batch(&mut self, max_bytes: usize) -> Result<Batch, Error> {
        // The last commit's batch will do if it holds the next entry. A reader that is further
        // behind goes to the store.
        let at_hand = self.notifier.until(|tip| {
            if tip.seq > self.seq {
                Some(Ok(tip.batch.clone().filter(|batch| batch.after <= self.seq)))
            } else {
                tip.failure.as_deref().cloned().map(Err)
            }
        });
        match at_hand.await? {
            Some(batch) => Ok(batch),
            None => self.store.read_within(self.task(), self.seq, max_bytes).await?.ok_or(Error::Gone),
        }
    }
}
