//! Durable storage for the tasks that an A2A server runs.
//!
//! A task is an append-only log of [`Entry`]s, numbered from 1. Every [`Append`] says which number
//! it expects to follow, and every change of owner is itself an entry. So one comparison orders
//! concurrent answers, picks the one final state, and fences a run that has lost its task. Readers
//! fold the log into a [`Snapshot`], and follow it from there with a [`Cursor`].
//!
//! An application only picks a backend and gives it to a server: [`Memory`], or `Sqlite` and
//! `Postgres` with the features of those names. Each is a [`Store`], which has these jobs:
//!
//! | Trait | Its job |
//! |---|---|
//! | [`TaskLog`] | Writes and reads logs, and recognizes duplicate requests |
//! | [`Leases`] | Finds the tasks whose server has gone |
//! | [`Queue`] | Keeps the messages that wait for a run, in order |
//! | [`PushQueue`] | Keeps webhooks, and how far each has been delivered |
//! | [`TaskIndex`] | Lists and counts tasks, and finds conversations |
//! | [`SearchIndex`] | Finds tasks by their words, and lists conversations |
//! | [`Statistics`] | Sums up what each agent's tasks came to |
//! | [`ChangeFeed`] | Says that something has changed, and which tasks have paused |
//! | [`AuditLog`] | Keeps the decisions about paused tasks |
//! | [`Retention`] | Removes what is old |

mod append;
mod audit_log;
#[cfg(all(feature = "sqlite", feature = "postgres"))]
mod backup;
mod changes;
mod conversation;
#[cfg(all(feature = "sqlite", feature = "postgres"))]
mod copy;
mod cursor;
mod entry;
mod entry_format;
mod erase;
mod error;
mod figures;
mod head;
mod key;
mod leases;
mod load;
mod marks;
mod memory;
mod notifier;
mod page;
mod phase;
#[cfg(feature = "postgres")]
pub mod postgres;
mod push_queue;
mod queue;
mod retention;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod rows;
mod search;
mod snapshot;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod state_column;
mod store;
mod tally;
mod task_index;
mod task_log;

pub use append::{Append, Appended, Dedupe, Expect, IdempotencyKey, Lease};
pub use audit_log::AuditLog;
#[cfg(all(feature = "sqlite", feature = "postgres"))]
pub use backup::{Existing, backup, restore};
pub use changes::{ChangeFeed, Changes};
pub use conversation::{Conversation, ConversationUpdate};
#[cfg(all(feature = "sqlite", feature = "postgres"))]
pub use copy::{Copied, Place, copy};
pub use cursor::Cursor;
pub use entry::{Batch, Entry, Input, LARGE_ENTRY_BYTES, Seq};
pub use erase::{Erase, Eraser, freed_when_superseded};
pub use error::{Cause, Error};
pub use figures::{Figures, FiguresQuery, FiguresReport, Grain, Statistics, Timing};
pub use key::{Scope, TaskKey};
pub use leases::Leases;
pub use load::Load;
pub use marks::TraceContext;
pub use memory::Memory;
pub use notifier::LogNotifier;
pub use page::{Page, PageCursor, PausedPage, PausedQuery, Query};
#[cfg(feature = "postgres")]
pub use postgres::Postgres;
pub use push_queue::{Delivery, DeliveryProgress, HOST_WEBHOOK_ID, MAX_WEBHOOKS, PushQueue, Webhook};
pub use queue::{Backlog, Depth, Depths, FrontQuery, Line, Priority, Queue, Standing, Turn, Waiting};
pub use retention::Retention;
pub use search::{
    ConversationCursor, ConversationQuery, ConversationSummary, Excerpt, Exchange, Match, Owners, SearchIndex,
    SearchQuery, TaskText, index_next,
};
pub use snapshot::Snapshot;
#[cfg(feature = "sqlite")]
pub use sqlite::Sqlite;
pub use store::{Store, StoreFuture};
pub use tally::{Activity, Period, Tally, TaskFigures};
pub use task_index::{IndexedTask, TaskGroup, TaskIndex};
pub use task_log::TaskLog;
