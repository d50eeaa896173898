//! A database that loses answers, crashes or refuses writes.

use std::sync::atomic::Ordering;

use futures_util::FutureExt;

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
    let (_, mut writers_cursor) = Cursor::open(a.clone(), &task).await.unwrap().unwrap();

    cluster.crash();
    let write = Append::new(task.clone(), Expect::At(2), [chunk("after")], Lease::Hold);
    a.append(write.clone()).await.unwrap_err();
    b.load(&task).await.unwrap_err();
    assert_eq!(writers_cursor.next().now_or_never(), None, "it waits out the outage");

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
    let others = "SELECT count(*) FROM a2ax.replicas WHERE id > 1";

    cluster.run("SELECT a2ax.beat(1, false, 600000); SELECT a2ax.beat(1, false, 600000)").await;
    assert_eq!(cluster.number(others).await, 1, "the first one back must wait for the others");
    cluster.run("UPDATE a2ax.replicas SET in_touch_since = now() - '301s'::interval WHERE id = 1").await;
    cluster
        .run("UPDATE a2ax.replicas SET seen = now() - '1h'::interval WHERE id <> 1; SELECT a2ax.beat(1, false, 600000)")
        .await;
    assert_eq!(cluster.number(others).await, 0);
}

/// Makes the database refuse every row of entries that is longer than `bytes`, with this error.
async fn refuse_rows(cluster: &Cluster, bytes: usize, error: &str) {
    let sql = format!(
        "CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
         BEGIN RAISE {error} USING DETAIL = 'a secret'; END $$;
         CREATE OR REPLACE TRIGGER refuse BEFORE INSERT ON a2ax.entries
         FOR EACH ROW WHEN (octet_length(NEW.body) > {bytes}) EXECUTE FUNCTION refuse()"
    );
    cluster.run(&sql).await;
}

#[tokio::test]
async fn a_full_disk_ends_streams_only_if_their_task_cannot_end() {
    let cluster = Cluster::start().await;
    let store = replica(&cluster.url()).await;
    let task = start(&*store, "t").await;

    refuse_rows(&cluster, 1 << 20, "disk_full").await;
    suite::subscribers_see_the_failure_of_a_task_that_fills_the_store(store.clone()).await;
    refuse_rows(&cluster, 0, "disk_full").await;
    assert_eq!(suite::error_that_ends_streams(store, &task).await, Error::Full);
}

#[tokio::test]
async fn a_refused_write_ends_streams_and_shows_no_detail_but_a_failover_is_waited_out() {
    let cluster = Cluster::start().await;
    let store = replica(&cluster.url()).await;
    let task = start(&*store, "t").await;
    let (_, mut cursor) = Cursor::open(store.clone(), &task).await.unwrap().unwrap();

    refuse_rows(&cluster, 0, "read_only_sql_transaction").await;
    store.append(Append::new(task.clone(), Expect::At(2), [chunk("x")], Lease::Hold)).await.unwrap_err();
    assert_eq!(cursor.next().now_or_never(), None);

    refuse_rows(&cluster, 0, "io_error").await;
    let error = suite::error_that_ends_streams(store, &task).await;
    assert!(matches!(error, Error::Failed(_)), "{error:?}");
    for cause in std::iter::successors(Some::<&dyn std::error::Error>(&error), |error| error.source()) {
        assert!(!format!("{cause} {cause:?}").contains("a secret"), "{cause:?}");
    }
}
