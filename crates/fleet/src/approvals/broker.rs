//! The one way in which an approval changes: by compare-and-set, together with its audit.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use a2ax_proto::Timestamp;
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};

use super::DECIDING;
use crate::{
    Approval, ApprovalState, AuditEntry, Decision, Error, Ledger, Policy, Timeline, Verdict, cache::Key, ledger::Swap,
    timeline::Kind,
};

pub(crate) const POLICY: &str = "policy";
pub(crate) const LAPSED: &str = "nobody decided in time";

pub(crate) type AuditSink = Box<dyn Fn(&AuditEntry) + Send + Sync>;

/// A payment's prompt, and the way to tell its call whether to go on.
type Payment = (Approval, oneshot::Sender<Result<(), String>>);

pub(crate) struct Broker {
    pub ledger: Arc<dyn Ledger>,
    policy: Box<dyn Policy>,
    pub expire_after: Option<Duration>,
    sinks: Vec<AuditSink>,
    timeline: Timeline,
    /// Each belongs to a call that is waiting in this process, so none goes into the ledger.
    /// Whoever takes one out of the list decides it.
    pub payments: Mutex<Vec<Payment>>,
    pub changed: watch::Sender<()>,
}

/// A line for the audit.
pub(crate) struct AuditLine<'a> {
    pub verdict: Verdict,
    pub by: Option<&'a str>,
    pub detail: Option<String>,
}

impl<'a> AuditLine<'a> {
    pub fn by(by: &'a str, verdict: Verdict, detail: String) -> Self {
        Self { verdict, by: Some(by), detail: Some(detail).filter(|detail| !detail.is_empty()) }
    }

    pub fn fact(verdict: Verdict, detail: impl Into<String>) -> Self {
        Self { verdict, by: None, detail: Some(detail.into()) }
    }

    fn about(self, approval: &Approval) -> AuditEntry {
        approval.audit_entry(self.verdict, self.by, self.detail, Timestamp::now())
    }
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

    /// Gives the approval its expiry and asks the policy.
    pub async fn consult(&self, approval: &mut Approval) -> Decision {
        approval.expires_at = self.expire_after.and_then(|after| approval.created_at.checked_add(after).ok());
        let decision = AssertUnwindSafe(async { self.policy.decide(approval.clone()).await }).catch_unwind();
        let task = Key::task(&approval.agent, approval.task_id.as_deref().unwrap_or_default());
        DECIDING.scope(task, decision).await.unwrap_or(Decision::Ask)
    }

    /// Replaces a task's record, which may be absent before or after. False if someone else was first.
    pub async fn replace(
        &self,
        old: Option<(&Approval, Option<AuditLine<'_>>)>,
        new: Option<(&Approval, Option<AuditLine<'_>>)>,
    ) -> Result<bool, Error> {
        let Some(subject) = old.as_ref().or(new.as_ref()).map(|(approval, _)| *approval) else { return Ok(true) };
        let expected = old.as_ref().map(|(old, _)| (old.id.clone(), old.revision));
        let next = new.as_ref().map(|(new, _)| Approval::clone(new));
        let opened = next.clone().filter(|next| next.revision == 0 && next.state == ApprovalState::Pending);
        let audit: Vec<_> =
            old.into_iter().chain(new).filter_map(|(approval, line)| Some(line?.about(approval))).collect();
        let (agent, task_id) = (subject.agent.clone(), subject.task_id.clone().unwrap_or_default());
        let swapped = self.ledger.swap(Swap { agent, task_id, expected, next, audit: audit.clone() }).await?;
        if swapped {
            audit.iter().for_each(|entry| self.announce(entry));
            opened.iter().for_each(|approval| self.announce_open(approval));
            self.changed.send_replace(());
        }
        Ok(swapped)
    }

    /// Moves an approval on. `None` if someone else was first.
    pub async fn advance(
        &self,
        from: &Approval,
        state: ApprovalState,
        line: Option<AuditLine<'_>>,
    ) -> Result<Option<Approval>, Error> {
        let explains = matches!(state, ApprovalState::Pending | ApprovalState::Unknown | ApprovalState::Denied);
        let note = line.as_ref().and_then(|line| line.detail.clone()).filter(|_| explains);
        let next = Approval { state, note, updated_at: Timestamp::now(), revision: from.revision + 1, ..from.clone() };
        Ok(self.replace(Some((from, None)), Some((&next, line))).await?.then_some(next))
    }

    pub async fn lapse(&self, approval: &Approval) -> Result<Option<Approval>, Error> {
        self.advance(approval, ApprovalState::Denied, Some(AuditLine::fact(Verdict::Expired, LAPSED))).await
    }

    /// Audits the fate of a payment.
    pub async fn record(&self, approval: &Approval, line: AuditLine<'_>) -> Result<(), Error> {
        let entry = line.about(approval);
        self.changed.send_replace(());
        self.ledger.record(entry.clone()).await?;
        self.announce(&entry);
        Ok(())
    }

    pub fn take_payment(&self, id: &str) -> Option<Payment> {
        let mut payments = self.payments.lock();
        payments.iter().position(|(approval, _)| approval.id == id).map(|at| payments.remove(at))
    }

    pub fn announce_open(&self, approval: &Approval) {
        self.timeline.record(
            &approval.agent,
            approval.task_id.as_deref(),
            Kind::Gate { approval_id: approval.id.clone(), outcome: None },
        );
        self.changed.send_replace(());
    }

    fn announce(&self, entry: &AuditEntry) {
        let kind = Kind::Gate { approval_id: entry.approval_id.clone(), outcome: Some(entry.outcome) };
        self.timeline.record(&entry.agent, entry.task_id.as_deref(), kind);
        self.sinks.iter().for_each(|sink| sink(entry));
    }
}

/// An unknown resume never lapses: it is the only trace of an answer that may have been acted on.
pub(crate) fn has_lapsed(approval: &Approval) -> bool {
    approval.state == ApprovalState::Pending && approval.expires_at.is_some_and(|at| at <= Timestamp::now())
}

pub(crate) fn awaits_a_person(approval: &Approval) -> bool {
    matches!(approval.state, ApprovalState::Pending | ApprovalState::Unknown) && !has_lapsed(approval)
}
