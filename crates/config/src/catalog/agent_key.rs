//! What the ledger calls an agent: its address, and in the fragment its name and whatever else tells it from
//! another agent at that address. A name alone could come to mean another agent.
//!
//! Keys are stored, so their form must never change.

use std::collections::HashMap;

use aws_lc_rs::digest::{SHA256, digest};
use url::{Url, form_urlencoded};

use crate::{AgentConfig, Error, RegisteredAgent, text::filled};

pub(super) fn of(name: Option<&str>, config: &AgentConfig) -> Result<String, Error> {
    let url = config.parsed_url()?;
    let mut options = form_urlencoded::Serializer::new(String::new());
    if let Some(name) = name {
        options.append_pair("agent", name);
    }
    if config.endpoint {
        options.append_pair("endpoint", "");
    }
    if config.plaintext {
        options.append_pair("plaintext", "");
    }
    // With a card, every binding and version reaches the same tasks, so they are not part of the key.
    if config.endpoint || config.plaintext {
        options.extend_pairs(config.protocol.map(|binding| ("protocol", binding.to_string())));
        options.extend_pairs(config.a2a_version.map(|version| ("version", version.to_string())));
    }
    options.extend_pairs(filled(&config.override_host).map(|host| ("host", host)));
    options.extend_pairs(filled(&config.tenant).map(|tenant| ("tenant", tenant)));
    options.extend_pairs(query_digest(&url).map(|digest| ("query", digest)));
    Ok(format!("{}#{}", base_address(&url, config), options.finish()))
}

/// What to call the agent with this [key](crate::Target::key): its name, or else its address.
pub fn agent_label(key: &str) -> String {
    let (address, options) = key.split_once('#').unwrap_or((key, ""));
    let name = form_urlencoded::parse(options.as_bytes()).find(|(option, _)| option == "agent");
    name.map_or(address.into(), |(_, name)| name).into_owned()
}

/// Names a remembered task together with its agent, as `ID@AGENT`.
pub fn task_reference(key: &str, task_id: &str) -> String {
    format!("{task_id}@{}", agent_label(key))
}

/// A last slash makes no difference to finding a card, but it may to an endpoint.
fn base_address(url: &Url, config: &AgentConfig) -> String {
    let path = if config.endpoint { url.path() } else { url.path().trim_end_matches('/') };
    format!("{}{path}", url.origin().ascii_serialization())
}

/// A query may choose the agent, so it is part of the key. It may hold a secret, so only its digest is.
fn query_digest(url: &Url) -> Option<String> {
    let digest = digest(&SHA256, url.query()?.as_bytes());
    Some(digest.as_ref()[..3].iter().map(|byte| format!("{byte:02x}")).collect())
}

/// A key that has been read back from the ledger.
pub(super) struct AgentKey {
    pub name: Option<String>,
    address: String,
    options: HashMap<String, String>,
}

impl AgentKey {
    pub fn parse(key: &str) -> Result<Self, Error> {
        let (address, options) = key.split_once('#').ok_or_else(|| Error::ForeignAgentKey(key.to_owned()))?;
        let mut options: HashMap<_, _> = form_urlencoded::parse(options.as_bytes()).into_owned().collect();
        Ok(Self { name: options.remove("agent"), address: address.to_owned(), options })
    }

    /// Whether this agent still has both the key's name and its address.
    pub fn is_of(&self, agent: &RegisteredAgent) -> bool {
        let has_address = |url: Url| {
            base_address(&url, &agent.config) == self.address
                && query_digest(&url).as_ref() == self.options.get("query")
        };
        self.name.as_ref() == Some(&agent.name) && agent.config.parsed_url().is_ok_and(has_address)
    }

    pub fn address(&self) -> Result<&str, Error> {
        if self.options.contains_key("query") {
            return Err(Error::QueryNotRemembered(self.address.clone()));
        }
        Ok(&self.address)
    }

    pub fn is_endpoint(&self) -> bool {
        self.options.contains_key("endpoint")
    }

    /// Adds the settings that the task was sent with, where `config` has none.
    pub fn fill(&self, config: &mut AgentConfig) {
        let option = |name: &str| self.options.get(name).cloned();
        config.protocol = config.protocol.or(option("protocol").and_then(|binding| binding.parse().ok()));
        config.a2a_version = config.a2a_version.or(option("version").and_then(|version| version.parse().ok()));
        config.override_host = config.override_host.take().or(option("host"));
        config.tenant = config.tenant.take().or(option("tenant"));
        config.plaintext |= self.options.contains_key("plaintext");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_the_same_in_every_build() -> Result<(), Box<dyn std::error::Error>> {
        let config = AgentConfig::new("https://agents.example/a/?id=7");
        assert_eq!(of(Some("scout"), &config)?, "https://agents.example/a#agent=scout&query=f422c8");

        let pinned = r#"{"url": "a.example:1/x/", "endpoint": true, "plaintext": true, "protocol": "grpc",
            "a2a_version": "1.0", "override_host": "b.example", "tenant": "t"}"#;
        assert_eq!(
            of(None, &serde_json::from_str(pinned)?)?,
            "http://a.example:1/x/#endpoint=&plaintext=&protocol=GRPC&version=1.0&host=b.example&tenant=t"
        );
        Ok(())
    }
}
