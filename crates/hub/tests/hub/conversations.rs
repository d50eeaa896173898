//! A caller's context stays one conversation at the agent, whatever becomes of its tasks.

use std::{collections::HashSet, time::Duration};

use a2ax_hub::Rules;
use a2ax_proto::Timestamp;
use a2ax_proto::{
    Json,
    approval::{Decision, ToolCall},
};
use a2ax_server::{Outcome, Run};
use a2ax_testkit::{Fault, Harness, Script};
use futures_util::future::join_all;

use crate::rig::*;

async fn conversations_at(agent: &Harness) -> usize {
    agent.tasks().await.unwrap().into_iter().map(|task| task.context_id).collect::<HashSet<_>>().len()
}

/// Without rules, and with those under which the hub guards contexts.
fn either_rules() -> [Rules; 2] {
    [Rules::default(), Rules::default().operator_only()]
}

/// Removes every task, as retention does.
async fn remove_tasks(rig: &Rig) {
    let later = Timestamp::now() + Duration::from_secs(1);
    rig.hub.store().purge(Some(later), later).await.unwrap();
    assert_eq!(rig.client("ana").list_tasks(Default::default()).await.unwrap().total_size, 0);
}

#[tokio::test(start_paused = true)]
async fn a_burst_does_not_fork_it() {
    let agent = mock();
    let rig = Rig::of(upstream(&agent)).await;
    let context = rig.send("ana", "hi").await.context_id;

    join_all((0..150).map(|_| rig.send("ana", in_context(&context, "hi")))).await;

    assert_eq!(conversations_at(&agent).await, 1);
}

#[tokio::test(start_paused = true)]
async fn nor_do_many_refused_retries() {
    for rules in either_rules() {
        let agent = mock();
        let rig = Rig::of(upstream(&agent).approvals(rules)).await;
        let context = rig.send("ana", "hi").await.context_id;
        agent.inject(Fault::unreachable().always());
        for _ in 0..101 {
            assert!(!rig.client("ana").send(in_context(&context, "retry")).await.unwrap_err().may_have_run());
        }
        agent.heal();

        rig.send("ana", in_context(&context, "later")).await;

        assert_eq!(conversations_at(&agent).await, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn nor_does_retention() {
    for (rules, last) in either_rules().into_iter().zip([&["hi", "fail", "ask"][..], &["hi"]]) {
        let agent = mock();
        let rig = Rig::of(upstream(&agent).approvals(rules)).await;
        let context = rig.send("ana", "hi").await.context_id;
        for text in last {
            let task = rig.send("ana", in_context(&context, text)).await;
            if task.status.state.is_paused() {
                rig.client("ana").cancel_task(&*task.id).await.unwrap();
            }
            remove_tasks(&rig).await;
        }

        rig.send("ana", in_context(&context, "later")).await;

        assert_eq!(conversations_at(&agent).await, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_conversation_that_was_left_in_an_interrupt_stays_closed_after_retention() {
    for rules in either_rules() {
        let agent = plain(deployer());
        let rig = Rig::of(upstream(&agent).approvals(rules)).await;
        let task = rig.send("ana", "prod").await;
        rig.client("ana").cancel_task(&*task.id).await.unwrap();
        remove_tasks(&rig).await;

        rig.send("ana", in_context(&task.context_id, "yes")).await;

        assert_eq!(conversations_at(&agent).await, 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_turn_does_not_hide_that_another_was_left_in_an_interrupt() {
    let agent = plain(Behaves(async |run: Run| {
        if run.text() == "deploy" {
            return Ok(Outcome::confirm("Deploy?", [ToolCall::new("1", "deploy", Json::from(serde_json::json!({})))]));
        }
        if run.text() == "slow" {
            tokio::time::sleep(Duration::from_secs(5)).await;
        }
        Ok(Outcome::answer("done"))
    }));
    let rig = Rig::of(upstream(&agent)).await;
    let context = rig.send("ana", "hi").await.context_id;
    let (_, paused) = tokio::join!(rig.send("ana", in_context(&context, "slow")), async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        rig.send("ana", in_context(&context, "deploy")).await
    });
    rig.client("ana").cancel_task(&*paused.id).await.unwrap();

    rig.send("ana", in_context(&context, "next")).await;

    assert_eq!(conversations_at(&agent).await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_after_a_delivered_approval_keeps_the_conversation() {
    let script = Script::new().confirm("deploy", Json::from(serde_json::json!({}))).sleep(Duration::from_secs(3600));
    let agent = plain(script);
    let rig = Rig::of(upstream(&agent)).await;
    let task = rig.send("ana", "go").await;
    rig.api("olga").decide(&rig.only_id().await, Decision::approve()).await.unwrap();
    rig.client("ana").cancel_task(&*task.id).await.unwrap();

    rig.send("ana", in_context(&task.context_id, "next")).await;

    assert_eq!(conversations_at(&agent).await, 1);
}
