//! Decides a task's question for a program that sends the answer itself.

use std::time::Duration;

use a2ax_client::Client;
use a2ax_proto::{ErrorKind, Event, Message, Task, Timestamp, approval::PAUSE_KEY};

use super::Journal;
use crate::{
    Approval, ApprovalState, Decision, Error, Pause,
    approvals::{
        AuditLine,
        claim::{name_pause, resolve, with_current_question},
        reconcile::Seen,
    },
};

/// A question that was answered this recently is taken to be what a second answer was meant for too.
const RACE_LASTS: Duration = Duration::from_secs(5);

impl Journal {
    /// Decides a task's question in the name of `by`, and gives the message that says so in the agent's
    /// terms. Gives `None` for a denial that sends nothing. `shown` is the pause that the person saw; without
    /// it, the decision is for the one that the task is in.
    ///
    /// The approval is now claimed, so send the message, and then call [`sent`](Self::sent) or
    /// [`answer_failed`](Self::answer_failed). A task that is not remembered has no approval and no audit.
    ///
    /// # Errors
    ///
    /// - [`Error::NotOpen`] if someone else decided first, or the task has left the pause that was shown.
    /// - [`Error::CannotDecide`] if the decision cannot be said in the agent's terms.
    /// - [`Error::NotPaused`] if there is nothing to approve or deny, and [`Error::Call`] if the task cannot be read.
    pub async fn prepare_answer(
        &self,
        agent: &str,
        task_id: &str,
        shown: Option<&Pause>,
        decision: Decision,
        by: &str,
        client: &Client,
    ) -> Result<Option<Message>, Error> {
        if decision == Decision::Pay {
            return Err(Error::NotPaid("only a fleet with a payer can pay".into()));
        }
        // Read before the task, so that a decision that is made meanwhile is noticed.
        let before = self.broker.ledger.approval_of(agent, task_id).await?;
        let task = match client.get_task(task_id.to_owned()).await {
            Ok(task) => task,
            Err(cause) => return self.prepare_unread(before, task_id, shown, decision, by, cause).await,
        };
        if let Some(repeat) = as_repeat(&decision, &task) {
            return Ok(Some(repeat));
        }
        if let Some(before) = &before
            && self.is_taken(before, shown).await?
            && !task.status.state.is_terminal()
        {
            return Err(Error::NotOpen);
        }
        let Some(current) = Approval::of_pause(agent, &task, Timestamp::now()) else {
            self.note(agent, &task, Seen::Read).await?;
            return follow_up(&task, shown, decision).map(Some);
        };
        let record = self.record_for(agent, &task, before.as_ref()).await?;
        if shown.is_some_and(|shown| !shown.matches(&current.pause)) {
            return Err(Error::NotOpen);
        }
        if let Some(record) = record {
            return self.claim(&with_current_question(record, &task), decision, by).await;
        }
        let Some(mut message) = resolve(&current, decision)?.message else { return Ok(None) };
        message.task_id = Some(task_id.to_owned());
        name_pause(&mut message, &current.pause);
        Ok(Some(message))
    }

    /// Notes that a message from [`prepare_answer`](Self::prepare_answer) met this error in a watch before
    /// the agent responded. Its approval is open again, or in doubt if the message may have arrived.
    pub async fn answer_failed(&self, agent: &str, message: &Message, cause: &a2ax_client::Error) -> Result<(), Error> {
        if let Some(claimed) = self.claim_of(agent, message).await? {
            self.broker.send_failed(&claimed, cause.clone()).await?;
        }
        Ok(())
    }

    /// Closes the approval that was claimed for a message, which the agent has taken.
    pub(super) async fn answer_taken(&self, agent: &str, message: &Message, opening: &Event) -> Result<(), Error> {
        let Some(claimed) = self.claim_of(agent, message).await? else { return Ok(()) };
        self.broker.delivered(&claimed).await?;
        if let Event::Message(_) = opening {
            // The agent answered with a message, so if the task is still paused, it is asking anew.
            let task = Task { id: claimed.task_id.unwrap_or_default(), ..Task::default() };
            self.reconcile(agent, &task, Seen::Gone("the agent answered with a message")).await?;
        }
        Ok(())
    }

    async fn claim_of(&self, agent: &str, message: &Message) -> Result<Option<Approval>, Error> {
        let Some(task_id) = &message.task_id else { return Ok(None) };
        let record = self.broker.ledger.approval_of(agent, task_id).await?;
        Ok(record.filter(|record| {
            matches!(record.state, ApprovalState::Resuming | ApprovalState::Unknown)
                && record.pause.token() == message.metadata.parse(PAUSE_KEY)
        }))
    }

    async fn claim(&self, record: &Approval, decision: Decision, by: &str) -> Result<Option<Message>, Error> {
        // An answer keeps its own id, which may be its sender's idempotency key.
        let id = match &decision {
            Decision::Allow(given) => given.message_id.clone(),
            _ => record.id.clone(),
        };
        let resolution = resolve(record, decision)?;
        let line = AuditLine::decided_by(by, &resolution);
        let claim = self.broker.claim(record, resolution.message, line).await?;
        Ok(claim.map(|claim| Message { message_id: id, ..claim.message }))
    }

