//! A program's queue, through the binary: its flags, and a kill.

use std::{fs, path::Path};

use a2ax_client::Client;
use a2ax_proto::{ErrorKind, Message, Task, TaskState};
use futures_util::future::join_all;
use tempfile::tempdir;

use crate::support::served::Served;

/// Notes its message in the file `runs`, and prints it once the file `go` exists.
const PROGRAM: &str =
    r#"read -r text; echo "$text" >>"$0/runs"; until [ -e "$0/go" ]; do sleep 0.02; done; printf %s "$text""#;

async fn serve(home: &Path, flags: &[&str]) -> Served {
    let store = format!("sqlite:{}", home.join("tasks.db").display());
    let program = ["--", "sh", "-c", PROGRAM, home.to_str().unwrap()];
    Served::start(home, &[&["serve", "--no-auth", "--store", &store], flags, &program].concat()).await
}

async fn start(client: &Client, message: impl Into<Message>) -> Task {
    client.start(message.into()).await.unwrap().task().unwrap().clone()
}

async fn settled(client: &Client, task: &Task) -> Task {
    client.watch_task(&*task.id).outcome().await.unwrap().task().unwrap().clone()
}

fn let_go(home: &Path) {
    fs::write(home.join("go"), "").unwrap();
}

#[tokio::test]
async fn two_hundred_jobs_for_a_programs_32_slots_all_complete() {
    let home = tempdir().unwrap();
    let served = Served::start(home.path(), &["serve", "--no-auth", "--", "cat"]).await;
    let client = served.client();
    let outcomes = join_all((0..200).map(|job| client.send_message(job.to_string()))).await;
    for (job, outcome) in outcomes.into_iter().enumerate() {
        assert_eq!(outcome.unwrap().answer(), job.to_string());
    }
}

#[tokio::test]
async fn queued_messages_outlive_a_kill_and_run_once_in_order() {
    let home = tempdir().unwrap();
    let mut first = serve(home.path(), &["--max-runs", "1"]).await;
    let running = start(&first.client(), "running").await;
    let mut queued = Vec::new();
    for text in ["1", "2", "3"] {
        queued.push(start(&first.client(), text).await);
    }
    first.kill().await;
    let_go(home.path());

    let second = serve(home.path(), &["--max-runs", "1"]).await;

    assert_eq!(settled(&second.client(), &running).await.status.state, TaskState::Failed);
    assert_eq!(settled(&second.client(), &queued[2]).await.answer(), "3");
    assert_eq!(fs::read_to_string(home.path().join("runs")).unwrap().replace("running\n", ""), "1\n2\n3\n");
}

#[tokio::test]
async fn a_program_has_one_turn_at_a_time_unless_told_otherwise() {
    for (flags, expected) in [(&[][..], TaskState::Submitted), (&["--parallel-turns"], TaskState::Working)] {
        let home = tempdir().unwrap();
        let served = serve(home.path(), flags).await;
        let client = served.client();
        let first = start(&client, "first").await;
        let second = start(&client, Message { context_id: Some(first.context_id), ..Message::user("second") }).await;
        assert_eq!(second.status.state, expected);
        let_go(home.path());
        assert_eq!(settled(&client, &second).await.answer(), "second");
    }
}

#[tokio::test]
async fn the_flags_bound_the_queue() {
    let large = "x".repeat(1 << 20);
    let cases = [
        (["--max-queued", "0"], &[][..], "limit of 1 runs"),
        (["--max-queued", "1"], &["fits"], "limit of 1 queued messages"),
        (["--max-queued-size", "1"], &["fits"], "limit of 1048576 queued bytes"),
    ];
    for (flags, fitting, expected) in cases {
        let home = tempdir().unwrap();
        let served = serve(home.path(), &[&["--max-runs", "1"][..], &flags].concat()).await;
        let client = served.client();
        for text in [&["running"], fitting].concat() {
            start(&client, text).await;
        }
        let refused = client.send_message(&*large).await.unwrap_err();
        assert!(refused.kind() == Some(ErrorKind::RateLimited) && refused.to_string().contains(expected), "{refused}");
    }
}
