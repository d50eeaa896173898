//! A backup is whole, and neither a restore nor a slip of the hand damages a store.

use std::{fs, path::Path};

use a2ax_proto::ListTasks;
use tempfile::tempdir;

use crate::support::{
    Ran, run,
    served::{Served, at_home},
    stored::{RELEASES, Stored},
};

async fn in_folder(folder: &Path, line: &str) -> Ran {
    run(at_home(folder, &Vec::from_iter(line.split(' '))).current_dir(folder), b"").await
}

async fn serve(folder: &Path) -> Served {
    Served::start(folder, &["mock", "--store", &format!("sqlite:{}", folder.join("s.db").display())]).await
}

async fn send_some(served: &Served, count: usize) {
    let client = served.client();
    for _ in 0..count {
        client.send("echo hi").await.unwrap();
    }
}

async fn tasks_in(served: &Served) -> usize {
    served.client().list_tasks(ListTasks::default()).await.unwrap().tasks.len()
}

#[tokio::test]
async fn a_backup_copied_over_a_crashed_store_never_gets_its_log() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    let mut served = serve(folder).await;
    send_some(&served, 3).await;
    in_folder(folder, "store backup sqlite:s.db backup.db").await.exits(0);
    send_some(&served, 5).await;
    served.kill().await;
    fs::copy(folder.join("backup.db"), folder.join("s.db")).unwrap();

    for line in ["mock --listen 0 --store sqlite:s.db", "store backup sqlite:s.db other.db"] {
        in_folder(folder, line).await.exits(1).says("belongs to another file").says("s.db-wal");
    }
    assert!(fs::read(folder.join("s.db")).unwrap() == fs::read(folder.join("backup.db")).unwrap());
    fs::remove_file(folder.join("s.db-wal")).unwrap();
    assert_eq!(tasks_in(&serve(folder).await).await, 3);
}

#[tokio::test]
async fn a_restored_ledger_never_gets_the_log_of_the_one_that_it_replaces() {
    let folder = tempdir().unwrap();
    let home = folder.path();
    let served = Served::start(home, &["mock"]).await;
    let ledger = home.join("ledger.db");
    let log = home.join("ledger.db-wal");
    served.call(home, &["send", "ask"]).await.exits(9);
    let backup = fs::read(&ledger).unwrap();
    served.call(home, &["send", "ask"]).await.exits(9);

    // While one process has the ledger open, the log stays, as it does after a crash.
    let held = a2ax_fleet::SqliteLedger::open(&ledger).await.unwrap();
    served.call(home, &["send", "ask"]).await.exits(9);
    let stale = fs::read(&log).unwrap();
    drop(held);
    fs::write(&ledger, backup).unwrap();
    fs::write(&log, stale).unwrap();

    in_folder(home, "pending").await.exits(1).says("belongs to another file").says("ledger.db-wal");
}

#[tokio::test]
async fn a_slip_changes_neither_the_store_nor_the_backup() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    let mut served = serve(folder).await;
    send_some(&served, 2).await;
    in_folder(folder, "store backup sqlite:s.db backup.db").await.exits(0);
    served.call(folder, &["send", "hi"]).await.exits(0);
    let backup = fs::read(folder.join("backup.db")).unwrap();
    fs::write(folder.join("cut.db"), &backup[..backup.len() / 2]).unwrap();
    fs::write(folder.join("notes.txt"), "some notes that are not a database").unwrap();
    fs::write(folder.join("empty.db"), "").unwrap();

    in_folder(folder, "store restore backup.db sqlite:s.db --replace").await.exits(1).says("another server is using");
    served.kill().await;
    for (line, code, cause) in [
        ("store backup sqlite:s.db backup.db", 1, "never overwrites"),
        ("store backup sqlite:typo.db new.db", 1, "no store there"),
        ("store backup memory new.db", 2, "in memory"),
        ("store backup sqlite:s.db postgres://me:hunter2@localhost/x", 2, "path of a file"),
        ("store restore backup.db sqlite:s.db", 1, "--replace"),
        ("store restore backup.db sqlite:ledger.db --replace", 1, "something else"),
        ("store restore backup.db sqlite:notes.txt --replace", 1, "not a database"),
        ("store restore cut.db sqlite:s.db --replace", 1, "cut.db"),
        ("store restore empty.db sqlite:s.db --replace", 1, "no store there"),
        ("store restore typo.db sqlite:s.db --replace", 1, "no store there"),
    ] {
        assert!(!in_folder(folder, line).await.exits(code).says(cause).stderr.contains("hunter2"));
    }
    assert!(fs::read(folder.join("backup.db")).unwrap() == backup);
    assert!(!folder.join("new.db").exists() && !folder.join("typo.db").exists());
    assert_eq!(tasks_in(&serve(folder).await).await, 3);
}

#[tokio::test]
async fn a_released_store_is_backed_up_or_copied_without_being_migrated_and_restores_whole() {
    for stored in RELEASES.map(Stored::by) {
        let folder = tempdir().unwrap();
        let folder = folder.path();
        let original = stored.copy("hub.db", folder);
        let before = fs::read(&original).unwrap();
        in_folder(folder, "store backup sqlite:hub.db backup.db").await.exits(0);
        in_folder(folder, "store copy sqlite:hub.db sqlite:copied.db").await.exits(0);
        assert!(fs::read(&original).unwrap() == before);

        in_folder(folder, "store restore backup.db sqlite:restored.db").await.exits(0);
        for name in ["restored.db", "copied.db"] {
            stored.hub_goes_on(&format!("sqlite:{}", folder.join(name).display())).await;
        }
    }
}
