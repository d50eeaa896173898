//! The hub's own routes: the catalogue, the inbox, the metrics and the probes.

mod ai_catalog;
mod client;

use std::{collections::BTreeMap, str::FromStr};

use a2ax_proto::{AgentSkill, ErrorKind, Json, Message, Part, ProtocolError, Role, Version, approval::Decision, codec};
use a2ax_server::{Reader, host::caller_token};
use axum::{
    Router,
    body::Body,
    extract::{FromRequestParts, Path, Query, Request, State},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
    routing::{get, post},
};
pub use client::HubClient;
use http::{Uri, header, request::Parts};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::{Hub, HubUser, Member, app, sign_in};

const DEFAULT_PAGE_SIZE: usize = 50;

/// An agent in the catalogue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Listing {
    /// Its name in the hub.
    pub name: String,
    /// Where the hub serves it, with the last slash that the JavaScript SDKs need to find its card.
    pub url: String,
    /// The name in its card.
    pub title: String,
    /// What it is for.
    pub description: String,
    /// What it can do.
    pub skills: Vec<AgentSkill>,
    /// False if it did not answer the hub's last request, or none of its workers is up.
    pub reachable: bool,
}

#[derive(Serialize, Deserialize)]
struct Catalogue {
    agents: Vec<Listing>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Approve {
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    parts: Vec<Part>,
    /// Changed arguments, by the id of their call.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    arguments: BTreeMap<String, Json>,
}

impl Approve {
    fn into_decision(self) -> Result<Decision, ProtocolError> {
        let Self { text, parts, arguments } = self;
        if text.is_none() && parts.is_empty() {
            return Ok(Decision::Approve { arguments });
        }
        if !arguments.is_empty() {
            return Err(ProtocolError::invalid_params(
                "give either arguments, to approve, or text or parts, to answer",
            ));
        }
        Ok(Decision::Allow(Message::new(Role::User, text.map(Part::text).into_iter().chain(parts))))
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Deny {
    reason: String,
}

/// An error as a response, in the shape that A2A 1.0 has for HTTP+JSON.
#[derive(Debug)]
pub struct ApiError(pub ProtocolError);

impl From<ProtocolError> for ApiError {
    fn from(error: ProtocolError) -> Self {
        Self(error)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = self.0.kind.http_status();
        let mut body = Vec::new();
        codec::rest::encode_error(Version::V1_0, status, &self.0, &mut body);
        let mut response = (status, [(header::CONTENT_TYPE, "application/json")], body).into_response();
        response.headers_mut().extend(self.0.kind.http_header());
        response
    }
}

impl FromRequestParts<Hub> for HubUser {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, hub: &Hub) -> Result<Self, ApiError> {
        hub.server().check_origin(request)?;
        Ok(hub.identify(request).await?)
    }
}

impl Hub {
    /// The agents that this user may use, by name, with their addresses below `base`.
    pub fn catalogue(&self, user: &HubUser, base: &str) -> Vec<Listing> {
        let usable = self.server().agents().cards().into_iter().filter(|(name, _)| user.may_use(name));
        let roster = self.roster();
        let listings = usable.map(|(name, card)| Listing {
            url: format!("{}/agents/{name}/", base.trim_end_matches('/')),
            reachable: roster.members.get(&*name).is_none_or(Member::is_reachable),
            name,
            title: card.name,
            description: card.description,
            skills: card
                .skills
                .into_iter()
                .map(|skill| AgentSkill { security_requirements: Vec::new(), ..skill })
                .collect(),
        });
        listings.collect()
    }
}

pub(crate) fn router(hub: &Hub, others: Router) -> Router {
    let own = Router::new()
        .merge(ai_catalog::routes())
        .route("/api/agents", get(catalogue))
        .route("/api/approvals", get(approvals))
        .route("/api/approvals/{id}/approve", post(approve))
        .route("/api/approvals/{id}/deny", post(deny))
        .route("/api/audit", get(audit))
        .route("/metrics", get(metrics))
        .route(caller_token::KEYS_PATH, get(identity_keys))
        .merge(sign_in::routes())
        .route("/livez", get("ok\n"))
        .route("/readyz", get(readiness))
        .merge(crate::chat::routes())
        .merge(app::routes());
    let all = hub.server().router_with(own.with_state(hub.clone()).merge(others));
    // One layer, since each costs every request several allocations.
    all.layer(from_fn_with_state(hub.clone(), observe))
}

/// Counts and logs each request. The log has no query and no header, since either may hold a credential.
async fn observe(State(hub): State<Hub>, request: Request, next: Next) -> Response {
    let method = request.method().clone();
    let uri = request.uri().clone();
    let started = Instant::now();
    let response = if app::is_browser_at_root(&request) {
        app::redirect(State(hub.clone()), request.into_parts().0).await.into_response()
    } else {
        next.run(request).await
    };
    let took = started.elapsed();
    let path = uri.path();
    let named = path.strip_prefix("/agents/").and_then(|rest| rest.split('/').next());
    let agent = named.filter(|name| hub.roster().members.contains_key(*name)).unwrap_or_default();
    hub.0.metrics.count_request(agent, response.status(), took);
    let status = response.status().as_u16();
    let ms = took.as_millis();
    match status {
        401 | 403 | 413 | 429 | 500.. => {
            tracing::info!(%method, path = format!("{path:.200}"), status, ms, "request refused")
        }
        _ => tracing::debug!(%method, path = format!("{path:.200}"), status, ms, "request"),
    }
    response
}

async fn catalogue(State(hub): State<Hub>, user: HubUser, request: Parts) -> Result<Response, ApiError> {
    json(&Catalogue { agents: hub.catalogue(&user, hub.server().address(&request)?.as_str()) })
}

async fn approvals(State(hub): State<Hub>, user: HubUser, uri: Uri) -> Result<Response, ApiError> {
    let page = PageQuery::of(&uri)?;
    large_json(&hub.server().reader(&user.caller.id), &hub.inbox(user).list(page.token(), page.size()?).await?)
}

async fn approve(
    State(hub): State<Hub>,
    user: HubUser,
    Path(id): Path<String>,
    body: Body,
) -> Result<Response, ApiError> {
    let (approve, _reservation): (Approve, _) = hub.server().read_json_from(&user.caller, body).await?;
    large_json(&hub.server().reader(&user.caller.id), &hub.inbox(user).decide(&id, approve.into_decision()?).await?)
}

async fn deny(State(hub): State<Hub>, user: HubUser, Path(id): Path<String>, body: Body) -> Result<Response, ApiError> {
    let (Deny { reason }, _reservation) = hub.server().read_json_from(&user.caller, body).await?;
    large_json(&hub.server().reader(&user.caller.id), &hub.inbox(user).deny(&id, &reason).await?)
}

async fn audit(State(hub): State<Hub>, user: HubUser, uri: Uri) -> Result<Response, ApiError> {
    let page = PageQuery::of(&uri)?;
    json(&hub.inbox(user).audit(page.before()?, page.size()?).await?)
}

async fn metrics(State(hub): State<Hub>, user: HubUser) -> Result<Response, ApiError> {
    if !user.monitor {
        let why = "the metrics are for operators, and for callers who are set to read them";
        return Err(ProtocolError::new(ErrorKind::PermissionDenied, why).into());
    }
    let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(header::CONTENT_TYPE, format)], hub.metrics_text().await).into_response())
}

