//! The client-credentials grant at `oidc-provider`, for an agent whose card has only an OpenID Connect scheme.

use std::fs;

use tempfile::tempdir;

use crate::{
    issuer::Issuer,
    support::{a2ax, served::Served},
};

#[tokio::test]
async fn the_token_endpoint_is_discovered_and_the_token_is_for_the_resource() {
    let (home, issuer) = (tempdir().unwrap(), Issuer::start().await);
    let url = &issuer.url;
    let agent = Served::start(home.path(), &["mock", "--jwt-issuer", url, "--jwt-audience", "urn:agent"]).await;
    let send = async |secret: &str, resource: &str, more: &[&str]| {
        let oauth = ["--oauth-client-id", "alice", "--oauth-client-secret", secret, "--oauth-resource", resource];
        a2ax(&[&["send", "-u", &agent.url, "-o", "text", "hi"], &oauth[..], more].concat()).await
    };

    send("secret", "urn:agent", &[]).await.exits(0).prints("hi\n");
    send("secret", "urn:agent", &["--oauth-auth-method", "post"]).await.exits(0).prints("hi\n");
    send("secret", "urn:agent", &["--oauth-token-url", &format!("{url}/token")]).await.exits(0).prints("hi\n");
    send("secret", "urn:other", &[]).await.exits(1).says("another audience");
    send("secret", "no uri", &[]).await.exits(1).says("invalid_target");
    send("mistaken", "urn:agent", &[]).await.exits(1).says("invalid_client");

    let path = home.path().join("a2ax.toml");
    let file = format!(
        r#"agents.a.upstream = "{}"
        agents.a.oauth = {{ client_id = "bob", client_secret.file = "secret", resource = "urn:agent" }}"#,
        agent.url
    );
    fs::write(&path, file).unwrap();
    fs::write(home.path().join("secret"), "secret").unwrap();
    let hub = Served::start(home.path(), &["serve", "--config", path.to_str().unwrap()]).await;
    hub.call(home.path(), &["send", "-o", "text", "hi"]).await.exits(0).prints("hi\n");
}
