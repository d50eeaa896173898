//! The commands that find a task again, and those that call several agents.

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::registered::{add, column, follow_hint, mock};
use crate::{
    stub::*,
    support::{BINARY, Ran, a2ax, command, home, run, served::Served},
};

#[tokio::test]
async fn a_sent_task_needs_no_address_and_only_the_start_of_its_id() {
    let served = mock(&[]).await;
    a2ax(&["send", "-u", &served.url, "an id that starts alike"]).await.exits(0);
    let id = a2ax(&["send", "-u", &served.url, "--async", "slow 600"]).await.id();
    let pending = a2ax(&["pending"]).await.json();
    assert_eq!(
        json!([pending[0]["id"], pending[0]["agent"], pending[0]["preview"]]),
        json!([id, served.url, "slow 600"])
    );
    let table = a2ax(&["pending", "-o", "text"]).await.stdout;
    let short = table.lines().nth(1).unwrap().split(' ').next().unwrap();
    assert!(short.len() < id.len());
    assert_eq!(a2ax(&["task", "cancel", short]).await.exits(0).id(), id);
    a2ax(&["pending", "--offline"]).await.prints("[]\n");

    a2ax(&["send", "-u", &served.url, "--async", "slow 0.1"]).await.exits(0);
    a2ax(&["send", "-u", &served.url, "say no task"]).await.exits(0);
    a2ax(&["task", "get", "--wait", "last", "-o", "text"]).await.prints("done\n");
    a2ax(&["task", "get", "nothing"]).await.exits(2).says("-u URL");
}

#[tokio::test]
async fn pruning_needs_a_clear_unit_and_spares_what_is_open() {
    let _served = mock(&["a"]).await;
    for text in ["echo old", "ask", "echo last"] {
        a2ax(&["send", "-a", "a", text]).await;
    }
    for age in ["3", "6m"] {
        a2ax(&["pending", "--prune", age]).await.exits(2).says("this deletes data");
    }

    let left = a2ax(&["pending", "--all", "--prune", "1ms"]).await.exits(0).says("finished tasks: 1,").json();

    assert_eq!(json!([left[0]["preview"], left[1]["preview"], left[2]]), json!(["echo last", "ask", null]));
}

#[tokio::test]
async fn pending_notices_an_ending_and_outlasts_an_outage() {
    let mut served = mock(&["a"]).await;
    let ended = a2ax(&["send", "-a", "a", "--async", "slow 600"]).await.id();
    let open = a2ax(&["send", "-a", "a", "ask"]).await.id();
    served.client().cancel_task(ended).await.unwrap();
    assert_eq!(column(&a2ax(&["pending", "--refresh"]).await.json(), "id"), [&*open]);
    served.kill().await;
    let pending = a2ax(&["pending"]).await.exits(0).json();
    assert_eq!(json!([pending[0]["id"], pending[0]["current"]]), json!([open, false]));
    assert_eq!(column(&a2ax(&["approvals", "list"]).await.json(), "taskId"), [&*open]);
    a2ax(&["pending", "--forget", &open]).await.prints("[]\n");
    a2ax(&["approvals", "list"]).await.prints("[]\n");
}

#[tokio::test]
async fn an_ambiguous_start_is_an_error_and_a_whole_id_is_never_a_start() {
    let agent = Stub::agent(|seen| {
        let params = &seen.json()["params"];
        let id = if params["id"].is_null() { &params["message"]["parts"][0]["text"] } else { &params["id"] };
        result(&json!({"task": {"id": id, "contextId": "c", "status": {"state": "completed"}}}))
    });
    let agent = agent.await;
    for id in ["120", "121"] {
        agent.call(&["send", id]).await.exits(0);
    }
    a2ax(&["task", "get", "12"]).await.exits(2).says("121, 120");
    agent.call(&["send", "34"]).await.exits(0);
    assert_eq!(agent.call(&["task", "get", "3"]).await.id(), "3");
}

