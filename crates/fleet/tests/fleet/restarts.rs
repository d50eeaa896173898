//! What a ledger keeps, in memory and on SQLite.

use std::sync::Arc;

use a2ax_fleet::{ApprovalState, Error, Ledger, MemoryLedger, SentFilter, SentTask, SqliteLedger, ledger::Swap};
use a2ax_proto::{Message, TaskState, Timestamp};
use a2ax_testkit::{Fault, Gate, Script};

use crate::*;

async fn on_disk(agent: &Harness, folder: &tempfile::TempDir) -> Fleet {
    builder(agent).ledger(SqliteLedger::open(folder.path().join("ledger.db")).await.unwrap()).build().unwrap()
}

#[tokio::test]
async fn a_pending_approval_and_the_audit_survive_and_it_resumes_once() {
    let (agent, folder) =
        (Script::new().ask("one?").ask("two?").quote("got: ").in_process().unwrap(), tempfile::tempdir().unwrap());
    let before = on_disk(&agent, &folder).await;
    let task = start(&before).await;
    before.approvals().approve(&prompt(&before).await.id, "ada", "1").await.unwrap();
    let (pending, id) = (prompt(&before).await, task.id());
    drop((before, task));

    let after = on_disk(&agent, &folder).await;
    assert_eq!(after.recover().await.unwrap(), [("a".into(), id)]);
    assert_eq!(after.approvals().list().await.unwrap(), std::slice::from_ref(&pending));
    let task = after.approvals().approve(&pending.id, "bob", "2").await.unwrap();
    assert_eq!(task.result().await.unwrap().answer(), "got: 2");
    assert!(matches!(after.approvals().approve(&pending.id, "bob", "2").await, Err(Error::NotOpen)));
    assert_eq!(
        (agent.messages_received(), audit(&after).await),
        (3, vec!["answered by ada: 1".into(), "answered by bob: 2".into()])
    );
    assert_eq!(after.recover().await.unwrap(), []);
}

