//! Several servers on one real Postgres, and hubs under faults.

#[path = "../../../../store/tests/store/postgres/cluster.rs"]
pub mod cluster;
mod faults;
mod feed;
mod history;
mod hubs;
mod link;
mod load;
#[path = "../../../../store/tests/store/postgres/lossy.rs"]
mod lossy;
mod observed;
mod outage;
mod queueing;
mod races;
mod rollout;
mod sharing;
mod small_disk;
mod stage;
mod stored;

use std::time::Duration;

use crate::support::HUNG;

async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let poll = async {
        loop {
            match check().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    };
    tokio::time::timeout(HUNG, poll).await.unwrap_or_else(|_| panic!("waited in vain for {what}"))
}
