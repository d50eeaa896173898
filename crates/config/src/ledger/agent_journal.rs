//! Keeps the ledger in step with the calls that one command makes to one agent.

use a2ax_client::{
    Client, Outcome,
    locate::{Locator, LocatorStore},
};
use a2ax_fleet::{Journal, Pause, Thread};
use a2ax_proto::{Event, Message};
use futures_util::future::BoxFuture;
use tokio::sync::OnceCell;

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

    /// Brings a task's approval up to date before this message answers it. `shown` is the question that the
    /// user saw.
    ///
    /// # Errors
    ///
    /// Fails only if the question is no longer open, in which case the message must not be sent.
    pub async fn before_sending(&self, message: &Message, shown: Option<&Pause>, client: &Client) -> Result<(), Error> {
        let Some(task_id) = &message.task_id else { return Ok(()) };
        let Some(journal) = self.open_existing().await else { return Ok(()) };
        match journal.before_answer(&self.key, task_id, shown, client).await {
            Err(error @ a2ax_fleet::Error::NotOpen) => Err(error.into()),
            result => {
                self.report(result);
                Ok(())
            }
        }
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

    /// Where the next message belongs: the agent's paused task, or else the last conversation.
    ///
    /// # Errors
    ///
    /// Fails if the ledger cannot be read, or the agent cannot be asked about its tasks.
    pub async fn thread(&self, client: &Client) -> Result<Thread, Error> {
        Ok(super::open().await?.thread(&self.key, client).await?)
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
