//! Reads what a token endpoint answers. Few issuers keep to RFC 6749 in every member.

use std::time::Duration;

use a2ax_proto::json::parse_decimal;
use http::StatusCode;
use secrecy::SecretString;
use serde_json::Value;

/// Why the issuer gave no token.
pub(super) struct TokenRefusal {
    pub reason: Reason,
    /// The issuer's own words, which may quote the secret.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    /// It does not know the client, or did not find its secret.
    Client,
    /// It knows the client, and refuses the scopes or the resource.
    Scope,
    /// It refuses, and the code does not tell which of these it is.
    Unclear,
    /// The failure is not an issuer's refusal.
    NoVerdict,
}

/// The token, and how long it lasts.
pub(super) fn read(status: StatusCode, body: &[u8]) -> Result<(SecretString, Option<Duration>), TokenRefusal> {
    let reply = json_or_null(body);
    match reply["access_token"].as_str() {
        Some(token) if status.is_success() => {
            let seconds = lifetime(&reply["expires_in"]).map(|lifetime| lifetime.as_secs());
            Ok((token.into(), seconds.map(Duration::from_secs)))
        }
        _ => Err(refusal(status, &reply)),
    }
}

/// It reads text and not bytes, as the codecs do, so that the WebAssembly module needs one JSON parser.
pub(super) fn json_or_null(body: &[u8]) -> Value {
    serde_json::from_str(str::from_utf8(body).unwrap_or_default()).unwrap_or_default()
}

/// Microsoft's v1 issuer gives `expires_in` as a string, and others as a fraction.
pub(super) fn lifetime(expires_in: &Value) -> Option<Duration> {
    let seconds = match expires_in {
        Value::String(text) => parse_decimal(text.trim())?,
        number => number.as_f64()?,
    };
    Duration::try_from_secs_f64(seconds).ok()
}

/// Only members that are meant for people are quoted: the rest of a reply may hold a token.
pub(super) fn refusal(status: StatusCode, reply: &Value) -> TokenRefusal {
    // The second of each is Okta's spelling.
    let code = reply["error"].as_str().or(reply["errorCode"].as_str());
    let description = reply["error_description"].as_str().or(reply["errorSummary"].as_str());
    let text = match (code, description) {
        (Some(code), Some(description)) => format!("{code}: {description}"),
        (Some(words), None) | (None, Some(words)) => words.to_owned(),
        (None, None) if status.is_success() => "its reply is not a token".to_owned(),
        (None, None) => format!("HTTP {status}"),
    };
    let reason = match (code, status.as_u16()) {
        (Some("invalid_scope" | "invalid_target"), _) => Reason::Scope,
        (Some("invalid_client"), _) | (_, 401) => Reason::Client,
        (Some(_), _) | (None, 400 | 403 | 422) => Reason::Unclear,
        (None, _) => Reason::NoVerdict,
    };
    TokenRefusal { reason, text }
}
