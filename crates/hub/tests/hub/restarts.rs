//! One hub stops and another takes over its store. The binary's tests do the same with `kill -9`.

use std::time::Duration;

use a2ax_proto::{ListTasks, Message, Operation, TaskState, Version};
use a2ax_server::{Outcome, Run};
use a2ax_testkit::{Fault, Harness, Script};
use futures_util::TryStreamExt;
use tokio::time::sleep;

use crate::rig::*;

const SECOND: Duration = Duration::from_secs(1);

#[tokio::test(start_paused = true)]
async fn a_restart_at_any_moment_of_a_stream_loses_and_repeats_nothing() {
    let script = Script::new()
        .progress("begun")
        .chunk("a")
        .sleep(SECOND)
        .progress("halfway")
        .chunk("b")
        .sleep(SECOND)
        .chunk("c");
    for version in [Version::V1_0, Version::V0_3] {
        for tenths in [1, 9, 11, 19] {
            let agent = script.clone().setup().server(|server| server.dedupe(None)).start().unwrap();
            let member = || through(agent.client_builder().version(version));
            let rig = Rig::of(member()).await;
            let id = rig.client("ana").start("go").await.unwrap().task().unwrap().id.clone();
            sleep(SECOND * tenths / 10).await;

            let rig = rig.restart(member()).await;

            let events: Vec<_> = rig.client("ana").watch_task(&id).try_collect().await.unwrap();
            assert_eq!(events.iter().map(text_in).collect::<String>(), "abc");
            let history: Vec<_> = rig.settled(&id).await.history.iter().map(Message::text).collect();
            assert_eq!(history, ["go", "begun", "halfway"], "{version} after {tenths}");
            assert_eq!(agent.messages_received(), 1);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_restart_within_an_answers_new_task_keeps_both_artifacts() {
    let agent = plain(Behaves(async |run: Run| {
        write_out(&run, &run.text(), false).await?;
        if run.text() == "first" {
            return Ok(Outcome::ask("more?"));
        }
        sleep(SECOND).await;
        write_out(&run, " half", true).await?;
        Ok(Outcome::done())
    }));
    let rig = Rig::of(ignoring_task_ids(&agent)).await;
    let task = rig.send("ana", "first").await;
    let rig = rig.restart(ignoring_task_ids(&agent)).await;
    rig.client("ana").start(answer(&task, "second")).await.unwrap();
    sleep(SECOND / 2).await;

    let rig = rig.restart(ignoring_task_ids(&agent)).await;

    assert_eq!((rig.settled(&task.id).await.answer().as_str(), agent.messages_received()), ("first\nsecond half", 2));
}

/// Takes `silence` to say anything, then answers.
fn hesitant(silence: Duration, ignores_repeats: bool) -> Harness {
    let agent = Behaves(move |_| async move {
        sleep(silence).await;
        Ok(Outcome::answer("done"))
    });
    if ignores_repeats { Harness::start(agent).unwrap() } else { plain(agent) }
}

/// Restarts the hub while the agent has the message and has said nothing.
async fn restarted_in_mid_send(agent: &Harness) -> a2ax_proto::Task {
    let rig = Rig::of(upstream(agent)).await;
    let (client, message) = (rig.client("ana"), Message::user("go"));
    tokio::time::timeout(SECOND, client.send_message(message.clone())).await.unwrap_err();
    let rig = rig.restart(upstream(agent)).await;
    let task = rig.send("ana", message).await;
    assert_eq!(rig.client("ana").list_tasks(ListTasks::default()).await.unwrap().total_size, 1);
    task
}

#[tokio::test(start_paused = true)]
async fn a_send_that_a_restart_left_in_doubt_fails_with_that_reason() {
    let agent = hesitant(10 * SECOND, false);
    let reason = restarted_in_mid_send(&agent).await.reason().unwrap();
    assert!(reason.contains("cannot know whether the agent got the message"), "{reason}");
    assert_eq!(agent.messages_received(), 1);
}

#[tokio::test(start_paused = true)]
async fn unless_the_agent_ignores_repeats() {
    let agent = hesitant(10 * SECOND, true);
    assert_eq!(restarted_in_mid_send(&agent).await.answer(), "done");
    assert_eq!((agent.messages_received(), agent.tasks().await.unwrap().len()), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_waits_for_a_send_that_is_on_its_way() {
    let agent = hesitant(2 * SECOND, false);
    assert_eq!((restarted_in_mid_send(&agent).await.answer().as_str(), agent.messages_received()), ("done", 1));
}

#[tokio::test(start_paused = true)]
async fn an_answer_in_doubt_is_found_in_the_agents_history() {
    let agent = plain(Behaves(async |run: Run| {
        if !run.is_follow_up() {
            return Ok(Outcome::ask("sure?"));
        }
        sleep(6 * SECOND).await;
        Ok(Outcome::answer("done"))
    }));
    let rig = Rig::of(upstream(&agent)).await;
    let task = rig.send("ana", "go").await;
    tokio::time::timeout(SECOND, rig.client("ana").send_message(answer(&task, "yes"))).await.unwrap_err();
    agent.inject(Fault::unreachable().on([Operation::GetTask]).always());

    let rig = rig.restart(upstream(&agent)).await;
    sleep(10 * SECOND).await;
    agent.heal();

    until(async || rig.client("ana").get_task(&*task.id).await.unwrap().status.state.is_terminal()).await;
    assert_eq!((rig.settled(&task.id).await.answer().as_str(), agent.messages_received()), ("done", 2));
}

#[tokio::test(start_paused = true)]
async fn a_task_that_the_agent_forgot_fails_with_that_reason() {
    let rig = Rig::of(upstream(&mock())).await;
    let running = rig.client("ana").start("slow 100").await.unwrap().task().unwrap().id.clone();
    let paused = rig.send("ana", "ask").await;

    let fresh = mock();
    let rig = rig.restart(upstream(&fresh)).await;

    for task in [rig.settled(&running).await, rig.send("ana", answer(&paused, "yes")).await] {
        assert_eq!(task.status.state, TaskState::Failed);
        assert!(task.reason().unwrap().contains("no longer knows this task"), "{task:?}");
    }
    assert_eq!(fresh.messages_received(), 0);
}
