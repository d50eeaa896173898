//! Who makes a request to the hub's own routes, and what they may do there.

use std::sync::Arc;

use a2ax_proto::{ErrorKind, ProtocolError};
use a2ax_server::{Principal, VerifiedCaller};
use http::request::Parts;

use crate::Hub;

/// The verified maker of a request to the hub's own routes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HubUser {
    /// Who they are, and which agents they may use.
    pub caller: Arc<Principal>,
    /// Whether they are an operator.
    pub operator: bool,
    /// Whether they may read the metrics.
    pub monitor: bool,
    /// What [`Server::call`](a2ax_server::Server::call) needs to call an agent for this request.
    pub verified: VerifiedCaller,
}

impl HubUser {
    /// Whether they may use this agent, under any tenant.
    pub fn may_use(&self, agent: &str) -> bool {
        self.caller.agents.as_ref().is_none_or(|names| names.iter().any(|name| name == agent))
    }

    /// Refuses all but an operator of every tenant. The named `log` tells of all callers, and its
    /// entries have no tenant to filter by.
    pub(crate) fn require_oversight(&self, log: &str) -> Result<(), ProtocolError> {
        let why = match (self.operator, &self.caller.tenants) {
            (true, None) => return Ok(()),
            (true, Some(_)) => format!("only an operator of all tenants may read {log}"),
            (false, _) => format!("only an operator may read {log}"),
        };
        Err(ProtocolError::new(ErrorKind::PermissionDenied, why))
    }

    /// Refuses a user whom the hub cannot tell from strangers.
    pub(crate) fn require_own_identity(&self) -> Result<(), ProtocolError> {
        if self.verified.is_shared() {
            let why = "this hub does not tell its callers apart, so it lists nothing of theirs; give it credentials";
            return Err(ProtocolError::new(ErrorKind::PermissionDenied, why));
        }
        Ok(())
    }
}

impl Hub {
    /// Checks a request as the agents' routes do, and says what its maker may do.
    ///
    /// # Errors
    ///
    /// The error that the request should be refused with.
    pub async fn identify(&self, request: &Parts) -> Result<HubUser, ProtocolError> {
        Ok(self.user(self.server().identify(request).await?))
    }

    /// What a caller may do. An identity that strangers share never has a role.
    pub fn user(&self, verified: VerifiedCaller) -> HubUser {
        let caller = verified.principal().clone();
        if verified.is_shared() {
            return HubUser { caller, operator: false, monitor: false, verified };
        }
        let roster = self.roster();
        let operator = (roster.access.is_operator)(&caller);
        let monitor = operator || (roster.access.is_monitor)(&caller);
        HubUser { caller, operator, monitor, verified }
    }
}
