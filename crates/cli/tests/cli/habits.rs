//! Agents that keep their answer in odd places, directly and through a hub. The stubs say what real
//! frameworks were seen to say; `e2e/run` has the frameworks themselves.

use std::sync::atomic::{AtomicUsize, Ordering};

use a2ax_proto::new_id;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use crate::{
    stub::*,
    support::{BINARY, Ran, a2ax, command, home, served::Served},
};

const THREAD: &str = "8ef77c61-9dc5-41f5-bf85-393e71498f58";
const RUN: &str = "8ef77c61-9dc5-41f5-bf85-393e71498f58:01a2d55d-f16e-7331-9e12-9324678cc874";

fn said(text: &str) -> Value {
    json!({"messageId": new_id(), "role": "ROLE_AGENT", "parts": [{"text": text}]})
}

fn update(state: &str, message: Value) -> Value {
    json!({"statusUpdate": {"taskId": "t1", "contextId": "c1", "status": {"state": state, "message": message}}})
}

fn working(text: &str) -> Value {
    update("working", said(text))
}

fn ending(state: &str) -> Value {
    update(state, Value::Null)
}

fn output(id: &str, name: &str, parts: Value) -> Value {
    let artifact = json!({"artifactId": id, "name": name, "parts": parts});
    json!({"artifactUpdate": {"taskId": "t1", "contextId": "c1", "append": true, "artifact": artifact}})
}

fn stored(state: &str, closing: Value, history: &[Value]) -> Value {
    json!({"id": "t1", "contextId": "c1", "status": {"state": state, "message": closing}, "history": history})
}

fn with_langgraph_ids(value: &Value) -> Value {
    let text = value.to_string().replace("\"t1\"", &format!("\"{RUN}\"")).replace("\"c1\"", &format!("\"{THREAD}\""));
    serde_json::from_str(&text).unwrap()
}

/// Streams these updates after the task, and gives `kept` when the task is read.
async fn agent(ids: fn(&Value) -> Value, updates: Vec<Value>, kept: Value) -> Stub {
    let all: Vec<_> = [task("working", json!([]))].iter().chain(&updates).map(ids).collect();
    let kept = ids(&kept);
    Stub::agent(move |seen| if seen.json()["method"] == "GetTask" { result(&kept) } else { events(&all) }).await
}

async fn hub_of(agent: &Stub) -> Served {
    Served::start(&home(), &["serve", "--store", "memory", "--upstream", &format!("a={}", agent.url)]).await
}

async fn call(hub: &Served, arguments: &[&str]) -> Ran {
    hub.call(&home(), arguments).await
}

