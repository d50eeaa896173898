//! The ledger's sent tasks, for a program that comes and goes, as a command does.

use std::sync::Arc;

use a2ax_client::{Client, locate::LocatorStore};
use a2ax_proto::{ErrorKind, Event, Message, Task, TaskState, Timestamp};

use crate::{
    Approval, ApprovalState, Decision, Error, Ledger, Pause, SentFilter, SentTask, Timeline, Verdict,
    approvals::{AuditLine, Broker, awaits_a_person},
    clipped,
    ledger::LedgerLocators,
    task::{closing_audit_entry, is_ahead, is_same_or_later_pause, overdue},
};

const PREVIEW_CHARS: usize = 60;
const MATCHES_NAMED: usize = 5;
/// How many of an agent's unfinished tasks are asked whether they have a question.
const CANDIDATES: usize = 16;

/// Finds remembered tasks, and keeps the ledger and its approvals in step with calls that are made
/// through a plain [`Client`]. A [`Fleet`](crate::Fleet) does the latter by itself.
#[derive(Clone)]
pub struct Journal(pub(crate) Arc<Broker>);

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

    pub fn began(&self, agent: &str, task: &Task) -> SentTask {
        self.row(agent, &task.id, &task.context_id, task.status.state)
    }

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
        Self(Arc::new(Broker::new(ledger, ask, None, Vec::new(), Timeline::new(1))))
    }

    /// The ledger, to build a fleet on.
    pub fn ledger(&self) -> Arc<dyn Ledger> {
        self.0.ledger.clone()
    }

    /// Where an agent's client keeps its [locators](a2ax_client::locate). A fleet gives each of its clients this.
    pub fn locators(&self, agent: &str) -> Arc<dyn LocatorStore> {
        Arc::new(LedgerLocators { ledger: self.ledger(), agent: agent.to_owned() })
    }

    /// The tasks that match, newest first.
    pub async fn tasks(&self, filter: SentFilter) -> Result<Vec<SentTask>, Error> {
        let mut sent = self.0.ledger.sent(filter).await?;
        sent.retain(|task| !task.id.is_empty());
        Ok(sent)
    }

    /// The task with this id, with the only id that starts so, or the [newest](Self::LAST).
    pub async fn find(&self, reference: &str, agent: Option<&str>) -> Result<Option<SentTask>, Error> {
        let filter = SentFilter { agent: agent.map(str::to_owned), ..SentFilter::default() };
        if reference.is_empty() {
            return Ok(None);
        } else if reference.eq_ignore_ascii_case(Self::LAST) {
            // Direct answers may lie on top, but only one for each agent.
            let newest = self.tasks(SentFilter { limit: Some(1), ..filter.clone() }).await?;
            return Ok(if newest.is_empty() { self.tasks(filter).await? } else { newest }.into_iter().next());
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

    /// Brings a task's approval up to date before it is answered, so that the audit has the right
    /// question and keeps a credential out. [`Error::NotOpen`] if someone else's answer is on its way,
    /// or if the task has left the pause that was `shown` for another.
    pub async fn before_answer(
        &self,
        agent: &str,
        task_id: &str,
        shown: Option<&Pause>,
        client: &Client,
    ) -> Result<(), Error> {
        let Some(sent) = self.exactly(agent, task_id).await? else { return Ok(()) };
        // The send will report an agent that is down, and one that cannot read tasks may still resume them.
        let task = self.check(&sent, client).await.unwrap_or_default();
        let record = self.0.ledger.approval_of(agent, task_id).await?;
        if let Some(record) = record.as_ref().filter(|record| record.state == ApprovalState::Resuming)
            && overdue(&self.0, record).await?.is_none()
        {
            return Err(Error::NotOpen);
        }
        let Some(asked) = Approval::of_pause(agent, &task, Timestamp::now()) else { return Ok(()) };
        // The check keeps a record with a later time, but the answer goes to what the agent shows now.
        if let Some(old) = record.filter(|record| !record.pause.matches(&asked.pause)) {
            let line = closing_audit_entry(&old, &task, "the task asked something else");
            self.0.replace(Some((&old, line)), Some((&asked, None))).await?;
        }
        if shown.is_some_and(|shown| !shown.matches(&asked.pause)) { Err(Error::NotOpen) } else { Ok(()) }
    }

    /// Notes a message that the agent has taken, given the first event of its watch. If it answered
    /// an open question, the audit has that in the name of `by`.
    pub async fn sent(&self, agent: &str, message: &Message, opening: &Event, by: &str) -> Result<(), Error> {
        let (ledger, mut note) = (&self.0.ledger, MessageSummary::of(message));
        let answered = message.task_id.as_deref();
        if let Some(task_id) = answered {
            // An answer may be a credential, and says less about the task than its first message.
            note.preview = self.exactly(agent, task_id).await?.map(|task| task.preview).unwrap_or_default();
            let unanswered = |record: &Approval| awaits_a_person(record) || record.state == ApprovalState::Denied;
            if let Some(record) = ledger.approval_of(agent, task_id).await?.filter(unanswered) {
                let line = AuditLine::by(by, Verdict::Approved, message.answer());
                self.0.advance(&record, ApprovalState::Answered, Some(line)).await?;
            }
        }
        match opening {
            Event::Task(task) => {
                ledger.remember(note.began(agent, task)).await?;
                // fasta2a starts a new task for an answer, and leaves the old one paused for ever.
                if let Some(old) = answered.filter(|old| *old != task.id) {
                    ledger.forget(agent, old).await?;
                }
            }
            Event::Message(answer) => ledger.remember(note.answered(agent, answer)).await?,
            Event::Status(_) | Event::Artifact(_) => {}
        }
        Ok(())
    }

    /// Notes where a remembered task stands, and opens or closes its approval. `after_turn` says
    /// that a pause is a new one even if it looks like the one that was answered.
    pub async fn saw(&self, agent: &str, task: &Task, after_turn: bool) -> Result<(), Error> {
        let Some(known) = self.exactly(agent, &task.id).await? else { return Ok(()) };
        if known.state != task.status.state {
            self.0.ledger.update(agent, &task.id, task.status.state).await?;
        }
        let asked = Approval::of_pause(agent, task, Timestamp::now());
        loop {
            let record = self.0.ledger.approval_of(agent, &task.id).await?;
            let stands = record.as_ref().is_some_and(|record| match &asked {
                Some(asked) => is_same_or_later_pause(record, asked, after_turn),
                None => is_ahead(record, task),
            });
            let old = record
                .as_ref()
                .map(|record| (record, closing_audit_entry(record, task, "the task went on without it")));
            if stands || self.0.replace(old, asked.as_ref().map(|asked| (asked, None))).await? {
                return Ok(());
            }
        }
    }

    /// Reads a remembered task from its agent, and notes what it finds.
    pub async fn check(&self, sent: &SentTask, client: &Client) -> Result<Task, Error> {
        let task = client.get_task(sent.id.clone()).await?;
        self.saw(&sent.agent, &task, false).await?;
        Ok(task)
    }

    /// Forgets a task, and withdraws its question. The agent is not told.
    pub async fn forget(&self, sent: &SentTask) -> Result<(), Error> {
        while let Some(record) = self.0.ledger.approval_of(&sent.agent, &sent.id).await? {
            let line = closing_audit_entry(&record, &Task::default(), "its task was forgotten");
            self.0.replace(Some((&record, line)), None).await?;
        }
        Ok(self.0.ledger.forget(&sent.agent, &sent.id).await?)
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
            let record = self.0.ledger.approval_of(agent, &sent.id).await?;
            if is_paused && record.is_none_or(|record| record.state != ApprovalState::Denied) {
                return Ok(Thread { task_id: Some(sent.id.clone()), context_id: context(sent) });
            }
        }
        Ok(Thread { task_id: None, context_id: self.0.ledger.sent(of_agent(1)).await?.pop().and_then(context) })
    }

    async fn exactly(&self, agent: &str, id: &str) -> Result<Option<SentTask>, Error> {
        let filter = SentFilter { id_prefix: Some(id.to_owned()), ..SentFilter::default() };
        Ok(self.tasks(filter).await?.into_iter().find(|task| task.id == id && task.agent == agent))
    }
}
