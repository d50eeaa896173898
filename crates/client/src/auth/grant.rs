//! Which token to ask for, and where: from the user's settings, and then from the card.

use a2ax_proto::{AgentCard, SecurityScheme};
use url::Url;

use crate::{Error, address};

/// OpenID Connect's own scopes ask about a person, and this grant has none.
const SCOPES_OF_A_PERSON: [&str; 6] = ["openid", "profile", "email", "address", "phone", "offline_access"];

#[derive(Clone, PartialEq)]
pub(super) struct Grant {
    pub source: EndpointSource,
    /// `None` if the user gave none and there is no card.
    pub scopes: Option<Vec<String>>,
}

/// Where the token endpoint is learned from.
#[derive(Clone, PartialEq)]
pub(super) enum EndpointSource {
    /// The token endpoint, as the user gave it.
    User(Url),
    /// The token endpoint, as the card states it.
    Card(Url),
    /// An OpenID Connect or RFC 8414 document that the card points to.
    Metadata(Url),
}

impl Grant {
    /// `None` if only a card could name the issuer, and there is none yet.
    pub fn choose(
        token_url: Option<&Url>,
        scopes: &[String],
        card: Option<&AgentCard>,
        agent: &Url,
    ) -> Result<Option<Self>, Error> {
        let source = match token_url {
            Some(url) => EndpointSource::User(url.clone()),
            None if card.is_none() => return Ok(None),
            None => card
                .and_then(best_scheme)
                .and_then(|scheme| source_in(scheme, agent))
                .ok_or_else(|| Error::Setting("OAuth2 needs a token URL, and the card names none".into()))?,
        };
        let scopes = if scopes.is_empty() { card.map(required_scopes) } else { Some(scopes.to_vec()) };
        Ok(Some(Self { source, scopes }))
    }

    /// Whether a token from this grant will do for a request that wants the other.
    pub fn serves(&self, wanted: &Self) -> bool {
        let has_the_scopes = match &wanted.scopes {
            Some(scopes) => scopes == self.scopes.as_deref().unwrap_or_default(),
            None => true,
        };
        self.source == wanted.source && has_the_scopes
    }
}

/// The scheme that says most about this grant. Among equals, the first that the card requires.
fn best_scheme(card: &AgentCard) -> Option<&SecurityScheme> {
    let required = card.security_requirements.iter().flat_map(|requirement| requirement.0.keys());
    let names = required.chain(card.security_schemes.keys());
    let schemes = names.filter_map(|name| card.security_schemes.get(name));
    schemes.filter(|scheme| rank(scheme).is_some()).min_by_key(|scheme| rank(scheme))
}

/// How much a scheme says about this grant, where lower is better. `None` for a scheme that is not OAuth2.
fn rank(scheme: &SecurityScheme) -> Option<u8> {
    match scheme {
        SecurityScheme::OAuth2 { .. } if stated_token_url(scheme).is_some() => Some(0),
        SecurityScheme::OAuth2 { metadata_url: Some(_), .. } | SecurityScheme::OpenIdConnect { .. } => Some(1),
        SecurityScheme::OAuth2 { .. } => Some(2),
        _ => None,
    }
}

fn stated_token_url(scheme: &SecurityScheme) -> Option<&str> {
    let SecurityScheme::OAuth2 { flows, .. } = scheme else { return None };
    flows.client_credentials.as_ref()?.token_url.as_deref().filter(|url| !url.is_empty())
}

fn source_in(scheme: &SecurityScheme, agent: &Url) -> Option<EndpointSource> {
    let resolve = |stated: &str| agent.join(stated).ok().filter(address::is_web);
    if let Some(url) = stated_token_url(scheme) {
        return resolve(url).map(EndpointSource::Card);
    }
    match scheme {
        SecurityScheme::OAuth2 { metadata_url: Some(url), .. } | SecurityScheme::OpenIdConnect { url, .. }
            if !url.is_empty() =>
        {
            resolve(url).map(EndpointSource::Metadata)
        }
        _ => None,
    }
}

/// The scopes of the best scheme, or else of the first OAuth2 scheme that the card requires.
fn required_scopes(card: &AgentCard) -> Vec<String> {
    let best = best_scheme(card);
    let mut required = Vec::new();
    for (name, scopes) in card.security_requirements.iter().flat_map(|requirement| &requirement.0) {
        if let Some(scheme) = card.security_schemes.get(name).filter(|scheme| rank(scheme).is_some()) {
            required.push((scheme, scopes));
        }
    }
    let chosen = required.iter().find(|(scheme, _)| Some(*scheme) == best).or(required.first());
    let scopes = chosen.map_or(&[][..], |(_, scopes)| scopes);
    scopes.iter().filter(|scope| !SCOPES_OF_A_PERSON.contains(&scope.as_str())).cloned().collect()
}