fn artifact_text(task: &Value) -> String {
    let parts = task["artifacts"].as_array().unwrap().iter().flat_map(|artifact| artifact["parts"].as_array().unwrap());
    parts.map(|part| part["text"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn every_habit_gives_the_answer_and_a_hub_gives_it_as_an_artifact() {
    const ANSWER: &str = "Do not not deploy";
    let tokens = ["Do ", "not ", "not ", "deploy"];
    let silent = || stored("completed", Value::Null, &[]);
    let then_completed = |updates: &[Value]| [updates, &[ending("completed")]].concat();
    let without_id = |text| update("working", json!({"role": "ROLE_AGENT", "parts": [{"text": text}]}));
    let as_message =
        |text| json!({"message": {"messageId": "m", "taskId": "t1", "role": "ROLE_AGENT", "parts": [{"text": text}]}});
    let as_snapshot = |(state, text)| {
        let message = json!({"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": text}]});
        json!({"task": stored(state, message.clone(), &[message])})
    };
    let thought = json!({"text": "Hm.", "metadata": {"adk_thought": true}});
    let call_of_tool = json!({"data": {"name": "lookup"}, "metadata": {"adk_type": "function_call"}});
    let same: fn(&Value) -> Value = Value::clone;
    let habits = [
        ("tokens in statuses", same, then_completed(&tokens.map(working)), silent()),
        ("tokens without ids", same, then_completed(&tokens.map(without_id)), silent()),
        (
            "tokens in messages",
            same,
            then_completed(&tokens.map(as_message)),
            stored("completed", Value::Null, &[said(ANSWER)]),
        ),
        ("the text so far", same, then_completed(&["Do ", "Do not ", ANSWER, ANSWER].map(working)), silent()),
        (
            "whole tasks",
            same,
            [("working", "Do "), ("working", "Do not "), ("completed", ANSWER)].map(as_snapshot).to_vec(),
            silent(),
        ),
        ("a working status", same, then_completed(&[working(ANSWER)]), silent()),
        ("the closing status", same, vec![working("Looking it up"), update("completed", said(ANSWER))], silent()),
        (
            "the history, after a cut",
            with_langgraph_ids,
            vec![working("Do "), working("Do not ")],
            stored("completed", said("Task completed successfully"), &[said("Let me look."), said(ANSWER)]),
        ),
        (
            "thoughts and tools beside it",
            same,
            then_completed(&[
                output("a1", "", json!([call_of_tool])),
                output("a2", "", json!([thought])),
                output("a2", "", json!([{"text": ANSWER}])),
            ]),
            silent(),
        ),
        (
            "an artifact for each token",
            same,
            then_completed(&tokens.map(|text| output(&new_id(), "out", json!([{"text": text}])))),
            silent(),
        ),
    ];
    for (habit, ids, updates, kept) in habits {
        println!("{habit}");
        let agent = agent(ids, updates, kept).await;
        let hub = hub_of(&agent).await;
        for verb in ["send", "stream"] {
            agent.call(&[verb, "-otext", "go"]).await.exits(0).prints(&format!("{ANSWER}\n"));
            call(&hub, &[verb, "-otext", "go"]).await.exits(0).prints(&format!("{ANSWER}\n"));
        }
        assert_eq!(artifact_text(&call(&hub, &["send", "go"]).await.json()), ANSWER);
    }
}

#[tokio::test]
async fn tokens_are_printed_while_the_agent_works() {
    for second in ["not", "Do not"] {
        let opening = [task("working", json!([])), working("Do "), working(second)];
        let agent = Stub::agent(move |seen| match seen.json()["method"].as_str() {
            Some("GetTask") => result(&stored("working", Value::Null, &[])),
            _ => event_stream(stream::iter(opening.each_ref().map(sse)).chain(stream::pending())),
        });
        let agent = agent.await;
        let hub = hub_of(&agent).await;
        for url in [&agent.url, &hub.url] {
            let mut child = command(BINARY).args(["stream", "-otext", "-u", url, "go"]).spawn().unwrap();
            let mut shown = [0; 6];
            child.stdout.take().unwrap().read_exact(&mut shown).await.unwrap();
            assert_eq!(&shown, b"Do not");
        }
    }
}

#[tokio::test]
async fn statuses_that_repeat_the_text_cost_no_more_than_the_text() {
    let word = "x".repeat(999) + " ";
    let mut updates: Vec<_> = (1..=100).map(|count| working(&word.repeat(count))).collect();
    updates.push(ending("completed"));
    let agent = agent(Value::clone, updates, stored("completed", Value::Null, &[])).await;
    let answer = word.repeat(100) + "\n";
    // The statuses add up to 5 MB.
    agent.call(&["send", "-otext", "--max-output", "1", "go"]).await.exits(0).prints(&answer);
    let task = call(&hub_of(&agent).await, &["send", "go"]).await;
    assert!(task.stdout.len() < 3 * answer.len(), "{} bytes", task.stdout.len());
}

#[tokio::test]
async fn the_stored_task_decides_how_a_silent_stream_ended() {
    let empty = output("a1", "Assistant Response", json!([{"text": ""}]));
    let canceled =
        agent(with_langgraph_ids, vec![empty, ending("completed")], stored("canceled", Value::Null, &[])).await;
    canceled.call(&["send", "go"]).await.exits(8);
    call(&hub_of(&canceled).await, &["send", "go"]).await.exits(8);

    let failed = agent(Value::clone, vec![ending("completed")], stored("failed", Value::Null, &[said("no key")])).await;
    failed.call(&["send", "-otext", "go"]).await.exits(6).says("no key");
}

#[tokio::test]
async fn tokens_that_were_missed_and_not_kept_are_an_error() {
    let agent =
        agent(Value::clone, vec![working("Do "), working("deploy ")], stored("completed", Value::Null, &[])).await;
    agent.call(&["send", "-otext", "go"]).await.exits(1).prints("").says("incomplete");
}

#[tokio::test]
async fn a_hub_ends_as_canceled_when_the_agent_completes_its_stream_before_it_grants_the_cancel() {
    let (asked, was_asked) = tokio::sync::watch::channel(false);
    let (ended, has_ended) = tokio::sync::watch::channel(false);
    let agent = Stub::agent(move |seen| {
        let (mut was_asked, mut has_ended, ended) = (was_asked.clone(), has_ended.clone(), ended.clone());
        if seen.json()["method"] == "CancelTask" {
            asked.send_replace(true);
            let granted = stream::once(async move {
                has_ended.wait_for(|yes| *yes).await.unwrap();
                let reply = json!({"jsonrpc": "2.0", "id": 1, "result": task("canceled", json!([]))});
                Ok::<_, std::io::Error>(reply.to_string())
            });
            return axum::body::Body::from_stream(granted).into_response();
        }
        let start = stream::iter([sse(&task("working", json!([]))), sse(&working("Do "))]);
        let end = stream::once(async move {
            was_asked.wait_for(|yes| *yes).await.unwrap();
            sse(&update("completed", said("Do ")))
        });
        // It has left by the time that the next chunk is asked for.
        let after_the_end = stream::once(async move {
            ended.send_replace(true);
            String::new()
        });
        event_stream(start.chain(end).chain(after_the_end))
    })
    .await;
    let hub = hub_of(&agent).await;
    let id = call(&hub, &["send", "--async", "go"]).await.json()["id"].as_str().unwrap().to_owned();
    call(&hub, &["task", "cancel", &id]).await.exits(0);
    let task = call(&hub, &["task", "get", &id]).await.json();
    assert_eq!(task["status"]["state"], "TASK_STATE_CANCELED");
    assert_eq!(task["artifacts"], Value::Null);
}

#[tokio::test]
async fn a_refusal_after_the_task_is_reported() {
    let refusal = json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32602, "message": "it awaits an answer"}});
    let agent = Stub::agent(move |seen| match seen.json()["method"].as_str() {
        Some("SendStreamingMessage") => {
            event_stream(stream::iter([sse(&task("submitted", json!([]))), format!("data: {refusal}\n\n")]))
        }
        Some("CancelTask") => result(&stored("canceled", Value::Null, &[])),
        _ => result(&stored("submitted", Value::Null, &[])),
    });
    let agent = agent.await;
    agent.call(&["send", "go"]).await.exits(1).says("it awaits an answer");
    call(&hub_of(&agent).await, &["send", "-otext", "go"]).await.exits(6).says("it awaits an answer");
}

