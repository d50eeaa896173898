//! `a2ax serve --worker`: a worker lives and dies with its server, and a served program is a hub of one.

#[path = "../../../program/tests/program/puppet.rs"]
mod puppet;

use std::{fs, os::unix::fs::symlink, path::Path, process::Stdio};

use a2ax_proto::{Message, TaskState};
use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};
use tempfile::tempdir;
use tokio::{join, process::Command};

use self::puppet::{Puppet, Stage};
use crate::support::{
    run,
    served::{Served, at_home},
};

fn server(stage: &Stage, flags: &[&str]) -> Command {
    let mut server = at_home(stage.folder.path(), &["serve", "--worker", "--listen", "127.0.0.1:0", "--no-auth"]);
    server.args(flags).arg("--").args(stage.command());
    server
}

async fn serve(stage: &mut Stage, flags: &[&str], hello: Value) -> (Served, Puppet) {
    let mut server = server(stage, flags);
    join!(Served::spawn(&mut server), stage.next(hello))
}

async fn get(served: &Served, path: &str) -> String {
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let response = http.get(format!("{}{path}", served.root())).bearer_auth("secret").send().await.unwrap();
    response.error_for_status().unwrap().text().await.unwrap()
}

/// Sends a message without waiting, and gives the line that starts its run.
async fn begin(served: &Served, home: &Path, worker: &mut Puppet) -> Value {
    served.call(home, &["send", "--async", "--context-id", "c", "go"]).await.exits(0);
    worker.read().await
}

#[tokio::test]
async fn a_worker_that_cannot_start_shows_why_and_the_server_exits() {
    let home = tempdir().unwrap();
    let script = "echo 'Traceback: no module named llm' >&2; exit 1";
    let mut server = at_home(home.path(), &["serve", "--listen", "0", "--workers", "3", "--", "sh", "-c", script]);
    let ran = run(&mut server, b"").await.exits(1).says("ended before it was ready (exit status: 1)");
    assert!(ran.stderr.starts_with("Traceback") && ran.stderr.matches("Traceback").count() == 1, "{}", ran.stderr);
}

#[tokio::test]
async fn a_worker_can_inherit_every_variable_but_the_servers_own() {
    let home = tempdir().unwrap();
    let mut server = at_home(home.path(), &["serve", "--listen", "0", "--worker", "--inherit-env", "--", "env"]);
    server.envs([("A2AX_TOKENS", "alice=hunter2"), ("MODEL_KEY", "wanted")]);
    assert!(!run(&mut server, b"").await.says("MODEL_KEY=wanted").stderr.contains("hunter2"));
}

#[tokio::test]
async fn a_killed_server_leaves_no_worker_and_the_next_goes_on_with_attempts() {
    let mut stage = Stage::new();
    let home = stage.folder.path().to_owned();
    let flags = ["--attempts", "2", "--store", &format!("sqlite:{}", home.join("tasks.db").display())];
    let (mut served, mut worker) = serve(&mut stage, &flags, json!({})).await;
    let earlier = Message { context_id: Some("c".into()), ..Message::user("remember") };
    let client = served.client();
    join!(client.send(earlier), worker.answer(json!({"text": "noted", "conversationState": [1]}))).0.unwrap();
    let start = begin(&served, &home, &mut worker).await;
    worker.write(&start, json!({"text": "one ", "state": 1, "sync": true})).await;
    worker.read().await;

    served.kill().await;
    assert_eq!(worker.read().await, Value::Null);
    worker.gone().await;

    let (served, mut worker) = serve(&mut stage, &flags, json!({})).await;
    let again = worker.answer(json!({"text": "two"})).await;
    assert_eq!([&again["attempt"], &again["state"], &again["conversationState"]], [&json!(2), &json!(1), &json!([1])]);
    assert_eq!(
        again["conversation"],
        json!([{"role": "user", "text": "remember"}, {"role": "agent", "text": "noted"}])
    );
    let id = start["taskId"].as_str().unwrap();
    served.call(&home, &["task", "get", "--wait", "-otext", id]).await.prints("one two\n");
}

#[tokio::test]
async fn a_script_keeps_its_default_store_under_any_name_of_its_interpreter() {
    let mut stage = Stage::new();
    let home = stage.folder.path().to_owned();
    // A shell stands in for each interpreter, since only its name counts.
    for interpreter in ["python", "python3.13", "python3.13.exe", "ruby"] {
        symlink("/bin/sh", home.join(interpreter)).unwrap();
    }
    let [_, _, script, fifo] = stage.command();
    for name in ["app.py", "other.py"] {
        fs::write(home.join(name), script.replace("$0", &fifo)).unwrap();
    }
    let by_full_path = home.join("app.py");

    let mut address = "127.0.0.1:0".to_owned();
    for (words, earlier_tasks) in [
        (&["./python", "app.py"][..], 0),
        (&["./python3.13", "-u", "./app.py"], 1),
        (&["./python3.13.exe", by_full_path.to_str().unwrap()], 2),
        (&["./python", "other.py"], 0),
        (&["./python", "app.py", "--fast"], 0),
        (&["./ruby", "app.py"], 0),
    ] {
        let mut server = at_home(&home, &["serve", "--worker", "--no-auth", "--listen", &address, "--"]);
        server.args(words).current_dir(&home);
        let (mut served, mut worker) = join!(Served::spawn(&mut server), stage.next(json!({})));
        join!(served.call(&home, &["send", "hi"]), worker.answer(json!({}))).0.exits(0);
        assert_eq!(served.call(&home, &["task", "list"]).await.json()["totalSize"], earlier_tasks + 1, "{words:?}");
        served.kill().await;
        address = served.address().to_owned();
    }
}

