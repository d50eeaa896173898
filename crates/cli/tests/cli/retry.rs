//! Doing a task again: `a2ax task retry`, and a program's attempts.

use a2ax_client::Outcome;
use serde_json::json;

use crate::support::{a2ax, home, served::Served};

#[tokio::test]
async fn a_failed_task_s_message_begins_a_new_task_and_a_completed_one_s_does_not() {
    let script = r#"[ -e "$0" ] && exec cat; : > "$0"; exit 1"#;
    let tried = home().join("tried");
    let serve = ["serve", "--store=memory", "--no-auth", "--", "sh", "-c", script, tried.to_str().unwrap()];
    let agent = Served::start(&home(), &serve).await;
    let failed = a2ax(&["send", "-u", &agent.url, "hello"]).await.exits(6).json();

    let retried = a2ax(&["task", "retry", "last"]).await.exits(0).json();

    assert_ne!(retried["id"], failed["id"]);
    assert_eq!(retried["contextId"], failed["contextId"]);
    assert_eq!(a2ax(&["task", "get", "last", "-o", "text"]).await.exits(0).stdout, "hello\n");
    a2ax(&["task", "retry", "last"]).await.exits(1).says("the task is completed");
}

#[tokio::test]
async fn a_program_that_was_killed_with_its_server_goes_on_from_its_saved_state() {
    let script = r#"read -r line; case "$line" in
        *'"state":null'*) printf '%s\n' '{"text": "one ", "state": 1}' '{"text": "lost"}'; sleep 1000;;
        *'"state":1,"attempt":2'*) echo '{"text": "two"}';;
    esac"#;
    let file = home().join("a2ax.toml");
    let table = format!("[agents.a]\ncommand = {}\njson_lines = true\nattempts = 2", json!(["sh", "-c", script]));
    std::fs::write(&file, table).unwrap();
    let by_flag = ["--json-lines", "--attempts", "2", "--", "sh", "-c", script];
    for (name, flags) in [("flag", &by_flag[..]), ("key", &["--config", file.to_str().unwrap()])] {
        let store = format!("--store=sqlite:{}", home().join(name).display());
        let serve = [&["serve", "--no-auth", &store], flags].concat();
        let mut before = Served::start(&home(), &serve).await;
        let mut watch = before.client().watch("go");
        let mut seen = None;
        while seen.as_ref().is_none_or(|seen: &Outcome| seen.answer() != "one lost") {
            Outcome::fold(&mut seen, watch.next().await.unwrap().unwrap());
        }
        before.kill().await;

        let after = Served::start(&home(), &serve).await;

        let id = seen.unwrap().task().unwrap().id.clone();
        after.call(&home(), &["task", "get", "--wait", "-o", "text", &id]).await.exits(0).prints("one two\n");
    }
}
