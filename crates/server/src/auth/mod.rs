//! Authentication: who may call. This is decided from the headers alone, before any body is read.

pub mod caller_token;
mod issuer_client;
mod jwt;
mod principal;
pub(crate) mod revocation;

use std::sync::Arc;

use a2ax_proto::{AgentCard, ApiKeyLocation, ErrorKind, ProtocolError, SecurityRequirement, SecurityScheme};
use async_trait::async_trait;
use aws_lc_rs::digest::{Digest, SHA256, digest};

use http::{HeaderMap, HeaderName, header::AUTHORIZATION};
pub use issuer_client::{IssuerClient, IssuerError};
pub use jwt::Jwt;
pub use principal::Principal;
use subtle::ConstantTimeEq;

use crate::ConfigError;

/// Why a verifier refuses a request. The caller sees the text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Denied {
    /// There is no credential of this verifier's kind, or not one that it knows.
    Unknown,
    /// The credential is of its kind but no good, for this reason.
    Invalid(String),
    /// The credential is good, but its holder may not call.
    Forbidden(String),
    /// The verifier cannot tell for now.
    Unavailable(String),
}

/// Your own way to tell who is calling.
///
/// # Examples
///
/// Behind a proxy that signs users in, and that nobody can get around:
///
/// ```
/// use a2ax_proto::{ApiKeyLocation, SecurityScheme};
/// use a2ax_server::{Auth, Denied, Principal, Verifier};
/// use http::HeaderMap;
///
/// struct ProxyUser;
///
/// impl Verifier for ProxyUser {
///     fn scheme(&self) -> SecurityScheme {
///         SecurityScheme::ApiKey { location: ApiKeyLocation::Header, name: "X-User".into(), description: None }
///     }
///
///     async fn verify(&self, headers: &HeaderMap) -> Result<Principal, Denied> {
///         let user = headers.get("x-user").ok_or(Denied::Unknown)?;
///         let user = user.to_str().map_err(|_| Denied::Invalid("the user's name is not ASCII".into()))?;
///         Ok(Principal::new(user))
///     }
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), a2ax_server::AgentError> {
/// let mut headers = HeaderMap::new();
/// headers.insert("x-user", "ada".parse()?);
/// assert_eq!(&*Auth::custom(ProxyUser).verify(&headers).await?.id, "ada");
/// # Ok(())
/// # }
/// ```
pub trait Verifier: Send + Sync + 'static {
    /// How cards should describe it.
    fn scheme(&self) -> SecurityScheme;

    /// The JWTs that it accepts, if it wraps [`Jwt::into_verifier`]. The server then tells clients of their issuer.
    fn jwt(&self) -> Option<&Jwt> {
        None
    }

    /// The caller of the request with these headers.
    fn verify(&self, headers: &HeaderMap) -> impl Future<Output = Result<Principal, Denied>> + Send;
}

/// [`Verifier`] as a trait object.
#[async_trait]
trait DynVerifier: Send + Sync {
    fn jwt(&self) -> Option<&Jwt>;
    async fn verify(&self, headers: &HeaderMap) -> Result<Principal, Denied>;
}

#[async_trait]
impl<V: Verifier> DynVerifier for V {
    fn jwt(&self) -> Option<&Jwt> {
        Verifier::jwt(self)
    }

    async fn verify(&self, headers: &HeaderMap) -> Result<Principal, Denied> {
        Verifier::verify(self, headers).await
    }
}

