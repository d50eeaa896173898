//! [`Retention`] in Postgres.

use a2ax_proto::Timestamp;

use super::{
    Postgres, columns,
    pool::{Pool, params},
};
use crate::{Error, Retention, StoreFuture};

/// How many rows one statement of a purge removes. It is few enough not to delay other writes.
const PURGE_STEP: usize = 500;

impl Retention for Postgres {
    fn purge(&self, tasks_before: Option<Timestamp>, keys_before: Timestamp) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            if let Some(before) = tasks_before {
                self.purge_tasks(before).await?;
                delete_empty_counts(&self.pool).await?;
            }
            purge_idempotency_keys(&self.pool, keys_before).await
        })
    }
}

impl Postgres {
    async fn purge_tasks(&self, before: Timestamp) -> Result<(), Error> {
        let sql = "SELECT a2ax.purge(_before => $1, _limit => $2)";
        loop {
            let removed = self.pool.query(sql, params![before.as_microsecond(), columns::signed(PURGE_STEP)]).await?;
            for row in &removed {
                self.feed.removed(row.try_get(0)?);
            }
            if removed.len() < PURGE_STEP {
                return Ok(());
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

async fn purge_idempotency_keys(pool: &Pool, before: Timestamp) -> Result<(), Error> {
    let sql = "DELETE FROM a2ax.repeats WHERE ctid = ANY (array(
                   SELECT ctid FROM a2ax.repeats WHERE at < $1 ORDER BY at LIMIT $2 FOR UPDATE SKIP LOCKED
               )) RETURNING true";
    loop {
        let removed = pool.query(sql, params![before.as_microsecond(), columns::signed(PURGE_STEP)]).await?;
        if removed.len() < PURGE_STEP {
            return Ok(());
        }
    }
}
