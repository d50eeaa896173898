//! A ledger in a SQLite file.

use std::{path::PathBuf, sync::Arc};

use a2ax_proto::{TaskState, Timestamp};
use a2ax_sqlite::{Schema, audit, begin_write};
use rusqlite::{Connection, OptionalExtension, Params, Row, params, params_from_iter};
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::Mutex;

use super::{LOCATORS_KEPT, Ledger, LedgerError, LedgerFuture, SentFilter, SentTask, Swap};
use crate::{Approval, AuditEntry};

const SCHEMA: Schema = Schema {
    application_id: i32::from_be_bytes(*b"a2aL"),
    migrations: &[
        include_str!("001_ledger.sql"),
        include_str!("002_locators.sql"),
        include_str!("003_unfinished_by_agent.sql"),
    ],
};

/// A ledger in a private file, which any number of processes may use at once. It keeps everything
/// but old locators, until it is [pruned](Self::prune).
pub struct SqliteLedger(Arc<Mutex<Connection>>);

impl SqliteLedger {
    /// Opens the file, making it and its folder if need be.
    ///
    /// # Errors
    ///
    /// [`LedgerError::Open`] if the file cannot be opened, is not a ledger, or is from a newer version.
    pub async fn open(path: impl Into<PathBuf>) -> Result<Self, LedgerError> {
        let path = path.into();
        let open = move || SCHEMA.open(&path).map_err(|error| LedgerError::Open(Arc::new(error)));
        let db = blocking(open).await?;
        Ok(Self(Arc::new(Mutex::new(db))))
    }

    /// Runs `work` on a blocking thread. The lock is taken first, so that waiting callers hold no thread.
    pub(super) fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, LedgerError> + Send + 'static,
    ) -> LedgerFuture<'_, T> {
        Box::pin(async {
            let mut db = self.0.clone().lock_owned().await;
            blocking(move || work(&mut db)).await
        })
    }

    /// Runs `work` in a transaction, and commits that.
    pub(super) fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, LedgerError> + Send + 'static,
    ) -> LedgerFuture<'_, T> {
        self.with(move |db| {
            let transaction = begin_write(db)?;
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok(result)
        })
    }

    fn execute(&self, sql: &'static str, values: impl Params + Send + 'static) -> LedgerFuture<'_, ()> {
        self.write(move |db| Ok(db.prepare_cached(sql)?.execute(values).map(drop)?))
    }

    fn approvals(&self, sql: &'static str, values: Vec<String>) -> LedgerFuture<'_, Vec<Approval>> {
        self.with(move |db| db.prepare_cached(sql)?.query_and_then(params_from_iter(values), from_json)?.collect())
    }
}

