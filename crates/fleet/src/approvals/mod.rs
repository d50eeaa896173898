//! The inbox of questions and payments.

mod broker;
pub(crate) mod claim;
mod ignored;
mod left_behind;
pub(crate) mod reconcile;

use std::{collections::HashSet, time::Duration};

use a2ax_client::rt;
use a2ax_proto::{SendMessage, Timestamp};
#[cfg(feature = "x402")]
pub(crate) use broker::PendingPayment;
pub(crate) use broker::{AuditLine, AuditSink, Audited, Broker, POLICY};
use futures_util::{StreamExt, stream};
use reconcile::awaits_a_person;

use crate::{
    Approval, AuditEntry, Decision, Error, Fleet, TaskHandle, Updates, Verdict,
    cache::Key,
    task::{Answer, Command, Target},
};

tokio::task_local! {
    /// Within a policy's future, the task that it is deciding on. It is used to detect deadlocks.
    pub(crate) static DECIDING: Key;
}

/// Another process may share the ledger, and cannot tell this one of its changes.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// What waits for a person. Each prompt is decided once, whoever else is looking at it, in this
/// process or another.
///
/// # Examples
///
/// ```
/// use a2ax_fleet::Fleet;
/// use a2ax_testkit::Script;
/// use futures_util::StreamExt;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
/// let agent = Script::new().ask("Which region?").quote("deployed to ").in_process()?;
/// let fleet = Fleet::builder().client("deployer", agent.client_builder()).build()?;
/// let sent = fleet.send("deployer", "deploy").await?;
///
/// let inbox = fleet.approvals();
/// let prompt = inbox.prompts().next().await.ok_or("closed")??;
/// assert_eq!(prompt.question, "Which region?");
/// inbox.approve(&prompt.id, "ada", "eu-north").await?;
///
/// assert_eq!(sent.answer().await?, "deployed to eu-north");
/// assert_eq!(inbox.audit(None, 1).await?[0].by.as_deref(), Some("ada"));
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Approvals {
    pub(crate) fleet: Fleet,
}

impl Approvals {
    /// The open prompts, oldest first: pending ones, and answers whose fate is unknown.
    pub async fn list(&self) -> Result<Vec<Approval>, Error> {
        let broker = self.broker();
        let mut open = broker.ledger.open_approvals().await?;
        for approval in &mut open {
            if let Some(advanced) = broker.advance_if_overdue(approval).await? {
                *approval = advanced;
            }
        }
        let now = Timestamp::now();
        open.retain(|approval| awaits_a_person(approval, now));
        open.extend(broker.payments.lock().iter().map(|payment| payment.approval.clone()));
        open.sort_by_key(|approval| approval.created_at);
        Ok(open)
    }

    /// The list now, and again whenever it differs.
    pub fn subscribe(&self) -> Updates<Result<Vec<Approval>, Error>> {
        let start = (self.clone(), self.broker().changed.subscribe(), None);
        let lists = stream::unfold(start, |(approvals, mut changed, previous)| async move {
            loop {
                if previous.is_some() {
                    let _changed_or_not = rt::timeout(POLL_INTERVAL, changed.changed()).await;
                }
                let list = approvals.list().await;
                // All errors count as equal, so a ledger that stays down is reported once.
                let versions = list.as_ref().ok().map(|list| Vec::from_iter(list.iter().map(version)));
                if previous.as_ref() != Some(&versions) {
                    return Some((list, (approvals, changed, Some(versions))));
                }
            }
        });
        lists.boxed()
    }

    /// Each prompt as it opens, or opens again after a failed answer, beginning with those that
    /// are open now.
    pub fn prompts(&self) -> Updates<Result<Approval, Error>> {
        let mut open = HashSet::new();
        let prompts = self.subscribe().flat_map(move |list| {
            let list = match list {
                Ok(list) => list,
                Err(error) => return stream::iter(vec![Err(error)]),
            };
            let open_before = std::mem::replace(&mut open, list.iter().map(version).collect());
            let new = list.into_iter().filter(|approval| !open_before.contains(&version(approval)));
            stream::iter(Vec::from_iter(new.map(Ok)))
        });
        prompts.boxed()
    }

