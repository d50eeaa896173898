//! Brings the `a2ax` schema up to date.

use std::fmt::Write;

use tokio_postgres::Client;

use super::pool::described;

/// The SQL that leads from each version to the next. Released ones never change.
const MIGRATIONS: &[&str] = &[include_str!("001_tasks.sql"), include_str!("002_writes.sql")];
const LOCK: i64 = i64::from_be_bytes(*b"a2ax ddl");

/// Whether the schema is up to date. One that is newer or something else is an error.
pub(super) async fn is_current(db: &Client) -> Result<bool, String> {
    let ask = async |sql| db.query_typed_one(sql, &[]).await.map_err(|error| described(&error));
    let found = ask("SELECT count(*) > 0, count(*) FILTER (WHERE relname = 'a2ax_migrations') > 0
                     FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE nspname = 'a2ax'")
    .await?;
    let version: i64 = match (found.get(0), found.get(1)) {
        (false, _) => 0,
        (true, false) => return Err("its schema a2ax holds something else; choose another database".into()),
        (true, true) => ask("SELECT coalesce(max(version), 0) FROM a2ax.a2ax_migrations").await?.get(0),
    };
    match MIGRATIONS.len() as i64 {
        known if version > known => {
            Err(format!("its schema is version {version} and this a2ax knows up to {known}; upgrade a2ax"))
        }
        known => Ok(version == known),
    }
}

/// Any number of servers may do this at once. It is one message and one transaction, so a server
/// that freezes halfway holds nobody up.
pub(super) async fn migrate(db: &Client) -> Result<(), String> {
    if is_current(db).await? {
        return Ok(());
    }
    let mut script = format!(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
         SELECT pg_advisory_xact_lock({LOCK});
         DO $step$ BEGIN
         IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'a2ax') THEN CREATE SCHEMA a2ax; END IF;
         CREATE TABLE IF NOT EXISTS a2ax.a2ax_migrations (version bigint PRIMARY KEY, at timestamptz DEFAULT now());"
    );
    for (version, sql) in (1..).zip(MIGRATIONS) {
        let apply = format!("INSERT INTO a2ax.a2ax_migrations VALUES ({version}) ON CONFLICT DO NOTHING");
        write!(script, "{apply}; IF FOUND THEN EXECUTE $sql${sql}$sql$; END IF;").ok();
    }
    script.push_str("END $step$");
    db.batch_execute(&script).await.map_err(|error| described(&error))
}
