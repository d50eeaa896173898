//! Retention as an operator meets it: its unit, its log, what it leaves on disk, and a disk that is full.

use std::{fs, path::Path, time::Duration};

use a2ax_proto::{ErrorKind, ListTasks, Message, TaskState};
use futures_util::future::join_all;
use rustix::process::{Signal, kill_process};
use tempfile::tempdir;

use crate::support::{
    BINARY, HUNG, command, run,
    served::{Served, at_home},
};

async fn until(mut is_so: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !is_so().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(HUNG, poll).await.expect("it never came to be");
}

fn is_on_disk(folder: &Path, text: &str) -> bool {
    let mut files = fs::read_dir(folder).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
    files.any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
}

#[tokio::test]
async fn a_period_without_a_clear_unit_is_refused_in_a_flag_and_in_a_file() {
    let home = tempdir().unwrap();
    let file = home.path().join("a2ax.toml");
    for (value, advice) in [("3", "needs a unit"), ("\"3\"", "needs a unit"), ("\"6m\"", "minutes or months")] {
        let flags = ["mock", "--listen", "0", "--retention", value.trim_matches('"')];
        run(&mut at_home(home.path(), &flags), b"").await.exits(2).says(advice);

        fs::write(&file, format!("server.retention = {value}\n[agents.a]\ncommand = [\"cat\"]\n")).unwrap();
        let flags = ["serve", "--check", "--config", file.to_str().unwrap()];
        run(&mut at_home(home.path(), &flags), b"").await.exits(2).says(advice);
    }
}

#[tokio::test]
async fn it_says_what_it_removed_and_leaves_none_of_that_on_disk() {
    let home = tempdir().unwrap();
    let disk = tempdir().unwrap();
    let store = format!("sqlite:{}", disk.path().join("tasks.db").display());
    let mut served = Served::start(home.path(), &["mock", "--store", &store]).await;
    let client = served.client();
    for number in 0..30 {
        let task_id = client.send("auth").await.unwrap().task().map(|task| task.id.clone());
        let answer = Message::user(format!("MADE-UP-SECRET{}", "x".repeat(number * 300)));
        client.send(Message { task_id, ..answer }).await.unwrap();
    }
    let paused = client.send("ask").await.unwrap().task().unwrap().id.clone();
    served.kill().await;
    assert!(is_on_disk(disk.path(), "MADE-UP-SECRET"));

    let served = Served::start(home.path(), &["mock", "--store", &store, "--retention", "50ms"]).await;
    let client = served.client();
    until(async || client.list_tasks(ListTasks::default()).await.unwrap().tasks.is_empty()).await;
    until(async || !is_on_disk(disk.path(), "MADE-UP-SECRET")).await;
    kill_process(served.pid(), Signal::TERM).unwrap();
    let log = served.greeting.clone() + &served.log.await.unwrap();
    assert!(log.contains("retention removed tasks") && log.contains("retention canceled"), "{log}");
    assert!(log.contains(&paused), "{log}");
}

/// A limit on file sizes, in blocks of 512 bytes, stands in for the disk, because it needs no privileges.
async fn on_a_small_disk(home: &Path, blocks: u32, retention: &str) -> Served {
    let store = format!("sqlite:{}", home.join("tasks.db").display());
    let limited = format!(r#"ulimit -f {blocks}; exec "$@""#);
    let arguments = [BINARY, "mock", "--listen", "0", "--store", &store, "--retention", retention];
    Served::spawn(command("sh").args(["-c", &limited, "sh"]).args(arguments)).await
}

async fn is_healthy(served: &Served) -> bool {
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    http.get(format!("{}/healthz", served.url)).send().await.unwrap().status().is_success()
}

#[tokio::test]
async fn canceling_the_paused_tasks_that_fill_a_store_leaves_room_to_remove_them() {
    let home = tempdir().unwrap();
    let mut served = on_a_small_disk(home.path(), 1600, "30d").await;
    let client = served.client();
    join_all((0..16).map(async |_| while client.send_message("ask").await.is_ok() {})).await;
    assert!(!is_healthy(&served).await);
    served.kill().await;

    let served = on_a_small_disk(home.path(), 1600, "50ms").await;
    let client = served.client();
    until(async || client.list_tasks(ListTasks::default()).await.unwrap().tasks.is_empty()).await;
    assert!(is_healthy(&served).await);
}

#[tokio::test]
async fn a_full_store_says_so_goes_on_reading_restarts_and_is_healed_by_retention() {
    let home = tempdir().unwrap();
    let serve = async |retention: &str| on_a_small_disk(home.path(), 4000, retention).await;
    let large = format!("echo {}", "x".repeat(50_000));

    let mut served = serve("30d").await;
    let client = served.client();
    let first = client.send("hi").await.unwrap().task().unwrap().id.clone();
    let running = client.start("slow 1000").await.unwrap().task().unwrap().id.clone();
    let refusal = loop {
        if let Err(refusal) = client.send_message(&*large).await {
            break refusal;
        }
    };
    assert!(refusal.kind() == Some(ErrorKind::Unavailable) && refusal.to_string().contains("full"), "{refusal}");
    assert!(!is_healthy(&served).await);
    served.kill().await;

    let mut served = serve("30d").await;
    let client = served.client();
    assert_eq!(client.get_task(&*first).await.unwrap().answer(), "hi");
    assert_eq!(client.get_task(&*running).await.unwrap().status.state, TaskState::Failed);
    assert!(!is_healthy(&served).await);
    served.kill().await;

    let served = serve("50ms").await;
    until(async || is_healthy(&served).await).await;
    assert_eq!(served.client().send(&*large).await.unwrap().answer().len(), 50_000);
}