    /// Whether someone else's answer to this record stands in the way.
    async fn is_taken(&self, record: &Approval, shown: Option<&Pause>) -> Result<bool, Error> {
        if shown.is_some_and(|shown| !shown.matches(&record.pause)) {
            return Ok(false);
        }
        Ok(match record.state {
            ApprovalState::Resuming => self.broker.advance_if_overdue(record).await?.is_none(),
            ApprovalState::Answered => {
                record.updated_at.checked_add(RACE_LASTS).is_ok_and(|end| Timestamp::now() < end)
            }
            _ => false,
        })
    }

    /// The open or denied record of the pause that the task is in, or `None` if the task is not remembered.
    /// `before` is the task's record from before the task was read.
    async fn record_for(&self, agent: &str, task: &Task, before: Option<&Approval>) -> Result<Option<Approval>, Error> {
        let ledger = &self.broker.ledger;
        let known = ledger.approval_of(agent, &task.id).await?;
        if let Some(before) = before
            && known.as_ref().is_none_or(|known| known.id != before.id || is_newly_decided(before, known))
        {
            return Err(Error::NotOpen);
        }
        if known.is_none() && self.broker.remembered(agent, &task.id).await?.is_none() {
            return Ok(None);
        }
        let seen = match before {
            // The task was read after this record, so if it seems older, the agent's clock has gone back.
            Some(before) if before.state != ApprovalState::Resuming && Pause::of(task).precedes(&before.pause) => {
                Seen::BeforeAnswer
            }
            // The turn of an answer that `is_taken` let pass is long over, so the task is asking anew.
            Some(before) if before.state == ApprovalState::Answered => Seen::AfterTurn,
            _ => Seen::Read,
        };
        ledger.update(agent, &task.id, task.status.state).await?;
        self.broker.reconcile(agent, known.as_ref(), task, seen).await?;
        let record = ledger.approval_of(agent, &task.id).await?.ok_or(Error::NotOpen)?;
        let is_taken = matches!(record.state, ApprovalState::Resuming | ApprovalState::Answered);
        if is_taken || !record.pause.matches(&Pause::of(task)) {
            return Err(Error::NotOpen);
        }
        Ok(Some(record))
    }

    /// Goes by the ledger alone, because an agent that cannot read tasks may still resume them.
    async fn prepare_unread(
        &self,
        record: Option<Approval>,
        task_id: &str,
        shown: Option<&Pause>,
        decision: Decision,
        by: &str,
        cause: a2ax_client::Error,
    ) -> Result<Option<Message>, Error> {
        let would_fail_too = cause.is_transient() || cause.kind() == Some(ErrorKind::TaskNotFound);
        match (record, decision) {
            (Some(record), decision) if !would_fail_too => {
                let is_shown = shown.is_none_or(|shown| shown.matches(&record.pause));
                if !is_shown || self.is_taken(&record, shown).await? {
                    return Err(Error::NotOpen);
                }
                let record = self.broker.ledger.approval(&record.id).await?;
                let record = record.filter(|record| record.state != ApprovalState::Resuming).ok_or(Error::NotOpen)?;
                self.claim(&record, decision, by).await
            }
            (None, Decision::Allow(message)) if !would_fail_too => {
                Ok(Some(Message { task_id: Some(task_id.to_owned()), ..message }))
            }
            _ => Err(cause.into()),
        }
    }
}

fn is_newly_decided(before: &Approval, now: &Approval) -> bool {
    now.revision != before.revision && !matches!(now.state, ApprovalState::Pending | ApprovalState::Unknown)
}

/// An answer whose id the task has already is sent as it was the first time, so that the agent sees a repeat.
fn as_repeat(decision: &Decision, task: &Task) -> Option<Message> {
    let Decision::Allow(given) = decision else { return None };
    let first = task.history.iter().find(|filed| filed.message_id == given.message_id)?;
    let mut repeat = Message { task_id: Some(task.id.clone()), ..given.clone() };
    if let Some(pause) = first.metadata.get(PAUSE_KEY) {
        repeat.metadata.insert(PAUSE_KEY, pause.clone());
    }
    Some(repeat)
}

/// A message to a task that asks nothing. It is for the agent to take or refuse.
fn follow_up(task: &Task, shown: Option<&Pause>, decision: Decision) -> Result<Message, Error> {
    let state = task.status.state;
    let Decision::Allow(mut message) = decision else { return Err(Error::NotPaused(state)) };
    message.task_id = Some(task.id.clone());
    if state.is_terminal() {
        return Ok(message);
    }
    if shown.is_some() {
        return Err(Error::NotOpen);
    }
    // The task may pause before the message arrives, and nobody has seen that question.
    name_pause(&mut message, &Pause::of(task));
    Ok(message)
}
