//! The list of conversations, and one of them as a thread.

use super::*;

const SEND: &str = "/api/agents/agent/messages";

fn thread(context_id: &str) -> Value {
    json!({ "kind": "conversation", "agent": "agent", "contextId": context_id })
}

fn with(mut topic: Value, name: &str, value: impl Into<Value>) -> Value {
    topic[name] = value.into();
    topic
}

fn turn_titles(thread: &Value) -> Vec<&str> {
    thread["data"]["turns"].as_array().unwrap().iter().map(|turn| turn["title"].as_str().unwrap()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_thread_has_direct_replies_questions_and_who_decided() {
    let agent = mock();
    let rig = Rig::of(upstream(&agent)).await;
    let (_, sent) = post(&rig, "ana", SEND, json!(Message::user("say hello"))).await;
    assert_eq!(sent["kind"], "reply");
    let context = sent["contextId"].as_str().unwrap();
    rig.send("ana", in_context(context, "ask")).await;
    rig.send("ana", in_context(context, "thanks")).await;
    let olga = rig.api("olga");
    olga.approve(&olga.approvals().await.unwrap()[0].approval.id, vec![Part::text("blue")]).await.unwrap();

    let seen = entry(&rig, "ana", thread(context)).await;
    assert_eq!(turn_titles(&seen), ["say hello", "ask", "thanks"]);
    let [direct, asked, _] = &seen["data"]["turns"].as_array().unwrap()[..] else { panic!("{seen}") };
    assert_eq!((&direct["direct"], &direct["state"]), (&json!(true), &json!("TASK_STATE_COMPLETED")));
    assert_eq!(direct["messages"][0]["fromUser"], true);
    assert_eq!(direct["messages"][1]["parts"], sent["message"]["parts"]);
    assert_eq!(direct["answer"], sent["message"]["parts"][0]["text"]);
    let messages = asked["messages"].as_array().unwrap();
    assert!(messages.iter().any(|message| message["decided"]["by"] == "olga"), "{asked}");
    assert!(messages.iter().chain(direct["messages"].as_array().unwrap()).all(|message| message["at"].is_string()));
    assert_eq!(seen["data"]["maySend"], true);

    let anas = with(thread(context), "caller", "ana");
    let overseen = entry(&rig, "olga", anas.clone()).await;
    assert_eq!((turn_titles(&overseen).len(), &overseen["data"]["maySend"]), (3, &json!(false)));
    assert!(turn_titles(&entry(&rig, "bob", anas).await).is_empty());
    assert!(turn_titles(&entry(&rig, "bob", thread(context)).await).is_empty());

    let list = json!({ "kind": "conversations" });
    until(async || entry(&rig, "olga", list.clone()).await["data"]["conversations"][0]["turns"] == 3).await;
    let row = entry(&rig, "ana", list.clone()).await["data"]["conversations"][0].take();
    assert_eq!((&row["title"], &row["contextId"]), (&json!("say hello"), &json!(context)));
    assert!(row["updatedAt"].is_string() && row["createdAt"].is_string());
    assert_eq!(entry(&rig, "bob", list).await["data"]["conversations"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn a_thread_that_is_watched_before_it_begins_gets_its_turn_and_then_each_chunk() {
    let go_on = Arc::new(Notify::new());
    let told = go_on.clone();
    let rig = Rig::of(Member::local(Behaves(move |run: Run| {
        let told = told.clone();
        async move {
            write_out(&run, "Hello", true).await?;
            told.notified().await;
            write_out(&run, ", world", true).await?;
            told.notified().await;
            Ok(Outcome::done())
        }
    })))
    .await;
    let (mut feed, first) = Feed::open(&rig, "ana", thread("chat")).await;
    assert!(turn_titles(&first).is_empty());

    let (_, sent) = post(&rig, "ana", SEND, json!(in_context("chat", "greet me"))).await;
    assert_eq!(sent["contextId"], "chat");
    assert!(feed.next().await.unwrap().to_string().contains("Hello"));
    go_on.notify_one();
    let path = json!([0, "data", "turns", 0, "artifacts", 0, "parts", 0, "text"]);
    assert_eq!(feed.next().await.unwrap(), json!([{ "path": path, "append": ", world" }]));
}

#[tokio::test(start_paused = true)]
async fn a_thread_and_the_list_come_in_pages() {
    let rig = local_mock().await;
    for (context, text) in [("a", "one"), ("b", "other"), ("a", "two"), ("a", "three")] {
        rig.send("ana", in_context(context, text)).await;
    }
    let page = with(thread("a"), "limit", 2);
    let newest = entry(&rig, "ana", page.clone()).await;
    let older = entry(&rig, "ana", with(page, "before", newest["data"]["older"].clone())).await;
    assert_eq!((turn_titles(&newest), turn_titles(&older)), (vec!["two", "three"], vec!["one"]));
    assert_eq!(older["data"]["older"], Value::Null);

    let page = json!({ "kind": "conversations", "limit": 1 });
    until(async || entry(&rig, "ana", page.clone()).await["data"]["conversations"][0]["turns"] == 3).await;
    let first = entry(&rig, "ana", page.clone()).await["data"].take();
    let second = entry(&rig, "ana", with(page, "after", first["next"].clone())).await["data"].take();
    assert_eq!(first["conversations"][0]["latest"]["title"], "three");
    assert_eq!((&second["conversations"][0]["title"], &second["next"]), (&json!("other"), &Value::Null));
}

#[tokio::test(start_paused = true)]
async fn turns_that_a_feed_has_no_room_for_are_only_named() {
    let rig = local_mock().await;
    rig.send("ana", in_context("c", "small")).await;
    for _ in 0..5 {
        let mut message = in_context("c", "large");
        message.parts.push(Part::file(vec![0; 6 << 20], "zeros.bin", "application/octet-stream"));
        post(&rig, "ana", SEND, json!(message)).await;
    }
    let seen = entry(&rig, "ana", thread("c")).await;
    let omitted = seen["data"]["omitted"].as_array().unwrap();
    assert_eq!(omitted[0]["title"], "small");
    assert_eq!(omitted.len() + turn_titles(&seen).len(), 6);
}
