//! What every store must do to sum up its agents' tasks.

use std::time::Duration;

use a2ax_proto::{
    TaskState::*,
    reading::{TOKENS_KEY, Tokens},
};
use a2ax_store::{Figures, FiguresQuery, FiguresReport, Grain, Owners, Timing, index_next};
use serde_json::json;

use super::{search::index_all, *};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

/// The start of this hour, in seconds since the Unix epoch. A store forgets slots by the clock.
fn this_hour() -> i64 {
    Timestamp::now().as_second() / HOUR * HOUR
}

/// A task that ran for two seconds.
async fn ended(store: &dyn Store, task: TaskKey, state: TaskState, at: i64) {
    let entries = [input("hi"), status_at(Working, at - 2), status_at(state, at)];
    store.append(Append::new(task, Expect::New { context_id: "c".into() }, entries, Lease::Release)).await.unwrap();
}

async fn report(store: &dyn Store, grain: Grain, since: i64, owners: Owners) -> FiguresReport {
    store.figures(FiguresQuery { agent: alice().agent, owners, grain, since }).await.unwrap()
}

async fn tasks_by_slot(store: &dyn Store, grain: Grain, since: i64) -> Vec<(i64, u64)> {
    let report = report(store, grain, since, Owners::default()).await;
    report.by_slot.iter().map(|(slot, figures)| (*slot, figures.tasks())).collect()
}

pub async fn total(store: &dyn Store) -> Figures {
    store.totals().await.unwrap().remove(&alice().agent).unwrap_or_default()
}

pub async fn a_task_counts_once_when_it_ends(store: Arc<dyn Store>) {
    let began = this_hour();
    let task = alice().task("t");
    let entries =
        [input("hi"), status_at(Submitted, began), status_at(Working, began + 3), status_at(InputRequired, began + 4)];
    let expect = Expect::New { context_id: "c".into() };
    store.append(Append::new(task.clone(), expect, entries, Lease::Release)).await.unwrap();
    index_all(&*store).await;
    assert_eq!(total(&*store).await, Figures::default());

    let mut output = Artifact::new("a", [Part::text("long ".repeat(20_000))]);
    output.metadata.insert(TOKENS_KEY, json!({ "input": 12, "output": 5 }));
    let mut output = Entry::Artifact(ArtifactUpdate { artifact: output, ..ArtifactUpdate::default() });
    output.mark_time(second(began + 102));
    let rest = vec![input("yes"), status_at(Working, began + 100), output, status_at(Failed, began + 110)];
    add(&*store, &task, 4, rest, Lease::Release).await;
    // The log is too large to come with its mark, so a second indexer saves it while the first is reading.
    let store_ref = &*store;
    let index_meanwhile = |key, after| async move {
        index_all(store_ref).await;
        store_ref.read(&key, after).await
    };
    assert_eq!(index_next(store_ref, index_meanwhile).await.unwrap(), 1);

    let figures = total(&*store).await;
    assert_eq!((figures.tasks(), figures.failed(), figures.tokens()), (1, 1, Some(Tokens { input: 12, output: 5 })));
    let sums = [Timing::QueueWait, Timing::FirstText, Timing::Duration].map(|timing| figures.sum(timing));
    assert_eq!(sums, [3, 6, 14].map(Duration::from_secs));
    let by_minute = report(&*store, Grain::Minute, began, Owners::default()).await;
    assert_eq!(Vec::from_iter(by_minute.by_slot), [(began + 60, figures)]);
}

pub async fn figures_are_summed_by_slot_and_by_caller(store: Arc<dyn Store>) {
    let hour = this_hour();
    let bob = Scope::new(alice().agent, "acme", "bob");
    ended(&*store, alice().task("a1"), Completed, hour + 10).await;
    ended(&*store, alice().task("a2"), Canceled, hour + 70).await;
    ended(&*store, alice().task("last week"), Completed, hour - 7 * DAY).await;
    ended(&*store, alice().task("last year"), Completed, hour - 365 * DAY).await;
    ended(&*store, Scope::new("other", "", "alice").task("o"), Completed, hour).await;
    index_all(&*store).await;
    ended(&*store, alice().task("a3"), Completed, hour + 59).await;
    ended(&*store, bob.task("b1"), Rejected, hour + 20).await;
    index_all(&*store).await;

    assert_eq!(tasks_by_slot(&*store, Grain::Minute, 0).await, [(hour, 3), (hour + 60, 1)]);
    assert_eq!(tasks_by_slot(&*store, Grain::Minute, hour + 60).await, [(hour + 60, 1)]);
    assert_eq!(tasks_by_slot(&*store, Grain::Hour, 0).await, [(hour - 7 * DAY, 1), (hour, 4)]);
    let day = hour / DAY * DAY;
    assert_eq!(tasks_by_slot(&*store, Grain::Day, 0).await, [(day - 7 * DAY, 1), (day, 4)]);
    let total = total(&*store).await;
    assert_eq!((total.tasks(), total.failed(), total.tokens()), (6, 1, None));
    assert_eq!(total.sum(Timing::Duration), Duration::from_secs(12));

    let all = Owners::default();
    for (owners, expected) in [
        (all.clone(), "alice 3 0, bob 1 1"),
        (Owners { caller: Some("alice".into()), ..all.clone() }, "alice 3 0"),
        (Owners { tenants: Some(vec!["acme".into()]), ..all.clone() }, "bob 1 1"),
        (Owners { agents: Some(Vec::new()), ..all.clone() }, ""),
    ] {
        let callers = report(&*store, Grain::Hour, hour, owners).await.by_caller;
        let lines = callers.iter().map(|(name, figures)| format!("{name} {} {}", figures.tasks(), figures.failed()));
        assert_eq!(Vec::from_iter(lines).join(", "), expected);
    }
}

pub async fn retention_removes_a_callers_figures_and_keeps_the_total(store: Arc<dyn Store>) {
    let hour = this_hour();
    ended(&*store, Scope::new(alice().agent, "", "bob").task("old"), Completed, hour - 3 * DAY).await;
    ended(&*store, alice().task("new"), Completed, hour + 20).await;
    index_all(&*store).await;
    store.purge(None, second(0)).await.unwrap();
    assert_eq!(tasks_by_slot(&*store, Grain::Day, 0).await.len(), 2);

    assert_eq!(store.purge(Some(second(hour + 10)), second(0)).await.unwrap(), 1);

    for grain in [Grain::Minute, Grain::Hour, Grain::Day] {
        let callers = report(&*store, grain, 0, Owners::default()).await.by_caller;
        assert_eq!(Vec::from_iter(callers.into_keys()), [alice().caller], "{grain:?}");
    }
    assert_eq!(total(&*store).await.tasks(), 2);
}
