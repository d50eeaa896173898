//! Lists the agents that a gateway or a registry knows.
//!
//! One agent that cannot be listed is reported in its place, and the rest are still found.

mod catalog;
mod nacos;

use a2ax_client::{Client, Error, address};
use a2ax_proto::{
    AgentCard, Binding,
    codec::{Bounds, Malformed},
};
pub use catalog::catalog;
pub use nacos::Nacos;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

/// An agent that a source lists.
#[derive(Clone, Debug)]
pub struct Listed {
    /// Its name there.
    pub name: String,
    /// Where to call it, or why that is not known.
    pub address: Result<Url, Error>,
}

/// The agents behind the LiteLLM gateway that `gateway` addresses, with its key as the bearer token.
/// Each is called through the gateway, with that same key.
///
/// # Errors
///
/// Fails if the gateway cannot be reached, refuses the key, or replies with no list.
pub async fn litellm(gateway: &Client) -> Result<Vec<Listed>, Error> {
    let reply: Value = read(&gateway.request(&["v1", "agents"], &[], None).await?)?;
    let agents = reply.as_array().or(reply["agents"].as_array()).ok_or_else(|| unexpected("it lists no agents"))?;
    let listed = agents.iter().enumerate().map(|(at, agent)| {
        let mut names = ["agent_name", "name", "agent_id"].into_iter().filter_map(|key| agent[key].as_str());
        match names.find(|name| !name.trim().is_empty()) {
            // The address in the list is the upstream's, which must not get the gateway's key.
            Some(name) => Listed { name: name.to_owned(), address: Ok(gateway.url_below(&["a2a", name])) },
            None => Listed { name: format!("entry {}", at + 1), address: Err(unexpected("it has no name")) },
        }
    });
    Ok(listed.collect())
}

/// The first HTTP binding is preferred, since the card is then looked for at that address.
fn address_in(card: &AgentCard) -> Result<Url, Error> {
    let interfaces = card.supported_interfaces.iter().filter(|interface| !interface.url.is_empty());
    let interface = interfaces.min_by_key(|interface| interface.binding().is_none_or(|it| it == Binding::Grpc));
    address::parse(&interface.ok_or_else(|| unexpected("its card has no address"))?.url)
}

fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    let tree = Bounds::default().read_tree(body).map_err(Error::Malformed)?;
    serde_json::from_value(tree).map_err(|error| Error::Malformed(error.into()))
}

fn unexpected(what: impl Into<String>) -> Error {
    Error::Malformed(Malformed::Shape(what.into()))
}
