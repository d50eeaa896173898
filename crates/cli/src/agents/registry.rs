//! The user's agents and gateways, in one private file that any number of processes may change.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Profile, health::Health};
use crate::{
    failure::{Exit, Failure},
    home,
};

const MAX_NAME_CHARS: usize = 100;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Registry {
    pub agents: Vec<Entry>,
    pub gateways: Vec<Gateway>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub profile: Profile,
    /// The [id](Gateway::id) of the gateway that listed it.
    pub gateway: Option<String>,
    pub health: Option<Health>,
    /// The file that it is from, if it is not the user's own.
    #[serde(skip)]
    pub project: Option<PathBuf>,
}

/// Somewhere that agents were discovered, kept to ask again.
#[derive(Clone, Serialize, Deserialize)]
pub struct Gateway {
    pub kind: Kind,
    pub profile: Profile,
    pub prefix: String,
    /// The agents that the user has removed, which a refresh must not bring back.
    pub removed: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Hub,
    LiteLlm,
    Nacos { namespace: String, username: String, password: Option<String>, password_env: Option<String> },
}

impl Entry {
    pub fn is_named(&self, name: &str) -> bool {
        self.name.to_lowercase() == name.trim().to_lowercase()
    }
}

impl Gateway {
    pub fn is_at(&self, reference: &str) -> bool {
        super::is_address(reference) && super::same_address(&self.profile.url, reference)
    }

    /// Tells it from any other, and holds no secret.
    pub fn id(&self) -> String {
        let address = super::shown(&self.profile.url);
        match &self.kind {
            Kind::Hub => format!("hub {address}"),
            Kind::LiteLlm => format!("litellm {address}"),
            Kind::Nacos { namespace, .. } => format!("nacos {address} {namespace}"),
        }
    }
}

fn path() -> Result<PathBuf, Failure> {
    Ok(home::state_folder()?.join("agents.json"))
}

pub fn read() -> Result<Registry, Failure> {
    // Without a home there are no agents, and `-u` still works.
    path().map_or(Ok(Registry::default()), |path| parse(home::read(&path)?, &path))
}

/// Changes the registry as it is now. No other process changes it meanwhile.
pub fn change(change: impl FnOnce(&mut Registry) -> Result<(), Failure>) -> Result<(), Failure> {
    let path = path()?;
    home::rewrite(&path, |text| {
        let mut registry = parse(text, &path)?;
        change(&mut registry)?;
        serde_json::to_string_pretty(&registry).map_err(|error| Failure::unwritable(&path, &error.into()))
    })
}

fn parse(text: Option<String>, path: &Path) -> Result<Registry, Failure> {
    serde_json::from_str(text.as_deref().unwrap_or("{}")).map_err(|error| {
        // serde's own words may quote a secret.
        let message = format!("{} is damaged at line {}", path.display(), error.line());
        Failure::new(Exit::Error, "state", message, "mend it, or move it away and add the agents again")
    })
}

fn fits_a_name(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '-' | '_' | '.')
}

/// A name must not pass for a number, an address or a flag, nor need quoting in a list or a chain.
pub fn check_name(name: &str) -> Result<(), Failure> {
    if name == name_from(name) {
        return Ok(());
    }
    let message = "a name is up to 100 letters, digits, `-`, `_` and `.`, is not a number and does not start with `-`";
    Err(Failure::usage(message, "write the name first, as in `a2ax agent add scout URL`"))
}

/// The nearest name to what a gateway calls an agent.
pub fn name_from(text: &str) -> String {
    let words: Vec<_> = text.split(|letter| !fits_a_name(letter)).filter(|word| !word.is_empty()).collect();
    let name: String = words.join("-").trim_start_matches('-').chars().take(MAX_NAME_CHARS).collect();
    if name.chars().all(|letter| letter.is_ascii_digit()) { format!("agent-{name}") } else { name }
}