#[tokio::test]
async fn continue_answers_a_question_or_stays_in_the_conversation() {
    let _served = mock(&["a", "b"]).await;
    let send = async |arguments: &[&str]| a2ax(&[&["send", "-a", "a"], arguments].concat()).await.json();
    let asked = send(&["ask"]).await;
    a2ax(&["send", "-a", "b", "-c", "-o", "text", "other"]).await.prints("other\n");
    assert_eq!(send(&["-c", "blue"]).await["id"], asked["id"]);
    let next = send(&["-c", "more"]).await;
    assert!(next["id"] != asked["id"] && next["contextId"] == asked["contextId"]);

    let said = send(&["say hello"]).await;
    assert!(said["contextId"] != asked["contextId"]);
    assert_eq!(send(&["-c", "more"]).await["contextId"], said["contextId"]);
    assert_eq!(column(&a2ax(&["approvals", "audit"]).await.json(), "detail"), ["blue"]);
}

#[tokio::test]
async fn a_send_works_without_a_state_folder() {
    let (agent, file) = (Stub::answering(done("ok")).await, tempfile::NamedTempFile::new().unwrap());
    let mut send = command(BINARY);
    send.env("A2AX_HOME", file.path()).args(["send", "-u", &agent.url, "-o", "text", "hi"]);
    run(&mut send, b"").await.exits(0).prints("ok\n").says("not remembered");
}

#[tokio::test]
async fn a_broadcast_keeps_the_order_and_the_results_beside_a_failure() {
    let (_served, mut gone) = (mock(&["a", "b"]).await, mock(&["gone"]).await);
    gone.kill().await;
    a2ax(&["broadcast", "--agents", "a,typo", "count"]).await.exits(2);
    a2ax(&["broadcast", "--agents", "a,1", "count"]).await.exits(2).says("twice");
    let rows = a2ax(&["broadcast", "--agents", "b, gone,a", "--retries", "0", "count"]).await.exits(3).json();
    assert_eq!(column(&rows, "agent"), ["b", "gone", "a"]);
    let mut counts = column(&rows, "text");
    counts.sort();
    assert_eq!(counts, ["", "1", "2"]);
    let failed = a2ax(&["broadcast", "--agents", "a", "fail"]).await.exits(6).json();
    assert!(failed[0]["error"].is_object() && failed[0]["text"].is_null());
}

