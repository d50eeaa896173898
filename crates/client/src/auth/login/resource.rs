//! What an agent says about signing in to it: in its card, in its 401, and in its metadata (RFC 9728).

use std::{iter, sync::Arc};

use a2ax_proto::{AgentCard, OAuthFlows, SecurityScheme};
use bytes::Bytes;
use http::header::WWW_AUTHENTICATE;
use serde::Deserialize;
use url::Url;

use super::{Login, LoginError, requests};
use crate::{Client, Error, address, discovery::base_of, net::check_steering};

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

pub(super) struct Protected {
    /// The address that the user gave.
    pub agent: Url,
    /// The address that the grant is for. It is above the agent's if the server there vouches for that.
    pub address: String,
    pub issuer: IssuerHint,
    pub scopes: Vec<String>,
    pub resource: Option<String>,
}

pub(super) enum IssuerHint {
    /// An issuer's URL, or that of its metadata.
    Url(Url),
    /// Only the endpoints, as a card lists them.
    Flows(Box<OAuthFlows>),
}

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    #[serde(default)]
    authorization_servers: Vec<String>,
    #[serde(default)]
    scopes_supported: Vec<String>,
    /// Where it was served, without a query.
    #[serde(skip)]
    source: String,
}

impl ResourceMetadata {
    /// Which of the agent's addresses it is about. A path above the agent must have served the document itself,
    /// or one agent could get a token that its neighbours accept, and with it their grants.
    fn address_among(&self, addresses: &[String]) -> Option<String> {
        let stated = plain(&Url::parse(&self.resource).ok()?);
        // RFC 9728 puts its name before the path, which a server behind a proxy's prefix cannot do.
        let is_vouched_for = self.source == format!("{stated}{WELL_KNOWN}")
            || metadata_url(&stated).is_some_and(|url| url.as_str() == self.source);
        let is_own = addresses.first() == Some(&stated);
        (is_own || (is_vouched_for && addresses.contains(&stated))).then_some(stated)
    }
}

impl Protected {
    pub async fn discover(client: &Client, login: &Login) -> Result<Self, Error> {
        let agent = client.transport.address.clone();
        let addresses = addresses_of(&agent);
        let (card, mut challenge) = card_or_challenge(client).await?;
        let in_card = card.as_deref().and_then(|card| scheme_for_people(card, &agent));
        if challenge.is_empty() {
            // An empty object is no call in any binding, so nothing runs even if the agent is open.
            let probe = client.post_to_endpoint(Bytes::from_static(b"{}")).await;
            challenge = probe.err().as_ref().map(challenge_in).unwrap_or_default();
        }
        let mut metadata = find_metadata(client, &addresses, &challenge).await;
        if login.resource.is_none()
            && let Some(other) = metadata.take_if(|metadata| metadata.address_among(&addresses).is_none())
        {
            // A document that the agent does not point to may be a neighbour's, and the card says enough.
            if in_card.is_none() || !parameter(&challenge, "resource_metadata").is_empty() {
                return Err(LoginError::OtherResource { agent: client.address(), resource: other.resource }.into());
            }
        }

        let mut address = addresses.first().cloned().unwrap_or_default();
        let mut resource = address.clone();
        let mut scopes: Vec<_> = parameter(&challenge, "scope").split_whitespace().map(str::to_owned).collect();
        let mut issuer = None;
        if let Some(metadata) = metadata {
            address = metadata.address_among(&addresses).unwrap_or(address);
            resource = metadata.resource;
            issuer = metadata.authorization_servers.first().and_then(|url| Url::parse(url).ok()).map(IssuerHint::Url);
            if scopes.is_empty() {
                scopes = metadata.scopes_supported;
            }
        }
        if let Some((hint, required)) = in_card {
            // The issuer's own metadata has endpoints that a card cannot list, such as that for registration.
            if issuer.is_none() || matches!(hint, IssuerHint::Url(_)) {
                issuer = Some(hint);
            }
            if !required.is_empty() {
                scopes = required;
            }
        }
        if let Some(given) = &login.issuer {
            issuer = Some(IssuerHint::Url(address::parse(given)?));
        }
        let resource = Some(login.resource.clone().unwrap_or(resource)).filter(|resource| !resource.is_empty());
        Ok(Self { agent, address, issuer: issuer.ok_or(LoginError::NoIssuer)?, scopes, resource })
    }
}

/// The addresses whose grants would serve the agent at `url`: its own, and then each path above that.
pub fn addresses_of(url: &Url) -> Vec<String> {
    // A folder may hold the cards of many agents, so only a well-known name is taken off.
    let is_one_of_many = url.path().ends_with(".json") && !url.path().contains("/.well-known/");
    let own = if is_one_of_many { plain(url) } else { plain(&base_of(url)) };
    let origin_length = url.origin().ascii_serialization().len();
    let above = own.rmatch_indices('/').filter(|(at, _)| *at >= origin_length).map(|(at, _)| own[..at].to_owned());
    iter::once(own.clone()).chain(above).collect()
}

