//! Streams from the real agents, cut at every event boundary and inside every event.

use futures_util::{StreamExt, stream};

use crate::{
    peer::Peer,
    proxy::{Cut, Proxy},
    support::Ran,
};

// fasta2a 0.6 does not stream.
crate::on_each! { every_cut:
    py10_jsonrpc = "py10" "jsonrpc",
    py10_rest = "py10" "rest",
    py10_grpc = "py10" "grpc",
    js10_jsonrpc = "js10" "jsonrpc",
    js10_rest = "js10" "rest",
    py03_jsonrpc = "py03" "jsonrpc",
    py03_rest = "py03" "rest",
    js03_jsonrpc = "js03" "jsonrpc",
    fasta2_jsonrpc = "fasta2" "jsonrpc",
}

const TEXT: &str = "0 1 2 3 4 5 ";
/// The task, "working", six chunks and "completed".
const EVENTS: usize = 9;
/// "working", one chunk and "completed"; some agents put the task before them.
const EVENTS_OF_A_REPLY: usize = 3;

fn cuts(events: usize) -> impl futures_util::Stream<Item = Cut> {
    let ways = [(false, false), (false, true), (true, false), (true, true)];
    stream::iter((0..events).flat_map(move |after| ways.map(|(inside, tidy)| Cut { after, inside, tidy })))
}

async fn through(peer: &Peer, cut: Cut, arguments: &[&str]) -> Ran {
    let grpc = peer.binding == "grpc";
    let mut proxy = Proxy::start(peer.port + u16::from(grpc), grpc, cut).await;
    let ran = peer.call(&[arguments, &["--stream", "-o", "jsonl", "--override-host", &proxy.address]].concat()).await;
    assert!(proxy.cut_made.try_recv().is_ok(), "{cut:?} was not made: {ran:#?}");
    ran
}

async fn every_cut(peer: Peer) {
    let first_send = async |cut: Cut| {
        let ran = through(&peer, cut, &["send", "chunks 6"]).await;
        if cut.after == 0 {
            ran.exits(1).prints("").says(r#""code":"outcome_unknown""#);
            return;
        }
        assert_eq!((ran.code, ran.streamed_text().as_str()), (0, TEXT), "{cut:?}: {ran:#?}");
        let id = ran.lines()[0]["task"]["id"].as_str().unwrap().to_owned();
        peer.call(&["task", "get", &id, "-o", "text"]).await.prints(&format!("{TEXT}\n"));
    };
    cuts(EVENTS).for_each_concurrent(3, &first_send).await;

    // The proxy counts gRPC messages from the start, and a reply reads the task first.
    let skipped = usize::from(peer.binding == "grpc");
    let reply = async |cut: Cut| {
        let id = peer.call(&["send", "ask"]).await.exits(9).id();
        let ran = through(&peer, Cut { after: cut.after + skipped, ..cut }, &["task", "reply", &id, "large"]).await;
        // With no event to go by, only the task's history can show that the reply arrived.
        if cut.after == 0 && ran.code == 1 {
            ran.prints("").says(r#""code":"outcome_unknown""#);
        } else {
            assert_eq!((ran.code, ran.streamed_text().as_str()), (0, "got large"), "{cut:?}: {ran:#?}");
        }
    };
    cuts(EVENTS_OF_A_REPLY).for_each_concurrent(3, &reply).await;
}
