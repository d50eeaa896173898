use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use a2ax_proto::{ErrorKind, ProtocolError};
use a2ax_server::{Agents, Builder, ConfigError, Listener, Principal, Server};
use a2ax_store::{Memory, Store};
use axum::Router;
use futures_util::future::join_all;
use http::request::Parts;
use parking_lot::{Mutex, RwLock};
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::{
    Forwarder, Inbox, Roster, api,
    forward::{refusal::for_log, revisit},
    gate::Gate,
    inbox,
    metrics::Metrics,
};

/// How long a start or a reload waits for cards. An agent that is slower gets its card later.
const CARD_WAIT: Duration = Duration::from_secs(3);
const CARD_EVERY: Duration = Duration::from_secs(30);
const CARD_RETRY: Duration = Duration::from_secs(2);

/// Many agents behind one address. Clones are the same hub.
///
/// All that matters is in its store, so hubs with the same roster and store can stand in for one
/// another.
#[derive(Clone)]
pub struct Hub(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub server: Server,
    pub store: Arc<dyn Store>,
    pub metrics: Arc<Metrics>,
    installer: Installer,
    roster: RwLock<Arc<Roster>>,
    /// The roster's background work, which ends when this is replaced or dropped.
    background: Mutex<JoinSet<()>>,
}

/// Sets a [`Hub`] up.
#[must_use]
pub struct HubBuilder {
    roster: Roster,
    server: Builder,
    store: Arc<dyn Store>,
}

/// The verified maker of a request to the hub's own routes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HubUser {
    /// Who they are, and which agents they may use.
    pub caller: Arc<Principal>,
    /// Whether they are an operator.
    pub operator: bool,
    /// Whether they may read the metrics.
    pub monitor: bool,
    /// Whether strangers share their identity, so that nothing of theirs may be listed.
    pub shared: bool,
}

impl HubUser {
    /// Whether they may use this agent, under any tenant.
    pub fn may_use(&self, agent: &str) -> bool {
        self.caller.agents.as_ref().is_none_or(|names| names.iter().any(|name| name == agent))
    }

    /// For a log that tells of all callers, and does not say of which tenant.
    pub(crate) fn require_oversight(&self, log: &str) -> Result<(), ProtocolError> {
        let why = match (self.operator, &self.caller.tenants) {
            (true, None) => return Ok(()),
            (true, Some(_)) => format!("only an operator of all tenants may read {log}"),
            (false, _) => format!("only an operator may read {log}"),
        };
        Err(ProtocolError::new(ErrorKind::PermissionDenied, why))
    }

    /// Refuses a user whom the hub cannot tell from strangers.
    pub(crate) fn require_own_identity(&self) -> Result<(), ProtocolError> {
        let why = "this hub does not tell its callers apart, so it lists nothing of theirs; give it credentials";
        if self.shared { Err(ProtocolError::new(ErrorKind::PermissionDenied, why)) } else { Ok(()) }
    }
}

impl HubBuilder {
    /// Where tasks and the audit are kept. By default that is in [`Memory`].
    pub fn store(self, store: Arc<dyn Store>) -> Self {
        Self { store, ..self }
    }

    /// Changes the server's limits, addresses and other settings, but not its agents or store.
    pub fn server(self, change: impl FnOnce(Builder) -> Builder) -> Self {
        Self { server: change(self.server), ..self }
    }

    /// Reads the agents' cards and starts the hub's background. An agent that is down delays this by
    /// three seconds at most.
    pub async fn start(self) -> Result<Hub, ConfigError> {
        let Self { roster, server, store } = self;
        roster.check()?;
        let metrics = Arc::new(Metrics::new());
        read_cards(&roster, &metrics).await;
        let server = server.shared_store(store.clone());
        let installer =
            Installer { store: store.clone(), metrics: metrics.clone(), server_runs: server.current_limits().runs };
        // Before the server starts, which would fail the unfinished tasks of an agent that it lacks.
        installer.install_all(server.agents(), &roster)?;
        let roster = Arc::new(roster);
        let (server, background) = (server.build()?, Mutex::default());
        let hub = Hub(Arc::new(Shared {
            server,
            store,
            metrics,
            installer,
            roster: RwLock::new(roster.clone()),
            background,
        }));
        hub.begin(&roster);
        Ok(hub)
    }
}

/// Puts a roster's agents on a server, each behind its [`Gate`].
struct Installer {
    store: Arc<dyn Store>,
    metrics: Arc<Metrics>,
    server_runs: usize,
}

impl Installer {
    fn install(&self, agents: &Agents, roster: &Roster, name: &Arc<str>) -> Result<(), ConfigError> {
        let Some(member) = roster.members.get(name) else { return Ok(()) };
        let gate = Gate {
            name: name.clone(),
            operator_only: member.rules.operator_only,
            is_forwarded: member.forwarder.is_some(),
            // An agent that hangs keeps its runs, and must leave room for the others.
            max_runs: (roster.members.len() > 1).then(|| self.server_runs.div_ceil(2)),
            store: self.store.clone(),
            metrics: self.metrics.clone(),
        };
        (member.install)(agents, gate)
    }

    fn install_all(&self, agents: &Agents, roster: &Roster) -> Result<(), ConfigError> {
        roster.members.keys().try_for_each(|name| self.install(agents, roster, name))
    }
}

