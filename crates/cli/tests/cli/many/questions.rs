//! An answer, a hint or a credential goes only where it was meant to.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::{add, column, follow_hint};
use crate::{
    stub::*,
    support::{BINARY, a2ax, command, run},
};

const NOW: &str = "2027-01-01T00:00:05Z";
const TWO_QUESTIONS: &[[&str; 3]] =
    &[["input-required", "Use the cache?", NOW], ["input-required", "Delete everything?", NOW]];

/// An agent with one task, which asks each state, words and time in turn.
struct Asker {
    stub: Stub,
    asking: Arc<AtomicUsize>,
}

impl Asker {
    async fn start(id: &'static str, questions: &'static [[&str; 3]]) -> Self {
        let asking = Arc::new(AtomicUsize::new(0));
        let at = asking.clone();
        let stub = Stub::agent(move |seen| {
            at.fetch_add(usize::from(seen.json()["params"]["message"]["taskId"].is_string()), Relaxed);
            let status =
                questions.get(at.load(Relaxed)).map_or(json!({"state": "completed"}), |[state, words, time]| {
                    let message = json!({"messageId": words, "role": "agent", "parts": [{"text": words}]});
                    json!({"state": state, "timestamp": time, "message": message})
                });
            result(&json!({"task": {"id": id, "contextId": "c", "status": status}}))
        });
        Self { stub: stub.await, asking }
    }

    fn is_answered_elsewhere(&self) {
        self.asking.fetch_add(1, Relaxed);
    }

    fn answers(&self) -> usize {
        self.stub.seen().iter().filter(|seen| seen.json()["params"]["message"]["taskId"].is_string()).count()
    }

    fn got_a_credential(&self) -> bool {
        self.stub.seen().iter().any(|seen| seen.headers.contains_key("authorization"))
    }
}

async fn with_bearer(arguments: &[&str]) -> crate::support::Ran {
    run(command(BINARY).env("A2AX_BEARER", "for-another").args(arguments), b"").await
}

#[tokio::test]
async fn a_credential_stays_out_of_the_audit_though_the_last_question_seen_was_another() {
    let agent = Asker::start("t", &[["input-required", "Use the cache?", NOW], ["auth-required", "Token?", NOW]]).await;
    agent.stub.call(&["send", "hi"]).await.exits(9);
    agent.is_answered_elsewhere();
    a2ax(&["task", "reply", "last", "hush-token"]).await.exits(0);
    let audit = a2ax(&["approvals", "audit"]).await.stdout;
    assert!(audit.contains("Token?") && !audit.contains("hush-token"), "{audit}");
}

#[tokio::test]
async fn an_approval_skips_a_later_question_that_has_an_earlier_time() {
    let questions =
        &[["input-required", "Use the cache?", NOW], ["input-required", "Delete everything?", "2027-01-01T00:00:04Z"]];
    let agent = Asker::start("t", questions).await;
    agent.stub.call(&["send", "hi"]).await.exits(9);
    let id = column(&a2ax(&["approvals", "list"]).await.json(), "id").remove(0);
    agent.is_answered_elsewhere();
    a2ax(&["approvals", "approve", &id]).await.exits(1).says("not open");
    assert_eq!(agent.answers(), 0);
}

#[tokio::test]
async fn a_chain_s_hint_finds_its_task_among_equal_ids_and_answers_no_later_question() {
    let (first, asker) = (Stub::answering(done("one")).await, Asker::start("t1", TWO_QUESTIONS).await);
    add("first", &first.url, &[]).await;
    add("asker", &asker.stub.url, &[]).await;
    let stopped = a2ax(&["chain", "first hi | asker | first again"]).await.exits(9);
    follow_hint(&stopped, "yes").await.exits(9).says("Delete everything?");
    follow_hint(&stopped, "yes").await.exits(1).says("not open");
    assert_eq!(asker.answers(), 1);
    a2ax(&["pending", "--forget", "t1@asker"]).await.prints("[]\n");
}

#[tokio::test]
async fn a_model_s_reply_answers_no_later_question() {
    let agent = Asker::start("t", TWO_QUESTIONS).await;
    add("a", &agent.stub.url, &[]).await;
    let mut mcp = command(BINARY).arg("mcp").stdin(std::process::Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (mcp.stdin.take().unwrap(), BufReader::new(mcp.stdout.take().unwrap()).lines());
    let mut ask = async |id: u32, method: &str, params: Value| {
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        input.write_all(format!("{request}\n").as_bytes()).await.unwrap();
        output.next_line().await.unwrap().unwrap()
    };
    let host = json!({"name": "test", "version": "1"});
    ask(1, "initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": host})).await;
    let told = ask(2, "tools/call", json!({"name": "a2a_call", "arguments": {"agent": "a", "message": "hi"}})).await;
    assert!(told.contains("Use the cache?"), "{told}");
    let id = column(&a2ax(&["approvals", "list"]).await.json(), "id").remove(0);
    a2ax(&["approvals", "approve", &id, "no"]).await.exits(0);

    let told =
        ask(3, "tools/call", json!({"name": "a2a_reply", "arguments": {"task_id": "t", "message": "yes"}})).await;
    assert!(told.contains("not open"), "{told}");
    assert_eq!(agent.answers(), 1);
}

#[tokio::test]
async fn an_agent_s_id_cannot_pass_for_a_flag_in_a_hint() {
    let agent = Asker::start("--url=elsewhere", TWO_QUESTIONS).await;
    add("a", &agent.stub.url, &[]).await;
    let shown = a2ax(&["broadcast", "--all", "-o", "text", "hi"]).await.stdout;
    assert!(shown.contains("a2ax task reply -a a -- '--url=elsewhere' TEXT"), "{shown}");
}

#[tokio::test]
async fn a_secret_in_the_environment_goes_only_to_an_agent_that_was_named_with_one() {
    let (unnamed, moved) = (Asker::start("u", TWO_QUESTIONS).await, Asker::start("m", TWO_QUESTIONS).await);
    with_bearer(&["broadcast", "--agents", &unnamed.stub.url, "hi"]).await.exits(9);
    with_bearer(&["task", "get", "last"]).await.exits(0);
    assert!(!unnamed.got_a_credential());

    add("a", &moved.stub.url, &[]).await;
    a2ax(&["send", "-a", "a", "hi"]).await.exits(9);
    add("a", &unnamed.stub.url, &["--replace"]).await;
    with_bearer(&["approvals", "list", "-a", "a"]).await.exits(0);
    assert!(!moved.got_a_credential());

    let named = Asker::start("n", TWO_QUESTIONS).await;
    with_bearer(&["send", "-u", &named.stub.url, "hi"]).await.exits(9);
    with_bearer(&["task", "get", "last"]).await.exits(0);
    assert!(named.stub.seen().last().unwrap().headers.contains_key("authorization"));
}
