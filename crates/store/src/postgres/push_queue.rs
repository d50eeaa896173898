//! [`PushQueue`] in Postgres.

use std::{
    collections::HashSet,
    sync::{Arc, LazyLock},
};

use a2ax_proto::{PushConfig, Timestamp, Version};
use parking_lot::Mutex;
use tokio_postgres::Row;

use super::{
    Postgres, columns,
    pool::{Pool, params},
};
use crate::{
    Delivery, DeliveryProgress, Error, MAX_WEBHOOKS, PushQueue, StoreFuture, TaskKey, Webhook, state_column::HIDDEN,
};

impl PushQueue for Postgres {
    fn put_webhook<'a>(&'a self, task: &'a TaskKey, webhook: Webhook) -> StoreFuture<'a, bool> {
        Box::pin(async move { change(&self.pool, task, webhook.name(), Some(&webhook)).await })
    }

    fn delete_webhook<'a>(&'a self, task: &'a TaskKey, id: &'a str) -> StoreFuture<'a, bool> {
        Box::pin(change(&self.pool, task, id, None))
    }

    fn webhooks<'a>(&'a self, task: &'a TaskKey) -> StoreFuture<'a, Option<Vec<PushConfig>>> {
        Box::pin(configs(&self.pool, task))
    }

    fn claim_deliveries(&self, now: Timestamp, limit: usize) -> StoreFuture<'_, Vec<Delivery>> {
        Box::pin(async move {
            let replica = *self.lease.id().await;
            self.claims.claim(&self.pool, replica, now, &[], limit).await
        })
    }

    fn claim_for_others(&self, now: Timestamp, callers: Vec<Arc<str>>, limit: usize) -> StoreFuture<'_, Vec<Delivery>> {
        Box::pin(async move {
            let replica = *self.lease.id().await;
            self.claims.claim(&self.pool, replica, now, &callers, limit).await
        })
    }

    fn advance<'a>(&'a self, delivery: &'a Delivery, progress: DeliveryProgress) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let replica = *self.lease.id().await;
            self.claims.advance(&self.pool, replica, delivery, progress).await
        })
    }
}

/// Adds or replaces the webhook of this name, or deletes it if `to` is `None`.
async fn change(pool: &Pool, task: &TaskKey, name: &str, to: Option<&Webhook>) -> Result<bool, Error> {
    let sql = "SELECT a2ax.change_webhook(_key => $1, _name => $2, _version => $3, _config => $4, _max_webhooks => $5)";
    let version = to.map(|webhook| webhook.version.as_str().as_bytes());
    let config = to.map(|webhook| serde_json::to_vec(&webhook.config)).transpose()?;
    let given = params![columns::task_key(task), name.as_bytes(), version, config, columns::signed(MAX_WEBHOOKS)];
    let rows = pool.query(sql, given).await?;
    match rows.first().map(|row| row.try_get(0)).transpose()? {
        Some("committed") => Ok(true),
        Some("crowded") => Err(Error::TooManyWebhooks),
        _ => Ok(false),
    }
}

async fn configs(pool: &Pool, task: &TaskKey) -> Result<Option<Vec<PushConfig>>, Error> {
    // Ordering by `id + 0` keeps the planner on the index by task, and off the primary key.
    static SQL: LazyLock<String> = LazyLock::new(|| {
        format!(
            "SELECT array(SELECT config FROM a2ax.webhooks WHERE task = tasks.id ORDER BY id + 0)
             FROM a2ax.tasks WHERE scope || name = $1 AND state <> {HIDDEN}"
        )
    });
    let Some(row) = pool.query(&SQL, params![columns::task_key(task)]).await?.pop() else { return Ok(None) };
    let configs = row.try_get::<_, Vec<&[u8]>>(0)?.into_iter().map(serde_json::from_slice);
    Ok(Some(configs.collect::<Result<_, _>>()?))
}

/// The webhooks that this replica knows it is delivering.
///
/// If the answer to a claim was lost, the database says that this replica holds others too. The next
/// claim takes those again.
#[derive(Default)]
pub(super) struct Claims {
    held: Mutex<HashSet<i64>>,
    /// Allows one claim at a time. Two at once would take each other's webhooks for lost ones.
    claiming: tokio::sync::Mutex<()>,
}

impl Claims {
    /// Claims the longest due, or the latest due of the other callers if some are `passed_over`.
    async fn claim(
        &self,
        pool: &Pool,
        replica: i64,
        now: Timestamp,
        passed_over: &[Arc<str>],
        limit: usize,
    ) -> Result<Vec<Delivery>, Error> {
        let order = if passed_over.is_empty() { "due" } else { "due DESC" };
        let sql = format!(
            "WITH claimed AS (
                 UPDATE a2ax.webhooks SET holder = $1 WHERE id = ANY (array(
                     SELECT id FROM a2ax.webhooks
                     WHERE due <= $2 AND id <> ALL ($3)
                       AND (holder IS NULL OR holder = $1 OR holder NOT IN (SELECT id FROM a2ax.replicas))
                       AND (cardinality($5) = 0 OR (SELECT caller FROM a2ax.tasks WHERE tasks.id = task) <> ALL ($5))
                     ORDER BY {order} LIMIT $4 FOR NO KEY UPDATE SKIP LOCKED
                 )) RETURNING *
             )
             SELECT agent, tenant, caller, tasks.name, claimed.id, version, config, cursor, failures
             FROM claimed JOIN a2ax.tasks ON tasks.id = task ORDER BY {order}"
        );
        let callers: Vec<&[u8]> = passed_over.iter().map(|caller| caller.as_bytes()).collect();
        let _claiming = self.claiming.lock().await;
        let held: Vec<_> = self.held.lock().iter().copied().collect();
        let given = params![replica, now.as_microsecond(), held, columns::signed(limit), callers];
        let rows = pool.query(&sql, given).await?;
        let due = rows.iter().map(delivery_in).collect::<Result<Vec<_>, _>>()?;
        self.held.lock().extend(due.iter().map(|delivery| columns::signed(delivery.id)));
        Ok(due)
    }

    async fn advance(
        &self,
        pool: &Pool,
        replica: i64,
        delivery: &Delivery,
        progress: DeliveryProgress,
    ) -> Result<bool, Error> {
        let sql = "SELECT a2ax.advance(_me => $1, _key => $2, _webhook => $3, _cursor => $4, _failures => $5,
                                       _kept => false, _rests => $6, _due => $7)";
        let id = columns::signed(delivery.id);
        let given = params![
            replica,
            columns::task_key(&delivery.task),
            id,
            columns::signed(delivery.cursor),
            i64::from(delivery.failures),
            progress == DeliveryProgress::Release,
            progress.due().as_microsecond(),
        ];
        let rows = pool.query(sql, given).await?;
        self.held.lock().remove(&id);
        match rows.first() {
            Some(saved) => Ok(saved.try_get(0)?),
            None => Ok(false),
        }
    }

    pub fn clear(&self) {
        self.held.lock().clear();
    }
}

fn delivery_in(row: &Row) -> Result<Delivery, Error> {
    let version = columns::text(row, "version")?.parse().unwrap_or(Version::V1_0);
    Ok(Delivery {
        id: columns::unsigned(row, "id")?,
        task: columns::task_in(row)?,
        webhook: Webhook { config: serde_json::from_slice(row.try_get("config")?)?, version },
        cursor: columns::unsigned(row, "cursor")?,
        failures: columns::unsigned(row, "failures")?.try_into().unwrap_or(u32::MAX),
    })
}
