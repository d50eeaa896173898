//! The four formats, the exit codes of outcomes, and ways to stop.

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::{
    stub::*,
    support::{BINARY, command, finish},
};

async fn streaming(updates: Vec<Value>) -> Stub {
    let all: Vec<_> = [task("working", json!([]))].into_iter().chain(updates).collect();
    Stub::agent(move |_| events(&all)).await
}

#[tokio::test]
async fn each_format_has_its_shape() {
    let agent = streaming(vec![chunk("a1", "he", false), chunk("a1", "llo", true), status("completed", "bye")]).await;
    let task = agent.call(&["send", "hi"]).await.exits(0);
    assert!(task.stdout.starts_with("{\n  \"id\": \"t1\",\n"));
    assert_eq!(agent.call(&["send", "-o", "jsonl", "hi"]).await.lines(), [json!({"task": task.json()})]);
    for format in ["text", "pretty"] {
        agent.call(&["send", "-o", format, "hi"]).await.prints("hello\n");
        agent.call(&["stream", "-o", format, "hi"]).await.prints("hello\n");
    }

    let wrapped = agent.call(&["send", "--stream", "-o", "jsonl", "hi"]).await.lines();
    let keys: Vec<_> = wrapped.iter().flat_map(|event| event.as_object().unwrap().keys()).collect();
    assert_eq!(keys, ["task", "artifactUpdate", "artifactUpdate", "statusUpdate"]);
    let bare = agent.call(&["stream", "hi"]).await.stdout;
    let bare: Vec<Value> = serde_json::Deserializer::from_str(&bare).into_iter().map(Result::unwrap).collect();
    assert_eq!(bare, wrapped.iter().zip(keys).map(|(event, key)| event[key].clone()).collect::<Vec<_>>());
}

#[tokio::test]
async fn an_outcome_has_its_exit_code_and_the_task_is_still_printed() {
    for (state, code) in [("failed", 6), ("rejected", 7), ("canceled", 8), ("input-required", 9), ("auth-required", 9)]
    {
        let agent = streaming(vec![chunk("a1", "so far", false), status(state, "because")]).await;
        assert_eq!(agent.call(&["send", "hi"]).await.exits(code).id(), "t1");
        agent
            .call(&["send", "-o", "text", "hi"])
            .await
            .exits(code)
            .prints("so far\n")
            .says(&format!("{state}: because"));
        Stub::answering(task(state, json!([]))).await.call(&["task", "get", "t1"]).await.exits(0);
    }
}

#[tokio::test]
async fn a_last_chunk_that_repeats_everything_prints_once() {
    let ending = async |last| {
        streaming(vec![
            chunk("a1", "red", false),
            chunk("a1", "green", true),
            chunk("a1", last, false),
            status("completed", ""),
        ])
        .await
    };
    ending("redgreenblue").await.call(&["stream", "-o", "text", "hi"]).await.prints("redgreenblue\n");
    ending("blue").await.call(&["send", "-o", "text", "hi"]).await.prints("blue\n").says("less than it had sent");
    ending("blue")
        .await
        .call(&["stream", "-o", "text", "hi"])
        .await
        .prints("redgreen\nblue\n")
        .says("final answer follows");
}

#[tokio::test]
async fn interleaved_artifacts_print_as_the_answer_does() {
    let agent = streaming(vec![
        chunk("a", "", false),
        chunk("b", "x", false),
        chunk("a", "12", true),
        chunk("b", "y", true),
        status("completed", ""),
    ])
    .await;
    agent.call(&["stream", "-o", "text", "hi"]).await.prints("12\nxy\n");
}

#[tokio::test]
async fn numbers_and_key_order_come_out_as_they_went_in() {
    let data = r#"{"seats":3,"ref":9007199254740993,"rate":2.50}"#;
    let echo = Stub::agent(|seen| {
        axum::response::IntoResponse::into_response(
            seen.body.replace(r#""params""#, r#""result""#).replace("ROLE_USER", "ROLE_AGENT"),
        )
    })
    .await;
    assert!(echo.call(&["send", "--data", data, "-o", "jsonl"]).await.exits(0).stdout.contains(data));
    assert!(
        echo.call(&["send", "--data", data])
            .await
            .stdout
            .contains("\"ref\": 9007199254740993,\n        \"rate\": 2.50\n")
    );
}

#[tokio::test]
async fn an_agent_s_control_characters_never_reach_the_terminal() {
    const HOSTILE: &str = "a\u{1b}[2J\u{7}\r\u{9b}\u{202e}b";
    let mut paused = task("input-required", json!([{"text": HOSTILE}, {"raw": "", "filename": HOSTILE}]));
    paused["task"]["id"] = json!(format!("$(x){HOSTILE}"));
    paused["task"]["status"]["message"] = json!({"parts": [{"text": HOSTILE}]});
    let agent = Stub::answering(paused).await;
    let refusing = Stub::agent(|_| {
        axum::response::IntoResponse::into_response(json!({"error": {"code": 1, "message": HOSTILE}}).to_string())
    })
    .await;
    let runs = [
        agent.call(&["send", "-o", "pretty", "-v", "hi"]).await.says("'$(x)a"),
        agent.call(&["task", "get", "-o", "pretty", "t1"]).await,
        agent.call(&["send", "hi"]).await,
        refusing.call(&["send", "hi"]).await,
    ];
    assert_eq!(runs[2].json()["artifacts"][0]["parts"][0]["text"], HOSTILE);
    for ran in runs {
        assert!(!(ran.stdout + &ran.stderr).contains(['\u{1b}', '\u{7}', '\r', '\u{9b}', '\u{202e}']));
    }
    agent.call(&["send", "-o", "text", "hi"]).await.prints(&format!("{HOSTILE}\n"));
}

#[tokio::test]
async fn a_closed_pipe_ends_it_quietly() {
    let chunks = || stream::repeat(sse(&chunk("a1", "more ", true))).take(200_000);
    let agent =
        Stub::agent(move |_| event_stream(stream::iter([sse(&task("working", json!([])))]).chain(chunks()))).await;
    let mut child = command(BINARY).args(["stream", "-u", &agent.url, "hi"]).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).lines().next_line().await.unwrap();
    assert_eq!(finish(child).await.exits(0).stderr, "");
}

#[cfg(unix)]
#[tokio::test]
async fn ctrl_c_leaves_the_task_running_and_says_how_to_get_back() {
    let agent = Stub::agent(working_for_ever).await;
    let mut child = command(BINARY).args(["stream", "-u", &agent.url, "--bearer", "secret", "hi"]).spawn().unwrap();
    let mut stdout = BufReader::new(child.stdout.take().unwrap()).lines();
    stdout.next_line().await.unwrap();
    assert!(
        command("sh").args(["-c", &format!("kill -INT {}", child.id().unwrap())]).status().await.unwrap().success()
    );
    finish(child).await.exits(130).says(&format!("a2ax task get --wait -u {} t1\n", agent.url));
    assert!(agent.seen().iter().all(|seen| seen.json()["method"] != "CancelTask"));
}

#[tokio::test]
async fn an_answer_that_ends_its_line_gets_no_blank_one_for_people() {
    let agent = Stub::answering(done("a line\n")).await;
    agent.call(&["send", "-opretty", "hi"]).await.prints("a line\n");
    agent.call(&["send", "-otext", "hi"]).await.prints("a line\n\n");
}
