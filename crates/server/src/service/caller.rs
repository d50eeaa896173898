//! Who makes a request. This file is the only place that makes a [`VerifiedCaller`], and no call
//! reaches an agent without one, so no way in can skip the rate limit or lose the shared flag.

use std::sync::{Arc, Weak};

use a2ax_proto::ProtocolError;
use a2ax_store::Scope;
use http::request::Parts;

use crate::{Auth, Principal, Server, server::Core};

/// The maker of one request, which has been counted toward their rate limit.
#[derive(Clone, Debug)]
pub struct VerifiedCaller {
    principal: Arc<Principal>,
    is_shared: bool,
    /// Who really makes the request, if it is in another's name.
    delegate: Option<Arc<Principal>>,
    /// The credentials that the request was checked against, if it was.
    accepted_by: Weak<Auth>,
}

impl VerifiedCaller {
    /// Who they are.
    pub fn principal(&self) -> &Arc<Principal> {
        &self.principal
    }

    /// Whether strangers share that identity, as they do on a server without authentication that
    /// other machines can call. Nothing of theirs should then be listed.
    pub fn is_shared(&self) -> bool {
        self.is_shared
    }

    /// The same request, made in another caller's name, as when an operator cancels their task. Check
    /// first that this caller may do that. The audit and the task still name the one who made it.
    #[must_use]
    pub fn on_behalf_of(self, principal: Principal) -> Self {
        let delegate = Some(self.delegate.unwrap_or(self.principal));
        Self {
            is_shared: principal.is_anonymous(),
            principal: Arc::new(principal),
            delegate,
            accepted_by: self.accepted_by,
        }
    }

    /// The same request, as made by one of this caller's own users, for a caller who is trusted to name them. The
    /// user is a caller of their own, `chat:CALLER/USER`, who may use what this one may. No credential gives that id.
    #[must_use]
    pub fn for_user(self, user: &str) -> Self {
        Self { principal: Arc::new(self.principal.user(user)), ..self }
    }

    /// Who makes the request, in whoever's name.
    pub(crate) fn actor(&self) -> &Arc<Principal> {
        self.delegate.as_ref().unwrap_or(&self.principal)
    }

    pub(crate) fn accepted_by(&self) -> &Weak<Auth> {
        &self.accepted_by
    }

    /// Authenticates an HTTP request and counts it. This needs only the headers, so that a refused
    /// request's body is never buffered.
    pub(crate) async fn of_request(core: &Core, request: &Parts) -> Result<Self, ProtocolError> {
        let auth = core.auth();
        let mut is_shared = false;
        if auth.is_anonymous() {
            core.site.guard_open_server(request)?;
            is_shared = core.site.is_reachable_from_elsewhere(request);
        }
        let principal = auth.verify(&request.headers).await?;
        Self { principal, is_shared, delegate: None, accepted_by: Arc::downgrade(&auth) }.counted(core)
    }

    /// The owner of a task that a host decides about. The owner made no request, so none is counted.
    pub(super) fn owner_of(scope: &Scope) -> Self {
        Self::vouched_for(Arc::new(Principal::new(scope.caller.clone())))
    }

    fn vouched_for(principal: Arc<Principal>) -> Self {
        Self { is_shared: principal.is_anonymous(), principal, delegate: None, accepted_by: Weak::new() }
    }

    fn counted(self, core: &Core) -> Result<Self, ProtocolError> {
        core.quotas.count_request(&core.limits, &self.principal)?;
        Ok(self)
    }
}

impl Server {
    /// Checks a request as the server's own routes do: its credential, its caller's rate and,
    /// without authentication, its host and origin.
    ///
    /// # Errors
    ///
    /// The error that the request should be refused with.
    pub async fn identify(&self, request: &Parts) -> Result<VerifiedCaller, ProtocolError> {
        VerifiedCaller::of_request(&self.0, request).await
    }

    /// Counts one request of a caller whom you have verified yourself. [`Principal::anonymous`] is
    /// taken to be [shared](VerifiedCaller::is_shared), since nothing shows who is behind it.
    ///
    /// # Errors
    ///
    /// A rate limit error if the caller is over [`Limits::requests_per_second`](crate::Limits).
    pub fn vouch_for(&self, principal: impl Into<Arc<Principal>>) -> Result<VerifiedCaller, ProtocolError> {
        VerifiedCaller::vouched_for(principal.into()).counted(&self.0)
    }
}
