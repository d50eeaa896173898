//! A hub's agents as MCP tools, over HTTP.
//!
//! Each request gets [`Tools`] of its own, which call the hub's one service as the request's caller. Nothing
//! outlives the request but what is in the hub's store, so any replica can answer the next.

mod agents;
mod calls;
mod following;

use std::sync::Arc;

use a2ax_hub::{ApiError, Hub, HubUser};
use a2ax_proto::{ErrorKind, Json, ProtocolError};
use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    response::{IntoResponse, Response},
    routing::any,
};
use http::{HeaderValue, header};
use rmcp::{
    model::ErrorCode,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use serde_json::json;

use self::{agents::HubAgents, calls::Calls};
use crate::Tools;

/// The route `/mcp`, for [`Hub::serve_with`] or [`Hub::router_with`].
///
/// # Examples
///
/// ```no_run
/// use a2ax_hub::{Access, Hub, Member, Roster};
/// use a2ax_server::{AgentError, Auth, Listener};
/// use a2ax_testkit::Script;
///
/// # async fn example() -> Result<(), AgentError> {
/// let access = Access::new(Auth::tokens([("ana", "her-secret")]));
/// let hub = Hub::builder(Roster::new(access).agent("echo", Member::local(Script::echo()))).start().await?;
/// let listener = Listener::bind("127.0.0.1:8080").await?;
/// hub.serve_with(listener, a2ax_mcp::hub::routes(&hub), std::future::pending()).await;
/// # Ok(())
/// # }
/// ```
pub fn routes(hub: &Hub) -> Router {
    Router::new().route("/mcp", any(serve)).with_state(hub.clone())
}

async fn serve(State(hub): State<Hub>, user: HubUser, request: Request) -> Result<Response, ApiError> {
    let (request, body) = request.into_parts();
    let (message, reservation): (Json, _) = match hub.server().read_json_from(&user.caller, body).await {
        Ok(read) => read,
        Err(error) => return Ok(unreadable(&error)),
    };
    let base = hub.server().address(&request)?.as_str().trim_end_matches('/').to_owned();
    let tools = Arc::new(Tools::new(HubAgents::new(Calls::new(hub, user, request.clone()), base, reservation)));
    // The hub has checked the host, the origin and the body's size by its own settings.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts()
        .with_max_request_body_bytes(usize::MAX);
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(tools.clone()), sessions, config);
    let mut response = service.handle(Request::from_parts(request, Body::from(message.as_str().to_owned()))).await;
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store, no-transform"));
    Ok(response.into_response())
}

/// The refusal of a body, as the JSON-RPC error that a host can show.
fn unreadable(error: &ProtocolError) -> Response {
    let code = if error.kind == ErrorKind::InvalidParams { ErrorCode::PARSE_ERROR } else { ErrorCode::INVALID_REQUEST };
    let body = json!({"jsonrpc": "2.0", "id": null, "error": {"code": code, "message": error.message}});
    let headers = [(header::CONTENT_TYPE, "application/json")];
    let mut response = (error.kind.http_status(), headers, body.to_string()).into_response();
    response.headers_mut().extend(error.kind.http_header());
    response
}
