//! An answer, a hint or a credential goes only where it was meant to.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::registered::{add, column, follow_hint, mock};
use crate::{
    stub::*,
    support::{BINARY, a2ax, command, home, run, served::Served},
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
    let questions = &[["input-required", "Use the cache?", NOW], ["auth-required", "Token?", "2027-01-01T00:00:04Z"]];
    let agent = Asker::start("t", questions).await;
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

/// Starts `a2ax mcp`, and gives a way to call its tools.
async fn model() -> impl AsyncFnMut(&str, Value) -> String {
    let mut mcp = command(BINARY).arg("mcp").spawn().unwrap();
    let (mut output, mut id) = (BufReader::new(mcp.stdout.take().unwrap()).lines(), 0);
    let mut ask = async move |method: &str, params: Value| {
        // The whole child moves in, since dropping it would kill it.
        let mcp = &mut mcp;
        id += 1;
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        mcp.stdin.as_mut().unwrap().write_all(format!("{request}\n").as_bytes()).await.unwrap();
        output.next_line().await.unwrap().unwrap()
    };
    let host = json!({"name": "test", "version": "1"});
    ask("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": host})).await;
    async move |name: &str, arguments: Value| ask("tools/call", json!({"name": name, "arguments": arguments})).await
}

#[tokio::test]
async fn a_model_s_reply_answers_no_question_that_it_was_not_shown() {
    let agent = Asker::start("t", TWO_QUESTIONS).await;
    add("a", &agent.stub.url, &[]).await;
    let (mut first, mut restarted, yes) = (model().await, model().await, json!({"task_id": "t", "message": "yes"}));
    let told = first("a2a_call", json!({"agent": "a", "message": "hi"})).await;
    assert!(told.contains("Use the cache?"), "{told}");
    let id = column(&a2ax(&["approvals", "list"]).await.json(), "id").remove(0);
    a2ax(&["approvals", "approve", &id, "no"]).await.exits(0);

    for told in [first("a2a_reply", yes.clone()).await, restarted("a2a_reply", yes.clone()).await] {
        assert!(told.contains("call a2a_task"), "{told}");
    }
    assert_eq!(agent.answers(), 1);
    assert!(restarted("a2a_task", json!({"task_id": "t"})).await.contains("Delete everything?"));
    restarted("a2a_reply", yes).await;
    assert_eq!(agent.answers(), 2);
}

#[tokio::test]
async fn a_line_of_a_chat_answers_no_later_question() {
    let agent = Asker::start("t", TWO_QUESTIONS).await;
    let mut chat = command(BINARY).args(["chat", "-u", &agent.stub.url, "-o", "text"]).spawn().unwrap();
    chat.stdin.as_mut().unwrap().write_all(b"hi\n").await.unwrap();
    let mut said = BufReader::new(chat.stderr.take().unwrap()).lines();
    while !said.next_line().await.unwrap().unwrap().contains("Use the cache?") {}
    agent.is_answered_elsewhere();
    chat.stdin.take().unwrap().write_all(b"yes\n").await.unwrap();
    while !said.next_line().await.unwrap().unwrap().contains("not open") {}
    crate::support::finish(chat).await.exits(1);
    assert_eq!(agent.answers(), 0);
}

#[tokio::test]
async fn a_hint_gives_the_secret_in_the_environment_to_no_agent_that_was_not_named() {
    let (agent, ambient) = (Asker::start("t", TWO_QUESTIONS).await, Asker::start("t", TWO_QUESTIONS).await);
    add("a", &agent.stub.url, &[]).await;
    let exported = [("A2A_SERVER", &*ambient.stub.url), ("A2AX_BEARER", "for-the-ambient-one")];
    let typed = async |words: &[&str]| run(command(BINARY).envs(exported).args(words).args(["-o", "text"]), b"").await;
    let mut shown = typed(&["broadcast", "--all", "hi"]).await.stdout;
    for exit in [9, 0] {
        let words = shlex::split(shown.rsplit_once("with: a2ax ").unwrap().1).unwrap();
        shown = typed(&Vec::from_iter(words.iter().map(String::as_str))).await.exits(exit).stderr;
    }
    assert!(agent.answers() == 2 && !agent.got_a_credential() && ambient.stub.seen().is_empty());
    typed(&["task", "get", "t@a", "-u", &ambient.stub.url]).await.exits(2).says("another agent's task");
}

