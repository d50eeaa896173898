//! The HTTP bindings. Each request is authenticated, decoded and given to the server's one service, and
//! only its codec differs.

mod body;
mod card;
mod card_signer;
mod coalesce;
#[cfg(feature = "grpc")]
mod grpc;
mod own_routes;
mod paths;
mod reply;
mod resource;
mod site;
mod target;

use std::{convert::Infallible, sync::Arc, time::Duration};

use a2ax_proto::{ErrorKind, ProtocolError, Reply, Version};
use axum::{
    Router,
    body::Body,
    extract::Request,
    middleware::from_fn_with_state,
    response::{IntoResponse, Response},
    routing::any_service,
};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header, request::Parts};
use http_body::Body as _;

pub(crate) use body::discard;
pub(crate) use card_signer::CardSigner;
pub(crate) use site::{Peer, Site, is_loopback};
use tower::layer::layer_fn;
use tower_http::cors::{AllowHeaders, CorsLayer};

use self::{
    card::CardLocation,
    reply::Responder,
    target::{Endpoint, Target},
};
use crate::{Call, VerifiedCaller, auth::revocation, calls, server::Core, service};

const EXTENSIONS: HeaderName = HeaderName::from_static("a2a-extensions");
const EXTENSIONS_03: HeaderName = HeaderName::from_static("x-a2a-extensions");

/// An error, with its HTTP status if that is not the usual one.
struct Refusal {
    error: ProtocolError,
    status: Option<StatusCode>,
}

impl Refusal {
    fn with(status: StatusCode, kind: ErrorKind, why: impl Into<String>) -> Self {
        Self { error: ProtocolError::new(kind, why), status: Some(status) }
    }
}

impl From<ProtocolError> for Refusal {
    fn from(error: ProtocolError) -> Self {
        Self { error, status: None }
    }
}

pub(crate) fn router(core: Arc<Core>, routes: Router) -> Router {
    let origins = core.site.origins.clone();
    let mut router = routes.layer(from_fn_with_state(core.clone(), resource::complete_challenge));
    let service = tower::service_fn(move |request| handle(core.clone(), request));
    for path in paths::all() {
        router = router.route(&path, any_service(service.clone()));
    }
    // A layer in place of axum's own 404 answers all other paths, and gives way to an application's fallback.
    let router = router.merge(Router::new().layer(layer_fn(move |_not_found| service.clone())));
    if origins.is_empty() {
        return router;
    }
    router.layer(
        CorsLayer::new()
            .allow_origin(origins)
            .allow_methods([Method::GET, Method::POST, Method::DELETE])
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers([EXTENSIONS, EXTENSIONS_03, header::RETRY_AFTER, header::WWW_AUTHENTICATE, header::ETAG])
            .max_age(Duration::from_secs(600)),
    )
}

async fn handle(core: Arc<Core>, request: Request) -> Result<Response, Infallible> {
    let (request, mut body) = request.into_parts();
    let (agent, target) = Target::of(&request);
    let mut responder = target.responder(&request);
    let result = match target {
        Target::Operation(endpoint) => operation(&core, &request, &mut body, agent, endpoint, &mut responder).await,
        Target::Card(tenant) => well_known_card(&core, &request, agent, tenant.as_deref()).await,
        Target::ResourceMetadata(path) => resource::metadata(&core, &request, &path),
        Target::CardKeys => card_keys(&core),
        Target::Liveness => Ok("ok\n".into_response()),
        Target::Readiness => Ok(Box::pin(core.readiness()).await.map(|()| "ok\n").into_response()),
        #[cfg(feature = "grpc")]
        Target::GrpcHealth => grpc::health_check(&core, &request, &mut body, &responder).await,
        Target::Unknown => Err(Refusal::with(
            StatusCode::NOT_FOUND,
            ErrorKind::MethodNotFound,
            "no such method or path; an agent's card is at .well-known/agent-card.json",
        )),
    };
    let mut response = result.unwrap_or_else(|refusal| {
        tracing::debug!(reason = refusal.error.kind.reason(), "refused a request");
        body::discard(body, &request.headers);
        let mut response = responder.refuse(&refusal);
        if resource::has_bare_challenge(&response)
            && let Some(challenge) = resource::challenge(&core, &request)
        {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
        }
        response
    });
    // Over HTTP/2, nothing else would leave the body out.
    if request.method == Method::HEAD {
        let length = std::mem::take(response.body_mut()).size_hint().exact();
        response.headers_mut().extend(length.map(|length| (header::CONTENT_LENGTH, length.into())));
    }
    Ok(response)
}

