//! Which conversation a chat's message joins.

use a2ax_hub::Access;
use a2ax_server::Auth;

use super::*;

#[tokio::test]
async fn a_chat_is_one_conversation_and_its_agent_gets_each_message_once() {
    for stream in [false, true] {
        let (rig, heard) = hearing(greet).await;
        let mut chat = Chat::of(&rig, "ana").streamed(stream);
        let first = chat.say("one").await;
        for text in ["two", "three"] {
            assert_eq!(chat.say(text).await.context(), first.context());
        }
        assert_eq!(heard.texts(), ["one", "two", "three"]);
    }
}

#[tokio::test]
async fn a_chat_goes_on_after_a_restart() {
    let (rig, heard) = hearing(ask_where).await;
    let mut chat = Chat::of(&rig, "ana");
    chat.say("Book").await;
    chat.hub = rig.restart(Member::local(heard.agent(ask_where))).await.hub;
    assert_eq!(chat.say("Oslo").await.content(), "booked Oslo");
}

#[tokio::test]
async fn two_callers_with_identical_chats_share_nothing() {
    for conversation in ["", "same"] {
        let (rig, heard) = hearing(ask_where).await;
        let chat = |caller| Chat::of(&rig, caller).header("x-conversation-id", conversation);
        let [mut ana, mut bob] = ["ana", "bob"].map(|caller| chat(caller).header("idempotency-key", "same"));
        let [anas, bobs] = [ana.say("Book").await, bob.say("Book").await];
        assert_ne!(anas.task(), bobs.task());

        // Not even an operator answers for them by having their history.
        let mut olga = Chat { caller: "olga", ..ana.clone() };
        assert_eq!(olga.say("Rome").await.content(), "Where to?");
        for (chat, asked) in [(&mut ana, anas), (&mut bob, bobs)] {
            let answered = chat.say("Oslo").await;
            assert_eq!((answered.content().as_str(), answered.task()), ("booked Oslo", asked.task()));
            assert_eq!(heard.last().0, chat.caller);
        }
    }
}

#[tokio::test]
async fn a_new_chat_with_the_same_words_is_a_new_one_and_their_history_joins_neither() {
    let (rig, heard) = hearing(greet).await;
    let mut chat = Chat::of(&rig, "ana");
    let [first, second] = [chat.say("hi").await, Chat::of(&rig, "ana").say("hi").await];
    assert_ne!(first.context(), second.context());

    let third = chat.say("and now?").await;
    assert!(third.context() != first.context() && third.context() != second.context());
    let told = "Earlier in this chat:\nUser: hi\nAssistant: hello\n\nThe user now says:\nand now?";
    assert_eq!(heard.texts()[2], told);
    assert_eq!(chat.say("go on").await.context(), third.context());
}

