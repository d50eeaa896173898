//! Ends a task from outside its run: for its owner's cancel, or for a host's denial or expiry.
//!
//! The final status goes straight into the log, in one write with its audit entry. That fences the
//! run, on whichever server it is, and tells it to stop.

use std::{sync::Arc, time::Duration};

use a2ax_proto::{
    CancelTask, ErrorKind, Message, ProtocolError, Task, TaskState, Timestamp,
    approval::{Approval, AuditEntry, IGNORED_DECISION, Verdict},
};
use a2ax_store::{Append, Appended, Entry, Expect, Lease, Seq, Snapshot, TaskKey};
use parking_lot::Mutex;
use tokio::{sync::oneshot, time::timeout};
use tracing::Instrument;

use super::{ask_agent, follow::Follower, shutting_down, store_failure, tasks::load_visible};
use crate::{
    Call, Cancel, Principal, Reader,
    agents::HostedAgent,
    host::{CancelReport, Decided, HostDecision, deferred_audit, mark_question_left_behind, no_longer_waiting},
    outcome::status,
    retention,
    run::stamped,
    scheduler::{AgentKnows, as_the_agent_knows},
    server::Core,
    trace::{self, Wait},
};

/// How long a relaying run gets to pass on its agent's last output, after the agent has granted a cancel.
const RELAY_GRACE: Duration = Duration::from_secs(2);
/// What the final status says of a cancel that the agent has not confirmed.
const MAY_STILL_RUN: &str = "the agent did not confirm the cancel, so it may still be running the task";
/// How often the final status is tried while others keep writing to a paused task.
const ATTEMPTS: usize = 4;

/// Cancels a task, and gives it as it stands afterwards.
///
/// For a cancel the agent is asked first, and may refuse. For a `decision` it is told
/// afterwards.
pub(super) async fn end_task(
    call: &Call,
    request: CancelTask,
    decision: Option<Box<HostDecision>>,
) -> Result<Task, ProtocolError> {
    let key = call.scope.task(request.id);
    let mut snapshot = Arc::unwrap_or_clone(load_visible(&call.reader, &key).await?);
    trace::join_task(call, &snapshot);
    let wait = Wait::of(&snapshot);
    let job = EndJob {
        core: call.core.clone(),
        reader: call.reader.clone(),
        hosted: call.hosted.clone(),
        key: key.clone(),
        context_id: snapshot.task.context_id.clone(),
        actor: call.caller.actor().id.clone(),
        decision,
    };
    if job.cancel_if_only_queued(&mut snapshot).await? {
        return Ok(Follower::open_accepted(&call.core, &call.reader, &key).await?.snapshot.task);
    }
    if snapshot.task.status.state.is_terminal() {
        return Err(job.too_late(snapshot.task.status.state));
    }
    let log_end = job.log_end_of(&snapshot);
    let cancel = Cancel {
        task: snapshot.task,
        checkpoint: snapshot.checkpoint,
        caller: Principal::clone(call.caller.principal()),
        metadata: request.metadata,
        can_refuse: job.decision.is_none(),
        report: Arc::default(),
    };
    // In a Tokio task of its own, so that the log and the agent agree even if the caller hangs up.
    let (report, reported) = oneshot::channel();
    let ending = async move {
        if cancel.can_refuse {
            report.send(job.ask_then_commit(log_end, cancel).await).ok();
            return;
        }
        let committed = job.commit(log_end, None).await;
        let has_ended = committed.is_ok();
        report.send(committed).ok();
        if has_ended {
            job.tell_agent(cancel).await;
        }
    };
    call.core.lifecycle.runs.spawn(ending.instrument(call.span.clone()));
    reported.await.map_err(|_| shutting_down())??;
    if let Some(wait) = wait {
        wait.record_end(call);
    }
    Ok(Follower::open_accepted(&call.core, &call.reader, &key).await?.snapshot.task)
}

/// The tasks that are being canceled now through this server, each with who asked for that.
#[derive(Default)]
pub(crate) struct CancelsUnderWay(Mutex<Vec<(TaskKey, Arc<str>)>>);

struct CancelGuard<'a> {
    cancels: &'a CancelsUnderWay,
    key: &'a TaskKey,
}

impl CancelsUnderWay {
    pub fn actor(&self, key: &TaskKey) -> Option<Arc<str>> {
        self.0.lock().iter().find(|(task, _)| task == key).map(|(_, actor)| actor.clone())
    }

