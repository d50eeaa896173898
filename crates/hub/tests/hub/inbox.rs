//! Paused tasks as approvals.

use std::{sync::Arc, time::Duration};

use a2ax_hub::{Member, Roster, Rules};
use a2ax_proto::{
    ErrorKind, Message, Part, TaskState,
    approval::{Approval, Decision, Policy, Verdict},
};
use a2ax_server::{Outcome, Run};
use a2ax_store::Memory;
use a2ax_testkit::{Fault, Script};
use futures_util::future::BoxFuture;

use crate::rig::*;

/// Oldest first.
async fn audit(rig: &Rig) -> Vec<(Verdict, Option<String>, Option<String>)> {
    let entries = rig.api("olga").audit(100).await.unwrap();
    entries.into_iter().rev().map(|entry| (entry.outcome, entry.by, entry.detail)).collect()
}

fn line(verdict: Verdict, by: &str, detail: &str) -> (Verdict, Option<String>, Option<String>) {
    let given = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    (verdict, given(by), given(detail))
}

#[tokio::test(start_paused = true)]
async fn an_operator_sees_and_answers_every_callers_question_and_a_caller_only_their_own() {
    let agent = mock();
    let rig = Rig::of(upstream(&agent)).await;
    let (task, _) = (rig.send("ana", "ask").await, rig.send("bob", "auth").await);
    let rig = rig.restart(upstream(&agent)).await;

    let all = rig.api("olga").approvals().await.unwrap();
    let seen: Vec<_> = all.iter().map(|prompt| (&*prompt.caller, &*prompt.approval.question)).collect();
    assert_eq!(seen, [("ana", "what next?"), ("bob", "please sign in")]);
    assert_eq!(rig.api("bob").approvals().await.unwrap(), all[1..]);
    let id = &all[0].approval.id;
    assert!(rig.api("bob").approve(id, vec![]).await.unwrap_err().to_string().contains("no such approval"));
    assert!(rig.api("bob").deny(id, "").await.unwrap_err().to_string().contains("no such approval"));
    assert_eq!(rig.api("bob").audit(10).await.unwrap_err().kind(), Some(ErrorKind::PermissionDenied));

    rig.api("olga").approve(id, vec![Part::text("large")]).await.unwrap();
    rig.api("bob").approve(&all[1].approval.id, vec![Part::text("my password")]).await.unwrap();

    assert_eq!(rig.settled(&task.id).await.answer(), "got large");
    assert_eq!(rig.api("olga").approvals().await.unwrap(), []);
    assert_eq!(audit(&rig).await, [line(Verdict::Answered, "olga", "large"), line(Verdict::Answered, "bob", "")]);
}

#[tokio::test]
async fn of_decisions_made_at_once_on_two_hubs_exactly_one_counts() {
    for round in 0..9 {
        let (agent, folder) = (mock(), tempfile::tempdir().unwrap());
        let store = Arc::new(a2ax_store::Sqlite::open(folder.path().join("hub.db")).await.unwrap());
        let roster = || Roster::new(access()).agent("agent", upstream(&agent));
        let (one, other) = (Rig::start(roster(), store.clone()).await, Rig::start(roster(), store).await);
        let task = one.send("ana", "ask").await;
        let (id, caller, operator) = (other.only_id().await, one.client("ana"), other.api("olga"));
        let mut deciders: Vec<BoxFuture<'_, _>> = vec![
            Box::pin(async {
                caller.send_message(answer(&task, "mine")).await.ok().map(|_| line(Verdict::Answered, "ana", "mine"))
            }),
            Box::pin(async { operator.approve(&id, vec![]).await.ok().map(|_| line(Verdict::Approved, "olga", "")) }),
            Box::pin(async { operator.deny(&id, "no").await.ok().map(|_| line(Verdict::Denied, "olga", "no")) }),
        ];
        deciders.rotate_left(round % 3);

        let winners: Vec<_> = futures_util::future::join_all(deciders).await.into_iter().flatten().collect();

        assert_eq!((winners.len(), &winners), (1, &audit(&one).await));
        assert_eq!(agent.messages_received(), if winners[0].0 == Verdict::Denied { 1 } else { 2 });
    }
}

#[tokio::test(start_paused = true)]
async fn an_approval_of_one_question_never_answers_the_next() {
    let rig = Rig::of(Member::local(Script::new().ask("staging?").ask("production?"))).await;
    let task = rig.send("ana", "go").await;
    let first = rig.only_id().await;
    rig.send("ana", answer(&task, "yes")).await;

    rig.api("olga").approve(&first, vec![]).await.unwrap_err();
    rig.api("olga").deny(&first, "").await.unwrap_err();

    assert_eq!(rig.settled(&task.id).await.question().unwrap(), "production?");
}

