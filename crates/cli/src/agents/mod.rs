//! The agents that the user knows by name, and the way from any reference to a connection.

pub mod health;
mod key;
mod profile;
pub mod registry;
pub mod settings;
pub mod trusted;
mod way_back;

use std::env;

use a2ax_client::address;
pub use key::label;
pub use profile::{Profile, check_variable, secret_in};
pub use registry::Entry;
use settings::Settings;
pub use way_back::{WayBack, quoted, reference_to};

use crate::{
    args::Connection,
    connect::filled,
    failure::{Exit, Failure},
};

const NAMES_IN_A_HINT: usize = 10;

/// The registry and the settings, with a project's file on top.
pub struct Directory {
    pub settings: Settings,
    /// In the order that gives them their numbers.
    pub agents: Vec<Entry>,
}

/// An agent, with all that is needed to call it.
pub struct Target {
    pub name: Option<String>,
    pub connection: Connection,
    /// The other flags that were typed for it, without the secrets.
    pub flags: Vec<String>,
    /// Whether the command is for this agent alone, and names it.
    pub is_addressed: bool,
}

impl Target {
    /// What its tasks are remembered under.
    pub fn key(&self) -> Result<String, Failure> {
        key::of(self.name.as_deref(), &self.connection)
    }
}

/// The agent that `A2A_SERVER` names.
pub fn ambient() -> Option<String> {
    env::var("A2A_SERVER").ok().filter(|address| !address.trim().is_empty())
}

impl Connection {
    pub fn names_an_agent(&self) -> bool {
        self.agent.is_some() || self.url.is_some() || self.endpoint.is_some()
    }
}

impl Directory {
    pub fn load(given: &Connection) -> Result<Self, Failure> {
        let (mut settings, mut agents) = (Settings::own()?, registry::read()?.agents);
        if let Some(path) = given.project() {
            let (project, listed) = settings::project(path)?;
            settings = project.or(settings);
            for entry in listed {
                // It takes the name, and none of the credentials that were stored under it.
                match agents.iter_mut().find(|known| known.is_named(&entry.name)) {
                    Some(known) => *known = entry,
                    None => agents.push(entry),
                }
            }
        }
        Ok(Self { settings, agents })
    }

    /// The agent with this number, name or address.
    pub fn find(&self, reference: &str) -> Result<Option<&Entry>, Failure> {
        let reference = reference.trim();
        if let Ok(number) = reference.parse::<usize>() {
            return Ok(number.checked_sub(1).and_then(|at| self.agents.get(at)));
        }
        if !is_address(reference) {
            return Ok(self.agents.iter().find(|entry| entry.is_named(reference)));
        }
        let mut there = self.agents.iter().filter(|entry| same_address(&entry.profile.url, reference));
        match (there.next(), there.next()) {
            (Some(one), Some(other)) => {
                let message = format!("both {} and {} are at that address", one.name, other.name);
                Err(Failure::new(Exit::Usage, "ambiguous", message, "give the name"))
            }
            (found, _) => Ok(found),
        }
    }

    pub fn get(&self, reference: &str) -> Result<&Entry, Failure> {
        self.find(reference)?.ok_or_else(|| {
            let names: Vec<_> = self.agents.iter().take(NAMES_IN_A_HINT).map(|entry| entry.name.as_str()).collect();
            let hint = match names.len() {
                0 => "register one with `a2ax agent add NAME URL`".to_owned(),
                all if all == self.agents.len() => format!("the agents are {}", names.join(", ")),
                _ => "`a2ax agent list` shows them".to_owned(),
            };
            let which = if is_address(reference) { "at that address".into() } else { format!("as {reference:?}") };
            Failure::new(Exit::Usage, "unknown_agent", format_args!("no agent is registered {which}"), hint)
        })
    }

    /// Checks that a reference means something, without reading any credential.
    pub fn check(&self, reference: &str) -> Result<String, Failure> {
        match self.find(reference)? {
            None if is_address(reference) => Ok(label(&self.at(reference, Connection::default()).key()?)),
            _ => Ok(self.get(reference)?.name.clone()),
        }
    }

    /// The agent of a command that calls one: by `-a`, `-u`, `--endpoint` or `A2A_SERVER`.
    pub fn addressed(&self, given: &Connection) -> Result<Target, Failure> {
        if let Some(reference) = &given.agent {
            return Ok(Target { is_addressed: true, ..self.target(reference, given)? });
        }
        let connection = Connection { url: given.url.clone().or_else(ambient), ..given.clone() };
        connection.address()?;
        Ok(Target { is_addressed: true, ..self.unregistered(connection) })
    }

    /// A registered agent, or else whatever is at this address.
    pub fn target(&self, reference: &str, given: &Connection) -> Result<Target, Failure> {
        match self.find(reference)? {
            None if is_address(reference) => Ok(self.at(reference, given.clone())),
            _ => self.registered(self.get(reference)?, given.clone()),
        }
    }

    /// The agent that a task was sent to. If its name has since been removed or given to another
    /// address, the task is still looked for where it was sent, without that name's credentials.
    pub fn remembered(&self, key: &str, given: &Connection) -> Result<Target, Failure> {
        let sent_to = key::Parts::read(key)?;
        let is_it = |entry: &&Entry| sent_to.is_of(entry);
        match self.agents.iter().find(is_it) {
            Some(entry) => self.registered(entry, sent_to.with_options(given.clone())),
            None => {
                let target = self.unregistered(sent_to.with_address(given.clone())?);
                Ok(Target { name: sent_to.name, ..target })
            }
        }
    }

    pub fn registered(&self, entry: &Entry, given: Connection) -> Result<Target, Failure> {
        let typed = Connection { agent: Some(entry.name.clone()), url: None, endpoint: None, ..given };
        let flags = typed.public_flags();
        let connection = self.settings.fill(entry.profile.fill(typed, &entry.name)?);
        Ok(Target { name: Some(entry.name.clone()), connection, flags, is_addressed: false })
    }

    fn at(&self, address: &str, given: Connection) -> Target {
        self.unregistered(Connection { url: Some(address.to_owned()), ..given })
    }

    fn unregistered(&self, given: Connection) -> Target {
        let given = Connection { agent: None, endpoint: filled(&given.endpoint).map(str::to_owned), ..given };
        Target { name: None, flags: given.public_flags(), connection: self.settings.fill(given), is_addressed: false }
    }
}

/// A mistyped name must not be taken for a host, so an address needs a scheme, a port or a path.
pub fn is_address(reference: &str) -> bool {
    reference.contains([':', '/'])
}

pub fn same_address(one: &str, other: &str) -> bool {
    let normal = |text| address::parse(text, false).ok().map(|url| url.as_str().trim_end_matches('/').to_owned());
    normal(one).is_some_and(|one| Some(one) == normal(other))
}

/// An address for a command that the user is to paste: as typed, unless it may hold a secret.
pub fn retypable(address: &str) -> &str {
    if address.contains(['@', '?', '#']) { "URL" } else { address }
}

/// An address without its secrets.
pub fn shown(address: &str) -> String {
    let url = address::parse(address, false).map(|url| address::shown(&url));
    url.unwrap_or_default().trim_end_matches('/').to_owned()
}
