//! Every command that meets a tool call shows it, and can give every decision about it.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

use axum::{http::StatusCode, response::IntoResponse};
use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, process::Child};

use crate::{
    registered::{add, column, follow_hint},
    stub::{Stub, result},
    support::{BINARY, Ran, a2ax, command, finish, home, run, served::Served},
};

const CALL: &str = r#"  call: deploy {"target":"prod"}"#;

/// A program that asks this, and then gives back the line with which it was resumed.
async fn asking(question: Value) -> Served {
    let script = r#"read -r line
        case "$line" in *'"state":null'*) printf '%s\n' "$0";; *) printf '{"data": %s}\n' "$line";; esac"#;
    let mut question = question;
    question["state"] = json!(1);
    let serve =
        ["serve", "--json-lines", "--store=memory", "--no-auth", "--", "sh", "-c", script, &question.to_string()];
    let served = Served::start(&home(), &serve).await;
    add("a", &served.url, &["--replace"]).await;
    served
}

fn deploy(accepts: Value) -> Value {
    json!({"ask": "Ready.", "confirm": [{"name": "deploy", "arguments": {"target": "prod"}}], "accepts": accepts})
}

async fn words(arguments: &[&str]) -> Ran {
    a2ax(&[arguments, &["-o", "text"]].concat()).await
}

async fn pause() -> Ran {
    words(&["send", "-a", "a", "ship it"]).await.exits(9)
}

/// The decision that the program got, from a command that printed its answer.
#[track_caller]
fn decided(ran: Ran) -> Value {
    ran.exits(0).json()["decision"].clone()
}

fn approved(arguments: Value) -> Value {
    json!({"kind": "approved", "arguments": arguments})
}

fn denied(reason: &str) -> Value {
    json!({"kind": "denied", "reason": reason})
}

#[tokio::test]
async fn each_command_shows_the_call_and_gives_each_decision() {
    let _agent = asking(deploy(json!({"edits": true}))).await;
    let staging = r#"{"target":"staging"}"#;
    let changed = approved(json!({"1": {"target": "staging"}}));
    let cases: [(&[&str], Value); 11] = [
        (&["task", "reply", "last", "yes"], approved(json!({}))),
        (&["task", "reply", "last", "No."], denied("")),
        (&["task", "reply", "last", "--approve"], approved(json!({}))),
        (&["task", "reply", "last", "--arguments", staging], changed.clone()),
        (&["task", "reply", "last", "--deny", "not today"], denied("not today")),
        (&["send", "-a", "a", "-c", "--approve"], approved(json!({}))),
        (&["send", "-a", "a", "-c", "--deny", "never"], denied("never")),
        (&["approvals", "approve", "last", "--wait"], approved(json!({}))),
        (&["approvals", "approve", "last", "yes", "--wait"], approved(json!({}))),
        (&["approvals", "approve", "last", "--arguments", staging, "--wait"], changed),
        (&["approvals", "deny", "last", "too", "risky"], denied("too risky")),
    ];
    for (typed, decision) in cases {
        pause().await.says(&format!("input-required: Ready.\n  request: ship it\n{CALL}\n"));
        let ran = words(typed).await.says("  request: ship it").says(CALL);
        assert_eq!(decided(ran), decision, "{typed:?}");
    }
    let audit = a2ax(&["approvals", "audit", "--limit", "2"]).await.json();
    assert_eq!(column(&audit, "outcome"), ["denied", "approved"]);
    let audit = words(&["approvals", "audit", "--limit", "1"]).await.stdout;
    assert!(audit.contains(" denied ") && audit.ends_with(&format!("too risky\n{CALL}\n")), "{audit}");
}

#[tokio::test]
async fn the_hints_decide_a_call_in_a_send_and_in_a_chain() {
    let _agent = asking(deploy(json!({"edits": true}))).await;
    let paused = pause().await.says("deny with: a2ax task reply --deny REASON").says("--arguments JSON");
    assert_eq!(decided(follow_hint(&paused, "").await), approved(json!({})));

    let echo = Served::start(&home(), &["mock"]).await;
    add("echo", &echo.url, &[]).await;
    let chain = async || words(&["chain", "a 'ship it' | echo 'echo {previous}'"]).await.exits(9).says(CALL);
    assert_eq!(decided(follow_hint(&chain().await, "").await), approved(json!({})));
    chain().await;
    let denial = words(&["chain", "--after", "last", "--deny", "no way", "echo 'echo {previous}'"]).await;
    assert_eq!(decided(denial.says(CALL)), denied("no way"));
    words(&["chain", "--approve", "echo hi"]).await.exits(2).says("--after");
}

