//! What must last: the logs of served tasks.
//!
//! A task is an append-only log of [`Entry`]s, numbered from 1. Every write says which number it
//! expects to follow, and every change of owner is itself an entry, so that one comparison orders
//! concurrent answers, picks the one final state and fences a run that has lost its task.
//! Readers fold the log into a [`Snapshot`] and follow it from there with a [`Cursor`].
//!
//! [`Memory`], `Sqlite` and `Postgres` implement the same [`Store`] trait and pass the same suite.

mod audit_log;
#[cfg(all(feature = "sqlite", feature = "postgres"))]
mod copy;
mod cursor;
mod entry;
mod error;
mod key;
mod memory;
mod notifier;
#[cfg(feature = "postgres")]
pub mod postgres;
mod push_queue;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod rows;
mod snapshot;
#[cfg(feature = "sqlite")]
mod sqlite;
mod store;
mod task_index;

pub use audit_log::AuditLog;
#[cfg(all(feature = "sqlite", feature = "postgres"))]
pub use copy::{Copied, Place, copy};
pub use cursor::Cursor;
pub use entry::{Batch, Entry, Input, Seq};
pub use error::Error;
pub use key::{Scope, TaskKey};
pub use memory::Memory;
pub use notifier::LogNotifier;
use notifier::LogNotifiers;
#[cfg(feature = "postgres")]
pub use postgres::Postgres;
pub use push_queue::{Delivery, DeliveryProgress, MAX_WEBHOOKS, Webhook};
pub use snapshot::Snapshot;
#[cfg(feature = "sqlite")]
pub use sqlite::Sqlite;
pub use store::{
    Append, Appended, Dedupe, Expect, IdempotencyKey, Lease, Page, PageCursor, PausedPage, PausedQuery, Query, Store,
    StoreFuture,
};
pub use task_index::{IndexedTask, StateCount, TaskIndex};
