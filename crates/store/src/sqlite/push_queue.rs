//! [`PushQueue`] in SQLite.

use std::sync::Arc;

use a2ax_proto::{PushConfig, Timestamp, Version};
use rusqlite::{Connection, Row, named_params, params};

use super::{
    Sqlite,
    task_row::{TaskRow, key_in},
    writer::Urgency,
};
use crate::{
    Delivery, DeliveryProgress, Error, HOST_WEBHOOK_ID, MAX_WEBHOOKS, PushQueue, Seq, StoreFuture, TaskKey, Webhook,
};

impl PushQueue for Sqlite {
    fn put_webhook<'a>(&'a self, task: &'a TaskKey, webhook: Webhook) -> StoreFuture<'a, bool> {
        Box::pin(self.writer.write(Urgency::Ordinary, (task.clone(), webhook), put_checked))
    }

    fn delete_webhook<'a>(&'a self, task: &'a TaskKey, id: &'a str) -> StoreFuture<'a, bool> {
        self.write((task.clone(), id.to_owned()), |db, (task, name)| {
            let Some(task) = TaskRow::find_visible(db, task)? else { return Ok(false) };
            db.execute("DELETE FROM webhooks WHERE task = ? AND name = ?", params![task.id, name])?;
            Ok(true)
        })
    }

    fn webhooks<'a>(&'a self, task: &'a TaskKey) -> StoreFuture<'a, Option<Vec<PushConfig>>> {
        let task = task.clone();
        self.query(move |db| match TaskRow::find_visible(db, &task)? {
            Some(task) => configs(db, task.id).map(Some),
            None => Ok(None),
        })
    }

    fn claim_deliveries(&self, now: Timestamp, limit: usize) -> StoreFuture<'_, Vec<Delivery>> {
        self.write((now, limit), |db, (now, limit)| claim(db, *now, *limit))
    }

    fn claim_for_others(&self, now: Timestamp, callers: Vec<Arc<str>>, limit: usize) -> StoreFuture<'_, Vec<Delivery>> {
        Box::pin(async move {
            // The search may be long, so it is kept off the one writer.
            let ids = self.query(move |db| due_for_others(db, now, &callers, limit)).await?;
            if ids.is_empty() {
                return Ok(Vec::new());
            }
            self.write((now, ids), |db, (now, ids)| claim_each(db, *now, ids)).await
        })
    }

    fn advance<'a>(&'a self, delivery: &'a Delivery, progress: DeliveryProgress) -> StoreFuture<'a, bool> {
        self.write((delivery.clone(), progress), |db, (delivery, progress)| advance(db, delivery, *progress))
    }
}

fn put_checked(db: &Connection, (task, webhook): &(TaskKey, Webhook)) -> Result<bool, Error> {
    let Some(task) = TaskRow::find_visible(db, task)? else { return Ok(false) };
    check_webhook_limit(db, task.id, webhook)?;
    put(db, task.id, task.head.seq, webhook)?;
    Ok(true)
}

/// Fails unless `webhook` replaces one of the task's webhooks or there is room beside them.
pub(super) fn check_webhook_limit(db: &Connection, task: i64, webhook: &Webhook) -> Result<(), Error> {
    let mut count = db.prepare_cached("SELECT count(*) FROM webhooks WHERE task = ? AND name NOT IN (?, ?)")?;
    let others: usize = count.query_row(params![task, webhook.name(), HOST_WEBHOOK_ID], |row| row.get(0))?;
    if !webhook.is_counted() || others < MAX_WEBHOOKS { Ok(()) } else { Err(Error::TooManyWebhooks) }
}

/// Adds a webhook that starts at `cursor`, or replaces one. A replaced webhook keeps its own cursor,
/// and its backoff ends: `min(due, 0)` is null for one that has caught up, and otherwise long past.
pub(super) fn put(db: &Connection, task: i64, cursor: Seq, webhook: &Webhook) -> Result<(), Error> {
    let mut upsert = db.prepare_cached(
        "INSERT INTO webhooks (task, name, version, config, cursor) VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT DO UPDATE SET version = ?3, config = ?4, failures = 0, due = min(due, 0)",
    )?;
    let config = serde_json::to_vec(&webhook.config)?;
    upsert.execute(params![task, webhook.name(), webhook.version.as_str(), config, cursor])?;
    Ok(())
}

