//! An upstream at several addresses.

use std::{sync::Arc, time::Duration};

use a2ax_client::{
    Client, Credentials,
    net::{Body, Http, SendError},
};
use a2ax_hub::{Forwarder, Member, Roster};
use a2ax_proto::{Bytes, Message, Request};
use a2ax_server::Auth;
use a2ax_store::Memory;
use a2ax_testkit::{Fault, Harness, Mock};
use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use tokio::time::sleep;

use crate::rig::*;

/// Agents by their hosts, `0.example` and so on. Their cards all name a load balancer, which must never be called.
struct Replicas {
    agents: Vec<Harness>,
    hosts_called: Mutex<Vec<String>>,
}

impl Http for Replicas {
    fn send(&self, request: http::Request<Bytes>) -> BoxFuture<'_, Result<http::Response<Body>, SendError>> {
        let host = request.uri().host().unwrap().to_owned();
        self.hosts_called.lock().push(host.clone());
        let network = self.agents[host.trim_end_matches(".example").parse::<usize>().unwrap()].http();
        Box::pin(async move { network.send(request).await })
    }
}

fn replicas(count: usize) -> Arc<Replicas> {
    let start = |_| {
        let setup = Harness::setup(Mock::default()).url("https://balancer.example");
        setup.auth(Auth::tokens([("hub", "secret")])).start().unwrap()
    };
    Arc::new(Replicas { agents: (0..count).map(start).collect(), hosts_called: Mutex::default() })
}

fn member(replicas: &Arc<Replicas>, order: &[usize]) -> Member {
    let clients = order.iter().map(|index| {
        let client = Client::builder(format!("https://{index}.example")).http(replicas.clone());
        client.credentials(Credentials::new().bearer("secret"))
    });
    Member::upstream(Forwarder::balanced("agent", clients).unwrap())
}

