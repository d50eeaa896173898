//! HTTP beneath the bindings: the network, a way to replace it, and a tap on it.

mod authed_http;
mod incoming;
mod meter;
#[cfg(not(target_family = "wasm"))]
mod native;
mod pulse;
mod tap;
mod vouch;

pub use authed_http::check_steering;
pub(crate) use authed_http::{AuthedHttp, Outgoing, redact_with};
use bytes::Bytes;
use futures_util::future::BoxFuture;
pub(crate) use incoming::Incoming;
pub(crate) use meter::Meter;
pub use meter::ReplyMeter;
#[cfg(not(target_family = "wasm"))]
pub(crate) use native::Network;
#[cfg(not(target_family = "wasm"))]
pub use native::{Tls, TlsFailure};
pub(crate) use pulse::Pulse;
pub(crate) use tap::Tap;
pub use tap::{Exchange, Phase};
pub use vouch::Voucher;

use crate::{Error, address};

/// Any error.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A reply's body as it arrives.
pub type Body = http_body_util::combinators::UnsyncBoxBody<Bytes, BoxError>;

/// Sends one HTTP request. The default uses the network; another can call a server in the same
/// process, or inject faults. It must not follow redirects. gRPC requests are marked HTTP/2.
pub trait Http: Send + Sync {
    /// Resolves once the reply's headers are in.
    fn send(&self, request: http::Request<Bytes>) -> BoxFuture<'_, Result<http::Response<Body>, SendError>>;
}

/// Why a request got no reply. Whether a send is retried depends on which it is.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// No byte of the request left this machine.
    #[error("the request was not sent")]
    NotSent(#[source] BoxError),
    /// The request may have arrived.
    #[error("the request was interrupted")]
    Interrupted(#[source] BoxError),
    /// A browser withheld the reply, as CORS makes it do. The request may have arrived.
    #[error("the request was blocked")]
    Blocked(#[source] BoxError),
}

/// A request got no further than its proxy.
#[derive(Debug, thiserror::Error)]
#[error("{proxy} failed")]
struct ProxyFailure {
    proxy: String,
    /// Whether the proxy itself is out of reach. Otherwise it could not or would not go on.
    is_down: bool,
    source: BoxError,
}

impl ProxyFailure {
    /// What could not be reached, on the way to `address`.
    fn place(&self, address: &str) -> String {
        if self.is_down { self.proxy.clone() } else { format!("{address} through {}", self.proxy) }
    }
}

/// It names the variable but not its value, which may hold a password.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the proxy in {0} is not an http, https, socks4, socks4a, socks5 or socks5h URL")]
struct InvalidProxy(&'static str);

/// Whether this cause of a request that was not sent lies with its proxy.
pub(crate) fn is_proxy_failure(cause: &(dyn std::error::Error + 'static)) -> bool {
    cause.is::<ProxyFailure>() || cause.is::<InvalidProxy>()
}

/// Marks a reply that a proxy has passed on in plain HTTP, and so may have written itself.
#[derive(Clone)]
struct ForwardedBy(String);

/// Marks a request to a host that the client certificate is not for.
#[derive(Clone)]
pub(crate) struct WithoutCertificate;

/// Marks a request that must not pass a proxy.
#[derive(Clone)]
pub(crate) struct WithoutProxy;

/// What the wire tap calls a request for the keys that cards are verified with.
pub(crate) const KEYS_REQUEST: &str = "GetCardKeys";

impl SendError {
    /// The error of a call whose request went to `url`.
    pub(crate) fn at(self, url: &url::Url) -> Error {
        let address = address::shown(url);
        match self {
            Self::NotSent(cause) => match cause.downcast_ref::<ProxyFailure>() {
                Some(failure) => Error::Unreachable { address: failure.place(&address), cause: cause.into() },
                None => Error::Unreachable { address, cause: cause.into() },
            },
            Self::Interrupted(cause) => Error::Interrupted { address, cause: cause.into() },
            Self::Blocked(cause) => Error::Blocked { address, cause: cause.into() },
        }
    }
}
