//! How to call one agent, as the registry and a project's file keep it.

use std::{
    collections::BTreeMap,
    env,
    path::{self, PathBuf},
    str::FromStr,
};

use serde::{Deserialize, Serialize};

use super::settings::{Period, Settings};
use crate::{
    args::{Auth, Connection, SecretVariables},
    connect::filled,
    failure::{Exit, Failure},
};

/// It holds secrets, so it is neither `Debug` nor ever printed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    pub url: String,
    /// Whether the URL is the endpoint itself, without a card.
    pub endpoint: bool,
    pub override_host: Option<String>,
    protocol: Option<String>,
    a2a_version: Option<String>,
    tenant: Option<String>,
    extensions: Vec<String>,
    session_header: Option<String>,

    pub timeout: Option<Period>,
    pub retries: Option<u32>,
    pub card_ttl: Option<Period>,
    resend: bool,
    max_body: Option<u16>,
    max_output: Option<u16>,

    pub verify_tls: Option<bool>,
    pub plaintext: bool,
    cacert: Option<PathBuf>,
    cert: Option<PathBuf>,
    cert_key: Option<PathBuf>,

    pub bearer: Option<String>,
    pub bearer_env: Option<String>,
    pub api_key: Option<String>,
    pub api_key_env: Option<String>,
    api_key_header: Option<String>,
    headers: Vec<String>,
    header_env: BTreeMap<String, String>,
    oauth_client_id: Option<String>,
    oauth_client_secret: Option<String>,
    oauth_client_secret_env: Option<String>,
    oauth_token_url: Option<String>,
    oauth_scopes: Vec<String>,
    oauth_audience: Option<String>,
    oauth_resource: Option<String>,
    oauth_auth_method: Option<String>,
    allow_hosts: Vec<String>,
}

/// The secret in a variable that `owner`'s settings name.
pub fn secret_in(variable: &str, owner: &str) -> Result<String, Failure> {
    check_variable(variable)?;
    env::var(variable.trim()).ok().filter(|secret| !secret.trim().is_empty()).ok_or_else(|| {
        let message = format!("the credential of {owner} is to be in {}, which is not set", variable.trim());
        Failure::new(Exit::Usage, "missing_credential", message, "export that variable")
    })
}

pub fn check_variable(name: &str) -> Result<(), Failure> {
    let name = name.trim();
    if !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') {
        return Ok(());
    }
    // It is not quoted back: it may be the secret itself.
    Err(Failure::usage("a variable's name may hold only letters, digits and _", "give the name, without $"))
}

fn parsed<T: FromStr<Err: std::fmt::Display>>(key: &str, text: &Option<String>) -> Result<Option<T>, Failure> {
    let parsed = filled(text).map(str::parse).transpose();
    parsed.map_err(|why| Failure::usage(why, format_args!("correct the agent's {key}")))
}

impl Auth {
    /// Without the secrets that came from `A2AX_*` variables, which may be meant for another agent.
    pub fn typed_only(mut self) -> Self {
        let secrets = [
            ("bearer", &mut self.bearer),
            ("api_key", &mut self.api_key),
            ("oauth_client_id", &mut self.oauth_client_id),
            ("oauth_client_secret", &mut self.oauth_client_secret),
            ("oauth_token_url", &mut self.oauth_token_url),
        ];
        for (field, value) in secrets {
            if self.from_environment.has(field) {
                *value = None;
            }
        }
        if self.from_environment.has("headers") {
            self.headers.clear();
        }
        self
    }
}

