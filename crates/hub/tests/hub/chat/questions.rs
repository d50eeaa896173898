//! A question is the assistant's reply, and the next message answers it.

use a2ax_hub::Rules;
use a2ax_proto::{
    Json,
    approval::{Decision, Verdict},
};
use a2ax_testkit::Script;

use super::*;

const DEPLOY: &str = "Deploy?\n\n~~~~\ncall: deploy {\"target\":\"prod\"}\n~~~~";

fn target(name: &str) -> Json {
    json!({ "target": name }).into()
}

/// Known by its history and by a header, streamed and not.
fn each_way(rig: &Rig, way: usize) -> Chat {
    Chat::of(rig, "ana").streamed(way % 2 == 1).header("x-conversation-id", if way < 2 { "" } else { "chat" })
}

#[tokio::test]
async fn each_reply_has_only_what_is_new_in_its_task() {
    for way in 0..4 {
        let script = Script::new().chunk("A draft.").ask("Longer?").quote("So: ").ask("Done?").chunk("Sent.");
        let agent = plain(script);
        let rig = Rig::of(upstream(&agent)).await;
        let mut chat = each_way(&rig, way);
        assert_eq!(chat.say("Write").await.content(), "A draft.\n\nLonger?");
        assert_eq!(chat.say("much").await.content(), "So: much\n\nDone?");
        assert_eq!(chat.say("yes").await.content(), "Sent.");
        assert_eq!(chat.say("Write more").await.content(), "A draft.\n\nLonger?");
    }
}

