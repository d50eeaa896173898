//! The only code that answers a task for a fleet.

use a2ax_proto::{Event, SendMessage, Task, Timestamp};

use super::{
    actor::TaskActor,
    mailbox::{Answer, Opened, Target},
};
use crate::{
    Approval, ApprovalState, Error, Pause, SentFilter, SentTask, Verdict,
    approvals::{AuditLine, awaits_a_person},
    timeline::Kind,
};

impl TaskActor {
    pub(super) async fn answer(&mut self, Answer { target, by, send }: Answer) -> Result<(), Error> {
        // Reading again would cut short the turn of an answer that has just been sent.
        let record = self.shared.broker.ledger.approval_of(&self.agent.name, &self.task_id).await?;
        if record.is_some_and(|record| target.names(&record) && !target.may_answer(&record)) {
            return Err(Error::NotOpen);
        }
        // The question may have been answered elsewhere, and the task be asking another by now.
        self.reload(false)
            .await
            .map_err(|error| if let Error::Call(cause) = error { Error::ResumeFailed(cause) } else { error })?;
        let record = self.shared.broker.ledger.approval_of(&self.agent.name, &self.task_id).await?;
        let is_asked =
            |record: &Approval| self.slot.read(|entry| record.pause.matches(&Pause::of(&entry.task))) == Some(true);
        let record = record.filter(|record| target.names(record) && target.may_answer(record) && is_asked(record));
        let record = record.ok_or(Error::NotOpen)?;
        let line = AuditLine::by(&by, Verdict::Approved, send.message.answer());
        let claimed =
            self.shared.broker.advance(&record, ApprovalState::Resuming, Some(line)).await?.ok_or(Error::NotOpen)?;
        self.automatic_answers = 0;
        let on_failure =
            if record.state == ApprovalState::Unknown { ApprovalState::Unknown } else { ApprovalState::Pending };
        self.resume(claimed, on_failure, send).await
    }

    /// Sends the answer for a record that this actor has claimed.
    pub(super) async fn resume(
        &mut self,
        claimed: Approval,
        on_failure: ApprovalState,
        mut send: SendMessage,
    ) -> Result<(), Error> {
        (send.message.message_id, send.message.task_id) = (claimed.id.clone(), Some(self.task_id.clone()));
        send.configuration.return_immediately = true;
        let (options, stream) = self.shared.watch_options(&self.agent, false);
        let mut watch = options.send(&self.agent.client, send);
        let first = match watch.next().await {
            Ok(first) => first.ok_or(Error::Stopped)?,
            Err(cause) => return Err(self.after_failed_resume(&claimed, on_failure, cause).await?),
        };
        self.shared.timeline.record(&self.agent.name, Some(&self.task_id), Kind::Send);
        self.settle_claim(&claimed, ApprovalState::Answered, None).await?;
        (self.keep_alive.open_prompt, self.keep_alive.until_settled, self.alarm) = (false, true, None);
        let Event::Task(task) = first else {
            // The agent answered with a message, so if the task is still paused, it is asking anew.
            self.write(first);
            return self.reload(true).await;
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
        // The watch has looked in the history already. Other passing faults came before the send.
        let may_have_arrived = matches!(cause, a2ax_client::Error::OutcomeUnknown { .. })
            || (cause.may_have_run() && !cause.is_transient());
        let (state, verdict) = if may_have_arrived {
            (ApprovalState::Unknown, Verdict::ResumeUnknown)
        } else {
            (on_failure, Verdict::ResumeFailed)
        };
        self.settle_claim(claimed, state, Some(AuditLine::fact(verdict, cause.to_string()))).await?;
        self.review().await?;
        Ok(if may_have_arrived { Error::ResumeUnknown(cause) } else { Error::ResumeFailed(cause) })
    }

    /// A slow answer may have been marked unknown meanwhile, but its sender knows better.
    async fn settle_claim(
        &mut self,
        claimed: &Approval,
        state: ApprovalState,
        line: Option<AuditLine<'_>>,
    ) -> Result<(), Error> {
        let broker = &self.shared.broker;
        let is_unsettled =
            |record: &Approval| record.revision == claimed.revision || record.state == ApprovalState::Unknown;
        if let Some(record) = broker.ledger.approval(&claimed.id).await?.filter(is_unsettled) {
            broker.advance(&record, state, line).await?;
        }
        Ok(())
    }

    /// fasta2a starts a new task for an answer. The old one's record stays, so that its question,
    /// which never goes away, is not asked again.
    async fn replace_with(&mut self, task: &Task) -> Result<(), Error> {
        let (ledger, agent) = (self.shared.broker.ledger.clone(), self.agent.name.clone());
        let filter =
            SentFilter { agent: Some(agent.clone()), id_prefix: Some(self.task_id.clone()), ..SentFilter::default() };
        if let Some(old) = ledger.sent(filter).await?.into_iter().find(|sent| sent.id == self.task_id) {
            let (id, context_id) = (task.id.clone(), task.context_id.clone());
            ledger
                .remember(SentTask { id, context_id, state: task.status.state, sent_at: Timestamp::now(), ..old })
                .await?;
            ledger.forget(&agent, &self.task_id).await?;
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
            Self::Approval(_) => awaits_a_person(record),
            // The application may still answer what a person or the policy turned down.
            Self::Pause(_) => !matches!(record.state, ApprovalState::Resuming | ApprovalState::Answered),
        }
    }
}
