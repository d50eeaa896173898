//! The SQL for webhooks and their cursors.

use a2ax_proto::{PushConfig, TaskState, Timestamp, Version};
use rusqlite::{Connection, params};

use super::task_log::{self, Head};
use crate::{Delivery, DeliveryProgress, Error, MAX_WEBHOOKS, Seq, TaskKey, Webhook};

pub(super) fn visible(db: &Connection, task: &TaskKey) -> Result<Option<Head>, Error> {
    Ok(task_log::head(db, task)?.filter(|head| head.state != TaskState::Unspecified))
}

pub(super) fn check_room(db: &Connection, task: i64, webhook: &Webhook) -> Result<(), Error> {
    let name = webhook.config.id.as_deref().unwrap_or_default();
    let others: usize = db
        .prepare_cached("SELECT count(*) FROM webhooks WHERE task = ? AND name <> ?")?
        .query_row(params![task, name], |row| row.get(0))?;
    if others < MAX_WEBHOOKS { Ok(()) } else { Err(Error::TooManyWebhooks) }
}

pub(super) fn put(db: &Connection, task: i64, cursor: Seq, webhook: &Webhook) -> Result<(), Error> {
    let name = webhook.config.id.as_deref().unwrap_or_default();
    db.prepare_cached(
        "INSERT INTO webhooks (task, name, version, config, cursor) VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT DO UPDATE SET version = ?3, config = ?4, failures = 0, due = min(due, 0)",
    )?
    .execute(params![task, name, webhook.version.as_str(), serde_json::to_vec(&webhook.config)?, cursor])?;
    Ok(())
}

/// Makes a task's webhooks due, and says whether it has any.
pub(super) fn wake(db: &Connection, task: i64, now: i64) -> Result<bool, Error> {
    let any = db.prepare_cached("SELECT 1 FROM webhooks WHERE task = ?")?.exists([task])?;
    if any {
        db.prepare_cached("UPDATE webhooks SET due = ? WHERE task = ? AND due IS NULL")?.execute([now, task])?;
    }
    Ok(any)
}

pub(super) fn delete(db: &Connection, task: i64, name: &str) -> Result<(), Error> {
    Ok(db.execute("DELETE FROM webhooks WHERE task = ? AND name = ?", params![task, name]).map(drop)?)
}

pub(super) fn list(db: &Connection, task: i64) -> Result<Vec<PushConfig>, Error> {
    let mut select = db.prepare_cached("SELECT config FROM webhooks WHERE task = ? ORDER BY id")?;
    let configs = select.query_map([task], |row| row.get::<_, Vec<u8>>(0))?;
    configs.map(|config| Ok(serde_json::from_slice(&config?)?)).collect()
}

pub(super) fn claim(db: &Connection, now: Timestamp, limit: usize) -> Result<Vec<Delivery>, Error> {
    let mut select = db.prepare_cached(
        "SELECT agent, tenant, caller, tasks.name, webhooks.id, version, config, cursor, failures
         FROM webhooks CROSS JOIN tasks ON tasks.id = task CROSS JOIN scopes ON scopes.id = scope
         WHERE claimed = 0 AND due <= ? ORDER BY due LIMIT ?",
    )?;
    let due = select.query_and_then(params![now.as_microsecond(), limit], |row| {
        let version = row.get::<_, String>(5)?.parse().unwrap_or(Version::V1_0);
        let webhook = Webhook { config: serde_json::from_slice(&row.get::<_, Vec<u8>>(6)?)?, version };
        Ok(Delivery {
            id: row.get(4)?,
            task: task_log::key_in(row)?,
            webhook,
            cursor: row.get(7)?,
            failures: row.get(8)?,
        })
    })?;
    let due: Vec<Delivery> = due.collect::<Result<_, Error>>()?;
    let mut claim = db.prepare_cached("UPDATE webhooks SET claimed = 1 WHERE id = ?")?;
    due.iter().try_for_each(|delivery| claim.execute([delivery.id]).map(drop))?;
    Ok(due)
}

pub(super) fn advance(db: &Connection, delivery: &Delivery, progress: DeliveryProgress) -> Result<bool, Error> {
    let due = if let DeliveryProgress::RetryAt(at) = progress { at } else { Timestamp::now() };
    let mut update = db.prepare_cached(
        "UPDATE webhooks SET cursor = ?2, failures = ?3, claimed = ?4,
             due = iif(?5 AND ?2 >= (SELECT seq FROM tasks WHERE tasks.id = task), NULL, ?6)
         WHERE id = ?1 AND claimed = 1",
    )?;
    let (kept, released) = (progress == DeliveryProgress::Continue, progress == DeliveryProgress::Release);
    let Delivery { id, cursor, failures, .. } = delivery;
    Ok(update.execute(params![id, cursor, failures, kept, released, due.as_microsecond()])? == 1)
}
