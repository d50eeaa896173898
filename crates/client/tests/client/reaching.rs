//! Interfaces that are down, hosting platforms, and what else stands between a client and its agent.

use std::sync::Arc;

use a2ax_client::{Error, Retry, proto::*};
use serde_json::{Value, json};

use crate::fake::*;

fn listing(interfaces: &[(&str, &str)]) -> Value {
    let listed =
        |(binding, url): &(&str, &str)| json!({"url": url, "protocolBinding": binding, "protocolVersion": "1.0"});
    json!({"name": "a", "supportedInterfaces": Value::from_iter(interfaces.iter().map(listed))})
}

/// Its first interface answers with `first`, and its second works.
fn with_second(first_url: &'static str, second_url: &str, first: fn() -> Answer) -> Arc<Fake> {
    let card = listing(&[("HTTP+JSON", first_url), ("JSONRPC", second_url)]);
    Fake::agent(
        card,
        move |seen| if seen.url.starts_with(first_url) { first() } else { result(task("completed", &["hi"])) },
    )
}

#[tokio::test(start_paused = true)]
async fn the_next_interface_takes_over_from_one_where_nothing_can_have_run() {
    let faults: [fn() -> Answer; 2] = [|| Answer::NoConnection, || reply(404, "")];
    for fault in faults {
        let fake = with_second("https://agent.test:8/rest", "https://agent.test/rpc", fault);
        let client = fake.at(AGENT).retry(Retry::never()).build().unwrap();
        assert_eq!(client.send("hi").await.unwrap().answer(), "hi");
        assert!(fake.noticed("using JSONRPC 1.0 at https://agent.test/rpc"));

        let before = fake.calls().len();
        client.get_task("t1").await.unwrap();
        assert_eq!(fake.calls().len(), before + 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_goes_to_the_next_interface_but_does_not_believe_that_the_task_is_gone() {
    let down = with_second("https://agent.test:8/rest", "https://agent.test/rpc", || reply(503, ""));
    assert_eq!(down.at(AGENT).retry(Retry::never()).build().unwrap().get_task("t1").await.unwrap().answer(), "hi");

    let card = listing(&[("JSONRPC", "https://agent.test:8/rpc"), ("JSONRPC", "https://agent.test/rpc")]);
    let apart = Fake::agent(card, |seen| match seen.url.starts_with("https://agent.test:8") {
        true => Answer::NoConnection,
        false => reply(200, json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32001, "message": "no such task"}})),
    });
    let client = apart.at(AGENT).retry(Retry::never()).build().unwrap();
    assert!(matches!(client.get_task("t1").await, Err(Error::Unreachable { .. })));
    assert_eq!(client.endpoint().await.unwrap().url.as_str(), "https://agent.test:8/rpc");
}

