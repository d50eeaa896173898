//! Applies retention: removes old finished tasks, and cancels those that have been paused for as long.

use std::{sync::Arc, time::Duration};

use a2ax_proto::{
    ErrorKind, TaskState, Timestamp,
    approval::{Approval, Verdict},
};
use a2ax_store::{Append, Appended, Entry, Error, Expect, IndexedTask, Lease, PausedQuery, Snapshot};

use crate::{Server, agents::HostedAgent, background::ago, outcome::status, run::stamped, server::Core};

/// How long a conversation can be taken up again after its last task is removed. Its record holds only ids.
const CONVERSATION_GRACE: Duration = Duration::from_secs(90 * 24 * 3600);
const PAUSES_AT_ONCE: usize = 256;
const EXPIRED: &str = "nobody answered within the server's retention period";

/// Removing comes first, since on a full disk it makes the room for the rest.
pub(crate) async fn apply(core: Arc<Core>) -> Result<(), Error> {
    let keys_before = ago(core.dedupe_window.unwrap_or_default());
    let tasks_before = core.retention.map(ago);
    let tasks = core.store.purge(tasks_before, keys_before).await?;
    if let Some(before) = tasks_before
        && tasks > 0
    {
        tracing::info!(tasks, finished_before = %before, "retention removed tasks");
    }
    let Some(period) = core.retention else { return core.store.scrub().await };
    let conversations = core.store.purge_conversations(ago(period.saturating_add(CONVERSATION_GRACE))).await?;
    if conversations > 0 {
        tracing::info!(conversations, "retention removed the records of conversations");
    }
    let scrubbed = core.store.scrub().await;
    expire_pauses(&core, period).await.and(scrubbed)
}

async fn expire_pauses(core: &Arc<Core>, period: Duration) -> Result<(), Error> {
    let before = ago(period).as_microsecond();
    let mut from = None;
    loop {
        let page = core.store.pauses(PausedQuery { from, limit: PAUSES_AT_ONCE, ..PausedQuery::default() }).await?;
        for paused in &page {
            if paused.updated >= before || core.lifecycle.closing.is_cancelled() {
                return Ok(());
            }
            let agent = &*paused.key.scope.agent;
            let task = &*paused.key.id;
            match expire(core, paused, period).await? {
                Expiry::Canceled => tracing::info!(agent, task, "retention canceled a paused task"),
                Expiry::Left => {}
                Expiry::Refused(kind) => {
                    tracing::warn!(agent, task, cause = kind.reason(), "retention cannot cancel a paused task yet");
                    // The store is full or failing. The next round begins with a purge, which may make room.
                    if kind == ErrorKind::Unavailable {
                        return Ok(());
                    }
                }
            }
        }
        if page.len() < PAUSES_AT_ONCE {
            return Ok(());
        }
        from = page.last().map(IndexedTask::page_cursor);
    }
}

enum Expiry {
    Canceled,
    /// It has been answered meanwhile, or must wait.
    Left,
    Refused(ErrorKind),
}

/// Cancels a paused task as a host's expiry does.
async fn expire(core: &Arc<Core>, paused: &IndexedTask, period: Duration) -> Result<Expiry, Error> {
    let key = &paused.key;
    let hosted = core.agents.get(&key.scope.agent);
    // Another replica may serve the agent, and could tell it. That one gets a period to come first.
    if hosted.is_none() && paused.updated >= ago(period.saturating_mul(2)).as_microsecond() {
        return Ok(Expiry::Left);
    }
    let reader = core.reader_for(key);
    let snapshot = match reader.load(key).await {
        Ok(Some(snapshot)) if snapshot.seq == paused.seq => snapshot,
        Ok(_) | Err(Error::Exceeds { .. }) => return Ok(Expiry::Left),
        Err(error) => return Err(error),
    };
    let approval = match &hosted {
        Some(hosted) => open_pause(hosted, &snapshot),
        None => pause_without_rules(&key.scope.agent, &snapshot),
    };
    let Some(approval) = approval else { return Ok(Expiry::Left) };
    let audit = approval.audit_entry(Verdict::Expired, None, Some(EXPIRED.into()), Timestamp::now());
    if hosted.is_none() {
        let canceled = Entry::Status(status(TaskState::Canceled, Some(EXPIRED.into())));
        let canceled = stamped(canceled, &key.id, &snapshot.task.context_id);
        let mut append = Append::new(key.clone(), Expect::At(snapshot.seq), [canceled], Lease::Release);
        append.audit = Some(Box::new(audit));
        let is_committed = matches!(core.append(append).await?, Appended::Committed { .. });
        return Ok(if is_committed { Expiry::Canceled } else { Expiry::Left });
    }
    // Ending the task reads it again.
    drop((snapshot, reader));
    match Server(core.clone()).end_task(key, EXPIRED.into(), audit).await {
        Ok(_) => Ok(Expiry::Canceled),
        Err(error) if error.kind == ErrorKind::TaskNotFound => Ok(Expiry::Left),
        Err(error) => Ok(Expiry::Refused(error.kind)),
    }
}

/// The pause that a decision can end, also for an agent whose pauses are not approvals.
pub(crate) fn open_pause(hosted: &HostedAgent, snapshot: &Snapshot) -> Option<Approval> {
    match hosted.host.rules {
        Some(_) => hosted.open_approval(snapshot),
        None => pause_without_rules(&hosted.name, snapshot),
    }
}

fn pause_without_rules(agent: &str, snapshot: &Snapshot) -> Option<Approval> {
    if snapshot.is_undecided() {
        return None;
    }
    let paused_at = snapshot.task.status.timestamp.unwrap_or_default();
    let mut approval = Approval::of_pause(agent, &snapshot.task, paused_at)?;
    // The id must be the same each time for one pause, and differ for the next.
    approval.id = format!("{}.{}", snapshot.task.id, paused_at.as_microsecond());
    Some(approval)
}
