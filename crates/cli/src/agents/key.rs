//! What the ledger calls an agent: its address, with its name and whatever else tells it from
//! another at that address in the fragment. A name alone could come to mean another agent.

use std::collections::HashMap;

use a2ax_client::address;
use aws_lc_rs::digest::{SHA256, digest};
use url::{Url, form_urlencoded};

use super::Entry;
use crate::{args::Connection, connect::filled, failure::Failure};

pub fn of(name: Option<&str>, connection: &Connection) -> Result<String, Failure> {
    let url = address::parse(connection.address()?, connection.tls.plaintext)?;
    let (has_no_card, plaintext) = (connection.endpoint.is_some(), connection.tls.plaintext);
    // With a card, any binding reaches the same tasks.
    let is_pinned = has_no_card || plaintext;
    let options = [
        ("agent", name.map(str::to_owned)),
        ("endpoint", has_no_card.then(String::new)),
        ("plaintext", plaintext.then(String::new)),
        ("protocol", connection.protocol.filter(|_| is_pinned).map(|binding| binding.to_string())),
        ("version", connection.a2a_version.filter(|_| is_pinned).map(|version| version.to_string())),
        ("host", filled(&connection.override_host).map(str::to_owned)),
        ("tenant", filled(&connection.tenant).map(str::to_owned)),
        ("query", query_digest(&url)),
    ];
    let options = options.into_iter().filter_map(|(option, value)| Some((option, value?)));
    let options = form_urlencoded::Serializer::new(String::new()).extend_pairs(options).finish();
    Ok(format!("{}#{options}", base(&url, has_no_card)))
}

/// The agent's name, or else its address.
pub fn label(key: &str) -> String {
    let (address, options) = key.split_once('#').unwrap_or((key, ""));
    let name = form_urlencoded::parse(options.as_bytes()).find(|(option, _)| option == "agent");
    name.map_or(address.into(), |(_, name)| name).into_owned()
}

fn base(url: &Url, exact: bool) -> String {
    let path = if exact { url.path() } else { url.path().trim_end_matches('/') };
    format!("{}{path}", url.origin().ascii_serialization())
}

/// A query may choose the agent, and may hold a secret. This is stored, so it must never change.
fn query_digest(url: &Url) -> Option<String> {
    let digest = digest(&SHA256, url.query()?.as_bytes());
    Some(digest.as_ref()[..3].iter().map(|byte| format!("{byte:02x}")).collect())
}

/// A key, read back.
pub struct Parts {
    pub name: Option<String>,
    address: String,
    options: HashMap<String, String>,
}

impl Parts {
    pub fn read(key: &str) -> Result<Self, Failure> {
        let foreign = || Failure::usage(format_args!("the task was sent to {key:?}"), "name its agent with -u or -a");
        let (address, options) = key.split_once('#').ok_or_else(foreign)?;
        let mut options: HashMap<_, _> = form_urlencoded::parse(options.as_bytes()).into_owned().collect();
        Ok(Self { name: options.remove("agent"), address: address.to_owned(), options })
    }

    pub fn is_of(&self, entry: &Entry) -> bool {
        let profile = &entry.profile;
        self.name.as_ref() == Some(&entry.name)
            && address::parse(&profile.url, profile.plaintext).is_ok_and(|url| {
                base(&url, profile.endpoint) == self.address && query_digest(&url).as_ref() == self.options.get("query")
            })
    }

    pub fn with_options(&self, mut given: Connection) -> Connection {
        let option = |name: &str| self.options.get(name).cloned();
        given.protocol = given.protocol.or(option("protocol").and_then(|binding| binding.parse().ok()));
        given.a2a_version = given.a2a_version.or(option("version").and_then(|version| version.parse().ok()));
        given.override_host = given.override_host.or(option("host"));
        given.tenant = given.tenant.or(option("tenant"));
        given.tls.plaintext |= self.options.contains_key("plaintext");
        given
    }

    pub fn with_address(&self, given: Connection) -> Result<Connection, Failure> {
        if self.options.contains_key("query") {
            let message = format!("the task was sent to {} with a query, which is not remembered", self.address);
            return Err(Failure::usage(message, "give that URL again with -u"));
        }
        let endpoint = self.options.contains_key("endpoint").then(|| self.address.clone());
        Ok(Connection { url: Some(self.address.clone()), endpoint, ..self.with_options(given) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_the_same_in_every_build() {
        let connection = Connection { url: Some("https://agents.example/a/?id=7".into()), ..Connection::default() };
        assert_eq!(of(Some("scout"), &connection).ok().unwrap(), "https://agents.example/a#agent=scout&query=f422c8");
    }
}