impl From<rusqlite::Error> for LedgerError {
    fn from(error: rusqlite::Error) -> Self {
        Self::failed(error)
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, LedgerError> + Send + 'static,
) -> Result<T, LedgerError> {
    tokio::task::spawn_blocking(work).await.map_err(LedgerError::failed)?
}

fn to_json(value: &impl Serialize) -> Result<String, LedgerError> {
    serde_json::to_string(value).map_err(LedgerError::failed)
}

fn from_json<T: DeserializeOwned>(row: &Row<'_>) -> Result<T, LedgerError> {
    serde_json::from_str(&row.get::<_, String>("json")?).map_err(LedgerError::failed)
}

fn sent_task(row: &Row<'_>) -> rusqlite::Result<SentTask> {
    Ok(SentTask {
        agent: row.get(0)?,
        id: row.get(1)?,
        context_id: row.get(2)?,
        state: TaskState::from_number(row.get(3)?).unwrap_or_default(),
        preview: row.get(4)?,
        sent_at: Timestamp::from_microsecond(row.get(5)?).unwrap_or_default(),
    })
}

/// The query for a filter's agent, prefix and limit, as `?1` to `?3`.
///
/// It names its index. Left to itself, SQLite takes one that spares it a sort, and may then read all of an agent's tasks.
fn sent_query(filter: &SentFilter) -> String {
    let index = match (&filter.id_prefix, &filter.agent, filter.unfinished) {
        (Some(_), _, _) => "INDEXED BY sqlite_autoindex_sent_1",
        (None, Some(_), true) => "INDEXED BY sent_unfinished_by_agent",
        (None, Some(_), false) => "INDEXED BY sent_by_agent",
        (None, None, true) => "INDEXED BY sent_unfinished",
        (None, None, false) => "",
    };
    let mut sql = format!("SELECT agent, id, context_id, state, preview, sent_at FROM sent {index} WHERE 1");
    if filter.agent.is_some() {
        sql += " AND agent = ?1";
    }
    if filter.id_prefix.is_some() {
        // 1114111 is the last code point, so this range holds the ids with that prefix.
        sql += " AND id >= ?2 AND id < ?2 || char(1114111)";
    }
    if filter.unfinished {
        sql += " AND NOT finished";
    }
    sql + " ORDER BY number DESC LIMIT ?3"
}

impl Ledger for SqliteLedger {
    fn record(&self, entry: AuditEntry) -> LedgerFuture<'_, ()> {
        self.write(move |db| Ok(audit::record(db, &entry)?))
    }

    fn audit(&self, before: Option<u64>, limit: usize) -> LedgerFuture<'_, Vec<AuditEntry>> {
        self.with(move |db| Ok(audit::newest(db, before, limit)?))
    }

    fn remember(&self, task: SentTask) -> LedgerFuture<'_, ()> {
        let SentTask { agent, id, context_id, state, preview, sent_at } = task;
        self.execute(
            "INSERT OR REPLACE INTO sent (agent, id, context_id, state, finished, preview, sent_at) VALUES (?, ?, ?, ?, ?, ?, ?)",
            (agent, id, context_id, state as i32, state.is_terminal(), preview, sent_at.as_microsecond()),
        )
    }

    fn update<'a>(&'a self, agent: &'a str, task_id: &'a str, state: TaskState) -> LedgerFuture<'a, ()> {
        self.execute(
            "UPDATE sent SET state = ?3, finished = ?4 WHERE agent = ?1 AND id = ?2 AND state != ?3 AND NOT finished",
            (agent.to_owned(), task_id.to_owned(), state as i32, state.is_terminal()),
        )
    }

    fn forget<'a>(&'a self, agent: &'a str, task_id: &'a str) -> LedgerFuture<'a, ()> {
        self.execute("DELETE FROM sent WHERE agent = ? AND id = ?", (agent.to_owned(), task_id.to_owned()))
    }

    fn sent(&self, filter: SentFilter) -> LedgerFuture<'_, Vec<SentTask>> {
        self.with(move |db| {
            // To SQLite, a negative limit is none.
            let limit = filter.limit.and_then(|limit| i64::try_from(limit).ok()).unwrap_or(-1);
            let mut query = db.prepare_cached(&sent_query(&filter))?;
            let rows = query.query_map(params![filter.agent, filter.id_prefix, limit], sent_task)?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    fn approval_of<'a>(&'a self, agent: &'a str, task_id: &'a str) -> LedgerFuture<'a, Option<Approval>> {
        let found = self.approvals(
            "SELECT json FROM approvals WHERE agent = ? AND task_id = ?",
            vec![agent.into(), task_id.into()],
        );
        Box::pin(async { Ok(found.await?.pop()) })
    }

    fn approval<'a>(&'a self, id: &'a str) -> LedgerFuture<'a, Option<Approval>> {
        let found = self.approvals("SELECT json FROM approvals WHERE id = ?", vec![id.into()]);
        Box::pin(async { Ok(found.await?.pop()) })
    }

    fn open_approvals(&self) -> LedgerFuture<'_, Vec<Approval>> {
        self.approvals("SELECT json FROM approvals WHERE opened IS NOT NULL ORDER BY opened, id", Vec::new())
    }

    fn locator<'a>(&'a self, agent: &'a str, key: &'a str) -> LedgerFuture<'a, Option<String>> {
        let values = [agent.to_owned(), key.to_owned()];
        self.with(move |db| {
            let mut query = db.prepare_cached("SELECT json FROM locators WHERE agent = ? AND key = ?")?;
            Ok(query.query_row(values, |row| row.get(0)).optional()?)
        })
    }

    fn keep_locator<'a>(&'a self, agent: &'a str, keys: &'a [String], json: &'a str) -> LedgerFuture<'a, ()> {
        let agent = agent.to_owned();
        let keys = keys.to_vec();
        let json = json.to_owned();
        self.with(move |db| {
            let transaction = begin_write(db)?;
            for key in &keys {
                let insertion = "INSERT OR REPLACE INTO locators (agent, key, json) VALUES (?, ?, ?)";
                transaction.prepare_cached(insertion)?.execute([&agent, key, &json])?;
            }
            let removal = "DELETE FROM locators WHERE number <= (SELECT max(number) FROM locators) - ?";
            transaction.execute(removal, [LOCATORS_KEPT])?;
            Ok(transaction.commit()?)
        })
    }

    fn swap(&self, Swap { agent, task_id, expected, next, audit }: Swap) -> LedgerFuture<'_, bool> {
        self.with(move |db| {
            let transaction = begin_write(db)?;
            // The row is deleted to read it. If it is not the expected one, the transaction rolls back.
            let removal = "DELETE FROM approvals WHERE agent = ? AND task_id = ? RETURNING id, revision";
            if transaction.query_row(removal, [&agent, &task_id], |row| row.try_into()).optional()? != expected {
                return Ok(false);
            }
            if let Some(next) = next {
                let opened = next.state.is_open().then(|| next.created_at.as_microsecond());
                let insertion =
                    "INSERT INTO approvals (agent, task_id, id, revision, opened, json) VALUES (?, ?, ?, ?, ?, ?)";
                transaction
                    .execute(insertion, params![agent, task_id, next.id, next.revision, opened, to_json(&next)?])?;
            }
            for entry in &audit {
                audit::record(&transaction, entry)?;
            }
            transaction.commit()?;
            Ok(true)
        })
    }
}

