//! A page's feed on one replica, while the work happens on another.

use a2ax_proto::Part;
use serde_json::{Value, json};

use super::{
    cluster::Cluster,
    hubs::{CALLER_TOKEN, Door, FORWARDED, Surroundings},
};
use crate::support::{HUNG, served::Served};

struct Feed(reqwest::Response, String);

impl Feed {
    async fn open(hub: &Served, topic: Value) -> Self {
        let request = reqwest::Client::new().post(format!("{}/api/feed", hub.root())).bearer_auth(CALLER_TOKEN);
        Self(request.body(json!({ "topics": [topic] }).to_string()).send().await.unwrap(), String::new())
    }

    /// Reads on until this text has come, and gives all so far.
    async fn until(&mut self, text: &str) -> &str {
        let read = async {
            while !self.1.contains(text) {
                self.1 += &String::from_utf8_lossy(&self.0.chunk().await.unwrap().unwrap());
            }
        };
        tokio::time::timeout(HUNG, read).await.unwrap();
        &self.1
    }
}

#[tokio::test]
async fn a_feed_follows_what_another_replica_does() {
    let (cluster, around) = (Cluster::start().await, Surroundings::start().await);
    let (working, watching) = (around.hub(&cluster.url()).await, around.hub(&cluster.url()).await);
    let mut board = Feed::open(&watching, json!({ "kind": "board" })).await;
    board.until(r#""tasks":[]"#).await;

    let door = Door::to(&working);
    let id = door.agent(FORWARDED).send("ask key 5").await.unwrap().task().unwrap().id.clone();
    board.until("Go on?").await;
    let mut task = Feed::open(&watching, json!({ "kind": "task", "agent": FORWARDED, "taskId": id })).await;
    task.until(r#""question":"Go on?""#).await;

    let prompt = door.operator.approvals().await.unwrap().remove(0);
    door.operator.approve(&prompt.approval.id, vec![Part::text("yes")]).await.unwrap();
    let events = task.until(r#""set":"TASK_STATE_COMPLETED""#).await;
    assert_eq!([0, 1, 2, 3, 4].map(|line| events.matches(&format!("key {line}\\n")).count()), [1; 5], "{events}");
    board.until("TASK_STATE_COMPLETED").await;
}
