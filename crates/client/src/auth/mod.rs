//! Credentials, and the rule that they go only to the host that they were given for.

mod authenticator;
mod authorizer;
#[cfg(feature = "aws")]
pub mod aws;
mod grant;
mod issuer;
#[cfg(feature = "login")]
pub mod login;
mod oauth;
mod token_cache;
mod token_reply;
mod token_source;

use std::sync::Arc;

pub(crate) use authenticator::{Attached, Authenticator};
pub use authorizer::{Authorizer, Unauthorized};
use futures_util::FutureExt;
pub use oauth::{ClientAuthMethod, ClientCredentials};
use secrecy::SecretString;
use token_source::TokenSource;

use crate::net::BoxError;

/// What one agent's requests carry to prove who is calling. `Debug` shows none of it.
///
/// Credentials go only to the host in the client's address, and to those of [`allow_host`](Self::allow_host).
///
/// # Examples
///
/// ```
/// use a2ax_client::{Client, ClientCredentials, Credentials};
///
/// let key = Credentials::new().api_key("secret-key");
/// assert!(!format!("{key:?}").contains("secret-key"));
/// let with_key = Client::builder("https://agent.example.com").credentials(key).build()?;
///
/// let issuer = ClientCredentials::new("my-app", "secret").token_url("https://login.example.com/token");
/// let oauth = Credentials::new().oauth2(issuer);
/// let with_oauth = Client::builder("https://agent.example.com").credentials(oauth).build()?;
/// # Ok::<(), a2ax_client::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Credentials {
    bearer: Option<SecretString>,
    authorizer: Option<Arc<dyn Authorizer>>,
    api_key: Option<SecretString>,
    api_key_header: Option<String>,
    headers: Vec<(String, SecretString)>,
    oauth: Option<ClientCredentials>,
    allowed_hosts: Vec<String>,
}

impl Credentials {
    /// No credentials yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sends `Authorization: Bearer token`.
    pub fn bearer(self, token: impl Into<String>) -> Self {
        Self { bearer: Some(secret(token)), ..self }
    }

    /// Asks `function` for a bearer token before each request, as for a user's own token that expires.
    pub fn bearer_from<F>(self, function: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, BoxError>> + Send + 'static,
    {
        self.authorizer(Arc::new(TokenSource(Box::new(move || function().boxed()))))
    }

    /// Has `authorizer` work out each request's `Authorization` header, such as a signature for AWS.
    pub fn authorizer(self, authorizer: Arc<dyn Authorizer>) -> Self {
        Self { authorizer: Some(authorizer), ..self }
    }

    /// Sends a key where the card says it goes, or else in `X-API-Key`.
    pub fn api_key(self, key: impl Into<String>) -> Self {
        Self { api_key: Some(secret(key)), ..self }
    }

    /// Sends the API key in this header, whatever the card says.
    pub fn api_key_header(self, name: impl Into<String>) -> Self {
        Self { api_key_header: Some(name.into()), ..self }
    }

    /// Sends a header, which is treated as a secret.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), secret(value)));
        self
    }

    /// Sends a bearer token from an OAuth2 issuer, renewed as needed.
    pub fn oauth2(self, client: ClientCredentials) -> Self {
        Self { oauth: Some(client), ..self }
    }

    /// Lets the credentials also go to this host, if the card or a redirect points there.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.allowed_hosts.push(host.into());
        self
    }
}

/// A secret read from a file or pasted often brings a byte-order mark or a line ending along.
fn secret(text: impl Into<String>) -> SecretString {
    text.into().trim_start_matches('\u{feff}').trim().into()
}
