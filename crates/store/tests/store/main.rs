//! One suite for every store, and what is particular to each.
#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod bounds;
mod figures;
mod history;
mod memory;
#[cfg(feature = "e2e")]
mod postgres;
mod pushing;
mod queue;
mod retention;
mod search;
mod sqlite;
mod suite;

use std::sync::Arc;

use a2ax_proto::{Artifact, ArtifactUpdate, Message, Part, StatusUpdate, TaskState, TaskStatus, Timestamp};
use a2ax_store::{
    Append, Appended, Entry, Expect, Input, Lease, Leases, PushQueue, Retention, Scope, Seq, Store, TaskIndex, TaskKey,
    TaskLog,
};

fn alice() -> Scope {
    Scope::new("agent", "", "alice")
}

fn input(text: &str) -> Entry {
    Entry::Input(Arc::new(Input { message: Message::user(text), ..Input::default() }))
}

fn second(number: i64) -> Timestamp {
    Timestamp::from_second(number).unwrap()
}

fn status_at(state: TaskState, time: i64) -> Entry {
    let status = TaskStatus { timestamp: Some(second(time)), ..state.into() };
    Entry::Status(StatusUpdate { status, ..StatusUpdate::default() })
}

fn status(state: TaskState) -> Entry {
    status_at(state, 1000)
}

fn chunk(text: &str) -> Entry {
    Entry::Artifact(ArtifactUpdate {
        artifact: Artifact::new("out", [Part::text(text)]),
        append: true,
        ..ArtifactUpdate::default()
    })
}

fn opening(task: &TaskKey, context: &str, status: Entry, lease: Lease) -> Append {
    Append::new(task.clone(), Expect::New { context_id: context.into() }, [input("hi"), status], lease)
}

/// A working task of Alice's, two entries long.
async fn start(store: &dyn Store, id: &str) -> TaskKey {
    let task = alice().task(id);
    let appended = store.append(opening(&task, "c", status(TaskState::Working), Lease::Hold)).await.unwrap();
    assert_eq!(appended, committed(2));
    task
}

async fn add(store: &dyn Store, task: &TaskKey, at: Seq, entries: Vec<Entry>, lease: Lease) -> Appended {
    store.append(Append::new(task.clone(), Expect::At(at), entries, lease)).await.unwrap()
}

fn committed(seq: Seq) -> Appended {
    Appended::Committed { seq, has_webhooks: false }
}
