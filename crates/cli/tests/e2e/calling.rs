//! Every operation against every agent, as far as each supports it.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{peer::Peer, support::a2ax};

crate::on_each! { every_operation:
    py10_jsonrpc = "py10" "jsonrpc",
    py10_rest = "py10" "rest",
    py10_grpc = "py10" "grpc",
    js10_jsonrpc = "js10" "jsonrpc",
    js10_rest = "js10" "rest",
    py03_jsonrpc = "py03" "jsonrpc",
    py03_rest = "py03" "rest",
    js03_jsonrpc = "js03" "jsonrpc",
    fasta06_jsonrpc = "fasta06" "jsonrpc",
    fasta2_jsonrpc = "fasta2" "jsonrpc",
}

async fn every_operation(peer: Peer) {
    sends(&peer).await;
    streams(&peer).await;
    replies(&peer).await;
    gets_and_subscribes(&peer).await;
    cancels(&peer).await;
    lists(&peer).await;
    carries_files_and_data(&peer).await;
    manages_webhooks(&peer).await;
}

async fn sends(peer: &Peer) {
    assert_eq!(peer.call(&["card"]).await.exits(0).json()["name"], peer.name);
    peer.call(&["send", "-o", "text", "echo", "héllo ✓"]).await.exits(0).prints("héllo ✓\n");
    peer.call(&["send", "-o", "text", "say directly"]).await.exits(0).prints("directly\n");
    peer.call(&["send", "-o", "text", "fail"]).await.exits(6).prints("").says("failed on request");
    peer.call(&["send", "-o", "text", "--timeout", "3s", "slow 3.5"]).await.exits(0).prints("done\n");

    let task = peer.call(&["send", "echo x", "--context-id", "talk-1", "--history-length", "0"]).await.exits(0).json();
    assert_eq!((&task["status"]["state"], &task["contextId"]), (&json!("TASK_STATE_COMPLETED"), &json!("talk-1")));
    assert_eq!((&task["artifacts"][0]["parts"], &task["history"]), (&json!([{"text": "x"}]), &Value::Null));
}

async fn streams(peer: &Peer) {
    let ran = peer.call(&["stream", "-o", "jsonl", "chunks 5"]).await.exits(0);
    assert_eq!(ran.streamed_text(), "0 1 2 3 4 ");
    let events = ran.lines();
    assert!(events[0]["task"].is_object(), "{ran:#?}");
    assert_eq!(events.last().unwrap()["statusUpdate"]["status"]["state"], "TASK_STATE_COMPLETED");
}

async fn replies(peer: &Peer) {
    for (verb, question) in [("ask", "input-required: what next?"), ("auth", "auth-required: please sign in")] {
        peer.call(&["send", "-o", "text", verb]).await.exits(9).prints("").says(question).says("a2ax task reply");
        let id = peer.call(&["send", verb]).await.exits(9).id();
        let resumed = peer.call(&["task", "reply", &id, "large"]).await.exits(0);
        assert_eq!(resumed.json()["artifacts"][0]["parts"][0]["text"], "got large");
        assert_eq!(resumed.id() == id, !peer.name.starts_with("fasta"));
    }
    peer.call(&["task", "reply", "no-such-task", "large"]).await.exits(1).says("-32001");
}