#[cfg(test)]
mod tests {
    use rusqlite::StatementStatus;

    use super::*;

    /// SQLite's own count of its steps for each lookup, among so many finished tasks and unfinished ones of another agent.
    fn steps_among(tasks: u32) -> Vec<i32> {
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch(&SCHEMA.migrations.concat()).unwrap();
        let fill = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?)
            INSERT INTO sent SELECT n, iif(n % 2, 'a', 'b'), n || '.', '', 0, n % 2 AND n > 1, '', 0 FROM numbers";
        db.execute(fill, [tasks]).unwrap();
        let of_a = SentFilter { agent: Some("a".into()), limit: Some(5), ..SentFilter::default() };
        let filters = [
            SentFilter { unfinished: true, ..of_a.clone() },
            SentFilter { id_prefix: Some("7.".into()), ..of_a.clone() },
            SentFilter { id_prefix: Some("7.".into()), agent: None, ..of_a.clone() },
            SentFilter { unfinished: true, agent: None, ..of_a.clone() },
            of_a,
        ];
        let steps = |filter: SentFilter| {
            let mut query = db.prepare(&sent_query(&filter)).unwrap();
            assert!(query.query_map(params![filter.agent, filter.id_prefix, 5], sent_task).unwrap().count() > 0);
            query.get_status(StatementStatus::VmStep)
        };
        filters.into_iter().map(steps).collect()
    }

    #[test]
    fn a_lookup_takes_the_same_steps_in_a_large_ledger() {
        assert_eq!(steps_among(10_000), steps_among(100));
    }
}
