use a2ax_client::Outcome;
use a2ax_fleet::{Error, Sent, SentFilter};
use a2ax_proto::{Event, TaskState};
use a2ax_testkit::{Fault, Gate, Script};
use futures_util::TryStreamExt;

use crate::*;

#[tokio::test(start_paused = true)]
async fn two_handles_share_one_watcher_and_one_prompt() {
    let agent = Script::needs_input().in_process().unwrap();
    let fleet = fleet(&agent);
    let first = start(&fleet).await;
    let second = fleet.task("a", &first.id()).await.unwrap();
    pass(1).await;
    assert_eq!((fleet.approvals().list().await.unwrap().len(), calls(&agent, Operation::SubscribeToTask)), (1, 1));
    second.respond("it").await.unwrap();
    assert_eq!(first.result().await.unwrap().answer(), "got: it");
    assert_eq!(audit(&fleet).await, ["answered by application: it"]);
}

#[tokio::test(start_paused = true)]
async fn watching_stops_with_the_last_handle_and_goes_on_when_the_task_is_reopened() {
    let gate = Gate::new();
    let agent = Script::new().wait(&gate).chunk("done").in_process().unwrap();
    let fleet = builder(&agent).max_streams(0).build().unwrap();
    let task = start(&fleet).await;
    let id = task.id();
    pass(10).await;
    drop(task);
    let polls = calls(&agent, Operation::GetTask);
    pass(100).await;
    assert!(polls > 0 && calls(&agent, Operation::GetTask) == polls);
    gate.open();
    assert_eq!(fleet.task("a", &id).await.unwrap().result().await.unwrap().answer(), "done");

    let polls = calls(&agent, Operation::GetTask);
    fleet.task("a", &id).await.unwrap().result().await.unwrap();
    assert_eq!(calls(&agent, Operation::GetTask), polls, "a finished task needs no call");
}

#[tokio::test(start_paused = true)]
async fn dropping_the_fleet_stops_even_a_task_with_an_open_prompt() {
    let agent = Script::needs_input().in_process().unwrap();
    let fleet = builder(&agent).max_streams(0).build().unwrap();
    start(&fleet).await.settled().await.unwrap();
    drop(fleet);
    pass(1).await;
    let before = agent.calls().len();
    pass(100).await;
    assert_eq!(agent.calls().len(), before);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_ends_badly_rejects_its_result_with_the_reason() {
    for (script, ending) in
        [(Script::new().fail("no ink"), "failed: no ink"), (Script::new().reject("no"), "was rejected: no")]
    {
        let task = start(&fleet(&script.in_process().unwrap())).await;
        assert_eq!(task.result().await.unwrap_err().to_string(), format!("task {} {ending}", task.id()));
        assert!(matches!(task.respond("x").await, Err(Error::NotPaused(_))));
        assert_eq!(task.cancel().await.unwrap(), task.state());
    }
}

#[tokio::test(start_paused = true)]
async fn a_direct_answer_is_no_task() {
    let fleet = fleet(&Script::new().reply("hi").in_process().unwrap());
    assert!(matches!(fleet.send("a", "go").await, Ok(Sent::Message(message)) if message.text() == "hi"));
    assert!(fleet.journal().tasks(SentFilter::default()).await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_cancel_ends_the_task_and_takes_its_prompt_away() {
    let agent = Script::needs_input().in_process().unwrap();
    let fleet = fleet(&agent);
    let task = start(&fleet).await;
    prompt(&fleet).await;
    assert_eq!(task.cancel().await.unwrap(), TaskState::Canceled);
    assert!(fleet.approvals().list().await.unwrap().is_empty());
    assert_eq!(fleet.ledger().sent(SentFilter::default()).await.unwrap()[0].state, TaskState::Canceled);
}

#[tokio::test(start_paused = true)]
async fn fast_and_stalled_subscribers_fold_to_the_same_task_across_drops_and_a_pause() {
    let pause = Duration::from_millis(10);
    let script =
        Script::paced(["a", "b"], pause).drop_connections().chunk("c").ask("more?").chunk("d").sleep(pause).chunk("e");
    let agent = script.in_process().unwrap();
    let fleet = builder(&agent).policy(async |_| a2ax_fleet::Decision::allow("yes")).build().unwrap();
    let task = start(&fleet).await;
    let (fast, mut stalled) = (task.subscribe(), task.subscribe());
    let opening = stalled.next().await.unwrap().unwrap();
    let fast: Vec<_> = fast.try_collect().await.unwrap();
    let stalled = [vec![opening], stalled.try_collect().await.unwrap()].concat();
    assert!(stalled.len() < fast.len());
    for events in [fast, stalled] {
        let streamed: String = events
            .iter()
            .filter_map(|event| if let Event::Artifact(chunk) = event { Some(chunk.artifact.text()) } else { None })
            .collect();
        let mut outcome = None;
        events.into_iter().for_each(|event| Outcome::fold(&mut outcome, event));
        let folded = outcome.unwrap();
        assert_eq!(
            (streamed.as_str(), folded.answer().as_str(), folded.task().unwrap().status.state),
            ("abcde", "abc\nde", TaskState::Completed)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn when_reads_run_out_the_result_fails_the_snapshot_stays_and_a_refresh_goes_on() {
    let gate = Gate::new();
    let agent = Script::new().chunk("so far").wait(&gate).chunk(", and more").in_process().unwrap();
    let task = start(&fleet(&agent)).await;
    pass(1).await;
    agent.inject(Fault::unreachable().always()).drop_connections();
    assert!(matches!(task.result().await, Err(Error::Call(_))));
    assert!(task.subscribe().try_collect::<Vec<_>>().await.is_err());
    assert_eq!(task.snapshot().task.answer(), "so far");

    agent.heal();
    gate.open();
    task.refresh().await.unwrap();
    assert_eq!(task.result().await.unwrap().answer(), "so far, and more");
}
