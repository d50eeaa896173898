//! A hub whose callers come from `oidc-provider`. The dashboard's tour takes the same steps in a browser.

use std::{fs, net::TcpListener};

use a2ax_client::{Client, Credentials};
use a2ax_hub::HubClient;
use a2ax_proto::approval::Decision;
use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};
use url::Url;

use crate::{
    collector::{Collector, named},
    issuer::Issuer,
    support::{
        a2ax, home,
        served::{Served, at_home},
    },
};

fn http() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

fn serve(file: &str, flags: &[&str]) -> tokio::process::Command {
    fs::write(home().join("a2ax.toml"), file).unwrap();
    let mut serve = at_home(&home(), &[&["serve", "--config", "a2ax.toml"], flags].concat());
    serve.current_dir(home());
    serve
}

fn client(hub: &Served, path: &str, token: &str) -> Client {
    Client::builder(format!("{}{path}", hub.root())).credentials(Credentials::new().bearer(token)).build().unwrap()
}

/// Takes a step as the dashboard does.
async fn step(hub: &Served, name: &str, body: &Value) -> (u16, Value) {
    let reply = http().post(format!("{}/api/sign-in/{name}", hub.root())).body(body.to_string()).send().await.unwrap();
    (reply.status().as_u16(), serde_json::from_str(&reply.text().await.unwrap()).unwrap())
}

/// What the dashboard would send to finish this person's sign-in.
async fn come_back(hub: &Served, issuer: &Issuer, person: &str) -> Value {
    let (_, started) = step(hub, "start", &json!({})).await;
    let back = Url::parse(&issuer.authorize(started["url"].as_str().unwrap(), Some(person)).await).unwrap();
    assert!(back.as_str().starts_with(&format!("{}/dashboard/?", hub.root())), "{back}");
    let mut reply: Value = back.query_pairs().map(|(name, value)| (name.into_owned(), value.into_owned())).collect();
    assert_eq!(reply["state"], started["state"]);
    reply["verifier"] = started["verifier"].clone();
    reply
}

#[tokio::test]
async fn claims_give_a_holder_their_name_their_agents_and_their_role() {
    let claims = json!({
        "1": {"email": "ana@example.com", "email_verified": true, "groups": ["finance"]},
        "2": {"email": "ana@example.com", "email_verified": false},
        "3": {"email": "root", "realm_access": {"roles": ["user"]}},
        "4": {"realm_access": {"roles": ["user", "agent-operator"]}},
    });
    let issuer = Issuer::start_with(json!({"claims": claims})).await;
    let file = format!(
        r#"operators.root.subject = "nobody"
        agents.open.command = ["printenv", "A2A_CALLER"]
        agents.payments.command = ["printenv", "A2A_CALLER"]
        [jwt]
        issuer = "{}"
        audience = ["urn:hub", "urn:second"]
        name_claim = "email"
        operator_claims = {{ realm_access.roles = "agent-operator" }}
        agents = ["open"]
        grants = [{{ claims = {{ groups = "finance" }}, agents = ["payments"] }}]"#,
        issuer.url
    );
    let hub = Served::spawn(&mut serve(&file, &["--listen", "0"])).await;

    let by_subject = |subject| format!("{}#{subject}", issuer.url);
    let cases = [
        ("1", "user:ana@example.com".to_owned(), &["open", "payments"][..], false),
        ("2", by_subject("2"), &["open"], false),
        ("3", "user:root".to_owned(), &["open"], false),
        ("4", by_subject("4"), &["open"], true),
    ];
    for (person, name, agents, is_operator) in cases {
        let token = issuer.token_of(person, "urn:second").await;
        assert_eq!(client(&hub, "/agents/open", &token).send("who").await.unwrap().answer().trim(), name);
        let pays = client(&hub, "/agents/payments", &token).send("who").await.is_ok();
        assert_eq!(pays, agents.contains(&"payments"), "{name}");
        let api = HubClient::new(client(&hub, "", &token));
        assert_eq!(Vec::from_iter(api.agents().await.unwrap().into_iter().map(|agent| agent.name)), agents);
        assert_eq!(api.audit(1).await.is_ok(), is_operator, "{name}");
    }
}

#[tokio::test]
async fn a_server_does_not_start_with_an_issuer_that_calls_itself_otherwise() {
    let issuer = Issuer::start().await;
    let given = format!("{}/", issuer.url);
    let both = format!("given as {given:?}, but calls itself {:?}", issuer.url);
    a2ax(&["mock", "--listen", "0", "--jwt-issuer", &given, "--jwt-audience", "a"]).await.exits(2).says(&both);
    let file = format!("jwt = {{ issuer = {given:?}, audience = 'a' }}\nagents.a.command = ['cat']");
    crate::support::run(&mut serve(&file, &["--listen", "0"]), b"").await.exits(2).says(&both);
}

