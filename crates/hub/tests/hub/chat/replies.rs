//! What a reply holds, and how a failure or a cut shows.

use std::time::Duration;

use a2ax_hub::Access;
use a2ax_proto::{Part, Role, reading::TOKENS_KEY};
use a2ax_server::Auth;
use a2ax_testkit::{Gate, Script};

use super::*;

/// Reads a stream until it has had this text.
async fn read_until(response: &mut http::Response<Body>, text: &str) {
    let mut read = String::new();
    while !read.contains(text) {
        let frame = response.body_mut().frame().await.unwrap_or_else(|| panic!("no {text:?} in {read}"));
        read += str::from_utf8(frame.unwrap().data_ref().unwrap()).unwrap();
    }
}

#[tokio::test]
async fn progress_and_thoughts_are_reasoning_and_never_content() {
    let mut thought = Part::text("It is in Portugal.");
    thought.metadata.insert("adk_thought", json!(true));
    let mut last = Message::new(Role::Agent, [Part::text("Checking the map")]);
    last.metadata.insert(TOKENS_KEY, json!({"input": 7, "output": 2}));
    let script = Script::new().progress("Looking it up").chunk(thought).progress(last).chunk("Lis").chunk("bon");
    let agent = plain(script.clone());
    for member in [Member::local(script), upstream(&agent)] {
        let rig = Rig::of(member).await;
        for stream in [false, true] {
            let mut chat =
                Chat::of(&rig, "ana").streamed(stream).with("stream_options", json!({"include_usage": true}));
            let answered = chat.say("Where?").await;
            assert_eq!(answered.content(), "Lisbon");
            assert_eq!(answered.joined("reasoning_content"), "Looking it up\nIt is in Portugal.\nChecking the map\n");
            let usage = json!({"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9});
            assert_eq!(answered.values.last().unwrap()["usage"], usage);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn text_is_streamed_as_it_comes_and_a_silence_has_heartbeats() {
    let gate = Gate::new();
    let rig = Rig::of(Member::local(Script::new().chunk("first ").wait(&gate).chunk("second"))).await;
    let mut response = Chat::of(&rig, "ana").streamed(true).push("user", "go").open().await;
    read_until(&mut response, "first ").await;
    read_until(&mut response, ": ping").await;
    gate.open();
    assert_eq!(Answered::read(response).await.content(), "second");
}

#[tokio::test]
async fn a_direct_reply_is_a_reply() {
    let (rig, _) = hearing(|_| Outcome::reply("pong")).await;
    let mut chat = Chat::of(&rig, "ana");
    let first = chat.say("ping").await;
    let second = chat.streamed(true).say("ping").await;
    assert_eq!((second.content().as_str(), second.context()), ("pong", first.context()));
}

#[tokio::test]
async fn data_is_shown_and_files_are_named() {
    let link = Part { filename: Some("b.png".into()), ..Part::url("https://files.example/b.png") };
    let script = Script::new().chunk("Here.").chunk(Part::data(json!({"a": 1})));
    let rig = Rig::of(Member::local(script.chunk(Part::file("12345", "a.pdf", "application/pdf")).chunk(link))).await;
    let expected = "Here.\n\n~~~~json\n{\"a\":1}\n~~~~\n\nFile `a.pdf` (5 bytes) is with this task in the hub.\n\n\
                    File `b.png`: <https://files.example/b.png>";
    for stream in [false, true] {
        assert_eq!(Chat::of(&rig, "ana").streamed(stream).say("go").await.content(), expected);
    }
}

#[tokio::test]
async fn text_that_the_agent_takes_back_is_not_spliced_with_its_answer() {
    let agent = Behaves(async |run: Run| {
        write_out(&run, "It is 4", false).await?;
        write_out(&run, "It is 5", false).await?;
        write_out(&run, ".", true).await?;
        Ok(Outcome::done())
    });
    let rig = Rig::of(Member::local(agent)).await;
    assert_eq!(Chat::of(&rig, "ana").say("go").await.content(), "It is 5.");
    let streamed = Chat::of(&rig, "ana").streamed(true).say("go").await.content();
    assert_eq!(streamed, "It is 4\n\n*The agent has replaced the text above with this:*\n\nIt is 5.");
}

#[tokio::test]
async fn a_failure_is_an_error_that_no_sdk_retries() {
    for (script, code) in
        [(Script::new().chunk("Half").fail("no"), "task_failed"), (Script::new().reject("no"), "task_rejected")]
    {
        let rig = Rig::of(Member::local(script)).await;
        let whole = Chat::of(&rig, "ana").say("go").await;
        assert!(whole.error(code)["message"].as_str().unwrap().ends_with(": no"));
        assert_eq!(whole.status, StatusCode::FAILED_DEPENDENCY);
        assert_eq!(whole.headers["x-should-retry"], "false");
        Chat::of(&rig, "ana").streamed(true).say("go").await.error(code);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cut_ends_a_stream_with_an_error() {
    for cut in ["cancel", "revocation", "shutdown"] {
        let member = || Member::local(Script::new().chunk("Half").sleep(Duration::from_secs(1000)));
        let rig = Rig::of(member()).await;
        let mut response = Chat::of(&rig, "ana").streamed(true).push("user", "go").open().await;
        read_until(&mut response, "Half").await;
        let code = match cut {
            "cancel" => {
                rig.client("ana").cancel_task(response.headers()["x-a2a-task-id"].to_str().unwrap()).await.unwrap();
                "task_canceled"
            }
            "revocation" => {
                let others = Access::new(Auth::tokens([("bob", "bob-secret")]));
                rig.hub.reload(Roster::new(others).agent("agent", member())).await.unwrap();
                "unavailable"
            }
            _ => {
                rig.hub.server().shutdown().await;
                "task_failed"
            }
        };
        Answered::read(response).await.error(code);
    }
}
