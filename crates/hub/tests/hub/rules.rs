//! A policy's denial holds against everyone, and its answer lands in the end.

use std::{sync::Arc, time::Duration};

use a2ax_hub::{Forwarder, Member, Rules};
use a2ax_proto::{
    ErrorKind, Json, Message, TaskState,
    approval::{Approval, Decision, Question, ToolCall, Verdict},
};
use a2ax_server::{Limits, Outcome, Run};
use a2ax_testkit::{Fault, Gate, Harness, Script};
use futures_util::future::join_all;
use serde_json::json;
use tokio::time::sleep;

use crate::rig::*;

fn never_prod() -> Rules {
    Rules::default().policy(async |approval: Approval| {
        let mentions_prod = approval.asked.all_text().contains("prod");
        if mentions_prod { Decision::deny("not to production") } else { Decision::Ask }
    })
}

fn approving() -> Rules {
    Rules::default().approving_policy(async |_| Decision::approve())
}

async fn finished(rig: &Rig, id: &str) -> a2ax_proto::Task {
    until(async || rig.client("ana").get_task(id).await.unwrap().status.state.is_terminal()).await;
    rig.settled(id).await
}

#[tokio::test(start_paused = true)]
async fn neither_the_caller_nor_an_operator_outruns_a_denial() {
    let agent = plain(deployer());
    let rig = Rig::of(upstream(&agent).approvals(never_prod())).await;
    let task = rig.send("ana", "prod").await;
    let id = rig.only_id().await;

    let errors = [
        rig.client("ana").send_message(answer(&task, "yes")).await.unwrap_err(),
        rig.api("ana").decide(&id, Decision::approve()).await.unwrap_err(),
        rig.api("olga").decide(&id, Decision::allow("yes")).await.unwrap_err(),
    ];

    for error in errors {
        assert_eq!(error.kind(), Some(ErrorKind::PermissionDenied));
        assert!(error.to_string().contains("denied by policy: not to production"), "{error}");
    }
    assert_eq!(finished(&rig, &task.id).await.answer(), "did not deploy: not to production");
    assert_eq!(rig.verdicts().await, [by(Verdict::AutoDenied, "policy")]);
}

