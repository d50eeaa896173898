//! The [`Forwarder`]: its settings, its copy of the upstream's card, and its face as an [`Agent`].

use std::{
    mem,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use a2ax_client::{Client, ClientBuilder, Error, health::AgentStatus, locate::Session, timeline::Timeline};
use a2ax_proto::{AgentCard, ProtocolError, reading::Framework};
use a2ax_server::{Agent, AgentError, AgentOptions, Cancel, Outcome, Principal, Run};
use futures_util::future::join_all;
use parking_lot::RwLock;

use super::{
    address::{Address, CachedCard},
    addresses::Addresses,
    cancel::CancelGrants,
    checkpoint::UpstreamCheckpoint,
    driver::ForwardedRun,
    identity::Identity,
    proposals::Proposals,
    refusal::for_caller,
    spans::traced,
    tap,
};

const DEFAULT_PATIENCE: Duration = Duration::from_secs(600);

/// Serves the agent that a [`Client`] calls, and takes responsibility for its tasks.
///
/// Callers see only the server's own task and context ids, and the agent sees only the client's
/// credentials and what [`Forwarder::identity`] tells it. Clones share the card. Only a [`Hub`](crate::Hub) notices an agent that goes on by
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
    /// A reload replaces them, for running tasks too.
    pub(super) addresses: Addresses,
    card: Arc<RwLock<Option<CachedCard>>>,
    pub(super) patience: Duration,
    max_runs: Option<usize>,
    one_turn_at_a_time: bool,
    pub(super) streaming: Option<bool>,
    /// Set once the agent has said that it runs nothing in the background, so it cannot be polled.
    needs_stream: Arc<AtomicBool>,
    pub(super) proposed_addresses: Arc<Proposals<String>>,
    pub(super) proposed_sessions: Arc<Proposals<Session>>,
    pub(super) cancels: Arc<CancelGrants>,
}

impl Forwarder {
    /// Nothing is sent until [`Forwarder::refresh`] or the first message.
    pub fn new(client: Client) -> Self {
        let address = Address::new(client, tap::new_health("", &tap::new_timeline()));
        Self::at(Addresses::new(address, Vec::new()))
    }

    /// Like [`Forwarder::new`], and the dashboard shows the client's requests, retries and dropped
    /// streams. `name` is for the log.
    ///
    /// # Errors
    ///
    /// Fails if [`ClientBuilder::build`] does, as for an address that is not valid.
    pub fn tapped(name: &str, client: ClientBuilder) -> Result<Self, Error> {
        Self::balanced(name, [client])
    }

    /// Like [`Forwarder::tapped`], for an agent that runs at several addresses, with a client for each.
    ///
    /// A conversation stays with its address, and a new one goes to the least busy that is up. If there are several
    /// clients, each is [pinned](ClientBuilder::pinned), so its calls and credentials go to its own address alone.
    /// A [`Hub`](crate::Hub) notices by itself when an address is back. Elsewhere, call [`Forwarder::refresh`].
    ///
    /// # Errors
    ///
    /// Fails if there is no client, if two have the same [address](Client::address), or if one cannot be built.
    ///
    /// # Examples
    ///
    /// ```
    /// use a2ax_client::Client;
    /// use a2ax_hub::{Forwarder, Member};
    ///
    /// # fn main() -> Result<(), a2ax_client::Error> {
    /// let replicas = ["http://10.0.0.1:9000", "http://10.0.0.2:9000"].map(Client::builder);
    /// let weather = Member::upstream(Forwarder::balanced("weather", replicas)?);
    /// # Ok(())
    /// # }
    /// ```
    pub fn balanced(name: &str, clients: impl IntoIterator<Item = ClientBuilder>) -> Result<Self, Error> {
        let clients = Vec::from_iter(clients);
        let are_several = clients.len() > 1;
        let timeline = tap::new_timeline();
        let mut addresses: Vec<Address> = Vec::new();
        for client in clients {
            let client = if are_several { client.pinned() } else { client };
            let health = tap::new_health(name, &timeline);
            let address = Address::new(tap::attach(&health, client).build()?, health);
            if addresses.iter().any(|earlier| earlier.id == address.id) {
                let why = format!("{} is listed twice; addresses must differ in more than their query", address.id);
                return Err(Error::Setting(why));
            }
            addresses.push(address);
        }
        if addresses.is_empty() {
            return Err(Error::Setting("an upstream needs at least one address".into()));
        }
        let first = addresses.remove(0);
        Ok(Self::at(Addresses::new(first, addresses)))
    }

    fn at(addresses: Addresses) -> Self {
        Self {
            addresses,
            card: Arc::default(),
            patience: DEFAULT_PATIENCE,
            max_runs: None,
            one_turn_at_a_time: false,
            streaming: None,
            needs_stream: Arc::default(),
            proposed_addresses: Arc::default(),
            proposed_sessions: Arc::default(),
            cancels: Arc::default(),
        }
    }

