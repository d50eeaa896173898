//! The requests to an OAuth2 issuer. They use the agent's TLS settings and proxies, and follow no redirect.

use std::{fmt::Display, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{StatusCode, header};
use oauth2::{AuthType, ClientId, ClientSecret, RequestTokenError, Scope, TokenResponse, TokenUrl, basic::BasicClient};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::{
    ClientAuthMethod, ClientCredentials,
    token_reply::{self, Reason},
};
use crate::{
    Error, address,
    net::{Http, Incoming},
};

const MAX_REPLY_BYTES: usize = 1 << 20;

/// Why there is no token.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{error}")]
pub(super) struct TokenFailure {
    pub error: Error,
    reason: Reason,
}

impl TokenFailure {
    pub fn at(url: &Url, why: impl Display, transient: bool) -> Self {
        Error::Token { why: format!("{}: {why}", address::shown(url)), transient }.into()
    }

    pub fn may_be_for_lack_of_scopes(&self) -> bool {
        matches!(self.reason, Reason::Scope | Reason::Unclear)
    }

    fn may_be_for_the_auth_method(&self) -> bool {
        matches!(self.reason, Reason::Client | Reason::Unclear)
    }
}

impl From<Error> for TokenFailure {
    fn from(error: Error) -> Self {
        Self { error, reason: Reason::NoVerdict }
    }
}

pub(super) struct Issued {
    pub token: SecretString,
    pub lifetime: Option<Duration>,
    /// The one that the issuer took.
    pub auth_method: ClientAuthMethod,
}

/// What an issuer's OpenID Connect or RFC 8414 document says of this grant.
pub(super) struct Metadata {
    pub token_endpoint: Url,
    pub auth_method: ClientAuthMethod,
}

impl Metadata {
    pub async fn fetch(url: &Url, http: &dyn Http) -> Result<Self, TokenFailure> {
        let request = http::Request::get(url.as_str()).header(header::ACCEPT, "application/json").body(Bytes::new());
        let request = request.map_err(|why| TokenFailure::at(url, why, false))?;
        let (status, body) = exchange(url, request, http).await?;
        if !status.is_success() {
            return Err(TokenFailure::at(url, format_args!("HTTP {status}"), false));
        }
        let document: Value = serde_json::from_slice(&body).unwrap_or_default();
        let stated = document["token_endpoint"].as_str().and_then(|stated| url.join(stated).ok());
        let Some(token_endpoint) = stated.filter(address::is_web) else {
            return Err(TokenFailure::at(url, "it names no token_endpoint", false));
        };
        let methods = document["token_endpoint_auth_methods_supported"].as_array();
        let lists = |name: &str| methods.is_some_and(|methods| methods.iter().any(|method| method == name));
        let is_post_only = lists("client_secret_post") && !lists("client_secret_basic");
        let auth_method = if is_post_only { ClientAuthMethod::Post } else { ClientAuthMethod::Basic };
        Ok(Self { token_endpoint, auth_method })
    }
}

/// A token endpoint that the client's secret may go to.
pub(super) struct TokenEndpoint<'a> {
    pub url: &'a Url,
    pub client: &'a ClientCredentials,
    pub http: &'a dyn Http,
}

impl TokenEndpoint<'_> {
    /// An issuer may fix the auth method for each client, and says nowhere which it is. So unless
    /// the user has chosen, a refusal of the `likely` one is followed by the other.
    pub async fn request(&self, scopes: &[String], likely: ClientAuthMethod) -> Result<Issued, TokenFailure> {
        if let Some(chosen) = self.client.auth_method {
            return self.request_with(scopes, chosen).await;
        }
        let first = match self.request_with(scopes, likely).await {
            Err(failure) if failure.may_be_for_the_auth_method() => failure,
            settled => return settled,
        };
        let other = match likely {
            ClientAuthMethod::Basic => ClientAuthMethod::Post,
            ClientAuthMethod::Post => ClientAuthMethod::Basic,
        };
        match self.request_with(scopes, other).await {
            // The first try got past the client's secret, so its refusal says more.
            Err(second) if second.reason == Reason::Client && first.reason == Reason::Unclear => Err(first),
            second => second,
        }
    }

    async fn request_with(&self, scopes: &[String], auth_method: ClientAuthMethod) -> Result<Issued, TokenFailure> {
        let auth_type = match auth_method {
            ClientAuthMethod::Basic => AuthType::BasicAuth,
            ClientAuthMethod::Post => AuthType::RequestBody,
        };
        let client = BasicClient::new(ClientId::new(self.client.id.clone()))
            .set_client_secret(ClientSecret::new(self.client.secret.expose_secret().to_owned()))
            .set_auth_type(auth_type)
            .set_token_uri(TokenUrl::from_url(self.url.clone()));
        let mut request = client.exchange_client_credentials().add_scopes(scopes.iter().cloned().map(Scope::new));
        if let Some(audience) = &self.client.audience {
            request = request.add_extra_param("audience", audience);
        }
        if let Some(resource) = &self.client.resource {
            request = request.add_extra_param("resource", resource);
        }
        match request.request_async(self).await {
            Ok(reply) => {
                let token = reply.access_token().secret().as_str().into();
                Ok(Issued { token, lifetime: reply.expires_in(), auth_method })
            }
            Err(RequestTokenError::Request(failure)) => Err(failure),
            // Their text may quote the reply, token and all.
            Err(_) => Err(TokenFailure::at(self.url, "its reply is not a token", false)),
        }
    }

    /// Takes the secret out of the issuer's words, in each form in which it was sent.
    fn redact(&self, text: &str) -> String {
        let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let secret = self.client.secret.expose_secret();
        let basic = BASE64_STANDARD.encode(format!("{}:{}", encode(&self.client.id), encode(secret)));
        text.replace(&basic, "[redacted]").replace(&encode(secret), "[redacted]").replace(secret, "[redacted]")
    }
}

impl<'c> oauth2::AsyncHttpClient<'c> for TokenEndpoint<'_> {
    type Error = TokenFailure;
    type Future = BoxFuture<'c, Result<oauth2::HttpResponse, TokenFailure>>;

    fn call(&'c self, request: oauth2::HttpRequest) -> Self::Future {
        Box::pin(async move {
            let (status, body) = exchange(self.url, request.map(Into::into), self.http).await?;
            match token_reply::read(status, &body) {
                Ok(strict) => Ok(http::Response::new(strict)),
                Err(refusal) => Err(TokenFailure {
                    reason: refusal.reason,
                    ..TokenFailure::at(self.url, self.redact(&refusal.text), false)
                }),
            }
        })
    }
}

/// Whatever may pass with time is an error here.
async fn exchange(
    url: &Url,
    request: http::Request<Bytes>,
    http: &dyn Http,
) -> Result<(StatusCode, Bytes), TokenFailure> {
    let reply = http.send(request).await.map_err(|error| TokenFailure::at(url, error.at(url), true))?;
    let (head, body) = reply.into_parts();
    let mut reply = Incoming::new(url.clone(), head, body);
    if reply.status.is_server_error() || reply.status == StatusCode::TOO_MANY_REQUESTS {
        return Err(TokenFailure::at(url, reply.shown_status(), true));
    }
    let body = reply.bytes("its reply", MAX_REPLY_BYTES).await.map_err(|error| TokenFailure::at(url, error, true))?;
    Ok((reply.status, body))
}
