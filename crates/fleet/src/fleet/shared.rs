//! What a fleet's handles and background tasks have in common.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Weak},
};

use a2ax_client::{Client, ClientBuilder, health::AgentHealth, rt, watch::WatchOptions};
use a2ax_proto::AgentCard;
use futures_util::{StreamExt, stream};
use parking_lot::{Mutex, RwLock};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use super::{in_flight, monitor::Monitor};
#[cfg(feature = "x402")]
use crate::x402::{Payer, Payments};
use crate::{
    AgentState, Cache, Error, Journal, Timeline,
    approvals::Broker,
    cache::{Key, Tag},
    task::{Command, TaskActorHandle},
    timeline::Kind,
};

const CONCURRENT_REFRESHES: usize = 16;

pub(crate) struct Shared {
    pub agents: RwLock<BTreeMap<String, Arc<Agent>>>,
    /// The handle of each watched task's actor, by the task's key.
    pub actors: Mutex<HashMap<Key, Weak<TaskActorHandle>>>,
    pub cache: Cache,
    pub broker: Arc<Broker>,
    #[cfg(feature = "x402")]
    pub payer: Option<Arc<dyn Payer>>,
    pub watching: WatchOptions,
    pub max_streams: usize,
    pub timeline: Timeline,
    pub logs_wire: bool,
    pub runtime: rt::Runtime,
    /// Closes when the last fleet and handle are gone.
    pub closed: watch::Receiver<()>,
}

pub(crate) struct Agent {
    pub name: String,
    pub client: Client,
    pub health: AgentHealth,
    /// A permit for each of its tasks that may be streamed.
    streams: Arc<Semaphore>,
}

/// When a watch ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WatchUntil {
    /// When the task pauses or ends.
    Settled,
    /// Only when the task ends.
    Ended,
}

impl Shared {
    pub fn add(&self, name: &str, mut client: ClientBuilder) -> Result<(), Error> {
        let health = AgentHealth::new(name, self.timeline.clone());
        client = client.locators(self.journal().locators(name));
        #[cfg(feature = "x402")]
        if let Some(payer) = self.payer.clone() {
            client = client.interceptor(Payments::new(name, self.broker.clone(), payer));
        }
        client = client.on_wire(in_flight::on_wire).on_notice(in_flight::on_notice);
        if self.logs_wire {
            let timeline = self.timeline.clone();
            let name = name.to_owned();
            client = client.on_wire(move |exchange, phase| timeline.record_wire(&name, exchange, phase));
        }
        let listener = health.clone();
        client = client.on_notice(move |notice| {
            listener.notice(notice);
            if !notice.is_routine() {
                tracing::warn!(agent = listener.name(), "{notice}");
            }
        });
        let client = client.interceptor(Monitor::new(health.clone())).build()?;
        let streams = Arc::new(Semaphore::new(self.max_streams.min(Semaphore::MAX_PERMITS)));
        let agent = Agent { name: name.to_owned(), client, health, streams };
        self.agents.write().insert(name.to_owned(), Arc::new(agent));
        self.cache.invalidate(Tag::Agent(name.to_owned()));
        Ok(())
    }

    pub fn journal(&self) -> Journal {
        Journal { broker: self.broker.clone() }
    }

    pub fn agent(&self, name: &str) -> Result<Arc<Agent>, Error> {
        self.agents.read().get(name).cloned().ok_or_else(|| Error::UnknownAgent(name.to_owned()))
    }

    /// The agent as it was last added, perhaps with new credentials, unless its name now has another address.
    pub fn current(&self, agent: &Arc<Agent>) -> Arc<Agent> {
        let is_same = |now: &Arc<Agent>| now.client.url_below(&[]) == agent.client.url_below(&[]);
        self.agent(&agent.name).ok().filter(is_same).unwrap_or_else(|| agent.clone())
    }

    /// Runs `work` until it ends or the fleet is dropped.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        let mut closed = self.closed.clone();
        // Unboxed, `work` would be stored twice: as a capture, and inside `select!`.
        let work = Box::pin(work);
        self.runtime.spawn(async move {
            tokio::select! {
                _ = closed.changed() => {}
                () = work => {}
            }
        });
    }

    /// The options for watching one more of an agent's tasks, and a permit to stream if one is left.
    /// Without a permit the task is polled.
    pub fn watch_options(&self, agent: &Agent, until: WatchUntil) -> (WatchOptions, Option<OwnedSemaphorePermit>) {
        let permit = agent.streams.clone().try_acquire_owned().ok();
        let mut options = self.watching.clone();
        options.through_pauses = until == WatchUntil::Ended;
        if permit.is_none() {
            options.streaming = Some(false);
        }
        (options, permit)
    }

    /// Gets the card from the client, which shares one fetch among all who ask and obeys the card's
    /// `max-age`. The client's copy is bypassed if the card was invalidated or the agent is not ready.
    pub async fn fetch_card(&self, agent: &Agent) -> Result<Arc<AgentCard>, Error> {
        let is_invalidated = self.cache.slot(&Key::card(&agent.name)).state.lock().invalidated;
        let is_ready = agent.health.state() == AgentState::Ready;
        if is_invalidated || !is_ready {
            return self.refresh_card(agent).await;
        }
        // A success may come from the client's copy, so only a failure counts toward the agent's status.
        let card = match agent.client.card().await {
            Ok(card) => card,
            failed => agent.health.observe(async { failed }).await?,
        };
        Ok(self.keep_card(agent, card))
    }

    /// Gets the card from the agent.
    pub async fn refresh_card(&self, agent: &Agent) -> Result<Arc<AgentCard>, Error> {
        let card = agent.health.observe(agent.client.refresh_card()).await?;
        Ok(self.keep_card(agent, card))
    }

    fn keep_card(&self, agent: &Agent, card: Arc<AgentCard>) -> Arc<AgentCard> {
        self.cache.write_card(&agent.name, card.clone());
        self.timeline.record(&agent.name, None, Kind::CardRefresh);
        card
    }

    pub async fn revalidate(self: &Arc<Self>) {
        let refresh = async |key: Key| {
            let agent = self.agent(key.agent())?;
            match &key {
                Key::Task(_, id) => self.actor(agent, id).ask(Command::Open).await,
                _ => self.fetch_card(&agent).await.map(drop),
            }
        };
        let refreshes = self.cache.stale_in_use().into_iter().map(&refresh).collect::<Vec<_>>();
        // A failure leaves the entry as it was, and shows in the agent's status.
        stream::iter(refreshes).buffer_unordered(CONCURRENT_REFRESHES).count().await;
    }
}
