//! The SQL that looks across scopes.

use std::sync::Arc;

use a2ax_proto::TaskState;
use rusqlite::{OptionalExtension, params};

use super::{Sqlite, task_log::key_in};
use crate::{IndexedTask, PageCursor, Scope, StateCount, StoreFuture, TaskIndex, TaskKey};

impl TaskIndex for Sqlite {
    fn count_by_state(&self, caller: Option<Arc<str>>) -> StoreFuture<'_, Vec<(StateCount, u64)>> {
        self.query(move |db| {
            let mut scopes = db.prepare_cached(
                "SELECT agent, tenant, caller, id, (SELECT count(*) FROM tasks WHERE scope = scopes.id)
                 FROM scopes WHERE ?1 IS NULL OR caller = ?1",
            )?;
            let mut count = db.prepare_cached(
                "SELECT count(*) FROM tasks INDEXED BY tasks_by_state WHERE state = ? AND scope = ? AND state <> 3",
            )?;
            let (mut groups, mut found) = (Vec::new(), scopes.query([caller])?);
            while let Some(row) = found.next()? {
                let text = |column| row.get::<_, Arc<str>>(column);
                let scope = Scope::new(text(0)?, text(1)?, text(2)?);
                let (id, mut rest): (i64, u64) = (row.get(3)?, row.get(4)?);
                // No index counts the completed ones, so they are what the other states leave.
                for state in (0..).map_while(TaskState::from_number).filter(|state| *state != TaskState::Completed) {
                    let tasks: u64 = count.query_row([state as i64, id], |row| row.get(0))?;
                    rest -= tasks;
                    groups.push((StateCount { scope: scope.clone(), state }, tasks));
                }
                groups.push((StateCount { scope, state: TaskState::Completed }, rest));
            }
            groups.retain(|(group, tasks)| *tasks > 0 && group.state != TaskState::Unspecified);
            Ok(groups)
        })
    }

    fn list_summaries(
        &self,
        groups: Vec<StateCount>,
        after: Option<PageCursor>,
        limit: usize,
    ) -> StoreFuture<'_, Vec<IndexedTask>> {
        self.query(move |db| {
            let (updated, name) = after.as_ref().map_or((i64::MAX, ""), |after| (after.updated, &after.id));
            let (mut heads, most) = (Vec::<IndexedTask>::new(), i64::try_from(limit).unwrap_or(i64::MAX));
            for StateCount { scope, state } in groups {
                let index = match state {
                    TaskState::Completed => "tasks_by_time WHERE",
                    _ => "tasks_by_state WHERE state <> 3 AND",
                };
                let mut select = db.prepare_cached(&format!(
                    "SELECT name, updated, seq FROM tasks INDEXED BY {index} state = ?
                     AND scope = (SELECT id FROM scopes WHERE agent = ? AND tenant = ? AND caller = ?)
                     AND updated >= ? AND (updated, name) < (?, ?) ORDER BY updated DESC, name DESC LIMIT ?"
                ))?;
                let floor = heads.last().filter(|_| heads.len() == limit).map_or(i64::MIN, |oldest| oldest.updated);
                let given = params![state as i32, scope.agent, scope.tenant, scope.caller, floor, updated, name, most];
                let found = select.query_map(given, |row| {
                    Ok(IndexedTask {
                        key: scope.task(row.get::<_, Arc<str>>(0)?),
                        state,
                        updated: row.get(1)?,
                        seq: row.get(2)?,
                    })
                })?;
                heads.extend(found.collect::<Result<Vec<_>, _>>()?);
                IndexedTask::keep_newest(&mut heads, limit);
            }
            Ok(heads)
        })
    }

    fn find(&self, agent: Arc<str>, id: Arc<str>) -> StoreFuture<'_, Option<TaskKey>> {
        self.query(move |db| {
            let mut find = db.prepare_cached(
                "SELECT agent, tenant, caller, name FROM scopes CROSS JOIN tasks ON scope = scopes.id
                 WHERE agent = ? AND name = ?",
            )?;
            Ok(find.query_row([agent, id], key_in).optional()?)
        })
    }
}
