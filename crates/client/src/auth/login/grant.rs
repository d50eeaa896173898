//! What a sign-in gives: a person's tokens for one agent, and how to renew and revoke them.

use std::fmt;

use a2ax_proto::Timestamp;
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use http::header;
use oauth2::{RefreshToken, TokenResponse, TokenUrl};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::{
    Attempt, LoginError,
    registration::Registration,
    requests::{self, IssuerHttp, TokenReply},
};
use crate::{Client, Error, address, net::Http};

/// Some platforms refuse a token that has only a minute left.
const RENEW_SECONDS_EARLY: i64 = 120;

/// A person's tokens for one agent. Its serialized form holds them, and `Debug` shows none.
#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    /// The address that it is for, together with every path below that.
    pub agent: String,
    /// Who gave it.
    pub issuer: String,
    /// What the issuer calls the person. It is only for showing.
    pub person: Option<String>,
    /// The scopes that were asked for.
    pub scopes: Vec<String>,
    /// The other hosts that were allowed at the sign-in.
    hosts: Vec<String>,
    resource: Option<String>,
    client: Registration,
    token_url: String,
    revocation_url: Option<String>,
    access_token: String,
    refresh_token: Option<String>,
    /// In seconds since 1970, as is `expires_at`.
    renew_at: Option<i64>,
    expires_at: Option<i64>,
}

impl Grant {
    pub(super) fn new(agent: String, hosts: Vec<String>, attempt: &Attempt<'_>, reply: &TokenReply) -> Self {
        let endpoints = attempt.endpoints;
        let named = Some(endpoints.metadata.issuer.clone()).filter(|issuer| !issuer.is_empty());
        let mut grant = Self {
            agent,
            issuer: named.unwrap_or_else(|| endpoints.token.origin().ascii_serialization()),
            person: reply.extra_fields().id_token.as_deref().and_then(person_in),
            scopes: attempt.scopes.clone(),
            hosts,
            resource: attempt.resource.clone(),
            client: attempt.registration.clone(),
            token_url: endpoints.refresh.as_ref().unwrap_or(&endpoints.token).to_string(),
            revocation_url: endpoints.revocation.as_ref().map(Url::to_string),
            access_token: String::new(),
            refresh_token: None,
            renew_at: None,
            expires_at: None,
        };
        grant.take(reply);
        grant
    }

    /// The bearer token.
    pub fn access_token(&self) -> &str {
        &self.access_token
    }

    /// Whether the issuer gave a refresh token.
    pub fn is_renewable(&self) -> bool {
        self.refresh_token.is_some()
    }

    /// Whether the bearer token should be renewed before it is used.
    pub fn is_due(&self) -> bool {
        if self.is_renewable() { has_passed(self.renew_at) } else { self.has_expired() }
    }

    /// Whether the bearer token's time is up.
    pub fn has_expired(&self) -> bool {
        has_passed(self.expires_at)
    }

    /// Checks that the token may go to `url`. Settings that were added after the sign-in, as by a project's file,
    /// allow it no further.
    ///
    /// # Errors
    ///
    /// [`LoginError::OtherHost`] for a host that was not allowed then, and for `http` if the agent has `https`.
    pub fn check(&self, url: &Url) -> Result<(), Error> {
        let agent = address::parse(&self.agent)?;
        let mut hosts = self.hosts.iter().map(String::as_str).chain(agent.host_str());
        if hosts.any(|host| address::is_on_host(url, host)) && (agent.scheme() != "https" || url.scheme() == "https") {
            return Ok(());
        }
        Err(LoginError::OtherHost { agent: self.agent.clone(), origin: url.origin().ascii_serialization() }.into())
    }

