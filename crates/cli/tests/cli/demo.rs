//! `a2ax demo`. The browser tour covers its agents and its dashboard.

use crate::support::{
    run,
    served::{Served, at_home},
};

#[tokio::test]
async fn the_first_tasks_are_sent_once_and_finish_after_a_kill() {
    let home = tempfile::tempdir().unwrap();
    let store = format!("sqlite:{}", home.path().join("demo.db").display());
    Served::start(home.path(), &["demo", "--store", &store]).await.kill().await;
    let demo = Served::start(home.path(), &["demo", "--store", &store]).await;

    let listed = demo.call(home.path(), &["task", "list"]).await;
    let listed: serde_json::Value = serde_json::from_str(&listed.stdout).unwrap();
    assert_eq!(listed["totalSize"], 2);
    let is_briefing = |task: &&serde_json::Value| task["history"][0].to_string().contains("bad network");
    let briefing = listed["tasks"].as_array().unwrap().iter().find(is_briefing).unwrap()["id"].as_str().unwrap();
    let answer = demo.call(home.path(), &["task", "get", briefing, "--wait", "-o", "text"]).await;
    assert_eq!(answer.stdout.trim_end(), include_str!("../../../demo/src/briefing.md").trim_end());
}

#[tokio::test]
async fn it_refuses_what_would_leave_it_unusable() {
    let home = tempfile::tempdir().unwrap();
    for (flag, cause) in [("--no-auth", "needs signing in"), ("--upstream=runner=127.0.0.1:1", "is named runner")] {
        let ran = run(&mut at_home(home.path(), &["demo", flag]), b"").await;
        assert!(ran.stderr.contains(cause), "{}", ran.stderr);
    }
}
