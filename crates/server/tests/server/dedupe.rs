use a2ax_proto::{ErrorKind::*, *};
use a2ax_server::{Limits, Outcome};
use a2ax_testkit::{Fault, Gate, Harness, Mock};
use futures_util::future::join_all;

use crate::support::*;

#[tokio::test]
async fn a_repeat_gets_the_first_task_on_any_binding_but_other_content_or_callers_do_not() {
    let mock = Harness::setup(Mock::default()).auth(alice_and_bob()).start().unwrap();
    let data = Part::data(r#"{"z":1,"a":[2.5,{"y":null,"b":true}]}"#.parse::<Json>().unwrap());
    let message = Message::new(Role::User, ["count".into(), data, Part::file("x", "x.txt", "text/plain")]);
    let alice = client(&mock, CODECS[0], Some("alice"));
    let first = send(&alice, message.clone()).await;
    for codec in CODECS {
        let client = client(&mock, codec, Some("alice"));
        assert_eq!(send(&client, message.clone()).await.id, first.id, "{codec:?}");
        assert_eq!(outlines(client.send_streaming_message(message.clone()).await.unwrap()).await, ["task completed"]);
    }

    assert_eq!(send(&alice, Message { parts: vec!["count".into()], ..message.clone() }).await.answer(), "2");
    assert_eq!(send(&client(&mock, CODECS[0], Some("bob")), message.clone()).await.answer(), "3");
    assert_eq!(send(&alice, message).await.answer(), "1");
}

#[tokio::test]
async fn concurrent_repeats_run_once_even_at_the_run_limit() {
    let folder = tempfile::tempdir().unwrap();
    let store = std::sync::Arc::new(a2ax_store::Sqlite::open(folder.path().join("tasks.db")).await.unwrap());
    let one_run = |server: a2ax_server::Builder| server.limits(Limits { runs: 1, ..Limits::default() });
    let mock = Harness::setup(Mock::default()).store(store).server(one_run).start().unwrap();
    let client = client(&mock, CODECS[0], None);
    let asked = send(&client, "ask").await;
    for (message, answer) in
        [(Message::user("count"), "1"), (to(&asked, "large"), "got large"), (Message::user("say hi"), "hi")]
    {
        let outcomes = join_all((0..20).map(|_| client.send_message(message.clone()))).await;
        let late = client.send_message(message).await.unwrap();
        assert_eq!(late.answer(), answer);
        assert!(outcomes.into_iter().all(|outcome| outcome.unwrap() == late));
    }
    assert_eq!(mock.tasks().await.unwrap().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn the_client_retries_a_lost_reply_because_the_card_allows_it() {
    let mock = Harness::start(Mock::default()).unwrap();
    mock.inject(Fault::lose_reply().times(2));
    assert_eq!(mock.client().send("count").await.unwrap().answer(), "1");
    assert_eq!(mock.messages_received(), 3);
}

#[tokio::test]
async fn a_refused_message_may_be_sent_again() {
    let ready = Gate::new();
    let make_ready = ready.clone();
    let mut moody = agent(move |_| {
        let is_ready = futures_util::FutureExt::now_or_never(ready.passed()).is_some();
        async move {
            Ok(if is_ready { Outcome::answer("yes") } else { Outcome::refuse(ProtocolError::new(RateLimited, "no")) })
        }
    });
    moody.traits.replies = true;
    let (agent, message) = (Harness::start(moody).unwrap(), Message::user("go"));
    let client = client(&agent, CODECS[0], None);

    assert_eq!(refusal(client.send_message(message.clone()).await), RateLimited);
    make_ready.open();
    assert_eq!(send(&client, message).await.answer(), "yes");
}

#[tokio::test]
async fn with_de_duplication_off_every_copy_runs() {
    let mock = Harness::setup(Mock::default()).server(|server| server.dedupe(None)).start().unwrap();
    let message = Message::user("count");
    assert_eq!(send(mock.client(), message.clone()).await.answer(), "1");
    assert_eq!(send(mock.client(), message).await.answer(), "2");
}
