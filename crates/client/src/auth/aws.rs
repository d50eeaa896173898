//! Signs requests for AWS with Signature Version 4, as an agent on Bedrock AgentCore with IAM authorization wants.
//!
//! # Examples
//!
//! Any provider of the AWS SDK will do, such as the default chain of the `aws-config` crate.
//!
//! ```
//! use std::sync::Arc;
//!
//! use a2ax_client::{Client, Credentials, aws};
//!
//! let keys = aws::credentials::Credentials::new("AKIDEXAMPLE", "secret", None, None, "example");
//! let signer = aws::Signer::new("eu-west-1", aws::AGENTCORE, keys)?;
//! let credentials = Credentials::new().authorizer(Arc::new(signer));
//! let client = Client::builder("https://agent.example.com").credentials(credentials).build()?;
//! # Ok::<(), a2ax_client::Error>(())
//! ```

use std::{
    iter,
    time::{Duration, SystemTime},
};

/// AWS's own types for keys and their providers.
pub use aws_credential_types as credentials;
use aws_credential_types::{
    Credentials as Keys,
    provider::{ProvideCredentials, error::CredentialsError},
};
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningParams, SigningSettings, sign},
    sign::v4,
};
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderValue, header};
use tokio::sync::Mutex;

use super::{Authorizer, Unauthorized};
use crate::{Error, net::BoxError};

/// The service that Bedrock AgentCore's requests are signed for.
pub const AGENTCORE: &str = "bedrock-agentcore";

/// Keys that never expire may still be replaced at their source.
const LONGEST_KEPT: Duration = Duration::from_secs(15 * 60);
/// How soon a provider that failed is asked again, while its last keys are still good.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(30);

/// Signs each request for one service in one region. It asks for new keys before the last ones expire.
pub struct Signer {
    region: String,
    service: String,
    provider: Box<dyn ProvideCredentials>,
    /// Held while the provider is asked, so that concurrent calls share its answer.
    cached: Mutex<Option<CachedKeys>>,
}

struct CachedKeys {
    keys: Keys,
    renew_at: SystemTime,
}

impl Signer {
    /// The provider is not asked until the first request.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`] if the region or the service is not a name such as `us-east-1` or [`AGENTCORE`].
    pub fn new(region: &str, service: &str, provider: impl ProvideCredentials + 'static) -> Result<Self, Error> {
        Ok(Self {
            region: name(region, "an AWS region is a name such as us-east-1")?,
            service: name(service, "an AWS service is a name such as bedrock-agentcore")?,
            provider: Box::new(provider),
            cached: Mutex::default(),
        })
    }

    async fn keys(&self) -> Result<Keys, Error> {
        let mut cached = self.cached.lock().await;
        if let Some(fresh) = cached.as_ref().filter(|cached| SystemTime::now() < cached.renew_at) {
            return Ok(fresh.keys.clone());
        }
        let provided = self.provider.provide_credentials().await;
        let renewed = CachedKeys::after(provided, cached.take(), SystemTime::now())?;
        Ok(cached.insert(renewed).keys.clone())
    }

    fn sign(&self, request: &Unauthorized<'_>, keys: Keys) -> Result<HeaderMap, BoxError> {
        let identity = keys.into();
        let params = v4::SigningParams::builder().identity(&identity).region(&self.region).name(&self.service);
        let params: SigningParams<'_> =
            params.time(SystemTime::now()).settings(SigningSettings::default()).build()?.into();
        let signed = request.headers.iter().filter(|(name, _)| is_signed(name.as_str()));
        let signed = signed.filter_map(|(name, value)| Some((name.as_str(), str::from_utf8(value.as_bytes()).ok()?)));
        let body = SignableBody::Bytes(request.body);
        let signable = SignableRequest::new(request.method.as_str(), request.url.as_str(), signed, body)?;
        let (instructions, _) = sign(signable, &params)?.into_parts();

        let mut headers = HeaderMap::new();
        for added in instructions.into_parts().0 {
            let mut value = HeaderValue::from_str(added.value())?;
            value.set_sensitive(added.sensitive() || header::AUTHORIZATION == added.name());
            headers.insert(added.name(), value);
        }
        Ok(headers)
    }
}

impl Authorizer for Signer {
    fn authorize<'a>(&'a self, request: Unauthorized<'a>) -> BoxFuture<'a, Result<HeaderMap, Error>> {
        Box::pin(async move {
            let keys = self.keys().await?;
            self.sign(&request, keys).map_err(|error| failure(&*error))
        })
    }
}

impl CachedKeys {
    fn after(provided: Result<Keys, CredentialsError>, last: Option<Self>, now: SystemTime) -> Result<Self, Error> {
        let time_left = |keys: &Keys| match keys.expiry() {
            Some(expiry) => expiry.duration_since(now).unwrap_or_default(),
            None => Duration::MAX,
        };
        let (keys, longest) = match (provided, last) {
            (Ok(keys), _) => (keys, LONGEST_KEPT),
            (Err(_), Some(Self { keys, .. })) if keys.expiry().is_some_and(|expiry| now < expiry) => {
                (keys, PAUSE_AFTER_FAILURE)
            }
            (Err(error), _) => return Err(failure(&error)),
        };
        Ok(Self { renew_at: now + longest.min(time_left(&keys) / 2), keys })
    }
}

/// Proxies rewrite other headers, such as `Accept-Encoding` and `traceparent`, which would break the signature.
fn is_signed(name: &str) -> bool {
    matches!(name, "host" | "content-type") || name.starts_with("x-amz") || name.starts_with("a2a-")
}

/// The text is left out of the error, because it may be a key that was given in the wrong place.
fn name(text: &str, rule: &str) -> Result<String, Error> {
    let name = text.trim().to_ascii_lowercase();
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Err(Error::Setting(rule.into()));
    }
    Ok(name)
}

/// AWS's outer errors only say that loading or signing failed.
fn failure(error: &(dyn std::error::Error + 'static)) -> Error {
    Error::Signing(iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: SystemTime = SystemTime::UNIX_EPOCH;

    fn keys(seconds_left: Option<u64>) -> Keys {
        Keys::new("id", "secret", None, seconds_left.map(|seconds| NOW + Duration::from_secs(seconds)), "test")
    }

    fn renewed_in(provided: Option<Keys>, last: Option<Keys>) -> Option<u64> {
        let provided = provided.ok_or_else(|| CredentialsError::provider_error("down"));
        let cached = CachedKeys::after(provided, last.map(|keys| CachedKeys { keys, renew_at: NOW }), NOW).ok()?;
        Some(cached.renew_at.duration_since(NOW).ok()?.as_secs())
    }

    #[test]
    fn keys_are_renewed_before_they_expire() {
        for (seconds_left, expected) in [(None, 900), (Some(3600), 900), (Some(100), 50), (Some(0), 0)] {
            assert_eq!(renewed_in(Some(keys(seconds_left)), None), Some(expected), "{seconds_left:?}");
        }
    }

    #[test]
    fn the_last_keys_bridge_a_failure_until_they_expire() {
        for (seconds_left, expected) in [(Some(600), Some(30)), (Some(10), Some(5)), (Some(0), None), (None, None)] {
            assert_eq!(renewed_in(None, Some(keys(seconds_left))), expected, "{seconds_left:?}");
        }
        assert_eq!(renewed_in(None, None), None);
    }
}
