//! The SQL that looks across scopes. The table of counts says which scopes there are.

use std::sync::Arc;

use a2ax_proto::TaskState;
use tokio_postgres::Row;

use super::{Postgres, columns, pool::params};
use crate::{Error, IndexedTask, PageCursor, StateCount, StoreFuture, TaskIndex, TaskKey};

fn state_in(row: &Row) -> Result<TaskState, Error> {
    Ok(i32::try_from(row.try_get::<_, i64>("state")?).ok().and_then(TaskState::from_number).unwrap_or_default())
}

impl TaskIndex for Postgres {
    fn count_by_state(&self, caller: Option<Arc<str>>) -> StoreFuture<'_, Vec<(StateCount, u64)>> {
        Box::pin(async move {
            let sql = "SELECT agent, tenant, caller, name, state, tasks FROM (
                           SELECT scope, state, sum(tasks)::bigint AS tasks FROM a2ax.counts
                           WHERE state > 0 GROUP BY scope, state HAVING sum(tasks) > 0
                       ) AS counted, LATERAL (
                           SELECT agent, tenant, caller, name FROM a2ax.tasks
                           WHERE scope = counted.scope ORDER BY updated DESC, name DESC LIMIT 1
                       ) AS named WHERE coalesce(caller = $1, true)";
            let rows = self.pool.query(sql, params![caller.as_deref().map(str::as_bytes)]).await?;
            let group = |row| Ok::<_, Error>(StateCount { scope: columns::task_in(row)?.scope, state: state_in(row)? });
            rows.iter().map(|row| Ok((group(row)?, columns::unsigned(row, "tasks")?))).collect()
        })
    }

    fn list_summaries(
        &self,
        groups: Vec<StateCount>,
        after: Option<PageCursor>,
        limit: usize,
    ) -> StoreFuture<'_, Vec<IndexedTask>> {
        Box::pin(async move {
            let newest = |matching| {
                format!(
                    "(SELECT agent, tenant, caller, name, state, updated, seq FROM a2ax.tasks
                      WHERE {matching} AND (updated, name) < ($3, $4) ORDER BY updated DESC, name DESC LIMIT $5)"
                )
            };
            let sql = format!(
                "SELECT found.* FROM unnest($1, $2) AS asked (whose, wanted), LATERAL ({} UNION ALL {}) AS found
                 ORDER BY updated DESC, name DESC LIMIT $5",
                newest("wanted = 3 AND scope = whose AND state + 0 = 3"),
                newest("wanted <> 3 AND scope || int8send(state) = whose || int8send(wanted) AND state <> 3"),
            );
            let (scopes, states): (Vec<_>, Vec<_>) =
                groups.iter().map(|group| (columns::scope(&group.scope), group.state as i64)).unzip();
            let (updated, name) = after.as_ref().map_or((i64::MAX, ""), |after| (after.updated, &after.id));
            let given = params![scopes, states, updated, name.as_bytes(), columns::signed(limit)];
            let head = |row: &Row| {
                let (updated, seq) = (row.try_get("updated")?, columns::unsigned(row, "seq")?);
                Ok(IndexedTask { key: columns::task_in(row)?, state: state_in(row)?, updated, seq })
            };
            self.pool.query(&sql, given).await?.iter().map(head).collect()
        })
    }

    fn find(&self, agent: Arc<str>, id: Arc<str>) -> StoreFuture<'_, Option<TaskKey>> {
        Box::pin(async move {
            let sql = "SELECT agent, tenant, caller, name FROM a2ax.tasks
                       WHERE scope || name = ANY (array(SELECT DISTINCT scope || $2 FROM a2ax.counts)) AND agent = $1";
            self.pool
                .query(sql, params![agent.as_bytes(), id.as_bytes()])
                .await?
                .first()
                .map(columns::task_in)
                .transpose()
        })
    }
}