#[tokio::test]
async fn only_a_plain_yes_approves_a_tool_call() {
    for way in 0..4 {
        let rig = Rig::of(Member::local(deployer())).await;
        let mut chat = each_way(&rig, way);
        let asked = chat.say("prod").await.content();
        assert_eq!(asked, format!("{DEPLOY}\n\nReply **yes** to approve, or **no** to decline."));

        let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAEC"}});
        let with_image = json!([{"type": "text", "text": "yes"}, image]);
        for other in [json!("yes, but to staging"), json!("not yes"), json!(r#"{"confirmed": true}"#), with_image] {
            let again = chat.say(other).await.content();
            assert!(again.contains("only a plain yes or no") && again.ends_with(&asked), "{again}");
        }
        assert_eq!(rig.verdicts().await, []);
        assert_eq!(chat.say(" Yes. ").await.content(), "deployed");
        assert_eq!(rig.verdicts().await, [by(Verdict::Approved, "ana")]);
    }
}

#[tokio::test]
async fn a_plain_no_declines_it() {
    let rig = Rig::of(Member::local(deployer())).await;
    let mut chat = Chat::of(&rig, "ana");
    chat.say("prod").await;
    assert!(chat.say("no").await.content().starts_with("did not deploy"));
    assert_eq!(rig.verdicts().await, [by(Verdict::Denied, "ana")]);
}

#[tokio::test]
async fn a_yes_never_approves_a_call_that_the_chat_has_not_shown() {
    for way in 0..4 {
        let script =
            Script::new().confirm("deploy", target("staging")).confirm("deploy", target("prod")).chunk("Done.");
        let rig = Rig::of(Member::local(script)).await;
        let mut chat = each_way(&rig, way);
        let asked = chat.say("Ship").await;
        let mut regenerated = chat.clone();
        rig.api("olga").decide(&rig.only_id().await, Decision::approve()).await.unwrap();
        rig.settled(asked.task()).await;

        let next = chat.say("yes").await.content();
        assert!(next.contains("was not sent") && next.contains("prod"), "{next}");
        assert!(regenerated.say("yes").await.content().contains("was not sent"));
        assert_eq!(rig.verdicts().await, [by(Verdict::Approved, "olga")]);
        assert_eq!(regenerated.say("yes").await.content(), "Done.");
    }
}

#[tokio::test]
async fn a_question_that_came_another_way_is_shown_before_it_is_answered() {
    let rig = Rig::of(Member::local(deployer())).await;
    rig.send("ana", in_context("chat", "prod")).await;
    let named = || Chat::of(&rig, "ana").header("x-conversation-id", "chat");
    assert!(named().say("yes").await.content().contains(DEPLOY));
    assert_eq!(rig.verdicts().await, []);
    assert_eq!(named().say("yes").await.content(), "deployed");
}

#[tokio::test]
async fn regenerating_a_question_does_not_answer_it() {
    let (rig, heard) = hearing(ask_where).await;
    let named = || Chat::of(&rig, "ana").header("x-conversation-id", "chat");
    named().say("Book").await;
    assert!(named().say("Book").await.content().ends_with("Where to?"));
    assert_eq!(heard.texts(), ["Book"]);
}

#[tokio::test]
async fn an_operators_decision_reaches_the_chat_with_its_next_message() {
    for way in 0..4 {
        let rig = Rig::of(Member::local(deployer()).approvals(Rules::default().operator_only())).await;
        let mut chat = each_way(&rig, way);
        assert!(chat.say("prod").await.content().contains("An operator has to decide"));
        assert!(chat.say("yes").await.content().contains("still waiting for an operator"));
        rig.api("olga").decide(&rig.only_id().await, Decision::approve()).await.unwrap();
        assert!(chat.say("and?").await.content().ends_with("Since then:*\n\ndeployed"));
        assert!(chat.say("prod").await.content().starts_with(DEPLOY));
    }
}

#[tokio::test]
async fn a_denial_elsewhere_is_told_and_the_chat_goes_on() {
    let (rig, _) = hearing(ask_where).await;
    let mut chat = Chat::of(&rig, "ana");
    chat.say("Book").await;
    rig.api("olga").decide(&rig.only_id().await, Decision::deny("no budget")).await.unwrap();
    assert!(chat.say("Oslo").await.content().ends_with("The task was canceled: denied by olga: no budget"));
    assert_eq!(chat.say("Book").await.content(), "Where to?");
}

#[tokio::test(start_paused = true)]
async fn a_question_that_a_rule_decides_is_not_put_to_the_person() {
    for way in 0..4 {
        let script = Script::new().chunk("Ready.").confirm("deploy", target("prod")).chunk("Done.");
        let rules = Rules::default().approving_policy(async |_| Decision::approve());
        let rig = Rig::of(Member::local(script).approvals(rules)).await;
        assert_eq!(each_way(&rig, way).say("Ship").await.content(), "Ready.\nDone.");
    }
}

#[tokio::test]
async fn a_credential_is_kept_out_of_the_tasks_history() {
    let rig = Rig::of(Member::local(Script::new().need_auth("Your key?").chunk("In."))).await;
    let mut chat = Chat::of(&rig, "ana");
    assert!(chat.say("Enter").await.content().starts_with("Your key?\n\n*Your next message is taken as a credential"));
    let answered = chat.say("hunter2").await;
    assert_eq!(answered.content(), "In.");
    assert!(!format!("{:?}", rig.settled(answered.task()).await).contains("hunter2"));
}

#[tokio::test]
async fn a_credential_in_a_history_reaches_no_other_task() {
    let rig = Rig::of(Member::local(Script::new().need_auth("Your key?").chunk("In."))).await;
    let mut chat = Chat::of(&rig, "ana");
    chat.say("Enter").await;
    let (other, heard) = hearing(greet).await;
    let mut switched_before = Chat { hub: other.hub.clone(), ..chat.clone() };
    chat.say("hunter2").await;
    let mut switched_after = Chat { hub: other.hub.clone(), ..chat };

    assert!(switched_before.say("hunter2").await.content().contains("may be a credential"));
    for chat in [&mut switched_before, &mut switched_after] {
        assert_eq!(chat.say("go on").await.content(), "hello");
        let told = heard.last().1.text();
        assert!(told.contains("User: Enter") && told.contains("User: [withheld]"), "{told}");
    }
    assert!(!heard.texts().concat().contains("hunter2"));
}
