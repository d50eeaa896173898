//! Every real client against every real agent, directly and through a hub.

use std::{fs, path::Path};

use a2ax_client::{
    Client, Credentials,
    watch::{Position, WatchOptions},
};
use a2ax_proto::{Event, TaskState};
use a2ax_store::{Scope, Sqlite, TaskLog};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::{
    docs,
    peer::Peer,
    serving::call,
    support::{a2ax, served::Served},
};

const CLIENTS: [&str; 4] = ["py10", "js10", "py03", "js03"];
const CLIENTS_IN_THE_MANUAL: [&str; 4] =
    ["Python 1.4 client", "JavaScript 1.3 client", "Python 0.3 client", "JavaScript 0.3 client"];
const TOKEN: &str = "secret-1";

/// With a second agent, so that only its path or tenant leads to this one.
async fn hub_of(peer: &Peer, home: &Path) -> Served {
    hub_with(peer, home, &[]).await
}

async fn hub_with(peer: &Peer, home: &Path, flags: &[&str]) -> Served {
    let [first, second] = ["agent", "other"].map(|name| format!("{name}={}", peer.url()));
    let (token, store) = (format!("ana={TOKEN}"), format!("sqlite:{}", home.join("hub.db").display()));
    let serve = ["serve", "--upstream", &first, "--upstream", &second, "--token", &token, "--store", &store];
    Served::start(home, &[&serve, flags].concat()).await
}

/// The agent's row in the manual: for each client, whether a direct call works.
fn documented(agent: &str) -> Vec<String> {
    let label = match agent {
        "py10" => "Python SDK 1.4",
        "js10" => "JavaScript SDK 1.3",
        "py03" => "Python SDK 0.3",
        "js03" => "JavaScript SDK 0.3",
        "fasta06" => "fasta2a 0.6",
        "fasta2" => "fasta2a 2.1",
        other => panic!("the manual has no row for {other}"),
    };
    let page = docs::read("docs/hub.md");
    let row = |start: &str| {
        let line = page.lines().find_map(|line| line.strip_prefix(&format!("| {start} |"))).unwrap();
        Vec::from_iter(line.split_terminator('|').map(|cell| cell.trim().replace('*', "")))
    };
    assert_eq!(row("Agent"), CLIENTS_IN_THE_MANUAL);
    row(label)
}

async fn every_client_gets_through(peer: Peer) {
    let home = tempdir().unwrap();
    let hub = hub_of(&peer, home.path()).await;
    // The JavaScript SDKs look for the card beside a path that lacks the slash, not below it.
    let url = format!("{}/", hub.url);
    let completed = |text| json!({"state": "completed", "text": text});
    let mut row = Vec::new();
    for client in CLIENTS {
        let through = async |arguments: &[&str]| call(client, &url, &[&["--token", TOKEN], arguments].concat()).await;
        assert_eq!(through(&["chunks 3"]).await, completed("0 1 2 "), "{client} blocking");
        assert_eq!(through(&["--stream", "chunks 3"]).await, completed("0 1 2 "), "{client} streaming");
        assert_eq!(through(&["--stream", "--reply", "it", "ask"]).await, completed("got it"), "{client} answering");
        let direct = call(client, &peer.url(), &["chunks 3"]).await == completed("0 1 2 ");
        row.push(if direct { "works" } else { "fails" });
    }
    assert_eq!(documented(peer.name), row);
    let other_home = tempdir().unwrap();
    let listing_grpc = hub_with(&peer, other_home.path(), &["--list-grpc"]).await;
    let over_grpc =
        call("py10", &listing_grpc.url, &["--token", TOKEN, "--binding", "grpc", "--stream", "chunks 3"]).await;
    assert_eq!(over_grpc, completed("0 1 2 "));

    let ana = async |arguments: &[&str]| hub.call(home.path(), &[arguments, &["--bearer", TOKEN]].concat()).await;
    for (verb, question) in [("ask", "what next?"), ("auth", "please sign in")] {
        let paused = ana(&["send", verb]).await.exits(9);
        assert_eq!(paused.json()["status"]["message"]["parts"][0]["text"], question);
        let done = ana(&["task", "reply", &paused.id(), "large"]).await.exits(0);
        assert_eq!((done.id(), &done.json()["artifacts"][0]["parts"]), (paused.id(), &json!([{"text": "got large"}])));
    }
    ana(&["send", "-otext", "say directly"]).await.exits(0).prints("directly\n");
    ana(&["send", "-otext", "fail"]).await.exits(6).says("failed on request");

    ana(&["send", "file", "--save", home.path().to_str().unwrap()]).await.exits(0);
    assert_eq!(fs::read(home.path().join("blob.bin")).unwrap(), Vec::from_iter(0..=255));

    let id = ana(&["send", "--async", "slow 1000"]).await.exits(0).id();
    assert_eq!(ana(&["task", "cancel", &id]).await.exits(0).json()["status"]["state"], "TASK_STATE_CANCELED");
    let theirs = upstream_id(hub, home.path(), &id).await;
    let there = a2ax(&["task", "get", &theirs, "-u", &peer.url()]).await.exits(0).json();
    assert_eq!(there["status"]["state"], "TASK_STATE_CANCELED");
}

