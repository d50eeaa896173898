//! The connections that come past the limit. Each gets a moment for a probe, and any other request is refused.

use std::{collections::VecDeque, time::Duration};

use a2ax_proto::{ErrorKind, ProtocolError, Version, codec::rest};
use axum::response::{IntoResponse, Response};
use http::{Method, Request, StatusCode, header};
use tokio::task::AbortHandle;

use crate::budget::Holder;

/// How long such a connection may live.
pub(crate) const OVERFLOW_TIME: Duration = Duration::from_secs(5);
const MOST: usize = 256;
const MOST_OF_ONE_HOLDER: usize = 64;
const PROBES: [&str; 3] = ["/healthz", "/livez", "/readyz"];
const GRPC_PROBE: &str = "/grpc.health.v1.Health/Check";

/// The oldest first.
#[derive(Default)]
pub(crate) struct Overflow(VecDeque<(Holder, AbortHandle)>);

impl Overflow {
    /// A new connection always gets in, and an old one is closed for it. So silent ones cannot keep a probe out.
    pub fn admit(&mut self, holder: Holder, connection: AbortHandle) {
        self.0.retain(|(_, connection)| !connection.is_finished());
        let is_own = |(other, _): &(Holder, AbortHandle)| *other == holder;
        let evicted = if self.0.iter().filter(|entry| is_own(entry)).count() >= MOST_OF_ONE_HOLDER {
            self.0.iter().position(is_own)
        } else {
            (self.0.len() >= MOST).then_some(0)
        };
        if let Some((_, oldest)) = evicted.and_then(|index| self.0.remove(index)) {
            oldest.abort();
        }
        self.0.push_back((holder, connection));
    }
}

/// The router may be mounted below a path, so only the path's end counts.
pub(crate) fn is_probe<B>(request: &Request<B>) -> bool {
    let path = request.uri().path();
    match *request.method() {
        Method::GET | Method::HEAD => PROBES.iter().any(|probe| path.ends_with(probe)),
        _ => path == GRPC_PROBE,
    }
}

pub(crate) fn refusal() -> Response {
    let why = "this server has reached its limit of connections, or your address its share; try again shortly";
    let error = ProtocolError::new(ErrorKind::Unavailable, why).with_nothing_ran();
    let mut body = Vec::new();
    rest::encode_error(Version::V1_0, StatusCode::SERVICE_UNAVAILABLE, &error, &mut body);
    let headers = [(header::CONTENT_TYPE, "application/json"), (header::RETRY_AFTER, "1")];
    (StatusCode::SERVICE_UNAVAILABLE, headers, body).into_response()
}
