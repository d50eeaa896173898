//! The fleet: agents by name, and the entry point to tasks, approvals and the cache.

mod builder;
mod in_flight;
mod monitor;
mod send;
mod shared;

use std::sync::Arc;

use a2ax_client::{Client, ClientBuilder};
use a2ax_proto::{AgentCard, Message, SendMessage, reading::Reading};
pub use builder::FleetBuilder;
use futures_util::{StreamExt, stream};
#[cfg(feature = "x402")]
pub(crate) use in_flight::pay_unless_abandoned;
pub(crate) use send::Outgoing;
pub(crate) use shared::{Agent, Shared, WatchUntil};
use tokio::sync::watch;

use crate::{
    AgentStatus, AgentTool, Approvals, Cache, Error, Journal, Ledger, SKILL_KEY, SentFilter, TaskHandle, Timeline,
    Updates,
    cache::{Key, Value},
    task::Command,
};

/// The agents that an application uses. Clones are cheap and share everything. Watching stops
/// when the last clone and the last handle are dropped.
///
/// # Examples
///
/// ```
/// use a2ax_fleet::Fleet;
/// use a2ax_testkit::Script;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
/// // A real agent is added with `.agent("echo", "https://…")`. This one runs in process.
/// let agent = Script::echo().in_process()?;
/// let fleet = Fleet::builder().client("echo", agent.client_builder()).build()?;
///
/// let sent = fleet.send("echo", "hello").await?;
/// assert_eq!(sent.answer().await?, "echo: hello");
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Fleet {
    pub(crate) shared: Arc<Shared>,
    /// Background work stops when the last clone of this is dropped, so such work must hold only `shared`.
    _alive: Arc<watch::Sender<()>>,
}

/// How an agent took a message.
#[derive(Clone, Debug)]
pub enum Sent {
    /// It began a task, or went on with one.
    Task(TaskHandle),
    /// It answered at once.
    Message(Box<Message>),
}

impl Sent {
    /// Waits for the answer. See [`TaskHandle::result`].
    pub async fn answer(&self) -> Result<String, Error> {
        match self {
            Self::Task(task) => understood(Reading::of(&task.result().await?)),
            Self::Message(message) => understood(Reading::of_reply(message)),
        }
    }

    /// The task, unless the agent answered at once.
    pub fn task(self) -> Option<TaskHandle> {
        if let Self::Task(task) = self { Some(task) } else { None }
    }
}

impl Fleet {
    /// Starts the settings for a fleet.
    pub fn builder() -> FleetBuilder {
        FleetBuilder::new()
    }

    /// Adds an agent or replaces its settings. A task that is being watched takes them up with its
    /// next answer, cancel or refresh, unless the address is another.
    pub fn add(&self, name: &str, client: ClientBuilder) -> Result<(), Error> {
        self.shared.add(name, client)
    }

    /// Removes an agent. Its handles go on working.
    pub fn remove(&self, name: &str) {
        self.shared.agents.write().remove(name);
    }

    /// The agents' names, sorted.
    pub fn agents(&self) -> Vec<String> {
        self.shared.agents.read().keys().cloned().collect()
    }

    /// An agent's client, for calls that a fleet has no method for. Do not answer tasks with it:
    /// that would go around the approvals.
    pub fn client(&self, agent: &str) -> Result<Client, Error> {
        Ok(self.shared.agent(agent)?.client.clone())
    }

    /// How an agent's connection is doing.
    pub fn status(&self, agent: &str) -> Result<AgentStatus, Error> {
        Ok(self.shared.agent(agent)?.health.status())
    }

    /// The same now, and after each change. A slow reader gets the latest.
    pub fn subscribe_status(&self, agent: &str) -> Result<Updates<AgentStatus>, Error> {
        let mut status = self.shared.agent(agent)?.health.subscribe();
        status.mark_changed();
        let updates = stream::unfold(status, |mut status| async {
            status.changed().await.ok()?;
            let latest = status.borrow_and_update().clone();
            Some((latest, status))
        });
        Ok(updates.boxed())
    }

    /// An agent's card, from the cache unless that is stale.
    pub async fn card(&self, agent: &str) -> Result<Arc<AgentCard>, Error> {
        let key = Key::card(agent);
        let agent = self.shared.agent(agent)?;
        let is_fresh = self.cache().info(&key).is_some_and(|info| !info.stale);
        // A card from a saved cache has not passed this client's keys.
        if is_fresh
            && !agent.client.verifies_cards()
            && let Some(Value::Card(card)) = self.cache().get(&key)
        {
            return Ok(card);
        }
        self.shared.fetch_card(&agent).await
    }

    /// An agent's card, checked with the agent.
    pub async fn refresh_card(&self, agent: &str) -> Result<Arc<AgentCard>, Error> {
        let agent = self.shared.agent(agent)?;
        self.shared.refresh_card(&agent).await
    }

