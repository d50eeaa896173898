//! What every store must do.

use a2ax_proto::{
    ErrorKind, Fields, Json, ProtocolError, PushConfig,
    TaskState::*,
    Version,
    approval::{AuditEntry, Need, Verdict},
};
use a2ax_store::{
    Cursor, Dedupe, DeliveryProgress, Error, IdempotencyKey, MAX_WEBHOOKS, PageCursor, PausedQuery, Query, Webhook,
};
use futures_util::{FutureExt, future::join_all};

use super::{bounds::*, figures::*, history::*, pushing::*, queue::*, retention::*, search::*, *};

macro_rules! on_every_store {
    ($($test:ident,)+) => {
        mod memory {$(
            #[tokio::test]
            async fn $test() {
                super::$test(std::sync::Arc::new(a2ax_store::Memory::new())).await;
            }
        )+}
        mod sqlite {$(
            #[tokio::test]
            async fn $test() {
                let folder = tempfile::tempdir().unwrap();
                let store = a2ax_store::Sqlite::open(folder.path().join("tasks.db")).await.unwrap();
                super::$test(std::sync::Arc::new(store)).await;
            }
        )+}
        #[cfg(feature = "e2e")]
        mod postgres {$(
            #[tokio::test]
            async fn $test() {
                let cluster = crate::postgres::cluster::Cluster::start().await;
                let store = a2ax_store::Postgres::connect(&cluster.url()).await.unwrap();
                super::$test(std::sync::Arc::new(store)).await;
            }
        )+}
        #[cfg(feature = "e2e")]
        mod pgbouncer {$(
            #[tokio::test]
            async fn $test() {
                let mut cluster = crate::postgres::cluster::Cluster::start().await;
                let store = a2ax_store::Postgres::connect(&cluster.bounce().await).await.unwrap();
                super::$test(std::sync::Arc::new(store)).await;
            }
        )+}
    };
}

on_every_store! {
    every_kind_of_entry_reads_back_unchanged,
    of_many_writes_at_one_place_exactly_one_wins,
    nothing_follows_a_final_status,
    another_scope_finds_nothing,
    a_cursor_gets_every_entry_however_far_behind,
    lists_page_newest_first_and_filter,
    a_page_stays_within_its_size,
    a_page_past_its_bound_gives_its_size_instead,
    a_large_entry_is_read_only_by_one_who_has_room,
    concurrent_duplicates_make_one_task,
    an_abandoned_task_is_taken_once_and_its_old_holder_fenced,
    a_waiting_task_is_counted_until_one_server_takes_it,
    a_waiting_task_is_neither_abandoned_nor_purged,
    lines_come_in_turn_and_priorities_apart,
    a_task_that_is_not_due_holds_up_no_other_line,
    a_conversations_turns_go_in_order_whoever_leaves,
    a_task_that_is_given_back_keeps_its_place_in_its_conversation,
    a_write_that_is_not_committed_takes_no_place,
    attending_changes_only_the_named_backlogs,
    only_old_finished_tasks_go,
    a_task_stays_while_a_webhook_is_behind,
    a_key_outlives_its_task_until_its_own_time,
    a_webhook_is_due_exactly_while_it_is_behind,
    webhooks_are_replaced_by_id_and_bounded,
    the_hosts_webhook_neither_needs_room_nor_takes_any,
    webhooks_can_be_claimed_past_a_callers_backlog,
    a_pause_is_announced_and_a_chunk_is_no_change,
    paused_tasks_are_listed_across_scopes_longest_waiting_first,
    paused_tasks_come_with_their_artifacts_on_request,
    large_paused_tasks_come_a_few_at_a_time,
    a_scope_can_be_emptied_and_used_again,
    only_the_answer_that_wins_is_audited,
    an_entry_that_would_not_read_back_is_refused,
    a_mistake_in_an_append_ends_no_stream,
    a_task_is_hidden_until_its_first_status_whatever_its_state,
    the_index_counts_pages_and_finds_across_scopes,
    a_long_log_is_folded_once_and_then_only_extended,
    a_load_stays_within_its_bytes_and_can_leave_out_artifacts,
    only_the_last_large_checkpoint_is_kept_and_counted,
    a_refused_answer_leaves_only_its_ids,
    a_write_that_loses_erases_and_notes_nothing,
    a_refused_first_message_leaves_nothing,
    a_conversations_record_outlives_its_tasks,
    a_record_needs_no_task_and_its_first_writer_wins,
    pauses_follow_their_tasks_in_every_index,
    pages_and_totals_agree_with_a_plain_filter,
    words_are_found_in_any_case_and_script_and_are_never_syntax,
    the_text_is_searched_as_it_folds,
    withheld_and_refused_answers_are_never_indexed,
    the_index_follows_a_task_and_misses_no_commit,
    filters_and_pages_agree_with_a_plain_filter,
    conversations_are_listed_by_their_last_turn_and_paged,
    a_turn_that_is_answered_late_keeps_its_place,
    a_purged_task_leaves_the_index_even_while_it_is_being_indexed,
    a_huge_task_is_indexed_up_to_the_limits,
    a_task_counts_once_when_it_ends,
    figures_are_summed_by_slot_and_by_caller,
    retention_removes_a_callers_figures_and_keeps_the_total,
}

