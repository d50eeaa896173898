//! What the copy of a ledger in memory keeps, once there is more than it has room for.

use a2ax_fleet::{ApprovalState, Ledger, MemoryLedger, Need, SentFilter, SentTask, ledger::Swap};
use a2ax_proto::{TaskState, Timestamp};

use crate::*;

const KEPT: usize = 2;

fn locator_key(id: &str) -> String {
    serde_json::json!(["task", "https://agent.test", null, id]).to_string()
}

/// Adds a task with a locator and a denied question.
async fn add(ledger: &MemoryLedger, id: &str, state: TaskState) {
    let now = Timestamp::now();
    let task =
        SentTask { agent: "a".into(), id: id.into(), context_id: "c".into(), state, preview: id.into(), sent_at: now };
    ledger.remember(task).await.unwrap();
    ledger.keep_locator("a", &[locator_key(id)], "{}").await.unwrap();
    let asked = Approval::new("a", Some(id), Need::InputRequired, id.into(), now);
    let next = Some(Approval { state: ApprovalState::Denied, ..asked });
    let swap = Swap { agent: "a".into(), task_id: id.into(), expected: None, next, audit: Vec::new() };
    assert!(ledger.swap(swap).await.unwrap());
}

async fn add_finished(ledger: &MemoryLedger, numbers: std::ops::Range<usize>) {
    for number in numbers {
        add(ledger, &format!("done-{number}"), TaskState::Completed).await;
    }
}

fn reloaded(ledger: &MemoryLedger) -> MemoryLedger {
    ledger.dehydrate(KEPT).into()
}

async fn ids(ledger: &MemoryLedger) -> Vec<String> {
    ledger.sent(SentFilter::default()).await.unwrap().into_iter().map(|task| task.id).collect()
}

#[tokio::test]
async fn an_old_paused_task_keeps_its_locator_and_its_denial() {
    let ledger = MemoryLedger::default();
    add(&ledger, "paused", TaskState::InputRequired).await;
    add_finished(&ledger, 0..20).await;

    let ledger = reloaded(&ledger);

    assert_eq!(ids(&ledger).await, ["done-19", "done-18", "paused"]);
    for (id, is_kept) in [("paused", true), ("done-0", false)] {
        assert_eq!(ledger.locator("a", &locator_key(id)).await.unwrap().is_some(), is_kept);
        assert_eq!(ledger.approval_of("a", id).await.unwrap().is_some(), is_kept);
    }
}

#[tokio::test]
async fn a_long_task_counts_as_new_when_it_ends() {
    let ledger = MemoryLedger::default();
    add(&ledger, "long", TaskState::Working).await;
    add_finished(&ledger, 0..5).await;
    ledger.update("a", "long", TaskState::Completed).await.unwrap();

    let ledger = reloaded(&ledger);
    add_finished(&ledger, 5..6).await;

    assert_eq!(ids(&reloaded(&ledger)).await, ["done-5", "long"]);
}
