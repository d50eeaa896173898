//! The queue across replicas, and across a copy.

use a2ax_store::{Place, Sqlite, copy};

use super::*;
use crate::queue::{enqueue, finish, in_conversation, startable, turn};

#[tokio::test]
async fn a_turn_that_joins_while_another_replica_ends_the_last_is_not_stranded() {
    let cluster = Cluster::start().await;
    let one = replica(&cluster.url()).await;
    let other = replica(&cluster.url()).await;
    let mut last = enqueue(&*one, "0", in_conversation(1)).await;
    for number in 1..50 {
        let id = number.to_string();
        let (next, ()) = tokio::join!(enqueue(&*one, &id, in_conversation(1)), finish(&*other, &last));
        assert_eq!(startable(&*other).await, [id]);
        last = next;
    }
}

#[tokio::test]
async fn a_replica_from_before_the_queue_takes_a_waiting_task_for_held() {
    let cluster = Cluster::start().await;
    let store = replica(&cluster.url()).await;
    enqueue(&*store, "waits", turn(1)).await;
    cluster.run("SELECT a2ax.beat(1, false, 0); SELECT a2ax.beat(1, false, 0)").await;
    let held = "SELECT count(*) FROM a2ax.tasks WHERE holder IN (SELECT id FROM a2ax.replicas)";
    assert_eq!(cluster.number(held).await, 1);
}

#[tokio::test]
async fn a_copy_keeps_the_queue_and_its_order() {
    let cluster = Cluster::start().await;
    let folder = tempfile::tempdir().unwrap();
    let file = |name| folder.path().join(name);
    let original = Sqlite::open(file("original.db")).await.unwrap();
    let running = enqueue(&original, "running", in_conversation(1)).await;
    add(&original, &running, 2, vec![status(Working)], Lease::Hold).await;
    enqueue(&original, "behind", in_conversation(1)).await;
    enqueue(&original, "free", turn(2)).await;

    let database = Place::Postgres(Box::new(Address::parse(&cluster.url()).unwrap()));
    copy(&Place::Sqlite(file("original.db")), &database).await.unwrap();
    copy(&database, &Place::Sqlite(file("back.db"))).await.unwrap();

    let copies: [Arc<dyn Store>; 2] =
        [replica(&cluster.url()).await, Arc::new(Sqlite::open(file("back.db")).await.unwrap())];
    for copy in copies {
        assert_eq!(copy.abandoned(9).await, Ok(vec![(running.clone(), 3)]));
        assert_eq!(copy.backlogs().await.unwrap()[0].depth.tasks, 2);
        assert_eq!(startable(&*copy).await, ["free"]);
        enqueue(&*copy, "last", in_conversation(1)).await;
        finish(&*copy, &running).await;
        assert_eq!(startable(&*copy).await, ["behind", "free"]);
    }
}
