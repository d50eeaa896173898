//! Conversations' records in SQLite.

use a2ax_proto::{Json, Timestamp};
use rusqlite::{Connection, OptionalExtension, params};

use crate::{Append, Conversation, ConversationUpdate, Error, Scope};

/// Updates the record of the context of the task with this row id.
pub(super) fn update(db: &Connection, task: i64, append: &Append, update: &ConversationUpdate) -> Result<(), Error> {
    let mut upsert = db.prepare_cached(
        "INSERT INTO conversations (agent, tenant, caller, context, state, updated)
         SELECT ?1, ?2, ?3, context, ?4, ?5 FROM tasks WHERE id = ?6
         ON CONFLICT DO UPDATE SET state = iif(?7, ?4, coalesce(state, ?4)), updated = ?5",
    )?;
    let scope = &append.task.scope;
    let state = update.state().map(|state| state.as_str().as_bytes());
    let at = append.at.as_microsecond();
    upsert.execute(params![scope.agent, scope.tenant, scope.caller, state, at, task, update.overwrites()])?;
    Ok(())
}

/// Updates a record, and gives its state afterwards.
pub(super) fn update_by_id(
    db: &Connection,
    scope: &Scope,
    context_id: &str,
    update: &ConversationUpdate,
) -> Result<Option<Json>, Error> {
    let mut upsert = db.prepare_cached(
        "INSERT INTO conversations (agent, tenant, caller, context, state, updated) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
         ON CONFLICT DO UPDATE SET state = iif(?7, ?5, coalesce(state, ?5)), updated = ?6",
    )?;
    let state = update.state().map(|state| state.as_str().as_bytes());
    let now = Timestamp::now().as_microsecond();
    upsert.execute(params![scope.agent, scope.tenant, scope.caller, context_id, state, now, update.overwrites()])?;
    Ok(find(db, scope, context_id)?.and_then(|record| record.state))
}

pub(super) fn find(db: &Connection, scope: &Scope, context_id: &str) -> Result<Option<Conversation>, Error> {
    let mut select = db.prepare_cached(
        "SELECT state, updated FROM conversations WHERE agent = ? AND tenant = ? AND caller = ? AND context = ?",
    )?;
    let given = params![scope.agent, scope.tenant, scope.caller, context_id];
    let found: Option<(Option<Vec<u8>>, i64)> = select.query_row(given, |row| row.try_into()).optional()?;
    found.map(|(state, updated)| Conversation::from_columns(state.as_deref(), updated)).transpose()
}

pub(super) fn has_context(db: &Connection, scope: &Scope, context_id: &str) -> Result<bool, Error> {
    let mut select = db.prepare_cached(
        "SELECT 1 FROM conversations WHERE agent = ?1 AND tenant = ?2 AND caller = ?3 AND context = ?4
         UNION ALL
         SELECT 1 FROM scopes CROSS JOIN tasks ON scope = scopes.id
         WHERE agent = ?1 AND tenant = ?2 AND caller = ?3 AND context = ?4",
    )?;
    Ok(select.exists(params![scope.agent, scope.tenant, scope.caller, context_id])?)
}
