//! The keys of a hub's file, a project's file and the settings. The binary refuses a key that it does not know.

use std::fs;

use crate::support::{BINARY, Ran, a2ax, command, home, run};

/// No address in these files is called.
const HUB: &str = r#"
[server]
listen = "127.0.0.1:0"
store = "sqlite:hub.db"
retention = "30d"
public_url = "https://agents.example"
trust_proxies = ["10.0.0.0/8"]
allow_origins = ["https://app.example"]
allow_push_to = ["127.0.0.1"]
no_dedupe = true
no_auth = false
log_format = "json"

[tls]
cert = "cert.pem"
key = "key.pem"

[limits]
max_body = 32
max_text = 8
max_output = 128
max_parts = 1024
max_depth = 128
max_runs = 1000
max_caller_runs = 100
max_rate = 50
max_connections = 1000
heartbeat = "15s"
run_timeout = "0"

[jwt]
issuer = "https://login.example"
audience = "urn:hub"
jwks_url = "https://login.example/keys"
agents = ["weather"]
operator_claims = { groups = "agent-operators" }

[callers.shop]
token = [{ env = "FIRST" }, { file = "secret.txt" }]
api_key = { env = "FIRST" }
subject = "shop"
agents = ["weather"]
metrics = true

[operators.olga]
token = { env = "SECOND" }
api_key = [{ env = "SECOND" }]
subject = "olga"
agents = []
metrics = true

[agents.weather]
upstream = "https://weather.example"
bearer = { env = "FIRST" }
api_key = { file = "secret.txt" }
api_key_header = "X-Key"
headers = { X-Team = { env = "FIRST" } }
allow_hosts = ["files.example"]
override_host = "inside.example"
cacert = "cert.pem"
cert = "cert.pem"
cert_key = "key.pem"
protocol = "rest"
a2a_version = "1.0"
tenant = "north"
timeout = "90s"
patience = "10m"
max_runs = 10

[agents.payments]
upstream = "https://payments.example"
oauth = { client_id = "hub", client_secret = { env = "FIRST" }, token_url = "https://login.example", scopes = ["pay"] }

[agents.payments.approvals]
operator_only = true
expire_after = "3d"
rules = [
  { question = "Send a receipt?", need = "input-required", answer = "yes" },
  { contains = "delete", need = "auth-required", deny = "no" },
]

[agents.program]
command = ['BINARY', "version"]
json_lines = true
env = { PLAIN = "text", HIDDEN = { env = "FIRST" } }
description = "A program"
card = "card.json"
max_runs = 32
"#;

const HUB_WITH_A_SECRET_STORE: &str = r#"
server.store = { env = "STORE" }
server.no_auth = true
agents.weather.upstream = "https://weather.example"
"#;

const PROJECT: &str = r#"
timeout = "10s"
retries = 3
card_ttl = "5m"

[agents.reviewer]
url = "https://review.example"
bearer_env = "FIRST"
api_key_env = "FIRST"
api_key_header = "X-Key"
header_env = { X-Team = "FIRST" }
allow_hosts = ["files.example"]
cacert = "cert.pem"
cert = "cert.pem"
cert_key = "key.pem"
verify_tls = true
plaintext = false
endpoint = true
override_host = "inside.example"
protocol = "rest"
a2a_version = "1.0"
tenant = "north"
extensions = ["urn:extension"]
resend = true
max_body = 32
max_output = 128
timeout = "10s"
retries = 3
card_ttl = "5m"

[agents.payments]
url = "https://payments.example"
oauth_client_id = "me"
oauth_client_secret_env = "FIRST"
oauth_token_url = "https://login.example"
oauth_scopes = ["pay"]
"#;

/// Runs a2ax with `--config` and this file, which has the files and variables that it names.
async fn with_file(text: &str, arguments: &[&str]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let files = [
        ("a2ax.toml", text.replace("BINARY", BINARY)),
        ("cert.pem", identity.cert.pem()),
        ("key.pem", identity.signing_key.serialize_pem()),
        ("secret.txt", "third-secret".to_owned()),
        ("card.json", r#"{"name": "Program"}"#.to_owned()),
    ];
    for (name, content) in files {
        fs::write(folder.path().join(name), content).unwrap();
    }
    let mut a2ax = command(BINARY);
    a2ax.args(arguments).arg("--config").arg(folder.path().join("a2ax.toml"));
    a2ax.envs([("FIRST", "first-secret"), ("SECOND", "second-secret"), ("STORE", "memory")]);
    run(&mut a2ax, b"").await
}

/// The file once for each of its tables, with an unknown key added to that table.
fn with_an_unknown_key(file: &str) -> Vec<String> {
    let tables = file.match_indices("\n[").map(|(start, _)| start).chain([file.len()]);
    tables.map(|end| format!("{}\ngone = 1{}", &file[..end], &file[end..])).collect()
}

#[tokio::test]
async fn a_hub_s_file_takes_its_keys_and_no_others() {
    let check = ["serve", "--check"];
    with_file(HUB, &check).await.exits(0);
    with_file(HUB_WITH_A_SECRET_STORE, &check).await.exits(0);
    for file in with_an_unknown_key(HUB) {
        with_file(&file, &check).await.exits(2).says("gone");
    }
}

#[tokio::test]
async fn a_project_s_file_takes_its_keys_and_no_others() {
    let list = ["agent", "list", "--offline"];
    let agents = with_file(PROJECT, &list).await.exits(0).json();
    assert_eq!(agents.as_array().unwrap().len(), 2);
    for file in with_an_unknown_key(PROJECT) {
        with_file(&file, &list).await.exits(2).says("gone");
    }
}

#[tokio::test]
async fn the_settings_take_their_keys_and_no_others() {
    let agent = crate::mock().await;
    a2ax(&["agent", "add", "scout", &agent.url]).await.exits(0);
    let readable = [
        ("timeout", "10s"),
        ("retries", "7"),
        ("card_ttl", "9m"),
        ("agents.scout.timeout", "11s"),
        ("agents.scout.retries", "8"),
        ("agents.scout.card_ttl", "8m"),
        ("agents.scout.verify_tls", "false"),
    ];
    for (key, value) in readable {
        a2ax(&["config", "set", key, value]).await.exits(0);
        a2ax(&["config", "get", "-o", "text", key]).await.prints(&format!("{value}\n"));
    }
    for key in ["agents.scout.bearer", "agents.scout.api_key"] {
        a2ax(&["config", "set", key, "secret"]).await.exits(0);
    }
    assert!(home().join("config.toml").is_file());
    a2ax(&["config", "set", "gone", "1"]).await.exits(2);
}