/// Only the hub's store holds the agent's id for a task.
async fn upstream_id(mut hub: Served, home: &Path, id: &str) -> String {
    hub.kill().await;
    let store = Sqlite::open(home.join("hub.db")).await.unwrap();
    let task = store.load(&Scope::new("agent", "", "ana").task(id)).await.unwrap().unwrap();
    task.checkpoint.unwrap().parse::<Value>().unwrap()["taskId"].as_str().unwrap().to_owned()
}

crate::on_each! { every_client_gets_through:
    to_py10 = "py10" "jsonrpc",
    to_js10 = "js10" "jsonrpc",
    to_py03 = "py03" "jsonrpc",
    to_js03 = "js03" "jsonrpc",
    to_fasta06 = "fasta06" "jsonrpc",
    to_fasta2 = "fasta2" "jsonrpc",
}

/// Joins chunks without regard to `append`, so that one that comes twice shows.
fn text_in(event: &Event) -> String {
    match event {
        Event::Task(task) => task.artifacts.iter().map(|artifact| artifact.text()).collect(),
        Event::Artifact(chunk) => chunk.artifact.text(),
        _ => String::new(),
    }
}

async fn a_kill_loses_and_repeats_nothing(peer: Peer) {
    let home = tempdir().unwrap();
    let client =
        |hub: &Served| Client::builder(&hub.url).credentials(Credentials::new().bearer(TOKEN)).build().unwrap();
    let mut hub = hub_of(&peer, home.path()).await;
    let mut watch = client(&hub).watch("chunks 160");
    let Some(Event::Task(opening)) = watch.next().await.unwrap() else { panic!("the task comes first") };
    let (mut position, mut seen) = (Position::of(&opening), text_in(&Event::Task(opening)));
    // fasta06 cannot stream, and shows its output only at the end.
    while peer.name != "fasta06" && !seen.contains("2 ") {
        let event = watch.next().await.unwrap().unwrap();
        position.advance(&event);
        seen += &text_in(&event);
    }

    hub.kill().await;
    let mut hub = hub_of(&peer, home.path()).await;

    let mut watch = WatchOptions::default().resume(&client(&hub), position.clone());
    while let Some(event) = watch.next().await.unwrap() {
        position.advance(&event);
        seen += &text_in(&event);
    }
    assert_eq!((position.state(), seen), (TaskState::Completed, (0..160).map(|n| format!("{n} ")).collect()));
    peer.call(&["send", "-otext", "runs"]).await.prints("1\n");
    hub.kill().await;
    assert!(hub.log.await.unwrap().contains("resumed=true"), "the kill came too late to show anything");
}

crate::on_each! { a_kill_loses_and_repeats_nothing:
    killed_amid_py10 = "py10" "jsonrpc",
    killed_amid_js03 = "js03" "jsonrpc",
    killed_amid_fasta06 = "fasta06" "jsonrpc",
}