type Any = Arc<dyn Store>;

fn webhook(id: &str, url: &str) -> Webhook {
    let config = PushConfig { id: Some(id.into()), token: Some("secret".into()), ..PushConfig::new(url) };
    Webhook { config, version: Version::V0_3 }
}

async fn ids(store: &Any, query: Query) -> Vec<String> {
    store.list(&alice(), query).await.unwrap().tasks.into_iter().map(|found| found.task.id).collect()
}

async fn every_kind_of_entry_reads_back_unchanged(store: Any) {
    let task = start(&*store, "t").await;
    let data: Json = r#"{"z":9007199254740993,"a":1.0}"#.parse().unwrap();
    let parts = [Part::data(data.clone()), Part::file(vec![0, 255], "a.bin", "application/octet-stream")];
    let entries = vec![
        Entry::Artifact(ArtifactUpdate { artifact: Artifact::new("a", parts), ..ArtifactUpdate::default() }),
        Entry::Checkpoint(data.clone()),
        Entry::Waiting,
        status(AuthRequired),
        Entry::WaitEnded,
        Entry::Adopted,
        Entry::Input(Arc::new(Input {
            message: Message::user("more"),
            metadata: Fields::from_iter([("k", data.clone())]),
            accepted_output_modes: vec!["text/plain".into()],
            extensions: vec!["urn:x".into()],
            extra: Fields::from_iter([("new", "field")]),
            received: Some(Timestamp::now()),
            trace: Some(Box::new(a2ax_store::TraceContext {
                traceparent: "00-a-b-01".into(),
                tracestate: "k=v".into(),
            })),
        })),
        Entry::Refused(ProtocolError::new(ErrorKind::RateLimited, "later")),
        Entry::Refused(ProtocolError { details: vec![data.clone()], ..ProtocolError::new(ErrorKind::Other(7), "no") }),
        Entry::Replied(Message::agent("hello")),
    ];
    assert_eq!(add(&*store, &task, 2, entries.clone(), Lease::Hold).await, committed(12));

    assert_eq!(*store.read(&task, 2).await.unwrap().unwrap().entries, entries);
    assert_eq!(store.read(&task, 12).await, Ok(None));
    let snapshot = store.load(&task).await.unwrap().unwrap();
    assert_eq!((snapshot.seq, snapshot.checkpoint), (12, Some(data)));
    assert!(snapshot.task.history.iter().all(|message| message.text() != "more"), "a refused input is no history");
}

async fn of_many_writes_at_one_place_exactly_one_wins(store: Any) {
    let task = start(&*store, "t").await;
    let results = join_all((0..20).map(|n| add(&*store, &task, 2, vec![chunk(&n.to_string())], Lease::Hold))).await;

    let winners: Vec<_> = (0..20).filter(|n| results[*n] != Appended::Conflict).collect();
    assert_eq!(winners.len(), 1);
    assert_eq!(store.load(&task).await.unwrap().unwrap().task.answer(), winners[0].to_string());
    assert_eq!(store.append(opening(&task, "c", status(Working), Lease::Hold)).await, Ok(Appended::Conflict));
}

async fn nothing_follows_a_final_status(store: Any) {
    let task = start(&*store, "t").await;
    let cancel = || store.append(Append::new(task.clone(), Expect::Unfinished, [status(Canceled)], Lease::Release));

    assert_eq!(cancel().await, Ok(committed(3)));
    assert_eq!(cancel().await, Ok(Appended::Conflict));
    assert_eq!(add(&*store, &task, 3, vec![status(Completed)], Lease::Release).await, Appended::Conflict);
}

