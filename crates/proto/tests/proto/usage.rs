//! The tokens and the tool calls that agents report. The shapes are cut down from what the real ones send.

use a2ax_proto::{
    Event, Fields, Part,
    reading::{TokenMeter, Tokens, token_report},
};
use serde_json::{Value, json};

use crate::{read, written};

fn status(metadata: Value) -> Value {
    json!({"statusUpdate": {"taskId": "t", "status": {"state": "working"}, "metadata": metadata}})
}

fn chunk(metadata: Value) -> Value {
    json!({"artifactUpdate": {"taskId": "t", "artifact": {"artifactId": "a", "parts": [], "metadata": metadata}}})
}

fn said(metadata: Value) -> Value {
    json!({"message": {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": "hi"}], "metadata": metadata}})
}

fn adk(id: &str, prompt: f64, candidates: f64, total: f64) -> Value {
    let usage = json!({"promptTokenCount": prompt, "candidatesTokenCount": candidates, "thoughtsTokenCount": 2.0,
        "totalTokenCount": total});
    json!({"adk_event_id": id, "adk_usage_metadata": usage})
}

/// A null stands for the caller's next message.
fn metered(events: &[Value]) -> Option<(u64, u64)> {
    let mut meter = TokenMeter::default();
    for event in events {
        match read::<Option<Event>>(event.clone()) {
            Some(Event::Status(update)) => meter.read_status(&update),
            Some(Event::Artifact(update)) => meter.read_chunk(&update),
            Some(Event::Message(message)) => meter.read_message(&message),
            _ => meter.begin_turn(),
        }
    }
    meter.total().map(|Tokens { input, output }| (input, output))
}

#[test]
fn each_report_of_tokens_counts_once() {
    let bare = |id| json!({"adk_event_id": id});
    let call = |id| adk(id, 10.0, 2.0, 12.0);
    let agno = || json!({"metrics": {"input_tokens": 10, "output_tokens": 3, "total_tokens": 13, "duration": 0.01}});
    let own = |input| json!({"urn:a2ax:tokens": {"input": input, "output": 1}});
    let cases = [
        ("no report", vec![status(bare("1")), said(json!({"metrics": {"latency": 3}}))], None),
        ("ADK in a status", vec![status(call("1")), status(bare("1"))], Some((10, 2))),
        ("ADK in the last chunk", vec![chunk(bare("1")), chunk(call("1")), chunk(call("1"))], Some((10, 2))),
        ("two calls that are alike", vec![status(call("1")), status(bare("2")), status(call("3"))], Some((20, 4))),
        (
            "a merged snapshot",
            vec![status(call("1")), status(bare("2")), Value::Null, status(call("2"))],
            Some((10, 2)),
        ),
        ("Gemini's thoughts", vec![status(adk("1", 10.0, 2.0, 14.0))], Some((10, 4))),
        ("Agno, and the hub's copy", vec![said(agno()), chunk(agno())], Some((10, 3))),
        ("totals of two turns", vec![said(own(5)), chunk(own(8)), Value::Null, said(own(2))], Some((10, 2))),
        ("nonsense", vec![said(json!({"urn:a2ax:tokens": {"input": -1}})), status(adk("1", 0.5, 0.0, 0.0))], None),
    ];
    for (name, events, expected) in cases {
        assert_eq!(metered(&events), expected, "{name}");
    }
}

#[test]
fn a_report_of_tokens_can_be_taken_out_of_its_metadata() {
    let mut metadata = adk("1", 10.0, 2.0, 12.0);
    let report = metadata.clone();
    metadata["adk_author"] = json!("adk");
    assert_eq!(written(&token_report(&read::<Fields>(metadata))), report);
    assert!(token_report(&read::<Fields>(json!({"adk_event_id": "1"}))).is_empty());
}

#[test]
fn calls_and_results_are_read_in_each_frameworks_shape() {
    let marked = |kind: &str, data: Value| json!({"data": data, "metadata": {"adk_type": kind}});
    let cases = [
        (marked("function_call", json!({"id": "c", "name": "go", "args": {"to": 1}})), vec![r#"c go({"to":1})"#]),
        (marked("function_call", json!({"id": "c", "name": "go", "willContinue": true})), vec!["c go()"]),
        (marked("function_response", json!({"id": "c", "name": "go", "response": "ok"})), vec![r#"c go="ok""#]),
        (marked("function_call", json!({"id": "q", "name": "adk_request_confirmation", "args": {}})), vec![]),
        (marked("executable_code", json!({"code": "1"})), vec![r#" code({"code":"1"})"#]),
        (
            json!({"data": {"tool_results": [{"toolCallId": "1", "name": "sum", "content": "42"}, {"toolCallId": "2"}]}}),
            vec![r#"1 sum="42""#, "2 ="],
        ),
        (json!({"data": {"id": "c", "name": "only data", "args": {}}}), vec![]),
    ];
    for (part, expected) in cases {
        let uses = read::<Part>(part.clone()).tool_uses().into_iter().map(|used| {
            let value = used.value.map(|value| value.to_string()).unwrap_or_default();
            let rest = if used.is_result { format!("={value}") } else { format!("({value})") };
            format!("{} {}{rest}", used.id, used.name)
        });
        assert_eq!(uses.collect::<Vec<_>>(), expected, "{part}");
    }
}
