//! One step of the background pass that keeps the search index up with the logs.

use super::Draft;
use crate::{Batch, Error, Seq, Store, TaskKey};

/// A batch ends early with this many terms, so that saving it does not hold other writes up.
const BATCH_TERMS: usize = 20_000;

/// Indexes a batch of the tasks that have changed, newest first, and says how many. Call it until it says none.
///
/// `read` is [`TaskLog::read`](crate::TaskLog::read) within the caller's memory budget. Any number of servers may
/// call this at once, and one may die at any point. Saving counts as one [change](crate::Changes::count).
///
/// # Errors
///
/// The store's. A log that cannot be read is tried again by a later call, and is an error only if no other could be.
/// One that is damaged is indexed as far as it can be read, with a warning.
pub async fn index_next<F>(store: &dyn Store, read: impl Fn(TaskKey, Seq) -> F) -> Result<usize, Error>
where
    F: Future<Output = Result<Option<Batch>, Error>>,
{
    let drafts = store.take_marked().await?;
    if drafts.is_empty() {
        return Ok(0);
    }
    let mut documents = Vec::new();
    let mut terms = 0;
    let mut failure = None;
    for mut draft in drafts {
        match read_rest(&mut draft, &read).await {
            Ok(()) => {}
            // Its marks went with it.
            Err(Error::Gone) => continue,
            // The error is left out, because it may quote the log.
            Err(error) if error.is_damage() => {
                tracing::warn!(task = &*draft.key().id, "a task's log is damaged, so only its start can be searched");
            }
            Err(error) => {
                failure = Some(error);
                continue;
            }
        }
        terms += documents.push_mut(draft.finish()).terms.len();
        if terms >= BATCH_TERMS {
            break;
        }
    }
    // FTS5 writes a segment whenever a row id is lower than the one before.
    documents.sort_by_key(|document| document.position);
    let indexed = documents.len();
    store.save_documents(documents).await?;
    if indexed == 0 {
        return failure.map_or(Ok(0), Err);
    }
    store.changes().note();
    Ok(indexed)
}

async fn read_rest<F>(draft: &mut Draft, read: &impl Fn(TaskKey, Seq) -> F) -> Result<(), Error>
where
    F: Future<Output = Result<Option<Batch>, Error>>,
{
    while let Some(after) = draft.unread_after() {
        // A log is shorter than its head said only if the database has lost commits since.
        draft.add_batch(&read(draft.key().clone(), after).await?.ok_or(Error::Gone)?);
    }
    Ok(())
}
