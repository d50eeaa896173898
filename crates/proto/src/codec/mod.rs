//! Turns the model into bytes and back, for each binding and version. Clients and servers use the
//! same code, from opposite ends.
//!
//! A [`Codec`] covers everything that the bindings have in common. Reading a request, which is
//! what tells a server the codec, and errors, which travel differently on each binding, are in
//! [`jsonrpc`], [`rest`] and `grpc`.

mod bounds;
mod error_body;
mod events;
#[cfg(feature = "grpc")]
pub mod grpc;
mod heartbeat;
pub mod jsonrpc;
mod params;
pub mod rest;
mod result;
mod surrogates;

use std::fmt;

pub use bounds::Bounds;
pub use events::EventReader;
pub use heartbeat::Heartbeat;
use serde::de::DeserializeSeed;

use crate::{
    Binding, ErrorKind, Event, Json, Operation, Part, ProtocolError, Request, Response, Version, json,
    wire::{Dialect, InDialect, Lenient, Read, Write},
};

/// How deep JSON may nest unless set otherwise.
pub const DEFAULT_MAX_DEPTH: usize = 128;

/// A binding together with a version that it can carry.
///
/// # Examples
///
/// ```
/// use a2ax_proto::{
///     Operation, Request, Response, TaskState, Version,
///     codec::{Bounds, Codec},
/// };
///
/// let codec = Codec::Rest(Version::V0_3);
/// let request = codec.encode_request(1, None, &Request::GetTask("t1".into()))?;
/// assert_eq!(request.path, "/v1/tasks/t1");
///
/// let body = br#"{"id": "t1", "status": {"state": "TASK_STATE_CANCELLED"}}"#;
/// let response = codec.decode_response(Operation::GetTask, body, Bounds::default())?;
/// assert!(matches!(response, Response::Task(task) if task.status.state == TaskState::Canceled));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Codec {
    /// JSON-RPC.
    JsonRpc(Version),
    /// HTTP+JSON.
    Rest(Version),
    /// gRPC, which a2ax speaks in 1.0 only.
    #[cfg(feature = "grpc")]
    Grpc,
}

/// A request, ready for HTTP.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WireRequest {
    /// The HTTP method.
    pub method: http::Method,
    /// Percent-encoded, to go after the interface's URL. Empty for JSON-RPC.
    pub path: String,
    /// Percent-encoded, without the `?`.
    pub query: String,
    /// Empty for a `GET` or `DELETE`.
    pub body: Vec<u8>,
}

/// A request as a server reads it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// The tenant that it names.
    pub tenant: Option<String>,
    /// What it asks.
    pub request: Request,
}

/// Why bytes could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Malformed {
    /// Not JSON, or not protobuf.
    #[error("{0}")]
    Syntax(String),
    /// Nested deeper than this limit.
    #[error("JSON nested more than {0} deep")]
    TooDeep(usize),
    /// Well formed, but not what A2A says.
    #[error("{0}")]
    Shape(String),
}

