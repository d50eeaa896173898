//! [`TaskIndex`] in SQLite.
//!
//! The table `counts` says which groups have tasks, and a list merges the newest of each.

use std::sync::Arc;

use a2ax_proto::Json;
use rusqlite::{Connection, OptionalExtension, params};

use super::{
    Sqlite, conversations,
    task_log::{fold, stored_bytes},
    task_row::{find_scope, key_in, scope_in},
    writer::Urgency,
};
use crate::{
    Conversation, ConversationUpdate, Error, IndexedTask, Page, PageCursor, PausedPage, PausedQuery, Query, Scope,
    StoreFuture, TaskGroup, TaskIndex, TaskKey,
    page::{FEW_TASKS, PausedList},
    state_column::{self, AUTH_REQUIRED, HIDDEN},
};

impl TaskIndex for Sqlite {
    fn list<'a>(&'a self, scope: &'a Scope, query: Query) -> StoreFuture<'a, Page> {
        let scope = scope.clone();
        self.query(move |db| list(db, &scope, query))
    }

    fn paused(&self, mut query: PausedQuery) -> StoreFuture<'_, PausedPage> {
        self.query(move |db| {
            let found = pauses(db, &query, query.limit.saturating_add(1))?;
            let artifacts = query.wanted_artifacts();
            query.fit(found.iter().map(|(_, task)| stored_bytes(db, *task, 0, artifacts)))?;
            let matches = found.into_iter().map(|(task, id)| (task.updated, task.key, id));
            query.fill(matches, |task| fold(db, task, artifacts).map(Some))
        })
    }

    fn pauses(&self, query: PausedQuery) -> StoreFuture<'_, Vec<IndexedTask>> {
        self.query(move |db| Ok(pauses(db, &query, query.limit)?.into_iter().map(|(task, _)| task).collect()))
    }

    fn count_by_state(&self, caller: Option<Arc<str>>) -> StoreFuture<'_, Vec<(TaskGroup, u64)>> {
        self.query(move |db| count_by_state(db, caller.as_deref()))
    }

    fn list_summaries(
        &self,
        groups: Vec<TaskGroup>,
        after: Option<PageCursor>,
        limit: usize,
    ) -> StoreFuture<'_, Vec<IndexedTask>> {
        self.query(move |db| {
            IndexedTask::newest_of(&groups, limit, |group, limit| newest_in_group(db, group, after.as_ref(), limit))
        })
    }

    fn find(&self, agent: Arc<str>, id: Arc<str>) -> StoreFuture<'_, Option<TaskKey>> {
        self.query(move |db| {
            let mut select = db.prepare_cached(
                "SELECT agent, tenant, caller, name FROM scopes CROSS JOIN tasks ON scope = scopes.id
                 WHERE agent = ? AND name = ?",
            )?;
            Ok(select.query_row([agent, id], key_in).optional()?)
        })
    }

    fn conversation<'a>(&'a self, scope: &'a Scope, context_id: &'a str) -> StoreFuture<'a, Option<Conversation>> {
        let scope = scope.clone();
        let context_id = context_id.to_owned();
        self.query(move |db| conversations::find(db, &scope, &context_id))
    }

    fn update_conversation<'a>(
        &'a self,
        scope: &'a Scope,
        context_id: &'a str,
        update: ConversationUpdate,
    ) -> StoreFuture<'a, Option<Json>> {
        let given = (scope.clone(), context_id.to_owned(), update);
        Box::pin(self.writer.write(Urgency::Ordinary, given, |db, (scope, context_id, update)| {
            conversations::update_by_id(db, scope, context_id, update)
        }))
    }

    fn has_context<'a>(&'a self, scope: &'a Scope, context_id: &'a str) -> StoreFuture<'a, bool> {
        let scope = scope.clone();
        let context_id = context_id.to_owned();
        self.query(move |db| conversations::has_context(db, &scope, &context_id))
    }
}

/// A task's place in a list, and its row id.
type Match = (PageCursor, i64);

