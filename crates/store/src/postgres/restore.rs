//! Checks the database that a copy or a [restore](crate::restore()) is about to write, whatever its schema's version.

use tokio_postgres::{Client, types::Type};

use super::{Address, columns, leases::DEFAULT_LENGTH};
use crate::{Cause, Error, copy::NEVER_OVERWRITTEN};

/// Empties every table but the few that describe the schema and its servers, so a new table needs no line here.
pub(super) const DISCARD_ALL: &str = "
    DO $$ BEGIN
        EXECUTE (SELECT 'TRUNCATE ' || string_agg(format('a2ax.%I', tablename), ', ') FROM pg_tables
                 WHERE schemaname = 'a2ax' AND tablename NOT IN ('a2ax_migrations', 'replicas', 'queue_lock'));
    END $$";

pub(super) async fn must_be_empty(db: &Client, address: &Address) -> Result<(), Error> {
    for table in NEVER_OVERWRITTEN {
        let any_row = format!("SELECT FROM a2ax.{table} LIMIT 1");
        if has_table(db, table).await? && !db.query_typed(&any_row, &[]).await?.is_empty() {
            return Err(Error::NotEmpty(address.to_string()));
        }
    }
    Ok(())
}

/// Fails while any replica's lease lasts.
pub(super) async fn must_be_unused(db: &Client, address: &Address) -> Result<(), Error> {
    let sql = "SELECT FROM a2ax.replicas
               WHERE isfinite(seen) AND seen > clock_timestamp() - $1 * interval '1 second' LIMIT 1";
    let seconds = columns::signed(DEFAULT_LENGTH.as_secs());
    if !has_table(db, "replicas").await? || db.query_typed(sql, &[(&seconds, Type::INT8)]).await?.is_empty() {
        return Ok(());
    }
    let why = format!("a server has used it in the last {seconds} seconds; stop every replica first");
    Err(address.cannot_use(Cause::new(why)))
}

async fn has_table(db: &Client, table: &str) -> Result<bool, Error> {
    let sql = "SELECT FROM pg_tables WHERE schemaname = 'a2ax' AND tablename = $1";
    Ok(!db.query_typed(sql, &[(&table, Type::TEXT)]).await?.is_empty())
}
