use a2ax_proto::TaskState::*;
use a2ax_store::{Error, Sqlite, sqlite::Schema};

use super::*;

#[tokio::test]
async fn reopening_finds_every_entry_and_abandons_the_leases() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/tasks.db");
    let store = Sqlite::open(&path).await.unwrap();
    let (running, done) = (start(&store, "running").await, start(&store, "done").await);
    add(&store, &done, 2, vec![chunk("a"), chunk("b"), status(Completed)], false).await;
    drop(store);

    let store = Sqlite::open(&path).await.unwrap();
    assert_eq!(store.load(&done).await.unwrap().unwrap().task.answer(), "ab");
    assert_eq!(store.abandoned(10).await, Ok(vec![(running, 2)]));
}

#[cfg(unix)]
#[tokio::test]
async fn the_files_are_private_and_a_second_server_is_refused_even_through_a_link() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let (path, link) = (folder.path().join("tasks.db"), folder.path().join("link.db"));
    let store = Sqlite::open(&path).await.unwrap();
    start(&store, "t").await;
    for file in folder.path().read_dir().unwrap() {
        assert_eq!(file.unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    symlink(&path, &link).unwrap();

    assert_eq!(Sqlite::open(&link).await.err(), Some(Error::InUse(link)));
    assert_eq!(store.abandoned(10).await, Ok(vec![]));
}

#[tokio::test]
async fn a_newer_or_foreign_file_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let [newer, foreign, text] = ["newer", "foreign", "text"].map(|name| folder.path().join(name));
    drop(Sqlite::open(&newer).await.unwrap());
    rusqlite::Connection::open(&newer).unwrap().pragma_update(None, "user_version", 99).unwrap();
    rusqlite::Connection::open(&foreign).unwrap().execute_batch("CREATE TABLE mine (x)").unwrap();
    std::fs::write(&text, "some notes that are not a database").unwrap();

    for (path, reason) in [(newer, "upgrade a2ax"), (foreign, "something else"), (text, "not a database")] {
        let before = std::fs::read(&path).unwrap();
        let error = Sqlite::open(&path).await.err().unwrap().to_string();
        assert!(error.contains(reason), "{error}");
        assert!(std::fs::read(&path).unwrap() == before);
    }
}

#[test]
fn many_openers_at_once_run_each_migration_once() {
    const STEPS: &[&str] = &["CREATE TABLE runs (step); INSERT INTO runs VALUES (1)", "INSERT INTO runs VALUES (2)"];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shared.db");
    for known in [1, 2] {
        let schema = Schema { application_id: 7, migrations: &STEPS[..known] };
        std::thread::scope(|threads| (0..8).for_each(|_| drop(threads.spawn(|| drop(schema.open(&path).unwrap())))));
        let runs = schema.open(&path).unwrap().query_row("SELECT count(*) FROM runs", [], |row| row.get(0));
        assert_eq!(runs, Ok(known));
    }
}
