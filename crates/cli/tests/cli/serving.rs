//! `a2ax serve` and `a2ax mock`, as their users meet them.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use a2ax_proto::{Event, TaskState};
use rustix::process::{Signal, kill_process};
use tempfile::tempdir;
use tokio::{io::AsyncReadExt, net::unix::pipe};

use crate::support::{
    BINARY, HUNG, command, run,
    served::{Served, at_home},
};

#[tokio::test]
async fn the_generated_token_is_private_lasts_and_is_found_for_that_server_alone() {
    let (home, stranger) = (tempdir().unwrap(), tempdir().unwrap());
    let mut served = Served::start(home.path(), &["serve", "--", "tr", "a-z", "A-Z"]).await;
    let file = home.path().join(format!("servers/{}.token", served.address().replace(':', "-")));
    let token = fs::read_to_string(&file).unwrap().trim().to_owned();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(served.greeting.contains(file.to_str().unwrap()) && !served.greeting.contains(&token));

    let sent = served.call(home.path(), &["send", "-v", "hello"]).await.exits(0);
    assert!(!sent.stderr.contains(&token));
    served.call(stranger.path(), &["send", "hello"]).await.exits(1).says("credential");
    let by_name = served.address().replace("127.0.0.1", "localhost");
    run(&mut at_home(home.path(), &["send", "-otext", "-pgrpc", "-u", &by_name, "hi"]), b"").await.prints("HI\n");
    let proxy = crate::stub::Stub::answering(crate::stub::done("proxied")).await;
    let mut behind_proxy = at_home(home.path(), &["send", "-otext", "-u", served.address(), "hi"]);
    run(behind_proxy.envs([("http_proxy", proxy.url.as_str()), ("NO_PROXY", "")]), b"").await.prints("HI\n");

    served.kill().await;
    let address = served.address().to_owned();
    let mut again = Served::start(home.path(), &["serve", "--listen", &address, "--", "tr", "a-z", "A-Z"]).await;
    again.call(stranger.path(), &["task", "get", "-otext", "--bearer", &token, &sent.id()]).await.prints("HELLO\n");
    again.kill().await;

    // These would let the token in if it were sent.
    for listen in [&address, "127.0.0.1:0"] {
        let other =
            Served::start(stranger.path(), &["mock", "--listen", listen, "--token", &format!("x={token}")]).await;
        other.call(home.path(), &["send", "hello"]).await.exits(1).says("credential");
    }
}

#[tokio::test]
async fn the_program_gets_its_ids_and_none_of_the_servers_secrets() {
    let home = tempdir().unwrap();
    let mut server =
        at_home(home.path(), &["serve", "-v", "--listen", "0", "--env", "WANTED", "--env", "SET=1", "--", "env"]);
    server.envs([("A2AX_TOKENS", "alice=hunter2\r\nbob=hunter3\r\n"), ("CLOUD_KEY", "hunter4"), ("WANTED", "yes")]);
    let mut served = Served::spawn(&mut server).await;
    let task = served.call(home.path(), &["send", "--bearer", "hunter3", "--context-id", "c 1", "hi"]).await.exits(0);
    served.call(home.path(), &["send", "--bearer", "hunter5", "hi"]).await.exits(1);

    for variable in
        [&format!("A2A_TASK_ID={}", task.id()), "A2A_CONTEXT_ID=c 1", "A2A_CALLER=bob", "WANTED=yes", "SET=1", "PATH="]
    {
        assert!(task.stdout.contains(variable), "{variable}");
    }
    served.kill().await;
    assert!(!task.stdout.contains("hunter") && !served.log.await.unwrap().contains("hunter"));
}

