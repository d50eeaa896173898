//! The settings for who answers an agent's questions.

use std::{sync::Arc, time::Duration};

use a2ax_proto::approval::Policy;

/// Who answers an agent's questions. By default, the task's caller or an operator.
#[derive(Clone, Default)]
#[must_use]
pub struct Rules {
    pub(super) operator_only: bool,
    pub(super) expiry: Option<Duration>,
    pub(super) policy: Option<Arc<dyn Policy>>,
}

impl Rules {
    /// Refuses the caller's own answers. They can still cancel.
    pub fn operator_only(self) -> Self {
        Self { operator_only: true, ..self }
    }

    /// Asks this policy about each pause. It may be asked again after a restart, and by each replica;
    /// only one answer counts.
    pub fn policy(self, policy: impl Policy + 'static) -> Self {
        Self { policy: Some(Arc::new(policy)), ..self }
    }

    /// Cancels a task that nobody has answered after this long, or up to a minute more.
    pub fn expire_after(self, expiry: Duration) -> Self {
        Self { expiry: Some(expiry), ..self }
    }

    /// Whether the hub must look for paused tasks and act on them by itself.
    pub(crate) fn needs_worker(&self) -> bool {
        self.policy.is_some() || self.expiry.is_some()
    }
}
