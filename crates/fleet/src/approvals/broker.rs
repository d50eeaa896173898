//! Writes approvals to the ledger. Each change is a compare-and-set, made together with its audit entries.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use a2ax_proto::{Task, Timestamp};
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};

use super::{
    DECIDING,
    reconcile::{Change, Seen, Transition, overdue, reconcile},
};
use crate::{
    Approval, ApprovalState, AuditEntry, Decision, Error, Ledger, Policy, SentFilter, SentTask, Timeline, Verdict,
    cache::Key, ledger::Swap, timeline::Kind,
};

/// Who the audit names for a decision of the policy.
pub(crate) const POLICY: &str = "policy";

pub(crate) type AuditSink = Box<dyn Fn(&AuditEntry) + Send + Sync>;

pub(crate) struct Broker {
    pub ledger: Arc<dyn Ledger>,
    policy: Box<dyn Policy>,
    pub expire_after: Option<Duration>,
    sinks: Vec<AuditSink>,
    timeline: Timeline,
    /// Each belongs to a call that is waiting in this process, so none goes into the ledger.
    /// Whoever removes one from the list decides it.
    pub payments: Mutex<Vec<PendingPayment>>,
    /// Signals every change that this process makes.
    pub changed: watch::Sender<()>,
}

/// A payment that waits for a person.
pub(crate) struct PendingPayment {
    pub approval: Approval,
    /// Tells the waiting call to go on, or why not.
    pub decided: oneshot::Sender<Result<(), String>>,
}

/// An audit entry that is not yet tied to an approval and a time.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct AuditLine<'a> {
    verdict: Verdict,
    by: Option<&'a str>,
    detail: Option<String>,
}

impl<'a> AuditLine<'a> {
    /// Somebody's decision.
    pub fn by(by: &'a str, verdict: Verdict, detail: String) -> Self {
        let detail = if detail.is_empty() { None } else { Some(detail) };
        Self { verdict, by: Some(by), detail }
    }

    /// Something that happened without a decision.
    pub fn fact(verdict: Verdict, detail: impl Into<String>) -> Self {
        Self { verdict, by: None, detail: Some(detail.into()) }
    }

    fn is_automatic(&self) -> bool {
        matches!(self.verdict, Verdict::AutoAllowed | Verdict::AutoDenied)
    }

    fn about(self, approval: &Approval) -> AuditEntry {
        approval.audit_entry(self.verdict, self.by, self.detail, Timestamp::now())
    }
}

/// One side of a [`Broker::replace`]: a record, and what the audit says about it.
pub(crate) struct Audited<'a> {
    pub record: &'a Approval,
    pub line: Option<AuditLine<'a>>,
}

impl Broker {
    pub fn new(
        ledger: Arc<dyn Ledger>,
        policy: Box<dyn Policy>,
        expire_after: Option<Duration>,
        sinks: Vec<AuditSink>,
        timeline: Timeline,
    ) -> Self {
        Self {
            ledger,
            policy,
            expire_after,
            sinks,
            timeline,
            payments: Mutex::default(),
            changed: watch::Sender::default(),
        }
    }

    /// Gives the approval its expiry and asks the policy. If the policy panics, a person is asked.
    pub async fn consult(&self, approval: &mut Approval) -> Decision {
        approval.expires_at = self.expire_after.and_then(|after| approval.created_at.checked_add(after).ok());
        let decision = AssertUnwindSafe(async { self.policy.decide(approval.clone()).await }).catch_unwind();
        DECIDING.scope(task_key(approval), decision).await.unwrap_or(Decision::Ask)
    }

    /// Brings a task's record in line with the task, without asking the policy. Returns false if
    /// someone else changed the record first; read it again and repeat.
    pub async fn reconcile(
        &self,
        agent: &str,
        record: Option<&Approval>,
        task: &Task,
        seen: Seen,
    ) -> Result<bool, Error> {
        let now = Timestamp::now();
        let (closing, opened) = match reconcile(record, task, seen, now) {
            Change::Keep => return Ok(true),
            Change::Open { .. } if self.is_outdated(agent, task, seen).await? => return Ok(true),
            Change::Open { closing } => (closing, Approval::of_pause(agent, task, now)),
            Change::Remove { closing } => (closing, None),
        };
        let old = record.map(|record| Audited { record, line: closing });
        let new = opened.as_ref().map(|record| Audited { record, line: None });
        self.replace(old, new).await
    }

