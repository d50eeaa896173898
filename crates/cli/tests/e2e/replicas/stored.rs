use super::cluster::Cluster;
use crate::support::{
    a2ax,
    stored::{RELEASES, Stored},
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