/// Who may call a server. A mistake in it is reported by [`Builder::build`](crate::Builder::build).
///
/// # Examples
///
/// ```
/// use a2ax_server::{Auth, Principal};
/// use http::HeaderMap;
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), a2ax_server::AgentError> {
/// let cron = Principal::new("cron").only_agents(["reports"]);
/// let auth = Auth::tokens([("ada", "her-secret")]).or(Auth::api_keys("X-API-Key", [(cron, "its-key")]));
///
/// let mut headers = HeaderMap::new();
/// assert!(auth.verify(&headers).await.is_err());
/// headers.insert("authorization", "Bearer her-secret".parse()?);
/// assert_eq!(&*auth.verify(&headers).await?.id, "ada");
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Auth {
    methods: Vec<Method>,
    mistake: Option<ConfigError>,
}

#[derive(Clone)]
enum Method {
    Anonymous(Arc<Principal>),
    /// The hash of each caller's secret, which comes in this header or else as a bearer token.
    Secrets(Option<HeaderName>, Vec<(Digest, Arc<Principal>)>),
    Verifier(SecurityScheme, Arc<dyn DynVerifier>),
}

impl Auth {
    /// Anybody may call, and all count as one caller.
    ///
    /// On loopback, requests with a foreign `Host` or `Origin` are refused, so that web pages
    /// cannot call. On any other address the callers are strangers, so only ids that the server has
    /// issued lead to a task or a conversation, and a new message is not deduplicated.
    pub fn anonymous() -> Self {
        Self { methods: vec![Method::Anonymous(Arc::new(Principal::anonymous()))], mistake: None }
    }

    /// Bearer tokens, each with its caller. A caller may have several. Only their hashes are kept.
    pub fn tokens(callers: impl IntoIterator<Item = (impl Into<Principal>, impl AsRef<str>)>) -> Self {
        Self::secrets(None, callers)
    }

    /// Like [`Auth::tokens`], for keys in a header such as `X-API-Key`.
    pub fn api_keys(header: &str, callers: impl IntoIterator<Item = (impl Into<Principal>, impl AsRef<str>)>) -> Self {
        match header.trim().parse() {
            Ok(header) => Self::secrets(Some(header), callers),
            Err(_) => Self::mistaken(ConfigError::HeaderName(header.to_owned())),
        }
    }

    /// Bearer tokens signed by an issuer.
    pub fn jwt(jwt: Jwt) -> Self {
        jwt.into_verifier().map_or_else(Self::mistaken, Self::custom)
    }

    /// The callers that this verifier accepts.
    pub fn custom(verifier: impl Verifier) -> Self {
        Self { methods: vec![Method::Verifier(verifier.scheme(), Arc::new(verifier))], mistake: None }
    }

    /// Accepts the callers of both.
    pub fn or(mut self, other: Self) -> Self {
        self.methods.extend(other.methods);
        Self { mistake: self.mistake.or(other.mistake), ..self }
    }

    fn mistaken(mistake: ConfigError) -> Self {
        Self { methods: Vec::new(), mistake: Some(mistake) }
    }

    fn secrets(
        header: Option<HeaderName>,
        callers: impl IntoIterator<Item = (impl Into<Principal>, impl AsRef<str>)>,
    ) -> Self {
        let mut known: Vec<(Digest, Arc<Principal>)> = Vec::new();
        for (caller, secret) in callers {
            let caller: Principal = caller.into();
            let secret = secret.as_ref().trim();
            if !caller.has_valid_id() {
                return Self::mistaken(ConfigError::CallerName(caller.id.to_string()));
            }
            if secret.is_empty() || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Self::mistaken(ConfigError::Secret(caller.id.to_string()));
            }
            let hash = digest(&SHA256, secret.as_bytes());
            let clash = known.iter().find(|(known, holder)| known.as_ref() == hash.as_ref() && holder.id != caller.id);
            if let Some((_, holder)) = clash {
                return Self::mistaken(ConfigError::SharedSecret(holder.id.to_string(), caller.id.to_string()));
            }
            known.push((hash, Arc::new(caller)));
        }
        Self { methods: vec![Method::Secrets(header, known)], mistake: None }
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        if let Some(mistake) = &self.mistake {
            return Err(mistake.clone());
        }
        let has_anonymous = self.methods.iter().any(|method| matches!(method, Method::Anonymous(_)));
        if has_anonymous && self.methods.len() > 1 {
            return Err(ConfigError::AnonymousWithCredentials);
        }
        Ok(())
    }

    pub(crate) fn is_anonymous(&self) -> bool {
        matches!(self.methods[..], [Method::Anonymous(_)])
    }

    /// The issuers at which a client can sign in.
    pub(crate) fn issuers(&self) -> impl Iterator<Item = &Jwt> {
        self.methods.iter().filter_map(Method::jwt).filter(|jwt| jwt.is_for_signing_in())
    }

    /// Asks each issuer for its configuration, to find at the start a mistake that would refuse every token. An issuer
    /// that cannot be reached is only logged.
    ///
    /// # Errors
    ///
    /// [`ConfigError::IssuerMismatch`] if an issuer calls itself otherwise than it was given.
    pub async fn check_issuers(&self) -> Result<(), ConfigError> {
        for method in &self.methods {
            if let Some(jwt) = method.jwt() {
                jwt.check_issuer().await?;
            }
        }
        Ok(())
    }

    /// The caller of the request with these headers, for routes of your own beside the server's.
    pub async fn verify(&self, headers: &HeaderMap) -> Result<Arc<Principal>, ProtocolError> {
        let mut denied = Denied::Unknown;
        // A hub may send a credential of its own too. Falling back to that would make all of its callers one.
        let is_vouched_for = self.methods.iter().any(Method::is_hub) && headers.contains_key(caller_token::HEADER);
        for method in &self.methods {
            if is_vouched_for && !method.is_hub() {
                continue;
            }
            match method.verify(headers).await {
                Ok(caller) => return Ok(caller),
                Err(Denied::Unknown) => {}
                Err(reason) => denied = reason,
            }
        }
        let (kind, why) = match denied {
            Denied::Unknown => (
                ErrorKind::Unauthenticated,
                "the credential is missing or wrong; the agent's card says what it takes".into(),
            ),
            Denied::Invalid(why) => (ErrorKind::Unauthenticated, why),
            Denied::Forbidden(why) => (ErrorKind::PermissionDenied, why),
            Denied::Unavailable(why) => (ErrorKind::Unavailable, why),
        };
        Err(ProtocolError::new(kind, why))
    }

    /// Replaces whatever the card says about security.
    pub(crate) fn describe(&self, card: &mut AgentCard) {
        card.security_schemes = Default::default();
        card.security_requirements.clear();
        for skill in &mut card.skills {
            skill.security_requirements.clear();
        }
        for method in &self.methods {
            let Some(scheme) = method.scheme() else { continue };
            let kind = match &scheme {
                SecurityScheme::ApiKey { .. } => "apiKey",
                SecurityScheme::Http { scheme, .. } if scheme.eq_ignore_ascii_case("bearer") => "bearer",
                SecurityScheme::OpenIdConnect { .. } => "oidc",
                _ => "custom",
            };
            if card.security_schemes.values().all(|listed| *listed != scheme) {
                let taken = card.security_schemes.contains_key(kind);
                let name = if taken { format!("{kind}{}", card.security_schemes.len()) } else { kind.to_owned() };
                let scopes = method.jwt().map(|jwt| jwt.scopes().to_vec()).unwrap_or_default();
                card.security_requirements.push(SecurityRequirement([(name.clone(), scopes)].into()));
                card.security_schemes.insert(name, scheme);
            }
        }
    }
}

