use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use a2ax_client::{ClientCredentials, Credentials, Error, Interceptor, Limits, Next, Watch, net::Phase, proto::*};
use futures_util::{StreamExt, future::BoxFuture, stream};
use serde_json::json;

use crate::fake::*;

#[tokio::test(start_paused = true)]
async fn every_call_names_its_version_tenant_and_extensions() {
    let mut with_tenant = card(false);
    with_tenant["supportedInterfaces"][0]["tenant"] = json!("listed");
    let fake = Fake::agent(with_tenant, |_| result(snapshot("completed", &[])));
    let client = fake.at(AGENT).extension("urn:a").extension("urn:b").build().unwrap();
    client.get_task("t1").await.unwrap();
    client.with_context(|context| context.tenant = Some("chosen".into())).get_task("t1").await.unwrap();

    assert!(fake.seen().iter().all(|seen| seen.header("a2a-version") == Some("1.0")));
    assert!(fake.calls().iter().all(|seen| seen.header("a2a-extensions") == Some("urn:a,urn:b")));
    assert_eq!(
        fake.calls().iter().map(|seen| seen.json()["params"]["tenant"].clone()).collect::<Vec<_>>(),
        ["listed", "chosen"]
    );
}

#[tokio::test(start_paused = true)]
async fn rest_puts_the_tenant_in_the_path_and_keeps_the_endpoint_s_query() {
    let fake = Fake::new(|_| reply(200, snapshot("completed", &[])));
    let client =
        fake.at("https://a.test/api/?code=7").without_card().binding(Binding::Rest).tenant("a/b").build().unwrap();
    client.get_task(GetTask { id: "t1".into(), history_length: Some(0) }).await.unwrap();
    assert_eq!(fake.seen()[0].url, "https://a.test/api/a%2Fb/tasks/t1?code=7&historyLength=0");
}

#[tokio::test(start_paused = true)]
async fn the_extended_card_is_read() {
    let fake = Fake::script(card(false), [("GetExtendedAgentCard", result(json!({"name": "fuller", "skills": []})))]);
    assert_eq!(fake.client().extended_card().await.unwrap().name, "fuller");
}

#[tokio::test(start_paused = true)]
async fn a_card_that_claims_the_wrong_version_is_corrected_once() {
    let done = || result(snapshot("completed", &["hi"]));
    let fake =
        Fake::script(card(false), [("SendMessage", error(-32601)), ("message/send", done()), ("tasks/get", done())]);
    let client = fake.at(AGENT).extension("urn:a").build().unwrap();
    assert_eq!(client.send("x").await.unwrap().answer(), "hi");
    client.get_task("t1").await.unwrap();
    assert!(fake.noticed("does not speak A2A 1.0; using 0.3"));
    let old = &fake.calls()[1];
    assert_eq!((old.header("a2a-version"), old.header("x-a2a-extensions")), (Some("0.3"), Some("urn:a")));

    let fake =
        Fake::script(json!({"name": "a", "url": AGENT}), [("message/send", error(-32009)), ("SendMessage", done())]);
    assert_eq!(fake.client().send("x").await.unwrap().answer(), "hi");
}