fn card_keys(core: &Core) -> Result<Response, Refusal> {
    let unsigned = || Refusal::with(StatusCode::NOT_FOUND, ErrorKind::MethodNotFound, "this server signs no cards");
    Ok(core.site.card_signer.as_ref().ok_or_else(unsigned)?.keys.jwks_response())
}

async fn well_known_card(
    core: &Core,
    request: &Parts,
    agent: Option<&str>,
    tenant: Option<&str>,
) -> Result<Response, Refusal> {
    if core.auth().is_anonymous() {
        core.site.guard_open_server(request)?;
    }
    let found = core.agents.resolve(agent, tenant);
    let (hosted, own_tenant) = found.map_err(|error| Refusal { error, status: Some(StatusCode::NOT_FOUND) })?;
    let may_read = !hosted.options.private_card
        || core.auth().verify(&request.headers).await.is_ok_and(|caller| caller.may_use(&hosted.name, own_tenant));
    let location = CardLocation::of(core, request, agent, tenant)?;
    let card = if may_read { hosted.card.clone() } else { card::bare(&hosted) };
    Ok(card::well_known(core, &hosted, card, &location, &request.headers))
}

async fn operation(
    core: &Arc<Core>,
    request: &Parts,
    body: &mut Body,
    agent: Option<&str>,
    endpoint: Endpoint,
    responder: &mut Responder,
) -> Result<Response, Refusal> {
    let caller = VerifiedCaller::of_request(core, request).await?;
    endpoint.check_format(request, responder, body)?;
    let holder = core.site.holder_of(caller.principal(), request);
    let (bytes, reservation) = body::read(core, &holder, body).await?;
    *body = Body::empty();
    let asked = endpoint.decode(request, bytes, &core.limits, responder)?;

    let tenant = asked.tenant.as_deref();
    let version = responder.codec.version();
    let mut call = Call::new(core, caller, holder, agent, tenant, version).map_err(|error| match error.kind {
        ErrorKind::MethodNotFound => Refusal { error, status: Some(StatusCode::NOT_FOUND) },
        _ => error.into(),
    })?;
    call.body_memory = reservation;
    call.is_from_agno = version == Version::V0_3 && calls::is_from_agno(&responder.id, &asked.request);
    call.activate_extensions(requested_extensions(&request.headers));
    call.copy_trace_headers(&request.headers);

    let operation = asked.request.operation();
    tracing::debug!(agent = &*call.scope.agent, caller = &*call.scope.caller, codec = %responder.codec, "{operation}");
    let mut response = match service::dispatch(core, &mut call, asked.request).await? {
        Reply::Stream(events) => responder.stream(&call, revocation::until_revoked(&call, &request.headers, events)),
        Reply::Single(mut answer) => {
            revocation::check_again(&call, &request.headers).await?;
            if let a2ax_proto::Response::Card(card) = &mut answer {
                card::extended(core, card, &CardLocation::of(core, request, agent, tenant)?, version);
            }
            responder.answer(&call.reader, operation, answer).await?
        }
    };
    if !call.extensions.is_empty()
        && let Ok(active) = HeaderValue::try_from(call.extensions.join(", "))
    {
        let name = version.features().extensions_header;
        response.headers_mut().insert(name, active);
    }
    Ok(response)
}

fn requested_extensions(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lists = headers.get_all(EXTENSIONS).into_iter().chain(headers.get_all(EXTENSIONS_03));
    lists.filter_map(|list| list.to_str().ok()).flat_map(|list| list.split(',')).map(str::trim)
}
