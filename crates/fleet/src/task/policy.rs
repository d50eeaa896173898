//! Asks the policy about a pause, and sends its answer until that lands or the question closes.

use a2ax_client::{Backoff, rt::Instant};
use a2ax_proto::{
    SendMessage, Task, Timestamp,
    approval::{DecisionKind, Resolution},
};

use super::actor::{FIRST_RETRY, SLOWEST_RETRY, TaskActor};
use crate::{
    Approval, ApprovalState, Decision, Error, Need,
    approvals::{
        AuditLine,
        claim::{Claim, resolve},
    },
};

/// An agent that asks for ever and a policy that always answers would never stop.
const MAX_AUTOMATIC_ANSWERS: u32 = 100;

/// The record of a new pause, once the policy has seen it.
pub(super) struct Decided {
    pub record: Approval,
    /// `None` if it is left to a person.
    resolution: Option<Resolution>,
}

/// An answer of the policy that the agent does not have yet.
pub(super) struct Undelivered {
    approval_id: String,
    resolution: Resolution,
    backoff: Backoff,
    pub next_try: Instant,
}

impl Decided {
    pub fn audit_line(&self) -> Option<AuditLine<'static>> {
        self.resolution.as_ref().map(AuditLine::automatic)
    }
}

impl Undelivered {
    /// Whether it may be sent to this record. One that is in doubt is for a person to decide.
    pub fn is_for(&self, record: &Approval) -> bool {
        record.id == self.approval_id && record.state == ApprovalState::Pending
    }
}

impl TaskActor {
    /// Asks the policy about the task's pause. Returns `None` if the task is in none.
    pub(super) async fn decide(&mut self, task: &Task) -> Option<Decided> {
        let mut record = Approval::of_pause(&self.agent.name, task, Timestamp::now())?;
        let decision = self.shared.broker.consult(&mut record).await;
        if !self.is_for_the_policy(&record, &decision, task) {
            return Some(Decided { record, resolution: None });
        }
        let mut resolution = match resolve(&record, decision) {
            Ok(resolution) => resolution,
            Err(error) => {
                record.note = Some(format!("the policy's decision was not sent: {error}"));
                return Some(Decided { record, resolution: None });
            }
        };
        if self.automatic_answers >= MAX_AUTOMATIC_ANSWERS {
            if resolution.kind != DecisionKind::Denied {
                return Some(Decided { record, resolution: None });
            }
            resolution.message = None;
        }
        if resolution.message.is_some() {
            record.state = ApprovalState::Resuming;
            record.is_automatic = true;
        } else {
            record.state = ApprovalState::Denied;
            record.note.clone_from(&resolution.detail);
        }
        Some(Decided { record, resolution: Some(resolution) })
    }

    /// Whether the decision counts, or means `Ask`.
    fn is_for_the_policy(&self, record: &Approval, decision: &Decision, task: &Task) -> bool {
        let is_a_payment = record.need == Need::X402Payment;
        match decision {
            Decision::Ask => false,
            Decision::Deny(_) => true,
            Decision::Pay => is_a_payment && self.may_pay_unasked(task),
            // A policy that says yes to every question must spend no money.
            _ => !is_a_payment,
        }
    }

    #[cfg(not(feature = "x402"))]
    fn may_pay_unasked(&self, _: &Task) -> bool {
        false
    }

    /// Acts on a record that has just been written to the ledger.
    pub(super) async fn carry_out(
        &mut self,
        Decided { record, resolution }: Decided,
        task: &Task,
    ) -> Result<(), Error> {
        let Some((message, resolution)) = resolution.and_then(|decided| Some((decided.message.clone()?, decided)))
        else {
            return self.refresh_approval(record, task).await;
        };
        self.keep_trying(&record, resolution);
        self.resume_unattended(Claim::new(record, message)).await
    }

    /// Takes up an answer of the policy that another process could not deliver, as before a restart. The ledger does
    /// not keep the answer, which may be a credential, so the policy is asked again.
    pub(super) async fn take_up(&mut self, record: &Approval, task: &Task) {
        let is_undelivered = record.is_automatic && record.state == ApprovalState::Pending;
        // The other process had the signed payment, and signing a second one is for a person to decide.
        if !is_undelivered || record.need == Need::X402Payment || self.undelivered.is_some() || self.has_taken_up {
            return;
        }
        self.has_taken_up = true;
        let decision = self.shared.broker.consult(&mut record.clone()).await;
        if self.is_for_the_policy(record, &decision, task)
            && let Ok(resolution) = resolve(record, decision)
        {
            self.keep_trying(record, resolution);
        }
    }

    fn keep_trying(&mut self, record: &Approval, resolution: Resolution) {
        self.automatic_answers += 1;
        let mut backoff = Backoff::doubling(FIRST_RETRY, SLOWEST_RETRY);
        let next_try = Instant::now() + backoff.next_delay();
        self.undelivered =
            Some(Box::new(Undelivered { approval_id: record.id.clone(), resolution, backoff, next_try }));
    }

    /// Tries the policy's answer again, unless its question has closed.
    pub(super) async fn redeliver(&mut self) -> Result<(), Error> {
        let Some(undelivered) = &mut self.undelivered else { return Ok(()) };
        let next_try = Instant::now() + undelivered.backoff.next_delay();
        undelivered.next_try = next_try;
        match self.reload_before_answer().await {
            // The agent is still down. Nothing was claimed, so an outage adds no lines to the audit.
            Err(Error::ResumeFailed(cause)) if cause.is_transient() => {
                self.alarm = Some(next_try);
                return Ok(());
            }
            Err(Error::ResumeFailed(cause)) => return Err(Error::Call(cause)),
            other => other?,
        }
        let Some(record) = self.current_approval().await? else { return Ok(()) };
        let Some(undelivered) = self.undelivered.as_ref().filter(|undelivered| undelivered.is_for(&record)) else {
            return Ok(());
        };
        let resolution = &undelivered.resolution;
        let line = AuditLine::automatic(resolution);
        match self.shared.broker.claim(&record, resolution.message.clone(), line).await {
            Ok(Some(claim)) => self.resume_unattended(claim).await,
            Ok(None) | Err(Error::NotOpen) => self.review().await,
            Err(error) => Err(error),
        }
    }

    async fn resume_unattended(&mut self, claim: Claim) -> Result<(), Error> {
        // Boxed because it is recursive: the answer may lead to the next pause.
        match Box::pin(self.resume(claim, SendMessage::default())).await {
            // The prompt is open again, and its note says why.
            Err(Error::ResumeFailed(_) | Error::ResumeUnknown(_) | Error::NotPaid(_)) => Ok(()),
            other => other,
        }
    }
}
