//! Retention breaks no other promise. It goes by the real clock.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use a2ax_proto::{ErrorKind, Message, PushConfig, SendMessage, TaskState, approval::Verdict};
use a2ax_testkit::{Harness, Mock};
use http::StatusCode;
use tokio::sync::mpsc;

use crate::support::*;

const PERIOD: Duration = Duration::from_millis(20);

async fn until_removed(mock: &Harness, id: &str) {
    while mock.client().get_task(id).await.is_ok() {
        tokio::time::sleep(PERIOD).await;
    }
}

fn pushed(text: &str) -> SendMessage {
    let mut send = SendMessage::from(text);
    send.configuration.push = Some(PushConfig::new("https://hooks.example/x"));
    send
}

#[tokio::test]
async fn a_task_stays_until_its_pushes_are_delivered() {
    let is_up = Arc::new(AtomicBool::new(false));
    let (deliver, mut delivered) = mpsc::unbounded_channel();
    let webhook = {
        let is_up = is_up.clone();
        move |push: http::Request<a2ax_proto::Bytes>| {
            let is_taken = is_up.load(Relaxed) && deliver.send(push.into_body()).is_ok();
            async move { if is_taken { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE } }
        }
    };
    let setup = Harness::setup(Mock::default());
    let mock = setup.server(|server| server.retention(PERIOD).push_backoff(PERIOD).push_with(webhook)).start().unwrap();
    let owing = send(mock.client(), pushed("hi")).await;
    let newer = send(mock.client(), "hi").await;

    until_removed(&mock, &newer.id).await;
    assert_eq!(mock.client().get_task(&*owing.id).await.unwrap().answer(), "hi");
    is_up.store(true, Relaxed);
    while outline(&serde_json::from_slice(&delivered.recv().await.unwrap()).unwrap()) != "completed" {}
    until_removed(&mock, &owing.id).await;
}

#[tokio::test]
async fn a_paused_task_is_canceled_with_a_reason_and_audited_before_it_is_removed() {
    let mock = Harness::setup(Mock::default()).server(|server| server.retention(PERIOD)).start().unwrap();
    let paused = start(mock.client(), pushed("ask")).await;
    let canceled = loop {
        let event: a2ax_proto::Event = serde_json::from_slice(mock.next_push().await.unwrap().body()).unwrap();
        if let Some(status) = event.status().filter(|status| status.state == TaskState::Canceled) {
            break status.clone();
        }
    };
    assert!(canceled.message.unwrap().text().contains("retention period"));

    until_removed(&mock, &paused.id).await;
    let [entry] = &mock.store().audit(None, 10).await.unwrap()[..] else { panic!("not one entry") };
    assert_eq!((entry.outcome, entry.task_id.as_ref()), (Verdict::Expired, Some(&paused.id)));
}

#[tokio::test]
async fn a_paused_task_of_an_agent_that_is_gone_is_canceled_too() {
    let first = Harness::start(Mock::default()).unwrap();
    let paused = send(first.client(), "ask").await;
    let store = first.store().clone();
    let without_agents = a2ax_server::Builder::new(a2ax_server::Auth::anonymous());
    let _second = without_agents.shared_store(store.clone()).retention(PERIOD).build().unwrap();

    until_removed(&first, &paused.id).await;
    assert_eq!(store.audit(None, 10).await.unwrap()[0].outcome, Verdict::Expired);
}

#[tokio::test]
async fn a_duplicate_does_not_run_again_after_its_task_is_removed() {
    let mock = Harness::setup(Mock::default()).server(|server| server.retention(PERIOD)).start().unwrap();
    let client = client(&mock, CODECS[0], None);
    let message = Message::user("count");
    let first = send(&client, message.clone()).await;
    until_removed(&mock, &first.id).await;

    let error = client.send_message(message).await.unwrap_err();
    assert!(error.kind() == Some(ErrorKind::TaskNotFound) && error.to_string().contains("sent before"), "{error}");
    assert_eq!(send(&client, "count").await.answer(), "2");
}

#[tokio::test]
async fn an_ending_that_does_not_fit_in_the_store_fails_its_task() {
    let wordy = agent(async |_| Ok(a2ax_server::Outcome::done_saying("x".repeat(2 << 20))));
    let store = Arc::new(a2ax_store::Memory::with_bounds(10, 1 << 20));
    let harness = Harness::setup(wordy).store(store).start().unwrap();
    assert_eq!(send(harness.client(), "go").await.reason().unwrap(), "the server's store is full");
}
