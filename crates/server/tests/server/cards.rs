use std::net::SocketAddr;

use a2ax_proto::{DEDUPE_EXTENSION, GRPC_EXTENSION};
use a2ax_server::{Auth, Builder, Server};
use a2ax_testkit::{Mock, Script};
use axum::{Extension, Router, extract::ConnectInfo};
use serde_json::json;

use crate::support::*;

const CARD: &str = "GET /.well-known/agent-card.json";
const HOST: (&str, &str) = ("host", "inside.example:8080");

fn mock() -> Builder {
    Server::builder(Mock::default(), alice_and_bob())
}

#[tokio::test]
async fn one_card_serves_both_generations_under_both_names() {
    let router = mock().build().unwrap().router();
    let answer = ask(&router, CARD, &[HOST], "").await;
    let card = &answer.json;

    let listed = card["supportedInterfaces"].as_array().unwrap().iter();
    let listed: Vec<_> =
        listed.map(|one| format!("{} {}", one["protocolBinding"], one["protocolVersion"]).replace('"', "")).collect();
    assert_eq!(listed, ["JSONRPC 1.0", "HTTP+JSON 1.0", "JSONRPC 0.3", "HTTP+JSON 0.3"]);
    assert_eq!(card["url"], "http://inside.example:8080");
    assert_eq!(card["securitySchemes"]["bearer"]["type"], "http");
    assert_eq!(card["capabilities"]["extensions"][0]["uri"], DEDUPE_EXTENSION);
    assert_eq!(&ask(&router, "GET /.well-known/agent.json", &[HOST], "").await.json, card);

    let tag = ("if-none-match", answer.headers["etag"].to_str().unwrap());
    assert_eq!(ask(&router, CARD, &[HOST, tag], "").await.status, 304);
    let without = ask(&mock().dedupe(None).build().unwrap().router(), CARD, &[HOST, tag], "").await;
    assert!(without.status == 200 && !without.json.to_string().contains(DEDUPE_EXTENSION));
}

#[tokio::test]
async fn grpc_is_declared_as_an_extension_unless_it_is_to_be_listed() {
    let echo = || Server::builder(Script::echo(), alice_and_bob());
    let named = "GET /agents/default/.well-known/agent-card.json";
    for (line, tenant) in [(CARD, json!(null)), (named, json!("default"))] {
        let card = ask(&echo().build().unwrap().router(), line, &[HOST], "").await.json;
        // Google's ADK refuses a card with any other kind of address.
        for interface in card["supportedInterfaces"].as_array().unwrap() {
            assert!(interface["url"].as_str().unwrap().starts_with("http://inside.example:8080"), "{interface}");
        }
        let extension = &card["capabilities"]["extensions"][1];
        assert_eq!(extension["uri"], GRPC_EXTENSION);
        assert_eq!(extension["params"]["tenant"], tenant);

        let card = ask(&echo().list_grpc().build().unwrap().router(), line, &[HOST], "").await.json;
        let interface = &card["supportedInterfaces"][2];
        assert_eq!(interface["protocolBinding"], "GRPC");
        assert_eq!(interface["url"], HOST.1);
        assert_eq!(interface["tenant"], tenant);
        assert!(!card.to_string().contains(GRPC_EXTENSION));
    }
}

#[tokio::test]
async fn mounted_under_a_path_it_answers_there_and_says_so() {
    let server = Server::builder(Mock::default(), Auth::anonymous()).build().unwrap();
    let router = Router::new().nest_service("/teams/blue", server.router());
    let card = ask(&router, "GET /teams/blue/.well-known/agent-card.json", &[("host", "localhost:1")], "").await.json;

    assert_eq!(card["url"], "http://localhost:1/teams/blue");
    assert!(!card.to_string().contains(GRPC_EXTENSION));
    for line in ["POST /teams/blue", "POST /teams/blue/", "POST /teams/blue/agents/default"] {
        assert!(ask(&router, line, &[], rpc_send("hi")).await.json["result"]["task"].is_object(), "{line}");
    }
}

#[tokio::test]
async fn forwarded_headers_count_only_from_a_trusted_proxy_and_the_public_url_always_wins() {
    let forwarded = [
        HOST,
        ("x-forwarded-host", "forged.example, edge.example"),
        ("x-forwarded-proto", "https"),
        ("x-forwarded-prefix", "/pub/"),
    ];
    let cases = [
        (mock(), "http://inside.example:8080"),
        (mock().trust_proxy("10.9.0.0/16"), "http://inside.example:8080"),
        (mock().trust_proxy("10.1.0.0/16"), "https://edge.example/pub"),
        (mock().trust_proxy("10.1.0.0/16").public_url("https://own.example/a/"), "https://own.example/a"),
    ];
    for (builder, url) in cases {
        let from = Extension(ConnectInfo(SocketAddr::from(([10, 1, 2, 3], 1))));
        assert_eq!(ask(&builder.build().unwrap().router().layer(from), CARD, &forwarded, "").await.json["url"], url);
    }
}

#[tokio::test]
async fn a_tenants_card_names_it_in_every_interface() {
    let card = ask(&mock().list_grpc().build().unwrap().router(), "GET /red/.well-known/agent-card.json", &[HOST], "")
        .await
        .json;
    let tenants: Vec<_> = card["supportedInterfaces"].as_array().unwrap().iter().map(|one| &one["tenant"]).collect();
    assert_eq!(tenants, ["red"; 3]);
}

#[tokio::test]
async fn a_head_request_gets_the_length_and_no_body() {
    let server = a2ax_server::Server::builder(a2ax_testkit::Mock::default(), a2ax_server::Auth::anonymous());
    let (router, host) = (server.build().unwrap().router(), [("host", "localhost")]);
    let head = ask(&router, "HEAD /.well-known/agent-card.json", &host, "").await;
    assert!(head.status == 200 && head.json.is_null() && head.headers["content-length"] != "0", "{head:?}");
}
