//! An agent's own 429 makes a forwarded message wait in the hub's queue.

use std::{sync::Arc, time::Duration};

use a2ax_client::net::{Body, BoxError, Http, SendError};
use a2ax_hub::{Forwarder, Member};
use a2ax_proto::{
    Bytes, ErrorKind, Task, TaskState,
    approval::{Decision, Verdict},
};
use a2ax_server::Limits;
use a2ax_testkit::{Fault, Harness, Mock};
use futures_util::future::{BoxFuture, join_all};
use http_body_util::{BodyExt, Empty};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::rig::*;

/// A gateway that turns sends away while it has a `Retry-After` to give.
struct Gateway {
    agent: Arc<dyn Http>,
    retry_after: Mutex<Option<u64>>,
    sends: Mutex<Vec<Instant>>,
}

impl Http for Gateway {
    fn send(&self, request: http::Request<Bytes>) -> BoxFuture<'_, Result<http::Response<Body>, SendError>> {
        if String::from_utf8_lossy(request.body()).contains(r#""SendStreamingMessage""#) {
            self.sends.lock().push(Instant::now());
            if let Some(seconds) = *self.retry_after.lock() {
                let busy = http::Response::builder().status(429).header("retry-after", seconds);
                return Box::pin(async { Ok(busy.body(Empty::new().map_err(BoxError::from).boxed_unsync()).unwrap()) });
            }
        }
        self.agent.send(request)
    }
}

async fn behind_a_gateway(agent: &Harness) -> (Rig, Arc<Gateway>) {
    let gateway = Arc::new(Gateway { agent: agent.http(), retry_after: Mutex::default(), sends: Mutex::default() });
    (Rig::of(through(agent.client_builder().http(gateway.clone()))).await, gateway)
}

async fn start(rig: &Rig, text: &str) -> Task {
    rig.client("ana").start(text).await.unwrap().task().unwrap().clone()
}

#[tokio::test(start_paused = true)]
async fn the_message_is_submitted_and_goes_again_no_sooner_than_the_agent_asked() {
    let agent = mock();
    let (rig, gateway) = behind_a_gateway(&agent).await;
    *gateway.retry_after.lock() = Some(2);

    let task = start(&rig, "count").await;
    *gateway.retry_after.lock() = None;

    assert_eq!(task.status.state, TaskState::Submitted);
    assert_eq!(rig.settled(&task.id).await.answer(), "1");
    let [first, second] = gateway.sends.lock()[..] else { panic!("not two sends") };
    assert!(second - first >= Duration::from_millis(1990));
}

#[tokio::test(start_paused = true)]
async fn it_can_be_canceled_meanwhile_and_then_never_runs() {
    let agent = mock();
    let (rig, gateway) = behind_a_gateway(&agent).await;
    *gateway.retry_after.lock() = Some(60);
    let task = start(&rig, "count").await;
    *gateway.retry_after.lock() = None;

    let canceled = rig.client("ana").cancel_task(task.id).await.unwrap();

    assert_eq!((canceled.status.state, canceled.status.message), (TaskState::Canceled, None));
    sleep(Duration::from_secs(120)).await;
    assert_eq!(agent.messages_received(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_is_longer_than_the_patience_is_the_callers() {
    let (rig, gateway) = behind_a_gateway(&mock()).await;
    *gateway.retry_after.lock() = Some(3600);

    let error = rig.client("ana").send("count").await.unwrap_err();

    assert!(error.kind() == Some(ErrorKind::RateLimited) && !error.may_have_run(), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_decision_waits_too_and_outlives_a_restart() {
    let agent = plain(deployer());
    let (rig, gateway) = behind_a_gateway(&agent).await;
    let asked = rig.send("ana", "prod").await;
    *gateway.retry_after.lock() = Some(1);

    let decided = rig.api("olga").decide(&rig.only_id().await, Decision::approve()).await.unwrap();
    let rig = rig.restart(upstream(&agent)).await;

    assert_eq!(decided.status.state, TaskState::Submitted);
    assert_eq!((rig.settled(&asked.id).await.answer().as_str(), agent.messages_received()), ("deployed", 2));
    assert_eq!(rig.verdicts().await, [by(Verdict::Approved, "olga")]);
}

#[tokio::test(start_paused = true)]
async fn a_tool_call_whose_decision_is_canceled_in_the_queue_leaves_no_conversation_to_answer_in() {
    let agent = plain(deployer());
    let (rig, gateway) = behind_a_gateway(&agent).await;
    let asked = rig.send("ana", "prod").await;
    *gateway.retry_after.lock() = Some(1);
    rig.api("olga").decide(&rig.only_id().await, Decision::approve()).await.unwrap();

    rig.client("ana").cancel_task(&*asked.id).await.unwrap();
    *gateway.retry_after.lock() = None;
    rig.send("ana", in_context(&asked.context_id, "test")).await;

    let [first, second] = &agent.tasks().await.unwrap()[..] else { panic!("not two tasks") };
    assert_ne!(first.context_id, second.context_id);
}

#[tokio::test(start_paused = true)]
async fn a_burst_for_an_agent_without_a_queue_of_its_own_runs_each_message_once() {
    let limits = Limits { runs: 4, queued: 0, ..Limits::default() };
    let agent = Harness::setup(Mock::default()).server(|server| server.limits(limits)).start().unwrap();
    let rig = Rig::of(Member::upstream(Forwarder::new(agent.client().clone()))).await;

    let tasks = join_all((0..6).map(|_| rig.send("ana", "slow 0.1"))).await;

    assert!(tasks.iter().all(|task| task.answer() == "done"), "{tasks:?}");
    assert!(agent.messages_received() > 6, "none was turned away");
    assert_eq!(agent.tasks().await.unwrap().len(), 6);
}

#[tokio::test(start_paused = true)]
async fn a_backlog_outlasts_an_outage_of_its_agent() {
    for fault in [Fault::unreachable(), Fault::status(http::StatusCode::UNAUTHORIZED)] {
        let agent = mock();
        let rig = Rig::of(Member::upstream(Forwarder::new(agent.client().clone()).max_runs(1))).await;
        let mut tasks = Vec::new();
        for _ in 0..4 {
            tasks.push(start(&rig, "slow 1").await);
        }

        agent.inject(fault.always());
        sleep(Duration::from_secs(100)).await;
        agent.heal();

        for task in tasks {
            assert_eq!(rig.settled(&task.id).await.answer(), "done");
        }
        assert_eq!(received(&agent).len(), 4);
    }
}

#[tokio::test(start_paused = true)]
async fn but_not_one_that_is_longer_than_the_patience() {
    let agent = mock();
    let forwarder = Forwarder::new(agent.client().clone()).max_runs(1).patience(Duration::from_secs(5));
    let rig = Rig::of(Member::upstream(forwarder)).await;
    start(&rig, "slow 1").await;
    let queued = start(&rig, "count").await;

    agent.inject(Fault::unreachable().always());

    assert!(rig.settled(&queued.id).await.reason().unwrap().contains("cannot reach"));
}
