//! What a released version stored opens whole. Postgres is in the end-to-end suite.

use a2ax::Fleet;
use a2ax_client::watch::Position;
use a2ax_proto::Task;
use axum::response::IntoResponse;
use serde_json::{Value, from_str, json, to_value};

use crate::{
    stub::{Stub, done, result, with_card},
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

        let entry = entries.as_array().unwrap().iter().find(|entry| entry["task"].is_object()).unwrap();
        let task: Task = serde_json::from_value(entry["task"].clone()).unwrap();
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

#[tokio::test]
async fn a_grant_is_renewed_and_sent_with_the_session_of_its_task() {
    for stored in Stored::since("0.2.0") {
        let home = tempfile::tempdir().unwrap();
        stored.copy_folder("home", home.path());
        // As the proxy, it stands in for the agent and the issuer at their stored address.
        let proxy = Stub::raw(|seen| match seen.uri.path() {
            "/token" => json!({"access_token": "renewed"}).to_string().into_response(),
            _ => with_card(seen, |_| result(&json!({"id": "task-adk", "status": {"state": "completed"}}))),
        })
        .await;
        let mut get = at_home(home.path(), &["task", "get", "-a", "hosted", "task-adk"]);
        run(get.env("http_proxy", &proxy.url), b"").await.exits(0);

        let seen = proxy.seen();
        let renewal = seen.iter().find(|seen| seen.uri.path() == "/token").unwrap();
        for field in ["refresh_token=sample-refresh", "client_id=sample-client", "client_secret=sample-secret"] {
            assert!(renewal.body.split('&').any(|sent| sent == field), "no {field} in {}", renewal.body);
        }
        let headers = &seen.last().unwrap().headers;
        assert_eq!(headers["authorization"], "Bearer renewed");
        assert_eq!(headers["x-agentrun-session-id"], "sample-session");
    }
}

/// The stored hub's agent is a shell script.
#[cfg(unix)]
mod work {
    use std::path::Path;

    use a2ax::{MemoryLedger, ledger::SavedLedger};
    use a2ax_client::{Client, Credentials};
    use a2ax_proto::approval::Decision;

    use super::*;
    use crate::support::stored_work::{StoredWork, given_to};

    /// The hub was killed, so its queue is only in the write-ahead log, which must be known for this file's own.
    async fn crashed_hub(stored: &Stored, folder: &Path) -> StoredWork {
        stored.copy("work.db-wal", folder);
        StoredWork::start(stored, &format!("sqlite:{}", stored.copy("work.db", folder).display())).await
    }

    #[tokio::test]
    async fn a_crashed_hub_goes_on_with_its_queue_its_conversations_and_its_chats() {
        for stored in Stored::since("0.2.0") {
            let folder = tempfile::tempdir().unwrap();
            crashed_hub(&stored, folder.path()).await.goes_on("work-sqlite.json").await;
        }
    }

    #[tokio::test]
    async fn a_tool_call_in_the_ledger_can_be_approved() {
        for stored in Stored::since("0.2.0") {
            let home = tempfile::tempdir().unwrap();
            let home = home.path();
            stored.copy_folder("home", home);
            let work = crashed_hub(&stored, home).await;
            let open = run(&mut at_home(home, &["approvals", "list", "--offline"]), b"").await.exits(0).json();
            let approval = open.as_array().unwrap().iter().find(|approval| approval["agent"] == "programs").unwrap();

            // The ledger knows its agent by an address, at which the hub can be reached as the proxy.
            let mut approve = at_home(home, &["approvals", "approve", approval["id"].as_str().unwrap()]);
            run(approve.env("http_proxy", work.hub.root()), b"").await.exits(0);
            let [task] = work.completed_in("terminal").await.try_into().unwrap();
            assert_eq!(given_to(&task)["input"]["decision"]["kind"], "approved");
        }
    }

    #[tokio::test]
    async fn what_a_page_kept_opens_whole_and_its_tool_call_can_be_approved() {
        for stored in Stored::since("0.2.0") {
            let kept = stored.text("page-ledger.json");
            let ledger = MemoryLedger::from(from_str::<SavedLedger>(&kept).unwrap());
            let now = to_value(ledger.dehydrate(usize::MAX)).unwrap();
            assert!(holds(&now, &from_str(&kept).unwrap()), "{kept} is now {now}");

            let folder = tempfile::tempdir().unwrap();
            let work = crashed_hub(&stored, folder.path()).await;
            let helper = Client::builder(&work.hub.url).credentials(Credentials::new().bearer("a"));
            let fleet = Fleet::builder().client("helper", helper).ledger(ledger).build().unwrap();
            let [approval] = fleet.approvals().list().await.unwrap().try_into().unwrap();
            let handle = fleet.approvals().decide(&approval.id, "ana", Decision::approve()).await.unwrap();
            assert_eq!(given_to(&handle.result().await.unwrap())["input"]["decision"]["kind"], "approved");
        }
    }
}
