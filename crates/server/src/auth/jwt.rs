//! Bearer tokens, checked against an issuer's published keys.

use std::{sync::Arc, time::Duration};

use a2ax_proto::{Fields, SecurityScheme};
use http::HeaderMap;
use jsonwebtoken::{
    AlgorithmFamily, DecodingKey, Validation,
    errors::ErrorKind,
    jwk::{Jwk, PublicKeyUse},
};
use parking_lot::RwLock;
use tokio::{sync::Mutex, time::Instant};
use url::Url;

use super::{Denied, Principal, Verifier, bearer};
use crate::{ConfigError, config_error::quoted, http::is_loopback, outgoing_client, with_causes};

/// How long keys are used before the issuer is asked again, and so how long a withdrawn one works.
const FRESH_FOR: Duration = Duration::from_secs(300);
/// How long they are used while the issuer cannot be reached.
const USABLE_FOR: Duration = Duration::from_secs(24 * 3600);
/// However many tokens name unknown keys, the issuer is asked at most this often.
const FETCH_GAP: Duration = Duration::from_secs(1);
const FETCH_TIME: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;
pub(super) const CLOCK_SKEW_SECONDS: u64 = 30;

/// Which JWTs to accept. Their caller is `ISSUER#SUBJECT`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Jwt {
    issuer: String,
    audience: String,
    jwks_url: Option<String>,
}

impl Jwt {
    /// Unexpired tokens from this issuer for this audience. The keys are found through the
    /// issuer's OpenID configuration.
    pub fn new(issuer: impl Into<String>, audience: impl Into<String>) -> Self {
        Self { issuer: issuer.into(), audience: audience.into(), jwks_url: None }
    }

    /// Where the keys are, for an issuer without such a configuration.
    pub fn jwks_url(self, url: impl Into<String>) -> Self {
        Self { jwks_url: Some(url.into()), ..self }
    }

    fn configuration_url(&self) -> String {
        format!("{}/.well-known/openid-configuration", self.issuer.trim_end_matches('/'))
    }

    /// The verifier behind [`Auth::jwt`](crate::Auth::jwt), for wrapping in one of your own.
    ///
    /// # Errors
    ///
    /// If the keys would not come over HTTPS, the issuer's URL may hold a secret, or the audience is empty.
    pub fn into_verifier(self) -> Result<impl Verifier, ConfigError> {
        secure_url(self.jwks_url.as_ref().unwrap_or(&self.issuer))?;
        if self.issuer.contains("://") && self.issuer.contains(['@', '?']) {
            return Err(ConfigError::IssuerWithSecret);
        }
        if self.audience.is_empty() {
            return Err(ConfigError::NoAudience);
        }
        let client = outgoing_client().timeout(FETCH_TIME).build();
        let client = client.map_err(|error| ConfigError::HttpClient(Arc::new(error)))?;
        Ok(Arc::new(Issuer { jwt: self, client, keys: RwLock::default(), last_fetch: Arc::default() }))
    }
}

fn secure_url(address: &str) -> Result<Url, ConfigError> {
    let is_secure =
        |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && url.host_str().is_some_and(is_loopback));
    Url::parse(address).ok().filter(is_secure).ok_or_else(|| ConfigError::InsecureIssuer(quoted(address)))
}

struct Issuer {
    jwt: Jwt,
    client: reqwest::Client,
    /// The keys, and when they were fetched.
    keys: RwLock<Option<(Instant, Vec<Key>)>>,
    /// Locked during a fetch, so that there is one at a time.
    last_fetch: Arc<Mutex<Option<Fetch>>>,
}

#[derive(Clone, Copy)]
struct Fetch {
    began: Instant,
    worked: bool,
}

#[derive(Clone)]
struct Key {
    id: Option<String>,
    key: Arc<DecodingKey>,
}

/// Why an issuer's keys could not be fetched. A URL in it has no user or query.
#[derive(Debug, thiserror::Error)]
enum FetchError {
    #[error(transparent)]
    Insecure(#[from] ConfigError),
    #[error("{url}")]
    Request { url: String, source: reqwest::Error },
    #[error("{url} is over {MAX_DOCUMENT_BYTES} bytes long")]
    TooLarge { url: String },
    #[error("{url} is not a JSON object")]
    NotJson { url: String, source: serde_json::Error },
    #[error("it names no jwks_uri")]
    NoJwksUri,
    #[error("it lists no keys")]
    NoKeys,
}

impl Verifier for Arc<Issuer> {
    fn scheme(&self) -> SecurityScheme {
        match self.jwt.jwks_url {
            None => SecurityScheme::OpenIdConnect { url: self.jwt.configuration_url(), description: None },
            Some(_) => {
                SecurityScheme::Http { scheme: "Bearer".into(), bearer_format: Some("JWT".into()), description: None }
            }
        }
    }

    async fn verify(&self, headers: &HeaderMap) -> Result<Principal, Denied> {
        let token = bearer(headers).ok_or(Denied::Unknown)?;
        let header = jsonwebtoken::decode_header(token).map_err(|_| Denied::Unknown)?;
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.jwt.issuer]);
        validation.set_audience(&[&self.jwt.audience]);
        validation.set_required_spec_claims(&["iss", "aud", "exp"]);
        validation.validate_nbf = true;
        validation.leeway = CLOCK_SKEW_SECONDS;

