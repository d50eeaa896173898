//! Serves the dashboard's files, which `packages/dashboard` builds. They hold no data, so they need no
//! credential.

use axum::{
    extract::{Path, Request, State},
    response::{IntoResponse, Redirect, Response},
};
use http::{Method, StatusCode, header, request::Parts};

use crate::{ApiError, Hub};

/// The content security policy: only the page's own script and styles, calls to its own hub, and images
/// that it has fetched from there.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

const FILES: [(&str, &str, &str); 5] = [
    ("index.html", "text/html; charset=utf-8", include_str!("../../dashboard/index.html")),
    ("app.js", "text/javascript; charset=utf-8", include_str!("../../dashboard/app.js")),
    ("app.css", "text/css; charset=utf-8", include_str!("../../dashboard/app.css")),
    ("icon.svg", "image/svg+xml", include_str!("../../dashboard/icon.svg")),
    ("licenses.txt", "text/plain; charset=utf-8", include_str!("../../dashboard/licenses.txt")),
];

pub(super) async fn page() -> Response {
    asset(Path("index.html".into())).await
}

pub(super) async fn asset(Path(wanted): Path<String>) -> Response {
    let Some((_, media_type, body)) = FILES.into_iter().find(|(name, ..)| *name == wanted) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, [("cross-origin-opener-policy", "same-origin")], body).into_response()
}

pub(crate) async fn redirect(State(hub): State<Hub>, request: Parts) -> Result<Redirect, ApiError> {
    let base = hub.server().address(&request)?;
    Ok(Redirect::temporary(&format!("{}/dashboard/", base.as_str().trim_end_matches('/'))))
}

/// Whether a browser asks for the hub's root, and is to be [redirected](redirect). A route cannot do that,
/// because a lone agent answers at the root too.
pub(crate) fn is_browser_at_root(request: &Request) -> bool {
    let wants_page = |types: &http::HeaderValue| types.as_bytes().starts_with(b"text/html");
    let is_root = request.method() == Method::GET && request.uri().path() == "/";
    is_root && request.headers().get(header::ACCEPT).is_some_and(wants_page)
}
