//! The tasks that are really written and indexed, and then copied.

use std::sync::Arc;

use a2ax_proto::{Artifact, ArtifactUpdate, Message, Part, StatusUpdate, TaskState, TaskStatus, Timestamp, new_id};
use a2ax_store::{Append, Entry, Expect, Input, Lease, Scope, Store, index_next};
use futures_util::future::join_all;

pub const SMALL_CALLER: &str = "small";
/// They have the row ids from 1, and are not copied.
pub const SMALL_TASKS: usize = 5;
/// They have the row ids after those.
pub const MODELS: usize = 1000;
const FIRST_SECOND: i64 = 1_750_000_000;
const VOCABULARY: f64 = 20_000.0;

/// Tasks come one a second, in the order of their row ids.
pub fn time_of(row: usize) -> Timestamp {
    Timestamp::from_second(FIRST_SECOND + row as i64).unwrap()
}

/// Words whose frequencies follow Zipf's law.
pub fn prose(random: &mut fastrand::Rng, words: usize) -> String {
    String::from_iter((0..words).map(|_| format!("w{} ", VOCABULARY.powf(random.f64()) as usize)))
}

/// A question of 8 words and an answer of 24, beside the words that the searches look for.
fn task(scope: Scope, row: usize, marks: &str) -> Append {
    let mut random = fastrand::Rng::with_seed(row as u64);
    let message = Message::user(prose(&mut random, 8));
    let answer = Artifact::new("out", [Part::text(prose(&mut random, 24) + marks)]);
    let state = if row.is_multiple_of(50) { TaskState::Failed } else { TaskState::Completed };
    let status = TaskStatus { timestamp: Some(time_of(row)), ..state.into() };
    let entries = [
        Entry::Input(Arc::new(Input { message, ..Input::default() })),
        Entry::Artifact(ArtifactUpdate { artifact: answer, ..ArtifactUpdate::default() }),
        Entry::Status(StatusUpdate { status, ..StatusUpdate::default() }),
    ];
    Append::new(scope.task(format!("task-{row}")), Expect::New { context_id: new_id() }, entries, Lease::Release)
}

pub async fn write_models(store: &dyn Store) {
    for row in 1..=SMALL_TASKS {
        store.append(task(Scope::new("a0", "", SMALL_CALLER), row, "always rare")).await.unwrap();
    }
    let models = (1..=MODELS).map(|model| {
        let scope = Scope::new(format!("a{}", model % 5), "", format!("c{}", model % 23));
        let half = if model % 2 == 0 { "even" } else { "odd" };
        let percent = if model % 100 == 0 { "percent" } else { "" };
        store.append(task(scope, SMALL_TASKS + model, &format!("always {half} {percent}")))
    });
    assert!(join_all(models).await.iter().all(Result::is_ok));
    index_all(store).await;
}

/// One task of the agent `a0` for each of so many more callers. They ended a second apart up to now, so they count in its figures.
pub async fn write_customers(store: &dyn Store, customers: usize) {
    let now = usize::try_from(Timestamp::now().as_second() - FIRST_SECOND).unwrap();
    for group in Vec::from_iter(0..customers).chunks(1000) {
        let appends = group.iter().map(|number| {
            let scope = Scope::new("a0", "", format!("customer{number}"));
            store.append(task(scope, now - number, "always"))
        });
        assert!(join_all(appends).await.iter().all(Result::is_ok));
    }
}

pub async fn index_all(store: &dyn Store) {
    while index_next(store, |task, after| async move { store.read(&task, after).await }).await.unwrap() > 0 {}
}
