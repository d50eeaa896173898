//! The OAuth2 client-credentials grant.

use std::{sync::Mutex, time::Duration};

use a2ax_proto::{AgentCard, Fields, Json, SecurityScheme};
use oauth2::{ClientId, ClientSecret, RequestTokenError, Scope, TokenResponse, TokenUrl, basic::BasicClient};
use secrecy::{ExposeSecret, SecretString};
use tokio::time::Instant;
use url::Url;

use crate::{
    Error, address, lock,
    net::{Http, Incoming},
    single_flight::SingleFlight,
};

const MAX_REPLY_BYTES: usize = 1 << 20;
const ISSUER_TIMEOUT: Duration = Duration::from_secs(30);
/// Some platforms refuse a token that has only a minute left.
const RENEW_BEFORE_EXPIRY: Duration = Duration::from_secs(300);

/// A program's identity at an OAuth2 issuer.
#[derive(Clone, Debug)]
pub struct ClientCredentials {
    id: String,
    secret: SecretString,
    token_url: Option<String>,
    scopes: Vec<String>,
}

impl ClientCredentials {
    /// Without [`token_url`](Self::token_url), the issuer is the one in the agent's card.
    pub fn new(id: impl Into<String>, secret: impl Into<String>) -> Self {
        Self { id: id.into(), secret: super::secret(secret), token_url: None, scopes: Vec::new() }
    }

    /// Where tokens are issued.
    pub fn token_url(self, url: impl Into<String>) -> Self {
        Self { token_url: Some(url.into()), ..self }
    }

    /// Asks for a scope. Without any, it asks for those that the card requires.
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.scopes.push(scope.into());
        self
    }
}

/// The current token, renewed early and once for all callers.
pub(super) struct Tokens {
    client: ClientCredentials,
    issuer: Option<Url>,
    current: Mutex<Option<Token>>,
    renewal: SingleFlight<Result<SecretString, Error>>,
}

struct Token {
    value: SecretString,
    renew_at: Option<Instant>,
}

impl Tokens {
    pub fn new(client: ClientCredentials) -> Result<Self, Error> {
        let issuer = client.token_url.as_deref().map(|url| address::parse(url, false)).transpose()?;
        Ok(Self { client, issuer, current: Mutex::new(None), renewal: SingleFlight::new() })
    }

    pub fn issuer(&self) -> Option<&Url> {
        self.issuer.as_ref()
    }

    pub async fn get(&self, issuer: &Url, card: Option<&AgentCard>, http: &dyn Http) -> Result<SecretString, Error> {
        if let Some(token) = self.fresh() {
            return Ok(token);
        }
        // Boxed so that every call's future does not carry room for a renewal.
        Box::pin(self.renewal.run(async {
            if let Some(token) = self.fresh() {
                return Ok(token);
            }
            let token = tokio::time::timeout(ISSUER_TIMEOUT, self.request(issuer, card, http)).await;
            let token = token.map_err(|_| failed(issuer, Error::TimedOut(ISSUER_TIMEOUT), true))??;
            Ok(lock(&self.current).insert(token).value.clone())
        }))
        .await
    }

    /// Another caller may have renewed it already, and that token stays.
    pub fn forget(&self, refused: &SecretString) {
        if let Some(token) =
            lock(&self.current).as_mut().filter(|token| token.value.expose_secret() == refused.expose_secret())
        {
            token.renew_at = Some(Instant::now());
        }
    }

    pub fn latest(&self) -> Option<SecretString> {
        lock(&self.current).as_ref().map(|token| token.value.clone())
    }

    fn fresh(&self) -> Option<SecretString> {
        let current = lock(&self.current);
        current
            .as_ref()
            .filter(|token| token.renew_at.is_none_or(|at| Instant::now() < at))
            .map(|token| token.value.clone())
    }

    async fn request(&self, issuer: &Url, card: Option<&AgentCard>, http: &dyn Http) -> Result<Token, Error> {
        let asked_at = Instant::now();
        let client = BasicClient::new(ClientId::new(self.client.id.clone()))
            .set_client_secret(ClientSecret::new(self.client.secret.expose_secret().to_owned()))
            .set_token_uri(TokenUrl::from_url(issuer.clone()));
        let scopes =
            card.and_then(required_scopes).filter(|_| self.client.scopes.is_empty()).unwrap_or(&self.client.scopes);
        let request = client.exchange_client_credentials().add_scopes(scopes.iter().cloned().map(Scope::new));
        let sender = Issuer { url: issuer, http };
        let reply = request.request_async(&sender).await.map_err(|error| match error {
            RequestTokenError::Request(error) => error,
            RequestTokenError::ServerResponse(refusal) => {
                failed(issuer, refusal.to_string().replace(self.client.secret.expose_secret(), "[redacted]"), false)
            }
            // Their text may quote the reply, token and all.
            RequestTokenError::Parse(..) | RequestTokenError::Other(_) => {
                failed(issuer, "its reply is not a token", false)
            }
        })?;
        let usable_for = |lifetime: Duration| lifetime.saturating_sub(RENEW_BEFORE_EXPIRY).max(lifetime / 4);
        let renew_at = reply.expires_in().and_then(|lifetime| asked_at.checked_add(usable_for(lifetime)));
        Ok(Token { value: reply.access_token().secret().as_str().into(), renew_at })
    }
}

/// Lets `oauth2` use the agent's TLS settings and proxies.
struct Issuer<'a> {
    url: &'a Url,
    http: &'a dyn Http,
}

impl<'c> oauth2::AsyncHttpClient<'c> for Issuer<'_> {
    type Error = Error;
    type Future = futures_util::future::BoxFuture<'c, Result<oauth2::HttpResponse, Error>>;

    fn call(&'c self, request: oauth2::HttpRequest) -> Self::Future {
        Box::pin(async move {
            let reply = self.http.send(request.map(Into::into)).await;
            let (head, body) = reply.map_err(|error| failed(self.url, error.at(self.url), true))?.into_parts();
            if head.status.is_server_error() || head.status == http::StatusCode::TOO_MANY_REQUESTS {
                return Err(failed(self.url, format_args!("HTTP {}", head.status), true));
            }
            let mut reply = Incoming::new(self.url.clone(), head, body);
            let body =
                reply.bytes("its reply", MAX_REPLY_BYTES).await.map_err(|error| failed(self.url, error, true))?;
            let mut response = http::Response::new(by_the_book(&body).unwrap_or_else(|| body.to_vec()));
            *response.status_mut() = reply.status;
            Ok(response)
        })
    }
}

/// Microsoft's v1 issuer gives the lifetime as a string, and others leave out the token's type.
fn by_the_book(reply: &[u8]) -> Option<Vec<u8>> {
    let mut members: Fields = serde_json::from_slice(reply).ok()?;
    if let Some(seconds) = members.parse::<String>("expires_in").and_then(|text| text.parse::<Json>().ok()) {
        members.insert("expires_in", seconds);
    }
    members.insert("token_type", "Bearer");
    serde_json::to_vec(&members).ok()
}

fn required_scopes(card: &AgentCard) -> Option<&Vec<String>> {
    let mut required = card.security_requirements.iter().flat_map(|one| &one.0);
    let is_oauth = |name: &String| matches!(card.security_schemes.get(name), Some(SecurityScheme::OAuth2 { .. }));
    required.find_map(|(name, scopes)| is_oauth(name).then_some(scopes))
}

fn failed(issuer: &Url, why: impl std::fmt::Display, transient: bool) -> Error {
    Error::Token { why: format!("{}: {why}", address::shown(issuer)), transient }
}