/// Makes the task's webhooks that had caught up due.
pub(super) fn wake(db: &Connection, task: i64, now: i64) -> Result<(), Error> {
    db.prepare_cached("UPDATE webhooks SET due = ? WHERE task = ? AND due IS NULL")?.execute([now, task])?;
    Ok(())
}

fn configs(db: &Connection, task: i64) -> Result<Vec<PushConfig>, Error> {
    let mut select = db.prepare_cached("SELECT config FROM webhooks WHERE task = ? ORDER BY id")?;
    let configs = select.query_map([task], |row| row.get::<_, Vec<u8>>(0))?;
    configs.map(|config| Ok(serde_json::from_slice(&config?)?)).collect()
}

/// The unclaimed webhooks that are due at `?1`, with their tasks.
const DUE: &str = "SELECT agent, tenant, caller, tasks.name, webhooks.id, version, config, cursor, failures
                   FROM webhooks CROSS JOIN tasks ON tasks.id = task CROSS JOIN scopes ON scopes.id = scope
                   WHERE claimed = 0 AND due <= ?1";

fn claim(db: &Connection, now: Timestamp, limit: usize) -> Result<Vec<Delivery>, Error> {
    let mut select = db.prepare_cached(&format!("{DUE} ORDER BY due LIMIT ?2"))?;
    let due = select.query_and_then(params![now.as_microsecond(), limit], delivery_in)?;
    mark_claimed(db, due.collect::<Result<_, _>>()?)
}

fn due_for_others(db: &Connection, now: Timestamp, callers: &[Arc<str>], limit: usize) -> Result<Vec<u64>, Error> {
    let mut select = db.prepare_cached(&format!(
        "{DUE} AND caller NOT IN (SELECT value FROM json_each(?2)) ORDER BY due DESC LIMIT ?3"
    ))?;
    let callers = serde_json::to_string(&Vec::from_iter(callers.iter().map(|caller| &**caller)))?;
    let ids = select.query_map(params![now.as_microsecond(), callers, limit], |row| row.get("id"))?;
    Ok(ids.collect::<Result<_, _>>()?)
}

/// Claims those of these webhooks that are still due.
fn claim_each(db: &Connection, now: Timestamp, ids: &[u64]) -> Result<Vec<Delivery>, Error> {
    let mut select = db.prepare_cached(&format!("{DUE} AND webhooks.id = ?2"))?;
    let mut due = Vec::new();
    for id in ids {
        due.extend(select.query_and_then(params![now.as_microsecond(), id], delivery_in)?.next().transpose()?);
    }
    mark_claimed(db, due)
}

fn mark_claimed(db: &Connection, due: Vec<Delivery>) -> Result<Vec<Delivery>, Error> {
    let mut claim = db.prepare_cached("UPDATE webhooks SET claimed = 1 WHERE id = ?")?;
    for delivery in &due {
        claim.execute([delivery.id])?;
    }
    Ok(due)
}

fn delivery_in(row: &Row<'_>) -> Result<Delivery, Error> {
    let version = row.get::<_, String>("version")?.parse().unwrap_or(Version::V1_0);
    let config = serde_json::from_slice(&row.get::<_, Vec<u8>>("config")?)?;
    Ok(Delivery {
        id: row.get("id")?,
        task: key_in(row)?,
        webhook: Webhook { config, version },
        cursor: row.get("cursor")?,
        failures: row.get("failures")?,
    })
}

fn advance(db: &Connection, delivery: &Delivery, progress: DeliveryProgress) -> Result<bool, Error> {
    let mut update = db.prepare_cached(
        "UPDATE webhooks SET cursor = :cursor, failures = :failures, claimed = 0,
             due = iif(:may_catch_up AND :cursor >= (SELECT seq FROM tasks WHERE tasks.id = task), NULL, :due)
         WHERE id = :id AND claimed = 1",
    )?;
    let updated = update.execute(named_params! {
        ":id": delivery.id,
        ":cursor": delivery.cursor,
        ":failures": delivery.failures,
        ":may_catch_up": progress == DeliveryProgress::Release,
        ":due": progress.due().as_microsecond(),
    })?;
    Ok(updated == 1)
}
