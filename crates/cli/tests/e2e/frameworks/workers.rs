//! Agents on the Python and Node.js packages: the examples on the scripted model, and what survives a kill.

use std::time::Duration;

use a2ax_client::Client;
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Command;

use super::{
    model::{self, BEFORE_HOLD, Hold, REASON, WHOLE_ANSWER},
    running::Running,
    service::FOLDER,
};
use crate::{
    docs::{self, console, page},
    support::{BINARY, HUNG, Ran, command, home, served::Served},
};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Runs a script of the repository as its user would, kept on loopback.
fn program(script: &str) -> Command {
    let mut program;
    if script.ends_with(".py") {
        program = command(format!("{FOLDER}/frameworks"));
        program.args(["python", "langgraph"]);
    } else {
        program = command("node");
        program.args(["--import", &format!("{FOLDER}/loopback/guard.mjs")]);
    }
    program.arg(format!("{ROOT}/{script}")).env("A2AX_BINARY", BINARY).current_dir(home());
    program.args(["--listen", "127.0.0.1:0"]);
    program
}

fn store() -> String {
    format!("sqlite:{}", home().join("tasks.db").display())
}

async fn on_the_model(script: &str) -> Served {
    let mut program = program(script);
    program.args(["--store", &store()]).env("OPENAI_API_KEY", "none");
    Served::spawn(program.env("OPENAI_BASE_URL", format!("http://127.0.0.1:{}/v1", model::port().await))).await
}

/// Stops the program as an operator would, and gives its log.
async fn stop(mut served: Served) -> String {
    kill_process(served.pid(), Signal::TERM).unwrap();
    assert!(served.process.wait().await.unwrap().success());
    served.log.await.unwrap()
}

async fn a2ax(served: &Served, arguments: &[&str]) -> Ran {
    served.call(&home(), arguments).await
}

/// Each package's own tests check that the page's first program is this script.
async fn prints_what_its_page_shows(script: &str, name: &str) {
    let served = Served::spawn(&mut program(script)).await;
    let text = docs::read(name).replace("127.0.0.1:8080", served.address());
    console::check(name, &page::blocks(&text, "console").concat(), &home()).await;
}

async fn streams_and_remembers(script: &str) {
    let served = on_the_model(script).await;
    let hold = Hold::new().await;
    let mut stream = command(BINARY);
    stream.args(["stream", "-u", &served.url, "-o", "text", "--context-id", "talk", &hold.silently()]);
    let mut streaming = Running::start(stream);
    streaming.prints(BEFORE_HOLD).await;
    hold.release().await;
    streaming.finish().await.exits(0).prints(&format!("{WHOLE_ANSWER}\n"));

    let failed = a2ax(&served, &["send", "fail"]).await.exits(6);
    assert!(!failed.stdout.contains("scripted failure"), "{failed:?}");
    assert!(stop(served).await.contains("scripted failure"));

    let served = on_the_model(script).await;
    let recalled = a2ax(&served, &["send", "-o", "text", "--context-id", "talk", "recall"]).await;
    recalled.prints(&format!("{}\n", hold.silently()));
    a2ax(&served, &["send", "-o", "text", "recall"]).await.prints("nothing\n");
}

