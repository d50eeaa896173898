//! Rewrites the search index without the terms of deleted tasks.
//!
//! FTS5 only notes that a row is deleted. Its terms are hashes, but one who guesses a word could still confirm it.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::Connection;

use super::{Sqlite, writer::Urgency};
use crate::Error;

/// How many pages one write merges. It is few enough not to delay other writes.
const STEP_PAGES: i64 = 64;
/// A rewrite that takes longer is followed by a rest, since its cost does not shrink with the number of deletions.
const QUICK: Duration = Duration::from_secs(1);
const REST_PER_WORK: u32 = 200;

/// Until when the index is not rewritten again.
#[derive(Default)]
pub(super) struct ScrubRest(Mutex<Option<Instant>>);

impl Sqlite {
    pub(super) async fn scrub_search_index(&self) -> Result<(), Error> {
        let began = Instant::now();
        if self.scrub_rest.0.lock().is_some_and(|until| began < until) {
            return Ok(());
        }
        let select =
            |db: &Connection| Ok(db.query_row("SELECT documents FROM search_leftovers", [], |row| row.get(0))?);
        let leftovers: i64 = self.query(select).await?;
        if leftovers == 0 {
            return Ok(());
        }
        // A negative number starts a merge of all segments, and a positive one goes on with it.
        let mut pages = -STEP_PAGES;
        while self.writer.write(Urgency::Ordinary, pages, merge).await? {
            pages = STEP_PAGES;
        }
        let subtract = |db: &Connection, leftovers: &i64| {
            Ok(db.execute("UPDATE search_leftovers SET documents = documents - ?", [leftovers])?)
        };
        self.write(leftovers, subtract).await?;
        let took = began.elapsed();
        *self.scrub_rest.0.lock() = (took > QUICK).then(|| Instant::now() + took * REST_PER_WORK);
        Ok(())
    }
}

/// False once there is nothing to merge, when the command itself is the only change.
fn merge(db: &Connection, pages: &i64) -> Result<bool, Error> {
    let before = db.total_changes();
    db.execute("INSERT INTO search_terms (search_terms, rank) VALUES ('merge', ?)", [pages])?;
    Ok(db.total_changes() - before > 1)
}
