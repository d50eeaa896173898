//! `[notifications]` in a hub's file, with the real binary.

use std::fs;

use rustix::process::{Signal, kill_process};
use tempfile::tempdir;

use crate::support::{
    Ran,
    notified::{Receiver, hub, pause},
    run,
    served::{Served, at_home},
};

#[tokio::test]
async fn a_post_survives_an_outage_and_a_kill_and_what_was_posted_is_not_repeated() {
    let folder = tempdir().unwrap();
    let home = folder.path();
    let store = format!("sqlite:{}", home.join("hub.db").display());
    let agent = Served::start(home, &["mock"]).await;
    let mut slack = Receiver::start().await;
    fs::write(home.join("webhook.url"), &slack.url).unwrap();
    let mut first = hub(home, &agent, &store).await;
    let posted = pause(&first).await;
    assert_eq!(slack.taken().await, posted);

    slack.go_down();
    let refused = pause(&first).await;
    // By the second try, the first has been logged.
    assert_eq!(slack.refused().await, refused);
    assert_eq!(slack.refused().await, refused);
    let untried = pause(&first).await;
    first.kill().await;
    slack.recover();
    let second = hub(home, &agent, &store).await;

    let mut owed = [slack.taken().await, slack.taken().await];
    owed.sort();
    assert_eq!(owed, [refused, untried]);
    let last = pause(&second).await;
    assert_eq!(slack.taken().await, last);

    let log = first.greeting + &first.log.await.unwrap();
    assert!(log.contains("cannot post an approval") && log.contains("503") && !log.contains("hush"), "{log}");
    for name in ["hub.db", "hub.db-wal"] {
        assert!(!String::from_utf8_lossy(&fs::read(home.join(name)).unwrap()).contains("/services/hush"), "{name}");
    }
}

#[tokio::test]
async fn sighup_sends_what_is_owed_to_the_new_url() {
    let home = tempdir().unwrap();
    let agent = Served::start(home.path(), &["mock"]).await;
    let mut revoked = Receiver::start().await;
    let mut slack = Receiver::start().await;
    revoked.go_down();
    fs::write(home.path().join("webhook.url"), &revoked.url).unwrap();
    let hub = hub(home.path(), &agent, "memory").await;
    let task = pause(&hub).await;
    assert_eq!(revoked.refused().await, task);

    fs::write(home.path().join("webhook.url"), format!("{}\r\n", slack.url)).unwrap();
    kill_process(hub.pid(), Signal::HUP).unwrap();

    assert_eq!(slack.taken().await, task);
}

async fn check(file: &str, webhook: &str) -> Ran {
    let home = tempdir().unwrap();
    fs::write(home.path().join("a2ax.toml"), format!("agents.a.command = ['cat']\n{file}")).unwrap();
    let mut check = at_home(home.path(), &["serve", "--check", "--config", "a2ax.toml"]);
    let ran = run(check.current_dir(home.path()).env("SLACK_WEBHOOK", webhook), b"").await;
    assert!(!ran.stderr.contains("hush"), "{ran:#?}");
    ran
}

#[tokio::test]
async fn the_manuals_file_is_right_and_mistakes_do_not_quote_the_url() {
    let url = "https://hooks.example/hush";
    let page = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/notifications.md")).unwrap();
    let example = page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    check(example, url).await.exits(0);

    check(example, "hooks.example/hush").await.exits(2).says("the webhook must be a whole URL");
    let literal = example.replace(r#"{ env = "SLACK_WEBHOOK" }"#, &format!("{url:?}"));
    check(&literal, url).await.exits(2).says("a secret must be");
    let alone = "notifications.webhook = { env = 'SLACK_WEBHOOK' }";
    check(alone, url).await.exits(2).says("a2ax.toml:2: a post links to the dashboard: set server.public_url");
    let wrong = format!("{alone}\nnotifications.dashboard_url = 'hub.example'");
    check(&wrong, url).await.exits(2).says("a2ax.toml:3: the dashboard's address must be");
}
