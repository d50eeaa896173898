//! The keys that files have for credentials.
//!
//! Several credentials have two spellings, such as `bearer = { env = "X" }` and `bearer_env = "X"`. Every file
//! takes both. The registry is written with the flat ones, which are those that version 0.1.0 reads.

use std::collections::BTreeMap;

use a2ax_client::ClientAuthMethod;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

use super::{AwsConfig, CredentialsConfig, Header, OAuthConfig, SecretSlot, as_text};
use crate::{Secret, secret::HOW_TO_WRITE_A_SECRET};

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct CredentialKeys {
    /// A bearer token.
    bearer: Option<Secret>,
    /// The same as `bearer = { env = "NAME" }`.
    bearer_env: Option<String>,
    /// An API key. It goes where the card says, or else in `X-API-Key`.
    api_key: Option<Secret>,
    /// The same as `api_key = { env = "NAME" }`.
    api_key_env: Option<String>,
    /// The header for the API key, in place of the one that the card names.
    api_key_header: Option<String>,
    /// More headers for every request, each with its value as a secret.
    #[schemars(with = "BTreeMap<String, Secret>", extend("default" = null))]
    headers: Headers,
    /// More headers, each with the name of the variable that holds its value.
    header_env: BTreeMap<String, String>,
    /// An OAuth2 client, which gets its tokens with the client-credentials grant.
    #[serde(skip_serializing)]
    oauth: Option<OAuthConfig>,
    /// The same as `oauth.client_id`.
    oauth_client_id: Option<String>,
    /// The same as `oauth.client_secret`.
    oauth_client_secret: Option<Secret>,
    /// The same as `oauth.client_secret = { env = "NAME" }`.
    oauth_client_secret_env: Option<String>,
    /// The same as `oauth.token_url`.
    oauth_token_url: Option<String>,
    /// The same as `oauth.scopes`.
    oauth_scopes: Vec<String>,
    /// The same as `oauth.audience`.
    #[serde(skip_serializing_if = "Option::is_none")]
    oauth_audience: Option<String>,
    /// The same as `oauth.resource`.
    #[serde(skip_serializing_if = "Option::is_none")]
    oauth_resource: Option<String>,
    /// The same as `oauth.auth_method`.
    #[serde(with = "as_text", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("enum" = ["basic", "post", "client_secret_basic", "client_secret_post"]))]
    oauth_auth_method: Option<ClientAuthMethod>,
    /// Signs requests for AWS (SigV4), as Bedrock AgentCore's IAM authorization wants.
    #[serde(skip_serializing_if = "AwsConfig::is_unset")]
    aws: AwsConfig,
    /// Other hosts that may get these credentials if the agent points there.
    allow_hosts: Vec<String>,
}

/// A table of names and secrets or, as the registry stores literal values, a list of `Name: value` lines.
#[derive(Default)]
struct Headers(Vec<Header>);

/// One credential is given in both of its spellings.
#[derive(Debug, thiserror::Error)]
#[error("give only one of `{0}` and `{1}`")]
pub struct GivenTwice(&'static str, &'static str);

impl SecretSlot {
    /// The credential's key, and the key that takes a variable's name in its place.
    pub fn keys(&self) -> (&'static str, &'static str) {
        match self {
            Self::Bearer => ("bearer", "bearer_env"),
            Self::ApiKey => ("api_key", "api_key_env"),
            Self::OAuthClientSecret => ("oauth_client_secret", "oauth_client_secret_env"),
            Self::Header(_) => ("headers", "header_env"),
        }
    }

    fn join(&self, secret: Option<Secret>, variable: Option<String>) -> Result<Option<Secret>, GivenTwice> {
        let (key, variable_key) = self.keys();
        match (secret, variable) {
            (Some(_), Some(_)) => Err(GivenTwice(key, variable_key)),
            (secret, variable) => Ok(secret.or(variable.map(Secret::Env))),
        }
    }
}

impl TryFrom<CredentialKeys> for CredentialsConfig {
    type Error = GivenTwice;

