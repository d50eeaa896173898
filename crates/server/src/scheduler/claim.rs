//! The write that gives a task's lease to this server, with all that the run after it needs.

use std::sync::Arc;

use a2ax_store::{Append, Appended, Error, Input, Seq, Snapshot};

use super::Passage;
use crate::{
    Principal,
    agents::HostedAgent,
    budget::Reservation,
    run::{Origin, StoreRetry},
    server::Core,
};

/// A run that may begin once `append` is committed.
pub(crate) struct Claim {
    pub core: Arc<Core>,
    pub hosted: Arc<HostedAgent>,
    pub caller: Arc<Principal>,
    /// The message to work on.
    pub input: Arc<Input>,
    /// The task without the entries of `append`.
    pub before: Arc<Snapshot>,
    pub origin: Origin,
    pub passage: Passage,
    /// Takes the lease. It holds the caller's message, or the entry that marks a takeover.
    pub append: Append,
    /// Covers `input` and `before`.
    pub memory: Reservation,
}

impl Claim {
    pub(super) async fn commit(&self) -> Result<Appended, Error> {
        self.core.append(self.append.clone()).await
    }

    /// Repeats a commit whose outcome is unknown until the store gives one. The store writes it at
    /// most once. Gives the number of its last entry if it is in the log.
    pub(super) async fn resolve_doubt(&self) -> Option<Seq> {
        let mut retry = StoreRetry::new();
        while retry.wait(&self.core).await {
            match self.commit().await {
                Ok(Appended::Committed { seq, .. }) => return Some(seq),
                Err(Error::InDoubt(_) | Error::Failed(_)) => {}
                _ => break,
            }
        }
        None
    }
}
