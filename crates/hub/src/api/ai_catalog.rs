//! The hub's agents as an AI Catalog, the list of cards that crawlers and A2A clients look for on a host.

use std::collections::BTreeSet;

use a2ax_proto::{AgentCard, ErrorKind, ProtocolError};
use axum::{
    Router,
    extract::State,
    response::{IntoResponse, Response},
    routing::get,
};
use http::{header, request::Parts};
use serde::Serialize;

use super::{ApiError, encode};
use crate::{Hub, HubUser};

const CREDENTIAL_HEADERS: [&str; 2] = ["authorization", "x-api-key"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Catalog {
    spec_version: &'static str,
    host: Host,
    entries: Vec<Entry>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Host {
    display_name: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    identifier: String,
    display_name: String,
    r#type: &'static str,
    url: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    description: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    version: String,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    tags: BTreeSet<String>,
}

/// Agentic Resource Discovery 0.91 looks for the same document under its own name.
pub(super) fn routes() -> Router<Hub> {
    Router::new().route("/.well-known/ai-catalog.json", get(catalog)).route("/.well-known/ard.json", get(catalog))
}

async fn catalog(State(hub): State<Hub>, request: Parts) -> Result<Response, ApiError> {
    let cards = match known_user(&hub, &request).await? {
        Some(user) => hub.server().agents().cards().into_iter().filter(|(name, _)| user.may_use(name)).collect(),
        None => public_cards(&hub),
    };
    let base = hub.server().address(&request)?;
    let host = base.host_str().unwrap_or_default();
    let entries = cards.into_iter().map(|(name, card)| Entry::new(base.as_str(), host, &name, card));
    let catalog =
        Catalog { spec_version: "1.0", host: Host { display_name: host.to_owned() }, entries: entries.collect() };
    // The list depends on the credential, so no shared cache may keep it.
    let headers = [(header::CONTENT_TYPE, "application/ai-catalog+json"), (header::CACHE_CONTROL, "private, no-cache")];
    Ok((headers, encode(&catalog)?).into_response())
}

/// `None` for a stranger. A wrong credential is refused, since a shorter list would hide the mistake.
async fn known_user(hub: &Hub, request: &Parts) -> Result<Option<HubUser>, ProtocolError> {
    let has_credential = CREDENTIAL_HEADERS.iter().any(|name| request.headers.contains_key(*name));
    match hub.identify(request).await {
        Ok(user) if user.verified.is_shared() => Ok(None),
        Ok(user) => Ok(Some(user)),
        Err(error) if error.kind == ErrorKind::Unauthenticated && !has_credential => Ok(None),
        Err(error) => Err(error),
    }
}

/// An upstream whose card has not been read yet is left out, because that card may prove to be private.
fn public_cards(hub: &Hub) -> Vec<(String, AgentCard)> {
    let roster = hub.roster();
    let mut cards = hub.server().agents().public_cards();
    cards.retain(|(name, _)| {
        let forwarder = roster.members.get(name.as_str()).and_then(|member| member.forwarder.as_ref());
        forwarder.is_none_or(|forwarder| forwarder.has_public_card())
    });
    cards
}

impl Entry {
    fn new(base: &str, host: &str, name: &str, card: AgentCard) -> Self {
        // An identifier's publisher has no room for the colons of an IPv6 address.
        let publisher = host.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.', "-");
        Self {
            identifier: format!("urn:air:{publisher}:agent:{name}"),
            display_name: if card.name.trim().is_empty() { name.to_owned() } else { card.name },
            r#type: "application/a2a-agent-card+json",
            url: format!("{}/agents/{name}/.well-known/agent-card.json", base.trim_end_matches('/')),
            description: card.description,
            version: card.version,
            tags: card.skills.into_iter().flat_map(|skill| skill.tags).collect(),
        }
    }
}
