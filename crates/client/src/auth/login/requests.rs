//! Carries the requests of a sign-in, and rewrites an issuer's replies as the strict ones that `oauth2` takes.

use std::{fmt::Display, time::Duration};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{StatusCode, header, request::Builder};
use oauth2::{
    ErrorResponseType, ExtraTokenFields, RequestTokenError, StandardErrorResponse, StandardRevocableToken,
    StandardTokenResponse,
    basic::{BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse, BasicTokenType},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use url::{Host, Url, form_urlencoded};

use super::{LoginError, registration::Registration};
use crate::{
    Error, address,
    auth::{
        authenticator::SHORTEST_REDACTED,
        issuer::{TokenFailure, exchange},
        token_reply,
    },
    net::{Http, WithoutCertificate},
    rt::timeout,
};

const ISSUER_TIMEOUT: Duration = Duration::from_secs(20);
/// The fields of a request that an issuer must not be quoted on.
const SECRET_FIELDS: [&str; 5] = ["code", "code_verifier", "device_code", "refresh_token", "token"];
const YEAR: u64 = 365 * 24 * 3600;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct OpenIdFields {
    pub id_token: Option<String>,
}

impl ExtraTokenFields for OpenIdFields {}

pub(super) type TokenReply = StandardTokenResponse<OpenIdFields, BasicTokenType>;

pub(super) type OAuthClient = oauth2::Client<
    BasicErrorResponse,
    TokenReply,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
>;

/// Whether nobody on the network can read a request to this address.
pub(super) fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

pub(super) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        _ => address::is_named_localhost(url),
    }
}

/// A public JSON document, or `None` if something else is there. Only the agent is shown the client certificate.
pub(super) async fn document<T: DeserializeOwned>(
    url: &Url,
    is_agents: bool,
    http: &dyn Http,
) -> Result<Option<T>, Error> {
    let mut request = http::Request::get(url.as_str()).header(header::ACCEPT, "application/json");
    if !is_agents {
        request = request.extension(WithoutCertificate);
    }
    let (status, reply) = carry(url, request, Bytes::new(), http).await?;
    Ok(if status.is_success() { serde_json::from_value(reply).ok() } else { None })
}

/// One request to an issuer. A reply that is not JSON is `null`.
pub(super) async fn send(
    url: &Url,
    request: Builder,
    body: Bytes,
    http: &dyn Http,
) -> Result<(StatusCode, Value), Error> {
    carry(url, request.extension(WithoutCertificate), body, http).await
}

async fn carry(url: &Url, request: Builder, body: Bytes, http: &dyn Http) -> Result<(StatusCode, Value), Error> {
    let request = request.body(body).map_err(|why| Error::Setting(format!("cannot request that address: {why}")))?;
    let timed_out = |_| Err(TokenFailure::no_reply(url, Error::TimedOut(ISSUER_TIMEOUT)));
    let reply = timeout(ISSUER_TIMEOUT, exchange(url, request, http)).await.unwrap_or_else(timed_out);
    let (status, body) = reply.map_err(|failure| failure.error)?;
    Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
}

pub(super) struct IssuerHttp<'a> {
    pub http: &'a dyn Http,
    pub registration: &'a Registration,
}

impl IssuerHttp<'_> {
    /// Posts a form. The issuer's explanation of a refusal comes back without the secrets that were sent.
    pub async fn post(&self, request: oauth2::HttpRequest) -> Result<(StatusCode, Value), Error> {
        let (head, form) = request.into_parts();
        let url = address::parse(&head.uri.to_string())?;
        let mut request = http::Request::post(head.uri);
        for (name, value) in &head.headers {
            request = request.header(name, value);
        }
        let (status, reply) = send(&url, request, form.clone().into(), self.http).await?;
        let is_granted = reply["access_token"].is_string() || reply["device_code"].is_string();
        // GitHub refuses with the status 200.
        if status.is_success() && (is_granted || reply["error"].is_null()) {
            return Ok((StatusCode::OK, strict(&reply)));
        }
        let mut text = token_reply::refusal(status, &reply).text;
        let sent = form_urlencoded::parse(&form).filter(|(name, _)| SECRET_FIELDS.contains(&&**name));
        let basic =
            head.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Basic "));
        let others = basic.map(str::to_owned).into_iter().chain(self.registration.secret.clone());
        let secrets = sent.map(|(_, value)| value.into_owned()).chain(others);
        for secret in secrets.filter(|secret| secret.len() >= SHORTEST_REDACTED) {
            let encoded: String = form_urlencoded::byte_serialize(secret.as_bytes()).collect();
            text = text.replace(&encoded, "[redacted]").replace(&secret, "[redacted]");
        }
        let code = reply["error"].as_str().or(reply["errorCode"].as_str()).unwrap_or_default();
        Ok((StatusCode::BAD_REQUEST, json!({"error": code, "error_description": text})))
    }
}

impl<'c> oauth2::AsyncHttpClient<'c> for IssuerHttp<'_> {
    type Error = Error;
    type Future = BoxFuture<'c, Result<oauth2::HttpResponse, Error>>;

    fn call(&'c self, request: oauth2::HttpRequest) -> Self::Future {
        Box::pin(async move {
            let (status, reply) = self.post(request).await?;
            let mut strict = http::Response::new(reply.to_string().into_bytes());
            *strict.status_mut() = status;
            Ok(strict)
        })
    }
}

/// The members of a token or of a device's code, with every time a whole number within reason.
fn strict(reply: &Value) -> Value {
    let text = |name: &str| reply[name].as_str().filter(|text| !text.is_empty());
    let seconds = |name: &str| token_reply::lifetime(&reply[name]).map(|time| time.as_secs().min(YEAR));
    if let Some(device_code) = text("device_code") {
        return json!({
            "device_code": device_code,
            "user_code": text("user_code"),
            // The second is Google's spelling.
            "verification_uri": text("verification_uri").or(text("verification_url")),
            "verification_uri_complete": text("verification_uri_complete"),
            "expires_in": seconds("expires_in").unwrap_or(600),
            "interval": seconds("interval").unwrap_or(5).clamp(1, 60),
        });
    }
    json!({
        "access_token": text("access_token"),
        "token_type": "Bearer",
        "expires_in": seconds("expires_in"),
        "refresh_token": text("refresh_token"),
        "id_token": text("id_token"),
    })
}

/// The `oauth2` crate's own errors are not quoted, because they may hold the reply with its token.
pub(super) fn failure<Code>(error: RequestTokenError<Error, StandardErrorResponse<Code>>) -> Error
where
    Code: ErrorResponseType + Display + 'static,
{
    let (code, text) = match error {
        RequestTokenError::Request(error) => return error,
        RequestTokenError::ServerResponse(refusal) => {
            (refusal.error().to_string(), refusal.error_description().cloned().unwrap_or_default())
        }
        _ => (String::new(), "something that is not OAuth2".to_owned()),
    };
    if code == "expired_token" { LoginError::Expired.into() } else { LoginError::Refused { code, text }.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_private_only_on_this_machine() -> Result<(), url::ParseError> {
        for (url, expected) in [
            ("https://issuer.example", true),
            ("http://127.0.0.1:1", true),
            ("http://[::1]:1", true),
            ("http://localhost:1", true),
            ("http://issuer.example", false),
            ("http://localhost.example", false),
            ("file:///token", false),
        ] {
            assert_eq!(is_private(&Url::parse(url)?), expected, "{url}");
        }
        Ok(())
    }
}
