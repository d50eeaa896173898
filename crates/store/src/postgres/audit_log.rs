//! [`AuditLog`] in Postgres.

use a2ax_proto::approval::AuditEntry;
use tokio_postgres::Row;

use super::{Postgres, columns, pool::params};
use crate::{AuditLog, Error, StoreFuture};

impl AuditLog for Postgres {
    fn record(&self, entry: AuditEntry) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            let sql = "INSERT INTO a2ax.audit (json) SELECT $1 FROM a2ax.durably()";
            self.pool.query(sql, params![serde_json::to_vec(&entry)?]).await?;
            Ok(())
        })
    }

    fn audit(&self, before: Option<u64>, limit: usize) -> StoreFuture<'_, Vec<AuditEntry>> {
        Box::pin(async move {
            let sql = "SELECT seq, json FROM a2ax.audit WHERE seq < $1 ORDER BY seq DESC LIMIT $2";
            let before = before.map_or(i64::MAX, columns::signed);
            let rows = self.pool.query(sql, params![before, columns::signed(limit)]).await?;
            rows.iter().map(entry_in).collect()
        })
    }
}

fn entry_in(row: &Row) -> Result<AuditEntry, Error> {
    let entry = serde_json::from_slice(row.try_get("json")?)?;
    Ok(AuditEntry { seq: columns::unsigned(row, "seq")?, ..entry })
}
