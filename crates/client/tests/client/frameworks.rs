//! Frameworks whose addresses or parameters differ from A2A's, as their servers were seen to answer.

use a2ax_client::{Error, proto::*};
use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::fake::*;

const AGNO: &str = "https://agent.test/a2a/agents/a/v1";

fn agno_task(state: &str) -> Value {
    json!({"kind": "task", "id": "t1", "contextId": "c1", "status": {"state": state}})
}

/// Agno 3.1, with one task in this state.
fn agno(state: &'static str) -> std::sync::Arc<Fake> {
    let card = json!({"name": "a", "protocolVersion": "0.3.0", "url": format!("{AGNO}/message:stream"),
        "capabilities": {"streaming": true}});
    Fake::agent(card, move |seen| {
        let params = &seen.json()["params"];
        match (seen.url.strip_prefix(AGNO).unwrap(), seen.what().as_str()) {
            ("/message:stream", "message/stream") => events([agno_task(state)], End::Closed),
            ("/message:send", "message/send") => result(agno_task(state)),
            ("/tasks:get", _) if params["id"] == "t1" && params["contextId"] == "c1" => result(agno_task(state)),
            ("/tasks:get", _) => reply(404, r#"{"detail":"Task not found"}"#),
            ("/tasks:cancel", _) => result(agno_task("canceled")),
            _ => reply(400, r#"{"detail":"Invalid A2A request"}"#),
        }
    })
}

#[tokio::test(start_paused = true)]
async fn only_langgraph_and_voltagent_get_a_message_s_texts_as_one() {
    let table = [("graph-main", "chat", vec!["a\nb"]), ("x", "tool", vec!["a\nb"]), ("x", "chat", vec!["a", "b"])];
    for (skill, tag, texts) in table {
        let card = json!({"name": "a", "protocolVersion": "0.3.0", "url": "https://agent.test/a2a/graph",
            "defaultInputModes": ["text"], "skills": [{"id": skill, "tags": [tag]}]});
        let fake = Fake::agent(card, |_| result(agno_task("completed")));
        let parts = [Part::text("a"), Part::data(json!({"n": 1})), Part::text("b")];
        fake.client().send_message(Message::new(Role::User, parts)).await.unwrap();
        let sent = fake.calls()[0].json()["params"]["message"]["parts"].as_array().unwrap().clone();
        assert_eq!(sent.iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>(), texts);
        assert_eq!(sent.len(), texts.len() + 1);
    }
}

#[tokio::test(start_paused = true)]
async fn agno_gets_each_operation_at_its_own_address_with_the_task_s_context() {
    for streams in [false, true] {
        let fake = agno("working");
        let client = fake.client();
        if streams {
            client.send_streaming_message("hi").await.unwrap().next().await.unwrap().unwrap();
        } else {
            client.send_message("hi").await.unwrap();
        }
        assert_eq!(client.get_task("t1").await.unwrap().status.state, TaskState::Working);
        assert_eq!(client.cancel_task("t1").await.unwrap().status.state, TaskState::Canceled);
        assert_eq!(fake.calls().last().unwrap().json()["params"], json!({"id": "t1", "contextId": "c1"}));
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_that_did_not_start_agno_s_task_has_to_be_told_its_context() {
    let fake = agno("working");
    let client = fake.client();
    assert!(client.get_task("t1").await.unwrap_err().to_string().contains("--task-context"));
    assert!(matches!(client.subscribe_to_task("t1").await, Err(Error::Unsendable(_))));
    assert!(fake.calls().is_empty());

    let told = fake.at(AGENT).task_context("c1").build().unwrap();
    assert_eq!(told.get_task("t1").await.unwrap().id, "t1");
    assert_eq!(told.get_task("t2").await.unwrap_err().kind(), Some(ErrorKind::TaskNotFound));
}

#[tokio::test(start_paused = true)]
async fn a_task_that_agno_has_completed_is_not_reported_canceled() {
    let client = agno("completed").client();
    client.send_message("hi").await.unwrap();
    assert_eq!(client.cancel_task("t1").await.unwrap_err().kind(), Some(ErrorKind::TaskNotCancelable));
}

#[tokio::test(start_paused = true)]
async fn agno_s_address_as_an_endpoint_is_called_in_0_3() {
    let client = agno("completed").at(&format!("{AGNO}/message:stream")).without_card().build().unwrap();
    assert_eq!(client.send_message("hi").await.unwrap().task().unwrap().id, "t1");
}

#[tokio::test(start_paused = true)]
async fn voltagent_s_completion_without_a_finish_reason_is_a_cancel() {
    let asked = json!({"messageId": "u", "role": "user", "parts": [{"text": "hi"}]});
    let said = json!({"messageId": "m", "role": "agent", "parts": [{"text": "Do "}]});
    let table = [
        ("/a2a/a", json!([asked, asked, said]), json!({}), TaskState::Canceled),
        ("/a2a/a", json!([asked, asked, said]), json!({"finishReason": "stop"}), TaskState::Completed),
        ("/a2a/a", json!([asked, said]), json!({}), TaskState::Completed),
        ("/rpc", json!([asked, asked, said]), json!({}), TaskState::Completed),
    ];
    for (path, history, metadata, state) in table {
        let card = json!({"name": "a", "url": format!("{AGENT}{path}"), "defaultInputModes": ["text"],
            "capabilities": {"streaming": true}});
        let task = json!({"kind": "task", "id": "t1", "contextId": "c1", "history": history, "metadata": metadata,
            "status": {"state": "completed", "message": said}});
        let fake = Fake::agent(card, move |seen| match seen.what().as_str() {
            "message/stream" => events([task.clone()], End::Closed),
            _ => result(task.clone()),
        });
        assert_eq!(fake.client().send("hi").await.unwrap().task().unwrap().status.state, state);
        assert_eq!(fake.client().get_task("t1").await.unwrap().status.state, state);
    }
}

#[tokio::test(start_paused = true)]
async fn voltagent_s_record_separators_and_its_errors_with_status_400_are_read() {
    let fake = Fake::agent(card(true), |seen| {
        if seen.what() == "GetTask" {
            return reply(400, json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32001, "message": "no"}}));
        }
        let record = |task| format!("data: \u{1e}{}\n\n", json!({"jsonrpc": "2.0", "id": 1, "result": task}));
        let body = record(snapshot("working", &[])) + "data: \u{1e}\n\n" + &record(snapshot("completed", &["hi"]));
        reply(200, body).with("content-type", "text/event-stream")
    });
    assert_eq!(fake.client().send("hi").await.unwrap().answer(), "hi");
    assert_eq!(fake.client().get_task("t2").await.unwrap_err().kind(), Some(ErrorKind::TaskNotFound));
}

fn with_file() -> Message {
    let mut message = Message::user("look");
    message.parts.push(Part::file("hi", "a.png", "image/png"));
    message
}

fn unsupported_part() -> Answer {
    events([json!({"code": -32005, "message": "Unsupported part type. A2A agents support …"})], End::Closed)
}

#[tokio::test(start_paused = true)]
async fn a_file_that_langgraph_cannot_read_in_1_0_is_sent_in_0_3() {
    let fake = Fake::script(
        card(true),
        [
            ("GetTask", result(snapshot("completed", &[]))),
            ("SendStreamingMessage", unsupported_part()),
            ("message/stream", events([task("completed", &["seen"])], End::Closed)),
            ("GetTask", result(snapshot("completed", &[]))),
        ],
    );
    let client = fake.client();
    client.get_task("t1").await.unwrap();
    assert_eq!(client.send(with_file()).await.unwrap().answer(), "seen");
    assert_eq!(fake.calls()[2].json()["params"]["message"]["parts"][1]["file"]["bytes"], "aGk=");
    client.get_task("t1").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_file_is_not_sent_again_if_its_media_type_was_refused_or_the_version_is_pinned() {
    let by_media_type = Fake::script(card(true), [("SendStreamingMessage", error(-32005))]).client();
    let pinned = Fake::script(card(true), [("SendStreamingMessage", unsupported_part())]);
    let pinned = pinned.at(AGENT).version(Version::V1_0).build().unwrap();
    for client in [by_media_type, pinned] {
        assert_eq!(client.send(with_file()).await.unwrap_err().kind(), Some(ErrorKind::ContentTypeNotSupported));
    }
}

#[tokio::test(start_paused = true)]
async fn a_history_length_that_is_refused_is_left_out_from_then_on() {
    let fake = Fake::agent(card(true), |seen| {
        if seen.json()["params"]["historyLength"].as_u64().is_some_and(|length| length > 10) {
            let refusal = json!({"code": -32602, "message": "historyLength cannot exceed 10"});
            return reply(200, json!({"jsonrpc": "2.0", "id": 1, "error": refusal}));
        }
        let said = |n: u32| json!({"messageId": n.to_string(), "role": "agent", "parts": [{"text": "x"}]});
        let mut task = snapshot("completed", &[]);
        task["history"] = (0..30).map(said).collect();
        result(task)
    });
    let client = fake.client();
    for (length, expected) in [(20, 20), (10_000, 30), (5, 5)] {
        let task = client.get_task(GetTask { id: "t1".into(), history_length: Some(length) }).await.unwrap();
        assert_eq!(task.history.len(), expected);
    }
    let asked: Vec<_> = fake.calls().iter().map(|seen| seen.json()["params"]["historyLength"].as_u64()).collect();
    assert_eq!(asked, [Some(20), None, None, Some(5)]);
}
