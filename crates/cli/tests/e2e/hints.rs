//! Hints and flags whose worth only a real SDK can show.

use axum::{Router, http::HeaderMap};
use tokio::{net::TcpListener, sync::mpsc, task::JoinSet};

use crate::{
    peer::Peer,
    support::{HUNG, a2ax},
};

#[tokio::test]
async fn fasta2a_without_its_card_is_told_its_version() {
    let peer = Peer::start("fasta06").await;
    let send = ["send", "--endpoint", &peer.url(), "-o", "text", "echo hi"];
    a2ax(&send).await.exits(1).says("add --a2a-version 0.3");
    a2ax(&[&send[..], &["--a2a-version", "0.3"]].concat()).await.exits(0).prints("hi\n");
}

async fn pushes_to_the_webhook_of_a_send(peer: Peer) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let (sender, mut pushes) = mpsc::unbounded_channel();
    let receiver = Router::new().fallback(async move |headers: HeaderMap| drop(sender.send(headers)));
    let mut server = JoinSet::new();
    server.spawn(async { axum::serve(listener, receiver).await.unwrap() });

    peer.call(&["send", "--push-url", &url, "--push-token", "mine", "echo hi"]).await.exits(0);
    let headers = tokio::time::timeout(HUNG, pushes.recv()).await.unwrap().unwrap();
    assert_eq!(headers["x-a2a-notification-token"], "mine");
}

crate::on_each! {
    pushes_to_the_webhook_of_a_send:
    py10_takes_a_webhook = "py10" "jsonrpc",
    py10_takes_a_webhook_over_grpc = "py10" "grpc",
    py03_takes_a_webhook_over_rest = "py03" "rest",
    js03_takes_a_webhook = "js03" "jsonrpc",
}
