//! What the signals of a deploy do to a server, and to the work that it has accepted.

use std::{path::Path, process::Stdio, time::Duration};

use a2ax_client::Client;
use a2ax_proto::{ErrorKind, Task, TaskState};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::tempdir;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::{
    HUNG,
    served::{Served, at_home},
};

/// Serves a program that finishes once there is a file named like its message.
async fn serve(home: &Path, flags: &[&str]) -> Served {
    let store = format!("sqlite:{}", home.join("tasks.db").display());
    let script = r#"read -r gate; until [ -e "$0/$gate" ]; do sleep 0.02; done; echo finished"#;
    let store_flags = if flags.contains(&"--store") { &[][..] } else { &["--store", &store] };
    let program = ["--", "sh", "-c", script, home.to_str().unwrap()];
    Served::start(home, &[&["serve", "--no-auth"], store_flags, flags, &program].concat()).await
}

async fn start(client: &Client, gate: &str) -> Task {
    client.start(gate).await.unwrap().task().unwrap().clone()
}

async fn status_of(url: &str) -> u16 {
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    http.get(url).send().await.unwrap().status().as_u16()
}

async fn begin_draining(served: &Served) {
    kill_process(served.pid(), Signal::TERM).unwrap();
    let not_ready = async {
        while status_of(&format!("{}/readyz", served.url)).await == 200 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(HUNG, not_ready).await.unwrap();
}

async fn exit_code(served: &mut Served) -> Option<i32> {
    tokio::time::timeout(HUNG, served.process.wait()).await.unwrap().unwrap().code()
}

#[tokio::test]
async fn a_draining_server_finishes_its_runs_answers_reads_and_queues_for_the_next() {
    let home = tempdir().unwrap();
    let home = home.path();
    let mut old = serve(home, &[]).await;
    let running = start(&old.client(), "first").await;
    std::fs::write(home.join("open"), "").unwrap();
    begin_draining(&old).await;

    let client = old.client();
    assert_eq!(status_of(&format!("{}/livez", old.url)).await, 200);
    assert_eq!(client.get_task(&*running.id).await.unwrap().status.state, TaskState::Working);
    let queued = start(&client, "open").await;
    assert_eq!(queued.status.state, TaskState::Submitted);
    std::fs::write(home.join("first"), "").unwrap();
    assert_eq!(exit_code(&mut old).await, Some(0));
    assert!(!old.log.await.unwrap().contains(&queued.id), "the draining server ran it");

    let new = serve(home, &[]).await;
    for task in [running, queued] {
        assert_eq!(new.client().watch_task(task.id).outcome().await.unwrap().answer().trim(), "finished");
    }
}

#[tokio::test]
async fn a_draining_server_accepts_nothing_that_it_cannot_keep() {
    let home = tempdir().unwrap();
    let served = serve(home.path(), &["--store", "memory"]).await;
    start(&served.client(), "never").await;
    begin_draining(&served).await;
    let refusal = served.client().start("never").await.unwrap_err();
    assert!(refusal.kind() == Some(ErrorKind::Unavailable) && !refusal.may_have_run(), "{refusal}");
}

#[tokio::test]
async fn the_end_of_the_drain_or_a_second_signal_fails_what_still_runs() {
    for (drain, second_signal, code) in [("100ms", None, 0), ("1h", Some(Signal::TERM), 130)] {
        let home = tempdir().unwrap();
        let mut old = serve(home.path(), &["--drain", drain]).await;
        let running = start(&old.client(), "never").await;
        match second_signal {
            Some(signal) => {
                begin_draining(&old).await;
                kill_process(old.pid(), signal).unwrap();
            }
            None => kill_process(old.pid(), Signal::TERM).unwrap(),
        }
        assert_eq!(exit_code(&mut old).await, Some(code));

        let ended = serve(home.path(), &[]).await.client().get_task(running.id).await.unwrap();
        assert_eq!(ended.reason().as_deref(), Some("the server shut down while this task was running"));
    }
}

/// The signal that comes after a hangup shows that the hangup did not end the process.
#[tokio::test]
async fn a_hangup_ends_no_server() {
    for command in ["serve -- cat", "mock", "demo --empty", "listen"] {
        let home = tempdir().unwrap();
        let mut words: Vec<_> = command.split(' ').collect();
        words.splice(1..1, ["--listen", "0"]);
        let mut server = at_home(home.path(), &words).stdout(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(server.stderr.take().unwrap()).lines();
        while !lines.next_line().await.unwrap().unwrap().starts_with("Try: ") {}

        let pid = Pid::from_raw(server.id().unwrap().try_into().unwrap()).unwrap();
        kill_process(pid, Signal::HUP).unwrap();
        kill_process(pid, Signal::TERM).unwrap();
        let status = tokio::time::timeout(HUNG, server.wait()).await.unwrap().unwrap();
        assert_ne!(std::os::unix::process::ExitStatusExt::signal(&status), Some(Signal::HUP.as_raw()), "{command}");
    }
}