async fn another_scope_finds_nothing(store: Any) {
    let repeat = IdempotencyKey { digest: [1; 16], since: second(0) };
    let first = opening(&alice().task("t"), "c", status(Working), Lease::Hold);
    store.append(Append { dedupe: Some(Dedupe::Remember(repeat)), ..first }).await.unwrap();

    for other in [Scope::new("agent", "", "bob"), Scope::new("agent", "x", "alice"), Scope::new("other", "", "alice")] {
        let task = other.task("t");
        assert_eq!(store.load(&task).await, Ok(None));
        assert_eq!(store.read(&task, 0).await, Err(Error::Gone));
        assert_eq!(add(&*store, &task, 2, vec![chunk("x")], Lease::Hold).await, Appended::Conflict);
        assert_eq!(store.list(&other, Query::default()).await.unwrap().total, 0);
        assert_eq!(store.find_duplicate(&other, repeat).await, Ok(None));
        assert_eq!(store.put_webhook(&task, webhook("w", "u")).await, Ok(false));
        assert_eq!(store.delete_webhook(&task, "w").await, Ok(false));
        assert_eq!(store.webhooks(&task).await, Ok(None));
    }
}

async fn a_cursor_gets_every_entry_however_far_behind(store: Any) {
    let task = start(&*store, "t").await;
    let (snapshot, mut cursor) = Cursor::open(store.clone(), &task).await.unwrap().unwrap();
    let chunks: Vec<_> = (0..3000).map(|n| chunk(&format!("{n:0100}"))).collect();
    for (written, batch) in (snapshot.seq..).step_by(1000).zip(chunks.chunks(1000)) {
        add(&*store, &task, written, batch.to_vec(), Lease::Hold).await;
    }
    for expected in &chunks {
        assert_eq!(cursor.next().await.as_ref(), Ok(expected));
    }

    let (live, _) =
        tokio::join!(cursor.next(), async { add(&*store, &task, 3002, vec![chunk("live")], Lease::Hold).await });
    assert_eq!(live, Ok(chunk("live")));
}

async fn lists_page_newest_first_and_filter(store: Any) {
    let tasks = [("a", "c1", Completed, 1), ("b", "c2", Failed, 2), ("c", "c1", Failed, 2), ("d", "c2", Working, 0)];
    for (id, context, state, time) in tasks {
        store.append(opening(&alice().task(id), context, status_at(state, time), Lease::Release)).await.unwrap();
    }
    add(&*store, &alice().task("d"), 2, vec![chunk("out"), status_at(Completed, 3)], Lease::Release).await;
    let hidden = Append::new(alice().task("h"), Expect::New { context_id: "c1".into() }, [input("hi")], Lease::Hold);
    store.append(hidden).await.unwrap();

    let first = store.list(&alice(), Query { limit: 2, ..Query::default() }).await.unwrap();
    assert_eq!((first.total, &*first.tasks[0].task.id, &*first.tasks[1].task.id), (4, "d", "c"));
    assert!(first.tasks[0].task.artifacts.is_empty());
    let rest = store.list(&alice(), Query { limit: 2, after: first.next, ..Query::default() }).await.unwrap();
    assert_eq!((rest.total, &*rest.tasks[0].task.id, &*rest.tasks[1].task.id, rest.next), (4, "b", "a", None));

    let in_c1 = Query { context_id: Some("c1".into()), ..Query::default() };
    assert_eq!(ids(&store, in_c1.clone()).await, ["c", "a"]);
    assert_eq!(ids(&store, Query { hidden: true, ..in_c1.clone() }).await, ["h", "c", "a"]);
    let uncounted = store.list(&alice(), Query { counted: false, ..in_c1.clone() }).await.unwrap();
    assert_eq!((uncounted.tasks.len(), uncounted.total), (2, 0));
    assert_eq!(ids(&store, Query { state: Some(Failed), ..in_c1 }).await, ["c"]);
    assert_eq!(ids(&store, Query { state: Some(Failed), ..Query::default() }).await, ["c", "b"]);
    assert_eq!(ids(&store, Query { state: Some(Completed), ..Query::default() }).await, ["d", "a"]);
    assert_eq!(ids(&store, Query { since: Some(second(2)), ..Query::default() }).await, ["d", "c", "b"]);
    assert_eq!(ids(&store, Query { since: Timestamp::new(2, 1).ok(), ..Query::default() }).await, ["d"]);
}

