//! What retention removes from every store, and what it must leave.

use a2ax_proto::{Json, PushConfig, TaskState::*, Version};
use a2ax_store::{ConversationUpdate, Dedupe, DeliveryProgress, Error, IdempotencyKey, Memory, Query, Sqlite, Webhook};

use super::*;

async fn finished(store: &dyn Store, id: &str, time: i64) -> Append {
    let append = opening(&alice().task(id), id, status_at(Completed, time), Lease::Release);
    assert_eq!(store.check_writes().await, Ok(()));
    Append { at: second(time), ..append }
}

pub async fn only_old_finished_tasks_go(store: Arc<dyn Store>) {
    for (id, state, time, lease) in [
        ("completed", Completed, 1, Lease::Release),
        ("failed", Failed, 1, Lease::Release),
        ("canceled", Canceled, 1, Lease::Release),
        ("rejected", Rejected, 1, Lease::Release),
        ("asking", InputRequired, 2, Lease::Release),
        ("authorizing", AuthRequired, 3, Lease::Release),
        ("running", Working, 4, Lease::Hold),
        ("new", Completed, 9, Lease::Release),
    ] {
        store.append(opening(&alice().task(id), "c", status_at(state, time), lease)).await.unwrap();
    }
    for (id, lease) in [("replied", Lease::Release), ("undecided", Lease::Hold)] {
        let hidden = Append::new(alice().task(id), Expect::New { context_id: "c".into() }, [input("hi")], lease);
        store.append(Append { at: second(1), ..hidden }).await.unwrap();
    }

    assert_eq!(store.purge(None, second(5)).await, Ok(0));
    assert_eq!(store.purge(Some(second(5)), second(5)).await, Ok(5));
    let left = store.list(&alice(), Query { hidden: true, ..Query::default() }).await.unwrap().tasks;
    let left: Vec<_> = left.iter().map(|found| &*found.task.id).collect();
    assert_eq!(left, ["new", "running", "authorizing", "asking", "undecided"]);
}

pub async fn a_task_stays_while_a_webhook_is_behind(store: Arc<dyn Store>) {
    let webhook = Webhook { config: PushConfig::new("https://hooks.example"), version: Version::V1_0 };
    store.append(Append { webhook: Some(Box::new(webhook)), ..finished(&*store, "t", 1).await }).await.unwrap();
    let purge = async || store.purge(Some(second(5)), second(0)).await.unwrap();
    assert_eq!(purge().await, 0);

    let mut delivery = store.claim_deliveries(Timestamp::now(), 10).await.unwrap().remove(0);
    assert_eq!(purge().await, 0);
    delivery.cursor = 2;
    store.advance(&delivery, DeliveryProgress::Release).await.unwrap();
    assert_eq!(purge().await, 1);
}

pub async fn a_key_outlives_its_task_until_its_own_time(store: Arc<dyn Store>) {
    let key = IdempotencyKey { digest: [7; 16], since: second(0) };
    let send = async |id| {
        store.append(Append { dedupe: Some(Dedupe::Remember(key)), ..finished(&*store, id, 10).await }).await.unwrap()
    };
    send("first").await;
    assert_eq!(store.purge(Some(second(20)), second(5)).await, Ok(1));
    assert_eq!(store.find_duplicate(&alice(), key).await, Ok(Some("first".into())));
    assert_eq!(send("second").await, Appended::Duplicate("first".into()));

    store.purge(Some(second(20)), second(15)).await.unwrap();
    assert_eq!(send("third").await, committed(2));
}

