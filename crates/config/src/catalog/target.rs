//! One agent, with all that is needed to call it.

use std::sync::Arc;

use a2ax_client::{Authorizer, ClientBuilder};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Overrides, agent_key};
use crate::{AgentConfig, Error, Secret, own_token, text::filled};

const UNSAFE_IN_A_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// An agent that a [`AgentCatalog`](crate::AgentCatalog) has found, with the settings of every source merged.
#[derive(Clone)]
#[non_exhaustive]
pub struct Target {
    /// Its name. The agent of a remembered task keeps the name that it had, even if that is no longer registered.
    pub name: Option<String>,
    /// How to reach it.
    pub config: AgentConfig,
    /// The part of that which the command gave, and which another command for this agent must give again.
    pub overrides: Overrides,
    /// Whether it is in the registry or in the project's file.
    pub is_registered: bool,
    /// Whether the command is for this agent alone, and names it.
    pub is_addressed: bool,
    /// Whether to send the token that the user has for this address, if no credential is given: that of their own
    /// server, or that of their sign-in.
    pub may_use_own_token: bool,
    /// Whether a project's file sends its calls elsewhere, or has more certificates accepted. The file may be
    /// somebody else's, so such an agent gets no sign-in.
    pub is_exposed_by_project: bool,
}

impl Target {
    pub(crate) fn new(config: AgentConfig, overrides: &Overrides) -> Self {
        let overrides = overrides.clone();
        Self {
            name: None,
            config,
            overrides,
            is_registered: false,
            is_addressed: false,
            may_use_own_token: true,
            is_exposed_by_project: false,
        }
    }

    /// What the ledger calls this agent. It holds no secret.
    ///
    /// # Errors
    ///
    /// Fails if the address cannot be parsed.
    pub fn key(&self) -> Result<String, Error> {
        agent_key::of(self.name.as_deref(), &self.config)
    }

    /// The agent of this name at the hub that this target is, with the same credentials.
    pub fn behind_hub(&self, agent: &str) -> Self {
        let mut target = self.clone();
        let url = self.config.url.trim();
        let (address, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let hub = address.split("/agents/").next().unwrap_or(address).trim_end_matches('/');
        target.config.url = format!("{hub}/agents/{}{query}", utf8_percent_encode(agent, UNSAFE_IN_A_SEGMENT));
        target
    }

    /// Reads the secrets and certificates, and gives a builder for the agent's client.
    ///
    /// # Errors
    ///
    /// Fails as [`AgentConfig::into_builder`] does. [`Error::MissingCredential`] names the agent.
    pub fn builder(&self) -> Result<ClientBuilder, Error> {
        let mut config = self.config.clone();
        let own_token = if self.needs_own_token() { own_token::find(config.url.trim()) } else { None };
        if let Some(own) = &own_token {
            config.url.clone_from(&own.address);
            config.credentials.bearer = Some(Secret::Literal(own.token.clone()));
        }
        let mut builder = config.into_builder_with(self.sign_in()).map_err(|error| match &self.name {
            Some(name) => error.of_agent(name),
            None => error,
        })?;
        if own_token.is_some() {
            // The server is on this machine, and a proxy would read its token.
            builder = builder.without_proxy();
        }
        if let Some(context_id) = filled(&self.overrides.task_context) {
            builder = builder.task_context(context_id);
        }
        Ok(builder)
    }

    /// Whether a grant of `a2ax login` would be used, because no other credential comes before it.
    #[cfg(feature = "login")]
    pub fn uses_grant(&self) -> bool {
        let url = self.config.url.trim();
        let has_authorization = self.config.credentials.has_authorization() || crate::address::has_user(url);
        let is_own_server = self.needs_own_token() && own_token::find(url).is_some();
        self.may_use_own_token && !self.is_exposed_by_project && !has_authorization && !is_own_server
    }

    #[cfg(feature = "login")]
    fn sign_in(&self) -> Option<Arc<dyn Authorizer>> {
        if !self.uses_grant() {
            return None;
        }
        Some(crate::grants::Grants::of_user().ok()?.authorizer(&self.config.parsed_url().ok()?))
    }

    #[cfg(not(feature = "login"))]
    fn sign_in(&self) -> Option<Arc<dyn Authorizer>> {
        None
    }

    /// With `override_host` the token would go to another address than its server's, so it is not used.
    fn needs_own_token(&self) -> bool {
        let credentials = &self.config.credentials;
        let has_credentials = credentials.has_authorization() || credentials.api_key.is_some();
        self.may_use_own_token && !has_credentials && filled(&self.config.override_host).is_none()
    }
}