#[tokio::test]
async fn a_question_in_an_artifact_is_shown_and_keeps_the_stored_time() {
    let interrupt = output("i", "Interrupt", json!([{"data": {"id": "1", "value": "Deploy to prod?"}}]));
    let (mut pause, mut kept) = (ending("input-required"), stored("input-required", Value::Null, &[]));
    pause["statusUpdate"]["status"]["timestamp"] = "2027-01-01T00:00:02Z".into();
    kept["status"]["timestamp"] = "2027-01-01T00:00:01Z".into();
    let agent = agent(with_langgraph_ids, vec![interrupt, pause], kept).await;
    agent.call(&["send", "-otext", "go"]).await.exits(9).prints("").says("Deploy to prod?");
    assert_eq!(agent.call(&["send", "go"]).await.json()["status"]["timestamp"], "2027-01-01T00:00:01.000Z");
    let through_hub = call(&hub_of(&agent).await, &["send", "go"]).await.json();
    assert_eq!(through_hub["status"]["message"]["parts"][0]["text"], "Deploy to prod?");
}

#[tokio::test]
async fn content_that_is_not_understood_is_an_error() {
    let mut unread = stored("completed", Value::Null, &[]);
    unread["reply"] = json!({"words": "42"});
    for updates in [vec![json!({"task": unread})], vec![ending("completed")]] {
        let agent = agent(Value::clone, updates, unread.clone()).await;
        agent.call(&["send", "-otext", "go"]).await.exits(1).says(r#"{"reply":{"words":"42"}}"#);
        agent.call(&["task", "get", "-otext", "t1"]).await.exits(1).says("-o json");
        assert!(agent.call(&["send", "-ojson", "go"]).await.exits(0).stdout.contains("42"));
        call(&hub_of(&agent).await, &["send", "-otext", "go"]).await.exits(1).says("42");
    }
}

#[tokio::test]
async fn a_history_length_does_not_cut_the_answer() {
    let history = ["Do ", "not ", "deploy"].map(said);
    let agent = Stub::agent(move |seen| {
        let length = seen.json()["params"]["historyLength"].as_u64().unwrap_or(3) as usize;
        result(&stored("completed", Value::Null, &history[3 - length..]))
    });
    let agent = agent.await;
    for wait in [&["--wait"][..], &[]] {
        let arguments = [&["task", "get", "-otext", "--history-length", "1", "t1"], wait].concat();
        agent.call(&arguments).await.prints("Do not deploy\n");
    }
}

/// An agent that does not stream, and finishes a task only for a caller who waits for it.
async fn unstreamed(is_kept: impl Fn() -> bool + Send + Sync + 'static) -> Stub {
    Stub::raw(move |seen| {
        let request = seen.json();
        if seen.uri.path().ends_with("agent-card.json") {
            let url = format!("http://{}/", seen.headers["host"].to_str().unwrap());
            let interface = json!({"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"});
            json!({"name": "stub", "supportedInterfaces": [interface]}).to_string().into_response()
        } else if request["method"] == "GetTask" && !is_kept() {
            json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32001, "message": "Task not found"}})
                .to_string()
                .into_response()
        } else if request["params"]["configuration"]["returnImmediately"] == true {
            result(&task("submitted", json!([])))
        } else {
            result(&done("42"))
        }
    })
    .await
}

