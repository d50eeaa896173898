//! Keeps the ledger up to date for a short-lived program, such as a command, that has no fleet.

mod answer;

use std::sync::Arc;

use a2ax_client::{Client, locate::LocatorStore};
use a2ax_proto::{ErrorKind, Event, Message, Task, TaskState, Timestamp, approval::ignored_calls};

use crate::{
    ApprovalState, Decision, Error, Ledger, SentFilter, SentTask, Timeline, Verdict,
    approvals::{
        AuditLine, Broker,
        reconcile::{Seen, awaits_a_person},
    },
    clipped,
    ledger::LedgerLocators,
};

const PREVIEW_CHARS: usize = 60;
/// How many tasks an [`Error::Ambiguous`] names.
const MATCHES_NAMED: usize = 5;
/// How many of an agent's unfinished tasks are asked whether they have a question.
const CANDIDATES: usize = 16;

/// Finds remembered tasks, and keeps the ledger and its approvals in step with calls that are made
/// through a plain [`Client`]. A [`Fleet`](crate::Fleet) does the latter by itself.
///
/// # Examples
///
/// ```
/// use a2ax_fleet::{Fleet, Journal};
/// use a2ax_testkit::Script;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
/// let agent = Script::needs_input().in_process()?;
/// let fleet = Fleet::builder().client("shop", agent.client_builder()).build()?;
/// fleet.send("shop", "buy a mug").await?;
///
/// let last = fleet.journal().find(Journal::LAST, None).await?.ok_or("nothing was sent")?;
/// assert_eq!(last.preview, "buy a mug");
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Journal {
    pub(crate) broker: Arc<Broker>,
}

/// Where the next message to an agent belongs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Thread {
    /// The task that waits for an answer.
    pub task_id: Option<String>,
    /// The conversation.
    pub context_id: Option<String>,
}

/// What the ledger keeps of a message.
pub(crate) struct MessageSummary {
    preview: String,
    context_id: String,
}

impl MessageSummary {
    pub fn of(message: &Message) -> Self {
        let context_id = message.context_id.clone().unwrap_or_default();
        Self { preview: clipped(message.answer(), PREVIEW_CHARS), context_id }
    }

    /// The row for a message that began a task.
    pub fn began(&self, agent: &str, task: &Task) -> SentTask {
        self.row(agent, &task.id, &task.context_id, task.status.state)
    }

    /// The row for a message that was answered directly. It has no task id, and keeps only the conversation.
    pub fn answered(&self, agent: &str, answer: &Message) -> SentTask {
        self.row(agent, "", answer.context_id.as_deref().unwrap_or_default(), TaskState::Completed)
    }

    fn row(&self, agent: &str, id: &str, context_id: &str, state: TaskState) -> SentTask {
        let context_id = if context_id.is_empty() { &self.context_id } else { context_id };
        SentTask {
            agent: agent.to_owned(),
            id: id.to_owned(),
            context_id: context_id.to_owned(),
            state,
            preview: self.preview.clone(),
            sent_at: Timestamp::now(),
        }
    }
}

impl Journal {
    /// The word for the newest task.
    pub const LAST: &str = "last";

    /// A journal in this ledger.
    pub fn new(ledger: Arc<dyn Ledger>) -> Self {
        let ask = Box::new(|_| async { Decision::Ask });
        Self { broker: Arc::new(Broker::new(ledger, ask, None, Vec::new(), Timeline::new(1))) }
    }

    /// The ledger, to build a fleet on.
    pub fn ledger(&self) -> Arc<dyn Ledger> {
        self.broker.ledger.clone()
    }

    /// Where an agent's client keeps its [locators](a2ax_client::locate). A fleet gives each of its clients this.
    pub fn locators(&self, agent: &str) -> Arc<dyn LocatorStore> {
        Arc::new(LedgerLocators { ledger: self.ledger(), agent: agent.to_owned() })
    }

    /// The tasks that match, newest first.
    pub async fn tasks(&self, filter: SentFilter) -> Result<Vec<SentTask>, Error> {
        let mut sent = self.broker.ledger.sent(filter).await?;
        sent.retain(|task| !task.id.is_empty());
        Ok(sent)
    }

    /// The newest task that matches and is wanted. Only about as many rows are read as are newer.
    pub async fn newest(
        &self,
        filter: SentFilter,
        is_wanted: impl Fn(&SentTask) -> bool,
    ) -> Result<Option<SentTask>, Error> {
        let mut limit = 1;
        loop {
            let rows = self.broker.ledger.sent(SentFilter { limit: Some(limit), ..filter.clone() }).await?;
            let is_all = rows.len() < limit;
            // A row without an id is a direct answer, which is no task.
            let found = rows.into_iter().find(|task| !task.id.is_empty() && is_wanted(task));
            if found.is_some() || is_all {
                return Ok(found);
            }
            limit = limit.saturating_mul(4);
        }
    }

    /// The task with this id, with the only id that starts so, or the [newest](Self::LAST).
    ///
    /// # Errors
    ///
    /// [`Error::Ambiguous`] if several ids start so.
    pub async fn find(&self, reference: &str, agent: Option<&str>) -> Result<Option<SentTask>, Error> {
        if reference.is_empty() {
            return Ok(None);
        }
        let filter = SentFilter { agent: agent.map(str::to_owned), ..SentFilter::default() };
        if reference.eq_ignore_ascii_case(Self::LAST) {
            return self.newest(filter, |_| true).await;
        }
        let mut matches = self.tasks(SentFilter { id_prefix: Some(reference.to_owned()), ..filter }).await?;
        if matches.iter().any(|task| task.id == reference) {
            matches.retain(|task| task.id == reference);
        }
        if matches.len() > 1 {
            matches.truncate(MATCHES_NAMED);
            return Err(Error::Ambiguous { reference: reference.to_owned(), matches });
        }
        Ok(matches.pop())
    }

