//! x402, against a paywall written from its specification. No real facilitator can run here.

use std::sync::{Arc, Mutex};

use a2ax_client::net::{Body, Http, SendError};
use a2ax_fleet::{Decision, Error, Need, x402::Challenge};
use a2ax_testkit::Script;
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body_util::{BodyExt, Full};
use serde_json::json;

use crate::{
    dropped_sends::{SlowReplies, send_and_drop},
    *,
};

/// Asks as many units as the message's text says, and takes `paid:UNITS`.
struct Paywall {
    agent: Arc<dyn Http>,
    version: u8,
    payments: Mutex<Vec<Option<String>>>,
}

impl Http for Paywall {
    fn send(&self, request: http::Request<Bytes>) -> BoxFuture<'_, Result<http::Response<Body>, SendError>> {
        let body: serde_json::Value = serde_json::from_slice(request.body()).unwrap_or_default();
        let Some(price) = body["params"]["message"]["parts"][0]["text"].as_str() else {
            return self.agent.send(request);
        };
        let (header, field) =
            if self.version == 1 { ("X-PAYMENT", "maxAmountRequired") } else { ("PAYMENT-SIGNATURE", "amount") };
        let payment = request.headers().get(header).map(|value| value.to_str().unwrap().to_owned());
        self.payments.lock().unwrap().push(payment.clone());
        if payment == Some(format!("paid:{price}")) {
            return self.agent.send(request);
        }
        let offer = json!({"scheme": "exact", "network": "base", field: price, "asset": "USDC", "payTo": "0xAgent"});
        let challenge = json!({"x402Version": self.version, "accepts": [offer]}).to_string();
        let reply = http::Response::builder().status(402);
        let (reply, body) = if self.version == 1 {
            (reply, challenge)
        } else {
            (reply.header("PAYMENT-REQUIRED", BASE64_STANDARD.encode(challenge)), "{}".into())
        };
        Box::pin(async { Ok(reply.body(Full::from(body).map_err(|never| match never {}).boxed_unsync()).unwrap()) })
    }
}

fn paywalled(agent: &Harness, version: u8) -> (Arc<Paywall>, FleetBuilder) {
    let paywall = Arc::new(Paywall { agent: agent.http(), version, payments: Mutex::default() });
    let builder = Fleet::builder().client("a", agent.client_builder().http(paywall.clone()));
    (
        paywall,
        builder.payments(async |challenge: Challenge| {
            Ok(Some(format!("paid:{}", challenge.offers[0].amount.replace("13", "short"))))
        }),
    )
}

#[tokio::test(start_paused = true)]
async fn each_challenge_belongs_to_its_own_call() {
    for version in [1, 2] {
        let agent = Script::echo().in_process().unwrap();
        let (paywall, builder) = paywalled(&agent, version);
        let fleet = builder.build().unwrap();
        let person = async {
            pass(1).await;
            let mut open = fleet.approvals().list().await.unwrap();
            open.sort_by_key(|prompt| prompt.question.clone());
            assert_eq!(
                (open[0].need, open[0].question.as_str()),
                (Need::X402Payment, "Pay 5 of USDC on base to 0xAgent")
            );
            assert!(matches!(fleet.approvals().approve(&open[0].id, "ada", "yes").await, Err(Error::WrongKind)));
            fleet.approvals().deny(&open[1].id, "ada", "too dear").await.unwrap();
            fleet.approvals().pay(&open[0].id, "ada").await.unwrap();
            assert!(matches!(fleet.approvals().pay(&open[0].id, "bob").await, Err(Error::NotOpen)));
        };
        let (dear, cheap, ()) = tokio::join!(fleet.send("a", "900"), fleet.send("a", "5"), person);
        assert_eq!(cheap.unwrap().answer().await.unwrap(), "echo: 5");
        assert!(matches!(dear, Err(Error::Payment { challenge, .. }) if challenge.offers[0].amount == "900"));
        assert_eq!(*paywall.payments.lock().unwrap(), [None, None, Some("paid:5".into())]);
        assert_eq!(audit(&fleet).await, ["denied by ada: too dear", "approved by ada: "]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_approved_call_is_repeated_once_and_not_if_it_may_have_run() {
    let agent = Script::echo().in_process().unwrap();
    let (paywall, builder) = paywalled(&agent, 1);
    let fleet = builder.policy(async |_| Decision::Pay).build().unwrap();
    assert!(fleet.send("a", "13").await.unwrap_err().to_string().contains("the payment was not accepted"));
    assert_eq!(paywall.payments.lock().unwrap().len(), 2);

    let prepaid = fleet
        .client("a")
        .unwrap()
        .with_context(|context| drop(context.headers.insert("x-payment", "old".parse().unwrap())));
    assert!(prepaid.send("5").await.unwrap_err().to_string().contains("may have run"));
    assert_eq!((paywall.payments.lock().unwrap().len(), agent.messages_received()), (3, 0));
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_allows_every_question_does_not_pay_and_the_prompt_can_lapse_or_be_dropped() {
    let agent = Script::echo().in_process().unwrap();
    let fleet = paywalled(&agent, 2)
        .1
        .policy(async |_| Decision::allow("yes"))
        .approvals_expire(Duration::from_secs(60))
        .build()
        .unwrap();
    assert!(fleet.send("a", "5").await.unwrap_err().to_string().contains("nobody decided in time"));
    assert!(tokio::time::timeout(Duration::from_secs(1), fleet.send("a", "5")).await.is_err());
    pass(1).await;
    assert_eq!(audit(&fleet).await, ["expired by -: nobody decided in time", "withdrawn by -: the call was dropped"]);
    assert_eq!((fleet.approvals().list().await.unwrap().len(), agent.messages_received()), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_402_that_is_no_challenge_is_an_ordinary_error() {
    let agent = Script::echo().in_process().unwrap();
    assert!(matches!(paywalled(&agent, 1).1.build().unwrap().send("a", "-1e9").await, Err(Error::Call(_))));
}

#[tokio::test(start_paused = true)]
async fn a_send_that_is_dropped_before_its_challenge_arrives_pays_nothing() {
    let agent = Script::echo().in_process().unwrap();
    let (paywall, builder) = paywalled(&agent, 2);
    let network = SlowReplies::to(http::Method::POST, paywall.clone());
    let builder = builder.client("a", agent.client_builder().http(network.clone()));
    let fleet = builder.policy(async |_| Decision::Pay).build().unwrap();

    send_and_drop(&fleet, "5").await;
    network.release();
    pass(1).await;

    assert_eq!(*paywall.payments.lock().unwrap(), [None]);
    assert_eq!(audit(&fleet).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn the_prompt_of_a_dropped_send_cannot_be_paid() {
    let agent = Script::echo().in_process().unwrap();
    let (paywall, builder) = paywalled(&agent, 2);
    let fleet = builder.build().unwrap();

    let open = tokio::select! {
        sent = fleet.send("a", "5") => panic!("it did not wait for the payment: {sent:?}"),
        open = prompt(&fleet) => open,
    };

    assert!(matches!(fleet.approvals().pay(&open.id, "ada").await, Err(Error::NotOpen)));
    pass(1).await;
    assert_eq!(*paywall.payments.lock().unwrap(), [None]);
}