#[tokio::test(start_paused = true)]
async fn a_call_cannot_be_changed_into_one_that_is_denied() {
    let rig = Rig::of(Member::local(deployer()).approvals(never_prod())).await;
    let task = rig.send("ana", "test").await;
    let approval = rig.api("olga").approvals().await.unwrap().remove(0).approval;
    let to = |target| Decision::Approve { arguments: [("call-1".into(), json!({"target": target}).into())].into() };
    let in_the_agents_terms = approval.asked.resolve(to("prod")).unwrap().message.unwrap();

    let errors = [
        rig.api("olga").decide(&approval.id, to("prod")).await.unwrap_err(),
        rig.client("ana")
            .send_message(Message { task_id: Some(task.id.clone()), ..in_the_agents_terms })
            .await
            .unwrap_err(),
    ];

    assert_eq!(errors.map(|error| error.kind()), [Some(ErrorKind::PermissionDenied); 2]);
    rig.api("olga").decide(&approval.id, to("staging")).await.unwrap();
    assert_eq!(rig.settled(&task.id).await.answer(), r#"deployed with {"target":"staging"}"#);
}

#[tokio::test(start_paused = true)]
async fn a_new_message_in_the_context_never_reaches_the_conversation_that_asked() {
    for cancels_first in [false, true] {
        let gate = Gate::new();
        let agent =
            plain(Script::new().progress("thinking").wait(&gate).ask(format!("{} to prod?", "x".repeat(10_000))));
        let rig = Rig::of(upstream(&agent).approvals(never_prod())).await;
        let ana = rig.client("ana");
        let try_yes = async || ana.send_message(in_context("trip", "yes")).await.unwrap_err().kind();
        let while_it_works = async {
            until(async || agent.messages_received() == 1).await;
            assert_eq!(try_yes().await, Some(ErrorKind::UnsupportedOperation));
            gate.open();
        };
        let (task, ()) = tokio::join!(rig.send("ana", in_context("trip", "go")), while_it_works);
        assert_eq!(try_yes().await, Some(ErrorKind::UnsupportedOperation));
        if cancels_first {
            ana.cancel_task(&*task.id).await.unwrap();
        }
        assert_eq!(finished(&rig, &task.id).await.status.state, TaskState::Canceled);

        rig.send("ana", in_context("trip", "yes")).await;

        let [first, second] = &received(&agent)[..] else { panic!("not two messages") };
        assert_ne!(first.context_id, second.context_id);
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_asks_again_after_every_denial_is_canceled_in_the_end() {
    let insisting = Behaves(async |_: Run| {
        let call = ToolCall::new("1", "deploy", Json::from(json!({"target": "prod"})));
        Ok(Outcome::ask(Question::asking("Deploy?", vec![call])))
    });
    let rig = Rig::of(Member::local(insisting).approvals(never_prod())).await;
    let task = rig.send("ana", "go").await;

    assert_eq!(finished(&rig, &task.id).await.reason().unwrap(), "denied by policy: not to production");
    assert_eq!(rig.verdicts().await.len(), 32);
}

#[tokio::test(start_paused = true)]
async fn if_the_policy_panics_a_person_decides() {
    let rules = Rules::default().policy(async |_: Approval| -> Decision { panic!("a bug in the policy") });
    let rig = Rig::of(Member::local(deployer()).approvals(rules)).await;
    let task = rig.send("ana", "prod").await;

    assert_eq!(rig.send("ana", answer(&task, "yes")).await.answer(), "deployed");
}

#[tokio::test(start_paused = true)]
async fn two_hundred_jobs_on_32_slots_all_complete_whether_the_hub_or_the_agent_has_the_limit() {
    for (at_the_hub, at_the_agent) in [(32, 1000), (1000, 32)] {
        let script = Script::new().ask("Go on?").sleep(Duration::from_secs(5)).chunk("done");
        let limits = Limits { runs: at_the_agent, ..Limits::default() };
        let agent = Harness::setup(script).server(|server| server.limits(limits)).start().unwrap();
        let member = || Member::upstream(Forwarder::new(agent.client().clone()).max_runs(at_the_hub));
        let rig = Rig::of(member()).await;
        let mut tasks = Vec::new();
        for _ in 0..200 {
            tasks.push(rig.send("ana", "go").await);
        }

        let rig = Arc::new(rig.restart(member().approvals(approving())).await);
        sleep(Duration::from_secs(300)).await;

        for task in join_all(tasks.iter().map(|task| rig.settled(&task.id))).await {
            assert_eq!(task.answer(), "done");
        }
        let verdicts = rig.verdicts().await;
        let failures = verdicts.iter().filter(|(verdict, _)| *verdict == Verdict::ResumeFailed).count();
        assert!(failures < 200, "{failures}");
        assert_eq!(verdicts.len(), 200 + 2 * failures);
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_outlasts_an_outage_and_a_restart_and_leaves_three_lines() {
    let agent = plain(deployer());
    let rig = Rig::of(upstream(&agent).approvals(approving())).await;
    let task = rig.send("ana", "test").await;
    agent.inject(Fault::unreachable().always());
    sleep(Duration::from_secs(600)).await;
    let rig = rig.restart(upstream(&agent).approvals(approving())).await;
    sleep(Duration::from_secs(600)).await;

    agent.heal();

    assert_eq!(finished(&rig, &task.id).await.answer(), "deployed");
    let allowed = by(Verdict::AutoAllowed, "policy");
    assert_eq!(rig.verdicts().await, [allowed.clone(), by(Verdict::ResumeFailed, ""), allowed]);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_is_canceled_before_it_asks_leaves_no_conversation_to_answer_in() {
    let agent = plain(Script::new().progress("thinking").wait(&Gate::new()).ask("to prod?"));
    let rig = Rig::of(upstream(&agent).approvals(never_prod())).await;
    let ana = rig.client("ana");
    let start = async |text| {
        let mut send = a2ax_proto::SendMessage::from(in_context("trip", text));
        send.configuration.return_immediately = true;
        ana.send_message(send).await.unwrap().task().unwrap().id.clone()
    };
    ana.cancel_task(start("go").await).await.unwrap();

    start("yes").await;

    let [first, second] = &received(&agent)[..] else { panic!("not two messages") };
    assert_ne!(first.context_id, second.context_id);
}