/// Serves a program whose grandchild ignores SIGTERM and holds a pipe open for as long as it lives.
async fn stubborn(home: &Path, flags: &[&str]) -> (Served, String, impl Future<Output = ()> + use<>) {
    let fifo = home.join("alive");
    run(command("mkfifo").arg(&fifo), b"").await.exits(0);
    let mut alive = pipe::OpenOptions::new().open_receiver(&fifo).unwrap();
    let script = r#"(trap '' TERM; exec 3>"$0"; echo "$A2A_FILES"; sleep 1000) & wait"#;
    let served = Served::start(
        home,
        &[&["serve", "--no-auth"], flags, &["--", "sh", "-c", script, fifo.to_str().unwrap()]].concat(),
    )
    .await;
    let mut watch = served.client().watch("go");
    let started = loop {
        if let Event::Artifact(update) = watch.next().await.unwrap().unwrap() {
            break update;
        }
    };
    let folder = started.artifact.text();
    let gone = async move {
        alive.read_to_end(&mut Vec::new()).await.unwrap();
        while Path::new(folder.trim()).exists() {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    (served, started.task_id, async {
        tokio::time::timeout(HUNG, gone).await.expect("a process or its folder is left")
    })
}

#[tokio::test]
async fn a_cancel_ends_the_whole_process_group() {
    let home = tempdir().unwrap();
    let (served, id, all_gone) = stubborn(home.path(), &[]).await;
    served.client().cancel_task(id).await.unwrap();
    all_gone.await;
}

#[tokio::test]
async fn a_timeout_ends_the_whole_process_group() {
    let home = tempdir().unwrap();
    let (served, id, all_gone) = stubborn(home.path(), &["--run-timeout", "3s"]).await;
    all_gone.await;
    served.call(home.path(), &["task", "get", "--wait", "-otext", &id]).await.exits(6).says("time limit of 3s");
}

#[tokio::test]
async fn killing_the_server_ends_the_whole_process_group() {
    let home = tempdir().unwrap();
    let (mut served, _, all_gone) = stubborn(home.path(), &[]).await;
    served.kill().await;
    all_gone.await;
}

#[tokio::test]
async fn sigterm_lets_a_run_finish_and_exits_cleanly() {
    let home = tempdir().unwrap();
    let mut served = Served::start(home.path(), &["mock"]).await;
    let mut watch = served.client().watch("chunks 10");
    let Some(Event::Task(mut task)) = watch.next().await.unwrap() else { panic!("the task comes first") };
    kill_process(served.pid(), Signal::TERM).unwrap();
    while let Some(event) = watch.next().await.unwrap() {
        task.apply(event).unwrap();
    }
    assert_eq!(task.status.state, TaskState::Completed);
    assert!(served.process.wait().await.unwrap().success());
}

#[tokio::test]
async fn a_card_file_may_be_partial_and_saved_on_windows() {
    let home = tempdir().unwrap();
    let path = home.path().join("card.json");
    fs::write(&path, "\u{feff}{\r\n\"name\": \"Pictures\", \"defaultInputModes\": [\"image/*\"]\r\n}\r\n").unwrap();
    let served =
        Served::start(home.path(), &["serve", "--card", path.to_str().unwrap(), "--description", "Looks", "--", "cat"])
            .await;

    let card = served.call(home.path(), &["card"]).await.json();
    assert_eq!([&card["name"], &card["description"], &card["defaultInputModes"][0]], ["Pictures", "Looks", "image/*"]);
}

#[tokio::test]
async fn mistakes_stop_it_at_the_start_with_their_cause() {
    let home = tempdir().unwrap();
    let store = format!("sqlite:{}", home.path().join("tasks.db").display());
    let first = Served::start(home.path(), &["mock", "--store", &store]).await;
    let cases: [(&[&str], _, _); 8] = [
        (&["mock", "--store", &store], 1, "another server is using"),
        (&["mock", "--listen", first.address()], 1, "cannot listen"),
        (&["mock", "--store", "tasks.db"], 2, "sqlite:PATH"),
        (&["mock", "--token", "hunter2=="], 2, "CALLER=SECRET"),
        (&["mock", "--token", "a=hunter2", "--no-auth"], 2, "cannot be combined"),
        (&["mock", "--max-runs", "0"], 2, "above 0"),
        (&["serve", "--", "./no-such-script"], 2, "no such file"),
        (&["serve", "--env", "NOT_SET_ANYWHERE", "--", "cat"], 2, "is not set"),
    ];
    for (arguments, code, cause) in cases {
        let arguments = [&arguments[..1], &["--listen", "0"], &arguments[1..]].concat();
        assert!(
            !run(&mut at_home(home.path(), &arguments), b"").await.exits(code).says(cause).stderr.contains("hunter2")
        );
    }
}

/// A server that has one core uses another scheduler.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn on_one_core_a_server_answers_and_stops_in_good_order() {
    let home = tempdir().unwrap();
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    let core = allowed.trim().split([',', '-']).next().unwrap();
    let mut pinned = command("taskset");
    pinned.env("A2AX_HOME", home.path()).args(["-c", core, BINARY, "serve", "--listen", "0", "--", "cat"]);
    let mut served = Served::spawn(&mut pinned).await;

    served.call(home.path(), &["send", "-o", "text", "hello"]).await.exits(0).prints("hello\n");
    kill_process(served.pid(), Signal::TERM).unwrap();
    assert!(served.process.wait().await.unwrap().success());
}
