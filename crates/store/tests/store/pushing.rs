//! What every store does for the host's own webhook, for callers' turns at pushing, and for those who wait for news.

use a2ax_proto::{PushConfig, TaskState, Timestamp, Version};
use a2ax_store::{Append, Error, Expect, HOST_WEBHOOK_ID, Lease, MAX_WEBHOOKS, Scope, Store, Webhook};

use crate::*;

fn webhook(id: &str) -> Webhook {
    Webhook { config: PushConfig { id: Some(id.into()), ..PushConfig::new("u") }, version: Version::V1_0 }
}

pub async fn the_hosts_webhook_neither_needs_room_nor_takes_any(store: Arc<dyn Store>) {
    let task = start(&*store, "t").await;
    let append_with = async |id: &str| {
        let mut append = Append::new(task.clone(), Expect::Unfinished, [chunk("x")], Lease::Hold);
        append.webhook = Some(Box::new(webhook(id)));
        store.append(append).await.map(drop)
    };
    for number in 0..MAX_WEBHOOKS {
        store.put_webhook(&task, webhook(&number.to_string())).await.unwrap();
    }
    assert_eq!(append_with(HOST_WEBHOOK_ID).await, Ok(()));

    store.delete_webhook(&task, "0").await.unwrap();
    store.delete_webhook(&task, "1").await.unwrap();
    assert_eq!(store.put_webhook(&task, webhook("a")).await, Ok(true));
    assert_eq!(append_with("b").await, Ok(()));
    assert_eq!(store.put_webhook(&task, webhook("b")).await, Ok(true));
    assert_eq!(store.put_webhook(&task, webhook("c")).await, Err(Error::TooManyWebhooks));
    assert_eq!(append_with("c").await, Err(Error::TooManyWebhooks));
}

pub async fn webhooks_can_be_claimed_past_a_callers_backlog(store: Arc<dyn Store>) {
    for (caller, id) in [("flood", "1"), ("polite", "2"), ("flood", "3")] {
        let task = Scope::new("agent", "", caller).task(id);
        let mut append = opening(&task, "c", status(TaskState::Working), Lease::Hold);
        append.webhook = Some(Box::new(webhook("w")));
        store.append(append).await.unwrap();
    }
    let for_others = async || store.claim_for_others(Timestamp::MAX, vec!["flood".into()], 10).await.unwrap();

    assert_eq!(Vec::from_iter(for_others().await.iter().map(|delivery| &*delivery.task.id)), ["2"]);
    assert_eq!(for_others().await, []);
    assert_eq!(store.claim_deliveries(Timestamp::MAX, 10).await.unwrap().len(), 2);
}

pub async fn a_pause_is_announced_and_a_chunk_is_no_change(store: Arc<dyn Store>) {
    let task = start(&*store, "t").await;
    let mut pauses = store.changes().pauses();
    let before = store.changes().count();

    add(&*store, &task, 2, vec![chunk("x")], Lease::Hold).await;
    assert_eq!(store.changes().count(), before);
    add(&*store, &task, 3, vec![status(TaskState::InputRequired)], Lease::Release).await;

    let pause = pauses.recv().await.unwrap();
    assert_eq!((pause.key, pause.updated, pause.seq), (task, second(1000).as_microsecond(), 4));
    assert!(store.changes().count() > before);
}