    /// Decides a task's question in the name of `by`. Returns once the agent has the decision, or once a
    /// denial that sends nothing is recorded.
    ///
    /// The task is read before anything is sent, so an answer never goes to a later question.
    ///
    /// # Errors
    ///
    /// - [`Error::NotOpen`] if it has been decided. Of several who decide at once, all but one get this.
    /// - [`Error::CannotDecide`] if the decision cannot be said in the agent's terms.
    /// - [`Error::WrongKind`] for an HTTP 402 challenge, which only [`pay`](Self::pay) and [`deny`](Self::deny) decide.
    /// - [`Error::ResumeFailed`] if the answer did not arrive, and [`Error::ResumeUnknown`] if it may have.
    pub async fn decide(&self, id: &str, by: &str, decision: Decision) -> Result<TaskHandle, Error> {
        self.answer(id, Answer::new(Target::Approval(id.to_owned()), by, decision)).await
    }

    /// Answers a question. It is [`decide`](Self::decide) with [`Decision::Allow`], so a plain yes approves a tool call.
    ///
    /// # Errors
    ///
    /// Those of [`decide`](Self::decide).
    pub async fn approve(&self, id: &str, by: &str, reply: impl Into<SendMessage>) -> Result<TaskHandle, Error> {
        self.answer(id, Answer::reply(Target::Approval(id.to_owned()), by, reply.into())).await
    }

    /// Approves a payment in the name of `by`. A call that met an HTTP 402 is then made again, and a
    /// task that paused for the payment is sent it.
    ///
    /// # Errors
    ///
    /// [`Error::NotOpen`] if it has been decided or its call is gone, and [`Error::WrongKind`] if it is a question.
    /// For a paused task, also [`Error::NotPaid`] and those of [`decide`](Self::decide).
    pub async fn pay(&self, id: &str, by: &str) -> Result<(), Error> {
        let Some(payment) = self.broker().take_payment(id) else {
            return self.decide(id, by, Decision::Pay).await.map(drop);
        };
        // If the audit fails, `payment` is dropped, and its call ends without paying.
        self.broker().audit_payment(&payment.approval, AuditLine::by(by, Verdict::Approved, String::new())).await?;
        payment.decided.send(Ok(())).map_err(|_| Error::NotOpen)
    }

    /// Turns a question or a payment down in the name of `by`. A tool call is declined at the agent, which
    /// then goes on. Where the agent defines no refusal, nothing is sent, and the task stays paused until
    /// it is answered or canceled through a handle.
    ///
    /// # Errors
    ///
    /// Those of [`decide`](Self::decide).
    pub async fn deny(&self, id: &str, by: &str, reason: &str) -> Result<(), Error> {
        if let Some(payment) = self.broker().take_payment(id) {
            let line = AuditLine::by(by, Verdict::Denied, reason.to_owned());
            self.broker().audit_payment(&payment.approval, line).await?;
            return payment.decided.send(Err(format!("denied by {by}"))).map_err(|_| Error::NotOpen);
        }
        let approval = self.find_open(id).await?;
        if approval.may_be_declined() {
            return self.decide(id, by, Decision::deny(reason)).await.map(drop);
        }
        let resolution = claim::resolve(&approval, Decision::deny(reason))?;
        // With nothing to send, the agent need not be up, or even in this fleet.
        self.broker().claim(&approval, None, AuditLine::decided_by(by, &resolution)).await?;
        if let Some(actor) = self.fleet.shared.existing_actor(&broker::task_key(&approval)) {
            actor.tell(Command::Review);
        }
        Ok(())
    }

    /// Up to `limit` audit entries, newest first, from those numbered below `before`.
    pub async fn audit(&self, before: Option<u64>, limit: usize) -> Result<Vec<AuditEntry>, Error> {
        Ok(self.broker().ledger.audit(before, limit).await?)
    }

    async fn answer(&self, id: &str, answer: Answer) -> Result<TaskHandle, Error> {
        if self.broker().payments.lock().iter().any(|payment| payment.approval.id == id) {
            return Err(Error::WrongKind);
        }
        let approval = self.find_open(id).await?;
        let shared = &self.fleet.shared;
        let actor = shared.actor(shared.agent(&approval.agent)?, approval.task_id.as_deref().unwrap_or_default());
        actor.ask(Command::Answer(Box::new(answer))).await?;
        Ok(TaskHandle::new(self.fleet.clone(), actor))
    }

    async fn find_open(&self, id: &str) -> Result<Approval, Error> {
        let approval = self.broker().ledger.approval(id).await?;
        approval.filter(|approval| awaits_a_person(approval, Timestamp::now())).ok_or(Error::NotOpen)
    }

    fn broker(&self) -> &Broker {
        &self.fleet.shared.broker
    }
}

/// Differs whenever the approval does.
fn version(approval: &Approval) -> (String, u32) {
    (approval.id.clone(), approval.revision)
}
