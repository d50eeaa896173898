//! Opens one prompt for each pause of a task, asks the policy about it, and closes it when the task moves on.

use std::{sync::Arc, time::Duration};

use a2ax_client::rt::Instant;
use a2ax_proto::{Message, Task, Timestamp};

use super::{actor::TaskActor, mailbox::WaitState};
use crate::{
    Approval, ApprovalState, Decision, Error, Verdict,
    approvals::{
        AuditLine, Audited, POLICY,
        reconcile::{Change, Seen, Transition, confirmed, deadline, reconcile},
    },
    ledger::LedgerFuture,
};

/// Another process may decide a prompt without the task changing, so an open one is read this often.
const REVIEW_EVERY: Duration = Duration::from_secs(15);
/// An agent that asks for ever and a policy that always answers would never stop.
const MAX_AUTOMATIC_ANSWERS: u32 = 100;

/// The record of a new pause, once the policy has seen it.
struct Decided {
    record: Approval,
    /// The policy's answer, if it is to be sent.
    reply: Option<Message>,
}

impl Decided {
    fn audit_line(&self) -> Option<AuditLine<'static>> {
        if let Some(reply) = &self.reply {
            return Some(AuditLine::by(POLICY, Verdict::AutoAllowed, reply.answer()));
        }
        let reason = self.record.note.clone()?;
        Some(AuditLine::by(POLICY, Verdict::AutoDenied, reason))
    }
}

impl TaskActor {
    /// Makes sure that the ledger has a record of the pause that the task is in.
    pub(super) async fn on_pause(&mut self, seen: Seen) -> Result<(), Error> {
        let task = self.outline();
        // The policy is asked once, even if the compare-and-set has to be repeated.
        let mut earlier_try = None;
        loop {
            let known = self.read_approval().await?;
            let Change::Open { closing } = reconcile(known.as_ref(), &task, seen, Timestamp::now()) else {
                return match known {
                    Some(known) => self.refresh_approval(known, &task).await,
                    None => Ok(()),
                };
            };
            if earlier_try.is_none() {
                earlier_try = self.decide(&task).await;
            }
            let Some(mut decided) = earlier_try.take() else { return Ok(()) };
            decided.record.updated_at = Timestamp::now();
            let old = known.as_ref().map(|record| Audited { record, line: closing });
            let new = Audited { record: &decided.record, line: decided.audit_line() };
            if self.shared.broker.replace(old, Some(new)).await? {
                return self.carry_out(decided, &task).await;
            }
            earlier_try = Some(decided);
        }
    }

    /// Asks the policy about the task's pause. Returns `None` if the task is in none.
    async fn decide(&mut self, task: &Task) -> Option<Decided> {
        let mut record = Approval::of_pause(&self.agent.name, task, Timestamp::now())?;
        let mut reply = None;
        match self.shared.broker.consult(&mut record).await {
            Decision::Allow(answer) if self.automatic_answers < MAX_AUTOMATIC_ANSWERS => {
                record.state = ApprovalState::Resuming;
                reply = Some(answer);
            }
            Decision::Deny(reason) => {
                record.state = ApprovalState::Denied;
                record.note = Some(reason);
            }
            _ => {}
        }
        Some(Decided { record, reply })
    }

    async fn carry_out(&mut self, Decided { record, reply }: Decided, task: &Task) -> Result<(), Error> {
        let Some(reply) = reply else { return self.refresh_approval(record, task).await };
        self.automatic_answers += 1;
        // Boxed because it is recursive: the answer may lead to the next pause.
        match Box::pin(self.resume(record, ApprovalState::Pending, reply.into())).await {
            // The prompt is now open for a person, and its note says why.
            Err(Error::ResumeFailed(_) | Error::ResumeUnknown(_)) => Ok(()),
            other => other,
        }
    }

    /// Reads the record again, since it may have expired or been decided elsewhere.
    pub(super) async fn review(&mut self) -> Result<(), Error> {
        let record = self.read_approval().await?;
        let task = self.outline();
        match record {
            Some(record) if task.status.state.is_paused() && !self.is_in_turn() => {
                self.refresh_approval(record, &task).await
            }
            _ => {
                self.keep_alive.open_prompt = false;
                Ok(())
            }
        }
    }

    /// Advances the record if it is confirmed or overdue, shows it to the handles, and sets the
    /// alarm for the next review.
    async fn refresh_approval(&mut self, record: Approval, task: &Task) -> Result<(), Error> {
        let broker = &self.shared.broker;
        let advanced = match confirmed(&record, task) {
            Some(Transition { state, line }) => broker.advance(&record, state, line).await?,
            None => broker.advance_if_overdue(&record).await?,
        };
        let record = advanced.unwrap_or(record);
        let is_open = record.state.is_open();
        self.alarm = is_open.then(|| Instant::now() + time_to_next_review(&record));
        self.keep_alive.open_prompt = is_open;
        self.keep_alive.until_settled = false;
        self.wait_state.send_replace(WaitState::Paused(Arc::new(record)));
        Ok(())
    }

    /// Removes the record of a pause that the task has left.
    pub(super) async fn close_prompt(&mut self, seen: Seen) -> Result<(), Error> {
        while let Some(record) = self.read_approval().await? {
            let task = self.outline();
            if self.shared.broker.reconcile(&self.agent.name, Some(&record), &task, seen).await? {
                break;
            }
        }
        self.keep_alive.open_prompt = false;
        Ok(())
    }

    /// The ledger's record of the task's latest pause.
    pub(super) fn read_approval(&self) -> LedgerFuture<'_, Option<Approval>> {
        self.shared.broker.ledger.approval_of(&self.agent.name, &self.task_id)
    }

    /// The task without its artifacts, and without any patch.
    fn outline(&self) -> Task {
        self.slot.read(|entry| entry.outline().task).unwrap_or_default()
    }
}

fn time_to_next_review(record: &Approval) -> Duration {
    let Some(deadline) = deadline(record) else { return REVIEW_EVERY };
    let time_left = Duration::try_from(Timestamp::now().duration_until(deadline)).unwrap_or_default();
    time_left.min(REVIEW_EVERY)
}
