//! The settings of the OAuth2 client-credentials grant.

use std::{fmt, str::FromStr};

use secrecy::SecretString;

use crate::Error;

/// A program's identity at an OAuth2 issuer.
#[derive(Clone, Debug)]
pub struct ClientCredentials {
    pub(super) id: String,
    pub(super) secret: SecretString,
    pub(super) token_url: Option<String>,
    pub(super) scopes: Vec<String>,
    pub(super) audience: Option<String>,
    pub(super) resource: Option<String>,
    pub(super) auth_method: Option<ClientAuthMethod>,
}

/// How the client's secret travels to the issuer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClientAuthMethod {
    /// In Basic authentication: `client_secret_basic`.
    Basic,
    /// In the request's body: `client_secret_post`.
    Post,
}

impl ClientCredentials {
    /// Without [`token_url`](Self::token_url), the issuer is the one in the agent's card.
    pub fn new(id: impl Into<String>, secret: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            secret: super::secret(secret),
            token_url: None,
            scopes: Vec::new(),
            audience: None,
            resource: None,
            auth_method: None,
        }
    }

    /// Where tokens are issued.
    pub fn token_url(self, url: impl Into<String>) -> Self {
        Self { token_url: Some(url.into()), ..self }
    }

    /// Asks for a scope. Without any, it asks for those that the card requires.
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.scopes.push(scope.into());
        self
    }

    /// Names the API that the token is for in `audience`, as Auth0 requires.
    pub fn audience(self, audience: impl Into<String>) -> Self {
        Self { audience: Some(audience.into()), ..self }
    }

    /// Names the API that the token is for in `resource`, as RFC 8707 has it.
    pub fn resource(self, resource: impl Into<String>) -> Self {
        Self { resource: Some(resource.into()), ..self }
    }

    /// Sends the secret only this way. Otherwise the other way is tried when the issuer refuses one.
    pub fn auth_method(self, method: ClientAuthMethod) -> Self {
        Self { auth_method: Some(method), ..self }
    }
}

impl FromStr for ClientAuthMethod {
    type Err = Error;

    /// Takes `basic` and `post`, with or without `client_secret_` before them.
    fn from_str(text: &str) -> Result<Self, Error> {
        match text.trim().to_ascii_lowercase().as_str() {
            "basic" | "client_secret_basic" => Ok(Self::Basic),
            "post" | "client_secret_post" => Ok(Self::Post),
            _ => Err(Error::Setting("the OAuth2 auth method must be basic or post".into())),
        }
    }
}

impl fmt::Display for ClientAuthMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Basic => "basic",
            Self::Post => "post",
        })
    }
}
