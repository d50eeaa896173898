//! The inbox of questions and payments.

mod broker;

use std::{collections::HashSet, time::Duration};

use a2ax_client::rt;
use a2ax_proto::SendMessage;
pub(crate) use broker::{AuditLine, AuditSink, Broker, LAPSED, POLICY, awaits_a_person, has_lapsed};
use futures_util::{StreamExt, stream};

use crate::{
    Approval, ApprovalState, AuditEntry, Error, Fleet, TaskHandle, Updates, Verdict,
    cache::Key,
    task::{Answer, Command, Target},
};

tokio::task_local! {
    /// The task that a policy is deciding on, within that policy's own future.
    pub(crate) static DECIDING: Key;
}

/// Another process may share the ledger, and cannot tell this one of its changes.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// What waits for a person. Each prompt is decided once, whoever else is looking at it, in this
/// process or another.
#[derive(Clone, Debug)]
pub struct Approvals(pub(crate) Fleet);

impl Approvals {
    /// The open prompts, oldest first: pending ones, and answers whose fate is unknown.
    pub async fn list(&self) -> Result<Vec<Approval>, Error> {
        let broker = self.broker();
        let mut open = broker.ledger.open_approvals().await?;
        for approval in &mut open {
            if let Some(settled) = crate::task::overdue(broker, approval).await? {
                *approval = settled;
            }
        }
        open.retain(awaits_a_person);
        open.extend(broker.payments.lock().iter().map(|(approval, _)| approval.clone()));
        open.sort_by_key(|approval| approval.created_at);
        Ok(open)
    }

    /// The list now, and again whenever it differs.
    pub fn subscribe(&self) -> Updates<Result<Vec<Approval>, Error>> {
        let start = (self.clone(), self.broker().changed.subscribe(), None);
        let lists = stream::unfold(start, |(approvals, mut changed, mut told)| async move {
            loop {
                if told.is_some() {
                    let _changed_or_not = rt::timeout(LOOK_AGAIN_AFTER, changed.changed()).await;
                }
                let list = approvals.list().await;
                let summary = list
                    .as_ref()
                    .ok()
                    .map(|list| Vec::from_iter(list.iter().map(|one| (one.id.clone(), one.revision))));
                if told.replace(summary.clone()) != Some(summary) {
                    return Some((list, (approvals, changed, told)));
                }
            }
        });
        lists.boxed()
    }

    /// Each prompt as it opens, or opens again after a failed answer, beginning with those that
    /// are open now.
    pub fn prompts(&self) -> Updates<Result<Approval, Error>> {
        let mut told = HashSet::new();
        let news = self.subscribe().flat_map(move |list| {
            let list = match list {
                Ok(list) => list,
                Err(error) => return stream::iter(vec![Err(error)]),
            };
            let before = std::mem::replace(&mut told, list.iter().map(|one| (one.id.clone(), one.revision)).collect());
            stream::iter(Vec::from_iter(
                list.into_iter().filter(|one| !before.contains(&(one.id.clone(), one.revision))).map(Ok),
            ))
        });
        news.boxed()
    }

    /// Answers a question in the name of `by`, and returns once the agent has the answer.
    ///
    /// The task is read first, so an answer never goes to a later question. Of several who approve
    /// at once, one sends and the others get [`Error::NotOpen`].
    pub async fn approve(&self, id: &str, by: &str, reply: impl Into<SendMessage>) -> Result<TaskHandle, Error> {
        if self.broker().payments.lock().iter().any(|(approval, _)| approval.id == id) {
            return Err(Error::WrongKind);
        }
        let approval = self.open(id).await?;
        let actor =
            self.0.shared.actor(self.0.shared.agent(&approval.agent)?, approval.task_id.as_deref().unwrap_or_default());
        actor
            .ask(Command::Answer(Answer {
                target: Target::Approval(approval.id),
                by: by.to_owned(),
                send: reply.into(),
            }))
            .await?;
        Ok(TaskHandle::new(self.0.clone(), actor))
    }

    /// Approves a payment in the name of `by`. The call that met the challenge is then made again.
    pub async fn pay(&self, id: &str, by: &str) -> Result<(), Error> {
        let Some((approval, call)) = self.broker().take_payment(id) else {
            return self.open(id).await.and(Err(Error::WrongKind));
        };
        // Unless the audit has it, the call is dropped unpaid.
        self.broker().record(&approval, AuditLine::by(by, Verdict::Approved, String::new())).await?;
        call.send(Ok(())).map_err(|_| Error::NotOpen)
    }

    /// Turns a question or a payment down in the name of `by`. Nothing is sent: the task stays
    /// paused until it is answered or canceled through a handle.
    pub async fn deny(&self, id: &str, by: &str, reason: &str) -> Result<(), Error> {
        let line = AuditLine::by(by, Verdict::Denied, reason.to_owned());
        if let Some((approval, call)) = self.broker().take_payment(id) {
            self.broker().record(&approval, line).await?;
            return call.send(Err(format!("denied by {by}"))).map_err(|_| Error::NotOpen);
        }
        let denied = self
            .broker()
            .advance(&self.open(id).await?, ApprovalState::Denied, Some(line))
            .await?
            .ok_or(Error::NotOpen)?;
        let key = Key::task(&denied.agent, denied.task_id.as_deref().unwrap_or_default());
        self.0.shared.existing_actor(&key).iter().for_each(|actor| actor.tell(Command::Review));
        Ok(())
    }

    /// Up to `limit` audit entries, newest first, from those numbered below `before`.
    pub async fn audit(&self, before: Option<u64>, limit: usize) -> Result<Vec<AuditEntry>, Error> {
        Ok(self.broker().ledger.audit(before, limit).await?)
    }

    async fn open(&self, id: &str) -> Result<Approval, Error> {
        self.broker().ledger.approval(id).await?.filter(awaits_a_person).ok_or(Error::NotOpen)
    }

    fn broker(&self) -> &Broker {
        &self.0.shared.broker
    }
}
