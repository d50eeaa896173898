//! Commits what a run has queued to its task's log, for as long as the run holds the lease.
//!
//! Each append names the entry that it expects to follow. That is the fencing: after a cancel, an
//! answer or a takeover the log has moved on, and this run can write nothing more.

use std::{sync::Arc, time::Duration};

use a2ax_proto::{
    TaskState, Timestamp,
    approval::{AuditEntry, Verdict},
};
use a2ax_store::{
    Append, Appended, Dedupe, Entry, Eraser, Error, Expect, IdempotencyKey, Lease, LogNotifier, Seq, TaskKey,
};

use super::{
    phase::RunPhase,
    writer::{Batch, RunWriter},
};
use crate::{
    agents::HostedAgent,
    calls::end::{attribute_cancel, attribute_lost_answer},
    outcome::status,
    server::Core,
};

const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(2);

/// Exponential backoff between the tries of a write that must not be given up.
pub(crate) struct StoreRetry {
    delay: Duration,
}

impl StoreRetry {
    pub fn new() -> Self {
        Self { delay: FIRST_RETRY }
    }

    fn is_first(&self) -> bool {
        self.delay == FIRST_RETRY
    }

    /// Waits for the next try. False if the server has closed meanwhile.
    pub async fn wait(&mut self, core: &Core) -> bool {
        tokio::time::timeout(self.next_delay(), core.lifecycle.closed.cancelled()).await.is_err()
    }

    pub fn next_delay(&mut self) -> Duration {
        let delay = self.delay;
        self.delay = LONGEST_RETRY.min(delay * 2);
        delay
    }
}

pub(super) struct Committer {
    pub core: Arc<Core>,
    pub hosted: Arc<HostedAgent>,
    pub key: TaskKey,
    /// The last entry that this run has committed.
    pub seq: Seq,
    pub notifier: LogNotifier,
    /// Forgotten if the agent refuses the message, so that it can be sent again.
    pub idempotency_key: Option<IdempotencyKey>,
    pub eraser: Eraser,
}

impl Committer {
    /// Commits batch after batch, until the run is over or somebody else writes to the log.
    pub async fn commit_all(&mut self, writer: &RunWriter) {
        loop {
            let batch = tokio::select! {
                biased;
                batch = writer.take() => batch,
                () = self.notifier.passed(self.seq) => break,
            };
            let phase = batch.phase;
            let holds_lease = batch.entries.is_empty() || Box::pin(self.commit(batch, writer)).await;
            if holds_lease && phase == RunPhase::Left {
                // Another server can resume the task now, before this one's shutdown is over. If the
                // release fails, the handover at the end of the shutdown does the same.
                self.core.store.release(&self.key, self.seq).await.ok();
            }
            if !holds_lease || phase.is_over() {
                break;
            }
        }
        writer.leave();
    }

    /// Tries until the store takes the batch. Says whether the run still holds the lease.
    async fn commit(&mut self, mut batch: Batch, writer: &RunWriter) -> bool {
        if let Some(last) = batch.entries.last_mut()
            && matches!(last, Entry::Status(update) if update.status.state == TaskState::Canceled)
        {
            let actor = self.hosted.cancels.actor(&self.key);
            if let Some(actor) = &actor {
                attribute_cancel(last, &self.key, actor);
            }
            if batch.audit.is_none() {
                batch.audit = Box::pin(self.withdrawal(actor.as_deref())).await.map(Box::new);
            }
        }
        if let (Some(last), Some(audit)) = (batch.entries.last_mut(), &batch.audit) {
            attribute_lost_answer(last, audit);
        }
        let lease = if batch.phase == RunPhase::Ended { Lease::Release } else { Lease::Hold };
        let mut append = Append::new(self.key.clone(), Expect::At(self.seq), batch.entries, lease);
        append.audit = batch.audit;
        if batch.turn.is_some() {
            append.lease = Lease::Queue;
            append.turn = batch.turn;
        }
        append.conversation = batch.conversation;
        append.erase = self.eraser.follow(self.seq, &append.entries);
        if let Some(Entry::Refused(_)) = append.entries.last() {
            append.dedupe = self.idempotency_key.map(Dedupe::Forget);
        }
        append.webhook = self.core.pusher.placeholder_for(&append);
        let mut retry = StoreRetry::new();
        loop {
            match self.core.append(append.clone()).await {
                Ok(Appended::Committed { seq, .. }) => {
                    self.seq = seq;
                    return append.lease.is_held();
                }
                Ok(_) => return false,
                Err(Error::Full) if append.lease != Lease::Release || !append.is_last_resort() => {
                    append = self.fail_instead("the server's store is full", writer);
                }
                Err(error @ Error::Unstorable(_)) => {
                    append = self.fail_instead(&format!("the agent's output cannot be stored: {error}"), writer);
                }
                Err(error) => {
                    if retry.is_first() {
                        tracing::error!(task = &*self.key.id, %error, "cannot write to a task; retrying");
                    }
                    if !retry.wait(&self.core).await {
                        return false;
                    }
                }
            }
        }
    }

    /// Stops the run, and gives the write that fails its task in place of one that the store refuses.
    fn fail_instead(&self, reason: &str, writer: &RunWriter) -> Append {
        writer.leave();
        let failed = writer.stamped(Entry::Status(status(TaskState::Failed, Some(reason.into()))));
        Append::new(self.key.clone(), Expect::At(self.seq), [failed], Lease::Release)
    }

    /// The audit entry for a task that this run cancels while it waits for authorization. A relayed
    /// agent's own `canceled` can arrive before the caller's cancel is committed, which then writes nothing.
    /// `actor` is who has asked for a cancel, if anyone has.
    async fn withdrawal(&self, actor: Option<&str>) -> Option<AuditEntry> {
        self.hosted.host.rules.as_ref()?;
        let reader = self.core.reader_for(&self.key);
        let snapshot = reader.load(&self.key).await.ok()??;
        let approval = self.hosted.open_approval(&snapshot)?;
        let detail = actor.is_none().then(|| "the agent canceled the task".to_owned());
        Some(approval.audit_entry(Verdict::Withdrawn, actor, detail, Timestamp::now()))
    }
}
