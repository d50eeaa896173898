//! What a request's method, path and headers ask for, before its body is read.

#[cfg(feature = "grpc")]
use a2ax_proto::codec::grpc;
use a2ax_proto::{
    Binding, ErrorKind, Json, ProtocolError, Version,
    codec::{Call, Codec, jsonrpc, rest::Route},
    json::exceeds_items,
};
use axum::body::Body;
use bytes::BytesMut;
use http::{Method, StatusCode, header, request::Parts};
use http_body::Body as _;
use percent_encoding::percent_decode_str;

use super::{Refusal, card_signer::KEYS_PATH, reply::Responder, resource::METADATA_PATH};
use crate::Limits;

const JSON: &str = "application/json";
const A2A_JSON: &str = "application/a2a+json";
const CARD_NAMES: [&str; 2] = ["/.well-known/agent-card.json", "/.well-known/agent.json"];

pub(super) enum Target {
    Liveness,
    Readiness,
    #[cfg(feature = "grpc")]
    GrpcHealth,
    /// With the tenant whose card it is.
    Card(Option<String>),
    /// With the path of the resource that it is about.
    ResourceMetadata(String),
    CardKeys,
    Operation(Endpoint),
    Unknown,
}

pub(super) enum Endpoint {
    JsonRpc,
    Rest(Route),
    #[cfg(feature = "grpc")]
    Grpc(a2ax_proto::Operation),
}

fn media_type(request: &Parts) -> Option<&str> {
    let given = request.headers.get(header::CONTENT_TYPE)?.to_str().unwrap_or_default();
    given.split(';').next().map(str::trim)
}

impl Target {
    /// The agent that the path names, if any, and what it asks of it.
    pub fn of(request: &Parts) -> (Option<&str>, Self) {
        let method = &request.method;
        let whole = request.uri.path();
        let named = whole.strip_prefix("/agents/").map(|rest| rest.split_at(rest.find('/').unwrap_or(rest.len())));
        let (agent, path) = named.map_or((None, whole), |(name, path)| (Some(name), path));
        if method == Method::POST && matches!(path, "" | "/") {
            return (agent, Self::Operation(Endpoint::JsonRpc));
        }
        #[cfg(feature = "grpc")]
        if method == Method::POST
            && let Some(operation) = grpc::operation_at(path)
        {
            return (agent, Self::Operation(Endpoint::Grpc(operation)));
        }
        #[cfg(feature = "grpc")]
        if method == Method::POST && whole == grpc::health::CHECK_PATH {
            return (agent, Self::GrpcHealth);
        }
        let reads = matches!(*method, Method::GET | Method::HEAD);
        if reads && let Some(resource) = whole.strip_prefix(METADATA_PATH) {
            return (None, Self::ResourceMetadata(resource.to_owned()));
        }
        let before_card = if reads { CARD_NAMES.iter().find_map(|name| path.strip_suffix(name)) } else { None };
        let target = match before_card.map(|before| before.strip_prefix('/')) {
            Some(None) => Self::Card(None),
            Some(Some(tenant)) if !tenant.contains('/') => {
                Self::Card(Some(percent_decode_str(tenant).decode_utf8_lossy().into()))
            }
            _ if reads && whole == KEYS_PATH => Self::CardKeys,
            _ if reads && whole == "/livez" => Self::Liveness,
            _ if reads && matches!(whole, "/healthz" | "/readyz") => Self::Readiness,
            _ => Route::find(method, path).map_or(Self::Unknown, |route| Self::Operation(Endpoint::Rest(route))),
        };
        (agent, target)
    }

