use super::cluster::Cluster;
use crate::support::stored::{RELEASES, Stored};

#[tokio::test]
async fn a_released_versions_database_opens_whole_and_its_paused_task_can_be_answered() {
    for stored in RELEASES.map(Stored::by) {
        let cluster = Cluster::start().await;
        cluster.run(&stored.text("hub.sql")).await;
        stored.hub_goes_on(&cluster.url()).await;
    }
}