    fn try_from(keys: CredentialKeys) -> Result<Self, GivenTwice> {
        let flat_oauth = OAuthConfig {
            client_id: keys.oauth_client_id,
            client_secret: SecretSlot::OAuthClientSecret
                .join(keys.oauth_client_secret, keys.oauth_client_secret_env)?,
            token_url: keys.oauth_token_url,
            scopes: keys.oauth_scopes,
            audience: keys.oauth_audience,
            resource: keys.oauth_resource,
            auth_method: keys.oauth_auth_method,
        };
        if keys.oauth.is_some() && flat_oauth != OAuthConfig::default() {
            return Err(GivenTwice("oauth", "oauth_…"));
        }
        let mut headers = keys.headers.0;
        for (name, variable) in keys.header_env {
            headers.push(Header::new(name, Secret::Env(variable)));
        }
        Ok(Self {
            bearer: SecretSlot::Bearer.join(keys.bearer, keys.bearer_env)?,
            api_key: SecretSlot::ApiKey.join(keys.api_key, keys.api_key_env)?,
            api_key_header: keys.api_key_header,
            headers,
            oauth: keys.oauth.unwrap_or(flat_oauth),
            aws: keys.aws,
            allow_hosts: keys.allow_hosts,
        })
    }
}

impl From<CredentialsConfig> for CredentialKeys {
    fn from(credentials: CredentialsConfig) -> Self {
        let CredentialsConfig { bearer, api_key, api_key_header, headers: all_headers, oauth, aws, allow_hosts } =
            credentials;
        let (bearer, bearer_env) = split(bearer);
        let (api_key, api_key_env) = split(api_key);
        let (oauth_client_secret, oauth_client_secret_env) = split(oauth.client_secret);
        let mut headers = Headers::default();
        let mut header_env = BTreeMap::new();
        for header in all_headers {
            if let Secret::Env(variable) = header.value {
                header_env.insert(header.name, variable);
            } else {
                headers.0.push(header);
            }
        }
        Self {
            bearer,
            bearer_env,
            api_key,
            api_key_env,
            api_key_header,
            headers,
            header_env,
            oauth: None,
            oauth_client_id: oauth.client_id,
            oauth_client_secret,
            oauth_client_secret_env,
            oauth_token_url: oauth.token_url,
            oauth_scopes: oauth.scopes,
            oauth_audience: oauth.audience,
            oauth_resource: oauth.resource,
            oauth_auth_method: oauth.auth_method,
            aws,
            allow_hosts,
        }
    }
}

/// The values of a credential's own key and of its `_env` key.
fn split(secret: Option<Secret>) -> (Option<Secret>, Option<String>) {
    match secret {
        Some(Secret::Env(variable)) => (None, Some(variable)),
        other => (other, None),
    }
}

impl Serialize for Headers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let as_line = |header: &Header| match &header.value {
            Secret::Literal(value) => Some(format!("{}:{value}", header.name)),
            Secret::Env(_) | Secret::File(_) => None,
        };
        match self.0.iter().map(as_line).collect::<Option<Vec<_>>>() {
            Some(lines) => lines.serialize(serializer),
            None => serializer.collect_map(self.0.iter().map(|header| (&header.name, &header.value))),
        }
    }
}

impl<'de> Deserialize<'de> for Headers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let wrong_form = || de::Error::custom("expected a table of header names and secrets");
        let mut headers = Vec::new();
        match Value::deserialize(deserializer)? {
            Value::Array(lines) => {
                for line in lines {
                    headers.push(line.as_str().ok_or_else(wrong_form)?.parse().map_err(de::Error::custom)?);
                }
            }
            Value::Object(table) => {
                for (name, value) in table {
                    let secret = Secret::from_value(value).ok_or_else(|| de::Error::custom(HOW_TO_WRITE_A_SECRET))?;
                    headers.push(Header::new(name, secret));
                }
            }
            _ => return Err(wrong_form()),
        }
        Ok(Self(headers))
    }
}
