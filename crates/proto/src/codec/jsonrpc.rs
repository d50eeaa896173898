//! The JSON-RPC 2.0 envelope.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, IgnoredAny, MapAccess, Visitor},
    ser::SerializeMap,
};
use serde_json::value::RawValue;

use super::{
    Call, Codec, Malformed, ReplyError, WireRequest,
    error_body::{ErrorMembers, ErrorObject},
    from_json,
    params::{Params, ParamsOf, RequestParams},
    read_json, read_seed, write_json,
};
use crate::{
    ErrorKind, Json, Operation, ProtocolError, Request, Version,
    wire::{BorrowedStr, Dialect, Members, Read, ReadObject, Write, WriteObject, read_value},
};

/// A JSON-RPC request as a server reads it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Incoming {
    /// To be echoed in the reply. Null if the request has none or cannot be read.
    pub id: Json,
    /// The version that its method belongs to and what it asks, or how to refuse it.
    pub call: Result<(Version, Call), ProtocolError>,
}

/// Reads a request in either version.
pub fn decode_request(body: &[u8], max_depth: usize) -> Incoming {
    match read_seed(RequestReader, body, max_depth) {
        Ok(envelope) => Incoming { id: envelope.id.clone(), call: envelope.into_call() },
        Err(Malformed::Shape(why)) => misshapen(body, max_depth, why),
        Err(malformed) => Incoming { id: Json::default(), call: Err(malformed.into()) },
    }
}

/// Builds the error for a request of the wrong shape. The reply must echo the id, which may come after
/// the point where parsing stopped, so the envelope alone is parsed again.
fn misshapen(body: &[u8], max_depth: usize, why: String) -> Incoming {
    #[derive(Deserialize)]
    struct Outline {
        #[serde(default)]
        id: Json,
        #[serde(default)]
        method: Json,
    }

    let (id, kind) = match from_json::<Outline>(body, max_depth) {
        Ok(_) if !body.trim_ascii_start().starts_with(b"{") => (Json::default(), ErrorKind::InvalidRequest),
        Ok(outline) if outline.method.parse::<String>().is_ok() => (outline.id, ErrorKind::InvalidParams),
        Ok(outline) => (outline.id, ErrorKind::InvalidRequest),
        Err(_) if from_json::<IgnoredAny>(body, max_depth).is_err() => (Json::default(), ErrorKind::Parse),
        Err(_) => (Json::default(), ErrorKind::InvalidRequest),
    };
    Incoming { id, call: Err(ProtocolError::new(kind, why)) }
}

/// Appends an error reply to `out`. It is the same in both versions.
pub fn encode_error(id: &Json, error: &ProtocolError, out: &mut Vec<u8>) {
    write_json(Dialect::V1, &Envelope { id, method: None, key: "error", value: &ErrorObject::JsonRpc(error) }, out);
}

pub(super) fn encode_request(
    dialect: Dialect,
    id: u32,
    method: &str,
    tenant: Option<&str>,
    request: &Request,
) -> WireRequest {
    let params = RequestParams { request, tenant, with_ids: true };
    let mut body = Vec::with_capacity(256 + request.message().map_or(0, crate::Message::size));
    write_json(
        dialect,
        &Envelope { id: &Json::of(&id), method: Some(method), key: "params", value: &params },
        &mut body,
    );
    WireRequest { method: http::Method::POST, path: String::new(), query: String::new(), body }
}

pub(super) fn encode_result(dialect: Dialect, id: &Json, result: &impl Write, out: &mut Vec<u8>) {
    write_json(dialect, &Envelope { id, method: None, key: "result", value: result }, out);
}

/// `None` for a reply whose result is null or absent.
pub(super) fn decode_result<T: Read>(body: &[u8], max_depth: usize) -> Result<Option<T>, ReplyError> {
    match read_json(body, max_depth)? {
        ReplyMembers { error: Some(error), .. } => Err(error.into_error(ErrorKind::Internal).into()),
        ReplyMembers { result: None, has_jsonrpc_member: false, .. } => {
            Err(Malformed::Shape("not a JSON-RPC reply".into()).into())
        }
        ReplyMembers { result, .. } => Ok(result),
    }
}

struct Envelope<'a, T> {
    id: &'a Json,
    method: Option<&'a str>,
    key: &'a str,
    value: &'a T,
}

impl<T: Write> WriteObject for Envelope<'_, T> {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        out.required("jsonrpc", "2.0")?;
        out.required("id", self.id)?;
        out.optional("method", self.method.unwrap_or_default())?;
        out.required(self.key, self.value)
    }
}

struct ReplyMembers<T> {
    has_jsonrpc_member: bool,
    result: Option<T>,
    error: Option<ErrorMembers>,
}

impl<T> Default for ReplyMembers<T> {
    fn default() -> Self {
        Self { has_jsonrpc_member: false, result: None, error: None }
    }
}

impl<T: Read> ReadObject for ReplyMembers<T> {
    const WHAT: &'static str = "a JSON-RPC reply";

    fn read_member<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<(), A::Error> {
        self.has_jsonrpc_member |= key == "jsonrpc";
        match key {
            "result" => read_value(map, &mut self.result),
            "error" => read_value(map, &mut self.error),
            _ => map.next_value().map(|IgnoredAny| ()),
        }
    }
}

#[derive(Default)]
struct RequestMembers<'de> {
    is_jsonrpc_2: bool,
    id: Json,
    method: Option<Result<(Operation, Version), String>>,
    params: Option<Params>,
    /// Parameters that came before the method. No SDK sends them in that order.
    early_params: Option<&'de RawValue>,
}

impl RequestMembers<'_> {
    fn into_call(self) -> Result<(Version, Call), ProtocolError> {
        let invalid = |why| Err(ProtocolError::new(ErrorKind::InvalidRequest, why));
        let (operation, version) = match self.method {
            _ if !self.is_jsonrpc_2 => return invalid(r#"jsonrpc must be "2.0""#),
            _ if self.id.as_str().starts_with(['{', '[', 't', 'f']) => {
                return invalid("id must be a string or a number");
            }
            None => return invalid("method is missing"),
            Some(Err(name)) => {
                return Err(ProtocolError::new(ErrorKind::MethodNotFound, format!("no method {name:.100}")));
            }
            Some(Ok(known)) => known,
        };
        let params = match self.early_params {
            Some(raw) => read_seed(ParamsOf(operation), raw.get().as_bytes(), usize::MAX)?,
            None => self.params.unwrap_or_default(),
        };
        Ok((version, params.into_call(Codec::JsonRpc(version), operation)?))
    }
}

struct RequestReader;

impl<'de> DeserializeSeed<'de> for RequestReader {
    type Value = RequestMembers<'de>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        input.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for RequestReader {
    type Value = RequestMembers<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("one JSON-RPC request")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = RequestMembers::default();
        while let Some(BorrowedStr(key)) = map.next_key()? {
            match (&*key, &members.method) {
                ("jsonrpc", _) => members.is_jsonrpc_2 = map.next_value::<&RawValue>()?.get() == r#""2.0""#,
                ("id", _) => members.id = map.next_value()?,
                ("method", _) => {
                    let BorrowedStr(name) = map.next_value()?;
                    members.method = Some(Operation::from_rpc_method(&name).ok_or_else(|| name.into_owned()));
                }
                ("params", Some(Ok((operation, _)))) => {
                    members.params = Some(map.next_value_seed(ParamsOf(*operation))?)
                }
                ("params", None) => members.early_params = Some(map.next_value()?),
                _ => map.next_value().map(|IgnoredAny| ())?,
            }
        }
        Ok(members)
    }
}
