//! [`AuditLog`] in SQLite.

use a2ax_proto::approval::AuditEntry;
use a2ax_sqlite::audit;

use super::Sqlite;
use crate::{AuditLog, StoreFuture};

impl AuditLog for Sqlite {
    fn record(&self, entry: AuditEntry) -> StoreFuture<'_, ()> {
        self.write(entry, |db, entry| Ok(audit::record(db, entry)?))
    }

    fn audit(&self, before: Option<u64>, limit: usize) -> StoreFuture<'_, Vec<AuditEntry>> {
        self.query(move |db| Ok(audit::newest(db, before, limit)?))
    }
}
