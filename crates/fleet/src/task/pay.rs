//! Has the payer sign for a task that has paused for a payment.

use a2ax_proto::{Json, Task};

use super::actor::TaskActor;
use crate::{
    Approval, Error, Need,
    approvals::{DECIDING, claim::Claim},
    cache::Key,
    x402::{Challenge, in_task},
};

/// A payment, kept so that another try sends the same one. An agent can settle it only once.
pub(super) struct Signed {
    approval_id: String,
    payload: Json,
}

impl TaskActor {
    /// Whether the policy may pay. If the task asks for a second payment, a person decides.
    pub(super) fn may_pay_unasked(&self, task: &Task) -> bool {
        self.signed.is_none() && !task.history.iter().any(in_task::is_payment)
    }

    /// Adds the signed payment to a claim that needs one. The claim comes first, so that of
    /// several who approve at once, only one has anything signed.
    pub(super) async fn with_payment(&mut self, mut claim: Claim) -> Result<Claim, Error> {
        if claim.record.need != Need::X402Payment || !in_task::is_unsigned(&claim.message) {
            return Ok(claim);
        }
        match self.sign(&claim.record).await {
            Ok(payload) => {
                in_task::attach(&mut claim.message, payload);
                Ok(claim)
            }
            Err(why) => {
                self.undelivered = None;
                self.shared.broker.not_delivered(&claim.record, why.clone()).await?;
                self.review().await?;
                Err(Error::NotPaid(why))
            }
        }
    }

    async fn sign(&mut self, record: &Approval) -> Result<Json, String> {
        if let Some(signed) = self.signed.as_ref().filter(|signed| signed.approval_id == record.id) {
            return Ok(signed.payload.clone());
        }
        let payer = self.shared.payer.clone().ok_or("this fleet has no payer; give it one with `payments`")?;
        let challenge = Challenge::of(record).ok_or("the agent's terms are not an x402 challenge of version 1 or 2")?;
        // The actor waits for the payer as it does for the policy, so the same deadlock must be refused.
        let payment = DECIDING.scope(Key::task(&self.agent.name, &self.task_id), payer.pay(challenge)).await?;
        let payload = in_task::payload(payment)?;
        self.signed = Some(Box::new(Signed { approval_id: record.id.clone(), payload: payload.clone() }));
        Ok(payload)
    }
}
