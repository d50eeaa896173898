//! The real network, through hyper and rustls. Nothing outside this module names either.

mod connector;
mod proxy;
mod tls;
mod tls_failure;
mod verifier;

use std::{
    env,
    error::Error,
    io, iter,
    sync::{Arc, Mutex},
    time::Duration,
};

use a2ax_tls::CertificateRefusal;
use bytes::Bytes;
use connector::{Connector, ProxyRoute};
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper_util::{
    client::legacy::{self, connect::capture_connection},
    rt::{TokioExecutor, TokioTimer},
};
use proxy::{Proxies, Proxy};
pub use tls::Tls;
pub use tls_failure::TlsFailure;
use tower::Service;
use tower_http::decompression::Decompression;

use super::{Body, BoxError, ForwardedBy, Http, ProxyFailure, SendError, WithoutCertificate, WithoutProxy};
use crate::lock;

/// Node and uvicorn close an idle connection after five seconds. A send that crossed with the
/// close would have an unknown outcome.
const IDLE_CONNECTION: Duration = Duration::from_secs(4);
const USER_AGENT: HeaderValue = HeaderValue::from_static(concat!("a2ax/", env!("CARGO_PKG_VERSION")));
const REPEATS_IF_TURNED_AWAY: usize = 2;
const WANTS_A_PASSWORD: &str = "the proxy wants a valid user:password@ in its URL";

pub(crate) struct Network {
    tls: Tls,
    proxies: Proxies,
    connect_timeout: Duration,
    /// There are a handful at most.
    pools: Mutex<Vec<Arc<Pool>>>,
}

/// The connections for requests that agree in the first three fields.
struct Pool {
    is_grpc: bool,
    shows_identity: bool,
    proxy: Option<Proxy>,
    client: legacy::Client<Connector, Full<Bytes>>,
}

impl Network {
    pub fn new(tls: Tls, proxied: bool, connect_timeout: Duration) -> Self {
        let proxies = if proxied { Proxies::read(|name| env::var(name).ok()) } else { Proxies::default() };
        Self { tls, proxies, connect_timeout, pools: Mutex::default() }
    }

