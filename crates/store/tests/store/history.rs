//! What every store does with long logs, with what is refused or superseded, and with conversations.

use a2ax_proto::{ErrorKind, Json, ProtocolError, PushConfig, TaskState::*, Version};
use a2ax_store::{
    ConversationUpdate::{self, Set, SetIfUnset, Touch},
    Cursor, Dedupe, Erase, Eraser, Error, IdempotencyKey, Load, PausedQuery, Query, Snapshot, Webhook,
};
use futures_util::future::join_all;

use crate::*;

/// Appends as a run does, with what the entries erase.
async fn write(store: &dyn Store, task: &TaskKey, entries: Vec<Entry>) {
    let before = load(store, task).await;
    let mut append = Append::new(task.clone(), Expect::At(before.seq), entries, Lease::Release);
    append.erase = Eraser::after(&before).follow(before.seq, &append.entries);
    assert!(matches!(store.append(append).await, Ok(Appended::Committed { .. })));
}

async fn load(store: &dyn Store, task: &TaskKey) -> Arc<Snapshot> {
    store.load_shared(task, Load::default()).await.unwrap().unwrap()
}

/// The log as it is stored now, folded without any cache.
async fn refolded(store: &dyn Store, task: &TaskKey) -> Snapshot {
    let mut snapshot = Snapshot::new(&*task.id, "c");
    while let Some(batch) = store.read(task, snapshot.seq).await.unwrap() {
        while let Some(entry) = batch.get(snapshot.seq + 1) {
            snapshot.apply(entry.clone());
        }
    }
    snapshot
}

/// Any load says how many bytes it would read. One without artifacts takes none from the cache.
async fn stored_bytes(store: &dyn Store, task: &TaskKey) -> usize {
    match store.load_shared(task, Load { artifacts: false, max_bytes: 0 }).await {
        Err(Error::Exceeds { bytes }) => bytes,
        other => panic!("{other:?}"),
    }
}

async fn long_task(store: &dyn Store) -> TaskKey {
    let task = start(store, "t").await;
    let turns = (0..20).flat_map(|turn| [input(&format!("answer {turn}")), status(InputRequired)]);
    write(store, &task, turns.collect()).await;
    task
}

fn json(text: &str) -> Json {
    Json::new(&text).unwrap()
}

fn refusal() -> ProtocolError {
    ProtocolError::new(ErrorKind::RateLimited, "later")
}

pub async fn a_long_log_is_folded_once_and_then_only_extended(store: Arc<dyn Store>) {
    let task = long_task(&*store).await;
    let first = load(&*store, &task).await;
    assert!(Arc::ptr_eq(&first, &load(&*store, &task).await));
    let oldest_text = |snapshot: &Snapshot| snapshot.task.history[0].parts.as_ptr();
    let address = oldest_text(&first);
    drop(first);

    write(&*store, &task, vec![input("more"), status(InputRequired)]).await;
    let held = load(&*store, &task).await;
    assert_eq!(oldest_text(&held), address, "earlier turns were neither read nor copied");

    write(&*store, &task, vec![input("last"), status(InputRequired)]).await;
    let newest = load(&*store, &task).await;
    assert_eq!((held.task.history.len(), newest.task.history.len()), (22, 23));
    assert_eq!(*newest, refolded(&*store, &task).await);
    assert_eq!(newest.copy_recent(Some(10)).task.history, newest.task.history[13..]);

    write(&*store, &task, vec![status(Canceled)]).await;
    store.purge(Some(Timestamp::MAX), second(0)).await.unwrap();
    assert_eq!(store.load(&task).await, Ok(None));
}

pub async fn a_load_stays_within_its_bytes_and_can_leave_out_artifacts(store: Arc<dyn Store>) {
    let task = long_task(&*store).await;
    write(&*store, &task, vec![chunk(&"x".repeat(100_000))]).await;
    let small = Load { max_bytes: 50_000, ..Load::default() };
    // The first time the chunk is still to be read, and the second time it is cached.
    for _ in 0..2 {
        let Err(Error::Exceeds { bytes }) = store.load_shared(&task, small).await else { panic!() };
        assert!((100_000..110_000).contains(&bytes), "{bytes}");
        let whole = store.load_shared(&task, Load { max_bytes: bytes, ..small }).await.unwrap().unwrap();
        assert_eq!(whole.task.answer().len(), 100_000);
    }
    let outline = store.load_shared(&task, Load { artifacts: false, ..small }).await.unwrap().unwrap();
    assert_eq!((outline.seq, outline.task.artifacts.len(), &*outline.task.context_id), (43, 0, "c"));
}

