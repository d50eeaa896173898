use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use a2ax_proto::{ErrorKind::*, *};
use a2ax_server::{Auth, Server};
use a2ax_testkit::{Gate, Harness, Mock, Script};
use axum::{Router, extract::Path, response::Redirect, routing::post};
use http::{HeaderMap, StatusCode};
use serde_json::Value;
use tokio::sync::mpsc;

use crate::support::*;

fn hook(url: &str) -> PushConfig {
    let authentication = Some(PushAuthentication { scheme: "Bearer".into(), credentials: Some("dummy-1".into()) });
    PushConfig { token: Some("dummy-2".into()), authentication, ..PushConfig::new(url) }
}

fn pushed(text: &str, url: &str) -> SendMessage {
    let mut send = SendMessage::from(text);
    send.configuration.push = Some(hook(url));
    send
}

fn event_in(body: &[u8]) -> String {
    outline(&serde_json::from_slice(body).unwrap())
}

#[tokio::test]
async fn each_caller_is_pushed_their_own_dialect_with_their_credentials() {
    for codec in CODECS {
        let gate = Gate::new();
        let agent = Script::new().wait(&gate).chunk("a").chunk("b").in_process().unwrap();
        start(&client(&agent, codec, None), pushed("go", "https://hooks.example/x")).await;
        let mut pushes = vec![agent.next_push().await.unwrap()];
        gate.open();
        while !event_in(pushes.last().unwrap().body()).ends_with("completed") {
            pushes.push(agent.next_push().await.unwrap());
        }

        let (events, last) = (Vec::from_iter(pushes.iter().map(|push| event_in(push.body()))), pushes.pop().unwrap());
        let (headers, body) = (last.headers(), serde_json::from_slice::<Value>(last.body()).unwrap());
        assert_eq!([&headers["authorization"], &headers["x-a2a-notification-token"]], ["Bearer dummy-1", "dummy-2"]);
        if codec.1 == Version::V1_0 {
            assert_eq!(events, ["working", "a", "+b.", "completed"]);
            assert!(headers["content-type"] == "application/a2a+json" && body["statusUpdate"].is_object());
        } else {
            assert_eq!(events, ["task working", "task completed"]);
            assert_eq!(
                [&body["kind"], &body["status"]["state"], &body["artifacts"][0]["parts"][1]["text"]],
                ["task", "completed", "b"]
            );
        }
    }
}

#[tokio::test]
async fn configs_read_back_without_secrets_and_bad_ones_are_refused() {
    let mock = Harness::start(Mock::default()).unwrap();
    for codec in CODECS {
        let client = client(&mock, codec, None);
        let task_id = send(&client, "hi").await.id;
        let config = |url| PushConfig { id: Some("w".into()), task_id: Some(task_id.clone()), ..hook(url) };
        let (id, redacted) = (
            PushConfigId { task_id: task_id.clone(), id: "w".into() },
            config("https://hooks.example").without_secrets(),
        );
        let list = async || {
            client
                .list_push_configs(ListPushConfigs { task_id: task_id.clone(), ..Default::default() })
                .await
                .unwrap()
                .configs
        };

        assert_eq!(client.create_push_config(config("https://hooks.example")).await.unwrap(), redacted);
        assert_eq!(client.get_push_config(id.clone()).await.unwrap(), redacted);
        assert_eq!(list().await, [redacted]);
        for _ in 0..2 {
            client.delete_push_config(id.clone()).await.unwrap();
        }
        assert_eq!(list().await, []);

        for url in
            ["http://127.0.0.1:1/", "http://localhost/", "file:///x", "https://me:secret@hooks.example", "nonsense"]
        {
            assert_eq!(refusal(client.create_push_config(config(url)).await), InvalidParams, "{url}");
        }
        let split = PushConfig { token: Some("a\r\nX-Extra: b".into()), ..config("https://hooks.example") };
        assert_eq!(refusal(client.create_push_config(split).await), InvalidParams);
    }
}