/// Why a reply holds no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReplyError {
    /// It holds the agent's error.
    #[error(transparent)]
    Refused(#[from] ProtocolError),
    /// It cannot be read.
    #[error(transparent)]
    Malformed(#[from] Malformed),
}

impl Codec {
    /// The codec for this pair, if a2ax has one.
    pub fn new(binding: Binding, version: Version) -> Option<Self> {
        match binding {
            Binding::JsonRpc => Some(Self::JsonRpc(version)),
            Binding::Rest => Some(Self::Rest(version)),
            #[cfg(feature = "grpc")]
            Binding::Grpc if version.features().has_grpc => Some(Self::Grpc),
            Binding::Grpc => None,
        }
    }

    /// Its binding.
    pub fn binding(self) -> Binding {
        match self {
            Self::JsonRpc(_) => Binding::JsonRpc,
            Self::Rest(_) => Binding::Rest,
            #[cfg(feature = "grpc")]
            Self::Grpc => Binding::Grpc,
        }
    }

    /// Its version.
    pub fn version(self) -> Version {
        match self {
            Self::JsonRpc(version) | Self::Rest(version) => version,
            #[cfg(feature = "grpc")]
            Self::Grpc => Version::V1_0,
        }
    }

    /// Writes a request. Only JSON-RPC uses `id`.
    ///
    /// # Errors
    ///
    /// If this codec cannot carry the request: the version lacks the operation or tenants, an id cannot
    /// stand in a path, or gRPC cannot represent a value exactly.
    pub fn encode_request(
        self,
        id: u32,
        tenant: Option<&str>,
        request: &Request,
    ) -> Result<WireRequest, ProtocolError> {
        let operation = request.operation();
        let version = self.version();
        let unsupported = |why: String| Err(ProtocolError::new(ErrorKind::UnsupportedOperation, why));
        let Some(method) = operation.rpc_method(version) else {
            return unsupported(format!("A2A {version} has no {operation}"));
        };
        if tenant.is_some() && !version.features().has_tenants {
            return unsupported(format!("A2A {version} has no tenants"));
        }
        match self {
            Self::JsonRpc(_) => Ok(jsonrpc::encode_request(self.dialect(), id, method, tenant, request)),
            Self::Rest(_) => rest::encode_request(self, tenant, request),
            #[cfg(feature = "grpc")]
            Self::Grpc => grpc::encode_request(tenant, request),
        }
    }

    /// Appends a reply's body to `out`. Only JSON-RPC uses `id`, and only gRPC can fail.
    pub fn encode_response(
        self,
        id: &Json,
        operation: Operation,
        response: &Response,
        out: &mut Vec<u8>,
    ) -> Result<(), ProtocolError> {
        #[cfg(feature = "grpc")]
        if self == Self::Grpc {
            return grpc::encode_response(operation, response, out);
        }
        self.encode_result(id, &result::ResultBody { operation, response }, out);
        Ok(())
    }

    /// Appends one event of a stream to `out`: a line of JSON, or a gRPC frame.
    pub fn encode_event(self, id: &Json, event: &Event, out: &mut Vec<u8>) -> Result<(), ProtocolError> {
        #[cfg(feature = "grpc")]
        if self == Self::Grpc {
            return grpc::encode_event(event, out);
        }
        self.encode_result(id, event, out);
        Ok(())
    }

    /// Reads a successful HTTP reply's body or, for gRPC, the content of its one frame.
    ///
    /// # Errors
    ///
    /// [`ReplyError::Refused`] if the body holds the agent's error. [`ReplyError::Malformed`] if it
    /// passes the bounds, or is not a reply to this operation.
    pub fn decode_response(self, operation: Operation, body: &[u8], bounds: Bounds) -> Result<Response, ReplyError> {
        #[cfg(feature = "grpc")]
        if self == Self::Grpc {
            return Ok(grpc::decode_response(operation, body, bounds.items)?);
        }
        self.decode_json_response(operation, body, bounds).or_else(|error| {
            let read = |copy: &[u8]| self.decode_json_response(operation, copy, bounds);
            let (response, marked) = events::read_copies(body, error, read)?;
            Ok(events::repair_response(response, marked))
        })
    }

    /// The card in a reply to `GetExtendedAgentCard` as the agent wrote it, which is what its signatures are over.
    /// From gRPC it comes as ProtoJSON.
    ///
    /// # Errors
    ///
    /// The same as [`decode_response`](Self::decode_response).
    pub fn served_card(self, body: &[u8], bounds: Bounds) -> Result<Json, ReplyError> {
        #[cfg(feature = "grpc")]
        if self == Self::Grpc {
            return Ok(grpc::decode_card(body, bounds.items)?);
        }
        self.decode_result(body, bounds.depth)
    }

    fn decode_json_response(self, operation: Operation, body: &[u8], bounds: Bounds) -> Result<Response, ReplyError> {
        bounds.check_items(body)?;
        let mut response = result::decode(self, operation, body, bounds.depth)?;
        self.unwrap_03_data(|visit| response.for_each_part(&mut |part| visit(part)));
        Ok(response)
    }

    /// Reads one event: the data of an SSE event, or the content of a gRPC frame. For the events of
    /// a stream, see [`EventReader`].
    ///
    /// # Errors
    ///
    /// The same as [`decode_response`](Self::decode_response).
    pub fn decode_event(self, data: &[u8], bounds: Bounds) -> Result<Event, ReplyError> {
        self.decode_whole_event(data, bounds).or_else(|error| {
            let (event, marked) = events::read_copies(data, error, |copy| self.decode_whole_event(copy, bounds))?;
            Ok(events::repair_event(event, marked))
        })
    }

    /// Fails on a lone surrogate, which [`decode_event`](Self::decode_event) then repairs.
    fn decode_whole_event(self, data: &[u8], bounds: Bounds) -> Result<Event, ReplyError> {
        #[cfg(feature = "grpc")]
        if self == Self::Grpc {
            return Ok(grpc::decode_event(data, bounds.items)?);
        }
        bounds.check_items(data)?;
        let mut event: Event = self.decode_result(data, bounds.depth)?;
        self.unwrap_03_data(|visit| event.for_each_part(&mut |part| visit(part)));
        Ok(event)
    }

    fn encode_result(self, id: &Json, result: &impl Write, out: &mut Vec<u8>) {
        match self {
            Self::JsonRpc(_) => jsonrpc::encode_result(self.dialect(), id, result, out),
            _ => write_json(self.dialect(), result, out),
        }
    }

    fn decode_result<T: Read>(self, body: &[u8], max_depth: usize) -> Result<T, ReplyError> {
        match self {
            Self::JsonRpc(_) => jsonrpc::decode_result(body, max_depth)?
                .ok_or_else(|| Malformed::Shape("neither a result nor an error".into()).into()),
            // A stream that has begun cannot change its status, so errors also come as events.
            _ => read_json(body, max_depth).map_err(|malformed| match error_body::decode(body) {
                Some(refusal) if !matches!(malformed, Malformed::TooDeep(_)) => refusal.into(),
                _ => malformed.into(),
            }),
        }
    }

    /// Removes the wrappers that 0.3 puts around the value of a data part.
    fn unwrap_03_data(self, for_each_part: impl FnOnce(&mut dyn FnMut(&mut Part))) {
        match self.dialect() {
            Dialect::V1 => {}
            Dialect::Rpc03 => for_each_part(&mut Part::unbox_03_data),
            Dialect::Rest03 => for_each_part(&mut |part| {
                part.unwrap_rest03_data();
                part.unbox_03_data();
            }),
        }
    }

    fn dialect(self) -> Dialect {
        match self {
            Self::JsonRpc(version) => version.features().rpc_dialect,
            Self::Rest(version) => version.features().rest_dialect,
            #[cfg(feature = "grpc")]
            Self::Grpc => Dialect::V1,
        }
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.binding(), self.version())
    }
}

