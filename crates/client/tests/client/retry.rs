use std::time::Duration;

use a2ax_client::{Error, Retry, proto::DEDUPE_EXTENSION};
use serde_json::json;

use crate::fake::*;

fn done() -> Answer {
    result(snapshot("completed", &["ok"]))
}

#[tokio::test(start_paused = true)]
async fn a_read_is_retried_with_growing_waits_and_then_given_up() {
    let fake = Fake::agent(card(false), |_| reply(503, "busy"));
    assert_eq!(
        fake.client().get_task("t1").await.unwrap_err().to_string(),
        "https://agent.test/rpc answered HTTP 503 Service Unavailable: busy"
    );
    let waits: Vec<_> = fake.calls().windows(2).map(|pair| (pair[1].at - pair[0].at).as_millis()).collect();
    assert!(matches!(waits[..], [100..=201, 200..=401, 400..=801]), "{waits:?}");
}

#[tokio::test(start_paused = true)]
async fn a_send_that_provably_did_not_run_is_retried_after_retry_after() {
    let script = [Answer::NoConnection, reply(429, "").with("retry-after", "7"), done()];
    let fake = Fake::script(card(false), script.map(|answer| ("SendMessage", answer)));
    assert_eq!(fake.client().send("x").await.unwrap().answer(), "ok");
    assert_eq!(fake.calls()[2].at - fake.calls()[1].at, Duration::from_secs(7));
}

#[tokio::test(start_paused = true)]
async fn a_wait_longer_than_the_longest_is_not_waited() {
    for value in ["3600", "Fri, 31 Dec 2100 23:59:59 GMT"] {
        let fake = Fake::script(card(false), [("GetTask", reply(429, "").with("retry-after", value))]);
        assert!(fake.client().get_task("t1").await.is_err());
    }
}

#[tokio::test(start_paused = true)]
async fn a_send_that_may_have_arrived_is_not_repeated() {
    for answer in
        [Answer::Lost, reply(500, ""), reply(502, ""), reply(503, ""), events([], End::Closed), events([], End::Cut)]
    {
        let fake = Fake::script(card(true), [("SendStreamingMessage", answer)]);
        assert!(matches!(fake.client().send("x").await, Err(Error::OutcomeUnknown { .. })));
    }
}

#[tokio::test(start_paused = true)]
async fn it_is_repeated_with_the_same_id_if_the_card_or_the_caller_allows() {
    let mut deduplicating = card(false);
    deduplicating["capabilities"]["extensions"] = json!([{"uri": DEDUPE_EXTENSION}]);
    for (card, resend) in [(deduplicating, false), (card(false), true)] {
        let fake = Fake::script(card, [("SendMessage", Answer::Lost), ("SendMessage", done())]);
        fake.at(AGENT).retry(Retry { resend, ..Retry::default() }).build().unwrap().send("x").await.unwrap();
        assert_eq!(fake.calls()[0].body, fake.calls()[1].body);
    }
}

#[tokio::test(start_paused = true)]
async fn a_later_refused_connection_does_not_hide_that_the_first_try_may_have_run() {
    let fake = Fake::script(card(false), [("SendMessage", Answer::Lost), ("SendMessage", Answer::NoConnection)]);
    let client = fake.at(AGENT).retry(Retry { resend: true, retries: 1, ..Retry::default() }).build().unwrap();
    assert!(matches!(client.send("x").await, Err(Error::OutcomeUnknown { .. })));
}

#[tokio::test(start_paused = true)]
async fn refusals_and_cancels_are_not_repeated() {
    for answer in [error(-32001), reply(401, ""), reply(402, ""), reply(400, "")] {
        assert!(Fake::script(card(false), [("GetTask", answer)]).client().get_task("t1").await.is_err());
    }
    assert!(Fake::script(card(false), [("CancelTask", Answer::Lost)]).client().cancel_task("t1").await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_card_is_asked_for_again_only_when_its_server_says() {
    let mut answers = [reply(429, "").with("retry-after", "7"), reply(200, card(false))].into_iter();
    let fake = Fake::new(move |_| answers.next().unwrap());
    fake.client().card().await.unwrap();
    let seen = fake.seen();
    assert_eq!((&seen[1].url, (seen[1].at - seen[0].at).as_secs()), (&seen[0].url, 7));
}
