//! The queue, on every store.

use a2ax_proto::TaskState::*;
use a2ax_store::{Dedupe, Depth, Depths, FrontQuery, IdempotencyKey, Line, Priority, Turn};
use futures_util::future::join_all;

use super::*;

fn line(number: u8) -> Line {
    Line::of([number; 16])
}

pub fn turn(in_line: u8) -> Turn {
    let ticket = b"ticket".to_vec();
    Turn { line: line(in_line), priority: Priority::New, conversation: None, due: second(1), bytes: 10, ticket }
}

pub fn in_conversation(in_line: u8) -> Turn {
    Turn { conversation: Some([7; 16]), ..turn(in_line) }
}

fn with_turn(append: Append, turn: Turn) -> Append {
    Append { turn: Some(Box::new(turn)), ..append }
}

/// Queues a new task of Alice's, two entries long.
pub async fn enqueue(store: &dyn Store, id: &str, turn: Turn) -> TaskKey {
    let task = alice().task(id);
    let append = with_turn(opening(&task, "c", status(Submitted), Lease::Queue), turn);
    assert_eq!(store.append(append).await, Ok(committed(2)));
    task
}

fn query() -> FrontQuery {
    FrontQuery {
        agent: "agent".into(),
        priority: Priority::New,
        after: Line::default(),
        except: Vec::new(),
        now: second(100),
        limit: 9,
    }
}

async fn fronts(store: &dyn Store, query: FrontQuery) -> Vec<String> {
    store.fronts(query).await.unwrap().iter().map(|waiting| waiting.task.id.to_string()).collect()
}

/// The ids of the tasks that may start.
pub async fn startable(store: &dyn Store) -> Vec<String> {
    [fronts(store, FrontQuery { priority: Priority::Begun, ..query() }).await, fronts(store, query()).await].concat()
}

pub async fn finish(store: &dyn Store, task: &TaskKey) {
    let append = Append::new(task.clone(), Expect::Unfinished, [status(Canceled)], Lease::Release);
    assert!(matches!(store.append(append).await, Ok(Appended::Committed { .. })));
}

pub async fn a_waiting_task_is_counted_until_one_server_takes_it(store: Arc<dyn Store>) {
    let first = enqueue(&*store, "first", turn(1)).await;
    let other = enqueue(&*store, "other", Turn { bytes: 5, ..turn(2) }).await;
    let expected = Depths { agent: Depth { tasks: 2, bytes: 15 }, line: Depth { tasks: 1, bytes: 10 } };
    assert_eq!(store.depths("agent".into(), line(1)).await, Ok(expected));
    assert_eq!(store.depths("another".into(), line(1)).await, Ok(Depths::default()));
    let waiting = store.fronts(query()).await.unwrap().remove(0);
    assert_eq!((&waiting.task, waiting.seq, waiting.line, waiting.bytes), (&first, 2, line(1), 10));
    let backlog = store.backlogs().await.unwrap().remove(0);
    assert_eq!((&*backlog.agent, backlog.depth, backlog.oldest), ("agent", expected.agent, waiting.since));

    let claims = join_all((0..8).map(|_| add(&*store, &first, 2, vec![status(Working)], Lease::Hold))).await;
    assert_eq!(claims.iter().filter(|claim| **claim == committed(3)).count(), 1);
    assert_eq!(startable(&*store).await, ["other"]);
    assert_eq!(store.standing(&first).await.unwrap().unwrap().ticket, b"ticket");

    finish(&*store, &other).await;
    assert_eq!(store.backlogs().await, Ok(Vec::new()));
    assert_eq!(store.depths("agent".into(), line(2)).await, Ok(Depths::default()));
    finish(&*store, &first).await;
    assert_eq!(store.standing(&first).await, Ok(None));
}

pub async fn a_waiting_task_is_neither_abandoned_nor_purged(store: Arc<dyn Store>) {
    enqueue(&*store, "waits", turn(1)).await;
    store.hand_over().await.unwrap();
    store.purge(Some(Timestamp::now()), second(0)).await.unwrap();
    assert_eq!(store.abandoned(9).await, Ok(Vec::new()));
    assert_eq!(startable(&*store).await, ["waits"]);
}

pub async fn lines_come_in_turn_and_priorities_apart(store: Arc<dyn Store>) {
    for (id, in_line) in [("a1", 1), ("c1", 3), ("a2", 1), ("b1", 2), ("a3", 1)] {
        enqueue(&*store, id, turn(in_line)).await;
    }
    enqueue(&*store, "answer", Turn { priority: Priority::Begun, ..turn(3) }).await;
    assert_eq!(store.backlogs().await.unwrap()[0].first_priority, Some(Priority::Begun));
    let cases: [(FrontQuery, &[&str]); 7] = [
        (FrontQuery { priority: Priority::Begun, ..query() }, &["answer"]),
        (query(), &["a1", "a2", "a3", "b1", "c1"]),
        (FrontQuery { after: line(1), ..query() }, &["b1", "c1", "a1", "a2", "a3"]),
        (FrontQuery { after: line(3), limit: 2, ..query() }, &["a1", "a2", "b1"]),
        (FrontQuery { after: line(2), limit: 1, ..query() }, &["c1"]),
        (FrontQuery { except: vec![line(1), line(3)], limit: 1, ..query() }, &["b1"]),
        (FrontQuery { agent: "another".into(), ..query() }, &[]),
    ];
    for (query, expected) in cases {
        assert_eq!(fronts(&*store, query.clone()).await, expected, "{query:?}");
    }
}

