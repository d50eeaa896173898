//! One event that a webhook will not take costs only that event, and one caller's backlog delays nobody else.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use a2ax_proto::{Bytes, PushConfig, SendMessage};
use a2ax_testkit::{Gate, Harness, Mock, Script};
use http::StatusCode;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::support::*;

fn pushed_to(url: &str) -> SendMessage {
    let mut send = SendMessage::from("go");
    send.configuration.push = Some(PushConfig::new(url));
    send
}

/// An agent whose webhook gives this answer to whatever holds "poison". The receiver gets the events that it took.
fn refusing_poison(script: Script, answer: StatusCode) -> (Harness, UnboundedReceiver<String>) {
    let (tell, taken) = unbounded_channel();
    let webhook = move |push: http::Request<Bytes>| {
        let is_poison = String::from_utf8_lossy(push.body()).contains("poison");
        if !is_poison {
            tell.send(outline(&serde_json::from_slice(push.body()).unwrap())).ok();
        }
        std::future::ready(if is_poison { answer } else { StatusCode::OK })
    };
    let setup = Harness::setup(script).server(|server| server.push_with(webhook).push_backoff(Duration::from_nanos(1)));
    (setup.start().unwrap(), taken)
}

async fn up_to_the_end(mut taken: UnboundedReceiver<String>) -> Vec<String> {
    let mut events: Vec<String> = Vec::new();
    while !events.last().is_some_and(|last| last.ends_with("completed")) {
        events.push(taken.recv().await.unwrap());
    }
    events
}

#[tokio::test]
async fn only_the_event_that_a_webhook_never_takes_is_dropped() {
    for answer in [StatusCode::PAYLOAD_TOO_LARGE, StatusCode::BAD_REQUEST, StatusCode::INTERNAL_SERVER_ERROR] {
        let (agent, taken) = refusing_poison(Script::new().chunk("a").chunk("poison").chunk("b"), answer);
        send(agent.client(), pushed_to("https://hooks.example")).await;
        assert_eq!(up_to_the_end(taken).await, ["working", "a", "+b.", "completed"], "{answer}");
    }
}

#[tokio::test]
async fn the_final_status_is_tried_however_much_has_failed_before_it() {
    let script = (0..50).fold(Script::new(), |script, _| script.chunk("poison"));
    let (agent, taken) = refusing_poison(script, StatusCode::BAD_GATEWAY);
    send(agent.client(), pushed_to("https://hooks.example")).await;
    assert_eq!(up_to_the_end(taken).await, ["working", "completed"]);
}

#[tokio::test]
async fn a_status_that_is_too_large_comes_without_its_message() {
    let (agent, taken) = refusing_poison(Script::new().progress("poison"), StatusCode::PAYLOAD_TOO_LARGE);
    send(agent.client(), pushed_to("https://hooks.example")).await;
    assert_eq!(up_to_the_end(taken).await, ["working", "working", "completed"]);
}

#[tokio::test]
async fn a_webhook_of_0_3_gets_the_status_of_a_task_that_is_too_large_for_it() {
    let (agent, taken) = refusing_poison(Script::new().chunk("poison"), StatusCode::PAYLOAD_TOO_LARGE);
    send(&client(&agent, CODECS[3], None), pushed_to("https://hooks.example")).await;
    assert_eq!(up_to_the_end(taken).await.pop().unwrap(), "task completed");
}

#[tokio::test(start_paused = true)]
async fn a_caller_with_a_backlog_lets_another_go_first() {
    let floods_pushes = Arc::new(AtomicUsize::new(0));
    let reached = Gate::new();
    let webhook = {
        let floods_pushes = floods_pushes.clone();
        let reached = reached.clone();
        move |push: http::Request<Bytes>| {
            if push.uri().host() == Some("polite.example") {
                reached.open();
            } else {
                floods_pushes.fetch_add(1, Relaxed);
            }
            async {
                tokio::time::sleep(Duration::from_secs(5)).await;
                StatusCode::OK
            }
        }
    };
    let setup = Harness::setup(Mock::default()).auth(alice_and_bob()).server(|server| server.push_with(webhook));
    let mock = setup.start().unwrap();
    let alice = client(&mock, CODECS[0], Some("alice"));
    for _ in 0..1000 {
        send(&alice, pushed_to("https://flood.example")).await;
    }

    send(&client(&mock, CODECS[0], Some("bob")), pushed_to("https://polite.example")).await;

    reached.passed().await;
    assert!(floods_pushes.load(Relaxed) <= 2 * 256, "{floods_pushes:?} went first");
}
