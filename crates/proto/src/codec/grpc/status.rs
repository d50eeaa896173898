//! The outcome of a call, which gRPC puts in trailers.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use http::{HeaderMap, HeaderValue};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};
use prost::Message;
use tonic_types::pb;

use crate::{ErrorKind, ProtocolError, codec::refusal::ERROR_INFO};

const STATUS: &str = "grpc-status";
const MESSAGE: &str = "grpc-message";
const DETAILS: &str = "grpc-status-details-bin";
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b' ');
/// Clients refuse trailers of more than 8 KiB, and the message goes in twice.
const MAX_MESSAGE_CHARS: usize = 400;

/// The trailers that end a call.
pub fn encode_status(outcome: Result<(), &ProtocolError>) -> HeaderMap {
    let mut trailers = HeaderMap::new();
    let code = outcome.map_or_else(|error| error.kind.grpc_status().0, |()| 0);
    trailers.insert(STATUS, code.into());
    if let Err(error) = outcome {
        let message: String = error.message.chars().take(MAX_MESSAGE_CHARS).collect();
        let escaped = utf8_percent_encode(&message, ESCAPED).to_string();
        let info = pb::ErrorInfo {
            reason: error.kind.reason().into(),
            domain: error.kind.domain().into(),
            ..Default::default()
        };
        let details = vec![prost_types::Any { type_url: ERROR_INFO.into(), value: info.encode_to_vec() }];
        let details = BASE64_STANDARD_NO_PAD.encode(pb::Status { code, message, details }.encode_to_vec());
        for (name, value) in [(MESSAGE, escaped), (DETAILS, details)] {
            trailers.extend(HeaderValue::try_from(value).map(|value| (http::HeaderName::from_static(name), value)));
        }
    }
    trailers
}

/// The outcome in a call's trailers, or in its headers if it failed at once. `None` if they hold
/// no status.
pub fn decode_status(headers: &HeaderMap) -> Option<Result<(), ProtocolError>> {
    let code: i32 = headers.get(STATUS)?.to_str().ok()?.parse().ok()?;
    if code == 0 {
        return Some(Ok(()));
    }
    let kind = headers.get(DETAILS).and_then(kind_in_details).unwrap_or_else(|| ErrorKind::from_grpc_code(code));
    let message = headers.get(MESSAGE).map(|text| percent_decode(text.as_bytes()).decode_utf8_lossy().into_owned());
    Some(Err(ProtocolError::new(kind, message.unwrap_or_else(|| format!("gRPC status {code}")))))
}

fn kind_in_details(details: &HeaderValue) -> Option<ErrorKind> {
    let bytes = BASE64_STANDARD_NO_PAD.decode(details.to_str().ok()?.trim_end_matches('=')).ok()?;
    let infos = pb::Status::decode(&*bytes).ok()?.details.into_iter().filter(|any| any.type_url == ERROR_INFO);
    infos
        .filter_map(|any| pb::ErrorInfo::decode(&*any.value).ok())
        .find_map(|info| ErrorKind::from_reason(&info.reason))
}
