//! The SQL for an audit. The store and the ledger have the same table.

use rusqlite::Connection;

use crate::{AuditEntry, Error};

pub(crate) fn record(db: &Connection, entry: &AuditEntry) -> Result<(), Error> {
    Ok(db.prepare_cached("INSERT INTO audit (json) VALUES (?)")?.execute([serde_json::to_string(entry)?]).map(drop)?)
}

pub(crate) fn newest(db: &Connection, before: Option<u64>, limit: usize) -> Result<Vec<AuditEntry>, Error> {
    let bounds = [before.unwrap_or(u64::MAX), limit as u64].map(|bound| i64::try_from(bound).unwrap_or(i64::MAX));
    let mut select = db.prepare_cached("SELECT seq, json FROM audit WHERE seq < ? ORDER BY seq DESC LIMIT ?")?;
    let read = |row: &rusqlite::Row<'_>| {
        Ok(AuditEntry { seq: row.get(0)?, ..serde_json::from_str(&row.get::<_, String>(1)?)? })
    };
    select.query_and_then(bounds, read)?.collect()
}