    /// Readies a message that begins a task. If a denial that could not be sent has left the agent in an interrupt in
    /// the message's context, the message gets the context that has taken that one's place.
    pub async fn redirect(&self, agent: &str, message: &mut Message) {
        self.broker.redirect(agent, message).await;
    }

    /// Notes a message that the agent has taken, given the first event of its watch. If it answered
    /// an open question without [`prepare_answer`](Self::prepare_answer), the audit has that in the name of `by`.
    pub async fn sent(&self, agent: &str, message: &Message, opening: &Event, by: &str) -> Result<(), Error> {
        let ledger = &self.broker.ledger;
        let mut summary = MessageSummary::of(message);
        let answered = message.task_id.as_deref();
        if let Some(task_id) = answered {
            // The first message's preview is kept, since an answer says less and may be a credential.
            summary.preview =
                self.broker.remembered(agent, task_id).await?.map(|task| task.preview).unwrap_or_default();
            self.answer_taken(agent, message, opening).await?;
            if let Some(record) = ledger.approval_of(agent, task_id).await?
                && (awaits_a_person(&record, Timestamp::now()) || record.state == ApprovalState::Denied)
            {
                let line = AuditLine::by(by, Verdict::Approved, message.answer());
                self.broker.advance(&record, ApprovalState::Answered, Some(line)).await?;
            }
        }
        match opening {
            Event::Task(task) => {
                ledger.remember(summary.began(agent, task)).await?;
                // fasta2a starts a new task for an answer, and leaves the old one paused for ever.
                if let Some(old) = answered.filter(|old| *old != task.id) {
                    ledger.forget(agent, old).await?;
                }
            }
            Event::Message(answer) => ledger.remember(summary.answered(agent, answer)).await?,
            Event::Status(_) | Event::Artifact(_) => {}
        }
        Ok(())
    }

    /// Notes where a remembered task stands after it was read, and opens or closes its approval.
    pub async fn saw(&self, agent: &str, task: &Task) -> Result<(), Error> {
        self.note(agent, task, Seen::Read).await
    }

    /// The same after a message to the task. A pause is then a new one, even if it looks like the one that was answered.
    pub async fn saw_after_turn(&self, agent: &str, task: &Task) -> Result<(), Error> {
        self.note(agent, task, Seen::AfterTurn).await
    }

    /// Reads a remembered task from its agent, and notes what it finds.
    pub async fn check(&self, sent: &SentTask, client: &Client) -> Result<Task, Error> {
        let task = client.get_task(sent.id.clone()).await?;
        self.note(&sent.agent, &task, Seen::Read).await?;
        Ok(task)
    }

    /// Forgets a task, and withdraws its question. The agent is not told.
    pub async fn forget(&self, sent: &SentTask) -> Result<(), Error> {
        let task = Task { id: sent.id.clone(), ..Task::default() };
        self.reconcile(&sent.agent, &task, Seen::Gone("its task was forgotten")).await?;
        Ok(self.broker.ledger.forget(&sent.agent, &sent.id).await?)
    }

    /// The agent's newest task that is paused now, unless its question was denied, and otherwise the
    /// last conversation. Empty if nothing was ever sent to it.
    pub async fn thread(&self, agent: &str, client: &Client) -> Result<Thread, Error> {
        let of_agent = |limit| SentFilter { agent: Some(agent.to_owned()), limit: Some(limit), ..Default::default() };
        let context = |sent: SentTask| Some(sent.context_id).filter(|id| !id.is_empty());
        for sent in self.tasks(SentFilter { unfinished: true, ..of_agent(CANDIDATES) }).await? {
            let is_paused = match self.check(&sent, client).await {
                Err(Error::Call(cause)) if cause.kind() == Some(ErrorKind::TaskNotFound) => false,
                // Behind LiteLLM 1.108, the tasks of an agent that speaks only 1.0 cannot be read.
                Err(Error::Call(cause)) if cause.kind() == Some(ErrorKind::MethodNotFound) => sent.state.is_paused(),
                checked => checked?.status.state.is_paused(),
            };
            let record = self.broker.ledger.approval_of(agent, &sent.id).await?;
            if is_paused && record.is_none_or(|record| record.state != ApprovalState::Denied) {
                return Ok(Thread { task_id: Some(sent.id.clone()), context_id: context(sent) });
            }
        }
        let newest = self.broker.ledger.sent(of_agent(1)).await?.pop();
        let mut next = Message { context_id: newest.and_then(context), ..Message::default() };
        self.redirect(agent, &mut next).await;
        Ok(Thread { task_id: None, context_id: next.context_id })
    }

    async fn note(&self, agent: &str, task: &Task, seen: Seen) -> Result<(), Error> {
        let Some(known) = self.broker.remembered(agent, &task.id).await? else { return Ok(()) };
        if known.state != task.status.state {
            self.broker.ledger.update(agent, &task.id, task.status.state).await?;
        }
        self.broker.audit_ignored(agent, &task.id, ignored_calls(task)).await?;
        self.reconcile(agent, task, seen).await
    }

    /// Repeats until its compare-and-set wins.
    async fn reconcile(&self, agent: &str, task: &Task, seen: Seen) -> Result<(), Error> {
        loop {
            let record = self.broker.ledger.approval_of(agent, &task.id).await?;
            if self.broker.reconcile(agent, record.as_ref(), task, seen).await? {
                return Ok(());
            }
        }
    }
}