#[tokio::test]
async fn a_chat_gives_each_decision() {
    let _agent = asking(deploy(json!({"edits": true, "answers": true}))).await;
    let lines = "a\n/approve\nb\n/deny it's late\nc\n/approve --arguments '{\"n\":1}'\nd\n/reply --data 7 look\n";
    let chat = run(command(BINARY).args(["chat", "-a", "a"]), lines.as_bytes()).await.exits(0).says(CALL).says("/deny");
    let got = chat.lines();
    let decisions = Vec::from_iter(got.iter().map(|line| line["decision"].clone()));
    let answered = json!({"kind": "answered"});
    assert_eq!(decisions, [approved(json!({})), denied("it's late"), approved(json!({"1": {"n": 1}})), answered]);
    assert_eq!((&got[3]["text"], &got[3]["data"]), (&json!("look"), &json!([7])));
    run(command(BINARY).args(["chat", "-a", "a"]), b"/approve\n").await.exits(1).says("not open");
}

#[tokio::test]
async fn an_answer_has_text_data_and_files_and_a_plain_denial_sends_nothing() {
    let _agent = asking(json!({"ask": "Which?"})).await;
    let file = home().join("plan.txt");
    fs::write(&file, "plan").unwrap();
    pause().await;
    let answer = ["approvals", "approve", "last", "this", "--data", "[1]", "--file", file.to_str().unwrap(), "--wait"];
    let got = words(&answer).await.exits(0).json();
    assert_eq!((&got["text"], &got["data"]), (&json!("this"), &json!([[1]])));
    assert!(got["files"].to_string().contains("plan.txt"), "{got}");

    pause().await;
    words(&["task", "reply", "last", "--deny", "no"]).await.exits(9).says("stays paused until you run");
    assert_eq!(column(&a2ax(&["approvals", "audit"]).await.json(), "outcome"), ["denied", "answered"]);
    words(&["task", "get", "last"]).await.says("input-required: Which?");
}

#[tokio::test]
async fn a_decision_that_cannot_be_said_is_refused_and_leaves_the_question_open() {
    let _agent = asking(deploy(json!({}))).await;
    pause().await;
    let refusals: [(&[&str], &str); 8] = [
        (&["task", "reply", "last", "maybe later"], "--approve"),
        (&["approvals", "approve", "last", "maybe later"], "approve it or deny it"),
        (&["task", "reply", "last", "--arguments", "{}"], "takes no changed arguments"),
        (&["task", "reply", "last", "--arguments", "2={}"], "fit no one tool call"),
        (&["task", "reply", "last", "--arguments", "0={}"], "fit no one tool call"),
        (&["task", "reply", "last", "--arguments", "{"], "one JSON value"),
        (&["task", "reply", "last", "--deny", "too", "risky"], "put quotes around it"),
        (&["send", "-a", "a", "--approve"], "--continue"),
    ];
    for (typed, why) in refusals {
        words(typed).await.exits(2).says(why);
    }
    a2ax(&["approvals", "audit"]).await.prints("[]\n");
    assert_eq!(decided(words(&["approvals", "approve", "last", "--wait"]).await), approved(json!({})));
    words(&["task", "reply", "last", "--approve"]).await.exits(1).says("waits for no answer");
}

