//! [`TaskLog`] in SQLite.

use std::{future::ready, sync::Arc};

use a2ax_sqlite::audit;
use rusqlite::{Connection, OptionalExtension, params};

use super::{
    Sqlite, conversations, counts::PendingCounts, gather::Pace, push_queue, queue, task_row::TaskRow, writer::Urgency,
};
use crate::{
    Append, Appended, Batch, Dedupe, Error, Expect, IdempotencyKey, Load, LogNotifier, Scope, Seq, Snapshot,
    StoreFuture, TaskKey, TaskLog,
    head::TaskHead,
    load::Fold,
    rows::{self, Row},
    snapshot::Artifacts,
};

impl TaskLog for Sqlite {
    fn append(&self, append: Append) -> StoreFuture<'_, Appended> {
        // Encoded on the caller's thread, so that the one writer has less to do.
        let rows = match rows::encode(&append.entries) {
            Ok(rows) => rows,
            Err(error) => return Box::pin(ready(Err(error))),
        };
        self.notifiers.keep_refusal(&append);
        let urgency = if append.is_last_resort() { Urgency::Essential } else { Urgency::Ordinary };
        let pace = if append.only_streams() { Pace::Chunk } else { Pace::Now };
        Box::pin(self.writer.write_tasks(
            urgency,
            pace,
            (append, rows, self.notifiers.clone()),
            |db, counts, (append, rows, _)| write(db, counts, append, rows),
            |(append, _, notifiers), result| match result {
                Ok(Appended::Committed { seq, .. }) => notifiers.committed(&append.task, *seq, append.entries),
                Ok(Appended::Conflict | Appended::Duplicate(_)) => {}
                Err(error) => notifiers.refused(&append, error),
            },
        ))
    }

    fn load_shared<'a>(&'a self, task: &'a TaskKey, load: Load) -> StoreFuture<'a, Option<Arc<Snapshot>>> {
        // Begun before the transaction, which thus sees every entry that the cached fold has.
        let fold = self.folds.begin(task, load);
        self.query(move |db| load_rest(db, fold))
    }

    fn read_within<'a>(&'a self, task: &'a TaskKey, after: Seq, max_bytes: usize) -> StoreFuture<'a, Option<Batch>> {
        let task = task.clone();
        self.query(move |db| read(db, &task, after, max_bytes))
    }

    fn watch(&self, task: &TaskKey) -> LogNotifier {
        self.notifiers.watch(task)
    }

    fn find_duplicate<'a>(&'a self, scope: &'a Scope, key: IdempotencyKey) -> StoreFuture<'a, Option<Arc<str>>> {
        let scope = scope.clone();
        self.query(move |db| find_duplicate(db, &scope, key))
    }
}

fn write(db: &Connection, counts: &mut PendingCounts, append: &Append, rows: &[Row]) -> Result<Appended, Error> {
    if let Some(Dedupe::Remember(key)) = append.dedupe
        && let Some(original) = find_duplicate(db, &append.task.scope, key)?
    {
        return Ok(Appended::Duplicate(original));
    }
    let Some(task) = write_head(db, counts, append)? else { return Ok(Appended::Conflict) };
    let after = task.head.seq - append.entries.len() as Seq;
    let now = append.at.as_microsecond();

    let mut last = after;
    for row in rows {
        last += row.entries;
        let mut insert = db.prepare_cached("INSERT INTO entries (task, last, skippable, body) VALUES (?, ?, ?, ?)")?;
        insert.execute(params![task.id, last, row.skippable, row.body])?;
    }
    match append.dedupe {
        Some(Dedupe::Remember(key)) => {
            let mut insert =
                db.prepare_cached("INSERT OR REPLACE INTO repeats (digest, task, name, at) VALUES (?, ?, ?, ?)")?;
            insert.execute(params![key.digest, task.id, append.task.id, now])?;
        }
        Some(Dedupe::Forget(key)) => {
            db.execute("DELETE FROM repeats WHERE digest = ?", [key.digest])?;
        }
        None => {}
    }
    if let Some(webhook) = &append.webhook {
        push_queue::put(db, task.id, after, webhook)?;
    }
    if let Some(entry) = &append.audit {
        audit::record(db, entry)?;
    }
    queue::follow(db, &task, append)?;
    if append.erases_log() {
        counts.write(db)?;
        delete_task(db, task.id)?;
        return Ok(Appended::Committed { seq: task.head.seq, has_webhooks: false });
    }
    for (seq, stub) in rows::encode_stubs(append)? {
        replace_entry(db, task.id, seq, &stub)?;
    }
    if let Some(update) = &append.conversation {
        conversations::update(db, task.id, append, update)?;
    }
    let has_webhooks = task.has_webhooks || append.webhook.is_some();
    if has_webhooks {
        push_queue::wake(db, task.id, now)?;
    }
    Ok(Appended::Committed { seq: task.head.seq, has_webhooks })
}

/// Checks the append and writes the head that it leads to. Returns `None` for a conflict.
fn write_head(db: &Connection, counts: &mut PendingCounts, append: &Append) -> Result<Option<TaskRow>, Error> {
    if let Expect::New { context_id } = &append.expect {
        return TaskRow::insert(db, counts, &append.task, context_id, TaskHead::first(append));
    }
    let Some(task) = TaskRow::find(db, &append.task)? else { return Ok(None) };
    let Some(head) = task.head.next(append) else { return Ok(None) };
    if let Some(webhook) = &append.webhook {
        push_queue::check_webhook_limit(db, task.id, webhook)?;
    }
    task.update(db, counts, head).map(Some)
}

