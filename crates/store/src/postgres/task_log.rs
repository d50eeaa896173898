//! [`TaskLog`] in Postgres. Appends go through the [`Writer`](super::Writer).

use std::sync::Arc;

use tokio::sync::oneshot;
use tokio_postgres::Row;

use super::{
    Postgres, columns,
    pool::{Pool, params},
    writer::Write,
};
use crate::{
    Append, Appended, Batch, Error, IdempotencyKey, Load, LogNotifier, Scope, Seq, Snapshot, StoreFuture, TaskKey,
    TaskLog,
    load::{Fold, FoldCache},
    rows,
    snapshot::Artifacts,
};

impl TaskLog for Postgres {
    fn append(&self, append: Append) -> StoreFuture<'_, Appended> {
        self.feed.notifiers.keep_refusal(&append);
        let (reply, result) = oneshot::channel();
        match Write::new(append, reply) {
            // If the writer has stopped, this drops `reply`, which is reported below.
            Ok(write) => self.writes.send(write).ok(),
            Err(error) => return Box::pin(async { Err(error) }),
        };
        Box::pin(async {
            let appended = result.await.map_err(|_| Error::failed("its writer has stopped"))?;
            appended.inspect_err(|error| self.fullness.note(error))
        })
    }

    fn load_shared<'a>(&'a self, task: &'a TaskKey, load: Load) -> StoreFuture<'a, Option<Arc<Snapshot>>> {
        Box::pin(async move {
            let snapshot = fold(&self.pool, &self.folds, task, load).await?;
            if let Some(snapshot) = &snapshot {
                // From now on, a poll that does not find the task knows that it was removed.
                self.feed.notifiers.reached(task, snapshot.seq);
            }
            Ok(snapshot)
        })
    }

    fn read_within<'a>(&'a self, task: &'a TaskKey, after: Seq, max_bytes: usize) -> StoreFuture<'a, Option<Batch>> {
        Box::pin(read(&self.pool, task, after, max_bytes))
    }

    fn watch(&self, task: &TaskKey) -> LogNotifier {
        self.feed.watch(task)
    }

    fn find_duplicate<'a>(&'a self, scope: &'a Scope, key: IdempotencyKey) -> StoreFuture<'a, Option<Arc<str>>> {
        Box::pin(async move {
            let sql = "SELECT name FROM a2ax.first_of(_scope => $1, _digest => $2, _since => $3) AS name
                       WHERE name IS NOT NULL";
            let given = params![columns::scope_key(scope), &key.digest[..], key.since.as_microsecond()];
            let rows = self.pool.query(sql, given).await?;
            rows.first().map(|row| columns::text(row, "name")).transpose()
        })
    }
}

async fn fold(pool: &Pool, folds: &FoldCache, task: &TaskKey, load: Load) -> Result<Option<Arc<Snapshot>>, Error> {
    // The first row has the task's head, with the context's id in place of a body, which saves a round trip.
    // The last row that a cached fold has comes again, but without its body.
    let sql = "WITH head AS (
                   SELECT id, seq, context, CASE WHEN $4 IS NULL THEN 0 ELSE (
                       SELECT coalesce(sum(octet_length(body)), 0) FROM a2ax.entries
                       WHERE task = tasks.id AND last > $2 AND ($3 OR NOT skippable)
                   ) END AS bytes FROM a2ax.tasks WHERE scope || name = $1
               )
               SELECT 0 AS last, context AS body, seq, bytes, NULL::bigint AS mark FROM head
               UNION ALL SELECT last, CASE WHEN last > $2 THEN body END, NULL, NULL, coalesce(mark, 0) FROM a2ax.entries
               WHERE task = (SELECT id FROM head WHERE bytes <= coalesce($4, 0)) AND last >= $2 AND ($3 OR NOT skippable)
               ORDER BY last";
    loop {
        let mut fold = folds.begin(task, load);
        let artifacts = fold.artifacts();
        let after = columns::signed(fold.seq());
        let room = fold.room().map(columns::signed);
        let mut found =
            pool.stream(sql, params![columns::task_key(task), after, artifacts == Artifacts::Read, room]).await?;
        let Some(head) = found.next().await? else { return Ok(fold.not_found()) };
        fold.check_room(columns::size(&head, "bytes")?)?;
        if after > 0 && !is_last_row_of(&fold, found.next().await?)? {
            // The database has lost commits, as in a failover to a standby that was behind.
            folds.forget(task);
            found.close_connection();
            continue;
        }
        while let Some(row) = found.next().await? {
            rows::fold_into(fold.snapshot_mut(), row.try_get("body")?, artifacts)?;
            fold.mark = row.try_get("mark")?;
        }
        return Ok(Some(fold.finish(&columns::text(&head, "body")?, columns::unsigned(&head, "seq")?)));
    }
}

fn is_last_row_of(fold: &Fold, row: Option<Row>) -> Result<bool, Error> {
    let Some(row) = row else { return Ok(false) };
    Ok(columns::unsigned(&row, "last")? == fold.seq() && row.try_get::<_, i64>("mark")? == fold.mark)
}

/// Reads rows up to a bound in bytes rather than just one, since each read costs a round trip.
async fn read(pool: &Pool, task: &TaskKey, after: Seq, max_bytes: usize) -> Result<Option<Batch>, Error> {
    // It gives no row if there is no such task, and one row of nulls if there is no entry yet.
    // A row that does not fit is left for a batch of its own, and as the first it comes without its body.
    let sql = "SELECT last, CASE WHEN size <= $4 THEN body END AS body, size FROM a2ax.tasks LEFT JOIN LATERAL (
                   SELECT last, body, octet_length(body)::bigint AS size,
                          sum(octet_length(body)) OVER (ORDER BY last) - octet_length(body) AS before
                   FROM a2ax.entries WHERE task = tasks.id AND last > $2 ORDER BY last LIMIT 64
               ) AS next ON before < $3 AND (before = 0 OR before + size <= $4)
               WHERE scope || name = $1 ORDER BY last";
    let row_bytes = columns::signed(rows::ROW_BYTES);
    let given = params![columns::task_key(task), columns::signed(after), row_bytes, columns::signed(max_bytes)];
    let found = pool.query(sql, given).await?;
    let last_row = found.last().ok_or(Error::Gone)?;
    let Some(last) = last_row.try_get::<_, Option<i64>>("last")? else { return Ok(None) };
    let mut entries = Vec::new();
    for row in &found {
        Error::check_bound(columns::size(row, "size")?, max_bytes)?;
        entries.extend(rows::decode(row.try_get("body")?)?);
    }
    Ok(Some(Batch { after: last.unsigned_abs().saturating_sub(entries.len() as Seq), entries: entries.into() }))
}
