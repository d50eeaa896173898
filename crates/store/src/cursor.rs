use std::sync::Arc;

use crate::{Batch, Entry, Error, LogNotifier, Seq, Snapshot, Store, TaskKey};

/// Reads a log entry by entry, waiting at its end. However far behind it is, it holds one batch.
pub struct Cursor {
    store: Arc<dyn Store>,
    watch: LogNotifier,
    batch: Option<Batch>,
    seq: Seq,
}

impl Cursor {
    /// A cursor after entry `seq`. Every later entry must be committed after this call; to start
    /// from what is stored, use [`Cursor::open`].
    pub fn new(store: Arc<dyn Store>, task: &TaskKey, seq: Seq) -> Self {
        Self { watch: store.watch(task), store, batch: None, seq }
    }

    /// A task as it stands, and a cursor for all that follows.
    pub async fn open(store: Arc<dyn Store>, task: &TaskKey) -> Result<Option<(Snapshot, Self)>, Error> {
        // Listen first: a commit landing between the two would otherwise be missing from the
        // snapshot and wake nobody.
        let mut cursor = Self::new(store, task, 0);
        let snapshot = cursor.store.load(task).await?;
        Ok(snapshot.map(|snapshot| {
            cursor.seq = snapshot.seq;
            (snapshot, cursor)
        }))
    }

    /// Moves past entries that the reader has already, because it wrote them.
    pub fn skip_to(&mut self, seq: Seq) {
        self.seq = seq;
    }

    /// The next entry. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Result<Entry, Error> {
        loop {
            if let Some(entry) = self.batch.as_ref().and_then(|batch| batch.get(self.seq + 1)) {
                self.seq += 1;
                return Ok(entry.clone());
            }
            self.batch = None;
            self.batch = Some(self.next_batch().await?);
        }
    }

    async fn next_batch(&mut self) -> Result<Batch, Error> {
        let news = self.watch.until(|tip| match tip.seq > self.seq {
            true => Some(Ok(tip.batch.clone().filter(|batch| batch.after <= self.seq))),
            false => tip.failure.clone().map(|failure| Err(*failure)),
        });
        match news.await? {
            Some(batch) => Ok(batch),
            None => self.store.read(self.watch.task(), self.seq).await?.ok_or(Error::Gone),
        }
    }
}