#[tokio::test]
async fn an_agent_is_polled_only_once_it_is_known_to_keep_its_tasks() {
    let reads = AtomicUsize::new(0);
    let agents = [
        (unstreamed(|| false).await, false),
        (unstreamed(move || reads.fetch_add(1, Ordering::Relaxed).is_multiple_of(2)).await, false),
        (unstreamed(|| true).await, true),
    ];
    for (agent, is_polled) in agents {
        agent.call(&["send", "-otext", "go"]).await.prints("42\n");
        let hub = hub_of(&agent).await;
        for _ in 0..2 {
            call(&hub, &["send", "-otext", "go"]).await.prints("42\n");
        }
        assert_eq!(agent.seen().iter().any(|seen| seen.body.contains("returnImmediately")), is_polled);
    }
}

#[tokio::test]
async fn appended_chunks_of_a_file_are_saved_as_one() {
    let chunk = |base64| output("a1", "report", json!([{"raw": base64, "filename": "r.csv"}]));
    let agent = agent(Value::clone, vec![chunk("YSwK"), chunk("MSwK"), ending("completed")], Value::Null).await;
    let folder = home().join("out");
    agent.call(&["send", "--save", folder.to_str().unwrap(), "go"]).await.exits(0);
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
    assert_eq!(std::fs::read_to_string(folder.join("r.csv")).unwrap(), "a,\n1,\n");
}

