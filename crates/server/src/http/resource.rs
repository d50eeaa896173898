//! Protected resource metadata (RFC 9728): tells a client without a token which issuer to sign in at.

use std::sync::Arc;

use a2ax_proto::ErrorKind;
use axum::{
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use http::{HeaderValue, StatusCode, header, request::Parts};
use serde_json::json;

use super::Refusal;
use crate::{Jwt, server::Core};

pub(super) const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

/// The document for the resource at `path`, which is empty for the server as a whole.
pub(super) fn metadata(core: &Core, request: &Parts, path: &str) -> Result<Response, Refusal> {
    let auth = core.auth();
    let issuers: Vec<&Jwt> = auth.issuers().collect();
    let base = core.site.base(request)?;
    let base = base.as_str().trim_end_matches('/');
    let path = path.trim_end_matches('/');
    if issuers.is_empty() || resource_path(&issuers, base, path) != path {
        let why = "this server names no issuer for that resource";
        return Err(Refusal::with(StatusCode::NOT_FOUND, ErrorKind::MethodNotFound, why));
    }
    let mut document = json!({
        "resource": format!("{base}{path}"),
        "authorization_servers": Vec::from_iter(issuers.iter().map(|jwt| jwt.issuer())),
        "bearer_methods_supported": ["header"],
    });
    let scopes = scopes_of(&issuers);
    if !scopes.is_empty() {
        document["scopes_supported"] = scopes.into();
    }
    let headers = [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "max-age=60")];
    Ok((headers, document.to_string()).into_response())
}

/// The `WWW-Authenticate` header that points to the metadata. `None` if the server has no issuer.
pub(super) fn challenge(core: &Core, request: &Parts) -> Option<HeaderValue> {
    let auth = core.auth();
    let issuers: Vec<&Jwt> = auth.issuers().collect();
    if issuers.is_empty() {
        return None;
    }
    let base = core.site.base(request).ok()?;
    let base = base.as_str().trim_end_matches('/');
    let path = resource_path(&issuers, base, request.uri.path());
    let mut challenge = format!(r#"Bearer resource_metadata="{base}{METADATA_PATH}{path}""#);
    let scopes = scopes_of(&issuers);
    if !scopes.is_empty() {
        challenge += &format!(r#", scope="{}""#, scopes.join(" "));
    }
    challenge.try_into().ok()
}

/// Whether the reply asks for a bearer token, and does not say where to get one.
pub(super) fn has_bare_challenge(response: &Response) -> bool {
    response.headers().get(header::WWW_AUTHENTICATE).is_some_and(|challenge| challenge == "Bearer")
}

/// Points the 401s of an application's own routes to the metadata too.
pub(super) async fn complete_challenge(State(core): State<Arc<Core>>, request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let challenge = challenge(&core, &head);
    let mut response = next.run(Request::from_parts(head, body)).await;
    if let Some(challenge) = challenge
        && has_bare_challenge(&response)
    {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
    }
    response
}

/// The path of the resource that `path` belongs to.
///
/// A client asks its issuer for a token with the resource as the audience. So only an audience that the server
/// accepts is a resource of its own, and all else belongs to the server as a whole.
fn resource_path<'a>(issuers: &[&'a Jwt], base: &str, path: &str) -> &'a str {
    let below_base = issuers.iter().flat_map(|&jwt| jwt.audiences()).filter_map(|audience| audience.strip_prefix(base));
    let holds_path = |own: &&str| path.strip_prefix(*own).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    below_base.filter(|own| *own != "/").filter(holds_path).max_by_key(|own| own.len()).unwrap_or_default()
}

fn scopes_of<'a>(issuers: &[&'a Jwt]) -> Vec<&'a str> {
    let mut scopes: Vec<&str> = Vec::new();
    for scope in issuers.iter().flat_map(|&jwt| jwt.scopes()) {
        if !scopes.contains(&scope.as_str()) {
            scopes.push(scope);
        }
    }
    scopes
}
