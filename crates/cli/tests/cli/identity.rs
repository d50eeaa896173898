//! The mistakes in a hub's `identity` and `[jwt]`, and a key's rotation in a running hub.

use std::fs;

use crate::support::{Ran, home, run, served::at_home};

const HUB: &str = "server = { public_url = 'https://hub.example', identity_key = 'identity.pem' }\n";

fn new_pem() -> String {
    rcgen::KeyPair::generate().unwrap().serialize_pem()
}

async fn check(file: &str) -> Ran {
    fs::write(home().join("a2ax.toml"), file).unwrap();
    let mut check = at_home(&home(), &["serve", "--check", "--config", home().join("a2ax.toml").to_str().unwrap()]);
    run(check.env("ANA_TOKEN", "a").env("BOB_TOKEN", "b"), b"").await
}

#[tokio::test]
async fn the_manuals_files_are_right() {
    fs::write(home().join("identity.pem"), format!("\u{feff}{}", new_pem().replace('\n', "\r\n"))).unwrap();
    for page in [include_str!("../../../../docs/identity.md"), include_str!("../../../../docs/issuers.md")] {
        let file = page.split("```toml").nth(1).unwrap().split("```").next().unwrap();
        check(file).await.exits(0);
    }
}

#[tokio::test]
async fn an_identity_that_cannot_work_is_a_mistake_with_its_line() {
    let agent = |keys: &str| format!("agents.a = {{ upstream = 'http://127.0.0.1:1', {keys} }}");
    let signed = agent("identity = 'jwt'");
    check(&signed).await.exits(2).says(":1: the hub needs a key").says(":1: a token names the hub");
    check(&format!("{HUB}{signed}")).await.exits(2).says(":1: cannot read");
    fs::write(home().join("identity.pem"), rcgen::KeyPair::generate().unwrap().public_key_pem()).unwrap();
    check(&format!("{HUB}{signed}")).await.exits(2).says(":1: cannot use").says("no unencrypted private key");

    let cases = [
        (agent("identity = 'token'"), "`jwt` or `header`"),
        (agent("identity = 'header', headers.X-Forwarded-User.env = 'ANA_TOKEN'"), "no other key of the agent may"),
        (agent("identity = 'header'") + "\nserver.no_auth = true", "all callers are one"),
        ("agents.a = { command = ['cat'], identity = 'header' }".into(), "only for an upstream"),
    ];
    for (file, cause) in cases {
        check(&file).await.exits(2).says("a2ax.toml:1: ").says(cause);
    }
}

#[tokio::test]
async fn claims_that_would_let_everybody_in_and_a_client_that_cannot_work_are_mistakes() {
    let lines = [
        ("agents.a.command = ['cat']", ""),
        ("jwt.issuer = 'https://login.example'", ""),
        ("jwt.audience = []", "JWT authentication needs an audience"),
        ("jwt.operator_claims = { realm_access = {} }", "name at least one claim"),
        ("jwt.grants = [{ claims = {}, agents = ['a'] },", "name at least one claim"),
        ("  { claims.groups = 'x', agents = ['b'] }]", "there is no agent \"b\""),
    ];
    let mut ran = check(&lines.map(|(line, _)| line).join("\n")).await.exits(2);
    for ((_, cause), line) in lines.iter().zip(1..).skip(2) {
        ran = ran.says(&format!("a2ax.toml:{line}: {cause}"));
    }

    let start = "agents.a.command = ['cat']\njwt.issuer = 'https://login.example'\njwt.audience = 'a'\n";
    let cases = [
        ("jwt.scopes = ['read write']", "not one scope"),
        ("jwt.operator_claims.level = 5", "expected text, true, false or a table"),
        ("jwt.dashboard = { client_id = 'd', parameters.state = 'fixed' }", "the hub sets state by itself"),
        ("jwt.dashboard = { client_id = 'd', client_secret = 'hunter2' }", "a secret must be"),
    ];
    for (line, cause) in cases {
        let ran = check(&format!("{start}{line}")).await.exits(2).says("a2ax.toml:4: ").says(cause);
        assert!(!ran.stderr.contains("hunter2"));
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_program_behind_a_hub_knows_its_caller_before_and_after_a_rotation() {
    use std::{net::TcpListener, time::Duration};

    use rustix::process::{Signal, kill_process};

    use crate::support::{HUNG, served::Served};

    // The agent and the hub each need the other's address first.
    let reserved = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = reserved.local_addr().unwrap().to_string();
    let root = format!("http://{address}");
    let page = include_str!("../../../../docs/identity.md").replace("https://agents.example", &root);
    let line = page.lines().find_map(|line| line.strip_prefix("a2ax serve --listen 8000 ")).unwrap();
    let agent = Served::start(&home(), &Vec::from_iter(["serve"].into_iter().chain(line.split(' ')))).await;

    let file = page.split("```toml").nth(1).unwrap().split("```").next().unwrap();
    fs::write(home().join("a2ax.toml"), file.replace("http://127.0.0.1:8000", &agent.url)).unwrap();
    fs::write(home().join("identity.pem"), new_pem()).unwrap();
    drop(reserved);
    let mut serve = at_home(&home(), &["serve", "--config", "a2ax.toml", "--listen", &address]);
    let hub = Served::spawn(serve.current_dir(home()).env("ANA_TOKEN", "ana-1").env("BOB_TOKEN", "bob-1")).await;
    let who = async |token: &str| hub.call(&home(), &["send", "-otext", "--bearer", token, "hi"]).await.exits(0);
    who("ana-1").await.prints(&format!("{root}#ana\n\n"));

    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let published =
        async || http.get(format!("{root}/.well-known/jwks.json")).send().await.unwrap().text().await.unwrap();
    let before = published().await;
    fs::write(home().join("identity.pem"), new_pem()).unwrap();
    kill_process(hub.pid(), Signal::HUP).unwrap();
    let reloaded = async {
        while published().await == before {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(HUNG, reloaded).await.unwrap();
    who("bob-1").await.prints(&format!("{root}#bob\n\n"));
    agent.call(&home(), &["send", "hi"]).await.exits(1);
}
