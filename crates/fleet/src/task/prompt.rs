//! One prompt for each pause, whoever else sees the same pause, and none once the task moves on.

use std::{sync::Arc, time::Duration};

use a2ax_client::rt::Instant;
use a2ax_proto::{Task, Timestamp};

use super::{actor::TaskActor, mailbox::WaitState};
use crate::{
    Approval, ApprovalState, Decision, Error, Pause, Verdict,
    approvals::{AuditLine, Broker, POLICY, has_lapsed},
};

/// After this long, whoever was sending an answer is taken to have died.
const RESUME_TAKES_AT_MOST: Duration = Duration::from_secs(60);
/// Another process may decide a prompt without the task changing.
const REVIEW_EVERY: Duration = Duration::from_secs(15);
const VIEW_LAGS_AT_MOST: Duration = Duration::from_secs(30);
/// An agent that asks for ever and a policy that always answers would never stop.
const MAX_AUTOMATIC_ANSWERS: u32 = 100;

impl TaskActor {
    /// The task without its artifacts, and without any patch.
    fn outline(&self) -> Task {
        self.slot.read(|entry| entry.snapshot(false).task).unwrap_or_default()
    }

    /// `fresh` says that this pause came after the last answer, even if it looks the same.
    pub(super) async fn on_pause(&mut self, fresh: bool) -> Result<(), Error> {
        let (broker, task) = (self.shared.broker.clone(), self.outline());
        let Some(mut asked) = Approval::of_pause(&self.agent.name, &task, Timestamp::now()) else { return Ok(()) };
        let mut decided = None;
        loop {
            let known = broker.ledger.approval_of(&self.agent.name, &self.task_id).await?;
            if let Some(known) = known.as_ref().filter(|known| is_same_or_later_pause(known, &asked, fresh)) {
                return self.refresh_approval(known.clone(), &task).await;
            }
            let decision = match decided.take() {
                Some(decision) => decision,
                None => broker.consult(&mut asked).await,
            };
            let (state, line) = match &decision {
                Decision::Allow(reply) if self.automatic_answers < MAX_AUTOMATIC_ANSWERS => {
                    (ApprovalState::Resuming, Some(AuditLine::by(POLICY, Verdict::AutoAllowed, reply.answer())))
                }
                Decision::Deny(reason) => {
                    (ApprovalState::Denied, Some(AuditLine::by(POLICY, Verdict::AutoDenied, reason.clone())))
                }
                _ => (ApprovalState::Pending, None),
            };
            let note = if let Decision::Deny(reason) = &decision { Some(reason.clone()) } else { None };
            let record = Approval { state, note, updated_at: Timestamp::now(), ..asked.clone() };
            let replaced =
                known.as_ref().map(|known| (known, closing_audit_entry(known, &task, "the task asked something else")));
            if !broker.replace(replaced, Some((&record, line))).await? {
                decided = Some(decision);
                continue;
            }
            let (Decision::Allow(reply), ApprovalState::Resuming) = (decision, state) else {
                return self.refresh_approval(record, &task).await;
            };
            self.automatic_answers += 1;
            return match Box::pin(self.resume(record, ApprovalState::Pending, reply.into())).await {
                // The prompt is open for a person now, and says why.
                Err(Error::ResumeFailed(_) | Error::ResumeUnknown(_)) => Ok(()),
                other => other,
            };
        }
    }

    /// Looks at the record again, for what time or someone else has done to it.
    pub(super) async fn review(&mut self) -> Result<(), Error> {
        let record = self.shared.broker.ledger.approval_of(&self.agent.name, &self.task_id).await?;
        let (task, in_turn) = (self.outline(), self.is_in_turn());
        match record.filter(|_| task.status.state.is_paused() && !in_turn) {
            Some(record) => self.refresh_approval(record, &task).await,
            None => {
                self.keep_alive.open_prompt = false;
                Ok(())
            }
        }
    }

