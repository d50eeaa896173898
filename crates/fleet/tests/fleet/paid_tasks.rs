//! One task is paid for once. The paywall and the merchant are written from x402's specifications.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use a2ax_client::net::{Body, Http, SendError};
use a2ax_fleet::{ApprovalState, Decision, Error, MemoryLedger, Need, x402::Challenge};
use a2ax_proto::Message;
use a2ax_testkit::Fault;
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body_util::{BodyExt, Full};
use serde_json::{Value, json};

use crate::{approvals::undeduplicated, *};

fn terms() -> Value {
    let offer = json!({"scheme": "exact", "network": "base", "amount": "5", "asset": "USDC", "payTo": "0xAgent"});
    json!({"x402Version": 2, "accepts": [offer]})
}

/// Gives the fleet a payer that numbers its payments, and returns how many it has signed.
fn with_payer(builder: FleetBuilder) -> (FleetBuilder, impl Fn() -> usize) {
    let signed = Arc::new(AtomicUsize::new(0));
    let counter = signed.clone();
    let payer = move |challenge: Challenge| {
        let payload = json!({"nonce": counter.fetch_add(1, Ordering::SeqCst), "amount": challenge.offers[0].amount});
        std::future::ready(Ok(Some(BASE64_STANDARD.encode(payload.to_string()))))
    };
    (builder.payments(payer), move || signed.load(Ordering::SeqCst))
}

#[derive(Clone, Copy, PartialEq)]
enum Replays {
    Refused,
    Taken,
}

/// Middleware that charges for each POST.
struct EachPost {
    agent: Arc<dyn Http>,
    replays: Replays,
    settled: Mutex<Vec<http::HeaderValue>>,
}

impl Http for EachPost {
    fn send(&self, request: http::Request<Bytes>) -> BoxFuture<'_, Result<http::Response<Body>, SendError>> {
        if request.method() == http::Method::GET {
            return self.agent.send(request);
        }
        let mut settled = self.settled.lock().unwrap();
        if let Some(payment) = request.headers().get("payment-signature")
            && (self.replays == Replays::Taken || !settled.contains(payment))
        {
            settled.push(payment.clone());
            return self.agent.send(request);
        }
        let reply = http::Response::builder().status(402);
        let reply = reply.header("payment-required", BASE64_STANDARD.encode(terms().to_string()));
        Box::pin(async { Ok(reply.body(Full::from("{}").map_err(|never| match never {}).boxed_unsync()).unwrap()) })
    }
}

fn behind_paywall(agent: &Harness, replays: Replays) -> (FleetBuilder, impl Fn() -> usize + use<>) {
    let paywall = Arc::new(EachPost { agent: agent.http(), replays, settled: Mutex::default() });
    with_payer(Fleet::builder().client("a", agent.client_builder().http(paywall)).policy(async |_| Decision::Pay))
}

