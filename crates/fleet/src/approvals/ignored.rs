//! Corrects the audit when an agent has taken the message with a decision, and has ignored the decision itself.

use std::collections::HashSet;

use a2ax_proto::{Timestamp, approval::IGNORED_DECISION};

use super::Broker;
use crate::{AuditEntry, Error, Verdict};

/// How many of the newest audit entries are searched for the decisions. Their approvals have left the ledger by now.
const RECENT_ENTRIES: usize = 1000;

impl Broker {
    /// `ignored` are the task's [`ignored_calls`](a2ax_proto::approval::ignored_calls). Each decision is corrected once.
    pub async fn audit_ignored(&self, agent: &str, task_id: &str, ignored: HashSet<String>) -> Result<(), Error> {
        if ignored.is_empty() {
            return Ok(());
        }
        let mut seen = HashSet::new();
        for entry in self.ledger.audit(None, RECENT_ENTRIES).await? {
            let is_of_the_task = entry.agent == agent && entry.task_id.as_deref() == Some(task_id);
            let is_newest = is_of_the_task && seen.insert(entry.approval_id.clone());
            let seems_taken = !matches!(entry.outcome, Verdict::ResumeFailed | Verdict::Withdrawn | Verdict::Expired);
            if is_newest && seems_taken && entry.calls.iter().any(|call| ignored.contains(&call.id)) {
                let detail = Some(IGNORED_DECISION.to_owned());
                self.record(AuditEntry {
                    at: Timestamp::now(),
                    outcome: Verdict::ResumeFailed,
                    by: None,
                    detail,
                    ..entry
                })
                .await?;
            }
        }
        Ok(())
    }
}
