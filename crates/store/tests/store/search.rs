//! What every store must do to search its tasks and list its conversations.

use a2ax_proto::{ErrorKind, Json, ProtocolError, Role, TaskState::*};
use a2ax_store::{ConversationQuery, Owners, SearchQuery, TaskText, index_next};
use futures_util::future::join_all;

use super::*;

pub async fn index_all(store: &dyn Store) {
    while index_batch(store).await > 0 {}
}

pub async fn index_batch(store: &dyn Store) -> usize {
    index_next(store, |task, after| async move { store.read(&task, after).await }).await.unwrap()
}

async fn open(store: &dyn Store, task: &TaskKey, context: &str, entries: Vec<Entry>, lease: Lease) {
    let append = Append::new(task.clone(), Expect::New { context_id: context.into() }, entries, lease);
    assert!(matches!(store.append(Append { at: second(500), ..append }).await.unwrap(), Appended::Committed { .. }));
}

/// A completed task of Alice's, in a conversation of its own.
pub async fn exchange(store: &dyn Store, id: &str, asked: &str, answered: &str) {
    let entries = vec![input(asked), status(Working), chunk(answered), status(Completed)];
    open(store, &alice().task(id), &format!("context of {id}"), entries, Lease::Release).await;
}

fn saying(state: TaskState, parts: impl IntoIterator<Item = Part>) -> Entry {
    let status = TaskStatus { message: Some(Message::new(Role::Agent, parts)), ..state.into() };
    Entry::Status(StatusUpdate { status, ..StatusUpdate::default() })
}

fn reply(text: &str) -> Entry {
    Entry::Replied(Message::new(Role::Agent, [Part::text(text)]))
}

async fn ids(store: &dyn Store, query: SearchQuery) -> Vec<String> {
    store.search(query).await.unwrap().into_iter().map(|found| found.exchange.key.id.to_string()).collect()
}

/// The ids of the matches, with spaces between them.
pub async fn found(store: &dyn Store, text: &str) -> String {
    ids(store, SearchQuery { text: Some(text.into()), ..SearchQuery::default() }).await.join(" ")
}

/// Each conversation's context, turns, first exchange and latest.
pub async fn conversations(store: &dyn Store, owners: Owners) -> Vec<String> {
    let mut all = Vec::new();
    let mut query = ConversationQuery { owners, after: None, limit: 2 };
    loop {
        let page = store.conversations(query.clone()).await.unwrap();
        let Some(last) = page.last() else { return all };
        query.after = Some(last.cursor);
        all.extend(
            page.iter()
                .map(|one| format!("{} {} {}-{}", one.context_id, one.turns, one.first.key.id, one.latest.key.id)),
        );
    }
}

pub async fn words_are_found_in_any_case_and_script_and_are_never_syntax(store: Arc<dyn Store>) {
    exchange(&*store, "t1", "Où est le CAFÉ?", "In der Hauptstraße, or near it").await;
    exchange(&*store, "t2", "明日の東京都の天気は", "วันนี้อากาศดีมาก 서울에서 만나요 🎉").await;
    exchange(&*store, "t3", "A cafe in 京都 and 東京", "Привет, ЁЖИК! 50% of O'Brien's\0order").await;
    index_all(&*store).await;

    for (text, expected) in [
        ("cafe", "t3 t1"),
        ("  CAFE\u{301} hauptstrasse ", "t1"),
        ("caf", ""),
        ("cafe missing", ""),
        ("東京", "t3 t2"),
        ("東京都", "t2"),
        ("気", "t2"),
        ("東京都の天気", "t2"),
        ("อากาศ", "t2"),
        ("서울 🎉", "t2"),
        ("ежик o'brien order", "t3"),
        ("cafe OR", "t1"),
        ("NEAR(cafe", "t1"),
        ("\"cafe\" -hauptstrasse", "t1"),
        ("caf* | caf:* & !x", ""),
        ("'; DROP TABLE tasks; --", ""),
        ("%\0\\", ""),
        ("t2", "t2"),
        ("T2", "t2"),
        ("context of t3", "t3"),
        (" ", "t3 t2 t1"),
    ] {
        assert_eq!(found(&*store, text).await, expected, "{text:?}");
    }
}