fn ten_second_job() -> Harness {
    Script::new().sleep(Duration::from_secs(10)).chunk("done").in_process().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_long_task_costs_one_payment_whether_it_is_polled_or_streamed() {
    for max_streams in [0, 9] {
        let agent = ten_second_job();
        let (builder, signed) = behind_paywall(&agent, Replays::Refused);
        let fleet = builder.max_streams(max_streams).build().unwrap();

        for tasks in 1..=2 {
            assert_eq!(start(&fleet).await.result().await.unwrap().answer(), "done");
            assert_eq!(signed(), tasks);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn polls_show_the_task_s_one_payment_again() {
    let agent = ten_second_job();
    let id = agent.client().start("go").await.unwrap().task().unwrap().id.clone();
    let (builder, signed) = behind_paywall(&agent, Replays::Taken);
    let fleet = builder.max_streams(0).build().unwrap();

    assert_eq!(fleet.task("a", &id).await.unwrap().result().await.unwrap().answer(), "done");

    assert!(calls(&agent, Operation::GetTask) > 5);
    assert_eq!(signed(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_read_that_wants_another_payment_fails_even_after_a_restart() {
    for max_streams in [0, 9] {
        let agent = ten_second_job();
        let ledger = Arc::new(MemoryLedger::default());
        let before = behind_paywall(&agent, Replays::Refused).0;
        let before = before.max_streams(max_streams).shared_ledger(ledger.clone()).build().unwrap();
        let id = start(&before).await.result().await.unwrap().id;
        let client = before.client("a").unwrap();
        assert!(client.get_task(id.clone()).await.unwrap_err().to_string().contains("has been paid for"));

        let (after, signed) = behind_paywall(&agent, Replays::Taken);
        after.shared_ledger(ledger).build().unwrap().task("a", &id).await.unwrap();
        assert_eq!(signed(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_question_behind_a_paywall_can_be_answered_for_the_price_of_a_message() {
    let agent = Script::needs_input().in_process().unwrap();
    let (builder, signed) = behind_paywall(&agent, Replays::Refused);
    let fleet = builder.max_streams(0).build().unwrap();
    let task = start(&fleet).await;
    pass(60).await;

    fleet.approvals().approve(&prompt(&fleet).await.id, "ada", "it").await.unwrap();

    assert_eq!(task.result().await.unwrap().answer(), "got: it");
    assert_eq!(signed(), 2);
}

fn payment_required() -> Message {
    let mut message = Message::agent("Payment is required.");
    message.metadata.insert("x402.payment.status", "payment-required");
    message.metadata.insert("x402.payment.required", terms());
    message
}

/// The payloads of the payments that have reached the agent.
fn payments(agent: &Harness) -> Vec<Value> {
    let delivered = agent.calls().into_iter().filter(|call| call.delivered);
    let messages = delivered.filter_map(|call| call.request.message().cloned());
    let submitted = Some("payment-submitted".to_owned());
    let payments = messages.filter(|message| message.metadata.parse("x402.payment.status") == submitted);
    payments.map(|message| message.metadata.parse("x402.payment.payload").unwrap()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_task_that_pauses_for_a_payment_gets_one_in_a_message() {
    let (agent, builder) = undeduplicated(Script::new().ask(payment_required()).chunk("a picture"));
    let (builder, signed) = with_payer(builder.policy(async |_| Decision::allow("yes")));
    let fleet = builder.build().unwrap();
    let task = start(&fleet).await;
    let asked = prompt(&fleet).await;
    assert_eq!(asked.need, Need::X402Payment);
    assert_eq!(Challenge::of(&asked).unwrap().to_string(), "Pay 5 of USDC on base to 0xAgent");
    let inbox = fleet.approvals();
    assert!(matches!(inbox.approve(&asked.id, "ada", "yes").await, Err(Error::CannotDecide(_))));
    agent.inject(Fault::unreachable().on([Operation::SendStreamingMessage]));
    assert!(matches!(inbox.pay(&asked.id, "ada").await, Err(Error::ResumeFailed(_))));

    let (first, second) = tokio::join!(inbox.pay(&asked.id, "ada"), inbox.pay(&asked.id, "bob"));

    assert!(matches!((first, second), (Ok(()), Err(Error::NotOpen))));
    assert_eq!(task.result().await.unwrap().answer(), "a picture");
    assert_eq!(payments(&agent), [json!({"nonce": 0, "amount": "5"})]);
    assert_eq!(signed(), 1);
    assert_eq!(audit(&fleet).await[2], "approved by ada: ");
}

#[tokio::test(start_paused = true)]
async fn a_policy_pays_a_task_once_however_often_it_asks() {
    let agent = Script::new().ask(payment_required()).ask(payment_required()).in_process().unwrap();
    let (builder, signed) = with_payer(builder(&agent).policy(async |_| Decision::Pay));
    let fleet = builder.build().unwrap();

    start(&fleet).await.settled().await.unwrap();

    assert_eq!(prompt(&fleet).await.need, Need::X402Payment);
    assert_eq!(payments(&agent).len(), 1);
    assert_eq!(signed(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_payment_that_is_not_signed_stays_open() {
    let agent = Script::new().ask(payment_required()).in_process().unwrap();
    let fleet = builder(&agent).payments(async |_| Err("the wallet is empty".to_owned())).build().unwrap();
    start(&fleet).await;

    let refused = fleet.approvals().pay(&prompt(&fleet).await.id, "ada").await.unwrap_err();

    assert_eq!(refused.to_string(), "nothing was paid: the wallet is empty");
    assert_eq!(prompt(&fleet).await.state, ApprovalState::Pending);
    assert_eq!(agent.messages_received(), 1);
}
