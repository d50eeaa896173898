//! Who may call. This is settled from the headers alone, before any body is read.

mod jwt;
mod principal;

use std::sync::Arc;

use a2ax_proto::{AgentCard, ApiKeyLocation, ErrorKind, ProtocolError, SecurityRequirement, SecurityScheme};
use aws_lc_rs::digest::{Digest, SHA256, digest};
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderName, header::AUTHORIZATION};
pub use jwt::Jwt;
pub use principal::Principal;
use subtle::ConstantTimeEq;

use crate::ConfigError;

/// Why a verifier lets a request go no further. The words reach the caller.
#[derive(Clone, Debug, PartialEq, Eq)]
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
pub trait Verifier: Send + Sync + 'static {
    /// How cards should describe it.
    fn scheme(&self) -> SecurityScheme;

    /// The caller of the request with these headers.
    fn verify(&self, headers: &HeaderMap) -> impl Future<Output = Result<Principal, Denied>> + Send;
}

trait DynVerifier: Send + Sync {
    fn verify<'a>(&'a self, headers: &'a HeaderMap) -> BoxFuture<'a, Result<Principal, Denied>>;
}

impl<V: Verifier> DynVerifier for V {
    fn verify<'a>(&'a self, headers: &'a HeaderMap) -> BoxFuture<'a, Result<Principal, Denied>> {
        Box::pin(Verifier::verify(self, headers))
    }
}

/// Who may call a server.
#[derive(Clone)]
#[must_use]
pub struct Auth {
    methods: Vec<Method>,
    mistake: Option<String>,
}

#[derive(Clone)]
enum Method {
    Anonymous(Arc<Principal>),
    /// In this header, or as a bearer token.
    Secrets(Option<HeaderName>, Vec<(Digest, Arc<Principal>)>),
    Verifier(SecurityScheme, Arc<dyn DynVerifier>),
}

impl Auth {
    /// Anybody may call, and all count as one caller.
    ///
    /// On loopback, requests with a foreign `Host` or `Origin` are refused, so that web pages
    /// cannot call. On any other address, listing tasks needs a context id.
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
            Err(_) => Self::mistaken(format!("{header:?} is not a header name")),
        }
    }

    /// Bearer tokens signed by an issuer.
    pub fn jwt(jwt: Jwt) -> Self {
        jwt.into_verifier().map_or_else(Self::mistaken, Self::custom)
    }

    /// Whomever the verifier names.
    pub fn custom(verifier: impl Verifier) -> Self {
        Self { methods: vec![Method::Verifier(verifier.scheme(), Arc::new(verifier))], mistake: None }
    }

    /// Takes the callers of both.
    pub fn or(mut self, other: Self) -> Self {
        self.methods.extend(other.methods);
        Self { mistake: self.mistake.or(other.mistake), ..self }
    }

    fn mistaken(why: String) -> Self {
        Self { methods: Vec::new(), mistake: Some(why) }
    }

    fn secrets(
        header: Option<HeaderName>,
        callers: impl IntoIterator<Item = (impl Into<Principal>, impl AsRef<str>)>,
    ) -> Self {
        let mut known: Vec<(Digest, Arc<Principal>)> = Vec::new();
        for (caller, secret) in callers {
            let (caller, secret): (Principal, _) = (caller.into(), secret.as_ref().trim());
            let (id, hash) = (&caller.id, digest(&SHA256, secret.as_bytes()));
            if !caller.names_somebody() {
                return Self::mistaken(format!("{id:?} cannot name a caller"));
            }
            if secret.is_empty() || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Self::mistaken(format!("the secret of {id} must be printable ASCII, without spaces"));
            }
            if let Some((_, other)) =
                known.iter().find(|(same, other)| same.as_ref() == hash.as_ref() && other.id != *id)
            {
                return Self::mistaken(format!("{} and {id} have the same secret; give each their own", other.id));
            }
            known.push((hash, Arc::new(caller)));
        }
        Self { methods: vec![Method::Secrets(header, known)], mistake: None }
    }

    pub(crate) fn checked(mut self) -> Result<Self, ConfigError> {
        let open = self.methods.len() > 1 && self.methods.iter().any(|method| matches!(method, Method::Anonymous(_)));
        let mixed = open.then(|| "anonymous access cannot be combined with credentials".into());
        self.mistake.take().or(mixed).map_or(Ok(self), |why| Err(ConfigError::new(why)))
    }

    pub(crate) fn is_anonymous(&self) -> bool {
        matches!(self.methods[..], [Method::Anonymous(_)])
    }

    /// The caller of the request with these headers, for routes of your own beside the server's.
    pub async fn verify(&self, headers: &HeaderMap) -> Result<Arc<Principal>, ProtocolError> {
        let mut denied = Denied::Unknown;
        for method in &self.methods {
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
        (card.security_schemes, card.security_requirements) = Default::default();
        card.skills.iter_mut().for_each(|skill| skill.security_requirements.clear());
        for scheme in self.methods.iter().filter_map(Method::scheme) {
            let kind = match &scheme {
                SecurityScheme::ApiKey { .. } => "apiKey",
                SecurityScheme::Http { scheme, .. } if scheme.eq_ignore_ascii_case("bearer") => "bearer",
                SecurityScheme::OpenIdConnect { .. } => "oidc",
                _ => "custom",
            };
            if card.security_schemes.values().all(|listed| *listed != scheme) {
                let taken = card.security_schemes.contains_key(kind);
                let name = if taken { format!("{kind}{}", card.security_schemes.len()) } else { kind.to_owned() };
                card.security_requirements.push(SecurityRequirement::of(&name));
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
                // No early exit: the time taken says nothing about which entry matched.
                let matching = known.iter().filter(|(hash, _)| hash.as_ref().ct_eq(given.as_ref()).into());
                matching.fold(None, |_, (_, caller)| Some(caller.clone())).ok_or(Denied::Unknown)
            }
            Self::Verifier(_, verifier) => match verifier.verify(headers).await? {
                caller if caller.names_somebody() => Ok(Arc::new(caller)),
                _ => Err(Denied::Invalid("the credential names no caller".into())),
            },
        }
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