/// Reads any of the model's types from JSON in any dialect, as the codecs do: within a depth
/// limit, and past a byte-order mark.
pub fn from_json<T: serde::de::DeserializeOwned>(body: &[u8], max_depth: usize) -> Result<T, Malformed> {
    read_seed(std::marker::PhantomData, body, max_depth)
}

fn read_json<T: Read>(body: &[u8], max_depth: usize) -> Result<T, Malformed> {
    from_json(body, max_depth).map(|Lenient(value)| value)
}

fn read_seed<'de, S: DeserializeSeed<'de>>(seed: S, body: &'de [u8], max_depth: usize) -> Result<S::Value, Malformed> {
    if json::exceeds_depth(body, max_depth) {
        return Err(Malformed::TooDeep(max_depth));
    }
    // Checking the encoding once is faster than letting the parser check every string.
    let text = str::from_utf8(body).map_err(|_| Malformed::Syntax("not UTF-8 text".into()))?;
    let mut input = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
    let value = seed.deserialize(&mut input)?;
    input.end()?;
    Ok(value)
}

fn write_json(dialect: Dialect, value: &(impl Write + ?Sized), out: &mut Vec<u8>) {
    let written = serde_json::to_writer(out, &InDialect(dialect, value));
    debug_assert!(written.is_ok(), "the model has string keys only, and a Vec takes any write");
}

impl From<serde_json::Error> for Malformed {
    fn from(error: serde_json::Error) -> Self {
        // serde quotes the offending string, which may be megabytes long.
        let mut text = error.to_string();
        if let Some((end, _)) = text.char_indices().nth(200) {
            text.replace_range(end.., "…");
        }
        if error.is_data() { Self::Shape(text) } else { Self::Syntax(format!("not JSON: {text}")) }
    }
}

/// How a server answers a request that it cannot read.
impl From<Malformed> for ProtocolError {
    fn from(malformed: Malformed) -> Self {
        let kind = match malformed {
            Malformed::Syntax(_) => ErrorKind::Parse,
            Malformed::TooDeep(_) => ErrorKind::InvalidRequest,
            Malformed::Shape(_) => ErrorKind::InvalidParams,
        };
        Self::new(kind, malformed.to_string())
    }
}
