//! Carries out a decision on a task's question. No other code in a fleet sends an answer.

use a2ax_proto::{
    Event, SendMessage, Task, Timestamp,
    approval::{DecisionKind, Resolution},
};

use super::{
    actor::TaskActor,
    mailbox::{Answer, Authority, Opened, Target},
};
use crate::{
    Approval, ApprovalState, Decision, Error, Pause, SentTask,
    approvals::{
        AuditLine,
        claim::{Claim, resolve, with_current_question},
        reconcile::{Seen, awaits_a_person},
    },
    fleet::WatchUntil,
    timeline::Kind,
};

impl TaskActor {
    /// Checks that the question is still open, claims it by compare-and-set, and sends the answer if there is one.
    pub(super) async fn answer(&mut self, answer: Answer) -> Result<(), Error> {
        let Answer { target, by, authority, decision, envelope } = answer;
        // A second answer is refused before the reload, which would cut short the turn of the first.
        let record = self.read_approval().await?;
        if record.is_some_and(|record| target.names(&record) && !target.may_answer(&record)) {
            return Err(Error::NotOpen);
        }
        self.reload_before_answer().await?;
        let record = self.current_approval().await?.ok_or(Error::NotOpen)?;
        if !(target.names(&record) && target.may_answer(&record)) {
            return Err(Error::NotOpen);
        }
        let resolution = authority.resolve(&record, decision)?;
        let line = AuditLine::decided_by(&by, &resolution);
        let claim = self.shared.broker.claim(&record, resolution.message, line).await?;
        self.automatic_answers = 0;
        self.undelivered = None;
        match claim {
            Some(claim) => self.resume(claim, envelope).await,
            None => self.review().await,
        }
    }

    /// The question may have been answered elsewhere, and the task may be asking another by now.
    pub(super) async fn reload_before_answer(&mut self) -> Result<(), Error> {
        match self.reload(Seen::Read).await {
            Err(Error::Call(cause)) => Err(Error::ResumeFailed(cause)),
            // A paywall lets no read through unpaid, and a task is paid for once. The cached task has to do.
            Err(Error::Payment { .. }) if self.slot.read(|_| ()).is_some() => Ok(()),
            other => other,
        }
    }

    /// The ledger's record, if it is of the pause that the cached task is in.
    pub(super) async fn current_approval(&mut self) -> Result<Option<Approval>, Error> {
        let record = self.read_approval().await?;
        let task = self.outline();
        let record = record.filter(|record| record.pause.matches(&Pause::of(&task)));
        Ok(record.map(|record| with_current_question(record, &task)))
    }

    /// Sends the answer that this actor has claimed, with the settings of `envelope`.
    pub(super) async fn resume(&mut self, claim: Claim, envelope: SendMessage) -> Result<(), Error> {
        #[cfg(feature = "x402")]
        let claim = self.with_payment(claim).await?;
        let Claim { record: claimed, message } = claim;
        let mut send = SendMessage { message, ..envelope };
        // The approval's id is the idempotency key, and finds the answer in the task's history later.
        send.message.message_id = claimed.id.clone();
        send.configuration.return_immediately = true;
        let (options, stream) = self.shared.watch_options(&self.agent, WatchUntil::Settled);
        let mut watch = options.send(&self.agent.client, send);
        let first = match watch.next().await {
            Ok(first) => first.ok_or(Error::Stopped)?,
            Err(cause) => {
                // An answer that the agent has refused would only be refused again.
                if !cause.is_transient() {
                    self.undelivered = None;
                }
                let error = self.shared.broker.send_failed(&claimed, cause).await?;
                self.review().await?;
                return Err(error);
            }
        };
        self.undelivered = None;
        self.shared.timeline.record(&self.agent.name, Some(&self.task_id), Kind::Send);
        self.shared.broker.delivered(&claimed).await?;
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

    /// fasta2a starts a new task for an answer, and leaves the old one paused for ever. The old
    /// task's approval stays in the ledger, so that its question is not asked again.
    async fn replace_with(&mut self, task: &Task) -> Result<(), Error> {
        let ledger = &self.shared.broker.ledger;
        if let Some(old) = self.shared.broker.remembered(&self.agent.name, &self.task_id).await? {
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

impl Authority {
    /// What the decision means, if someone with this authority may make it.
    fn resolve(self, record: &Approval, decision: Decision) -> Result<Resolution, Error> {
        if self == Self::Full {
            return resolve(record, decision);
        }
        if decision == Decision::Pay {
            return Err(Error::WrongKind);
        }
        let is_worded = matches!(decision, Decision::Allow(_));
        let resolution = resolve(record, decision)?;
        let guards_a_call = !record.asked.calls.is_empty();
        match resolution.kind {
            // The model's own words are not passed on, in case the agent reads more into them than a refusal.
            DecisionKind::Denied if is_worded => resolve(record, Decision::Deny(resolution.detail.unwrap_or_default())),
            DecisionKind::Denied => Ok(resolution),
            _ if record.state == ApprovalState::Denied => Err(Error::Denied(Box::new(record.clone()))),
            _ if guards_a_call && self == Self::Model => Err(Error::NeedsPerson(Box::new(record.clone()))),
            _ => Ok(resolution),
        }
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
