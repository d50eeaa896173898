//! An agent's card as this server serves it.

use a2ax_proto::{
    AgentCard, AgentExtension, AgentInterface, Binding, DEDUPE_EXTENSION, GRPC_EXTENSION, Json, ProtocolError, Version,
};
use aws_lc_rs::digest::{Context, SHA256};
use axum::{body::Body, response::Response};
use http::{HeaderMap, HeaderValue, StatusCode, header, request::Parts};
use url::Url;

use crate::{agents::HostedAgent, server::Core};

/// Where a card was asked for.
pub(super) struct CardLocation<'a> {
    pub base: Url,
    /// The agent's name, unless it was asked for at the root.
    pub agent: Option<&'a str>,
    pub tenant: Option<&'a str>,
    /// Whether the callers there are strangers who share one identity.
    pub is_shared: bool,
}

impl<'a> CardLocation<'a> {
    pub fn of(
        core: &Core,
        request: &Parts,
        agent: Option<&'a str>,
        tenant: Option<&'a str>,
    ) -> Result<Self, ProtocolError> {
        let is_shared = core.auth().is_anonymous() && core.site.is_reachable_from_elsewhere(request);
        Ok(Self { base: core.site.base(request)?, agent, tenant, is_shared })
    }

    /// gRPC's paths are fixed, and its one way to name an agent is the tenant.
    fn has_grpc(&self) -> bool {
        cfg!(feature = "grpc") && self.base.path() == "/" && (self.agent.is_none() || self.tenant.is_none())
    }

    fn grpc_tenant(&self, core: &Core) -> Option<&str> {
        match self.agent {
            Some(name) => core.agents.grpc_selector(name),
            None => self.tenant,
        }
    }
}

/// Sets the addresses, capabilities and security, whatever the agent wrote there.
fn complete(core: &Core, card: &mut AgentCard, location: &CardLocation<'_>) {
    card.supported_interfaces = interfaces(core, location);
    card.signatures.clear();
    core.auth().describe(card);
    card.capabilities.streaming = true;
    card.capabilities.push_notifications = true;
    card.capabilities
        .extensions
        .retain(|extension| extension.uri != DEDUPE_EXTENSION && extension.uri != GRPC_EXTENSION);
    // A stranger's first message is not deduplicated, and a client that believed otherwise would run it twice.
    let dedupe_window = if location.is_shared { None } else { core.dedupe_window };
    card.capabilities.extensions.extend(dedupe_window.map(|window| AgentExtension {
        uri: DEDUPE_EXTENSION.into(),
        description: Some("A repeated message gets the first one's outcome, so every send is safe to retry.".into()),
        params: [("windowSeconds", serde_json::Value::from(window.as_secs()))].into_iter().collect(),
        ..AgentExtension::default()
    }));
    if location.has_grpc() && !core.site.lists_grpc {
        card.capabilities.extensions.push(AgentExtension::unlisted_grpc(location.grpc_tenant(core)));
    }
    for modes in [&mut card.default_input_modes, &mut card.default_output_modes] {
        if modes.is_empty() {
            modes.extend(["text/plain".into(), "*/*".into()]);
        }
    }
}

/// 1.0 comes first, since some clients take the first interface of a binding whatever its version.
fn interfaces(core: &Core, location: &CardLocation<'_>) -> Vec<AgentInterface> {
    let CardLocation { base, agent, tenant, .. } = location;
    let root = base.as_str().trim_end_matches('/');
    let url = agent.map_or_else(|| root.to_owned(), |name| format!("{root}/agents/{name}"));
    let interface = |url: &str, binding, version, tenant: Option<&str>| AgentInterface {
        tenant: tenant.map(str::to_owned),
        ..AgentInterface::new(url, binding, version)
    };
    let json = |version| [Binding::JsonRpc, Binding::Rest].map(|binding| interface(&url, binding, version, *tenant));
    let mut all = Vec::from(json(Version::V1_0));
    if core.site.lists_grpc && location.has_grpc() {
        let host = base.host_str().unwrap_or_default();
        let port = base.port_or_known_default().unwrap_or_default();
        all.push(interface(&format!("{host}:{port}"), Binding::Grpc, Version::V1_0, location.grpc_tenant(core)));
    }
    if tenant.is_none() {
        all.extend(json(Version::V0_3));
    }
    all
}

/// What those get who may not read an agent's card. A refusal would not do, since most clients ask for
/// the card without their credential.
pub(super) fn bare(hosted: &HostedAgent) -> AgentCard {
    crate::card(&*hosted.name, "Ask for this card with a credential to see what the agent does")
}

/// Completes and signs the card that answers `GetExtendedAgentCard`. Each version writes a card its own way.
pub(super) fn extended(core: &Core, card: &mut AgentCard, location: &CardLocation<'_>, version: Version) {
    complete(core, card, location);
    let Some(signer) = &core.site.card_signer else { return };
    let unsigned =
        if version == Version::V0_3 { card.to_json_for_all_versions() } else { Json::new(card).unwrap_or_default() };
    card.signatures = signer.signatures(&unsigned, &location.base);
}

/// Completes the card and serves it, with the headers for caching.
pub(super) fn well_known(
    core: &Core,
    hosted: &HostedAgent,
    mut card: AgentCard,
    location: &CardLocation<'_>,
    request: &HeaderMap,
) -> Response {
    complete(core, &mut card, location);
    let mut body = card.to_json_for_all_versions();
    let mut hash = Context::new(&SHA256);
    hash.update(body.as_str().as_bytes());
    let mut weakness = "";
    if let Some(signer) = &core.site.card_signer {
        // Replicas make different signatures with the same keys, so the tag is of the keys, and is weak.
        hash.update(signer.keys.jwks().to_string().as_bytes());
        weakness = "W/";
        card.signatures = signer.signatures(&body, &location.base);
        body = card.to_json_for_all_versions();
    }
    let tag =
        format!("\"{:x}\"", u128::from_be_bytes(hash.finish().as_ref().first_chunk().copied().unwrap_or_default()));
    let known = request.get(header::IF_NONE_MATCH).and_then(|known| known.to_str().ok()).unwrap_or_default();
    let unchanged =
        known.split(',').map(|known| known.trim().trim_start_matches("W/")).any(|known| known == tag || known == "*");

    let mut response = Response::new(if unchanged { Body::empty() } else { body.to_string().into() });
    *response.status_mut() = if unchanged { StatusCode::NOT_MODIFIED } else { StatusCode::OK };
    let headers = [
        (header::CONTENT_TYPE, "application/json".to_owned()),
        (
            header::CACHE_CONTROL,
            if hosted.options.private_card { "private, no-cache" } else { "max-age=60" }.to_owned(),
        ),
        (header::LAST_MODIFIED, httpdate::fmt_http_date(hosted.added_at)),
        (header::ETAG, format!("{weakness}{tag}")),
    ];
    let headers = headers.into_iter().filter_map(|(name, value)| Some((name, HeaderValue::try_from(value).ok()?)));
    response.headers_mut().extend(headers);
    response
}
