//! Handles, approvals and the webhook receiver against real agents.

use std::{path::Path, time::Duration};

use a2ax::{Fleet, SentFilter, StreamExt, TaskState, Webhook, proto::SendMessage, timeline::Kind};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::{
    peer::Peer,
    support::{BINARY, HUNG, command},
};

mod handles {
    crate::on_each! { super::handles_and_approvals: py10 = "py10" "jsonrpc", js03 = "js03" "jsonrpc", fasta06 = "fasta06" "jsonrpc", }
}

mod pushes {
    crate::on_each! { super::pushes_alone_drive_a_task: py10 = "py10" "jsonrpc", js03 = "js03" "jsonrpc", }
}

mod kills {
    crate::on_each! { super::an_approval_survives_a_kill: py10 = "py10" "jsonrpc", js03 = "js03" "jsonrpc", }
}

async fn handles_and_approvals(peer: Peer) {
    let fleet = Fleet::builder().agent("peer", &peer.url()).build().unwrap();
    let start = async |text| fleet.send("peer", text).await.unwrap().task().unwrap();
    let tour = async {
        let chunks = start("chunks 5").await.read_artifact("out").map(|chunk| chunk.unwrap().artifact.text());
        assert_eq!(chunks.collect::<String>().await, "0 1 2 3 4 ");
        assert!(start("fail").await.result().await.unwrap_err().to_string().ends_with("failed: failed on request"));
        assert_eq!(start("slow 100").await.cancel().await.unwrap(), TaskState::Canceled);

        for (text, question) in [("ask", "what next?"), ("auth", "please sign in")] {
            let task = start(text).await;
            let other = fleet.task("peer", &task.id()).await.unwrap();
            let prompt = fleet.approvals().prompts().next().await.unwrap().unwrap();
            other.refresh().await.unwrap();
            assert_eq!(
                (prompt.question.as_str(), fleet.approvals().list().await.unwrap()),
                (question, vec![prompt.clone()])
            );
            fleet.approvals().approve(&prompt.id, "ada", "large").await.unwrap();
            for handle in [task, other] {
                assert_eq!(handle.result().await.unwrap().answer(), "got large");
            }
        }
        assert_eq!(fleet.approvals().audit(None, 9).await.unwrap().len(), 2);
        let unfinished = fleet.ledger().sent(SentFilter { unfinished: true, ..SentFilter::default() }).await.unwrap();
        assert!(unfinished.iter().all(|task| task.preview == "chunks 5"), "{unfinished:?}");
    };
    tokio::time::timeout(HUNG, tour).await.unwrap();
}

async fn pushes_alone_drive_a_task(peer: Peer) {
    let builder = Fleet::builder().agent("peer", &peer.url());
    let fleet = builder
        .watching(|options| (options.streaming, options.min_poll_interval) = (Some(false), Duration::from_secs(3600)))
        .build()
        .unwrap();
    let webhook = Webhook::new(&fleet, "peer", "push-token").unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut message = SendMessage::from("chunks 10");
    message.configuration.push = Some(webhook.config(&format!("http://{}/", listener.local_addr().unwrap())));
    tokio::spawn(axum::serve(listener, webhook.router()).into_future());

    let sent = fleet.send("peer", message).await.unwrap();
    assert_eq!(tokio::time::timeout(HUNG, sent.answer()).await.unwrap().unwrap(), "0 1 2 3 4 5 6 7 8 9 ");
    assert!(fleet.timeline().entries().iter().any(|entry| entry.kind == Kind::Push));
}

async fn an_approval_survives_a_kill(peer: Peer) {
    let folder = tempfile::tempdir().unwrap();
    let inbox = |text: &[&str]| {
        let program = Path::new(BINARY).with_file_name("examples").join("durable_inbox");
        let mut child =
            command(program).arg(peer.url()).arg(folder.path().join("ledger.db")).args(text).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        (child, async move || tokio::time::timeout(HUNG, lines.next_line()).await.unwrap().unwrap().unwrap())
    };
    let (mut first, mut next_line) = inbox(&["ask"]);
    let prompt = next_line().await;
    first.kill().await.unwrap();

    let (mut second, mut next_line) = inbox(&[]);
    assert_eq!(next_line().await, prompt);
    let approval = format!("{} large\n", prompt.strip_suffix(" what next?").unwrap());
    second.stdin.as_mut().unwrap().write_all(approval.repeat(2).as_bytes()).await.unwrap();
    assert_eq!(next_line().await, "got large");
    assert!(next_line().await.contains("not open"));

    let ledger = a2ax::SqliteLedger::open(folder.path().join("ledger.db")).await.unwrap();
    let id = &a2ax::Ledger::sent(&ledger, SentFilter::default()).await.unwrap()[0].id;
    let task = peer.call(&["task", "get", id, "--history-length", "99"]).await.exits(0).json();
    assert_eq!(
        task["history"].as_array().unwrap().iter().filter(|message| message["parts"][0]["text"] == "large").count(),
        1
    );
}
