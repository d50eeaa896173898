//! Deciding without a person.

use futures_core::future::BoxFuture;

use super::Approval;
use crate::Message;

/// Decides the approvals that need no person. Any `Fn(Approval) -> impl Future<Output = Decision>` is one.
///
/// A fleet and a hub both take a policy, and ask it about each pause. If it panics, a person decides.
///
/// | | In a fleet | In a hub |
/// |---|---|---|
/// | It is asked | Once for each pause and each payment, before anyone else sees it | After the pause is stored, and possibly again: by another replica, or after a restart. Only one decision counts. |
/// | A person takes over | After 100 automatic answers in a row | Once the task has 32 messages from its caller's side |
/// | Meanwhile the task | Waits for the policy. The policy can open and read it. Answering, cancelling, refreshing or awaiting it would deadlock, and fails with `Error::Deciding`. | Stays paused, and its caller can see the question. |
///
/// # Examples
///
/// ```
/// use a2ax_proto::approval::{Approval, Decision, Need, Policy};
///
/// fn cautious() -> impl Policy {
///     async |approval: Approval| match approval.need {
///         Need::AuthRequired => Decision::deny("agents get no credentials"),
///         _ if approval.question == "Use the cache?" => Decision::allow("yes"),
///         _ => Decision::Ask,
///     }
/// }
/// # cautious();
/// ```
pub trait Policy: Send + Sync + 'static {
    /// Decides one approval.
    fn decide(&self, approval: Approval) -> BoxFuture<'_, Decision>;
}

/// What a [`Policy`] decides.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Answers the task with this message. For a payment it means [`Ask`](Self::Ask), so that a
    /// policy that says yes to every question does not spend money.
    Allow(Message),
    /// Approves a payment, which only a fleet makes. For a question it means [`Ask`](Self::Ask).
    Pay,
    /// Gives no answer, and records this reason in the audit. A fleet sends nothing and leaves the task
    /// paused, since the task is the agent's. A hub owns its tasks, so it cancels the task.
    Deny(String),
    /// Leaves it to a person.
    Ask,
}

impl Decision {
    /// Answers with this text or message.
    pub fn allow(reply: impl Into<Message>) -> Self {
        Self::Allow(reply.into())
    }

    /// Denies for this reason.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self::Deny(reason.into())
    }
}

impl<P, F> Policy for P
where
    P: Fn(Approval) -> F + Send + Sync + 'static,
    F: Future<Output = Decision> + Send + 'static,
{
    fn decide(&self, approval: Approval) -> BoxFuture<'_, Decision> {
        Box::pin(self(approval))
    }
}
