//! A request that is sent again does not run again.

use a2ax_proto::TaskState;
use a2ax_server::Limits;
use a2ax_testkit::{Gate, Script};

use super::*;

fn attempt(chat: &Chat, number: u32) -> Chat {
    chat.clone().header("x-stainless-retry-count", &number.to_string())
}

#[tokio::test]
async fn a_retry_follows_the_task_of_its_first_attempt() {
    let gate = Gate::new();
    let agent = plain(Script::new().chunk("one ").wait(&gate).chunk("two"));
    let rig = Rig::of(upstream(&agent)).await;
    let mut chat = Chat::of(&rig, "ana").streamed(true);
    chat.push("user", "go");
    drop(attempt(&chat, 0).open().await);
    let retry = attempt(&chat, 1).open().await;
    gate.open();
    assert_eq!(Answered::read(retry).await.content(), "one two");
    assert_eq!(received(&agent).len(), 1);
}

#[tokio::test]
async fn a_retry_after_a_lost_reply_gets_that_reply() {
    let behaviours: [fn(&Run) -> Outcome; 3] = [greet, ask_where, |_| Outcome::reply("pong")];
    for behave in behaviours {
        let (rig, heard) = hearing(behave).await;
        let mut chat = Chat::of(&rig, "ana");
        for text in ["Book", "Oslo"] {
            chat.push("user", text);
            let lost = attempt(&chat, 0).post().await;
            let retried = attempt(&chat, 1).post().await;
            assert_eq!((retried.content(), retried.context()), (lost.content(), lost.context()));
            chat.push("assistant", retried.content());
        }
        assert_eq!(heard.texts(), ["Book", "Oslo"]);
    }
}

#[tokio::test]
async fn first_attempts_all_run_and_so_does_a_retry_whose_first_never_came() {
    let (rig, heard) = hearing(greet).await;
    for number in [1, 0, 0] {
        attempt(&Chat::of(&rig, "ana"), number).say("hi").await.content();
    }
    attempt(&Chat::of(&rig, "bob"), 1).say("hi").await.content();
    assert_eq!(heard.texts().len(), 4);
}

#[tokio::test]
async fn identical_chats_do_not_pass_the_limit_on_runs() {
    let gate = Gate::new();
    let roster = Roster::new(access()).agent("agent", Member::local(Script::new().wait(&gate).chunk("done")));
    let rig = hub_with(roster, |server| server.limits(Limits { runs_per_caller: Some(1), ..Limits::default() })).await;
    let mut chat = attempt(&Chat::of(&rig, "ana").streamed(true), 0);
    chat.push("user", "go");
    let [first, second] = [chat.open().await, chat.open().await];
    let queued = rig.client("ana").get_task(second.headers()["x-a2a-task-id"].to_str().unwrap()).await.unwrap();
    assert_eq!(queued.status.state, TaskState::Submitted);
    gate.open();
    for response in [first, second] {
        assert_eq!(Answered::read(response).await.content(), "done");
    }
}

#[tokio::test]
async fn an_idempotency_key_says_exactly_which_requests_are_the_same() {
    let (rig, heard) = hearing(greet).await;
    let keyed = async |key| attempt(&Chat::of(&rig, "ana"), 0).header("idempotency-key", key).say("hi").await;
    let [first, other, again] = [keyed("a").await, keyed("b").await, keyed("a").await];
    assert!(first.task() == again.task() && first.task() != other.task());
    assert_eq!(heard.texts().len(), 2);
}

#[tokio::test]
async fn a_hub_that_cannot_recognize_a_retry_refuses_it() {
    let heard = Heard::default();
    let roster = Roster::new(access()).agent("agent", Member::local(heard.agent(greet)));
    let rig = hub_with(roster, |server| server.dedupe(None)).await;
    attempt(&Chat::of(&rig, "ana"), 0).say("hi").await.content();
    attempt(&Chat::of(&rig, "ana"), 1).say("hi").await.error("retry_in_doubt");
    Chat::of(&rig, "ana").header("idempotency-key", "a").say("hi").await.error("unsupported_parameter");
    assert_eq!(heard.texts().len(), 1);
}