async fn gets_and_subscribes(peer: &Peer) {
    let id = peer.call(&["send", "--async", "chunks 20"]).await.exits(0).id();
    let text: String = (0..20).map(|n| format!("{n} ")).collect();
    assert_eq!(peer.call(&["task", "subscribe", &id, "-o", "jsonl"]).await.exits(0).streamed_text(), text);
    // Once more now that it has finished, which also shows that watching did the task no harm.
    assert_eq!(peer.call(&["task", "subscribe", &id, "-o", "jsonl"]).await.exits(0).streamed_text(), text);
    peer.call(&["task", "get", &id, "-o", "text"]).await.exits(0).prints(&format!("{text}\n"));

    let id = peer.call(&["send", "--async", "slow 0.3"]).await.exits(0).id();
    peer.call(&["task", "get", &id, "--wait", "-o", "text"]).await.exits(0).prints("done\n");
    peer.call(&["task", "get", "no-such-task", "-o", "json"]).await.exits(1).says(r#""code":"task_not_found""#);
}

async fn cancels(peer: &Peer) {
    let id = peer.call(&["send", "--async", "slow 100"]).await.exits(0).id();
    let (wait, cancel) = (["task", "get", "--wait", &id], ["task", "cancel", &id]);
    let (waited, canceled) = tokio::join!(peer.call(&wait), peer.call(&cancel));
    assert_eq!(canceled.exits(0).json()["status"]["state"], "TASK_STATE_CANCELED");
    waited.exits(8);

    let id = peer.call(&["send", "echo over"]).await.exits(0).id();
    peer.call(&["task", "cancel", &id, "-o", "json"]).await.exits(1).says(r#""code":"task_not_cancelable""#);
}

async fn lists(peer: &Peer) {
    if !matches!(peer.name, "py10" | "js10") {
        peer.call(&["task", "list", "-o", "json"]).await.exits(1).says(r#""code":"unsupported"#);
        return;
    }
    for text in ["echo 1", "ask", "echo 2"] {
        peer.call(&["send", "--context-id", "listed", text]).await;
    }
    let list = async |more: &[&str]| {
        peer.call(&[&["task", "list", "--context-id", "listed"], more].concat()).await.exits(0).json()
    };
    let count = |page: &Value| page["tasks"].as_array().unwrap().len();
    let first = list(&["--page-size", "2"]).await;
    assert_eq!((count(&first), &first["totalSize"]), (2, &json!(3)));
    assert_eq!(count(&list(&["--page-size", "2", "--page-token", first["nextPageToken"].as_str().unwrap()]).await), 1);
    assert_eq!(count(&list(&["--page-size", "1", "--all"]).await), 3);
    assert_eq!(count(&list(&["--status", "input-required"]).await), 1);
    assert!(list(&["--status", "completed", "--include-artifacts"]).await["tasks"][0]["artifacts"].is_array());
}

async fn carries_files_and_data(peer: &Peer) {
    let (folder, bytes) = (tempfile::tempdir().unwrap(), (0..=255).collect::<Vec<u8>>());
    let dir = folder.path().to_str().unwrap();
    let ran = peer.call(&["send", "file", "--save", dir]).await.exits(0);
    assert_eq!(ran.json()["artifacts"][0]["parts"][1]["data"]["n"].as_f64(), Some(1.0));
    peer.call(&["task", "download", &ran.id(), "--dir", dir]).await.exits(0);
    for name in ["blob.bin", "blob-2.bin"] {
        assert_eq!(fs::read(folder.path().join(name)).unwrap(), bytes);
    }

    // The second file is base64 text itself, which an extra decoding would spoil.
    fs::write(folder.path().join("note.txt"), "aGk=").unwrap();
    let (blob, note) = (format!("{dir}/blob.bin"), format!("{dir}/note.txt"));
    let id = peer
        .call(&["send", "echo up", "--file", &blob, "--file", &note, "--data", r#"{"seats":2.5}"#])
        .await
        .exits(0)
        .id();
    // Read back over JSON-RPC too, which shows the bytes as the agent holds them.
    for binding in [peer.binding, "jsonrpc"] {
        let task = a2ax(&["task", "get", &id, "--history-length", "9", "-u", &peer.url(), "-p", binding])
            .await
            .exits(0)
            .json();
        let parts = &task["history"][0]["parts"];
        assert_eq!(parts[1]["raw"], BASE64_STANDARD.encode(&bytes));
        assert_eq!(parts[2]["raw"], BASE64_STANDARD.encode("aGk="));
        assert_eq!(parts[3]["data"], json!({"seats": 2.5}));
    }
}

async fn manages_webhooks(peer: &Peer) {
    // The task is finished, so nothing is ever posted to the webhook.
    let (task, webhook) = (peer.call(&["send", "echo x"]).await.exits(0).id(), format!("{}/hook", peer.url()));
    let created = peer.call(&["task", "push", "create", &task, &webhook, "--id", "w1", "--token", "t0k"]).await;
    if peer.name.starts_with("fasta") {
        created.exits(1);
        return;
    }
    let expected = json!({"taskId": task, "id": "w1", "url": webhook, "token": "t0k"});
    assert_eq!(created.exits(0).json(), expected);
    assert_eq!(peer.call(&["task", "push", "get", &task, "w1"]).await.exits(0).json(), expected);
    // a2a-sdk 0.3 has neither of the other two over HTTP+JSON.
    if (peer.name, peer.binding) != ("py03", "rest") {
        assert_eq!(peer.call(&["task", "push", "list", &task]).await.exits(0).json()["configs"], json!([expected]));
        peer.call(&["task", "push", "delete", &task, "w1"]).await.exits(0);
        assert_eq!(peer.call(&["task", "push", "list", &task]).await.exits(0).json()["configs"], json!([]));
    }
}

#[tokio::test]
async fn py03_does_not_tell_a_stream_of_a_cancel_but_the_sender_finds_out() {
    use tokio::io::{AsyncBufReadExt, BufReader};

    let peer = Peer::start("py03").await;
    let mut sender = crate::support::command(crate::support::BINARY)
        .args(["stream", "-o", "jsonl", "-u", &peer.url(), "slow 100"])
        .spawn()
        .unwrap();
    let mut events = BufReader::new(sender.stdout.take().unwrap()).lines();
    let opening: Value = serde_json::from_str(&events.next_line().await.unwrap().unwrap()).unwrap();
    peer.call(&["task", "cancel", opening["task"]["id"].as_str().unwrap()]).await.exits(0);
    crate::support::finish(sender).await.exits(8);
}

#[tokio::test]
async fn py03_is_reached_without_its_card_though_1_0_is_tried_first() {
    let peer = Peer::start("py03").await;
    for (path, binding) in [("/", "jsonrpc"), ("/rest", "rest")] {
        let endpoint = format!("{}{path}", peer.url());
        a2ax(&["send", "--endpoint", &endpoint, "-p", binding, "-o", "text", "echo hi"])
            .await
            .exits(0)
            .prints("hi\n")
            .says("using 0.3");
    }
    peer.over("grpc").call(&["send", "hi"]).await.exits(1).says("GRPC 0.3");
}

#[tokio::test]
async fn the_0_3_modes_of_the_1_0_sdks_answer() {
    for name in ["py10", "js10"] {
        let mut peer = Peer::start_with(name, &[("PEERS_COMPAT", "1")]).await;
        for binding in ["jsonrpc", "rest"] {
            peer = peer.over(binding);
            peer.call(&["send", "--a2a-version", "0.3", "-o", "text", "chunks 3"]).await.exits(0).prints("0 1 2 \n");
            let id = peer.call(&["send", "--a2a-version", "0.3", "ask"]).await.exits(9).id();
            peer.call(&["task", "reply", "--a2a-version", "0.3", "-o", "text", &id, "it"])
                .await
                .exits(0)
                .prints("got it\n");
        }
    }
}
