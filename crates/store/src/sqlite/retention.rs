//! [`Retention`] in SQLite.
//!
//! `secure_delete` overwrites what is deleted, so a purge writes as much to the log as it removes.

use std::sync::atomic::Ordering;

use a2ax_proto::Timestamp;
use rusqlite::{Connection, params};

use super::{
    Sqlite, figures,
    task_log::delete_task,
    task_row::{FREE, key_in},
    writer::Urgency,
};
use crate::{Error, Grain, Retention, StoreFuture, TaskKey, state_column::FINISHED};

/// How many rows one write of a purge removes. It is few enough not to delay other writes.
const STEP_ROWS: usize = 500;
/// About how much one such write overwrites, which fits in the reserve of a full disk.
const STEP_BYTES: u64 = 1 << 20;
/// How many zeros are written at a time, to overwrite free pages or to check that there is room.
const FILLER_BYTES: u64 = 256 << 10;

/// The ways to remove old tasks. Each needs less room in the log than the one before.
#[derive(Clone, Copy)]
enum Step {
    Many,
    One,
    /// Leaves the task's free pages for [`Retention::scrub`] to overwrite.
    OneUnscrubbed,
}

impl Retention for Sqlite {
    fn purge(&self, tasks_before: Option<Timestamp>, keys_before: Timestamp) -> StoreFuture<'_, usize> {
        Box::pin(async move {
            let mut tasks = 0;
            if let Some(before) = tasks_before {
                while let removed @ 1.. = self.remove_some_tasks(before).await? {
                    tasks += removed;
                }
            }
            for grain in Grain::ALL {
                let step = (grain, grain.first_kept(tasks_before), STEP_ROWS / 2);
                while self.write_freeing(step, figures::delete_before).await? > 0 {}
            }
            self.delete_in_steps(DELETE_KEYS, keys_before).await?;
            Ok(tasks)
        })
    }

    fn purge_conversations(&self, before: Timestamp) -> StoreFuture<'_, usize> {
        Box::pin(self.delete_in_steps(DELETE_CONVERSATIONS, before))
    }

    fn scrub(&self) -> StoreFuture<'_, ()> {
        Box::pin(async {
            match self.scrub_search_index().await {
                // A merge needs room, which the rest of this may make for the next call.
                Ok(()) | Err(Error::Full) => {}
                Err(error) => return Err(error),
            }
            while self.write_freeing((), |db, ()| fill_free_pages(db)).await? {}
            while self.write_freeing((), |db, ()| free_filled_pages(db)).await? {}
            // If a reader needs the log, the next call empties it.
            self.writer.empty_log().await.map(drop)
        })
    }

    fn check_writes(&self) -> StoreFuture<'_, ()> {
        Box::pin(async {
            if self.writer.needs_check.load(Ordering::Relaxed) {
                self.writer.write(Urgency::Ordinary, (), |db, ()| write_and_delete_zeros(db)).await?;
                self.writer.needs_check.store(false, Ordering::Relaxed);
            }
            Ok(())
        })
    }
}

const DELETE_KEYS: &str = "DELETE FROM repeats WHERE digest IN (SELECT digest FROM repeats WHERE at < ? LIMIT ?)";
const DELETE_CONVERSATIONS: &str = "
    DELETE FROM conversations WHERE (agent, tenant, caller, context) IN (
        SELECT agent, tenant, caller, context FROM conversations AS old WHERE updated < ? AND NOT EXISTS (
            SELECT 1 FROM scopes CROSS JOIN tasks ON scope = scopes.id AND tasks.context = old.context
            WHERE scopes.agent = old.agent AND scopes.tenant = old.tenant AND scopes.caller = old.caller
        ) LIMIT ?
    )";

impl Sqlite {
    async fn write_freeing<A: Send + 'static, T: Send + 'static>(
        &self,
        arguments: A,
        run: fn(&Connection, &A) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.writer.write(Urgency::Freeing, arguments, run).await
    }

    async fn remove_some_tasks(&self, before: Timestamp) -> Result<usize, Error> {
        for step in [Step::Many, Step::One, Step::OneUnscrubbed] {
            let removed =
                match self.write_freeing((before, step), |db, (before, step)| take_step(db, *before, *step)).await {
                    Err(Error::Full) => continue,
                    result => result?,
                };
            for task in &removed {
                self.notifiers.removed(task);
            }
            return Ok(removed.len());
        }
        Err(Error::Full)
    }

    /// Repeats a statement that takes a time and a limit until nothing is left, and counts the rows.
    async fn delete_in_steps(&self, sql: &'static str, before: Timestamp) -> Result<usize, Error> {
        let mut total = 0;
        loop {
            let deleting = self.write_freeing((sql, before), |db, (sql, before)| {
                Ok(db.prepare_cached(sql)?.execute(params![before.as_microsecond(), STEP_ROWS / 2])?)
            });
            match deleting.await? {
                0 => return Ok(total),
                deleted => total += deleted,
            }
        }
    }
}

