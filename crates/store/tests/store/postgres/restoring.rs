//! Backing a database up, and restoring it.

use a2ax_store::{
    Dedupe, Error, Existing, IdempotencyKey, Place, Postgres, Query, Sqlite, backup, postgres::Address, restore,
};

use super::cluster::Cluster;
use crate::*;

#[tokio::test]
async fn a_restore_replaces_a_database_only_on_request_and_never_under_a_replica() {
    let cluster = Cluster::start().await;
    let place = Place::Postgres(Box::new(Address::parse(&cluster.url()).unwrap()));
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("backup.db");
    let store = Postgres::connect(&cluster.url()).await.unwrap();
    let running = start(&store, "before").await;
    assert_eq!(backup(&place, &file).await.unwrap().tasks, 1);
    start(&store, "after").await;
    let written = std::fs::read(&file).unwrap();

    assert!(matches!(restore(&file, &place, Existing::Keep).await, Err(Error::NotEmpty(_))));
    let refusal = restore(&file, &place, Existing::Replace).await.unwrap_err();
    assert!(refusal.to_string().contains("stop every replica"), "{refusal}");
    assert_eq!(store.list(&alice(), Query::default()).await.unwrap().total, 2);

    drop(store);
    cluster.run("UPDATE a2ax.replicas SET seen = seen - interval '1 minute'").await;
    assert_eq!(restore(&file, &place, Existing::Replace).await.unwrap().tasks, 1);
    let store = Postgres::connect(&cluster.url()).await.unwrap();
    assert_eq!(store.abandoned(10).await, Ok(vec![(running, 2)]));
    start(&store, "new").await;
    assert_eq!(store.list(&alice(), Query::default()).await.unwrap().total, 2);
    assert!(std::fs::read(&file).unwrap() == written);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn a_key_whose_task_was_purged_goes_through_a_restore_and_a_backup() {
    let cluster = Cluster::start().await;
    let place = Place::Postgres(Box::new(Address::parse(&cluster.url()).unwrap()));
    let folder = tempfile::tempdir().unwrap();
    let [first, second_file] = ["first.db", "second.db"].map(|name| folder.path().join(name));
    let key = IdempotencyKey { digest: [7; 16], since: second(0) };
    let store = Sqlite::open(&first).await.unwrap();
    let done = opening(&alice().task("gone"), "c", status(TaskState::Completed), Lease::Release);
    store.append(Append { dedupe: Some(Dedupe::Remember(key)), ..done }).await.unwrap();
    assert_eq!(store.purge(Some(Timestamp::MAX), second(0)).await, Ok(1));

    restore(&first, &place, Existing::Keep).await.unwrap();
    backup(&place, &second_file).await.unwrap();
    let in_postgres = Postgres::connect(&cluster.url()).await.unwrap();
    for store in [&in_postgres as &dyn Store, &Sqlite::open(&second_file).await.unwrap()] {
        assert_eq!(store.find_duplicate(&alice(), key).await, Ok(Some("gone".into())));
    }
}