#[tokio::test]
async fn a_ledger_keeps_the_newest_locators_of_each_agent_apart() {
    let folder = tempfile::tempdir().unwrap();
    let on_disk = SqliteLedger::open(folder.path().join("ledger.db")).await.unwrap();
    for ledger in [&on_disk as &dyn Ledger, &MemoryLedger::default()] {
        let keys: Vec<_> = (0..=100_000).map(|number| number.to_string()).collect();
        ledger.keep_locator("a", &keys, "old").await.unwrap();
        ledger.keep_locator("a", &keys[1..2], "new").await.unwrap();

        assert_eq!(ledger.locator("a", "0").await.unwrap(), None);
        assert_eq!(ledger.locator("a", "1").await.unwrap().as_deref(), Some("new"));
        assert_eq!(ledger.locator("a", "2").await.unwrap().as_deref(), Some("old"));
        assert_eq!(ledger.locator("b", "2").await.unwrap(), None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_paused_meanwhile_is_picked_up_once_its_agent_is_back() {
    let (gate, ledger) = (Gate::new(), Arc::new(MemoryLedger::default()));
    let agent = Script::new().wait(&gate).ask("now?").in_process().unwrap();
    start(&builder(&agent).shared_ledger(ledger.clone()).build().unwrap()).await;
    gate.open();
    agent.inject(Fault::unreachable().times(10));
    let after = builder(&agent).shared_ledger(ledger).build().unwrap();
    after.recover().await.unwrap();
    assert_eq!(prompt(&after).await.question, "now?");
}

#[tokio::test(start_paused = true)]
async fn a_process_that_died_while_resuming_leaves_a_confirmed_or_an_unknown_answer() {
    for arrived in [true, false] {
        let (agent, ledger) =
            (Script::new().ask("one?").ask("two?").in_process().unwrap(), Arc::new(MemoryLedger::default()));
        let before = builder(&agent).shared_ledger(ledger.clone()).build().unwrap();
        let task_id = start(&before).await.settled().await.unwrap().id;
        let pending = prompt(&before).await;
        drop(before);
        let claimed = Approval { state: ApprovalState::Resuming, updated_at: Timestamp::UNIX_EPOCH, ..pending.clone() };
        assert!(ledger.swap(swap(Some(&pending), Some(claimed))).await.unwrap());
        if arrived {
            agent
                .client()
                .send(Message { message_id: pending.id, task_id: Some(task_id), ..Message::user("1") })
                .await
                .unwrap();
        }

        let after = builder(&agent).shared_ledger(ledger).build().unwrap();
        after.recover().await.unwrap();
        pass(1).await;
        let open = prompt(&after).await;
        let expected = if arrived { ("two?", ApprovalState::Pending) } else { ("one?", ApprovalState::Unknown) };
        assert_eq!((open.question.as_str(), open.state), expected);
    }
}

fn swap(expected: Option<&Approval>, next: Option<Approval>) -> Swap {
    let subject = expected.or(next.as_ref()).unwrap().clone();
    let audit = Vec::from_iter(
        next.is_none().then(|| subject.audit_entry(a2ax_fleet::Verdict::Withdrawn, None, None, Timestamp::UNIX_EPOCH)),
    );
    Swap {
        agent: subject.agent,
        task_id: subject.task_id.unwrap(),
        expected: expected.map(|old| (old.id.clone(), old.revision)),
        next,
        audit,
    }
}

#[tokio::test]
async fn both_ledgers_keep_the_same_books() {
    let folder = tempfile::tempdir().unwrap();
    let ledgers: [Box<dyn Ledger>; 2] =
        [Box::new(MemoryLedger::default()), Box::new(SqliteLedger::open(folder.path().join("l.db")).await.unwrap())];
    for ledger in ledgers {
        for (agent, id) in [("a", "ab%"), ("b", "abc"), ("a", "xyz"), ("a", "ab%")] {
            let (agent, id, state) = (agent.into(), id.into(), TaskState::Working);
            ledger
                .remember(SentTask {
                    agent,
                    id,
                    context_id: "c".into(),
                    state,
                    preview: "p".into(),
                    sent_at: Timestamp::UNIX_EPOCH,
                })
                .await
                .unwrap();
        }
        for state in [TaskState::Completed, TaskState::Working] {
            ledger.update("a", "xyz", state).await.unwrap();
        }
        let ids = async |filter| Vec::from_iter(ledger.sent(filter).await.unwrap().into_iter().map(|task| task.id));
        let prefix = |prefix: &str| SentFilter { id_prefix: Some(prefix.into()), ..SentFilter::default() };
        assert_eq!(ids(SentFilter::default()).await, ["ab%", "xyz", "abc"]);
        assert_eq!(ids(SentFilter { unfinished: true, ..SentFilter::default() }).await, ["ab%", "abc"]);
        assert_eq!(ids(SentFilter { agent: Some("b".into()), limit: Some(1), ..SentFilter::default() }).await, ["abc"]);
        assert_eq!((ids(prefix("ab")).await.len(), ids(prefix("ab%")).await.len()), (2, 1));
        ledger.forget("b", "abc").await.unwrap();
        assert_eq!(ids(prefix("ab")).await, ["ab%"]);

        let first = Approval::new("a", Some("t"), a2ax_fleet::Need::InputRequired, "q?".into(), Timestamp::UNIX_EPOCH);
        let closed = Approval { state: ApprovalState::Denied, revision: 1, ..first.clone() };
        assert!(ledger.swap(swap(None, Some(first.clone()))).await.unwrap());
        assert!(!ledger.swap(swap(None, Some(first.clone()))).await.unwrap());
        assert_eq!(ledger.open_approvals().await.unwrap(), std::slice::from_ref(&first));
        assert!(ledger.swap(swap(Some(&first), Some(closed.clone()))).await.unwrap());
        assert!(!ledger.swap(swap(Some(&first), None)).await.unwrap());
        assert_eq!((ledger.open_approvals().await.unwrap(), ledger.audit(None, 9).await.unwrap()), (vec![], vec![]));
        assert_eq!(ledger.approval(&first.id).await.unwrap().as_ref(), Some(&closed));
        assert!(ledger.swap(swap(Some(&closed), None)).await.unwrap());
        assert_eq!(ledger.approval_of("a", "t").await.unwrap(), None);
        assert_eq!(
            (ledger.audit(None, 9).await.unwrap()[0].seq, ledger.audit(Some(1), 9).await.unwrap().len()),
            (1, 0)
        );
    }
}