async fn a_page_stays_within_its_size(store: Any) {
    for id in ["a", "b"] {
        let task = start(&*store, id).await;
        add(&*store, &task, 2, vec![chunk(&"x".repeat(5000))], Lease::Hold).await;
    }
    let query = Query { artifacts: true, max_size: 4000, ..Query::default() };
    let page = store.list(&alice(), query.clone()).await.unwrap();

    assert_eq!((page.tasks.len(), page.tasks[0].task.answer().len()), (1, 5000));
    assert_eq!(ids(&store, Query { after: page.next, ..query.clone() }).await, ["a"]);
    assert_eq!(ids(&store, Query { artifacts: false, ..query }).await, ["b", "a"]);
}

async fn concurrent_duplicates_make_one_task(store: Any) {
    let key = IdempotencyKey { digest: [7; 16], since: second(0) };
    let send = |id: String, key| {
        let first = opening(&alice().task(id), "c", status(Working), Lease::Hold);
        store.append(Append { dedupe: Some(Dedupe::Remember(key)), at: second(10), ..first })
    };
    let results = join_all((0..10).map(|n| send(n.to_string(), key))).await;
    assert_eq!(results[0], Ok(committed(2)));
    assert!(results[1..].iter().all(|result| *result == Ok(Appended::Duplicate("0".into()))));

    assert_eq!(send("late".into(), IdempotencyKey { since: second(11), ..key }).await, Ok(committed(2)));
    assert_eq!(store.find_duplicate(&alice(), key).await, Ok(Some("late".into())));
    let refusal = Append::new(alice().task("late"), Expect::At(2), [status(Failed)], Lease::Release);
    store.append(Append { dedupe: Some(Dedupe::Forget(key)), ..refusal }).await.unwrap();
    assert_eq!(store.find_duplicate(&alice(), key).await, Ok(None));
}

async fn an_abandoned_task_is_taken_once_and_its_old_holder_fenced(store: Any) {
    let (running, paused) = (start(&*store, "running").await, start(&*store, "paused").await);
    add(&*store, &paused, 2, vec![status(InputRequired)], Lease::Release).await;
    assert_eq!(store.abandoned(10).await, Ok(vec![]));

    store.hand_over().await.unwrap();
    assert_eq!(store.abandoned(10).await, Ok(vec![(running.clone(), 2)]));
    assert_eq!(add(&*store, &running, 2, vec![Entry::Adopted], Lease::Hold).await, committed(3));
    assert_eq!(add(&*store, &running, 2, vec![chunk("from the old holder")], Lease::Hold).await, Appended::Conflict);
    assert_eq!(store.abandoned(10).await, Ok(vec![]));
}

async fn a_webhook_is_due_exactly_while_it_is_behind(store: Any) {
    let task = start(&*store, "t").await;
    let claim = async || store.claim_deliveries(Timestamp::now(), 10).await.unwrap().pop();
    store.put_webhook(&task, webhook("w", "u")).await.unwrap();
    assert_eq!(claim().await, None);

    let appended = add(&*store, &task, 2, vec![chunk("a"), chunk("b")], Lease::Hold).await;
    assert_eq!(appended, Appended::Committed { seq: 4, has_webhooks: true });
    let mut delivery = claim().await.unwrap();
    assert_eq!((delivery.cursor, &delivery.task, &delivery.webhook), (2, &task, &webhook("w", "u")));
    delivery.cursor = 3;
    assert_eq!(store.advance(&delivery, DeliveryProgress::Release).await, Ok(true));
    assert_eq!(store.advance(&delivery, DeliveryProgress::Release).await, Ok(false), "the claim has ended");
    assert_eq!(claim().await.as_ref(), Some(&delivery));
    assert_eq!(claim().await, None, "it is still claimed");

    store.hand_over().await.unwrap();
    assert_eq!(claim().await.as_ref(), Some(&delivery));
    delivery.failures = 1;
    store.advance(&delivery, DeliveryProgress::RetryAt(second(9_000_000_000))).await.unwrap();
    add(&*store, &task, 4, vec![chunk("c")], Lease::Hold).await;
    assert_eq!(claim().await, None, "a new entry does not cut a backoff short");
    assert_eq!(store.claim_deliveries(Timestamp::MAX, 10).await, Ok(vec![delivery.clone()]));

    store.advance(&delivery, DeliveryProgress::Release).await.unwrap();
    delivery = claim().await.expect("it is still behind");
    delivery.cursor = 5;
    store.advance(&delivery, DeliveryProgress::Release).await.unwrap();
    assert_eq!(claim().await, None);
}

