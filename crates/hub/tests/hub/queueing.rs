//! What the queue means for a hub's approvals, its audit and its guard on contexts.

use std::time::Duration;

use a2ax_hub::{Forwarder, Member, Rules};
use a2ax_proto::{ErrorKind, ProtocolError, Task, TaskState, approval::Verdict};
use a2ax_server::{Outcome, Run, host::left_a_question_behind};
use a2ax_testkit::Harness;

use crate::rig::*;

/// Asks, takes a minute or answers at once, as the first message says. It refuses the answer to `ask in vain`.
fn agent() -> Harness {
    plain(Behaves(async |run: Run| {
        let first = run.history().next().unwrap_or(run.message()).text();
        Ok(match (&*first, run.is_follow_up()) {
            ("ask" | "ask in vain", false) => Outcome::ask("Go on?"),
            ("ask in vain", true) => Outcome::refuse(ProtocolError::invalid_params("not now")),
            ("slow", _) => {
                run.accept();
                tokio::time::sleep(Duration::from_secs(60)).await;
                Outcome::answer("at last")
            }
            _ => Outcome::answer("done"),
        })
    }))
}

async fn with_one_slot(agent: &Harness) -> Rig {
    let forwarder = Forwarder::new(agent.client().clone()).max_runs(1);
    Rig::of(Member::upstream(forwarder).approvals(Rules::default().operator_only())).await
}

/// A task whose answer, which the operator gave, waits for a slot.
async fn with_a_queued_answer(rig: &Rig, text: &str) -> Task {
    let task = rig.send("ana", text).await;
    rig.client("bob").start("slow").await.unwrap();
    let decided = rig.api("olga").approve(&rig.only_id().await, vec![]).await.unwrap();
    assert_eq!(decided.status.state, TaskState::Submitted);
    assert!(rig.api("olga").approvals().await.unwrap().is_empty());
    task
}

#[tokio::test(start_paused = true)]
async fn a_queued_decision_is_audited_once_and_reaches_the_agents_own_task_after_a_restart() {
    let agent = agent();
    let rig = with_one_slot(&agent).await;
    let task = with_a_queued_answer(&rig, "ask").await;

    let rig = rig.restart(upstream(&agent)).await;

    assert_eq!(rig.settled(&task.id).await.answer(), "done");
    assert_eq!(rig.verdicts().await, [by(Verdict::Approved, "olga")]);
    assert_eq!(received(&agent).iter().filter(|message| message.task_id.is_some()).count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_queued_decision_that_the_agent_refuses_is_asked_for_again() {
    let agent = agent();
    let rig = with_one_slot(&agent).await;
    let task = with_a_queued_answer(&rig, "ask in vain").await;

    assert_eq!(rig.settled(&task.id).await.question(), task.question());

    assert_eq!(rig.verdicts().await, [by(Verdict::Approved, "olga"), by(Verdict::ResumeFailed, "")]);
    let open = rig.api("olga").approvals().await.unwrap().remove(0);
    assert!(open.approval.note.unwrap().contains("not now"));
}

#[tokio::test(start_paused = true)]
async fn canceling_a_queued_decision_withdraws_it_and_cannot_get_past_the_question() {
    let agent = agent();
    let rig = with_one_slot(&agent).await;
    let task = with_a_queued_answer(&rig, "ask").await;

    let canceled = rig.client("ana").cancel_task(&*task.id).await.unwrap();

    assert!(left_a_question_behind(&canceled));
    assert_eq!(rig.verdicts().await, [by(Verdict::Approved, "olga"), by(Verdict::Withdrawn, "ana")]);
    assert!(agent.tasks().await.unwrap().iter().any(|theirs| theirs.status.state == TaskState::Canceled));
    assert_eq!(agent.messages_received(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_guarded_context_is_checked_when_a_message_arrives_and_not_when_its_turn_comes() {
    let agent = agent();
    let rig = with_one_slot(&agent).await;
    let context = rig.send("ana", "hi").await.context_id;
    rig.client("bob").start("slow").await.unwrap();

    let first = rig.client("ana").start(in_context(&context, "first")).await.unwrap().task().unwrap().clone();
    let second = rig.client("ana").start(in_context(&context, "second")).await.unwrap_err();

    assert_eq!((first.status.state, second.kind()), (TaskState::Submitted, Some(ErrorKind::UnsupportedOperation)));
    assert_eq!(rig.settled(&first.id).await.answer(), "done");
    let contexts: Vec<_> = agent.tasks().await.unwrap().into_iter().map(|theirs| theirs.context_id).collect();
    assert_eq!(contexts.iter().collect::<std::collections::HashSet<_>>().len(), 2, "Ana's two tasks share one");
}

#[tokio::test(start_paused = true)]
async fn an_upstream_can_be_given_one_turn_at_a_time() {
    let agent = agent();
    let rig = Rig::of(Member::upstream(Forwarder::new(agent.client().clone()).one_turn_at_a_time(true))).await;
    let first = rig.client("ana").start("slow").await.unwrap().task().unwrap().clone();

    let second = rig.client("ana").start(in_context(&first.context_id, "next")).await.unwrap().task().unwrap().clone();

    assert_eq!((second.status.state, agent.messages_received()), (TaskState::Submitted, 1));
    assert_eq!(rig.settled(&second.id).await.answer(), "done");
    assert_eq!(rig.client("ana").get_task(&*first.id).await.unwrap().answer(), "at last");
}
