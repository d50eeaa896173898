//! What a program that is started for each message learns of its conversation, and when its turn ends.

use serde_json::{Value, json};

use super::*;

/// Answers with its own input as data, beside the line that it is sent.
const MIRROR: &str = r#"read -r input; printf '{"data": %s}\n' "$input"; cat "$A2A_FILES/data.json""#;

/// A message that has the mirror write `line`.
fn saying(text: &str, line: Value) -> Message {
    Message { context_id: Some("c".into()), ..Message::new(Role::User, [Part::text(text), Part::data(line)]) }
}

fn last_input(task: &Task) -> Value {
    task.artifacts.iter().rev().find_map(|artifact| artifact.parts[0].as_data()).unwrap().parse().unwrap()
}

fn said(messages: &Value) -> Vec<String> {
    let as_line = |said: &Value| format!("{}: {}", said["role"].as_str().unwrap(), said["text"].as_str().unwrap());
    messages.as_array().unwrap().iter().map(as_line).collect()
}

#[tokio::test]
async fn a_text_program_finds_the_last_turns_in_a_file() {
    let script = r#"case "$(cat)" in show) cat "$A2A_CONVERSATION";; fail) exit 1;; *) printf ok;; esac"#;
    let agent = Harness::start(shell(script).turns(3)).unwrap();
    for text in ["one", "two", "fail", "four"] {
        send(&agent, in_context("c", text)).await;
    }
    let shown = send(&agent, in_context("c", "show")).await.answer().parse().unwrap();
    assert_eq!(said(&shown), ["user: two", "agent: ok", "user: fail", "user: four", "agent: ok"]);
    assert_eq!(send(&agent, in_context("other", "show")).await.answer(), "[]");
}

#[tokio::test]
async fn turns_that_do_not_fit_into_a_mebibyte_are_left_out() {
    let script = r#"[ "$(head -c 4)" != show ] || cat "$A2A_CONVERSATION""#;
    let agent = Harness::start(shell(script)).unwrap();
    for text in ["small", &"a".repeat(600_000), &"b".repeat(600_000), "last"] {
        send(&agent, in_context("c", text)).await;
    }
    let shown: Value = send(&agent, in_context("c", "show")).await.answer().parse().unwrap();
    assert_eq!(Vec::from_iter(said(&shown).iter().map(|line| &line[..10])), ["user: bbbb", "user: last"]);
}

#[tokio::test]
async fn the_conversation_has_questions_and_answers_and_the_history_has_notes_too() {
    let agent = Harness::start(shell(MIRROR).mode(Mode::JsonLines)).unwrap();
    send(&agent, saying("hello", json!({"progress": "thinking", "text": "hi", "conversationState": {"n": 1}}))).await;
    let paused = send(&agent, saying("pizza", json!({"progress": "looking", "ask": "Size?"}))).await;
    let reply = Message { task_id: Some(paused.id), ..saying("large", json!({"text": "coming"})) };

    let input = last_input(&send(&agent, reply).await);
    assert_eq!(said(&input["conversation"]), ["user: hello", "agent: hi", "user: pizza", "agent: Size?"]);
    assert_eq!(said(&input["history"]), ["user: pizza", "agent: looking", "agent: Size?"]);
    assert_eq!(input["conversationState"], json!({"n": 1}));

    let input = last_input(&send(&agent, saying("thanks", json!({}))).await);
    assert_eq!(said(&input["conversation"])[2..], ["user: pizza", "agent: Size?", "user: large", "agent: coming"]);
}

#[tokio::test]
async fn a_reply_gets_the_turns_that_passed_while_its_task_was_paused() {
    let agent = Harness::start(shell(MIRROR).mode(Mode::JsonLines)).unwrap();
    send(&agent, saying("hello", json!({}))).await;
    let paused = send(&agent, saying("pizza", json!({"ask": "Size?"}))).await;
    send(&agent, saying("I am Bo", json!({"text": "noted"}))).await;

    let input = last_input(&send(&agent, Message { task_id: Some(paused.id), ..saying("large", json!({})) }).await);
    let turns = said(&input["conversation"]);
    assert_eq!(turns[0], "user: hello");
    assert_eq!(turns[turns.len() - 4..], ["user: pizza", "agent: Size?", "user: I am Bo", "agent: noted"]);
}

#[tokio::test]
async fn with_a_number_of_turns_the_input_stops_growing() {
    let agent = Harness::start(shell(MIRROR).mode(Mode::JsonLines).turns(2)).unwrap();
    let mut task = send(&agent, saying("0", json!({"ask": "after 0?"}))).await;
    for turn in 1..=5 {
        let message = saying(&turn.to_string(), json!({"ask": format!("after {turn}?")}));
        task = send(&agent, Message { task_id: Some(task.id), ..message }).await;
    }
    let input = last_input(&task);
    assert_eq!(said(&input["history"]), ["user: 3", "agent: after 3?", "user: 4", "agent: after 4?"]);
    assert_eq!(input["conversation"], input["history"]);
}

#[tokio::test]
async fn the_next_turn_waits_for_a_canceled_program_to_exit() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"[ "$(cat)" = first ] || exec cat saved
        trap 'sleep 0.5; printf "on SIGTERM" > saved; exit' TERM; echo started; sleep 1000 & wait"#;
    let agent = Harness::start(shell(script).folder(folder.path())).unwrap();
    let mut watch = agent.client().watch(in_context("c", "first"));
    let started = loop {
        if let Event::Artifact(update) = watch.next().await.unwrap().unwrap() {
            break update;
        }
    };
    agent.client().cancel_task(started.task_id).await.unwrap();
    assert_eq!(send(&agent, in_context("c", "second")).await.answer(), "on SIGTERM");
}
