//! The store in a Postgres database, which any number of servers can share.

mod address;
mod columns;
mod commit_feed;
#[cfg(feature = "sqlite")]
pub(crate) mod copy;
mod leases;
mod pool;
mod push_queue;
mod schema;
mod task_index;
mod task_log;
mod writer;

use std::{sync::Arc, time::Duration};

use a2ax_proto::{PushConfig, Timestamp, approval::AuditEntry};
pub use address::Address;
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
};

use self::{
    commit_feed::Feed,
    leases::ReplicaLease,
    pool::{Fault, Pool, params},
    push_queue::Claims,
    writer::{Write, Writer},
};
use crate::{
    Append, Appended, AuditLog, Batch, Delivery, DeliveryProgress, Error, IdempotencyKey, LogNotifier, Page,
    PausedPage, PausedQuery, Query, Scope, Seq, Snapshot, Store, StoreFuture, TaskKey, Webhook,
};

/// Short enough that other writes do not notice a purge.
const PURGE_STEP: usize = 500;

/// Keeps tasks in the schema `a2ax` of a database. Each value is one replica: it renews its lease
/// in the background until it is dropped, and outlasts a database that goes away and comes back.
pub struct Postgres {
    pool: Pool,
    writes: mpsc::UnboundedSender<Write>,
    lease: Arc<ReplicaLease>,
    feed: Arc<Feed>,
    claims: Claims,
    _background: JoinSet<()>,
}

impl Postgres {
    /// Connects to the database at this [URL](Address::parse), and makes or updates the schema.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        Self::open(&Address::parse(url)?).await
    }

    /// Like [`Postgres::connect`], with a URL that has been read.
    pub async fn open(address: &Address) -> Result<Self, Error> {
        Self::with_lease(address, leases::DEFAULT_LENGTH).await
    }

    /// Like [`Postgres::open`], but a replica counts as dead after this long a silence, not after
    /// ten seconds. Give every replica the same length.
    pub async fn with_lease(address: &Address, length: Duration) -> Result<Self, Error> {
        let pool = Pool::new(address, address.pool_size)?;
        let db = first_connection(address, &pool).await?;
        schema::migrate(&db).await.map_err(|reason| address.refused(reason))?;
        drop(db);
        let (lease, feed) = (Arc::new(ReplicaLease::new(address, length)?), Arc::new(Feed::new(pool.clone())));
        lease.renew().await.map_err(|error| address.refused(error))?;

        let ((writes, queue), mut background) = (mpsc::unbounded_channel(), JoinSet::new());
        background.spawn(Writer::new(Pool::new(address, 1)?, lease.clone(), feed.clone()).work(queue));
        background.spawn(lease.clone().keep());
        background.spawn(feed.clone().poll());
        background.spawn(feed.clone().speak());
        background.spawn(feed.clone().listen(address.clone(), lease.clone()));
        Ok(Self { pool, writes, lease, feed, claims: Claims::default(), _background: background })
    }
}

async fn first_connection(address: &Address, pool: &Pool) -> Result<deadpool_postgres::Object, Error> {
    pool.connection()
        .await
        .map_err(|(Fault::Unsent(why) | Fault::Refused(_, why) | Fault::Cut(why))| address.refused(why))
}

impl AuditLog for Postgres {
    fn record(&self, entry: AuditEntry) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            let sql = "INSERT INTO a2ax.audit (json) SELECT $1 FROM a2ax.durably()";
            self.pool.query(sql, params![serde_json::to_vec(&entry)?]).await?;
            Ok(())
        })
    }

    fn audit(&self, before: Option<u64>, limit: usize) -> StoreFuture<'_, Vec<AuditEntry>> {
        Box::pin(async move {
            let sql = "SELECT seq, json FROM a2ax.audit WHERE seq < $1 ORDER BY seq DESC LIMIT $2";
            let rows =
                self.pool.query(sql, params![before.map_or(i64::MAX, columns::signed), columns::signed(limit)]).await?;
            let read = |row| {
                Ok(AuditEntry { seq: columns::unsigned(row, "seq")?, ..serde_json::from_slice(row.try_get("json")?)? })
            };
            rows.iter().map(read).collect()
        })
    }
}

