//! The requests to an OAuth2 issuer. They use the agent's TLS settings and proxies, and follow no redirect.

use std::{fmt::Display, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{StatusCode, header};
use secrecy::{ExposeSecret, SecretString};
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
    /// The issuer at `url` would fail in the same way again.
    fn lasting(url: &Url, why: impl Display) -> Self {
        Error::Token { why: format!("{}: {why}", address::shown(url)), transient: false, cause: None }.into()
    }

    /// The issuer at `url` is overloaded or failing for now.
    fn transient(url: &Url, why: impl Display) -> Self {
        Error::Token { why: format!("{}: {why}", address::shown(url)), transient: true, cause: None }.into()
    }

    /// The issuer at `url` gave no complete reply.
    pub fn no_reply(url: &Url, cause: Error) -> Self {
        let why = format!("{}: {cause}", address::shown(url));
        Error::Token { why, transient: true, cause: Some(Box::new(cause)) }.into()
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
    /// The method that the issuer accepted.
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
        let request = request.map_err(|why| TokenFailure::lasting(url, why))?;
        let (status, body) = exchange(url, request, http).await?;
        if !status.is_success() {
            return Err(TokenFailure::lasting(url, format_args!("HTTP {status}")));
        }
        let document = token_reply::json_or_null(&body);
        let stated = document["token_endpoint"].as_str().and_then(|stated| url.join(stated).ok());
        let Some(token_endpoint) = stated.filter(address::is_web) else {
            return Err(TokenFailure::lasting(url, "it names no token_endpoint"));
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
            // The issuer accepted the secret in the first try, so that refusal is the one that explains the failure.
            Err(second) if second.reason == Reason::Client && first.reason == Reason::Unclear => Err(first),
            second => second,
        }
    }

    async fn request_with(&self, scopes: &[String], auth_method: ClientAuthMethod) -> Result<Issued, TokenFailure> {
        let request = self.token_request(scopes, auth_method).map_err(|why| TokenFailure::lasting(self.url, why))?;
        let (status, body) = exchange(self.url, request, self.http).await?;
        match token_reply::read(status, &body) {
            Ok((token, lifetime)) => Ok(Issued { token, lifetime, auth_method }),
            Err(refusal) => Err(TokenFailure {
                reason: refusal.reason,
                ..TokenFailure::lasting(self.url, self.redact(&refusal.text))
            }),
        }
    }

    /// The request of RFC 6749, section 4.4.2.
    fn token_request(&self, scopes: &[String], auth_method: ClientAuthMethod) -> http::Result<http::Request<Bytes>> {
        let mut request = http::Request::post(self.url.as_str())
            .header(header::ACCEPT, "application/json")
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("grant_type", "client_credentials");
        if !scopes.is_empty() {
            form.append_pair("scope", &scopes.join(" "));
        }
        match auth_method {
            ClientAuthMethod::Basic => {
                request = request.header(header::AUTHORIZATION, format!("Basic {}", self.basic_credentials()));
            }
            ClientAuthMethod::Post => {
                form.append_pair("client_id", &self.client.id);
                form.append_pair("client_secret", self.client.secret.expose_secret());
            }
        }
        if let Some(audience) = &self.client.audience {
            form.append_pair("audience", audience);
        }
        if let Some(resource) = &self.client.resource {
            form.append_pair("resource", resource);
        }
        request.body(form.finish().into())
    }

    /// Unlike ordinary Basic authentication, OAuth2 form-encodes both halves first.
    fn basic_credentials(&self) -> String {
        let secret = self.client.secret.expose_secret();
        BASE64_STANDARD.encode(format!("{}:{}", form_encoded(&self.client.id), form_encoded(secret)))
    }

    /// Takes the secret out of the issuer's words, in each form in which it was sent.
    fn redact(&self, text: &str) -> String {
        let secret = self.client.secret.expose_secret();
        text.replace(&self.basic_credentials(), "[redacted]")
            .replace(&form_encoded(secret), "[redacted]")
            .replace(secret, "[redacted]")
    }
}

fn form_encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// Makes one request. A transient failure is an error, and any other reply is left to the caller.
pub(super) async fn exchange(
    url: &Url,
    request: http::Request<Bytes>,
    http: &dyn Http,
) -> Result<(StatusCode, Bytes), TokenFailure> {
    let reply = http.send(request).await.map_err(|error| TokenFailure::no_reply(url, error.at(url)))?;
    let (head, body) = reply.into_parts();
    let mut reply = Incoming::new(url.clone(), head, body);
    if reply.status.is_server_error() || reply.status == StatusCode::TOO_MANY_REQUESTS {
        return Err(TokenFailure::transient(url, reply.shown_status()));
    }
    let body = reply.bytes("its reply", MAX_REPLY_BYTES).await.map_err(|error| TokenFailure::no_reply(url, error))?;
    Ok((reply.status, body))
}
