//! Deciding without a person.

use futures_core::future::BoxFuture;

use super::{Approval, Decision};

/// Decides the approvals that need no person. Any `Fn(Approval) -> impl Future<Output = Decision>` is one.
///
/// A fleet and a hub both take a policy, and ask it about each pause. If it panics, a person decides.
///
/// | | In a fleet | In a hub |
/// |---|---|---|
/// | It is asked | Once for each pause and each payment, before anyone else sees it; and after a restart, about an answer that had not arrived | After the pause is stored, and possibly again: by another replica, after a restart, and before anyone's answer is accepted. Only one decision counts. |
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

impl<P, F> Policy for P
where
    P: Fn(Approval) -> F + Send + Sync + 'static,
    F: Future<Output = Decision> + Send + 'static,
{
    fn decide(&self, approval: Approval) -> BoxFuture<'_, Decision> {
        Box::pin(self(approval))
    }
}