#[tokio::test]
async fn one_of_several_calls_is_changed_by_its_number() {
    let calls = json!([{"id": "x", "name": "build", "arguments": {}}, {"id": "y", "name": "ship", "arguments": {}}]);
    let _agent = asking(json!({"confirm": calls, "accepts": {"edits": true}})).await;
    pause().await.says("  call 1 of 2: build {}\n  call 2 of 2: ship {}\n");
    words(&["task", "reply", "last", "--arguments", "{}"]).await.exits(2).says("N=JSON");
    let ran = words(&["task", "reply", "last", "--arguments", r#"2={"to":"a=b"}"#]).await;
    assert_eq!(decided(ran), approved(json!({"y": {"to": "a=b"}})));
}

#[tokio::test]
async fn an_agent_s_text_forges_no_line_and_hides_nothing() {
    let long = format!("{}; rm -rf /", "x".repeat(10_000));
    let arguments = json!({"a": "1\n  call: ls {}\r\u{1b}[2K\u{9b}2K\u{2028}\u{202e}\u{200b}\u{e0041}", "b": long});
    let calls = json!([{"name": "ls {}\n  call: rm", "arguments": arguments}]);
    let _agent = asking(json!({"ask": "Fine.\n  call: ls {}\u{1b}[8m", "confirm": calls})).await;
    let shown = [
        pause().await.stderr,
        words(&["approvals", "list"]).await.stdout,
        words(&["broadcast", "--all", "go"]).await.stdout,
        words(&["chain", "a go | a"]).await.stderr,
    ];
    for text in shown {
        let calls = Vec::from_iter(text.lines().map(str::trim_start).filter(|line| line.starts_with("call")));
        let whole = format!(
            r#"call: "ls {{}}\n  call: rm" {{"a":"1\n  call: ls {{}}\r\u001b[2K\u009b2K\u2028\u202e\u200b\udb40\udc41","b":"{long}"}}"#
        );
        assert_eq!(calls, [whole]);
        assert!(!text.contains('\u{1b}'), "{text}");
    }
}

#[tokio::test]
async fn a_reading_has_the_question_s_shape_and_names_its_pause() {
    let _agent = asking(deploy(json!({"edits": true}))).await;
    pause().await;
    let reading = a2ax(&["task", "get", "last", "-o", "reading"]).await.json();
    assert_eq!(reading["abilities"], json!({"approve": true, "decline": true, "edit": true}));
    assert_eq!(reading["asked"]["calls"], json!([{"id": "1", "name": "deploy", "arguments": {"target": "prod"}}]));
    assert_eq!(reading["asked"]["request"], "ship it");
    assert_eq!(reading["shown"], format!("Ready.\n  request: ship it\n{CALL}"));

    let (id, key) = (reading["taskId"].as_str().unwrap(), reading["pause"].as_str().unwrap());
    pause().await;
    words(&["task", "reply", "last", "--pause", key, "--approve"]).await.exits(1).says("not open");
    assert_eq!(decided(words(&["task", "reply", id, "--pause", key, "--approve"]).await), approved(json!({})));
}

/// A hub in front of this agent, whose callers are `ana` and the operator `ops`. It is registered as `a`.
async fn hub_for(upstream: &str) -> Served {
    let upstream = format!("a={upstream}");
    let serve = ["serve", "--upstream", &upstream, "--token", "ana=ana-secret", "--token", "ops=ops-secret"];
    let hub = Served::start(&home(), &[&serve[..], &["--operator", "ops"]].concat()).await;
    add("a", &format!("{}/agents/a", hub.root()), &["--replace", "--bearer", "ana-secret"]).await;
    hub
}

#[tokio::test]
async fn a_hub_s_inbox_shows_the_call_and_takes_each_decision() {
    let agent = asking(deploy(json!({"edits": true}))).await;
    let hub = hub_for(&agent.url).await;
    let inbox = async |token: &str, typed: &[&str]| {
        words(&[&["approvals"], typed, &["-u", hub.root(), "--bearer", token]].concat()).await
    };
    let outcome = async || decided(words(&["task", "get", "--wait", "last"]).await);

    pause().await;
    let listed = inbox("ops-secret", &["list"]).await.stdout;
    assert!(listed.ends_with(&format!("Ready.\n  request: ship it\n{CALL}\n")), "{listed}");
    inbox("ops-secret", &["approve", "last", "maybe"]).await.exits(2).says("approve it or deny it");
    inbox("ops-secret", &["approve", "last", "--arguments", r#"{"n":1}"#]).await.exits(0).says(CALL);
    assert_eq!(outcome().await, approved(json!({"1": {"n": 1}})));

    pause().await;
    assert_eq!(decided(inbox("ana-secret", &["deny", "last", "my mistake"]).await), denied("my mistake"));
    pause().await;
    inbox("ops-secret", &["deny", "last", "frozen"]).await.exits(0);
    assert_eq!(outcome().await, denied("frozen"));
    let audit = inbox("ops-secret", &["audit", "--limit", "1"]).await.stdout;
    assert!(audit.contains(" denied ") && audit.ends_with(&format!("frozen\n{CALL}\n")), "{audit}");
}

fn paused_task(status: Value, artifacts: Value) -> Value {
    json!({"task": {"id": "t", "contextId": "c", "status": status, "artifacts": artifacts}})
}

fn asks(words: &str) -> Value {
    json!({"state": "input-required", "message": {"messageId": words, "role": "agent", "parts": [{"text": words}]}})
}

fn is_answer(request: &Value) -> bool {
    request["params"]["message"]["taskId"].is_string()
}

#[tokio::test]
async fn a_decision_that_was_not_delivered_says_so_and_can_be_given_again() {
    let is_busy = Arc::new(AtomicBool::new(true));
    let refuses = is_busy.clone();
    let agent = Stub::agent(move |seen| match is_answer(&seen.json()) {
        true if refuses.load(SeqCst) => StatusCode::TOO_MANY_REQUESTS.into_response(),
        true => result(&paused_task(json!({"state": "completed"}), json!([]))),
        false => result(&paused_task(asks("Sure?"), json!([]))),
    })
    .await;
    add("a", &agent.url, &[]).await;
    pause().await;
    words(&["task", "reply", "t", "--approve", "--retries", "0"]).await.exits(1).says("was not delivered");
    words(&["approvals", "approve", "last", "--retries", "0"]).await.exits(1).says("did not get through");
    is_busy.store(false, SeqCst);
    words(&["task", "reply", "t", "--approve"]).await.exits(0);
    let outcomes = column(&a2ax(&["approvals", "audit"]).await.json(), "outcome");
    assert_eq!(outcomes, ["approved", "resume-failed", "approved", "resume-failed", "approved"]);
}

/// A script of langgraph-api 0.16, which names its calls only in the reply to a send.
#[tokio::test]
async fn a_call_that_only_the_send_named_is_still_shown_and_decided() {
    let agent = Stub::agent(|seen| {
        let request = seen.json();
        let paused = json!({"state": "input-required", "timestamp": "2027-01-01T00:00:01Z"});
        let action = json!({"name": "deploy", "args": {"target": "prod"}});
        let interrupt = json!({"id": "i", "value": {"action_requests": [action]}});
        let artifact = json!({"artifactId": "a", "name": "Interrupt", "parts": [{"data": interrupt}]});
        result(&if is_answer(&request) {
            paused_task(json!({"state": "completed"}), json!([]))
        } else if request["method"] == "GetTask" {
            paused_task(paused, json!([]))
        } else {
            paused_task(paused, json!([artifact]))
        })
    })
    .await;
    add("a", &agent.url, &[]).await;
    pause().await.says(CALL);
    words(&["task", "get", "last"]).await.says(CALL);
    let reading = a2ax(&["task", "subscribe", "last", "-o", "reading"]).await.lines().pop().unwrap();
    assert_eq!(reading["asked"]["calls"][0]["name"], "deploy");
    words(&["task", "reply", "last", "no", "--pause", reading["pause"].as_str().unwrap()]).await.exits(0).says(CALL);
    let answer = agent.seen().into_iter().find(|seen| is_answer(&seen.json())).unwrap().json();
    assert_eq!(answer["params"]["message"]["parts"][0]["data"]["resume"]["decisions"][0]["type"], "reject");
}

#[tokio::test]
async fn an_agent_that_gives_its_question_a_new_id_at_each_read_can_be_answered() {
    let reads = AtomicUsize::new(0);
    let agent = Stub::agent(move |seen| {
        let mut status = if is_answer(&seen.json()) { json!({"state": "completed"}) } else { asks("Sure?") };
        if let Some(message) = status.get_mut("message") {
            message["messageId"] = json!(reads.fetch_add(1, SeqCst).to_string());
        }
        result(&paused_task(status, json!([])))
    })
    .await;
    add("a", &agent.url, &[]).await;
    pause().await;
    words(&["task", "reply", "t", "yes"]).await.exits(0);
}

const FIRST: &str = "Deploy to staging?";
const SECOND: &str = "Drop the production database?";

/// A `task reply` that has started, and waits for the rest of its `yes`.
async fn held_reply(task_id: &str) -> Child {
    let mut reply = command(BINARY).args(["task", "reply", "-a", "a", "-o", "text", task_id, "-"]).spawn().unwrap();
    // This is more than a pipe holds, so the write ends only once the command is reading.
    reply.stdin.as_mut().unwrap().write_all(format!("yes{}", " ".repeat(200_000)).as_bytes()).await.unwrap();
    reply
}

async fn release(mut reply: Child) -> Ran {
    drop(reply.stdin.take());
    finish(reply).await
}

/// `new_task` makes a task of agent `a` that asks the first question, and of which this home knows nothing.
async fn two_replies_answer_one_question(new_task: impl AsyncFn() -> String) {
    for round in 0..6 {
        let id = new_task().await;
        let one = held_reply(&id).await;
        let other = held_reply(&id).await;
        // In the first round the slower command looks at the task only when it asks again.
        let (one, other) = if round == 0 {
            (release(one).await, release(other).await)
        } else {
            tokio::join!(release(one), release(other))
        };
        let mut exits = [one.code, other.code];
        exits.sort_unstable();
        assert_eq!(exits, [1, 9], "{one:#?} {other:#?}");
        words(&["task", "get", "-a", "a", &id]).await.says(SECOND);
    }
}

async fn asks_twice() -> Served {
    let script = format!(
        r#"read -r line; case "$line" in
            *'"state":null'*) echo '{{"state":1,"ask":"{FIRST}"}}';;
            *'"state":1'*) echo '{{"state":2,"ask":"{SECOND}"}}';;
            *) echo '{{"text":"dropped"}}';;
        esac"#
    );
    Served::start(&home(), &["serve", "--json-lines", "--store=memory", "--no-auth", "--", "sh", "-c", &script]).await
}

async fn sent_from_elsewhere(url: &str, flags: &[&str]) -> String {
    let elsewhere = tempfile::tempdir().unwrap();
    let mut send = command(BINARY);
    send.env("A2AX_HOME", elsewhere.path()).args(["send", "-u", url, "go"]).args(flags);
    run(&mut send, b"").await.exits(9).id()
}

#[tokio::test]
async fn two_replies_at_once_answer_one_question_of_a_served_program() {
    let agent = asks_twice().await;
    add("a", &agent.url, &[]).await;
    two_replies_answer_one_question(async || sent_from_elsewhere(&agent.url, &[]).await).await;

    // Somebody with another home answers while this command is under way.
    let id = sent_from_elsewhere(&agent.url, &[]).await;
    let slower = held_reply(&id).await;
    agent.call(tempfile::tempdir().unwrap().path(), &["task", "reply", &id, "yes"]).await.exits(9);
    release(slower).await.exits(1).says("not open");
}

#[tokio::test]
async fn two_replies_at_once_answer_one_question_at_a_hub() {
    let agent = asks_twice().await;
    let hub = hub_for(&agent.url).await;
    let url = format!("{}/agents/a", hub.root());
    two_replies_answer_one_question(async || sent_from_elsewhere(&url, &["--bearer", "ana-secret"]).await).await;
}

#[tokio::test]
async fn two_replies_at_once_answer_one_question_of_an_agent_that_checks_nothing() {
    let answers = Arc::new(std::sync::Mutex::new(Vec::<usize>::new()));
    let agent = Stub::agent(move |seen| {
        let request = seen.json();
        let mut answers = answers.lock().unwrap();
        let named = request["params"]["id"].as_str().or(request["params"]["message"]["taskId"].as_str());
        let task: usize = named.map_or(answers.len(), |id| id.parse().unwrap());
        if named.is_none() {
            answers.push(0);
        }
        answers[task] += usize::from(is_answer(&request));
        let status = [FIRST, SECOND].get(answers[task]).map_or(json!({"state": "completed"}), |words| asks(words));
        result(&json!({"task": {"id": task.to_string(), "contextId": "c", "status": status}}))
    })
    .await;
    add("a", &agent.url, &[]).await;
    two_replies_answer_one_question(async || sent_from_elsewhere(&agent.url, &[]).await).await;
}
