//! The traces that the binary exports, as a collector gets them.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod collector;
#[path = "../support/mod.rs"]
mod support;

use std::fs;

use a2ax_client::{Client, Credentials, Retry};
use a2ax_proto::{Message, Task, TaskState};
use opentelemetry_proto::tonic::trace::v1::{span::SpanKind, status::StatusCode};
use rustix::process::{Signal, kill_process};
use tokio::{net::TcpListener, process::Command, time::timeout};

use crate::{
    collector::{Collector, hex, named, outline},
    support::{
        HUNG, a2ax, home,
        served::{Served, at_home},
    },
};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const CALLERS_SPAN: &str = "b7ad6b7169203331";

fn mock() -> Command {
    at_home(&home(), &["mock", "--listen", "127.0.0.1:0", "--token", "hub=PLANTED-upstream"])
}

/// Each one that a test starts has the same store.
fn hub_before(agent: &Served) -> Command {
    let store = format!("sqlite:{}", home().join("hub.db").display());
    let upstream = format!("mock={}/?key=PLANTED-query", agent.url);
    let mut hub = at_home(&home(), &["serve", "--listen", "127.0.0.1:0", "--store", &store, "--upstream", &upstream]);
    hub.args(["--token", "ana=PLANTED-ana", "--token", "olga=PLANTED-olga", "--operator", "olga"]);
    hub.env("A2AX_UPSTREAM_TOKENS", "mock=PLANTED-upstream");
    hub
}

/// Ana's client, within a span of this trace.
fn client(server: &Served, trace: &str) -> Client {
    let builder = Client::builder(&server.url).credentials(Credentials::new().bearer("PLANTED-ana"));
    builder.retry(Retry::never()).build().unwrap().with_context(|context| {
        context.headers.insert("traceparent", format!("00-{trace}-{CALLERS_SPAN}-01").parse().unwrap());
        context.headers.insert("baggage", "user=PLANTED-baggage".parse().unwrap());
    })
}

async fn send(client: &Client, message: impl Into<Message>) -> Task {
    client.send_message(message.into()).await.unwrap().task().unwrap().clone()
}

/// Stops it as a deploy would, and gives its log.
async fn stop(mut server: Served) -> String {
    kill_process(server.pid(), Signal::TERM).unwrap();
    assert!(timeout(HUNG, server.process.wait()).await.unwrap().unwrap().success());
    server.log.await.unwrap()
}

#[tokio::test]
async fn a_trace_goes_on_after_a_restart_and_an_operators_answer() {
    let collector = Collector::start().await;
    let agent = Served::spawn(&mut mock()).await;
    let first = Served::spawn(collector.receive_from(&mut hub_before(&agent), "first")).await;
    let paused = send(&client(&first, TRACE), "ask").await;
    stop(first).await;
    let second = Served::spawn(collector.receive_from(&mut hub_before(&agent), "second")).await;

    let as_olga = ["-u", second.root(), "--bearer", "PLANTED-olga"];
    let waiting = a2ax(&[&["approvals", "list", "-o", "json"], &as_olga[..]].concat()).await.json();
    let approval = waiting[0]["id"].as_str().unwrap_or_else(|| panic!("{waiting}"));
    a2ax(&[&["approvals", "approve", approval, "Oslo"], &as_olga[..]].concat()).await.exits(0);

    let spans = collector.until(|spans| !named(spans, "second: invoke_agent mock").is_empty()).await;
    stop(second).await;
    let of_task = collector.until(|_| true).await.into_iter().filter(|span| hex(&span.otlp.trace_id) == TRACE);
    let expected = "\
first: SendMessage
  first: invoke_agent mock
    first: SendStreamingMessage
  second: wait
  second: SendMessage
    second: invoke_agent mock
      second: GetTask
      second: SendStreamingMessage
";
    assert_eq!(outline(&Vec::from_iter(of_task)), expected);

    let request = named(&spans, "first: SendMessage")[0];
    assert_eq!((hex(&request.otlp.parent_span_id), request.otlp.kind()), (CALLERS_SPAN.into(), SpanKind::Server));
    let attributes = [
        ("a2a.method.name", "SendMessage"),
        ("a2a.protocol.version", "1.0"),
        ("a2a.task.id", &paused.id),
        ("a2a.task.state", "TASK_STATE_INPUT_REQUIRED"),
        ("gen_ai.agent.name", "mock"),
        ("gen_ai.conversation.id", &paused.context_id),
    ];
    for (attribute, value) in attributes {
        assert_eq!(request.get(attribute).as_deref(), Some(value), "{attribute}");
    }
    let call = named(&spans, "first: SendStreamingMessage")[0];
    let address = format!("{}:{}", call.get("server.address").unwrap(), call.get("server.port").unwrap());
    assert_eq!((&*address, call.otlp.kind()), (agent.address(), SpanKind::Client));
    // The wait began before the hub that reports it was started.
    let began = named(&spans, "second: wait")[0].otlp.start_time_unix_nano;
    assert_eq!(i128::from(began), paused.status.timestamp.unwrap().as_nanosecond());
}

