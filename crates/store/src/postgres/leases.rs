//! [`Leases`] in Postgres. A replica has one lease, which covers every task and webhook that it holds.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::sync::{RwLock, RwLockReadGuard};

use super::{
    Address, Postgres, columns,
    error::StatementError,
    pool::{Pool, params},
    queue::QUEUED,
};
use crate::{Error, Leases, Seq, StoreFuture, TaskKey};

/// A takeover takes about two seconds more than this: one until another replica's next renewal, and
/// one until its next look at the abandoned tasks.
pub(super) const DEFAULT_LENGTH: Duration = Duration::from_secs(10);
const RENEWALS_PER_LEASE: u32 = 10;
/// The holder of a task that is abandoned on purpose. No replica has this id.
pub(super) const NOBODY: i64 = 0;

impl Leases for Postgres {
    fn abandoned(&self, limit: usize) -> StoreFuture<'_, Vec<(TaskKey, Seq)>> {
        Box::pin(self.lease.abandoned(&self.pool, limit))
    }

    fn release<'a>(&'a self, task: &'a TaskKey, seq: Seq) -> StoreFuture<'a, ()> {
        Box::pin(self.lease.release(&self.pool, task, seq))
    }

    fn hand_over(&self) -> StoreFuture<'_, ()> {
        Box::pin(async {
            let result = self.lease.hand_over().await;
            // Even after an error, since the replica has a new id either way.
            self.claims.clear();
            result
        })
    }
}

/// This replica's row in the table `replicas`.
pub(super) struct ReplicaLease {
    /// A statement holds the read lock while it uses the id. Otherwise it could insert the old id
    /// again after a handover had deleted it.
    id: RwLock<i64>,
    length: Duration,
    listening: AtomicBool,
    /// A connection of its own, so that a flood of requests cannot make the replica look dead.
    pool: Pool,
}

impl ReplicaLease {
    pub fn new(address: &Address, length: Duration) -> Result<Self, Error> {
        let pool = Pool::new(address, 1)?.with_timeout(DEFAULT_LENGTH / 3);
        Ok(Self { id: RwLock::new(columns::random_id()), length, listening: AtomicBool::new(false), pool })
    }

    pub async fn id(&self) -> RwLockReadGuard<'_, i64> {
        self.id.read().await
    }

    /// Renews this replica's lease, and ends those of others that have expired.
    pub async fn renew(&self) -> Result<(), StatementError> {
        let sql = "SELECT a2ax.beat(_me => $1, _listening => $2, _lease_ms => $3)";
        let me = self.id().await;
        let listening = self.listening.load(Ordering::Relaxed);
        let length = columns::signed(self.length.as_millis());
        self.pool.query(sql, params![*me, listening, length]).await?;
        Ok(())
    }

    pub async fn keep_renewed(self: Arc<Self>) {
        let mut failing = false;
        loop {
            tokio::time::sleep(self.length / RENEWALS_PER_LEASE).await;
            let renewed = self.renew().await.map_err(Error::from);
            match &renewed {
                Err(error) if !failing => tracing::error!(%error, "the database is away; retrying"),
                Ok(()) if failing => tracing::info!("the database is back"),
                _ => {}
            }
            failing = renewed.is_err();
        }
    }

    /// Tells the other replicas that this one gets notifications, so that they send them.
    pub async fn started_listening(&self) {
        self.listening.store(true, Ordering::Relaxed);
        // If this fails, the next renewal tells them.
        self.renew().await.ok();
    }

    /// Tells the other replicas that they need not notify this one.
    pub async fn stopped_listening(&self) {
        self.listening.store(false, Ordering::Relaxed);
        self.renew().await.ok();
    }

    /// Ends the lease, and goes on under a new id that holds nothing.
    async fn hand_over(&self) -> Result<(), Error> {
        let mut me = self.id.write().await;
        let old = std::mem::replace(&mut *me, columns::random_id());
        self.pool.query("DELETE FROM a2ax.replicas WHERE id = $1", params![old]).await?;
        Ok(())
    }

    async fn release(&self, pool: &Pool, task: &TaskKey, seq: Seq) -> Result<(), Error> {
        // It does not wait for a sync. Thousands may come at once, and if one is lost, its task is
        // only taken over later, after the handover.
        let sql = "UPDATE a2ax.tasks SET holder = $3 FROM set_config('synchronous_commit', 'off', true)
                   WHERE scope || name = $1 AND holder + 0 = $2 AND seq = $4";
        let me = self.id().await;
        pool.query(sql, params![columns::task_key(task), *me, NOBODY, columns::signed(seq)]).await?;
        Ok(())
    }

    async fn abandoned(&self, pool: &Pool, limit: usize) -> Result<Vec<(TaskKey, Seq)>, Error> {
        // A skip scan over the index of holders, so that the tasks of live replicas are never read.
        let sql = "WITH RECURSIVE holders (id) AS (
                       SELECT min(holder) FROM a2ax.tasks WHERE holder > $3
                       UNION ALL
                       SELECT (SELECT min(holder) FROM a2ax.tasks WHERE holder > holders.id)
                       FROM holders WHERE id IS NOT NULL
                   )
                   SELECT held.* FROM holders, LATERAL (
                       SELECT agent, tenant, caller, name, seq FROM a2ax.tasks
                       WHERE holder BETWEEN holders.id AND holders.id ORDER BY holder LIMIT $2
                   ) AS held
                   WHERE holders.id <> $1 AND holders.id NOT IN (SELECT id FROM a2ax.replicas) LIMIT $2";
        let me = *self.id().await;
        let rows = pool.query(sql, params![me, columns::signed(limit), QUEUED]).await?;
        rows.iter().map(|row| Ok((columns::task_in(row)?, columns::unsigned(row, "seq")?))).collect()
    }
}