async fn webhooks_are_replaced_by_id_and_bounded(store: Any) {
    let task = start(&*store, "t").await;
    for n in 0..MAX_WEBHOOKS {
        assert_eq!(store.put_webhook(&task, webhook(&n.to_string(), "old")).await, Ok(true));
    }
    assert_eq!(store.put_webhook(&task, webhook("extra", "u")).await, Err(Error::TooManyWebhooks));
    let inline = Append::new(task.clone(), Expect::At(2), [chunk("x")], Lease::Hold);
    let inline = Append { webhook: Some(Box::new(webhook("extra", "u"))), ..inline };
    assert_eq!(store.append(inline).await, Err(Error::TooManyWebhooks));
    assert_eq!(store.load(&task).await.unwrap().unwrap().seq, 2);

    store.put_webhook(&task, webhook("1", "new")).await.unwrap();
    assert_eq!(store.delete_webhook(&task, "0").await, Ok(true));
    assert_eq!(store.delete_webhook(&task, "0").await, Ok(true));
    let configs = store.webhooks(&task).await.unwrap().unwrap();
    assert_eq!((configs.len(), &configs[0]), (MAX_WEBHOOKS - 1, &webhook("1", "new").config));
}

async fn paused_tasks_are_listed_across_scopes_longest_waiting_first(store: Any) {
    let (bob, elsewhere) = (Scope::new("agent", "", "bob"), Scope::new("other", "tenant", "alice"));
    let tasks = [
        (alice().task("a"), InputRequired, 30),
        (bob.task("b"), AuthRequired, 10),
        (elsewhere.task("c"), InputRequired, 20),
        (alice().task("d"), Working, 5),
        (alice().task("e"), Completed, 5),
    ];
    for (task, state, time) in &tasks {
        store.append(opening(task, "c", status_at(*state, *time), Lease::Release)).await.unwrap();
    }
    let all = PausedQuery { limit: 10, ..PausedQuery::default() };
    let ids = async |query| {
        store.paused(query).await.unwrap().tasks.iter().map(|(_, found)| &*found.task.id).collect::<String>()
    };

    assert_eq!(ids(all.clone()).await, "bca");
    assert_eq!(store.paused(all.clone()).await.unwrap().tasks[1].0, tasks[2].0);
    assert_eq!(ids(PausedQuery { limit: 2, ..all.clone() }).await, "bc");
    assert_eq!(ids(PausedQuery { agent: Some("agent".into()), ..all.clone() }).await, "ba");
    assert_eq!(ids(PausedQuery { caller: Some("alice".into()), ..all.clone() }).await, "ca");
    let from = Some(PageCursor { updated: second(20).as_microsecond(), id: "c".into() });
    assert_eq!(ids(PausedQuery { from, ..all.clone() }).await, "ca");

    add(&*store, &tasks[0].0, 2, vec![input("yes"), status(Working)], Lease::Hold).await;
    add(&*store, &tasks[1].0, 2, vec![status(Canceled)], Lease::Release).await;
    assert_eq!(ids(all).await, "c");
}

async fn paused_tasks_come_with_their_artifacts_on_request(store: Any) {
    let entries = [input("go"), status(Working), chunk(&"x".repeat(5000)), status_at(InputRequired, 1)];
    let new = Expect::New { context_id: "c".into() };
    store.append(Append::new(alice().task("a"), new, entries, Lease::Release)).await.unwrap();
    for artifacts in [false, true] {
        let page = store.paused(PausedQuery { limit: 1, artifacts, ..PausedQuery::default() }).await.unwrap();
        assert_eq!(page.tasks[0].1.task.artifacts.len(), usize::from(artifacts));
    }
}

async fn large_paused_tasks_come_a_few_at_a_time(store: Any) {
    for (time, (id, mebibytes)) in (1..).zip([("a", 9), ("b", 9), ("c", 0), ("d", 0), ("e", 0), ("f", 0)]) {
        let entries = [input(&"x".repeat(mebibytes << 20)), status_at(InputRequired, time)];
        store
            .append(Append::new(alice().task(id), Expect::New { context_id: "c".into() }, entries, Lease::Release))
            .await
            .unwrap();
    }
    let mut from = None;
    for expected in ["ab", "cde", "f"] {
        let page = store.paused(PausedQuery { from, limit: 3, ..PausedQuery::default() }).await.unwrap();
        assert_eq!(page.tasks.iter().map(|(key, _)| &*key.id).collect::<String>(), expected);
        from = page.next;
    }
    assert_eq!(from, None);
}

