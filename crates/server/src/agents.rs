//! The agents of one server, which can change while it runs.

use std::{collections::BTreeMap, sync::Arc, time::SystemTime};

use a2ax_proto::{AgentCard, ErrorKind, ProtocolError};
use parking_lot::RwLock;

use crate::{Agent, AgentOptions, ConfigError, agent::DynAgent};

/// A server's agents. Each answers under `/agents/NAME`, and one may answer at the root too.
#[derive(Default)]
pub struct Agents(RwLock<Table>);

#[derive(Default)]
struct Table {
    named: BTreeMap<Arc<str>, Arc<HostedAgent>>,
    root: Option<String>,
}

/// An agent, with what it said about itself when it was added.
pub(crate) struct HostedAgent {
    pub name: Arc<str>,
    pub agent: Box<dyn DynAgent>,
    pub card: AgentCard,
    pub options: AgentOptions,
    pub since: SystemTime,
}

impl Agents {
    /// Adds an agent, or replaces the one of that name and inherits its tasks. Runs in progress
    /// finish with the agent that began them.
    pub fn insert(&self, name: &str, agent: impl Agent) -> Result<(), ConfigError> {
        Self::check_name(name)?;
        let (card, options, since) = (agent.card(), agent.traits(), SystemTime::now());
        let hosted = HostedAgent { name: name.into(), agent: Box::new(agent), card, options, since };
        self.0.write().named.insert(name.into(), Arc::new(hosted));
        Ok(())
    }

    /// Whether an agent can have this name.
    pub fn check_name(name: &str) -> Result<(), ConfigError> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || !name.chars().all(allowed) {
            return Err(ConfigError::new(format!("{name:?} cannot name an agent: use letters, digits, -, _ and .")));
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

    pub(crate) fn get(&self, name: &str) -> Option<Arc<HostedAgent>> {
        self.0.read().named.get(name).cloned()
    }

    /// The agent and tenant that a request is for. gRPC has no paths to choose by, so at the root a
    /// tenant that is an agent's name stands for that agent.
    pub(crate) fn resolve<'t>(
        &self,
        name: Option<&str>,
        tenant: Option<&'t str>,
    ) -> Result<(Arc<HostedAgent>, Option<&'t str>), ProtocolError> {
        let table = self.0.read();
        let by_tenant = || tenant.filter(|tenant| table.named.contains_key(*tenant));
        let name = name.or_else(by_tenant).or(table.root.as_deref());
        let Some(hosted) = name.and_then(|name| table.named.get(name)) else {
            return Err(ProtocolError::new(ErrorKind::MethodNotFound, "no agent is served here"));
        };
        match tenant.filter(|tenant| *tenant != &*hosted.name) {
            Some(tenant) if !hosted.options.tenants.contains(tenant) => {
                Err(ProtocolError::invalid_params(format!("this agent has no tenant {:?}", format!("{tenant:.100}"))))
            }
            tenant => Ok((hosted.clone(), tenant)),
        }
    }
}