impl Profile {
    pub fn of(given: &Connection, variables: &SecretVariables) -> Result<Self, Failure> {
        let SecretVariables { bearer_env, api_key_env, header_env, oauth_client_secret_env } = variables;
        let header_env = header_env.iter().map(|header| {
            let pair = header.split_once(':').map(|(name, variable)| (name.trim().into(), variable.trim().into()));
            pair.ok_or_else(|| Failure::usage("--header-env has no colon", "write --header-env 'Name: VARIABLE'"))
        });
        let (auth, tls) = (&given.auth, &given.tls);
        let text = |text: &Option<String>| filled(text).map(str::to_owned);
        let file = |path: &Option<PathBuf>| path.as_ref().map(|path| path::absolute(path).unwrap_or(path.clone()));
        let profile = Self {
            url: given.address()?.to_owned(),
            endpoint: given.endpoint.is_some(),
            override_host: text(&given.override_host),
            protocol: given.protocol.map(|binding| binding.to_string()),
            a2a_version: given.a2a_version.map(|version| version.to_string()),
            tenant: text(&given.tenant),
            extensions: given.extensions.clone(),
            session_header: text(&given.session_header),
            timeout: given.timeout.map(Period),
            retries: given.retries,
            card_ttl: None,
            resend: given.resend,
            max_body: given.max_body,
            max_output: given.max_output,
            verify_tls: tls.insecure.then_some(false),
            plaintext: tls.plaintext,
            cacert: file(&tls.cacert),
            cert: file(&tls.cert),
            cert_key: file(&tls.cert_key),
            bearer: text(&auth.bearer).filter(|_| bearer_env.is_none()),
            bearer_env: bearer_env.clone(),
            api_key: text(&auth.api_key).filter(|_| api_key_env.is_none()),
            api_key_env: api_key_env.clone(),
            api_key_header: text(&auth.api_key_header),
            headers: auth.headers.iter().filter(|header| !header.is_empty()).cloned().collect(),
            header_env: header_env.collect::<Result<_, _>>()?,
            oauth_client_id: text(&auth.oauth_client_id),
            oauth_client_secret: text(&auth.oauth_client_secret).filter(|_| oauth_client_secret_env.is_none()),
            oauth_client_secret_env: oauth_client_secret_env.clone(),
            oauth_token_url: text(&auth.oauth_token_url),
            oauth_scopes: auth.oauth_scopes.clone(),
            oauth_audience: text(&auth.oauth_audience),
            oauth_resource: text(&auth.oauth_resource),
            oauth_auth_method: auth.oauth_auth_method.map(|method| method.to_string()),
            allow_hosts: auth.allowed_hosts.clone(),
        };
        profile.variables().try_for_each(|variable| check_variable(variable))?;
        // A variable need not be set yet, but all else must make a client.
        profile.fill_with(Connection::default(), |_| Ok("later".into()))?.builder()?.build()?;
        Ok(profile)
    }

    /// An agent elsewhere that may share this one's authority, and nothing else.
    pub fn stranger(&self, url: String) -> Self {
        Self { url, cacert: self.cacert.clone(), ..Self::default() }
    }

    /// Makes it fit for a file that is committed: no secrets, and paths that start from its folder.
    pub fn in_project(mut self, folder: &path::Path) -> Result<Self, String> {
        let url = a2ax_client::address::parse(&self.url, self.plaintext).map_err(|why| format!("url: {why}"))?;
        let has_user = |url: &url::Url| url.authority().contains('@');
        let issuer = self.oauth_token_url.as_ref().and_then(|url| a2ax_client::address::parse(url, false).ok());
        let literal = [
            ("bearer", "bearer_env", self.bearer.is_some()),
            ("api_key", "api_key_env", self.api_key.is_some()),
            ("headers", "header_env", !self.headers.is_empty()),
            ("oauth_client_secret", "oauth_client_secret_env", self.oauth_client_secret.is_some()),
            ("url", "header_env", has_user(&url)),
            ("oauth_token_url", "oauth_client_secret_env", issuer.as_ref().is_some_and(has_user)),
        ];
        if let Some((key, instead, _)) = literal.into_iter().find(|(.., is_there)| *is_there) {
            return Err(format!("`{key}` would put a secret in the file; name a variable with `{instead}`"));
        }
        self.variables().try_for_each(|variable| check_variable(variable)).map_err(|failure| failure.message)?;
        self.fill_with(Connection::default(), |_| Ok(String::new())).map_err(|failure| failure.message)?;
        for path in [&mut self.cacert, &mut self.cert, &mut self.cert_key].into_iter().flatten() {
            *path = folder.join(&*path);
        }
        Ok(self)
    }

    fn variables(&self) -> impl Iterator<Item = &String> {
        let single = [&self.bearer_env, &self.api_key_env, &self.oauth_client_secret_env];
        single.into_iter().flatten().chain(self.header_env.values())
    }

