use std::{sync::Arc, time::Duration};

use a2ax_proto::{ErrorKind::*, TaskState::*, *};
use a2ax_server::Limits;
use a2ax_store::Memory;
use a2ax_testkit::{Harness, Mock, Setup};
use axum::body::Body;
use futures_util::{StreamExt, stream};

use crate::support::*;

fn limited(limits: Limits) -> Setup {
    Harness::setup(Mock::default()).server(|server| server.limits(limits))
}

#[tokio::test]
async fn a_message_past_a_limit_is_refused_by_name_on_every_binding() {
    let mock = limited(Limits { request_bytes: 5000, parts: 2, text_bytes: 10, ..Limits::default() }).start().unwrap();
    let cases = [
        (vec![Part::file(vec![0; 6000], "a", "a/b")], "5000 bytes"),
        (vec![Part::text("a"); 3], "2 parts"),
        (vec![Part::text("ééé"); 2], "10 bytes of text"),
    ];
    for codec in CODECS {
        let client = client(&mock, codec, None);
        for (parts, limit) in cases.clone() {
            let refused = client.send_message(Message::new(Role::User, parts)).await;
            assert!(refused.as_ref().is_err_and(|error| error.to_string().contains(limit)), "{refused:?}");
            assert_eq!(refusal(refused), TooLarge);
        }
        assert_eq!(send(&client, Message::new(Role::User, vec![Part::text("12345"); 2])).await.status.state, Completed);
    }
}

#[tokio::test]
async fn a_request_of_many_tiny_items_is_refused_on_every_binding() {
    let mock = Harness::start(Mock::default()).unwrap();
    let crowded = |items| Message { extensions: vec!["a".into(); items], ..Message::user("hi") };
    for codec in CODECS {
        let client = client(&mock, codec, None);
        let (items, limit) =
            if codec.0 == Binding::Grpc { (500_000, "250000 values") } else { (65_537, "65536 JSON items") };
        let refused = client.send_message(crowded(items)).await;
        assert!(refused.as_ref().is_err_and(|error| error.to_string().contains(limit)), "{codec:?}");
        assert_eq!(refusal(refused), TooLarge);
        assert_eq!(send(&client, crowded(65_500)).await.status.state, Completed);
    }
}

#[tokio::test]
async fn data_may_have_any_number_of_items_and_the_deepest_can_be_listed() {
    let mock = Harness::start(Mock::default()).unwrap();
    // Five levels of the request are around it.
    let data = format!("{}{}0{}", "[".repeat(123), "0,".repeat(70_000), "]".repeat(123));
    let part = Part::data(data.parse::<Json>().unwrap());

    let task = send(mock.client(), Message::new(Role::User, vec![part.clone()])).await;

    assert_eq!(task.artifacts[0].parts.last(), Some(&part));
    assert_eq!(mock.client().list_tasks(ListTasks::default()).await.unwrap().tasks[0].history, task.history);
}

#[tokio::test]
async fn output_past_a_limit_fails_the_task_and_is_not_stored() {
    let mock = limited(Limits { event_bytes: 1000, task_bytes: 10_000, ..Limits::default() }).start().unwrap();
    for (text, limit) in
        [("burst 1 2000", "1000 bytes for one event"), ("burst 999999999999", "10000 bytes for one task")]
    {
        let task = send(mock.client(), text).await;
        assert!(task.status.state == Failed && task.reason().unwrap().ends_with(limit), "{:?}", task.reason());
        assert!(task.size() < 10_000);
    }
    let asked = send(mock.client(), "ask").await;
    assert_eq!(refusal(mock.client().send_message(to(&asked, &"x".repeat(10_000))).await), TooLarge);
}

#[tokio::test(start_paused = true)]
async fn a_run_has_an_hour() {
    let mock = Harness::start(Mock::default()).unwrap();
    assert_eq!(mock.client().send("slow 3599").await.unwrap().answer(), "done");
    let late = mock.client().send("slow 3601").await.unwrap();
    assert_eq!(late.task().unwrap().reason().unwrap(), "the run passed the time limit of 3600s");
}

