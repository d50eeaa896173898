//! The search index among replicas, across blocks of ids, and through a backup.

use a2ax_store::{Existing, Owners, Place, SearchIndex, SearchQuery, Sqlite, backup, index_next, restore};

use super::*;
use crate::{
    figures::total,
    search::{conversations, exchange, found, index_all, index_batch},
};

#[tokio::test]
async fn one_replica_indexes_at_a_time_and_a_late_one_changes_nothing() {
    let cluster = Cluster::start().await;
    let (slow, other) = (replica(&cluster.url()).await, replica(&cluster.url()).await);
    let task = start(&*other, "t").await;
    add(&*other, &task, 2, vec![chunk(&"long ".repeat(20_000))], Lease::Hold).await;

    let (cluster, other) = (&cluster, &*other);
    let freeze_while_reading = |key: TaskKey, after| async move {
        if after == 0 {
            add(other, &key, 3, vec![chunk(" done"), status(Completed)], Lease::Release).await;
            assert_eq!(index_batch(other).await, 0);
            cluster.run("UPDATE a2ax.search_lease SET expires = now()").await;
            assert_eq!(index_batch(other).await, 1);
        }
        other.read(&key, after).await
    };
    index_next(&*slow, freeze_while_reading).await.unwrap();

    assert_eq!(found(&*slow, "done").await, "t");
    assert_eq!(conversations(&*slow, Owners::default()).await, ["c 1 t-t"]);
    assert_eq!(cluster.number("SELECT count(*) FROM a2ax.search_marks").await, 0);
}

#[tokio::test]
async fn pages_go_in_order_through_crowded_and_sparse_blocks() {
    let cluster = Cluster::start().await;
    let store = replica(&cluster.url()).await;
    // The first 700 lie across two blocks of one group, and the others in groups of their own.
    for (first_id, names) in [(3800, 0..700), (70_000, 700..703), (500_000, 703..705)] {
        cluster.run(&format!("ALTER TABLE a2ax.tasks ALTER id RESTART {first_id}")).await;
        let ids = Vec::from_iter(names.map(|n| format!("{n:03}")));
        let answer = format!("from{first_id}");
        join_all(ids.iter().map(|id| exchange(&*store, id, "common", &answer))).await;
    }
    index_all(&*store).await;

    let all = Vec::from_iter((3800..4500).chain(70_000..70_003).chain(500_000..500_002).rev());
    // The newest group has none of the other words, of which one is crowded and one is rare.
    for (word, limit, expected) in [("common", 90, &all[..]), ("from3800", 90, &all[5..]), ("from70000", 2, &all[2..5])]
    {
        let mut query = SearchQuery { text: Some(word.into()), limit, ..SearchQuery::default() };
        let mut positions = Vec::new();
        while let page @ [.., last] = &store.search(query.clone()).await.unwrap()[..] {
            query.before = Some(last.position);
            positions.extend(page.iter().map(|found| found.position));
        }
        assert_eq!(positions, expected, "{word}");
    }
}

#[tokio::test]
async fn search_works_again_after_a_restore_and_in_a_backup() {
    let cluster = Cluster::start().await;
    let place = Place::Postgres(Box::new(Address::parse(&cluster.url()).unwrap()));
    let folder = tempfile::tempdir().unwrap();
    let [first, second_file] = ["first.db", "second.db"].map(|name| folder.path().join(name));
    let store = Sqlite::open(&first).await.unwrap();
    exchange(&store, "t", "Where is my parcel?", "In Zürich").await;
    index_all(&store).await;

    restore(&first, &place, Existing::Keep).await.unwrap();
    backup(&place, &second_file).await.unwrap();

    for store in [&*replica(&cluster.url()).await as &dyn Store, &Sqlite::open(&second_file).await.unwrap()] {
        index_all(store).await;
        assert_eq!(found(store, "parcel zurich").await, "t");
        assert_eq!(conversations(store, Owners::default()).await, ["context of t 1 t-t"]);
        assert_eq!(total(store).await.tasks(), 1);
    }
}