#[tokio::test]
async fn a_trace_goes_on_when_a_killed_hubs_task_is_taken_over_and_canceled() {
    let collector = Collector::start().await;
    let agent = Served::spawn(&mut mock()).await;
    let mut first = Served::spawn(collector.receive_from(&mut hub_before(&agent), "first")).await;
    let started = client(&first, TRACE).start("slow 3600").await.unwrap().task().unwrap().clone();
    collector.shows("first: SendMessage\n").await;
    first.kill().await;

    let second = Served::spawn(collector.receive_from(&mut hub_before(&agent), "second")).await;
    let untraced = client(&second, TRACE).with_context(|context| context.headers.clear());
    assert_eq!(untraced.cancel_task(&*started.id).await.unwrap().status.state, TaskState::Canceled);
    stop(second).await;

    let spans = collector.until(|_| true).await;
    assert!(spans.iter().all(|span| hex(&span.otlp.trace_id) == TRACE), "{}", outline(&spans));
    let run = named(&spans, "second: invoke_agent mock")[0];
    assert_eq!(run.get("a2ax.run.resumed").unwrap(), "true");
    assert_eq!(run.parent_among(&spans).unwrap().label(), "first: SendMessage");
    assert!(outline(&spans).contains("\n  second: CancelTask\n    second: CancelTask\n"), "{}", outline(&spans));
}

#[tokio::test]
async fn an_answer_from_another_trace_is_linked_and_the_work_stays_in_the_tasks() {
    const OTHER: &str = "11111111111111111111111111111111";
    let collector = Collector::start().await;
    let agent = Served::spawn(collector.receive_from(mock().args(["--token", "ana=PLANTED-ana"]), "agent")).await;
    let paused = send(&client(&agent, TRACE), "ask").await;
    send(&client(&agent, OTHER), Message { task_id: Some(paused.id), ..Message::user("yes") }).await;

    let expected = "\
agent: SendMessage
  agent: invoke_agent default
  agent: wait
  agent: invoke_agent default
agent: SendMessage
";
    let spans = collector.shows(expected).await;
    let answer = &named(&spans, "agent: SendMessage")[1].otlp;
    assert_eq!((hex(&answer.trace_id), hex(&answer.links[0].trace_id)), (OTHER.into(), TRACE.into()));
}

#[tokio::test]
async fn a_queued_program_gets_its_runs_span_as_its_parent() {
    let collector = Collector::start().await;
    let go = home().join("go");
    let program = r#"until [ -e "$0" ]; do sleep 0.02; done; printf %s "$TRACEPARENT""#;
    let mut serve = at_home(&home(), &["serve", "--listen", "127.0.0.1:0", "--no-auth", "--max-runs", "1"]);
    serve.args(["--", "sh", "-c", program]).arg(&go);
    let server = Served::spawn(collector.receive_from(&mut serve, "program")).await;
    server.client().start("ahead").await.unwrap();
    let queued = client(&server, TRACE).start("behind").await.unwrap().task().unwrap().clone();
    assert_eq!(queued.status.state, TaskState::Submitted);
    fs::write(go, "").unwrap();
    let answer = server.client().watch_task(&*queued.id).outcome().await.unwrap().answer();
    stop(server).await;

    let mut spans = collector.until(|_| true).await;
    spans.retain(|span| hex(&span.otlp.trace_id) == TRACE);
    let [request, queue, run] = &spans[..] else { panic!("{}", outline(&spans)) };
    assert_eq!(outline(&spans), "program: SendMessage\n  program: queue\n  program: invoke_agent default\n");
    assert!(queue.otlp.start_time_unix_nano < request.otlp.end_time_unix_nano);
    assert_eq!(answer, format!("00-{TRACE}-{}-01", hex(&run.otlp.span_id)));
}