    /// Replaces a task's record, which may be absent before or after. Returns false if someone else
    /// changed it first.
    pub async fn replace(&self, old: Option<Audited<'_>>, new: Option<Audited<'_>>) -> Result<bool, Error> {
        let old_record = old.as_ref().map(|old| old.record);
        let new_record = new.as_ref().map(|new| new.record);
        let Some(subject) = old_record.or(new_record) else { return Ok(true) };
        let audit: Vec<_> = old.into_iter().chain(new).filter_map(|side| Some(side.line?.about(side.record))).collect();
        let swap = Swap {
            agent: subject.agent.clone(),
            task_id: subject.task_id.clone().unwrap_or_default(),
            expected: old_record.map(|old| (old.id.clone(), old.revision)),
            next: new_record.cloned(),
            audit: audit.clone(),
        };
        if !self.ledger.swap(swap).await? {
            return Ok(false);
        }
        if let Some(new) = new_record {
            Box::pin(self.update_successor(old_record, new)).await;
        }
        for entry in &audit {
            self.announce(entry);
        }
        if let Some(opened) = new_record.filter(|new| new.revision == 0 && new.state == ApprovalState::Pending) {
            self.announce_open(opened);
        }
        self.changed.send_replace(());
        Ok(true)
    }

    /// Moves a record to another state, and returns it. Returns `None` if someone else changed it first.
    pub async fn advance(
        &self,
        from: &Approval,
        state: ApprovalState,
        line: Option<AuditLine<'_>>,
    ) -> Result<Option<Approval>, Error> {
        // In the other states the detail is an answer, which may be a credential.
        let keeps_reason = matches!(state, ApprovalState::Pending | ApprovalState::Unknown | ApprovalState::Denied);
        let mut next = from.clone();
        next.state = state;
        let keeps_doubt = from.state == ApprovalState::Unknown && state == ApprovalState::Resuming;
        if !keeps_doubt {
            next.note = if keeps_reason { line.as_ref().and_then(|line| line.detail.clone()) } else { None };
        }
        if state == ApprovalState::Resuming {
            next.is_automatic = line.as_ref().is_some_and(AuditLine::is_automatic);
        }
        next.updated_at = Timestamp::now();
        next.revision += 1;
        let old = Audited { record: from, line: None };
        let replaced = self.replace(Some(old), Some(Audited { record: &next, line })).await?;
        Ok(replaced.then_some(next))
    }

    /// Advances a record whose deadline has passed. Returns it only if this call changed it.
    pub async fn advance_if_overdue(&self, record: &Approval) -> Result<Option<Approval>, Error> {
        match overdue(record, Timestamp::now()) {
            Some(Transition { state, line }) => self.advance(record, state, line).await,
            None => Ok(None),
        }
    }

    /// Audits what became of a payment.
    pub async fn audit_payment(&self, approval: &Approval, line: AuditLine<'_>) -> Result<(), Error> {
        self.changed.send_replace(());
        self.record(line.about(approval)).await
    }

    /// Adds an entry to the audit that changes no record.
    pub(super) async fn record(&self, entry: AuditEntry) -> Result<(), Error> {
        self.ledger.record(entry.clone()).await?;
        self.announce(&entry);
        Ok(())
    }

    /// Whether another process has seen the task end since this one read it. A prompt for its pause would stay open.
    pub async fn is_outdated(&self, agent: &str, task: &Task, seen: Seen) -> Result<bool, Error> {
        if seen != Seen::Read {
            return Ok(false);
        }
        Ok(self.remembered(agent, &task.id).await?.is_some_and(|known| known.state.is_terminal()))
    }

    /// The ledger's row for a task.
    pub async fn remembered(&self, agent: &str, task_id: &str) -> Result<Option<SentTask>, Error> {
        if task_id.is_empty() {
            return Ok(None);
        }
        let filter = SentFilter { id_prefix: Some(task_id.to_owned()), ..SentFilter::default() };
        Ok(self.ledger.sent(filter).await?.into_iter().find(|task| task.id == task_id && task.agent == agent))
    }

    pub fn take_payment(&self, id: &str) -> Option<PendingPayment> {
        let mut payments = self.payments.lock();
        let position = payments.iter().position(|payment| payment.approval.id == id)?;
        Some(payments.remove(position))
    }

    pub fn announce_open(&self, approval: &Approval) {
        let kind = Kind::Gate { approval_id: approval.id.clone(), outcome: None };
        self.timeline.record(&approval.agent, approval.task_id.as_deref(), kind);
        self.changed.send_replace(());
    }

    fn announce(&self, entry: &AuditEntry) {
        let kind = Kind::Gate { approval_id: entry.approval_id.clone(), outcome: Some(entry.outcome) };
        self.timeline.record(&entry.agent, entry.task_id.as_deref(), kind);
        for sink in &self.sinks {
            sink(entry);
        }
    }
}

/// The key of the task that an approval is about.
pub(super) fn task_key(approval: &Approval) -> Key {
    Key::task(&approval.agent, approval.task_id.as_deref().unwrap_or_default())
}
