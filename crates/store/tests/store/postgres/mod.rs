//! What is particular to Postgres. Each test starts a real one.

pub mod cluster;
mod connecting;
mod copying;
mod like_psql;
mod lossy;
mod outages;
mod plans;
mod queueing;
mod races;
mod replicas;
mod restoring;
mod searching;

use std::time::Duration;

use a2ax_proto::{PushConfig, TaskState::*, Version};
use a2ax_store::{
    Cursor, Dedupe, DeliveryProgress, Error, IdempotencyKey, Postgres, Query, Webhook, postgres::Address,
};
use cluster::Cluster;
use futures_util::future::join_all;

use super::*;

async fn replica(url: &str) -> Arc<Postgres> {
    Arc::new(Postgres::connect(url).await.unwrap())
}

fn webhook() -> Webhook {
    Webhook { config: PushConfig { id: Some("w".into()), ..PushConfig::new("u") }, version: Version::V1_0 }
}

fn remembered(digest: u8, append: Append) -> Append {
    Append { dedupe: Some(Dedupe::Remember(IdempotencyKey { digest: [digest; 16], since: second(0) })), ..append }
}

/// The limit only ends a test that has hung.
async fn eventually<T>(mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let poll = async {
        loop {
            match check().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    };
    tokio::time::timeout(Duration::from_secs(120), poll).await.expect("it never happened")
}

#[tokio::test]
async fn retention_leaves_no_counts_of_a_scope_without_tasks() {
    let cluster = cluster::Cluster::start().await;
    let store = replica(&cluster.url()).await;
    let old = start(&*store, "old").await;
    add(&*store, &old, 2, vec![status_at(TaskState::Completed, 10)], Lease::Release).await;
    store.purge(Some(second(20)), second(0)).await.unwrap();
    assert_eq!(cluster.number("SELECT count(*) FROM a2ax.counts").await, 0);
}
