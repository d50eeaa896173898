//! A server's one lease, which covers every task and webhook that it holds.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::sync::{RwLock, RwLockReadGuard};

use super::{
    Address, columns,
    pool::{Pool, params},
};
use crate::{Error, Seq, TaskKey};

/// With a second each for the next beat and the next look at abandoned tasks, a takeover takes 12.
pub(super) const DEFAULT_LENGTH: Duration = Duration::from_secs(10);
const BEATS_PER_LEASE: u32 = 10;
/// The holder of what was given up. No server has this id.
pub(super) const NOBODY: i64 = 0;

pub(super) struct ReplicaLease {
    /// Read for as long as a statement uses it, so that none brings an id back after a handover.
    id: RwLock<i64>,
    length: Duration,
    listening: AtomicBool,
    /// A connection of its own, so that a flood of requests cannot make the server look dead.
    pool: Pool,
}

impl ReplicaLease {
    pub fn new(address: &Address, length: Duration) -> Result<Self, Error> {
        let pool = Pool::new(address, 1)?.waiting(DEFAULT_LENGTH / 3);
        Ok(Self { id: RwLock::new(columns::random()), length, listening: AtomicBool::new(false), pool })
    }

    pub async fn id(&self) -> RwLockReadGuard<'_, i64> {
        self.id.read().await
    }

    pub async fn renew(&self) -> Result<(), Error> {
        let (me, listening) = (self.id().await, self.listening.load(Ordering::Relaxed));
        let length = columns::signed(self.length.as_millis());
        self.pool.query("SELECT a2ax.beat($1, $2, $3)", params![*me, listening, length]).await?;
        Ok(())
    }

    pub async fn keep(self: Arc<Self>) {
        let mut failing = false;
        loop {
            tokio::time::sleep(self.length / BEATS_PER_LEASE).await;
            let renewed = self.renew().await;
            match (&renewed, failing) {
                (Err(error), false) => tracing::error!(%error, "the database is away; retrying"),
                (Ok(()), true) => tracing::info!("the database is back"),
                _ => {}
            }
            failing = renewed.is_err();
        }
    }

    /// Tells the other servers whether notifying this one is worth their while.
    pub async fn set_listening(&self, listening: bool) {
        self.listening.store(listening, Ordering::Relaxed);
        // The next beat says the same.
        self.renew().await.ok();
    }

    /// Ends the lease, and goes on under a new id that holds nothing.
    pub async fn hand_over(&self) -> Result<(), Error> {
        let mut me = self.id.write().await;
        let old = std::mem::replace(&mut *me, columns::random());
        self.pool.query("DELETE FROM a2ax.replicas WHERE id = $1", params![old]).await?;
        Ok(())
    }

    pub async fn release(&self, pool: &Pool, task: &TaskKey, seq: Seq) -> Result<(), Error> {
        // Thousands may come at once, and one that is lost only waits for the handover.
        let sql = "UPDATE a2ax.tasks SET holder = $3 FROM set_config('synchronous_commit', 'off', true)
                   WHERE scope || name = $1 AND holder + 0 = $2 AND seq = $4";
        let me = self.id().await;
        pool.query(sql, params![columns::task(task), *me, NOBODY, columns::signed(seq)]).await?;
        Ok(())
    }

    pub async fn abandoned(&self, pool: &Pool, limit: usize) -> Result<Vec<(TaskKey, Seq)>, Error> {
        // Hops from holder to holder through the index, so the living ones' tasks are never read.
        let sql = "WITH RECURSIVE holders (id) AS (
                       SELECT min(holder) FROM a2ax.tasks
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
        let rows = pool.query(sql, params![me, columns::signed(limit)]).await?;
        rows.iter().map(|row| Ok((columns::task_in(row)?, columns::unsigned(row, "seq")?))).collect()
    }
}