    /// How long the agent may stay out of reach, answer nothing at all or refuse the hub's credentials, before
    /// its running tasks fail. An agent that is quiet but answers reads has no limit. The default is ten minutes.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// How many of its tasks can run at once, if fewer than the server's. Beside other agents in a
    /// [`Hub`](crate::Hub), the default is half of those.
    pub fn max_runs(self, max_runs: usize) -> Self {
        Self { max_runs: Some(max_runs), ..self }
    }

    /// Whether a message waits until the agent has ended or paused the earlier ones of its conversation. By
    /// default it does not.
    pub fn one_turn_at_a_time(self, one_turn_at_a_time: bool) -> Self {
        Self { one_turn_at_a_time, ..self }
    }

    /// Whether to stream from the agent. By default the card decides, but Agno and Mastra are polled: they
    /// abort a run when its stream closes, as it does when the hub restarts. Streaming them gives live text.
    pub fn streaming(self, streaming: bool) -> Self {
        Self { streaming: Some(streaming), ..self }
    }

    /// Has every call tell the agent whose task it is about. By default the agent does not learn that.
    pub fn identity(self, identity: Identity) -> Self {
        Self { addresses: self.addresses.with_identity(Some(identity)), ..self }
    }

    /// Reads the agent's card, and says whether it has changed. A server reads [`Agent::card`] only
    /// when the agent is added.
    ///
    /// # Errors
    ///
    /// Fails if the card cannot be read at any address. The card that was read last stays in use.
    pub async fn refresh(&self) -> Result<bool, Error> {
        let reads = join_all(self.addresses().iter().map(|address| self.refresh_at(address))).await;
        let has_changed = reads.iter().any(|read| matches!(read, Ok(true)));
        if reads.iter().all(Result::is_err) {
            for read in reads {
                read?;
            }
        }
        Ok(has_changed)
    }

    /// Reads the card at one address and checks its health. Says whether the card to serve has changed.
    pub(crate) async fn refresh_at(&self, address: &Address) -> Result<bool, Error> {
        // A hub reads the card for the first time before it serves, so an agent could not fetch its keys yet.
        let may_probe = address.card().is_some() || !self.addresses.needs_published_keys();
        address.read_card().await?;
        // Always the first address's while that is up, so that the card does not flap during the agent's rollout.
        let newest = self.addresses.any().card().or_else(|| address.card());
        let has_changed = mem::replace(&mut *self.card.write(), newest.clone()) != newest;
        address.check_calls(may_probe.then(|| self.addresses.client_for(address, &Identity::HUB.into(), None))).await;
        Ok(has_changed)
    }

    pub(crate) fn addresses(&self) -> Arc<[Arc<Address>]> {
        self.addresses.all()
    }

    /// Whether one of its addresses has shown its card, and takes the hub's calls for all that is known.
    pub(crate) fn is_reachable(&self) -> bool {
        self.addresses.any().is_up()
    }

    /// Whether its card has been read, and the agent shows the same one to anybody.
    pub(crate) fn has_public_card(&self) -> bool {
        self.card.read().as_ref().is_some_and(|cached| cached.is_public == Some(true))
    }

    pub(crate) fn status(&self) -> AgentStatus {
        self.addresses.status()
    }

    pub(crate) fn timeline(&self) -> Timeline {
        self.addresses.first().health.timeline().clone()
    }

    /// Takes the place of `old`, whose running tasks use this one's addresses and credentials from
    /// their next reconnection on. The old card is served until a new one has been read, unless cards
    /// must now be verified: the old one has not passed these keys.
    pub(crate) fn succeeding(&self, old: &Self) -> Self {
        let own_card = self.card.read().clone();
        let is_verifying = self.addresses.first().client.verifies_cards();
        let card = if is_verifying { own_card } else { own_card.or_else(|| old.card.read().clone()) };
        old.addresses.replace_with(&self.addresses);
        Self {
            addresses: old.addresses.clone(),
            card: Arc::new(RwLock::new(card)),
            cancels: old.cancels.clone(),
            ..self.clone()
        }
    }

    /// A copy that no reload elsewhere can affect.
    pub(crate) fn detached(&self) -> Self {
        Self { addresses: self.addresses.detached(), ..self.clone() }
    }

    /// The client for calls about `caller`'s task that has this checkpoint.
    pub(super) fn client_of(&self, caller: &Arc<str>, checkpoint: &UpstreamCheckpoint) -> Client {
        let client = self.addresses.client_for(&self.addresses.of_task(checkpoint), caller, None);
        traced(client.within(&checkpoint.conversation()))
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
            one_turn_at_a_time: self.one_turn_at_a_time,
            private_card: self.card.read().as_ref().is_some_and(|cached| cached.is_public != Some(true)),
            ..AgentOptions::default()
        }
    }

    async fn run(&self, mut run: Run) -> Result<Outcome, AgentError> {
        let input = run.take_input();
        ForwardedRun::new(self, &run, input).run().await
    }

    async fn extended_card(&self, caller: &Principal) -> Result<AgentCard, ProtocolError> {
        let client = self.addresses.client_for(&self.addresses.any(), &caller.id, None);
        client.extended_card().await.map_err(|error| for_caller(&error))
    }

    async fn cancel(&self, cancel: Cancel) -> Result<(), ProtocolError> {
        self.forward_cancel(cancel).await
    }
}
