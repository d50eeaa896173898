//! The SQL for task logs.

use std::sync::Arc;

use a2ax_proto::TaskState;
use a2ax_sqlite::audit;
use rusqlite::{Connection, OptionalExtension, params};

use super::push_queue;
use crate::{
    Append, Appended, Batch, Dedupe, Error, Expect, IdempotencyKey, Page, PageCursor, PausedPage, PausedQuery, Query,
    Scope, Seq, Snapshot, TaskKey,
    rows::{self, Row},
};

/// Short enough that other writes do not notice a purge.
pub(super) const PURGE_STEP: usize = 500;

/// A task's row.
pub(super) struct Head {
    pub id: i64,
    pub seq: Seq,
    pub state: TaskState,
    leased: bool,
}

fn scope_id(db: &Connection, scope: &Scope) -> Result<Option<i64>, Error> {
    let mut find = db.prepare_cached("SELECT id FROM scopes WHERE agent = ? AND tenant = ? AND caller = ?")?;
    Ok(find.query_row([&*scope.agent, &*scope.tenant, &*scope.caller], |row| row.get(0)).optional()?)
}

pub(super) fn head(db: &Connection, TaskKey { scope, id }: &TaskKey) -> Result<Option<Head>, Error> {
    let mut find = db.prepare_cached(
        "SELECT tasks.id, seq, state, lease = 1 FROM scopes JOIN tasks ON scope = scopes.id
         WHERE agent = ? AND tenant = ? AND caller = ? AND name = ?",
    )?;
    let head = find.query_row([&*scope.agent, &*scope.tenant, &*scope.caller, id], |row| {
        let state = TaskState::from_number(row.get(2)?).unwrap_or_default();
        Ok(Head { id: row.get(0)?, seq: row.get(1)?, state, leased: row.get(3)? })
    });
    Ok(head.optional()?)
}

/// The key in a row's first four columns.
pub(super) fn key_in(row: &rusqlite::Row<'_>) -> rusqlite::Result<TaskKey> {
    let text = |column| row.get::<_, Arc<str>>(column);
    Ok(Scope::new(text(0)?, text(1)?, text(2)?).task(text(3)?))
}

pub(super) fn append(db: &Connection, append: &Append, rows: &[Row]) -> Result<Appended, Error> {
    if let Some(Dedupe::Remember(repeat)) = append.repeat
        && let Some(first) = find_duplicate(db, &append.task.scope, repeat)?
    {
        return Ok(Appended::Duplicate(first));
    }
    let written = match &append.expect {
        Expect::New { context_id } => create(db, append, context_id)?,
        _ => extend(db, append)?,
    };
    let Some((task, after)) = written else { return Ok(Appended::Conflict) };
    let (mut seq, now) = (after, append.at.as_microsecond());
    for row in rows {
        seq += row.entries;
        db.prepare_cached("INSERT INTO entries VALUES (?, ?, ?, ?)")?.execute(params![
            task,
            seq,
            row.skippable,
            row.body
        ])?;
    }
    match append.repeat {
        Some(Dedupe::Remember(repeat)) => db
            .prepare_cached("INSERT OR REPLACE INTO repeats VALUES (?, ?, ?, ?)")?
            .execute(params![repeat.digest, task, append.task.id, now])?,
        Some(Dedupe::Forget(repeat)) => db.execute("DELETE FROM repeats WHERE digest = ?", [repeat.digest])?,
        None => 0,
    };
    if let Some(webhook) = &append.webhook {
        push_queue::put(db, task, after, webhook)?;
    }
    append.audit.iter().try_for_each(|entry| audit::record(db, entry))?;
    let has_webhooks = (after > 0 || append.webhook.is_some()) && push_queue::wake(db, task, now)?;
    Ok(Appended::Committed { seq, has_webhooks })
}

/// This and [`extend`] give the task's row id and where its log ended, or `None` for a conflict.
fn create(db: &Connection, append: &Append, context_id: &str) -> Result<Option<(i64, Seq)>, Error> {
    let TaskKey { scope, id } = &append.task;
    let scope = match scope_id(db, scope)? {
        Some(known) => known,
        None => db.prepare_cached("INSERT INTO scopes (agent, tenant, caller) VALUES (?, ?, ?)")?.insert([
            &*scope.agent,
            &*scope.tenant,
            &*scope.caller,
        ])?,
    };
    let (state, updated) = append.status().unwrap_or((TaskState::Unspecified, append.at.as_microsecond()));
    let inserted = db
        .prepare_cached("INSERT OR IGNORE INTO tasks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)")?
        .execute(params![scope, id, context_id, state as i32, updated, append.entries.len(), append.lease.is_held()])?;
    Ok((inserted == 1).then(|| (db.last_insert_rowid(), 0)))
}