pub async fn only_the_last_large_checkpoint_is_kept_and_counted(store: Arc<dyn Store>) {
    let task = long_task(&*store).await;
    let (_, mut cursor) = Cursor::open(store.clone(), &task).await.unwrap().unwrap();
    let state = |letter: &str| Entry::Checkpoint(json(&letter.repeat(100_000)));
    write(&*store, &task, vec![chunk("before"), state("a"), chunk("after")]).await;
    write(&*store, &task, vec![state("b"), state("c")]).await;

    let snapshot = load(&*store, &task).await;
    assert_eq!(*snapshot, refolded(&*store, &task).await);
    assert_eq!(snapshot.checkpoint, Some(json(&"c".repeat(100_000))));
    assert!(snapshot.size < 110_000 && stored_bytes(&*store, &task).await < 110_000);
    let erased = || Entry::Checkpoint("null".parse().unwrap());
    for expected in [chunk("before"), erased(), chunk("after")] {
        assert_eq!(cursor.next().await, Ok(expected));
    }

    write(&*store, &task, vec![Entry::Checkpoint(json("small"))]).await;
    assert!(stored_bytes(&*store, &task).await < 10_000);
    assert_eq!(store.load(&task).await.unwrap().unwrap().checkpoint, Some(json("small")));

    // The released version put a checkpoint in one row with the entries before it, as this small one is.
    add(&*store, &task, 48, vec![chunk("kept"), Entry::Checkpoint(json("shared"))], Lease::Hold).await;
    let next = Append::new(task.clone(), Expect::At(50), [Entry::Checkpoint(json("next"))], Lease::Hold);
    store.append(Append { erase: vec![Erase::Checkpoint(50)], ..next }).await.unwrap();
    assert_eq!(refolded(&*store, &task).await.task.answer(), "beforeafterkept");
}

pub async fn a_refused_answer_leaves_only_its_ids(store: Arc<dyn Store>) {
    let task = long_task(&*store).await;
    let answer = Message::user("x".repeat(100_000));
    let accepted_output_modes = vec!["application/json".into()];
    let refused = Input { message: answer.clone(), accepted_output_modes, ..Input::default() };
    write(&*store, &task, vec![Entry::Input(refused.into())]).await;
    write(&*store, &task, vec![Entry::Adopted]).await;
    write(&*store, &task, vec![Entry::Refused(refusal())]).await;

    let snapshot = load(&*store, &task).await;
    assert_eq!(*snapshot, refolded(&*store, &task).await);
    assert!(snapshot.is_at_rest() && snapshot.size < 10_000 && stored_bytes(&*store, &task).await < 10_000);
    let stub = snapshot.input.as_ref().unwrap();
    assert_eq!(stub.message.message_id, answer.message_id);
    assert_eq!(stub.accepted_output_modes, ["application/json"]);
    assert_eq!(add(&*store, &task, 42, vec![input("stale")], Lease::Hold).await, Appended::Conflict);
}

pub async fn a_write_that_loses_erases_and_notes_nothing(store: Arc<dyn Store>) {
    let task = start(&*store, "t").await;
    write(&*store, &task, vec![Entry::Checkpoint(json(&"a".repeat(1000)))]).await;
    let before = refolded(&*store, &task).await;
    for erase in [Erase::Log, Erase::Checkpoint(3)] {
        let stale = Append::new(task.clone(), Expect::At(2), [Entry::Refused(refusal())], Lease::Release);
        let stale = Append { erase: vec![erase], conversation: Some(Touch), ..stale };
        assert_eq!(store.append(stale).await, Ok(Appended::Conflict));
    }
    assert_eq!(refolded(&*store, &task).await, before);
    assert_eq!(store.conversation(&alice(), "c").await, Ok(None));
}

