//! The server's paths as routes.
//!
//! axum panics when it merges two routers that each have a fallback. So the server's router has
//! none of its own, and claims its paths one by one. [`Target`](super::target::Target) alone decides
//! what a request means.

/// Below an agent, and below each of its tenants.
const CARDS: [&str; 2] = ["/.well-known/agent-card.json", "/.well-known/agent.json"];
/// Below those too, and below 0.3's `/v1`.
const OPERATIONS: [&str; 6] = [
    "/message:send",
    "/message:stream",
    "/tasks",
    "/tasks/{id}",
    "/tasks/{id}/pushNotificationConfigs",
    "/tasks/{id}/pushNotificationConfigs/{config}",
];

/// `/livez`, `/readyz` and the resource metadata are not claimed, because an application may have routes of its own there.
pub(super) fn all() -> Vec<String> {
    let mut paths = Vec::from(["/", "/healthz", "/agents/{agent}", "/agents/{agent}/"].map(String::from));
    paths.push(super::card_signer::KEYS_PATH.into());
    for agent in ["", "/agents/{agent}"] {
        for tenant in ["", "/{tenant}"] {
            for path in CARDS.iter().chain(&OPERATIONS).chain(&["/extendedAgentCard"]) {
                paths.push(format!("{agent}{tenant}{path}"));
            }
        }
        for path in OPERATIONS.iter().chain(&["/card"]) {
            paths.push(format!("{agent}/v1{path}"));
        }
    }
    if cfg!(feature = "grpc") {
        paths.extend(["/lf.a2a.v1.A2AService/{method}", "/grpc.health.v1.Health/{method}"].map(String::from));
    }
    paths
}
