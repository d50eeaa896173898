use std::time::Duration;

use a2ax_client::Retry;
use a2ax_fleet::{AgentState, Error, Timeline, timeline::Kind};
use a2ax_testkit::{Fault, Script};
use futures_util::{StreamExt, future::join_all};

use crate::*;

fn card_requests(fleet: &Fleet) -> usize {
    let is_request = |kind: &Kind| matches!(kind, Kind::Wire { dir: "out", method: "GetAgentCard", .. });
    fleet.timeline().entries().iter().filter(|entry| is_request(&entry.kind)).count()
}

#[tokio::test(start_paused = true)]
async fn clients_are_lazy_and_concurrent_fetches_of_a_card_are_one() {
    let agent = Script::echo().named("Echo").in_process().unwrap();
    let fleet = builder(&agent).wire_log().build().unwrap();
    assert_eq!((fleet.status("a").unwrap().state, card_requests(&fleet)), (AgentState::Idle, 0));
    assert!(join_all((0..20).map(|_| fleet.card("a"))).await.iter().all(|card| card.as_ref().unwrap().name == "Echo"));
    assert_eq!((fleet.status("a").unwrap().state, card_requests(&fleet)), (AgentState::Ready, 1));
    fleet.refresh_card("a").await.unwrap();
    assert_eq!(card_requests(&fleet), 2);
    assert!(matches!(fleet.card("b").await, Err(Error::UnknownAgent(_))));
}

#[tokio::test(start_paused = true)]
async fn the_status_tells_of_each_retry_and_success_clears_it() {
    let agent = Script::echo().in_process().unwrap();
    agent.inject(Fault::unreachable().times(2));
    let fleet = fleet(&agent);
    let statuses =
        fleet.subscribe_status("a").unwrap().filter(|status| std::future::ready(status.state == AgentState::Degraded));
    let (degraded, _) = tokio::join!(statuses.take(2).collect::<Vec<_>>(), start(&fleet));
    assert_eq!(Vec::from_iter(degraded.iter().map(|status| status.attempt)), [1, 2]);
    assert!(
        degraded.iter().all(|status| status.retry_at.is_some()
            && status.last_error.is_some()
            && status.since == degraded[0].since)
    );
    let ready = fleet.status("a").unwrap();
    assert_eq!((ready.state, ready.attempt, ready.retry_at, ready.last_error), (AgentState::Ready, 0, None, None));
}

#[tokio::test(start_paused = true)]
async fn an_unreachable_agent_is_closed_but_not_given_up_and_a_refusal_is_no_outage() {
    let agent = Script::echo().in_process().unwrap();
    agent.inject(Fault::unreachable());
    let fleet = Fleet::builder().client("a", agent.client_builder().retry(Retry::never())).build().unwrap();
    assert!(fleet.send("a", "go").await.is_err());
    assert_eq!(fleet.status("a").unwrap().state, AgentState::Closed);
    assert!(fleet.task("a", "unknown").await.is_err());
    assert_eq!(fleet.status("a").unwrap().state, AgentState::Ready);
}

#[tokio::test(start_paused = true)]
async fn the_timeline_is_bounded_and_holds_no_content() {
    let agent = Script::echo().in_process().unwrap();
    let fleet = builder(&agent).wire_log().timeline(Timeline::new(20)).build().unwrap();
    let mut live = fleet.timeline().subscribe();
    for _ in 0..10 {
        fleet.send("a", "private words").await.unwrap().answer().await.unwrap();
    }
    let (entries, json) = (
        fleet.timeline().entries(),
        serde_json::to_string(&Vec::from_iter(fleet.timeline().entries().iter().map(|e| &**e))).unwrap(),
    );
    assert_eq!((entries.len(), live.next().await.unwrap()), (20, entries[0].clone()));
    assert!(!json.contains("private"));
    for kind in ["send", "task-status", "artifact", "stream", "wire"] {
        assert!(json.contains(&format!(r#""type":"{kind}""#)), "{kind} in {json}");
    }
}

#[tokio::test(start_paused = true)]
async fn past_the_cap_on_streams_tasks_are_polled() {
    let agent = Script::new().sleep(Duration::from_secs(3)).chunk("done").in_process().unwrap();
    let fleet = builder(&agent).max_streams(2).build().unwrap();
    let tasks = join_all((0..5).map(|_| start(&fleet))).await;
    assert!(
        join_all(tasks.iter().map(TaskHandle::result)).await.into_iter().all(|task| task.unwrap().answer() == "done")
    );
    assert_eq!((calls(&agent, Operation::SendStreamingMessage), calls(&agent, Operation::SendMessage)), (2, 3));
}