async fn a_record_goes_only_long_after_its_last_task(store: &dyn Store) {
    let state = ConversationUpdate::Set(Json::from(serde_json::json!("upstream's context")));
    store.append(Append { conversation: Some(state), ..finished(store, "chat", 10).await }).await.unwrap();
    store.append(opening(&alice().task("later"), "chat", status_at(Completed, 100), Lease::Release)).await.unwrap();

    assert_eq!(store.purge(Some(second(50)), second(0)).await, Ok(1));
    assert_eq!(store.purge_conversations(second(50)).await, Ok(0), "it has a task");
    assert_eq!(store.purge(Some(second(200)), second(0)).await, Ok(1));
    assert_eq!(store.purge_conversations(second(50)).await, Ok(0), "its last task ended later");
    assert!(store.conversation(&alice(), "chat").await.unwrap().unwrap().state.is_some());
    assert_eq!(store.purge_conversations(second(101)).await, Ok(1));
    assert_eq!(store.conversation(&alice(), "chat").await, Ok(None));

    let anybody = Scope::new("agent", "", "anonymous");
    store.append(opening(&anybody.task("t"), "unrecorded", status_at(Completed, 10), Lease::Release)).await.unwrap();
    assert_eq!(store.purge(Some(second(50)), second(0)).await, Ok(1));
    assert_eq!(store.has_context(&anybody, "unrecorded").await, Ok(true));
}

#[tokio::test]
async fn a_conversation_outlives_its_tasks_in_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    a_record_goes_only_long_after_its_last_task(&Sqlite::open(folder.path().join("tasks.db")).await.unwrap()).await;
}

#[cfg(feature = "e2e")]
#[tokio::test]
async fn a_conversation_outlives_its_tasks_in_postgres() {
    let cluster = crate::postgres::cluster::Cluster::start().await;
    a_record_goes_only_long_after_its_last_task(&a2ax_store::Postgres::connect(&cluster.url()).await.unwrap()).await;
}

#[cfg(feature = "e2e")]
#[tokio::test]
async fn a_read_only_postgres_says_that_it_takes_no_writes() {
    let mut cluster = crate::postgres::cluster::Cluster::start().await;
    let store = a2ax_store::Postgres::connect(&cluster.url()).await.unwrap();
    cluster.run("ALTER SYSTEM SET default_transaction_read_only = on").await;
    cluster.crash();
    assert!(store.check_writes().await.is_err());
    cluster.resume().await;
    for _ in 0..10 {
        assert!(store.check_writes().await.is_err());
    }
}

#[tokio::test]
async fn memory_that_unfinished_tasks_fill_says_that_it_is_full() {
    let store = Memory::with_bounds(10, 20_000);
    let running = |number: u32| opening(&alice().task(number.to_string()), "c", status(Working), Lease::Hold);
    let mut count = 0;
    while store.append(running(count)).await.is_ok() {
        count += 1;
    }
    assert_eq!(store.check_writes().await, Err(Error::Full));
    add(&store, &alice().task("0"), 2, vec![status(Failed)], Lease::Release).await;
    add(&store, &alice().task("1"), 2, vec![status(Failed)], Lease::Release).await;
    assert_eq!(store.check_writes().await, Ok(()));
}

#[tokio::test]
async fn what_an_older_version_left_in_free_pages_is_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tasks.db");
    let is_in_file = || String::from_utf8_lossy(&std::fs::read(&path).unwrap()).contains("SECRET");
    let released = rusqlite::Connection::open(&path).unwrap();
    released.execute_batch(include_str!("../../src/sqlite/001_tasks.sql")).unwrap();
    released.pragma_update(None, "application_id", i32::from_be_bytes(*b"a2aT")).unwrap();
    released.pragma_update(None, "user_version", 1).unwrap();
    // The start of a row is in a page that stays in use.
    let body = (" ".repeat(4096) + &"SECRET".repeat(500_000)).into_bytes();
    released.execute("INSERT INTO entries VALUES (1, 1, 0, ?)", [body]).unwrap();
    released.execute("DELETE FROM entries", []).unwrap();
    drop(released);
    assert!(is_in_file());

    let store = Sqlite::open(&path).await.unwrap();
    store.scrub().await.unwrap();
    drop(store);
    assert!(!is_in_file());
}