async fn identity_keys(State(hub): State<Hub>) -> Result<Response, ApiError> {
    match &hub.roster().identity_keys {
        Some(keys) => Ok(keys.jwks_response()),
        None => Err(ProtocolError::new(ErrorKind::MethodNotFound, "this hub has no identity key").into()),
    }
}

async fn readiness(State(hub): State<Hub>) -> Response {
    hub.server().readiness().await.map(|()| "ok\n").into_response()
}

/// The query of a list. An empty value counts as none, and so does a size of zero, as in A2A's own lists.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageQuery {
    page_size: String,
    page_token: String,
    before: String,
}

impl PageQuery {
    /// Not an extractor, because axum's own rejection is not in A2A's shape for errors.
    fn of(uri: &Uri) -> Result<Self, ProtocolError> {
        let Query(query) =
            Query::try_from_uri(uri).map_err(|error| ProtocolError::invalid_params(error.body_text()))?;
        Ok(query)
    }

    fn size(&self) -> Result<usize, ProtocolError> {
        Ok(number("pageSize", &self.page_size)?.filter(|size| *size > 0).unwrap_or(DEFAULT_PAGE_SIZE))
    }

    fn token(&self) -> Option<&str> {
        if self.page_token.is_empty() { None } else { Some(&self.page_token) }
    }

    fn before(&self) -> Result<Option<u64>, ProtocolError> {
        number("before", &self.before)
    }
}

fn number<T: FromStr>(name: &str, value: &str) -> Result<Option<T>, ProtocolError> {
    if value.is_empty() {
        return Ok(None);
    }
    value.parse().map(Some).map_err(|_| ProtocolError::invalid_params(format!("{name} must be a whole number")))
}

pub(crate) fn json(value: &impl Serialize) -> Result<Response, ApiError> {
    Ok(json_response(encode(value)?.into()))
}

/// For a reply that may be as large as a task, which counts toward the server's memory while it is sent.
pub(crate) fn large_json(reader: &Reader, value: &impl Serialize) -> Result<Response, ApiError> {
    Ok(json_response(reader.hand_over(encode(value)?)))
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>, ProtocolError> {
    serde_json::to_vec(value).map_err(|error| ProtocolError::new(ErrorKind::Internal, error.to_string()))
}

fn json_response(body: a2ax_proto::Bytes) -> Response {
    ([(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")], body).into_response()
}
