//! Sends the answer to a task's question. No other code in a fleet does.

use a2ax_proto::{Event, SendMessage, Task, Timestamp};

use super::{
    actor::TaskActor,
    mailbox::{Answer, Opened, Target},
};
use crate::{
    Approval, ApprovalState, Error, Pause, SentFilter, SentTask, Verdict,
    approvals::{
        AuditLine,
        reconcile::{Seen, awaits_a_person},
    },
    fleet::WatchUntil,
    timeline::Kind,
};

impl TaskActor {
    /// Checks that the question is still open, claims it by compare-and-set, and sends the answer.
    pub(super) async fn answer(&mut self, Answer { target, by, send }: Answer) -> Result<(), Error> {
        // A second answer is refused before the reload, which would cut short the turn of the first.
        let record = self.read_approval().await?;
        if record.is_some_and(|record| target.names(&record) && !target.may_answer(&record)) {
            return Err(Error::NotOpen);
        }
        // The question may have been answered elsewhere, and the task may be asking another by now.
        match self.reload(Seen::Read).await {
            Err(Error::Call(cause)) => return Err(Error::ResumeFailed(cause)),
            other => other?,
        }
        let record = self.read_approval().await?.ok_or(Error::NotOpen)?;
        let is_asked = self.slot.read(|entry| record.pause.matches(&Pause::of(&entry.task))) == Some(true);
        if !(is_asked && target.names(&record) && target.may_answer(&record)) {
            return Err(Error::NotOpen);
        }
        let line = AuditLine::by(&by, Verdict::Approved, send.message.answer());
        let claimed = self.shared.broker.advance(&record, ApprovalState::Resuming, Some(line)).await?;
        let claimed = claimed.ok_or(Error::NotOpen)?;
        self.automatic_answers = 0;
        // If an earlier answer may have arrived, the failure of this one does not remove that doubt.
        let on_failure =
            if record.state == ApprovalState::Unknown { ApprovalState::Unknown } else { ApprovalState::Pending };
        self.resume(claimed, on_failure, send).await
    }

    /// Sends the answer for a record that this actor has claimed. If the answer surely does not
    /// arrive, the record goes to the state `on_failure`.
    pub(super) async fn resume(
        &mut self,
        claimed: Approval,
        on_failure: ApprovalState,
        mut send: SendMessage,
    ) -> Result<(), Error> {
        // The approval's id is the idempotency key, and finds the answer in the task's history later.
        send.message.message_id = claimed.id.clone();
        send.message.task_id = Some(self.task_id.clone());
        send.configuration.return_immediately = true;
        let (options, stream) = self.shared.watch_options(&self.agent, WatchUntil::Settled);
        let mut watch = options.send(&self.agent.client, send);
        let first = match watch.next().await {
            Ok(first) => first.ok_or(Error::Stopped)?,
            Err(cause) => return Err(self.after_failed_resume(&claimed, on_failure, cause).await?),
        };
        self.shared.timeline.record(&self.agent.name, Some(&self.task_id), Kind::Send);
        self.settle_claim(&claimed, ApprovalState::Answered, None).await?;
        self.keep_alive.open_prompt = false;
        self.keep_alive.until_settled = true;
        self.alarm = None;
        let Event::Task(task) = first else {
            // The agent answered with a message, so if the task is still paused, it is asking anew.
            self.write(first);
            return self.reload(Seen::AfterTurn).await;
        };
        if task.id != self.task_id {
            self.replace_with(&task).await?;
        }
        self.follow(Opened { task, watch, stream }).await
    }

    /// Reopens the prompt, and gives the error to report.
    async fn after_failed_resume(
        &mut self,
        claimed: &Approval,
        on_failure: ApprovalState,
        cause: a2ax_client::Error,
    ) -> Result<Error, Error> {
        // The watch turns a transient failure of the send into `OutcomeUnknown`, after looking in the
        // history. So any other transient error came from a read before the send.
        let may_have_arrived = matches!(cause, a2ax_client::Error::OutcomeUnknown { .. })
            || (cause.may_have_run() && !cause.is_transient());
        let state = if may_have_arrived { ApprovalState::Unknown } else { on_failure };
        let verdict = if may_have_arrived { Verdict::ResumeUnknown } else { Verdict::ResumeFailed };
        self.settle_claim(claimed, state, Some(AuditLine::fact(verdict, cause.to_string()))).await?;
        self.review().await?;
        Ok(if may_have_arrived { Error::ResumeUnknown(cause) } else { Error::ResumeFailed(cause) })
    }

    /// Records what became of an answer. If it was slow, another process may have marked it unknown
    /// meanwhile. That is overwritten, since only the sender knows the outcome.
    async fn settle_claim(
        &mut self,
        claimed: &Approval,
        state: ApprovalState,
        line: Option<AuditLine<'_>>,
    ) -> Result<(), Error> {
        let broker = &self.shared.broker;
        if let Some(record) = broker.ledger.approval(&claimed.id).await?
            && (record.revision == claimed.revision || record.state == ApprovalState::Unknown)
        {
            broker.advance(&record, state, line).await?;
        }
        Ok(())
    }

    /// fasta2a starts a new task for an answer, and leaves the old one paused for ever. The old
    /// task's approval stays in the ledger, so that its question is not asked again.
    async fn replace_with(&mut self, task: &Task) -> Result<(), Error> {
        let ledger = &self.shared.broker.ledger;
        let filter = SentFilter {
            agent: Some(self.agent.name.clone()),
            id_prefix: Some(self.task_id.clone()),
            ..SentFilter::default()
        };
        if let Some(old) = ledger.sent(filter).await?.into_iter().find(|sent| sent.id == self.task_id) {
            let new = SentTask {
                id: task.id.clone(),
                context_id: task.context_id.clone(),
                state: task.status.state,
                sent_at: Timestamp::now(),
                ..old
            };
            ledger.remember(new).await?;
            ledger.forget(&self.agent.name, &self.task_id).await?;
        }
        self.move_to(&task.id);
        Ok(())
    }
}

impl Target {
    fn names(&self, record: &Approval) -> bool {
        match self {
            Self::Approval(id) => record.id == *id,
            Self::Pause(pause) => record.pause.matches(pause),
        }
    }

    fn may_answer(&self, record: &Approval) -> bool {
        match self {
            Self::Approval(_) => awaits_a_person(record, Timestamp::now()),
            // The application may still answer what a person or the policy turned down.
            Self::Pause(_) => !matches!(record.state, ApprovalState::Resuming | ApprovalState::Answered),
        }
    }
}