    fn begin<'a>(&'a self, key: &'a TaskKey, actor: Arc<str>) -> CancelGuard<'a> {
        self.0.lock().push((key.clone(), actor));
        CancelGuard { cancels: self, key }
    }
}

impl Drop for CancelGuard<'_> {
    fn drop(&mut self) {
        let mut keys = self.cancels.0.lock();
        if let Some(index) = keys.iter().position(|(key, _)| key == self.key) {
            keys.swap_remove(index);
        }
    }
}

struct EndJob {
    core: Arc<Core>,
    /// Holds the memory of the task that the agent is shown.
    reader: Reader,
    hosted: Arc<HostedAgent>,
    key: TaskKey,
    context_id: String,
    /// Who asks: the task's owner, or an operator in their name.
    actor: Arc<str>,
    /// `None` for a cancel.
    decision: Option<Box<HostDecision>>,
}

/// The end of the task's log, as it was last read.
struct LogEnd {
    seq: Seq,
    open_approval: Option<Approval>,
    /// The entry for an answer that is on its way to the agent, if the audit does not have it yet.
    deferred: Option<AuditEntry>,
}

impl EndJob {
    fn log_end_of(&self, snapshot: &Snapshot) -> LogEnd {
        let deferred = match (self.hosted.answered_approval(snapshot), &snapshot.input) {
            (Some(approval), Some(input)) => deferred_audit(&approval, &input.message),
            _ => None,
        };
        let open_approval = match self.decision {
            Some(_) => retention::open_pause(&self.hosted, snapshot),
            None => self.hosted.open_approval(snapshot),
        };
        LogEnd { seq: snapshot.seq, open_approval, deferred }
    }

    /// For a cancel, undoes an answer that is still queued. The cancel then withdraws the question that the agent
    /// is in. A decision never applies to that question, since it has been decided.
    async fn undo_queued_answer(&self, snapshot: &mut Snapshot) -> Result<AgentKnows, ProtocolError> {
        if self.decision.is_some() {
            return Ok(AgentKnows::TheTask);
        }
        as_the_agent_knows(&self.core, &self.key, snapshot).await.map_err(store_failure)
    }

    /// Cancels a task that its agent has never heard of, without asking that. Says whether the task was one.
    async fn cancel_if_only_queued(&self, snapshot: &mut Snapshot) -> Result<bool, ProtocolError> {
        while self.undo_queued_answer(snapshot).await? == AgentKnows::Nothing {
            let canceled = self.final_status(&self.log_end_of(snapshot), None);
            let append = Append::new(self.key.clone(), Expect::At(snapshot.seq), [canceled], Lease::Release);
            if let Appended::Committed { .. } = self.core.append(append).await.map_err(store_failure)? {
                return Ok(true);
            }
            *snapshot = Arc::unwrap_or_clone(load_visible(&self.reader, &self.key).await?);
        }
        Ok(false)
    }

    async fn ask_then_commit(&self, log_end: LogEnd, cancel: Cancel) -> Result<(), ProtocolError> {
        let is_running = !cancel.task.status.state.is_paused();
        let _under_way = self.hosted.cancels.begin(&self.key, self.actor.clone());
        let report = cancel.report.clone();
        ask_agent(self.hosted.agent.cancel(cancel)).await?;
        let report = report.get().copied();
        let lets_the_run_end = match report {
            None => self.hosted.host.relays,
            // A run on another server would not know which operator to name.
            Some(CancelReport::FollowedElsewhere) => self.actor == self.key.scope.caller,
            Some(CancelReport::NotStarted | CancelReport::Unconfirmed) => false,
        };
        if is_running && lets_the_run_end {
            // The server's own status would fence out the agent's last output and its reason.
            timeout(RELAY_GRACE, self.wait_for_final_status()).await.ok();
        }
        self.commit(log_end, report).await
    }

    async fn wait_for_final_status(&self) -> Result<(), ProtocolError> {
        let mut follower = Follower::open_accepted(&self.core, &self.reader, &self.key).await?;
        follower.until(|snapshot| snapshot.task.status.state.is_terminal()).await
    }

