//! The record of one call that a client made to a [`Harness`](crate::Harness).

use a2ax_proto::{
    Request,
    codec::{self, Codec, DEFAULT_MAX_DEPTH, grpc, jsonrpc, rest::Route},
};
use bytes::{Bytes, BytesMut};
use http::HeaderMap;

/// One request for an operation, as the agent's end of the network saw it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// What it asked.
    pub request: Request,
    /// The tenant that it named.
    pub tenant: Option<String>,
    /// Its binding and version.
    pub codec: Codec,
    /// Its headers, credentials included.
    pub headers: HeaderMap,
    /// False if a fault kept it from the server.
    pub delivered: bool,
}

impl Call {
    /// Decodes an HTTP request whose `path` is relative to the agent's URL. Returns `None` if it is
    /// not an A2A operation, such as a request for the card.
    pub(crate) fn read(http: &http::Request<Bytes>, path: &str) -> Option<Self> {
        let body = http.body();
        let (codec, codec::Call { tenant, request }) = if let Some(operation) = grpc::operation_at(path) {
            let frame = grpc::take_frame(&mut BytesMut::from(&**body), usize::MAX).ok()??;
            (Codec::Grpc, grpc::decode_request(operation, &frame).ok()?)
        } else if let Some(route) = Route::find(http.method(), path) {
            let query = http.uri().query().unwrap_or_default();
            (Codec::Rest(route.version), route.decode_request(query, body, DEFAULT_MAX_DEPTH).ok()?)
        } else {
            let (version, call) = jsonrpc::decode_request(body, DEFAULT_MAX_DEPTH).call.ok()?;
            (Codec::JsonRpc(version), call)
        };
        Some(Self { request, tenant, codec, headers: http.headers().clone(), delivered: true })
    }
}
