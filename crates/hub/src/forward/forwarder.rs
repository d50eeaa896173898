//! The [`Forwarder`]: its settings, its copy of the upstream's card, and its face as an [`Agent`].

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use a2ax_client::{
    Client, ClientBuilder, Error,
    health::{AgentHealth, AgentState},
};
use a2ax_proto::{AgentCard, ProtocolError, reading::Framework};
use a2ax_server::{Agent, AgentError, AgentOptions, Cancel, Outcome, Principal, Run};
use parking_lot::RwLock;

use super::{cancel::CancelGrants, driver::ForwardedRun, refusal::for_caller, sessions::SessionProposals, tap};

const DEFAULT_PATIENCE: Duration = Duration::from_secs(600);

/// Serves the agent that a [`Client`] calls, and takes responsibility for its tasks.
///
/// Callers see only the server's own task and context ids, and the agent sees only the client's
/// credentials. Clones share the card. Only a [`Hub`](crate::Hub) notices an agent that goes on by
/// itself after waiting more than a minute for authorization.
///
/// # Examples
///
/// ```
/// use std::time::Duration;
///
/// use a2ax_client::Client;
/// use a2ax_hub::{Forwarder, Member};
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), a2ax_client::Error> {
/// let client = Client::new("http://localhost:9000")?;
/// let forwarder = Forwarder::new(client).patience(Duration::from_secs(120)).max_runs(16);
/// let weather = Member::upstream(forwarder);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Forwarder {
    /// A reload replaces the client, for running tasks too.
    client: Arc<RwLock<Client>>,
    card: Arc<RwLock<Option<CachedCard>>>,
    pub(super) patience: Duration,
    max_runs: Option<usize>,
    pub(super) streaming: Option<bool>,
    /// Set once the agent has said that it runs nothing in the background, so it cannot be polled.
    needs_stream: Arc<AtomicBool>,
    pub(super) sessions: Arc<SessionProposals>,
    pub(super) cancels: Arc<CancelGrants>,
    pub(crate) health: AgentHealth,
}

/// The agent's card as it was last read.
#[derive(Clone, Debug, PartialEq)]
struct CachedCard {
    card: Arc<AgentCard>,
    /// Recognized when the card is read, so that no run has to search the card.
    framework: Option<Framework>,
    /// Whether the agent shows the card without credentials, if that could be found out.
    is_public: Option<bool>,
}

impl Forwarder {
    /// Nothing is sent until [`Forwarder::refresh`] or the first message.
    pub fn new(client: Client) -> Self {
        Self {
            client: Arc::new(RwLock::new(client)),
            card: Arc::default(),
            patience: DEFAULT_PATIENCE,
            max_runs: None,
            streaming: None,
            needs_stream: Arc::default(),
            sessions: Arc::default(),
            cancels: Arc::default(),
            health: tap::new_health(""),
        }
    }

    /// Like [`Forwarder::new`], and the dashboard shows the client's requests, retries and dropped
    /// streams. `name` is for the log.
    ///
    /// # Errors
    ///
    /// Fails if [`ClientBuilder::build`] does, as for an address that is not valid.
    pub fn tapped(name: &str, client: ClientBuilder) -> Result<Self, Error> {
        let health = tap::new_health(name);
        let client = tap::attach(&health, client).build()?;
        Ok(Self { health, ..Self::new(client) })
    }

    /// How long the agent may stay out of reach, or refuse the hub's credentials, before its running
    /// tasks fail. The default is ten minutes.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// How many of its tasks can run at once, if fewer than the server's. Beside other agents in a
    /// [`Hub`](crate::Hub), the default is half of those.
    pub fn max_runs(self, max_runs: usize) -> Self {
        Self { max_runs: Some(max_runs), ..self }
    }

    /// Whether to stream from the agent. By default the card decides, but Agno and Mastra are polled: they
    /// abort a run when its stream closes, as it does when the hub restarts. Streaming them gives live text.
    pub fn streaming(self, streaming: bool) -> Self {
        Self { streaming: Some(streaming), ..self }
    }

    /// Reads the agent's card, and says whether it has changed. A server reads [`Agent::card`] only
    /// when the agent is added.
    ///
    /// # Errors
    ///
    /// Fails if the card cannot be read. The card that was read last stays in use.
    pub async fn refresh(&self) -> Result<bool, Error> {
        let client = self.client();
        let card = client.refresh_card().await.inspect_err(|error| self.health.unusable(error))?;
        let unchanged = self.card.read().clone().filter(|cached| cached.card == card);
        let mut cached =
            unchanged.unwrap_or_else(|| CachedCard { framework: Framework::of_card(&card), card, is_public: None });
        // A card that is known to be private is not asked for again without credentials, because
        // repeated refusals would look like an attack in the agent's log.
        if cached.is_public != Some(false)
            && let Ok(is_public) = client.card_is_public().await
        {
            cached.is_public = Some(is_public);
        }
        let previous = self.card.write().replace(cached.clone());
        self.health.answered();
        Ok(previous != Some(cached))
    }

    /// Whether the hub has the upstream's card, and has not failed to read it since the upstream last answered.
    pub(crate) fn is_reachable(&self) -> bool {
        self.card.read().is_some() && self.health.state() != AgentState::Closed
    }

    /// Takes the place of `old`, whose running tasks use this one's address and credentials from
    /// their next reconnection on. The old card is served until a new one has been read.
    pub(crate) fn succeeding(&self, old: &Self) -> Self {
        let client = self.client();
        let own_card = self.card.read().clone();
        let card = own_card.or_else(|| old.card.read().clone());
        *old.client.write() = client;
        Self {
            client: old.client.clone(),
            card: Arc::new(RwLock::new(card)),
            cancels: old.cancels.clone(),
            ..self.clone()
        }
    }

    /// A copy that no reload elsewhere can affect.
    pub(crate) fn detached(&self) -> Self {
        Self { client: Arc::new(RwLock::new(self.client())), ..self.clone() }
    }

    pub(super) fn client(&self) -> Client {
        self.client.read().clone()
    }

    pub(super) fn framework(&self) -> Option<Framework> {
        self.card.read().as_ref()?.framework
    }

    /// Whether a watch should stream. `None` leaves that to the card.
    pub(super) fn should_stream(&self) -> Option<bool> {
        if self.streaming.is_some() {
            return self.streaming;
        }
        let is_safer_polled = self.framework().is_some_and(Framework::aborts_with_its_stream);
        if is_safer_polled && !self.needs_stream.load(Ordering::Relaxed) { Some(false) } else { None }
    }

    pub(super) fn remember_that_polling_fails(&self) {
        self.needs_stream.store(true, Ordering::Relaxed);
    }
}

impl Agent for Forwarder {
    fn card(&self) -> AgentCard {
        match &*self.card.read() {
            Some(cached) => AgentCard::clone(&cached.card),
            None => a2ax_server::card("Unreachable agent", "The hub has not been able to read this agent's card yet"),
        }
    }

    fn traits(&self) -> AgentOptions {
        AgentOptions {
            replies: true,
            resumes: true,
            timed: false,
            checks_media_types: false,
            max_runs: self.max_runs,
            private_card: self.card.read().as_ref().is_some_and(|cached| cached.is_public != Some(true)),
            ..AgentOptions::default()
        }
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        ForwardedRun::new(self, &run).run().await
    }

    async fn extended_card(&self, _: &Principal) -> Result<AgentCard, ProtocolError> {
        self.client().extended_card().await.map_err(|error| for_caller(&error))
    }

    async fn cancel(&self, cancel: Cancel) -> Result<(), ProtocolError> {
        self.forward_cancel(cancel).await
    }
}
