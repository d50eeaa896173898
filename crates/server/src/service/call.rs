//! Everything about a call except its request: who asks which agent, and under which limits.

use std::sync::Arc;

use a2ax_proto::{DEDUPE_EXTENSION, ErrorKind, ProtocolError, Version};
use a2ax_store::{IdempotencyKey, Scope};
use http::HeaderMap;
use tracing::Span;

use super::VerifiedCaller;
use crate::{
    Limits, Reader,
    agents::{HostedAgent, no_such_agent},
    budget::{Holder, Reservation},
    calls::check,
    host::HostDecision,
    server::Core,
};

/// The only headers that reach an agent.
const TRACE_HEADERS: [&str; 3] = ["traceparent", "tracestate", "baggage"];

/// Who calls which agent, as a [`Layer`](super::Layer) sees it.
pub struct Call {
    pub(crate) core: Arc<Core>,
    pub(crate) hosted: Arc<HostedAgent>,
    pub(crate) caller: VerifiedCaller,
    pub(crate) scope: Scope,
    pub(crate) version: Version,
    /// The extensions that the caller asked for and the agent has.
    pub(crate) extensions: Vec<String>,
    pub(crate) trace_headers: HeaderMap,
    /// Its span in a distributed trace, which is disabled if there is none.
    pub(crate) span: Span,
    /// Set if a host makes this call to decide an approval.
    pub(crate) decision: Option<Box<HostDecision>>,
    /// Takes the place of the key that is made from the message.
    pub(crate) idempotency_key: Option<IdempotencyKey>,
    /// Whether the client is Agno's, which cannot read an ordinary reply.
    pub(crate) is_from_agno: bool,
    /// The request body's part of the memory budget, held until the message is stored.
    pub(crate) body_memory: Reservation,
    /// Reads for the call, and holds the memory of its reply.
    pub(crate) reader: Reader,
}

impl Call {
    /// Who calls.
    pub fn caller(&self) -> &VerifiedCaller {
        &self.caller
    }

    /// The name under which the agent is served.
    pub fn agent(&self) -> &str {
        &self.scope.agent
    }

    /// The tenant that the call is for.
    pub fn tenant(&self) -> Option<&str> {
        self.scope.tenant()
    }

    /// The limits that apply to the call.
    pub fn limits(&self) -> &Limits {
        &self.core.limits
    }

    /// The request's `traceparent`, `tracestate` and `baggage`.
    pub fn trace_headers(&self) -> &HeaderMap {
        &self.trace_headers
    }

    /// Finds the agent and tenant, and checks that the caller may use them.
    pub(crate) fn new(
        core: &Arc<Core>,
        caller: VerifiedCaller,
        holder: Holder,
        agent: Option<&str>,
        tenant: Option<&str>,
        version: Version,
    ) -> Result<Self, ProtocolError> {
        let (hosted, tenant) = core.agents.resolve(agent, tenant)?;
        check::id("tenant", tenant)?;
        if !caller.principal().may_use(&hosted.name, tenant) {
            return Err(ProtocolError::new(ErrorKind::PermissionDenied, "you may not use this agent or tenant"));
        }
        let tenant = tenant.map(Arc::from).unwrap_or_default();
        let scope = Scope::new(hosted.name.clone(), tenant, caller.principal().id.clone());
        Ok(Self::in_scope(core, hosted, caller, holder, scope, version))
    }

    /// A call in the name of a stored task's owner. The tenant is not checked, so that a task can be
    /// ended after its agent has dropped the tenant.
    pub(crate) fn for_decision(core: &Arc<Core>, scope: &Scope, decision: HostDecision) -> Result<Self, ProtocolError> {
        let hosted = core.agents.get(&scope.agent).ok_or_else(no_such_agent)?;
        let holder = Holder::Caller(scope.caller.clone());
        let call = Self::in_scope(core, hosted, VerifiedCaller::owner_of(scope), holder, scope.clone(), Version::V1_0);
        Ok(Self { decision: Some(Box::new(decision)), ..call })
    }

    fn in_scope(
        core: &Arc<Core>,
        hosted: Arc<HostedAgent>,
        caller: VerifiedCaller,
        holder: Holder,
        scope: Scope,
        version: Version,
    ) -> Self {
        Self {
            core: core.clone(),
            reader: core.reader(holder),
            hosted,
            caller,
            scope,
            version,
            extensions: Vec::new(),
            trace_headers: HeaderMap::new(),
            span: Span::none(),
            decision: None,
            idempotency_key: None,
            is_from_agno: false,
            body_memory: Reservation::default(),
        }
    }

    /// Activates those of the requested extensions that the agent or the server has.
    pub(crate) fn activate_extensions<'a>(&mut self, requested: impl Iterator<Item = &'a str>) {
        for uri in requested {
            let is_dedupe = uri == DEDUPE_EXTENSION && self.core.dedupe_window.is_some() && !self.caller.is_shared();
            let is_known = is_dedupe || self.hosted.card.has_extension(uri);
            if is_known && !self.extensions.iter().any(|active| active == uri) {
                self.extensions.push(uri.to_owned());
            }
        }
    }

    pub(crate) fn copy_trace_headers(&mut self, headers: &HeaderMap) {
        for (name, value) in headers {
            if TRACE_HEADERS.contains(&name.as_str()) {
                self.trace_headers.append(name.clone(), value.clone());
            }
        }
    }
}