#[tokio::test]
async fn ctrl_c_lets_the_worker_finish_and_then_ends_it() {
    let mut stage = Stage::new();
    let (mut served, mut worker) = serve(&mut stage, &[], json!({})).await;
    let client = served.client();
    let finishes = async {
        let start = worker.read().await;
        kill_process(served.pid(), Signal::INT).unwrap();
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        while http.get(format!("{}/readyz", served.root())).send().await.unwrap().status().is_success() {}
        worker.write(&start, json!({"text": "finished", "end": true})).await;
    };
    let task = join!(client.send("go"), finishes).0.unwrap().task().unwrap().clone();

    assert_eq!((task.status.state, &*task.answer()), (TaskState::Completed, "finished"));
    assert_eq!(worker.read().await, Value::Null);
    assert!(served.process.wait().await.unwrap().success());
    worker.gone().await;
    assert!((served.greeting + &served.log.await.unwrap()).contains("printed, not answered"));
}

#[tokio::test]
async fn a_server_can_stop_with_the_process_that_started_it() {
    let mut stage = Stage::new();
    let mut server = server(&stage, &["--stop-on-eof"]);
    let (mut served, worker) = join!(Served::spawn(server.stdin(Stdio::piped())), stage.next(json!({})));
    get(&served, "/readyz").await;
    drop(served.process.stdin.take());
    assert!(served.process.wait().await.unwrap().success());
    worker.gone().await;
}

#[tokio::test]
async fn flags_and_a_card_file_come_before_the_hello() {
    let mut stage = Stage::new();
    let file = stage.folder.path().join("card.json");
    fs::write(&file, r#"{"name": "File", "description": "From the file"}"#).unwrap();
    let hello = json!({"name": "Hello", "description": "From the hello", "skills": [{"id": "s", "name": "Skill"}]});
    let (served, _worker) = serve(&mut stage, &["--name", "Flag", "--card", file.to_str().unwrap()], hello).await;

    let card: Value = get(&served, "/.well-known/agent-card.json").await.parse().unwrap();
    assert_eq!([&card["name"], &card["description"], &card["skills"][0]["id"]], ["Flag", "From the file", "s"]);
    assert!(served.greeting.contains("Serving Flag at"));
}

#[tokio::test]
async fn a_served_program_has_an_inbox_metrics_and_a_dashboard() {
    let home = tempdir().unwrap();
    let flags = ["serve", "--token", "olga=secret", "--operator", "olga", "--json-lines", "--"];
    let served = Served::start(home.path(), &[&flags[..], &["echo", r#"{"ask": "Deploy?"}"#]].concat()).await;
    served.call(home.path(), &["send", "--bearer", "secret", "go"]).await;

    assert!(get(&served, "/api/approvals").await.contains("Deploy?"));
    assert!(get(&served, "/metrics").await.contains(r#"a2ax_runs_active{agent="default"}"#));
    assert!(get(&served, "/dashboard/").await.contains("<html"));
}

#[tokio::test]
async fn a_hubs_worker_shows_its_health_and_is_replaced_by_a_reload() {
    let mut stage = Stage::new();
    let home = stage.folder.path().to_owned();
    let file = home.join("a2ax.toml");
    fs::write(&file, format!("[agents.atlas]\nworker = true\ncommand = {}\n", json!(stage.command()))).unwrap();
    let flags = ["serve", "--config", file.to_str().unwrap(), "--token", "olga=secret", "--operator", "olga"];
    let (served, mut old) = join!(Served::start(&home, &flags), stage.next(json!({"name": "Old"})));
    assert!(get(&served, "/api/agents").await.contains(r#""reachable":true"#));

    kill_process(served.pid(), Signal::HUP).unwrap();
    let new = stage.next(json!({"name": "New"})).await;
    assert_eq!(old.read().await, Value::Null);
    assert!(get(&served, "/api/agents").await.contains(r#""title":"New""#));
    old.gone().await;

    new.kill();
    new.gone().await;
    assert!(get(&served, "/api/agents").await.contains(r#""reachable":false"#));
    assert!(get(&served, "/metrics").await.contains(r#"a2ax_workers_up{agent="atlas"} 0"#));
}

#[tokio::test]
async fn settings_for_a_worker_are_refused_without_one() {
    let home = tempdir().unwrap();
    run(&mut at_home(home.path(), &["serve", "--reload", "--", "cat"]), b"").await.exits(2).says("add --worker");
    let file = home.path().join("a2ax.toml");
    fs::write(&file, "[agents.a]\ncommand = [\"cat\"]\nworkers = 2\nturns = 101\n").unwrap();
    let mut check = at_home(home.path(), &["serve", "--check", "--config", file.to_str().unwrap()]);
    run(&mut check, b"").await.says("needs `worker = true`").says("100 at most");
}
