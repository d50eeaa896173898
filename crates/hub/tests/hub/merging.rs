//! The hub's router as a part of an application.

use axum::{Router, body::Body};
use http::{Request, StatusCode};
use tower::ServiceExt;

use crate::rig::*;

#[tokio::test]
async fn the_router_merges_into_an_application_that_has_a_fallback() {
    let agent = mock();
    let rig = Rig::of(upstream(&agent)).await;
    let application = Router::new().fallback(StatusCode::IM_A_TEAPOT).merge(rig.hub.router());
    let cases = [
        ("/agents/agent/.well-known/agent-card.json", StatusCode::OK),
        ("/livez", StatusCode::OK),
        ("/api/agents", StatusCode::UNAUTHORIZED),
        ("/about", StatusCode::IM_A_TEAPOT),
    ];
    for (path, expected) in cases {
        let reply = application.clone().oneshot(Request::get(path).body(Body::empty()).unwrap()).await.unwrap();
        assert_eq!(reply.status(), expected, "{path}");
    }
}