#[tokio::test]
async fn a_code_needs_its_issuer_and_its_own_verifier_and_must_not_have_expired() {
    let mut issuer = Issuer::start_with(json!({"codeSeconds": 3})).await;
    let file = format!(
        "jwt = {{ issuer = '{}', audience = 'urn:hub', dashboard.client_id = 'dashboard' }}\nagents.a.command = ['cat']",
        issuer.url
    );
    let hub = Served::spawn(&mut serve(&file, &["--listen", "0"])).await;
    let refuses = async |body: &Value, why: &str| {
        let (status, reply) = step(&hub, "finish", body).await;
        assert!(status == 401 && reply["error"]["message"].as_str().unwrap().contains(why), "{status} {reply}");
    };

    let late = come_back(&hub, &issuer, "ana").await;
    let expired = tokio::time::sleep(std::time::Duration::from_secs(4));
    let mut unnamed = come_back(&hub, &issuer, "ana").await;
    unnamed["iss"] = Value::Null;
    refuses(&unnamed, "not from this hub's issuer").await;
    let mut stolen = come_back(&hub, &issuer, "ana").await;
    stolen["verifier"] = late["verifier"].clone();
    refuses(&stolen, "no longer takes").await;
    expired.await;
    refuses(&late, "no longer takes").await;

    let foreign = http().post(format!("{}/api/sign-in/start", hub.root())).header("origin", "https://other.example");
    assert_eq!(foreign.send().await.unwrap().status(), 403);
    assert_eq!(step(&hub, "renew", &json!({"refreshToken": "x".repeat(20_000)})).await.0, 413);
    assert_eq!(step(&hub, "renew", &json!({"refreshToken": 5})).await.0, 400);

    // A page keeps its grant through a 503, and gives it up at a 401.
    issuer.stop().await;
    assert_eq!(step(&hub, "renew", &json!({"refreshToken": "any"})).await.0, 503);
}

/// Stops it as a deploy would, and gives all that it has said.
async fn stop(mut server: Served) -> String {
    kill_process(server.pid(), Signal::TERM).unwrap();
    assert!(server.process.wait().await.unwrap().success());
    server.greeting + &server.log.await.unwrap()
}

/// The first event of a feed, or the whole of any other reply.
async fn shown(request: reqwest::RequestBuilder) -> String {
    let mut reply = request.send().await.unwrap().error_for_status().unwrap();
    let is_feed = reply.url().path() == "/api/feed";
    let mut text = format!("{:?}", reply.headers());
    while !(is_feed && text.ends_with("\n\n"))
        && let Some(chunk) = reply.chunk().await.unwrap()
    {
        text += &String::from_utf8_lossy(&chunk);
    }
    text
}