/// Deletes the task with this row id, with its log and its webhooks.
pub(super) fn delete_task(db: &Connection, task: i64) -> Result<(), Error> {
    db.prepare_cached("DELETE FROM entries WHERE task = ?")?.execute([task])?;
    db.prepare_cached("DELETE FROM webhooks WHERE task = ?")?.execute([task])?;
    db.prepare_cached("DELETE FROM tasks WHERE id = ?")?.execute([task])?;
    Ok(())
}

/// An older server may have put the entry in a row with others. Such a row stays as it is.
fn replace_entry(db: &Connection, task: i64, seq: Seq, body: &[u8]) -> Result<(), Error> {
    let mut update = db.prepare_cached(
        "UPDATE entries SET body = ?3 WHERE task = ?1 AND last = ?2
         AND EXISTS (SELECT 1 FROM entries WHERE task = ?1 AND last = ?2 - 1)",
    )?;
    update.execute(params![task, seq, body])?;
    Ok(())
}

fn find_duplicate(db: &Connection, scope: &Scope, key: IdempotencyKey) -> Result<Option<Arc<str>>, Error> {
    let mut select = db.prepare_cached(
        // A key outlives its task. Its digest covers the scope, which can then no longer be compared.
        "SELECT repeats.name FROM repeats
         LEFT JOIN tasks ON tasks.id = task AND tasks.name = repeats.name LEFT JOIN scopes ON scopes.id = scope
         WHERE digest = ? AND at >= ? AND (tasks.id IS NULL OR (agent = ? AND tenant = ? AND caller = ?))",
    )?;
    let given = params![key.digest, key.since.as_microsecond(), scope.agent, scope.tenant, scope.caller];
    Ok(select.query_row(given, |row| row.get(0)).optional()?)
}

/// Folds the log of the task with this row id.
pub(super) fn fold(db: &Connection, task: i64, artifacts: Artifacts) -> Result<Snapshot, Error> {
    let mut snapshot = db
        .prepare_cached("SELECT name, context FROM tasks WHERE id = ?")?
        .query_row([task], |row| Ok(Snapshot::new(row.get::<_, String>(0)?, row.get::<_, String>(1)?)))?;
    fold_rows(db, task, 0, artifacts, &mut snapshot)?;
    Ok(snapshot)
}

/// Adds the entries that a fold lacks.
fn load_rest(db: &Connection, mut fold: Fold) -> Result<Option<Arc<Snapshot>>, Error> {
    let Some(task) = TaskRow::find(db, fold.task())? else { return Ok(fold.not_found()) };
    let after = fold.seq();
    let artifacts = fold.artifacts();
    if fold.room().is_some() {
        fold.check_room(stored_bytes(db, task.id, after, artifacts)?)?;
    }
    if task.head.seq > after {
        fold_rows(db, task.id, after, artifacts, fold.snapshot_mut())?;
    }
    let mut select = db.prepare_cached("SELECT context FROM tasks WHERE id = ?")?;
    let context_id: String = select.query_row([task.id], |row| row.get(0))?;
    Ok(Some(fold.finish(&context_id, task.head.seq)))
}

/// The size of the rows after entry `after`. SQLite knows a blob's length without reading it.
pub(super) fn stored_bytes(db: &Connection, task: i64, after: Seq, artifacts: Artifacts) -> Result<usize, Error> {
    let mut sum = db.prepare_cached(
        "SELECT coalesce(sum(length(body)), 0) FROM entries WHERE task = ? AND last > ? AND skippable <= ?",
    )?;
    Ok(sum.query_row(params![task, after, artifacts == Artifacts::Read], |row| row.get(0))?)
}

fn fold_rows(db: &Connection, task: i64, after: Seq, artifacts: Artifacts, into: &mut Snapshot) -> Result<(), Error> {
    let mut select =
        db.prepare_cached("SELECT body FROM entries WHERE task = ? AND last > ? AND skippable <= ? ORDER BY last")?;
    let mut found = select.query(params![task, after, artifacts == Artifacts::Read])?;
    while let Some(row) = found.next()? {
        rows::fold_into(into, body_in(row)?, artifacts)?;
    }
    Ok(())
}

/// Reads rows up to a bound in bytes rather than just one, since a slow stream has a row per chunk.
fn read(db: &Connection, task: &TaskKey, after: Seq, max_bytes: usize) -> Result<Option<Batch>, Error> {
    let task = TaskRow::find(db, task)?.ok_or(Error::Gone)?;
    let mut select = db.prepare_cached(
        "SELECT CASE WHEN length(body) <= ? THEN body END, last, length(body)
         FROM entries WHERE task = ? AND last > ? ORDER BY last",
    )?;
    let mut found = select.query(params![i64::try_from(max_bytes).unwrap_or(i64::MAX), task.id, after])?;
    let mut entries = Vec::new();
    let mut bytes = 0;
    let mut last = None;
    while bytes < rows::ROW_BYTES
        && let Some(row) = found.next()?
    {
        match Error::check_bound(bytes + row.get::<_, usize>(2)?, max_bytes) {
            // It is left for a batch of its own.
            Err(_) if last.is_some() => break,
            checked => checked?,
        }
        let body = body_in(row)?;
        entries.extend(rows::decode(body)?);
        bytes += body.len();
        last = Some(row.get::<_, Seq>(1)?);
    }
    Ok(last.map(|last| Batch { after: last.saturating_sub(entries.len() as Seq), entries: entries.into() }))
}

/// The blob in a result's first column, without copying it.
fn body_in<'a>(row: &'a rusqlite::Row<'_>) -> rusqlite::Result<&'a [u8]> {
    Ok(row.get_ref(0)?.as_bytes()?)
}