fn messages(replicas: &Replicas) -> Vec<usize> {
    replicas.agents.iter().map(|agent| received(agent).len()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_new_conversation_goes_to_the_least_busy_address_and_idle_ones_take_turns() {
    let replicas = replicas(3);
    let rig = Rig::of(member(&replicas, &[0, 1, 2])).await;
    for _ in 0..6 {
        rig.send("ana", "hi").await;
    }
    assert_eq!(messages(&replicas), [2, 2, 2]);

    for _ in 0..2 {
        rig.client("ana").start("slow 3600").await.unwrap();
    }
    for _ in 0..5 {
        rig.send("ana", "hi").await;
    }

    let mut counts = messages(&replicas);
    counts.sort_unstable();
    assert_eq!(counts, [3, 3, 7]);
    assert!(replicas.hosts_called.lock().iter().all(|host| host != "balancer.example"));
}

#[tokio::test(start_paused = true)]
async fn conversations_and_tasks_stay_with_their_address_across_a_restart_with_another_order() {
    let replicas = replicas(2);
    let rig = Rig::of(member(&replicas, &[0, 1])).await;
    let mut tasks = Vec::new();
    for text in ["ask", "ask", "slow 10", "slow 10", "slow 3600", "slow 3600"] {
        tasks.push(rig.client("ana").start(text).await.unwrap().task().unwrap().clone());
    }
    sleep(Duration::from_secs(1)).await;

    let rig = rig.restart(member(&replicas, &[1, 0])).await;

    for task in &tasks[..2] {
        assert_eq!(rig.send("ana", answer(task, "yes")).await.answer(), "got yes");
    }
    for task in &tasks[2..4] {
        assert_eq!(rig.settled(&task.id).await.answer(), "done");
    }
    for task in &tasks[4..] {
        rig.client("ana").cancel_task(&*task.id).await.unwrap();
    }
    for _ in 0..4 {
        rig.send("ana", in_context(&tasks[1].context_id, "again")).await;
    }
    assert_eq!(messages(&replicas), [4, 8]);
    for agent in &replicas.agents {
        assert_eq!(agent.calls().iter().filter(|call| matches!(call.request, Request::CancelTask(_))).count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_conversation_from_the_time_of_one_address_stays_there_and_moves_only_if_that_is_removed() {
    let replicas = replicas(3);
    let alone = Client::builder("https://0.example").http(replicas.clone()).pinned();
    let rig = Rig::of(through(alone.credentials(Credentials::new().bearer("secret")))).await;
    let context = rig.send("ana", "hi").await.context_id;

    for (order, expected) in [(&[1, 2, 0][..], [4, 0, 0]), (&[1, 2], [4, 0, 3])] {
        rig.hub.reload(Roster::new(access()).agent("agent", member(&replicas, order))).await.unwrap();
        for _ in 0..3 {
            rig.send("ana", in_context(&context, "again")).await;
        }
        assert_eq!(messages(&replicas), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn hubs_that_open_one_conversation_at_once_agree_on_its_address() {
    let replicas = replicas(2);
    let store = Arc::new(Memory::new());
    let mut hubs = Vec::new();
    for order in [[0, 1], [1, 0]] {
        hubs.push(Rig::start(Roster::new(access()).agent("agent", member(&replicas, &order)), store.clone()).await);
    }

    join_all(hubs.iter().cycle().take(8).map(|hub| hub.send("ana", in_context("trip", "slow 1")))).await;

    assert!(matches!(messages(&replicas)[..], [8, 0] | [0, 8]), "{:?}", messages(&replicas));
}

#[tokio::test(start_paused = true)]
async fn an_address_that_is_down_is_left_out_until_it_answers_and_its_conversations_wait_for_it() {
    for fault in [Fault::unreachable(), Fault::status(http::StatusCode::UNAUTHORIZED)] {
        let replicas = replicas(2);
        let rig = Rig::of(member(&replicas, &[0, 1])).await;
        let context = rig.send("ana", "hi").await.context_id;
        rig.send("ana", "hi").await;
        replicas.agents[0].inject(fault.always());

        for index in 0..4 {
            rig.send("ana", in_context(&format!("new {index}"), "hi")).await;
            rig.send("ana", in_context(&format!("new {index}"), "again")).await;
            sleep(Duration::from_secs(40)).await;
        }
        let attempts = replicas.agents[0].messages_received();
        rig.send("ana", "hi").await;
        assert_eq!((messages(&replicas), replicas.agents[0].messages_received()), (vec![1, 10], attempts));
        assert!(rig.api("ana").agents().await.unwrap()[0].reachable);
        assert!(!rig.client("ana").send(in_context(&context, "again")).await.unwrap_err().may_have_run());

        replicas.agents[0].heal();
        sleep(Duration::from_secs(31)).await;
        for _ in 0..2 {
            rig.send("ana", "hi").await;
        }
        rig.send("ana", in_context(&context, "again")).await;
        assert_eq!(messages(&replicas), [3, 11]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_in_doubt_never_goes_to_another_address() {
    let replicas = replicas(2);
    let rig = Rig::of(member(&replicas, &[0, 1])).await;
    replicas.agents[0].inject(Fault::lose_reply().on_streams()).inject(Fault::unreachable().times(40));

    assert_eq!(rig.send("ana", "count").await.answer(), "1");

    assert_eq!(messages(&replicas)[1], 0);
}

#[tokio::test]
async fn an_upstream_needs_addresses_that_differ() {
    for addresses in [&[][..], &["http://localhost:1", "localhost:1"]] {
        assert!(Forwarder::balanced("agent", addresses.iter().copied().map(Client::builder)).is_err());
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_conversation_that_one_address_is_too_busy_for_goes_to_the_next() {
    let replicas = replicas(2);
    let rig = Rig::of(member(&replicas, &[0, 1])).await;
    replicas.agents[0].inject(Fault::status(http::StatusCode::TOO_MANY_REQUESTS).always());

    assert_eq!(rig.send("ana", "count").await.answer(), "1");

    assert_eq!(messages(&replicas), [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_hub_that_does_not_list_an_address_yet_sends_nothing_of_its_tasks_elsewhere() {
    let replicas = replicas(3);
    let store = Arc::new(Memory::new());
    let old = Rig::start(Roster::new(access()).agent("agent", member(&replicas, &[0, 1])), store.clone()).await;
    let new = Rig::start(Roster::new(access()).agent("agent", member(&replicas, &[2, 0, 1])), store).await;
    let task = new.send("ana", "ask").await;

    for message in [answer(&task, "yes"), in_context(&task.context_id, "more")] {
        assert!(!old.client("ana").send(message).await.unwrap_err().may_have_run());
    }
    new.send("ana", in_context(&task.context_id, "more")).await;
    let canceled = old.client("ana").cancel_task(&*task.id).await.unwrap();

    assert!(canceled.status.message.unwrap().text().contains("may still be running"));
    assert_eq!(messages(&replicas), [0, 0, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_message_in_doubt_is_not_sent_to_what_replaces_its_address() {
    for (before, after) in [(&[0, 1][..], &[1][..]), (&[0], &[1, 2])] {
        let replicas = replicas(3);
        let pinned = |order: &[usize]| match order {
            [only] => {
                let client = Client::builder(format!("https://{only}.example")).http(replicas.clone()).pinned();
                through(client.credentials(Credentials::new().bearer("secret")))
            }
            several => member(&replicas, several),
        };
        let rig = Rig::of(pinned(before)).await;
        replicas.agents[0].inject(Fault::lose_reply().on_streams()).inject(Fault::unreachable().always());
        let id = rig.client("ana").start("count").await.unwrap().task().unwrap().id.clone();

        rig.hub.reload(Roster::new(access()).agent("agent", pinned(after))).await.unwrap();

        assert!(rig.settled(&id).await.reason().unwrap().contains("may have run"));
        assert_eq!(messages(&replicas), [1, 0, 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_conversation_follows_its_reference_and_a_task_at_another_address_is_not_named() {
    let replicas = replicas(2);
    let rig = Rig::of(member(&replicas, &[0, 1])).await;
    let first = rig.send("ana", "hi").await;
    let second = rig.send("ana", "hi").await;

    rig.send("ana", Message { reference_task_ids: vec![second.id, first.id], ..Message::user("compare") }).await;

    assert_eq!(messages(&replicas), [1, 2]);
    assert_eq!(received(&replicas.agents[1])[1].reference_task_ids.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn one_messages_403_takes_no_address_down_but_one_for_every_call_does() {
    let replicas = replicas(2);
    let rig = Rig::of(member(&replicas, &[0, 1])).await;
    let forbidden = Fault::status(http::StatusCode::FORBIDDEN);
    let is_reachable = async || rig.api("ana").agents().await.unwrap()[0].reachable;
    for agent in &replicas.agents {
        agent.inject(forbidden.clone().on_streams());
    }
    for _ in 0..2 {
        rig.client("ana").send("rude").await.unwrap_err();
        assert!(is_reachable().await);
    }
    sleep(Duration::from_secs(31)).await;
    assert!(is_reachable().await);

    for agent in &replicas.agents {
        agent.inject(forbidden.clone().always());
    }
    for _ in 0..2 {
        rig.client("ana").send("hi").await.unwrap_err();
    }
    sleep(Duration::from_secs(31)).await;
    assert!(!is_reachable().await);
}