#[tokio::test]
async fn no_secret_of_a_sign_in_or_a_caller_is_in_a_log_a_store_a_span_or_a_page() {
    let collector = Collector::start().await;
    let claims = json!({"o": {"email": "olga@example.com", "groups": "ops"}, "a": {"email": "ana@example.com"}});
    let issuer = Issuer::start_with(json!({"claims": claims})).await;
    let reserved = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = reserved.local_addr().unwrap().to_string();
    let root = format!("http://{address}");

    let mut mock = at_home(&home(), &["mock", "-v", "--listen", "0", "--store", "sqlite:agent.db"]);
    mock.args(["--trust-hub", &root, "--hub-agent", "mock"]).current_dir(home());
    let agent = Served::spawn(collector.receive_from(&mut mock, "agent")).await;
    let key = rcgen::KeyPair::generate().unwrap().serialize_pem();
    fs::write(home().join("identity.pem"), &key).unwrap();
    let file = format!(
        r#"server = {{ public_url = "{root}", store = "sqlite:hub.db" }}
        agents.mock = {{ upstream = "{}", identity = "jwt" }}
        [jwt]
        issuer = "{}"
        audience = "{root}"
        name_claim = "email"
        operator_claims.groups = "ops"
        dashboard = {{ client_id = "private-dashboard", client_secret.env = "CLIENT_SECRET" }}"#,
        agent.url, issuer.url
    );
    let mut hub = serve(&file, &["-v", "--listen", &address, "--identity-key", "identity.pem"]);
    drop(reserved);
    let hub = Served::spawn(collector.receive_from(hub.env("CLIENT_SECRET", "PLANTED secret"), "hub")).await;

    // Every JWT starts so, the hub's own among them.
    let mut secrets = vec!["eyJhbGci".to_owned(), "PLANTED".to_owned()];
    secrets.extend(key.lines().filter(|line| line.len() > 16 && !line.starts_with('-')).map(str::to_owned));
    let mut plant = |from: &Value, names: [&str; 2]| {
        let [first, second] = names.map(|name| from[name].as_str().unwrap_or_else(|| panic!("{from}")).to_owned());
        secrets.extend([first.clone(), second]);
        first
    };
    let mut places = Vec::new();

    let olgas_code = come_back(&hub, &issuer, "o").await;
    plant(&olgas_code, ["code", "verifier"]);
    let page = format!("{root}/dashboard/?code={}", olgas_code["code"].as_str().unwrap());
    places.push(("the page", shown(http().get(page)).await));
    let first = step(&hub, "finish", &olgas_code).await.1;
    plant(&first, ["accessToken", "refreshToken"]);
    let renewed = step(&hub, "renew", &first).await.1;
    let olga = plant(&renewed, ["accessToken", "refreshToken"]);
    assert!(olga.starts_with("eyJhbGci"));
    let anas_code = come_back(&hub, &issuer, "a").await;
    plant(&anas_code, ["code", "verifier"]);
    let ana = plant(&step(&hub, "finish", &anas_code).await.1, ["accessToken", "refreshToken"]);

    let paused = client(&hub, "", &ana).send("ask").await.unwrap().task().unwrap().clone();
    let inbox = HubClient::new(client(&hub, "", &olga));
    inbox.decide(&inbox.approvals().await.unwrap()[0].approval.id, Decision::approve()).await.unwrap();
    let done = client(&hub, "", &ana).watch_task(&paused.id).outcome().await.unwrap();
    assert!(done.answer().starts_with("got "), "{done:?}");
    places.push(("the task", format!("{done:?}")));
    assert_eq!(inbox.audit(1).await.unwrap()[0].by.as_deref(), Some("user:olga@example.com"));

    assert_eq!(step(&hub, "end", &renewed).await.0, 200);
    for (name, spent) in [("renew", &renewed), ("renew", &first), ("finish", &anas_code)] {
        let (status, refusal) = step(&hub, name, spent).await;
        assert_eq!(status, 401, "{name}");
        places.push(("a refusal", refusal.to_string()));
    }
    let direct = http().post(&agent.url).header("a2ax-caller", &ana).send().await.unwrap();
    assert_eq!(direct.status(), 401);
    places.push(("the agent's refusal", direct.text().await.unwrap()));

    let kinds = ["session", "agents", "board", "approvals", "audit", "timeline"];
    let mut topics = Vec::from(kinds.map(|kind| json!({"kind": kind})));
    topics.push(json!({"kind": "task", "taskId": paused.id}));
    let feed = http().post(format!("{root}/api/feed")).bearer_auth(&olga).body(json!({"topics": topics}).to_string());
    places.push(("the feed", shown(feed).await));
    let well_known =
        ["jwks.json", "oauth-protected-resource", "agent-card.json"].map(|name| format!(".well-known/{name}"));
    for path in well_known.iter().map(String::as_str).chain(["metrics", "api/sign-in", "api/audit"]) {
        places.push(("a route", shown(http().get(format!("{root}/{path}")).bearer_auth(&olga)).await));
    }
    places.push(("a start", step(&hub, "start", &json!({})).await.1.to_string()));

    places.push(("the hub's log", stop(hub).await));
    places.push(("the agent's log", stop(agent).await));
    let have_both =
        |spans: &[_]| ["hub", "agent"].iter().all(|it| named(spans, &format!("{it}: SendStreamingMessage")).len() > 1);
    places.push(("the spans", format!("{:?}", collector.until(have_both).await)));
    for (place, file) in [("the hub's store", "hub.db"), ("the agent's store", "agent.db")] {
        let log = fs::read(home().join(format!("{file}-wal"))).unwrap_or_default();
        places.push((place, String::from_utf8_lossy(&[fs::read(home().join(file)).unwrap(), log].concat()).into()));
    }

    for (place, text) in &places {
        // These show that the search would find a secret.
        if place.ends_with("store") || place.ends_with("log") || *place == "the feed" {
            assert!(text.contains("user:ana@example.com"), "{place} does not name the caller");
        }
        for secret in &secrets {
            assert!(!text.contains(secret), "{place} has {secret}");
        }
    }
}
