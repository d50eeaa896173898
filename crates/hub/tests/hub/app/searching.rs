//! Searching a hub, by its topic, its route and its client.

use std::time::Duration;

use a2ax_hub::{Access, Found, Search};
use a2ax_proto::{TaskState, Timestamp};
use a2ax_server::Principal;
use a2ax_store::{Append, Entry, Expect, Input, Lease, Scope};

use super::*;

fn words(text: &str) -> Search {
    Search { text: Some(text.into()), ..Search::default() }
}

async fn search(rig: &Rig, caller: &str, search: Search) -> Found {
    rig.api(caller).search(&search).await.unwrap()
}

async fn asked(rig: &Rig, caller: &str, wanted: Search) -> Vec<String> {
    search(rig, caller, wanted).await.hits.into_iter().map(|hit| hit.title).collect()
}

async fn until_indexed(rig: &Rig, tasks: usize) {
    until(async || search(rig, "olga", Search::default()).await.hits.len() == tasks).await;
}

#[tokio::test(start_paused = true)]
async fn a_caller_finds_their_own_and_an_operator_everyones() {
    let agent = mock();
    let roster = Roster::new(access()).agent("agent", upstream(&agent)).agent("other", Member::local(Mock::default()));
    let rig = Rig::start(roster, Arc::new(Memory::new())).await;
    let anas = rig.send("ana", "Refund for Ana").await;
    rig.send("bob", "refund for Bob").await;
    rig.builder("nina", "/agents/other").build().unwrap().send("refund for Nina").await.unwrap();
    until_indexed(&rig, 3).await;

    let of_ana = Search { caller: Some("ana".into()), ..Search::default() };
    let of_agent = Search { agent: Some("agent".into()), ..words("refund") };
    assert_eq!(asked(&rig, "olga", words("refund")).await, ["refund for Nina", "refund for Bob", "Refund for Ana"]);
    assert_eq!(asked(&rig, "olga", of_ana.clone()).await, ["Refund for Ana"]);
    assert_eq!(asked(&rig, "olga", of_agent.clone()).await, ["refund for Bob", "Refund for Ana"]);
    assert_eq!(asked(&rig, "olga", words(&anas.id)).await, ["Refund for Ana"]);
    assert_eq!(asked(&rig, "ana", words(&anas.context_id)).await, ["Refund for Ana"]);
    assert_eq!(asked(&rig, "bob", words("refund")).await, ["refund for Bob"]);
    for (caller, forbidden) in [("bob", of_ana), ("bob", words(&anas.id)), ("nina", of_agent)] {
        assert_eq!(search(&rig, caller, forbidden).await, search(&rig, caller, words("nowhere")).await);
    }
    assert_eq!(rig.get(None, "/api/search?text=refund").await.0, StatusCode::UNAUTHORIZED);

    let by_id_alone = json!({ "kind": "task", "taskId": anas.id });
    assert_eq!(entry(&rig, "olga", by_id_alone.clone()).await["data"]["title"], "Refund for Ana");
    assert_eq!(entry(&rig, "bob", by_id_alone).await["error"]["reason"], "TASK_NOT_FOUND");
}

#[tokio::test(start_paused = true)]
async fn an_operator_of_one_tenant_finds_nothing_of_another() {
    let store = Arc::new(Memory::new());
    for tenant in ["acme", "globex"] {
        let message = Message::user(format!("order of {tenant}"));
        let entries =
            [Entry::Input(Arc::new(Input { message, ..Input::default() })), Entry::Replied(Message::user("ok"))];
        let expect = Expect::New { context_id: "c".into() };
        let append = Append::new(Scope::new("agent", tenant, "ana").task(tenant), expect, entries, Lease::Release);
        a2ax_store::TaskLog::append(&*store, append).await.unwrap();
    }
    let auth = Auth::tokens([(Principal::new("olga").only_tenants(["acme"]), "olga-secret")]);
    let roster = Roster::new(Access::new(auth).operators(|_| true)).agent("agent", Member::local(Mock::default()));
    let rig = Rig::start(roster, store).await;

    until_indexed(&rig, 1).await;
    assert_eq!(asked(&rig, "olga", words("order")).await, ["order of acme"]);
    let listed = entry(&rig, "olga", json!({ "kind": "conversations" })).await;
    assert_eq!(listed["data"]["conversations"].as_array().unwrap().len(), 1);
    for (tenant, turns) in [("acme", 1), ("globex", 0)] {
        let name =
            json!({ "kind": "conversation", "agent": "agent", "contextId": "c", "caller": "ana", "tenant": tenant });
        assert_eq!(entry(&rig, "olga", name).await["data"]["turns"].as_array().unwrap().len(), turns);
    }
}