#[cfg(unix)]
#[tokio::test]
async fn a_program_s_text_survives_a_byte_that_is_not_utf8() {
    let program = Served::start(&home(), &["serve", "--store", "memory", "--", "printf", r"caf\351 au lait"]).await;
    call(&program, &["send", "-otext", "go"]).await.exits(0).prints("caf\u{fffd} au lait\n");
}

#[tokio::test]
async fn a_note_after_the_first_text_is_shown_with_its_time() {
    let updates = vec![chunk("a1", "so far", false), working("Checking the figures"), ending("completed")];
    let ran = agent(Value::clone, updates, Value::Null).await.call(&["send", "-opretty", "go"]).await;
    ran.prints("so far\n").says("s] Checking the figures");
}

#[tokio::test]
async fn the_reading_format_gives_text_as_it_grows_and_then_the_whole() {
    let updates = vec![working("Looking it up..."), working("Do "), working("not"), ending("completed")];
    let agent = agent(Value::clone, updates, stored("completed", Value::Null, &[])).await;
    let lines = a2ax(&["stream", "-oreading", "-u", &agent.url, "go"]).await.lines();
    let expected = [
        json!({"taskId": "t1", "contextId": "c1", "state": "working"}),
        json!({"state": "working", "progress": "Looking it up..."}),
        json!({"state": "working", "text": "Do "}),
        json!({"state": "working", "text": "not"}),
        json!({"state": "completed"}),
        json!({"taskId": "t1", "contextId": "c1", "state": "completed", "answer": "Do not"}),
    ];
    assert_eq!(lines, expected);
}

#[tokio::test]
async fn polling_gives_each_token_once() {
    let tokens = ["The", " answer", " is", " not", " 42"].map(said);
    let reads = AtomicUsize::new(0);
    let agent = Stub::agent(move |seen| {
        if seen.json()["method"] != "GetTask" {
            return json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32004, "message": "no"}})
                .to_string()
                .into_response();
        }
        // Each status is there for two reads.
        let at = reads.fetch_add(1, Ordering::Relaxed) / 2;
        result(&match tokens.get(at) {
            Some(token) => stored("working", token.clone(), &tokens[..at]),
            None => stored("completed", Value::Null, &tokens),
        })
    });
    agent.await.call(&["task", "get", "--wait", "-otext", "t1"]).await.prints("The answer is not 42\n");
}

#[tokio::test]
async fn a_hub_keeps_closing_words_in_the_stored_status_and_streams_them_once() {
    let agent = agent(Value::clone, vec![update("completed", said("It is 42"))], Value::Null).await;
    let hub = hub_of(&agent).await;
    let streamed = call(&hub, &["stream", "-ojsonl", "go"]).await;
    assert_eq!(streamed.stdout.matches("It is 42").count(), 1);
    let kept = call(&hub, &["task", "get", "last"]).await.json();
    assert_eq!(kept["status"]["message"]["parts"][0]["text"], "It is 42");
}

#[tokio::test]
async fn a_chunk_that_is_not_quite_json_is_not_skipped_whatever_its_event_is_called() {
    let broken = format!("event: artifactUpdate\n{}", sse(&chunk("a1", "not ", true)).replace("true", "NaN"));
    let sent = [sse(&task("working", json!([]))), sse(&chunk("a1", "Do ", false)), broken, sse(&ending("completed"))];
    let agent = Stub::agent(move |seen| match seen.json()["method"].as_str() {
        Some("GetTask") => result(&done("Do not ")["task"]),
        _ => event_stream(stream::iter(sent.clone())),
    });
    agent.await.call(&["send", "-otext", "go"]).await.prints("Do not \n");
}
