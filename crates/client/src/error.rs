//! Why a call failed, and whether it is safe to repeat.

use std::{fmt, sync::Arc, time::Duration};

use a2ax_proto::{
    ErrorKind, ProtocolError, Timestamp,
    codec::{Malformed, ReplyError, rest},
};
use bytes::Bytes;
use http::{HeaderMap, StatusCode};

/// The error from a lower layer.
pub type Cause = Arc<dyn std::error::Error + Send + Sync>;

/// Why a call failed. Its text never holds a credential or a URL's query.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is wrong. Nothing was sent.
    #[error("{0}")]
    Setting(String),
    /// No card was found.
    #[error("no agent card at {address}{}", .tries.iter().map(|one| format!("\n  {one}")).collect::<String>())]
    NoCard {
        /// The address that the user gave.
        address: String,
        /// Each place that was tried, in order.
        tries: Vec<CardTry>,
    },
    /// The card must be signed with one of the given keys, and is not, for this reason. Nothing in it was used.
    #[error("the agent's card is refused: {0}")]
    UnverifiedCard(String),
    /// The keys to verify the card with could not be fetched, so the card was not used.
    #[error("could not get the card's keys from {address}: {why}")]
    CardKeys {
        /// Where they are published.
        address: String,
        /// What went wrong.
        why: String,
        /// Whether they may be had on another try.
        transient: bool,
    },
    /// The card offers nothing that fits.
    #[error("the agent offers no {wanted}; its card lists {}", .offered.join(", "))]
    NoInterface {
        /// What was looked for.
        wanted: String,
        /// Each binding and version in the card.
        offered: Vec<String>,
    },
    /// A card or a redirect pointed the credentials at another host. They were not sent.
    #[error("the credentials are for {given_for}, but the agent points to {host}")]
    OtherHost {
        /// The host that the user named.
        given_for: String,
        /// The host that the agent named.
        host: String,
    },
    /// The agent pointed somewhere unsafe. Nothing was sent there.
    #[error("refusing to go to {address}: {why}")]
    UnsafeAddress {
        /// Where it pointed.
        address: String,
        /// What is wrong with that.
        why: &'static str,
    },
    /// The OAuth2 issuer gave no token.
    #[error("could not get an OAuth2 token: {why}")]
    Token {
        /// The issuer's reason, or why it could not be asked.
        why: String,
        /// Whether the issuer may answer on another try.
        transient: bool,
        /// The failure of the request to the issuer, if no complete reply came.
        #[source]
        cause: Option<Box<Error>>,
    },
    /// A person could not sign in, or is no longer signed in.
    #[cfg(feature = "login")]
    #[error(transparent)]
    Login(#[from] crate::login::LoginError),
    /// There are no keys to sign the request with, or they cannot be used. Nothing was sent.
    #[error("could not sign the request: {0}")]
    Signing(String),
    /// The agent's binding or version cannot carry this request. Nothing was sent.
    #[error("{0}")]
    Unsendable(ProtocolError),
    /// Nothing was sent, so repeating the call is safe.
    #[error("could not connect to {address}: {}", root_cause(.cause))]
    Unreachable {
        /// Where the connection was to go.
        address: String,
        /// Why it failed.
        #[source]
        cause: Cause,
    },
    /// The agent may already have acted on the request.
    #[error("lost contact with {address}: {}", root_cause(.cause))]
    Interrupted {
        /// Where the request went.
        address: String,
        /// What broke.
        #[source]
        cause: Cause,
    },
    /// A browser kept the reply from the page, as CORS makes it do. The agent may have acted on the request.
    #[error("the browser blocked the call to {address}: {}", root_cause(.cause))]
    Blocked {
        /// Where the request went.
        address: String,
        /// What the browser wants.
        #[source]
        cause: Cause,
    },
    /// A short call took longer than this, or the agent of a long one answered nothing at all for so long.
    /// It may already have acted on the call.
    #[error("no answer within {0:?}")]
    TimedOut(Duration),
    /// The agent answered with an A2A error.
    #[error("the agent answered: {} ({}){}", .0.message, .0.kind.code(), note_if_nothing_ran(.0.says_nothing_ran()))]
    Refused(ProtocolError),
    /// The agent, or something in front of it, answered with an HTTP error.
    #[error(transparent)]
    Http(Box<HttpFailure>),
    /// A request or a reply is past a limit.
    #[error("{what} is larger than the limit of {}", in_units(*.limit))]
    TooLarge {
        /// What is too large.
        what: &'static str,
        /// The limit, in bytes.
        limit: usize,
    },
    /// The reply cannot be read.
    #[error("the reply is not valid A2A: {0}")]
    Malformed(Malformed),
    /// A message went out, but nothing says whether the agent took it.
    #[error("the outcome is unknown, as the agent may or may not have taken the message: {cause}")]
    OutcomeUnknown {
        /// The message.
        message_id: String,
        /// What went wrong.
        #[source]
        cause: Box<Error>,
    },
    /// A stream broke, and the finished task lacks what was missed or what came afterwards.
    #[error("the stream broke and the agent did not keep artifact {0:?}, so the output may be incomplete")]
    Incomplete(String),
}

