//! How a token is asked for, at scripted issuers that refuse as the hosted ones are documented to.

use std::{collections::HashMap, sync::Arc, time::Duration};

use a2ax_client::{Client, ClientAuthMethod, ClientCredentials, Credentials, Error};
use serde_json::{Value, json};

use crate::fake::*;

const TOKEN_URL: &str = "https://issuer.test/token";
const METADATA_URL: &str = "https://issuer.test/.well-known/openid-configuration";

type Form = HashMap<String, String>;

fn form(seen: &Seen) -> Form {
    url::form_urlencoded::parse(&seen.body).into_owned().collect()
}

/// A token that spells its scopes.
fn token(form: &Form) -> Answer {
    let scopes = form.get("scope").map_or("none", String::as_str);
    reply(200, json!({"access_token": format!("for {scopes}"), "expires_in": 600}))
}

fn card_requiring(scheme: Value, scopes: &[&str]) -> Value {
    let mut card = card(false);
    card["securitySchemes"] = json!({"s": scheme});
    card["security"] = json!([{"s": scopes}]);
    card
}

fn oauth_card() -> Value {
    card_requiring(
        json!({"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": TOKEN_URL}}}),
        &["profile", "call"],
    )
}

fn openid_card() -> Value {
    card_requiring(json!({"type": "openIdConnect", "openIdConnectUrl": METADATA_URL}), &["openid", "call"])
}

/// An agent that wants the scope `call`, and its issuer.
fn world(card: Value, metadata: Value, issuer: impl Fn(&Form) -> Answer + Send + 'static) -> Arc<Fake> {
    Fake::agent(card, move |seen| match seen.url.as_str() {
        METADATA_URL => reply(200, &metadata),
        url if url.ends_with("/token") => issuer(&form(seen)),
        _ if seen.header("authorization") == Some("Bearer for call") => result(snapshot("working", &[])),
        _ => reply(403, "insufficient_scope"),
    })
}

fn with_issuer(issuer: impl Fn(&Form) -> Answer + Send + 'static) -> Arc<Fake> {
    world(oauth_card(), Value::Null, issuer)
}

fn identity() -> ClientCredentials {
    ClientCredentials::new("id", "hush/hush")
}

fn told_everything() -> ClientCredentials {
    identity().token_url(TOKEN_URL).scope("call")
}

fn client(fake: &Arc<Fake>, identity: ClientCredentials) -> Client {
    fake.at(AGENT).credentials(Credentials::new().oauth2(identity)).build().unwrap()
}

fn trusting_the_issuer(fake: &Arc<Fake>) -> Client {
    fake.at(AGENT).credentials(Credentials::new().oauth2(identity()).allow_host("issuer.test")).build().unwrap()
}

/// Where the secret was in each request for a token.
fn auth_methods(fake: &Fake) -> Vec<&'static str> {
    let requests = fake.seen().into_iter().filter(|seen| seen.url.ends_with("/token"));
    let place = |seen: Seen| match (seen.header("authorization"), form(&seen).get("client_secret")) {
        (Some(_), None) => "basic",
        (None, Some(_)) => "post",
        both_or_neither => panic!("{both_or_neither:?}"),
    };
    requests.map(place).collect()
}

fn only_in_the_body(form: &Form) -> Answer {
    if form.contains_key("client_secret") { token(form) } else { reply(401, json!({"error": "invalid_client"})) }
}

fn needs_a_scope(form: &Form) -> Answer {
    if form.contains_key("scope") {
        token(form)
    } else {
        reply(400, json!({"error": "invalid_request", "error_description": "scope is missing"}))
    }
}