fn extend(db: &Connection, append: &Append) -> Result<Option<(i64, Seq)>, Error> {
    let head = head(db, &append.task)?.filter(|head| append.may_follow(head.seq, head.state));
    let Some(head) = head else { return Ok(None) };
    append.webhook.iter().try_for_each(|webhook| push_queue::check_room(db, head.id, webhook))?;
    let seq = head.seq + append.entries.len() as Seq;
    // Naming a column rewrites the indexes on it, changed or not.
    match append.status() {
        Some((state, updated)) => db
            .prepare_cached("UPDATE tasks SET seq = ?, lease = ?, state = ?, updated = ? WHERE id = ?")?
            .execute(params![seq, append.lease.is_held(), state as i32, updated, head.id])?,
        None if append.lease.is_held() && head.leased => {
            db.prepare_cached("UPDATE tasks SET seq = ? WHERE id = ?")?.execute(params![seq, head.id])?
        }
        None => db.prepare_cached("UPDATE tasks SET seq = ?, lease = ? WHERE id = ?")?.execute(params![
            seq,
            append.lease.is_held(),
            head.id
        ])?,
    };
    Ok(Some((head.id, head.seq)))
}

pub(super) fn find_duplicate(
    db: &Connection,
    scope: &Scope,
    repeat: IdempotencyKey,
) -> Result<Option<Arc<str>>, Error> {
    let mut find = db.prepare_cached(
        "SELECT tasks.name FROM repeats
         CROSS JOIN tasks ON tasks.id = task AND tasks.name = repeats.name CROSS JOIN scopes ON scopes.id = scope
         WHERE digest = ? AND at >= ? AND agent = ? AND tenant = ? AND caller = ?",
    )?;
    let given = params![repeat.digest, repeat.since.as_microsecond(), scope.agent, scope.tenant, scope.caller];
    Ok(find.query_row(given, |row| row.get(0)).optional()?)
}

pub(super) fn fold(db: &Connection, task: i64, artifacts: bool) -> Result<Snapshot, Error> {
    let mut snapshot = db
        .prepare_cached("SELECT name, context FROM tasks WHERE id = ?")?
        .query_row([task], |row| Ok(Snapshot::new(row.get::<_, String>(0)?, row.get::<_, String>(1)?)))?;
    let mut select = db.prepare_cached("SELECT body FROM entries WHERE task = ? AND skippable <= ? ORDER BY last")?;
    let mut found = select.query(params![task, artifacts])?;
    while let Some(row) = found.next()? {
        let entries = rows::decode(row.get_ref(0)?.as_bytes().map_err(rusqlite::Error::from)?)?;
        let wanted = entries.filter(|entry| artifacts || !matches!(entry, crate::Entry::Artifact(_)));
        wanted.for_each(|entry| snapshot.apply(entry));
    }
    Ok(snapshot)
}

/// As many rows as fit a bound, since a slow stream leaves a row for each chunk.
pub(super) fn read(db: &Connection, task: &TaskKey, after: Seq) -> Result<Option<Batch>, Error> {
    let head = head(db, task)?.ok_or(Error::Gone)?;
    let mut select = db.prepare_cached("SELECT last, body FROM entries WHERE task = ? AND last > ? ORDER BY last")?;
    let (mut found, mut entries, mut bytes, mut last) = (select.query(params![head.id, after])?, Vec::new(), 0, None);
    while bytes < rows::ROW_BYTES
        && let Some(row) = found.next()?
    {
        let body = row.get_ref(1)?.as_bytes().map_err(rusqlite::Error::from)?;
        entries.extend(rows::decode(body)?);
        (bytes, last) = (bytes + body.len(), Some(row.get::<_, Seq>(0)?));
    }
    Ok(last.map(|last| Batch { after: last.saturating_sub(entries.len() as Seq), entries: entries.into() }))
}