#[tokio::test(start_paused = true)]
async fn a_hit_has_its_time_and_the_words_around_the_match() {
    let rig = Rig::of(Member::local(Script::new().chunk("It left Zü").chunk("rich <today>."))).await;
    let (mut feed, first) = Feed::open(&rig, "ana", json!({ "kind": "search", "text": "zurich" })).await;
    assert_eq!(first["data"], json!({ "hits": [], "next": null, "indexing": false }));

    let task = rig.send("ana", "Where is my parcel?").await;

    assert!(feed.next().await.unwrap().to_string().contains(&task.id));
    let hit = search(&rig, "ana", words("zurich")).await.hits.remove(0);
    let excerpt = Vec::from_iter(hit.excerpt.iter().map(|stretch| (&*stretch.text, stretch.matches)));
    assert_eq!(excerpt, [("It left ", false), ("Zürich", true), (" <today>.", false)]);
    assert_eq!((hit.context_id, hit.state, hit.direct), (task.context_id, TaskState::Completed, false));
    let made = hit.created_at.unwrap();
    let next_moment = made + Duration::from_micros(1);
    for (since, until, hits) in
        [(made, next_moment, 1), (next_moment, Timestamp::MAX, 0), (Timestamp::UNIX_EPOCH, made, 0)]
    {
        let within = Search { since: Some(since), until: Some(until), ..Search::default() };
        assert_eq!(asked(&rig, "ana", within).await.len(), hits);
    }
}

#[tokio::test(start_paused = true)]
async fn pages_follow_one_another_and_a_bad_filter_is_named() {
    let rig = local_mock().await;
    for text in ["one", "fail", "three"] {
        rig.send("ana", text).await;
    }
    until_indexed(&rig, 3).await;

    let first = search(&rig, "ana", Search { limit: Some(2), ..Search::default() }).await;
    let rest = search(&rig, "ana", Search { after: first.next, ..Search::default() }).await;
    assert_eq!((first.hits.len(), &*rest.hits[0].title, rest.next), (2, "one", None));
    let failed = Search { states: vec![TaskState::Failed, TaskState::InputRequired], ..Search::default() };
    assert_eq!(asked(&rig, "ana", failed).await, ["fail"]);
    assert!(rig.get(Some("ana"), "/api/search?text=&agent=&states=").await.1.contains("three"));

    let too_long = format!("text={}", "x".repeat(501));
    for (query, named) in [
        ("since=yesterday", "since"),
        ("states=done", "states"),
        ("after=x", "after"),
        ("q=x", "`q`"),
        (&too_long, "500"),
    ] {
        let (status, body) = rig.get(Some("ana"), &format!("/api/search?{query}")).await;
        assert!(status == StatusCode::BAD_REQUEST && body.contains(named), "{query}: {body}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_credential_is_not_found_whoever_gave_it() {
    let rig = Rig::of(Member::local(Script::new().need_auth("Sign in").chunk("welcome"))).await;
    let own = rig.send("ana", "first").await;
    rig.send("ana", answer(&own, "hunter2")).await;
    rig.send("ana", "second").await;
    let olga = rig.api("olga");
    olga.approve(&olga.approvals().await.unwrap()[0].approval.id, vec![Part::text("hunter2")]).await.unwrap();

    until(async || asked(&rig, "olga", words("welcome")).await.len() == 2).await;
    assert!(asked(&rig, "olga", words("hunter2")).await.is_empty());
}
