//! The mistakes that a server's settings can have.

use std::sync::Arc;

/// Shared, so that the error can be cloned.
type Cause = Arc<dyn std::error::Error + Send + Sync>;

/// A setting that cannot work. No variant holds a secret.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// An agent's name cannot be part of a path.
    #[error("{0:?} cannot name an agent: use letters, digits, -, _ and .")]
    AgentName(String),
    /// The public URL is not a plain HTTP address.
    #[error("{0} is not a public URL such as https://agent.example/path")]
    PublicUrl(String),
    /// Cards are to be signed, but would give whatever address a caller put in the `Host` header.
    #[error("signed cards need a public URL, or any caller could have an address of their own signed")]
    SigningWithoutPublicUrl,
    /// A trusted proxy is neither an IP address nor a network.
    #[error("{0} is not an address or a CIDR network")]
    Proxy(String),
    /// An allowed origin is not a scheme and a host.
    #[error("{0} is not an origin such as https://app.example")]
    Origin(String),
    /// An entry of the allow-list for webhooks cannot be read.
    #[error("{0} is not a host name, an address or a CIDR network")]
    PushHost(String),
    /// The field of [`Limits`](crate::Limits) with this name is zero.
    #[error("the limit {0} must be above 0")]
    ZeroLimit(&'static str),
    /// The largest allowed request would not fit into the budget for all requests.
    #[error("the limit total_request_bytes must be at least request_bytes")]
    RequestBudget,
    /// One of the builder's durations is zero.
    #[error("the heartbeat, push backoff, de-duplication window and retention must be above 0")]
    ZeroDuration,
    /// [`Builder::build`](crate::Builder::build) was called outside a runtime.
    #[error("a server must be built inside a Tokio runtime")]
    NoRuntime,
    /// The header for API keys has an invalid name.
    #[error("{0:?} is not a header name")]
    HeaderName(String),
    /// A caller's id is blank, is `anonymous`, starts with `chat:`, or has control characters.
    #[error("{0:?} cannot name a caller")]
    CallerName(String),
    /// This caller's secret cannot be sent in a header.
    #[error("the secret of {0} must be printable ASCII, without spaces")]
    Secret(String),
    /// These two callers could not be told apart.
    #[error("{0} and {1} have the same secret; give each their own")]
    SharedSecret(String, String),
    /// [`Auth::anonymous`](crate::Auth::anonymous) was joined with another method.
    #[error("anonymous access cannot be combined with credentials")]
    AnonymousWithCredentials,
    /// A JWT issuer's keys would be fetched without TLS from another machine.
    #[error("an issuer's keys must come over https, not from {0}")]
    InsecureIssuer(String),
    /// A JWT issuer's URL has a part that may be a secret.
    #[error("the card and the log name the issuer, so its URL can have no user or query")]
    IssuerWithSecret,
    /// A JWT issuer's configuration has another URL for it, which is the one that its tokens will have.
    #[error(
        "the issuer is given as {given:?}, but calls itself {published:?}, so its tokens would be refused; \
         give the `iss` of its tokens exactly, and the URL of its keys too if they really have the first"
    )]
    IssuerMismatch {
        /// The URL in the settings.
        given: String,
        /// The one in the issuer's configuration.
        published: String,
    },
    /// A scope is empty, or has a space or a quote.
    #[error("{0:?} is not one scope; list each by itself")]
    Scope(String),
    /// The audience for JWTs is empty.
    #[error("JWT authentication needs an audience")]
    NoAudience,
    /// The HTTP client that fetches an issuer's keys cannot be made.
    #[error("cannot make an HTTP client for the issuer's keys: {0}")]
    HttpClient(#[source] Cause),
    /// The TLS certificate is not valid PEM.
    #[error("cannot use the TLS certificate: {0}")]
    TlsCertificate(#[source] Cause),
    /// The PEM text holds no certificate.
    #[error("cannot use the TLS certificate: it holds no PEM block in UTF-8 that begins with BEGIN CERTIFICATE")]
    NoTlsCertificate,
    /// The PEM text holds no usable key. The parser's error is left out, since it may quote the key.
    #[error("cannot use the TLS key: it holds no unencrypted private key in PEM form, in UTF-8")]
    NoTlsKey,
    /// The TLS certificate and key do not work together.
    #[error("cannot use the TLS certificate with this key: {0}")]
    TlsKeyPair(#[source] Cause),
}

/// Quotes an address for an error, unless it has a user or a query, which may hold a secret.
pub(crate) fn quoted(address: &str) -> String {
    if address.contains(['@', '?']) { "an address with a user or a query".into() } else { format!("{address:?}") }
}