pub async fn a_refused_first_message_leaves_nothing(store: Arc<dyn Store>) {
    let task = alice().task("t");
    let key = IdempotencyKey { digest: [3; 16], since: second(0) };
    let mut first = Append::new(task.clone(), Expect::New { context_id: "c".into() }, [input("hi")], Lease::Hold);
    first.dedupe = Some(Dedupe::Remember(key));
    first.webhook = Some(Box::new(Webhook { config: PushConfig::new("u"), version: Version::V1_0 }));
    store.append(first).await.unwrap();
    let (_, mut behind) = Cursor::open(store.clone(), &task).await.unwrap().unwrap();
    add(&*store, &task, 1, vec![Entry::Checkpoint(json("sent"))], Lease::Hold).await;
    let (before, mut abreast) = Cursor::open(store.clone(), &task).await.unwrap().unwrap();

    let mut refusing = Append::new(task.clone(), Expect::At(2), [Entry::Refused(refusal())], Lease::Release);
    refusing.erase = Eraser::after(&before).follow(2, &refusing.entries);
    refusing.dedupe = Some(Dedupe::Forget(key));
    refusing.conversation = Some(Touch);
    assert!(matches!(store.append(refusing).await, Ok(Appended::Committed { seq: 3, .. })));

    assert_eq!(abreast.next().await, Ok(Entry::Refused(refusal())));
    assert_eq!((behind.next().await, behind.refusal()), (Err(Error::Gone), Some(refusal())));
    assert_eq!(store.load(&task).await, Ok(None));
    assert_eq!(store.list(&alice(), Query { hidden: true, ..Query::default() }).await.unwrap().total, 0);
    assert_eq!(store.has_context(&alice(), "c").await, Ok(false));
    assert_eq!(store.find_duplicate(&alice(), key).await, Ok(None));
    assert_eq!(store.claim_deliveries(Timestamp::MAX, 9).await, Ok(vec![]));
    assert_eq!(add(&*store, &task, 2, vec![status(Working)], Lease::Hold).await, Appended::Conflict);
}

pub async fn a_record_needs_no_task_and_its_first_writer_wins(store: Arc<dyn Store>) {
    let scope = alice();
    let update = async |update| store.update_conversation(&scope, "\u{1f}own", update).await.unwrap();
    let states = join_all((0..8).map(|number| update(SetIfUnset(json(&number.to_string()))))).await;
    assert!(states[0].is_some() && states.iter().all(|state| *state == states[0]), "{states:?}");

    assert_eq!(update(Set(json("[]"))).await, Some(json("[]")));
    assert_eq!(update(Touch).await, Some(json("[]")));
    assert_eq!(store.conversation(&scope, "\u{1f}own").await.unwrap().unwrap().state, Some(json("[]")));
    let another = a2ax_store::Scope { caller: "another".into(), ..alice() };
    assert_eq!(store.conversation(&another, "\u{1f}own").await, Ok(None));
}

pub async fn a_conversations_record_outlives_its_tasks(store: Arc<dyn Store>) {
    let time = Timestamp::from_second(Timestamp::now().as_second()).unwrap();
    let note = async |id: &str, update: ConversationUpdate| {
        let append = opening(&alice().task(id), "c", status(Completed), Lease::Release);
        store.append(Append { conversation: Some(update), at: time, ..append }).await.unwrap();
        store.conversation(&alice(), "c").await.unwrap().unwrap().state
    };
    start(&*store, "running").await;
    assert_eq!(store.conversation(&alice(), "c").await, Ok(None));
    assert_eq!(store.has_context(&alice(), "c").await, Ok(true));
    add(&*store, &alice().task("running"), 2, vec![status(Completed)], Lease::Release).await;

    assert_eq!(note("1", Touch).await, None);
    assert_eq!(note("2", SetIfUnset(json("first"))).await, Some(json("first")));
    assert_eq!(note("3", SetIfUnset(json("second"))).await, Some(json("first")));
    assert_eq!(note("4", Set(json("third"))).await, Some(json("third")));
    assert_eq!(note("5", Touch).await, Some(json("third")));

    store.purge(Some(second(2000)), second(0)).await.unwrap();
    assert_eq!(store.list(&alice(), Query::default()).await.unwrap().total, 0);
    let record = store.conversation(&alice(), "c").await.unwrap().unwrap();
    assert_eq!((record.state, record.updated), (Some(json("third")), time));
    assert_eq!(store.has_context(&alice(), "c").await, Ok(true));
    assert_eq!(store.has_context(&alice(), "other").await, Ok(false));
    assert_eq!(store.has_context(&Scope::new("agent", "", "bob"), "c").await, Ok(false));
}

