//! Finds an agent by its name, number or address, and merges the settings that each source has for it.

mod agent_key;
mod health;
mod setting;
mod target;

use std::path::PathBuf;

use agent_key::AgentKey;
pub use agent_key::{agent_label, task_reference};
#[cfg(feature = "ledger")]
pub(crate) use health::{CONCURRENT_CHECKS, QUICK_CHECK};
pub use health::{Freshness, Listing};
pub use setting::{Setting, SettingKey};
pub use target::Target;

use crate::{
    AgentConfig, CredentialsConfig, Error, ProjectFile, RegisteredAgent, Registry, Settings,
    address::{self, is_address},
    files::trusted,
};

/// What one command was given, by flags and variables, on top of what is stored.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Overrides {
    /// The name, number or address of a registered agent that the command is for.
    pub agent: Option<String>,
    /// The address that the command is for. It is never looked up in the registry.
    pub address: Option<String>,
    /// The address to use if neither of those is given, as `A2A_SERVER` has it.
    pub default_address: Option<String>,
    /// A project's file to use too.
    pub project: Option<PathBuf>,
    /// Settings that come before all stored ones. Its `url` is not used.
    pub config: AgentConfig,
    /// Credentials from the environment, such as `A2AX_BEARER`. They may be meant for another agent, so they
    /// never replace an agent's own.
    pub ambient: CredentialsConfig,
    /// The context id of a task that was sent from elsewhere, for an agent that needs it.
    pub task_context: Option<String>,
}

impl Overrides {
    /// Whether the command names its agent, and does not leave that to the default address or to a task.
    pub fn names_an_agent(&self) -> bool {
        self.agent.is_some() || self.address.is_some()
    }

    /// The settings together with the credentials from the environment.
    pub fn with_ambient(&self) -> AgentConfig {
        let mut config = self.config.clone();
        config.credentials = config.credentials.or(self.ambient.clone());
        config
    }

    /// Only what may go to any number of agents: the project, the timeout, the retries and the keys for cards.
    #[must_use]
    pub fn for_any_agent(&self) -> Self {
        let keys = AgentConfig { verify: self.config.verify.clone(), ..AgentConfig::default() };
        let config = Settings::of(&self.config).apply_defaults(keys);
        Self { project: self.project.clone(), config, ..Self::default() }
    }

    fn without_ambient(&self) -> Self {
        Self { ambient: CredentialsConfig::default(), ..self.clone() }
    }
}

/// The agents that one command knows by name: the registry's, with a project's on top.
///
/// A setting comes from the first of these that has it: the [`Overrides`], the agent's own settings, the
/// project's, and the user's.
///
/// # Examples
///
/// ```no_run
/// use a2ax_config::{AgentCatalog, Overrides};
///
/// let mut overrides = Overrides::default();
/// overrides.project = Some("agents.toml".into());
/// overrides.config.retries = Some(0);
/// let catalog = AgentCatalog::load(overrides)?;
/// for agent in &catalog.agents {
///     let client = catalog.target(&agent.name)?.builder()?.build()?;
/// }
/// # Ok::<(), a2ax_config::Error>(())
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct AgentCatalog {
    /// The agents, in the order that gives them their numbers.
    pub agents: Vec<RegisteredAgent>,
    /// The project's settings, and then the user's.
    pub settings: Settings,
    /// What the command was given.
    pub overrides: Overrides,
}

impl AgentCatalog {
    /// Reads the user's settings, the registry, and the project's file if there is one.
    ///
    /// # Errors
    ///
    /// Fails if one of those files cannot be read or has a mistake.
    pub fn load(overrides: Overrides) -> Result<Self, Error> {
        let mut settings = Settings::read()?;
        let mut agents = Registry::read()?.agents;
        if let Some(path) = &overrides.project {
            let project = ProjectFile::read(path)?;
            settings = project.settings.merge(settings);
            for (name, config) in project.agents {
                // It takes the name, and none of the credentials that were stored under it.
                RegisteredAgent { project: Some(path.clone()), ..RegisteredAgent::new(name, config) }
                    .put_in(&mut agents);
            }
        }
        if overrides.config.verify.is_some() {
            // What is remembered of their cards has not passed these keys.
            for agent in &mut agents {
                agent.last_check = None;
            }
        }
        Ok(Self { agents, settings, overrides })
    }

