//! What is particular to the memory store: its bounds.

use a2ax_proto::{PushConfig, TaskState::*, Version};
use a2ax_store::{Dedupe, DeliveryProgress, Error, IdempotencyKey, Memory, Query, Webhook};

use super::*;

#[tokio::test]
async fn the_oldest_finished_tasks_make_room_and_their_requests_are_forgotten() {
    let store = Memory::with_bounds(3, usize::MAX);
    let repeat = |n| IdempotencyKey { digest: [n; 16], since: second(0) };
    for n in 0..10 {
        let first = opening(
            &alice().task(n.to_string()),
            "c",
            status(if n == 0 { InputRequired } else { Completed }),
            Lease::Release,
        );
        store.append(Append { dedupe: Some(Dedupe::Remember(repeat(n))), ..first }).await.unwrap();
    }
    let kept = store.list(&alice(), Query::default()).await.unwrap().tasks;

    assert_eq!(kept.iter().map(|kept| &kept.task.id).collect::<Vec<_>>(), ["9", "8", "7", "0"]);
    assert_eq!(store.find_duplicate(&alice(), repeat(1)).await, Ok(None));
}

#[tokio::test]
async fn a_task_outlasts_the_count_until_it_is_pushed_but_not_the_bytes() {
    let store = Memory::with_bounds(1, 1 << 20);
    let kept = async || {
        let page = store.list(&alice(), Query::default()).await.unwrap();
        page.tasks.into_iter().map(|kept| kept.task.id).collect::<Vec<_>>()
    };
    for id in ["a pushed", "b deleted", "c dead"] {
        let config = PushConfig { id: Some("w".into()), ..PushConfig::new("u") };
        let webhook = Some(Box::new(Webhook { config, version: Version::V1_0 }));
        store
            .append(Append { webhook, ..opening(&alice().task(id), "c", status(Completed), Lease::Release) })
            .await
            .unwrap();
    }
    for id in ["d", "e"] {
        store.append(opening(&alice().task(id), "c", status(Completed), Lease::Release)).await.unwrap();
    }
    let mut first = store.claim_deliveries(Timestamp::MAX, 1).await.unwrap().remove(0);
    assert_eq!(kept().await, ["e", "c dead", "b deleted", "a pushed"]);

    first.cursor = 2;
    store.advance(&first, DeliveryProgress::Release).await.unwrap();
    store.delete_webhook(&alice().task("b deleted"), "w").await.unwrap();
    assert_eq!(kept().await, ["e", "c dead"]);

    let (large, mut at) = (start(&store, "f").await, 2);
    while kept().await.len() == 3 {
        add(&store, &large, at, vec![chunk("x")], Lease::Hold).await;
        at += 1;
    }
    assert_eq!(kept().await, ["f", "e"]);
    assert_eq!(store.claim_deliveries(Timestamp::MAX, 9).await, Ok(Vec::new()));
}

#[tokio::test]
async fn paused_tasks_fill_the_cap_and_then_only_endings_are_taken() {
    let store = Memory::with_bounds(10_000, 1 << 20);
    let open = |n: u32| {
        let state = if n.is_multiple_of(10) { InputRequired } else { Completed };
        store.append(opening(&alice().task(n.to_string()), "c", status(state), Lease::Release))
    };
    let mut taken = 0;
    while taken < 100_000 && open(taken).await != Err(Error::Full) {
        taken += 1;
    }
    let paused = store.list(&alice(), Query { state: Some(InputRequired), ..Query::default() }).await.unwrap();
    assert!((1000..20_000).contains(&taken), "{taken}");
    assert_eq!(paused.total, u64::from(taken.div_ceil(10)), "none was dropped");

    assert_eq!(add(&store, &alice().task("0"), 2, vec![status(Canceled)], Lease::Release).await, committed(3));
    assert_eq!(open(taken).await, Ok(committed(2)));
}

#[tokio::test]
async fn a_full_store_lets_subscribers_see_the_task_fail() {
    suite::subscribers_see_the_failure_of_a_task_that_fills_the_store(Arc::new(Memory::with_bounds(10, 1 << 20))).await;
}

#[tokio::test]
async fn a_log_that_goes_on_after_it_ended_without_a_status_is_not_evicted() {
    let store = Memory::with_bounds(1, usize::MAX);
    let task = alice().task("t");
    store.append(opening(&task, "c", Entry::WaitEnded, Lease::Release)).await.unwrap();
    add(&store, &task, 2, vec![status(InputRequired)], Lease::Release).await;
    for id in ["a", "b"] {
        store.append(opening(&alice().task(id), "c", status(Completed), Lease::Release)).await.unwrap();
    }
    assert!(store.load(&task).await.unwrap().is_some());
}

#[test]
fn empty_strings_in_a_list_count_toward_the_limits() {
    use a2ax_proto::{Artifact, ArtifactUpdate, Message};
    use a2ax_store::Entry;

    let many = || vec![String::new(); 1000];
    let artifact = Artifact { extensions: many(), ..Artifact::default() };
    let entries = [
        Entry::Artifact(ArtifactUpdate { artifact, ..ArtifactUpdate::default() }),
        Entry::Replied(Message { extensions: many(), ..Message::default() }),
        Entry::Replied(Message { reference_task_ids: many(), ..Message::default() }),
    ];
    assert!(entries.iter().all(|entry| entry.size() > 1000 * r#""","#.len()));
}