/// One place where a card was looked for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CardTry {
    /// The address, without its query's values.
    pub url: String,
    /// The HTTP status.
    pub status: StatusCode,
    /// What was there in place of a card.
    pub found: String,
    /// Whether the reply was past [`Limits::max_body`](crate::Limits).
    pub is_too_large: bool,
    /// Whether a proxy on the way may have written the reply itself.
    pub may_be_from_proxy: bool,
}

/// A reply with an HTTP error status and no A2A error in it.
#[derive(Clone)]
#[non_exhaustive]
pub struct HttpFailure {
    /// Where the request went.
    pub address: String,
    /// The status.
    pub status: StatusCode,
    /// The explanation in the body, if it has a short one.
    pub message: Option<String>,
    /// The headers.
    pub headers: HeaderMap,
    /// The start of the body.
    pub body: Bytes,
    /// Whether a proxy on the way may have written the reply itself.
    pub may_be_from_proxy: bool,
}

impl HttpFailure {
    fn says_nothing_ran(&self) -> bool {
        rest::decode_error(self.status, &self.body).is_some_and(|error| error.says_nothing_ran())
    }
}

impl Error {
    /// Whether the failure is a proxy's, or may be, rather than the agent's.
    pub fn may_be_from_proxy(&self) -> bool {
        match self {
            Self::Unreachable { cause, .. } => crate::net::is_proxy_failure(&**cause),
            Self::Http(failure) => failure.may_be_from_proxy,
            Self::NoCard { tries, .. } => tries.iter().any(|tried| tried.may_be_from_proxy),
            _ => false,
        }
    }

    /// Whether a task's output as a whole is past [`Limits::max_output`](crate::Limits).
    pub fn exceeds_max_output(&self) -> bool {
        matches!(self, Self::TooLarge { what: OUTPUT, .. })
    }

    /// The kind of refusal, whether it came as an A2A error or as a bare HTTP status.
    pub fn kind(&self) -> Option<ErrorKind> {
        match self {
            Self::Refused(error) | Self::Unsendable(error) => Some(error.kind),
            #[cfg(feature = "login")]
            Self::Login(crate::login::LoginError::Ended { .. }) => Some(ErrorKind::Unauthenticated),
            Self::Http(failure) => match failure.status {
                StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => Some(ErrorKind::MethodNotFound),
                StatusCode::CONFLICT => None,
                status => ErrorKind::from_http_status(status),
            },
            _ => None,
        }
    }

    /// Whether the agent may have acted on the request without the caller learning the result.
    pub fn may_have_run(&self) -> bool {
        match self {
            Self::Interrupted { .. } | Self::TimedOut(_) | Self::OutcomeUnknown { .. } => true,
            Self::Blocked { .. } | Self::Malformed(_) | Self::Incomplete(_) => true,
            Self::TooLarge { what, .. } => *what != REQUEST,
            Self::Http(failure) => failure.status.is_server_error() && !failure.says_nothing_ran(),
            Self::Refused(error) => {
                matches!(error.kind, ErrorKind::Unavailable | ErrorKind::Internal) && !error.says_nothing_ran()
            }
            _ => false,
        }
    }