#[tokio::test(start_paused = true)]
async fn a_token_from_the_user_s_issuer_has_the_card_s_scopes() {
    for card in [oauth_card(), openid_card()] {
        let fake = world(card, Value::Null, token);
        let client = client(&fake, identity().token_url(TOKEN_URL));
        client.get_task("t1").await.unwrap();
        client.get_task("t1").await.unwrap();
        let for_the_card = fake.seen().into_iter().find(|seen| seen.url.contains("agent-card")).unwrap();
        assert_eq!(for_the_card.header("authorization"), Some("Bearer for none"));
        assert_eq!(auth_methods(&fake).len(), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn an_issuer_that_needs_a_scope_is_asked_again_once_the_card_has_named_it() {
    client(&with_issuer(needs_a_scope), identity().token_url(TOKEN_URL)).get_task("t1").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn without_a_readable_card_the_issuer_s_wish_for_a_scope_is_the_error() {
    let fake = Fake::new(|seen| if seen.url == TOKEN_URL { needs_a_scope(&form(seen)) } else { reply(401, "") });
    let locked = client(&fake, identity().token_url(TOKEN_URL)).get_task("t1").await.unwrap_err();
    assert!(locked.to_string().ends_with("invalid_request: scope is missing"), "{locked}");

    let fake = with_issuer(needs_a_scope);
    let credentials = Credentials::new().oauth2(identity().token_url(TOKEN_URL));
    let cardless = fake.at(AGENT).without_card().credentials(credentials).build().unwrap();
    assert!(matches!(cardless.get_task("t1").await, Err(Error::Token { .. })));
    assert!(fake.seen().iter().all(|seen| seen.url == TOKEN_URL));
}

#[tokio::test(start_paused = true)]
async fn the_scopes_are_those_of_the_scheme_for_programs() {
    let mut card = oauth_card();
    card["securitySchemes"]["people"] = json!({"type": "oauth2", "flows": {"authorizationCode": {"tokenUrl": "/t"}}});
    card["security"] = json!([{"people": ["browse"]}, {"s": ["call"]}]);
    trusting_the_issuer(&world(card, Value::Null, token)).get_task("t1").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_audience_and_the_resource_are_sent() {
    let fake = with_issuer(token);
    client(&fake, told_everything().audience("my api").resource("https://agent.test/")).get_task("t1").await.unwrap();
    let asked = form(&fake.calls()[0]);
    assert_eq!([&asked["audience"], &asked["resource"]], ["my api", "https://agent.test/"]);
}

#[tokio::test(start_paused = true)]
async fn the_secret_moves_to_the_body_when_basic_is_refused_and_stays_there() {
    let fake = with_issuer(only_in_the_body);
    let client = client(&fake, told_everything());
    client.get_task("t1").await.unwrap();
    tokio::time::advance(Duration::from_secs(600)).await;
    client.get_task("t1").await.unwrap();
    assert_eq!(auth_methods(&fake), ["basic", "post", "post"]);
}

#[tokio::test(start_paused = true)]
async fn a_chosen_auth_method_is_the_only_one_tried() {
    for (method, name, works) in [(ClientAuthMethod::Basic, "basic", false), (ClientAuthMethod::Post, "post", true)] {
        let fake = with_issuer(only_in_the_body);
        assert_eq!(client(&fake, told_everything().auth_method(method)).get_task("t1").await.is_ok(), works);
        assert_eq!(auth_methods(&fake), [name]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_token_endpoint_is_found_in_the_metadata_that_the_card_names() {
    let by_rfc_8414 = card_requiring(json!({"type": "oauth2", "oauth2MetadataUrl": METADATA_URL}), &["call"]);
    let metadata =
        json!({"token_endpoint": TOKEN_URL, "token_endpoint_auth_methods_supported": ["client_secret_post"]});
    for card in [openid_card(), by_rfc_8414] {
        let fake = world(card, metadata.clone(), only_in_the_body);
        trusting_the_issuer(&fake).get_task("t1").await.unwrap();
        assert_eq!(auth_methods(&fake), ["post"]);
        assert_eq!((fake.calls()[0].url.as_str(), fake.calls()[0].header("authorization")), (METADATA_URL, None));
    }
    let error = trusting_the_issuer(&world(openid_card(), json!({}), token)).get_task("t1").await.unwrap_err();
    assert!(error.to_string().ends_with("openid-configuration: it names no token_endpoint"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn metadata_cannot_send_the_secret_to_another_host_or_down_to_http() {
    let naming = |endpoint: &str| world(openid_card(), json!({"token_endpoint": endpoint}), token);

    let fake = naming(TOKEN_URL);
    let error = client(&fake, identity()).get_task("t1").await.unwrap_err();
    assert!(matches!(error, Error::OtherHost { host, .. } if host == "issuer.test"));
    assert!(fake.calls().is_empty());

    let fake = naming("https://other.test/token");
    let error = trusting_the_issuer(&fake).get_task("t1").await.unwrap_err();
    assert!(matches!(error, Error::OtherHost { host, .. } if host == "other.test"));
    assert!(auth_methods(&fake).is_empty());

    let fake = naming("http://issuer.test/token");
    assert!(matches!(trusting_the_issuer(&fake).get_task("t1").await, Err(Error::UnsafeAddress { .. })));
    assert!(auth_methods(&fake).is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_token_is_read_however_loosely_it_is_described() {
    for (key, value) in [("expires_in", json!(3599.5)), ("expires_in", json!(-1)), ("scope", json!(["call"]))] {
        let fake = with_issuer(move |_| reply(200, json!({"access_token": "for call", key: value})));
        client(&fake, told_everything()).get_task("t1").await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_given_in_the_issuer_s_words_without_the_secret() {
    let quoting = "got hush/hush, hush%2Fhush, aWQ6aHVzaCUyRmh1c2g=";
    let cases = [
        (401, json!({"errorCode": "invalid_client", "errorSummary": "No such id."}), "invalid_client: No such id.", 2),
        (200, json!({"error": "bad_credentials"}), "bad_credentials", 2),
        (400, json!({"error": "invalid_scope"}), "invalid_scope", 1),
        (400, json!({"error": quoting}), "got [redacted], [redacted], [redacted]", 2),
        (404, json!("no"), "HTTP 404 Not Found", 1),
        (307, json!(""), "HTTP 307 Temporary Redirect", 1),
        (200, json!({"id_token": "hush"}), "its reply is not a token", 1),
    ];
    for (status, body, why, tries) in cases {
        let fake = with_issuer(move |_| reply(status, &body).with("location", "https://other.test/token"));
        let error = client(&fake, told_everything()).get_task("t1").await.unwrap_err();
        assert_eq!(error.to_string(), format!("could not get an OAuth2 token: {TOKEN_URL}: {why}"));
        assert_eq!(fake.seen().len(), tries, "{why}");
    }
}

#[tokio::test(start_paused = true)]
async fn of_two_refusals_the_one_that_got_past_the_secret_is_given() {
    for takes_the_body in [false, true] {
        let fake = with_issuer(move |form| {
            if form.contains_key("client_secret") == takes_the_body {
                reply(403, json!({"error": "access_denied", "error_description": "no audience"}))
            } else {
                reply(401, json!({"error": "invalid_client"}))
            }
        });
        let error = client(&fake, told_everything()).get_task("t1").await.unwrap_err();
        assert!(error.to_string().ends_with("no audience"), "{error}");
    }
}
