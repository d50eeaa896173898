//! Signs a person in at an agent's OAuth2 issuer, with a browser or with a code for another device.
//!
//! [`Login::run`] gives a [`Grant`], which it is up to the caller to keep. `a2ax_config::grants` keeps grants in
//! private files, and renews them for any number of processes.
//!
//! # Examples
//!
//! ```no_run
//! use a2ax_client::{Client, Credentials, login::Login};
//!
//! # async fn example() -> Result<(), a2ax_client::Error> {
//! let agent = Client::builder("https://agent.example.com");
//! let grant = Login::default().run(&agent.clone().build()?, |prompt| eprintln!("Open {}", prompt.url)).await?;
//! let client = agent.credentials(Credentials::new().bearer(grant.access_token())).build()?;
//! # Ok(())
//! # }
//! ```

mod code_flow;
mod device_flow;
mod endpoints;
mod grant;
mod registration;
mod requests;
mod resource;

use endpoints::Endpoints;
pub use grant::Grant;
use registration::Registration;
use requests::IssuerHttp;
use resource::Protected;
pub use resource::addresses_of;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Client, Error, address, net::Http};

/// How to sign in. Whatever is left out comes from the agent's card, its 401 and its issuer's metadata.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Login {
    /// A client that is registered at the issuer. Without it, one is registered dynamically.
    pub client_id: Option<String>,
    /// That client's secret, if it has one.
    pub client_secret: Option<String>,
    /// The issuer's URL, or that of its metadata.
    pub issuer: Option<String>,
    /// The scopes to ask for, in place of those that the agent names.
    pub scopes: Vec<String>,
    /// What the token is for (RFC 8707). It is the agent by default, and an empty one is not sent.
    pub resource: Option<String>,
    /// The audience to ask for, as Auth0 requires.
    pub audience: Option<String>,
    /// Whether to show a code for another device, although a browser's redirect would work too.
    pub device: bool,
    /// Where on this machine the browser comes back to. The default is `http://127.0.0.1:ANY/callback`.
    pub redirect_uri: Option<String>,
}

/// What to show the person, who is then waited for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prompt {
    /// The page to open.
    pub url: Url,
    /// The code to enter or to confirm there, in the device flow.
    pub user_code: Option<String>,
    /// The scopes that the agent's token will have.
    pub scopes: Vec<String>,
    /// What the token will be for.
    pub resource: Option<String>,
}

/// Why a person is not signed in.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoginError {
    /// Neither the card nor a 401 says where a person signs in.
    #[error("the agent names no issuer at which a person can sign in")]
    NoIssuer,
    /// The issuer's metadata is missing or wrong.
    #[error("{0}")]
    Metadata(String),
    /// The agent asks for a token that is meant for something else, which it could then use there.
    #[error("the agent at {agent} asks for a token for {resource:?}, which is not its address")]
    OtherResource {
        /// The agent's address.
        agent: String,
        /// What it asks for.
        resource: String,
    },
    /// The agent names an issuer that may not be told a secret.
    #[error("{0}")]
    Untrusted(String),
    /// The issuer has no device flow.
    #[error("the issuer has no device flow")]
    NoDeviceFlow,
    /// No client is given, and none could be registered.
    #[error("the issuer registers no new client: {0}")]
    NoClient(String),
    /// The issuer or the person said no.
    #[error("the issuer answered: {text}")]
    Refused {
        /// OAuth's code, such as `access_denied`. It is empty if the issuer gave none.
        code: String,
        /// The code and the issuer's explanation.
        text: String,
    },
    /// The browser came back from another issuer than it was sent to (RFC 9207).
    #[error("the browser's answer is not from {0}, so its code was not used")]
    WrongIssuer(String),
    /// Nobody signed in while there was time.
    #[error("nobody signed in before the request expired")]
    Expired,
    /// A grant cannot be renewed any more.
    #[error("the sign-in to {agent} has ended: {why}")]
    Ended {
        /// The address that was signed in to.
        agent: String,
        /// Why.
        why: String,
    },
    /// The agent points to a host that was not allowed when the person signed in.
    #[error("the sign-in to {agent} is not for {origin}")]
    OtherHost {
        /// The address that was signed in to.
        agent: String,
        /// Where the token was to go.
        origin: String,
    },
    /// A grant cannot be read or saved.
    #[error("{0}")]
    Storage(String),
}

