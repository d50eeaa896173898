use std::{
    future::ready,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use a2ax_client::{Client, ClientCredentials, Credentials, Error, proto::ErrorKind};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::fake::*;

fn working() -> Answer {
    result(snapshot("working", &[]))
}

fn client(fake: &Arc<Fake>, credentials: Credentials) -> Client {
    fake.at(AGENT).credentials(credentials).build().unwrap()
}

fn card_with(scheme: Value) -> Value {
    let mut card = card(false);
    card["securitySchemes"] = json!({"s": scheme});
    card
}

#[tokio::test(start_paused = true)]
async fn credentials_go_with_the_card_s_request_and_with_every_call() {
    let fake = Fake::agent(card(false), |_| working());
    client(&fake, Credentials::new().bearer("\u{feff}tok\r\n").api_key("key").header("X-Org", " 7"))
        .get_task("t1")
        .await
        .unwrap();
    assert_eq!(fake.seen().len(), 2);
    for seen in fake.seen() {
        assert_eq!(
            ["authorization", "x-api-key", "x-org"].map(|name| seen.header(name)),
            ["Bearer tok", "key", "7"].map(Some)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_api_key_goes_where_the_card_says_unless_the_user_names_a_header() {
    let sent = async |place: &str, credentials: Credentials| {
        let fake = Fake::agent(card_with(json!({"type": "apiKey", "in": place, "name": "k"})), |_| working());
        client(&fake, credentials.api_key("a&b")).get_task("t1").await.unwrap();
        assert_eq!(fake.calls()[0].header("x-api-key"), None);
        fake.calls().remove(0)
    };
    assert_eq!(sent("header", Credentials::new()).await.header("k"), Some("a&b"));
    assert_eq!(sent("cookie", Credentials::new()).await.header("cookie"), Some("k=a&b"));
    assert_eq!(sent("query", Credentials::new()).await.url, "https://agent.test/rpc?k=a%26b");
    assert_eq!(sent("query", Credentials::new().api_key_header("Mine")).await.header("mine"), Some("a&b"));
}

#[tokio::test(start_paused = true)]
async fn a_card_cannot_point_credentials_at_another_host_or_down_to_http() {
    let call = async |url: &str, credentials: Credentials| {
        let fake = Fake::agent(json!({"name": "a", "url": url}), |_| working());
        let result = client(&fake, credentials).get_task("t1").await;
        assert_eq!(fake.calls().len(), usize::from(result.is_ok()));
        result
    };
    let token = || Credentials::new().bearer("tok");
    for credentials in [token(), Credentials::new().api_key("key"), Credentials::new().header("X-Secret", "s")] {
        assert!(
            matches!(call("https://other.test/", credentials).await, Err(Error::OtherHost { host, .. }) if host == "other.test")
        );
    }
    assert!(matches!(
        call("http://agent.test/", token().allow_host("agent.test")).await,
        Err(Error::UnsafeAddress { .. })
    ));
    assert!(call("https://AGENT.test:8443/", token()).await.is_ok());
    assert!(call("https://other.test/", token().allow_host("Other.test")).await.is_ok());
    assert!(call("https://other.test/", Credentials::new()).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_redirect_does_not_carry_credentials_to_another_host() {
    let fake = Fake::new(|seen| match seen.url.as_str() {
        "https://cdn.test/card" => reply(200, card(false)),
        "https://cdn.test/file" => reply(200, "bytes"),
        "https://agent.test/rpc" => reply(308, "").with("location", "https://cdn.test/rpc"),
        _ => reply(302, "").with("location", "https://cdn.test/card"),
    });
    let client = client(&fake, Credentials::new().bearer("tok").api_key("key"));
    assert!(matches!(client.get_task("t1").await, Err(Error::OtherHost { .. })));
    assert_eq!(client.fetch_file("https://cdn.test/file").await.unwrap(), "bytes");
    let elsewhere: Vec<_> = fake.seen().into_iter().filter(|seen| seen.url.contains("cdn.test")).collect();
    assert_eq!(elsewhere.len(), 2);
    assert!(elsewhere.iter().all(|seen| seen.header("authorization").or(seen.header("x-api-key")).is_none()));
}

#[tokio::test(start_paused = true)]
async fn no_error_holds_a_secret() {
    let quoting = json!({"jsonrpc": "2.0", "error": {"code": -32000, "message": "bad token hunter22"}});
    for answer in [reply(401, "who is hunter22?"), reply(200, quoting), reply(200, r#"{"result": "hunter22"}"#)] {
        let fake = Fake::script(card(false), [("GetTask", answer)]);
        let credentials = Credentials::new().bearer("hunter22");
        let error = client(&fake, credentials.clone()).get_task("t1").await.unwrap_err();
        assert!(
            error.to_string().contains("[redacted]")
                && !format!("{error} {error:?} {credentials:?}").contains("hunter22")
        );
    }
    let injected =
        Client::builder(AGENT).credentials(Credentials::new().bearer("hunter22\r\nX-Evil: 1")).build().unwrap_err();
    assert!(matches!(&injected, Error::Setting(why) if !why.contains("hunter22")));
}

#[tokio::test(start_paused = true)]
async fn a_token_function_is_asked_for_each_request_and_its_earlier_tokens_stay_redacted() {
    let fake = Fake::agent(card(false), |_| reply(403, "neither secret-0 nor secret-1"));
    let issued = AtomicUsize::new(0);
    let next_token = move || ready(Ok(format!("secret-{}\n", issued.fetch_add(1, Ordering::Relaxed))));

    let error = client(&fake, Credentials::new().bearer_from(next_token)).get_task("t1").await.unwrap_err();

    let seen = fake.seen();
    let sent: Vec<_> = seen.iter().map(|request| request.header("authorization")).collect();
    assert_eq!(sent, [Some("Bearer secret-0"), Some("Bearer secret-1")]);
    assert!(error.to_string().contains("neither [redacted] nor [redacted]"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn nothing_is_sent_when_a_token_function_fails() {
    let fake = Fake::agent(card(false), |_| working());
    let credentials = Credentials::new().bearer_from(|| ready(Err("signed out".into())));

    let error = client(&fake, credentials).get_task("t1").await.unwrap_err();

    assert!(error.to_string().contains("signed out"), "{error}");
    assert!(fake.seen().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_password_in_the_address_becomes_a_header() {
    let fake = Fake::agent(card(false), |_| working());
    fake.at("https://me:p%40ss@agent.test").build().unwrap().get_task("t1").await.unwrap();
    assert!(
        fake.seen()
            .iter()
            .all(|seen| seen.header("authorization") == Some("Basic bWU6cEBzcw==") && !seen.url.contains('@'))
    );
}

const ISSUER: &str = "https://issuer.test/token";

/// Its tokens last 90 seconds, and the agent takes them while `usable` says so, given their age.
fn oauth_agent(card: Value, usable: impl Fn(Duration) -> bool + Send + 'static) -> Arc<Fake> {
    let mut issued = Vec::new();
    Fake::agent(card, move |seen| {
        if seen.url.ends_with("/token") {
            issued.push(Instant::now());
            let token =
                json!({"access_token": (issued.len() - 1).to_string(), "token_type": "Bearer", "expires_in": 90});
            return reply(200, token).with("content-type", "application/json").after(1);
        }
        let token: usize = seen.header("authorization").unwrap().trim_start_matches("Bearer ").parse().unwrap();
        if usable(issued[token].elapsed()) { working() } else { reply(401, "stale") }
    })
}

fn oauth(token_url: Option<&str>) -> Credentials {
    Credentials::new().oauth2(
        token_url.into_iter().fold(ClientCredentials::new("id", "secret").scope("a2a"), ClientCredentials::token_url),
    )
}

fn tokens_issued(fake: &Fake) -> usize {
    fake.calls().iter().filter(|seen| seen.url.ends_with("/token")).count()
}

async fn twenty_calls(client: &Client) {
    assert!(join_all((0..20).map(|_| client.get_task("t1"))).await.iter().all(Result::is_ok));
}

#[tokio::test(start_paused = true)]
async fn a_token_is_fetched_once_for_all_callers_and_renewed_early() {
    let fake = oauth_agent(card(false), |age| age < Duration::from_secs(30));
    let client = client(&fake, oauth(Some(ISSUER)));
    twenty_calls(&client).await;
    tokio::time::advance(Duration::from_secs(31)).await;
    twenty_calls(&client).await;
    assert_eq!((tokens_issued(&fake), fake.calls().len()), (2, 42));
    let request = &fake.calls()[0];
    assert_eq!(
        (&request.body[..], request.header("authorization")),
        (&b"grant_type=client_credentials&scope=a2a"[..], Some("Basic aWQ6c2VjcmV0"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_401_gets_one_new_token_for_all_and_one_more_try() {
    let fake = oauth_agent(card(false), |age| age < Duration::from_secs(5));
    let patient = client(&fake, oauth(Some(ISSUER)));
    twenty_calls(&patient).await;
    tokio::time::advance(Duration::from_secs(10)).await;
    twenty_calls(&patient).await;
    assert_eq!(tokens_issued(&fake), 2);

    let fake = oauth_agent(card(false), |_| false);
    let error = client(&fake, oauth(Some(ISSUER))).get_task("t1").await.unwrap_err();
    assert!(error.kind() == Some(ErrorKind::Unauthenticated) && error.to_string().contains("401"));
    assert_eq!((tokens_issued(&fake), fake.calls().len()), (2, 4));
}

#[tokio::test(start_paused = true)]
async fn the_card_may_name_the_issuer_but_only_on_a_trusted_host() {
    let call = async |token_url: &str, credentials| {
        let fake = oauth_agent(
            card_with(json!({"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": token_url}}})),
            |_| true,
        );
        (client(&fake, credentials).get_task("t1").await.is_ok(), tokens_issued(&fake))
    };
    assert_eq!(call("https://agent.test/token", oauth(None)).await, (true, 1));
    assert_eq!(call(ISSUER, oauth(None)).await, (false, 0));
    assert_eq!(call(ISSUER, oauth(None).allow_host("issuer.test")).await, (true, 1));
}

#[tokio::test(start_paused = true)]
async fn the_issuer_s_refusal_is_reported() {
    let fake = Fake::new(|_| reply(401, json!({"error": "invalid_client"})).with("content-type", "application/json"));
    let error = client(&fake, oauth(Some(ISSUER))).get_task("t1").await.unwrap_err();
    assert_eq!(error.to_string(), "could not get an OAuth2 token: https://issuer.test/token: invalid_client");
}

#[tokio::test(start_paused = true)]
async fn a_secret_is_redacted_in_each_form_in_which_it_travels() {
    let credentials = Credentials::new().api_key("key/with+signs").header("Cookie", "a=1; session=crumbs-123");
    let client = Client::builder("https://me:pass%40word@agent.test/?code=query-secret")
        .credentials(credentials)
        .build()
        .unwrap();
    for quoted in
        ["key/with+signs", "key%2Fwith%2Bsigns", "crumbs-123", "pass@word", "bWU6cGFzc0B3b3Jk", "query-secret"]
    {
        assert_eq!(client.redact(format!("saw {quoted}.")), "saw [redacted].");
    }
}

#[tokio::test(start_paused = true)]
async fn the_card_s_scopes_are_asked_for_and_a_loose_token_reply_reads() {
    let mut card = card_with(json!({"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token"}}}));
    card["security"] = json!([{"s": ["read", "write"]}]);
    let token = reply(200, json!({"access_token": "t", "expires_in": "3599"}));
    let fake = Fake::script(card, [("https://agent.test/token", token), ("GetTask", working())]);
    client(&fake, Credentials::new().oauth2(ClientCredentials::new("id", "secret"))).get_task("t1").await.unwrap();
    assert!(fake.calls()[0].body.ends_with(b"scope=read+write"));
}

#[tokio::test(start_paused = true)]
async fn a_linked_file_gets_the_credentials_only_at_the_server_that_was_named() {
    let sent_to = async |url: &str, credentials: Credentials| {
        let fake = Fake::agent(card(false), |_| reply(200, "file"));
        fake.at(AGENT).credentials(credentials.bearer("secret")).build().unwrap().fetch_file(url).await.unwrap();
        fake.calls()[0].header("authorization").is_some()
    };
    assert!(sent_to("/files/1", Credentials::new()).await);
    assert!(!sent_to("https://agent.test:8443/1", Credentials::new()).await);
    assert!(sent_to("https://agent.test:8443/1", Credentials::new().allow_host("agent.test")).await);
}
