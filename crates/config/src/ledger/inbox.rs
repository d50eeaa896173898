//! The approvals of the tasks that this user has sent, narrowed to the agent that a command names.

use a2ax_fleet::{Approval, AuditEntry, Fleet, SentFilter, SentTask};

use super::check_tasks;
use crate::{AgentCatalog, Error, Freshness, agent_label};

/// The open approvals and the audit of the user's ledger.
pub struct LocalInbox<'a> {
    fleet: &'a Fleet,
    catalog: &'a AgentCatalog,
    /// The key of the agent that the command names.
    named: Option<String>,
}

impl<'a> LocalInbox<'a> {
    /// The inbox of a fleet that is built on the user's ledger.
    ///
    /// # Errors
    ///
    /// Fails if the catalog's overrides name an agent that is not known.
    pub fn new(fleet: &'a Fleet, catalog: &'a AgentCatalog) -> Result<Self, Error> {
        let named = catalog.overrides.agent.as_ref().map(|reference| catalog.target(reference)?.key()).transpose()?;
        Ok(Self { fleet, catalog, named })
    }

    /// What waits for a decision, the longest waiting first.
    ///
    /// # Errors
    ///
    /// Fails if the ledger cannot be read.
    pub async fn open(&self) -> Result<Vec<Approval>, Error> {
        let mut open = self.fleet.approvals().list().await?;
        open.retain(|approval| self.is_wanted(&approval.agent));
        Ok(open)
    }

    /// The task that was sent last.
    ///
    /// # Errors
    ///
    /// Fails if the ledger cannot be read.
    pub async fn last_task(&self) -> Result<Option<SentTask>, Error> {
        let newest_first = self.fleet.journal().tasks(SentFilter::default()).await?;
        Ok(newest_first.into_iter().find(|task| self.is_wanted(&task.agent)))
    }

    /// Asks the agents about the unfinished tasks, and gives the number that went unchecked.
    ///
    /// # Errors
    ///
    /// Fails if the ledger cannot be read.
    pub async fn refresh(&self, freshness: Freshness) -> Result<usize, Error> {
        let journal = self.fleet.journal();
        let mut tasks = journal.tasks(SentFilter { unfinished: true, ..SentFilter::default() }).await?;
        tasks.retain(|task| self.is_wanted(&task.agent));
        // The flags for one agent must not reach the others, nor an address that its name once had.
        let mut for_others = self.catalog.clone();
        for_others.overrides = self.catalog.overrides.for_any_agent();
        let target_of = |key: &str| {
            let catalog = if self.named.as_deref() == Some(key) { self.catalog } else { &for_others };
            catalog.remembered(key)
        };
        let checks = check_tasks(&mut tasks, &journal, freshness, target_of).await;
        Ok(tasks.len() - checks.values().filter(|state| state.is_ok()).count())
    }

    /// The newest `limit` entries of the audit, with each agent's label in place of its key.
    ///
    /// # Errors
    ///
    /// Fails if the ledger cannot be read.
    pub async fn audit(&self, limit: usize) -> Result<Vec<AuditEntry>, Error> {
        let searched = if self.named.is_some() { u32::MAX as usize } else { limit };
        let entries = self.fleet.approvals().audit(None, searched).await?;
        let wanted = entries.into_iter().filter(|entry| self.is_wanted(&entry.agent)).take(limit);
        Ok(wanted.map(|entry| AuditEntry { agent: agent_label(&entry.agent), ..entry }).collect())
    }

    fn is_wanted(&self, key: &str) -> bool {
        self.named.as_deref().is_none_or(|named| agent_label(key) == agent_label(named))
    }
}
