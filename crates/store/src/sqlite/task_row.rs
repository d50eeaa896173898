//! Reads and writes a task's row, which holds its [`TaskHead`].

use rusqlite::{Connection, OptionalExtension, Row, params};

use super::{counts::PendingCounts, search_index};
use crate::{
    Error, Scope, TaskKey,
    head::{LeaseState, TaskHead},
    state_column,
};

/// The numbers in the `lease` column.
pub(super) const FREE: i64 = LeaseState::Free as i64;
pub(super) const HELD: i64 = LeaseState::Held as i64;
pub(super) const ABANDONED: i64 = LeaseState::Abandoned as i64;
pub(super) const QUEUED: i64 = LeaseState::Queued as i64;

pub(super) struct TaskRow {
    /// The row id, by which the other tables refer to the task.
    pub id: i64,
    scope: i64,
    pub head: TaskHead,
    /// Whether it has a place in the queue. Finding that out here spares each append a statement.
    pub has_place: bool,
    pub has_webhooks: bool,
}

impl TaskRow {
    pub fn find(db: &Connection, TaskKey { scope, id }: &TaskKey) -> Result<Option<Self>, Error> {
        let mut select = db.prepare_cached(
            "SELECT tasks.id, state, updated, seq, lease, scope, EXISTS (SELECT 1 FROM queue WHERE task = tasks.id),
                 EXISTS (SELECT 1 FROM webhooks WHERE task = tasks.id)
             FROM scopes JOIN tasks ON scope = scopes.id
             WHERE agent = ? AND tenant = ? AND caller = ? AND name = ?",
        )?;
        let found = select.query_row(params![scope.agent, scope.tenant, scope.caller, id], |row| {
            let state = state_column::decode(row.get(1)?);
            let lease = match row.get(4)? {
                FREE => LeaseState::Free,
                HELD => LeaseState::Held,
                QUEUED => LeaseState::Queued,
                _ => LeaseState::Abandoned,
            };
            let head = TaskHead { state, updated: row.get(2)?, seq: row.get(3)?, lease };
            Ok(Self { id: row.get(0)?, scope: row.get(5)?, head, has_place: row.get(6)?, has_webhooks: row.get(7)? })
        });
        Ok(found.optional()?)
    }

    /// Like [`TaskRow::find`], but only if callers can see the task.
    pub fn find_visible(db: &Connection, task: &TaskKey) -> Result<Option<Self>, Error> {
        Ok(Self::find(db, task)?.filter(|row| row.head.state.is_visible()))
    }

    /// Adds a task, and its scope if that is new. Returns `None` if the task exists already.
    pub fn insert(
        db: &Connection,
        counts: &mut PendingCounts,
        task: &TaskKey,
        context_id: &str,
        head: TaskHead,
    ) -> Result<Option<Self>, Error> {
        let scope = match find_scope(db, &task.scope)? {
            Some(known) => known,
            None => insert_scope(db, &task.scope)?,
        };
        let mut insert = db.prepare_cached(
            "INSERT OR IGNORE INTO tasks (scope, name, context, state, updated, seq, lease)
             VALUES (?, ?, ?, ?, ?, ?, ?)",
        )?;
        let state = state_column::encode(head.state);
        let inserted =
            insert.execute(params![scope, task.id, context_id, state, head.updated, head.seq, head.lease as i64])?;
        if inserted == 0 {
            return Ok(None);
        }
        let row = Self { id: db.last_insert_rowid(), scope, head, has_place: false, has_webhooks: false };
        row.follow_head(db, counts, None)?;
        Ok(Some(row))
    }

    /// Replaces the head. SQLite rewrites the indexes on every column that an `UPDATE` names, changed
    /// or not, so this names as few as it can.
    pub fn update(self, db: &Connection, counts: &mut PendingCounts, head: TaskHead) -> Result<Self, Error> {
        let lease = head.lease as i64;
        if head.state != self.head.state || head.updated != self.head.updated {
            let state = state_column::encode(head.state);
            let mut update =
                db.prepare_cached("UPDATE tasks SET seq = ?, lease = ?, state = ?, updated = ? WHERE id = ?")?;
            update.execute(params![head.seq, lease, state, head.updated, self.id])?;
        } else if head.lease != self.head.lease {
            let mut update = db.prepare_cached("UPDATE tasks SET seq = ?, lease = ? WHERE id = ?")?;
            update.execute(params![head.seq, lease, self.id])?;
        } else {
            let mut update = db.prepare_cached("UPDATE tasks SET seq = ? WHERE id = ?")?;
            update.execute(params![head.seq, self.id])?;
        }
        let row = Self { head, ..self };
        row.follow_head(db, counts, Some(self.head))?;
        Ok(row)
    }

    /// Brings the tables that are derived from heads up to date, as `recount.sql` does for all tasks. `before` is the
    /// last head, unless the task is new.
    ///
    /// Any trigger on these writes would cost the writer a quarter of its time, even if it had nothing to do.
    fn follow_head(&self, db: &Connection, counts: &mut PendingCounts, before: Option<TaskHead>) -> Result<(), Error> {
        let head = self.head;
        search_index::mark(db, self.id, before, head)?;
        if before.is_some_and(|before| before.state == head.state && before.updated == head.updated) {
            return Ok(());
        }
        counts.note(self.scope, before.map(|before| before.state), head.state);
        if head.state.is_paused() {
            let mut replace = db.prepare_cached(
                "REPLACE INTO paused SELECT tasks.id, agent, tenant, caller, name, state, updated
                 FROM tasks CROSS JOIN scopes ON scopes.id = scope WHERE tasks.id = ?",
            )?;
            replace.execute([self.id])?;
        } else if before.is_some_and(|before| before.state.is_paused()) {
            db.prepare_cached("DELETE FROM paused WHERE task = ?")?.execute([self.id])?;
        }
        Ok(())
    }
}

/// The row id of a scope, if it has tasks.
pub(super) fn find_scope(db: &Connection, scope: &Scope) -> Result<Option<i64>, Error> {
    let mut select = db.prepare_cached("SELECT id FROM scopes WHERE agent = ? AND tenant = ? AND caller = ?")?;
    Ok(select.query_row(params![scope.agent, scope.tenant, scope.caller], |row| row.get(0)).optional()?)
}

fn insert_scope(db: &Connection, scope: &Scope) -> Result<i64, Error> {
    let mut insert = db.prepare_cached("INSERT INTO scopes (agent, tenant, caller) VALUES (?, ?, ?)")?;
    Ok(insert.insert(params![scope.agent, scope.tenant, scope.caller])?)
}

/// The scope in a result whose first columns are `agent, tenant, caller`.
pub(super) fn scope_in(row: &Row<'_>) -> rusqlite::Result<Scope> {
    Ok(Scope { agent: row.get(0)?, tenant: row.get(1)?, caller: row.get(2)? })
}

/// The key in a result whose first columns are `agent, tenant, caller, name`.
pub(super) fn key_in(row: &Row<'_>) -> rusqlite::Result<TaskKey> {
    Ok(TaskKey { scope: scope_in(row)?, id: row.get(3)? })
}
