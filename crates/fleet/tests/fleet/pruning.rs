//! What pruning a ledger removes, and what it never does.

use a2ax_fleet::{ApprovalState, Ledger, Need, SentFilter, SentTask, SqliteLedger, Verdict, ledger::Swap};
use a2ax_proto::{TaskState, Timestamp};

use crate::*;

#[tokio::test]
async fn only_old_finished_work_goes_and_leaves_nothing_in_the_file() {
    use {ApprovalState::*, TaskState::*};
    let folder = tempfile::tempdir().unwrap();
    let ledger = SqliteLedger::open(folder.path().join("ledger.db")).await.unwrap();
    let now = Timestamp::now();
    let old = now - Duration::from_secs(3600);
    let rows = [
        ("a", "old-secret", Completed, Answered, old),
        ("a", "running", Working, Answered, old),
        ("a", "denied", InputRequired, Denied, old),
        ("a", "in-doubt", Failed, Unknown, old),
        ("a", "recent", Completed, Answered, now),
        ("a", "newest", Completed, Answered, now),
        ("b", "last-of-b", Completed, Answered, old),
    ];
    for (agent, id, state, decided, at) in rows {
        let task = SentTask {
            agent: agent.into(),
            id: id.into(),
            context_id: "c".into(),
            state,
            preview: id.into(),
            sent_at: at,
        };
        ledger.remember(task).await.unwrap();
        let record = Approval { state: decided, ..Approval::new(agent, Some(id), Need::InputRequired, id.into(), at) };
        let audit = vec![record.audit_entry(Verdict::Answered, None, None, at)];
        let swap = Swap { agent: agent.into(), task_id: id.into(), expected: None, next: Some(record), audit };
        assert!(ledger.swap(swap).await.unwrap());
    }

    let pruned = ledger.prune(now - Duration::from_secs(60)).await.unwrap();

    assert_eq!((pruned.tasks, pruned.audit_entries), (1, 1));
    assert_eq!(ledger.sent(SentFilter::default()).await.unwrap().len(), rows.len() - 1);
    for (agent, id, ..) in &rows[1..] {
        assert!(ledger.approval_of(agent, id).await.unwrap().is_some(), "{id}");
    }
    for file in std::fs::read_dir(folder.path()).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("old-secret"));
    }
}
