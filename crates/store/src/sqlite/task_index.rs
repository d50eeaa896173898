//! [`TaskIndex`] in SQLite.

use std::{fmt, sync::Arc};

use a2ax_proto::TaskState;
use rusqlite::{Connection, OptionalExtension, params};

use super::{
    Sqlite,
    task_log::fold,
    task_row::{find_scope, key_in, scope_in},
};
use crate::{
    Error, IndexedTask, Page, PageCursor, PausedPage, PausedQuery, Query, Scope, StoreFuture, TaskGroup, TaskIndex,
    TaskKey,
    state_column::{self, AUTH_REQUIRED, COMPLETED, HIDDEN, INPUT_REQUIRED},
};

impl TaskIndex for Sqlite {
    fn list<'a>(&'a self, scope: &'a Scope, query: Query) -> StoreFuture<'a, Page> {
        let scope = scope.clone();
        self.query(move |db| list(db, &scope, &query))
    }

    fn paused(&self, query: PausedQuery) -> StoreFuture<'_, PausedPage> {
        self.query(move |db| paused(db, &query))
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
        self.query(move |db| list_summaries(db, groups, after.as_ref(), limit))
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
}

/// An index of the table `tasks`. It displays as its name and a `WHERE` with the condition of the
/// index, which a query must repeat if SQLite is to use a partial index.
#[derive(Clone, Copy)]
enum SqlIndex {
    Context,
    Time,
    /// Leaves out completed tasks.
    State,
}

impl fmt::Display for SqlIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Context => f.write_str("tasks_by_context WHERE true"),
            Self::Time => f.write_str("tasks_by_time WHERE true"),
            Self::State => write!(f, "tasks_by_state WHERE state <> {COMPLETED}"),
        }
    }
}

fn sql_limit(limit: usize) -> i64 {
    i64::try_from(limit).unwrap_or(i64::MAX)
}

fn list(db: &Connection, scope: &Scope, query: &Query) -> Result<Page, Error> {
    let Some(scope) = find_scope(db, scope)? else { return Ok(Page::default()) };
    let (index, filter) = match (&query.context_id, query.state) {
        (Some(_), _) => (SqlIndex::Context, "context = ?3 AND (?4 IS NULL OR state = ?4)"),
        (None, None | Some(TaskState::Completed)) => (SqlIndex::Time, "(?4 IS NULL OR state = ?4)"),
        (None, Some(_)) => (SqlIndex::State, "state = ?4"),
    };
    let matching = format!(
        "FROM tasks INDEXED BY {index} AND scope = ?1 AND updated >= ?2 AND {filter} AND (?5 OR state <> {HIDDEN})"
    );
    let since = query.since_microsecond();
    let state = query.state.map(|state| state as i64);
    let matches_hidden = query.matches_hidden();
    let filters = params![scope, since, query.context_id, state, matches_hidden];
    let total = if query.counted {
        db.prepare_cached(&format!("SELECT count(*) {matching}"))?.query_row(filters, |row| row.get(0))?
    } else {
        0
    };

    let (updated, name) = PageCursor::upper_bound(query.after.as_ref());
    let limit = sql_limit(query.limit.saturating_add(1));
    let mut select = db.prepare_cached(&format!(
        "SELECT updated, name, id {matching} AND (updated, name) < (?6, ?7) ORDER BY updated DESC, name DESC LIMIT ?8"
    ))?;
    let matches = select.query_map(&*[filters, params![updated, name, limit]].concat(), |row| {
        Ok((PageCursor { updated: row.get(0)?, id: row.get(1)? }, row.get(2)?))
    })?;
    query.fill(total, matches.collect::<Result<Vec<_>, _>>()?, |task| fold(db, task, query.wanted_artifacts()))
}

