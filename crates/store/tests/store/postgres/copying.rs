//! Copying a store between SQLite and Postgres.

use a2ax_proto::approval::{AuditEntry, Need, Verdict};
use a2ax_store::{ConversationUpdate, Copied, Place, Sqlite, copy};

use super::*;

fn line() -> AuditEntry {
    AuditEntry {
        seq: 0,
        at: second(1),
        agent: "agent".into(),
        task_id: None,
        approval_id: "a".into(),
        need: Need::InputRequired,
        question: "Deploy?".into(),
        calls: Vec::new(),
        outcome: Verdict::Approved,
        by: None,
        detail: None,
    }
}

fn bob() -> Scope {
    Scope::new("other", "tenant", "bøb\0")
}

/// More tasks than one piece of a copy holds.
const MANY: usize = 5000;

async fn fill(store: &dyn Store) {
    let done =
        |n| store.append(opening(&bob().task(format!("{n}")), "c", status_at(Completed, n as i64), Lease::Release));
    assert!(join_all((0..MANY).map(done)).await.iter().all(Result::is_ok));
    store
        .append(remembered(1, opening(&alice().task("paused"), "c", status(InputRequired), Lease::Release)))
        .await
        .unwrap();
    let running = start(store, "running").await;
    store.put_webhook(&running, webhook()).await.unwrap();
    add(store, &running, 2, vec![chunk(&"x".repeat(200_000)), chunk("\0é")], Lease::Hold).await;
    store.claim_deliveries(Timestamp::MAX, 9).await.unwrap();
    store.record(line()).await.unwrap();
    for (context, update) in
        [("set", ConversationUpdate::Set("[1]".parse().unwrap())), ("touched", ConversationUpdate::Touch)]
    {
        let append = opening(&bob().task(context), context, status(Completed), Lease::Release);
        store.append(Append { conversation: Some(update), ..append }).await.unwrap();
    }
}

async fn assert_same(original: &dyn Store, copy: &dyn Store) {
    for (scope, artifacts) in [(alice(), true), (alice(), false), (bob(), true)] {
        let all = Query { artifacts, limit: MANY, ..Query::default() };
        let (expected, found) =
            (original.list(&scope, all.clone()).await.unwrap(), copy.list(&scope, all).await.unwrap());
        assert!((expected.total, expected.tasks) == (found.total, found.tasks));
    }
    for context in ["set", "touched"] {
        let record = original.conversation(&bob(), context).await.unwrap().unwrap();
        assert_eq!(copy.conversation(&bob(), context).await, Ok(Some(record)));
    }
    let running = alice().task("running");
    assert_eq!(copy.abandoned(9).await, Ok(vec![(running.clone(), 4)]));
    let due = copy.claim_deliveries(Timestamp::MAX, 9).await.unwrap().remove(0);
    assert_eq!((due.task, due.webhook, due.cursor), (running, webhook(), 2));
    let again = remembered(1, opening(&alice().task("again"), "c", status(Working), Lease::Hold));
    assert_eq!(copy.append(again).await, Ok(Appended::Duplicate("paused".into())));
    assert_eq!(copy.audit(None, 9).await, original.audit(None, 9).await);

    // New rows must not meet the copied ones' numbers.
    assert_eq!(copy.put_webhook(&start(copy, "new").await, webhook()).await, Ok(true));
    copy.record(line()).await.unwrap();
    assert_eq!(copy.audit(None, 9).await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_store_in_use_is_copied_whole_in_every_direction() {
    let (cluster, folder) = (Cluster::start().await, tempfile::tempdir().unwrap());
    cluster.run("CREATE DATABASE second").await;
    let file = |name| folder.path().join(name);
    let database = |name| Place::Postgres(Box::new(Address::parse(&cluster.url_of(name)).unwrap()));
    let original = Sqlite::open(file("original.db")).await.unwrap();
    fill(&original).await;

    for (from, to) in [
        (Place::Sqlite(file("original.db")), database("postgres")),
        (Place::Sqlite(file("original.db")), Place::Sqlite(file("backup.db"))),
        (database("postgres"), database("second")),
        (database("second"), Place::Sqlite(file("back.db"))),
    ] {
        let Copied { tasks, push_configs, requests, audit_entries, .. } = copy(&from, &to).await.unwrap();
        assert_eq!((tasks, push_configs, requests, audit_entries), (MANY + 4, 1, 1, 1));
        assert!(copy(&from, &to).await.unwrap_err().to_string().contains("not empty"));
    }
    for name in ["postgres", "second"] {
        assert_same(&original, &*replica(&cluster.url_of(name)).await).await;
    }
    for name in ["backup.db", "back.db"] {
        std::fs::copy(file(name), file("alone.db")).unwrap();
        assert_same(&original, &Sqlite::open(file("alone.db")).await.unwrap()).await;
    }
}

#[tokio::test]
async fn a_copy_that_fails_leaves_nothing_behind() {
    let (cluster, folder) = (Cluster::start().await, tempfile::tempdir().unwrap());
    let [path, missing] = ["tasks.db", "missing.db"].map(|name| folder.path().join(name));
    let database = Place::Postgres(Box::new(Address::parse(&cluster.url()).unwrap()));
    for (from, to) in [(&Place::Sqlite(missing.clone()), &database), (&database, &Place::Sqlite(missing.clone()))] {
        assert!(copy(from, to).await.unwrap_err().to_string().contains("no store there"));
    }
    assert!(!missing.exists());

    fill(&Sqlite::open(&path).await.unwrap()).await;
    rusqlite::Connection::open(&path).unwrap().execute_batch("DROP TABLE audit").unwrap();
    assert!(copy(&Place::Sqlite(path), &database).await.unwrap_err().to_string().contains("audit"));
    assert_eq!(cluster.number("SELECT count(*) FROM a2ax.tasks").await, 0);
}
