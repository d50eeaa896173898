//! Keeps the table of how many tasks each scope has in each state.
//!
//! A group commit changes it once, however many tasks it writes. Only deleting a task is left to a trigger.

use foldhash::HashMap;
use rusqlite::{Connection, params};

use crate::{Error, head::HeadState, state_column};

/// The changes that the open transaction has yet to write, by the scope's row id and the state.
#[derive(Default)]
pub(super) struct PendingCounts(HashMap<(i64, HeadState), i64>);

impl PendingCounts {
    /// Notes that a task is now in the state `to`. A new task comes from none.
    pub fn note(&mut self, scope: i64, from: Option<HeadState>, to: HeadState) {
        if let Some(from) = from {
            *self.0.entry((scope, from)).or_default() -= 1;
        }
        *self.0.entry((scope, to)).or_default() += 1;
    }

    /// Call it before the commit, and before anything that reads the table or deletes a task.
    pub fn write(&mut self, db: &Connection) -> Result<(), Error> {
        for ((scope, state), change) in self.0.drain().filter(|(_, change)| *change != 0) {
            let mut add = db.prepare_cached(
                "INSERT INTO counts VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET tasks = tasks + ?3",
            )?;
            add.execute(params![scope, state_column::encode(state), change])?;
        }
        Ok(())
    }
}
