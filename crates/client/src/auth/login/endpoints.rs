//! An issuer's endpoints, from its metadata or from a card, and the checks that they belong together.

use a2ax_proto::{OAuthFlow, OAuthFlows};
use serde::Deserialize;
use url::Url;

use super::{
    Login, LoginError, requests,
    resource::{IssuerHint, Protected},
};
use crate::{
    Error, address,
    net::{Http, check_steering},
};

const OAUTH: &str = "/.well-known/oauth-authorization-server";
const OPENID: &str = "/.well-known/openid-configuration";

pub(super) struct Endpoints {
    pub authorization: Option<Url>,
    pub device: Option<Url>,
    pub token: Url,
    pub refresh: Option<Url>,
    pub registration: Option<Url>,
    pub revocation: Option<Url>,
    pub metadata: Metadata,
    /// Where the metadata was served. Without it, a card listed the endpoints.
    source: Option<Url>,
    is_named_by_user: bool,
}

/// An OpenID Connect or RFC 8414 document.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Metadata {
    pub issuer: String,
    authorization_endpoint: Option<String>,
    device_authorization_endpoint: Option<String>,
    token_endpoint: Option<String>,
    registration_endpoint: Option<String>,
    revocation_endpoint: Option<String>,
    scopes_supported: Option<Vec<String>>,
    code_challenge_methods_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
}

impl Endpoints {
    pub async fn discover(protected: &Protected, login: &Login, http: &dyn Http) -> Result<Self, Error> {
        let named = match &protected.issuer {
            IssuerHint::Url(url) if login.issuer.is_some() => Some(url),
            _ => None,
        };
        let check = |url: &Url| {
            if named.is_some_and(|named| named.origin() == url.origin()) {
                return Ok(());
            }
            let why = match check_steering(named.unwrap_or(&protected.agent), url) {
                Err(error) => error.to_string(),
                Ok(()) if requests::is_private(url) => return Ok(()),
                Ok(()) => format!("the issuer's {} is not https", address::shown(url)),
            };
            Err(LoginError::Untrusted(why))
        };
        let mut endpoints = match &protected.issuer {
            IssuerHint::Url(url) => {
                check(url)?;
                Self::of_issuer(url, http).await?
            }
            IssuerHint::Flows(flows) => Self::of_card(flows, login.device, &protected.agent)?,
        };
        endpoints.is_named_by_user = named.is_some();
        let Self { authorization, device, token, refresh, registration, revocation, .. } = &endpoints;
        for url in [authorization, device, refresh, registration, revocation].into_iter().flatten().chain([token]) {
            check(url)?;
        }
        Ok(endpoints)
    }

    async fn of_issuer(issuer: &Url, http: &dyn Http) -> Result<Self, Error> {
        let is_a_document = issuer.path().contains("/.well-known/") || issuer.path().ends_with(".json");
        for url in if is_a_document { vec![issuer.clone()] } else { places_of_metadata(issuer) } {
            let Some(metadata) = requests::document::<Metadata>(&url, false, http).await? else { continue };
            let resolve = |stated: &Option<String>| resolved(&url, stated);
            let Some(token) = resolve(&metadata.token_endpoint) else { continue };
            let is_its_own = Url::parse(&metadata.issuer).is_ok_and(|stated| {
                // A document's own address may not tell its issuer's path, as at Microsoft.
                let has_the_path = stated.path().trim_end_matches('/') == issuer.path().trim_end_matches('/');
                stated.origin() == issuer.origin() && (has_the_path || is_a_document)
            });
            if !is_its_own {
                let why = format!("{} describes another issuer, {:?}", address::shown(&url), metadata.issuer);
                return Err(LoginError::Metadata(why).into());
            }
            return Ok(Self {
                authorization: resolve(&metadata.authorization_endpoint),
                device: resolve(&metadata.device_authorization_endpoint),
                token,
                refresh: None,
                registration: resolve(&metadata.registration_endpoint),
                revocation: resolve(&metadata.revocation_endpoint),
                metadata,
                source: Some(url),
                is_named_by_user: false,
            });
        }
        Err(LoginError::Metadata(format!("no issuer's metadata is at {}", address::shown(issuer))).into())
    }