    /// The agent with this number, name or address, if there is one.
    ///
    /// # Errors
    ///
    /// Fails if two agents have the address.
    pub fn find(&self, reference: &str) -> Result<Option<&RegisteredAgent>, Error> {
        let reference = reference.trim();
        if let Ok(number) = reference.parse::<usize>() {
            return Ok(number.checked_sub(1).and_then(|index| self.agents.get(index)));
        }
        if !is_address(reference) {
            return Ok(self.agents.iter().find(|agent| agent.is_named(reference)));
        }
        let mut there = self.agents.iter().filter(|agent| address::is_same(&agent.config.url, reference));
        match (there.next(), there.next()) {
            (Some(one), Some(other)) => Err(Error::AmbiguousAddress(one.name.clone(), other.name.clone())),
            (found, _) => Ok(found),
        }
    }

    /// The agent with this number, name or address.
    ///
    /// # Errors
    ///
    /// Fails unless there is exactly one.
    pub fn get(&self, reference: &str) -> Result<&RegisteredAgent, Error> {
        self.find(reference)?.ok_or_else(|| Error::UnknownAgent {
            name: if is_address(reference) { None } else { Some(reference.to_owned()) },
            known: self.agents.iter().map(|agent| agent.name.clone()).collect(),
        })
    }

    /// A registered agent, or else whatever is at this address. No secret is read yet.
    ///
    /// # Errors
    ///
    /// Fails if the reference is neither an agent's nor an address.
    pub fn target(&self, reference: &str) -> Result<Target, Error> {
        if is_address(reference) && self.find(reference)?.is_none() {
            return Ok(self.unregistered(reference, &self.overrides));
        }
        Ok(self.registered(self.get(reference)?, &self.overrides))
    }

    /// Whatever is at this address, with the settings of its entry if it has exactly one.
    pub fn at_address(&self, address: &str) -> Target {
        self.target(address).unwrap_or_else(|_| self.unregistered(address, &self.overrides))
    }

    /// The one agent that the overrides name, or else the one at their default address.
    ///
    /// # Errors
    ///
    /// Fails if they name none, or one that is not registered.
    pub fn addressed(&self) -> Result<Target, Error> {
        let Overrides { agent, address, default_address, .. } = &self.overrides;
        let target = match (agent, address.as_ref().or(default_address.as_ref())) {
            (Some(reference), _) => self.target(reference)?,
            (None, Some(address)) if !address.trim().is_empty() => self.unregistered(address, &self.overrides),
            (None, _) => return Err(Error::NoAgentNamed),
        };
        Ok(Target { is_addressed: true, ..target })
    }

    /// The agent that has this [key](Target::key) in the ledger.
    ///
    /// If its name has since been removed or given to another address, this is still the address that its tasks
    /// were sent to, without that name's credentials.
    ///
    /// # Errors
    ///
    /// Fails if the key does not say enough to reach the agent.
    pub fn remembered(&self, key: &str) -> Result<Target, Error> {
        self.remembered_with(key, self.overrides.clone())
    }

    /// Like [`AgentCatalog::remembered`], for a command that named a task but not its agent.
    ///
    /// The agent gets the credentials in the environment only if it is at the default address or, without one,
    /// if the user has sent it such credentials before.
    ///
    /// # Errors
    ///
    /// Fails if the key does not say enough to reach the agent.
    pub fn owner_of_task(&self, key: &str) -> Result<Target, Error> {
        let target = self.remembered_with(key, self.overrides.without_ambient())?;
        let takes_ambient = match self.overrides.default_address {
            Some(_) => self.addressed().and_then(|target| target.key()).is_ok_and(|addressed| addressed == key),
            None => target.name.is_none() && trusted::contains(key)?,
        };
        if takes_ambient { self.remembered(key) } else { Ok(target) }
    }

