//! `agent discover --catalog`, on a hub and on hosts that publish a file.

use axum::{http::StatusCode, response::IntoResponse};
use serde_json::{Value, json};

use crate::{
    registered::column,
    stub::{Stub, done, result, with_card},
    support::{Ran, a2ax, home, served::Served},
};

const CATALOG: &str = "application/ai-catalog+json";
const CARD: &str = "application/a2a-agent-card+json";

/// A host with these files, and an agent at every other path.
async fn site<const N: usize>(files: [(&'static str, String); N]) -> Stub {
    Stub::raw(move |seen| match files.iter().find(|(path, _)| *path == seen.uri.path()) {
        Some((_, body)) => body.clone().into_response(),
        None if seen.body.is_empty() => with_card(seen, |_| StatusCode::NOT_FOUND.into_response()),
        None => result(&done("hello")),
    })
    .await
}

fn catalog(entries: Value) -> String {
    json!({"specVersion": "1.0", "entries": entries}).to_string()
}

fn card_at(name: &str, base: &str) -> Value {
    let url = format!("{base}/.well-known/agent-card.json");
    json!({"identifier": format!("urn:air:example.com:agent:{name}"), "displayName": "A title", "type": CARD, "url": url})
}

fn catalog_at(url: &str) -> Value {
    json!({"identifier": format!("urn:example:{}", url.len()), "displayName": "More", "type": CATALOG, "url": url})
}

async fn discover(url: &str, flags: &[&str]) -> Ran {
    a2ax(&[&["agent", "discover", "--catalog", url], flags].concat()).await
}

#[tokio::test]
async fn a_hubs_agents_are_found_and_called_with_the_token() {
    let hub = Served::start(&home(), &["demo", "--empty", "--token", "ana=her-secret"]).await;

    discover(hub.root(), &["--bearer", "wrong"]).await.exits(1).says("credential");
    let found = discover(hub.root(), &["--bearer", "her-secret"]).await.exits(0);

    assert!(column(&found.json(), "name").contains(&"deployer".to_owned()), "{found:#?}");
    a2ax(&["send", "-a", "deployer", "ship it"]).await.exits(9);
}

#[tokio::test]
async fn nested_catalogues_are_read_and_the_credential_stays_on_its_host() {
    let far = site([("/more.json", catalog(json!([card_at("far", ""), catalog_at("/more.json")])))]).await;
    let inline_card = json!({"name": "Inline", "url": far.url, "protocolVersion": "0.3.0"});
    let inline = json!({"entries": [{"displayName": "Inline agent", "mediaType": CARD, "data": inline_card}]});
    let entries = json!([
        card_at("near", ""),
        catalog_at(&format!("{}/more.json", far.url)),
        {"identifier": "urn:example:inline", "type": CATALOG, "data": inline},
        {"identifier": "urn:example:tools", "type": "application/mcp-server-card+json", "url": "/mcp"},
    ]);
    let near = site([("/.well-known/ai-catalog.json", format!("\u{feff}{}\r\n", catalog(entries)))]).await;

    let found = discover(&near.url, &["--bearer", "hush"]).await.exits(0);
    assert_eq!(column(&found.json(), "name"), ["near", "far", "Inline-agent"]);
    a2ax(&["config", "set", &format!("agents.{}.bearer", near.url), "hush-again"]).await.exits(0);
    a2ax(&["agent", "refresh"]).await.exits(0);
    for name in ["near", "far", "Inline-agent"] {
        a2ax(&["send", "-a", name, "-o", "text", "hi"]).await.prints("hello\n");
    }

    assert_eq!(near.seen().last().unwrap().headers["authorization"], "Bearer hush-again");
    assert!(far.seen().iter().all(|seen| !seen.headers.contains_key("authorization")));
}

#[tokio::test]
async fn the_newest_version_is_taken_and_a_bad_entry_costs_the_others_nothing() {
    let version = |number: &str| {
        let mut entry = card_at("finance", &format!("/{number}"));
        entry["version"] = json!(number);
        entry
    };
    let entries = json!([
        version("2.9.0"),
        version("2.10.0"),
        version("2.10.0-rc.1"),
        {"identifier": "urn:example:empty", "type": CARD},
        {"identifier": "urn:example:local", "type": CARD, "url": "file:///card.json"},
        catalog_at("/gone.json"),
        null,
    ]);
    let host = site([("/.well-known/ard.json", catalog(entries))]).await;

    let found = discover(&host.url, &[]).await.exits(0).says("4 listed, 1 registered");

    let found = found.says("empty is skipped").says("neither url nor data").says("not an http or https address");
    assert!(found.json()[0]["url"].as_str().unwrap().ends_with("/2.10.0"), "{found:#?}");
}

#[tokio::test]
async fn catalogues_that_never_end_are_cut_off() {
    let host = Stub::raw(|seen| catalog(json!([catalog_at(&format!("/x{}", seen.uri.path()))])).into_response()).await;
    discover(&format!("{}/first.json", host.url), &[]).await.exits(1).says("only 4 levels deep");
    assert_eq!(host.seen().len(), 4);
}

#[tokio::test]
async fn a_host_without_a_catalogue_is_named() {
    discover(&site([]).await.url, &[]).await.exits(1).says("404").says("/.well-known/ai-catalog.json");
    let other = site([("/.well-known/ai-catalog.json", json!({"agents": []}).to_string())]).await;
    discover(&other.url, &[]).await.exits(1).says("is no AI Catalog");
}
