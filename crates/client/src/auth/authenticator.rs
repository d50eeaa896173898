//! Attaches one agent's credentials to requests, and redacts them from errors.

use std::sync::Arc;

use a2ax_proto::{AgentCard, ApiKeyLocation, SecurityScheme};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderName, HeaderValue, header};
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};
use url::{Url, form_urlencoded};

use super::{Authorizer, Credentials, Unauthorized, authorizer::RecentSecrets, grant::Grant, token_cache::TokenCache};
use crate::{Error, address, net::Http};

/// Shorter secrets are not redacted, because they would match ordinary words.
pub(super) const SHORTEST_REDACTED: usize = 6;

/// One agent's credentials, checked and ready to attach.
pub(crate) struct Authenticator {
    /// The address that the user named.
    named: Url,
    pub(super) allowed_hosts: Vec<String>,
    headers: HeaderMap,
    api_key: Option<SecretString>,
    tokens: Option<TokenCache>,
    authorizer: Option<Arc<dyn Authorizer>>,
    recent: RecentSecrets,
    pub has_certificate: bool,
    /// Each secret in each form in which an agent may quote it.
    quotable: Vec<SecretString>,
}

/// What [`Authenticator::attach`] did about OAuth2.
pub(crate) enum Attached {
    NoToken,
    Token(SecretString),
    /// The issuer refused a token without scopes, and there is no card yet to name them.
    ScopesUnknown(Error),
}

impl Authenticator {
    pub fn new(mut given: Credentials, named: &mut Url, has_certificate: bool) -> Result<Self, Error> {
        let mut quotable = quotable(&given, named);
        if let Some(basic) = take_basic_credentials(named) {
            given = given.header("Authorization", format!("Basic {basic}"));
            quotable.push(basic.into());
        }
        let mut headers = HeaderMap::new();
        for (name, value) in &given.headers {
            headers.append(header_name(name)?, header_value(name, value.expose_secret())?);
        }
        let authorizations = [
            given.bearer.is_some(),
            given.authorizer.is_some(),
            given.oauth.is_some(),
            headers.contains_key(header::AUTHORIZATION),
        ];
        if authorizations.into_iter().filter(|is_given| *is_given).count() > 1 {
            let why = "give only one of a bearer token, OAuth2, a signature and an Authorization header";
            return Err(Error::Setting(why.into()));
        }
        if let Some(token) = &given.bearer {
            headers.insert(header::AUTHORIZATION, bearer(token)?);
        }
        let mut api_key = given.api_key;
        if let Some(key) = &api_key {
            let value = header_value("the API key", key.expose_secret())?;
            if let Some(name) = &given.api_key_header {
                headers.insert(header_name(name)?, value);
                api_key = None;
            }
        }
        let host = |text: &String| Ok(address::parse(text)?.host_str().unwrap_or_default().to_owned());
        let allowed_hosts = given.allowed_hosts.iter().map(host).collect::<Result<_, Error>>()?;
        let tokens = given.oauth.map(TokenCache::new).transpose()?;
        Ok(Self {
            named: named.clone(),
            allowed_hosts,
            headers,
            api_key,
            tokens,
            authorizer: given.authorizer,
            recent: RecentSecrets::default(),
            has_certificate,
            quotable,
        })
    }

    pub fn is_empty(&self) -> bool {
        let has_fixed = !self.headers.is_empty() || self.api_key.is_some() || self.has_certificate;
        !has_fixed && self.tokens.is_none() && !self.authorizer.as_ref().is_some_and(|one| one.has_credential())
    }

    /// Refuses an address that the credentials were not given for.
    pub fn check(&self, url: &Url) -> Result<(), Error> {
        if self.is_empty() { Ok(()) } else { self.check_destination(url) }
    }

    /// The same, whether or not there are any credentials.
    pub fn check_destination(&self, url: &Url) -> Result<(), Error> {
        let given_for = self.named.host_str().unwrap_or_default();
        if !address::is_on_host(url, given_for) && !self.is_allowed_host(url) {
            return Err(Error::OtherHost {
                given_for: given_for.into(),
                host: url.host_str().unwrap_or_default().into(),
            });
        }
        if self.named.scheme() == "https" && url.scheme() != "https" {
            let why = "credentials given for https never travel over http";
            return Err(Error::UnsafeAddress { address: address::shown(url), why });
        }
        Ok(())
    }

    /// Whether the user named this very server, or allowed its host.
    pub fn was_named(&self, url: &Url) -> bool {
        let has_same_port = url.port_or_known_default() == self.named.port_or_known_default();
        let has_same_host = address::is_on_host(url, self.named.host_str().unwrap_or_default());
        (has_same_host && has_same_port) || self.is_allowed_host(url)
    }

    fn is_allowed_host(&self, url: &Url) -> bool {
        self.allowed_hosts.iter().any(|host| address::is_on_host(url, host))
    }