#[tokio::test]
async fn a_history_that_fits_two_conversations_answers_no_question() {
    let (rig, heard) = hearing(ask_where).await;
    let mut chats = [Chat::of(&rig, "ana"), Chat::of(&rig, "ana")];
    for chat in &mut chats {
        assert_eq!(chat.say("Book").await.content(), "Where to?");
    }
    for chat in &mut chats {
        chat.say("Oslo").await.error("ambiguous_history");
    }
    assert_eq!(heard.texts(), ["Book", "Book"]);
    assert_eq!(rig.api("ana").approvals().await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_chat_that_is_held_again_is_told_from_the_last_one() {
    let (rig, heard) = hearing(ask_where).await;
    let mut yesterday = Chat::of(&rig, "ana");
    yesterday.say("Book").await;
    yesterday.clone().say("Oslo").await;
    for stream in [false, true] {
        let mut today = Chat::of(&rig, "ana").streamed(stream);
        assert!(today.say("Book").await.content().starts_with("Where to?\n\n(Reference "));
        assert!(yesterday.clone().say("Oslo").await.content().contains("no longer open"));
        assert_eq!(today.say("Rome").await.content(), "booked Rome");
    }
    assert_eq!(heard.texts(), ["Book", "Oslo", "Book", "Rome", "Book", "Rome"]);
}

#[tokio::test]
async fn a_header_names_the_conversation_whatever_the_history() {
    let (rig, heard) = hearing(ask_where).await;
    let named = |id: &str| Chat::of(&rig, "ana").header("x-conversation-id", id);
    for id in ["a", "b"] {
        assert_eq!(named(id).say("Book").await.context(), id);
    }
    assert_eq!(named("b").say("Oslo").await.content(), "booked Oslo");

    let unnamed = Chat::of(&rig, "ana").say("Book again").await;
    assert_eq!(named(unnamed.context()).say("Rome").await.content(), "booked Rome");

    // The chat began with another model.
    named("c").push("user", "hi").push("assistant", "hello").say("Book").await;
    assert!(heard.last().1.text().starts_with("Earlier in this chat:\nUser: hi\nAssistant: hello"));
    assert_ne!(named("new").say("Book once more").await.context(), "new");
}

#[tokio::test]
async fn what_an_app_wraps_around_messages_does_not_lose_the_conversation() {
    let (rig, heard) = hearing(greet).await;
    let retrieval = "### Task:\nRespond to the user query using the provided context.\n<context>\nA\n</context>\n\nhi";
    let first = Chat::of(&rig, "ana").push("system", "It is noon.").say(retrieval).await;
    assert!(heard.last().1.text().ends_with(retrieval));

    let mut later = Chat::of(&rig, "ana");
    later.push("system", "It is night.").push("user", json!([{"type": "text", "text": "hi"}]));
    assert_eq!(later.push("assistant", "<think>hm</think>\nhello\n").say("more").await.context(), first.context());
}

#[tokio::test]
async fn a_chat_goes_on_after_a_failure_without_repeating_it() {
    let (rig, heard) = hearing(|run| if run.text() == "pay" { Outcome::fail("no funds") } else { greet(run) }).await;
    let mut chat = Chat::of(&rig, "ana");
    let first = chat.say("hi").await;
    chat.say("pay").await.error("task_failed");
    assert_eq!(chat.say("why?").await.context(), first.context());
    assert_eq!(heard.texts(), ["hi", "pay", "why?"]);
}

#[tokio::test]
async fn a_message_whose_reply_was_stopped_is_not_sent_again() {
    for conversation in ["", "chat"] {
        let (rig, heard) = hearing(greet).await;
        let mut chat = Chat::of(&rig, "ana").streamed(true).header("x-conversation-id", conversation);
        let first = chat.say("hi").await;
        drop(chat.push("user", "pay").open().await);
        assert_eq!(chat.say("wait").await.context(), first.context());
        for text in ["pay more", "pay again"] {
            drop(chat.push("user", text).open().await);
            chat.push("assistant", "hel");
        }
        assert_eq!(chat.say("stop").await.context(), first.context());
        chat.push("user", "some notes").say("sum them up").await;
        let with_notes = "Earlier in this chat:\nUser: some notes\n\nThe user now says:\nsum them up";
        assert_eq!(heard.texts(), ["hi", "pay", "wait", "pay more", "pay again", "stop", with_notes]);
    }
}

#[tokio::test]
async fn a_history_that_went_on_elsewhere_begins_a_new_conversation() {
    let (rig, heard) = hearing(greet).await;
    let mut chat = Chat::of(&rig, "ana");
    let first = chat.say("hi").await;
    let later = chat.push("user", "never sent").push("assistant", "from another model").say("back").await;
    assert_ne!(later.context(), first.context());
    assert!(heard.last().1.text().contains("User: hi\nAssistant: hello\nUser: never sent"));
}

#[tokio::test]
async fn strangers_go_on_only_with_an_id_that_the_hub_gave_them() {
    let heard = Heard::default();
    let roster = Roster::new(Access::new(Auth::anonymous())).agent("agent", Member::local(heard.agent(ask_where)));
    let rig = hub_with(roster, |server| server).await;
    for conversation in ["", "1"] {
        let mut chat = Chat::of(&rig, "anyone").header("x-conversation-id", conversation);
        let asked = chat.say("Book").await;
        assert_eq!(chat.say("Rome").await.content(), "Where to?");
        let mut owner = Chat::of(&rig, "anyone").header("x-conversation-id", asked.context());
        assert_eq!(owner.say("Oslo").await.content(), "booked Oslo");
    }
    Chat::of(&rig, "anyone").header("x-stainless-retry-count", "1").say("Book").await.error("retry_in_doubt");
}
