//! A credential that is worked out for each request, such as a person's token or a signature.

use std::{
    collections::VecDeque,
    fmt,
    sync::{Arc, Mutex},
};

use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderValue, Method};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::{Error, lock, net::Http};

/// A reply may quote a secret that has been replaced since its request left.
const SECRETS_REDACTED: usize = 16;

/// Works out a request's `Authorization` header. It is asked last, and only for a host that the credentials may go to.
pub trait Authorizer: Send + Sync {
    /// The headers to set. Values that are [marked sensitive](HeaderValue::set_sensitive) are redacted from errors.
    fn authorize<'a>(&'a self, request: Unauthorized<'a>) -> BoxFuture<'a, Result<HeaderMap, Error>>;

    /// Whether it has a credential at the moment. Without any, a client may call whichever host the card names.
    fn has_credential(&self) -> bool {
        true
    }

    /// Notes that the agent answered 401 to this `Authorization` header, and says whether to try once more.
    fn refused(&self, _authorization: &HeaderValue) -> bool {
        false
    }
}

impl fmt::Debug for dyn Authorizer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Authorizer")
    }
}

/// A request as it will be sent, but for what an [`Authorizer`] adds.
#[non_exhaustive]
pub struct Unauthorized<'a> {
    /// Its method.
    pub method: &'a Method,
    /// Where it goes.
    pub url: &'a Url,
    /// Its headers.
    pub headers: &'a HeaderMap,
    /// Its whole body.
    pub body: &'a [u8],
    /// The network, with the agent's TLS settings and proxies, for asking an issuer.
    pub http: &'a Arc<dyn Http>,
}

/// The secrets that an authorizer gave last, the oldest first.
#[derive(Default)]
pub(super) struct RecentSecrets(Mutex<VecDeque<SecretString>>);

impl RecentSecrets {
    pub fn note(&self, headers: &HeaderMap) {
        let mut recent = lock(&self.0);
        for value in headers.values().filter(|value| value.is_sensitive()) {
            let value = String::from_utf8_lossy(value.as_bytes());
            let secret = value.strip_prefix("Bearer ").unwrap_or(&value);
            recent.retain(|known| known.expose_secret() != secret);
            if recent.len() == SECRETS_REDACTED {
                recent.pop_front();
            }
            recent.push_back(secret.into());
        }
    }

    pub fn all(&self) -> Vec<SecretString> {
        lock(&self.0).iter().cloned().collect()
    }
}
