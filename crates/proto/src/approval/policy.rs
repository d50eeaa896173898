//! Deciding without a person.

use futures_core::future::BoxFuture;

use super::Approval;
use crate::Message;

/// Decides what needs no person. Any `Fn(Approval) -> impl Future<Output = Decision>` is one.
///
/// It is asked once for each pause and each payment. If it panics, a person is asked. The task's
/// watcher waits for the decision. So a policy can open that task and read it, but gets
/// `Error::Deciding` if it would answer, cancel, refresh or wait for it.
pub trait Policy: Send + Sync + 'static {
    /// Decides one prompt.
    fn decide(&self, approval: Approval) -> BoxFuture<'_, Decision>;
}

/// What a [`Policy`] decides.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Answers the task with this message. For a payment it means [`Ask`](Self::Ask), so that a
    /// policy that says yes to every question does not spend money.
    Allow(Message),
    /// Approves a payment. For a question it means [`Ask`](Self::Ask).
    Pay,
    /// Sends nothing, for this reason.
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
