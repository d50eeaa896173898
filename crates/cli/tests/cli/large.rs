//! Long lists and large downloads pass through, and are not held.

use std::{fs, sync::Arc};

use axum::{body::Body, response::IntoResponse};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    sync::Notify,
};

use crate::{
    stub::*,
    support::{BINARY, command, finish},
};

fn page(id: &str, next: &str) -> Value {
    let tasks = [json!({"id": id, "contextId": "c", "status": {"state": "TASK_STATE_COMPLETED"}})];
    json!({"tasks": tasks, "nextPageToken": next, "pageSize": 1, "totalSize": 2})
}

#[tokio::test]
async fn each_page_is_printed_before_the_next_has_come() {
    for format in ["text", "jsonl", "json"] {
        let printed = Arc::new(Notify::new());
        let held = printed.clone();
        let agent = Stub::agent(move |seen| {
            if seen.json()["params"]["pageToken"] != "more" {
                return result(&page("first", "more"));
            }
            let held = held.clone();
            let second = stream::once(async move {
                held.notified().await;
                Ok::<_, std::io::Error>(json!({"jsonrpc": "2.0", "id": 1, "result": page("second", "")}).to_string())
            });
            Body::from_stream(second).into_response()
        })
        .await;
        let mut child =
            command(BINARY).args(["task", "list", "--all", "-u", &agent.url, "-o", format]).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();

        let mut all = String::new();
        while let Some(line) = lines.next_line().await.unwrap() {
            if line.contains("first") {
                printed.notify_one();
            }
            all += &(line + "\n");
        }

        assert!(child.wait().await.unwrap().success() && all.contains("second"), "{all}");
        assert_eq!(agent.last_params()["historyLength"] == 0, format == "text");
        if format == "json" {
            let mut whole = page("first", "");
            whole["tasks"].as_array_mut().unwrap().push(page("second", "")["tasks"][0].take());
            assert_eq!(serde_json::from_str::<Value>(&all).unwrap(), whole);
        }
    }
}

#[tokio::test]
async fn a_download_that_never_ends_stops_at_the_limit_and_leaves_no_file() {
    let agent = Stub::agent(|seen| match seen.uri.path() {
        "/endless" => Body::from_stream(stream::repeat("x".repeat(4096)).map(Ok::<_, std::io::Error>)).into_response(),
        _ => result(&task("completed", json!([{"url": "/endless"}]))),
    })
    .await;
    let folder = tempfile::tempdir().unwrap();
    let mut download = command(BINARY);
    download.args(["task", "download", "t1", "-u", &agent.url, "--max-output", "1", "--dir"]).arg(folder.path());

    finish(download.spawn().unwrap()).await.exits(1).says("cannot download endless").says("limit of 1 MiB");

    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}
