//! Brings the `a2ax` schema up to date.

use std::{fmt::Write, time::Duration};

use tokio::time::{Instant, sleep};
use tokio_postgres::{Client, error::SqlState};

use super::error::Redacted;

/// The SQL that leads from each version to the next. Released ones never change.
const MIGRATIONS: &[&str] = &[
    include_str!("001_tasks.sql"),
    include_str!("002_writes.sql"),
    include_str!("003_history.sql"),
    include_str!("004_retention.sql"),
    include_str!("005_queue.sql"),
    include_str!("006_host_webhook.sql"),
    include_str!("007_search.sql"),
];
/// The advisory lock that lets one replica at a time migrate.
const LOCK: i64 = i64::from_be_bytes(*b"a2ax ddl");
/// Running replicas queue behind a migration that waits for a table, as it does during a backup. So it
/// waits only this long at a time, and lets them work in between.
const LOCK_TIMEOUT: &str = "500ms";
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Debug, thiserror::Error)]
pub(super) enum SchemaError {
    #[error("its schema a2ax holds something else; choose another database")]
    Foreign,
    #[error("its schema is version {0} and this a2ax knows up to {known}; upgrade a2ax", known = MIGRATIONS.len())]
    Newer(i64),
    #[error("its tables stayed locked, so its schema cannot be upgraded; start again once no backup is running")]
    Locked,
    #[error(transparent)]
    Database(Redacted),
}

impl From<tokio_postgres::Error> for SchemaError {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Database(Redacted(error))
    }
}

/// Whether the schema is up to date. One that is newer or something else is an error.
pub(super) async fn is_current(db: &Client) -> Result<bool, SchemaError> {
    let sql = "SELECT count(*) > 0, count(*) FILTER (WHERE relname = 'a2ax_migrations') > 0
               FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE nspname = 'a2ax'";
    let found = db.query_typed_one(sql, &[]).await?;
    let has_tables: bool = found.try_get(0)?;
    let has_migrations: bool = found.try_get(1)?;
    if !has_tables {
        return Ok(false);
    }
    if !has_migrations {
        return Err(SchemaError::Foreign);
    }
    let sql = "SELECT coalesce(max(version), 0) FROM a2ax.a2ax_migrations";
    let version: i64 = db.query_typed_one(sql, &[]).await?.try_get(0)?;
    let known = MIGRATIONS.len() as i64;
    if version > known { Err(SchemaError::Newer(version)) } else { Ok(version == known) }
}

/// Applies the missing migrations. Any number of replicas may do this at once. It is one message and
/// one transaction, so a replica that freezes halfway holds no lock.
pub(super) async fn migrate(db: &Client) -> Result<(), SchemaError> {
    if is_current(db).await? {
        return Ok(());
    }
    let mut script = format!(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
         SELECT pg_advisory_xact_lock({LOCK});
         SET LOCAL lock_timeout = '{LOCK_TIMEOUT}';
         DO $step$ BEGIN
         IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'a2ax') THEN CREATE SCHEMA a2ax; END IF;
         CREATE TABLE IF NOT EXISTS a2ax.a2ax_migrations (version bigint PRIMARY KEY, at timestamptz DEFAULT now());"
    );
    for (version, sql) in (1..).zip(MIGRATIONS) {
        let record = format!("INSERT INTO a2ax.a2ax_migrations VALUES ({version}) ON CONFLICT DO NOTHING");
        write!(script, "{record}; IF FOUND THEN EXECUTE $sql${sql}$sql$; END IF;").ok();
    }
    script.push_str("END $step$");
    let began = Instant::now();
    let mut pause = FIRST_PAUSE;
    while began.elapsed() < PATIENCE {
        let Err(error) = db.batch_execute(&script).await else { return Ok(()) };
        if !matches!(error.code(), Some(&SqlState::LOCK_NOT_AVAILABLE | &SqlState::T_R_DEADLOCK_DETECTED)) {
            return Err(error.into());
        }
        if pause == FIRST_PAUSE {
            tracing::warn!("the database's tables are locked, as by a backup; waiting to upgrade its schema");
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
    Err(SchemaError::Locked)
}
