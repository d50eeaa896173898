//! [`Store`], the sum of the jobs that every backend does.

use futures_util::future::BoxFuture;

use crate::{
    AuditLog, ChangeFeed, Error, Leases, PushQueue, Queue, Retention, SearchIndex, Statistics, TaskIndex, TaskLog,
};

/// The result of a call to a store. It is ready once the call has committed.
pub type StoreFuture<'a, T> = BoxFuture<'a, Result<T, Error>>;

/// Everything that a server keeps. Each call is atomic, and returns only committed data.
///
/// One value stands for one server: the leases and claims that it takes are that server's until it
/// releases them or dies. A `dyn Store` has the methods of all these traits without further imports.
///
/// This trait and its parts are sealed, so only this crate's backends implement them.
pub trait Store:
    TaskLog + Leases + Queue + PushQueue + TaskIndex + SearchIndex + Statistics + ChangeFeed + AuditLog + Retention
{
}

impl<T: TaskLog + Leases + Queue + PushQueue + TaskIndex + SearchIndex + Statistics + ChangeFeed + AuditLog + Retention>
    Store for T
{
}

/// Seals the store's traits: it is not exported, so no other crate can implement it.
pub trait Sealed: Send + Sync + 'static {}