fn match_in(row: &rusqlite::Row<'_>) -> rusqlite::Result<Match> {
    Ok((PageCursor { updated: row.get(0)?, id: row.get(1)? }, row.get(2)?))
}

pub(super) fn sql_limit(limit: usize) -> i64 {
    i64::try_from(limit).unwrap_or(i64::MAX)
}

fn list(db: &Connection, scope: &Scope, mut query: Query) -> Result<Page, Error> {
    let Some(scope) = find_scope(db, scope)? else { return Ok(Page::default()) };
    let (total, matches) = match &query.context_id {
        Some(context_id) => list_context(db, scope, context_id, &query)?,
        None => list_scope(db, scope, &query)?,
    };
    let artifacts = query.wanted_artifacts();
    query.fit(matches.iter().map(|(_, task)| stored_bytes(db, *task, 0, artifacts)))?;
    query.fill(total, matches, |task| fold(db, task, artifacts))
}

/// How many of a context's tasks match, and one more of them than the page can hold.
fn list_context(db: &Connection, scope: i64, context_id: &str, query: &Query) -> Result<(u64, Vec<Match>), Error> {
    let matching = format!(
        "FROM tasks INDEXED BY tasks_by_context WHERE scope = ?1 AND context = ?2 AND updated >= ?3
         AND (?4 IS NULL OR state = ?4) AND (?5 OR state <> {HIDDEN})"
    );
    let since = query.since_microsecond();
    let state = query.state.map(|state| state as i64);
    let matches_hidden = query.matches_hidden();
    let filters = params![scope, context_id, since, state, matches_hidden];
    let total = if query.counted {
        db.prepare_cached(&format!("SELECT count(*) {matching}"))?.query_row(filters, |row| row.get(0))?
    } else {
        0
    };

    let (updated, name) = PageCursor::upper_bound(query.after.as_ref());
    let limit = sql_limit(query.limit.saturating_add(1));
    let mut select = db.prepare_cached(&format!(
        "SELECT updated, name, id {matching} AND updated <= ?6 AND (updated < ?6 OR name < ?7)
         ORDER BY updated DESC, name DESC LIMIT ?8"
    ))?;
    let matches = select.query_map(&*[filters, params![updated, name, limit]].concat(), match_in)?;
    Ok((total, matches.collect::<Result<_, _>>()?))
}

/// How many of a scope's tasks match, and at least one more of them than the page can hold.
fn list_scope(db: &Connection, scope: i64, query: &Query) -> Result<(u64, Vec<Match>), Error> {
    let mut select_groups = db.prepare_cached("SELECT state, tasks FROM counts WHERE scope = ? AND tasks > 0")?;
    let mut select = db.prepare_cached(
        "SELECT updated, name, id FROM tasks INDEXED BY tasks_by_state
         WHERE state = ? AND scope = ? AND updated >= ? AND (updated, name) < (?, ?)
         ORDER BY updated DESC, name DESC LIMIT ?",
    )?;
    let since = query.since_microsecond();
    let (updated, name) = PageCursor::upper_bound(query.after.as_ref());
    let limit = sql_limit(query.limit.saturating_add(1));
    let mut total = 0;
    let mut matches = Vec::new();
    for group in select_groups.query_map([scope], |row| <(i64, u64)>::try_from(row))? {
        let (state, tasks) = group?;
        if !query.matches_state(state_column::decode(state)) {
            continue;
        }
        if query.counted {
            total += if query.since.is_some() { count_since(db, scope, state, tasks, since)? } else { tasks };
        }
        for found in select.query_map(params![state, scope, since, updated, name, limit], match_in)? {
            matches.push(found?);
        }
    }
    matches.sort_by(|one, other| other.cmp(one));
    Ok((total, matches))
}

