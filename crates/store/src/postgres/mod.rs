//! The backend that keeps everything in a Postgres database, which any number of servers can share.

mod address;
mod audit_log;
mod columns;
mod commit_feed;
#[cfg(feature = "sqlite")]
pub(crate) mod copy;
mod error;
mod figures;
mod leases;
mod pool;
mod push_queue;
mod queue;
#[cfg(feature = "sqlite")]
mod restore;
mod retention;
mod schema;
mod search_index;
mod task_index;
mod task_log;
mod tls;
mod url;
mod writer;

use std::{sync::Arc, time::Duration};

pub use address::Address;
use tokio::{sync::mpsc, task::JoinSet};

use self::{
    commit_feed::CommitFeed,
    leases::ReplicaLease,
    pool::Pool,
    push_queue::Claims,
    writer::{Write, Writer},
};
use crate::{Cause, ChangeFeed, Changes, Error, load::FoldCache, store::Sealed};

/// Keeps tasks in the schema `a2ax` of a database. Each value is one replica: it renews its lease
/// in the background until it is dropped, and reconnects after an outage of the database.
///
/// # Examples
///
/// ```no_run
/// use a2ax_store::{Postgres, Query, Scope, TaskIndex};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), a2ax_store::Error> {
/// // The password comes from `PGPASSWORD`.
/// let store = Postgres::connect("postgres://a2ax@localhost/agents?pool_size=16").await?;
///
/// let page = store.list(&Scope::new("greeter", "", "alice"), Query::default()).await?;
/// println!("Alice has {} tasks", page.total);
/// # Ok(())
/// # }
/// ```
pub struct Postgres {
    pool: Pool,
    writes: mpsc::UnboundedSender<Write>,
    lease: Arc<ReplicaLease>,
    feed: Arc<CommitFeed>,
    claims: Claims,
    fullness: retention::Fullness,
    folds: FoldCache,
    /// Dropping it stops the background tasks.
    _background: JoinSet<()>,
}

impl Postgres {
    /// Connects to the database at this [URL](Address::parse), and makes or updates the schema.
    ///
    /// # Errors
    ///
    /// [`Error::Connect`] if the URL is not valid, if the database cannot be reached, or if its schema
    /// `a2ax` holds something else or was written by a newer a2ax.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        Self::open(&Address::parse(url)?).await
    }

    /// Like [`Postgres::connect`], with a URL that is already parsed.
    pub async fn open(address: &Address) -> Result<Self, Error> {
        Self::with_lease(address, leases::DEFAULT_LENGTH).await
    }

    /// Like [`Postgres::open`], but a replica counts as dead after this long a silence, not after
    /// ten seconds. Give every replica the same length.
    pub async fn with_lease(address: &Address, length: Duration) -> Result<Self, Error> {
        if address.takes_any_certificate {
            tracing::warn!("this sslmode does not check the database's certificate; verify-full does");
        }
        let pool = Pool::new(address, address.pool_size)?;
        let db = first_connection(address, &pool).await?;
        let migrated = pool::unless_silent(address, schema::migrate(&db)).await?;
        migrated.map_err(|error| address.cannot_use(Cause::new(error)))?;
        drop(db);
        let lease = Arc::new(ReplicaLease::new(address, length)?);
        lease.renew().await.map_err(|error| address.cannot_use(error.into_cause()))?;

        let feed = Arc::new(CommitFeed::new(pool.clone()));
        let writer = Writer::new(Pool::new(address, 1)?, lease.clone(), feed.clone());
        let (writes, queue) = mpsc::unbounded_channel();
        let mut background = JoinSet::new();
        background.spawn(writer.work(queue));
        background.spawn(lease.clone().keep_renewed());
        background.spawn(feed.clone().poll());
        background.spawn(feed.clone().send_notifications());
        background.spawn(feed.clone().listen(address.clone(), lease.clone()));
        Ok(Self {
            pool,
            writes,
            lease,
            feed,
            claims: Claims::default(),
            fullness: Default::default(),
            folds: FoldCache::default(),
            _background: background,
        })
    }
}

impl Sealed for Postgres {}

impl ChangeFeed for Postgres {
    fn changes(&self) -> &Changes {
        &self.feed.notifiers.changes
    }
}

/// A connection whose failure is reported as a problem with the address.
async fn first_connection(address: &Address, pool: &Pool) -> Result<deadpool_postgres::Object, Error> {
    pool.connection().await.map_err(|error| address.cannot_use(error.into_cause()))
}
