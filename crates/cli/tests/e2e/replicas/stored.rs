use super::cluster::Cluster;
use crate::support::{
    a2ax,
    stored::{RELEASES, Stored},
    stored_work::StoredWork,
};

#[tokio::test]
async fn a_released_versions_database_opens_whole_and_its_paused_task_can_be_answered() {
    for stored in RELEASES.map(Stored::by) {
        let cluster = Cluster::start().await;
        cluster.run(&stored.text("hub.sql")).await;
        let version = cluster.number("SELECT max(version) FROM a2ax.a2ax_migrations").await;
        let folder = tempfile::tempdir().unwrap();
        let backup = stored.copy("hub.db", folder.path());
        a2ax(&["store", "restore", backup.to_str().unwrap(), &cluster.url()]).await.exits(1).says("not empty");
        assert_eq!(cluster.number("SELECT max(version) FROM a2ax.a2ax_migrations").await, version, "it was migrated");
        stored.hub_goes_on(&cluster.url()).await;
    }
}

#[tokio::test]
async fn a_stopped_hub_goes_on_with_its_queue_its_conversations_and_its_chats() {
    for stored in Stored::since("0.2.0") {
        let cluster = Cluster::start().await;
        cluster.run(&stored.text("work.sql")).await;
        StoredWork::start(&stored, &cluster.url()).await.goes_on("work-postgres.json").await;
    }
}
