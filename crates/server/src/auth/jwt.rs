//! JWTs, checked against the keys that their issuer publishes: an issuer's bearer tokens, or a hub's word on a caller.

use std::{sync::Arc, time::Duration};

use a2ax_proto::{ApiKeyLocation, Fields, SecurityScheme};
use http::HeaderMap;
use jsonwebtoken::{
    AlgorithmFamily, DecodingKey, DecodingKeyKind, Validation,
    errors::ErrorKind,
    jwk::{Jwk, PublicKeyUse},
};
use parking_lot::RwLock;
use serde_json::Value;
use tokio::{sync::Mutex, time::Instant};

use super::{
    Denied, Principal, Verifier, bearer, caller_token,
    issuer_client::{Failure, IssuerClient, IssuerError, configuration_url, secure_url},
};
use crate::ConfigError;

/// How long keys are used before the issuer is asked again, and so how long a withdrawn one works.
const FRESH_FOR: Duration = Duration::from_secs(300);
/// How long they are used while the issuer cannot be reached.
const USABLE_FOR: Duration = Duration::from_secs(24 * 3600);
/// However many tokens name unknown keys, the issuer is asked at most this often.
const FETCH_GAP: Duration = Duration::from_secs(1);
pub(super) const CLOCK_SKEW_SECONDS: u64 = 30;

/// Which JWTs to accept. Their caller is `ISSUER#SUBJECT`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Jwt {
    issuer: String,
    audiences: Vec<String>,
    jwks_url: Option<String>,
    scopes: Vec<String>,
    is_from_hub: bool,
}

impl Jwt {
    /// Unexpired tokens from this issuer for this audience. The keys are found through the
    /// issuer's OpenID configuration.
    ///
    /// A token without `aud`, such as Cognito's access token, must have the audience as its `client_id`.
    pub fn new(issuer: impl Into<String>, audience: impl Into<String>) -> Self {
        Self::with_audiences(issuer, [audience])
    }

    /// Like [`Jwt::new`], for tokens that name any of these audiences.
    pub fn with_audiences(issuer: impl Into<String>, audiences: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let audiences = audiences.into_iter().map(Into::into).collect();
        Self { issuer: issuer.into(), audiences, jwks_url: None, scopes: Vec::new(), is_from_hub: false }
    }

    /// The tokens in which the hub at this public URL names its callers, for the agent that has this name there.
    ///
    /// They come in `A2AX-Caller`. A request with that header is judged by it alone, whatever other credential it has.
    pub fn from_hub(public_url: &str, agent: impl Into<String>) -> Self {
        let hub = public_url.trim_end_matches('/');
        Self { is_from_hub: true, ..Self::new(hub, agent).jwks_url(format!("{hub}{}", caller_token::KEYS_PATH)) }
    }

    /// Where the keys are, for an issuer without such a configuration.
    pub fn jwks_url(self, url: impl Into<String>) -> Self {
        Self { jwks_url: Some(url.into()), ..self }
    }

    /// The scopes that the card, the resource metadata and a 401 tell clients to ask for. Tokens are not checked for
    /// them, since some issuers spell a scope otherwise in the token than in the request.
    pub fn ask_for_scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { scopes: scopes.into_iter().map(Into::into).collect(), ..self }
    }

    /// The `iss` that a token must have.
    pub fn issuer(&self) -> &str {
        &self.issuer
    }

    /// The audiences of which a token must name one.
    pub fn audiences(&self) -> &[String] {
        &self.audiences
    }

    /// What [`Jwt::ask_for_scopes`] was given.
    pub fn scopes(&self) -> &[String] {
        &self.scopes
    }

    /// A client for signing people in at the issuer.
    ///
    /// # Errors
    ///
    /// If the issuer would not be called over HTTPS.
    pub fn issuer_client(&self) -> Result<IssuerClient, ConfigError> {
        secure_url(&self.issuer)?;
        IssuerClient::new(&self.issuer)
    }

    /// The verifier behind [`Auth::jwt`](crate::Auth::jwt), for wrapping in one of your own.
    ///
    /// # Errors
    ///
    /// If the keys would not come over HTTPS, the issuer's URL may hold a secret, an audience is empty, or a scope is
    /// not one word.
    pub fn into_verifier(self) -> Result<impl Verifier, ConfigError> {
        secure_url(self.jwks_url.as_ref().unwrap_or(&self.issuer))?;
        if self.issuer.contains("://") && self.issuer.contains(['@', '?']) {
            return Err(ConfigError::IssuerWithSecret);
        }
        if self.audiences.is_empty() || self.audiences.iter().any(String::is_empty) {
            return Err(ConfigError::NoAudience);
        }
        if let Some(scope) = self.scopes.iter().find(|scope| !is_scope(scope)) {
            return Err(ConfigError::Scope(scope.clone()));
        }
        let client = IssuerClient::new(&self.issuer)?;
        Ok(Arc::new(Issuer { jwt: self, client, keys: RwLock::default(), last_fetch: Arc::default() }))
    }

    pub(super) fn is_from_hub(&self) -> bool {
        self.is_from_hub
    }

    /// Whether a client could sign in at the issuer.
    pub(super) fn is_for_signing_in(&self) -> bool {
        !self.is_from_hub && secure_url(&self.issuer).is_ok()
    }

    /// Compares the issuer with the one in its configuration, if that is used and can be read.
    pub(super) async fn check_issuer(&self) -> Result<(), ConfigError> {
        if self.jwks_url.is_some() {
            return Ok(());
        }
        match self.issuer_client()?.configuration().await {
            Ok(configuration) => self.check_configuration(&configuration),
            Err(error) => {
                let cause = error.with_causes();
                tracing::warn!(issuer = self.issuer, cause, "cannot read the issuer's configuration yet");
                Ok(())
            }
        }
    }

    fn check_configuration(&self, configuration: &Fields) -> Result<(), ConfigError> {
        match configuration.parse::<String>("issuer") {
            Some(published) if published != self.issuer => {
                Err(ConfigError::IssuerMismatch { given: self.issuer.clone(), published: format!("{published:.300}") })
            }
            _ => Ok(()),
        }
    }
}

