//! The hub: how it starts, serves its roster's agents, and reloads.

use std::sync::{Arc, Weak};

use a2ax_server::{Agents, Builder, ConfigError, Listener, Server, host::HostOptions};
use a2ax_store::{Memory, Store};
use axum::Router;
use futures_util::future::join_all;
use parking_lot::{Mutex, RwLock};
use tokio::task::JoinSet;

use crate::{
    HubUser, Inbox, Roster, Workers, api, app, cards,
    forward::poll_auth_pauses,
    inbox::{self, AnswerRules},
    metrics::{Metrics, RunMetrics},
};

/// Many agents behind one address. Clones are the same hub.
///
/// All that matters is in its store, so hubs with the same roster and store can stand in for one
/// another.
///
/// # Examples
///
/// An operator denies a caller's paused task. Both act in process here, and would usually use HTTP.
///
/// ```
/// use a2ax_hub::{Access, Hub, Member, Roster};
/// use a2ax_proto::{Context, Message, Request, Service};
/// use a2ax_server::{AgentError, Auth, Principal};
/// use a2ax_testkit::Script;
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), AgentError> {
/// let callers = Auth::tokens([("ana", "ana-secret"), ("olga", "olga-secret")]);
/// let access = Access::new(callers).operators(|caller| &*caller.id == "olga");
/// let deployer = Member::local(Script::new().ask("Deploy to production?"));
/// let hub = Hub::builder(Roster::new(access).agent("deployer", deployer)).start().await?;
///
/// let as_ana = hub.server().service("deployer", Principal::new("ana"));
/// as_ana.call(Context::default(), Request::SendMessage(Message::user("ship it").into())).await?;
///
/// let inbox = hub.inbox(hub.user(hub.server().vouch_for(Principal::new("olga"))?));
/// let waiting = inbox.list(None, 10).await?.prompts;
/// let task = inbox.deny(&waiting[0].approval.id, "not on a Friday").await?;
/// assert_eq!(task.reason().as_deref(), Some("denied by olga: not on a Friday"));
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Hub(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub server: Server,
    pub store: Arc<dyn Store>,
    pub metrics: Arc<Metrics>,
    /// The server's limit on runs at once.
    server_runs: usize,
    roster: RwLock<Arc<Roster>>,
    /// The roster's background jobs, which end when this set is replaced or dropped.
    background: Mutex<JoinSet<()>>,
}

/// Sets a [`Hub`] up.
#[must_use]
pub struct HubBuilder {
    roster: Roster,
    server: Builder,
    store: Arc<dyn Store>,
}

impl HubBuilder {
    /// Where tasks and the audit are kept. By default that is in [`Memory`].
    pub fn store(self, store: Arc<dyn Store>) -> Self {
        Self { store, ..self }
    }

    /// Changes the server's limits, addresses, layers and other settings, but not its agents or store.
    pub fn server(self, change: impl FnOnce(Builder) -> Builder) -> Self {
        Self { server: change(self.server), ..self }
    }

    /// Reads the agents' cards and starts the hub's background jobs. An agent that is down delays this
    /// by three seconds at most.
    ///
    /// # Errors
    ///
    /// The first mistake in the roster or in the server's settings.
    pub async fn start(self) -> Result<Hub, ConfigError> {
        let Self { roster, server, store } = self;
        roster.check()?;
        let metrics = Arc::new(Metrics::new());
        cards::read_all(&roster, &metrics).await;
        let mut server = server.shared_store(store.clone()).observer(RunMetrics(metrics.clone()));
        if let Some(notifications) = &roster.notifications {
            server = server.post_approvals(notifications.webhook.clone(), notifications.writer());
        }
        let server_runs = server.current_limits().runs;
        // The agents go in before the server starts, or it would fail their unfinished tasks.
        install_all(server.agents(), &roster, server_runs)?;
        let roster = Arc::new(roster);
        let hub = Hub(Arc::new(Shared {
            server: server.build()?,
            store,
            metrics,
            server_runs,
            roster: RwLock::new(roster.clone()),
            background: Mutex::default(),
        }));
        hub.activate(&roster);
        Ok(hub)
    }
}

fn install_all(agents: &Agents, roster: &Roster, server_runs: usize) -> Result<(), ConfigError> {
    for name in roster.members.keys() {
        install(agents, roster, name, server_runs)?;
    }
    Ok(())
}

/// Puts one of a roster's agents on the server, with the hub's rules for it.
fn install(agents: &Agents, roster: &Roster, name: &Arc<str>, server_runs: usize) -> Result<(), ConfigError> {
    let Some(member) = roster.members.get(name) else { return Ok(()) };
    let mut options = HostOptions::default();
    options.rules = Some(Arc::new(AnswerRules::new(name.clone(), &member.rules)));
    options.relays = member.forwarder.is_some();
    if roster.members.len() > 1 {
        // A bulkhead: an agent that hangs keeps its runs, and must leave room for the others.
        options.default_max_runs = Some(server_runs.div_ceil(2));
    }
    agents.insert_hosted(name, member.agent.clone(), options)
}

impl Shared {
    /// Has the server read an agent's card and options again, unless a reload has replaced `roster`.
    pub fn reinstall(&self, roster: &Weak<Roster>, name: &Arc<str>) {
        // The lock is held throughout, so that this cannot undo a reload.
        let current = self.roster.read();
        if roster.ptr_eq(&Arc::downgrade(&current)) {
            // This cannot fail, since the name was checked when the agent was first added.
            install(self.server.agents(), &current, name, self.server_runs).ok();
        }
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

    /// Serves until `stop` resolves. Forwarded tasks are then left for the next hub, and workers are stopped.
    pub async fn serve(&self, listener: Listener, stop: impl Future<Output = ()>) {
        self.serve_with(listener, Router::new(), stop).await;
    }

    /// Like [`Hub::serve`], with [routes of your own](Hub::router_with).
    pub async fn serve_with(&self, listener: Listener, routes: Router, stop: impl Future<Output = ()>) {
        self.0.server.serve_router(listener, self.router_with(routes), stop).await;
        let roster = self.roster();
        join_all(roster.members.values().filter_map(|member| member.workers.as_ref()).map(Workers::stop)).await;
    }

    /// Replaces the callers, agents and notifications from the next request on. Running tasks go on, and so do
    /// the streams and feeds whose credential still gives the same rights.
    ///
    /// # Errors
    ///
    /// The first mistake in the roster. Nothing has changed then.
    pub async fn reload(&self, roster: Roster) -> Result<(), ConfigError> {
        let mut roster = roster.detached();
        let Shared { server, metrics, server_runs, .. } = &*self.0;
        roster.check()?;
        cards::read_all(&roster, metrics).await;
        let mut current = self.0.roster.write();
        server.set_auth(roster.access.auth.clone())?;
        match &roster.notifications {
            Some(notifications) => server.post_approvals(notifications.webhook.clone(), notifications.writer()),
            None => server.stop_posting_approvals(),
        }
        for (name, old) in &current.members {
            match roster.members.get_mut(name) {
                Some(new) if new.forwarder.is_some() => new.take_over_from(old),
                Some(_) => metrics.forget_upstream(name),
                None => {
                    server.agents().remove(name);
                    metrics.forget_upstream(name);
                }
            }
        }
        let roster = Arc::new(roster);
        install_all(server.agents(), &roster, *server_runs)?;
        self.activate(&roster);
        *current = roster;
        Ok(())
    }

    /// Chooses the root agent, and replaces the last roster's background jobs with this one's.
    fn activate(&self, roster: &Arc<Roster>) {
        let lone_agent = if roster.members.len() == 1 { roster.members.keys().next() } else { None };
        self.0.server.agents().set_root(lone_agent.map(|name| &**name));
        let hub = Arc::downgrade(&self.0);
        let mut background = JoinSet::new();
        for (name, member) in &roster.members {
            if let Some(forwarder) = &member.forwarder {
                background.spawn(cards::keep_fresh(
                    hub.clone(),
                    Arc::downgrade(roster),
                    name.clone(),
                    forwarder.clone(),
                ));
            }
        }
        background.spawn(app::keep_indexed(hub.clone()));
        background.spawn(poll_auth_pauses(hub.clone(), roster.clone()));
        background.spawn(inbox::apply_rules(hub, roster.clone()));
        *self.0.background.lock() = background;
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
