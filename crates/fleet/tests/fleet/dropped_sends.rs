//! What becomes of a message whose `Fleet::send` is dropped.

use std::sync::Arc;

use a2ax_client::{
    Retry,
    net::{Body, Http, SendError},
};
use a2ax_fleet::{Ledger, MemoryLedger, SentFilter};
use a2ax_proto::Operation;
use a2ax_testkit::{Fault, Gate, Script};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Method, StatusCode};
use tokio::{sync::Semaphore, time::timeout};

use crate::*;

/// Passes requests on, and holds back the replies to one HTTP method until it is released.
pub struct SlowReplies {
    agent: Arc<dyn Http>,
    method: Method,
    released: Semaphore,
}

impl SlowReplies {
    pub fn to(method: Method, agent: Arc<dyn Http>) -> Arc<Self> {
        Arc::new(Self { agent, method, released: Semaphore::new(0) })
    }

    pub fn release(&self) {
        self.released.add_permits(1);
    }
}

impl Http for SlowReplies {
    fn send(&self, request: http::Request<Bytes>) -> BoxFuture<'_, Result<http::Response<Body>, SendError>> {
        Box::pin(async {
            let is_slow = request.method() == self.method;
            let reply = self.agent.send(request).await;
            if is_slow {
                drop(self.released.acquire().await);
            }
            reply
        })
    }
}

/// Sends, and drops the future once nothing more can happen.
pub async fn send_and_drop(fleet: &Fleet, text: &str) {
    assert!(timeout(Duration::from_secs(1), fleet.send("a", text)).await.is_err());
}

fn slow_fleet(agent: &Harness, method: Method) -> (Arc<SlowReplies>, FleetBuilder) {
    let network = SlowReplies::to(method, agent.http());
    let builder = Fleet::builder().client("a", agent.client_builder().http(network.clone()));
    (network, builder)
}

#[tokio::test(start_paused = true)]
async fn a_message_that_has_left_has_its_task_remembered() {
    let agent = Script::new().wait(&Gate::new()).in_process().unwrap();
    let (network, builder) = slow_fleet(&agent, Method::POST);
    let fleet = builder.build().unwrap();

    send_and_drop(&fleet, "go").await;
    assert_eq!(fleet.ledger().sent(SentFilter::default()).await.unwrap(), []);
    network.release();
    pass(1).await;

    let remembered = fleet.journal().find("last", None).await.unwrap().unwrap();
    assert_eq!(remembered.id, agent.tasks().await.unwrap()[0].id);
    assert_eq!(remembered.preview, "go");
    assert_eq!(agent.messages_received(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_message_that_has_not_left_is_never_sent() {
    let agent = Script::echo().in_process().unwrap();
    let (network, builder) = slow_fleet(&agent, Method::GET);
    let fleet = builder.build().unwrap();

    send_and_drop(&fleet, "go").await;
    network.release();
    pass(1).await;

    assert_eq!(agent.messages_received(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_send_does_not_keep_its_fleet_alive() {
    let agent = Script::new().wait(&Gate::new()).in_process().unwrap();
    let (_network, builder) = slow_fleet(&agent, Method::POST);
    let ledger: Arc<dyn Ledger> = Arc::new(MemoryLedger::default());
    let fleet = builder.shared_ledger(ledger.clone()).build().unwrap();

    send_and_drop(&fleet, "go").await;
    drop(fleet);
    pass(1).await;

    assert_eq!(Arc::strong_count(&ledger), 1);
}

#[tokio::test(start_paused = true)]
async fn a_send_that_is_dropped_between_two_tries_is_not_tried_again() {
    for fault in [Fault::unreachable(), Fault::status(StatusCode::TOO_MANY_REQUESTS)] {
        let agent = Script::echo().in_process().unwrap();
        agent.inject(fault.on([Operation::SendStreamingMessage]));
        let retry = Retry { first_delay: Duration::from_secs(10), ..Retry::default() };
        let fleet = Fleet::builder().client("a", agent.client_builder().retry(retry)).build().unwrap();

        send_and_drop(&fleet, "go").await;
        pass(60).await;

        assert_eq!(agent.tasks().await.unwrap(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_send_does_not_wait_for_ever_for_a_silent_agent() {
    let agent = Script::new().wait(&Gate::new()).in_process().unwrap();
    let (network, builder) = slow_fleet(&agent, Method::POST);
    let fleet = builder.build().unwrap();

    send_and_drop(&fleet, "go").await;
    pass(601).await;
    network.release();
    pass(1).await;

    assert_eq!(fleet.ledger().sent(SentFilter::default()).await.unwrap(), []);
}
