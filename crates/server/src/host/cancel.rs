//! What an agent that relays another can say about a cancel that it allows.

use crate::Cancel;

/// How a cancel stands at the relayed agent, if that has not simply granted it to a run on this server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CancelReport {
    /// The agent has not been given the message.
    NotStarted,
    /// The agent could not be asked, or did not answer. The task's final status says that it may still be running.
    Unconfirmed,
    /// The agent has granted it, and the run that follows the task is not on this server.
    FollowedElsewhere,
}

impl Cancel {
    /// For an agent that relays another: says how things stand there, before [`Agent::cancel`](crate::Agent::cancel)
    /// returns `Ok`. The first report counts.
    pub fn report(&self, report: CancelReport) {
        self.report.set(report).ok();
    }
}
