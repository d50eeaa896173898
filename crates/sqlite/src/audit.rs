//! The SQL for an audit. A server's store and a caller's ledger have the same table.

use a2ax_proto::approval::AuditEntry;
use rusqlite::{Connection, Error, Result, Row, types::Type};

/// Adds an entry under the next number.
pub fn record(db: &Connection, entry: &AuditEntry) -> Result<()> {
    let json = serde_json::to_string(entry).map_err(|error| Error::ToSqlConversionFailure(error.into()))?;
    db.prepare_cached("INSERT INTO audit (json) VALUES (?)")?.execute([json])?;
    Ok(())
}

/// Up to `limit` entries, newest first, from those numbered below `before`.
pub fn newest(db: &Connection, before: Option<u64>, limit: usize) -> Result<Vec<AuditEntry>> {
    let before = i64::try_from(before.unwrap_or(u64::MAX)).unwrap_or(i64::MAX);
    let limit = i64::try_from(limit).unwrap_or(i64::MAX);
    let mut select = db.prepare_cached("SELECT seq, json FROM audit WHERE seq < ? ORDER BY seq DESC LIMIT ?")?;
    select.query_map([before, limit], read)?.collect()
}

fn read(row: &Row<'_>) -> Result<AuditEntry> {
    let json: String = row.get(1)?;
    let entry =
        serde_json::from_str(&json).map_err(|error| Error::FromSqlConversionFailure(1, Type::Text, error.into()))?;
    Ok(AuditEntry { seq: row.get(0)?, ..entry })
}
