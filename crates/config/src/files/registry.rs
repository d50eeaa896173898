//! `agents.json`: the user's agents and gateways, in one private file that any number of processes may change.

use std::path::{Path, PathBuf};

use a2ax_proto::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{AgentConfig, Error, address, folders};

const MAX_NAME_CHARS: usize = 100;

/// The agents that the user has registered. It holds secrets, so it has no `Debug`.
///
/// # Examples
///
/// ```no_run
/// use a2ax_config::{AgentConfig, Registry, Secret};
///
/// let mut config = AgentConfig::new("https://review.example.com");
/// config.credentials.bearer = Some(Secret::Env("REVIEW_TOKEN".into()));
/// Registry::change(|registry| registry.add("reviewer", config))?;
/// # Ok::<(), a2ax_config::Error>(())
/// ```
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Registry {
    /// The agents, in the order that gives them their numbers.
    pub agents: Vec<RegisteredAgent>,
    /// The gateways where some of them were discovered.
    pub gateways: Vec<Gateway>,
}

/// An agent with a name, from the registry or from a project's file.
#[derive(Clone, Serialize, Deserialize)]
pub struct RegisteredAgent {
    /// Its name, which is compared in any letter case.
    pub name: String,
    /// How to reach it.
    #[serde(rename = "profile")]
    pub config: AgentConfig,
    /// The [id](Gateway::id) of the gateway that listed it.
    pub gateway: Option<String>,
    #[serde(rename = "health")]
    pub(crate) last_check: Option<LastCheck>,
    /// The project's file that it is from, if it is not the user's own.
    #[serde(skip)]
    pub project: Option<PathBuf>,
}

/// What an agent's last health check found.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct LastCheck {
    pub checked_at: Timestamp,
    /// Why the agent was not ready, if it was not.
    pub error: Option<String>,
    /// From the last card that was read, which may be from an earlier check.
    #[serde(rename = "about")]
    pub card: CardSummary,
}

/// The start of what an agent's card says about it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CardSummary {
    /// The name in the card.
    pub title: String,
    /// What the agent is for.
    pub description: String,
    /// Its first skills.
    pub skills: Vec<SkillSummary>,
}

/// One skill of a [`CardSummary`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SkillSummary {
    /// The skill's id.
    pub id: String,
    /// What it does.
    pub description: String,
}

/// A service that lists agents. It is kept so that it can be asked again.
#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gateway {
    /// What it is.
    pub kind: GatewayKind,
    /// How to reach it.
    #[serde(rename = "profile")]
    pub config: AgentConfig,
    /// What goes before the name of each of its agents.
    pub prefix: String,
    /// The agents that the user has removed, which a refresh must not bring back.
    pub removed: Vec<String>,
}

/// The kinds of [`Gateway`].
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum GatewayKind {
    /// An a2ax hub. Its agents are called through it, with its credentials.
    Hub,
    /// LiteLLM. Its agents are called through it, with its key.
    LiteLlm,
    /// A host with an AI Catalog. Only the agents on that host are called with its credentials.
    Catalog,
    /// Nacos. Its agents are called directly, without its login.
    Nacos {
        /// The namespace to list.
        namespace: String,
        /// The user to log in as, if there is a password.
        username: String,
        /// The password itself.
        password: Option<String>,
        /// The variable that holds the password.
        password_env: Option<String>,
    },
}

/// Leaves out the password.
impl std::fmt::Debug for GatewayKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

impl Registry {
    /// The registry as it is now. Without a home folder it is empty, so that an address can still be called.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be read, or is damaged.
    pub fn read() -> Result<Self, Error> {
        let Ok(path) = path() else { return Ok(Self::default()) };
        parse(folders::read(&path)?, &path)
    }

    /// Reads the registry, changes it and writes it back, under a lock that keeps other processes out.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be read or written, or if `change` fails. Nothing has changed then.
    pub fn change<T: Default>(change: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        let path = path()?;
        let mut result = T::default();
        folders::rewrite(&path, |text| {
            let mut registry = parse(text, &path)?;
            result = change(&mut registry)?;
            serde_json::to_string_pretty(&registry).map_err(|error| Error::write(&path)(error.into()))
        })?;
        Ok(result)
    }

    /// Registers an agent. It takes the place of one with the same name and address.
    ///
    /// # Errors
    ///
    /// [`Error::NameTaken`] if an agent at another address has the name, and otherwise as [`Registry::replace`].
    pub fn add(&mut self, name: &str, config: AgentConfig) -> Result<(), Error> {
        let agent = RegisteredAgent::checked(name, config)?;
        if let Some(known) = self.agents.iter().find(|known| known.is_named(name))
            && !address::is_same(&known.config.url, &agent.config.url)
        {
            return Err(Error::NameTaken { name: known.name.clone(), address: address::shown(&known.config.url) });
        }
        agent.put_in(&mut self.agents);
        Ok(())
    }

