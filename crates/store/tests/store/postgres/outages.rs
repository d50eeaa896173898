use std::sync::atomic::Ordering;

use super::{lossy::lossy, *};

#[tokio::test]
async fn a_write_whose_answer_is_lost_is_in_doubt_and_lands_once() {
    let cluster = Cluster::start().await;
    let (url, losing) = lossy(&cluster, b"FROM a2ax.append(").await;
    let (store, task) = (replica(&url).await, alice().task("t"));
    let writes = [
        (remembered(1, opening(&task, "c", status(Working), Lease::Hold)), 2),
        (Append::new(task.clone(), Expect::At(2), [chunk("once")], Lease::Hold), 3),
        (Append::new(task.clone(), Expect::Unfinished, [status(Canceled)], Lease::Release), 4),
    ];
    for (write, seq) in writes {
        losing.store(true, Ordering::SeqCst);
        assert!(matches!(store.append(write.clone()).await, Err(Error::InDoubt(_))));
        assert_eq!(store.load(&task).await.unwrap().unwrap().seq, seq, "it did land");
        losing.store(false, Ordering::SeqCst);
        assert_eq!(store.append(write).await, Ok(committed(seq)));
    }
    assert_eq!(store.load(&task).await.unwrap().unwrap().task.answer(), "once");
}

#[tokio::test]
async fn a_claim_whose_answer_is_lost_is_made_again() {
    let cluster = Cluster::start().await;
    let (url, losing) = lossy(&cluster, b"WITH claimed").await;
    let store = replica(&url).await;
    let first = opening(&alice().task("t"), "c", status(Working), Lease::Hold);
    store.append(Append { webhook: Some(Box::new(webhook())), ..first }).await.unwrap();

    losing.store(true, Ordering::SeqCst);
    store.claim_deliveries(Timestamp::MAX, 9).await.unwrap_err();
    assert_eq!(cluster.number("SELECT count(holder) FROM a2ax.webhooks").await, 1);
    losing.store(false, Ordering::SeqCst);
    assert_eq!(store.claim_deliveries(Timestamp::MAX, 9).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_crash_loses_no_commit_and_readers_and_writers_go_on_after_it() {
    let mut cluster = Cluster::stopped().await;
    // With these, a commit that does not insist on a sync is still in memory at the crash.
    cluster.write("data/postgresql.auto.conf", "synchronous_commit = off\nwal_writer_delay = 10s\n");
    cluster.resume().await;
    let (a, b) = (replica(&cluster.url()).await, replica(&cluster.url()).await);
    let task = start(&*a, "t").await;
    let (_, mut cursor) = Cursor::open(b.clone(), &task).await.unwrap().unwrap();

    cluster.crash();
    let write = Append::new(task.clone(), Expect::At(2), [chunk("after")], Lease::Hold);
    a.append(write.clone()).await.unwrap_err();
    b.load(&task).await.unwrap_err();

    cluster.resume().await;
    assert_eq!(eventually(async || a.append(write.clone()).await.ok()).await, committed(3));
    assert_eq!(cursor.next().await, Ok(chunk("after")));
}

#[tokio::test]
async fn an_outage_longer_than_a_lease_takes_nobodys_tasks() {
    let cluster = Cluster::start().await;
    let address = Address::parse(&cluster.url()).unwrap();
    let slow_to_return = Postgres::with_lease(&address, Duration::from_secs(3600)).await.unwrap();
    start(&slow_to_return, "t").await;
    cluster.run("INSERT INTO a2ax.replicas VALUES (1)").await;
    cluster
        .run("UPDATE a2ax.replicas SET seen = now() - '1h'::interval, in_touch_since = now() - '2h'::interval")
        .await;
    let others = "SELECT count(*) FROM a2ax.replicas WHERE id <> 1";

    cluster.run("SELECT a2ax.beat(1, false, 600000); SELECT a2ax.beat(1, false, 600000)").await;
    assert_eq!(cluster.number(others).await, 1, "the first one back must wait for the others");
    cluster.run("UPDATE a2ax.replicas SET in_touch_since = now() - '301s'::interval WHERE id = 1").await;
    cluster
        .run("UPDATE a2ax.replicas SET seen = now() - '1h'::interval WHERE id <> 1; SELECT a2ax.beat(1, false, 600000)")
        .await;
    assert_eq!(cluster.number(others).await, 0);
}
