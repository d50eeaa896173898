//! Clients that cannot put chunks together get whole texts, and the others get chunks as before.

use a2ax_proto::{Binding, Event, Message, Part, SendMessage, Version};
use a2ax_server::{Outcome, Run};
use a2ax_testkit::Harness;
use futures_util::TryStreamExt;
use serde_json::json;

use crate::support::*;

fn writer() -> Harness {
    let agent = agent(async |run: Run| {
        let mut text = run.artifact("out");
        text.write("do ").await?;
        text.write("not").await?;
        text.finish_with([]).await?;
        run.progress("tidying up").await?;
        Ok(Outcome::done_saying("bye"))
    });
    Harness::setup(agent).start().unwrap()
}

fn from_adk() -> Message {
    Message::user(Part { metadata: [("is_user_input", json!(true))].into_iter().collect(), ..Part::text("go") })
}

async fn contents(message: Message) -> Vec<(String, bool)> {
    let harness = writer();
    let events: Vec<_> = harness.client().send_streaming_message(message).await.unwrap().try_collect().await.unwrap();
    let content = |event: Event| match event {
        Event::Artifact(chunk) => Some((chunk.artifact.text(), chunk.last_chunk && !chunk.append)),
        Event::Status(update) => Some((update.status.message?.text(), false)),
        _ => None,
    };
    events.into_iter().filter_map(content).collect()
}

#[tokio::test]
async fn the_last_thing_that_adk_hears_is_the_whole_text() {
    let chunks = ["do ", "not", "", "tidying up", "bye"].map(|text| (text.to_owned(), false));
    assert_eq!(contents(Message::user("go")).await, chunks);
    assert_eq!(contents(from_adk()).await, [&chunks[..], &[("do not".to_owned(), true)]].concat());
}

#[tokio::test]
async fn a_blocking_reply_has_the_text_in_one_part_for_adk_and_for_0_3() {
    let harness = writer();
    for (version, message) in [(Version::V0_3, Message::user("go")), (Version::V1_0, from_adk())] {
        let task = send(&client(&harness, (Binding::JsonRpc, version), None), message).await;
        assert_eq!(task.artifacts[0].parts, [Part::text("do not")]);
    }
}

#[tokio::test]
async fn agno_finds_the_answer_alone_in_the_history() {
    let harness = writer();
    let id = "c849023e-1043-495d-989b-7f6f3d21e2b7";
    for (request_id, said) in [(id, "do not"), ("1", "tidying up")] {
        let message = json!({"messageId": id, "role": "user", "parts": [{"kind": "text", "text": request_id}]});
        let call =
            json!({"jsonrpc": "2.0", "id": request_id, "method": "message/send", "params": {"message": message}});
        let reply = harness.client().post_to_endpoint(call.to_string().into()).await.unwrap();
        let history = serde_json::from_slice::<serde_json::Value>(&reply).unwrap()["result"]["history"].take();
        assert_eq!(history.as_array().unwrap().len(), 2);
        assert_eq!(history[1]["parts"][0]["text"], said);
    }
}

#[tokio::test]
async fn ag2_gets_only_the_rest_of_a_replacement_that_continues_the_text() {
    let agent = agent(async |run: Run| {
        for (text, append) in [("do ", false), ("not", true), ("do not deploy", false), ("wait", false)] {
            let artifact = a2ax_proto::Artifact::new("out", [Part::text(text)]);
            run.relay(Event::Artifact(a2ax_proto::ArtifactUpdate { artifact, append, ..Default::default() })).await?;
        }
        Ok(Outcome::done())
    });
    let harness = Harness::setup(agent).start().unwrap();
    let ag2 = ("c849023e1043495d989b7f6f3d21e2b7", (" deploy", true));
    let other = ("c849023e-1043-495d-989b-7f6f3d21e2b7", ("do not deploy", false));
    for (id, third) in [ag2, other] {
        let mut send = SendMessage::from(Message { message_id: id.to_owned(), ..Message::user("go") });
        send.configuration.accepted_output_modes = vec!["text/plain".to_owned()];
        let events: Vec<_> = harness.client().send_streaming_message(send).await.unwrap().try_collect().await.unwrap();
        let chunk =
            |event| if let Event::Artifact(chunk) = event { Some((chunk.artifact.text(), chunk.append)) } else { None };
        let chunks: Vec<_> = events.into_iter().filter_map(chunk).collect();
        assert_eq!(
            chunks,
            [("do ", false), ("not", true), third, ("wait", false)].map(|(text, append)| (text.to_owned(), append))
        );
    }
}
