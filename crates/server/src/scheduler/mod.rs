//! Decides whether a run may start, and starts it.
//!
//! A run for a new message and one that takes over an abandoned task begin alike. Each gets a
//! [`Slot`], then its [`Claim`] is committed, and only then does the agent run.

mod claim;
mod slots;
mod takeover;

use a2ax_proto::ProtocolError;
use a2ax_store::{Appended, Error, IdempotencyKey};
pub(crate) use claim::Claim;
use futures_util::{FutureExt, future::OptionFuture};
pub(crate) use slots::{Slot, Slots};
pub(crate) use takeover::{adopt_abandoned, resume_paused};
use tokio::sync::oneshot;

use crate::{Call, calls::shutting_down, run::AcceptedRun};

/// Takes a slot for the run of a new message, or gives the error that turns the message away.
pub(crate) fn reserve(call: &Call, key: Option<IdempotencyKey>) -> Result<Slot, ProtocolError> {
    if call.core.lifecycle.closing.is_cancelled() {
        return Err(shutting_down());
    }
    call.core.slots.try_take(call.limits(), &call.hosted, call.caller.principal(), key.map(|key| key.digest))
}

/// Commits the claim, and starts its run if that worked. The receiver gets the result of the commit.
///
/// Both happen in a Tokio task of their own. Otherwise a caller who hangs up during the commit would
/// leave a task that nobody works on.
pub(crate) fn launch(claim: Claim, slot: Slot) -> oneshot::Receiver<Result<Appended, Error>> {
    let (report, reported) = oneshot::channel();
    let core = claim.core.clone();
    // Boxed, so that its memory is freed while the run goes on, which may be for hours.
    let committed = Box::pin(commit(claim, slot, report));
    core.lifecycle.runs.spawn(committed.then(|ready| OptionFuture::from(ready.map(|(run, slot)| run.start(slot)))));
    reported
}

async fn commit(
    claim: Claim,
    slot: Slot,
    report: oneshot::Sender<Result<Appended, Error>>,
) -> Option<(AcceptedRun, Slot)> {
    // Subscribe first, or a cancel right after the commit would not stop the run.
    let notifier = claim.core.store.watch(&claim.append.task);
    let seq = match claim.commit().await {
        Ok(appended @ Appended::Committed { seq, .. }) => {
            report.send(Ok(appended)).ok();
            seq
        }
        // If the write did land, this server holds the lease and no other would run the agent.
        Err(doubt @ Error::InDoubt(_)) => {
            report.send(Err(doubt)).ok();
            Box::pin(claim.resolve_doubt()).await?
        }
        not_committed => {
            // The caller may try again at once, and must then find the slot free.
            drop(slot);
            report.send(not_committed).ok();
            return None;
        }
    };
    Some((AcceptedRun::new(claim, seq, notifier), slot))
}
