//! Ends a task from outside its run: for its owner's cancel, or for a host's denial or expiry.
//!
//! The final status goes straight into the log, in one write with its audit entry. That fences the
//! run, on whichever server it is, and tells it to stop.

use std::{sync::Arc, time::Duration};

use a2ax_proto::{
    CancelTask, ErrorKind, ProtocolError, Task, TaskState, Timestamp,
    approval::{Approval, AuditEntry, Verdict},
};
use a2ax_store::{Append, Appended, Entry, Expect, Lease, Seq, Snapshot, TaskKey};
use parking_lot::Mutex;
use tokio::{sync::oneshot, time::timeout};

use super::{ask_agent, follow::Follower, shutting_down, store_failure, tasks::load_visible};
use crate::{
    Call, Cancel, Principal,
    agents::HostedAgent,
    host::{HostDecision, no_longer_waiting},
    outcome::status,
    run::stamped,
    server::Core,
};

/// How long a relaying run gets to pass on its agent's last output, after the agent has granted a cancel.
const RELAY_GRACE: Duration = Duration::from_secs(2);
/// How often the final status is tried while others keep writing to a paused task.
const ATTEMPTS: usize = 4;

/// Cancels a task, and gives it as it stands afterwards.
///
/// For the owner's cancel the agent is asked first, and may refuse. For a host's decision it is told
/// afterwards.
pub(super) async fn end_task(call: &Call, request: CancelTask) -> Result<Task, ProtocolError> {
    let key = call.scope.task(request.id);
    let snapshot = load_visible(&call.core, &key).await?;
    let job = EndJob {
        core: call.core.clone(),
        hosted: call.hosted.clone(),
        key: key.clone(),
        context_id: snapshot.task.context_id.clone(),
        decision: call.decision.clone(),
    };
    if snapshot.task.status.state.is_terminal() {
        return Err(job.too_late(snapshot.task.status.state));
    }
    let log_end = job.log_end_of(&snapshot);
    let cancel = Cancel {
        task: snapshot.task,
        checkpoint: snapshot.checkpoint,
        caller: Principal::clone(call.caller.principal()),
        metadata: request.metadata,
        can_refuse: call.decision.is_none(),
    };
    // In a Tokio task of its own, so that the log and the agent agree even if the caller hangs up.
    let (report, reported) = oneshot::channel();
    call.core.lifecycle.runs.spawn(async move {
        if cancel.can_refuse {
            report.send(job.ask_then_commit(log_end, cancel).await).ok();
            return;
        }
        let committed = job.commit(log_end).await;
        let has_ended = committed.is_ok();
        report.send(committed).ok();
        if has_ended {
            job.tell_agent(cancel).await;
        }
    });
    reported.await.map_err(|_| shutting_down())??;
    Ok(load_visible(&call.core, &key).await?.task)
}

/// The tasks whose owners are canceling them now, through this server.
#[derive(Default)]
pub(crate) struct CancelsUnderWay(Mutex<Vec<TaskKey>>);

struct CancelGuard<'a> {
    cancels: &'a CancelsUnderWay,
    key: &'a TaskKey,
}

impl CancelsUnderWay {
    pub fn contains(&self, key: &TaskKey) -> bool {
        self.0.lock().contains(key)
    }

    fn begin<'a>(&'a self, key: &'a TaskKey) -> CancelGuard<'a> {
        self.0.lock().push(key.clone());
        CancelGuard { cancels: self, key }
    }
}

impl Drop for CancelGuard<'_> {
    fn drop(&mut self) {
        let mut keys = self.cancels.0.lock();
        if let Some(index) = keys.iter().position(|key| key == self.key) {
            keys.swap_remove(index);
        }
    }
}

struct EndJob {
    core: Arc<Core>,
    hosted: Arc<HostedAgent>,
    key: TaskKey,
    context_id: String,
    /// `None` for the owner's cancel.
    decision: Option<Box<HostDecision>>,
}