    /// Gets new tokens. An issuer may end the whole grant if it sees a refresh token twice, so save the result
    /// before anyone else renews.
    ///
    /// # Errors
    ///
    /// [`LoginError::Ended`] if the person has to sign in again. After any other error the grant is still good.
    pub async fn renew(&mut self, http: &dyn Http) -> Result<(), Error> {
        let ended = |why: String| Error::from(LoginError::Ended { agent: self.agent.clone(), why });
        let Some(refresh_token) = self.refresh_token.clone().map(RefreshToken::new) else {
            return Err(ended("its token has expired, and the issuer gave no refresh token".into()));
        };
        let client = self.client.oauth_client().set_token_uri(TokenUrl::from_url(address::parse(&self.token_url)?));
        let mut request = client.exchange_refresh_token(&refresh_token);
        if let Some(resource) = self.resource.clone() {
            request = request.add_extra_param("resource", resource);
        }
        let reply = request.request_async(&IssuerHttp { http, registration: &self.client }).await;
        match reply.map_err(requests::failure) {
            Ok(reply) => self.take(&reply),
            Err(Error::Login(LoginError::Refused { code, text })) if is_final(&code) => return Err(ended(text)),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Asks the issuer to end the grant (RFC 7009). Gives `false` if it has no endpoint for that.
    /// Only the TLS settings and the proxies of `client` are used.
    ///
    /// # Errors
    ///
    /// Fails if the issuer does not answer, or refuses.
    pub async fn revoke(&self, client: &Client) -> Result<bool, Error> {
        let http = &*client.transport.http.inner;
        let Some(url) = &self.revocation_url else { return Ok(false) };
        // The `oauth2` crate revokes only over https, which leaves out an issuer on this machine.
        let mut request = http::Request::post(url).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        let token = self.refresh_token.as_ref().unwrap_or(&self.access_token);
        let mut fields = vec![("token", token), ("client_id", &self.client.id)];
        match &self.client.secret {
            Some(secret) if self.client.posts_secret => fields.push(("client_secret", secret)),
            Some(secret) => {
                let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
                let basic = BASE64_STANDARD.encode(format!("{}:{}", encode(&self.client.id), encode(secret)));
                request = request.header(header::AUTHORIZATION, format!("Basic {basic}"));
            }
            None => {}
        }
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let request = request.body(form.into_bytes()).map_err(|why| Error::Setting(why.to_string()))?;
        let (status, reply) = IssuerHttp { http, registration: &self.client }.post(request).await?;
        let text = |name: &str| reply[name].as_str().unwrap_or_default().to_owned();
        if status.is_success() {
            return Ok(true);
        }
        Err(LoginError::Refused { code: text("error"), text: text("error_description") }.into())
    }

    fn take(&mut self, reply: &TokenReply) {
        let now = Timestamp::now().as_second();
        let lifetime = reply.expires_in().and_then(|lifetime| i64::try_from(lifetime.as_secs()).ok());
        self.access_token.clone_from(reply.access_token().secret());
        self.expires_at = lifetime.map(|lifetime| now + lifetime);
        self.renew_at = lifetime.map(|lifetime| now + (lifetime - RENEW_SECONDS_EARLY).max(lifetime / 2));
        // An issuer that does not rotate its refresh tokens sends no new one.
        if let Some(token) = reply.refresh_token() {
            self.refresh_token = Some(token.secret().clone());
        }
    }
}

impl fmt::Debug for Grant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Grant").field(&self.agent).finish()
    }
}

fn has_passed(time: Option<i64>) -> bool {
    time.is_some_and(|time| time <= Timestamp::now().as_second())
}

/// Any other refusal may be a proxy's or a passing fault's, and must not cost the person their sign-in.
fn is_final(code: &str) -> bool {
    matches!(code, "invalid_grant" | "invalid_client" | "unauthorized_client")
}

/// The token came straight from the issuer and decides nothing, so its signature is not checked.
fn person_in(id_token: &str) -> Option<String> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(id_token.split('.').nth(1)?).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    ["email", "preferred_username", "sub"].iter().find_map(|name| claims[name].as_str()).map(str::to_owned)
}