    /// How to answer, as far as can be told without the body.
    pub fn responder(&self, request: &Parts) -> Responder {
        let media_type = media_type(request).unwrap_or_default();
        let codec = match self {
            Self::Operation(Endpoint::JsonRpc) => Codec::JsonRpc(Version::V1_0),
            Self::Operation(Endpoint::Rest(route)) => Codec::Rest(route.version),
            #[cfg(feature = "grpc")]
            _ if media_type.starts_with(grpc::CONTENT_TYPE) => {
                return Responder { codec: Codec::Grpc, id: Json::default(), content_type: grpc::CONTENT_TYPE };
            }
            _ => Codec::Rest(Version::V1_0),
        };
        // 1.0 recommends its own type for HTTP+JSON, but many clients take only the plain one.
        let accepted = || request.headers.get(header::ACCEPT).is_some_and(|accept| accept == A2A_JSON);
        let is_named = codec == Codec::Rest(Version::V1_0) && (media_type == A2A_JSON || accepted());
        Responder { codec, id: Json::default(), content_type: if is_named { A2A_JSON } else { JSON } }
    }
}

impl Endpoint {
    /// Refuses a body that could not be read anyway.
    pub fn check_format(&self, request: &Parts, responder: &Responder, body: &Body) -> Result<(), Refusal> {
        let is_json = |given: &str| [JSON, A2A_JSON].iter().any(|known| known.eq_ignore_ascii_case(given));
        let why = match self {
            #[cfg(feature = "grpc")]
            Self::Grpc(_) if responder.codec != Codec::Grpc => "a gRPC call needs the Content-Type application/grpc",
            #[cfg(feature = "grpc")]
            Self::Grpc(_) => return Ok(()),
            _ if body.is_end_stream() => return Ok(()),
            _ if !media_type(request).is_none_or(is_json) => "the Content-Type must be application/json",
            _ if request.headers.get(header::CONTENT_ENCODING).is_some_and(|coding| coding != "identity") => {
                "this agent takes no compressed requests"
            }
            _ => return Ok(()),
        };
        let status = if responder.codec.binding() == Binding::JsonRpc {
            StatusCode::OK
        } else {
            StatusCode::UNSUPPORTED_MEDIA_TYPE
        };
        Err(Refusal::with(status, ErrorKind::ContentTypeNotSupported, why))
    }

    /// Reads the call, and completes `responder` with what the body tells.
    pub fn decode(
        self,
        request: &Parts,
        body: BytesMut,
        limits: &Limits,
        responder: &mut Responder,
    ) -> Result<Call, ProtocolError> {
        let depth = limits.json_depth;
        let items = limits.json_items();
        if matches!(self, Self::JsonRpc | Self::Rest(_)) && exceeds_items(&body, items) {
            let why = format!("the request passes the limit of {items} JSON items outside its data parts");
            return Err(ProtocolError::new(ErrorKind::TooLarge, why));
        }
        match self {
            Self::JsonRpc => {
                let incoming = jsonrpc::decode_request(&body, depth);
                responder.id = incoming.id;
                check_version(request)?;
                let (version, call) = incoming.call?;
                responder.codec = Codec::JsonRpc(version);
                Ok(call)
            }
            Self::Rest(route) => {
                check_version(request)?;
                route.decode_request(request.uri.query().unwrap_or_default(), &body, depth)
            }
            #[cfg(feature = "grpc")]
            Self::Grpc(operation) => {
                check_version(request)?;
                grpc::decode_request(operation, &super::grpc::only_message(request, body)?)
            }
        }
    }
}

/// The method or path decides the dialect. A version that the caller names need only be one of ours.
fn check_version(request: &Parts) -> Result<(), ProtocolError> {
    let in_header = request.headers.get("a2a-version").map(|value| String::from_utf8_lossy(value.as_bytes()));
    let in_query = || {
        let mut pairs = form_urlencoded::parse(request.uri.query()?.as_bytes());
        pairs.find(|(name, _)| name.eq_ignore_ascii_case("a2a-version")).map(|(_, value)| value)
    };
    match in_header.or_else(in_query).filter(|named| !named.is_empty() && named.parse::<Version>().is_err()) {
        Some(named) => Err(ProtocolError::new(
            ErrorKind::VersionNotSupported,
            format!("this agent speaks A2A 1.0 and 0.3, not {named:.20}"),
        )),
        None => Ok(()),
    }
}
