//! Files in a chat, and the conversation so far.

use std::fs;

use serde_json::{Value, json};

use crate::{
    registered::mock,
    stub::*,
    support::{BINARY, Ran, a2ax, command, home, run},
};

async fn chat(flags: &[&str], lines: &str) -> Ran {
    let mut chat = command(BINARY);
    run(chat.arg("chat").args(flags).current_dir(home()).env("HOME", home()), lines.as_bytes()).await
}

/// The parts of each message that the agent got.
fn parts_sent(agent: &Stub) -> Vec<Value> {
    let calls = agent.seen().into_iter().filter(|seen| seen.body.contains("messageId"));
    calls.map(|seen| seen.json()["params"]["message"]["parts"].clone()).collect()
}

fn after<'a>(ran: &'a Ran, text: &str) -> &'a str {
    ran.stdout.split_once(text).unwrap().1
}

#[tokio::test]
async fn attached_files_go_with_the_next_message_and_no_later_one() {
    let agent = Stub::agent(|_| events(&[done("ok")])).await;
    fs::write(home().join("it's mine.txt"), "hi").unwrap();
    let lines = "/file it's mine.txt\r\n/file https://example.com/a.png\nlook\nthanks\n\
                 /file \"it's mine.txt\"\n/file ~/it\\'s\\ mine.txt \n/send\n\
                 /file it's mine.txt\n/detach\n/send /file\n";
    chat(&["-u", &agent.url], lines).await.exits(0).says("it's mine.txt goes with your next message");

    let file = json!({"raw": "aGk=", "filename": "it's mine.txt", "mediaType": "text/plain"});
    let link = json!({"url": "https://example.com/a.png", "filename": "a.png", "mediaType": "image/png"});
    let expected = [
        json!([{"text": "look"}, file, link]),
        json!([{"text": "thanks"}]),
        json!([file, file]),
        json!([{"text": "/file"}]),
    ];
    assert_eq!(parts_sent(&agent), expected);
}

#[tokio::test]
async fn a_script_stops_at_a_file_that_cannot_be_sent() {
    let agent = Stub::agent(|_| events(&[done("ok")])).await;
    fs::write(home().join("half"), vec![0; 600_000]).unwrap();
    let to = ["-u", &agent.url, "--max-body", "1"];
    assert_ne!(chat(&to, "/file missing.txt\nlook\n").await.says("missing.txt").code, 0);
    chat(&to, "/file half\n/file half\nlook\n").await.exits(1).says("past the limit of 1 MiB");
    chat(&to, "/file\nlook\n").await.exits(2).says("names no file");
    chat(&to, "/send\n").await.exits(2).says("nothing to send");
    chat(&to, "/file half\n").await.exits(2).says("were not sent");
    assert_eq!(parts_sent(&agent), Vec::<Value>::new());
}

#[tokio::test]
async fn a_conversation_reads_the_same_in_its_own_chat_and_in_a_later_one() {
    let _served = mock(&["a"]).await;
    fs::write(home().join("a.txt"), "hi").unwrap();
    let expected = "\
you:   chunks 2
agent: 0 1
you:   ask
agent: what next?
you:   blue
       [file: a.txt]
agent: got blue
       [file: a.txt]
";
    for version in ["1.0", "0.3"] {
        let to = ["-a", "a", "--a2a-version", version];
        let first = chat(&to, "elsewhere\n/new\nchunks 2\nask\n/file a.txt\nblue\n/history\n").await.exits(0);
        assert_eq!(after(&first, "got blue\n"), expected);
        let later = chat(&[&to[..], &["--continue"]].concat(), "say hi\n/history\n").await.exits(0);
        assert_eq!(after(&later, "hi\n"), format!("{expected}you:   say hi\nagent: hi\n"));
    }
}

#[tokio::test]
async fn a_conversation_that_began_on_another_machine_is_read_from_the_agent_s_list() {
    let served = mock(&["a"]).await;
    let elsewhere = tempfile::tempdir().unwrap();
    let send = async |text| served.call(elsewhere.path(), &["send", "--context-id", "trip", text]).await;
    send("one\nyou:   two").await.exits(0);
    a2ax(&["send", "-a", "a", "--context-id", "trip", "reject"]).await;
    send("three").await.exits(0);

    let to = ["-a", "a", "--context-id", "trip"];
    let shown = chat(&to, "/history\n").await.exits(0).stdout;
    assert!(
        shown.starts_with("you:   one\n       you:   two\nagent: one\n       you:   two\nyou:   reject\n"),
        "{shown}"
    );
    assert!(shown.ends_with("[rejected]\nyou:   three\nagent: three\n"), "{shown}");
    let entries = chat(&[&to[..], &["-o", "json"]].concat(), "/history\n").await.json();
    assert_eq!(entries[5], json!({"fromAgent": true, "text": "three", "files": [], "state": "TASK_STATE_COMPLETED"}));
}

#[tokio::test]
async fn a_long_conversation_shows_its_newest_tasks() {
    let _served = mock(&["a"]).await;
    chat(&["-a", "a"], &(1..=51).map(|n| format!("{n}\n")).collect::<Vec<_>>().concat()).await.exits(0);
    let later = chat(&["-a", "a", "--continue"], "/history\n").await.exits(0).says("older messages are left out");
    assert!(later.stdout.starts_with("you:   2\n") && later.stdout.ends_with("agent: 51\n"), "{}", later.stdout);
}

#[tokio::test]
async fn a_forgotten_task_leaves_the_start_of_its_message() {
    let gone = json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32001, "message": "gone"}});
    let agent = Stub::agent(move |seen| match seen.json()["method"].as_str() {
        Some("SendStreamingMessage") => events(&[done("ok")]),
        _ => axum::response::IntoResponse::into_response(gone.to_string()),
    })
    .await;
    chat(&["-u", &agent.url], "hello\n").await.exits(0);
    let later = chat(&["-u", &agent.url, "--continue"], "/history\n").await;
    later.exits(0).prints("you:   hello\nagent: [the agent has not kept its reply]\n");
}

#[tokio::test]
async fn the_history_has_no_credential_that_was_typed() {
    let _served = mock(&["a"]).await;
    let ran = chat(&["-a", "a"], "auth\nhunter2\n/history\n").await.exits(0);
    assert!(ran.stdout.contains("[auth-required]\nyou:   [withheld]\n"), "{}", ran.stdout);
    let later = chat(&["-a", "a", "--continue"], "/history\n").await.exits(0);
    assert!(
        later.stdout.starts_with("you:   auth\n") && later.stdout.contains("you:   [withheld]\n"),
        "{}",
        later.stdout
    );
    assert!(!later.stdout.contains("you:   hunter2"), "{}", later.stdout);
}
