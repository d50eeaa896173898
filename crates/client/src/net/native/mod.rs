//! The real network, through reqwest and rustls. Nothing outside this module names either.

mod proxy;
mod tls;
mod tls_failure;
mod verifier;

use std::{collections::HashMap, env, error::Error, io, iter, sync::Mutex, time::Duration};

use a2ax_tls::CertificateRefusal;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::StatusCode;
use http_body_util::BodyExt;
use proxy::{Proxies, Proxy};
pub use tls::Tls;
pub use tls_failure::TlsFailure;

use super::{Body, BoxError, ForwardedBy, Http, ProxyFailure, SendError, WithoutCertificate, WithoutProxy};
use crate::lock;

/// Node and uvicorn close an idle connection after five seconds. A send that crossed with the
/// close would have an unknown outcome.
const IDLE_CONNECTION: Duration = Duration::from_secs(4);
const WANTS_A_PASSWORD: &str = "the proxy wants a valid user:password@ in its URL";

pub(crate) struct Network {
    tls: Tls,
    proxies: Proxies,
    connect_timeout: Duration,
    pools: Mutex<HashMap<PoolKey, reqwest::Client>>,
}

/// Requests that agree in these may share a connection.
#[derive(PartialEq, Eq, Hash)]
struct PoolKey {
    is_grpc: bool,
    shows_identity: bool,
    proxy: Option<Proxy>,
}

impl Network {
    pub fn new(tls: Tls, proxied: bool, connect_timeout: Duration) -> Self {
        let proxies = if proxied { Proxies::read(|name| env::var(name).ok()) } else { Proxies::default() };
        Self { tls, proxies, connect_timeout, pools: Mutex::default() }
    }

    fn pool(&self, key: PoolKey) -> Result<reqwest::Client, BoxError> {
        let mut pools = lock(&self.pools);
        if let Some(pool) = pools.get(&key) {
            return Ok(pool.clone());
        }
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("a2ax/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(self.connect_timeout)
            .pool_idle_timeout(IDLE_CONNECTION)
            // Replies that nobody reads for a while must not use up the flow control of the others on their connection.
            .http2_initial_stream_window_size(1 << 20)
            .http2_initial_connection_window_size(1 << 30)
            .no_proxy();
        if let Some(proxy) = &key.proxy {
            builder = builder.proxy(reqwest::Proxy::all(proxy.url.clone()).map_err(without_url)?);
        }
        let mut tls = self.tls.config(key.shows_identity)?;
        tls.alpn_protocols.push(b"h2".into());
        if key.is_grpc {
            builder = builder.http2_prior_knowledge();
        } else {
            tls.alpn_protocols.push(b"http/1.1".into());
        }
        let pool = builder.tls_backend_preconfigured(tls).build()?;
        pools.insert(key, pool.clone());
        Ok(pool)
    }

    async fn execute(&self, request: http::Request<Bytes>) -> Result<http::Response<Body>, SendError> {
        let is_grpc = request.version() == http::Version::HTTP_2;
        let shows_identity = self.tls.has_identity() && request.extensions().get::<WithoutCertificate>().is_none();
        let proxy = self.proxies.choose(request.uri(), is_grpc).map_err(|error| SendError::NotSent(error.into()))?;
        let proxy = proxy.filter(|_| request.extensions().get::<WithoutProxy>().is_none());
        let forwarder = proxy.filter(|proxy| proxy.forwards(request.uri()));
        let pool = self.pool(PoolKey { is_grpc, shows_identity, proxy: proxy.cloned() }).map_err(SendError::NotSent)?;
        let request = request.try_into().map_err(|error| SendError::NotSent(without_url(error)))?;

        let reply = match pool.execute(request).await {
            Ok(reply) => http::Response::from(reply),
            Err(error) if error.is_connect() => return Err(SendError::NotSent(connect_failure(error, proxy))),
            Err(error) => return Err(SendError::Interrupted(without_url(error))),
        };
        let mut reply = reply.map(|body: reqwest::Body| body.map_err(without_url).boxed_unsync());
        if let Some(proxy) = forwarder {
            if reply.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
                let source = WANTS_A_PASSWORD.into();
                let failure = ProxyFailure { proxy: proxy.to_string(), is_down: false, source };
                return Err(SendError::NotSent(failure.into()));
            }
            reply.extensions_mut().insert(ForwardedBy(proxy.to_string()));
        }
        Ok(reply)
    }
}

impl Http for Network {
    fn send(&self, request: http::Request<Bytes>) -> BoxFuture<'_, Result<http::Response<Body>, SendError>> {
        Box::pin(self.execute(request))
    }
}

/// Drops the URL from an error, because it may hold an API key.
fn without_url(error: reqwest::Error) -> BoxError {
    error.without_url().into()
}

/// Tells a failure of the proxy from one of the server behind it.
fn connect_failure(error: reqwest::Error, proxy: Option<&Proxy>) -> BoxError {
    let tls_error = causes(&error).find_map(|cause| cause.downcast_ref::<rustls::Error>());
    let is_tls = tls_error.is_some();
    let refusal = tls_error.and_then(CertificateRefusal::inside).cloned();
    // reqwest counts any failure of a SOCKS handshake as one to reach the proxy, and hyper-util 0.1
    // keeps the type private that tells them apart. So only its text can.
    let says = |words: &str| causes(&error).any(|cause| cause.to_string().contains(words));
    let is_socks_down = says("create underlying connection");
    // It says this also when it offered no password, and the proxy wants one.
    let lacks_password = says("not support user/pass") && proxy.is_some_and(|proxy| proxy.url.username().is_empty());
    let is_down = error.proxy_url().is_some() && (is_socks_down || !proxy.is_some_and(Proxy::is_socks));

    let source = match refusal {
        Some(refusal) => refusal.into(),
        None if lacks_password => WANTS_A_PASSWORD.into(),
        None => without_url(error),
    };
    match proxy {
        // A TLS handshake that fails inside the tunnel is the server's failure, not the proxy's.
        Some(proxy) if is_down || !is_tls => ProxyFailure { proxy: proxy.to_string(), is_down, source }.into(),
        _ => source,
    }
}

/// An error and all beneath it. `io::Error::source` would pass over the error that it wraps.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => error.source(),
    })
}