    fn pool(&self, is_grpc: bool, shows_identity: bool, proxy: Option<&Proxy>) -> Result<Arc<Pool>, rustls::Error> {
        let mut pools = lock(&self.pools);
        let suits = |pool: &&Arc<Pool>| {
            pool.is_grpc == is_grpc && pool.shows_identity == shows_identity && pool.proxy.as_ref() == proxy
        };
        if let Some(pool) = pools.iter().find(suits) {
            return Ok(pool.clone());
        }
        let mut tls = self.tls.config(shows_identity)?;
        tls.alpn_protocols.push(b"h2".into());
        if !is_grpc {
            tls.alpn_protocols.push(b"http/1.1".into());
        }
        let route = match proxy {
            // The client certificate is for the agent alone.
            Some(proxy) => Some(ProxyRoute { proxy: proxy.clone(), tls: Arc::new(self.tls.config(false)?) }),
            None => None,
        };
        let client = legacy::Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_CONNECTION)
            .http2_only(is_grpc)
            // Replies that nobody reads for a while must not use up the flow control of the others on their connection.
            .http2_initial_stream_window_size(1 << 20)
            .http2_initial_connection_window_size(1 << 30)
            .build(Connector::new(tls, route, self.connect_timeout));
        Ok(pools.push_mut(Arc::new(Pool { is_grpc, shows_identity, proxy: proxy.cloned(), client })).clone())
    }

    async fn execute(&self, mut request: http::Request<Bytes>) -> Result<http::Response<Body>, SendError> {
        let is_grpc = request.version() == http::Version::HTTP_2;
        let shows_identity = self.tls.has_identity() && request.extensions().get::<WithoutCertificate>().is_none();
        let mut proxy =
            self.proxies.choose(request.uri(), is_grpc).map_err(|error| SendError::NotSent(error.into()))?;
        if request.extensions().get::<WithoutProxy>().is_some() {
            proxy = None;
        }
        let forwarder = proxy.filter(|proxy| proxy.forwards(request.uri()));
        let pool = self.pool(is_grpc, shows_identity, proxy).map_err(|error| SendError::NotSent(error.into()))?;

        let headers = request.headers_mut();
        headers.entry(header::USER_AGENT).or_insert(USER_AGENT);
        headers.entry(header::ACCEPT).or_insert(HeaderValue::from_static("*/*"));
        if let Some(authorization) = forwarder.and_then(Proxy::authorization) {
            headers.entry(header::PROXY_AUTHORIZATION).or_insert(authorization);
        }
        let connection_to_proxy = forwarder.map(|_| capture_connection(&mut request));
        let mut reply = match pool.send(request).await {
            Ok(reply) => reply,
            Err(error) if error.is_connect() => {
                return Err(SendError::NotSent(connect_failure(error, proxy, forwarder.is_some())));
            }
            Err(error) if was_turned_away(&error) => return Err(SendError::NotSent(error.into())),
            Err(error) => return Err(SendError::Interrupted(error.into())),
        };
        if let Some(connection) = connection_to_proxy
            && closes_unannounced(reply.headers())
            && let Some(connection) = &*connection.connection_metadata()
        {
            connection.poison();
        }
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

impl Pool {
    /// A server that recycles its HTTP/2 connections turns away the requests that cross with that, so those are repeated at once.
    async fn send(&self, request: http::Request<Bytes>) -> Result<http::Response<Body>, legacy::Error> {
        let may_be_http2 = self.is_grpc || request.uri().scheme_str() == Some("https");
        let repeats = if may_be_http2 { REPEATS_IF_TURNED_AWAY } else { 0 };
        for _ in 0..repeats {
            match self.send_once(request.clone()).await {
                Err(error) if was_turned_away(&error) => {}
                result => return result,
            }
        }
        self.send_once(request).await
    }

    async fn send_once(&self, request: http::Request<Bytes>) -> Result<http::Response<Body>, legacy::Error> {
        let sending = Decompression::new(&self.client).call(request.map(Full::new));
        Ok(sending.await?.map(BodyExt::boxed_unsync))
    }
}

impl Http for Network {
    fn send(&self, request: http::Request<Bytes>) -> BoxFuture<'_, Result<http::Response<Body>, SendError>> {
        Box::pin(self.execute(request))
    }
}

/// tinyproxy 1.11 closes each connection after one reply, and does not say so. A send on it would have an unknown outcome.
fn closes_unannounced(reply: &HeaderMap) -> bool {
    reply.get_all(header::VIA).iter().any(|via| via.to_str().is_ok_and(|via| via.contains("tinyproxy")))
}

/// Whether an HTTP/2 server has said that it did not begin on the request (RFC 9113, section 8.7).
fn was_turned_away(error: &legacy::Error) -> bool {
    let Some(error) = causes(error).find_map(|cause| cause.downcast_ref::<h2::Error>()) else { return false };
    let is_closing = error.is_go_away() && error.reason() == Some(h2::Reason::NO_ERROR);
    let is_refused = error.is_reset() && error.reason() == Some(h2::Reason::REFUSED_STREAM);
    error.is_remote() && (is_closing || is_refused)
}

/// Tells a failure of the proxy from one of the server behind it.
fn connect_failure(error: legacy::Error, proxy: Option<&Proxy>, ends_at_proxy: bool) -> BoxError {
    let tls_error = causes(&error).find_map(|cause| cause.downcast_ref::<rustls::Error>());
    let is_tls = tls_error.is_some();
    let refusal = tls_error.and_then(CertificateRefusal::inside).cloned();
    // hyper-util 0.1 keeps the types of a tunnel's and a SOCKS handshake's errors private, so only their text can tell.
    let says = |words: &str| causes(&error).any(|cause| cause.to_string().contains(words));
    let is_down = ends_at_proxy || says("create underlying connection");
    // It says this also when it offered no password, and the proxy wants one.
    let lacks_password = says("not support user/pass") && proxy.is_some_and(|proxy| proxy.url.username().is_empty());

    let source = match refusal {
        Some(refusal) => refusal.into(),
        None if lacks_password => WANTS_A_PASSWORD.into(),
        None => error.into(),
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
