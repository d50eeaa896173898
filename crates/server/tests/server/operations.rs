//! The operations, the same on every binding and version.

use std::time::Duration;

use a2ax_proto::{ErrorKind::*, TaskState::*, *};
use a2ax_server::{Auth, Server};
use a2ax_testkit::{Gate, Harness, Mock, Script};
use futures_util::StreamExt;
use http_body_util::BodyExt;
use tower::ServiceExt;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn sends_and_streams_give_tasks_messages_and_errors() {
    let mock = Harness::start(Mock::default()).unwrap();
    for codec in CODECS {
        let client = client(&mock, codec, None);
        assert_eq!(send(&client, "echo hi").await.answer(), "hi");
        assert_eq!(send(&client, "fail").await.reason().unwrap(), "failed on request");
        assert_eq!(send(&client, "reject").await.status.state, TaskState::Rejected);
        assert_eq!(start(&client, "slow 5").await.status.state, Working);
        assert_eq!(outline(&client.send_message("say hi").await.unwrap().into()), "message hi");

        let stream = async |text| outlines(client.send_streaming_message(text).await.unwrap()).await;
        assert_eq!(stream("chunks 3").await, ["task working", "0 ", "+1 ", "+2 .", "completed"]);
        assert_eq!(stream("say hi").await, ["message hi"]);
        assert_eq!(stream("auth").await, ["task working", "auth-required"]);

        assert_eq!(refusal(client.get_task("nothing").await), TaskNotFound);
        assert_eq!(refusal(client.send_message(Message::new(Role::User, [])).await), InvalidParams);
        assert_eq!(client.extended_card().await.unwrap().name, "a2ax mock");
    }
    assert!(mock.tasks().await.unwrap().iter().all(|task| task.history[0].text() != "say hi"), "a reply makes no task");
}

#[tokio::test]
async fn an_answer_continues_its_task_and_a_subscriber_to_the_pause_sees_it() {
    let mock = Harness::start(Mock::default()).unwrap();
    for codec in CODECS {
        let client = client(&mock, codec, None);
        let asked = send(&client, "ask").await;
        let subscriber = client.subscribe_to_task(&asked.id).await.unwrap();
        let elsewhere = Message { context_id: Some("other".into()), ..to(&asked, "large") };
        assert_eq!(refusal(client.send_message(elsewhere).await), InvalidParams);

        let answered = outlines(client.send_streaming_message(to(&asked, "large")).await.unwrap()).await;
        assert_eq!(answered, ["task working", "got large.", "completed"]);
        assert_eq!(outlines(subscriber).await, ["task input-required", "working", "got large.", "completed"]);

        let history = async |history_length| {
            let task = client.get_task(GetTask { id: asked.id.clone(), history_length }).await.unwrap();
            task.history.iter().map(Message::text).collect::<Vec<_>>()
        };
        assert_eq!(history(None).await, ["ask", "what next?", "large"]);
        assert_eq!(history(Some(1)).await, ["large"]);
        assert_eq!(refusal(client.send_message(to(&asked, "thanks")).await), UnsupportedOperation);
        assert_eq!(refusal(client.subscribe_to_task(&asked.id).await), UnsupportedOperation);
    }
}

#[tokio::test]
async fn cancel_ends_running_and_paused_tasks_and_reaches_their_streams() {
    let mock = Harness::start(Mock::default()).unwrap();
    for codec in CODECS {
        let client = client(&mock, codec, None);
        for task in [start(&client, "slow 1000").await, send(&client, "ask").await] {
            let subscriber = client.subscribe_to_task(&task.id).await.unwrap();
            assert_eq!(client.cancel_task(&task.id).await.unwrap().status.state, Canceled);
            assert_eq!(outlines(subscriber).await[1..], ["canceled"]);
            assert_eq!(refusal(client.cancel_task(&task.id).await), TaskNotCancelable);
        }
    }
}

