//! The newest entries of an audit.

use std::collections::VecDeque;

use super::AuditEntry;

const KEPT: usize = 10_000;

/// An audit in memory, which keeps its newest 10,000 entries.
#[derive(Debug, Default)]
pub struct RecentAudit(VecDeque<AuditEntry>);

/// Takes entries oldest first, and keeps their numbers.
impl FromIterator<AuditEntry> for RecentAudit {
    fn from_iter<I: IntoIterator<Item = AuditEntry>>(entries: I) -> Self {
        let mut entries = VecDeque::from_iter(entries);
        entries.drain(..entries.len().saturating_sub(KEPT));
        Self(entries)
    }
}

impl RecentAudit {
    /// Adds an entry under the next number.
    pub fn record(&mut self, entry: AuditEntry) {
        let seq = self.0.back().map_or(1, |last| last.seq + 1);
        if self.0.len() == KEPT {
            self.0.pop_front();
        }
        self.0.push_back(AuditEntry { seq, ..entry });
    }

    /// Up to `limit` entries, newest first, from those numbered below `before`.
    pub fn newest(&self, before: Option<u64>, limit: usize) -> Vec<AuditEntry> {
        let wanted = |entry: &&AuditEntry| before.is_none_or(|before| entry.seq < before);
        self.0.iter().rev().filter(wanted).take(limit).cloned().collect()
    }
}
