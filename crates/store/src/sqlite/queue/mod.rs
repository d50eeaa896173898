//! [`Queue`] in SQLite.
//!
//! `place.rs` writes it. The queries repeat the conditions of the partial indexes that they use.

mod place;

use std::sync::Arc;

use a2ax_proto::Timestamp;
use rusqlite::{Connection, OptionalExtension, Row, params};

pub(super) use self::place::follow;
use super::{
    Sqlite,
    task_row::{TaskRow, key_in},
};
use crate::{
    Backlog, Depth, Depths, Error, FrontQuery, Line, Priority, Queue, Standing, StoreFuture, TaskKey, Waiting,
    queue::time_of,
};

impl Queue for Sqlite {
    fn backlogs(&self) -> StoreFuture<'_, Vec<Backlog>> {
        self.query(backlogs)
    }

    fn depths(&self, agent: Arc<str>, line: Line) -> StoreFuture<'_, Depths> {
        self.query(move |db| {
            let mut of_agent = db.prepare_cached("SELECT tasks, bytes FROM queue_agents WHERE agent = ?")?;
            let mut of_line = db.prepare_cached("SELECT tasks, bytes FROM queue_lines WHERE agent = ? AND line = ?")?;
            Ok(Depths {
                agent: of_agent.query_row(params![agent], depth_in).optional()?.unwrap_or_default(),
                line: of_line.query_row(params![agent, line.0], depth_in).optional()?.unwrap_or_default(),
            })
        })
    }

    fn fronts(&self, query: FrontQuery) -> StoreFuture<'_, Vec<Waiting>> {
        self.query(move |db| fronts(db, &query))
    }

    fn standing<'a>(&'a self, task: &'a TaskKey) -> StoreFuture<'a, Option<Standing>> {
        let task = task.clone();
        self.query(move |db| {
            let Some(task) = TaskRow::find(db, &task)? else { return Ok(None) };
            let mut select = db.prepare_cached("SELECT behind, since IS NOT NULL, ticket FROM queue WHERE task = ?")?;
            let found = select.query_row([task.id], |row| {
                Ok(Standing { is_behind: row.get(0)?, is_waiting: row.get(1)?, ticket: row.get(2)? })
            });
            Ok(found.optional()?)
        })
    }

    fn attend(&self, agents: Vec<Arc<str>>, now: Timestamp) -> StoreFuture<'_, ()> {
        self.write((agents, now), |db, (agents, now)| {
            let mut update =
                db.prepare_cached("UPDATE queue_agents SET attended = max(?, attended + 1) WHERE agent = ?")?;
            for agent in agents {
                update.execute(params![now.as_microsecond(), agent])?;
            }
            Ok(())
        })
    }
}

fn backlogs(db: &Connection) -> Result<Vec<Backlog>, Error> {
    let mut select = db.prepare_cached(
        "SELECT tasks, bytes, agent, attended,
             (SELECT min(since) FROM queue INDEXED BY queue_by_age WHERE agent = known.agent AND since IS NOT NULL),
             (SELECT min(priority) FROM queue INDEXED BY queue_fronts
              WHERE agent = known.agent AND since IS NOT NULL AND behind = 0)
         FROM queue_agents AS known",
    )?;
    let found = select.query_map([], |row| {
        Ok(Backlog {
            depth: depth_in(row)?,
            agent: row.get(2)?,
            attended: row.get(3)?,
            oldest: time_of(row.get(4)?),
            first_priority: row.get::<_, Option<i64>>(5)?.map(Priority::from_stored),
        })
    })?;
    Ok(found.collect::<Result<_, _>>()?)
}

fn fronts(db: &Connection, query: &FrontQuery) -> Result<Vec<Waiting>, Error> {
    let mut select_line = db.prepare_cached(
        "SELECT line FROM queue INDEXED BY queue_fronts
         WHERE agent = ? AND priority = ? AND line > ? AND since IS NOT NULL AND behind = 0 ORDER BY line LIMIT 1",
    )?;
    let mut select_tasks = db.prepare_cached(
        "SELECT scopes.agent, tenant, caller, name, seq, queue.bytes, since FROM queue INDEXED BY queue_fronts
         CROSS JOIN tasks ON tasks.id = task CROSS JOIN scopes ON scopes.id = scope
         WHERE queue.agent = ? AND priority = ? AND line = ? AND due <= ? AND since IS NOT NULL AND behind = 0
         ORDER BY due, position LIMIT ?",
    )?;
    let priority = query.priority as i64;
    let next_line = |after: Line| {
        let found = select_line.query_row(params![query.agent, priority, after.0], |row| row.get(0));
        Ok(found.optional()?.map(Line))
    };
    let front = |line: Line| {
        let now = query.now.as_microsecond();
        let found = select_tasks.query_map(params![query.agent, priority, line.0, now, query.limit], |row| {
            let since = time_of(row.get(6)?);
            Ok(Waiting { task: key_in(row)?, seq: row.get(4)?, line, bytes: row.get(5)?, since })
        })?;
        Ok(found.collect::<Result<_, _>>()?)
    };
    query.walk(next_line, front)
}

/// The depth in a result whose first columns are `tasks, bytes`.
fn depth_in(row: &Row<'_>) -> rusqlite::Result<Depth> {
    Ok(Depth { tasks: row.get(0)?, bytes: row.get(1)? })
}
