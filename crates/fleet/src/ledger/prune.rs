//! Removes old, finished work from a SQLite ledger, when its user asks for that.

use a2ax_proto::Timestamp;
use rusqlite::named_params;

use super::{LedgerError, SqliteLedger};

/// How many rows one transaction goes through, so that other processes get their turns.
const BATCH: i64 = 5_000;

/// An agent's newest row stays, because it has the conversation that the next message continues.
const OLD_TASKS: &str = "finished AND sent_at < :before
    AND number < (SELECT max(number) FROM sent AS newer WHERE newer.agent = sent.agent)
    AND NOT EXISTS (SELECT 1 FROM approvals WHERE agent = sent.agent AND task_id = sent.id AND opened IS NOT NULL)";
/// The closed approval of a remembered task stays, because a denial holds by it.
const OLD_APPROVALS: &str = "opened IS NULL AND unixepoch(json ->> 'updatedAt', 'subsec') * 1e6 < :before
    AND NOT EXISTS (SELECT 1 FROM sent WHERE id = approvals.task_id AND agent = approvals.agent)";
const OLD_ENTRIES: &str = "unixepoch(json ->> 'at', 'subsec') * 1e6 < :before
    AND NOT EXISTS (SELECT 1 FROM sent WHERE id = audit.json ->> 'taskId' AND agent = audit.json ->> 'agent')
    AND NOT EXISTS (SELECT 1 FROM approvals WHERE id = audit.json ->> 'approvalId')";

/// What [`SqliteLedger::prune`] has removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pruned {
    /// How many finished tasks.
    pub tasks: usize,
    /// How many entries of the audit.
    pub audit_entries: usize,
}

impl SqliteLedger {
    /// Forgets the finished tasks that were last sent a message before this time, and the older audit entries of
    /// tasks that are no longer remembered. Unfinished tasks, open approvals and each agent's last conversation stay.
    ///
    /// What is removed is overwritten in the file, and its room is used again.
    ///
    /// # Errors
    ///
    /// [`LedgerError::Failed`] if the storage fails. What was removed until then stays removed.
    pub async fn prune(&self, before: Timestamp) -> Result<Pruned, LedgerError> {
        let tasks = self.delete("sent", OLD_TASKS, before).await?;
        self.delete("approvals", OLD_APPROVALS, before).await?;
        let audit_entries = self.delete("audit", OLD_ENTRIES, before).await?;
        // The write-ahead log still has the old pages.
        self.with(|db| Ok(a2ax_sqlite::empty_log(db)?)).await?;
        Ok(Pruned { tasks, audit_entries })
    }

    async fn delete(
        &self,
        table: &'static str,
        condition: &'static str,
        before: Timestamp,
    ) -> Result<usize, LedgerError> {
        let mut deleted = 0;
        let mut after = 0;
        loop {
            let batch = self.write(move |db| {
                let end = format!(
                    "SELECT max(n) FROM (SELECT rowid AS n FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?)"
                );
                let Some(last) = db.query_row(&end, [after, BATCH], |row| row.get::<_, Option<i64>>(0))? else {
                    return Ok(None);
                };
                let deletion = format!("DELETE FROM {table} WHERE rowid > :after AND rowid <= :last AND {condition}");
                let values = named_params! { ":after": after, ":last": last, ":before": before.as_microsecond() };
                Ok(Some((last, db.execute(&deletion, values)?)))
            });
            let Some((last, count)) = batch.await? else { return Ok(deleted) };
            after = last;
            deleted += count;
        }
    }
}
