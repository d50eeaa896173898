//! Keeps the ledger in step with the calls that one command makes to one agent.

use std::sync::Arc;

use a2ax_client::{
    Client, Outcome,
    locate::{Locator, LocatorStore},
};
use a2ax_fleet::{Approval, ApprovalState, History, Journal, MemoryLedger, Thread};
use a2ax_proto::{Event, Message, approval::Question};
use futures_util::future::BoxFuture;
use tokio::sync::OnceCell;

use super::{
    Choice, Meant, Prepared,
    prepare::{Preparation, recalled},
};
use crate::{CredentialsConfig, Error, Target, files::trusted};

/// One agent's part of the user's ledger. The ledger is opened on first use.
///
/// A call goes on even if it cannot be remembered, so most failures are only reported to a callback.
pub struct AgentJournal {
    key: String,
    /// Whether the agent is unregistered and gets secrets from the environment. A send then marks it as trusted.
    earns_trust: bool,
    journal: OnceCell<Option<Journal>>,
    on_failure: Box<dyn Fn(Error) + Send + Sync>,
}

impl AgentJournal {
    /// The part for this agent. `on_failure` is told whenever something could not be remembered.
    ///
    /// # Errors
    ///
    /// Fails if the agent's address cannot be parsed.
    pub fn new(target: &Target, on_failure: impl Fn(Error) + Send + Sync + 'static) -> Result<Self, Error> {
        Ok(Self {
            key: target.key()?,
            earns_trust: target.name.is_none() && target.overrides.ambient != CredentialsConfig::default(),
            journal: OnceCell::new(),
            on_failure: Box::new(on_failure),
        })
    }

    /// Decides the meant question of the task that `message` names, and gives what to send for that. A message
    /// without a task is only [redirected](Journal::redirect). After the send, call [`sent`](Self::sent) or [`failed`](Self::failed).
    ///
    /// # Errors
    ///
    /// Fails as [`Journal::prepare_answer`] does, in which case nothing must be sent.
    pub async fn prepare(
        &self,
        mut message: Message,
        choice: Choice,
        meant: &Meant,
        client: &Client,
    ) -> Result<Prepared, Error> {
        let Some(task_id) = message.task_id.clone() else {
            if choice != Choice::Answer || matches!(meant, Meant::Key(_)) {
                return Err(a2ax_fleet::Error::NotOpen.into());
            }
            if message.context_id.is_some()
                && let Some(journal) = self.open_existing().await
            {
                journal.redirect(&self.key, &mut message).await;
            }
            return Ok(Prepared { question: Question::default(), message: Some(message) });
        };
        // Without a ledger the decision is still put in the agent's terms, and an a2ax server still checks its pause.
        let journal = self.open().await.cloned().unwrap_or_else(|| Journal::new(Arc::new(MemoryLedger::default())));
        let preparation = Preparation { journal: &journal, client, agent: &self.key, task_id: &task_id };
        Ok(preparation.run(message, choice, meant).await?)
    }

    /// Opens the question again if the agent has not taken this message, and says whether it surely has not.
    /// No `cause` means that the wait was given up, so that the message may have arrived.
    pub async fn failed(&self, message: &Message, cause: Option<&a2ax_client::Error>) -> bool {
        let Some(task_id) = &message.task_id else { return false };
        let Some(journal) = self.open().await else { return false };
        let state = async || self.approval_of(task_id).await.map(|record| record.state);
        if state().await != Some(ApprovalState::Resuming) {
            return false;
        }
        let given_up = a2ax_client::Error::OutcomeUnknown {
            message_id: message.message_id.clone(),
            cause: Box::new(a2ax_client::Error::Setting("the command stopped waiting".into())),
        };
        self.report(journal.answer_failed(&self.key, message, cause.unwrap_or(&given_up)).await);
        state().await == Some(ApprovalState::Pending)
    }

    /// Remembers a message that the agent has taken, given the first event of its watch.
    pub async fn sent(&self, message: &Message, first_event: &Event) {
        if self.earns_trust {
            self.report(trusted::add(&self.key));
        }
        if let Some(journal) = self.open().await {
            self.report(journal.sent(&self.key, message, first_event, &super::user_name()).await);
        }
    }

    /// Notes where a task stands after it was read.
    pub async fn saw(&self, outcome: &Outcome) {
        self.note(outcome, SeenAfter::Reading).await;
    }

    /// Notes where a task stands after a message to it. A pause is then a new one, even if it asks the same.
    pub async fn saw_after_turn(&self, outcome: &Outcome) {
        self.note(outcome, SeenAfter::Turn).await;
    }

    /// What a paused task asked, if it no longer says so itself. Call it after [`saw`](Self::saw).
    pub async fn recall(&self, outcome: &Outcome) -> Option<Question> {
        let task = outcome.task().filter(|task| task.status.state.is_paused())?;
        recalled(task, self.approval_of(&task.id).await)
    }

    /// Where the next message belongs: the agent's paused task, or else the last conversation.
    ///
    /// # Errors
    ///
    /// Fails if the ledger cannot be read, or the agent cannot be asked about its tasks.
    pub async fn thread(&self, client: &Client) -> Result<Thread, Error> {
        Ok(super::open().await?.thread(&self.key, client).await?)
    }

    /// What was said in this conversation so far.
    ///
    /// # Errors
    ///
    /// Fails as [`Journal::history`] does.
    pub async fn history(&self, context_id: &str, client: &Client) -> Result<History, Error> {
        Ok(super::open().await?.history(&self.key, context_id, client).await?)
    }

    async fn note(&self, outcome: &Outcome, seen: SeenAfter) {
        if let Some(task) = outcome.task()
            && let Some(journal) = self.open_existing().await
        {
            self.report(match seen {
                SeenAfter::Reading => journal.saw(&self.key, task).await,
                SeenAfter::Turn => journal.saw_after_turn(&self.key, task).await,
            });
        }
    }

    async fn approval_of(&self, task_id: &str) -> Option<Approval> {
        let ledger = self.open_existing().await?.ledger();
        self.report(ledger.approval_of(&self.key, task_id).await.map_err(a2ax_fleet::Error::from))?
    }

    async fn open(&self) -> Option<&Journal> {
        self.journal.get_or_init(|| async { self.report(super::open().await) }).await.as_ref()
    }

    async fn open_existing(&self) -> Option<&Journal> {
        if super::exists() { self.open().await } else { None }
    }

    fn report<T>(&self, result: Result<T, impl Into<Error>>) -> Option<T> {
        result.map_err(|error| (self.on_failure)(error.into())).ok()
    }
}

enum SeenAfter {
    Reading,
    Turn,
}

impl LocatorStore for AgentJournal {
    fn find<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Option<Locator>> {
        Box::pin(async move { self.open_existing().await?.locators(&self.key).find(key).await })
    }

    fn keep<'a>(&'a self, keys: &'a [String], locator: &'a Locator) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            if let Some(journal) = self.open().await {
                journal.locators(&self.key).keep(keys, locator).await;
            }
        })
    }
}
