use a2ax_proto::{AgentCard, ApiKeyLocation, SecurityScheme};
use http::{HeaderMap, HeaderName, HeaderValue, header};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::{Credentials, oauth::Tokens};
use crate::{Error, address, net::Http};

/// Shorter values would match ordinary words.
const SHORTEST_SCRUBBED: usize = 6;

/// One agent's credentials, checked and ready to attach.
pub(crate) struct Authenticator {
    /// The address that the user named.
    named: Url,
    allowed_hosts: Vec<String>,
    headers: HeaderMap,
    api_key: Option<SecretString>,
    tokens: Option<Tokens>,
    has_certificate: bool,
}

impl Authenticator {
    pub fn new(given: Credentials, named: Url, has_certificate: bool) -> Result<Self, Error> {
        let mut headers = HeaderMap::new();
        for (name, value) in &given.headers {
            headers.append(header_name(name)?, header_value(name, value.expose_secret())?);
        }
        if usize::from(given.bearer.is_some())
            + usize::from(given.oauth.is_some())
            + usize::from(headers.contains_key(header::AUTHORIZATION))
            > 1
        {
            return Err(Error::Setting("give only one of a bearer token, OAuth2 and an Authorization header".into()));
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
        let host = |text: &String| Ok(address::parse(text, false)?.host_str().unwrap_or_default().to_owned());
        let allowed_hosts = given.allowed_hosts.iter().map(host).collect::<Result<_, Error>>()?;
        let tokens = given.oauth.map(Tokens::new).transpose()?;
        Ok(Self { named, allowed_hosts, headers, api_key, tokens, has_certificate })
    }

    /// Refuses an address that the credentials were not given for.
    pub fn check(&self, url: &Url) -> Result<(), Error> {
        if self.headers.is_empty() && self.api_key.is_none() && self.tokens.is_none() && !self.has_certificate {
            return Ok(());
        }
        let given_for = self.named.host_str().unwrap_or_default();
        if !self.allowed_hosts.iter().map(String::as_str).chain([given_for]).any(|host| address::is_on_host(url, host))
        {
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

    /// Adds the credentials to a request. Gives back the OAuth2 token that it used, if any.
    pub async fn attach(
        &self,
        url: &mut Url,
        headers: &mut HeaderMap,
        card: Option<&AgentCard>,
        http: &dyn Http,
    ) -> Result<Option<SecretString>, Error> {
        self.check(url)?;
        headers.extend(self.headers.clone());
        if let Some(key) = &self.api_key {
            let key = key.expose_secret();
            match card.and_then(api_key_place).unwrap_or((ApiKeyLocation::Header, "X-API-Key")) {
                (ApiKeyLocation::Header, name) => drop(headers.insert(header_name(name)?, header_value(name, key)?)),
                (ApiKeyLocation::Query, name) => drop(url.query_pairs_mut().append_pair(name, key)),
                (ApiKeyLocation::Cookie, name) => {
                    // A cookie's name follows the rules of a header's.
                    header_name(name)?;
                    headers.append(header::COOKIE, header_value(name, &format!("{name}={key}"))?);
                }
            }
        }
        let Some(tokens) = &self.tokens else { return Ok(None) };
        let issuer = match (tokens.issuer(), card) {
            (Some(issuer), _) => issuer.clone(),
            (None, Some(card)) => self.issuer_in(card)?,
            // This is the request for the card that will name the issuer.
            (None, None) => return Ok(None),
        };
        let token = tokens.get(&issuer, http).await?;
        headers.insert(header::AUTHORIZATION, bearer(&token)?);
        Ok(Some(token))
    }

    /// Stops using a token that the agent refused.
    pub fn forget(&self, token: &SecretString) {
        self.tokens.iter().for_each(|tokens| tokens.forget(token));
    }

    /// Takes the secrets out of an agent's words: some quote the credential that they refuse.
    pub fn scrub(&self, text: &mut String) {
        let token = self.tokens.as_ref().and_then(Tokens::latest);
        let in_headers = self.headers.values().filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        let others = self.api_key.iter().chain(&token).map(ExposeSecret::expose_secret);
        for secret in in_headers.chain(others).filter(|secret| secret.len() >= SHORTEST_SCRUBBED) {
            *text = text.replace(secret, "[redacted]");
        }
    }

    /// The client secret is a credential too, so a card cannot send it just anywhere.
    fn issuer_in(&self, card: &AgentCard) -> Result<Url, Error> {
        let stated = card.security_schemes.values().find_map(|scheme| match scheme {
            SecurityScheme::OAuth2 { flows, .. } => flows.client_credentials.as_ref()?.token_url.as_deref(),
            _ => None,
        });
        let missing = || Error::Setting("OAuth2 needs a token URL, and the card names none".into());
        let issuer = stated.and_then(|url| self.named.join(url).ok()).filter(address::is_web).ok_or_else(missing)?;
        self.check(&issuer).map(|()| issuer)
    }
}

/// Prefers a scheme that the card requires to one that it only defines.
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

fn bearer(token: &SecretString) -> Result<HeaderValue, Error> {
    header_value("the bearer token", &format!("Bearer {}", token.expose_secret()))
}

fn header_name(name: &str) -> Result<HeaderName, Error> {
    name.trim().parse().map_err(|_| Error::Setting(format!("{name:?} is not a valid header name")))
}

fn header_value(what: &str, value: &str) -> Result<HeaderValue, Error> {
    let invalid = |_| Error::Setting(format!("the value of {what} holds a line break or a control character"));
    let mut value = HeaderValue::from_str(value).map_err(invalid)?;
    value.set_sensitive(true);
    Ok(value)
}