/// Without a user, a query or a last slash.
fn plain(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
}

fn metadata_url(address: &str) -> Option<Url> {
    let mut url = Url::parse(address).ok()?;
    url.set_path(&format!("{WELL_KNOWN}{}", url.path().trim_end_matches('/')));
    Some(url)
}

/// A card may be private, and a hub's own address has none.
async fn card_or_challenge(client: &Client) -> Result<(Option<Arc<AgentCard>>, String), Error> {
    if client.transport.discovery.is_none() {
        return Ok((None, String::new()));
    }
    match client.card().await {
        Ok(card) => Ok((Some(card), String::new())),
        Err(error @ (Error::Http(_) | Error::NoCard { .. })) if !error.is_transient() => {
            Ok((None, challenge_in(&error)))
        }
        Err(error) => Err(error),
    }
}

fn challenge_in(error: &Error) -> String {
    let Error::Http(failure) = error else { return String::new() };
    let values = failure.headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
    values.collect::<Vec<_>>().join(", ")
}

/// A parameter of a `WWW-Authenticate` header, or nothing if it is absent.
fn parameter<'a>(challenge: &'a str, name: &str) -> &'a str {
    let mut rest = challenge;
    while let Some((before, after)) = rest.split_once('=') {
        let after = after.trim_start();
        let (value, next) = match after.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
            None => after.split_once([',', ' ']).unwrap_or((after, "")),
        };
        if before.trim_end().rsplit([' ', ',']).next().is_some_and(|key| key.eq_ignore_ascii_case(name)) {
            return value;
        }
        rest = next;
    }
    ""
}

/// Most agents have no metadata, so a place that fails in any way is passed over.
async fn find_metadata(client: &Client, addresses: &[String], challenge: &str) -> Option<ResourceMetadata> {
    let agent = &client.transport.address;
    let pointed_to = Url::parse(parameter(challenge, "resource_metadata")).ok();
    let pointed_to = pointed_to.filter(|url| {
        url.origin() == agent.origin() || (requests::is_private(url) && check_steering(agent, url).is_ok())
    });
    for url in pointed_to.into_iter().chain(addresses.iter().filter_map(|address| metadata_url(address))) {
        let is_agents = url.origin() == agent.origin();
        if let Ok(Some(metadata)) = requests::document(&url, is_agents, &*client.transport.http.inner).await {
            return Some(ResourceMetadata { source: plain(&url), ..metadata });
        }
    }
    None
}

/// The first scheme with which a person can sign in, with its scopes. Those that the card requires come first.
fn scheme_for_people(card: &AgentCard, agent: &Url) -> Option<(IssuerHint, Vec<String>)> {
    let required = card.security_requirements.iter().flat_map(|requirement| &requirement.0);
    let required = required.map(|(name, scopes)| (name, scopes.clone()));
    let mut schemes = required.chain(card.security_schemes.keys().map(|name| (name, Vec::new())));
    schemes.find_map(|(name, scopes)| {
        let hint = match card.security_schemes.get(name)? {
            SecurityScheme::OpenIdConnect { url, .. } | SecurityScheme::OAuth2 { metadata_url: Some(url), .. }
                if !url.is_empty() =>
            {
                IssuerHint::Url(agent.join(url).ok()?)
            }
            SecurityScheme::OAuth2 { flows, .. }
                if flows.authorization_code.is_some() || flows.device_code.is_some() =>
            {
                IssuerHint::Flows(flows.clone())
            }
            _ => return None,
        };
        Some((hint, scopes))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenges_parameters_are_found_however_they_are_written() {
        for (challenge, scope) in [
            (r#"Bearer scope="a b""#, "a b"),
            (r#"Basic realm="x", Bearer error=invalid_token, SCOPE = a"#, "a"),
            (r#"Bearer error_description="no scope=b, sorry",scope="c""#, "c"),
            (r#"Bearer myscope="a""#, ""),
            (r#"Bearer scope="a"#, "a"),
            ("Bearer", ""),
        ] {
            assert_eq!(parameter(challenge, "scope"), scope, "{challenge}");
        }
    }

    #[test]
    fn an_agent_is_below_each_whole_segment_of_its_path() -> Result<(), url::ParseError> {
        let url = Url::parse("https://u:p@HUB.example:443/agents/a/.well-known/agent-card.json?key=1")?;
        let expected = ["https://hub.example/agents/a", "https://hub.example/agents", "https://hub.example"];
        assert_eq!(addresses_of(&url), expected);
        assert_eq!(addresses_of(&Url::parse("http://localhost:1/")?), ["http://localhost:1"]);
        assert_eq!(addresses_of(&Url::parse("https://cards.example/a.json")?)[0], "https://cards.example/a.json");
        Ok(())
    }
}