    /// [Sends](Self::send) to one skill, whose id replaces any under [`SKILL_KEY`] in the message's metadata.
    pub async fn send_skill(&self, agent: &str, skill: &str, message: impl Into<SendMessage>) -> Result<Sent, Error> {
        let mut send = message.into();
        send.message.metadata.insert(SKILL_KEY, skill);
        self.send(agent, send).await
    }

    /// Sends a message, and returns once the agent has taken it and the ledger has noted its task.
    /// A message that names a paused task is that task's [response](TaskHandle::respond).
    ///
    /// # Errors
    ///
    /// [`Error::UnknownAgent`] if the fleet has no such agent, [`Error::Call`] if the agent cannot
    /// be reached or refuses, and [`Error::NotRemembered`] if it has the task but the ledger failed.
    ///
    /// # Cancel safety
    ///
    /// The future is safe to drop. If a first message may have reached the agent by then, its task is
    /// still written to the ledger, provided that the fleet exists and the agent names the task within ten
    /// minutes. Otherwise the message is never sent. Either way nothing is paid for it afterwards.
    /// A response to a paused task goes on once it has been begun.
    pub async fn send(&self, agent: &str, message: impl Into<SendMessage>) -> Result<Sent, Error> {
        let agent = self.shared.agent(agent)?;
        let mut send = message.into();
        if let Some(task_id) = &send.message.task_id {
            let task = self.task(&agent.name, task_id).await?;
            task.respond(send).await?;
            return Ok(Sent::Task(task));
        }
        self.shared.broker.redirect(&agent.name, &mut send.message).await;
        let mut outgoing = Outgoing::new(self.shared.clone(), agent, send);
        outgoing.finish(self).await
    }

    /// A handle on a task, wherever it was sent from. All handles on one task share one watch.
    ///
    /// # Errors
    ///
    /// [`Error::UnknownAgent`] if the fleet has no such agent, and [`Error::Call`] if the task cannot be read.
    pub async fn task(&self, agent: &str, id: &str) -> Result<TaskHandle, Error> {
        let actor = self.shared.actor(self.shared.agent(agent)?, id);
        actor.ask(Command::Open).await?;
        Ok(TaskHandle::new(self.clone(), actor))
    }

    /// Picks up the ledger's unfinished tasks and open approvals, as after a restart. Each task is
    /// watched until it ends, or while its question is open; an agent that is down is tried again.
    /// Gives the agent and id of each, to be opened with [`task`](Self::task).
    pub async fn recover(&self) -> Result<Vec<(String, String)>, Error> {
        let unfinished = self.ledger().sent(SentFilter { unfinished: true, ..SentFilter::default() }).await?;
        let mut tasks: Vec<_> = unfinished.into_iter().map(|task| (task.agent, task.id)).collect();
        for approval in self.ledger().open_approvals().await? {
            if let Some(task_id) = approval.task_id {
                tasks.push((approval.agent, task_id));
            }
        }
        tasks.sort_unstable();
        tasks.dedup();
        let mut recovered = Vec::new();
        for (name, task_id) in tasks {
            // A shared ledger may hold the tasks of agents that this fleet does not have.
            if let Ok(agent) = self.shared.agent(&name) {
                self.shared.actor(agent, &task_id).tell(Command::Recover);
                recovered.push((name, task_id));
            }
        }
        Ok(recovered)
    }

    /// Has a task read again now, as when a push notification says that it has changed.
    pub fn wake(&self, agent: &str, task_id: &str) -> Result<(), Error> {
        self.shared.actor(self.shared.agent(agent)?, task_id).wake();
        Ok(())
    }

    /// Fetches every stale entry that has a subscriber or a handle. Call it when a window regains
    /// focus or the network comes back.
    pub async fn revalidate(&self) {
        self.shared.revalidate().await;
    }

    /// An agent as a tool for a language model.
    pub async fn tool(&self, agent: &str) -> Result<AgentTool, Error> {
        Ok(AgentTool::new(self.clone(), agent, &*self.card(agent).await?))
    }

    /// The questions and payments that wait for a person.
    pub fn approvals(&self) -> Approvals {
        Approvals { fleet: self.clone() }
    }

    /// The remembered tasks, by short id and by conversation.
    pub fn journal(&self) -> Journal {
        self.shared.journal()
    }

    /// The cache.
    pub fn cache(&self) -> &Cache {
        &self.shared.cache
    }

    /// The sent tasks, approvals and audit.
    pub fn ledger(&self) -> &dyn Ledger {
        &*self.shared.broker.ledger
    }

    /// What has happened lately.
    pub fn timeline(&self) -> &Timeline {
        &self.shared.timeline
    }
}

/// The answer, unless nothing of it was understood.
fn understood(reading: Reading<'_>) -> Result<String, Error> {
    match reading.not_understood() {
        Some(content) => Err(Error::NotUnderstood(content)),
        None => Ok(reading.answer()),
    }
}

impl std::fmt::Debug for Fleet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Fleet").field(&self.agents()).finish()
    }
}
