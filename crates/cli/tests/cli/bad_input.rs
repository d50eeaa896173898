//! Each fault gets a clear error and its own exit code.

use axum::{body::Body, http::StatusCode, response::IntoResponse};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::{stub::*, support::a2ax};

#[tokio::test]
async fn nothing_listening() {
    // Bound but not listening, so that no other test can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    for flag in ["-u", "--endpoint"] {
        a2ax(&["send", flag, &address, "--retries", "0", "hi"])
            .await
            .exits(3)
            .prints("")
            .says("could not connect")
            .says("hint:");
    }
}

#[tokio::test]
async fn an_html_page_in_place_of_a_card() {
    let site = Stub::raw(|_| "<!doctype html><title>Welcome</title>".into_response()).await;
    site.call(&["send", "hi"])
        .await
        .exits(4)
        .says("agent-card.json: an HTML page")
        .says("agent.json")
        .says("--endpoint");
    a2ax(&["send", "--endpoint", &site.url, "hi"]).await.exits(1).says("it is an HTML page");
}

#[tokio::test]
async fn a_wrong_token() {
    let refuse = |_: &Seen| (StatusCode::UNAUTHORIZED, "Bearer wrong-token is not known").into_response();
    for agent in [Stub::agent(refuse).await, Stub::raw(refuse).await] {
        let ran =
            agent.call(&["send", "-v", "--bearer", "wrong-token", "hi"]).await.exits(1).says("401").says("--bearer");
        assert!(!ran.stderr.contains("wrong-token"), "{ran:#?}");
    }
}

#[tokio::test]
async fn a_reply_that_never_ends() {
    let agent = Stub::agent(|_| {
        Body::from_stream(stream::repeat(vec![b' '; 1 << 20]).take(400).map(Ok::<_, std::io::Error>)).into_response()
    })
    .await;
    agent.call(&["task", "get", "t1"]).await.exits(1).says("larger than the limit");
}

#[tokio::test]
async fn a_reply_that_is_too_deep() {
    let nested = format!("{}{}", "[".repeat(10_000), "]".repeat(10_000));
    let agent = Stub::agent(move |_| {
        format!(r#"{{"jsonrpc":"2.0","result":{{"message":{{"parts":[{{"data":{nested}}}]}}}}}}"#).into_response()
    })
    .await;
    agent.call(&["send", "hi"]).await.exits(1).says("nested more than 144 deep");
}

#[tokio::test]
async fn a_reply_that_is_not_a2a() {
    for body in [
        "",
        "ok",
        "{}",
        "null",
        r#"{"jsonrpc":"2.0","id":1,"result":{"answer":42}}"#,
        r#"{"jsonrpc":"2.0","id":1,"result":null}"#,
    ] {
        let agent = Stub::agent(move |_| body.into_response()).await;
        for command in [&["send", "hi"][..], &["send", "--async", "hi"], &["task", "get", "t1"], &["task", "list"]] {
            agent.call(command).await.exits(1).prints("").says("not valid A2A");
        }
    }
}

#[tokio::test]
async fn a_stream_that_ends_early() {
    Stub::agent(|_| events(&[])).await.call(&["send", "hi"]).await.exits(1).says("outcome is unknown");

    let forgetful = Stub::agent(|seen| match seen.json()["method"].as_str() {
        Some("GetTask") => json!({"jsonrpc": "2.0", "error": {"code": -32001, "message": "Task not found"}})
            .to_string()
            .into_response(),
        _ => events(&[task("working", json!([])), chunk("a1", "half", false)]),
    });
    forgetful.await.call(&["send", "-o", "text", "hi"]).await.exits(1).prints("").says("Task not found").says(" t1\n");
}

#[tokio::test]
async fn a_server_that_never_answers() {
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    a2ax(&["card", "-u", &silent.local_addr().unwrap().to_string(), "--timeout", "50ms"])
        .await
        .exits(5)
        .says("--timeout");
}

#[tokio::test]
async fn a_task_that_outlasts_the_deadline() {
    let agent = Stub::agent(working_for_ever).await;
    agent
        .call(&["task", "get", "t1", "--wait", "--deadline", "0.2"])
        .await
        .exits(5)
        .says(&format!("a2ax task get --wait -u {} t1", agent.url));
}

#[tokio::test]
async fn pages_that_go_round_in_a_circle() {
    let agent = Stub::answering(json!({"tasks": [], "nextPageToken": "again"})).await;
    agent.call(&["task", "list", "--all"]).await.exits(1).says("same page token");
}

#[tokio::test]
async fn mistakes_in_the_command_send_nothing() {
    let agent = Stub::answering(done("x")).await;
    let mistakes: [(&[&str], &str); 13] = [
        (&["send"], "empty"),
        (&["send", " "], "empty"),
        (&["send", "--task-id", "", "hi"], "id is empty"),
        (&["send", "--data", "{oops"], "not JSON"),
        (&["send", "--file", "no-such-file"], "cannot read no-such-file"),
        (&["send", "--metadata", "k", "hi"], "KEY=VALUE"),
        (&["send", "-H", "no-colon", "hi"], "no colon"),
        (&["send", "-p", "carrier-pigeon", "hi"], "jsonrpc, rest or grpc"),
        (&["send", "--plaintext", "hi"], "gRPC only"),
        (&["send", "--endpoint", "a", "--override-host", "b", "hi"], "cannot be used with"),
        (&["card", "--endpoint", "a"], "skips the card"),
        (&["task", "list", "--page-size", "101"], "101"),
        (&["sned", "hi"], "'send'"),
    ];
    for (command, cause) in mistakes {
        agent.call(command).await.exits(2).says(cause);
    }
    a2ax(&["send", "hi"]).await.exits(2).says("A2A_SERVER");
    assert!(agent.seen().is_empty());
}

#[tokio::test]
async fn errors_are_json_only_when_that_was_asked_for() {
    for command in [&["send", "-o", "json", "hi"][..], &["--output=jsonl", "send", "--no-such-flag"]] {
        let error = &serde_json::from_str::<Value>(&a2ax(command).await.exits(2).prints("").stderr).unwrap()["error"];
        assert!(error["code"] == "usage" && error["message"].is_string() && error["hint"].is_string(), "{error}");
    }
    assert!(a2ax(&["send", "hi"]).await.stderr.starts_with("error: "));
}
