//! What an issuer's refusal of a renewal means for the dashboard. The end-to-end suite has a real issuer.

use std::sync::Arc;

use a2ax_hub::{Member, Roster, SingleSignOn};
use a2ax_server::Jwt;
use a2ax_store::Memory;
use axum::{
    Router,
    body::Body,
    routing::{get, post},
};
use http::{Request, StatusCode};
use http_body_util::BodyExt;
use serde_json::json;
use tokio::net::TcpListener;
use tower::ServiceExt;

use crate::rig::*;

/// Answers as the refresh token says, which is a status and an error code. It also quotes the request.
async fn refuse(form: String) -> (StatusCode, String) {
    let token = form.split('&').find_map(|pair| pair.strip_prefix("refresh_token=")).unwrap();
    let (status, code) = token.split_once('-').unwrap();
    (status.parse().unwrap(), json!({"error": code, "error_description": form}).to_string())
}

#[tokio::test]
async fn only_an_issuers_verdict_on_the_grant_or_the_client_ends_a_sign_in() {
    let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let issuer = format!("http://{}", socket.local_addr().unwrap());
    let configuration = json!({"token_endpoint": format!("{issuer}/token")}).to_string();
    let routes = Router::new().route("/.well-known/openid-configuration", get(configuration));
    tokio::spawn(axum::serve(socket, routes.route("/token", post(refuse))).into_future());
    let access = access().single_sign_on(SingleSignOn::new(Jwt::new(issuer, URL), "dashboard").unwrap());
    let rig = Rig::start(Roster::new(access).agent("agent", Member::local(deployer())), Arc::new(Memory::new())).await;

    let cases = [
        ("400-invalid_grant", 401),
        ("401-invalid_client", 401),
        ("400-invalid_request", 503),
        ("403-blocked", 503),
        ("404-absent", 503),
        ("500-invalid_grant", 503),
        ("200-nothing", 503),
    ];
    for (token, status) in cases {
        let request = Request::post("/api/sign-in/renew").body(Body::from(json!({"refreshToken": token}).to_string()));
        let reply = rig.hub.router().oneshot(request.unwrap()).await.unwrap();
        assert_eq!(reply.status(), status, "{token}");
        let said = reply.collect().await.unwrap().to_bytes();
        assert!(!String::from_utf8_lossy(&said).contains(token), "{said:?}");
    }
}
