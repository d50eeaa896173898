//! JWT authentication against `oidc-provider`, a certified OpenID Connect issuer.

use std::{fs, process::Stdio};

use a2ax_client::{Client, Credentials};
use a2ax_hub::HubClient;
use tempfile::tempdir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Child,
};

use crate::{
    peer::PEERS,
    serving::call,
    support::{command, run, served::Served},
};

/// Each start has a new signing key. Gives the issuer's URL.
pub async fn issuer(port: &str) -> (Child, String) {
    let mut process = command(PEERS).args(["serve", "oidc", port]).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines();
    loop {
        let line = lines.next_line().await.unwrap().expect("try `e2e/peers/peers serve oidc 0`");
        if line.starts_with("http://") {
            return (process, line);
        }
    }
}

async fn token(issuer: &str, client: &str, audience: &str) -> String {
    const FETCH: &str = "const [url, client_id, resource] = process.argv.slice(1);
        const body = new URLSearchParams({ grant_type: 'client_credentials', client_id, client_secret: 'secret', resource });
        fetch(url + '/token', { method: 'POST', body }).then((reply) => reply.text()).then(console.log)";
    let reply = run(command("node").args(["-e", FETCH, issuer, client, audience]), b"").await;
    reply.json()["access_token"].as_str().unwrap_or_else(|| panic!("{reply:?}")).to_owned()
}

#[tokio::test]
async fn real_tokens_are_checked_and_tasks_outlast_a_key_rotation() {
    let home = tempdir().unwrap();
    let ((mut first, url), (_other, other_url)) = (issuer("0").await, issuer("0").await);
    let served = Served::start(home.path(), &["mock", "--jwt-issuer", &url, "--jwt-audience", "urn:agent"]).await;
    let a2ax = async |token: &str, arguments: &[&str]| {
        served.call(home.path(), &[arguments, &["--bearer", token]].concat()).await
    };

    let alice = token(&url, "alice", "urn:agent").await;
    let id = a2ax(&alice, &["send", "ask"]).await.exits(9).id();
    for client in ["py10", "py03", "js10", "js03"] {
        assert_eq!(call(client, &served.url, &["--token", &alice, "hi"]).await["text"], "hi", "{client}");
    }
    a2ax(&token(&url, "bob", "urn:agent").await, &["task", "get", &id]).await.exits(1).says("no such task");
    a2ax(&token(&url, "alice", "urn:other").await, &["send", "hi"]).await.exits(1).says("another audience");
    a2ax(&token(&url, "late", "urn:agent").await, &["send", "hi"]).await.exits(1).says("has expired");
    a2ax(&token(&other_url, "alice", "urn:agent").await, &["send", "hi"]).await.exits(1).says("not signed by");

    first.kill().await.unwrap();
    let _rotated = issuer(url.rsplit(':').next().unwrap()).await;
    a2ax(&token(&url, "alice", "urn:agent").await, &["task", "reply", "-otext", &id, "yes"]).await.prints("got yes\n");
    a2ax(&alice, &["send", "hi"]).await.exits(1).says("not signed by");
}

#[tokio::test]
async fn a_hubs_file_gives_the_holders_of_tokens_their_names_agents_and_roles() {
    let (home, (_issuer, url)) = (tempdir().unwrap(), issuer("0").await);
    let path = home.path().join("a2ax.toml");
    let file = format!(
        r#"jwt = {{ issuer = "{url}", audience = "urn:hub", agents = ["open"], operator_claims = {{ client_id = "alice" }} }}
        callers.ana.subject = "alice"
        agents.open.command = ["printenv", "A2A_CALLER"]
        agents.closed.command = ["printenv", "A2A_CALLER"]"#
    );
    fs::write(&path, file).unwrap();
    let hub = Served::start(home.path(), &["serve", "--config", path.to_str().unwrap()]).await;
    let client = async |holder, path: &str| {
        let credentials = Credentials::new().bearer(token(&url, holder, "urn:hub").await);
        Client::builder(format!("{}{path}", hub.root())).credentials(credentials).build().unwrap()
    };

    assert_eq!(client("alice", "/agents/closed").await.send("who").await.unwrap().answer(), "ana\n");
    assert_eq!(client("bob", "/agents/open").await.send("who").await.unwrap().answer(), format!("{url}#bob\n"));
    assert!(client("bob", "/agents/closed").await.send("who").await.unwrap_err().to_string().contains("may not use"));
    assert_eq!(HubClient::new(client("alice", "").await).audit(1).await.unwrap(), []);
    assert!(
        HubClient::new(client("bob", "").await).audit(1).await.unwrap_err().to_string().contains("only an operator")
    );
}