    /// Commits the final status. If that ends a pause, the write expects the log to be as it was read,
    /// so that the audit never tells of a pause that somebody else decided first.
    async fn commit(&self, mut log_end: LogEnd, mut report: Option<CancelReport>) -> Result<(), ProtocolError> {
        for attempt in 1..=ATTEMPTS {
            // The agent has agreed to a cancel, so the last attempt must get in between any other writes.
            let must_land = self.decision.is_none() && attempt == ATTEMPTS;
            let audit = if must_land { None } else { self.audit_entry(&log_end)? };
            let needs_same_log = audit.is_some() || report == Some(CancelReport::NotStarted);
            let expect = if needs_same_log { Expect::At(log_end.seq) } else { Expect::Unfinished };
            let mut append =
                Append::new(self.key.clone(), expect, [self.final_status(&log_end, report)], Lease::Release);
            append.audit = audit.map(Box::new);
            if let Appended::Committed { .. } = self.core.append(append).await.map_err(store_failure)? {
                return Ok(());
            }
            let mut snapshot = Arc::unwrap_or_clone(load_visible(&self.reader, &self.key).await?);
            self.undo_queued_answer(&mut snapshot).await?;
            match snapshot.task.status.state {
                // The agent's own `canceled`, or another cancel, came first. The caller has what they asked for.
                TaskState::Canceled if self.decision.is_none() => return Ok(()),
                state if state.is_terminal() => return Err(self.too_late(state)),
                _ => log_end = self.log_end_of(&snapshot),
            }
            // The run has moved meanwhile, and may have passed the message on.
            if report == Some(CancelReport::NotStarted) {
                report = Some(CancelReport::Unconfirmed);
            }
        }
        Err(ProtocolError::new(ErrorKind::Unavailable, "the task keeps changing; try again"))
    }

    fn audit_entry(&self, log_end: &LogEnd) -> Result<Option<AuditEntry>, ProtocolError> {
        let open = log_end.open_approval.as_ref();
        if let Some(decision) = &self.decision {
            return decision.audit_for(open).map(Some);
        }
        let withdrawal =
            |approval: &Approval| approval.audit_entry(Verdict::Withdrawn, Some(&self.actor), None, Timestamp::now());
        Ok(open.map(withdrawal).or_else(|| log_end.deferred.clone()))
    }

    fn final_status(&self, log_end: &LogEnd, report: Option<CancelReport>) -> Entry {
        let warning = (report == Some(CancelReport::Unconfirmed)).then(|| MAY_STILL_RUN.into());
        let mut canceled = status(TaskState::Canceled, warning);
        if let (Some(rules), Some(approval)) = (&self.hosted.host.rules, &log_end.open_approval)
            && rules.outlives_a_cancel(approval)
        {
            mark_question_left_behind(&mut canceled);
        }
        let mut entry = stamped(Entry::Status(canceled), &self.key.id, &self.context_id);
        match &self.decision {
            Some(decision) => {
                let reason = decision.reason.clone().unwrap_or_default();
                attribute(&mut entry, reason, &Decided::audited_as(&decision.audit));
            }
            None => attribute_cancel(&mut entry, &self.key, &self.actor),
        }
        entry
    }

    async fn tell_agent(self, mut cancel: Cancel) {
        let Self { core, reader, hosted, key, .. } = self;
        // A slow agent must not keep the store open after its server is dropped.
        drop((core, reader));
        if hosted.host.relays {
            // Its answer may be slow, and it needs only the ids. No memory is reserved for the rest any more.
            cancel.task.artifacts = Default::default();
            cancel.task.history = Vec::new();
        }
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

/// Says in a `canceled` status who canceled the task, unless that was its owner.
pub(crate) fn attribute_cancel(canceled: &mut Entry, task: &TaskKey, actor: &str) {
    if actor != &*task.scope.caller {
        attribute(canceled, format!("canceled by {actor}"), &Decided::cancel_by(actor));
    }
}

/// Says in a run's last status that the agent did not take the answer, or may not have, if `audit` tells of that.
pub(crate) fn attribute_lost_answer(last: &mut Entry, audit: &AuditEntry) {
    let is_lost = matches!(audit.outcome, Verdict::ResumeFailed | Verdict::ResumeUnknown);
    // An agent that ignored a decision did get the answer, and its last words are its own.
    if is_lost && audit.detail.as_deref() != Some(IGNORED_DECISION) {
        attribute(last, "the answer was not delivered".into(), &Decided::audited_as(audit));
    }
}

/// Marks a stamped status with its decision. It gets `words` as its message, unless it has one from the agent.
fn attribute(status: &mut Entry, words: String, decided: &Decided) {
    if let Entry::Status(update) = status {
        let own = Message {
            task_id: Some(update.task_id.clone()),
            context_id: Some(update.context_id.clone()),
            ..Message::agent(words)
        };
        decided.mark(update.status.message.get_or_insert(own));
    }
}