#[tokio::test]
async fn no_span_holds_content_a_secret_or_a_line_of_the_log() {
    let collector = Collector::start().await;
    let mut agent = Served::spawn(collector.receive_from(&mut mock(), "agent")).await;
    let hub = Served::spawn(collector.receive_from(hub_before(&agent).arg("-v"), "hub")).await;
    let client = client(&hub, TRACE);
    let mut message = Message::user("echo PLANTED-text");
    message.metadata.insert("PLANTED-key", "PLANTED-value");
    assert_eq!(send(&client, message).await.answer(), "PLANTED-text");
    client.send_message("say PLANTED-reply").await.unwrap();
    let paused = send(&client, "auth").await;
    send(&client, Message { task_id: Some(paused.id), ..Message::user("PLANTED-credential") }).await;
    send(&client, "fail").await;
    collector.until(|spans| spans.iter().any(|span| span.service == "agent" && span.get("error.type").is_some())).await;
    agent.kill().await;
    client.send_message("PLANTED-unsent").await.unwrap_err();
    assert!(stop(hub).await.contains("a message did not reach the agent"));

    let spans = collector.until(|_| true).await;
    for span in &spans {
        assert!(!format!("{span:?}").contains("PLANTED") && span.otlp.events.is_empty(), "{span:#?}");
    }
    let failed = spans.iter().filter(|span| span.otlp.status.as_ref().unwrap().code() == StatusCode::Error);
    let kinds = Vec::from_iter(failed.map(|span| format!("{} {}", span.label(), span.get("error.type").unwrap())));
    for expected in ["hub: invoke_agent mock failed", "hub: SendMessage UNAVAILABLE"] {
        assert!(kinds.iter().any(|kind| kind == expected), "{kinds:#?}");
    }
    assert!(outline(&spans).contains("    hub: SendStreamingMessage\n      agent: SendStreamingMessage\n"));
}

#[tokio::test]
async fn a_collector_that_never_answers_holds_up_neither_callers_nor_a_shutdown() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut serve = at_home(&home(), &["mock", "--listen", "127.0.0.1:0"]);
    serve.env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", silent.local_addr().unwrap()));
    // Whatever waited for an export would wait for an hour, and the queue of spans is soon full.
    serve.envs([("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000"), ("OTEL_BSP_MAX_QUEUE_SIZE", "4")]);
    let server = Served::spawn(serve.env("OTEL_BSP_SCHEDULE_DELAY", "10")).await;
    let client = server.client();
    send(&client, "echo first").await;
    let _unanswered = timeout(HUNG, silent.accept()).await.unwrap().unwrap();
    for _ in 0..20 {
        assert_eq!(timeout(HUNG, send(&client, "echo hi")).await.unwrap().answer(), "hi");
    }
    stop(server).await;
}

#[tokio::test]
async fn a_collector_that_refuses_spans_is_logged_once_and_without_its_address() {
    let collector = Collector::start().await;
    let mut serve = at_home(&home(), &["mock", "--listen", "127.0.0.1:0"]);
    serve.env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", format!("{}/PLANTED-path", collector.url));
    let server = Served::spawn(serve.env("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1")).await;
    send(&server.client(), "echo hi").await;
    let log = stop(server).await;
    assert!(log.matches("the collector does not take spans").count() == 1 && !log.contains("PLANTED"), "{log}");
}

#[tokio::test]
async fn spans_are_compressed_on_request() {
    let collector = Collector::start().await;
    let mut serve = at_home(&home(), &["mock", "--listen", "127.0.0.1:0"]);
    collector.receive_from(&mut serve, "agent").env("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip");
    let server = Served::spawn(&mut serve).await;
    send(&server.client(), "echo hi").await;
    let spans = collector.until(|spans| !spans.is_empty()).await;
    assert!(spans.iter().all(|span| span.is_gzipped));
}

#[tokio::test]
async fn a_protocol_that_cannot_be_had_is_a_warning() {
    let collector = Collector::start().await;
    let mut serve = at_home(&home(), &["mock", "--listen", "127.0.0.1:0"]);
    let server =
        Served::spawn(collector.receive_from(&mut serve, "agent").env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")).await;
    assert!(server.greeting.contains("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf"), "{}", server.greeting);
    send(&server.client(), "echo hi").await;
    stop(server).await;
    collector.shows("").await;
}
