//! [`Queue`] in Postgres. The function `a2ax.take_place` and a trigger on the lease make all its changes.

use std::sync::Arc;

use a2ax_proto::Timestamp;
use tokio_postgres::Row;

use super::{Postgres, columns, pool::params};
use crate::{
    Backlog, Depth, Depths, Error, FrontQuery, Line, Priority, Queue, Standing, StoreFuture, TaskKey, Waiting,
    queue::time_of,
};

/// The holder of a task that waits in the queue.
pub(super) const QUEUED: i64 = -1;

impl Queue for Postgres {
    fn backlogs(&self) -> StoreFuture<'_, Vec<Backlog>> {
        Box::pin(async {
            let rows = self.pool.query("SELECT * FROM a2ax.backlogs()", params![]).await?;
            rows.iter().map(backlog_in).collect()
        })
    }

    fn depths(&self, agent: Arc<str>, line: Line) -> StoreFuture<'_, Depths> {
        Box::pin(async move {
            let sql = "SELECT false AS of_line, tasks, bytes FROM a2ax.queue_agents WHERE agent = $1
                       UNION ALL SELECT true, tasks, bytes FROM a2ax.queue_lines WHERE agent = $1 AND line = $2";
            let mut depths = Depths::default();
            for row in self.pool.query(sql, params![agent.as_bytes(), line.0]).await? {
                let depth = if row.try_get("of_line")? { &mut depths.line } else { &mut depths.agent };
                *depth = depth_in(&row)?;
            }
            Ok(depths)
        })
    }

    fn fronts(&self, query: FrontQuery) -> StoreFuture<'_, Vec<Waiting>> {
        Box::pin(async move {
            let sql = "SELECT * FROM a2ax.queue_fronts(
                           _agent => $1, _priority => $2, _after => $3, _except => $4, _now => $5, _limit => $6
                       )";
            let except: Vec<i64> = query.except.iter().map(|line| line.0).collect();
            let now = query.now.as_microsecond();
            let limit = columns::signed(query.limit);
            let given = params![query.agent.as_bytes(), query.priority as i64, query.after.0, except, now, limit];
            let rows = self.pool.query(sql, given).await?;
            rows.iter().map(waiting_in).collect()
        })
    }

    fn standing<'a>(&'a self, task: &'a TaskKey) -> StoreFuture<'a, Option<Standing>> {
        Box::pin(async move {
            let sql = "SELECT behind, since IS NOT NULL AS waiting, ticket FROM a2ax.queue
                       WHERE task = (SELECT id FROM a2ax.tasks WHERE scope || name = $1)";
            let rows = self.pool.query(sql, params![columns::task_key(task)]).await?;
            let Some(row) = rows.first() else { return Ok(None) };
            Ok(Some(Standing {
                is_behind: row.try_get("behind")?,
                is_waiting: row.try_get("waiting")?,
                ticket: row.try_get("ticket")?,
            }))
        })
    }

    fn attend(&self, agents: Vec<Arc<str>>, now: Timestamp) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            let names: Vec<&[u8]> = agents.iter().map(|agent| agent.as_bytes()).collect();
            let sql = "SELECT a2ax.attend(_agents => $1, _now => $2)";
            self.pool.query(sql, params![names, now.as_microsecond()]).await?;
            Ok(())
        })
    }
}

fn depth_in(row: &Row) -> Result<Depth, Error> {
    Ok(Depth { tasks: columns::unsigned(row, "tasks")?, bytes: columns::unsigned(row, "bytes")? })
}

fn backlog_in(row: &Row) -> Result<Backlog, Error> {
    Ok(Backlog {
        agent: columns::text(row, "agent")?,
        depth: depth_in(row)?,
        oldest: time_of(row.try_get("oldest")?),
        first_priority: row.try_get::<_, Option<i64>>("first_priority")?.map(Priority::from_stored),
        attended: row.try_get("attended")?,
    })
}

fn waiting_in(row: &Row) -> Result<Waiting, Error> {
    Ok(Waiting {
        task: columns::task_in(row)?,
        seq: columns::unsigned(row, "seq")?,
        line: Line(row.try_get("line")?),
        bytes: columns::unsigned(row, "bytes")?,
        since: time_of(row.try_get("since")?),
    })
}
