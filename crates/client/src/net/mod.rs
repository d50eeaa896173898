//! HTTP beneath the bindings: the network, a way to replace it, and a tap on it.

mod certificate;
mod incoming;
mod link;
mod network;
mod proxy;
mod tap;
mod tls;
mod verifier;

use bytes::Bytes;
use futures_util::future::BoxFuture;
pub(crate) use incoming::Incoming;
pub use link::check_steering;
pub(crate) use link::{Link, Outgoing, scrub_with};
pub(crate) use network::Network;
pub(crate) use tap::Tap;
pub use tap::{Exchange, Phase};
pub use tls::Tls;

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
#[derive(Debug)]
pub enum SendError {
    /// No byte of the request left this machine.
    NotSent(BoxError),
    /// The request may have arrived.
    Interrupted(BoxError),
}

impl SendError {
    pub(crate) fn at(self, url: &url::Url) -> Error {
        let address = address::shown(url);
        match self {
            Self::NotSent(cause) => match cause.downcast_ref::<proxy::ProxyFailure>() {
                Some(failure) => Error::Unreachable { address: failure.place(&address), cause: cause.into() },
                None => Error::Unreachable { address, cause: cause.into() },
            },
            Self::Interrupted(cause) => Error::Interrupted { address, cause: cause.into() },
        }
    }
}
