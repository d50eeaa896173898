//! Accepts connections, and keeps their number and idle time bounded.

use std::{convert::Infallible, io, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use a2ax_proto::tidy_pem;
use axum::{Router, extract::ConnectInfo};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
};
use parking_lot::Mutex;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket, TcpStream, ToSocketAddrs},
    task::AbortHandle,
    time::{Instant, sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower::Service;

use crate::{
    ConfigError,
    budget::{Budget, Reservation},
    http::{Peer, Site},
    overflow::{self, OVERFLOW_TIME, Overflow},
    slices::Sliced,
};

const BACKLOG: u32 = 4096;
/// How long an idle connection gets to close in good order.
const CLOSE_TIME: Duration = Duration::from_secs(5);
/// gRPC peers and proxies commonly treat more frequent pings as abuse.
const PING_EVERY: Duration = Duration::from_secs(30);

/// A certificate chain and its key.
#[derive(Clone)]
pub struct Tls(TlsAcceptor);

impl Tls {
    /// Reads both from PEM text.
    ///
    /// # Errors
    ///
    /// If either cannot be read, or the key is not the certificate's.
    pub fn from_pem(certificates: &[u8], key: &[u8]) -> Result<Self, ConfigError> {
        let chain = CertificateDer::pem_slice_iter(&tidy_pem(certificates)).collect::<Result<Vec<_>, _>>();
        let chain = chain.map_err(|error| ConfigError::TlsCertificate(Arc::new(error)))?;
        if chain.is_empty() {
            return Err(ConfigError::NoTlsCertificate);
        }
        let key = PrivateKeyDer::from_pem_slice(&tidy_pem(key)).map_err(|_| ConfigError::NoTlsKey)?;
        let mut config =
            rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
                .with_safe_default_protocol_versions()
                .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
                .map_err(|error| ConfigError::TlsKeyPair(Arc::new(error)))?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Self(Arc::new(config).into()))
    }
}

/// A bound port that takes HTTP/1.1 and HTTP/2, for [`Server::serve`](crate::Server::serve).
#[must_use]
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<Tls>,
    max_connections: usize,
    header_timeout: Duration,
    idle_timeout: Duration,
}