#[tokio::test]
async fn a_stopped_chain_goes_on_without_repeating_a_step() {
    let (served, failing) = (mock(&["a"]).await, Stub::answering(task("failed", json!([]))).await);
    let paused = a2ax(&["chain", r#"a count | a ask | a "echo it's {previous} | $HOME""#]).await.exits(9);
    follow_hint(&paused.says("step 2 of 3"), "blue").await.exits(0).prints("it's got blue | $HOME\n");

    add("b", &failing.url, &[]).await;
    let failed = a2ax(&["chain", "a count | b 'echo <{previous}>' | a"]).await.exits(6);
    add("b", &served.url, &["--replace"]).await;
    follow_hint(&failed, "").await.exits(0).prints("<2>\n");
    a2ax(&["chain", "-o", "text", "a count"]).await.prints("3\n");
}

async fn first_open(flags: &[&str]) -> Value {
    a2ax(&[&["approvals", "list"], flags].concat()).await.exits(0).json()[0].clone()
}

#[tokio::test]
async fn a_question_is_approved_once_or_denied_and_audited() {
    let _served = mock(&["a"]).await;
    a2ax(&["send", "-a", "a", "auth"]).await.exits(9);
    let open = first_open(&[]).await;
    let approve = ["approvals", "approve", &open["id"].as_str().unwrap()[..8], "hush-hush", "--wait", "-o", "text"];
    let mut answers =
        Vec::from_iter(join_all([a2ax(&approve), a2ax(&approve)]).await.into_iter().map(|ran| (ran.code, ran.stdout)));
    answers.sort();
    assert_eq!(answers, [(0, "got hush-hush\n".into()), (1, String::new())]);

    a2ax(&["send", "-a", "a", "ask"]).await.exits(9);
    a2ax(&["approvals", "deny", first_open(&[]).await["id"].as_str().unwrap(), "too", "risky"]).await.exits(0);
    a2ax(&["approvals", "list"]).await.prints("[]\n");
    a2ax(&["send", "-a", "a", "-c", "-o", "text", "no answer"]).await.prints("no answer\n");
    let audit = a2ax(&["approvals", "audit"]).await.json();
    assert_eq!(
        [column(&audit, "outcome"), column(&audit, "detail"), column(&audit, "agent")],
        [["denied", "answered"], ["too risky", ""], ["a", "a"]]
    );
}

#[tokio::test]
async fn a_hub_s_agents_are_discovered_and_its_inbox_is_decided() {
    let served = mock(&[]).await;
    let upstream = format!("mock={}", served.url);
    let tokens = ["--token", "ana=ana-secret", "--token", "ops=ops-secret", "--operator", "ops"];
    let hub = Served::start(&home(), &[&["serve", "--upstream", &upstream][..], &tokens].concat()).await;
    let url = format!("http://{}", hub.address().split('/').next().unwrap());
    a2ax(&["agent", "discover", "--hub", &url]).await.exits(1).says("--bearer");
    let found = a2ax(&["agent", "discover", "--hub", &url, "--bearer", "ana-secret"]).await.exits(0).json();
    assert_eq!(column(&found, "url"), [format!("{url}/agents/mock")]);

    let operator = ["-u", &url, "--bearer", "ops-secret"];
    for (verb, words, exit, answer) in [("approve", "blue", 0, "got blue\n"), ("deny", "too risky", 8, "")] {
        a2ax(&["send", "-a", "mock", "ask"]).await.exits(9);
        let open = first_open(&operator).await;
        assert_eq!(open["caller"], "ana");
        let decide = [&["approvals", verb, open["id"].as_str().unwrap(), words][..], &operator].concat();
        a2ax(&decide).await.exits(0);
        a2ax(&decide).await.exits(1).says("no open approval");
        a2ax(&["task", "get", "--wait", "last", "-o", "text"]).await.exits(exit).prints(answer);
    }
    let audit = a2ax(&[&["approvals", "audit"][..], &operator].concat()).await.json();
    assert_eq!([column(&audit, "outcome"), column(&audit, "by")], [["denied", "answered"], ["ops", "ops"]]);
    a2ax(&["approvals", "list"]).await.prints("[]\n");
}

#[tokio::test]
async fn a_chat_stays_in_one_conversation_and_answers_in_place() {
    let _served = mock(&["a"]).await;
    let chat =
        run(command(BINARY).args(["chat", "-a", "a"]), b"chunks 2\r\nask\nblue\n\n/new\nbye\n/quit\nnever\n").await;
    chat.exits(0).prints("0 1 \ngot blue\nbye\n");
    let contexts = column(&a2ax(&["pending", "--all"]).await.json(), "contextId");
    assert!(matches!(&contexts[..], [new, second, first] if first == second && new != first), "{contexts:?}");
}

#[cfg(unix)]
#[tokio::test]
async fn ctrl_c_cancels_the_turn_of_a_chat() {
    use rustix::process::{Pid, Signal, kill_process};
    use tokio::io::AsyncWriteExt;

    let _served = mock(&["a"]).await;
    let mut chat = command(BINARY).args(["chat", "-a", "a", "-o", "jsonl"]).spawn().unwrap();
    chat.stdin.as_mut().unwrap().write_all(b"chunks 10000\n").await.unwrap();
    let mut events = BufReader::new(chat.stdout.take().unwrap()).lines();
    // By the second event the task has been remembered.
    for _ in 0..2 {
        tokio::time::timeout(crate::support::HUNG, events.next_line()).await.unwrap().unwrap();
    }
    kill_process(Pid::from_raw(chat.id().unwrap().try_into().unwrap()).unwrap(), Signal::INT).unwrap();
    crate::support::finish(chat).await.exits(130);
    assert_eq!(a2ax(&["task", "get", "last"]).await.json()["status"]["state"], "TASK_STATE_CANCELED");
}

#[tokio::test]
async fn listen_prints_the_pushes_that_have_its_token() {
    let served = Served::start(&home(), &["mock", "--allow-push-to", "127.0.0.1"]).await;
    let mut listener =
        command(BINARY).args(["listen", "--listen", "0", "--token", "t0k", "-o", "text"]).spawn().unwrap();
    let greeting = BufReader::new(listener.stderr.as_mut().unwrap()).lines().next_line().await.unwrap().unwrap();
    let url = format!("{}hook", greeting.strip_prefix("Listening at ").unwrap());
    let forged =
        a2ax_client::Client::new(&url).unwrap().request(&[], &[], Some(done("forged").to_string().into())).await;
    assert_eq!(forged.unwrap_err().kind(), Some(a2ax_proto::ErrorKind::Unauthenticated));

    let id = a2ax(&["send", "-u", &served.url, "ask"]).await.id();
    a2ax(&["task", "push", "create", "last", &url, "--token", "t0k"]).await.exits(0);
    a2ax(&["task", "reply", "last", "blue"]).await.exits(0);
    let mut lines = BufReader::new(listener.stdout.take().unwrap()).lines();
    let printed = async {
        while let Some(line) = lines.next_line().await.unwrap().filter(|line| !line.ends_with("\tgot blue")) {
            assert!(line.starts_with(&id), "{line}");
        }
    };
    tokio::time::timeout(crate::support::HUNG, printed).await.unwrap();
    assert!(listener.try_wait().unwrap().is_none());
}

/// The first column of a table.
fn printed_ids(table: &Ran) -> Vec<String> {
    let rows = table.stdout.lines().skip(1).filter(|line| !line.starts_with(' '));
    rows.map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn each_printed_id_names_one_of_the_tasks_that_began_together() {
    let _served = mock(&["a", "b", "c", "d"]).await;
    a2ax(&["broadcast", "--all", "ask"]).await.exits(9);
    let whole = column(&a2ax(&["pending"]).await.json(), "id");
    let short = printed_ids(&a2ax(&["pending", "-otext"]).await);
    assert_eq!(short.len(), 4);
    for (short, whole) in short.iter().zip(whole) {
        assert_eq!(a2ax(&["task", "get", short]).await.id(), whole);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_printed_id_never_decides_the_task_s_next_question_at_a_hub() {
    let file = home().join("a2ax.toml");
    let asks = r#"agents.a = { json_lines = true, command = ["echo", '{"ask": "sure?"}'] }"#;
    std::fs::write(&file, asks).unwrap();
    let hub = Served::start(&home(), &["serve", "--config", file.to_str().unwrap()]).await;
    let call = async |arguments: &[&str]| hub.call(&home(), arguments).await;
    let task = call(&["send", "go"]).await.exits(9).id();
    let first = printed_ids(&call(&["approvals", "list", "-otext"]).await).remove(0);
    call(&["task", "reply", &task, "yes"]).await.exits(9);

    for stale in [&first, &task] {
        call(&["approvals", "approve", stale]).await.exits(1).says("no open approval");
    }
    let second = printed_ids(&call(&["approvals", "list", "-otext"]).await).remove(0);
    call(&["approvals", "deny", &second]).await.exits(0);
}

#[tokio::test]
async fn a_chain_sends_no_placeholder_that_was_meant_for_the_answer() {
    let _mock = mock(&["a"]).await;
    let chain = async |second: &str| a2ax(&["chain", "-o", "text", &format!("a 'echo one' | a 'echo {second}'")]).await;
    chain("{prev} { Previous }").await.exits(0).prints("one one\n");
    chain("{previous} as {result}").await.exits(0).prints("one as {result}\n");
    chain(r#"{name} {"a": 1} {preview}"#).await.exits(0).prints("{name} {\"a\": 1} {preview}\n");
    a2ax(&["chain", "-o", "text", "a 'echo const { prev } = x'"]).await.prints("const { prev } = x\n");
    for mistake in ["{previus}", "{output}", "{previous_result}"] {
        chain(mistake).await.exits(2).says(&format!("step 2 has {mistake}"));
    }
}
