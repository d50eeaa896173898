//! Whatever a server reads, in any codec, it can pass on in 1.0, and that reads back.
#![no_main]

use a2ax_fuzz::CODECS;
use a2ax_proto::{
    Operation,
    codec::{Call, DEFAULT_MAX_DEPTH, grpc, jsonrpc, rest::Route},
};

/// `METHOD PATH?QUERY`, a line break and the body.
fn over_rest(input: &[u8]) -> Option<Call> {
    let (line, body) = input.split_at(input.iter().position(|byte| *byte == b'\n')?);
    let (method, target) = str::from_utf8(line).ok()?.split_once(' ')?;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    Route::find(&method.parse().ok()?, path)?.decode_request(query, &body[1..], DEFAULT_MAX_DEPTH).ok()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let over_json_rpc = jsonrpc::decode_request(input, DEFAULT_MAX_DEPTH).call.ok().map(|(_, call)| call);
    let over_grpc = Operation::all().filter_map(|operation| grpc::decode_request(operation, input).ok());
    for Call { tenant, request } in over_grpc.chain(over_json_rpc).chain(over_rest(input)) {
        let [written, ..] = CODECS.map(|codec| codec.encode_request(1, tenant.as_deref(), &request));
        let body = written.expect("1.0 carries every request").body;
        let (_, again) = jsonrpc::decode_request(&body, usize::MAX).call.expect("what was written reads back");
        assert_eq!(again.request.operation(), request.operation());
        assert_eq!(again.request.message().map(|message| &message.parts), request.message().map(|sent| &sent.parts));
    }
});