#[tokio::test(start_paused = true)]
async fn a_denial_ends_the_task_here_and_at_the_agent() {
    let agent = mock();
    let rig = Rig::of(upstream(&agent)).await;
    let task = rig.send("ana", "ask").await;

    rig.api("olga").deny(&rig.only_id().await, "not on a Friday").await.unwrap();

    let ended = rig.settled(&task.id).await;
    assert_eq!(
        (ended.status.state, ended.reason().unwrap().as_str()),
        (TaskState::Canceled, "denied by olga: not on a Friday")
    );
    until(async || agent.tasks().await.unwrap()[0].status.state == TaskState::Canceled).await;
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_does_not_reach_the_agent_leaves_the_approval_open() {
    let agent = mock();
    let rig = Rig::of(upstream(&agent)).await;
    let task = rig.send("ana", "ask").await;
    let id = rig.only_id().await;

    agent.inject(Fault::unreachable().always());
    rig.api("olga").approve(&id, vec![]).await.unwrap_err();
    assert_eq!(rig.only_id().await, id);
    agent.heal();
    rig.client("ana").cancel_task(&*task.id).await.unwrap();

    let failed = line(Verdict::ResumeFailed, "", "UNAVAILABLE");
    assert_eq!(audit(&rig).await, [line(Verdict::Approved, "olga", ""), failed, line(Verdict::Withdrawn, "ana", "")]);
}

#[tokio::test(start_paused = true)]
async fn where_only_an_operator_may_answer_the_caller_has_no_way_round() {
    let agent = mock();
    let rig = Rig::of(upstream(&agent).approvals(Rules::default().operator_only())).await;
    let (task, ana) = (rig.send("ana", "ask").await, rig.client("ana"));
    let id = rig.only_id().await;

    assert!(!rig.api("ana").approvals().await.unwrap()[0].may_decide);
    let errors = [ana.send_message(answer(&task, "yes")).await.err(), rig.api("ana").approve(&id, vec![]).await.err()];
    assert_eq!(errors.map(|error| error.unwrap().kind()), [Some(ErrorKind::PermissionDenied); 2]);
    for _ in 0..3 {
        ana.send_message(in_context(&task.context_id, "yes")).await.unwrap_err();
    }
    assert_eq!(agent.messages_received(), 1);

    rig.api("olga").approve(&id, vec![]).await.unwrap();
    assert_eq!(rig.settled(&task.id).await.answer(), "got yes");
    let again = rig.send("ana", in_context(&task.context_id, "ask")).await;
    ana.cancel_task(&*again.id).await.unwrap();
    ana.send_message(in_context(&task.context_id, "yes")).await.unwrap_err();
}

struct ByQuestion;

impl Policy for ByQuestion {
    fn decide(&self, approval: Approval) -> BoxFuture<'_, Decision> {
        Box::pin(std::future::ready(match &*approval.question {
            "staging?" | "forever?" => Decision::Allow(Message::user("go ahead")),
            "delete?" => Decision::Deny("never".into()),
            _ => Decision::Ask,
        }))
    }
}

fn asker() -> Member {
    Member::local(Behaves(async |run: Run| {
        let first = run.history().next().map_or_else(|| run.text(), Message::text);
        Ok(if run.is_follow_up() && first != "forever?" { Outcome::answer(run.text()) } else { Outcome::ask(first) })
    }))
}

#[tokio::test(start_paused = true)]
async fn a_policy_decides_new_pauses_and_those_that_an_earlier_hub_left() {
    let rig = Rig::of(asker()).await;
    let (allowed, _) = (rig.send("ana", "staging?").await, rig.send("ana", "production?").await);
    let rig = rig.restart(asker().approvals(Rules::default().operator_only().policy(ByQuestion))).await;
    until(async || audit(&rig).await.len() == 1).await;
    let denied = rig.send("ana", "delete?").await;

    until(async || audit(&rig).await.len() == 2).await;

    assert_eq!(
        audit(&rig).await,
        [line(Verdict::AutoAllowed, "policy", "go ahead"), line(Verdict::AutoDenied, "policy", "never")]
    );
    assert_eq!(rig.settled(&allowed.id).await.answer(), "go ahead");
    assert_eq!(rig.settled(&denied.id).await.reason().unwrap(), "denied by policy: never");
    assert_eq!(rig.api("olga").approvals().await.unwrap()[0].approval.question, "production?");
}

#[tokio::test(start_paused = true)]
async fn a_policy_does_not_answer_one_task_without_end() {
    let rig = Rig::of(asker().approvals(Rules::default().policy(ByQuestion))).await;
    rig.send("ana", "forever?").await;
    tokio::time::sleep(Duration::from_secs(3600)).await;
    assert_eq!(audit(&rig).await.len(), 31);
    rig.only_id().await;
}

#[tokio::test(start_paused = true)]
async fn a_question_that_nobody_answers_lapses() {
    let rig = Rig::of(asker().approvals(Rules::default().expire_after(Duration::from_micros(1)))).await;
    let task = rig.send("ana", "anyone?").await;
    until(async || !audit(&rig).await.is_empty()).await;
    assert_eq!(audit(&rig).await, [line(Verdict::Expired, "", "nobody answered in time")]);
    assert_eq!(rig.settled(&task.id).await.status.state, TaskState::Canceled);
}

#[tokio::test(start_paused = true)]
async fn long_lists_come_whole_in_pages() {
    let rig = Rig::start(Roster::new(access()).agent("agent", asker()), Arc::new(Memory::new())).await;
    for number in 0..230 {
        rig.send("ana", number.to_string()).await;
    }
    let prompts = rig.api("olga").approvals().await.unwrap();
    assert!(prompts.iter().map(|prompt| prompt.approval.question.parse::<usize>().unwrap()).eq(0..230));
    for prompt in &prompts {
        rig.api("olga").deny(&prompt.approval.id, "").await.unwrap();
    }
    assert!(
        rig.api("olga")
            .audit(210)
            .await
            .unwrap()
            .iter()
            .map(|entry| entry.question.parse::<usize>().unwrap())
            .eq((20..230).rev())
    );
}
