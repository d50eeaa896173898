//! The one service behind every way in: its layers, its caller, and the observers of its runs.

use std::{future::pending, sync::Arc, time::Duration};

use a2ax_proto::{Context, ErrorKind, ListTasks, Message, ProtocolError, Request, Service, TaskState};
use a2ax_server::{
    Auth, Call, CallFuture, Layer, Limits, Next, Outcome, Principal, RunInfo, RunObserver, RunResult, Server,
};
use a2ax_store::{Leases, Memory};
use a2ax_testkit::{Harness, Mock};
use parking_lot::Mutex;
use tracing_subscriber::{filter::LevelFilter, layer::SubscriberExt};

use crate::support::*;

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }
}

impl RunObserver for Log {
    fn run_started(&self, run: RunInfo<'_>) {
        self.0.lock().push(format!("{} started", run.agent));
    }

    fn run_ended(&self, _: RunInfo<'_>, result: RunResult, _: Duration) {
        self.0.lock().push(result.to_string());
    }
}

struct Noting(&'static str, Log);

impl Layer for Noting {
    fn call<'a>(&'a self, call: &'a mut Call, request: Request, next: Next<'a>) -> CallFuture<'a> {
        let Self(name, Log(log)) = self;
        log.lock().push(format!("{name}: {} calls {}", call.caller().principal().id, call.agent()));
        next.call(call, request)
    }
}

struct Closed;

impl Layer for Closed {
    fn call<'a>(&'a self, _: &'a mut Call, _: Request, _: Next<'a>) -> CallFuture<'a> {
        Box::pin(async { Err(ProtocolError::new(ErrorKind::PermissionDenied, "closed")) })
    }
}

fn hello() -> Request {
    Request::SendMessage(Message::user("hi").into())
}

#[tokio::test]
async fn every_way_in_passes_the_layers_in_the_order_they_were_added() {
    let log = Log::default();
    let mock = Harness::setup(Mock::default())
        .auth(alice_and_bob())
        .server(|server| server.layer(Noting("outer", log.clone())).layer(Noting("inner", log.clone())))
        .start()
        .unwrap();
    let expected = ["outer: alice calls default", "inner: alice calls default"];

    for codec in CODECS {
        send(&client(&mock, codec, Some("alice")), "hi").await;
        assert_eq!(log.take(), expected, "{codec:?}");
    }
    mock.server().service("default", Principal::new("alice")).call(Context::default(), hello()).await.unwrap();
    assert_eq!(log.take(), expected);
}

#[tokio::test]
async fn a_layer_can_refuse_a_message_before_anything_is_stored() {
    let mock = Harness::setup(Mock::default()).server(|server| server.layer(Closed)).start().unwrap();
    assert_eq!(refusal(mock.client().send_message("hi").await), ErrorKind::PermissionDenied);
    assert_eq!(mock.tasks().await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn each_request_counts_once_toward_one_rate_whichever_way_it_comes() {
    let limits = Limits { requests_per_second: Some(3), ..Limits::default() };
    let server = Server::builder(Mock::default(), alice_and_bob()).limits(limits).build().unwrap();
    let token = [("authorization", "Bearer alice-token")];
    let in_process = server.service("default", Principal::new("alice"));

    assert_eq!(ask(&server.router(), "GET /tasks", &token, "").await.status, 200);
    in_process.call(Context::default(), hello()).await.unwrap();
    let (own_route, _) = request("POST /chat", &token, "").into_parts();
    let caller = server.identify(&own_route).await.unwrap();
    server.call(caller, "default", Context::default(), hello()).await.unwrap();

    assert_eq!(in_process.call(Context::default(), hello()).await.unwrap_err().kind, ErrorKind::RateLimited);
    assert_eq!(ask(&server.router(), "GET /tasks", &token, "").await.status, 429);
}

#[tokio::test]
async fn strangers_cannot_list_each_others_tasks_through_a_route_of_the_application() {
    let server = Server::builder(Mock::default(), Auth::anonymous()).public_url("https://agent.example");
    let server = server.build().unwrap();
    let list = || Request::ListTasks(ListTasks::default());
    let (own_route, _) = request("GET /chats", &[("host", "agent.example")], "").into_parts();
    let stranger = server.identify(&own_route).await.unwrap();
    let vouched_for = server.service("default", Principal::clone(stranger.principal()));

    let listed = server.call(stranger, "default", Context::default(), list()).await;
    assert_eq!(listed.unwrap_err().kind, ErrorKind::InvalidParams);
    assert_eq!(vouched_for.call(Context::default(), list()).await.unwrap_err().kind, ErrorKind::InvalidParams);
}

#[tokio::test(start_paused = true)]
async fn an_observer_hears_once_how_each_run_ended() {
    let mut varied = agent(async |run| match &*run.text() {
        "ask" => Ok(Outcome::ask("what?")),
        "reply" => Ok(Outcome::reply("hi")),
        "refuse" => Ok(Outcome::refuse(ProtocolError::invalid_params("no"))),
        "error" => Err("broken".into()),
        "panic" => panic!("broken"),
        _ => {
            run.accept();
            pending().await
        }
    });
    varied.traits.replies = true;
    let log = Log::default();
    let harness = Harness::setup(varied).server(|server| server.observer(log.clone())).start().unwrap();
    let cases = [
        ("ask", "input-required"),
        ("reply", "replied"),
        ("refuse", "refused"),
        ("error", "failed"),
        ("panic", "failed"),
    ];
    for (text, result) in cases {
        harness.client().send_message(text).await.ok();
        assert_eq!(log.take(), ["default started", result], "{text}");
    }

    let hanging = start(harness.client(), "hang").await;
    harness.client().cancel_task(hanging.id).await.unwrap();
    harness.server().shutdown().await;
    assert_eq!(log.take(), ["default started", "stopped"]);
}

#[tokio::test(start_paused = true)]
async fn an_adopted_run_is_observed_and_holds_a_slot_like_a_new_one() {
    let store = Arc::new(Memory::new());
    let log = Log::default();
    let serve = async || {
        let mut waits = agent(async |run| run.unless_stopped(pending()).await?);
        waits.traits.resumes = true;
        waits.traits.max_runs = Some(1);
        let harness = Harness::setup(waits).store(store.clone()).server(|server| server.observer(log.clone()));
        let harness = harness.start().unwrap();
        harness.server().ready().await;
        harness
    };
    let first = serve().await;
    start(first.client(), "go").await;
    store.hand_over().await.unwrap();
    assert_eq!(log.take(), ["default started"]);

    let second = serve().await;

    assert_eq!(start(second.client(), "more").await.status.state, TaskState::Submitted);
    assert!(log.take().contains(&"default started".to_owned()));
}

#[tokio::test]
async fn a_plain_server_runs_its_agent_in_a_span() {
    // The level below would turn on distributed traces, whose span lies within this one.
    let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry().with(LevelFilter::DEBUG));
    let telling = agent(async |_| Ok(Outcome::answer(tracing::Span::current().metadata().ok_or("no span")?.name())));
    let harness = Harness::start(telling).unwrap();
    assert_eq!(send(harness.client(), "hi").await.answer(), "run");
}

#[tokio::test]
async fn a_run_that_took_an_answer_can_ask_for_authorization_again() {
    let insisting = Harness::start(agent(async |_| Ok(Outcome::still_need_auth()))).unwrap();
    let asked = send(insisting.client(), "go").await;
    let asked_again = send(insisting.client(), to(&asked, "done")).await;
    assert_eq!(asked_again.status.state, TaskState::AuthRequired);
}
