//! A server's chores: taking over abandoned tasks, starting pushes and removing what is old.

use std::{sync::Arc, time::Duration};

use a2ax_proto::{TaskState, Timestamp};
use a2ax_store::{Append, Appended, Entry, Error, Expect, Lease, Seq, Snapshot, TaskKey};
use futures_util::{StreamExt, stream};
use tokio::sync::{Notify, oneshot};

use crate::{
    Principal,
    outcome::status,
    push,
    run::{driver::Start, stamped},
    server::Core,
};

const SECOND: Duration = Duration::from_secs(1);
const PURGE_EVERY: Duration = Duration::from_secs(60);
const ADOPT_AT_ONCE: usize = 64;

pub(crate) fn start(core: &Arc<Core>) {
    repeat(core, SECOND, Arc::default(), |core| async move {
        core.quotas.sweep();
        let adopted = adopt_all(&core).await;
        core.lifecycle.ready.cancel();
        adopted
    });
    repeat(core, SECOND.min(core.pusher.backoff), core.pusher.due.clone(), push::dispatch);
    repeat(core, core.retention.map_or(PURGE_EVERY, |kept| kept.min(PURGE_EVERY)), Arc::default(), |core| async move {
        core.store.purge(core.retention.map(ago), ago(core.dedupe_window.unwrap_or_default())).await
    });
}

pub(crate) fn ago(span: Duration) -> Timestamp {
    Timestamp::now().checked_sub(span).unwrap_or(Timestamp::MIN)
}

/// Does a chore now, and again after each `pause` or when woken, while the server lives.
fn repeat<F>(core: &Arc<Core>, pause: Duration, wake: Arc<Notify>, chore: fn(Arc<Core>) -> F)
where
    F: Future<Output = Result<(), Error>> + Send + 'static,
{
    // Weak, so that dropping a server lets go of its store.
    let core = Arc::downgrade(core);
    tokio::spawn(async move {
        let mut failing = false;
        while let Some(core) = core.upgrade().filter(|core| !core.lifecycle.closed.is_cancelled()) {
            let result = chore(core).await;
            if let (Err(error), false) = (&result, failing) {
                tracing::error!(%error, "background work is failing; retrying");
            }
            failing = result.is_err();
            tokio::time::timeout(pause, wake.notified()).await.ok();
        }
    });
}

async fn adopt_all(core: &Arc<Core>) -> Result<(), Error> {
    while !core.lifecycle.closing.is_cancelled() {
        let abandoned = core.store.abandoned(ADOPT_AT_ONCE * 16).await?;
        let adoptions = stream::iter(abandoned).map(|(key, seq)| adopt(core.clone(), key, seq));
        // One task that cannot be read must not keep the others from their turn.
        let results: Vec<_> = adoptions.buffer_unordered(ADOPT_AT_ONCE).collect().await;
        if !results.contains(&Ok(true)) {
            return results.into_iter().try_for_each(|result| result.map(drop));
        }
    }
    Ok(())
}

/// Resumes or ends a task whose run was cut off at entry `seq`. False if another server was first.
async fn adopt(core: Arc<Core>, key: TaskKey, seq: Seq) -> Result<bool, Error> {
    let Some(before) = core.store.load(&key).await? else { return Ok(false) };
    take_over(core, key, seq, before).await
}

pub(crate) async fn resume(core: &Arc<Core>, key: &TaskKey) -> Result<bool, Error> {
    let resumes =
        core.lifecycle.is_ready() && core.agents.get(&key.scope.agent).is_some_and(|hosted| hosted.options.resumes);
    match core.store.load(key).await? {
        Some(before) if resumes && before.is_at_rest() => {
            take_over(core.clone(), key.clone(), before.seq, before).await
        }
        _ => Ok(false),
    }
}

async fn take_over(core: Arc<Core>, key: TaskKey, seq: Seq, before: Snapshot) -> Result<bool, Error> {
    let take = |entry, lease| Append::new(key.clone(), Expect::At(seq), [entry], lease);
    let appended = match (core.agents.get(&key.scope.agent), before.input.clone()) {
        (Some(hosted), Some(input)) if hosted.options.resumes => {
            let caller = Arc::new(Principal::new(key.scope.caller.clone()));
            let slot = core.quotas.resumed_run(&hosted, &caller);
            let (first, (report, reported)) = (take(Entry::Adopted, Lease::Hold), oneshot::channel());
            let trace = Default::default();
            let start = Start {
                core: core.clone(),
                hosted,
                key,
                caller,
                input,
                before,
                resumed: true,
                opens_context: false,
                trace,
                slot,
            };
            core.lifecycle.runs.spawn(start.drive(first, |result| drop(report.send(result))));
            reported.await.unwrap_or(Ok(Appended::Conflict))?
        }
        // It was waiting for authorization, and the caller can still say that it was given.
        _ if before.task.status.state.is_paused() && !before.undecided => {
            core.append(take(Entry::Rested, Lease::Release)).await?
        }
        (hosted, _) => {
            let why = if hosted.is_some() { "this agent cannot resume it" } else { "its agent is no longer served" };
            let reason = format!("the server stopped while this task was running, and {why}");
            let failed = Entry::Status(status(TaskState::Failed, Some(reason.into())));
            core.append(take(stamped(failed, &key.id, &before.task.context_id), Lease::Release)).await?
        }
    };
    Ok(matches!(appended, Appended::Committed { .. }))
}