    /// Registers an agent in place of any with that name.
    ///
    /// # Errors
    ///
    /// Fails if the name is not allowed, or if the settings make no client. A variable need not be set yet.
    pub fn replace(&mut self, name: &str, config: AgentConfig) -> Result<(), Error> {
        RegisteredAgent::checked(name, config)?.put_in(&mut self.agents);
        Ok(())
    }
}

impl RegisteredAgent {
    pub(crate) fn new(name: String, config: AgentConfig) -> Self {
        Self { name, config, gateway: None, last_check: None, project: None }
    }

    fn checked(name: &str, mut config: AgentConfig) -> Result<Self, Error> {
        check_name(name)?;
        config.make_paths_absolute();
        config.check()?;
        Ok(Self::new(name.to_owned(), config))
    }

    /// Whether this is its name, in any letter case.
    pub fn is_named(&self, name: &str) -> bool {
        is_same_name(&self.name, name.trim())
    }

    /// Takes the place and the number of an agent with its name, or else goes last.
    pub(crate) fn put_in(self, agents: &mut Vec<Self>) {
        match agents.iter_mut().find(|known| known.is_named(&self.name)) {
            Some(known) => *known = self,
            None => agents.push(self),
        }
    }
}

impl Gateway {
    /// A gateway that has not been asked yet.
    ///
    /// # Errors
    ///
    /// Fails if the settings make no client. A variable need not be set yet.
    pub fn new(kind: GatewayKind, mut config: AgentConfig, prefix: String) -> Result<Self, Error> {
        config.make_paths_absolute();
        config.check()?;
        Ok(Self { kind, config, prefix, removed: Vec::new() })
    }

    /// Text that tells it from any other gateway, and holds no secret. It is stored with each of its agents.
    pub fn id(&self) -> String {
        let id = format!("{} {}", self.kind.name(), address::shown(&self.config.url));
        match &self.kind {
            GatewayKind::Nacos { namespace, .. } => format!("{id} {namespace}"),
            GatewayKind::Hub | GatewayKind::LiteLlm | GatewayKind::Catalog => id,
        }
    }

    pub(crate) fn is_at(&self, reference: &str) -> bool {
        address::is_address(reference) && address::is_same(&self.config.url, reference)
    }

    /// Whether calls to its agent at this address go through it, and so use its settings and credentials.
    pub(crate) fn is_a_proxy_for(&self, agent_url: &str) -> bool {
        let origin = |url: &str| a2ax_client::address::parse(url).ok().map(|url| url.origin());
        match self.kind {
            GatewayKind::Hub | GatewayKind::LiteLlm => true,
            GatewayKind::Catalog => origin(&self.config.url).is_some_and(|own| Some(own) == origin(agent_url)),
            GatewayKind::Nacos { .. } => false,
        }
    }
}

impl GatewayKind {
    fn name(&self) -> &'static str {
        match self {
            Self::Hub => "hub",
            Self::LiteLlm => "litellm",
            Self::Catalog => "catalog",
            Self::Nacos { .. } => "nacos",
        }
    }
}

fn path() -> Result<PathBuf, Error> {
    Ok(folders::state()?.join("agents.json"))
}

fn parse(text: Option<String>, path: &Path) -> Result<Registry, Error> {
    serde_json::from_str(text.as_deref().unwrap_or("{}"))
        .map_err(|error| Error::DamagedRegistry { path: path.to_owned(), line: error.line() })
}

pub(super) fn is_same_name(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

/// A name must not pass for a number, an address or a flag, nor need quoting in a list or a chain.
pub(super) fn check_name(name: &str) -> Result<(), Error> {
    if name == nearest_name(name) { Ok(()) } else { Err(Error::InvalidName) }
}

/// The allowed name that is most like this text, such as what a gateway calls an agent.
pub(crate) fn nearest_name(text: &str) -> String {
    let is_allowed = |letter: char| letter.is_alphanumeric() || matches!(letter, '-' | '_' | '.');
    let words: Vec<_> = text.split(|letter| !is_allowed(letter)).filter(|word| !word.is_empty()).collect();
    let name: String = words.join("-").trim_start_matches('-').chars().take(MAX_NAME_CHARS).collect();
    if name.chars().all(|letter| letter.is_ascii_digit()) { format!("agent-{name}") } else { name }
}