    /// The kinds of credential that it has, without their values.
    pub fn credentials(&self) -> Vec<String> {
        let kinds = [
            ("bearer", self.bearer.is_some(), self.bearer_env.as_ref()),
            ("api-key", self.api_key.is_some(), self.api_key_env.as_ref()),
            ("header", !self.headers.is_empty(), self.header_env.values().next()),
            ("oauth", self.oauth_client_secret.is_some(), self.oauth_client_secret_env.as_ref()),
            ("certificate", self.cert.is_some(), None),
        ];
        let named = kinds.into_iter().filter_map(|(kind, is_stored, variable)| {
            variable.map(|variable| format!("{kind} (${variable})")).or(is_stored.then(|| kind.to_owned()))
        });
        named.collect()
    }

    pub fn settings(&self) -> Settings {
        Settings { timeout: self.timeout, retries: self.retries, card_ttl: self.card_ttl }
    }

    /// Completes what the user typed. A flag wins; a secret in the environment counts only if the
    /// agent has none of its own.
    pub fn fill(&self, given: Connection, name: &str) -> Result<Connection, Failure> {
        self.fill_with(given, |variable| secret_in(variable, name))
    }

    fn fill_with(
        &self,
        mut given: Connection,
        read: impl Fn(&str) -> Result<String, Failure>,
    ) -> Result<Connection, Failure> {
        let own = self.clone();
        given.endpoint = own.endpoint.then(|| own.url.clone());
        given.url = Some(own.url);
        given.override_host = given.override_host.or(own.override_host);
        given.protocol = given.protocol.or(parsed("protocol", &own.protocol)?);
        given.a2a_version = given.a2a_version.or(parsed("a2a_version", &own.a2a_version)?);
        given.tenant = given.tenant.or(own.tenant);
        given.extensions.extend(own.extensions);
        given.session_header = given.session_header.or(own.session_header);
        given.resend |= own.resend;
        given.max_body = given.max_body.or(own.max_body);
        given.max_output = given.max_output.or(own.max_output);

        let tls = &mut given.tls;
        tls.insecure |= own.verify_tls == Some(false);
        tls.plaintext |= own.plaintext;
        tls.cacert = tls.cacert.take().or(own.cacert);
        if tls.cert.is_none() {
            (tls.cert, tls.cert_key) = (own.cert, own.cert_key);
        }

        if !self.credentials().is_empty() {
            given.auth = given.auth.typed_only();
        }
        let auth = &mut given.auth;
        let secret = |stored: Option<String>, variable: Option<String>| {
            variable.map_or(Ok(stored), |variable| read(&variable).map(Some))
        };
        let name = |header: &str| header.split(':').next().unwrap_or_default().trim().to_ascii_lowercase();
        let mut typed: Vec<_> = auth.headers.iter().map(|header| name(header)).collect();
        typed.extend(filled(&auth.bearer).or(filled(&auth.oauth_client_id)).map(|_| "authorization".to_owned()));
        if !typed.iter().any(|name| name == "authorization") {
            auth.bearer = secret(own.bearer, own.bearer_env)?;
            auth.oauth_client_id = own.oauth_client_id;
            auth.oauth_client_secret = secret(own.oauth_client_secret, own.oauth_client_secret_env)?;
            auth.oauth_token_url = auth.oauth_token_url.take().or(own.oauth_token_url);
            auth.oauth_scopes.extend(own.oauth_scopes);
            auth.oauth_audience = auth.oauth_audience.take().or(own.oauth_audience);
            auth.oauth_resource = auth.oauth_resource.take().or(own.oauth_resource);
            auth.oauth_auth_method = auth.oauth_auth_method.or(parsed("oauth_auth_method", &own.oauth_auth_method)?);
        }
        if filled(&auth.api_key).is_none() {
            auth.api_key = secret(own.api_key, own.api_key_env)?;
        }
        auth.api_key_header = auth.api_key_header.take().or(own.api_key_header);
        auth.headers.extend(own.headers.into_iter().filter(|header| !typed.contains(&name(header))));
        for (header, variable) in own.header_env.iter().filter(|(header, _)| !typed.contains(&name(header))) {
            auth.headers.push(format!("{header}: {}", read(variable)?));
        }
        auth.allowed_hosts.extend(own.allow_hosts);
        Ok(self.settings().fill(given))
    }
}
