use std::fs;

use axum::{http::StatusCode, response::IntoResponse};
use serde_json::json;

use super::{column, mock};
use crate::{
    stub::*,
    support::{a2ax, home, served::Served},
};

#[tokio::test]
async fn a_sound_agent_passes_and_gets_a_task_only_when_asked() {
    let served = mock(&["a"]).await;
    let report = a2ax(&["doctor", "-a", "a"]).await.exits(0).json();
    assert_eq!(column(&report["clients"], "fares"), ["works"; 4], "{report:#}");
    assert!(report["interfaces"].as_array().unwrap().iter().all(|one| one["answers"] == true), "{report:#}");
    assert!(served.client().list_tasks(Default::default()).await.unwrap().tasks.is_empty());
    a2ax(&["doctor", "-a", "a", "--send", "fail"]).await.exits(1);
}

#[tokio::test]
async fn a_false_version_claim_is_found() {
    let agent = Stub::agent(|seen| {
        let code = if seen.json()["method"] == "tasks/get" { -32001 } else { -32601 };
        json!({"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": "no"}}).to_string().into_response()
    });
    let report = agent.await.call(&["doctor"]).await.exits(1).json();
    assert!(
        column(&report["findings"], "message").contains(&"JSONRPC 1.0 answers only in A2A 0.3".into()),
        "{report:#}"
    );
    assert!(column(&report["findings"], "fix").iter().all(|fix| !fix.is_empty()));
}

#[tokio::test]
async fn a_missing_card_and_a_missing_credential_are_explained() {
    let empty = Stub::raw(|_| StatusCode::NOT_FOUND.into_response()).await;
    let report = empty.call(&["doctor"]).await.exits(4).json();
    assert_eq!(report["lookedAt"][1], json!({"url": format!("{}/.well-known/agent.json", empty.url), "status": 404}));

    let locked = Served::start(&home(), &["mock", "--token", "ana=ana-secret"]).await;
    let report = a2ax(&["doctor", "-u", &locked.url]).await.exits(1).json();
    assert!(
        report["findings"][0]["code"] == "unauthenticated" && report["authentication"].to_string().contains("--bearer")
    );
    a2ax(&["doctor", "-u", &locked.url, "--bearer", "ana-secret"]).await.exits(0);
}

#[tokio::test]
async fn a_card_file_is_checked_without_calling_its_agent() {
    let (agent, file) = (Stub::answering(done("x")).await, home().join("card.json"));
    let card = json!({
        "name": "n", "description": "d", "version": 1, "url": agent.url, "protocolVersion": "0.3.0",
        "preferredTransport": "jsonrpc", "capabilities": {}, "default_input_modes": [], "defaultOutputModes": [],
        "skills": [{"id": "s", "name": "s", "description": "s"}], "security": [{"key": []}],
    });
    fs::write(&file, card.to_string()).unwrap();
    let report = a2ax(&["doctor", "-u", file.to_str().unwrap()]).await.exits(1).json();
    let errors = ["wrong_type", "missing_field", "missing_field", "binding_name", "undefined_scheme"];
    assert_eq!(column(&report["findings"], "code")[..5], errors);
    assert_eq!(column(&report["clients"], "fares"), ["may-fail", "fails", "fails", "may-fail"]);
    assert!(agent.seen().is_empty());
}

#[tokio::test]
async fn an_agent_below_a_path_gets_a_note_about_the_last_slash() {
    let agent = mock(&[]).await;
    let hub = Served::start(&home(), &["serve", "--no-auth", "--upstream", &format!("a={}", agent.url)]).await;
    for (path, codes) in [("/agents/a", &["last_slash"][..]), ("", &[])] {
        let report = a2ax(&["doctor", "-u", &format!("{}{path}", hub.root())]).await.exits(0).json();
        assert_eq!(column(&report["findings"], "code"), codes, "{report:#}");
    }
}