/// One attempt, once the issuer and the client are known.
struct Attempt<'a> {
    endpoints: &'a Endpoints,
    registration: &'a Registration,
    scopes: Vec<String>,
    resource: Option<String>,
    audience: Option<&'a str>,
    http: &'a dyn Http,
    show: &'a (dyn Fn(&Prompt) + Sync),
}

impl Login {
    /// Finds the agent's issuer, calls `show` once, and waits for the person. `client` should have no
    /// `Authorization` of its own, since the agent's 401 may be what names the issuer.
    ///
    /// # Errors
    ///
    /// [`Error::Login`] says which step was refused, and [`Error::Token`] that the issuer did not answer.
    pub async fn run(&self, client: &Client, show: impl Fn(&Prompt) + Sync) -> Result<Grant, Error> {
        if self.client_secret.is_some() && self.client_id.is_none() {
            return Err(Error::Setting("a client's secret needs the client's id".into()));
        }
        let http = &*client.transport.http.inner;
        let protected = Protected::discover(client, self).await?;
        let endpoints = Endpoints::discover(&protected, self, http).await?;
        if self.client_secret.is_some() && self.issuer.is_none() {
            check_secret_may_go(client, &endpoints)?;
        }
        let is_by_device = self.device || endpoints.authorization.is_none();
        let start = endpoints.start(is_by_device)?;
        let callback = if is_by_device { None } else { Some(code_flow::Callback::listen(self).await?) };
        let redirect_uri = callback.as_ref().map(|callback| callback.uri.as_str());
        let registration = Registration::of(self, &endpoints, redirect_uri, http).await?;
        let attempt = Attempt {
            endpoints: &endpoints,
            registration: &registration,
            scopes: endpoints.scopes(if self.scopes.is_empty() { &protected.scopes } else { &self.scopes }),
            resource: protected.resource,
            audience: self.audience.as_deref(),
            http,
            show: &show,
        };
        let reply = match callback {
            Some(callback) => code_flow::run(&attempt, start, callback).await?,
            None => device_flow::run(&attempt, start).await?,
        };
        let hosts = client.transport.http.auth.allowed_hosts.clone();
        Ok(Grant::new(protected.address, hosts, &attempt, &reply))
    }
}

/// Any agent can name any issuer, so a secret goes only to one that the user has named or allowed.
fn check_secret_may_go(client: &Client, endpoints: &Endpoints) -> Result<(), LoginError> {
    let agent_host = client.transport.address.host_str().unwrap_or_default();
    let hosts = || client.transport.http.auth.allowed_hosts.iter().map(String::as_str).chain([agent_host]);
    let Endpoints { token, refresh, device, revocation, .. } = endpoints;
    let all = [Some(token), refresh.as_ref(), device.as_ref(), revocation.as_ref()];
    match all.into_iter().flatten().find(|url| !hosts().any(|host| address::is_on_host(url, host))) {
        Some(url) => Err(LoginError::Untrusted(format!(
            "only the agent names the issuer at {}, so the client's secret is not sent there",
            url.origin().ascii_serialization()
        ))),
        None => Ok(()),
    }
}

impl Attempt<'_> {
    fn issuer_http(&self) -> IssuerHttp<'_> {
        IssuerHttp { http: self.http, registration: self.registration }
    }

    fn oauth_scopes(&self) -> impl Iterator<Item = oauth2::Scope> {
        self.scopes.iter().cloned().map(oauth2::Scope::new)
    }

    /// What says which API the token is for.
    fn target(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let resource = self.resource.as_deref().map(|resource| ("resource", resource));
        resource.into_iter().chain(self.audience.map(|audience| ("audience", audience)))
    }

    fn prompt(&self, url: Url, user_code: Option<String>) {
        (self.show)(&Prompt { url, user_code, scopes: self.scopes.clone(), resource: self.resource.clone() });
    }
}