pub(super) fn list(db: &Connection, scope: &Scope, query: &Query) -> Result<Page, Error> {
    let Some(scope) = scope_id(db, scope)? else { return Ok(Page::default()) };
    let (index, filter) = match (&query.context_id, query.state) {
        (Some(_), _) => ("tasks_by_context", "context = ?3 AND (?4 IS NULL OR state = ?4)"),
        (None, None | Some(TaskState::Completed)) => ("tasks_by_time", "(?4 IS NULL OR state = ?4)"),
        (None, Some(_)) => ("tasks_by_state", "state = ?4 AND state <> 3"),
    };
    let matching =
        format!("FROM tasks INDEXED BY {index} WHERE scope = ?1 AND updated >= ?2 AND {filter} AND state + ?5 > 0");
    let (since, state) = (query.since_microsecond(), query.state.map(|state| state as i32));
    let filters = params![scope, since, query.context_id, state, query.hidden];
    let total = match query.counted {
        true => db.prepare_cached(&format!("SELECT count(*) {matching}"))?.query_row(filters, |row| row.get(0))?,
        false => 0,
    };

    let (updated, name) = query.after.as_ref().map_or((i64::MAX, ""), |after| (after.updated, &after.id));
    let limit = i64::try_from(query.limit.saturating_add(1)).unwrap_or(i64::MAX);
    let mut select = db.prepare_cached(&format!(
        "SELECT updated, name, id {matching} AND (updated, name) < (?6, ?7) ORDER BY updated DESC, name DESC LIMIT ?8"
    ))?;
    let matches = select.query_map(&*[filters, params![updated, name, limit]].concat(), |row| {
        Ok((PageCursor { updated: row.get(0)?, id: row.get(1)? }, row.get(2)?))
    })?;
    query.fill(total, matches.collect::<Result<Vec<_>, _>>()?, |task| fold(db, task, query.artifacts))
}

pub(super) fn paused(db: &Connection, query: &PausedQuery) -> Result<PausedPage, Error> {
    let mut select = db.prepare_cached(
        "SELECT agent, tenant, caller, name, tasks.id, updated
         FROM tasks INDEXED BY tasks_paused CROSS JOIN scopes ON scopes.id = scope
         WHERE state IN (6, 8) AND (updated, name) >= (?1, ?2)
           AND (?3 IS NULL OR agent = ?3) AND (?4 IS NULL OR caller = ?4)
         ORDER BY updated, name LIMIT ?5",
    )?;
    let (updated, name) = query.from.as_ref().map_or((i64::MIN, ""), |from| (from.updated, &from.id));
    let limit = i64::try_from(query.limit.saturating_add(1)).unwrap_or(i64::MAX);
    let given = params![updated, name, query.agent, query.caller, limit];
    let matches = select.query_map(given, |row| Ok((row.get(5)?, key_in(row)?, row.get(4)?)))?;
    query.fill(matches.collect::<Result<Vec<_>, _>>()?, |task| fold(db, task, false).map(Some))
}

pub(super) fn abandoned(db: &Connection, limit: usize) -> Result<Vec<(TaskKey, Seq)>, Error> {
    let mut select = db.prepare_cached(
        "SELECT agent, tenant, caller, name, seq FROM tasks CROSS JOIN scopes ON scopes.id = scope
         WHERE lease <> 0 AND lease = 2 LIMIT ?",
    )?;
    Ok(select.query_map([limit], |row| Ok((key_in(row)?, row.get(4)?)))?.collect::<Result<_, _>>()?)
}

pub(super) fn hand_over(db: &Connection) -> Result<(), Error> {
    Ok(db.execute_batch(
        "UPDATE tasks SET lease = 2 WHERE lease <> 0 AND lease = 1;
         UPDATE webhooks SET claimed = 0 WHERE claimed = 1 AND due IS NOT NULL",
    )?)
}

/// Removes up to [`PURGE_STEP`] tasks, and gives their keys.
pub(super) fn purge(db: &Connection, before: i64) -> Result<Vec<TaskKey>, Error> {
    let mut select = db.prepare_cached(
        "SELECT agent, tenant, caller, name, tasks.id FROM scopes CROSS JOIN tasks ON scope = scopes.id
         WHERE updated < ? AND lease = 0 LIMIT ?",
    )?;
    let old = select.query_map(params![before, PURGE_STEP], |row| Ok((key_in(row)?, row.get(4)?)))?;
    let old: Vec<(TaskKey, i64)> = old.collect::<Result<_, _>>()?;
    for sql in ["entries WHERE task", "webhooks WHERE task", "tasks WHERE id"] {
        let mut delete = db.prepare_cached(&format!("DELETE FROM {sql} = ?"))?;
        old.iter().try_for_each(|(_, task)| delete.execute([task]).map(drop))?;
    }
    if !old.is_empty() {
        db.execute("DELETE FROM scopes WHERE NOT EXISTS (SELECT 1 FROM tasks WHERE scope = scopes.id)", [])?;
    }
    Ok(old.into_iter().map(|(key, _)| key).collect())
}

/// Forgets the old requests among those whose digest starts with this byte.
pub(super) fn purge_repeats(db: &Connection, first_byte: u8, before: i64) -> Result<(), Error> {
    let mut highest = [u8::MAX; 16];
    highest[0] = first_byte;
    let mut delete = db.prepare_cached("DELETE FROM repeats WHERE digest BETWEEN ? AND ? AND at < ?")?;
    Ok(delete.execute(params![[first_byte], highest, before]).map(drop)?)
}
