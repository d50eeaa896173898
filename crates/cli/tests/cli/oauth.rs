//! Each OAuth2 setting reaches the issuer, wherever it was given.

use std::fs;

use axum::response::IntoResponse;
use serde_json::json;

use crate::{
    stub::*,
    support::{BINARY, a2ax, command, home, run, served::Served},
};

const ASKED: &str =
    "grant_type=client_credentials&scope=call&client_id=me&client_secret=hush&audience=api&resource=urn%3Aagent";

async fn agent_and_issuer() -> (Stub, Stub) {
    let issuer = Stub::raw(|_| json!({"access_token": "issued"}).to_string().into_response()).await;
    (Stub::answering(done("let in")).await, issuer)
}

fn bodies(issuer: &Stub) -> Vec<String> {
    issuer.seen().into_iter().map(|seen| seen.body).collect()
}

fn saved(name: &str, text: &str) -> String {
    let path = home().join(name);
    fs::write(&path, text).unwrap();
    path.display().to_string()
}

#[tokio::test]
async fn as_flags_and_in_the_registry() {
    let (agent, issuer) = agent_and_issuer().await;
    let flags = format!(
        "--oauth-client-id me --oauth-client-secret hush --oauth-token-url {} --oauth-scope call \
         --oauth-audience api --oauth-resource urn:agent --oauth-auth-method post",
        issuer.url
    );
    let flags: Vec<&str> = flags.split(' ').collect();
    agent.call(&[&["send", "-o", "text", "hi"], &flags[..]].concat()).await.exits(0).prints("let in\n");
    assert_eq!(bodies(&issuer), [ASKED]);

    a2ax(&[&["agent", "add", "a", &agent.url], &flags[..]].concat()).await.exits(0);
    let before = bodies(&issuer).len();
    a2ax(&["send", "-a", "a", "hi"]).await.exits(0);
    a2ax(&["send", "-a", "a", "--oauth-audience", "other", "hi"]).await.exits(0);
    assert_eq!(bodies(&issuer)[before..], [ASKED.to_owned(), ASKED.replace("=api", "=other")]);
}

#[tokio::test]
async fn in_a_project_s_file() {
    let (agent, issuer) = agent_and_issuer().await;
    let file = format!(
        r#"[agents.a]
        url = "{}"
        oauth_client_id = "me"
        oauth_client_secret_env = "SECRET"
        oauth_token_url = "{}"
        oauth_scopes = ["call"]
        oauth_audience = "api"
        oauth_resource = "urn:agent"
        oauth_auth_method = "post""#,
        agent.url, issuer.url
    );
    let send = async |file: &str| {
        let arguments = ["send", "-a", "a", "--config", &saved("project.toml", file), "hi"];
        run(command(BINARY).env("SECRET", "hush").args(arguments), b"").await
    };
    send(&file).await.exits(0);
    assert_eq!(bodies(&issuer), [ASKED]);
    send(&file.replace("post", "jwt")).await.exits(2).says("must be basic or post");
}

#[tokio::test]
async fn in_a_hub_s_file() {
    let (agent, issuer) = agent_and_issuer().await;
    saved("secret", "hush");
    let file = format!(
        r#"agents.a.upstream = "{}"
        [agents.a.oauth]
        client_id = "me"
        client_secret.file = "secret"
        token_url = "{}"
        scopes = ["call"]
        audience = "api"
        resource = "urn:agent"
        auth_method = "client_secret_post""#,
        agent.url, issuer.url
    );
    let hub = Served::start(&home(), &["serve", "--config", &saved("a2ax.toml", &file)]).await;
    hub.call(&home(), &["send", "-o", "text", "hi"]).await.exits(0).prints("let in\n");
    assert_eq!(bodies(&issuer), [ASKED]);

    let mistaken = saved("mistaken.toml", &file.replace("_post", "_jwt"));
    a2ax(&["serve", "--check", "--config", &mistaken]).await.exits(2).says(":9: the OAuth2 auth method must be");
}