/// As RFC 6749 defines one.
fn is_scope(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\'))
}

struct Issuer {
    jwt: Jwt,
    client: IssuerClient,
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

impl Verifier for Arc<Issuer> {
    fn scheme(&self) -> SecurityScheme {
        match self.jwt.jwks_url {
            _ if self.jwt.is_from_hub => SecurityScheme::ApiKey {
                location: ApiKeyLocation::Header,
                name: caller_token::HEADER.to_string(),
                description: Some("A token in which this agent's hub names the caller".into()),
            },
            None => SecurityScheme::OpenIdConnect { url: configuration_url(&self.jwt.issuer), description: None },
            Some(_) => {
                SecurityScheme::Http { scheme: "Bearer".into(), bearer_format: Some("JWT".into()), description: None }
            }
        }
    }

    fn jwt(&self) -> Option<&Jwt> {
        Some(&self.jwt)
    }

    async fn verify(&self, headers: &HeaderMap) -> Result<Principal, Denied> {
        let token = if self.jwt.is_from_hub {
            headers.get(caller_token::HEADER).and_then(|token| token.to_str().ok())
        } else {
            bearer(headers)
        };
        let token = token.ok_or(Denied::Unknown)?;
        let header = jsonwebtoken::decode_header(token).map_err(|_| Denied::Unknown)?;
        if self.jwt.is_from_hub && header.typ.as_deref() != Some(caller_token::TYPE) {
            return Err(Denied::Invalid("the token is not one in which a hub names a caller".into()));
        }
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.jwt.issuer]);
        validation.set_audience(&self.jwt.audiences);
        validation.set_required_spec_claims(&["iss", "exp"]);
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
                Err(ErrorKind::MissingRequiredClaim(_)) => why = "lacks an issuer or an expiry",
                Err(ErrorKind::InvalidClaimFormat(_)) => why = "has a claim of the wrong type",
                Err(_) => {}
            }
        }
        Err(Denied::Invalid(format!("the token {why}")))
    }
}

impl Issuer {
    /// `claims` are signed, current and from the issuer. If they name audiences, one of those is accepted.
    fn caller(&self, mut claims: Fields) -> Result<Principal, Denied> {
        let invalid = |why: &str| Denied::Invalid(format!("the token {why}"));
        if claims.get("aud").is_none_or(|audience| audience.as_str() == "null") {
            let client = claims.parse::<String>("client_id").ok_or_else(|| invalid("lacks an audience"))?;
            if !self.jwt.audiences.contains(&client) {
                return Err(invalid("lacks an audience, and is for another client"));
            }
        }
        let subject = claims.parse::<String>("sub").filter(|subject| !subject.is_empty());
        let subject = subject.ok_or_else(|| invalid("has no subject"))?;
        if self.jwt.is_from_hub {
            // It vouches for one request, whose stream must not end with the token's minute.
            claims.remove("exp");
        }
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
                tracing::error!(issuer = self.jwt.issuer, cause = error.with_causes(), "cannot get the keys");
                false
            }
        }
    }

    async fn fetch_keys(&self) -> Result<Vec<Key>, IssuerError> {
        let url = match &self.jwt.jwks_url {
            Some(url) => url.clone(),
            None => {
                let configuration = self.client.configuration().await?;
                // The issuer may have been down when the server started.
                if let Err(mismatch) = self.jwt.check_configuration(&configuration) {
                    tracing::error!("{mismatch}");
                }
                IssuerClient::endpoint(&configuration, "jwks_uri")?.into()
            }
        };
        // Each key is read on its own, so that one of an unknown kind does not spoil the rest.
        let listed: Vec<Value> = self.client.get(&url).await?.parse("keys").ok_or(Failure::NoKeys)?;
        Ok(listed.into_iter().filter_map(signing_key).collect())
    }
}

/// Reads one member of a JWKS, if it is a public key for signatures.
fn signing_key(mut listed: Value) -> Option<Key> {
    // Some issuers pad their base64url.
    for name in ["n", "e", "x", "y"] {
        if let Some(Value::String(number)) = listed.get_mut(name) {
            number.truncate(number.trim_end_matches('=').len());
        }
    }
    let jwk: Jwk = serde_json::from_value(listed).ok()?;
    let is_for_signatures = jwk.common.public_key_use.as_ref().is_none_or(|usage| *usage == PublicKeyUse::Signature);
    let mut key = DecodingKey::from_jwk(&jwk).ok()?;
    // Anybody could sign with an HMAC key that has been published.
    if !is_for_signatures || key.family() == AlgorithmFamily::Hmac {
        return None;
    }
    // Java's BigInteger puts a sign byte before a modulus.
    if let DecodingKeyKind::RsaModulusExponent { n, e } = key.kind()
        && let [0, modulus @ ..] = n.as_slice()
    {
        key = DecodingKey::from_rsa_raw_components(modulus, e);
    }
    Some(Key { id: jwk.common.key_id, key: Arc::new(key) })
}
