//! Hubs on one real Postgres, which share the posts of their approvals.

use std::fs;

use crate::{
    replicas::cluster::Cluster,
    support::{
        notified::{Receiver, hub, pause},
        served::Served,
    },
};

#[tokio::test]
async fn replicas_post_each_approval_once_and_take_over_what_a_killed_one_owed() {
    let cluster = Cluster::start().await;
    let home = tempfile::tempdir().unwrap();
    let agent = Served::start(home.path(), &["mock"]).await;
    let mut slack = Receiver::start().await;
    fs::write(home.path().join("webhook.url"), &slack.url).unwrap();
    let mut first = hub(home.path(), &agent, &cluster.url()).await;
    let second = hub(home.path(), &agent, &cluster.url()).await;

    let mut paused = Vec::new();
    let mut posted = Vec::new();
    for replica in [&first, &second].repeat(10) {
        paused.push(pause(replica).await);
    }
    for _ in &paused {
        posted.push(slack.taken().await);
    }
    paused.sort();
    posted.sort();
    assert_eq!(posted, paused);

    slack.go_down();
    let owed = pause(&first).await;
    assert_eq!(slack.refused().await, owed);
    first.kill().await;
    slack.recover();
    assert_eq!(slack.taken().await, owed);
    let last = pause(&second).await;
    assert_eq!(slack.taken().await, last);
}
