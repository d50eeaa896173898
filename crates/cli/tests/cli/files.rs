//! Files that go to an agent, and files that come back.

use std::{collections::BTreeMap, fs, path::Path};

use axum::{http::StatusCode, response::IntoResponse};
use serde_json::{Value, json};

use crate::{stub::*, support::a2ax};

fn contents(folder: &Path) -> BTreeMap<String, String> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries
        .map(|entry| (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap_or_default()))
        .collect()
}

#[tokio::test]
async fn an_agent_s_file_name_cannot_leave_the_folder_hide_or_overwrite() {
    let root = tempfile::tempdir().unwrap();
    let (folder, outside) = (root.path().join("in"), root.path().join("outside"));
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("mine.txt"), "mine").unwrap();
    let long = format!("{}.txt", "é".repeat(300));
    let cases = [
        ("../up.txt", "up.txt"),
        (outside.to_str().unwrap(), "outside"),
        (r"..\..\win.txt", "win.txt"),
        ("..", "file"),
        (".bashrc", "_.bashrc"),
        ("-rf", "_-rf"),
        ("nul.txt", "_nul.txt"),
        ("a\0b\n:c", "a_b__c"),
        ("mine.txt", "mine-2.txt"),
        ("mine.txt", "mine-3.txt"),
        (&long, &format!("{}.txt", "é".repeat(100))),
    ];
    let parts = Value::from_iter(cases.iter().map(|(name, _)| json!({"raw": "aGk=", "filename": name})));
    let agent = Stub::answering(task("completed", parts)).await;
    let saved = agent.call(&["task", "download", "t1", "--dir", folder.to_str().unwrap()]).await.exits(0).json();

    let expected =
        cases.iter().map(|(_, name)| (name.to_string(), "hi".into())).chain([("mine.txt".into(), "mine".into())]);
    assert_eq!(contents(&folder), expected.collect());
    assert_eq!((saved.as_array().unwrap().len(), contents(root.path()).len()), (cases.len(), 1));
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_in_the_folder_is_not_followed() {
    let root = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(root.path().join("target"), root.path().join("a")).unwrap();
    let agent = Stub::answering(task("completed", json!([{"raw": "aGk=", "filename": "a"}]))).await;
    agent.call(&["send", "hi", "--save", root.path().to_str().unwrap()]).await.exits(0);
    assert_eq!(contents(root.path()).into_keys().collect::<Vec<_>>(), ["a", "a-2"]);
}

#[tokio::test]
async fn linked_files_are_fetched_and_a_dead_link_does_not_cost_the_others() {
    let agent = Stub::agent(|seen| match seen.uri.path() {
        "/files/report.csv" => "a,b".into_response(),
        "/rpc" => result(&task(
            "completed",
            json!([{"url": "/gone"}, {"url": "/files/report.csv"}, {"raw": "aGk=", "mediaType": "image/png"}]),
        )),
        _ => StatusCode::NOT_FOUND.into_response(),
    })
    .await;
    let folder = tempfile::tempdir().unwrap();
    agent.call(&["send", "hi", "--save", folder.path().to_str().unwrap()]).await.exits(1).says("cannot download gone");
    assert_eq!(contents(folder.path()), [("report.csv".into(), "a,b".into()), ("file.png".into(), "hi".into())].into());
    agent
        .call(&["send", "hi", "-o", "text"])
        .await
        .exits(0)
        .says("file: file.png (2 bytes)")
        .says("a2ax task download");
}

#[tokio::test]
async fn data_and_card_files_read_the_same_when_saved_on_windows() {
    let (folder, agent) = (tempfile::tempdir().unwrap(), Stub::answering(done("x")).await);
    let path = folder.path().join("saved.json");
    let (name, data) = (path.to_str().unwrap(), format!("@{}", path.display()));
    fs::write(&path, "\u{feff}{\r\n  \"name\": \"Ünï\",\r\n  \"url\": \"https://a.test\"\r\n}\r\n").unwrap();
    agent.call(&["send", "--data", &data]).await.exits(0);
    assert!(agent.seen()[1].body.contains(r#"[{"data":{"name":"Ünï","url":"https://a.test"}}]"#));
    assert_eq!(a2ax(&["card", "-u", name]).await.exits(0).json()["supportedInterfaces"][0]["protocolVersion"], "0.3");

    fs::write(&path, b"\xff\xfe{\0}\0").unwrap();
    agent.call(&["send", "--data", &data]).await.exits(2).says("not UTF-8");
    a2ax(&["card", "-u", name]).await.exits(4).says("not UTF-8");
    a2ax(&["card", "-u", "missing.json"]).await.exits(4).says("cannot read missing.json");
}

#[tokio::test]
async fn a_file_past_the_limit_is_refused_before_anything_is_sent() {
    let (file, agent) = (tempfile::NamedTempFile::new().unwrap(), Stub::answering(done("x")).await);
    file.as_file().set_len(33 << 20).unwrap();
    agent.call(&["send", "--file", file.path().to_str().unwrap()]).await.exits(1).says("limit of 32 MiB");
    assert!(agent.seen().is_empty());
}

#[tokio::test]
async fn files_are_saved_although_nobody_reads_the_output() {
    let parts = json!([{"text": "x".repeat(200_000)}, {"raw": "aGk=", "filename": "a"}]);
    let agent = Stub::answering(task("completed", parts)).await;
    for verb in ["send", "stream"] {
        let folder = tempfile::tempdir().unwrap();
        let mut command = crate::support::command(crate::support::BINARY);
        let mut child = command.args([verb, "-u", &agent.url, "hi", "--save"]).arg(folder.path()).spawn().unwrap();
        drop(child.stdout.take());
        crate::support::finish(child).await.exits(0);
        assert_eq!(contents(folder.path()), [("a".into(), "hi".into())].into());
    }
}