impl Hub {
    /// A hub of these callers and agents. A lone agent answers at the root too.
    pub fn builder(roster: Roster) -> HubBuilder {
        let roster = roster.detached();
        HubBuilder { server: Builder::new(roster.access.auth.clone()), roster, store: Arc::new(Memory::new()) }
    }

    /// Every route: the agents, the hub's API, the metrics and the probes.
    pub fn router(&self) -> Router {
        self.router_with(Router::new())
    }

    /// Like [`Hub::router`], with routes of your own. They can ask [`Hub::identify`] who is calling.
    pub fn router_with(&self, routes: Router) -> Router {
        api::router(self, routes)
    }

    /// Serves until `stop` resolves. Forwarded tasks are then left for the next hub.
    pub async fn serve(&self, listener: Listener, stop: impl Future<Output = ()>) {
        self.0.server.serve_router(listener, self.router(), stop).await;
    }

    /// Replaces the callers and agents from the next request on. Open streams and running tasks go
    /// on. After an error nothing has changed.
    pub async fn reload(&self, roster: Roster) -> Result<(), ConfigError> {
        let mut roster = roster.detached();
        let Shared { server, metrics, installer, .. } = &*self.0;
        roster.check()?;
        read_cards(&roster, metrics).await;
        let mut current = self.0.roster.write();
        server.set_auth(roster.access.auth.clone())?;
        for (name, old) in &current.members {
            match roster.members.get_mut(name) {
                Some(new) if new.forwarder.is_some() => new.succeed(old),
                Some(_) => metrics.forget_upstream(name),
                None => {
                    server.agents().remove(name);
                    metrics.forget_upstream(name);
                }
            }
        }
        let roster = Arc::new(roster);
        installer.install_all(server.agents(), &roster)?;
        self.begin(&roster);
        *current = roster;
        Ok(())
    }

    fn begin(&self, roster: &Arc<Roster>) {
        let lone = roster.members.keys().next().filter(|_| roster.members.len() == 1);
        self.0.server.agents().set_root(lone.map(|name| &**name));
        let (hub, mut background) = (Arc::downgrade(&self.0), JoinSet::new());
        for (name, member) in &roster.members {
            if let Some(forwarder) = &member.forwarder {
                background.spawn(keep_card(hub.clone(), Arc::downgrade(roster), name.clone(), forwarder.clone()));
                background.spawn(revisit(hub.clone(), name.clone(), forwarder.clone()));
            }
            if member.rules.acts_alone() {
                background.spawn(inbox::apply_rules(hub.clone(), name.clone(), member.rules.clone()));
            }
        }
        *self.0.background.lock() = background;
    }

    /// Checks a request as the agents' routes do, and says what its maker may do.
    pub async fn identify(&self, request: &Parts) -> Result<HubUser, ProtocolError> {
        let verified = self.0.server.identify(request).await?;
        let user = self.user(verified.caller);
        Ok(if verified.shared { HubUser { operator: false, monitor: false, shared: true, ..user } } else { user })
    }

    /// What a caller whom you vouch for may do.
    pub fn user(&self, caller: Arc<Principal>) -> HubUser {
        let roster = self.roster();
        let operator = (roster.access.is_operator)(&caller);
        HubUser { operator, monitor: operator || (roster.access.is_monitor)(&caller), shared: false, caller }
    }

    /// The paused tasks that this user may see.
    pub fn inbox(&self, user: HubUser) -> Inbox {
        Inbox::new(self.clone(), user)
    }

    /// The server beneath it.
    pub fn server(&self) -> &Server {
        &self.0.server
    }

    /// Its tasks and audit, for any caller: check a [`HubUser`] before showing them.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.0.store
    }

    pub(crate) fn roster(&self) -> Arc<Roster> {
        self.0.roster.read().clone()
    }
}

async fn read_cards(roster: &Roster, metrics: &Metrics) {
    let upstreams = roster.members.iter().filter_map(|(name, member)| Some((name, member.forwarder.as_ref()?)));
    join_all(upstreams.map(|(name, forwarder)| timeout(CARD_WAIT, read_card(name, forwarder, metrics)))).await;
}

/// Says whether the card has changed, or `None` if it cannot be read.
async fn read_card(agent: &str, forwarder: &Forwarder, metrics: &Metrics) -> Option<bool> {
    let read = forwarder.refresh().await;
    match (&read, metrics.set_up(agent, read.is_ok())) {
        (Err(error), None | Some(true)) => tracing::warn!(agent, cause = for_log(error), "the agent is down"),
        (Ok(_), Some(false)) => tracing::info!(agent, "the agent is up"),
        _ => {}
    }
    read.ok()
}

async fn keep_card(hub: Weak<Shared>, roster: Weak<Roster>, name: Arc<str>, forwarder: Forwarder) {
    let Some(metrics) = hub.upgrade().map(|hub| hub.metrics.clone()) else { return };
    loop {
        sleep(if metrics.is_up(&name) == Some(true) { CARD_EVERY } else { CARD_RETRY }).await;
        if read_card(&name, &forwarder, &metrics).await != Some(true) {
            continue;
        }
        let Some(hub) = hub.upgrade() else { return };
        // Under the lock, so that this cannot undo a reload.
        let current = hub.roster.read();
        if roster.ptr_eq(&Arc::downgrade(&current)) {
            // Its name was checked when it was first added.
            hub.installer.install(hub.server.agents(), &current, &name).ok();
        }
    }
}