pub async fn a_task_that_is_not_due_holds_up_no_other_line(store: Arc<dyn Store>) {
    enqueue(&*store, "later", Turn { due: second(200), ..turn(1) }).await;
    enqueue(&*store, "now", turn(2)).await;
    assert_eq!(fronts(&*store, FrontQuery { limit: 1, ..query() }).await, ["now"]);
    assert_eq!(fronts(&*store, FrontQuery { now: second(200), ..query() }).await, ["later", "now"]);
}

pub async fn a_conversations_turns_go_in_order_whoever_leaves(store: Arc<dyn Store>) {
    let running = alice().task("running");
    store.append(with_turn(opening(&running, "c", status(Working), Lease::Hold), in_conversation(1))).await.unwrap();
    let mut later = Vec::new();
    for id in ["z", "y", "x"] {
        later.push(enqueue(&*store, id, in_conversation(1)).await);
    }
    assert!(!store.standing(&running).await.unwrap().unwrap().is_behind);
    assert!(store.standing(&later[0]).await.unwrap().unwrap().is_behind);
    assert_eq!(store.backlogs().await.unwrap()[0].first_priority, None);

    finish(&*store, &later[1]).await;
    assert!(startable(&*store).await.is_empty());
    add(&*store, &running, 2, vec![status(InputRequired)], Lease::Release).await;
    assert_eq!(startable(&*store).await, ["z"]);
    assert_eq!(store.backlogs().await.unwrap()[0].first_priority, Some(Priority::New));

    // The answer is a new turn, so it comes after those that arrived before it.
    let answer = Append::new(running.clone(), Expect::At(3), [input("yes"), status(Submitted)], Lease::Queue);
    store.append(with_turn(answer, Turn { priority: Priority::Begun, ..in_conversation(1) })).await.unwrap();
    finish(&*store, &later[0]).await;
    assert_eq!(startable(&*store).await, ["x"]);
    finish(&*store, &later[2]).await;
    assert_eq!(startable(&*store).await, ["running"]);
}

pub async fn a_task_that_is_given_back_keeps_its_place_in_its_conversation(store: Arc<dyn Store>) {
    let first = enqueue(&*store, "first", in_conversation(1)).await;
    enqueue(&*store, "second", in_conversation(1)).await;
    add(&*store, &first, 2, vec![status(Working)], Lease::Hold).await;
    let again = Turn { due: second(50), bytes: 20, ticket: b"again".to_vec(), ..in_conversation(1) };
    let given_back = Append::new(first.clone(), Expect::At(3), [status(Submitted)], Lease::Queue);
    assert_eq!(store.append(with_turn(given_back, again)).await, Ok(committed(4)));

    assert!(fronts(&*store, FrontQuery { now: second(49), ..query() }).await.is_empty());
    assert_eq!(startable(&*store).await, ["first"]);
    assert_eq!(store.standing(&first).await.unwrap().unwrap().ticket, b"again");
    assert_eq!(store.backlogs().await.unwrap()[0].depth, Depth { tasks: 2, bytes: 30 });
}

pub async fn a_write_that_is_not_committed_takes_no_place(store: Arc<dyn Store>) {
    let dedupe = Some(Dedupe::Remember(IdempotencyKey { digest: [1; 16], since: second(0) }));
    let copy = |id: &str| {
        let append = opening(&alice().task(id), "c", status(Submitted), Lease::Queue);
        store.append(Append { dedupe, ..with_turn(append, turn(1)) })
    };
    join_all(["a", "b", "c"].map(copy)).await;
    let running = start(&*store, "running").await;
    let stale = Append::new(running.clone(), Expect::At(1), [status(Submitted)], Lease::Queue);
    assert_eq!(store.append(with_turn(stale, turn(1))).await, Ok(Appended::Conflict));
    assert_eq!(startable(&*store).await.len(), 1);
    assert_eq!(store.standing(&running).await, Ok(None));
}

pub async fn attending_changes_only_the_named_backlogs(store: Arc<dyn Store>) {
    enqueue(&*store, "waits", turn(1)).await;
    let attended = async || store.backlogs().await.unwrap()[0].attended;
    let before = attended().await;
    store.attend(vec!["another".into()], second(1)).await.unwrap();
    assert_eq!(attended().await, before);
    store.attend(vec!["agent".into()], second(1)).await.unwrap();
    assert_ne!(attended().await, before);
}
