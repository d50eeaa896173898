//! Single sign-on for the dashboard: OAuth's authorization code flow with PKCE, at the hub's issuer.
//!
//! The hub makes the requests to the issuer, so the page calls no other origin and a client's secret stays here. But
//! the hub remembers nothing: the page holds the state, the verifier and the tokens, so any replica can take any step.

mod routes;
mod token_endpoint;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use a2ax_proto::{ErrorKind, Fields, ProtocolError};
use a2ax_server::{
    ConfigError, Jwt,
    host::{IssuerClient, IssuerError},
};
use oauth2::{
    AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl,
    RefreshToken, Scope, basic::BasicClient, url::Url,
};
use parking_lot::Mutex;
pub(crate) use routes::routes;
use serde::Serialize;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::Instant,
};

use self::token_endpoint::{TokenEndpoint, Tokens};

const CONFIGURATION_FRESH_FOR: Duration = Duration::from_secs(300);
/// Anybody can take these steps, so this bounds what they can have the hub ask of the issuer.
const MAX_STEPS_AT_ONCE: usize = 32;
const OFFLINE_ACCESS: &str = "offline_access";
const RESOURCE: &str = "resource";

/// The dashboard's client at an issuer. Its redirect URI there is the dashboard's address, with the last slash.
#[derive(Clone)]
#[must_use]
pub struct SingleSignOn {
    jwt: Jwt,
    issuer: IssuerClient,
    client_id: ClientId,
    client_secret: Option<ClientSecret>,
    scopes: Option<Vec<String>>,
    parameters: Option<BTreeMap<String, String>>,
    configuration: Arc<Mutex<Option<Fetched>>>,
    steps: Arc<Semaphore>,
}

/// The issuer's configuration as it was last read.
struct Fetched {
    at: Instant,
    configuration: Arc<Fields>,
}

/// Where a page sends its user, and what it must keep until they are back.
#[derive(Serialize)]
struct Started {
    url: String,
    state: String,
    verifier: String,
}

impl SingleSignOn {
    /// The parameters that the flow sets by itself.
    pub const OWN_PARAMETERS: [&str; 8] = [
        "client_id",
        "code_challenge",
        "code_challenge_method",
        "redirect_uri",
        "response_mode",
        "response_type",
        "scope",
        "state",
    ];

    /// A public client at `jwt`'s issuer. The hub's [`Access`](crate::Access) must accept those JWTs.
    ///
    /// # Errors
    ///
    /// If the issuer would not be called over HTTPS.
    pub fn new(jwt: Jwt, client_id: impl Into<String>) -> Result<Self, ConfigError> {
        Ok(Self {
            issuer: jwt.issuer_client()?,
            jwt,
            client_id: ClientId::new(client_id.into()),
            client_secret: None,
            scopes: None,
            parameters: None,
            configuration: Arc::default(),
            steps: Arc::new(Semaphore::new(MAX_STEPS_AT_ONCE)),
        })
    }

    /// Makes it a confidential client. No page sees the secret.
    pub fn client_secret(self, secret: impl Into<String>) -> Self {
        Self { client_secret: Some(ClientSecret::new(secret.into())), ..self }
    }

    /// The scopes to ask for. By default they are `openid`, the [`Jwt`]'s, and `offline_access` if the issuer lists it.
    pub fn scopes(self, scopes: Vec<String>) -> Self {
        Self { scopes: Some(scopes), ..self }
    }

    /// The further parameters of the authorization request, which cannot be among [`Self::OWN_PARAMETERS`]. By default
    /// `resource` is the first audience, if that is a web address or a URN, and `offline_access` brings `prompt=consent`.
    pub fn parameters(self, mut parameters: BTreeMap<String, String>) -> Self {
        parameters.retain(|name, _| !Self::OWN_PARAMETERS.contains(&name.as_str()));
        Self { parameters: Some(parameters), ..self }
    }

    async fn start(&self, redirect: Url) -> Result<Started, ProtocolError> {
        let configuration = self.configuration().await?;
        let endpoint = IssuerClient::endpoint(&configuration, "authorization_endpoint").map_err(unavailable)?;
        let client = BasicClient::new(self.client_id.clone())
            .set_auth_uri(AuthUrl::from_url(endpoint))
            .set_redirect_uri(RedirectUrl::from_url(redirect));
        let scopes = self.scopes_at(&configuration);
        let parameters = self.parameters_with(&scopes);
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let mut request = client.authorize_url(CsrfToken::new_random).set_pkce_challenge(challenge);
        request = request.add_scopes(scopes.into_iter().map(Scope::new));
        for (name, value) in parameters {
            request = request.add_extra_param(name, value);
        }
        let (url, state) = request.url();
        Ok(Started { url: url.into(), state: state.into_secret(), verifier: verifier.into_secret() })
    }