#[tokio::test]
async fn a_subscriber_who_comes_late_misses_nothing() {
    let gate = Gate::new();
    let agent = Script::new().chunk("A").chunk("B").progress("halfway").wait(&gate).chunk("C").in_process().unwrap();
    let mut first = agent.client().send_streaming_message("go").await.unwrap();
    let id = next(&mut first).await.task_id().unwrap().to_owned();
    while outline(&next(&mut first).await) != "working" {}
    drop(first);

    let mut late = agent.client().subscribe_to_task(id).await.unwrap();
    gate.open();
    assert!(matches!(next(&mut late).await, Event::Task(task) if task.answer() == "AB"));
    assert_eq!(outlines(late).await, ["+C.", "completed"]);
}

#[tokio::test]
async fn lists_page_without_artifacts_unless_asked() {
    let mock = Harness::start(Mock::default()).unwrap();
    for n in 0..5 {
        send(mock.client(), Message { context_id: Some(format!("c{}", n % 2)), ..Message::user(n.to_string()) }).await;
    }
    for codec in &CODECS[..3] {
        let client = client(&mock, *codec, None);
        let (mut filter, mut seen) =
            (ListTasks { page_size: Some(2), include_artifacts: true, ..ListTasks::default() }, String::new());
        while seen.is_empty() || filter.page_token.is_some() {
            let page = client.list_tasks(filter.clone()).await.unwrap();
            assert_eq!(page.total_size, 5);
            seen.extend(page.tasks.iter().map(Task::answer));
            filter.page_token = page.next_page_token;
        }
        assert_eq!(seen, "43210");

        let page =
            client.list_tasks(ListTasks { context_id: Some("c1".into()), ..ListTasks::default() }).await.unwrap();
        assert!(page.tasks.len() == 2 && page.tasks.iter().all(|task| task.artifacts.is_empty()));
        for (page_size, page_token) in [(Some(101), None), (None, Some("nonsense".to_owned()))] {
            assert_eq!(
                refusal(client.list_tasks(ListTasks { page_size, page_token, ..ListTasks::default() }).await),
                InvalidParams
            );
        }
    }
}

#[tokio::test]
async fn data_passes_unchanged_and_grpc_refuses_to_round_it() {
    let mock = Harness::start(Mock::default()).unwrap();
    let data = r#"{"seats":3,"ref":9007199254740993,"rate":2.50}"#;
    let parts = [Part::data(data.parse::<Json>().unwrap()), Part::file(Vec::from_iter(0..=255), "a.bin", "x/y")];
    let mut id = String::new();
    for codec in CODECS.into_iter().filter(|(binding, _)| *binding != Binding::Grpc) {
        let task = send(&client(&mock, codec, None), Message::new(Role::User, parts.clone())).await;
        assert_eq!(task.artifacts[0].parts, parts, "{codec:?}");
        assert_eq!(task.artifacts[0].parts[0].as_data().unwrap().as_str(), data);
        id = task.id;
    }
    let error = client(&mock, CODECS[2], None).get_task(id).await.unwrap_err();
    assert!(error.to_string().contains("9007199254740993"), "{error}");
}

#[tokio::test]
async fn versions_are_negotiated_and_a_refusal_names_ours() {
    let router = Server::builder(Mock::default(), Auth::anonymous()).build().unwrap().router();
    for version in ["1.0", "1.0.1", "0.3", ""] {
        let answer = ask(&router, "POST /", &[("a2a-version", version)], rpc_send("hi")).await;
        assert!(answer.json["result"]["task"]["status"]["timestamp"].as_str().unwrap().ends_with('Z'));
    }
    let answer = ask(&router, "POST /", &[("a2a-version", "2.0")], rpc_send("hi")).await;
    assert_eq!((&answer.json["id"], &answer.json["error"]["code"]), (&1.into(), &(-32009).into()));
    let answer = ask(&router, "GET /tasks?A2A-Version=0.2", &[], "").await;
    assert_eq!(answer.json["error"]["message"], "this agent speaks A2A 1.0 and 0.3, not 0.2");
}

