//! The real network, through `reqwest`.

use std::{fmt, sync::OnceLock, time::Duration};

use a2ax_proto::tidy_pem;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body_util::BodyExt;
use reqwest::{Certificate, Identity};

use super::{Body, Http, SendError};
use crate::Error;

/// Node and uvicorn close an idle connection after five seconds. A send that crossed with the
/// close would have an unknown outcome.
const IDLE_CONNECTION: Duration = Duration::from_secs(4);

/// Whom to trust, and which certificate to show. The default trusts the system's roots.
#[derive(Clone, Default)]
pub struct Tls {
    roots: Vec<Certificate>,
    identity: Option<Identity>,
    unchecked: bool,
}

impl Tls {
    /// Also trusts the authorities in this PEM text.
    pub fn trust(mut self, pem: &[u8]) -> Result<Self, Error> {
        let roots = Certificate::from_pem_bundle(&tidy_pem(pem)).ok().filter(|roots| !roots.is_empty());
        self.roots.extend(roots.ok_or_else(|| Error::Setting("the CA file holds no PEM certificate in UTF-8".into()))?);
        Ok(self)
    }

    /// Shows a client certificate. The chain and the key may be the same PEM text.
    pub fn identity(self, chain: &[u8], key: &[u8]) -> Result<Self, Error> {
        let pem = if chain == key { tidy_pem(key) } else { tidy_pem(&[chain, key].join(&b'\n')) };
        let invalid = |_| {
            Error::Setting("a client certificate needs a PEM certificate and an unencrypted PEM key, in UTF-8".into())
        };
        Ok(Self { identity: Some(Identity::from_pem(&pem).map_err(invalid)?), ..self })
    }

    /// Accepts any certificate, so that anyone on the path can read and change the traffic.
    pub fn unchecked(self) -> Self {
        Self { unchecked: true, ..self }
    }

    pub(crate) fn has_identity(&self) -> bool {
        self.identity.is_some()
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls")
            .field("roots", &self.roots.len())
            .field("unchecked", &self.unchecked)
            .finish_non_exhaustive()
    }
}

/// Marks a request to a host that the client certificate is not for.
#[derive(Clone)]
pub(super) struct WithoutCertificate;

pub(crate) struct Network {
    tls: Tls,
    proxied: bool,
    connect_timeout: Duration,
    /// By TLS, gRPC and client certificate. Made on first use: loading the system's roots takes
    /// longer than a whole local call, and fails in a container that has none.
    pools: [[[OnceLock<reqwest::Client>; 2]; 2]; 2],
}

impl Network {
    pub fn new(tls: Tls, proxied: bool, connect_timeout: Duration) -> Self {
        Self { tls, proxied, connect_timeout, pools: Default::default() }
    }

    fn pool(&self, request: &http::Request<Bytes>) -> reqwest::Result<&reqwest::Client> {
        let (secure, grpc) = (request.uri().scheme_str() == Some("https"), request.version() == http::Version::HTTP_2);
        let identity =
            self.tls.identity.as_ref().filter(|_| request.extensions().get::<WithoutCertificate>().is_none());
        let slot = &self.pools[usize::from(secure)][usize::from(grpc)][usize::from(identity.is_some())];
        if let Some(pool) = slot.get() {
            return Ok(pool);
        }
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("a2ax/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(self.connect_timeout)
            .pool_idle_timeout(IDLE_CONNECTION)
            .tls_danger_accept_invalid_certs(self.tls.unchecked);
        let roots = self.tls.roots.iter().cloned();
        builder = if secure { builder.tls_certs_merge(roots) } else { builder.tls_certs_only(roots) };
        if let Some(identity) = identity {
            builder = builder.identity(identity.clone());
        }
        if grpc {
            builder = builder.http2_prior_knowledge();
        }
        // A proxy tunnels TLS, but would read plaintext HTTP/2 as a broken request.
        if !self.proxied || (grpc && !secure) {
            builder = builder.no_proxy();
        }
        let pool = builder.build()?;
        Ok(slot.get_or_init(|| pool))
    }
}

impl Http for Network {
    fn send(&self, request: http::Request<Bytes>) -> BoxFuture<'_, Result<http::Response<Body>, SendError>> {
        // The URL may hold an API key.
        let boxed = |error: reqwest::Error| error.without_url().into();
        Box::pin(async move {
            let ready = self.pool(&request).and_then(|pool| Ok((pool, request.try_into()?)));
            let (pool, request) = ready.map_err(|error| SendError::NotSent(boxed(error)))?;
            match pool.execute(request).await {
                Ok(reply) => {
                    Ok(http::Response::from(reply).map(|body: reqwest::Body| body.map_err(boxed).boxed_unsync()))
                }
                Err(error) if error.is_connect() => Err(SendError::NotSent(boxed(error))),
                Err(error) => Err(SendError::Interrupted(boxed(error))),
            }
        })
    }
}
