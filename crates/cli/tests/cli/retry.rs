//! `a2ax task retry`.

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