    /// The overrides with the project's and the user's settings, for what is not about one agent.
    pub fn common_config(&self) -> AgentConfig {
        self.settings.apply_defaults(self.overrides.config.clone())
    }

    /// Removes an agent from the registry or, given a gateway's address, the gateway and its agents. Gives the
    /// names that were removed.
    ///
    /// # Errors
    ///
    /// Fails if there is no such agent, or if it is a project's.
    pub fn remove(&self, reference: &str) -> Result<Vec<String>, Error> {
        Registry::change(|registry| {
            let gateways = registry.gateways.extract_if(.., |gateway| gateway.is_at(reference));
            let gateway_ids: Vec<_> = gateways.map(|gateway| Some(gateway.id())).collect();
            if !gateway_ids.is_empty() {
                let agents = registry.agents.extract_if(.., |agent| gateway_ids.contains(&agent.gateway));
                return Ok(agents.map(|agent| agent.name).collect());
            }
            let agent = self.get(reference)?;
            if let Some(path) = &agent.project {
                return Err(Error::AgentOfProject { name: agent.name.clone(), path: path.clone() });
            }
            registry.agents.retain(|known| known.name != agent.name);
            for gateway in registry.gateways.iter_mut().filter(|gateway| Some(gateway.id()) == agent.gateway) {
                gateway.removed.push(agent.name.clone());
            }
            Ok(vec![agent.name.clone()])
        })
    }

    fn remembered_with(&self, key: &str, mut overrides: Overrides) -> Result<Target, Error> {
        let key = AgentKey::parse(key)?;
        let has_typed_host = overrides.config.override_host.is_some();
        key.fill(&mut overrides.config);
        let agent = self.agents.iter().find(|agent| key.is_of(agent));
        let mut target = match agent {
            Some(agent) => self.registered(agent, &overrides),
            None => {
                overrides.config.endpoint = key.is_endpoint();
                Target { name: key.name.clone(), ..self.unregistered(key.address()?, &overrides) }
            }
        };
        // A host that only the key knows may have been chosen by a project's file that is not loaded now.
        let stored_host = agent.and_then(|agent| agent.config.override_host.as_ref());
        let has_keys_host = !has_typed_host && target.config.override_host.as_ref() != stored_host;
        target.is_exposed_by_project |= has_keys_host && key.name.is_some();
        Ok(target)
    }

    fn registered(&self, agent: &RegisteredAgent, overrides: &Overrides) -> Target {
        let has_own_credentials = !agent.config.credential_kinds().is_empty();
        let mut given = if has_own_credentials { overrides.config.clone() } else { overrides.with_ambient() };
        given.url.clear();
        let config = self.settings.apply_defaults(given.merge(agent.config.clone()));
        let is_exposed_by_project = agent.project.is_some() && exposes(&agent.config, &overrides.config);
        let name = Some(agent.name.clone());
        Target { name, is_registered: true, is_exposed_by_project, ..Target::new(config, overrides) }
    }

    fn unregistered(&self, address: &str, overrides: &Overrides) -> Target {
        let config = AgentConfig { url: address.trim().to_owned(), ..overrides.with_ambient() };
        Target::new(self.settings.apply_defaults(config), overrides)
    }
}

/// Whether a project's `entry` sends calls elsewhere, or accepts certificates that the user has not chosen to.
fn exposes(entry: &AgentConfig, typed: &AgentConfig) -> bool {
    let adds_authority = entry.cacert.is_some() && typed.cacert.is_none();
    let skips_check = entry.verify_tls == Some(false) && typed.verify_tls.is_none();
    entry.override_host.is_some() || adds_authority || skips_check
}
