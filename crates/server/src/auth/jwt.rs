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
use crate::{http::is_loopback, quoted, with_causes};

/// How long keys are used before the issuer is asked again, and so how long a withdrawn one works.
const FRESH_FOR: Duration = Duration::from_secs(300);
/// How long they are used while the issuer cannot be reached.
const USABLE_FOR: Duration = Duration::from_secs(24 * 3600);
/// However many tokens name unknown keys, the issuer is asked at most this often.
const FETCH_GAP: Duration = Duration::from_secs(1);
const FETCH_TIME: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;
const CLOCK_SKEW_SECONDS: u64 = 30;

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
    pub fn into_verifier(self) -> Result<impl Verifier, String> {
        secure(self.jwks_url.as_ref().unwrap_or(&self.issuer))?;
        if self.issuer.contains("://") && self.issuer.contains(['@', '?']) {
            return Err("the card and the log name the issuer, so its URL can have no user or query".into());
        }
        if self.audience.is_empty() {
            return Err("JWT authentication needs an audience".into());
        }
        let client = crate::outgoing().timeout(FETCH_TIME).build().map_err(|error| with_causes(&error))?;
        Ok(Arc::new(Issuer { jwt: self, client, keys: RwLock::default(), last_fetch: Arc::default() }))
    }
}

fn secure(address: &str) -> Result<Url, String> {
    let is_secure =
        |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && url.host_str().is_some_and(is_loopback));
    Url::parse(address)
        .ok()
        .filter(is_secure)
        .ok_or_else(|| format!("an issuer's keys must come over https, not from {}", quoted(address)))
}

struct Issuer {
    jwt: Jwt,
    client: reqwest::Client,
    keys: RwLock<Option<(Instant, Vec<Key>)>>,
    /// When the last fetch began, and whether it worked. Locked during a fetch.
    last_fetch: Arc<Mutex<Option<(Instant, bool)>>>,
}

#[derive(Clone)]
struct Key {
    id: Option<String>,
    key: Arc<DecodingKey>,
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
        (validation.validate_nbf, validation.leeway) = (true, CLOCK_SKEW_SECONDS);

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
        let (age, keys) = keys.as_ref().map(|(at, keys)| (at.elapsed(), keys))?;
        let keys: Vec<_> = keys.iter().filter(|key| id.is_none() || key.id.as_deref() == id).cloned().collect();
        (age < USABLE_FOR && !keys.is_empty()).then_some((age, keys))
    }

    async fn keys_for(self: &Arc<Self>, id: Option<&str>) -> Result<Vec<Key>, Denied> {
        let asked = Instant::now();
        match self.cached(id) {
            Some((age, keys)) if age < FRESH_FOR => return Ok(keys),
            // While the issuer is failing, callers with a known key do not wait for it.
            Some((_, keys))
                if self
                    .last_fetch
                    .try_lock()
                    .is_ok_and(|last| matches!(*last, Some((at, false)) if at.elapsed() < FRESH_FOR)) =>
            {
                return Ok(keys);
            }
            _ => {}
        }
        let mut last = self.last_fetch.clone().lock_owned().await;
        // A fetch that began after the token came knows every key that could have signed it.
        let worked = match *last {
            Some((began, worked)) if began > asked => worked,
            before => {
                let issuer = self.clone();
                // Apart from the request, so that hanging up cannot get around the gap.
                let fetch = tokio::spawn(async move {
                    tokio::time::sleep_until(before.map_or(asked, |(began, _)| began + FETCH_GAP)).await;
                    let began = Instant::now();
                    last.insert((began, issuer.refresh().await)).1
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

    async fn refresh(&self) -> bool {
        let fetched = self.fetch_keys().await;
        let fetched =
            fetched.inspect_err(|cause| tracing::error!(issuer = self.jwt.issuer, cause, "cannot get the keys"));
        fetched.map(|keys| *self.keys.write() = Some((Instant::now(), keys))).is_ok()
    }

    async fn fetch_keys(&self) -> Result<Vec<Key>, String> {
        let url = match &self.jwt.jwks_url {
            Some(url) => url.clone(),
            None => self.get(&self.jwt.configuration_url()).await?.parse("jwks_uri").ok_or("it names no jwks_uri")?,
        };
        // One key of an unknown kind must not spoil the rest.
        let listed: Vec<serde_json::Value> = self.get(&url).await?.parse("keys").ok_or("it lists no keys")?;
        let usable = |key| {
            let jwk: Jwk = serde_json::from_value(key).ok()?;
            let signs = jwk.common.public_key_use.as_ref().is_none_or(|usage| *usage == PublicKeyUse::Signature);
            // A shared secret that has been published is no secret.
            let key = DecodingKey::from_jwk(&jwk).ok().filter(|key| signs && key.family() != AlgorithmFamily::Hmac)?;
            Some(Key { id: jwk.common.key_id, key: Arc::new(key) })
        };
        Ok(listed.into_iter().filter_map(usable).collect())
    }

    async fn get(&self, url: &str) -> Result<Fields, String> {
        let address = secure(url)?;
        // Its user and query may be secrets.
        let url = format!("{}{}", address.origin().ascii_serialization(), address.path());
        let failed = |error: reqwest::Error| format!("{url}: {}", with_causes(&error.without_url()));
        let sent = self.client.get(address).send().await;
        let (mut reply, mut body) = (sent.and_then(reqwest::Response::error_for_status).map_err(failed)?, Vec::new());
        while let Some(bytes) = reply.chunk().await.map_err(failed)? {
            body.extend(bytes);
            if body.len() > MAX_DOCUMENT_BYTES {
                return Err(format!("{url} is over {MAX_DOCUMENT_BYTES} bytes long"));
            }
        }
        serde_json::from_slice(&body).map_err(|error| format!("{url} is not a JSON object: {error}"))
    }
}