async fn a_scope_can_be_emptied_and_used_again(store: Any) {
    let bob = Scope::new("agent", "", "bob");
    for (task, time) in [(bob.task("kept"), 30), (alice().task("old"), 10)] {
        store.append(opening(&task, "c", status_at(Completed, time), Lease::Release)).await.unwrap();
    }
    store.purge(Some(second(20)), second(0)).await.unwrap();
    start(&*store, "new").await;
    for (scope, id) in [(alice(), "new"), (bob, "kept")] {
        let page = store.list(&scope, Query::default()).await.unwrap();
        assert_eq!((page.total, &*page.tasks[0].task.id), (1, id));
    }
}

async fn the_index_counts_pages_and_finds_across_scopes(store: Any) {
    let (bob, elsewhere) = (Scope::new("agent", "", "bob"), Scope::new("other", "tenant", "alice"));
    let tasks = [
        (alice().task("a"), Completed, 30),
        (bob.task("b"), Failed, 30),
        (elsewhere.task("c"), Working, 20),
        (alice().task("d"), Working, 40),
        (alice().task("e"), Completed, 5),
    ];
    for (task, state, time) in &tasks {
        store.append(opening(task, "c", status_at(*state, *time), Lease::Release)).await.unwrap();
    }
    store.append(opening(&bob.task("hidden"), "c", Entry::Waiting, Lease::Release)).await.unwrap();
    add(&*store, &tasks[3].0, 2, vec![status_at(Completed, 50)], Lease::Release).await;

    let own = store.count_by_state(Some("alice".into())).await.unwrap();
    let mut counted = Vec::from_iter(own.iter().map(|(group, tasks)| (group.scope.clone(), group.state, *tasks)));
    counted.sort_by_key(|(.., tasks)| *tasks);
    assert_eq!(counted, [(elsewhere, Working, 1), (alice(), Completed, 3)]);

    let all = Vec::from_iter(store.count_by_state(None).await.unwrap().into_iter().map(|(group, _)| group));
    let ids = |heads: &[a2ax_store::IndexedTask]| heads.iter().map(|head| &*head.key.id).collect::<String>();
    let first = store.list_summaries(all.clone(), None, 2).await.unwrap();
    assert_eq!((ids(&first), first[0].seq, first[1].state), ("db".into(), 3, Failed));
    assert_eq!(ids(&store.list_summaries(all, Some(first[1].page_cursor()), 10).await.unwrap()), "ace");
    let own = own.into_iter().map(|(group, _)| group).collect();
    assert_eq!(ids(&store.list_summaries(own, None, 10).await.unwrap()), "dace");

    assert_eq!(store.find("other".into(), "c".into()).await.unwrap().as_ref(), Some(&tasks[2].0));
    assert_eq!(store.find("agent".into(), "c".into()).await.unwrap(), None);
}

async fn only_the_answer_that_wins_is_audited(store: Any) {
    let line = |by: &str| AuditEntry {
        seq: 0,
        at: second(1),
        agent: "agent".into(),
        task_id: Some("t".into()),
        approval_id: "t.1".into(),
        need: Need::InputRequired,
        question: "Deploy?".into(),
        calls: Vec::new(),
        outcome: Verdict::Approved,
        by: Some(by.into()),
        detail: None,
    };
    let task = alice().task("t");
    store.append(opening(&task, "c", status(InputRequired), Lease::Release)).await.unwrap();
    for by in ["first", "second"] {
        let answer = Append::new(task.clone(), Expect::At(2), [input(by), status(Completed)], Lease::Release);
        store.append(Append { audit: Some(Box::new(line(by))), ..answer }).await.unwrap();
    }
    store.record(line("later")).await.unwrap();
    store.purge(Some(Timestamp::MAX), second(0)).await.unwrap();

    let audit = store.audit(None, 10).await.unwrap();
    assert_eq!(audit.iter().map(|entry| entry.by.as_deref().unwrap()).collect::<Vec<_>>(), ["later", "first"]);
    assert_eq!(store.audit(None, 1).await.unwrap(), audit[..1]);
    assert_eq!(store.audit(Some(audit[0].seq), 10).await.unwrap(), [AuditEntry { seq: audit[1].seq, ..line("first") }]);
}

