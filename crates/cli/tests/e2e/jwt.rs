//! JWT authentication against `oidc-provider`, a certified OpenID Connect issuer.

use std::fs;

use a2ax_client::{Client, Credentials};
use a2ax_hub::HubClient;
use tempfile::tempdir;

use crate::{issuer::Issuer, serving::call, support::served::Served};

#[tokio::test]
async fn real_tokens_are_checked_and_tasks_outlast_a_key_rotation() {
    let home = tempdir().unwrap();
    let (mut issuer, other) = (Issuer::start().await, Issuer::start().await);
    let url = issuer.url.clone();
    let served = Served::start(home.path(), &["mock", "--jwt-issuer", &url, "--jwt-audience", "urn:agent"]).await;
    let a2ax = async |token: &str, arguments: &[&str]| {
        served.call(home.path(), &[arguments, &["--bearer", token]].concat()).await
    };

    let alice = issuer.token("alice", "urn:agent").await;
    let id = a2ax(&alice, &["send", "ask"]).await.exits(9).id();
    for client in ["py10", "py03", "js10", "js03"] {
        assert_eq!(call(client, &served.url, &["--token", &alice, "hi"]).await["text"], "hi", "{client}");
    }
    a2ax(&issuer.token("bob", "urn:agent").await, &["task", "get", &id]).await.exits(1).says("no such task");
    a2ax(&issuer.token("alice", "urn:other").await, &["send", "hi"]).await.exits(1).says("another audience");
    a2ax(&issuer.token("late", "urn:agent").await, &["send", "hi"]).await.exits(1).says("has expired");
    a2ax(&other.token("alice", "urn:agent").await, &["send", "hi"]).await.exits(1).says("not signed by");

    issuer.rotate_key().await;
    a2ax(&issuer.token("alice", "urn:agent").await, &["task", "reply", "-otext", &id, "yes"]).await.prints("got yes\n");
    a2ax(&alice, &["send", "hi"]).await.exits(1).says("not signed by");
}

#[tokio::test]
async fn a_hubs_file_gives_the_holders_of_tokens_their_names_agents_and_roles() {
    let (home, issuer) = (tempdir().unwrap(), Issuer::start().await);
    let url = &issuer.url;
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
        let credentials = Credentials::new().bearer(issuer.token(holder, "urn:hub").await);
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
