//! Session headers. The command line's tests follow them across processes and through a hub.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use a2ax_client::{
    locate::{Locator, LocatorStore},
    proto::*,
};
use futures_util::{FutureExt, future::BoxFuture};
use serde_json::json;
use tokio::time::timeout;

use crate::fake::*;

const HEADER: &str = "x-amzn-bedrock-agentcore-runtime-session-id";

fn busy() -> Answer {
    let error = json!({"code": -32054, "message": "Session operation in progress, please retry"});
    reply(409, json!({"jsonrpc": "2.0", "id": 1, "error": error}))
}

fn sessions(fake: &Fake) -> Vec<Option<String>> {
    fake.calls().iter().map(|seen| seen.header(HEADER).map(str::to_owned)).collect()
}

#[tokio::test(start_paused = true)]
async fn a_send_its_retry_and_the_reads_after_its_stream_share_one_session() {
    let script = || {
        [
            ("SendStreamingMessage", events([task("working", &[])], End::Cut)),
            ("GetTask", result(snapshot("completed", &["done"]))),
        ]
    };
    let mut at_agentcore = card(true);
    at_agentcore["supportedInterfaces"][0]["url"] = format!("{AGENT}/runtimes/arn/invocations/").into();
    let fake = Fake::script(at_agentcore, [("SendStreamingMessage", busy())].into_iter().chain(script()));
    assert_eq!(fake.client().send("hi").await.unwrap().answer(), "done");
    let made_up = sessions(&fake)[0].clone().unwrap();
    assert_eq!(sessions(&fake), vec![Some(made_up); 3]);

    let named = [("SendStreamingMessage", busy().with(HEADER, "theirs"))];
    let fake = Fake::script(card(true), named.into_iter().chain(script()));
    assert_eq!(fake.client().send("hi").await.unwrap().answer(), "done");
    assert_eq!(sessions(&fake), [None, Some("theirs".into()), Some("theirs".into())]);
}

#[tokio::test(start_paused = true)]
async fn two_first_messages_in_a_context_that_the_caller_chose_share_a_session() {
    let fake = Fake::agent(card(false), |_| result(task("completed", &["done"])).after(1));
    let client = fake.at(AGENT).session_header(HEADER).build().unwrap();
    let send = || client.send_message(Message { context_id: Some("mine".into()), ..Message::user("hi") });
    tokio::try_join!(send(), send()).unwrap();
    let sessions = sessions(&fake);
    assert!(sessions[0].is_some() && sessions[0] == sessions[1]);
}

struct Locked(tokio::sync::Mutex<()>);

impl LocatorStore for Locked {
    fn find<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Option<Locator>> {
        Box::pin(self.0.lock().map(|_| None))
    }

    fn keep<'a>(&'a self, _: &'a [String], _: &'a Locator) -> BoxFuture<'a, ()> {
        Box::pin(self.0.lock().map(drop))
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_left_unpolled_does_not_block_the_store() {
    let fake = Fake::agent(card(false), |_| result(snapshot("completed", &[])));
    let store = Arc::new(Locked(tokio::sync::Mutex::new(())));
    let client = fake.at(AGENT).locators(store.clone()).build().unwrap();
    let (held, moment) = (store.0.lock().await, Duration::from_secs(1));
    let mut call = Box::pin(client.get_task("t1"));
    assert!(timeout(moment, &mut call).await.is_err());
    drop(held);

    assert!(timeout(moment, store.0.lock()).await.is_ok());
    call.await.unwrap();
}

#[derive(Default)]
struct Kept(Mutex<Vec<String>>);

impl LocatorStore for Kept {
    fn find<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Option<Locator>> {
        Box::pin(async { None })
    }

    fn keep<'a>(&'a self, keys: &'a [String], locator: &'a Locator) -> BoxFuture<'a, ()> {
        self.0.lock().unwrap().extend(keys.iter().map(|key| format!("{key} {}", json!(locator))));
        Box::pin(async {})
    }
}

#[tokio::test(start_paused = true)]
async fn only_an_agent_that_needs_it_has_anything_stored_and_always_in_this_form() {
    let done = || result(task("completed", &["done"]));
    let fake = Fake::script(card(false), [("SendMessage", done()), ("SendMessage", done().with(HEADER, "s1"))]);
    let kept = Arc::new(Kept::default());
    let client = fake.at(AGENT).locators(kept.clone()).build().unwrap();
    client.send_message("hi").await.unwrap();
    assert!(kept.0.lock().unwrap().is_empty());

    client.send_message("hi").await.unwrap();
    let locator = json!({"contextId": "c1", "session": {"header": HEADER, "id": "s1", "origin": AGENT}});
    let expected = [
        format!(r#"["task","{AGENT}",null,"t1"] {locator}"#),
        format!(r#"["conversation","{AGENT}",null,"c1"] {locator}"#),
    ];
    assert_eq!(*kept.0.lock().unwrap(), expected);
}
