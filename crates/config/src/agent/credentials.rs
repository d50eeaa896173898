//! An agent's credentials, and which of two sources' credentials are used.

use std::str::FromStr;

use a2ax_client::ClientAuthMethod;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AwsConfig, CredentialKeys, as_text};
use crate::{Error, Secret};

const AUTHORIZATION: &str = "authorization";

/// What proves to an agent who is calling.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "CredentialKeys", into = "CredentialKeys")]
#[non_exhaustive]
pub struct CredentialsConfig {
    /// A bearer token.
    pub bearer: Option<Secret>,
    /// An API key.
    pub api_key: Option<Secret>,
    /// The API key's header, in place of the one that the card names.
    pub api_key_header: Option<String>,
    /// More headers. A name may come more than once.
    pub headers: Vec<Header>,
    /// An OAuth2 client, which gets its tokens with the client-credentials grant.
    pub oauth: OAuthConfig,
    /// Signs requests for AWS.
    pub aws: AwsConfig,
    /// Other hosts that may get the credentials if the agent points there.
    pub allow_hosts: Vec<String>,
}

/// A header for every request. Any value may be a credential, so each is a [`Secret`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    /// Its name.
    pub name: String,
    /// Its value.
    pub value: Secret,
}

/// An OAuth2 client. It is used once it has an id and a secret.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct OAuthConfig {
    /// The client's id.
    pub client_id: Option<String>,
    /// The client's secret.
    pub client_secret: Option<Secret>,
    /// Where tokens are issued. Without it, the card says.
    pub token_url: Option<String>,
    /// The scopes to ask for. Without any, those that the card requires are asked for.
    pub scopes: Vec<String>,
    /// The audience to ask for, as Auth0 requires.
    pub audience: Option<String>,
    /// The resource to ask for (RFC 8707).
    pub resource: Option<String>,
    /// The only way to send the secret: in Basic authentication, or posted in the body. Without it, both are tried.
    #[serde(deserialize_with = "as_text::deserialize")]
    #[schemars(with = "Option<String>", extend("enum" = ["basic", "post", "client_secret_basic", "client_secret_post"]))]
    pub auth_method: Option<ClientAuthMethod>,
}

/// Which credential a secret is.
pub(crate) enum SecretSlot {
    Bearer,
    ApiKey,
    OAuthClientSecret,
    Header(String),
}

impl Header {
    /// A header with this name and value.
    pub fn new(name: impl Into<String>, value: Secret) -> Self {
        Self { name: name.into(), value }
    }

    fn is_named(&self, name: &str) -> bool {
        self.name.trim().eq_ignore_ascii_case(name.trim())
    }
}

impl FromStr for Header {
    type Err = Error;

    /// Reads `Name: value`.
    fn from_str(line: &str) -> Result<Self, Error> {
        let (name, value) = line.split_once(':').ok_or(Error::HeaderWithoutColon)?;
        Ok(Self::new(name, Secret::Literal(value.to_owned())))
    }
}

impl CredentialsConfig {
    /// Fills in what this leaves open from `fallback`.
    ///
    /// A bearer token, an OAuth2 client, a signature for AWS and an `Authorization` header all fill the same header.
    /// So if this has any of them, none of `fallback`'s is used. Any other header hides the one of its name in
    /// `fallback`.
    #[must_use]
    pub fn merge(mut self, fallback: Self) -> Self {
        let has_authorization = self.has_authorization();
        if !has_authorization {
            self.bearer = fallback.bearer;
            // The secret goes with the id, so that one client's secret is never sent to another's issuer.
            self.oauth.client_secret = None;
            self.oauth = self.oauth.or(fallback.oauth);
            self.aws = self.aws.or(fallback.aws);
        }
        let mut headers = fallback.headers;
        headers.retain(|header| !self.has_header(&header.name));
        if has_authorization {
            headers.retain(|header| !header.is_named(AUTHORIZATION));
        }
        self.or(Self { bearer: None, oauth: OAuthConfig::default(), aws: AwsConfig::default(), headers, ..fallback })
    }

    /// Takes each setting from this if it has it, and otherwise from `other`. Lists add up.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            bearer: self.bearer.or(other.bearer),
            api_key: self.api_key.or(other.api_key),
            api_key_header: self.api_key_header.or(other.api_key_header),
            headers: [self.headers, other.headers].concat(),
            oauth: self.oauth.or(other.oauth),
            aws: self.aws.or(other.aws),
            allow_hosts: [self.allow_hosts, other.allow_hosts].concat(),
        }
    }

    /// Whether it fills the `Authorization` header in any way.
    pub(crate) fn has_authorization(&self) -> bool {
        let is_worked_out = self.oauth.client_id.is_some() || self.aws.region.is_some();
        self.bearer.is_some() || is_worked_out || self.has_header(AUTHORIZATION)
    }

    /// Takes out all that would fill the `Authorization` header.
    pub fn remove_authorization(&mut self) {
        self.bearer = None;
        self.oauth = OAuthConfig::default();
        self.aws = AwsConfig::default();
        self.headers.retain(|header| !header.is_named(AUTHORIZATION));
    }

    fn has_header(&self, name: &str) -> bool {
        self.headers.iter().any(|header| header.is_named(name))
    }

    pub(crate) fn secrets_mut(&mut self) -> Vec<(SecretSlot, &mut Secret)> {
        let mut secrets = Vec::new();
        secrets.extend(self.bearer.as_mut().map(|secret| (SecretSlot::Bearer, secret)));
        secrets.extend(self.api_key.as_mut().map(|secret| (SecretSlot::ApiKey, secret)));
        secrets.extend(self.oauth.client_secret.as_mut().map(|secret| (SecretSlot::OAuthClientSecret, secret)));
        for header in &mut self.headers {
            secrets.push((SecretSlot::Header(header.name.clone()), &mut header.value));
        }
        secrets
    }

    pub(super) fn kinds(&self) -> Vec<String> {
        let from_variable = self.headers.iter().find(|header| matches!(header.value, Secret::Env(_)));
        let header = from_variable.or(self.headers.first()).map(|header| &header.value);
        let secrets = [
            ("bearer", self.bearer.as_ref()),
            ("api-key", self.api_key.as_ref()),
            ("header", header),
            ("oauth", self.oauth.client_secret.as_ref()),
        ];
        let describe = |(kind, secret): (&str, Option<&Secret>)| match secret? {
            Secret::Env(variable) => Some(format!("{kind} (${variable})")),
            Secret::Literal(_) | Secret::File(_) => Some(kind.to_owned()),
        };
        let signature = self.aws.region.as_ref().map(|_| "aws".to_owned());
        secrets.into_iter().filter_map(describe).chain(signature).collect()
    }
}

impl OAuthConfig {
    fn or(self, other: Self) -> Self {
        Self {
            client_id: self.client_id.or(other.client_id),
            client_secret: self.client_secret.or(other.client_secret),
            token_url: self.token_url.or(other.token_url),
            scopes: [self.scopes, other.scopes].concat(),
            audience: self.audience.or(other.audience),
            resource: self.resource.or(other.resource),
            auth_method: self.auth_method.or(other.auth_method),
        }
    }
}