        let mut why = "is not signed by a key of the issuer's";
        for Key { key, .. } in self.keys_for(header.kid.as_deref()).await? {
            if key.family() != header.alg.family() {
                continue;
            }
            match jsonwebtoken::decode::<Fields>(token, &key, &validation).map_err(|error| error.into_kind()) {
                Ok(token) => return self.caller(token.claims),
                Err(ErrorKind::ExpiredSignature) => why = "has expired",
                Err(ErrorKind::ImmatureSignature) => why = "is not valid yet",
                Err(ErrorKind::InvalidIssuer) => why = "is from another issuer",
                Err(ErrorKind::InvalidAudience) => why = "is for another audience",
                Err(ErrorKind::MissingRequiredClaim(_)) => why = "lacks an issuer, an audience or an expiry",
                Err(_) => {}
            }
        }
        Err(Denied::Invalid(format!("the token {why}")))
    }
}

impl Issuer {
    fn caller(&self, claims: Fields) -> Result<Principal, Denied> {
        let subject = claims.parse::<String>("sub").filter(|subject| !subject.is_empty());
        let subject = subject.ok_or_else(|| Denied::Invalid("the token has no subject".into()))?;
        Ok(Principal { claims, ..Principal::new(format!("{}#{subject}", self.jwt.issuer)) })
    }

    /// The keys that could have signed a token, and how old they are.
    fn cached(&self, id: Option<&str>) -> Option<(Duration, Vec<Key>)> {
        let keys = self.keys.read();
        let (fetched_at, keys) = keys.as_ref()?;
        let age = fetched_at.elapsed();
        let keys: Vec<_> = keys.iter().filter(|key| id.is_none() || key.id.as_deref() == id).cloned().collect();
        (age < USABLE_FOR && !keys.is_empty()).then_some((age, keys))
    }

    async fn keys_for(self: &Arc<Self>, id: Option<&str>) -> Result<Vec<Key>, Denied> {
        let asked = Instant::now();
        match self.cached(id) {
            Some((age, keys)) if age < FRESH_FOR => return Ok(keys),
            // While the issuer is failing, callers with a known key do not wait for it.
            Some((_, keys)) if self.failed_lately() => return Ok(keys),
            _ => {}
        }
        let mut last = self.last_fetch.clone().lock_owned().await;
        // A fetch that began after the token came knows every key that could have signed it.
        let worked = match *last {
            Some(fetch) if fetch.began > asked => fetch.worked,
            previous => {
                let issuer = self.clone();
                // In a Tokio task of its own, so that a caller cannot get around the gap by hanging up.
                let fetch = tokio::spawn(async move {
                    tokio::time::sleep_until(previous.map_or(asked, |previous| previous.began + FETCH_GAP)).await;
                    let began = Instant::now();
                    let worked = issuer.refresh().await;
                    *last = Some(Fetch { began, worked });
                    worked
                });
                fetch.await.unwrap_or(false)
            }
        };
        match self.cached(id) {
            Some((_, keys)) => Ok(keys),
            None if worked => Ok(Vec::new()),
            None => Err(Denied::Unavailable("the token's issuer cannot be reached; try again shortly".into())),
        }
    }

    fn failed_lately(&self) -> bool {
        let Ok(last) = self.last_fetch.try_lock() else { return false };
        last.is_some_and(|fetch| !fetch.worked && fetch.began.elapsed() < FRESH_FOR)
    }

    /// Fetches the keys, and says whether that worked.
    async fn refresh(&self) -> bool {
        match self.fetch_keys().await {
            Ok(keys) => {
                *self.keys.write() = Some((Instant::now(), keys));
                true
            }
            Err(error) => {
                tracing::error!(issuer = self.jwt.issuer, cause = with_causes(&error), "cannot get the keys");
                false
            }
        }
    }

    async fn fetch_keys(&self) -> Result<Vec<Key>, FetchError> {
        let url = match &self.jwt.jwks_url {
            Some(url) => url.clone(),
            None => self.get(&self.jwt.configuration_url()).await?.parse("jwks_uri").ok_or(FetchError::NoJwksUri)?,
        };
        // Each key is read on its own, so that one of an unknown kind does not spoil the rest.
        let listed: Vec<serde_json::Value> = self.get(&url).await?.parse("keys").ok_or(FetchError::NoKeys)?;
        Ok(listed.into_iter().filter_map(signing_key).collect())
    }

    async fn get(&self, url: &str) -> Result<Fields, FetchError> {
        let address = secure_url(url)?;
        // Errors leave out the user and the query, which may be secrets.
        let url = format!("{}{}", address.origin().ascii_serialization(), address.path());
        let failed = |error: reqwest::Error| FetchError::Request { url: url.clone(), source: error.without_url() };
        let sent = self.client.get(address).send().await;
        let mut reply = sent.and_then(reqwest::Response::error_for_status).map_err(failed)?;
        let mut body = Vec::new();
        while let Some(bytes) = reply.chunk().await.map_err(failed)? {
            body.extend(bytes);
            if body.len() > MAX_DOCUMENT_BYTES {
                return Err(FetchError::TooLarge { url });
            }
        }
        serde_json::from_slice(&body).map_err(|source| FetchError::NotJson { url, source })
    }
}

/// Reads one member of a JWKS, if it is a public key for signatures.
fn signing_key(listed: serde_json::Value) -> Option<Key> {
    let jwk: Jwk = serde_json::from_value(listed).ok()?;
    let is_for_signatures = jwk.common.public_key_use.as_ref().is_none_or(|usage| *usage == PublicKeyUse::Signature);
    let key = DecodingKey::from_jwk(&jwk).ok()?;
    // Anybody could sign with an HMAC key that has been published.
    if !is_for_signatures || key.family() == AlgorithmFamily::Hmac {
        return None;
    }
    Some(Key { id: jwk.common.key_id, key: Arc::new(key) })
}
