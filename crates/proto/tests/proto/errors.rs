use a2ax_proto::{
    ErrorKind, Json, Operation, ProtocolError, Version,
    codec::{Bounds, Codec, ReplyError, jsonrpc, rest},
};
use http::StatusCode;

#[test]
fn every_kind_survives_both_json_bindings() {
    for kind in ErrorKind::all() {
        let error =
            ProtocolError { kind, message: "no".into(), details: vec![r#"{"@type":"x","n":1}"#.parse().unwrap()] };
        let mut body = Vec::new();
        jsonrpc::encode_error(&Json::default(), &error, &mut body);
        let decoded = Codec::JsonRpc(Version::V1_0).decode_response(Operation::GetTask, &body, Bounds::default());
        assert_eq!(decoded, Err(ReplyError::Refused(error.clone())));

        for version in [Version::V1_0, Version::V0_3] {
            body.clear();
            rest::encode_error(version, kind.http_status(), &error, &mut body);
            assert_eq!(rest::decode_error(kind.http_status(), &body), Some(error.clone()));
        }
    }
}

#[test]
fn no_a2a_code_has_two_meanings() {
    let mut codes: Vec<_> =
        ErrorKind::all().map(ErrorKind::code).filter(|code| (-32099..=-32001).contains(code)).collect();
    codes.sort_unstable();
    assert_eq!(codes, (-32009..=-32001).collect::<Vec<_>>());
}

#[test]
fn the_error_bodies_of_older_agents_read() {
    let kind =
        |status, body: &str| rest::decode_error(StatusCode::from_u16(status).unwrap(), body.as_bytes()).map(|e| e.kind);
    assert_eq!(kind(404, r#"{"message": "Task not found"}"#), Some(ErrorKind::TaskNotFound));
    assert_eq!(kind(409, r#"{"message": "Task cannot be canceled"}"#), Some(ErrorKind::TaskNotCancelable));
    assert_eq!(kind(400, r#"{"code": -32004, "message": "no"}"#), Some(ErrorKind::UnsupportedOperation));
    assert_eq!(kind(401, r#"{"error": "bad token"}"#), Some(ErrorKind::Unauthenticated));
    assert_eq!(kind(404, r#"{"error": {"code": -32000, "message": "no such agent"}}"#), Some(ErrorKind::Other(-32000)));
    assert_eq!(kind(404, r#"{"detail": "Not Found"}"#), None);
    assert_eq!(kind(502, "<html>"), None);
}

#[test]
fn an_error_in_a_rest_stream_is_an_error() {
    let decoded =
        Codec::Rest(Version::V1_0).decode_event(br#"{"error": {"code": 404, "message": "gone"}}"#, Bounds::default());
    assert_eq!(decoded, Err(ProtocolError::new(ErrorKind::TaskNotFound, "gone").into()));
}
