//! The agent sees one hub, and callers must still not reach one another.

use a2ax_proto::{ErrorKind, Fields, ListTasks, Message, SendMessage};
use a2ax_server::{Outcome, Run};
use a2ax_testkit::{Harness, Mock};

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn another_callers_task_is_absent_by_the_hubs_id_and_by_the_agents() {
    let agent = mock();
    let rig = Rig::of(upstream(&agent)).await;
    let (ours, bob) = (rig.send("ana", "ask").await, rig.client("bob"));
    let (theirs, calls) = (agent.tasks().await.unwrap().remove(0), agent.calls().len());

    for task in [&ours, &theirs] {
        let errors = [
            bob.get_task(&*task.id).await.err(),
            bob.cancel_task(&*task.id).await.err(),
            bob.subscribe_to_task(&task.id).await.err(),
            bob.send_message(answer(task, "mine")).await.err(),
        ];
        assert_eq!(errors.map(|error| error.unwrap().kind()), [Some(ErrorKind::TaskNotFound); 4]);
    }

    assert_eq!((bob.list_tasks(ListTasks::default()).await.unwrap().total_size, agent.calls().len()), (0, calls));
    assert!(!format!("{ours:?}").contains(&theirs.id) && !format!("{ours:?}").contains(&theirs.context_id));
}

#[tokio::test(start_paused = true)]
async fn a_context_is_one_conversation_for_its_caller_and_another_for_anyone_else() {
    let agent = plain(Behaves(async |run: Run| Ok(Outcome::reply(run.task().context_id.clone()))));
    let rig = Rig::of(upstream(&agent)).await;
    let seen_as =
        async |caller: &str, context: &str| rig.client(caller).send(in_context(context, "hi")).await.unwrap().answer();
    let a2ax_client::Outcome::Message(first) = rig.client("ana").send("hi").await.unwrap() else { panic!() };
    let (ours, theirs) = (first.context_id.clone().unwrap(), first.text());

    assert_eq!(received(&agent)[0].context_id, None, "the agent chooses, as it would without the hub");
    assert_eq!(seen_as("ana", &ours).await, theirs);
    assert_ne!(seen_as("bob", &ours).await, theirs);
    assert_ne!(seen_as("bob", &theirs).await, theirs);

    let (one, two) = tokio::join!(seen_as("ana", "chosen"), seen_as("ana", "chosen"));
    assert_eq!(one, two);
    assert_ne!(seen_as("bob", "chosen").await, one);
}

#[tokio::test(start_paused = true)]
async fn references_reach_only_the_callers_own_tasks() {
    let agent = plain(Behaves(async |run: Run| {
        let reference_task_ids = [run.message().reference_task_ids.clone(), vec!["someone-elses".into()]].concat();
        Ok(Outcome::done_saying(Message { reference_task_ids, ..Message::agent("seen") }))
    }));
    let rig = Rig::of(upstream(&agent)).await;
    let ours = rig.send("ana", "hi").await.id;
    let theirs = agent.tasks().await.unwrap().remove(0).id;
    let referring = || Message { reference_task_ids: vec![ours.clone(), theirs.clone()], ..Message::user("again") };

    let own = rig.send("ana", referring()).await;
    rig.send("bob", referring()).await;

    let sent: Vec<_> = received(&agent).into_iter().map(|message| message.reference_task_ids).collect();
    assert_eq!(sent, [vec![], vec![theirs], vec![]]);
    assert_eq!(own.status.message.unwrap().reference_task_ids, [ours]);
}

#[tokio::test(start_paused = true)]
async fn an_id_under_another_spelling_does_not_pass() {
    let agent = mock();
    let rig = Rig::of(upstream(&agent)).await;
    let extra = Fields::from_iter([("TASKID", "t"), ("Context_Id", "c"), ("ſessionId", "s"), ("harmless", "yes")]);

    rig.client("bob")
        .send(SendMessage { extra: extra.clone(), ..Message { extra, ..Message::user("hi") }.into() })
        .await
        .unwrap();

    let a2ax_proto::Request::SendStreamingMessage(got) = agent.calls().remove(0).request else { panic!() };
    let harmless = Fields::from_iter([("harmless", "yes")]);
    assert_eq!([got.extra, got.message.extra], [harmless.clone(), harmless]);
}

#[tokio::test(start_paused = true)]
async fn the_same_message_from_two_callers_is_no_repeat_to_the_agent() {
    let agent = Harness::start(Mock::default()).unwrap();
    let rig = Rig::of(upstream(&agent)).await;
    let message = Message { message_id: "1".into(), ..Message::user("count") };

    assert_eq!([rig.send("ana", message.clone()).await.answer(), rig.send("bob", message).await.answer()], ["1", "2"]);
}

#[tokio::test(start_paused = true)]
async fn strangers_who_name_one_context_on_an_open_hub_never_meet_at_an_open_agent() {
    let setup = a2ax_testkit::Harness::setup(a2ax_testkit::Mock::default()).url("https://agent.example");
    let agent = setup.server(|server| server.public_url("https://agent.example")).start().unwrap();
    let anybody = a2ax_hub::Access::new(a2ax_server::Auth::anonymous());
    let roster = a2ax_hub::Roster::new(anybody).agent("agent", upstream(&agent));
    let rig = Rig::start(roster, std::sync::Arc::new(a2ax_store::Memory::new())).await;
    let pasted = in_context("1", "hello");

    let first = rig.send("one", pasted.clone()).await;
    let second = rig.send("two", pasted).await;
    let follow_up = rig.send("one", in_context(&first.context_id, "again")).await;

    assert!(first.context_id != second.context_id && first.context_id == follow_up.context_id);
    let mut theirs = agent.tasks().await.unwrap();
    theirs.sort_by_key(|task| task.status.timestamp);
    assert!(theirs[0].context_id != theirs[1].context_id && theirs[0].context_id == theirs[2].context_id);
}
