//! The exact shapes that real agents send and expect.

use a2ax_proto::{
    codec::{Bounds, Codec, ReplyError, jsonrpc, rest},
    *,
};
use serde_json::{Value, json};

use crate::{read, written};

const RPC_1: Codec = Codec::JsonRpc(Version::V1_0);
const RPC_03: Codec = Codec::JsonRpc(Version::V0_3);
const REST_1: Codec = Codec::Rest(Version::V1_0);
const REST_03: Codec = Codec::Rest(Version::V0_3);

fn send(codec: Codec) -> (String, Value) {
    let parts = [Part::text("hi"), Part::file(&b"\x00\xff"[..], "a.bin", "x/y"), Part::data(json!({"n": 1}))];
    let message = Message { message_id: "m1".into(), ..Message::new(Role::User, parts) };
    let wire = codec.encode_request(1, None, &Request::SendMessage(message.into())).unwrap();
    (wire.path, serde_json::from_slice(&wire.body).unwrap())
}

#[test]
fn a_send_in_1_0() {
    let message = json!({"messageId": "m1", "role": "ROLE_USER", "parts": [
        {"text": "hi"}, {"raw": "AP8=", "filename": "a.bin", "mediaType": "x/y"}, {"data": {"n": 1}},
    ]});
    assert_eq!(
        send(RPC_1).1,
        json!({"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}})
    );
    assert_eq!(send(REST_1), ("/message:send".into(), json!({"message": message})));
}

#[test]
fn a_send_in_0_3_json_rpc() {
    let params = json!({
        "message": {"kind": "message", "messageId": "m1", "role": "user", "parts": [
            {"kind": "text", "text": "hi"},
            {"kind": "file", "file": {"bytes": "AP8=", "name": "a.bin", "mimeType": "x/y"}},
            {"kind": "data", "data": {"n": 1}},
        ]},
        "configuration": {"acceptedOutputModes": [], "blocking": true},
    });
    assert_eq!(send(RPC_03).1, json!({"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": params}));
}

#[test]
fn a_send_in_0_3_rest() {
    let body = json!({
        "message": {"messageId": "m1", "role": "ROLE_USER", "content": [
            {"text": "hi"},
            {"file": {"fileWithBytes": "AP8=", "name": "a.bin", "mimeType": "x/y"}},
            {"data": {"data": {"n": 1}}},
        ]},
        "configuration": {"acceptedOutputModes": [], "blocking": true},
    });
    assert_eq!(send(REST_03), ("/v1/message:send".into(), body));
}

#[test]
fn canceled_is_spelled_three_ways_and_ends_a_0_3_stream() {
    let event = Event::Status(StatusUpdate { status: TaskState::Canceled.into(), ..Default::default() });
    let shown = |codec: Codec| {
        let mut out = Vec::new();
        codec.encode_event(&Json::default(), &event, &mut out).unwrap();
        String::from_utf8(out).unwrap()
    };
    assert!(shown(RPC_1).contains(r#"{"state":"TASK_STATE_CANCELED"}}"#));
    assert!(shown(RPC_03).contains(r#"{"state":"canceled"},"final":true"#));
    assert!(shown(REST_03).contains(r#"{"state":"TASK_STATE_CANCELLED"},"final":true"#));
}

#[test]
fn states_read_in_any_spelling() {
    for spelling in [json!("TASK_STATE_INPUT_REQUIRED"), json!("input-required"), json!("inputRequired"), json!(6)] {
        assert_eq!(read::<TaskState>(spelling), TaskState::InputRequired);
    }
    assert_eq!(read::<TaskState>(json!("Cancelled")), TaskState::Canceled);
    assert_eq!(read::<TaskState>(json!("TASK_STATE_DREAMING")), TaskState::Unspecified);
}

#[test]
fn a_task_in_snake_case_with_nulls_and_its_kind_last_reads() {
    let event: Event = serde_json::from_str(
        r#"{"id": "t", "context_id": "c", "history": null, "status": {"state": "completed", "message": null},
            "artifacts": [{"artifact_id": "a", "name": null, "parts": [{"file": {"bytes": "AP8", "mime_type": "x/y"}, "kind": "file"}]}],
            "kind": "task"}"#,
    )
    .unwrap();
    let expected = json!({"task": {"id": "t", "contextId": "c", "status": {"state": "TASK_STATE_COMPLETED"},
        "artifacts": [{"artifactId": "a", "parts": [{"raw": "AP8=", "mediaType": "x/y"}]}]}});
    assert_eq!(written(&event), expected);
}

#[test]
fn numbers_key_order_unknown_fields_and_unknown_parts_pass_unchanged() {
    let text = concat!(
        r#"{"messageId":"m","role":"ROLE_USER","parts":[{"data":{"seats":3,"ref":9007199254740993,"rate":2.50,"e":1E400}},"#,
        r#"{"kind":"video","text":{"a":1},"frames":[1]},{"data":null}],"metadata":{"z":1.0,"a":2},"mood":{"b":1,"a":2}}"#,
    );
    assert_eq!(serde_json::to_string(&serde_json::from_str::<Message>(text).unwrap()).unwrap(), text);
}

#[test]
fn text_in_a_part_of_an_unknown_kind_is_not_the_answer() {
    let message: Message =
        serde_json::from_str(r#"{"parts": [{"text": "hmm", "kind": "thought"}, {"text": "42"}]}"#).unwrap();
    assert_eq!(message.text(), "42");
    assert_eq!(written(&message.parts[0]), json!({"kind": "thought", "text": "hmm"}));
    let twice: Part = serde_json::from_str(r#"{"kind": "x", "text": 1, "kind": "text"}"#).unwrap();
    assert_eq!(written(&twice), json!({"kind": "x", "text": 1}));
}

#[test]
fn times_read_with_any_zone_or_none_and_are_written_in_utc() {
    let rewritten =
        |time: Value| written(&read::<TaskStatus>(json!({"state": "working", "timestamp": time})))["timestamp"].clone();
    assert_eq!(rewritten(json!("2026-02-03T04:05:06.123456+00:00")), "2026-02-03T04:05:06.123456Z");
    assert_eq!(rewritten(json!("2026-02-03T04:05:06")), "2026-02-03T04:05:06.000Z");
    assert_eq!(rewritten(json!("2026-02-03T09:35:06+05:30")), "2026-02-03T04:05:06.000Z");
    for bad in [json!("yesterday"), json!(17), json!({})] {
        assert_eq!(rewritten(bad), Value::Null);
    }
}

#[test]
fn data_that_is_not_an_object_is_boxed_for_0_3() {
    let event = Event::Message(Message::agent(Part::data(json!([1]))));
    let mut out = Vec::new();
    RPC_03.encode_event(&Json::default(), &event, &mut out).unwrap();
    let part = &serde_json::from_slice::<Value>(&out).unwrap()["result"]["parts"][0];
    assert_eq!(*part, json!({"kind": "data", "data": {"value": [1]}, "metadata": {"data_part_compat": true}}));
}

#[test]
fn json_that_is_not_a2a_is_no_result() {
    let bodies = [
        r#"{"hello": "world"}"#,
        r#"{"jsonrpc": "2.0", "id": 1, "result": {"hello": 1}}"#,
        "[]",
        "7",
        r#"{"task": {}}"#,
    ];
    for codec in [RPC_1, RPC_03, REST_1, REST_03] {
        for operation in [Operation::SendMessage, Operation::GetTask, Operation::ListTasks, Operation::GetPushConfig] {
            for body in bodies {
                let decoded = codec.decode_response(operation, body.as_bytes(), Bounds::default());
                assert!(matches!(decoded, Err(ReplyError::Malformed(_))), "{codec} {operation} {body}: {decoded:?}");
            }
        }
    }
}

#[test]
fn a_delete_may_be_answered_with_nothing() {
    let deleted = |codec: Codec, body: &str| {
        codec.decode_response(Operation::DeletePushConfig, body.as_bytes(), Bounds::default())
    };
    assert_eq!(deleted(RPC_03, r#"{"jsonrpc": "2.0", "id": 1}"#), Ok(Response::Empty));
    assert_eq!(deleted(REST_1, ""), Ok(Response::Empty));
    assert!(deleted(RPC_1, "{}").is_err());
    assert!(deleted(REST_1, "<html>").is_err());
}

#[test]
fn parameters_may_come_before_the_method() {
    let incoming = jsonrpc::decode_request(
        br#"{"params": {"id": "t", "history_length": 2.0}, "method": "GetTask", "id": 1, "jsonrpc": "2.0"}"#,
        128,
    );
    assert_eq!(incoming.call.unwrap().1.request, Request::GetTask(GetTask { id: "t".into(), history_length: Some(2) }));
}

#[test]
fn a_bad_request_gets_its_own_error_and_keeps_its_id() {
    let cases = [
        (r#"{"jsonrpc": "2.0", "id": 1"#, ErrorKind::Parse, "null"),
        (r#"[{"jsonrpc": "2.0", "id": 1, "method": "GetTask"}]"#, ErrorKind::InvalidRequest, "null"),
        (r#"{"jsonrpc": "1.0", "id": 1, "method": "GetTask"}"#, ErrorKind::InvalidRequest, "1"),
        (r#"{"jsonrpc": "2.0", "method": 5, "id": 1}"#, ErrorKind::InvalidRequest, "1"),
        (r#"{"jsonrpc": "2.0", "id": "a", "method": "Dance"}"#, ErrorKind::MethodNotFound, r#""a""#),
        (
            r#"{"jsonrpc": "2.0", "method": "SendMessage", "params": {"message": 5}, "id": 2}"#,
            ErrorKind::InvalidParams,
            "2",
        ),
        (r#"{"jsonrpc": "2.0", "method": "SendMessage", "id": 2}"#, ErrorKind::InvalidParams, "2"),
        (
            r#"{"jsonrpc": "2.0", "method": "ListTasks", "params": {"status": "x"}, "id": 2}"#,
            ErrorKind::InvalidParams,
            "2",
        ),
        (
            r#"{"jsonrpc": "2.0", "method": "ListTasks", "params": {"statusTimestampAfter": "x"}, "id": 2}"#,
            ErrorKind::InvalidParams,
            "2",
        ),
        (
            r#"{"jsonrpc": "2.0", "method": "GetTask", "params": {"id": "t", "historyLength": -1}, "id": 2}"#,
            ErrorKind::InvalidParams,
            "2",
        ),
    ];
    for (body, kind, id) in cases {
        let incoming = jsonrpc::decode_request(body.as_bytes(), 128);
        assert_eq!((incoming.call.unwrap_err().kind, incoming.id.as_str()), (kind, id), "{body}");
    }
}

#[test]
fn an_id_cannot_change_the_route() {
    let path = |id: &str| REST_1.encode_request(1, None, &Request::GetTask(id.into())).map(|wire| wire.path);
    assert_eq!(path("../x:cancel?y").unwrap(), "/tasks/..%2Fx%3Acancel%3Fy");
    assert!(path("..").is_err() && path("").is_err());
}

#[test]
fn a_subscription_is_served_by_get_and_by_post() {
    for method in [http::Method::GET, http::Method::POST] {
        assert_eq!(rest::Route::find(&method, "/tasks/t:subscribe").unwrap().operation, Operation::SubscribeToTask);
    }
}

#[test]
fn what_0_3_cannot_say_is_refused_rather_than_dropped() {
    let kind = |tenant, request| RPC_03.encode_request(1, tenant, &request).unwrap_err().kind;
    assert_eq!(kind(None, Request::ListTasks(ListTasks::default())), ErrorKind::UnsupportedOperation);
    assert_eq!(kind(Some("acme"), Request::GetTask("t".into())), ErrorKind::UnsupportedOperation);
}

#[test]
fn a_files_unknown_fields_cannot_become_the_parts_own() {
    for name in ["text", "raw", "url", "data", "file", "kind", "metadata", "media_type", "size"] {
        let part: Part = read(json!({"kind": "file", "file": {"uri": "u", name: 5}}));
        assert_eq!((&part.content, part.extra.get("size").is_some()), (&Content::Url("u".into()), name == "size"));
        assert_eq!(read::<Part>(written(&part)), part, "{name}");
    }
}

#[test]
fn an_unknown_field_may_have_a_name_that_another_kind_of_event_uses() {
    let events = [
        json!({"message": {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": "a"}], "status": "sent", "id": 1}}),
        json!({"task": {"id": "t", "status": {"state": "TASK_STATE_WORKING"}, "parts": 2, "artifact": "a"}}),
        json!({"statusUpdate": {"taskId": "t", "status": {"state": "TASK_STATE_WORKING"}, "message": "hi"}}),
        json!({"artifactUpdate": {"taskId": "t", "artifact": {"artifactId": "a", "parts": []}, "id": 1, "task": 3}}),
    ];
    for event in events.map(read::<Event>) {
        let mut line = Vec::new();
        RPC_03.encode_event(&Json::default(), &event, &mut line).unwrap();
        assert_eq!(RPC_03.decode_event(&line, Bounds::default()).unwrap(), event);
    }
}

#[test]
fn of_several_contents_a_part_keeps_the_one_that_is_meant_or_is_refused() {
    let rewritten = |text: &str| serde_json::from_str::<Part>(text).ok().map(|part| written(&part));
    for (text, expected) in [
        (r#"{"kind":"text","text":"hi","url":"http://a"}"#, Some(json!({"text": "hi"}))),
        (r#"{"data":{"a":1},"text":"caption","kind":"data"}"#, Some(json!({"data": {"a": 1}}))),
        (r#"{"text":"hi","url":"","raw":"","data":{}}"#, Some(json!({"text": "hi"}))),
        (r#"{"text":"","url":"http://a"}"#, Some(json!({"url": "http://a"}))),
        (r#"{"file":{"uri":"http://a","bytes":""}}"#, Some(json!({"url": "http://a"}))),
        (r#"{"data":1,"text":"a","kind":"card"}"#, Some(json!({"kind": "card", "data": 1, "text": "a"}))),
        (r#"{"data":null,"kind":"card"}"#, Some(json!({"kind": "card", "data": null}))),
        (r#"{"text":"hi","url":"http://a"}"#, None),
    ] {
        assert_eq!(rewritten(text), expected, "{text}");
    }
}

#[test]
fn in_a_list_a_part_with_several_contents_becomes_several_parts() {
    let parts = json!([
        {"text": "a cat", "url": "http://a", "mediaType": "image/png"},
        {"text": "caption", "data": {"a": 1}, "raw": ""},
        {"text": "last"},
    ]);
    let artifact: Artifact = serde_json::from_value(json!({"artifactId": "a", "parts": parts})).unwrap();
    let expected = json!([
        {"url": "http://a", "mediaType": "image/png"},
        {"text": "a cat"},
        {"data": {"a": 1}},
        {"text": "caption"},
        {"text": "last"},
    ]);
    assert_eq!(written(&artifact)["parts"], expected);
}