#[tokio::test(start_paused = true)]
async fn a_send_that_may_have_run_goes_to_no_other_interface() {
    let faults: [fn() -> Answer; 2] = [|| Answer::Lost, || reply(502, "")];
    for fault in faults {
        let fake = with_second("https://agent.test:8/rest", "https://agent.test/rpc", fault);
        assert!(matches!(fake.client().send("hi").await, Err(Error::OutcomeUnknown { .. })));
        assert_eq!(fake.calls().len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn no_call_falls_back_to_plaintext_another_binding_than_was_pinned_or_the_same_dead_port() {
    let cases = [
        ("http://agent.test/rpc", None),
        ("https://agent.test/rpc", Some(Binding::Rest)),
        ("https://agent.test:8/rpc", None),
    ];
    for (second, pinned) in cases {
        let fake = with_second("https://agent.test:8/rest", second, || Answer::NoConnection);
        let mut builder = fake.at(AGENT).retry(Retry::never());
        if let Some(binding) = pinned {
            builder = builder.binding(binding);
        }
        assert!(matches!(builder.build().unwrap().send("hi").await, Err(Error::Unreachable { .. })), "{second}");
        assert_eq!(fake.calls().len(), 1);
    }
}

#[cfg(feature = "grpc")]
#[tokio::test(start_paused = true)]
async fn grpc_comes_after_json_whatever_the_card_s_order() {
    let card = listing(&[("GRPC", "agent.test:443"), ("JSONRPC", "https://agent.test/rpc")]);
    let client = Fake::script(card, [("SendMessage", result(task("completed", &["hi"])))]).client();
    let mut message = Message::user("hi");
    message.parts.push(Part::data(json!([9_007_199_254_740_993_u64])));
    assert_eq!(client.send(message).await.unwrap().answer(), "hi");
    assert_eq!(client.endpoint().await.unwrap().codec.binding(), Binding::JsonRpc);
}

#[tokio::test(start_paused = true)]
async fn the_card_s_order_leads_no_secure_call_to_plaintext() {
    let card = listing(&[("HTTP+JSON", "http://agent.test/rest"), ("JSONRPC", "https://agent.test/rpc")]);
    let client = Fake::script(card, []).client();
    assert_eq!(client.endpoint().await.unwrap().url.as_str(), "https://agent.test/rpc");
}

#[tokio::test(start_paused = true)]
async fn the_address_s_query_goes_to_interfaces_on_its_own_origin() {
    let cases = [
        ("https://agent.test/run", "https://agent.test/run?qualifier=A%20B"),
        ("https://agent.test/run?qualifier=DEFAULT&v=1", "https://agent.test/run?qualifier=A%20B&v=1"),
        ("https://agent.test/rpc?qualifier=own", "https://agent.test/rpc?qualifier=own"),
        ("http://0.0.0.0:9000/", "https://agent.test/run?qualifier=A%20B"),
        ("https://other.test/run", "https://other.test/run"),
    ];
    for (stated, expected) in cases {
        let fake = Fake::agent(listing(&[("JSONRPC", stated)]), |_| reply(404, ""));
        let client = fake.at("https://agent.test/run?qualifier=A%20B").build().unwrap();
        assert_eq!(client.endpoint().await.unwrap().url.as_str(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn foundry_s_card_is_found_from_the_agent_s_address() {
    let base = "https://agent.test/api/projects/p/agents/a/endpoint/protocols/a2a";
    for version in ["v1.0", "v0.3"] {
        let card_at = format!("{base}/agentCard/{version}");
        let fake = Fake::new(move |seen| if seen.url == card_at { reply(200, card(true)) } else { reply(404, "") });
        assert_eq!(fake.at(base).build().unwrap().card().await.unwrap().name, "fake");
    }
}

#[tokio::test(start_paused = true)]
async fn a_send_is_repeated_while_agentcore_s_session_is_busy_but_not_for_another_conflict() {
    let conflict = |words| reply(409, json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32054, "message": words}}));
    let busy = conflict("Session operation in progress, please retry");
    let fake = Fake::script(card(false), [("SendMessage", busy), ("SendMessage", result(task("completed", &["hi"])))]);
    assert_eq!(fake.client().send("hi").await.unwrap().answer(), "hi");

    let fake = Fake::script(card(false), [("SendMessage", conflict("Resource already exists"))]);
    assert_eq!(fake.client().send("hi").await.unwrap_err().kind(), Some(ErrorKind::Other(-32054)));
}

fn raw_events(text: String) -> Answer {
    reply(200, text).with("content-type", "text/event-stream")
}

fn line(event: &Value) -> String {
    String::from_utf8(sse(event).into()).unwrap()
}

#[tokio::test(start_paused = true)]
async fn an_event_that_is_not_json_is_skipped_only_under_an_unknown_name() {
    let answer = line(&task("completed", &["hi"]));
    for (name, is_skipped) in
        [("endpoint", true), ("message", false), ("error", false), ("TaskArtifactUpdateEvent", false)]
    {
        let stream = raw_events(format!("event: {name}\ndata: /x\n\nevent: other\n{answer}"));
        let outcome = Fake::script(card(true), [("SendStreamingMessage", stream)]).client().send("hi").await;
        assert_eq!(outcome.is_ok_and(|outcome| outcome.answer() == "hi"), is_skipped, "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_character_that_javascript_cut_in_two_arrives_whole_even_if_the_stream_ends_between_its_halves() {
    let halves = |text: String| text.replace('<', r"\ud83d").replace('>', r"\ude00");
    let opening = line(&task("working", &[])) + &line(&chunk("ok <", false));
    let whole = opening.clone() + &line(&chunk(">", true)) + &line(&status("completed"));
    let fake = Fake::script(card(true), [("SendStreamingMessage", raw_events(halves(whole)))]);
    assert_eq!(fake.client().send("hi").await.unwrap().answer(), "ok 😀");

    let stored = json!({"jsonrpc": "2.0", "id": 1, "result": snapshot("completed", &["ok <", ">"])});
    let script =
        [("SendStreamingMessage", raw_events(halves(opening))), ("GetTask", reply(200, halves(stored.to_string())))];
    assert_eq!(Fake::script(card(true), script).client().send("hi").await.unwrap().answer(), "ok 😀");
}

#[cfg(feature = "grpc")]
mod grpc {
    use a2ax_client::{
        net::BoxError,
        proto::codec::{Codec, grpc},
    };
    use http_body::Frame;
    use http_body_util::{BodyExt, StreamBody};

    use super::*;

    /// These frames, and then a status without details.
    fn ending(frames: Vec<u8>, code: u16, message: &str) -> Answer {
        let mut trailers = http::HeaderMap::new();
        trailers.insert("grpc-status", code.into());
        trailers.insert("grpc-message", message.parse().unwrap());
        let frames = [Frame::data(frames.into()), Frame::trailers(trailers)].map(Ok::<_, BoxError>);
        let body = StreamBody::new(futures_util::stream::iter(frames)).boxed_unsync();
        Answer::Reply(http::Response::new(body)).with("content-type", grpc::CONTENT_TYPE)
    }

    fn completed() -> Answer {
        let task = serde_json::from_str(&snapshot("completed", &["hi"]).to_string()).unwrap();
        let mut frame = Vec::new();
        Codec::Grpc.encode_response(&Json::default(), Operation::GetTask, &Response::Task(task), &mut frame).unwrap();
        ending(frame, 0, "")
    }

    fn agent(answers: Vec<Answer>) -> Arc<Fake> {
        let mut card = listing(&[("GRPC", "agent.test:443")]);
        card["capabilities"] = json!({"streaming": true});
        let mut answers = answers.into_iter();
        Fake::agent(card, move |_| answers.next().unwrap())
    }

    #[tokio::test(start_paused = true)]
    async fn a_bare_resource_exhausted_is_retried_unless_it_is_about_size() {
        let fake = agent(vec![ending(Vec::new(), 8, "slow down"), completed()]);
        assert_eq!(fake.client().get_task("t1").await.unwrap().id, "t1");

        let fake = agent(vec![ending(Vec::new(), 8, "Received message larger than max (5000000 vs. 4194304)")]);
        assert_eq!(fake.client().get_task("t1").await.unwrap_err().kind(), Some(ErrorKind::TooLarge));
    }

    #[tokio::test(start_paused = true)]
    async fn a_stream_that_a_proxy_ends_as_cancelled_or_past_its_deadline_is_resumed() {
        let working = serde_json::from_str(&task("working", &[]).to_string()).unwrap();
        let mut frame = Vec::new();
        Codec::Grpc.encode_event(&Json::default(), &working, &mut frame).unwrap();
        for code in [1, 4] {
            let fake = agent(vec![ending(frame.clone(), code, "ended by a proxy"), completed()]);
            assert_eq!(fake.client().send("hi").await.unwrap().answer(), "hi");
        }
    }
}
