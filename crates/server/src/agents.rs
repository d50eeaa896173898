//! The table of a server's agents, and which of them a request is for.

use std::{collections::BTreeMap, sync::Arc, time::SystemTime};

use a2ax_proto::{AgentCard, ErrorKind, ProtocolError, approval::Approval};
use a2ax_store::Snapshot;
use parking_lot::RwLock;

use crate::{
    Agent, AgentOptions, ConfigError,
    agent::DynAgent,
    calls::end::CancelsUnderWay,
    host::{ApprovalRules, HostOptions, SharedAgent},
};

/// A server's agents, which can change while it runs. Each answers under `/agents/NAME`, and one may
/// answer at the root too.
#[derive(Default)]
pub struct Agents(RwLock<Table>);

#[derive(Default)]
struct Table {
    named: BTreeMap<Arc<str>, Arc<HostedAgent>>,
    root: Option<String>,
}

/// An agent, with the card and options that it had when it was added.
pub(crate) struct HostedAgent {
    pub name: Arc<str>,
    pub agent: Arc<dyn DynAgent>,
    pub card: AgentCard,
    pub options: AgentOptions,
    pub host: HostOptions,
    pub added_at: SystemTime,
    pub cancels: CancelsUnderWay,
}

impl HostedAgent {
    pub fn max_runs(&self) -> Option<usize> {
        self.options.max_runs.or(self.host.default_max_runs)
    }

    /// The approval that a task waits for. There is none while an answer is on its way to the agent,
    /// or if the agent has no approval rules.
    pub fn open_approval(&self, snapshot: &Snapshot) -> Option<Approval> {
        if snapshot.is_undecided() {
            return None;
        }
        self.host.rules.as_ref()?.approval(&snapshot.task)
    }

    /// The approval whose answer is on its way to the agent, if there is one.
    pub fn answered_approval(&self, snapshot: &Snapshot) -> Option<Approval> {
        if !snapshot.is_undecided() {
            return None;
        }
        self.host.rules.as_ref()?.approval(&snapshot.task)
    }

    /// The rules that must pass a new task in an existing context before this agent gets it.
    pub fn context_guard(&self) -> Option<&dyn ApprovalRules> {
        self.host.rules.as_deref().filter(|rules| rules.guards_contexts())
    }

    fn has_tenant_of_own_name(&self) -> bool {
        self.options.tenants.contains(&self.name)
    }
}

impl Agents {
    /// Adds an agent, or replaces the one of that name and inherits its tasks. Runs in progress
    /// finish with the agent that began them.
    ///
    /// # Errors
    ///
    /// [`ConfigError::AgentName`] if the name fails [`Agents::check_name`].
    pub fn insert(&self, name: &str, agent: impl Agent) -> Result<(), ConfigError> {
        self.insert_hosted(name, SharedAgent::new(agent), HostOptions::default())
    }

    /// Like [`Agents::insert`], with the options of whoever [hosts](crate::host) the agent.
    pub fn insert_hosted(&self, name: &str, agent: SharedAgent, host: HostOptions) -> Result<(), ConfigError> {
        Self::check_name(name)?;
        let SharedAgent(agent) = agent;
        let hosted = HostedAgent {
            name: name.into(),
            card: agent.card(),
            options: agent.options(),
            agent,
            host,
            added_at: SystemTime::now(),
            cancels: CancelsUnderWay::default(),
        };
        self.0.write().named.insert(name.into(), Arc::new(hosted));
        Ok(())
    }

    /// Checks that a name starts with a letter or a digit, and has only those, `-`, `_` and `.`.
    pub fn check_name(name: &str) -> Result<(), ConfigError> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || !name.chars().all(is_allowed) {
            return Err(ConfigError::AgentName(name.to_owned()));
        }
        Ok(())
    }

    /// Stops serving an agent, and says whether there was one. Its tasks stay in the store.
    pub fn remove(&self, name: &str) -> bool {
        self.0.write().named.remove(name).is_some()
    }

    /// Chooses the agent that answers at the root too.
    pub fn set_root(&self, name: Option<&str>) {
        self.0.write().root = name.map(str::to_owned);
    }

    /// Each agent's name and own card, by name.
    pub fn cards(&self) -> Vec<(String, AgentCard)> {
        self.0.read().named.values().map(|hosted| (hosted.name.to_string(), hosted.card.clone())).collect()
    }

    /// Like [`Agents::cards`], without those that are [private](AgentOptions::private_card).
    pub fn public_cards(&self) -> Vec<(String, AgentCard)> {
        let table = self.0.read();
        let public = table.named.values().filter(|hosted| !hosted.options.private_card);
        public.map(|hosted| (hosted.name.to_string(), hosted.card.clone())).collect()
    }

    pub(crate) fn get(&self, name: &str) -> Option<Arc<HostedAgent>> {
        self.0.read().named.get(name).cloned()
    }

    /// The agent and tenant that a request is for, from the `name` in its path and its tenant field.
    ///
    /// gRPC's paths are fixed, so cards tell its clients to put the agent's name into the tenant
    /// field. Such a name selects the agent and is no tenant, unless the request would reach that
    /// agent anyway and the agent has a tenant of its own name.
    pub(crate) fn resolve<'t>(
        &self,
        name: Option<&str>,
        tenant: Option<&'t str>,
    ) -> Result<(Arc<HostedAgent>, Option<&'t str>), ProtocolError> {
        let table = self.0.read();
        if name.is_none()
            && tenant != table.root.as_deref()
            && let Some(selected) = tenant.and_then(|tenant| table.named.get(tenant))
        {
            return Ok((selected.clone(), None));
        }
        let name = name.or(table.root.as_deref());
        let hosted = name.and_then(|name| table.named.get(name)).ok_or_else(no_such_agent)?;
        match tenant {
            Some(tenant) if hosted.options.tenants.contains(tenant) => Ok((hosted.clone(), Some(tenant))),
            Some(tenant) if tenant != &*hosted.name => Err(no_such_tenant(tenant)),
            _ => Ok((hosted.clone(), None)),
        }
    }

    /// What a gRPC client must put into the tenant field to reach this agent under no tenant. It is
    /// the inverse of [`Agents::resolve`].
    pub(crate) fn grpc_selector<'a>(&self, name: &'a str) -> Option<&'a str> {
        let table = self.0.read();
        let is_root = table.root.as_deref() == Some(name);
        if is_root && table.named.get(name).is_some_and(|hosted| hosted.has_tenant_of_own_name()) {
            return None;
        }
        Some(name)
    }
}

pub(crate) fn no_such_agent() -> ProtocolError {
    ProtocolError::new(ErrorKind::MethodNotFound, "no agent is served here")
}

pub(crate) fn no_such_tenant(tenant: &str) -> ProtocolError {
    let shortened = format!("{tenant:.100}");
    ProtocolError::invalid_params(format!("this agent has no tenant {shortened:?}"))
}