#[tokio::test]
async fn a_failing_webhook_gets_everything_in_order_without_holding_up_the_agent() {
    let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/hook", socket.local_addr().unwrap());
    let (gate, tries, (tell, mut told)) = (Gate::new(), Arc::new(AtomicUsize::new(0)), mpsc::unbounded_channel());
    let open = gate.clone();
    let receive = async move |Path(path): Path<String>, headers: HeaderMap, body: Bytes| {
        gate.passed().await;
        match tries.fetch_add(1, Relaxed) % 3 {
            0 => Ok(StatusCode::BAD_GATEWAY),
            1 if path == "hook" => Err(Redirect::temporary("/elsewhere")),
            _ => Ok(tell
                .send(format!("{path} {:?} {}", headers["authorization"], event_in(&body)))
                .map(|()| StatusCode::OK)
                .unwrap()),
        }
    };
    tokio::spawn(axum::serve(socket, Router::new().route("/{path}", post(receive))).into_future());
    let builder = Server::builder(Mock::default(), Auth::anonymous()).allow_push_to("127.0.0.1");
    let server = builder.push_backoff(Duration::from_millis(5)).build().unwrap();

    let agent = server.service("default", a2ax_server::Principal::anonymous());
    let reply = agent.call(Context::default(), Request::SendMessage(pushed("burst 2 8", &url))).await.unwrap();
    assert!(matches!(reply, Reply::Single(Response::Task(task)) if task.status.state == TaskState::Completed));
    open.open();
    for event in ["working", "00000000", "+00000001.", "completed"] {
        assert_eq!(told.recv().await.unwrap(), format!("hook \"Bearer dummy-1\" {event}"));
    }
}

#[tokio::test]
async fn the_next_server_goes_on_from_the_stored_cursor() {
    let folder = tempfile::tempdir().unwrap();
    let store = Arc::new(a2ax_store::Sqlite::open(folder.path().join("tasks.db")).await.unwrap());
    let refused = Gate::new();
    let refuse = refused.clone();
    let takes_one = move |push: http::Request<Bytes>| {
        let status = if event_in(push.body()) == "working" { StatusCode::OK } else { StatusCode::BAD_GATEWAY };
        // The second refusal comes only after the first was saved.
        static REFUSALS: AtomicUsize = AtomicUsize::new(0);
        if !status.is_success() && REFUSALS.fetch_add(1, Relaxed) == 1 {
            refuse.open();
        }
        async move { status }
    };
    let first = Harness::setup(Mock::default()).store(store.clone());
    let first =
        first.server(|server| server.push_with(takes_one).push_backoff(Duration::from_millis(50))).start().unwrap();
    send(first.client(), pushed("hi", "https://hooks.example")).await;
    refused.passed().await;
    first.server().shutdown().await;

    let second = Harness::setup(Mock::default()).store(store).start().unwrap();
    for event in ["hi.", "completed"] {
        assert_eq!(event_in(second.next_push().await.unwrap().body()), event);
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_that_never_answers_does_not_keep_the_slots() {
    let (tries, reached) = (Arc::new(AtomicUsize::new(0)), Gate::new());
    let (count, reach) = (tries.clone(), reached.clone());
    let courier = move |push: http::Request<Bytes>| {
        let (count, reach) = (count.clone(), reach.clone());
        async move {
            if push.uri().host() == Some("dead.example") {
                count.fetch_add(1, Relaxed);
                std::future::pending::<()>().await;
            }
            reach.open();
            StatusCode::OK
        }
    };
    let mock = Harness::setup(Mock::default()).server(|server| server.push_with(courier)).start().unwrap();
    for _ in 0..1000 {
        send(mock.client(), pushed("hi", "https://dead.example")).await;
    }
    send(mock.client(), pushed("hi", "https://alive.example")).await;
    reached.passed().await;
    assert!(tries.load(Relaxed) <= 256 + 16, "{tries:?} went first");
}
