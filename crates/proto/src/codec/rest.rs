//! HTTP+JSON: paths, queries and error bodies.

use http::{Method, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{
    Call, Codec, WireRequest,
    error_body::{self, ErrorObject},
    from_json,
    params::{ParamsOf, RequestParams},
    read_seed, write_json,
};
use crate::{ErrorKind, Fields, Json, Operation, ProtocolError, Request, Version, wire::Dialect};

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// What a method and path ask for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    /// The operation.
    pub operation: Operation,
    /// 0.3 for paths under `/v1`.
    pub version: Version,
    tenant: Option<String>,
    ids: Vec<String>,
}

impl Route {
    /// Finds the route for a percent-encoded path below an agent's base.
    pub fn find(method: &Method, path: &str) -> Option<Self> {
        let path = path.strip_suffix('/').unwrap_or(path);
        let without_tenant = Version::ALL.into_iter().find_map(|version| Self::matching(method, path, version));
        without_tenant.or_else(|| Self::below_tenant(method, path))
    }

    /// Takes the path's first segment for a tenant.
    fn below_tenant(method: &Method, path: &str) -> Option<Self> {
        let path = path.strip_prefix('/')?;
        let (tenant, rest) = path.split_at(path.find('/')?);
        let mut versions = Version::ALL.into_iter().filter(|version| version.features().has_tenants);
        let route = versions.find_map(|version| Self::matching(method, rest, version))?;
        Some(Self { tenant: Some(decode_segment(tenant)?), ..route })
    }

    fn matching(method: &Method, path: &str, version: Version) -> Option<Self> {
        let path = path.strip_prefix(version.features().rest_prefix)?;
        Operation::all().find_map(|operation| {
            let (expected, template) = operation.route(version);
            // The spec's prose subscribes by POST and its proto file by GET.
            let takes_either = operation == Operation::SubscribeToTask && matches!(*method, Method::GET | Method::POST);
            if *method != expected && !takes_either {
                return None;
            }
            let ids = ids_in(path, template)?;
            Some(Self { operation, version, tenant: None, ids })
        })
    }

    /// Reads the rest of the request.
    pub fn decode_request(self, query: &str, body: &[u8], max_depth: usize) -> Result<Call, ProtocolError> {
        let mut params = if body.trim_ascii().is_empty() {
            let members: Fields = form_urlencoded::parse(query.as_bytes())
                .filter(|(_, value)| !value.is_empty())
                .map(|(key, value)| (key, Json::from(&*value)))
                .collect();
            read_seed(ParamsOf(self.operation), Json::of(&members).as_str().as_bytes(), max_depth)?
        } else {
            read_seed(ParamsOf(self.operation), body, max_depth)?
        };
        let mut ids = self.ids.into_iter();
        params.task_id = ids.next();
        params.id = ids.next();
        params.tenant = self.tenant.or(params.tenant);
        params.into_call(Codec::Rest(self.version), self.operation)
    }
}

fn ids_in(path: &str, template: &str) -> Option<Vec<String>> {
    let mut segments = path.split('/');
    let mut ids = Vec::new();
    for expected in template.split('/') {
        let segment = segments.next()?;
        match expected.strip_prefix("{}") {
            // Without this, a GET of `/tasks/x:subscribe` would read the task `x:subscribe`.
            Some("") if segment.ends_with(":subscribe") || segment.ends_with(":cancel") => return None,
            Some(verb) => ids.push(decode_segment(segment.strip_suffix(verb)?)?),
            None if segment == expected => {}
            None => return None,
        }
    }
    segments.next().is_none().then_some(ids)
}

fn decode_segment(segment: &str) -> Option<String> {
    Some(percent_decode_str(segment).decode_utf8().ok()?.into_owned()).filter(|id| !id.is_empty())
}

fn encode_segment(id: &str) -> Result<String, ProtocolError> {
    // URL parsers resolve these however they are escaped, which would change the route.
    if matches!(id, "" | "." | "..") {
        return Err(ProtocolError::invalid_params(format!("{id:?} cannot be an id or a tenant in a path")));
    }
    Ok(utf8_percent_encode(id, SEGMENT).to_string())
}

pub(super) fn encode_request(
    codec: Codec,
    tenant: Option<&str>,
    request: &Request,
) -> Result<WireRequest, ProtocolError> {
    let (method, template) = request.operation().route(codec.version());
    let mut path = match tenant {
        Some(tenant) => format!("/{}", encode_segment(tenant)?),
        None => String::new(),
    };
    path.push_str(codec.version().features().rest_prefix);
    let config_id = match request {
        Request::GetPushConfig(config) | Request::DeletePushConfig(config) => config.id.as_str(),
        _ => "",
    };
    let mut pieces = template.split("{}");
    path.extend(pieces.next());
    for (piece, id) in pieces.zip([request.task_id().unwrap_or_default(), config_id]) {
        path.extend([&encode_segment(id)?, piece]);
    }

    let mut body = Vec::new();
    write_json(codec.dialect(), &RequestParams { request, tenant: None, with_ids: false }, &mut body);
    if method == Method::POST {
        return Ok(WireRequest { method, path, query: String::new(), body });
    }
    let members: Fields = from_json(&body, usize::MAX)?;
    let pairs = members.iter().map(|(key, value)| (key, value.parse().unwrap_or_else(|_| value.to_string())));
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    Ok(WireRequest { method, path, query, body: Vec::new() })
}

/// Appends the body of an error that is sent with `status` to `out`.
pub fn encode_error(version: Version, status: StatusCode, error: &ProtocolError, out: &mut Vec<u8>) {
    match version.features().rest_dialect {
        Dialect::V1 => write_json(Dialect::V1, &("error", &ErrorObject::Status(error, status)), out),
        // @a2a-js/sdk 0.3 looks for a JSON-RPC code here, and a2a-sdk 0.3 only at the status.
        Dialect::Rest03 | Dialect::Rpc03 => write_json(Dialect::V1, &ErrorObject::JsonRpc(error), out),
    }
}

/// Reads the body of a reply whose status is not a success, on either JSON binding. `None` if it
/// holds no error object, as when a proxy or a web framework answered.
pub fn decode_error(status: StatusCode, body: &[u8]) -> Option<ProtocolError> {
    error_body::decode_with(body, ErrorKind::from_http_status(status).unwrap_or(ErrorKind::Internal))
}