impl Store for Postgres {
    fn append(&self, append: Append) -> StoreFuture<'_, Appended> {
        let (reply, result) = oneshot::channel();
        let queued = Write::new(append, reply).map(|write| drop(self.writes.send(write)));
        Box::pin(async move {
            queued?;
            result.await.map_err(|_| Error::Failed("its writer has stopped".into()))?
        })
    }

    fn load<'a>(&'a self, task: &'a TaskKey) -> StoreFuture<'a, Option<Snapshot>> {
        Box::pin(async move {
            let snapshot = task_log::load(&self.pool, task).await?;
            // So that a poll which misses the task knows that it was there.
            snapshot.iter().for_each(|snapshot| self.feed.watchers.committed(task, snapshot.seq, None));
            Ok(snapshot)
        })
    }

    fn read<'a>(&'a self, task: &'a TaskKey, after: Seq) -> StoreFuture<'a, Option<Batch>> {
        Box::pin(task_log::read(&self.pool, task, after))
    }

    fn watch(&self, task: &TaskKey) -> LogNotifier {
        self.feed.watch(task)
    }

    fn list<'a>(&'a self, scope: &'a Scope, query: Query) -> StoreFuture<'a, Page> {
        Box::pin(async move { task_log::list(&self.pool, scope, &query).await })
    }

    fn paused(&self, query: PausedQuery) -> StoreFuture<'_, PausedPage> {
        Box::pin(async move { task_log::paused(&self.pool, &query).await })
    }

    fn find_duplicate<'a>(&'a self, scope: &'a Scope, repeat: IdempotencyKey) -> StoreFuture<'a, Option<Arc<str>>> {
        Box::pin(async move {
            let sql = "SELECT name FROM a2ax.find_duplicate($1, $2, $3) AS name WHERE name IS NOT NULL";
            let given = params![columns::scope(scope), &repeat.digest[..], repeat.since.as_microsecond()];
            self.pool.query(sql, given).await?.first().map(|row| columns::text(row, "name")).transpose()
        })
    }

    fn abandoned(&self, limit: usize) -> StoreFuture<'_, Vec<(TaskKey, Seq)>> {
        Box::pin(self.lease.abandoned(&self.pool, limit))
    }

    fn release<'a>(&'a self, task: &'a TaskKey, seq: Seq) -> StoreFuture<'a, ()> {
        Box::pin(self.lease.release(&self.pool, task, seq))
    }

    fn hand_over(&self) -> StoreFuture<'_, ()> {
        Box::pin(async {
            let handed = self.lease.hand_over().await;
            self.claims.clear();
            handed
        })
    }

    fn purge(&self, tasks_before: Option<Timestamp>, repeats_before: Timestamp) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            let step = columns::signed(PURGE_STEP);
            while let Some(before) = tasks_before {
                let removed =
                    self.pool.query("SELECT a2ax.purge($1, $2)", params![before.as_microsecond(), step]).await?;
                removed.iter().try_for_each(|row| row.try_get(0).map(|key| self.feed.removed(key)))?;
                if removed.len() < PURGE_STEP {
                    task_log::forget_empty_scopes(&self.pool).await?;
                    break;
                }
            }
            let sql = "DELETE FROM a2ax.repeats WHERE ctid = ANY (array(
                           SELECT ctid FROM a2ax.repeats WHERE at < $1 ORDER BY at LIMIT $2 FOR UPDATE SKIP LOCKED
                       )) RETURNING true";
            while self.pool.query(sql, params![repeats_before.as_microsecond(), step]).await?.len() == PURGE_STEP {}
            Ok(())
        })
    }

    fn put_webhook<'a>(&'a self, task: &'a TaskKey, webhook: Webhook) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            push_queue::change(&self.pool, task, webhook.config.id.as_deref().unwrap_or_default(), Some(&webhook)).await
        })
    }

    fn delete_webhook<'a>(&'a self, task: &'a TaskKey, id: &'a str) -> StoreFuture<'a, bool> {
        Box::pin(push_queue::change(&self.pool, task, id, None))
    }

    fn webhooks<'a>(&'a self, task: &'a TaskKey) -> StoreFuture<'a, Option<Vec<PushConfig>>> {
        Box::pin(push_queue::list(&self.pool, task))
    }

    fn claim_deliveries(&self, now: Timestamp, limit: usize) -> StoreFuture<'_, Vec<Delivery>> {
        Box::pin(async move {
            let me = *self.lease.id().await;
            self.claims.claim(&self.pool, me, now, limit).await
        })
    }

    fn advance<'a>(&'a self, delivery: &'a Delivery, progress: DeliveryProgress) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let me = *self.lease.id().await;
            self.claims.advance(&self.pool, me, delivery, progress).await
        })
    }
}
