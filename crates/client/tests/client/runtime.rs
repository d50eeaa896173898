//! The `rt` module, and the rule that nothing else in the client knows the clock or the executor.

use std::{
    fs,
    future::{pending, ready},
    path::{Path, PathBuf},
    time::Duration,
};

use a2ax_client::rt::{self, Instant, Runtime};

const HOUR: Duration = Duration::from_secs(3600);

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_below(&path));
        } else {
            files.push(path);
        }
    }
    files
}

/// What in this source would tie it to Tokio's runtime or the system's clock. `tokio::sync` and
/// `tokio::select!` need neither. A grouped import could hide anything, so it counts too.
fn runtime_uses(source: &str) -> Vec<String> {
    let lines: Vec<&str> = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let code = lines.join(" ");
    let mut uses = Vec::new();
    for rest in code.split("tokio::").skip(1) {
        if !rest.starts_with("sync::") && !rest.starts_with("select!") {
            uses.push(format!("tokio::{rest:.20}"));
        }
    }
    for statement in code.split(';') {
        if statement.contains("use std::") && statement.contains("Instant") {
            uses.push(statement.trim().to_owned());
        }
    }
    for path in ["std::time::Instant::", "SystemTime::now", "thread::"] {
        if code.contains(path) {
            uses.push(path.to_owned());
        }
    }
    uses
}

#[test]
fn only_rt_knows_the_clock_and_the_executor() {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut found = Vec::new();
    for file in files_below(&sources) {
        let uses = runtime_uses(&fs::read_to_string(&file).unwrap());
        if !uses.is_empty() {
            found.push((file, uses));
        }
    }
    found.sort();
    let files: Vec<&Path> = found.iter().map(|(file, _)| file.as_path()).collect();
    // WebAssembly lacks the first three: a signature has the date, a sign-in listens on a port, and a connector looks up names.
    let allowed =
        ["auth/aws.rs", "auth/login/code_flow.rs", "net/native/connector.rs", "rt.rs"].map(|file| sources.join(file));
    assert_eq!(files, allowed, "{found:#?}");
}

#[test]
fn the_check_sees_through_grouped_imports() {
    let tied = [
        "use tokio::{sync::Notify, time::sleep};",
        "tokio::spawn(work);",
        "use std::{\n    time::{Duration, Instant},\n};",
        "let now = std::time::Instant::now();",
    ];
    for source in tied {
        assert_eq!(runtime_uses(source).len(), 1, "{source}");
    }
    assert!(runtime_uses("use tokio::sync::Notify;\nuse crate::rt::Instant;").is_empty());
}

#[tokio::test(start_paused = true)]
async fn waits_follow_the_paused_clock() {
    let start = Instant::now();
    rt::sleep(HOUR).await;
    rt::sleep_until(start + 2 * HOUR).await;
    assert!(rt::timeout(HOUR, pending::<()>()).await.is_err());
    assert_eq!(rt::timeout(Duration::MAX, ready(7)).await, Ok(7));
    assert_eq!(start.elapsed(), 3 * HOUR);
}

#[tokio::test]
async fn a_spawned_future_can_be_joined_or_aborted() {
    assert_eq!(rt::spawn(ready(7)).await.unwrap(), 7);
    let endless = rt::spawn(pending::<()>());
    endless.abort();
    assert!(endless.await.is_err());
}

#[tokio::test]
async fn a_captured_runtime_spawns_from_a_thread_that_has_none() {
    let runtime = Runtime::current().unwrap();
    let outside = std::thread::spawn(move || (Runtime::current(), runtime.spawn(ready(7))));
    let (current, spawned) = outside.join().unwrap();
    assert!(current.is_none());
    assert_eq!(spawned.await.unwrap(), 7);
}
