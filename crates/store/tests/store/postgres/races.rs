//! What happens between two statements, or behind a replica's back.

use a2ax_store::{Load, PausedQuery};

use super::*;

async fn until_somebody_waits_for_a_lock(cluster: &Cluster) {
    eventually(async || (cluster.number("SELECT count(*) FROM pg_locks WHERE NOT granted").await > 0).then_some(()))
        .await;
}

/// Commits `sql` after `read` has found its tasks, and before it reads their logs.
async fn between_heads_and_logs<T>(cluster: &Cluster, read: impl Future<Output = T>, sql: &str) -> T {
    let other = cluster.client().await;
    other.batch_execute("BEGIN; LOCK a2ax.entries").await.unwrap();
    let write = async {
        until_somebody_waits_for_a_lock(cluster).await;
        other.batch_execute(&format!("{sql}; COMMIT")).await.unwrap();
    };
    tokio::join!(read, write).0
}

#[tokio::test]
async fn a_page_is_whole_although_a_log_or_a_checkpoint_is_erased_while_it_is_read() {
    let cluster = Cluster::start().await;
    let store = replica(&cluster.url()).await;
    for id in ["a", "b"] {
        let task = start(&*store, id).await;
        add(&*store, &task, 2, vec![status(AuthRequired)], Lease::Hold).await;
        add(&*store, &task, 3, vec![Entry::Checkpoint("1".parse().unwrap())], Lease::Hold).await;
    }

    let scope = alice();
    let newest = store.list(&scope, Query { limit: 1, ..Query::default() });
    let erase_log = "DELETE FROM a2ax.entries WHERE task = 2; DELETE FROM a2ax.tasks WHERE id = 2";
    let page = between_heads_and_logs(&cluster, newest, erase_log).await.unwrap();
    assert_eq!(Vec::from_iter(page.tasks.iter().map(|found| &*found.task.id)), ["a"]);

    let paused = store.paused(PausedQuery { limit: 1, ..PausedQuery::default() });
    let supersede = r#"UPDATE a2ax.entries SET body = '[{"checkpoint":null}]' WHERE last = 4;
                       INSERT INTO a2ax.entries VALUES (1, 5, 0, false, '[{"checkpoint":2}]');
                       UPDATE a2ax.tasks SET seq = 5"#;
    let page = between_heads_and_logs(&cluster, paused, supersede).await.unwrap();
    assert_eq!(page.tasks[0].1.checkpoint, "2".parse().ok());
}

#[tokio::test]
async fn a_cached_fold_is_dropped_if_the_database_has_lost_its_last_commit() {
    let cluster = Cluster::start().await;
    let [ours, other] = [replica(&cluster.url()).await, replica(&cluster.url()).await];
    let task = start(&*ours, "t").await;
    let turn = |text: &str| vec![input(text), status(InputRequired)];
    let newest_text = async || {
        let snapshot = ours.load_shared(&task, Load::default()).await.unwrap().unwrap();
        snapshot.task.history.last().unwrap().text()
    };
    let fail_over = "DELETE FROM a2ax.entries WHERE last > 42; UPDATE a2ax.tasks SET seq = 42";
    add(&*ours, &task, 2, (0..20).flat_map(|_| turn("kept")).collect(), Lease::Release).await;
    add(&*ours, &task, 42, turn("lost"), Lease::Release).await;
    assert_eq!(newest_text().await, "lost");

    cluster.run(fail_over).await;
    add(&*other, &task, 42, turn("again"), Lease::Release).await;
    assert_eq!(newest_text().await, "again");

    cluster.run(fail_over).await;
    assert_eq!(newest_text().await, "kept");
}

#[tokio::test]
async fn an_upgrade_that_waits_for_a_backup_lets_running_replicas_work() {
    let cluster = Cluster::start().await;
    let released = concat!(
        "CREATE SCHEMA a2ax; CREATE TABLE a2ax.a2ax_migrations (version bigint PRIMARY KEY, at timestamptz);",
        "INSERT INTO a2ax.a2ax_migrations VALUES (1), (2);",
        include_str!("../../../src/postgres/001_tasks.sql"),
        include_str!("../../../src/postgres/002_writes.sql"),
    );
    cluster.run(released).await;
    let backup = cluster.client().await;
    backup.batch_execute("BEGIN; SELECT FROM a2ax.tasks").await.unwrap();

    let meanwhile = async {
        until_somebody_waits_for_a_lock(&cluster).await;
        cluster.run("SET statement_timeout = '60s'; UPDATE a2ax.tasks SET seq = seq").await;
        backup.batch_execute("COMMIT").await.unwrap();
    };
    let url = cluster.url();
    let (store, ()) = tokio::join!(replica(&url), meanwhile);
    start(&*store, "t").await;
}
