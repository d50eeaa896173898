//! Opens a connection: straight to the server or through its proxy, and then TLS if the address asks for it.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures_util::future::BoxFuture;
use http::{HeaderMap, Uri, header};
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::{
    Connected, Connection, HttpConnector,
    proxy::{SocksV4, SocksV5, Tunnel},
};
use rustls::ClientConfig;
use tower::{Service, ServiceExt, service_fn};

use super::{
    USER_AGENT,
    proxy::{Proxy, port_of},
};
use crate::{net::BoxError, rt};

/// A peer that has vanished is noticed after this long, and three more probes as far apart.
const KEEPALIVE: Duration = Duration::from_secs(15);

/// Clones are cheap, since hyper makes one for each request.
#[derive(Clone)]
pub(super) struct Connector(Arc<Settings>);

struct Settings {
    tcp: HttpConnector,
    tls: Arc<ClientConfig>,
    proxy: Option<ProxyRoute>,
    timeout: Duration,
}

/// A proxy, with the TLS settings for the connection to the proxy itself.
pub(super) struct ProxyRoute {
    pub proxy: Proxy,
    pub tls: Arc<ClientConfig>,
}

impl Connector {
    /// `timeout` covers all steps of a connection together.
    pub fn new(tls: ClientConfig, proxy: Option<ProxyRoute>, timeout: Duration) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        // It is shared among a host's addresses, so that a dead one leaves time for the next.
        tcp.set_connect_timeout(Some(timeout));
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_keepalive_interval(Some(KEEPALIVE));
        tcp.set_keepalive_retries(Some(3));
        #[cfg(target_os = "linux")]
        tcp.set_tcp_user_timeout(Some(KEEPALIVE * 2));
        Self(Arc::new(Settings { tcp, tls: Arc::new(tls), proxy, timeout }))
    }

    /// The way to `server`, without the server's TLS.
    async fn open(self, server: Uri) -> Result<Link, BoxError> {
        let tcp = self.0.tcp.clone();
        let Some(ProxyRoute { proxy, tls }) = &self.0.proxy else {
            return Ok(Link::to_server(tcp.oneshot(server).await?));
        };
        let address = proxy.address()?;
        if proxy.is_socks() {
            return through_socks(proxy, address, tcp, server).await;
        }
        let to_proxy = HttpsConnector::from((tcp, tls.clone()));
        if proxy.forwards(&server) {
            return Ok(Link { stream: Box::new(to_proxy.oneshot(address).await?), ends_at_proxy: true });
        }
        let mut headers = HeaderMap::from_iter([(header::USER_AGENT, USER_AGENT)]);
        headers.extend(proxy.authorization().map(|value| (header::PROXY_AUTHORIZATION, value)));
        Ok(Link::to_server(Tunnel::new(address, to_proxy).with_headers(headers).oneshot(server).await?))
    }
}

async fn through_socks(proxy: &Proxy, address: Uri, tcp: HttpConnector, mut server: Uri) -> Result<Link, BoxError> {
    let scheme = proxy.url.scheme();
    let is_version_4 = scheme.starts_with("socks4");
    // With the other two schemes, the proxy looks the name up.
    if matches!(scheme, "socks4" | "socks5") {
        let host = server.host().unwrap_or_default();
        let mut found = tokio::net::lookup_host(format!("{host}:{}", port_of(&server))).await?;
        let usable = found.find(|found| found.is_ipv4() || !is_version_4);
        server = format!("http://{}", usable.ok_or("SOCKS4 cannot reach an IPv6 address")?).parse()?;
    }
    if is_version_4 {
        return Ok(Link::to_server(SocksV4::new(address, tcp).oneshot(server).await?));
    }
    let mut socks = SocksV5::new(address, tcp);
    if let Some((user, password)) = proxy.credentials() {
        socks = socks.with_auth(user, password);
    }
    Ok(Link::to_server(socks.oneshot(server).await?))
}

impl Service<Uri> for Connector {
    type Response = MaybeHttpsStream<Link>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, server: Uri) -> Self::Future {
        let connector = self.clone();
        let open = service_fn(move |server| connector.clone().open(server));
        let connecting = HttpsConnector::from((open, self.0.tls.clone())).call(server);
        let connecting = rt::timeout(self.0.timeout, connecting);
        Box::pin(async { connecting.await.map_err(|_| io::Error::from(io::ErrorKind::TimedOut))? })
    }
}

trait Stream: Read + Write + Send + Unpin + 'static {}

impl<T: Read + Write + Send + Unpin + 'static> Stream for T {}

/// A connection by any of the ways.
pub(super) struct Link {
    stream: Box<dyn Stream>,
    /// Whether a proxy reads the requests, which must then name their whole URL.
    ends_at_proxy: bool,
}

impl Link {
    fn to_server(stream: impl Stream) -> Self {
        Self { stream: Box::new(stream), ends_at_proxy: false }
    }
}

impl Connection for Link {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.ends_at_proxy)
    }
}

impl Read for Link {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, into: ReadBufCursor<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, into)
    }
}

impl Write for Link {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
