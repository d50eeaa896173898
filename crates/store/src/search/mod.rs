//! The job of finding tasks by what was said in them, and of listing conversations.
//!
//! A write only marks its task, and only if the task has changed its state or its run has ended. The mark is part
//! of the same commit, so none is lost. [`index_next`] later turns a batch of marked tasks into documents, and
//! saves those in the commit that removes the marks.
//!
//! A document is a set of [terms](term::Term): its words, and one for each thing that can be filtered by. The
//! text is folded and split here, so every backend finds the same, and none ever parses what a user typed.

mod document;
mod indexer;
mod query;
mod term;
mod text;
mod words;

use std::sync::Arc;

use a2ax_proto::TaskState;
pub use document::{Document, Draft};
pub use indexer::index_next;
pub use query::{ConversationCursor, ConversationQuery, Owners, SearchQuery};
pub(crate) use term::Term;
pub use text::{Excerpt, TaskText};

use crate::{
    IndexedTask, Scope, Seq, StoreFuture, TaskKey,
    head::{HeadState, LeaseState, TaskHead},
    store::Sealed,
};

/// How many marks one batch takes.
pub(crate) const BATCH_MARKS: usize = 256;
/// With more marks than this, the index counts as behind.
pub(crate) const BACKLOG_MARKS: usize = 1000;
/// A log up to this size is read along with its mark. A larger one is left to the caller's memory budget.
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub(crate) const SMALL_LOG_BYTES: usize = 32 << 10;
/// A batch takes no further task once its small logs are this large, since it would have too many terms to use them.
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub(crate) const BATCH_LOG_BYTES: usize = 256 << 10;

/// Whether a write marks its task. `before` is the task's last head, unless it is new. Postgres has this as triggers.
pub(crate) fn needs_mark(before: Option<TaskHead>, head: TaskHead) -> bool {
    let has_changed_state = before.map_or(HeadState::Hidden, |before| before.state) != head.state;
    let has_paused_again = head.state.is_paused() && before.is_some_and(|before| before.updated != head.updated);
    has_changed_state || has_paused_again || head.lease == LeaseState::Free
}

/// Searches tasks and direct replies, and lists the conversations that they form.
///
/// Except for [`turns`](SearchIndex::turns), these know only what [`index_next`] has saved. They look across
/// scopes, so their callers must check who may see the results.
pub trait SearchIndex: Sealed {
    /// The matches, the one that arrived last first.
    fn search(&self, query: SearchQuery) -> StoreFuture<'_, Vec<Match>>;

    /// Conversations, the one that was active last first.
    fn conversations(&self, query: ConversationQuery) -> StoreFuture<'_, Vec<ConversationSummary>>;

    /// Up to `limit` exchanges of one conversation whose ids sort below `before`, the highest first. A server's ids
    /// sort by the time of their making. It reads no logs.
    fn turns<'a>(
        &'a self,
        scope: &'a Scope,
        context_id: &'a str,
        before: Option<&'a str>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Exchange>>;

    /// Whether many tasks wait to be indexed, as after an upgrade.
    fn has_backlog(&self) -> StoreFuture<'_, bool>;

    /// How many tasks wait to be indexed. It costs more the more there are.
    fn unindexed(&self) -> StoreFuture<'_, u64>;

    /// For [`index_next`]: the newest marked tasks. None while another replica is at work on them.
    #[doc(hidden)]
    fn take_marked(&self) -> StoreFuture<'_, Vec<Draft>>;

    /// For [`index_next`]: saves the documents whose tasks still exist, and removes the marks that they cover.
    #[doc(hidden)]
    fn save_documents(&self, documents: Vec<Document>) -> StoreFuture<'_, ()>;
}

/// A message and all that it led to: a task, or a direct reply.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exchange {
    /// Its log.
    pub key: TaskKey,
    /// `None` for a direct reply, and for a message that its agent has yet to take.
    pub state: Option<TaskState>,
    /// The time of its status, or else of its message, in microseconds since the Unix epoch.
    pub updated: i64,
    /// Its last entry's number.
    pub seq: Seq,
}

impl From<IndexedTask> for Exchange {
    fn from(IndexedTask { key, state, updated, seq }: IndexedTask) -> Self {
        Self { key, state: Some(state), updated, seq }
    }
}

/// One result of a search.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Match {
    /// What to give as [`SearchQuery::before`] for the matches after this one.
    pub position: i64,
    /// As it stands now, which may be later than it was indexed.
    pub exchange: Exchange,
}

/// A conversation in a list.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConversationSummary {
    /// Its place in the list.
    pub cursor: ConversationCursor,
    /// Its id within its scope.
    pub context_id: Arc<str>,
    /// How many tasks and direct replies it has.
    pub turns: u64,
    /// The one that arrived first. Once that is removed, it may be the one with the oldest status.
    pub first: Exchange,
    /// The one with the newest status.
    pub latest: Exchange,
}
