//! The way of a decision through the ledger: resolved, claimed, and then delivered or reopened.
//!
//! A task's actor and the [`Journal`](crate::Journal) both go this way, so of two processes that decide at once, one wins.

use a2ax_proto::{
    Message, Task,
    approval::{Decider, PAUSE_KEY, Question, Resolution},
};

use super::{AuditLine, Broker, POLICY};
use crate::{Approval, ApprovalState, Decision, Error, Need, Pause, Verdict};

/// The right to send one message to one question. Whoever holds it must report what became of the message.
pub(crate) struct Claim {
    /// In the state `Resuming`.
    pub record: Approval,
    pub message: Message,
}

impl Claim {
    /// Addresses the message to the record's task and pause.
    pub fn new(record: Approval, mut message: Message) -> Self {
        message.task_id.clone_from(&record.task_id);
        name_pause(&mut message, &record.pause);
        Self { record, message }
    }
}

/// Lets an a2ax server refuse the message if the task is in another pause by the time that it arrives.
pub(crate) fn name_pause(message: &mut Message, pause: &Pause) {
    if let Some(token) = pause.token() {
        message.metadata.insert(PAUSE_KEY, token.as_str());
    }
}

/// Reads the question from the record's task if 0.1.0 stored the record, with only its words. Any
/// other keeps its own: that is what a person was shown, and a task that is read again may not have it.
pub(crate) fn with_current_question(mut record: Approval, task: &Task) -> Approval {
    if record.lacks_its_question()
        && let Some(current) = Question::of(task)
    {
        record.asked = current;
    }
    record
}

/// What a decision means for this approval.
pub(crate) fn resolve(record: &Approval, decision: Decision) -> Result<Resolution, Error> {
    match (record.need, &decision) {
        #[cfg(feature = "x402")]
        (Need::X402Payment, Decision::Pay) => Ok(crate::x402::in_task::unsigned_payment()),
        #[cfg(not(feature = "x402"))]
        (Need::X402Payment, Decision::Pay) => Err(Error::NotPaid("paying needs the feature `x402`".into())),
        (_, Decision::Pay) => Err(Error::WrongKind),
        _ => Ok(record.asked.resolve(decision)?),
    }
}

impl<'a> AuditLine<'a> {
    /// The decision of a person or of the application.
    pub fn decided_by(by: &'a str, resolution: &Resolution) -> Self {
        Self::by(by, resolution.verdict(Decider::Person), resolution.detail.clone().unwrap_or_default())
    }

    /// The decision of the policy.
    pub fn automatic(resolution: &Resolution) -> Self {
        Self::by(POLICY, resolution.verdict(Decider::Policy), resolution.detail.clone().unwrap_or_default())
    }
}

impl Broker {
    /// Commits a decision with its audit line. Gives `None` for a denial that sends nothing, and
    /// [`Error::NotOpen`] if someone else decided first.
    pub async fn claim(
        &self,
        record: &Approval,
        message: Option<Message>,
        line: AuditLine<'_>,
    ) -> Result<Option<Claim>, Error> {
        let state = if message.is_some() { ApprovalState::Resuming } else { ApprovalState::Denied };
        if state == record.state {
            return Err(Error::NotOpen);
        }
        let claimed = self.advance(record, state, Some(line)).await?.ok_or(Error::NotOpen)?;
        Ok(message.map(|message| Claim::new(claimed, message)))
    }

    /// Records that the agent has the answer.
    pub async fn delivered(&self, claimed: &Approval) -> Result<(), Error> {
        self.settle(claimed, ApprovalState::Answered, None).await
    }

    /// Opens the prompt again after its send failed, and gives the error to report.
    pub async fn send_failed(&self, claimed: &Approval, cause: a2ax_client::Error) -> Result<Error, Error> {
        // The watch turns a transient failure of the send into `OutcomeUnknown`, after looking in the
        // history. So any other transient error came from a read before the send.
        let may_have_arrived = matches!(cause, a2ax_client::Error::OutcomeUnknown { .. })
            || (cause.may_have_run() && !cause.is_transient());
        if !may_have_arrived {
            // An answer that the agent has refused would only be refused again.
            let claimed = Approval { is_automatic: claimed.is_automatic && cause.is_transient(), ..claimed.clone() };
            self.not_delivered(&claimed, cause.to_string()).await?;
            return Ok(Error::ResumeFailed(cause));
        }
        let line = AuditLine::fact(Verdict::ResumeUnknown, cause.to_string());
        self.settle(claimed, ApprovalState::Unknown, Some(line)).await?;
        Ok(Error::ResumeUnknown(cause))
    }

    /// Opens the prompt again, because the agent surely has not taken the answer.
    pub async fn not_delivered(&self, claimed: &Approval, why: String) -> Result<(), Error> {
        // A claim has a note only if an earlier answer may have arrived. This failure does not remove that doubt.
        let state = if claimed.note.is_some() { ApprovalState::Unknown } else { ApprovalState::Pending };
        self.settle(claimed, state, Some(AuditLine::fact(Verdict::ResumeFailed, why))).await
    }

    /// Records what became of an answer. If it was slow, another process may have marked it unknown
    /// meanwhile. That is overwritten, since only the sender knows the outcome.
    async fn settle(&self, claimed: &Approval, state: ApprovalState, line: Option<AuditLine<'_>>) -> Result<(), Error> {
        if let Some(record) = self.ledger.approval(&claimed.id).await?
            && (record.revision == claimed.revision || record.state == ApprovalState::Unknown)
        {
            self.advance(&Approval { is_automatic: claimed.is_automatic, ..record }, state, line).await?;
        }
        Ok(())
    }
}
