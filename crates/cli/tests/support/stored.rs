//! What released versions stored, in `tests/stored`. Those files never change: a new format gets a new folder.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{
    run,
    served::{Served, at_home},
};

pub const RELEASES: [&str; 2] = ["0.1.0", "0.2.0"];

#[derive(Clone)]
pub struct Stored(PathBuf);

impl Stored {
    pub fn by(release: &str) -> Self {
        Self(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(release))
    }

    /// This release and the later ones, for a format that it brought.
    pub fn since(release: &str) -> impl Iterator<Item = Self> + use<> {
        let first = RELEASES.iter().position(|one| *one == release).unwrap();
        RELEASES.into_iter().skip(first).map(Self::by)
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.0.join(name)).unwrap()
    }

    pub fn copy(&self, name: &str, to: &Path) -> PathBuf {
        let copy = to.join(Path::new(name).file_name().unwrap());
        fs::write(&copy, fs::read(self.0.join(name)).unwrap()).unwrap();
        copy
    }

    pub fn copy_folder(&self, name: &str, to: &Path) {
        fs::create_dir_all(to).unwrap();
        for entry in fs::read_dir(self.0.join(name)).unwrap() {
            let entry = entry.unwrap();
            let inner = format!("{name}/{}", entry.file_name().to_str().unwrap());
            if entry.path().is_dir() {
                self.copy_folder(&inner, &to.join(entry.file_name()));
            } else {
                self.copy(&inner, to);
            }
        }
    }

    /// Runs each command in the file, which must print all that it did in that release.
    pub async fn shows_as_before(&self, name: &str, home: &Path, more: &[&str]) {
        let before: serde_json::Map<_, _> = serde_json::from_str(&self.text(name)).unwrap();
        assert!(!before.is_empty());
        for (command, then) in before {
            let now = run(at_home(home, &Vec::from_iter(command.split(' '))).args(more), b"").await.exits(0).json();
            assert!(holds(&now, &then), "{command} showed\n{then}\nand now shows\n{now}");
        }
    }

    /// Starts a hub on this store, in front of the agent that it was in front of.
    pub async fn hub_goes_on(&self, store: &str) {
        let home = tempfile::tempdir().unwrap();
        let home = home.path();
        let agent_store = format!("sqlite:{}", self.copy("agent.db", home).display());
        let agent = Served::start(home, &["mock", "--store", &agent_store]).await;
        let flags = format!("serve --upstream mock={} --token ana=a --token bo=b --operator bo --store", agent.url);
        let hub = Served::start(home, &Vec::from_iter(flags.split(' ').chain([store]))).await;
        self.shows_as_before("hub.json", home, &["-u", hub.root()]).await;
        // Its ten tasks and its direct reply are indexed in the background.
        hub.until_found(home, &["--bearer", "b"], 11).await;
        for (text, hits) in [("GRUSSE 世界", 1), ("directly", 1), ("next", 3)] {
            hub.until_found(home, &["--bearer", "b", text], hits).await;
        }

        let paused = hub.call(home, &["task", "list", "--bearer", "a", "--status", "input-required"]).await.json();
        let id = paused["tasks"][0]["id"].as_str().unwrap();
        hub.call(home, &["task", "reply", "--bearer", "a", "-o", "text", id, "onward"]).await.prints("got onward\n");

        // Each of the release's conversations goes on at the agent, first by its tasks and then by its new record.
        let conversations = async |server: &Served| {
            let listed = server.call(home, &["task", "list", "--bearer", "a"]).await.exits(0).json();
            let tasks = listed["tasks"].as_array().unwrap().iter();
            BTreeSet::from_iter(tasks.map(|task| task["contextId"].as_str().unwrap().to_owned()))
        };
        let before = conversations(&agent).await;
        for context in conversations(&hub).await {
            for _ in 0..2 {
                hub.call(home, &["send", "--bearer", "a", "--context-id", &context, "again"]).await.exits(0);
            }
        }
        assert_eq!(conversations(&agent).await, before);
    }
}

/// A later release may add fields.
pub fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(_), Value::Object(then)) => then.iter().all(|(key, then)| holds(&now[key], then)),
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds(now, then))
        }
        _ => now == then,
    }
}
