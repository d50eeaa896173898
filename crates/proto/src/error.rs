//! The one table that maps errors to JSON-RPC, HTTP and gRPC.

use crate::{Fields, Json};

pub(crate) const ERROR_INFO: &str = "type.googleapis.com/google.rpc.ErrorInfo";
/// The domain of the reasons that A2A does not define.
pub(crate) const OWN_DOMAIN: &str = "a2ax";
/// The reason in the detail that [`ProtocolError::with_nothing_ran`] adds.
pub(crate) const NOTHING_RAN: &str = "NOTHING_RAN";

/// An agent's refusal of a request, the same on every binding.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ProtocolError {
    /// What kind of refusal it is.
    pub kind: ErrorKind,
    /// The agent's words.
    pub message: String,
    /// The agent's further details, apart from the one that names the kind.
    pub details: Vec<Json>,
}

impl ProtocolError {
    /// An error without details.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), details: Vec::new() }
    }

    /// The request's parameters are wrong.
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidParams, message)
    }

    /// Adds the promise that the request has had no effect, which `Unavailable` alone does not give.
    /// It travels as a `google.rpc.ErrorInfo` among the details, on every binding.
    #[must_use]
    pub fn with_nothing_ran(mut self) -> Self {
        if !self.says_nothing_ran() {
            let info = [("@type", ERROR_INFO), ("reason", NOTHING_RAN), ("domain", OWN_DOMAIN)];
            self.details.push(Json::of(&Fields::from_iter(info)));
        }
        self
    }

    /// Whether it has the promise of [`with_nothing_ran`](Self::with_nothing_ran).
    pub fn says_nothing_ran(&self) -> bool {
        self.details.iter().any(|detail| {
            let info: Fields = serde_json::from_str(detail.as_str()).unwrap_or_default();
            let has = |key, value| info.parse::<String>(key).is_some_and(|found| found == value);
            has("reason", NOTHING_RAN) && has("domain", OWN_DOMAIN)
        })
    }
}

/// A name that is none of those expected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {0}")]
pub struct UnknownName(pub(crate) &'static str);

/// The kinds of [`ProtocolError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The body is not JSON.
    Parse,
    /// The body is not a request.
    InvalidRequest,
    /// The agent does not know the method or path.
    MethodNotFound,
    /// The parameters are wrong.
    InvalidParams,
    /// The agent broke.
    Internal,
    /// No such task, or not the caller's.
    TaskNotFound,
    /// The task cannot be canceled.
    TaskNotCancelable,
    /// The agent sends no push notifications.
    PushNotSupported,
    /// The agent does not do this, or not for a task in that state.
    UnsupportedOperation,
    /// The agent does not take this media type.
    ContentTypeNotSupported,
    /// An agent behind this one answered out of protocol.
    InvalidAgentResponse,
    /// The agent has no extended card.
    ExtendedCardNotConfigured,
    /// The agent requires an extension that the caller did not ask for.
    ExtensionRequired,
    /// The agent does not speak this version.
    VersionNotSupported,
    /// The credential is missing or wrong.
    Unauthenticated,
    /// The caller may not do this.
    PermissionDenied,
    /// The request is past a size limit.
    TooLarge,
    /// The caller is past a rate or run limit. Nothing ran.
    RateLimited,
    /// The agent cannot serve for now.
    Unavailable,
    /// A JSON-RPC code outside the table.
    Other(i32),
}

struct Row {
    kind: ErrorKind,
    code: i32,
    http: u16,
    grpc: (i32, &'static str),
    reason: &'static str,
}

const INVALID_ARGUMENT: (i32, &str) = (3, "INVALID_ARGUMENT");
const NOT_FOUND: (i32, &str) = (5, "NOT_FOUND");
const PERMISSION_DENIED: (i32, &str) = (7, "PERMISSION_DENIED");
const RESOURCE_EXHAUSTED: (i32, &str) = (8, "RESOURCE_EXHAUSTED");
const FAILED_PRECONDITION: (i32, &str) = (9, "FAILED_PRECONDITION");
const UNIMPLEMENTED: (i32, &str) = (12, "UNIMPLEMENTED");
const INTERNAL: (i32, &str) = (13, "INTERNAL");
const UNAVAILABLE: (i32, &str) = (14, "UNAVAILABLE");
const UNAUTHENTICATED: (i32, &str) = (16, "UNAUTHENTICATED");

/// JSON-RPC's general server error. A2A gives the codes below it their own meanings.
const NOT_A2A: i32 = -32000;

const fn row(kind: ErrorKind, code: i32, http: u16, grpc: (i32, &'static str), reason: &'static str) -> Row {
    Row { kind, code, http, grpc, reason }
}

/// Where several kinds share an HTTP or gRPC status, the first is what that status alone means.
#[rustfmt::skip]
static TABLE: [Row; 19] = {
    use ErrorKind::*;
    [
        row(Internal,                  -32603,  500, INTERNAL,            "INTERNAL_ERROR"),
        row(InvalidParams,             -32602,  400, INVALID_ARGUMENT,    "INVALID_PARAMS"),
        row(Parse,                     -32700,  400, INVALID_ARGUMENT,    "JSON_PARSE"),
        row(InvalidRequest,            -32600,  400, INVALID_ARGUMENT,    "INVALID_REQUEST"),
        row(TaskNotFound,              -32001,  404, NOT_FOUND,           "TASK_NOT_FOUND"),
        row(MethodNotFound,            -32601,  404, UNIMPLEMENTED,       "METHOD_NOT_FOUND"),
        row(UnsupportedOperation,      -32004,  400, FAILED_PRECONDITION, "UNSUPPORTED_OPERATION"),
        row(TaskNotCancelable,         -32002,  400, FAILED_PRECONDITION, "TASK_NOT_CANCELABLE"),
        row(PushNotSupported,          -32003,  400, FAILED_PRECONDITION, "PUSH_NOTIFICATION_NOT_SUPPORTED"),
        row(ContentTypeNotSupported,   -32005,  400, INVALID_ARGUMENT,    "CONTENT_TYPE_NOT_SUPPORTED"),
        row(InvalidAgentResponse,      -32006,  500, INTERNAL,            "INVALID_AGENT_RESPONSE"),
        row(ExtendedCardNotConfigured, -32007,  400, FAILED_PRECONDITION, "EXTENDED_AGENT_CARD_NOT_CONFIGURED"),
        row(ExtensionRequired,         -32008,  400, FAILED_PRECONDITION, "EXTENSION_SUPPORT_REQUIRED"),
        row(VersionNotSupported,       -32009,  400, FAILED_PRECONDITION, "VERSION_NOT_SUPPORTED"),
        row(Unauthenticated,           NOT_A2A, 401, UNAUTHENTICATED,     "UNAUTHENTICATED"),
        row(PermissionDenied,          NOT_A2A, 403, PERMISSION_DENIED,   "PERMISSION_DENIED"),
        row(RateLimited,               NOT_A2A, 429, RESOURCE_EXHAUSTED,  "RATE_LIMITED"),
        row(TooLarge,                  NOT_A2A, 413, RESOURCE_EXHAUSTED,  "TOO_LARGE"),
        row(Unavailable,               NOT_A2A, 503, UNAVAILABLE,         "UNAVAILABLE"),
    ]
};

impl ErrorKind {
    /// Every kind but [`Other`](Self::Other).
    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|row| row.kind)
    }