/// The end of the task's log, as it was last read.
struct LogEnd {
    seq: Seq,
    open_approval: Option<Approval>,
}

impl EndJob {
    fn log_end_of(&self, snapshot: &Snapshot) -> LogEnd {
        LogEnd { seq: snapshot.seq, open_approval: self.hosted.open_approval(snapshot) }
    }

    async fn ask_then_commit(&self, log_end: LogEnd, cancel: Cancel) -> Result<(), ProtocolError> {
        let is_running = !cancel.task.status.state.is_paused();
        let _under_way = self.hosted.cancels.begin(&self.key);
        ask_agent(self.hosted.agent.cancel(cancel)).await?;
        if is_running && self.hosted.host.relays {
            // The server's own status would fence out the agent's last output and its reason.
            timeout(RELAY_GRACE, self.wait_for_final_status()).await.ok();
        }
        self.commit(log_end).await
    }

    async fn wait_for_final_status(&self) -> Result<(), ProtocolError> {
        let mut follower = Follower::open(&self.core, &self.key).await?;
        follower.until(|snapshot| snapshot.task.status.state.is_terminal()).await
    }

    /// Commits the final status. If that ends a pause, the write expects the log to be as it was read,
    /// so that the audit never tells of a pause that somebody else decided first.
    async fn commit(&self, mut log_end: LogEnd) -> Result<(), ProtocolError> {
        for attempt in 1..=ATTEMPTS {
            // The agent has agreed to a cancel, so the last attempt must get in between any other writes.
            let must_land = self.decision.is_none() && attempt == ATTEMPTS;
            let audit = if must_land { None } else { self.audit_entry(&log_end)? };
            let expect = if audit.is_none() { Expect::Unfinished } else { Expect::At(log_end.seq) };
            let mut append = Append::new(self.key.clone(), expect, [self.final_status()], Lease::Release);
            append.audit = audit.map(Box::new);
            if let Appended::Committed { .. } = self.core.append(append).await.map_err(store_failure)? {
                return Ok(());
            }
            let snapshot = load_visible(&self.core, &self.key).await?;
            match snapshot.task.status.state {
                // The agent's own `canceled`, or another cancel, came first. The caller has what they asked for.
                TaskState::Canceled if self.decision.is_none() => return Ok(()),
                state if state.is_terminal() => return Err(self.too_late(state)),
                _ => log_end = self.log_end_of(&snapshot),
            }
        }
        Err(ProtocolError::new(ErrorKind::Unavailable, "the task keeps changing; try again"))
    }

    fn audit_entry(&self, log_end: &LogEnd) -> Result<Option<AuditEntry>, ProtocolError> {
        let open = log_end.open_approval.as_ref();
        if let Some(decision) = &self.decision {
            return decision.audit_for(open).map(Some);
        }
        let owner = &*self.key.scope.caller;
        Ok(open.map(|approval| approval.audit_entry(Verdict::Withdrawn, Some(owner), None, Timestamp::now())))
    }

    fn final_status(&self) -> Entry {
        let reason = self.decision.as_ref().and_then(|decision| decision.reason.clone());
        let canceled = status(TaskState::Canceled, reason.map(Into::into));
        stamped(Entry::Status(canceled), &self.key.id, &self.context_id)
    }

    async fn tell_agent(self, cancel: Cancel) {
        let Self { core, hosted, key, .. } = self;
        // A slow agent must not keep the store open after its server is dropped.
        drop(core);
        if let Err(error) = ask_agent(hosted.agent.cancel(cancel)).await {
            let cause = error.kind.reason();
            tracing::warn!(agent = &*hosted.name, task = &*key.id, cause, "the agent did not cancel its task");
        }
    }

    fn too_late(&self, state: TaskState) -> ProtocolError {
        match self.decision {
            Some(_) => no_longer_waiting(),
            None => ProtocolError::new(ErrorKind::TaskNotCancelable, format!("the task is {state} already")),
        }
    }
}