#[tokio::test]
async fn an_id_with_its_agent_means_one_task_or_is_refused() {
    let (first, second) = (Asker::start("t@x", TWO_QUESTIONS).await, Asker::start("t@x", TWO_QUESTIONS).await);
    add("a", &first.stub.url, &[]).await;
    a2ax(&["send", "-a", "a", "hi"]).await.exits(9);
    let odd = format!("{}/@team", second.stub.url);
    a2ax(&["send", "--endpoint", &odd, "hi"]).await.exits(9);
    a2ax(&["task", "reply", &format!("t@x@{odd}"), "yes"]).await.exits(9);
    assert_eq!([first.answers(), second.answers()], [0, 1]);

    add("a", &second.stub.url, &["--replace"]).await;
    a2ax(&["send", "-a", "a", "hi"]).await.exits(9);
    a2ax(&["task", "reply", "t@x@a", "yes"]).await.exits(2).says("several tasks");
    a2ax(&["task", "reply", "t@x@a", "-a", "a", "yes"]).await.exits(0);
    assert_eq!([first.answers(), second.answers()], [0, 2]);
}

#[tokio::test]
async fn an_agent_s_id_cannot_pass_for_a_flag_in_a_hint() {
    let agent = Asker::start("--url=elsewhere", TWO_QUESTIONS).await;
    add("a", &agent.stub.url, &[]).await;
    let shown = a2ax(&["broadcast", "--all", "-o", "text", "hi"]).await.stdout;
    assert!(shown.contains("a2ax task reply -- '--url=elsewhere@a' TEXT"), "{shown}");
}

#[tokio::test]
async fn a_secret_in_the_environment_goes_only_to_an_agent_that_was_named_with_one() {
    let (unnamed, moved) = (Asker::start("u", TWO_QUESTIONS).await, Asker::start("m", TWO_QUESTIONS).await);
    with_bearer(&["broadcast", "--agents", &unnamed.stub.url, "hi"]).await.exits(9);
    a2ax(&["send", "-u", &unnamed.stub.url, "-H", "X-Request-Id: 1", "hi"]).await.exits(9);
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

#[tokio::test]
async fn last_is_the_question_of_the_task_last_sent_and_no_other() {
    let _mock = mock(&["one", "two"]).await;
    let older = a2ax(&["send", "-a", "one", "ask"]).await.exits(9).id();
    let newer = a2ax(&["send", "-a", "two", "ask"]).await.exits(9).id();
    assert_eq!(a2ax(&["approvals", "approve", "last", "--wait"]).await.exits(0).id(), newer);
    a2ax(&["approvals", "approve", "last"]).await.exits(1).says("has no open question");
    assert_eq!(a2ax(&["approvals", "deny", "last", "-a", "one"]).await.exits(0).json()["taskId"], older);
}

#[tokio::test]
async fn last_at_a_hub_is_not_a_newer_question_from_elsewhere() {
    let agent = mock(&[]).await;
    let hub =
        Served::start(&home(), &["serve", "--upstream", &format!("a={}", agent.url), "--token", "me=my-token"]).await;
    let send = ["send", "ask", "--bearer", "my-token"];
    let mine = hub.call(&home(), &send).await.exits(9).id();
    hub.call(tempfile::tempdir().unwrap().path(), &send).await.exits(9);
    let approve = ["approvals", "approve", "last", "-u", hub.root(), "--bearer", "my-token"];
    assert_eq!(a2ax(&approve).await.exits(0).id(), mine);
}
