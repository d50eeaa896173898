//! The requests to an issuer of tokens. They go over HTTPS, follow no redirect, and are bounded in time and size.

use std::{sync::Arc, time::Duration};

use a2ax_proto::Fields;
use url::Url;

use crate::{ConfigError, config_error::quoted, http::is_loopback, outgoing_client};

const REPLY_TIME: Duration = Duration::from_secs(5);
/// An issuer may have spent a refresh token by the time that it answers, so giving up early ends a sign-in.
const TOKEN_REPLY_TIME: Duration = Duration::from_secs(20);
const MAX_REPLY_BYTES: usize = 1 << 20;

/// Calls one OpenID Connect issuer. Clones share their connections.
#[derive(Clone, Debug)]
pub struct IssuerClient {
    issuer: String,
    http: reqwest::Client,
}

/// Why an issuer gave no usable reply. A URL in it has no user or query.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct IssuerError(#[from] pub(super) Failure);

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error(transparent)]
    Insecure(#[from] ConfigError),
    #[error("{url}")]
    Request { url: String, source: reqwest::Error },
    #[error("{url} answered HTTP {status}")]
    Status { url: String, status: http::StatusCode },
    #[error("{url} is over {MAX_REPLY_BYTES} bytes long")]
    TooLarge { url: String },
    #[error("{url} is not a JSON object")]
    NotJson { url: String, source: serde_json::Error },
    #[error("it names no {0}")]
    NoEndpoint(&'static str),
    #[error("it lists no keys")]
    NoKeys,
}

impl IssuerError {
    /// All that is known, for a log.
    pub fn with_causes(&self) -> String {
        crate::with_causes(self)
    }
}

impl IssuerClient {
    pub(super) fn new(issuer: &str) -> Result<Self, ConfigError> {
        let http = outgoing_client().timeout(REPLY_TIME).build();
        Ok(Self { issuer: issuer.to_owned(), http: http.map_err(|error| ConfigError::HttpClient(Arc::new(error)))? })
    }

    /// The issuer's OpenID configuration.
    pub async fn configuration(&self) -> Result<Fields, IssuerError> {
        self.get(&configuration_url(&self.issuer)).await
    }

    /// The address that a configuration gives under this name, such as `token_endpoint`.
    ///
    /// # Errors
    ///
    /// If it gives none, or one on another machine without TLS.
    pub fn endpoint(configuration: &Fields, name: &'static str) -> Result<Url, IssuerError> {
        let address: String = configuration.parse(name).ok_or(Failure::NoEndpoint(name))?;
        Ok(secure_url(&address).map_err(Failure::from)?)
    }

    /// Makes one request about tokens. A reply of any status is `Ok`.
    pub async fn send(&self, request: http::Request<Vec<u8>>) -> Result<http::Response<Vec<u8>>, IssuerError> {
        let (head, body) = request.into_parts();
        let address = secure_url(&head.uri.to_string()).map_err(Failure::from)?;
        let request = self.http.request(head.method, address.clone()).headers(head.headers).body(body);
        Ok(exchange(request.timeout(TOKEN_REPLY_TIME), &address).await?)
    }

    pub(super) async fn get(&self, url: &str) -> Result<Fields, IssuerError> {
        let address = secure_url(url).map_err(Failure::from)?;
        let reply = exchange(self.http.get(address.clone()), &address).await?;
        let url = shown(&address);
        if !reply.status().is_success() {
            return Err(Failure::Status { url, status: reply.status() }.into());
        }
        Ok(serde_json::from_slice(reply.body()).map_err(|source| Failure::NotJson { url, source })?)
    }
}

async fn exchange(request: reqwest::RequestBuilder, address: &Url) -> Result<http::Response<Vec<u8>>, Failure> {
    let failed = |error: reqwest::Error| Failure::Request { url: shown(address), source: error.without_url() };
    let mut reply = request.send().await.map_err(failed)?;
    let mut whole = http::Response::new(Vec::new());
    *whole.status_mut() = reply.status();
    while let Some(bytes) = reply.chunk().await.map_err(failed)? {
        whole.body_mut().extend(bytes);
        if whole.body().len() > MAX_REPLY_BYTES {
            return Err(Failure::TooLarge { url: shown(address) });
        }
    }
    Ok(whole)
}

/// Leaves out the user and the query, which may be secrets.
fn shown(address: &Url) -> String {
    format!("{}{}", address.origin().ascii_serialization(), address.path())
}

pub(super) fn configuration_url(issuer: &str) -> String {
    format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'))
}

pub(super) fn secure_url(address: &str) -> Result<Url, ConfigError> {
    let is_secure =
        |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && url.host_str().is_some_and(is_loopback));
    Url::parse(address).ok().filter(is_secure).ok_or_else(|| ConfigError::InsecureIssuer(quoted(address)))
}