pub async fn the_text_is_searched_as_it_folds(store: Arc<dyn Store>) {
    let rewrite = |text| {
        Entry::Artifact(ArtifactUpdate { artifact: Artifact::new("draft", [Part::text(text)]), ..Default::default() })
    };
    let mut thought = Part::text("pondering");
    thought.metadata.insert("adk_thought", serde_json::Value::Bool(true));
    let mut call = Part::data(serde_json::json!({ "name": "sign_in", "args": { "secret": "swordfish" } }));
    call.metadata.insert("adk_type", "function_call");
    let data = Part::data(r#"{"city": "a\nZ\u00fcrich", "number": 4711}"#.parse::<Json>().unwrap());
    let file = Part::file(b"inside".to_vec(), "invoice.pdf", "application/pdf");
    let mut entries =
        vec![input("go"), status(Working), chunk("Reim"), chunk("bursed "), rewrite("scrapped"), rewrite("kept")];
    entries
        .extend(["The", " par", "cel", " has", " arr", "ived", "."].map(|token| saying(Working, [Part::text(token)])));
    entries.push(saying(Completed, [thought, call, data, file]));
    open(&*store, &alice().task("t"), "c", entries, Lease::Release).await;
    open(&*store, &alice().task("direct"), "c", vec![input("ping"), reply("pong")], Lease::Release).await;
    open(&*store, &alice().task("untaken"), "c", vec![input("ping")], Lease::Release).await;
    index_all(&*store).await;

    assert_eq!(found(&*store, "reimbursed kept parcel arrived zurich 4711 invoice.pdf").await, "t");
    for absent in ["reim", "scrapped", "pondering", "swordfish", "inside"] {
        assert_eq!(found(&*store, absent).await, "", "{absent}");
    }
    assert_eq!(found(&*store, "ping").await, "direct");
    assert_eq!(found(&*store, "pong").await, "direct");
}

pub async fn withheld_and_refused_answers_are_never_indexed(store: Arc<dyn Store>) {
    let mut marked = Message::user("marked");
    marked.metadata.insert(Input::WITHHELD, "yes");
    let marked = Entry::Input(Arc::new(Input { message: marked, ..Input::default() }));
    let refusal = Entry::Refused(ProtocolError::new(ErrorKind::InvalidParams, "no"));
    let task = alice().task("t");
    open(&*store, &task, "c", vec![input("first"), status(AuthRequired)], Lease::Release).await;
    let later = [input("credential"), status(InputRequired), marked, status(InputRequired), input("unwanted"), refusal];
    for (at, entry) in (2..).zip(later.into_iter().chain([input("taken"), status(Completed)])) {
        add(&*store, &task, at, vec![entry], Lease::Release).await;
        index_all(&*store).await;
        for secret in ["credential", "marked", "withheld", "unwanted"] {
            assert_eq!(found(&*store, secret).await, "", "{secret} after {at}");
        }
    }
    assert_eq!(found(&*store, "first taken").await, "t");
}

pub async fn the_index_follows_a_task_and_misses_no_commit(store: Arc<dyn Store>) {
    let in_state =
        async |state| ids(&*store, SearchQuery { states: Some(vec![state]), ..SearchQuery::default() }).await;
    let task = start(&*store, "t").await;
    index_all(&*store).await;
    assert_eq!(in_state(Working).await, ["t"]);

    // The log is too large to come with its mark, so the next answer lands while it is being read.
    let question = saying(InputRequired, [Part::text("Which size?")]);
    add(&*store, &task, 2, vec![chunk(&"long ".repeat(20_000)), question], Lease::Release).await;
    let store_ref = &*store;
    let answer_meanwhile = |key, after| async move {
        add(store_ref, &key, 4, vec![input("medium"), status(Working)], Lease::Hold).await;
        store_ref.read(&key, after).await
    };
    assert_eq!(index_next(store_ref, answer_meanwhile).await.unwrap(), 1);
    assert_eq!(found(&*store, "size").await, "t");
    index_all(&*store).await;
    assert_eq!(found(&*store, "medium").await, "t");

    add(&*store, &task, 6, vec![chunk(" shipped")], Lease::Hold).await;
    assert_eq!(index_batch(&*store).await, 0, "a chunk leaves no mark");
    add(&*store, &task, 7, vec![status(Completed)], Lease::Release).await;
    // An indexer that dies before it saves leaves the mark.
    let failed = index_next(store_ref, |_, _| async { Err(a2ax_store::Error::Full) }).await;
    assert!(failed.is_err());
    index_all(&*store).await;
    assert_eq!(found(&*store, "hi size medium shipped").await, "t");
    assert_eq!((in_state(Working).await.len(), in_state(Completed).await.len()), (0, 1));
    assert_eq!(conversations(&*store, Owners::default()).await, ["c 1 t-t"]);
}

pub async fn filters_and_pages_agree_with_a_plain_filter(store: Arc<dyn Store>) {
    const TASKS: i64 = 1500;
    let scope_of =
        |n: i64| Scope::new(format!("agent{}", n % 2), format!("tenant{}", n % 3), format!("caller{}", n % 7));
    let state_of = |n: i64| if n % 5 == 0 { Failed } else { Completed };
    // One poll sends each append on its way, so they arrive in this order.
    let appends = (0..TASKS).map(|n| {
        let entries = [input(&format!("common word{}", n % 11)), status_at(state_of(n), n)];
        let expect = Expect::New { context_id: format!("c{}", n % 13) };
        store.append(Append::new(scope_of(n).task(format!("{n:04}")), expect, entries, Lease::Release))
    });
    assert!(join_all(appends).await.iter().all(Result::is_ok));
    assert!(store.has_backlog().await.unwrap());
    assert_eq!(store.unindexed().await.unwrap(), 1500);
    index_all(&*store).await;
    assert!(!store.has_backlog().await.unwrap());

    let any = SearchQuery { limit: 100, ..SearchQuery::default() };
    let names = |names: &[&str]| Some(names.iter().map(ToString::to_string).collect());
    let owners =
        Owners { caller: Some("caller3".into()), agents: names(&["agent1", "x"]), tenants: names(&["tenant0"]) };
    type IsExpected = fn(i64) -> bool;
    let cases: [(SearchQuery, IsExpected); 8] = [
        (SearchQuery { text: Some("common".into()), ..any.clone() }, |_| true),
        (SearchQuery { text: Some("word4".into()), states: Some(vec![Failed, Working]), ..any.clone() }, |n| {
            n % 55 == 15
        }),
        (SearchQuery { owners, limit: 7, ..any.clone() }, |n| n % 42 == 3),
        (SearchQuery { since: Some(second(700)), until: Some(second(950)), ..any.clone() }, |n| {
            (700..950).contains(&n)
        }),
        (SearchQuery { context_id: Some("c2".into()), ..any.clone() }, |n| n % 13 == 2),
        (SearchQuery { id: Some("0042".into()), ..any.clone() }, |n| n == 42),
        (SearchQuery { text: Some("caller3".into()), ..any.clone() }, |_| false),
        (SearchQuery { owners: Owners { agents: names(&[]), ..Owners::default() }, ..any.clone() }, |_| false),
    ];
    for (mut query, is_expected) in cases {
        let mut matched = Vec::new();
        while let page @ [.., last] = &store.search(query.clone()).await.unwrap()[..] {
            assert!(page.len() <= query.limit);
            query.before = Some(last.position);
            matched.extend(page.iter().map(|found| found.exchange.key.id.parse::<i64>().unwrap()));
        }
        // A database may number the tasks of one commit in any order.
        matched.sort_unstable();
        assert_eq!(matched, Vec::from_iter((0..TASKS).filter(|n| is_expected(*n))), "{query:?}");
    }
}

pub async fn conversations_are_listed_by_their_last_turn_and_paged(store: Arc<dyn Store>) {
    let bob = Scope::new("other", "acme", "bob");
    let turn = async |task: TaskKey, context, time| {
        open(&*store, &task, context, vec![input("hi"), status_at(Completed, time)], Lease::Release).await;
    };
    turn(alice().task("a1"), "chat", 10).await;
    turn(bob.task("b1"), "chat", 20).await;
    turn(alice().task("a2"), "side", 30).await;
    index_all(&*store).await;
    turn(alice().task("a3"), "chat", 40).await;
    open(&*store, &alice().task("a4"), "chat", vec![input("hi"), reply("hello")], Lease::Release).await;
    index_all(&*store).await;

    let all = Owners::default();
    assert_eq!(conversations(&*store, all.clone()).await, ["chat 3 a1-a4", "side 1 a2-a2", "chat 1 b1-b1"]);
    for bobs in [
        Owners { caller: Some("bob".into()), ..all.clone() },
        Owners { agents: Some(vec!["other".into()]), ..all.clone() },
        Owners { tenants: Some(vec!["acme".into()]), ..all.clone() },
    ] {
        assert_eq!(conversations(&*store, bobs).await, ["chat 1 b1-b1"]);
    }
    let of_both = Owners { agents: Some(["other", "agent", "other"].map(String::from).into()), ..all.clone() };
    assert_eq!(conversations(&*store, of_both).await, conversations(&*store, all.clone()).await);

    let newest = store.turns(&alice(), "chat", None, 2).await.unwrap();
    assert_eq!(
        Vec::from_iter(newest.iter().map(|turn| (&*turn.key.id, turn.state))),
        [("a4", None), ("a3", Some(Completed))]
    );
    let older = store.turns(&alice(), "chat", Some("a3"), 2).await.unwrap();
    assert_eq!(Vec::from_iter(older.iter().map(|turn| &*turn.key.id)), ["a1"]);
    assert_eq!(store.turns(&Scope::new("agent", "", "eve"), "chat", None, 2).await.unwrap(), []);

    store.purge(Some(second(35)), second(0)).await.unwrap();
    assert_eq!(conversations(&*store, all).await, ["chat 2 a3-a4"]);
}

pub async fn a_turn_that_is_answered_late_keeps_its_place(store: Arc<dyn Store>) {
    let first = alice().task("1");
    open(&*store, &first, "c", vec![input("hi"), status_at(InputRequired, 10)], Lease::Release).await;
    open(&*store, &alice().task("2"), "c", vec![input("hi"), status_at(Completed, 20)], Lease::Release).await;
    add(&*store, &first, 2, vec![input("yes"), status_at(Completed, 30)], Lease::Release).await;
    index_all(&*store).await;

    assert_eq!(conversations(&*store, Owners::default()).await, ["c 2 1-1"]);
    assert_eq!(&*store.turns(&alice(), "c", None, 1).await.unwrap()[0].key.id, "2");
}

pub async fn a_purged_task_leaves_the_index_even_while_it_is_being_indexed(store: Arc<dyn Store>) {
    exchange(&*store, "indexed", "ancient", "history").await;
    index_all(&*store).await;
    exchange(&*store, "midway", "ancient", &"long ".repeat(20_000)).await;
    let store_ref = &*store;
    let purge_after_reading = |key, after| async move {
        let batch = store_ref.read(&key, after).await?;
        if batch.as_ref().is_some_and(|batch| batch.end() == 4) {
            assert_eq!(store_ref.purge(Some(second(2000)), second(0)).await?, 2);
            // SQLite gives these the row ids of the purged ones.
            exchange(store_ref, "new1", "modern", "times").await;
            exchange(store_ref, "new2", "modern", "times").await;
        }
        Ok(batch)
    };
    index_next(store_ref, purge_after_reading).await.unwrap();
    index_all(&*store).await;
    store.scrub().await.unwrap();

    assert_eq!(found(&*store, "ancient").await, "");
    assert_eq!(found(&*store, "modern").await, "new2 new1");
    assert_eq!(conversations(&*store, Owners::default()).await.len(), 2);
}

pub async fn a_huge_task_is_indexed_up_to_the_limits(store: Arc<dyn Store>) {
    let many_words = String::from_iter((0..300_000).map(|n| format!("w{n} ")));
    let entries = vec![
        input(&many_words),
        status(Working),
        chunk("early "),
        chunk(&many_words),
        saying(Failed, [Part::text("reason")]),
    ];
    open(&*store, &alice().task("t"), "c", entries, Lease::Release).await;
    index_all(&*store).await;
    assert_eq!(found(&*store, "w0 w19999 early reason").await, "t");
    assert_eq!(found(&*store, "w299999").await, "");
}

#[tokio::test]
async fn sqlite_keeps_no_term_of_a_purged_task() {
    // The term of "foobar", without the digit that FTS5 would share with the term before it.
    const TERM: &[u8] = b"171f739e27c";
    let folder = tempfile::tempdir().unwrap();
    let store = a2ax_store::Sqlite::open(folder.path().join("tasks.db")).await.unwrap();
    let holds = |text: &[u8]| {
        let mut files =
            std::fs::read_dir(folder.path()).unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
        files.any(|bytes| bytes.windows(text.len()).any(|window| window == text))
    };
    let stays = vec![input("stays"), status_at(Completed, 3000)];
    open(&store, &alice().task("stays"), "c", stays, Lease::Release).await;
    // Twice, because the first scrub leaves the index in one segment, which a merge might pass over.
    for _ in 0..2 {
        exchange(&store, "goes", "foobar", "").await;
        index_all(&store).await;
        assert!(holds(TERM));

        store.purge(Some(second(2000)), second(0)).await.unwrap();
        store.scrub().await.unwrap();

        assert!(!holds(TERM) && !holds(b"foobar") && !holds(b"context of goes"));
        assert_eq!(found(&store, "stays").await, "stays");
    }
}

#[tokio::test]
async fn a_damaged_log_holds_nothing_up() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tasks.db");
    let store = a2ax_store::Sqlite::open(&path).await.unwrap();
    exchange(&store, "damaged", "lost", "").await;
    rusqlite::Connection::open(&path).unwrap().execute("UPDATE entries SET body = x'7b'", []).unwrap();
    exchange(&store, "whole", "kept", "").await;

    assert_eq!((index_batch(&store).await, index_batch(&store).await), (2, 0));
    assert_eq!([found(&store, "kept").await, found(&store, "damaged").await], ["whole", "damaged"]);
}

#[test]
fn an_excerpt_shows_the_answer_around_its_first_match() {
    let mut text = TaskText::default();
    let answer = format!("{}Your RÉFUND\nfor 東京都 is on its way. {}", "Sorry. ".repeat(20), "Bye. ".repeat(60));
    for entry in [input("Where is my refund, please?"), status(Working), chunk(&answer)] {
        text.apply(&entry);
    }
    let shown = |query| {
        let excerpt = text.excerpt(query).unwrap();
        (Vec::from_iter(excerpt.matches.iter().map(|place| &excerpt.text[place.clone()])).join("|"), excerpt.text)
    };
    let (matches, excerpt) = shown("refund 東京都");
    assert_eq!(matches, "RÉFUND|東京都");
    assert!(excerpt.starts_with("…Sorry. ") && excerpt.contains("RÉFUND for") && excerpt.ends_with('…'), "{excerpt}");
    assert_eq!(shown("please"), ("please".into(), "Where is my refund, please?".into()));
    assert_eq!(text.excerpt("absent"), None);
}