    fn of_card(flows: &OAuthFlows, prefers_device: bool, agent: &Url) -> Result<Self, LoginError> {
        let (code, device) = (flows.authorization_code.as_ref(), flows.device_code.as_ref());
        let flow: &OAuthFlow =
            if prefers_device { device.or(code) } else { code.or(device) }.ok_or(LoginError::NoIssuer)?;
        let resolve = |stated: &Option<String>| resolved(agent, stated);
        let scopes_supported = Some(flow.scopes.keys().cloned().collect());
        Ok(Self {
            authorization: resolve(&flow.authorization_url),
            device: resolve(&flow.device_authorization_url),
            token: resolve(&flow.token_url).ok_or(LoginError::NoIssuer)?,
            refresh: resolve(&flow.refresh_url),
            registration: None,
            revocation: None,
            metadata: Metadata { scopes_supported, ..Metadata::default() },
            source: None,
            is_named_by_user: false,
        })
    }

    /// Where the flow starts.
    ///
    /// In a mix-up attack, an agent has the person sign in at their real issuer and has the code redeemed at its own
    /// endpoint. So the server where the flow starts must have named the other endpoints, or must be all of them.
    pub fn start(&self, is_by_device: bool) -> Result<&Url, LoginError> {
        let start = if is_by_device { &self.device } else { &self.authorization };
        let start = start.as_ref().ok_or(LoginError::NoDeviceFlow)?;
        let methods = self.metadata.code_challenge_methods_supported.as_deref().unwrap_or_default();
        if !is_by_device && !methods.is_empty() && !methods.iter().any(|method| method == "S256") {
            return Err(LoginError::Metadata("the issuer does not offer PKCE with S256".into()));
        }
        if self.is_named_by_user || self.source.as_ref().is_some_and(|source| source.origin() == start.origin()) {
            return Ok(start);
        }
        let told_secrets = [Some(&self.token), self.refresh.as_ref(), self.revocation.as_ref()];
        match told_secrets.into_iter().flatten().find(|url| url.origin() != start.origin()) {
            Some(other) => Err(LoginError::Untrusted(format!(
                "the agent has people sign in at {}, but has their codes or tokens sent to {}",
                start.origin().ascii_serialization(),
                other.origin().ascii_serialization()
            ))),
            None => Ok(start),
        }
    }

    /// The wanted scopes, and those for the person's name and for a refresh token if the issuer has them.
    pub fn scopes(&self, wanted: &[String]) -> Vec<String> {
        let supported = self.metadata.scopes_supported.iter().flatten().map(String::as_str);
        let added = supported.filter(|scope| matches!(*scope, "openid" | "offline_access"));
        let mut scopes = Vec::new();
        for scope in wanted.iter().flat_map(|text| text.split_whitespace()).chain(added).map(str::to_owned) {
            if !scopes.contains(&scope) {
                scopes.push(scope);
            }
        }
        scopes
    }
}

fn resolved(base: &Url, stated: &Option<String>) -> Option<Url> {
    base.join(stated.as_deref().filter(|text| !text.is_empty())?).ok()
}

/// RFC 8414 puts its name before the issuer's path, and OpenID Connect after it.
fn places_of_metadata(issuer: &Url) -> Vec<Url> {
    let path = issuer.path().trim_end_matches('/');
    let mut paths = vec![format!("{OAUTH}{path}"), format!("{path}{OPENID}"), format!("{OPENID}{path}")];
    paths.dedup();
    let at = |path: &String| {
        let mut url = issuer.clone();
        url.set_path(path);
        url
    };
    paths.iter().map(at).collect()
}
