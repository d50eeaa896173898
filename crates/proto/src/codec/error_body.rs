//! Errors as JSON: JSON-RPC's error object, and the three shapes found on HTTP+JSON.

use serde::ser::SerializeMap;

use super::{DEFAULT_MAX_DEPTH, read_json};
use crate::{
    ErrorKind, Fields, Json, ProtocolError,
    error::ERROR_INFO,
    wire::{Members, WriteObject, reads},
};

#[derive(Default)]
pub(super) struct ErrorMembers {
    code: Option<Json>,
    message: Option<String>,
    details: Option<Json>,
    error: Option<Json>,
}

reads!(ErrorMembers, "an error object" {
    code: "code",
    message: "message",
    details: "details" | "data",
    error: "error",
});

impl ErrorMembers {
    /// `otherwise` is the kind when neither the details nor the code tell.
    pub fn into_error(self, otherwise: ErrorKind) -> ProtocolError {
        let as_list = |details: Json| serde_json::from_str(details.as_str()).unwrap_or_else(|_| vec![details]);
        let mut details: Vec<Json> = self.details.map(as_list).unwrap_or_default();
        let named = details.iter().enumerate().find_map(|(at, detail)| Some((at, kind_named_by(detail)?)));
        if let Some((at, _)) = named {
            details.remove(at);
        }
        let coded = self.code.and_then(|code| code.parse::<i32>().ok()).map(|code| {
            let status = u16::try_from(code).ok().and_then(|code| http::StatusCode::from_u16(code).ok());
            status.map_or(ErrorKind::from_code(code), |status| ErrorKind::from_http_status(status).unwrap_or(otherwise))
        });
        let kind = named.map(|(_, kind)| kind).or(coded).unwrap_or(otherwise);
        ProtocolError { kind, message: self.message.unwrap_or_else(|| kind.reason().to_owned()), details }
    }
}

fn kind_named_by(detail: &Json) -> Option<ErrorKind> {
    let detail: Fields = serde_json::from_str(detail.as_str()).ok()?;
    ErrorKind::from_reason(&detail.parse::<String>("reason")?)
}

/// Reads `{"error": {…}}`, which JSON-RPC and 1.0 share, `{"code", "message"}` (@a2a-js/sdk in
/// 0.3 mode) or `{"message"}` (a2a-sdk 0.3).
pub(super) fn decode_with(body: &[u8], otherwise: ErrorKind) -> Option<ProtocolError> {
    let mut members: ErrorMembers = read_json(body, DEFAULT_MAX_DEPTH).ok()?;
    if let Some(error) = members.error.take() {
        match read_json(error.as_str().as_bytes(), DEFAULT_MAX_DEPTH) {
            Ok(inner) => members = inner,
            Err(_) => members.message = members.message.or(error.parse().ok()),
        }
    }
    (members.message.is_some() || members.code.is_some()).then(|| members.into_error(otherwise))
}

pub(super) fn decode(body: &[u8]) -> Option<ProtocolError> {
    decode_with(body, ErrorKind::Internal)
}

/// An error object: JSON-RPC's, or `google.rpc.Status`.
pub(super) enum ErrorObject<'a> {
    JsonRpc(&'a ProtocolError),
    Status(&'a ProtocolError, http::StatusCode),
}

impl WriteObject for ErrorObject<'_> {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        let (error, details_key) = match *self {
            Self::JsonRpc(error) => {
                out.required("code", &Json::of(&error.kind.code()))?;
                (error, "data")
            }
            Self::Status(error, status) => {
                out.required("code", &u32::from(status.as_u16()))?;
                out.required("status", error.kind.grpc_status().1)?;
                (error, "details")
            }
        };
        out.required("message", &error.message)?;
        let mut details = Vec::new();
        if !matches!(error.kind, ErrorKind::Other(_)) {
            let info = [("@type", ERROR_INFO), ("reason", error.kind.reason()), ("domain", error.kind.domain())];
            details.push(Json::of(&Fields::from_iter(info)));
        }
        details.extend_from_slice(&error.details);
        out.optional(details_key, &details)
    }
}
