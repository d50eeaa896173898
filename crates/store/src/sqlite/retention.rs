//! [`Retention`] in SQLite.

use a2ax_proto::Timestamp;
use rusqlite::{Connection, params};

use super::{
    Sqlite,
    task_row::{FREE, key_in},
};
use crate::{Error, Retention, StoreFuture, TaskKey};

/// How many tasks one write of a purge removes. It is few enough not to delay other writes.
const PURGE_STEP: usize = 500;

impl Retention for Sqlite {
    fn purge(&self, tasks_before: Option<Timestamp>, keys_before: Timestamp) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            if let Some(before) = tasks_before {
                self.purge_tasks(before).await?;
            }
            // The keys have no index by time, so they are scanned in 256 short writes.
            for first_byte in u8::MIN..=u8::MAX {
                let slice = (first_byte, keys_before);
                self.write(slice, |db, (first_byte, before)| delete_old_keys(db, *first_byte, *before)).await?;
            }
            Ok(())
        })
    }
}

impl Sqlite {
    async fn purge_tasks(&self, before: Timestamp) -> Result<(), Error> {
        loop {
            let removed = self.write(before, |db, before| delete_old_tasks(db, *before)).await?;
            for task in &removed {
                self.notifiers.removed(task);
            }
            if removed.len() < PURGE_STEP {
                return Ok(());
            }
        }
    }
}

/// Removes up to [`PURGE_STEP`] tasks, and returns their keys.
fn delete_old_tasks(db: &Connection, before: Timestamp) -> Result<Vec<TaskKey>, Error> {
    let mut select = db.prepare_cached(&format!(
        "SELECT agent, tenant, caller, name, tasks.id FROM scopes CROSS JOIN tasks ON scope = scopes.id
         WHERE updated < ? AND lease = {FREE} LIMIT ?"
    ))?;
    let old = select
        .query_map(params![before.as_microsecond(), PURGE_STEP], |row| Ok((key_in(row)?, row.get::<_, i64>(4)?)))?;
    let (keys, ids): (Vec<TaskKey>, Vec<i64>) = old.collect::<Result<_, _>>()?;
    for sql in
        ["DELETE FROM entries WHERE task = ?", "DELETE FROM webhooks WHERE task = ?", "DELETE FROM tasks WHERE id = ?"]
    {
        let mut delete = db.prepare_cached(sql)?;
        for id in &ids {
            delete.execute([id])?;
        }
    }
    if !ids.is_empty() {
        db.execute("DELETE FROM scopes WHERE NOT EXISTS (SELECT 1 FROM tasks WHERE scope = scopes.id)", [])?;
    }
    Ok(keys)
}

/// Forgets the old idempotency keys among those whose digest starts with this byte.
fn delete_old_keys(db: &Connection, first_byte: u8, before: Timestamp) -> Result<(), Error> {
    let lowest = [first_byte];
    let mut highest = [u8::MAX; 16];
    highest[0] = first_byte;
    let mut delete = db.prepare_cached("DELETE FROM repeats WHERE digest BETWEEN ? AND ? AND at < ?")?;
    delete.execute(params![lowest, highest, before.as_microsecond()])?;
    Ok(())
}