#[tokio::test(start_paused = true)]
async fn a_pinned_version_or_a_missing_operation_does_not_switch() {
    let fake = Fake::script(card(false), [("SendMessage", error(-32601))]);
    let pinned = fake.at(AGENT).version(Version::V1_0).build().unwrap();
    assert_eq!(pinned.send("x").await.unwrap_err().kind(), Some(ErrorKind::MethodNotFound));

    let fake = Fake::script(card(false), [("ListTasks", error(-32601)), ("GetTask", result(snapshot("working", &[])))]);
    let client = fake.client();
    assert_eq!(client.list_tasks(ListTasks::default()).await.unwrap_err().kind(), Some(ErrorKind::MethodNotFound));
    client.get_task("t1").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_timeout_bounds_a_short_call_and_not_a_long_task() {
    let fake = Fake::agent(card(false), |_| result(snapshot("completed", &["late"])).after(3600));
    assert!(
        matches!(fake.client().get_task("t1").await, Err(Error::TimedOut(limit)) if limit == Duration::from_secs(30))
    );
    assert!(matches!(fake.client().start("x").await, Err(Error::OutcomeUnknown { .. })));
    assert_eq!(fake.calls().len(), 2);

    let slow = Fake::agent(card(false), |seen| {
        if seen.what() == "GetTask" { error(-32001) } else { result(snapshot("completed", &["late"])).after(3600) }
    });
    assert_eq!(slow.client().send("x").await.unwrap().answer(), "late");
}

const SMALL: Limits = Limits { max_body: 1000, max_output: 3000, max_depth: 128 };

async fn refused_as(streaming: bool, answer: impl Fn() -> Answer + Send + 'static) -> Option<&'static str> {
    match Fake::agent(card(streaming), move |_| answer()).at(AGENT).limits(SMALL).build().unwrap().send("x").await {
        Ok(_) => None,
        Err(Error::TooLarge { what, .. }) => Some(what),
        Err(other) => panic!("{other}"),
    }
}

#[tokio::test(start_paused = true)]
async fn each_size_limit_holds_and_a_whole_task_may_pass_the_body_s() {
    let text = |bytes| "x".repeat(bytes);
    let message = move |bytes| json!({"message": {"parts": [{"text": text(bytes)}]}});
    assert_eq!(refused_as(false, move || result(message(900))).await, None);
    assert_eq!(refused_as(false, move || result(message(1000))).await, Some("the reply"));
    assert_eq!(refused_as(false, move || result(task("completed", &[&text(2990)]))).await, None);
    assert_eq!(refused_as(false, move || result(task("completed", &[&text(3001)]))).await, Some("the task's output"));

    let stream_of = move |chunks, bytes| {
        let chunks = std::iter::repeat_n(chunk(&text(bytes), true), chunks);
        events([task("working", &[])].into_iter().chain(chunks).chain([status("completed")]), End::Closed)
    };
    assert_eq!(refused_as(true, move || stream_of(5, 500)).await, None);
    assert_eq!(refused_as(true, move || stream_of(7, 500)).await, Some("the task's output"));
    assert_eq!(refused_as(true, move || stream_of(1, 1000)).await, Some("an event"));

    let endless = |start: &'static str| {
        body(200, stream::iter([start]).chain(stream::repeat("xxxxxxxx")).map(|text| Ok(text.into())))
    };
    assert_eq!(refused_as(false, move || endless("\"")).await, Some("the reply"));
    assert_eq!(
        refused_as(true, move || endless("data: ").with("content-type", "text/event-stream")).await,
        Some("an event")
    );
}

#[tokio::test(start_paused = true)]
async fn a_reply_of_many_tiny_items_is_not_read() {
    let crowded = || json!({"message": {"parts": vec![json!({}); 70_000]}});
    for streaming in [false, true] {
        let answer = move || if streaming { events([crowded()], End::Closed) } else { result(crowded()) };
        let limits = Limits { max_output: 1 << 20, ..Limits::default() };
        let fake = Fake::agent(card(streaming), move |_| answer());
        let error = fake.at(AGENT).limits(limits).build().unwrap().send("x").await.unwrap_err();
        assert!(error.to_string().contains("limit of 65536 JSON items"), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_card_of_many_tiny_items_is_not_read() {
    let mut crowded = card(false);
    crowded["skills"] = json!(vec![json!({}); 70_000]);
    let limits = Limits { max_body: 1 << 20, ..Limits::default() };
    let error = Fake::agent(crowded, |_| result(json!(null)))
        .at(AGENT)
        .limits(limits)
        .build()
        .unwrap()
        .card()
        .await
        .unwrap_err();
    assert!(error.to_string().contains("limit of 65536 JSON items"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_request_past_the_limit_is_not_sent() {
    let fake = Fake::script(card(false), []);
    let error = fake.at(AGENT).limits(SMALL).build().unwrap().send("x".repeat(1000)).await.unwrap_err();
    assert!(matches!(error, Error::TooLarge { what: "the request", .. }) && !error.may_have_run());
}

struct Named(&'static str, Arc<Mutex<Vec<&'static str>>>);

impl Interceptor for Named {
    fn intercept<'a>(
        &'a self,
        mut context: Context,
        request: Request,
        next: &'a Next,
    ) -> BoxFuture<'a, Result<Reply<Error>, Error>> {
        self.1.lock().unwrap().push(self.0);
        context.headers.append("x-via", self.0.parse().unwrap());
        match request.task_id() {
            Some("cached") => Box::pin(async { Ok(Reply::Single(Response::Task(Task::default()))) }),
            _ => next.call(context, request),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn interceptors_nest_in_order_outside_retry_and_may_answer() {
    let fake = Fake::script(card(false), [("GetTask", Answer::Lost), ("GetTask", result(snapshot("working", &[])))]);
    let log = Arc::default();
    let client = fake
        .at(AGENT)
        .interceptor(Named("outer", Arc::clone(&log)))
        .interceptor(Named("inner", Arc::clone(&log)))
        .build()
        .unwrap();
    client.get_task("t1").await.unwrap();
    client.get_task("cached").await.unwrap();
    assert_eq!(*log.lock().unwrap(), ["outer", "inner", "outer"]);
    assert_eq!(fake.calls()[1].headers.get_all("x-via").iter().collect::<Vec<_>>(), ["outer", "inner"]);
}

#[tokio::test(start_paused = true)]
async fn the_tap_reports_each_exchange_without_bodies_or_secrets() {
    let mut keyed = card(false);
    keyed["securitySchemes"] = json!({"k": {"type": "apiKey", "in": "query", "name": "key"}});
    let answer = json!({"jsonrpc": "2.0", "id": 1, "result": task("completed", &["private answer"])}).to_string();
    let fake =
        Fake::script(keyed, [("SendMessage", Answer::NoConnection), ("SendMessage", reply(200, &answer).after(2))]);
    let heard = Arc::new(Mutex::new(Vec::new()));
    let tap = heard.clone();
    let builder = fake.at(AGENT).credentials(Credentials::new().api_key("private-key"));
    let client =
        builder.on_wire(move |exchange, phase| tap.lock().unwrap().push((exchange.clone(), phase))).build().unwrap();
    client.send(Message { message_id: "m1".into(), ..Message::user("private question") }).await.unwrap();

    let heard = heard.lock().unwrap();
    assert!(!format!("{heard:?}").contains("private"));
    assert_eq!(
        (heard[0].0.method, heard[3].0.method, heard[3].0.message_id.as_deref()),
        ("GetAgentCard", "SendMessage", Some("m1"))
    );
    let (bytes, elapsed) = (fake.calls()[0].body.len(), Duration::from_secs(2));
    let expected = [
        (2, Phase::Sent { bytes }),
        (2, Phase::Failed { elapsed: Duration::ZERO }),
        (3, Phase::Sent { bytes }),
        (3, Phase::Answered { status: 200, elapsed }),
        (3, Phase::Ended { bytes: answer.len(), elapsed }),
    ];
    assert_eq!(heard[3..].iter().map(|(exchange, phase)| (exchange.number, *phase)).collect::<Vec<_>>(), expected);
}

#[tokio::test(start_paused = true)]
async fn dropping_a_watch_closes_its_stream_and_cancels_nothing() {
    let open = Arc::new(());
    let held = open.clone();
    let never_ending =
        stream::iter([Ok(sse(&task("working", &[])))]).chain(stream::pending().inspect(move |_| drop(held.clone())));
    let fake = Fake::script(
        card(true),
        [("SendStreamingMessage", body(200, never_ending).with("content-type", "text/event-stream"))],
    );
    let mut watch = fake.client().watch("x");
    Watch::next(&mut watch).await.unwrap();
    assert_eq!(Arc::strong_count(&open), 2);
    drop(watch);
    assert_eq!((Arc::strong_count(&open), fake.calls().len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn base64_text_from_a_correct_0_3_rest_agent_is_left_alone() {
    let file = json!({"id": "t1", "status": {}, "artifacts": [{"parts": [{"file": {"fileWithBytes": "YUdrPQ=="}}]}]});
    for (unknown_task, expected) in
        [(r#"{"code":-32001,"message":"Task not found"}"#, "aGk="), (r#"{"message":"Task not found"}"#, "hi")]
    {
        let file = file.clone();
        let fake =
            Fake::new(move |seen| if seen.url.ends_with("/t1") { reply(200, &file) } else { reply(404, unknown_task) });
        let client = fake.at(AGENT).without_card().binding(Binding::Rest).version(Version::V0_3).build().unwrap();
        assert_eq!(client.get_task("t1").await.unwrap().artifacts[0].parts[0].content, Content::Raw(expected.into()));
        assert_eq!(fake.noticed("encoded it twice"), expected != "hi");
    }
}

#[tokio::test(start_paused = true)]
async fn a_download_that_stalls_times_out() {
    let fake = Fake::agent(card(false), |_| body(200, stream::pending()));
    assert!(matches!(fake.client().fetch_file("/file").await, Err(Error::TimedOut(_))));
}

#[tokio::test(start_paused = true)]
async fn an_error_keeps_its_causes() {
    use std::error::Error as _;

    let innermost =
        |error: &Error| std::iter::successors(error.source(), |&cause| cause.source()).last().map(ToString::to_string);

    let unreachable = Fake::new(|_| Answer::NoConnection);
    assert_eq!(innermost(&unreachable.client().card().await.unwrap_err()).as_deref(), Some("refused"));

    let lost = Fake::agent(card(false), |_| Answer::Lost).client().send("x").await.unwrap_err();
    assert!(matches!(lost, Error::OutcomeUnknown { .. }));
    assert_eq!(innermost(&lost).as_deref(), Some("reset"));

    let issuer = ClientCredentials::new("id", "secret").token_url("https://issuer.test/token");
    let client = unreachable.at(AGENT).credentials(Credentials::new().oauth2(issuer)).build().unwrap();
    let no_token = client.card().await.unwrap_err();
    assert!(matches!(no_token, Error::Token { .. }));
    assert_eq!(innermost(&no_token).as_deref(), Some("refused"));
}
