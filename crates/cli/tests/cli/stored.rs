//! What a released version stored opens whole. Postgres is in the end-to-end suite.

use a2ax::Fleet;
use a2ax_client::watch::Position;
use a2ax_proto::Task;
use serde_json::{Value, from_str, to_value};

use crate::{
    stub::{Stub, done},
    support::{
        run,
        served::at_home,
        stored::{RELEASES, Stored, holds},
    },
};

#[tokio::test]
async fn a_hubs_sqlite_file_opens_whole_and_its_paused_task_can_be_answered() {
    for stored in RELEASES.map(Stored::by) {
        let folder = tempfile::tempdir().unwrap();
        stored.hub_goes_on(&format!("sqlite:{}", stored.copy("hub.db", folder.path()).display())).await;
    }
}

#[tokio::test]
async fn the_registry_the_settings_and_the_remembered_tasks_open_whole() {
    for stored in RELEASES.map(Stored::by) {
        let home = tempfile::tempdir().unwrap();
        stored.copy_folder("home", home.path());
        stored.shows_as_before("home.json", home.path(), &[]).await;
    }
}

#[tokio::test]
async fn a_saved_cache_and_a_watchs_position_still_mean_the_same() {
    for stored in RELEASES.map(Stored::by) {
        let (fleet, saved) = (Fleet::builder().build().unwrap(), stored.text("cache.json"));
        fleet.cache().hydrate(from_str(&saved).unwrap());
        let now = to_value(fleet.cache().dehydrate()).unwrap();
        let entries = from_str::<Value>(&saved).unwrap()["entries"].take();
        for mut then in entries.as_array().unwrap().clone() {
            then.as_object_mut().unwrap().remove("confirmedAt");
            assert!(now["entries"].as_array().unwrap().iter().any(|now| holds(now, &then)), "{then} is not in {now}");
        }

        let task: Task = serde_json::from_value(entries[0]["task"].clone()).unwrap();
        let position = Position::of(&task);
        assert_eq!(
            from_str::<Position>(&stored.text("position.json")).unwrap(),
            position,
            "{}",
            to_value(&position).unwrap()
        );
    }
}

#[tokio::test]
async fn an_agent_that_was_sent_credentials_still_gets_those_in_the_environment() {
    for stored in RELEASES.map(Stored::by) {
        let (home, agent) = (tempfile::tempdir().unwrap(), Stub::answering(done("hi")).await);
        run(&mut at_home(home.path(), &["send", "-u", &agent.url, "hi"]), b"").await.exits(0);
        let trusted = stored.text("trusted.txt").replace("http://127.0.0.1:9999", &agent.url);
        std::fs::write(home.path().join("trusted.txt"), trusted).unwrap();
        run(at_home(home.path(), &["task", "get", "last"]).env("A2AX_BEARER", "secret"), b"").await.exits(0);
        assert!(agent.seen().last().unwrap().headers.contains_key("authorization"));
    }
}

#[test]
fn a_registry_is_written_back_as_its_release_wrote_it() {
    for stored in RELEASES.map(Stored::by) {
        let text = stored.text("home/agents.json");
        let registry: a2ax_config::Registry = from_str(&text).unwrap();
        assert_eq!(to_value(registry).unwrap(), from_str::<Value>(&text).unwrap());
    }
}