/// How many of a group's `tasks` are this new or newer. It counts the older ones if those are few.
fn count_since(db: &Connection, scope: i64, state: i64, tasks: u64, since: i64) -> Result<u64, Error> {
    let group = "FROM tasks INDEXED BY tasks_by_state WHERE state = ? AND scope = ?";
    let count = |sql: String| db.prepare_cached(&sql)?.query_row([state, scope, since], |row| row.get::<_, u64>(0));
    let older = count(format!("SELECT count(*) FROM (SELECT 1 {group} AND updated < ? LIMIT {FEW_TASKS})"))?;
    if older < FEW_TASKS as u64 {
        return Ok(tasks.saturating_sub(older));
    }
    Ok(count(format!("SELECT count(*) {group} AND updated >= ?"))?)
}

/// Up to `limit` of the matching tasks, each with its row id.
fn pauses(db: &Connection, query: &PausedQuery, limit: usize) -> Result<Vec<(IndexedTask, i64)>, Error> {
    let (index, condition) = match query.list() {
        PausedList::All => ("paused_by_time", format_args!("true")),
        PausedList::Agent(_) => ("paused_by_agent", format_args!("agent = ?3")),
        PausedList::Caller(_) => ("paused_by_caller", format_args!("caller = ?4")),
        PausedList::AuthRequired => ("paused_for_auth", format_args!("state = {AUTH_REQUIRED}")),
    };
    let mut select = db.prepare_cached(&format!(
        "SELECT agent, tenant, caller, name, state, updated, (SELECT seq FROM tasks WHERE id = task), task
         FROM paused INDEXED BY {index} WHERE {condition} AND (updated, name) >= (?1, ?2)
           AND (?3 IS NULL OR agent = ?3) AND (?4 IS NULL OR caller = ?4) AND (?5 IS NULL OR state = ?5)
         ORDER BY updated, name LIMIT ?6"
    ))?;
    let (updated, name) = PageCursor::lower_bound(query.from.as_ref());
    let state = query.state.map(|state| state as i64);
    let found =
        select.query_map(params![updated, name, query.agent, query.caller, state, sql_limit(limit)], |row| {
            let state = state_column::decode(row.get(4)?).visible().unwrap_or_default();
            Ok((IndexedTask { key: key_in(row)?, state, updated: row.get(5)?, seq: row.get(6)? }, row.get(7)?))
        })?;
    Ok(found.collect::<Result<_, _>>()?)
}

fn count_by_state(db: &Connection, caller: Option<&str>) -> Result<Vec<(TaskGroup, u64)>, Error> {
    let whose = if caller.is_some() { "caller = ?" } else { "? IS NULL" };
    let mut select = db.prepare_cached(&format!(
        "SELECT agent, tenant, caller, state, tasks FROM scopes CROSS JOIN counts ON scope = scopes.id
         WHERE {whose} AND tasks > 0"
    ))?;
    let mut found = select.query([caller])?;
    let mut groups = Vec::new();
    while let Some(row) = found.next()? {
        if let Some(state) = state_column::decode(row.get(3)?).visible() {
            groups.push((TaskGroup { scope: scope_in(row)?, state }, row.get(4)?));
        }
    }
    Ok(groups)
}

fn newest_in_group(
    db: &Connection,
    TaskGroup { scope, state }: &TaskGroup,
    after: Option<&PageCursor>,
    limit: usize,
) -> Result<Vec<IndexedTask>, Error> {
    let mut select = db.prepare_cached(
        "SELECT name, updated, seq FROM tasks INDEXED BY tasks_by_state
         WHERE state = ? AND scope = (SELECT id FROM scopes WHERE agent = ? AND tenant = ? AND caller = ?)
         AND (updated, name) < (?, ?) ORDER BY updated DESC, name DESC",
    )?;
    let (updated, name) = PageCursor::upper_bound(after);
    let found =
        select.query_map(params![*state as i64, scope.agent, scope.tenant, scope.caller, updated, name], |row| {
            let key = scope.task(row.get::<_, Arc<str>>(0)?);
            Ok(IndexedTask { key, state: *state, updated: row.get(1)?, seq: row.get(2)? })
        })?;
    Ok(found.take(limit).collect::<Result<_, _>>()?)
}
