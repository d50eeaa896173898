use std::{path::PathBuf, sync::Arc};

use a2ax_proto::{TaskState, Timestamp};
use a2ax_sqlite::{Schema, audit};
use rusqlite::{Connection, OptionalExtension, Params, Row, TransactionBehavior, params, params_from_iter};
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::Mutex;

use super::{LOCATORS_KEPT, Ledger, LedgerError, LedgerFuture, SentFilter, SentTask, Swap};
use crate::{Approval, AuditEntry};

const SCHEMA: Schema = Schema {
    application_id: i32::from_be_bytes(*b"a2aL"),
    migrations: &[include_str!("001_ledger.sql"), include_str!("002_locators.sql")],
};

/// A ledger in a private file, which any number of processes may use at once. It keeps everything
/// but old locators.
pub struct SqliteLedger(Arc<Mutex<Connection>>);

impl SqliteLedger {
    /// Opens the file, making it and its folder if need be.
    pub async fn open(path: impl Into<PathBuf>) -> Result<Self, LedgerError> {
        let path = path.into();
        let open = move || SCHEMA.open(&path).map_err(|error| LedgerError::Open(Arc::new(error)));
        let db = blocking(open).await?;
        Ok(Self(Arc::new(Mutex::new(db))))
    }

    /// Callers queue here rather than each on a thread of their own.
    fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, LedgerError> + Send + 'static,
    ) -> LedgerFuture<'_, T> {
        Box::pin(async {
            let mut db = self.0.clone().lock_owned().await;
            blocking(move || work(&mut db)).await
        })
    }

    fn execute(&self, sql: &'static str, values: impl Params + Send + 'static) -> LedgerFuture<'_, ()> {
        self.with(move |db| Ok(db.prepare_cached(sql)?.execute(values).map(drop)?))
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
    let (agent, id, context_id, state, preview, sent_at) = row.try_into()?;
    let (state, sent_at) =
        (TaskState::from_number(state).unwrap_or_default(), Timestamp::from_microsecond(sent_at).unwrap_or_default());
    Ok(SentTask { agent, id, context_id, state, preview, sent_at })
}

impl Ledger for SqliteLedger {
    fn record(&self, entry: AuditEntry) -> LedgerFuture<'_, ()> {
        self.with(move |db| Ok(audit::record(db, &entry)?))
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
            // Only the conditions that apply are written, so that each can use its index.
            let conditions = [
                (filter.agent.is_some(), " AND agent = ?1"),
                (filter.id_prefix.is_some(), " AND id >= ?2 AND id < ?2 || char(1114111)"),
                (filter.unfinished, " AND NOT finished"),
            ];
            let conditions: String = conditions.into_iter().filter_map(|(applies, sql)| applies.then_some(sql)).collect();
            let sql = format!("SELECT agent, id, context_id, state, preview, sent_at FROM sent WHERE 1{conditions} ORDER BY number DESC LIMIT ?3");
            let limit = filter.limit.and_then(|limit| i64::try_from(limit).ok()).unwrap_or(-1);
            Ok(db.prepare_cached(&sql)?.query_map(params![filter.agent, filter.id_prefix, limit], sent_task)?.collect::<Result<_, _>>()?)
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
        let (agent, keys, json) = (agent.to_owned(), keys.to_vec(), json.to_owned());
        self.with(move |db| {
            let change = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for key in &keys {
                let insertion = "INSERT OR REPLACE INTO locators (agent, key, json) VALUES (?, ?, ?)";
                change.prepare_cached(insertion)?.execute([&agent, key, &json])?;
            }
            let removal = "DELETE FROM locators WHERE number <= (SELECT max(number) FROM locators) - ?";
            change.execute(removal, [LOCATORS_KEPT])?;
            Ok(change.commit()?)
        })
    }

    fn swap(&self, Swap { agent, task_id, expected, next, audit }: Swap) -> LedgerFuture<'_, bool> {
        self.with(move |db| {
            let change = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let removal = "DELETE FROM approvals WHERE agent = ? AND task_id = ? RETURNING id, revision";
            if change.query_row(removal, [&agent, &task_id], |row| row.try_into()).optional()? != expected {
                return Ok(false);
            }
            if let Some(next) = next {
                let opened = next.state.is_open().then(|| next.created_at.as_microsecond());
                let insertion =
                    "INSERT INTO approvals (agent, task_id, id, revision, opened, json) VALUES (?, ?, ?, ?, ?, ?)";
                change.execute(insertion, params![agent, task_id, next.id, next.revision, opened, to_json(&next)?])?;
            }
            audit.iter().try_for_each(|entry| audit::record(&change, entry))?;
            change.commit()?;
            Ok(true)
        })
    }
}
