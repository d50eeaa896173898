//! The approvals of the tasks that this user has sent, narrowed to the agent that a command names.

use a2ax_fleet::{Approval, AuditEntry, Fleet, Journal, SentFilter, SentTask};

use super::check_tasks;
use crate::{AgentCatalog, Error, Freshness, agent_label};

const AUDIT_PAGE: usize = 256;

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
        let journal = self.fleet.journal();
        if let Some(last) = journal.find(Journal::LAST, self.named.as_deref()).await? {
            return Ok(Some(last));
        }
        // The name may have had another address, whose key only the rows know.
        Ok(journal.newest(SentFilter::default(), |task| self.is_wanted(&task.agent)).await?)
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
        let mut found = Vec::new();
        let mut before = None;
        while found.len() < limit {
            let page = self.fleet.approvals().audit(before, AUDIT_PAGE).await?;
            let Some(oldest) = page.last() else { break };
            before = Some(oldest.seq);
            let wanted = page.into_iter().filter(|entry| self.is_wanted(&entry.agent)).take(limit - found.len());
            found.extend(wanted.map(|entry| AuditEntry { agent: agent_label(&entry.agent), ..entry }));
        }
        Ok(found)
    }

    fn is_wanted(&self, key: &str) -> bool {
        self.named.as_deref().is_none_or(|named| agent_label(key) == agent_label(named))
    }
}
