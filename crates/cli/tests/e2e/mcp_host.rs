//! The official MCP client, in a process of its own. Its `mode` is `auto` for 2026-07-28, or `legacy`.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
    time::timeout,
};

use crate::{
    peer::PEERS,
    support::{BINARY, HUNG, command},
};

pub struct Host {
    process: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

impl Host {
    /// Starts `a2ax mcp` with these flags. The first reply lists the tools.
    pub fn start(mode: &str, flags: &[&str]) -> Self {
        Self::spawn(command(PEERS).args(["client", "mcp", mode, BINARY, "mcp"]).args(flags))
    }

    /// Connects to a hub at the addresses of its replicas, which take the requests in turn.
    pub async fn connect(mode: &str, replicas: &[&str], token: &str) -> Self {
        Self::over_http(mode, replicas, ("MCP_TOKEN", token)).await
    }

    /// Connects to a hub without a token, and signs in wherever the hub says.
    pub async fn sign_in(mode: &str, hub: &str, person: &str) -> Self {
        Self::over_http(mode, &[hub], ("MCP_PERSON", person)).await
    }

    async fn over_http(mode: &str, replicas: &[&str], (variable, value): (&str, &str)) -> Self {
        let urls = replicas.iter().map(|hub| format!("{}/mcp", hub.trim_end_matches('/')));
        let mut host = Self::spawn(command(PEERS).args(["client", "mcp", mode]).args(urls).env(variable, value));
        host.reply().await;
        host
    }

    fn spawn(client: &mut Command) -> Self {
        let mut process = client.stderr(Stdio::inherit()).spawn().unwrap();
        Self { replies: BufReader::new(process.stdout.take().unwrap()).lines(), process }
    }

    pub async fn reply(&mut self) -> Value {
        serde_json::from_str(&timeout(HUNG, self.replies.next_line()).await.unwrap().unwrap().unwrap()).unwrap()
    }

    pub async fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.request(json!({"name": name, "arguments": arguments})).await
    }

    pub async fn request(&mut self, request: Value) -> Value {
        let line = format!("{request}\n");
        self.process.stdin.as_mut().unwrap().write_all(line.as_bytes()).await.unwrap();
        self.reply().await
    }

    pub async fn result(&mut self, name: &str, arguments: Value) -> Value {
        self.call(name, arguments).await["result"].take()
    }
}
