//! Lets an application's own routes apply the server's checks and limits.

use a2ax_proto::{ErrorKind, ProtocolError, codec::Bounds};
use axum::body::Body;
use http::request::Parts;
use serde::de::DeserializeOwned;
use url::Url;

use crate::{Principal, Server, budget::Holder};

impl Server {
    /// Refuses a request from a page whose origin is neither the server's nor
    /// [listed](crate::Builder::allow_origin), whatever its credential.
    pub fn check_origin(&self, request: &Parts) -> Result<(), ProtocolError> {
        // Behind a proxy that changes the host, only the browser knows that the page is ours.
        let is_own = request.headers.get("sec-fetch-site").is_some_and(|site| site == "same-origin");
        if is_own || self.0.site.allows_origin(request) {
            return Ok(());
        }
        Err(ProtocolError::new(ErrorKind::PermissionDenied, "this server takes no calls from pages of that origin"))
    }

    /// Reads a JSON body within the server's limits, and an empty one as `{}`. The second value counts
    /// the body toward [`Limits::total_request_bytes`](crate::Limits) until it is dropped.
    ///
    /// All bodies that are read this way have one caller's share of that. [`Server::read_json_from`] tells them apart.
    pub async fn read_json<T: DeserializeOwned>(&self, body: Body) -> Result<(T, impl Send + use<T>), ProtocolError> {
        self.read_json_from(&Principal::anonymous(), body).await
    }

    /// Like [`Server::read_json`], within this caller's share.
    pub async fn read_json_from<T: DeserializeOwned>(
        &self,
        caller: &Principal,
        mut body: Body,
    ) -> Result<(T, impl Send + use<T>), ProtocolError> {
        let holder = Holder::Caller(caller.id.clone());
        let (bytes, reservation) = match super::body::read(&self.0, &holder, &mut body).await {
            Ok(read) => read,
            Err(refusal) => {
                super::body::discard(body, &http::HeaderMap::new());
                return Err(refusal.error);
            }
        };
        let bounds = Bounds { depth: self.0.limits.json_depth, items: self.0.limits.json_items() };
        let value = bounds.read(if bytes.is_empty() { b"{}" } else { &bytes });
        Ok((value.map_err(|error| ProtocolError::invalid_params(error.to_string()))?, reservation))
    }

    /// Lets the maker of a refused request finish sending its body, so that they see the refusal and not a reset.
    pub fn discard_body(&self, request: &Parts, body: Body) {
        super::body::discard(body, &request.headers);
    }

    /// The server's address as the maker of this request knows it, and as cards give it.
    pub fn address(&self, request: &Parts) -> Result<Url, ProtocolError> {
        self.0.site.base(request)
    }
}
