//! Protected resource metadata, and the 401 that points to it. No request here has a JWT, so no issuer is called.

use a2ax_server::{Auth, Builder, Jwt, Server};
use a2ax_testkit::Script;
use axum::{Router, routing::get};
use http::StatusCode;
use serde_json::json;

use crate::support::*;

const ISSUER: &str = "https://login.example";
const BASE: &str = "https://hub.example/a2a";
const METADATA: &str = "/.well-known/oauth-protected-resource";

/// A server with two routes of an application's own, which refuse everybody.
fn serve(auth: Auth) -> (Server, Router) {
    let server = Server::builder(Script::echo(), auth).public_url(BASE).build().unwrap();
    let refuse = || get((StatusCode::UNAUTHORIZED, [("www-authenticate", "Bearer")]));
    let router = server.router_with(Router::new().route("/mcp", refuse()).route("/mcpx", refuse()));
    (server, router)
}

async fn challenge(router: &Router, line: &str) -> String {
    let answer = ask(router, line, &[], "").await;
    assert_eq!(answer.status, StatusCode::UNAUTHORIZED, "{line}");
    answer.headers["www-authenticate"].to_str().unwrap().to_owned()
}

#[tokio::test]
async fn every_401_leads_to_the_issuer_and_the_scopes() {
    let (_, router) = serve(alice_and_bob().or(Auth::jwt(Jwt::new(ISSUER, BASE).ask_for_scopes(["call", "read"]))));
    for line in ["POST /", "GET /tasks", "POST /agents/default/message:send", "GET /mcp"] {
        let expected = format!(r#"Bearer resource_metadata="{BASE}{METADATA}", scope="call read""#);
        assert_eq!(challenge(&router, line).await, expected, "{line}");
    }

    let expected = json!({
        "resource": BASE,
        "authorization_servers": [ISSUER],
        "scopes_supported": ["call", "read"],
        "bearer_methods_supported": ["header"],
    });
    assert_eq!(ask(&router, &format!("GET {METADATA}"), &[], "").await.json, expected);
    let card = ask(&router, "GET /.well-known/agent-card.json", &[], "").await.json;
    assert_eq!(card["securityRequirements"][1]["schemes"]["oidc"]["list"], json!(["call", "read"]));
}

#[tokio::test]
async fn only_an_accepted_audience_is_a_resource_of_its_own() {
    let (_, router) = serve(Auth::jwt(Jwt::with_audiences(ISSUER, [BASE.to_owned(), format!("{BASE}/mcp")])));
    assert_eq!(challenge(&router, "GET /mcp").await, format!(r#"Bearer resource_metadata="{BASE}{METADATA}/mcp""#));
    assert_eq!(challenge(&router, "GET /mcpx").await, format!(r#"Bearer resource_metadata="{BASE}{METADATA}""#));

    let document = async |path: &str| ask(&router, &format!("GET {METADATA}{path}"), &[], "").await;
    assert_eq!(document("/mcp").await.json["resource"], format!("{BASE}/mcp"));
    for other in ["/mcpx", "/mcp/more", "/agents/default", "x"] {
        assert_eq!(document(other).await.status, StatusCode::NOT_FOUND, "{other}");
    }
}

#[tokio::test]
async fn a_server_names_an_issuer_only_while_people_can_sign_in_at_one() {
    let (server, router) = serve(alice_and_bob().or(Auth::jwt(Jwt::from_hub("https://front.example", "agent"))));
    let status = async || ask(&router, &format!("GET {METADATA}"), &[], "").await.status;
    assert_eq!((challenge(&router, "POST /").await.as_str(), status().await), ("Bearer", StatusCode::NOT_FOUND));

    server.set_auth(Auth::jwt(Jwt::new(ISSUER, BASE))).unwrap();
    assert!(challenge(&router, "GET /mcp").await.contains(METADATA));
    assert_eq!(status().await, StatusCode::OK);
}

#[test]
fn a_scope_that_would_break_out_of_the_header_is_a_mistake() {
    for scope in ["two words", "a\"", ""] {
        let mistake = Builder::new(Auth::jwt(Jwt::new(ISSUER, BASE).ask_for_scopes([scope]))).check().unwrap_err();
        assert!(mistake.to_string().contains("not one scope"), "{mistake}");
    }
}
