use std::sync::{Arc, Mutex};

use a2ax_client::Retry;
use a2ax_fleet::{ApprovalState, Decision, Error, MemoryLedger, Need};
use a2ax_proto::{Message, TaskState};
use a2ax_testkit::{Fault, Script};
use futures_util::future::join_all;

use crate::*;

/// An agent that would run a repeated answer twice, and a client that does not retry.
pub fn undeduplicated(script: Script) -> (Harness, FleetBuilder) {
    let agent = script.setup().server(|server| server.dedupe(None)).start().unwrap();
    let builder = Fleet::builder().client("a", agent.client_builder().retry(Retry::never()));
    (agent, builder)
}

#[tokio::test(start_paused = true)]
async fn a_second_question_in_a_row_gets_its_own_prompt_even_in_the_same_words_and_without_a_handle() {
    for max_streams in [0, 9] {
        let agent = Script::new().ask("sure?").ask("sure?").chunk("done").in_process().unwrap();
        let fleet = builder(&agent).max_streams(max_streams).build().unwrap();
        let id = start(&fleet).await.settled().await.unwrap().id;
        let (mut prompts, mut seen) = (fleet.approvals().prompts(), Vec::new());
        for _ in 0..2 {
            let prompt = prompts.next().await.unwrap().unwrap();
            assert_eq!(
                (prompt.task_id.as_ref(), prompt.need, seen.contains(&prompt.id)),
                (Some(&id), Need::InputRequired, false)
            );
            fleet.approvals().approve(&prompt.id, "ada", "yes").await.unwrap();
            seen.push(prompt.id);
        }
        assert_eq!(fleet.task("a", &id).await.unwrap().result().await.unwrap().answer(), "done");
        assert_eq!(audit(&fleet).await, ["answered by ada: yes"; 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn of_many_approvers_in_two_fleets_one_resumes() {
    let (agent, builder) = undeduplicated(Script::new().ask("one?").ask("two?"));
    let ledger = Arc::new(MemoryLedger::default());
    let fleets =
        [builder, crate::builder(&agent)].map(|builder| builder.shared_ledger(ledger.clone()).build().unwrap());
    let task = start(&fleets[0]).await;
    let (id, _other_handle) = (prompt(&fleets[0]).await.id, fleets[1].task("a", &task.id()).await.unwrap());
    let inboxes = fleets.each_ref().map(Fleet::approvals);
    let results = join_all((0..10).map(|n| inboxes[n % 2].approve(&id, "someone", "yes"))).await;
    assert_eq!(results.iter().filter(|result| matches!(result, Err(Error::NotOpen))).count(), 9);
    pass(60).await;
    assert_eq!((agent.messages_received(), audit(&fleets[1]).await.len()), (2, 1));
    assert_eq!(Vec::from_iter(inboxes[1].list().await.unwrap().into_iter().map(|open| open.question)), ["two?"]);
}

#[tokio::test(start_paused = true)]
async fn an_answer_never_goes_to_a_later_question() {
    let agent = Script::new().ask("tea?").ask("wipe the disk?").in_process().unwrap();
    let rarely = |options: &mut a2ax_client::watch::WatchOptions| options.min_poll_interval = Duration::from_secs(3600);
    let fleet = builder(&agent).max_streams(0).watching(rarely).build().unwrap();
    let id = agent.client().send("go").await.unwrap().task().unwrap().id.clone();
    let task = fleet.task("a", &id).await.unwrap();
    let tea = prompt(&fleet).await;
    agent.client().send(Message { task_id: Some(id), ..Message::user("from elsewhere") }).await.unwrap();

    let inbox = fleet.approvals();
    let (approved, responded) = tokio::join!(inbox.approve(&tea.id, "ada", "yes"), task.respond("yes"));
    assert!(matches!((approved, responded), (Err(Error::NotOpen), Err(Error::NotOpen))));
    assert_eq!((agent.messages_received(), prompt(&fleet).await.question.as_str()), (2, "wipe the disk?"));
}

#[tokio::test(start_paused = true)]
async fn a_prompt_leaves_when_its_task_ends_though_nobody_holds_it() {
    let agent = Script::needs_input().in_process().unwrap();
    let fleet = fleet(&agent);
    let id = start(&fleet).await.settled().await.unwrap().id;
    let mut lists = fleet.approvals().subscribe();
    assert_eq!(lists.next().await.unwrap().unwrap().len(), 1);
    agent.set_task_state(&id, TaskState::Failed, None).await.unwrap();
    assert_eq!(lists.next().await.unwrap().unwrap(), []);
    assert_eq!(audit(&fleet).await, ["withdrawn by -: the task went on without it"]);
}

#[tokio::test(start_paused = true)]
async fn a_denial_sends_nothing_and_is_not_asked_again_but_the_application_may_still_answer() {
    let agent = Script::needs_input().in_process().unwrap();
    let fleet = fleet(&agent);
    let task = start(&fleet).await;
    let id = prompt(&fleet).await.id;
    fleet.approvals().deny(&id, "ada", "not today").await.unwrap();
    assert!(matches!(task.result().await, Err(Error::Denied(denied)) if denied.note.as_deref() == Some("not today")));
    task.refresh().await.unwrap();
    assert!(matches!(fleet.approvals().approve(&id, "bob", "yes").await, Err(Error::NotOpen)));
    assert_eq!((agent.messages_received(), fleet.approvals().list().await.unwrap().len()), (1, 0));
    fleet.send("a", Message { task_id: Some(task.id()), ..Message::user("after all") }).await.unwrap();
    assert_eq!(task.result().await.unwrap().answer(), "got: after all");
    assert_eq!(audit(&fleet).await, ["denied by ada: not today", "answered by application: after all"]);
}

/// On the real clock, which is the one that the ledger keeps.
#[tokio::test]
async fn a_prompt_can_expire() {
    let agent = Script::needs_input().in_process().unwrap();
    let fleet = builder(&agent).approvals_expire(Duration::from_millis(20)).build().unwrap();
    assert!(matches!(start(&fleet).await.result().await, Err(Error::Denied(_))));
    assert_eq!(
        (audit(&fleet).await, fleet.approvals().list().await.unwrap()),
        (vec!["expired by -: nobody decided in time".into()], vec![])
    );
}

#[tokio::test(start_paused = true)]
async fn a_policy_can_read_paused_tasks_and_never_waits_for_itself() {
    let agent = Script::new().chunk("the plan").ask("go?").in_process().unwrap();
    let (own_fleet, ids) = (Arc::new(std::sync::OnceLock::<Fleet>::new()), Arc::new(Mutex::new(Vec::new())));
    let (given, both_deciding) = (own_fleet.clone(), Arc::new(tokio::sync::Barrier::new(2)));
    let policy = move |prompt: Approval| {
        let (fleet, ids, both_deciding) = (given.get().unwrap().clone(), ids.clone(), both_deciding.clone());
        async move {
            let id = prompt.task_id.unwrap();
            ids.lock().unwrap().push(id.clone());
            both_deciding.wait().await;
            let other = ids.lock().unwrap().iter().find(|other| **other != id).unwrap().clone();
            fleet.task(&prompt.agent, &other).await.unwrap();
            let own = fleet.task(&prompt.agent, &id).await.unwrap();
            let (answered, canceled) = (own.respond("no").await, own.cancel().await.map(drop));
            let tries = [answered, canceled, own.refresh().await, own.settled().await.map(drop)];
            assert!(tries.iter().all(|tried| matches!(tried, Err(Error::Deciding))), "{tries:?}");
            Decision::allow(format!("I like {}", own.snapshot().task.answer()))
        }
    };
    let fleet = own_fleet.get_or_init(|| builder(&agent).policy(policy).build().unwrap());
    let run = async || start(fleet).await.settled().await.unwrap().status.state;
    let both = tokio::time::timeout(Duration::from_secs(60), async { tokio::join!(run(), run()) });
    assert_eq!(both.await.unwrap(), (TaskState::Completed, TaskState::Completed));
    assert_eq!(audit(fleet).await, ["auto-allowed by policy: I like the plan"; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_policy_answers_denies_or_asks_and_the_audit_keeps_no_credential() {
    let agent =
        Script::new().ask("routine?").need_auth("token?").ask("panic?").ask("pay?").ask("risky?").in_process().unwrap();
    let sunk = Arc::new(Mutex::new(Vec::new()));
    let sink = sunk.clone();
    let policy = async |prompt: Approval| match prompt.question.as_str() {
        "routine?" => Decision::allow("yes"),
        "token?" => Decision::allow("secret-token"),
        "pay?" => Decision::Pay,
        "risky?" => Decision::deny("too risky"),
        _ => panic!("a fault in the policy"),
    };
    let fleet = builder(&agent)
        .policy(policy)
        .on_audit(move |entry| sink.lock().unwrap().push(entry.question.clone()))
        .build()
        .unwrap();
    let task = start(&fleet).await;
    for question in ["panic?", "pay?"] {
        assert_eq!(task.settled().await.unwrap().question().unwrap(), question);
        task.respond_as("ada", "ok").await.unwrap();
    }
    assert!(matches!(task.result().await, Err(Error::Denied(_))));
    let expected = [
        "auto-allowed by policy: yes",
        "auto-allowed by policy: ",
        "answered by ada: ok",
        "answered by ada: ok",
        "auto-denied by policy: too risky",
    ];
    assert_eq!(audit(&fleet).await, expected);
    assert_eq!(*sunk.lock().unwrap(), ["routine?", "token?", "panic?", "pay?", "risky?"]);
}

#[tokio::test(start_paused = true)]
async fn a_policy_cannot_answer_an_agent_for_ever() {
    let agent = (0..200).fold(Script::new(), |script, _| script.ask("again?")).in_process().unwrap();
    let fleet = builder(&agent).policy(async |_| Decision::allow("yes")).build().unwrap();
    start(&fleet).await.settled().await.unwrap();
    assert_eq!((agent.messages_received(), fleet.approvals().list().await.unwrap().len()), (101, 1));
}

#[tokio::test(start_paused = true)]
async fn a_resume_that_surely_failed_is_reported_and_can_be_tried_again() {
    let (agent, builder) = undeduplicated(Script::needs_input());
    let fleet = builder.build().unwrap();
    let task = start(&fleet).await;
    let id = prompt(&fleet).await.id;
    agent.inject(Fault::unreachable().on([Operation::SendStreamingMessage]));
    assert!(matches!(fleet.approvals().approve(&id, "ada", "it").await, Err(Error::ResumeFailed(_))));
    let again = prompt(&fleet).await;
    assert!(
        again.id == id && again.state == ApprovalState::Pending && again.note.unwrap().contains("could not connect")
    );
    fleet.approvals().approve(&id, "ada", "it").await.unwrap();
    assert_eq!((task.result().await.unwrap().answer().as_str(), agent.messages_received()), ("got: it", 2));
    assert!(audit(&fleet).await[1].starts_with("resume-failed"));
}

#[tokio::test(start_paused = true)]
async fn a_resume_whose_reply_was_lost_is_found_in_the_history() {
    let (agent, builder) = undeduplicated(Script::needs_input());
    let fleet = builder.build().unwrap();
    let task = start(&fleet).await;
    let id = prompt(&fleet).await.id;
    agent.inject(Fault::lose_reply().on([Operation::SendStreamingMessage]));
    fleet.approvals().approve(&id, "ada", "it").await.unwrap();
    assert_eq!((task.result().await.unwrap().answer().as_str(), agent.messages_received()), ("got: it", 2));
}

#[tokio::test(start_paused = true)]
async fn a_resume_that_may_have_arrived_is_left_to_a_person_even_under_a_policy() {
    let (agent, builder) = undeduplicated(Script::needs_input());
    let fleet = builder.policy(async |_| Decision::allow("it")).build().unwrap();
    let id = agent.client().send("go").await.unwrap().task().unwrap().id.clone();
    agent.inject(Fault::status(http::StatusCode::BAD_GATEWAY).on([Operation::SendStreamingMessage]));
    let task = fleet.task("a", &id).await.unwrap();
    pass(600).await;
    let unknown = prompt(&fleet).await;
    assert_eq!((unknown.state, agent.messages_received()), (ApprovalState::Unknown, 1));
    fleet.approvals().approve(&unknown.id, "ada", "it").await.unwrap();
    assert_eq!(task.result().await.unwrap().answer(), "got: it");
}