    /// Whether the same call may well succeed later.
    pub fn is_transient(&self) -> bool {
        let passing = |status: StatusCode| matches!(status.as_u16(), 408 | 429 | 500 | 502..=504 | 507..);
        match self {
            Self::Unreachable { .. } | Self::Interrupted { .. } | Self::TimedOut(_) => true,
            Self::Token { transient, .. } | Self::CardKeys { transient, .. } => *transient,
            Self::Http(failure) => passing(failure.status),
            Self::NoCard { tries, .. } => tries.iter().any(|one| passing(one.status)),
            Self::Refused(error) => matches!(error.kind, ErrorKind::Unavailable | ErrorKind::RateLimited),
            _ => false,
        }
    }

    /// Whether nothing shows that the agent is at work: no reply came, no token could be had to ask with, or the
    /// reply is one that a gateway gives for an agent that is gone.
    pub fn is_silence(&self) -> bool {
        let is_from_gateway = |status: StatusCode| matches!(status.as_u16(), 502..=504);
        match self {
            Self::Unreachable { .. } | Self::Interrupted { .. } | Self::TimedOut(_) | Self::Token { .. } => true,
            Self::Signing(_) => true,
            Self::Http(failure) => is_from_gateway(failure.status),
            // This is how gRPC says 503.
            Self::Refused(error) => error.kind == ErrorKind::Unavailable,
            Self::NoCard { tries, .. } => tries.iter().all(|one| is_from_gateway(one.status)),
            Self::OutcomeUnknown { cause, .. } => cause.is_silence(),
            _ => false,
        }
    }

    /// The delay that the reply's `Retry-After` header asks for.
    pub fn retry_after(&self) -> Option<Duration> {
        let Self::Http(failure) = self else { return None };
        let value = failure.headers.get(http::header::RETRY_AFTER)?.to_str().ok()?.trim();
        if let Ok(seconds) = value.parse() {
            return Some(Duration::from_secs(seconds));
        }
        let date = Timestamp::try_from(httpdate::parse_http_date(value).ok()?).ok()?;
        Duration::try_from(Timestamp::now().duration_until(date)).ok()
    }

    pub(crate) fn unexpected(what: &str) -> Self {
        Self::Malformed(Malformed::Shape(what.to_owned()))
    }
}

pub(crate) const REQUEST: &str = "the request";
/// What [`Error::TooLarge`] calls all that a task has put out.
pub(crate) const OUTPUT: &str = "the task's output";

impl From<ReplyError> for Error {
    fn from(error: ReplyError) -> Self {
        match error {
            ReplyError::Refused(error) => Self::Refused(error),
            ReplyError::Malformed(malformed) => Self::Malformed(malformed),
        }
    }
}

impl fmt::Display for CardTry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.url, self.found)
    }
}

impl fmt::Display for HttpFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} answered HTTP {}", self.address, self.status)?;
        if let Some(message) = &self.message {
            write!(f, ": {message}")?;
        }
        f.write_str(note_if_nothing_ran(self.says_nothing_ran()))
    }
}

impl std::error::Error for HttpFailure {}

/// Leaves out the headers and the body, which may echo a credential.
impl fmt::Debug for HttpFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HttpFailure({self})")
    }
}

fn note_if_nothing_ran(nothing_ran: bool) -> &'static str {
    if nothing_ran { "; nothing ran" } else { "" }
}

/// The innermost cause. The outer ones only say "client error".
fn root_cause(cause: &Cause) -> String {
    let outermost: &dyn std::error::Error = &**cause;
    std::iter::successors(Some(outermost), |error| error.source()).last().unwrap_or(outermost).to_string()
}

fn in_units(bytes: usize) -> String {
    if bytes >= 1 << 20 { format!("{} MiB", bytes >> 20) } else { format!("{bytes} bytes") }
}