pub async fn pauses_follow_their_tasks_in_every_index(store: Arc<dyn Store>) {
    let tasks = [
        (alice().task("a"), InputRequired),
        (Scope::new("agent", "", "bob").task("b"), AuthRequired),
        (Scope::new("other", "", "alice").task("c"), AuthRequired),
    ];
    for (time, (task, state)) in (1..).zip(&tasks) {
        store.append(opening(task, "c", status_at(*state, time), Lease::Release)).await.unwrap();
    }
    let ids = async |agent: Option<&str>, caller: Option<&str>, state| {
        let query = PausedQuery {
            agent: agent.map(Into::into),
            caller: caller.map(Into::into),
            state,
            limit: 2,
            ..PausedQuery::default()
        };
        store.pauses(query).await.unwrap().iter().map(|task| &*task.key.id).collect::<String>()
    };
    assert_eq!(ids(None, None, None).await, "ab");
    assert_eq!(ids(None, None, Some(AuthRequired)).await, "bc");
    assert_eq!(ids(None, None, Some(InputRequired)).await, "a");
    assert_eq!(ids(Some("agent"), None, Some(AuthRequired)).await, "b");
    assert_eq!(ids(Some("other"), Some("alice"), None).await, "c");

    add(&*store, &tasks[0].0, 2, vec![status_at(AuthRequired, 9)], Lease::Release).await;
    add(&*store, &tasks[1].0, 2, vec![status_at(Working, 9)], Lease::Hold).await;
    assert_eq!(ids(None, None, Some(AuthRequired)).await, "ca");
    assert_eq!(ids(Some("agent"), None, None).await, "a");
    assert_eq!(ids(None, Some("bob"), None).await, "");
}

pub async fn pages_and_totals_agree_with_a_plain_filter(store: Arc<dyn Store>) {
    const TASKS: i64 = 1500;
    // Most are in one group, and every three share a time.
    let state_of = |number: i64| [Failed, InputRequired].get(number as usize % 20).copied().unwrap_or(Completed);
    let context_of = |number: i64| format!("c{}", number % 2);
    let add_task = |number: i64| {
        let status = status_at(state_of(number), number / 3);
        store.append(opening(&alice().task(format!("{number:04}")), &context_of(number), status, Lease::Release))
    };
    assert!(join_all((0..TASKS).map(add_task)).await.iter().all(Result::is_ok));

    for context_id in [None, Some("c1".to_owned())] {
        for state in [None, Some(Completed), Some(InputRequired)] {
            for since in [None, Some(5), Some(450)] {
                let matches = |number: &i64| {
                    context_id.as_ref().is_none_or(|id| *id == context_of(*number))
                        && state.is_none_or(|state| state == state_of(*number))
                        && number / 3 >= since.unwrap_or(0)
                };
                let expected = Vec::from_iter((0..TASKS).rev().filter(matches).map(|number| format!("{number:04}")));
                let since = since.map(second);
                let mut query = Query { context_id: context_id.clone(), state, since, limit: 4, ..Query::default() };
                for ids in expected.chunks(4).take(3) {
                    let page = store.list(&alice(), query.clone()).await.unwrap();
                    assert_eq!(Vec::from_iter(page.tasks.into_iter().map(|found| found.task.id)), ids, "{query:?}");
                    assert_eq!(page.total, expected.len() as u64, "{query:?}");
                    query.after = page.next;
                }
            }
        }
    }
}