/// A chunk whose part has this unknown field.
fn chunk_with_field(name: &str) -> Entry {
    let part = Part { extra: Fields::from_iter([(name, "1".parse::<Json>().unwrap())]), ..Part::text("x") };
    Entry::Artifact(ArtifactUpdate { artifact: Artifact::new("out", [part]), ..ArtifactUpdate::default() })
}

async fn an_entry_that_would_not_read_back_is_refused(store: Any) {
    let task = start(&*store, "t").await;
    let append = Append::new(task.clone(), Expect::At(2), [chunk("fine"), chunk_with_field("url")], Lease::Hold);
    let result = store.append(append).await;
    assert!(matches!(result, Err(Error::Unstorable(_))), "{result:?}");

    assert_eq!(add(&*store, &task, 2, vec![chunk_with_field("new")], Lease::Hold).await, committed(3));
    assert_eq!(*store.read(&task, 2).await.unwrap().unwrap().entries, [chunk_with_field("new")]);
}

async fn a_mistake_in_an_append_ends_no_stream(store: Any) {
    let task = start(&*store, "t").await;
    for n in 0..MAX_WEBHOOKS {
        store.put_webhook(&task, webhook(&n.to_string(), "u")).await.unwrap();
    }
    let (_, mut cursor) = Cursor::open(store.clone(), &task).await.unwrap().unwrap();
    let append = |entry| Append::new(task.clone(), Expect::At(2), [entry], Lease::Release);

    store.append(append(chunk_with_field("url"))).await.unwrap_err();
    store.append(Append { webhook: Some(Box::new(webhook("extra", "u"))), ..append(chunk("x")) }).await.unwrap_err();
    assert_eq!(cursor.next().now_or_never(), None);

    store.append(append(status(Completed))).await.unwrap();
    assert_eq!(cursor.next().await, Ok(status(Completed)));
}

async fn a_task_is_hidden_until_its_first_status_whatever_its_state(store: Any) {
    let task = alice().task("t");
    store.append(opening(&task, "c", Entry::WaitEnded, Lease::Release)).await.unwrap();
    assert!(!store.load(&task).await.unwrap().unwrap().is_visible());
    assert_eq!(store.webhooks(&task).await, Ok(None));
    assert_eq!(ids(&store, Query::default()).await, [""; 0]);
    assert_eq!(ids(&store, Query { hidden: true, ..Query::default() }).await, ["t"]);
    assert_eq!(ids(&store, Query { hidden: true, state: Some(Unspecified), ..Query::default() }).await, [""; 0]);

    assert_eq!(add(&*store, &task, 2, vec![status(Unspecified)], Lease::Hold).await, committed(3));
    assert!(store.load(&task).await.unwrap().unwrap().is_visible());
    assert_eq!(store.webhooks(&task).await, Ok(Some(Vec::new())));
    assert_eq!(ids(&store, Query::default()).await, ["t"]);
}

/// For a store that has no room for 2 MiB.
pub async fn subscribers_see_the_failure_of_a_task_that_fills_the_store(store: Any) {
    let task = start(&*store, "large").await;
    let (_, mut cursor) = Cursor::open(store.clone(), &task).await.unwrap().unwrap();
    let too_large = Append::new(task.clone(), Expect::At(2), [chunk(&"x".repeat(2 << 20))], Lease::Hold);
    assert_eq!(store.append(too_large).await, Err(Error::Full));
    assert_eq!(cursor.next().now_or_never(), None);

    add(&*store, &task, 2, vec![status(Failed)], Lease::Release).await;
    assert_eq!(cursor.next().await, Ok(status(Failed)));
}

/// For a store that refuses to end this [started](start) task. Its subscriber must get the same error.
pub async fn error_that_ends_streams(store: Any, task: &TaskKey) -> Error {
    let (_, mut cursor) = Cursor::open(store.clone(), task).await.unwrap().unwrap();
    let ending = Append::new(task.clone(), Expect::At(2), [status(Failed)], Lease::Release);
    let error = store.append(ending).await.unwrap_err();
    assert_eq!(cursor.next().now_or_never(), Some(Err(error.clone())));
    error
}
