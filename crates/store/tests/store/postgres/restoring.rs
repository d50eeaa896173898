//! Backing a database up, and restoring it.

use a2ax_store::{Error, Existing, Place, Postgres, Query, backup, postgres::Address, restore};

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