#[tokio::test]
async fn only_declared_extensions_are_activated_and_required_ones_are_required() {
    let mut agent = agent(async |run| Ok(a2ax_server::Outcome::answer(run.input().extensions.join(" "))));
    let declared = |uri: &str, required| AgentExtension { uri: uri.into(), required, ..AgentExtension::default() };
    agent.card.capabilities.extensions = vec![declared("urn:must", true), declared("urn:may", false)];
    let router = Server::builder(agent, Auth::anonymous()).build().unwrap().router();

    assert_eq!(ask(&router, "POST /", &[], rpc_send("hi")).await.json["error"]["code"], -32008);
    let answer = ask(&router, "POST /", &[("x-a2a-extensions", "urn:unknown, urn:must")], rpc_send("hi")).await;
    assert_eq!(answer.json["result"]["task"]["artifacts"][0]["parts"][0]["text"], "urn:must");
    assert_eq!(answer.headers["a2a-extensions"], "urn:must");
}

#[tokio::test]
async fn media_types_are_checked_against_the_card() {
    let mut card = a2ax_server::card("pictures", "Takes pictures");
    card.default_input_modes = vec!["text".into(), "image/*".into(), "application/pdf".into()];
    let agent = Script::echo().with_card(card).in_process().unwrap();
    let with = |media_type| agent.client().send_message(Message::user(Part::file("x", "x", media_type)));
    for taken in ["text/csv", "IMAGE/png", "application/pdf; version=2"] {
        with(taken).await.unwrap();
    }
    assert_eq!(refusal(with("application/zip").await), ContentTypeNotSupported);
}

#[tokio::test(start_paused = true)]
async fn a_quiet_stream_gets_a_comment_every_fifteen_seconds() {
    let router =
        Server::builder(Script::paced(["late"], Duration::from_secs(50)), Auth::anonymous()).build().unwrap().router();
    let body = rpc_send("go").replace("SendMessage", "SendStreamingMessage");
    let response = router.oneshot(request("POST /", &[], body)).await.unwrap();
    let text = String::from_utf8(response.into_body().collect().await.unwrap().to_bytes().into()).unwrap();
    let kinds: Vec<_> = text.split_terminator("\n\n").map(|event| &event[..5]).collect();
    assert_eq!(kinds, ["data:", ": pin", ": pin", ": pin", "data:", "data:"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_burst_reaches_a_fast_reader_and_a_stalled_one_whole() {
    const CHUNKS: usize = 100_000;
    let folder = tempfile::tempdir().unwrap();
    let sqlite = a2ax_store::Sqlite::open(folder.path().join("tasks.db")).await.unwrap();
    for setup in [Harness::setup(Mock::default()), Harness::setup(Mock::default()).store(std::sync::Arc::new(sqlite))] {
        let mock = setup.start().unwrap();
        let message = Message::user(format!("burst {CHUNKS}"));
        let read = async |mut events: EventStream<_>| {
            let Event::Task(mut task) = next(&mut events).await else { panic!("the task comes first") };
            while let Some(event) = events.next().await {
                task.apply(event.unwrap()).unwrap();
            }
            assert_eq!((task.status.state, task.artifacts[0].parts.len()), (Completed, CHUNKS));
            let mut parts = task.artifacts[0].parts.iter().enumerate();
            assert!(parts.all(|(index, part)| part.as_text() == Some(&format!("{:x<32}", format!("{index:08}")))));
        };
        let stalled = mock.client().send_streaming_message(message.clone()).await.unwrap();
        // The run ends while the first reader has taken nothing, so nobody waited for it.
        read(mock.client().send_streaming_message(message).await.unwrap()).await;
        read(stalled).await;
    }
}
