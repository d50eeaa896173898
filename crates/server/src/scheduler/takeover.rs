//! Takes over tasks that no run works on: resumes them if their agent can, and otherwise settles them.

use std::sync::Arc;

use a2ax_proto::{TaskState, Timestamp, approval::Verdict};
use a2ax_store::{Append, Appended, Entry, Error, Expect, Lease, Load, Seq, Snapshot, TaskKey};
use futures_util::{StreamExt, stream};

use super::{Claim, launch};
use crate::{
    Principal,
    outcome::status,
    run::{Origin, stamped},
    server::Core,
};

const ADOPT_AT_ONCE: usize = 64;
const ABANDONED_PAGE: usize = 16 * ADOPT_AT_ONCE;

/// Takes over every task whose lease has outlived its holder.
pub(crate) async fn adopt_abandoned(core: &Arc<Core>) -> Result<(), Error> {
    while !core.lifecycle.closing.is_cancelled() {
        let abandoned = core.store.abandoned(ABANDONED_PAGE).await?;
        let adoptions = stream::iter(abandoned).map(|(key, seq)| adopt(core.clone(), key, seq));
        // Errors are collected, so that one unreadable task does not block the others.
        let results: Vec<_> = adoptions.buffer_unordered(ADOPT_AT_ONCE).collect().await;
        let made_progress = results.iter().any(|result| matches!(result, Ok(true)));
        if !made_progress {
            return results.into_iter().find_map(Result::err).map_or(Ok(()), Err);
        }
    }
    Ok(())
}

async fn adopt(core: Arc<Core>, key: TaskKey, seq: Seq) -> Result<bool, Error> {
    let Some(before) = core.store.load_shared(&key, Load::default()).await? else { return Ok(false) };
    take_over(&core, key, seq, before).await
}

/// Starts a run on a paused task that has none. False if that is not possible.
pub(crate) async fn resume_paused(core: &Arc<Core>, key: &TaskKey) -> Result<bool, Error> {
    let agent_resumes = core.agents.get(&key.scope.agent).is_some_and(|hosted| hosted.options.resumes);
    if !agent_resumes || !core.lifecycle.is_ready() {
        return Ok(false);
    }
    match core.store.load_shared(key, Load::default()).await? {
        Some(before) if before.is_at_rest() => take_over(core, key.clone(), before.seq, before).await,
        _ => Ok(false),
    }
}

/// Resumes or settles a task whose log ends at entry `seq`. False if someone else wrote to it first.
async fn take_over(core: &Arc<Core>, key: TaskKey, seq: Seq, before: Arc<Snapshot>) -> Result<bool, Error> {
    let append = |entry, lease| Append::new(key.clone(), Expect::At(seq), [entry], lease);
    let appended = match (core.agents.get(&key.scope.agent), before.input.clone()) {
        (Some(hosted), Some(input)) if hosted.options.resumes => {
            let caller = Arc::new(Principal::new(key.scope.caller.clone()));
            let slot = core.slots.force_take(&hosted, &caller);
            let append = append(Entry::Adopted, Lease::Hold);
            let Ok(memory) = core.quotas.try_reserve_run(&caller.id, before.size) else { return Ok(false) };
            let origin = Origin::Takeover;
            let claim = Claim { core: core.clone(), hosted, caller, input, before, origin, append, memory };
            launch(claim, slot).await.unwrap_or(Ok(Appended::Conflict))?
        }
        // The run was waiting for authorization. The pause stays, so that the caller can still answer.
        _ if before.task.status.state.is_paused() && !before.is_undecided() => {
            core.append(append(Entry::WaitEnded, Lease::Release)).await?
        }
        (hosted, _) => {
            let why = if hosted.is_some() { "this agent cannot resume it" } else { "its agent is no longer served" };
            let reason = format!("the server stopped while this task was running, and {why}");
            let failed = Entry::Status(status(TaskState::Failed, Some(reason.into())));
            let mut failing = append(stamped(failed, &key.id, &before.task.context_id), Lease::Release);
            if let Some(approval) = hosted.and_then(|hosted| hosted.answered_approval(&before)) {
                let why = "the server stopped before the agent confirmed the answer".to_owned();
                let doubt = approval.audit_entry(Verdict::ResumeUnknown, None, Some(why), Timestamp::now());
                failing.audit = Some(Box::new(doubt));
            }
            core.append(failing).await?
        }
    };
    Ok(matches!(appended, Appended::Committed { .. }))
}