fn take_step(db: &Connection, before: Timestamp, step: Step) -> Result<Vec<TaskKey>, Error> {
    match step {
        Step::Many => delete_old_tasks(db, before, STEP_ROWS),
        Step::One => delete_old_tasks(db, before, 1),
        Step::OneUnscrubbed => without_overwriting_free_pages(db, || {
            let removed = delete_old_tasks(db, before, 1)?;
            db.execute("INSERT INTO filler VALUES (x'')", [])?;
            Ok(removed)
        }),
    }
}

struct OldTask {
    key: TaskKey,
    id: i64,
    scope: i64,
    context: String,
    updated: i64,
}

fn delete_old_tasks(db: &Connection, before: Timestamp, limit: usize) -> Result<Vec<TaskKey>, Error> {
    let old = find_old_tasks(db, before, limit)?;
    // Deleting moves a page's other rows, and can leave a stray copy of them. So all are blanked first.
    for task in &old {
        db.prepare_cached("UPDATE entries SET body = x'' WHERE task = ?")?.execute([task.id])?;
        db.prepare_cached("UPDATE webhooks SET config = x'' WHERE task = ?")?.execute([task.id])?;
    }
    let mut touch_conversation = db.prepare_cached(
        "UPDATE conversations SET updated = ?5
         WHERE agent = ?1 AND tenant = ?2 AND caller = ?3 AND context = ?4 AND updated < ?5",
    )?;
    // On an open server a context counts as issued while it has a task or a record, and 0.1.0 made no records.
    let mut keep_open_context = db.prepare_cached(
        "INSERT INTO conversations (agent, tenant, caller, context, updated)
         SELECT ?1, ?2, ?3, ?4, ?5 WHERE ?3 = 'anonymous' ON CONFLICT DO NOTHING",
    )?;
    let mut delete_empty_scope =
        db.prepare_cached("DELETE FROM scopes WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM tasks WHERE scope = ?1)")?;
    for task in &old {
        let scope = &task.key.scope;
        delete_task(db, task.id)?;
        let conversation = params![scope.agent, scope.tenant, scope.caller, task.context, task.updated];
        keep_open_context.execute(conversation)?;
        touch_conversation.execute(conversation)?;
        delete_empty_scope.execute([task.scope])?;
    }
    Ok(old.into_iter().map(|task| task.key).collect())
}

/// Up to `limit` tasks that may go. It stops after the one that takes their size past [`STEP_BYTES`].
fn find_old_tasks(db: &Connection, before: Timestamp, limit: usize) -> Result<Vec<OldTask>, Error> {
    let mut select = db.prepare_cached(&format!(
        "SELECT agent, tenant, caller, name, tasks.id, tasks.scope, context, updated,
             (SELECT coalesce(sum(length(body)), 0) FROM entries WHERE task = tasks.id)
         FROM counts CROSS JOIN tasks ON tasks.state = counts.state AND tasks.scope = counts.scope
         CROSS JOIN scopes ON scopes.id = tasks.scope
         WHERE counts.state IN {FINISHED} AND updated < ? AND lease + 0 = {FREE}
             AND NOT EXISTS (SELECT 1 FROM webhooks WHERE task = tasks.id AND due + 0 IS NOT NULL)"
    ))?;
    let mut rows = select.query([before.as_microsecond()])?;
    let mut old = Vec::new();
    let mut bytes = 0;
    while old.len() < limit
        && bytes < STEP_BYTES
        && let Some(row) = rows.next()?
    {
        let key = key_in(row)?;
        old.push(OldTask { key, id: row.get(4)?, scope: row.get(5)?, context: row.get(6)?, updated: row.get(7)? });
        bytes += row.get::<_, u64>(8)?;
    }
    Ok(old)
}

/// Fills some free pages with zeros, if that is due. False once there is nothing left to do.
fn fill_free_pages(db: &Connection) -> Result<bool, Error> {
    if !db.prepare_cached("SELECT 1 FROM filler")?.exists([])? {
        return Ok(false);
    }
    let (free_pages, page_size): (u64, u64) =
        db.query_row("SELECT * FROM pragma_freelist_count, pragma_page_size", [], |row| row.try_into())?;
    if free_pages == 0 {
        return Ok(false);
    }
    // An overflow page holds all but four of its bytes. SQLite fills the last one to its end only if the
    // remainder is small enough to stay in the row.
    let bytes = free_pages.min(FILLER_BYTES / page_size) * (page_size - 4) + page_size / 4;
    db.execute("INSERT INTO filler VALUES (zeroblob(?))", [bytes])?;
    Ok(true)
}

/// Frees some of the filled pages again. False once there are none.
fn free_filled_pages(db: &Connection) -> Result<bool, Error> {
    let sql = "DELETE FROM filler WHERE rowid IN (SELECT rowid FROM filler LIMIT 64)";
    without_overwriting_free_pages(db, || Ok(db.execute(sql, [])? > 0))
}

fn without_overwriting_free_pages<T>(db: &Connection, delete: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    db.pragma_update(None, "secure_delete", "FAST")?;
    let result = delete();
    db.pragma_update(None, "secure_delete", "ON")?;
    result
}

fn write_and_delete_zeros(db: &Connection) -> Result<(), Error> {
    db.execute("INSERT INTO filler VALUES (zeroblob(?))", [FILLER_BYTES])?;
    db.execute("DELETE FROM filler WHERE rowid = last_insert_rowid()", [])?;
    Ok(())
}
