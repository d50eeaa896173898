//! What an application that calls agents must not forget: the tasks that it sent, the questions
//! that wait for it, and the audit. Several processes may share one SQLite ledger.

mod error;
mod locators;
mod memory;
#[cfg(feature = "sqlite")]
mod prune;
#[cfg(feature = "sqlite")]
mod sqlite;

use a2ax_proto::{TaskState, Timestamp};
pub use error::LedgerError;
use futures_util::future::BoxFuture;
pub(crate) use locators::LedgerLocators;
pub use memory::{MemoryLedger, SavedLedger};
#[cfg(feature = "sqlite")]
pub use prune::Pruned;
use serde::{Deserialize, Serialize};
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteLedger;

use crate::{Approval, AuditEntry};

/// What a call to a [`Ledger`] returns.
pub type LedgerFuture<'a, T> = BoxFuture<'a, Result<T, LedgerError>>;

/// How many of the newest locators a ledger keeps.
const LOCATORS_KEPT: u32 = 100_000;

/// Keeps sent tasks and approvals. Each call is atomic, and what it returns is committed.
pub trait Ledger: Send + Sync + 'static {
    /// Adds an entry to the audit, under the next number.
    fn record(&self, entry: AuditEntry) -> LedgerFuture<'_, ()>;

    /// Up to `limit` audit entries, newest first, from those numbered below `before`.
    fn audit(&self, before: Option<u64>, limit: usize) -> LedgerFuture<'_, Vec<AuditEntry>>;

    /// Remembers a task, as the newest.
    fn remember(&self, task: SentTask) -> LedgerFuture<'_, ()>;

    /// Notes a remembered task's state. A finished task stays as it is.
    fn update<'a>(&'a self, agent: &'a str, task_id: &'a str, state: TaskState) -> LedgerFuture<'a, ()>;

    /// Forgets a task.
    fn forget<'a>(&'a self, agent: &'a str, task_id: &'a str) -> LedgerFuture<'a, ()>;

    /// The remembered tasks that match, newest first.
    fn sent(&self, filter: SentFilter) -> LedgerFuture<'_, Vec<SentTask>>;

    /// The record of a task's latest pause, open or not.
    fn approval_of<'a>(&'a self, agent: &'a str, task_id: &'a str) -> LedgerFuture<'a, Option<Approval>>;

    /// The approval with this id, open or not.
    fn approval<'a>(&'a self, id: &'a str) -> LedgerFuture<'a, Option<Approval>>;

    /// The approvals that are [open](crate::ApprovalState::is_open), oldest first.
    fn open_approvals(&self) -> LedgerFuture<'_, Vec<Approval>>;

    /// Compare-and-set: makes the change and adds its audit entry, or does neither and gives
    /// false because someone else changed the task's record first.
    fn swap(&self, swap: Swap) -> LedgerFuture<'_, bool>;

    /// The JSON of a client's locator: what this agent needs beside an id to find a task or a conversation.
    fn locator<'a>(&'a self, agent: &'a str, key: &'a str) -> LedgerFuture<'a, Option<String>>;

    /// Keeps a locator under each key, as the newest. It may hold a session id, which is a secret.
    fn keep_locator<'a>(&'a self, agent: &'a str, keys: &'a [String], json: &'a str) -> LedgerFuture<'a, ()>;
}

/// A task that was sent from here.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SentTask {
    /// The agent's name.
    pub agent: String,
    /// The task. Empty for a direct answer, of which only an agent's latest is kept, for its context.
    pub id: String,
    /// Its conversation.
    pub context_id: String,
    /// Its state when last seen.
    pub state: TaskState,
    /// The start of the message.
    pub preview: String,
    /// When it was sent.
    pub sent_at: Timestamp,
}

/// Which sent tasks to list. The default is all.
#[derive(Clone, Debug, Default)]
pub struct SentFilter {
    /// Only this agent's.
    pub agent: Option<String>,
    /// Only those whose id starts so.
    pub id_prefix: Option<String>,
    /// Only those that were not seen to end.
    pub unfinished: bool,
    /// At most this many.
    pub limit: Option<usize>,
}

/// A change to the record of one task's pause.
#[derive(Clone, Debug)]
pub struct Swap {
    /// The agent.
    pub agent: String,
    /// The task.
    pub task_id: String,
    /// The id and revision that the record must have, or `None` if there must be none.
    pub expected: Option<(String, u32)>,
    /// The record afterwards.
    pub next: Option<Approval>,
    /// What to add to the audit.
    pub audit: Vec<AuditEntry>,
}