    /// `named_issuer` is the `iss` that came back with the code.
    async fn redeem(
        &self,
        code: AuthorizationCode,
        verifier: PkceCodeVerifier,
        named_issuer: Option<&str>,
        redirect: Url,
    ) -> Result<Tokens, ProtocolError> {
        let configuration = self.configuration().await?;
        // RFC 9207, against mix-up attacks.
        let is_always_named = configuration.parse("authorization_response_iss_parameter_supported") == Some(true);
        if named_issuer.map_or(is_always_named, |named| named != self.jwt.issuer()) {
            return Err(ProtocolError::new(ErrorKind::Unauthenticated, "the code is not from this hub's issuer"));
        }
        TokenEndpoint::new(self, &configuration).redeem(code, verifier, redirect).await
    }

    async fn renew(&self, token: &RefreshToken) -> Result<Tokens, ProtocolError> {
        let configuration = self.configuration().await?;
        TokenEndpoint::new(self, &configuration).renew(token).await
    }

    async fn revoke(&self, token: &RefreshToken) -> Result<(), ProtocolError> {
        let configuration = self.configuration().await?;
        TokenEndpoint::new(self, &configuration).revoke(token).await
    }

    fn begin_step(&self) -> Result<SemaphorePermit<'_>, ProtocolError> {
        let busy = |_| ProtocolError::new(ErrorKind::RateLimited, "too many are signing in at once; try again shortly");
        self.steps.try_acquire().map_err(busy)
    }

    async fn configuration(&self) -> Result<Arc<Fields>, ProtocolError> {
        if let Some(known) = &*self.configuration.lock()
            && known.at.elapsed() < CONFIGURATION_FRESH_FOR
        {
            return Ok(known.configuration.clone());
        }
        let fetched = Arc::new(self.issuer.configuration().await.map_err(unavailable)?);
        *self.configuration.lock() = Some(Fetched { at: Instant::now(), configuration: fetched.clone() });
        Ok(fetched)
    }

    fn scopes_at(&self, configuration: &Fields) -> Vec<String> {
        if let Some(scopes) = &self.scopes {
            return scopes.clone();
        }
        let mut scopes = vec!["openid".to_owned()];
        // Cognito refuses a scope that it does not list, and gives a refresh token without this one.
        let listed: Vec<String> = configuration.parse("scopes_supported").unwrap_or_default();
        let offline = listed.iter().filter(|scope| *scope == OFFLINE_ACCESS);
        for scope in self.jwt.scopes().iter().chain(offline) {
            if !scopes.contains(scope) {
                scopes.push(scope.clone());
            }
        }
        scopes
    }

    fn parameters_with(&self, scopes: &[String]) -> BTreeMap<String, String> {
        if let Some(parameters) = &self.parameters {
            return parameters.clone();
        }
        let mut parameters = BTreeMap::new();
        if let Some(resource) = self.resource() {
            parameters.insert(RESOURCE.to_owned(), resource.to_owned());
        }
        // OpenID Connect has an issuer ignore that scope otherwise.
        if scopes.iter().any(|scope| scope == OFFLINE_ACCESS) {
            parameters.insert("prompt".to_owned(), "consent".to_owned());
        }
        parameters
    }

    /// The resource indicator of RFC 8707, which goes to the token endpoint too.
    fn resource(&self) -> Option<&str> {
        if let Some(parameters) = &self.parameters {
            return parameters.get(RESOURCE).map(String::as_str);
        }
        let audience = self.jwt.audiences().first()?;
        let scheme = audience.split_once(':')?.0;
        matches!(scheme, "http" | "https" | "urn").then_some(audience.as_str())
    }
}

/// Only the log learns the cause, since whoever signs in may be anybody.
fn unavailable(error: IssuerError) -> ProtocolError {
    tracing::warn!(cause = error.with_causes(), "cannot use the issuer for a sign-in");
    ProtocolError::new(ErrorKind::Unavailable, "the hub cannot reach its issuer; try again shortly")
}
