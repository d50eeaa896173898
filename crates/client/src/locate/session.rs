//! The headers by which hosts send a conversation's requests to one instance of an agent.

use std::fmt;

use a2ax_proto::new_id;
use http::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use url::Url;

const AGENTCORE: HeaderName = HeaderName::from_static("x-amzn-bedrock-agentcore-runtime-session-id");

/// The hosts that name a session in their replies, and want it back in the same header.
pub(super) static KNOWN_HEADERS: [HeaderName; 5] = [
    AGENTCORE,
    // Alibaba Cloud's AgentRun
    HeaderName::from_static("x-agentrun-session-id"),
    // Baidu's CFC
    HeaderName::from_static("x-cfc-session-id"),
    // Tencent's CloudBase Run and its agent sandboxes
    HeaderName::from_static("x-cloudbase-session-id"),
    HeaderName::from_static("x-tencent-agr-affinity-id"),
];

/// A session id is bounded because the host chooses it and the client stores it.
const MAX_ID_BYTES: usize = 1024;
/// A shorter id is not redacted, because it would match ordinary words.
const SHORTEST_REDACTED: usize = 6;

/// A session header and its value. Whoever knows the value may be able to join the session, so
/// only serializing shows it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session {
    header: String,
    id: String,
    /// Where the session is. A redirect or a changed address must not take it elsewhere.
    origin: String,
    /// The origin that redirected to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    via: Option<String>,
}

impl Session {
    /// A session with a random id. AgentCore wants at least 33 characters, which a UUID has.
    pub(crate) fn new(header: &HeaderName, url: &Url) -> Self {
        Self { header: header.to_string(), id: new_id(), origin: origin_of(url), via: None }
    }

    pub(super) fn from_reply(header: &HeaderName, value: &HeaderValue, url: &Url, via: Option<&Url>) -> Option<Self> {
        let id = value.to_str().ok()?;
        let fits = !id.is_empty() && id.len() <= MAX_ID_BYTES;
        fits.then(|| Self {
            header: header.to_string(),
            id: id.to_owned(),
            origin: origin_of(url),
            via: via.map(origin_of),
        })
    }

    pub(super) fn is_at(&self, url: &Url) -> bool {
        self.origin == origin_of(url)
    }

    pub(super) fn is_reached_from(&self, url: &Url) -> bool {
        self.is_at(url) || self.via == Some(origin_of(url))
    }

    /// `None` if a stored session was damaged.
    pub(super) fn to_header(&self) -> Option<(HeaderName, HeaderValue)> {
        let mut value = HeaderValue::from_str(&self.id).ok()?;
        value.set_sensitive(true);
        Some((self.header.parse().ok()?, value))
    }

    /// Takes the id out of a host's words.
    pub(crate) fn redact(&self, text: &mut String) {
        if self.id.len() >= SHORTEST_REDACTED {
            *text = text.replace(&self.id, "[redacted]");
        }
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("header", &self.header).finish_non_exhaustive()
    }
}

fn origin_of(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// The session header that an endpoint's address gives away. AgentCore's is `/runtimes/ARN/invocations`.
pub(crate) fn header_at(url: &Url) -> Option<HeaderName> {
    let path = url.path().trim_end_matches('/');
    (path.contains("/runtimes/") && path.ends_with("/invocations")).then_some(AGENTCORE)
}
