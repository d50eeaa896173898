//! A fleet's cache, with the keys of `cache.ts`.

use std::{collections::HashSet, convert::Infallible};

use a2ax_fleet::cache::{self, Info, Key, Snapshot, Tag, Value};
use a2ax_proto::{Task, TaskStatus};
use futures_util::{FutureExt, StreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use wasm_bindgen::prelude::*;

use crate::{
    call::{Stream, json, parse},
    failure::Failure,
    fleet::Fleet,
};

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct KeyView {
    kind: String,
    agent: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    task_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    artifact_id: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct InfoView {
    key: KeyView,
    revision: u64,
    age_ms: u64,
    stale: bool,
    bytes: usize,
    evicted: bool,
}

pub fn snapshot_json(snapshot: &Snapshot) -> String {
    format!(r#"{{"task":{},"missing":{}}}"#, json(&snapshot.task), json(&snapshot.missing))
}

/// A task without its artifacts, if the cache has it.
pub fn cached_task(fleet: &a2ax_fleet::Fleet, agent: &str, task_id: &str) -> Option<Task> {
    match fleet.cache().get(&Key::task(agent, task_id))? {
        Value::Task(snapshot) => Some(snapshot.task),
        _ => None,
    }
}

impl KeyView {
    fn into_key(self) -> Result<Key, Failure> {
        match (self.kind.as_str(), self.task_id, self.artifact_id) {
            ("card", ..) => Ok(Key::Card(self.agent)),
            ("task", Some(task_id), _) => Ok(Key::Task(self.agent, task_id)),
            ("artifact", Some(task_id), Some(id)) => Ok(Key::Artifact(self.agent, task_id, id)),
            _ => {
                Err(Failure::setting("a key is a card, a task with its taskId, or an artifact with its artifactId too"))
            }
        }
    }
}

impl From<Info> for InfoView {
    fn from(info: Info) -> Self {
        let agent = info.key.agent().to_owned();
        let (kind, task_id, artifact_id) = match info.key {
            Key::Task(_, task_id) => ("task", Some(task_id), None),
            Key::Artifact(_, task_id, id) => ("artifact", Some(task_id), Some(id)),
            _ => ("card", None, None),
        };
        Self {
            key: KeyView { kind: kind.into(), agent, task_id, artifact_id },
            revision: info.revision,
            age_ms: info.age.as_millis().try_into().unwrap_or(u64::MAX),
            stale: info.stale,
            bytes: info.bytes,
            evicted: info.evicted,
        }
    }
}

fn read_key(text: &str) -> Result<Key, Failure> {
    parse::<KeyView>("the key", text)?.into_key()
}

/// A change to how a task is shown.
#[wasm_bindgen]
pub struct Patch(Option<cache::Patch>);

#[wasm_bindgen]
impl Patch {
    pub fn rollback(&mut self) {
        if let Some(patch) = self.0.take() {
            patch.rollback();
        }
    }
}

#[wasm_bindgen]
impl Fleet {
    #[wasm_bindgen(js_name = cacheEntries)]
    pub fn cache_entries(&self) -> String {
        json(&Vec::from_iter(self.fleet.cache().entries().into_iter().map(InfoView::from)))
    }

    #[wasm_bindgen(js_name = cacheBytes)]
    pub fn cache_bytes(&self) -> usize {
        self.fleet.cache().bytes()
    }

    #[wasm_bindgen(js_name = cacheGet)]
    pub fn cache_get(&self, key: &str) -> Result<String, Failure> {
        Ok(match self.fleet.cache().get(&read_key(key)?) {
            Some(Value::Card(card)) => json(&*card),
            Some(Value::Task(snapshot)) => snapshot_json(&snapshot),
            Some(Value::Artifact(artifact)) => json(&artifact),
            _ => json(&()),
        })
    }

    #[wasm_bindgen(js_name = cacheChanges)]
    pub fn cache_changes(&self, key: &str) -> Result<Stream, Failure> {
        Ok(Stream::of(self.fleet.cache().subscribe(read_key(key)?).map(|info| info.map(InfoView::from))))
    }

    pub fn invalidate(&self, key: &str) -> Result<(), Failure> {
        let key: KeyView = parse("the key", key)?;
        let tag = if key.kind == "agent" { Tag::Agent(key.agent) } else { key.into_key()?.into() };
        self.fleet.cache().invalidate(tag);
        Ok(())
    }

    pub fn clear(&self, keys: &str) -> Result<(), Failure> {
        let keys: Vec<KeyView> = parse("the keys", keys)?;
        let keys: HashSet<_> = keys.into_iter().map(KeyView::into_key).collect::<Result<_, _>>()?;
        self.fleet.cache().clear_where(|info| keys.contains(&info.key));
        Ok(())
    }

    pub fn patch(&self, key: &str, status: &str) -> Result<Patch, Failure> {
        let status: TaskStatus = parse("the status", status)?;
        Ok(Patch(self.fleet.cache().patch(&read_key(key)?, move |task| task.status = status.clone())))
    }

    pub fn dehydrate(&self) -> String {
        json(&self.fleet.cache().dehydrate())
    }

    pub fn hydrate(&self, saved: &str) -> Result<(), Failure> {
        self.fleet.cache().hydrate(parse("the saved cache", saved)?);
        Ok(())
    }

    /// What `dehydrate` gives, after each run of changes.
    pub fn saves(&self) -> Stream {
        let (sender, mut saves) = mpsc::unbounded_channel();
        let persisting = self.fleet.cache().clone().persist(move |saved| {
            let _ = sender.send(json(&saved));
            async { Ok::<_, Infallible>(()) }
        });
        // It gives no items itself, and runs for as long as the stream is read.
        let persisting = persisting.into_stream().filter_map(async |_| None);
        Stream::of(stream::select(persisting, stream::poll_fn(move |context| saves.poll_recv(context))))
    }
}
