//! Who makes a request, for the server's routes and for an application's own.

use std::sync::Arc;

use a2ax_proto::ProtocolError;
use http::request::Parts;
use url::Url;

use crate::{Principal, Server, server::Core};

/// The verified maker of a request.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Visitor {
    /// Who they are.
    pub caller: Arc<Principal>,
    /// Whether strangers share that identity, as they do on a server without authentication that
    /// other machines can call. Nothing of theirs should then be listed.
    pub shared: bool,
}

pub(super) async fn identify(core: &Core, request: &Parts) -> Result<Visitor, ProtocolError> {
    let auth = core.auth();
    let shared = auth.is_anonymous() && core.site.guard_open_server(request)?;
    let caller = auth.verify(&request.headers).await?;
    core.quotas.request(&core.limits, &caller)?;
    Ok(Visitor { caller, shared })
}

impl Server {
    /// Checks a request as the server's own routes do: its credential, its caller's rate and,
    /// without authentication, its host and origin.
    pub async fn identify(&self, request: &Parts) -> Result<Visitor, ProtocolError> {
        identify(&self.0, request).await
    }

    /// The server's address as the maker of this request knows it, and as cards give it.
    pub fn address(&self, request: &Parts) -> Result<Url, ProtocolError> {
        self.0.site.base(request)
    }
}
