//! The outcome of a call, which gRPC puts in trailers.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use http::{HeaderMap, HeaderValue};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};
use prost::Message;
use tonic_types::pb;

use crate::{
    ErrorKind, ProtocolError,
    error::{ERROR_INFO, NOTHING_RAN, OWN_DOMAIN},
};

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
        let mut details = vec![error_info(error.kind.reason(), error.kind.domain())];
        if error.says_nothing_ran() {
            details.push(error_info(NOTHING_RAN, OWN_DOMAIN));
        }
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
    let message = headers.get(MESSAGE).map(|text| percent_decode(text.as_bytes()).decode_utf8_lossy().into_owned());
    let message = message.unwrap_or_else(|| format!("gRPC status {code}"));
    let infos = headers.get(DETAILS).and_then(error_infos).unwrap_or_default();
    let named_kind = infos.iter().find_map(|info| ErrorKind::from_reason(&info.reason));
    let kind = named_kind.unwrap_or_else(|| ErrorKind::from_grpc_status(code, &message));
    let mut error = ProtocolError::new(kind, message);
    if infos.iter().any(|info| info.reason == NOTHING_RAN && info.domain == OWN_DOMAIN) {
        error = error.with_nothing_ran();
    }
    Some(Err(error))
}

fn error_info(reason: &str, domain: &str) -> prost_types::Any {
    let info = pb::ErrorInfo { reason: reason.into(), domain: domain.into(), ..Default::default() };
    prost_types::Any { type_url: ERROR_INFO.into(), value: info.encode_to_vec() }
}

fn error_infos(details: &HeaderValue) -> Option<Vec<pb::ErrorInfo>> {
    let bytes = BASE64_STANDARD_NO_PAD.decode(details.to_str().ok()?.trim_end_matches('=')).ok()?;
    let infos = pb::Status::decode(&*bytes).ok()?.details.into_iter().filter(|any| any.type_url == ERROR_INFO);
    Some(infos.filter_map(|any| pb::ErrorInfo::decode(&*any.value).ok()).collect())
}
