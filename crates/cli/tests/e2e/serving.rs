//! The real SDKs' clients against `a2ax mock`, with their default settings.

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::{
    peer::PEERS,
    support::{command, run, served::Served},
};

pub async fn call(client: &str, url: &str, arguments: &[&str]) -> Value {
    run(command(PEERS).args(["client", client, url]).args(arguments), b"").await.json()
}

async fn check(client: &str, binding: &str) {
    let home = tempdir().unwrap();
    let mock: &[&str] = if binding == "grpc" { &["mock", "--list-grpc"] } else { &["mock"] };
    let open = Served::start(home.path(), mock).await;
    let closed = Served::start(home.path(), &[mock, &["--token", "alice=secret-1"]].concat()).await;
    for manner in [&["--binding", binding][..], &["--binding", binding, "--stream"]] {
        // @a2a-js/sdk 0.3 drops `append` over HTTP+JSON, whatever the server.
        let chunks = if (client, binding, manner.len()) == ("js03", "rest", 3) { "2 " } else { "0 1 2 " };
        let cases: [(&Served, &[&str], _, _); 7] = [
            (&open, &["echo héllo"], "completed", "héllo"),
            (&open, &["say hi"], "message", "hi"),
            (&open, &["fail"], "failed", "failed on request"),
            (&open, &["--reply", "large", "ask"], "completed", "got large"),
            (&closed, &["--token", "secret-1", "chunks 3"], "completed", chunks),
            (&closed, &["--token", "secret-1", "--reply", "ok", "auth"], "completed", "got ok"),
            (&closed, &["echo hi"], "error", ""),
        ];
        for (server, arguments, state, text) in cases {
            let mut got = call(client, &server.url, &[manner, arguments].concat()).await;
            if state == "error" {
                let said = got["text"].as_str().unwrap();
                assert!(said.contains("401") || said.contains("credential is missing"), "{manner:?}: {said}");
                got["text"] = json!("");
            }
            assert_eq!(got, json!({"state": state, "text": text}), "{manner:?} {arguments:?}");
        }
    }
}

macro_rules! from_each {
    ($($test:ident = $client:literal $binding:literal,)+) => {$(
        #[tokio::test]
        async fn $test() {
            check($client, $binding).await;
        }
    )+};
}

from_each! {
    py10_jsonrpc = "py10" "jsonrpc",
    py10_rest = "py10" "rest",
    py10_grpc = "py10" "grpc",
    py03_jsonrpc = "py03" "jsonrpc",
    py03_rest = "py03" "rest",
    js10_jsonrpc = "js10" "jsonrpc",
    js10_rest = "js10" "rest",
    js03_jsonrpc = "js03" "jsonrpc",
    js03_rest = "js03" "rest",
}

#[tokio::test]
async fn every_client_can_call_a_program() {
    let home = tempdir().unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/order-pizza.py");
    let served =
        Served::start(home.path(), &["serve", "--token", "alice=secret-1", "--json-lines", "--", script]).await;
    for client in ["py10", "py03", "js10", "js03"] {
        let got = call(client, &served.url, &["--stream", "--token", "secret-1", "--reply", "Large", "funghi"]).await;
        assert_eq!(got, json!({"state": "completed", "text": "One large funghi is on its way."}), "{client}");
    }
}
