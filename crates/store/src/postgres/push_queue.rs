//! The SQL for webhooks, and this server's claims on them.

use std::collections::HashSet;

use a2ax_proto::{PushConfig, Timestamp, Version};
use parking_lot::Mutex;

use super::{
    columns,
    pool::{Pool, params},
};
use crate::{Delivery, DeliveryProgress, Error, MAX_WEBHOOKS, TaskKey, Webhook};

/// Adds or replaces the webhook of this name, or deletes it.
pub(super) async fn change(pool: &Pool, task: &TaskKey, name: &str, to: Option<&Webhook>) -> Result<bool, Error> {
    let version = to.map(|webhook| webhook.version.as_str().as_bytes());
    let config = to.map(|webhook| serde_json::to_vec(&webhook.config)).transpose()?;
    let given = params![columns::task(task), name.as_bytes(), version, config, columns::signed(MAX_WEBHOOKS)];
    let rows = pool.query("SELECT a2ax.change_webhook($1, $2, $3, $4, $5)", given).await?;
    match rows.first().map(|row| row.try_get(0)).transpose()? {
        Some("crowded") => Err(Error::TooManyWebhooks),
        outcome => Ok(outcome == Some("committed")),
    }
}

pub(super) async fn list(pool: &Pool, task: &TaskKey) -> Result<Option<Vec<PushConfig>>, Error> {
    let sql = "SELECT array(SELECT config FROM a2ax.webhooks WHERE task = tasks.id ORDER BY id + 0)
               FROM a2ax.tasks WHERE scope || name = $1 AND state <> 0";
    let Some(row) = pool.query(sql, params![columns::task(task)]).await?.pop() else { return Ok(None) };
    let configs = row.try_get::<_, Vec<&[u8]>>(0)?.into_iter().map(serde_json::from_slice);
    Ok(Some(configs.collect::<Result<_, _>>()?))
}

/// The webhooks that this server knows it is delivering. The database may say that it holds
/// others too, if the answer to a claim was lost, and those it claims again.
#[derive(Default)]
pub(super) struct Claims {
    held: Mutex<HashSet<i64>>,
    claiming: tokio::sync::Mutex<()>,
}

impl Claims {
    pub async fn claim(&self, pool: &Pool, me: i64, now: Timestamp, limit: usize) -> Result<Vec<Delivery>, Error> {
        let sql = "WITH claimed AS (
                       UPDATE a2ax.webhooks SET holder = $1 WHERE id = ANY (array(
                           SELECT id FROM a2ax.webhooks
                           WHERE due <= $2 AND id <> ALL ($3)
                             AND (holder IS NULL OR holder = $1 OR holder NOT IN (SELECT id FROM a2ax.replicas))
                           ORDER BY due LIMIT $4 FOR NO KEY UPDATE SKIP LOCKED
                       )) RETURNING *
                   )
                   SELECT agent, tenant, caller, tasks.name, claimed.id, version, config, cursor, failures
                   FROM claimed JOIN a2ax.tasks ON tasks.id = task ORDER BY due";
        let _alone = self.claiming.lock().await;
        let held: Vec<_> = self.held.lock().iter().copied().collect();
        let rows = pool.query(sql, params![me, now.as_microsecond(), held, columns::signed(limit)]).await?;
        let due = rows.iter().map(|row| {
            let version = columns::text(row, "version")?.parse().unwrap_or(Version::V1_0);
            Ok(Delivery {
                id: columns::unsigned(row, "id")?,
                task: columns::task_in(row)?,
                webhook: Webhook { config: serde_json::from_slice(row.try_get("config")?)?, version },
                cursor: columns::unsigned(row, "cursor")?,
                failures: columns::unsigned(row, "failures")?.try_into().unwrap_or(u32::MAX),
            })
        });
        let due: Vec<Delivery> = due.collect::<Result<_, Error>>()?;
        self.held.lock().extend(due.iter().map(|delivery| columns::signed(delivery.id)));
        Ok(due)
    }

    pub async fn advance(
        &self,
        pool: &Pool,
        me: i64,
        delivery: &Delivery,
        progress: DeliveryProgress,
    ) -> Result<bool, Error> {
        let due = if let DeliveryProgress::RetryAt(at) = progress { at } else { Timestamp::now() };
        let (id, kept) = (columns::signed(delivery.id), progress == DeliveryProgress::Continue);
        let given = params![
            me,
            columns::task(&delivery.task),
            id,
            columns::signed(delivery.cursor),
            i64::from(delivery.failures),
            kept,
            progress == DeliveryProgress::Release,
            due.as_microsecond(),
        ];
        let rows = pool.query("SELECT a2ax.advance($1, $2, $3, $4, $5, $6, $7, $8)", given).await?;
        let saved = rows.first().map(|row| row.try_get(0)).transpose()? == Some(true);
        if !(saved && kept) {
            self.held.lock().remove(&id);
        }
        Ok(saved)
    }

    pub fn clear(&self) {
        self.held.lock().clear();
    }
}
