//! `oidc-provider`, a certified OpenID Connect issuer, in a process of its own. `e2e/peers/README.md` describes it.
#![allow(dead_code, reason = "each suite uses its own part")]

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Child,
};
use url::form_urlencoded;

use crate::{peer::PEERS, support::command};

pub struct Issuer {
    pub url: String,
    options: Value,
    process: Child,
}

impl Issuer {
    pub async fn start() -> Self {
        Self::start_with(json!({})).await
    }

    pub async fn start_with(options: Value) -> Self {
        Self::start_on("0", options).await
    }

    async fn start_on(port: &str, options: Value) -> Self {
        let mut serve = command(PEERS);
        serve.args(["serve", "oidc", port]).env("OIDC_OPTIONS", options.to_string()).stderr(Stdio::null());
        let mut process = serve.spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines();
        loop {
            let line = lines.next_line().await.unwrap().expect("try `e2e/peers/peers serve oidc 0`");
            if line.starts_with("http://") {
                return Self { url: line, options, process };
            }
        }
    }

    pub async fn stop(&mut self) {
        self.process.kill().await.unwrap();
    }

    /// Starts again at the same address, with a new signing key and no memory of any grant.
    pub async fn rotate_key(&mut self) {
        self.stop().await;
        *self = Self::start_on(self.url.rsplit(':').next().unwrap(), self.options.clone()).await;
    }

    /// A program's access token, by the client-credentials grant.
    pub async fn token(&self, client: &str, audience: &str) -> String {
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("grant_type", "client_credentials"), ("client_secret", "secret")])
            .extend_pairs([("client_id", client), ("resource", audience)])
            .finish();
        text_at(&self.post("/token", "application/x-www-form-urlencoded", form).await, "access_token")
    }

    /// A person's access token, by the code flow of the client `cli`.
    pub async fn token_of(&self, person: &str, audience: &str) -> String {
        text_at(&self.ask("/test/tokens", json!({"person": person, "resource": audience})).await, "access_token")
    }

    /// Signs in at an authorization URL, or denies if there is no person. Gives the redirect, unopened.
    pub async fn authorize(&self, url: &str, person: Option<&str>) -> String {
        text_at(&self.ask("/test/visit", json!({"url": url, "person": person})).await, "redirect")
    }

    /// Confirms a device's code at its complete URL, or denies if there is no person. Gives the last page.
    pub async fn confirm_device(&self, url: &str, person: Option<&str>) -> String {
        text_at(&self.ask("/test/visit", json!({"url": url, "person": person})).await, "page")
    }

    /// What has happened so far, such as `registered`, `refresh_token` or `refresh_token: invalid_grant`.
    pub async fn events(&self) -> Vec<String> {
        serde_json::from_value(self.ask("/test/events", Value::Null).await).unwrap()
    }

    async fn ask(&self, path: &str, body: Value) -> Value {
        self.post(path, "application/json", body.to_string()).await
    }

    async fn post(&self, path: &str, media_type: &str, body: String) -> Value {
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let request = http.post(format!("{}{path}", self.url)).header("content-type", media_type).body(body);
        serde_json::from_slice(&request.send().await.unwrap().bytes().await.unwrap()).unwrap()
    }
}

#[track_caller]
fn text_at(reply: &Value, name: &str) -> String {
    reply[name].as_str().unwrap_or_else(|| panic!("no {name} in {reply}")).to_owned()
}