async fn runs_a_tool_only_once_approved(script: &str) {
    let served = on_the_model(script).await;
    let mut ids = Vec::new();
    for request in ["confirm prod-a prod-b", "confirm prod-denied", "confirm prod-changed"] {
        ids.push(a2ax(&served, &["send", request]).await.exits(9).id());
    }
    assert!(!stop(served).await.contains("Deploying"));

    let served = on_the_model(script).await;
    let decisions: [(&[&str], _); 3] = [
        (&["--approve"], "deployed\n".to_owned()),
        (&["--deny", REASON], format!("the tool did not run: {REASON}\n")),
        (&["--arguments", r#"{"target": "prod-c"}"#], "deployed\n".to_owned()),
    ];
    for (id, (decision, answer)) in ids.iter().zip(decisions) {
        a2ax(&served, &[&["task", "reply", "-o", "text", id.as_str()], decision].concat()).await.prints(&answer);
    }
    let log = stop(served).await;
    let deployed: Vec<_> = log.lines().filter_map(|line| line.strip_prefix("Deploying to ")).collect();
    assert_eq!(deployed, ["prod-a", "prod-b", "prod-c"]);
}

/// The server itself is the child here, so that a kill reaches it.
async fn stalling(interpreter: &str, script: &str, attempts: &str) -> Served {
    let (packages, script) = (format!("PYTHONPATH={ROOT}/packages/python/src"), format!("{ROOT}/{script}"));
    let flags = ["serve", "--worker", "--no-auth", "--store", &store(), "--attempts", attempts, "--env", &packages];
    Served::start(&home(), &[&flags[..], &["--", interpreter, &script]].concat()).await
}

async fn send_stall(served: &Served) -> String {
    a2ax(served, &["send", "--async", "stall"]).await.exits(0).id()
}

/// Waits until this attempt stalls in mid-answer, and gives its worker.
async fn stalled_worker(client: &Client, id: &str, attempt: u32) -> Pid {
    let said = format!("one attempt {attempt} in ");
    let stalled = async {
        loop {
            let task = client.get_task(id).await.unwrap();
            if let Some(pid) = task.answer().strip_prefix(&said) {
                return Pid::from_raw(pid.parse().unwrap()).unwrap();
            }
            assert!(!task.status.state.is_settled(), "{task:?}");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(HUNG, stalled).await.unwrap()
}

async fn kill_server(mut served: Served) {
    served.kill().await;
    // The worker prints to the same pipe, so that ends only once the worker has ended too.
    tokio::time::timeout(HUNG, served.log).await.expect("the worker outlived the server").unwrap();
}

async fn resumes_with_attempts(interpreter: &str, script: &str) {
    let served = stalling(interpreter, script, "3").await;
    let id = send_stall(&served).await;
    kill_process(stalled_worker(&served.client(), &id, 1).await, Signal::KILL).unwrap();
    stalled_worker(&served.client(), &id, 2).await;
    kill_server(served).await;

    let served = stalling(interpreter, script, "3").await;
    a2ax(&served, &["task", "get", "--wait", "-o", "text", &id]).await.exits(0).prints("one two\n");
}

async fn fails_cleanly_without_attempts(interpreter: &str, script: &str) {
    let served = stalling(interpreter, script, "1").await;
    let first = send_stall(&served).await;
    kill_process(stalled_worker(&served.client(), &first, 1).await, Signal::KILL).unwrap();
    a2ax(&served, &["task", "get", "--wait", &first]).await.exits(6);
    let second = send_stall(&served).await;
    stalled_worker(&served.client(), &second, 1).await;
    kill_server(served).await;

    let served = stalling(interpreter, script, "1").await;
    for id in [first, second] {
        let task = a2ax(&served, &["task", "get", "--wait", "-o", "reading", &id]).await.exits(6).json();
        assert!(task["answer"].as_str().unwrap().starts_with("one attempt 1 in "), "{task}");
        assert!(task["reason"].is_string(), "{task}");
    }
    a2ax(&served, &["send", "-o", "text", "go"]).await.exits(0).prints("one two\n");
}

macro_rules! check {
    ($language:ident: $($check:ident($($argument:literal),+),)+) => {
        mod $language {$(
            #[tokio::test]
            async fn $check() {
                super::$check($($argument),+).await;
            }
        )+}
    };
}

check! { python:
    prints_what_its_page_shows("examples/python/shout.py", "docs/python.md"),
    streams_and_remembers("examples/python/chat.py"),
    runs_a_tool_only_once_approved("examples/python/approval.py"),
    resumes_with_attempts("python3", "e2e/workers/stall.py"),
    fails_cleanly_without_attempts("python3", "e2e/workers/stall.py"),
}

check! { node:
    prints_what_its_page_shows("examples/node/shout.js", "docs/node.md"),
    streams_and_remembers("examples/node/chat.js"),
    runs_a_tool_only_once_approved("examples/node/approval.js"),
    resumes_with_attempts("node", "e2e/workers/stall.mjs"),
    fails_cleanly_without_attempts("node", "e2e/workers/stall.mjs"),
}

#[tokio::test]
async fn a_langgraph_agent_uses_its_tool_and_remembers() {
    let served = on_the_model("examples/python/langgraph_agent.py").await;
    let lines = a2ax(&served, &["stream", "-o", "reading", "--context-id", "talk", "tool"]).await.exits(0).lines();
    assert!(lines.iter().any(|line| line["progress"] == "Called lookup"), "{lines:?}");
    assert!(lines.iter().any(|line| line["text"] == "found "), "{lines:?}");
    assert_eq!(lines.last().unwrap()["answer"], "found 42");
    a2ax(&served, &["send", "-o", "text", "--context-id", "talk", "recall"]).await.prints("tool\n");
}
