//! What a fleet's handles and background tasks have in common.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use a2ax_client::{Client, ClientBuilder, rt, watch::WatchOptions};
use a2ax_proto::AgentCard;
use futures_util::{StreamExt, stream};
use parking_lot::{Mutex, RwLock};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use super::{send::DeliveryTracker, status::Monitor};
#[cfg(feature = "x402")]
use crate::x402::{Payer, Payments};
use crate::{
    Cache, Error, Journal, Timeline,
    approvals::Broker,
    cache::Key,
    task::{Command, WeakActorHandle},
    timeline::Kind,
};

const CONCURRENT_REFRESHES: usize = 16;

pub(crate) struct Shared {
    pub agents: RwLock<BTreeMap<String, Arc<Agent>>>,
    /// The way to each watched task's actor, by the task's key.
    pub actors: Mutex<HashMap<Key, WeakActorHandle>>,
    pub cache: Cache,
    pub broker: Arc<Broker>,
    #[cfg(feature = "x402")]
    pub payer: Option<Arc<dyn Payer>>,
    pub watching: WatchOptions,
    pub max_streams: usize,
    pub timeline: Timeline,
    pub wire: bool,
    pub runtime: rt::Runtime,
    /// Closes when the last fleet and handle are gone.
    pub closed: watch::Receiver<()>,
}

pub(crate) struct Agent {
    pub name: String,
    pub client: Client,
    pub monitor: Monitor,
    streams: Arc<Semaphore>,
}

impl Shared {
    pub fn add(&self, name: &str, mut client: ClientBuilder) -> Result<(), Error> {
        let monitor = Monitor::new(name, self.timeline.clone());
        client = client.locators(Journal(self.broker.clone()).locators(name));
        #[cfg(feature = "x402")]
        if let Some(payer) = self.payer.clone() {
            client = client.interceptor(Payments { agent: name.to_owned(), broker: self.broker.clone(), payer });
        }
        client = client.interceptor(DeliveryTracker);
        if self.wire {
            let (timeline, name) = (self.timeline.clone(), name.to_owned());
            client = client.on_wire(move |exchange, phase| timeline.record_wire(&name, exchange, phase));
        }
        let listener = monitor.clone();
        let client = client.interceptor(monitor.clone()).on_notice(move |notice| listener.notice(notice)).build()?;
        let streams = Arc::new(Semaphore::new(self.max_streams.min(Semaphore::MAX_PERMITS)));
        self.agents
            .write()
            .insert(name.to_owned(), Arc::new(Agent { name: name.to_owned(), client, monitor, streams }));
        self.cache.invalidate(crate::cache::Tag::Agent(name.to_owned()));
        Ok(())
    }

    pub fn agent(&self, name: &str) -> Result<Arc<Agent>, Error> {
        self.agents.read().get(name).cloned().ok_or_else(|| Error::UnknownAgent(name.to_owned()))
    }

    /// The agent as it was last added, perhaps with new credentials, unless its name has moved elsewhere.
    pub fn current(&self, agent: &Arc<Agent>) -> Arc<Agent> {
        let is_same = |now: &Arc<Agent>| now.client.url_below(&[]) == agent.client.url_below(&[]);
        self.agent(&agent.name).ok().filter(is_same).unwrap_or_else(|| agent.clone())
    }

    /// Runs `work` until it ends or the fleet is dropped.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        let (mut closed, work) = (self.closed.clone(), Box::pin(work));
        self.runtime.spawn(async move {
            tokio::select! {
                _ = closed.changed() => {}
                () = work => {}
            }
        });
    }

    /// How to watch one more of an agent's tasks, with the right to a stream if one is left.
    pub fn watch_options(&self, agent: &Agent, through_pauses: bool) -> (WatchOptions, Option<OwnedSemaphorePermit>) {
        let stream = agent.streams.clone().try_acquire_owned().ok();
        let streaming = if stream.is_some() { self.watching.streaming } else { Some(false) };
        (WatchOptions { streaming, through_pauses, ..self.watching.clone() }, stream)
    }

    /// The client shares one fetch among all who ask, and obeys the card's own `max-age`.
    pub async fn fetch_card(&self, agent: &Agent, force: bool) -> Result<Arc<AgentCard>, Error> {
        let force = force || self.cache.slot(&Key::card(&agent.name)).state.lock().invalidated;
        let card = match force || agent.monitor.status.borrow().state != crate::AgentState::Ready {
            true => agent.monitor.observe(agent.client.refresh_card()).await?,
            // This may come from the client's cache, so only a failure says anything new.
            false => match agent.client.card().await {
                Ok(card) => card,
                failed => agent.monitor.observe(async { failed }).await?,
            },
        };
        self.cache.write_card(&agent.name, card.clone());
        self.timeline.record(&agent.name, None, Kind::CardRefresh);
        Ok(card)
    }

    pub async fn revalidate(self: &Arc<Self>) {
        let refresh = async |key: Key| {
            let agent = self.agent(key.agent())?;
            match &key {
                Key::Task(_, id) => self.actor(agent, id).ask(Command::Open).await,
                _ => self.fetch_card(&agent, false).await.map(drop),
            }
        };
        let refreshes = self.cache.stale_in_use().into_iter().map(&refresh).collect::<Vec<_>>();
        // A failure leaves the entry as it was, and shows in the agent's status.
        stream::iter(refreshes).buffer_unordered(CONCURRENT_REFRESHES).count().await;
    }
}