impl Listener {
    /// Binds to an address. Port 0 picks a free one.
    pub async fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        let found = tokio::net::lookup_host(address).await?.min_by_key(SocketAddr::is_ipv6);
        let address = found.ok_or(io::ErrorKind::AddrNotAvailable)?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.set_keepalive(true)?;
        socket.bind(address)?;
        let socket = socket.listen(BACKLOG)?;
        Ok(Self {
            address: socket.local_addr()?,
            socket,
            tls: None,
            max_connections: 16_384,
            header_timeout: Duration::from_secs(10),
            idle_timeout: Duration::from_secs(75),
        })
    }

    /// The address that it is bound to.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Takes only TLS connections.
    pub fn tls(self, tls: Tls) -> Self {
        Self { tls: Some(tls), ..self }
    }

    /// Connections past this many are turned away, unless they bring a probe. One address gets at most three
    /// quarters of what the others leave, unless it is a [trusted proxy](crate::Builder::trust_proxy).
    /// 16,384 by default.
    pub fn max_connections(self, max_connections: usize) -> Self {
        Self { max_connections, ..self }
    }

    /// How long a new connection has for its handshake, and then for its first request's headers.
    /// 10 seconds by default.
    pub fn header_timeout(self, header_timeout: Duration) -> Self {
        Self { header_timeout, ..self }
    }

    /// How long a connection has from one reply to the next request's headers. 75 seconds by
    /// default, which is longer than most load balancers keep theirs. A caller who stops reading a
    /// large reply for this long loses it.
    pub fn idle_timeout(self, idle_timeout: Duration) -> Self {
        Self { idle_timeout, ..self }
    }

    /// Serves until `stop`. The open connections may then finish their requests, until a little
    /// after `wind_down` is done.
    pub(crate) async fn serve(
        self,
        site: &Site,
        router: Router,
        stop: impl Future<Output = ()>,
        wind_down: impl Future<Output = ()>,
    ) {
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http1().header_read_timeout(None);
        http.http2().timer(TokioTimer::new()).keep_alive_interval(PING_EVERY).max_concurrent_streams(1024);
        // A body that waits for memory is not read. Up to 32 of those leave the connection's other requests room to flow.
        http.http2().initial_stream_window_size(512 << 10).initial_connection_window_size(16 << 20);
        let shared = Arc::new(Shared {
            http,
            router,
            header_timeout: self.header_timeout,
            idle_timeout: self.idle_timeout,
            closing: CancellationToken::new(),
            closed: CancellationToken::new(),
        });
        let connections = TaskTracker::new();
        let places = Budget::new(self.max_connections);
        let mut overflow = Overflow::default();
        let mut stop = pin!(stop);
        loop {
            let accepted = tokio::select! {
                accepted = self.socket.accept() => accepted,
                () = &mut stop => break,
            };
            match accepted {
                Ok((stream, address)) => {
                    stream.set_nodelay(true).ok();
                    let peer = Peer { address, tls: self.tls.is_some(), exposed: !self.address.ip().is_loopback() };
                    let shared = shared.clone();
                    let holder = site.holder_at(address.ip());
                    let Some(place) = places.try_reserve(&holder, 1) else {
                        overflow.admit(holder, shared.spawn_overflow(stream, self.tls.clone(), peer));
                        // Lets it be read, before a backlog of others can push it out.
                        tokio::task::yield_now().await;
                        continue;
                    };
                    shared.spawn(&connections, stream, self.tls.clone(), peer, place);
                }
                Err(error) => {
                    // Most likely there is no file descriptor left, and asking again at once would spin.
                    tracing::error!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
        drop(self);
        shared.closing.cancel();
        connections.close();
        wind_down.await;
        timeout(CLOSE_TIME, connections.wait()).await.ok();
        shared.closed.cancel();
    }
}

/// What all the connections of a listener share.
struct Shared {
    http: auto::Builder<TokioExecutor>,
    router: Router,
    header_timeout: Duration,
    idle_timeout: Duration,
    closing: CancellationToken,
    closed: CancellationToken,
}

/// What a connection has been doing.
#[derive(Default)]
struct Activity {
    open_requests: usize,
    last_reply: Option<Instant>,
}

/// Counts as an open request from its headers to the end of its reply.
struct OpenRequest(Arc<Mutex<Activity>>);

impl Drop for OpenRequest {
    fn drop(&mut self) {
        let mut activity = self.0.lock();
        activity.open_requests -= 1;
        activity.last_reply = Some(Instant::now());
    }
}

// The two functions that spawn are neither generic nor async, so hyper is compiled here, once, and not in each
// crate that serves.
impl Shared {
    fn spawn(self: Arc<Self>, all: &TaskTracker, stream: TcpStream, tls: Option<Tls>, peer: Peer, place: Reservation) {
        // Two kinds of task, so that plain connections do not carry room for TLS.
        match tls {
            None => all.spawn(self.serve(stream, peer, place)),
            Some(Tls(tls)) => all.spawn(async move {
                if let Ok(Ok(stream)) = timeout(self.header_timeout, tls.accept(stream)).await {
                    self.serve(stream, peer, place).await;
                }
            }),
        };
    }

    fn spawn_overflow(self: Arc<Self>, stream: TcpStream, tls: Option<Tls>, peer: Peer) -> AbortHandle {
        tokio::spawn(timeout(OVERFLOW_TIME, self.serve_overflow(stream, tls, peer))).abort_handle()
    }

    async fn serve_overflow(self: Arc<Self>, stream: TcpStream, tls: Option<Tls>, peer: Peer) {
        match tls {
            None => self.serve_probe(stream, peer).await,
            Some(Tls(tls)) => {
                if let Ok(stream) = tls.accept(stream).await {
                    self.serve_probe(stream, peer).await;
                }
            }
        }
    }

    /// Closes the connection after its first request, so that the client's next one may get a place.
    async fn serve_probe(&self, stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static, peer: Peer) {
        let asked = CancellationToken::new();
        let service = service_fn(|mut request: http::Request<Incoming>| {
            asked.cancel();
            request.extensions_mut().insert(peer);
            request.extensions_mut().insert(ConnectInfo(peer.address));
            let mut router = self.router.clone();
            async move {
                if overflow::is_probe(&request) {
                    return router.call(request).await;
                }
                let (head, body) = request.into_parts();
                crate::http::discard(axum::body::Body::new(body), &head.headers);
                Ok::<_, Infallible>(overflow::refusal())
            }
        });
        let mut connection = pin!(self.http.serve_connection(TokioIo::new(stream), service));
        if asked.run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            connection.await.ok();
        }
    }

    async fn serve(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        peer: Peer,
        _place: Reservation,
    ) {
        let activity = Arc::<Mutex<Activity>>::default();
        let service = service_fn(|mut request: http::Request<Incoming>| {
            activity.lock().open_requests += 1;
            let open = OpenRequest(activity.clone());
            request.extensions_mut().insert(peer);
            request.extensions_mut().insert(ConnectInfo(peer.address));
            let response = self.router.clone().call(request);
            let read_timeout = self.idle_timeout;
            async move { response.await.map(|response| response.map(|body| Sliced::new(body, read_timeout, open))) }
        });
        let mut connection = pin!(self.http.serve_connection(TokioIo::new(stream), service));
        let idle = tokio::select! {
            biased;
            _ = connection.as_mut() => return,
            () = self.closing.cancelled() => false,
            () = self.idle(&activity) => true,
        };
        if matches!(*activity.lock(), Activity { open_requests: 0, last_reply: None }) {
            return;
        }
        connection.as_mut().graceful_shutdown();
        // A request may have slipped in, and then it is answered in full.
        let is_busy = || !idle || activity.lock().open_requests > 0;
        let closing = async { while timeout(CLOSE_TIME, connection.as_mut()).await.is_err() && is_busy() {} };
        self.closed.run_until_cancelled(closing).await;
    }

    /// Resolves when the connection has been idle for too long. This one timer covers silence and slow
    /// headers (slowloris) alike, in both HTTP versions.
    async fn idle(&self, activity: &Mutex<Activity>) {
        let mut wait = self.header_timeout.min(self.idle_timeout);
        while !wait.is_zero() {
            sleep(wait).await;
            wait = match *activity.lock() {
                Activity { open_requests: 1.., .. } => self.idle_timeout,
                Activity { last_reply: Some(at), .. } => self.idle_timeout.saturating_sub(at.elapsed()),
                Activity { last_reply: None, .. } => Duration::ZERO,
            };
        }
    }
}
