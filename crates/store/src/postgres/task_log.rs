//! [`TaskLog`] in Postgres. Appends go through the [`Writer`](super::Writer).

use std::sync::Arc;

use tokio::sync::oneshot;

use super::{
    Postgres, columns,
    pool::{Pool, params},
    writer::Write,
};
use crate::{
    Append, Appended, Batch, Error, IdempotencyKey, LogNotifier, Scope, Seq, Snapshot, StoreFuture, TaskKey, TaskLog,
    rows, snapshot::Artifacts,
};

impl TaskLog for Postgres {
    fn append(&self, append: Append) -> StoreFuture<'_, Appended> {
        let (reply, result) = oneshot::channel();
        match Write::new(append, reply) {
            // If the writer has stopped, this drops `reply`, which is reported below.
            Ok(write) => self.writes.send(write).ok(),
            Err(error) => return Box::pin(async { Err(error) }),
        };
        Box::pin(async { result.await.map_err(|_| Error::failed("its writer has stopped"))? })
    }

    fn load<'a>(&'a self, task: &'a TaskKey) -> StoreFuture<'a, Option<Snapshot>> {
        Box::pin(async move {
            let snapshot = load(&self.pool, task).await?;
            if let Some(snapshot) = &snapshot {
                // From now on, a poll that does not find the task knows that it was removed.
                self.feed.notifiers.reached(task, snapshot.seq);
            }
            Ok(snapshot)
        })
    }

    fn read<'a>(&'a self, task: &'a TaskKey, after: Seq) -> StoreFuture<'a, Option<Batch>> {
        Box::pin(read(&self.pool, task, after))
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

async fn load(pool: &Pool, task: &TaskKey) -> Result<Option<Snapshot>, Error> {
    // The first row has the context's id in place of a body, which saves a round trip.
    let sql = "WITH head AS (SELECT id, context FROM a2ax.tasks WHERE scope || name = $1)
               SELECT 0 AS last, context AS body FROM head
               UNION ALL SELECT last, body FROM a2ax.entries WHERE task = (SELECT id FROM head) ORDER BY last";
    let mut found = pool.stream(sql, params![columns::task_key(task)]).await?;
    let Some(first) = found.next().await? else { return Ok(None) };
    let mut snapshot = Snapshot::new(&*task.id, &*columns::text(&first, "body")?);
    while let Some(row) = found.next().await? {
        rows::fold_into(&mut snapshot, row.try_get("body")?, Artifacts::Read)?;
    }
    Ok(Some(snapshot))
}

/// Reads rows up to a bound in bytes rather than just one, since each read costs a round trip.
async fn read(pool: &Pool, task: &TaskKey, after: Seq) -> Result<Option<Batch>, Error> {
    // It gives no row if there is no such task, and one row of nulls if there is no entry yet.
    let sql = "SELECT last, body FROM a2ax.tasks LEFT JOIN LATERAL (
                   SELECT last, body, sum(octet_length(body)) OVER (ORDER BY last) - octet_length(body) AS before
                   FROM a2ax.entries WHERE task = tasks.id AND last > $2 ORDER BY last LIMIT 64
               ) AS next ON before < $3
               WHERE scope || name = $1 ORDER BY last";
    let given = params![columns::task_key(task), columns::signed(after), columns::signed(rows::ROW_BYTES)];
    let found = pool.query(sql, given).await?;
    let last_row = found.last().ok_or(Error::Gone)?;
    let Some(last) = last_row.try_get::<_, Option<i64>>("last")? else { return Ok(None) };
    let mut entries = Vec::new();
    for row in &found {
        entries.extend(rows::decode(row.try_get("body")?)?);
    }
    Ok(Some(Batch { after: last.unsigned_abs().saturating_sub(entries.len() as Seq), entries: entries.into() }))
}