impl Method {
    async fn verify(&self, headers: &HeaderMap) -> Result<Arc<Principal>, Denied> {
        match self {
            Self::Anonymous(anybody) => Ok(anybody.clone()),
            Self::Secrets(header, known) => {
                let given = match header {
                    Some(header) => headers.get(header).and_then(|key| key.to_str().ok()),
                    None => bearer(headers),
                };
                let given = digest(&SHA256, given.ok_or(Denied::Unknown)?.as_bytes());
                // There is no early exit, so that the timing does not reveal which entry matched.
                let mut matched = None;
                for (hash, caller) in known {
                    if bool::from(hash.as_ref().ct_eq(given.as_ref())) {
                        matched = Some(caller);
                    }
                }
                matched.cloned().ok_or(Denied::Unknown)
            }
            Self::Verifier(_, verifier) => match verifier.verify(headers).await? {
                caller if caller.has_valid_id() => Ok(Arc::new(caller)),
                _ => Err(Denied::Invalid("the credential names no caller".into())),
            },
        }
    }

    fn jwt(&self) -> Option<&Jwt> {
        match self {
            Self::Verifier(_, verifier) => verifier.jwt(),
            _ => None,
        }
    }

    fn is_hub(&self) -> bool {
        self.jwt().is_some_and(Jwt::is_from_hub)
    }

    fn scheme(&self) -> Option<SecurityScheme> {
        match self {
            Self::Anonymous(_) => None,
            Self::Secrets(None, _) => {
                Some(SecurityScheme::Http { scheme: "Bearer".into(), bearer_format: None, description: None })
            }
            Self::Secrets(Some(name), _) => Some(SecurityScheme::ApiKey {
                location: ApiKeyLocation::Header,
                name: name.to_string(),
                description: None,
            }),
            Self::Verifier(scheme, _) => Some(scheme.clone()),
        }
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