    async fn refresh_approval(&mut self, mut record: Approval, task: &Task) -> Result<(), Error> {
        let broker = &self.shared.broker;
        let next = match record.state.is_open() && was_answered(&record, task) {
            true => broker.advance(&record, ApprovalState::Answered, closing_audit_entry(&record, task, "")).await?,
            false => overdue(broker, &record).await?,
        };
        record = next.unwrap_or(record);
        let due = match record.state {
            ApprovalState::Pending => record.expires_at,
            ApprovalState::Resuming => record.updated_at.checked_add(RESUME_TAKES_AT_MOST).ok(),
            _ => None,
        };
        let until_due = due.map(|due| Duration::try_from(Timestamp::now().duration_until(due)).unwrap_or_default());
        self.alarm =
            record.state.is_open().then(|| Instant::now() + until_due.unwrap_or(REVIEW_EVERY).min(REVIEW_EVERY));
        (self.keep_alive.open_prompt, self.keep_alive.until_settled) = (record.state.is_open(), false);
        self.wait_state.send_replace(WaitState::Paused(Arc::new(record)));
        Ok(())
    }

    /// Removes the record of a pause that the task has left.
    pub(super) async fn close_prompt(&mut self, why: &str) -> Result<(), Error> {
        let broker = &self.shared.broker;
        while let Some(record) = broker.ledger.approval_of(&self.agent.name, &self.task_id).await? {
            let task = self.outline();
            if is_ahead(&record, &task)
                || broker.replace(Some((&record, closing_audit_entry(&record, &task, why))), None).await?
            {
                break;
            }
        }
        self.keep_alive.open_prompt = false;
        Ok(())
    }
}

/// Whether a record already stands for the pause that was seen, or for a later one.
pub(crate) fn is_same_or_later_pause(known: &Approval, seen: &Approval, fresh: bool) -> bool {
    // A pause with neither a time nor a message id cannot show that it is the answered one.
    let asked_again = known.state == ApprovalState::Answered && (fresh || !known.pause.is_distinct());
    let same_words = known.question == seen.question || seen.question.is_empty();
    (known.pause.matches(&seen.pause) && same_words && !asked_again) || is_later(known, &seen.pause)
}

/// Another process may be further along, and have seen a pause that is yet to reach this one.
pub(crate) fn is_ahead(record: &Approval, task: &Task) -> bool {
    is_later(record, &Pause::of(task)) && !task.status.state.is_terminal()
}

/// A view that lags does so only briefly. After that, it is the agent's clocks that disagree.
fn is_later(record: &Approval, seen: &Pause) -> bool {
    seen.precedes(&record.pause)
        && record.created_at.checked_add(VIEW_LAGS_AT_MOST).is_ok_and(|at| at > Timestamp::now())
}

fn was_answered(record: &Approval, task: &Task) -> bool {
    task.history.iter().any(|message| message.message_id == record.id)
}

/// What the audit should say of a record that no longer waits.
pub(crate) fn closing_audit_entry(record: &Approval, task: &Task, why: &str) -> Option<AuditLine<'static>> {
    match record.state {
        ApprovalState::Pending | ApprovalState::Unknown if was_answered(record, task) => {
            Some(AuditLine::fact(Verdict::ResumeConfirmed, "the answer is in the task's history"))
        }
        ApprovalState::Pending | ApprovalState::Unknown => Some(AuditLine::fact(Verdict::Withdrawn, why)),
        _ => None,
    }
}

/// Applies what the clock has to say about a record. Gives it back if that changed it.
pub(crate) async fn overdue(broker: &Broker, record: &Approval) -> Result<Option<Approval>, Error> {
    let abandoned_at = record.updated_at.checked_add(RESUME_TAKES_AT_MOST).unwrap_or(Timestamp::MAX);
    if record.state == ApprovalState::Resuming && abandoned_at <= Timestamp::now() {
        let line =
            AuditLine::fact(Verdict::ResumeUnknown, "whoever was sending the answer stopped before it was confirmed");
        return broker.advance(record, ApprovalState::Unknown, Some(line)).await;
    }
    if has_lapsed(record) { broker.lapse(record).await } else { Ok(None) }
}
