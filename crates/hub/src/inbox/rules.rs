//! Who answers an agent's questions, and the check that no answer gets past a policy's denial.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use a2ax_proto::{
    ErrorKind, ProtocolError, Task, Timestamp,
    approval::{Approval, Decision, Policy},
};
use futures_util::FutureExt;
use tokio::time::timeout;

use super::{
    paused::approval_of,
    ruling::{POLICY, denied_by},
};

/// How long an answer waits for the policy before it is refused.
const POLICY_TIME: Duration = Duration::from_secs(30);

/// Who answers an agent's questions. By default, the task's caller or an operator.
#[derive(Clone, Default)]
#[must_use]
pub struct Rules {
    pub(crate) operator_only: bool,
    pub(super) expiry: Option<Duration>,
    pub(super) policy: Option<Arc<dyn Policy>>,
    never_denies: bool,
}

impl Rules {
    /// Refuses the caller's own answers. They can still cancel.
    pub fn operator_only(self) -> Self {
        Self { operator_only: true, ..self }
    }

    /// Asks this policy about each pause, and again before any answer is accepted. Its denial holds against
    /// the caller and operators alike, so a context has only one unfinished task at a time.
    ///
    /// Each replica may ask it, and so may the next hub after a restart; only one decision counts.
    pub fn policy(self, policy: impl Policy + 'static) -> Self {
        Self { policy: Some(Arc::new(policy)), never_denies: false, ..self }
    }

    /// Like [`Rules::policy`], for one that only approves or answers. Answers and contexts are not checked against it.
    pub fn approving_policy(self, policy: impl Policy + 'static) -> Self {
        Self { policy: Some(Arc::new(policy)), never_denies: true, ..self }
    }

    /// Cancels a task that nobody has answered after this long.
    pub fn expire_after(self, expiry: Duration) -> Self {
        Self { expiry: Some(expiry), ..self }
    }

    /// Whether the hub must look for paused tasks and act on them by itself.
    pub(crate) fn needs_worker(&self) -> bool {
        self.policy.is_some() || self.expiry.is_some()
    }

    fn may_deny(&self) -> bool {
        self.policy.is_some() && !self.never_denies
    }

    /// Whether there are answers that the caller may not give.
    pub(super) fn guards_contexts(&self) -> bool {
        self.operator_only || self.may_deny()
    }

    pub(super) fn expires_at(&self, paused: &Task) -> Option<Timestamp> {
        paused.status.timestamp?.checked_add(self.expiry?).ok()
    }

    pub(super) fn has_expired(&self, paused: &Task) -> bool {
        self.expires_at(paused).is_some_and(|at| at <= Timestamp::now())
    }

    /// What the policy decides. Without one, or if it panics, a person does.
    pub(super) async fn consult(&self, approval: Approval) -> Decision {
        let Some(policy) = &self.policy else { return Decision::Ask };
        AssertUnwindSafe(async { policy.decide(approval).await }).catch_unwind().await.unwrap_or(Decision::Ask)
    }

    /// Whether the policy is going to decide this task's pause, so that no person need be asked.
    pub(crate) async fn will_decide(&self, agent: &str, task: &Task) -> bool {
        if self.policy.is_none() {
            return false;
        }
        let Some(approval) = approval_of(agent, task) else { return false };
        let decision = timeout(POLICY_TIME, self.consult(approval)).await;
        decision.is_ok_and(|decision| !matches!(decision, Decision::Ask | Decision::Pay))
    }

    /// Refuses a person's decision if the policy denies the question, or the calls as the decision changes them.
    pub(super) async fn enforce(&self, approval: &Approval, decision: &Decision) -> Result<(), ProtocolError> {
        if !self.may_deny() || matches!(decision, Decision::Deny(_)) {
            return Ok(());
        }
        self.refuse_if_denied(approval.clone()).await?;
        match edited(approval, decision) {
            Some(edited) => self.refuse_if_denied(edited).await,
            None => Ok(()),
        }
    }

    async fn refuse_if_denied(&self, approval: Approval) -> Result<(), ProtocolError> {
        match timeout(POLICY_TIME, self.consult(approval)).await {
            Ok(Decision::Deny(why)) => {
                Err(ProtocolError::new(ErrorKind::PermissionDenied, denied_by(POLICY, why.trim())))
            }
            Ok(_) => Ok(()),
            Err(_) => Err(ProtocolError::new(ErrorKind::Unavailable, "the policy did not decide in time; try again")),
        }
    }
}

/// The approval with its calls as a decision changes them, or `None` if it changes none.
fn edited(approval: &Approval, decision: &Decision) -> Option<Approval> {
    let answer = approval.asked.resolve(decision.clone()).ok()?.message?;
    let asked = approval.asked.as_edited_by(&answer)?;
    Some(Approval { question: asked.to_string(), asked, ..approval.clone() })
}
