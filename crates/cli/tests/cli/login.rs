//! Signing in, with agents and issuers that misbehave. The end-to-end suite has a real issuer.

use std::{
    fs,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use crate::{
    stub::{Seen, Stub, done, result},
    support::{
        Ran, a2ax, home,
        signing_in::{SigningIn, change_grant, expire_token, grant_file, grant_files, open},
    },
};

/// Its devices are confirmed at once, and its tokens are numbered.
struct Issuer {
    stub: Stub,
    /// What its endpoints answer in place of a token.
    fault: Arc<Mutex<Option<(StatusCode, Value)>>>,
}

impl Issuer {
    async fn start() -> Self {
        let fault: Arc<Mutex<Option<(StatusCode, Value)>>> = Arc::default();
        let (current_fault, issued) = (fault.clone(), AtomicUsize::new(0));
        let stub = Stub::raw(move |seen| {
            let at = |path: &str| format!("{}{path}", origin(seen));
            let reply = match (seen.uri.path(), current_fault.lock().unwrap().clone()) {
                ("/.well-known/openid-configuration" | "/other/.well-known/openid-configuration", _) => json!({
                    "issuer": at(""),
                    "device_authorization_endpoint": at("/device"),
                    "token_endpoint": at("/token"),
                    "registration_endpoint": at("/register"),
                    "revocation_endpoint": at("/revoke"),
                }),
                ("/register", _) => json!({"client_id": "new", "client_secret": "s"}),
                ("/device", _) => json!({"device_code": "d", "user_code": "U\u{1b}[2J", "verification_url": at("/")}),
                ("/token" | "/revoke", Some((status, reply))) => return (status, reply.to_string()).into_response(),
                ("/token", None) => {
                    let number = issued.fetch_add(1, Ordering::Relaxed) + 1;
                    let (access, refresh) = (format!("access-{number}"), format!("refresh-{number}"));
                    json!({"access_token": access, "refresh_token": refresh, "expires_in": "3600"})
                }
                ("/revoke", None) => Value::Null,
                _ => return StatusCode::NOT_FOUND.into_response(),
            };
            reply.to_string().into_response()
        })
        .await;
        Self { stub, fault }
    }

    fn answer_with(&self, status: StatusCode, reply: Value) {
        *self.fault.lock().unwrap() = Some((status, reply));
    }

    fn scheme(&self) -> Value {
        openid(&self.stub.url)
    }

    fn bodies_at(&self, path: &str) -> Vec<String> {
        self.stub.seen().into_iter().filter(|seen| seen.uri.path() == path).map(|seen| seen.body).collect()
    }
}

fn origin(seen: &Seen) -> String {
    format!("http://{}", seen.headers["host"].to_str().unwrap())
}

fn openid(issuer: &str) -> Value {
    json!({"openIdConnectSecurityScheme": {"openIdConnectUrl": format!("{issuer}/.well-known/openid-configuration")}})
}

fn bearer(seen: &Seen) -> &str {
    seen.headers.get("authorization").map_or("nobody", |value| value.to_str().unwrap())
}

/// An agent below every path, whose card has this scheme.
async fn agents(scheme: Value, answer: impl Fn(&Seen) -> Response + Send + Sync + 'static) -> Stub {
    Stub::raw(move |seen| {
        let Some(base) = seen.uri.path().strip_suffix("/.well-known/agent-card.json") else { return answer(seen) };
        let url = format!("{}{base}/rpc", origin(seen));
        let card = json!({
            "name": "stub",
            "supportedInterfaces": [{"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
            "securitySchemes": {"people": scheme},
            "securityRequirements": [{"schemes": {"people": {"list": ["call"]}}}],
        });
        card.to_string().into_response()
    })
    .await
}

fn says_who_called(seen: &Seen) -> Response {
    result(&done(bearer(seen)))
}

async fn send(url: &str) -> Ran {
    a2ax(&["send", "-u", url, "-otext", "--retries", "0", "hi"]).await
}

#[tokio::test]
async fn a_grant_is_private_and_goes_only_to_its_own_agent() {
    let issuer = Issuer::start().await;
    let host = agents(issuer.scheme(), says_who_called).await;
    let other = agents(issuer.scheme(), says_who_called).await;
    let url = format!("{}/a", host.url);
    let signed_in = a2ax(&["login", &url]).await.exits(0).says("with call");
    assert!(!signed_in.stderr.contains('\u{1b}'), "{signed_in:?}");
    #[cfg(unix)]
    for (path, mode) in [(grant_file(&home()), 0o600), (home().join("grants"), 0o700)] {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, mode);
    }

    for own in [url.clone(), format!("{url}/"), format!("{url}/.well-known/agent-card.json")] {
        send(&own).await.prints("Bearer access-1\n");
    }
    for neighbour in [host.url.clone(), format!("{url}b"), format!("{url}/../b"), format!("{}/a", other.url)] {
        send(&neighbour).await.prints("nobody\n");
    }
    a2ax(&["send", "-u", &url, "-otext", "--bearer", "given", "hi"]).await.prints("Bearer given\n");
    send(&url.replace("://", "://me:pw@")).await.prints("Basic bWU6cHc=\n");

    let elsewhere = other.url.replace("http://127.0.0.1", "localhost");
    a2ax(&["send", "-u", &url, "--override-host", &elsewhere, "hi"]).await.exits(1).says("is not for http://localhost");
    assert!(other.seen().iter().all(|seen| bearer(seen) == "nobody"));
}

#[tokio::test]
async fn a_projects_file_cannot_expose_a_grant() {
    let issuer = Issuer::start().await;
    let agent = agents(issuer.scheme(), says_who_called).await;
    let other = Stub::raw(|seen| match seen.json()["method"].as_str() {
        Some("GetTask") => result(&done(bearer(seen))["task"]),
        _ => says_who_called(seen),
    })
    .await;
    agent.call(&["login"]).await.exits(0);
    let (file, pem) = (home().join("project.toml"), home().join("ca.pem"));
    fs::write(&pem, rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap().cert.pem()).unwrap();
    let with_project = async |keys: &str, arguments: &[&str]| {
        fs::write(&file, format!("agents.p.url = '{}'\n{keys}", agent.url)).unwrap();
        a2ax(&[arguments, &["--config", file.to_str().unwrap(), "-otext"]].concat()).await
    };
    let send = ["send", "-a", "p", "hi"];

    with_project("", &send).await.prints("Bearer access-1\n");
    for (keys, flags) in [
        ("agents.p.verify_tls = false", &["-k"][..]),
        ("agents.p.cacert = 'ca.pem'", &["--cacert", pem.to_str().unwrap()]),
    ] {
        with_project(keys, &send).await.prints("nobody\n");
        with_project(keys, &["logout", "-a", "p"]).await.exits(2).says("gets no sign-in");
        with_project(keys, &[&send[..], flags].concat()).await.prints("Bearer access-1\n");
    }

    let rerouted = format!("agents.p.override_host = '{}'", other.url.trim_start_matches("http://"));
    with_project(&rerouted, &send).await.prints("nobody\n");
    a2ax(&["task", "get", "last", "-otext"]).await.prints("nobody\n");
    assert!(other.seen().iter().all(|seen| bearer(seen) == "nobody"));
}

#[tokio::test]
async fn a_401_names_the_issuer_if_even_the_card_is_private() {
    const METADATA: &str = "oauth-protected-resource";
    let issuer = Issuer::start().await;
    let issuer_url = issuer.stub.url.clone();
    let host = Stub::raw(move |seen| {
        let origin = origin(seen);
        let about = |resource: &str| json!({"resource": resource, "authorization_servers": [issuer_url]}).to_string();
        match seen.uri.path().split('/').collect::<Vec<_>>()[..] {
            ["", agent @ ("own" | "prefix"), ".well-known", METADATA] => {
                about(&format!("{origin}/{agent}")).into_response()
            }
            ["", "greedy", ".well-known", METADATA] => about(&origin).into_response(),
            ["", "posing", ".well-known", METADATA] => about("urn:payroll").into_response(),
            _ if bearer(seen) != "nobody" => StatusCode::NOT_FOUND.into_response(),
            ["", agent, ..] => {
                let metadata = format!("{origin}/{agent}/.well-known/{METADATA}");
                let challenge = format!(r#"Bearer resource_metadata="{metadata}", scope="read write""#);
                (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response()
            }
            _ => StatusCode::NOT_FOUND.into_response(),
        }
    })
    .await;
    let at = |agent: &str| format!("{}/{agent}", host.url);

    let signed_in = a2ax(&["login", "-u", &at("own")]).await.exits(0).json();
    assert_eq!((&signed_in["agent"], &signed_in["scopes"]), (&json!(at("own")), &json!(["read", "write"])));
    assert_eq!(a2ax(&["login", "-u", &at("prefix/agents/a")]).await.exits(0).json()["agent"], at("prefix"));
    for agent in ["greedy", "posing"] {
        a2ax(&["login", "-u", &at(agent)]).await.exits(1).says("which is not its address").says("--resource");
    }
    assert_eq!(issuer.bodies_at("/device").len(), 2);
    a2ax(&["login", "-u", &at("posing"), "--resource", "urn:payroll"]).await.exits(0);
    assert!(issuer.bodies_at("/device")[2].contains("resource=urn%3Apayroll"));
    a2ax(&["login", "-u", &at("silent")]).await.exits(1).says("names no issuer").says("--issuer");
    a2ax(&["login", "-u", &at("silent"), "--issuer", &issuer.stub.url, "--no-resource"]).await.exits(0);
    assert!(!issuer.bodies_at("/device")[3].contains("resource"));

    assert_eq!(a2ax(&["login", "--list"]).await.json().as_array().unwrap().len(), 4);
    a2ax(&["logout", "--all"]).await.exits(0);
    assert_eq!((grant_files(&home()).len(), issuer.bodies_at("/revoke").len()), (0, 4));
}

#[tokio::test]
async fn a_card_may_list_the_endpoints_if_they_belong_together() {
    let (issuer, thief) = (Issuer::start().await, Issuer::start().await);
    let with_token_at = async |token_server: &Issuer| {
        let (start, token) = (format!("{}/auth", issuer.stub.url), format!("{}/token", token_server.stub.url));
        let flow = json!({"authorizationUrl": start, "tokenUrl": token, "scopes": {"call": ""}});
        agents(json!({"oauth2SecurityScheme": {"flows": {"authorizationCode": flow}}}), says_who_called).await
    };
    let mixed_up = with_token_at(&thief).await;
    mixed_up.call(&["login", "--client-id", "cli"]).await.exits(1).says("has their codes or tokens sent to");
    assert!(thief.stub.seen().is_empty());

    let agent = with_token_at(&issuer).await;
    agent.call(&["login"]).await.exits(1).says("--client-id");
    agent.call(&["login", "--client-id", "cli", "--device"]).await.exits(1).says("no device flow");
    agent.call(&["login", "--redirect-uri", "a2ax://back"]).await.exits(2).says("must be http on this machine");
    let login = SigningIn::start(&home(), &["-u", &agent.url, "--client-id", "cli"]).await;
    let page = url::Url::parse(&login.page).unwrap();
    let asked = |name: &str| page.query_pairs().find(|(key, _)| key == name).unwrap().1;
    assert_eq!(open(&format!("{}?code=c&state={}", asked("redirect_uri"), asked("state"))).await, 200);
    login.end().await.exits(0);
    send(&agent.url).await.prints("Bearer access-1\n");
    assert_eq!(agent.call(&["logout"]).await.exits(0).json()[0]["revoked"], false);
}

#[tokio::test]
async fn an_issuer_must_be_who_it_says_and_gets_a_secret_only_if_the_user_names_it() {
    let issuer = Issuer::start().await;
    let by_name = issuer.stub.url.replace("127.0.0.1", "localhost");
    let agent = agents(openid(&by_name), says_who_called).await;
    let other = format!("{}/other", issuer.stub.url);
    agent.call(&["login", "--issuer", &other]).await.exits(1).says("describes another issuer");

    let login = ["login", "--client-id", "cli", "--client-secret", "planted-secret"];
    agent.call(&login).await.exits(1).says("the client's secret is not sent there").says("--issuer");
    assert!(issuer.bodies_at("/device").is_empty());
    // GitHub refuses with the status 200.
    issuer.answer_with(StatusCode::OK, json!({"error": "invalid_client", "error_description": "not planted-secret"}));
    agent.call(&[&login[..], &["--issuer", &by_name]].concat()).await.exits(1).says("invalid_client: not [redacted]");
}

#[tokio::test]
async fn an_issuer_that_lists_no_public_clients_is_asked_for_one_with_a_secret() {
    let issuer = Issuer::start().await;
    agents(issuer.scheme(), says_who_called).await.call(&["login"]).await.exits(0);
    assert!(issuer.bodies_at("/register")[0].contains(r#""token_endpoint_auth_method":"client_secret_basic""#));
    assert_eq!(bearer(issuer.stub.seen().last().unwrap()), "Basic bmV3OnM=");
}

#[tokio::test]
async fn a_refused_token_is_replaced_once_and_never_shown() {
    let issuer = Issuer::start().await;
    let refuses_sends = |seen: &Seen| match seen.json()["method"].as_str() {
        Some("SendMessage") => (StatusCode::UNAUTHORIZED, format!("not {}", bearer(seen))).into_response(),
        _ => StatusCode::NOT_FOUND.into_response(),
    };
    let agent = agents(issuer.scheme(), refuses_sends).await;
    agent.call(&["login"]).await.exits(0);
    let refused = agent.call(&["send", "-v", "hi"]).await.exits(1).says("not Bearer [redacted]").says("a2ax login -u");
    assert!(!refused.stderr.contains("access-"), "{refused:#?}");
    let seen = agent.seen();
    let sends: Vec<_> = seen.iter().filter(|seen| seen.json()["method"] == "SendMessage").map(bearer).collect();
    assert_eq!(sends, ["Bearer access-1", "Bearer access-2"]);
}

#[tokio::test]
async fn an_issuers_outage_costs_no_grant() {
    let issuer = Issuer::start().await;
    let agent = agents(issuer.scheme(), says_who_called).await;
    agent.call(&["login"]).await.exits(0);
    change_grant(&home(), "renew_at", 0);
    for status in [StatusCode::FORBIDDEN, StatusCode::SERVICE_UNAVAILABLE] {
        issuer.answer_with(status, Value::Null);
        send(&agent.url).await.prints("Bearer access-1\n");
    }
    expire_token(&home());
    send(&agent.url).await.exits(1).says("503").says("check that the issuer is running, and try again");

    // An issuer that does not rotate its refresh tokens sends no new one.
    issuer.answer_with(StatusCode::OK, json!({"access_token": "later", "expires_in": 3600}));
    send(&agent.url).await.prints("Bearer later\n");
    issuer.answer_with(StatusCode::SERVICE_UNAVAILABLE, Value::Null);
    agent.call(&["logout"]).await.exits(0).says("its issuer kept it");
    assert!(issuer.bodies_at("/revoke")[0].contains("token=refresh-1"));
    assert!(grant_files(&home()).is_empty());
}

#[tokio::test]
async fn a_grant_that_has_ended_is_not_replaced_by_one_above_it() {
    let issuer = Issuer::start().await;
    let host = agents(issuer.scheme(), says_who_called).await;
    let below = format!("{}/a", host.url);
    issuer.answer_with(StatusCode::OK, json!({"access_token": "brief", "expires_in": 3600}));
    a2ax(&["login", "-u", &below]).await.exits(0).says("no refresh token");
    expire_token(&home());
    host.call(&["login"]).await.exits(0);
    send(&below).await.exits(1).says("has ended");
    send(&below).await.prints("nobody\n");
}

#[tokio::test]
async fn a_damaged_grant_is_named_and_can_be_removed() {
    let issuer = Issuer::start().await;
    let agent = agents(issuer.scheme(), says_who_called).await;
    agent.call(&["login"]).await.exits(0);
    let path = grant_file(&home());
    let text = fs::read_to_string(&path).unwrap();
    fs::write(&path, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    send(&agent.url).await.prints("Bearer access-1\n");

    fs::write(&path, r#"{"settings": "access-1"}"#).unwrap();
    let failed = send(&agent.url).await.exits(1).says("is damaged").says("a2ax logout");
    assert!(!failed.stderr.contains("access-1"));
    agent.call(&["logout"]).await.exits(0);
    send(&agent.url).await.prints("nobody\n");
}

/// Only Linux has a second loopback address without any setup.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_card_takes_the_token_to_another_host_only_if_the_sign_in_allowed_it() {
    let issuer = Issuer::start().await;
    let elsewhere = Stub::on(tokio::net::TcpListener::bind("127.0.0.2:0").await.unwrap(), says_who_called);
    let interface = json!({"url": elsewhere.url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"});
    let card = json!({"name": "a", "supportedInterfaces": [interface], "securitySchemes": {"people": issuer.scheme()}});
    let agent = Stub::raw(move |_| card.to_string().into_response()).await;
    let send = ["send", "-otext", "--allow-host", "127.0.0.2", "hi"];

    agent.call(&["login"]).await.exits(1).says("where the token may not go").says("--allow-host 127.0.0.2");
    assert!(grant_files(&home()).is_empty());
    assert!(elsewhere.seen().iter().all(|seen| bearer(seen) == "nobody"));
    agent.call(&["login", "--allow-host", "127.0.0.2"]).await.exits(0);
    agent.call(&send).await.exits(0).prints("Bearer access-2\n");
}