#[tokio::test(start_paused = true)]
async fn one_callers_runs_and_rate_do_not_touch_another() {
    let limits =
        Limits { runs: 3, runs_per_caller: Some(2), requests_per_second: Some(5), queued: 0, ..Limits::default() };
    let mock = limited(limits).auth(alice_and_bob()).start().unwrap();
    let (alice, bob) = (client(&mock, CODECS[0], Some("alice")), client(&mock, CODECS[1], Some("bob")));
    let why = async |client: &a2ax_client::Client| {
        let error = client.send_message("hi").await.unwrap_err();
        assert_eq!(error.kind(), Some(RateLimited));
        error.to_string()
    };
    send(&alice, "ask").await;
    start(&alice, "slow 10").await;
    start(&alice, "slow 10").await;
    assert!(why(&alice).await.contains("you have reached the limit of 2 runs"));
    start(&bob, "slow 10").await;
    assert!(why(&bob).await.contains("this server has reached the limit of 3 runs"));
    why(&alice).await;
    assert!(why(&alice).await.contains("5 requests a second"));
    bob.list_tasks(ListTasks::default()).await.unwrap();

    tokio::time::sleep(Duration::from_secs(11)).await;
    assert_eq!(send(&alice, "hi").await.answer(), "hi");
}

#[tokio::test(start_paused = true)]
async fn large_bodies_share_a_budget_that_small_ones_do_not_need() {
    let mock =
        limited(Limits { request_bytes: 100_000, total_request_bytes: 100_000, ..Limits::default() }).start().unwrap();
    let (router, large) = (mock.server().router(), || rpc_send(&"x".repeat(60_000)));
    let unfinished = Body::from_stream(stream::iter([Ok::<_, std::io::Error>(large())]).chain(stream::pending()));
    let others = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let small = ask(&router, "POST /", &[], rpc_send("hi")).await;
        // The slow body has thirteen seconds, and each of these waits for ten.
        let refused = ask(&router, "POST /", &[], large()).await;
        let waited = ask(&router, "POST /", &[], large()).await;
        [small.status, refused.status, waited.status]
    };
    let (slow, others) = tokio::join!(ask(&router, "POST /", &[], unfinished), others);

    assert_eq!(slow.status, 408);
    assert_eq!(others, [200, 429, 200]);
}

#[tokio::test]
async fn a_full_memory_store_fails_the_task_that_filled_it_and_goes_on() {
    let mock = Harness::setup(Mock::default()).store(Arc::new(Memory::with_bounds(10, 1 << 20))).start().unwrap();
    assert_eq!(send(mock.client(), "burst 100 100000").await.reason().unwrap(), "the server's store is full");
    assert_eq!(refusal(client(&mock, CODECS[0], None).send_message("x".repeat(2 << 20)).await), Unavailable);
    assert_eq!(send(mock.client(), "hi").await.answer(), "hi");
}

#[tokio::test]
async fn a_long_context_id_and_short_keys_count_toward_a_task() {
    let limits = Limits { task_bytes: 1 << 20, ..Limits::default() };
    let mock = Harness::setup(Mock::default()).server(|server| server.limits(limits)).start().unwrap();
    let burst = |length| Message { context_id: Some("c".repeat(length)), ..Message::user("burst 2000 8") };
    assert_eq!(send(mock.client(), burst(36)).await.status.state, TaskState::Completed);
    assert_eq!(send(mock.client(), burst(1024)).await.status.state, TaskState::Failed);

    let keyed =
        |keys| Message { metadata: (0..keys).map(|key| (format!("{key}"), "")).collect(), ..Message::user("hi") };
    assert_eq!(send(mock.client(), keyed(9_000)).await.status.state, TaskState::Completed);
    assert_eq!(refusal(mock.client().send_message(keyed(11_000)).await), ErrorKind::TooLarge);
}
