//! [`Retention`] in Postgres.

use std::time::{Duration, Instant};

use a2ax_proto::Timestamp;
use parking_lot::Mutex;

use super::{
    Postgres, columns,
    pool::{Pool, params},
};
use crate::{Error, Grain, Retention, StoreFuture};

/// How many rows one statement of a purge removes. It is few enough not to delay other writes.
const PURGE_STEP: usize = 500;
/// Only a write can show that there is room again, so a load balancer must send some after this long.
const COUNTS_AS_FULL_FOR: Duration = Duration::from_secs(10);

const DELETE_KEYS: &str = "
    DELETE FROM a2ax.repeats WHERE ctid = ANY (array(
        SELECT ctid FROM a2ax.repeats WHERE at < $1 ORDER BY at LIMIT $2 FOR UPDATE SKIP LOCKED
    )) RETURNING true";
const DELETE_FIGURES: &str = "
    DELETE FROM a2ax.figures WHERE ctid = ANY (array(
        SELECT ctid FROM a2ax.figures WHERE grain = $1 AND slot < $2 LIMIT $3 FOR UPDATE SKIP LOCKED
    )) RETURNING true";
const DELETE_CONVERSATIONS: &str = "
    DELETE FROM a2ax.conversations WHERE ctid = ANY (array(
        SELECT ctid FROM a2ax.conversations AS old
        WHERE updated < $1 AND (SELECT true FROM a2ax.tasks WHERE sha256(scope || context) = old.key LIMIT 1) IS NULL
        ORDER BY updated LIMIT $2 FOR UPDATE SKIP LOCKED
    )) RETURNING true";

/// When the database last refused an append for lack of room.
#[derive(Default)]
pub(super) struct Fullness(Mutex<Option<Instant>>);

impl Fullness {
    pub fn note(&self, error: &Error) {
        if *error == Error::Full {
            *self.0.lock() = Some(Instant::now());
        }
    }

    fn is_full(&self) -> bool {
        self.0.lock().is_some_and(|refused| refused.elapsed() < COUNTS_AS_FULL_FOR)
    }
}

impl Retention for Postgres {
    fn purge(&self, tasks_before: Option<Timestamp>, keys_before: Timestamp) -> StoreFuture<'_, usize> {
        Box::pin(async move {
            let mut tasks = 0;
            if let Some(before) = tasks_before {
                tasks = self.purge_tasks(before).await?;
                delete_empty_counts(&self.pool).await?;
            }
            for grain in Grain::ALL {
                let given = params![grain.seconds(), grain.first_kept(tasks_before), columns::signed(PURGE_STEP)];
                while self.pool.query(DELETE_FIGURES, given).await?.len() == PURGE_STEP {}
            }
            delete_in_steps(&self.pool, DELETE_KEYS, keys_before).await?;
            Ok(tasks)
        })
    }

    fn purge_conversations(&self, before: Timestamp) -> StoreFuture<'_, usize> {
        Box::pin(delete_in_steps(&self.pool, DELETE_CONVERSATIONS, before))
    }

    fn check_writes(&self) -> StoreFuture<'_, ()> {
        Box::pin(async {
            if self.fullness.is_full() {
                return Err(Error::Full);
            }
            let sql = "SELECT WHERE current_setting('transaction_read_only') = 'on'";
            let is_writable = self.pool.query(sql, params![]).await?.is_empty();
            if is_writable { Ok(()) } else { Err(Error::failed("the database is read-only")) }
        })
    }
}

impl Postgres {
    async fn purge_tasks(&self, before: Timestamp) -> Result<usize, Error> {
        let sql = "SELECT a2ax.purge(_before => $1, _limit => $2)";
        let mut total = 0;
        loop {
            let removed = self.pool.query(sql, params![before.as_microsecond(), columns::signed(PURGE_STEP)]).await?;
            for row in &removed {
                self.feed.removed(row.try_get(0)?);
            }
            total += removed.len();
            if removed.len() < PURGE_STEP {
                return Ok(total);
            }
        }
    }
}

/// Deletes the counts of the scopes that have no tasks left. It deletes only rows that add up to
/// zero, so it changes no count, whatever is written meanwhile.
async fn delete_empty_counts(pool: &Pool) -> Result<(), Error> {
    let sql = "WITH locked AS (
                   SELECT scope, state, shard, tasks FROM a2ax.counts
                   WHERE scope IN (SELECT scope FROM a2ax.counts GROUP BY scope HAVING sum(tasks) = 0)
                   FOR UPDATE SKIP LOCKED
               ), summed AS (SELECT *, sum(tasks) OVER (PARTITION BY scope, state) AS together FROM locked)
               DELETE FROM a2ax.counts
               WHERE (scope, state, shard) IN (SELECT scope, state, shard FROM summed WHERE together = 0)";
    pool.query(sql, params![]).await?;
    Ok(())
}

/// Repeats a statement that takes a time and a limit until nothing is left, and counts the rows.
async fn delete_in_steps(pool: &Pool, sql: &str, before: Timestamp) -> Result<usize, Error> {
    let mut total = 0;
    loop {
        let removed = pool.query(sql, params![before.as_microsecond(), columns::signed(PURGE_STEP)]).await?;
        total += removed.len();
        if removed.len() < PURGE_STEP {
            return Ok(total);
        }
    }
}
