//! What is particular to SQLite: its file.

use a2ax_proto::TaskState::*;
use a2ax_store::{Error, Sqlite};

use super::*;

#[tokio::test]
async fn reopening_finds_every_entry_and_abandons_the_leases() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/tasks.db");
    let store = Sqlite::open(&path).await.unwrap();
    let (running, done) = (start(&store, "running").await, start(&store, "done").await);
    add(&store, &done, 2, vec![chunk("a"), chunk("b"), status(Completed)], Lease::Release).await;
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

#[tokio::test]
async fn a_refused_write_ends_streams_and_keeps_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tasks.db");
    let store = Arc::new(Sqlite::open(&path).await.unwrap());
    let task = start(&*store, "t").await;
    let refuse = "CREATE TRIGGER refuse BEFORE INSERT ON entries BEGIN SELECT RAISE(ABORT, 'no'); END";
    rusqlite::Connection::open(&path).unwrap().execute_batch(refuse).unwrap();

    let error = suite::error_that_ends_streams(store, &task).await;
    assert!(matches!(error, Error::Failed(_)), "{error:?}");
    let cause = std::error::Error::source(&error).unwrap().downcast_ref::<rusqlite::Error>().unwrap();
    assert_eq!(cause.sqlite_error_code(), Some(rusqlite::ErrorCode::ConstraintViolation));
}

#[tokio::test]
async fn retention_leaves_no_name_of_a_caller_without_tasks() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tasks.db");
    let store = Sqlite::open(&path).await.unwrap();
    store.append(opening(&alice().task("old"), "c", status_at(Completed, 10), Lease::Release)).await.unwrap();
    store.purge(Some(second(20)), second(0)).await.unwrap();
    let db = rusqlite::Connection::open(&path).unwrap();
    assert_eq!(db.query_row("SELECT count(*) FROM scopes", [], |row| row.get(0)), Ok(0));
}