    /// The JSON-RPC error code.
    pub fn code(self) -> i32 {
        if let Self::Other(code) = self { code } else { self.row().code }
    }

    /// The HTTP status.
    pub fn http_status(self) -> http::StatusCode {
        http::StatusCode::from_u16(self.row().http).unwrap_or(http::StatusCode::INTERNAL_SERVER_ERROR)
    }

    /// The header that goes with that status, if any.
    pub fn http_header(self) -> Option<(http::HeaderName, http::HeaderValue)> {
        match self {
            Self::Unauthenticated => Some((http::header::WWW_AUTHENTICATE, http::HeaderValue::from_static("Bearer"))),
            Self::RateLimited | Self::Unavailable => Some((http::header::RETRY_AFTER, 1.into())),
            _ => None,
        }
    }

    /// The name in `google.rpc.ErrorInfo`, such as `TASK_NOT_FOUND`.
    pub fn reason(self) -> &'static str {
        self.row().reason
    }

    /// Whether it refuses the caller or the load rather than the request. Such a refusal keeps its
    /// HTTP status on JSON-RPC too, so that proxies and HTTP clients understand it.
    pub fn is_http_level(self) -> bool {
        self.row().code == NOT_A2A
    }

    /// What an HTTP status means when its body does not say more.
    pub fn from_http_status(status: http::StatusCode) -> Option<Self> {
        match status.as_u16() {
            // a2a-sdk 0.3, following that version of the spec.
            409 => Some(Self::TaskNotCancelable),
            415 => Some(Self::ContentTypeNotSupported),
            422 => Some(Self::InvalidParams),
            501 => Some(Self::UnsupportedOperation),
            status => Self::find(|row| row.http == status),
        }
    }

    pub(crate) fn domain(self) -> &'static str {
        if self.is_http_level() { OWN_DOMAIN } else { "a2a-protocol.org" }
    }

    /// The gRPC status code and its name.
    pub(crate) fn grpc_status(self) -> (i32, &'static str) {
        self.row().grpc
    }

    pub(crate) fn from_code(code: i32) -> Self {
        Self::find(|row| row.code == code && code != NOT_A2A).unwrap_or(Self::Other(code))
    }

    pub(crate) fn from_reason(reason: &str) -> Option<Self> {
        Self::find(|row| row.reason == reason)
    }

    /// What a gRPC status means when its details do not say.
    #[cfg(feature = "grpc")]
    pub(crate) fn from_grpc_status(code: i32, message: &str) -> Self {
        const CANCELLED: i32 = 1;
        const DEADLINE_EXCEEDED: i32 = 4;
        // gRPC's libraries give a message past their size limit the same status as a quota.
        const ABOUT_SIZE: [&str; 4] = ["larger than", "too large", "maximum size", "message size"];
        let message = message.to_ascii_lowercase();
        match code {
            // a2ax sets no deadline and reads no call that it has canceled, so something on the way gave up.
            CANCELLED | DEADLINE_EXCEEDED => Self::Unavailable,
            _ if code == RESOURCE_EXHAUSTED.0 && ABOUT_SIZE.iter().any(|words| message.contains(words)) => {
                Self::TooLarge
            }
            _ => Self::find(|row| row.grpc.0 == code).unwrap_or(Self::Internal),
        }
    }

    fn find(matches: impl Fn(&Row) -> bool) -> Option<Self> {
        TABLE.iter().find(|row| matches(row)).map(|row| row.kind)
    }

    fn row(self) -> &'static Row {
        TABLE.iter().find(|row| row.kind == self).unwrap_or(&TABLE[0])
    }
}
