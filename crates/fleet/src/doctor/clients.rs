//! How the official SDKs' clients, with default settings, would fare with an agent.

use serde::Serialize;
use serde_json::Value;
use url::Url;

use super::card::items;

pub(super) const PY_1: &str = "a2a-sdk 1.x (Python)";
pub(super) const JS_1: &str = "@a2a-js/sdk 1.x";
pub(super) const PY_0_3: &str = "a2a-sdk 0.3 (Python)";
pub(super) const JS_0_3: &str = "@a2a-js/sdk 0.3";

/// One official client.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OfficialClient {
    /// Its package and version.
    pub name: &'static str,
    /// The verdict. The reasons are among the findings.
    pub fares: Compatibility,
    /// Each reason, with its fix.
    #[serde(skip)]
    pub(super) problems: Vec<(String, &'static str)>,
}

/// How an [`OfficialClient`] fares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Compatibility {
    /// It has no trouble of its own.
    Works,
    /// It fails in some uses, or on agents that behave as this one does.
    MayFail,
    /// It cannot call the agent.
    Fails,
}

/// Notes a problem that the named clients have. Each keeps only the problems of its worst verdict.
pub(super) fn add_problem(
    clients: &mut [OfficialClient],
    names: &[&str],
    fares: Compatibility,
    why: &str,
    fix: &'static str,
) {
    for client in clients.iter_mut().filter(|client| names.contains(&client.name) && client.fares <= fares) {
        if client.fares < fares {
            client.problems.clear();
        }
        client.fares = fares;
        client.problems.push((why.to_owned(), fix));
    }
}

/// How each official client would fare with this card. `faults` are the required fields that the card lacks or mistypes.
pub(super) fn assess(raw: &Value, faults: &[String], source: Option<&Url>) -> Vec<OfficialClient> {
    let all = [PY_1, JS_1, PY_0_3, JS_0_3];
    let mut clients =
        all.map(|name| OfficialClient { name, fares: Compatibility::Works, problems: Vec::new() }).to_vec();
    let mut add_problem = |names: &[&str], fares, why: &str, fix| add_problem(&mut clients, names, fares, why, fix);
    let has_interfaces = !items(raw, "supportedInterfaces").is_empty();
    let has_url = raw["url"].is_string();
    if !has_interfaces {
        let fix = "add `supportedInterfaces` beside `url`, or turn on that client's 0.3 compatibility";
        let names = if has_url { &[JS_1][..] } else { &[PY_1, JS_1] };
        add_problem(names, Compatibility::Fails, "it finds no `supportedInterfaces` in the card", fix);
    }
    if !has_url {
        let fix =
            "also serve 0.3, with `url` and `protocolVersion` in the same card; `a2ax serve --upstream` does that";
        add_problem(&[PY_0_3, JS_0_3], Compatibility::Fails, "it finds no `url` in the card", fix);
    } else if let Some(field) = faults.first() {
        add_problem(
            &[PY_0_3],
            Compatibility::Fails,
            &format!("it rejects the card over {field}"),
            "correct the card's fields",
        );
    }
    let mut schemes = raw["securitySchemes"].as_object().into_iter().flat_map(|schemes| schemes.values());
    if has_url && schemes.any(|scheme| scheme["type"].is_null()) {
        let why = "it reads a security scheme in 1.0's spelling as mutual TLS";
        add_problem(&[PY_0_3], Compatibility::MayFail, why, "give each scheme 0.3's `type` and its fields as well");
    }
    if raw["preferredTransport"] == "HTTP+JSON" && raw["capabilities"]["streaming"] == true {
        let why = "over 0.3 HTTP+JSON it keeps only an artifact's last chunk, and cannot read Python's streams";
        add_problem(&[JS_0_3], Compatibility::MayFail, why, "prefer JSONRPC");
    }
    if source.is_some_and(|source| !source.path().ends_with("/.well-known/agent-card.json")) {
        let why = "it looks for the card only at .well-known/agent-card.json, unless it is told the path";
        add_problem(&all, Compatibility::MayFail, why, "serve the card there too");
    }
    clients
}
