//! [`Leases`] in SQLite.
//!
//! The queries repeat `lease <> FREE`, which is the condition of the partial index on leases.

use rusqlite::Connection;

use super::{
    Sqlite,
    task_row::{ABANDONED, FREE, HELD, key_in},
};
use crate::{Error, Leases, Seq, StoreFuture, TaskKey};

impl Leases for Sqlite {
    fn abandoned(&self, limit: usize) -> StoreFuture<'_, Vec<(TaskKey, Seq)>> {
        self.query(move |db| abandoned(db, limit))
    }

    fn hand_over(&self) -> StoreFuture<'_, ()> {
        self.write((), |db, ()| hand_over(db))
    }
}

fn abandoned(db: &Connection, limit: usize) -> Result<Vec<(TaskKey, Seq)>, Error> {
    let mut select = db.prepare_cached(&format!(
        "SELECT agent, tenant, caller, name, seq FROM tasks CROSS JOIN scopes ON scopes.id = scope
         WHERE lease <> {FREE} AND lease = {ABANDONED} LIMIT ?"
    ))?;
    let found = select.query_map([limit], |row| Ok((key_in(row)?, row.get(4)?)))?;
    Ok(found.collect::<Result<_, _>>()?)
}

pub(super) fn hand_over(db: &Connection) -> Result<(), Error> {
    db.execute_batch(&format!(
        "UPDATE tasks SET lease = {ABANDONED} WHERE lease <> {FREE} AND lease = {HELD};
         UPDATE webhooks SET claimed = 0 WHERE claimed = 1 AND due IS NOT NULL"
    ))?;
    Ok(())
}