fn paused(db: &Connection, query: &PausedQuery) -> Result<PausedPage, Error> {
    let mut select = db.prepare_cached(&format!(
        "SELECT agent, tenant, caller, name, tasks.id, updated
         FROM tasks INDEXED BY tasks_paused CROSS JOIN scopes ON scopes.id = scope
         WHERE state IN ({INPUT_REQUIRED}, {AUTH_REQUIRED}) AND (updated, name) >= (?1, ?2)
           AND (?3 IS NULL OR agent = ?3) AND (?4 IS NULL OR caller = ?4)
         ORDER BY updated, name LIMIT ?5"
    ))?;
    let (updated, name) = PageCursor::lower_bound(query.from.as_ref());
    let given = params![updated, name, query.agent, query.caller, sql_limit(query.limit.saturating_add(1))];
    let matches = select.query_map(given, |row| Ok((row.get(5)?, key_in(row)?, row.get(4)?)))?;
    query.fill(matches.collect::<Result<Vec<_>, _>>()?, |task| fold(db, task, query.wanted_artifacts()).map(Some))
}

fn count_by_state(db: &Connection, caller: Option<&str>) -> Result<Vec<(TaskGroup, u64)>, Error> {
    let mut select_scopes = db.prepare_cached(
        "SELECT agent, tenant, caller, id, (SELECT count(*) FROM tasks WHERE scope = scopes.id)
         FROM scopes WHERE ?1 IS NULL OR caller = ?1",
    )?;
    let index = SqlIndex::State;
    let mut count_in_state =
        db.prepare_cached(&format!("SELECT count(*) FROM tasks INDEXED BY {index} AND state = ? AND scope = ?"))?;
    let mut groups = Vec::new();
    let mut scopes = select_scopes.query([caller])?;
    while let Some(row) = scopes.next()? {
        let scope = scope_in(row)?;
        let scope_id: i64 = row.get(3)?;
        let mut count = |state: i64| count_in_state.query_row([state, scope_id], |row| row.get::<_, u64>(0));
        // No index counts the completed tasks, so their number is what the others leave of the total.
        let mut completed = row.get::<_, u64>(4)? - count(HIDDEN)?;
        for state in (HIDDEN + 1..).map_while(|number| state_column::decode(number).visible()) {
            if state != TaskState::Completed {
                let tasks = count(state as i64)?;
                completed -= tasks;
                groups.push((TaskGroup { scope: scope.clone(), state }, tasks));
            }
        }
        groups.push((TaskGroup { scope, state: TaskState::Completed }, completed));
    }
    groups.retain(|(_, tasks)| *tasks > 0);
    Ok(groups)
}

fn list_summaries(
    db: &Connection,
    groups: Vec<TaskGroup>,
    after: Option<&PageCursor>,
    limit: usize,
) -> Result<Vec<IndexedTask>, Error> {
    let (updated, name) = PageCursor::upper_bound(after);
    let mut tasks: Vec<IndexedTask> = Vec::new();
    for TaskGroup { scope, state } in groups {
        let index = if state == TaskState::Completed { SqlIndex::Time } else { SqlIndex::State };
        let mut select = db.prepare_cached(&format!(
            "SELECT name, updated, seq FROM tasks INDEXED BY {index} AND state = ?
             AND scope = (SELECT id FROM scopes WHERE agent = ? AND tenant = ? AND caller = ?)
             AND updated >= ? AND (updated, name) < (?, ?) ORDER BY updated DESC, name DESC LIMIT ?"
        ))?;
        // Once the page is full, no task older than its oldest can get in.
        let since = match tasks.last() {
            Some(oldest) if tasks.len() == limit => oldest.updated,
            _ => i64::MIN,
        };
        let given =
            params![state as i64, scope.agent, scope.tenant, scope.caller, since, updated, name, sql_limit(limit)];
        let mut found = select.query(given)?;
        while let Some(row) = found.next()? {
            let key = scope.task(row.get::<_, Arc<str>>(0)?);
            tasks.push(IndexedTask { key, state, updated: row.get(1)?, seq: row.get(2)? });
        }
        IndexedTask::keep_newest(&mut tasks, limit);
    }
    Ok(tasks)
}
