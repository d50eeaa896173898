use std::time::Duration;

use a2ax_client::{ClientBuilder, Error, proto::*};
use serde_json::{Value, json};

use crate::fake::*;

async fn finds(address: &str, card_at: &'static str, elsewhere: u16) -> bool {
    let fake = Fake::new(move |seen| if seen.url == card_at { reply(200, card(true)) } else { reply(elsewhere, "") });
    fake.at(address).build().unwrap().card().await.is_ok()
}

#[tokio::test(start_paused = true)]
async fn a_card_is_found_wherever_agents_keep_it() {
    for elsewhere in [404, 405, 400, 200] {
        assert!(
            finds(
                "https://a.test/teams/blue/helper/",
                "https://a.test/teams/blue/helper/.well-known/agent-card.json",
                elsewhere
            )
            .await
        );
        assert!(finds("a.test", "https://a.test/.well-known/agent.json", elsewhere).await);
        assert!(finds("localhost:8080/rpc", "http://localhost:8080/.well-known/agent-card.json", elsewhere).await);
        assert!(finds("https://a.test/x", "https://a.test/x/v1/card", elsewhere).await);
        assert!(
            finds(" https://a.test/cards/helper.json?org=7\r\n", "https://a.test/cards/helper.json?org=7", elsewhere)
                .await
        );
        assert!(finds("https://a.test/cards/helper", "https://a.test/cards/helper", elsewhere).await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_at_one_place_moves_on_to_the_next() {
    assert!(finds("https://a.test/x", "https://a.test/x/.well-known/agent.json", 401).await);
    assert!(finds("https://a.test/rpc", "https://a.test/.well-known/agent-card.json", 401).await);
}

#[tokio::test(start_paused = true)]
async fn another_agent_s_card_does_not_stand_in_for_an_exact_address_a_refusal_or_an_outage() {
    assert!(!finds("https://a.test/cards/typo.json", "https://a.test/.well-known/agent-card.json", 404).await);
    for status in [401, 500, 503] {
        assert!(!finds("https://a.test/agents/b", "https://a.test/.well-known/agent-card.json", status).await);
    }
}

#[tokio::test(start_paused = true)]
async fn the_error_lists_every_try_without_the_query_s_values() {
    let fake = Fake::new(|seen| if seen.url.contains("/x?") { reply(200, "<!doctype html>") } else { reply(404, "") });
    let error = fake.at("https://a.test/x?key=hunter2").build().unwrap().card().await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "no agent card at https://a.test/x?key=…
  https://a.test/x/.well-known/agent-card.json?key=…: HTTP 404 Not Found
  https://a.test/x/.well-known/agent.json?key=…: HTTP 404 Not Found
  https://a.test/x?key=…: an HTML page, not a card
  https://a.test/x/v1/card?key=…: HTTP 404 Not Found
  https://a.test/.well-known/agent-card.json: HTTP 404 Not Found
  https://a.test/.well-known/agent.json: HTTP 404 Not Found"
    );
}

#[tokio::test(start_paused = true)]
async fn a_card_is_cached_by_max_age_and_then_by_etag() {
    let fake = Fake::new(|seen| match seen.header("if-none-match") {
        Some("\"v1\"") => reply(304, ""),
        _ => reply(200, card(true)).with("etag", "\"v1\"").with("cache-control", "public, Max-Age=60").after(0),
    });
    let client = fake.client();
    assert!(futures_util::future::join_all((0..20).map(|_| client.card())).await.iter().all(Result::is_ok));
    tokio::time::advance(Duration::from_secs(59)).await;
    client.card().await.unwrap();
    assert_eq!(fake.seen().len(), 1);

    tokio::time::advance(Duration::from_secs(2)).await;
    assert_eq!(client.card().await.unwrap().name, "fake");
    client.card().await.unwrap();
    assert_eq!(fake.seen().iter().map(|seen| seen.header("if-none-match")).collect::<Vec<_>>(), [None, Some("\"v1\"")]);
}

#[tokio::test(start_paused = true)]
async fn calls_follow_a_card_that_has_changed() {
    let mut fetches = 0;
    let fake = Fake::new(move |_| {
        fetches += 1;
        reply(200, json!({"name": "a", "url": format!("{AGENT}/{fetches}")}))
    });
    let client = fake.client();
    assert_eq!(client.endpoint().await.unwrap().url.path(), "/1");
    client.refresh_card().await.unwrap();
    assert_eq!(client.endpoint().await.unwrap().url.path(), "/2");
}

async fn endpoint(
    address: &str,
    interfaces: &[(&str, &str, &str)],
    set: impl FnOnce(ClientBuilder) -> ClientBuilder,
) -> Result<String, Error> {
    let listed = interfaces
        .iter()
        .map(|(binding, version, url)| json!({"url": url, "protocolBinding": binding, "protocolVersion": version}));
    let fake = Fake::agent(json!({"name": "a", "skills": [], "supportedInterfaces": Value::from_iter(listed)}), |_| {
        reply(404, "")
    });
    let chosen = set(fake.at(address)).build()?.endpoint().await?;
    Ok(format!(
        "{} {}{}",
        chosen.codec,
        chosen.url,
        if fake.noticed("cannot be used from here") { " (rebased)" } else { "" }
    ))
}

#[tokio::test(start_paused = true)]
async fn an_unusable_address_is_rebased_with_a_notice() {
    let unusable = ["http://0.0.0.0:9/rpc", "http://[::]:9/rpc", "http://localhost:9/rpc", "/rpc", "rpc", ":9/rpc"];
    let local = [
        "http://127.0.0.1:9/rpc",
        "http://[::ffff:127.0.0.1]:9/rpc",
        "http://2130706433/rpc",
        "http://x.localhost./rpc",
        "http://169.254.0.9/rpc",
    ];
    for (source, stated) in unusable
        .iter()
        .chain(&local)
        .map(|url| ("https://a.test:8", url))
        .chain(unusable.iter().map(|url| ("http://127.0.0.1:8", url)))
    {
        assert_eq!(
            endpoint(source, &[("JSONRPC", "1.0", stated)], |b| b).await.unwrap(),
            format!("JSONRPC 1.0 {source}/rpc (rebased)"),
            "{stated}"
        );
    }
    for stated in ["", "http://0.0.0.0:9/"] {
        assert_eq!(
            endpoint("a.test/team", &[("JSONRPC", "1.0", stated)], |b| b).await.unwrap(),
            "JSONRPC 1.0 https://a.test/team (rebased)"
        );
    }
    assert_eq!(
        endpoint("localhost:8", &[("JSONRPC", "1.0", "http://127.0.0.1:9/")], |b| b).await.unwrap(),
        "JSONRPC 1.0 http://127.0.0.1:9/"
    );
    assert_eq!(endpoint("a.test", &[], |b| b).await.unwrap(), "JSONRPC 0.3 https://a.test/ (rebased)");
}

#[cfg(feature = "grpc")]
#[tokio::test(start_paused = true)]
async fn a_grpc_address_takes_the_card_s_scheme_and_keeps_a_port_of_its_own() {
    let grpc = async |source, stated, plaintext: bool| {
        let interfaces = [("JSONRPC", "1.0", "http://0.0.0.0:9/"), ("GRPC", "1.0", stated)];
        let set = |builder: ClientBuilder| if plaintext { builder.plaintext() } else { builder }.binding(Binding::Grpc);
        endpoint(source, &interfaces, set).await.unwrap()
    };
    assert_eq!(grpc("https://a.test", "a.test:50", false).await, "GRPC 1.0 https://a.test:50/");
    assert_eq!(grpc("http://a.test", "a.test:50", false).await, "GRPC 1.0 http://a.test:50/");
    assert_eq!(grpc("https://a.test", "https://a.test/grpc", true).await, "GRPC 1.0 http://a.test:443/");
    assert_eq!(grpc("http://a.test:8", "0.0.0.0:50", false).await, "GRPC 1.0 http://a.test:50/ (rebased)");
    assert_eq!(grpc("http://a.test:8", "0.0.0.0:9", false).await, "GRPC 1.0 http://a.test:8/ (rebased)");
}

#[tokio::test(start_paused = true)]
async fn the_card_s_first_binding_and_its_newest_version_come_first_unless_pinned() {
    let all = [
        ("wss", "1.0", "wss://a.test/ws"),
        ("JSONRPC", "2.0", "https://a.test/future"),
        ("HTTP+JSON", "1.0", "https://a.test/rest"),
        ("JSONRPC", "0.3", "https://a.test/old"),
        ("JSONRPC", "1.1", "https://a.test/new"),
    ];
    assert_eq!(endpoint("a.test", &all, |b| b).await.unwrap(), "HTTP+JSON 1.0 https://a.test/rest");
    assert_eq!(endpoint("a.test", &all[3..], |b| b).await.unwrap(), "JSONRPC 1.0 https://a.test/new");
    assert_eq!(endpoint("a.test/old/", &all, |b| b).await.unwrap(), "JSONRPC 0.3 https://a.test/old");
    let old_rest_first = [("HTTP+JSON", "0.3", "https://a.test/rest"), all[3]];
    assert_eq!(endpoint("a.test", &old_rest_first, |b| b).await.unwrap(), "JSONRPC 0.3 https://a.test/old");
    assert_eq!(endpoint("a.test", &all, |b| b.version(Version::V0_3)).await.unwrap(), "JSONRPC 0.3 https://a.test/old");
    assert_eq!(
        endpoint("a.test", &all, |b| b.binding(Binding::JsonRpc)).await.unwrap(),
        "JSONRPC 1.0 https://a.test/new"
    );
    assert_eq!(
        endpoint("a.test", &all, |b| b.override_host("localhost:7")).await.unwrap(),
        "HTTP+JSON 1.0 https://localhost:7/rest"
    );
    let refusal = endpoint("a.test", &all, |b| b.binding(Binding::Grpc)).await.unwrap_err().to_string();
    assert!(refusal.contains("no GRPC") && refusal.contains("HTTP+JSON 1.0"), "{refusal}");
}

#[tokio::test(start_paused = true)]
async fn a_remote_agent_cannot_redirect_or_link_to_this_machine() {
    let fake = Fake::agent(card(true), |_| reply(307, "").with("location", "http://127.0.0.1:9/admin"));
    let client = fake.client();
    assert!(matches!(client.get_task("t1").await, Err(Error::UnsafeAddress { .. })));
    for url in ["http://localhost:9/admin", "file:///notes.txt", "/redirects"] {
        assert!(matches!(client.fetch_file(url).await, Err(Error::UnsafeAddress { .. })), "{url}");
    }
    assert!(fake.seen().iter().all(|seen| seen.url.starts_with(AGENT)));
}

#[cfg(feature = "grpc")]
#[tokio::test(start_paused = true)]
async fn grpc_that_a_card_declares_but_does_not_list_is_used_when_asked_for() {
    let mut declaring = card(true);
    declaring["capabilities"]["extensions"] = json!([{"uri": GRPC_EXTENSION, "params": {"tenant": "blue"}}]);
    let fake = Fake::agent(declaring, |_| reply(404, ""));
    assert_eq!(fake.client().endpoint().await.unwrap().codec.binding(), Binding::JsonRpc);

    let grpc = fake.at(AGENT).binding(Binding::Grpc).build().unwrap().endpoint().await.unwrap();
    assert_eq!(grpc.url.as_str(), "https://agent.test/");
    assert_eq!(grpc.tenant.as_deref(), Some("blue"));
}