    /// Adds the credentials to a request.
    pub async fn attach(
        &self,
        url: &mut Url,
        headers: &mut HeaderMap,
        card: Option<&AgentCard>,
        http: &dyn Http,
    ) -> Result<Attached, Error> {
        self.check(url)?;
        headers.extend(self.headers.clone());
        if let Some(key) = &self.api_key {
            let key = key.expose_secret();
            match card.and_then(api_key_place).unwrap_or((ApiKeyLocation::Header, "X-API-Key")) {
                (ApiKeyLocation::Header, name) => {
                    headers.insert(header_name(name)?, header_value(name, key)?);
                }
                (ApiKeyLocation::Query, name) => {
                    url.query_pairs_mut().append_pair(name, key);
                }
                (ApiKeyLocation::Cookie, name) => {
                    // A cookie's name follows the rules of a header's.
                    header_name(name)?;
                    headers.append(header::COOKIE, header_value(name, &format!("{name}={key}"))?);
                }
            }
        }
        let Some(tokens) = &self.tokens else { return Ok(Attached::NoToken) };
        let Some(grant) = Grant::choose(tokens.token_url(), tokens.scopes(), card, &self.named)? else {
            // This is the request for the card that will name the issuer.
            return Ok(Attached::NoToken);
        };
        match tokens.get(&grant, http, &|url| self.check(url)).await {
            Ok(token) => {
                headers.insert(header::AUTHORIZATION, bearer(&token)?);
                Ok(Attached::Token(token))
            }
            Err(failure) if grant.scopes.is_none() && failure.may_be_for_lack_of_scopes() => {
                Ok(Attached::ScopesUnknown(failure.error))
            }
            Err(failure) => Err(failure.error),
        }
    }

    /// The headers that the authorizer adds. It may sign the others, so they must be complete.
    pub async fn authorize(&self, request: Unauthorized<'_>) -> Result<HeaderMap, Error> {
        let Some(authorizer) = &self.authorizer else { return Ok(HeaderMap::new()) };
        let added = authorizer.authorize(request).await?;
        self.recent.note(&added);
        Ok(added)
    }

    /// Tells the authorizer that the agent refused its header. Gives whether it now has a better one.
    pub fn refused(&self, authorization: &HeaderValue) -> bool {
        self.authorizer.as_ref().is_some_and(|authorizer| authorizer.refused(authorization))
    }

    /// Stops using a token that the agent refused.
    pub fn forget(&self, token: &SecretString) {
        if let Some(tokens) = &self.tokens {
            tokens.forget(token);
        }
    }

    /// Takes the secrets out of an agent's words: some quote the credential that they refuse.
    pub fn redact(&self, text: &mut String) {
        let token = self.tokens.as_ref().and_then(TokenCache::latest);
        let given = self.recent.all();
        for secret in self.quotable.iter().chain(&token).chain(&given).map(ExposeSecret::expose_secret) {
            if secret.len() >= SHORTEST_REDACTED && text.contains(secret) {
                *text = text.replace(secret, "[redacted]");
            }
        }
    }
}

/// Moves `user:password@` out of an address, so that it is guarded like any other credential.
fn take_basic_credentials(address: &mut Url) -> Option<String> {
    let pair = format!("{}:{}", address.username(), address.password().unwrap_or_default());
    address.set_username("").and(address.set_password(None)).ok()?;
    (pair != ":").then(|| BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<u8>>()))
}

/// Every form in which an agent may quote a secret. The longest come first, so that none is left half redacted.
fn quotable(given: &Credentials, named: &Url) -> Vec<SecretString> {
    // A header may be `Scheme secret`, or cookies.
    let in_headers = given.headers.iter().flat_map(|(_, value)| value.expose_secret().split(';'));
    let in_headers = in_headers.filter_map(|piece| piece.trim_end_matches('=').rsplit([' ', '=']).next());
    let in_query = named.query().unwrap_or_default().split('&');
    let in_query = in_query.filter_map(|pair| pair.trim_end_matches('=').rsplit('=').next());
    // A user without a password is a token.
    let in_address = in_query.chain([named.password().unwrap_or(named.username())]);
    let plain =
        given.bearer.iter().chain(&given.api_key).map(ExposeSecret::expose_secret).chain(in_headers).chain(in_address);
    let forms = |secret: &str| {
        [
            secret.to_owned(),
            form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
            percent_decode_str(secret).decode_utf8_lossy().into_owned(),
        ]
    };
    let mut all: Vec<String> = plain.flat_map(forms).collect();
    all.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    all.into_iter().map(SecretString::from).collect()
}

/// Where the card wants an API key. It prefers a scheme that the card requires to one that it only defines.
fn api_key_place(card: &AgentCard) -> Option<(ApiKeyLocation, &str)> {
    let required = card
        .security_requirements
        .iter()
        .flat_map(|one| one.0.keys())
        .filter_map(|name| card.security_schemes.get(name));
    required.chain(card.security_schemes.values()).find_map(|scheme| match scheme {
        SecurityScheme::ApiKey { location, name, .. } => Some((*location, name.as_str())),
        _ => None,
    })
}

pub(super) fn bearer(token: &SecretString) -> Result<HeaderValue, Error> {
    header_value("the bearer token", &format!("Bearer {}", token.expose_secret()))
}

fn header_name(name: &str) -> Result<HeaderName, Error> {
    // The error leaves the name out, because a misplaced colon makes the secret part of it.
    name.trim().parse().map_err(|_| Error::Setting("a header's name is empty, or holds a space or a sign".into()))
}

fn header_value(what: &str, value: &str) -> Result<HeaderValue, Error> {
    let invalid = |_| Error::Setting(format!("the value of {what} holds a line break or a control character"));
    let mut value = HeaderValue::from_str(value).map_err(invalid)?;
    value.set_sensitive(true);
    Ok(value)
}
