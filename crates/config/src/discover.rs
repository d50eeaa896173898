//! Asks a gateway for its agents, and registers them.

use std::collections::HashSet;

use a2ax_fleet::discover::{self, Listed, Nacos};
use a2ax_hub::HubClient;
use url::Url;

use crate::{
    AgentCatalog, AgentConfig, Error, Gateway, GatewayKind, RegisteredAgent, Registry, Secret, Target,
    files::nearest_name,
};

/// What became of the agents that a gateway listed.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Discovered {
    /// The names that they are registered under.
    pub registered: HashSet<String>,
    /// Those that are not registered: the gateway's name for each, and the reason.
    pub skipped: Vec<(String, String)>,
}

/// What to do with an agent that this gateway has listed before, at the same address.
#[derive(Clone, Copy, PartialEq)]
enum KnownAgents {
    Replace,
    KeepSettings,
}

impl AgentCatalog {
    /// Registers a gateway and its agents, in place of any earlier settings for them.
    ///
    /// # Errors
    ///
    /// Fails if the gateway does not list its agents, or if the registry cannot be written.
    pub async fn discover(&self, gateway: &Gateway) -> Result<Discovered, Error> {
        let listed = self.ask(gateway).await?;
        Registry::change(|registry| {
            registry.gateways.retain(|known| known.id() != gateway.id());
            registry.gateways.push(gateway.clone());
            Ok(register(registry, gateway, listed, KnownAgents::Replace))
        })
    }

    /// Asks a registered gateway again. Its agents keep their own settings, and none is removed.
    ///
    /// # Errors
    ///
    /// Fails as [`AgentCatalog::discover`] does.
    pub async fn rediscover(&self, gateway: &Gateway) -> Result<Discovered, Error> {
        let listed = self.ask(gateway).await?;
        Registry::change(|registry| {
            // Another process may have removed the gateway, or one of its agents, while it was asked.
            let current = registry.gateways.iter().find(|known| known.id() == gateway.id()).cloned();
            let Some(gateway) = current else { return Ok(Discovered::default()) };
            Ok(register(registry, &gateway, listed, KnownAgents::KeepSettings))
        })
    }

    async fn ask(&self, gateway: &Gateway) -> Result<Vec<Listed>, Error> {
        let overrides = self.overrides.for_any_agent();
        let config = self.settings.apply_defaults(overrides.config.clone().merge(gateway.config.clone()));
        let builder = Target { name: Some(gateway.id()), ..Target::new(config, &overrides) }.builder()?;
        let listed = match &gateway.kind {
            GatewayKind::LiteLlm => discover::litellm(&builder.build()?).await,
            GatewayKind::Catalog => discover::catalog(&builder.build()?).await,
            GatewayKind::Hub => {
                let hub = builder.build()?;
                // The hub's own addresses are not used: the credentials are for the one that the user named.
                let listed = |name: String| Listed { address: Ok(hub.url_below(&["agents", &name])), name };
                let agents = HubClient::new(hub.clone()).agents().await;
                agents.map(|agents| agents.into_iter().map(|agent| listed(agent.name)).collect())
            }
            GatewayKind::Nacos { namespace, username, password, password_env } => {
                let mut nacos = Nacos::new(builder).namespace(namespace);
                if let Some(variable) = password_env {
                    let password = Secret::Env(variable.clone()).read();
                    nacos =
                        nacos.login(username, password.map_err(|error| Error::from(error).of_agent(&gateway.id()))?);
                } else if let Some(password) = password {
                    nacos = nacos.login(username, password);
                }
                nacos.agents().await
            }
        };
        listed.map_err(|source| Error::Gateway { kind: Box::new(gateway.kind.clone()), source })
    }
}

fn register(registry: &mut Registry, gateway: &Gateway, listed: Vec<Listed>, known_agents: KnownAgents) -> Discovered {
    let mut discovered = Discovered::default();
    let gateway_id = Some(gateway.id());
    for Listed { name: listed_name, address } in listed {
        let name = nearest_name(&format!("{}{listed_name}", gateway.prefix));
        if gateway.removed.contains(&name) {
            continue;
        }
        let config = match address {
            Ok(url) => config_of_agent(gateway, url),
            Err(error) => {
                discovered.skipped.push((listed_name, error.to_string()));
                continue;
            }
        };
        match registry.agents.iter_mut().find(|known| known.is_named(&name)) {
            Some(known) if known.gateway != gateway_id || discovered.registered.contains(&known.name) => {
                discovered.skipped.push((listed_name, format!("the name {} is taken; add --prefix", known.name)));
                continue;
            }
            Some(known) if known_agents == KnownAgents::KeepSettings && known.config.url == config.url => {
                known.name.clone_from(&name);
            }
            _ => RegisteredAgent { gateway: gateway_id.clone(), ..RegisteredAgent::new(name.clone(), config) }
                .put_in(&mut registry.agents),
        }
        discovered.registered.insert(name);
    }
    discovered
}

fn config_of_agent(gateway: &Gateway, url: Url) -> AgentConfig {
    let mut config = if gateway.is_a_proxy_for(url.as_str()) {
        gateway.config.clone()
    } else {
        // The agent is on another host. It may share the gateway's certificate authority and the keys for cards, but gets nothing else.
        AgentConfig {
            cacert: gateway.config.cacert.clone(),
            verify: gateway.config.verify.clone(),
            ..AgentConfig::default()
        }
    };
    if matches!(gateway.kind, GatewayKind::LiteLlm) {
        // LiteLLM 1.108 points only a card's first interface at itself. The rest must not get its key.
        config.override_host = Some(url.authority().to_owned());
    }
    config.url = url.into();
    config
}
