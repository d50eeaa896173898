//! Reads and changes one setting by its key, as `a2ax config get` and `a2ax config set` do.

use std::str::FromStr;

use serde_json::{Value, json};

use super::{AgentCatalog, Overrides};
use crate::{AgentConfig, Error, Period, Registry, Secret, Settings, address::is_address};

/// A setting that can be changed by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Setting {
    /// [`AgentConfig::timeout`].
    Timeout,
    /// [`AgentConfig::retries`].
    Retries,
    /// [`AgentConfig::card_ttl`].
    CardTtl,
    /// [`AgentConfig::verify_tls`], of one agent.
    VerifyTls,
    /// The bearer token of one agent.
    Bearer,
    /// The API key of one agent.
    ApiKey,
}

/// A setting for all agents, as in `timeout`, or for one, as in `agents.scout.timeout`.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SettingKey {
    /// An agent's name, number or address. A gateway's address means the gateway and the agents behind it.
    pub agent: Option<String>,
    /// The setting.
    pub setting: Setting,
}

impl Setting {
    /// The settings that can be given for all agents at once.
    pub const COMMON: [Self; 3] = [Self::Timeout, Self::Retries, Self::CardTtl];
    const OF_ONE_AGENT: [Self; 3] = [Self::VerifyTls, Self::Bearer, Self::ApiKey];

    /// Its key in a file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Timeout => "timeout",
            Self::Retries => "retries",
            Self::CardTtl => "card_ttl",
            Self::VerifyTls => "verify_tls",
            Self::Bearer => "bearer",
            Self::ApiKey => "api_key",
        }
    }

    fn is_secret(self) -> bool {
        matches!(self, Self::Bearer | Self::ApiKey)
    }

    fn apply(self, value: &str, config: &mut AgentConfig) -> Result<(), Error> {
        let period = || value.parse::<Period>().map_err(|source| Error::InvalidPeriod { key: self.name(), source });
        let secret = || if value.is_empty() { None } else { Some(Secret::Literal(value.to_owned())) };
        match self {
            Self::Timeout => config.timeout = Some(period()?),
            Self::Retries => config.retries = Some(value.parse().map_err(Error::InvalidRetries)?),
            Self::CardTtl => config.card_ttl = Some(period()?),
            Self::VerifyTls => {
                config.verify_tls = Some(value.to_ascii_lowercase().parse().map_err(Error::InvalidVerifyTls)?);
            }
            Self::Bearer => config.credentials.bearer = secret(),
            Self::ApiKey => config.credentials.api_key = secret(),
        }
        Ok(())
    }
}

impl FromStr for SettingKey {
    type Err = Error;

    fn from_str(key: &str) -> Result<Self, Error> {
        let key = key.trim();
        let of_agent = key.strip_prefix("agents.").and_then(|rest| rest.rsplit_once('.'));
        let agent = of_agent.map(|(agent, _)| agent.to_owned());
        let name = of_agent.map_or(key, |(_, name)| name).to_ascii_lowercase().replace('-', "_");
        let mut allowed = Setting::COMMON.to_vec();
        if agent.is_some() {
            allowed.extend(Setting::OF_ONE_AGENT);
        }
        if let Some(setting) = allowed.into_iter().find(|setting| setting.name() == name) {
            return Ok(Self { agent, setting });
        }
        // Anything but a plain word may be a part of an address, or a secret after a `=`.
        let is_plain = name.chars().all(|letter| letter.is_ascii_alphabetic() || "_.".contains(letter));
        Err(Error::UnknownSetting(is_plain.then_some(name)))
    }
}

impl SettingKey {
    /// Whether [`AgentCatalog::setting`] can give its value. It gives neither a secret nor a gateway's setting.
    pub fn is_readable(&self) -> bool {
        !self.setting.is_secret() && !self.agent.as_deref().is_some_and(is_address)
    }

    /// Stores a value in the user's settings or in the registry. An empty secret removes the credential.
    ///
    /// # Errors
    ///
    /// Fails if the value does not fit the setting, there is no such agent, or the file cannot be written.
    pub fn set(&self, value: &str) -> Result<(), Error> {
        let value = value.trim();
        let mut parsed = AgentConfig::default();
        self.setting.apply(value, &mut parsed)?;
        match (&self.agent, parsed.retries) {
            (Some(reference), _) => self.set_in_registry(reference, value),
            (None, Some(retries)) => Settings::write(self.setting.name(), i64::from(retries).into()),
            (None, None) => Settings::write(self.setting.name(), value.into()),
        }
    }

    fn set_in_registry(&self, reference: &str, value: &str) -> Result<(), Error> {
        let catalog = AgentCatalog::load(Overrides::default())?;
        Registry::change(|registry| {
            let mut changed = Vec::new();
            for gateway in registry.gateways.iter_mut().filter(|gateway| gateway.is_at(reference)) {
                self.setting.apply(value, &mut gateway.config)?;
                changed.push(&*gateway);
            }
            let name = if changed.is_empty() { Some(&catalog.get(reference)?.name) } else { None };
            for agent in &mut registry.agents {
                let is_behind_one = changed
                    .iter()
                    .any(|gateway| agent.gateway == Some(gateway.id()) && gateway.is_a_proxy_for(&agent.config.url));
                if name == Some(&agent.name) || is_behind_one {
                    self.setting.apply(value, &mut agent.config)?;
                }
            }
            Ok(())
        })
    }
}

impl AgentCatalog {
    /// The value that is in effect for one setting, without the overrides.
    ///
    /// # Errors
    ///
    /// Fails for a secret, and for an agent that is not registered.
    pub fn setting(&self, key: &SettingKey) -> Result<Value, Error> {
        if key.setting.is_secret() {
            return Err(Error::SecretNotShown);
        }
        let agent = key.agent.as_deref().map(|reference| self.get(reference)).transpose()?;
        Ok(self.settings_in_effect(agent.map(|agent| &agent.config))[key.setting.name()].take())
    }

    /// Every readable [`Setting`] by its name, with its value for one agent or for all.
    pub fn settings_in_effect(&self, agent: Option<&AgentConfig>) -> Value {
        let own = agent.map(Settings::of).unwrap_or_default();
        let mut values = json!(own.merge(self.settings).merge(Settings::DEFAULT));
        if let Some(agent) = agent {
            values[Setting::VerifyTls.name()] = agent.verify_tls.unwrap_or(true).into();
        }
        values
    }
}
