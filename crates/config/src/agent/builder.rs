//! Turns an agent's settings into a client. This is where secrets and certificates are read.

use std::{fs, path::Path, sync::Arc};

use a2ax_client::{
    Authorizer, Client, ClientBuilder, ClientCredentials, Credentials, Limits, Retry, address, net::Tls,
    watch::WatchOptions,
};
use a2ax_proto::Binding;
use url::Url;

use super::{AgentConfig, CredentialsConfig, OAuthConfig};
use crate::{Error, Secret, text::filled};

impl AgentConfig {
    /// Reads the secrets and certificates, and gives a builder with every setting. Nothing is sent.
    ///
    /// # Errors
    ///
    /// Fails if the address is wrong, a secret or a certificate cannot be read, or two settings contradict each other.
    pub fn into_builder(self) -> Result<ClientBuilder, Error> {
        self.into_builder_with(None)
    }

    /// The same, with what gives the tokens of the user's sign-in.
    pub(crate) fn into_builder_with(self, sign_in: Option<Arc<dyn Authorizer>>) -> Result<ClientBuilder, Error> {
        self.parsed_url()?;
        if self.plaintext && self.protocol != Some(Binding::Grpc) {
            return Err(Error::PlaintextWithoutGrpc);
        }
        let mut retry = Retry::default();
        retry.retries = self.retries.unwrap_or(retry.retries);
        retry.resend = self.resend;
        let mut builder = Client::builder(self.url.trim())
            .credentials(self.credentials.read(sign_in)?)
            .tls(self.tls()?)
            .limits(self.limits())
            .retry(retry);
        if self.endpoint {
            builder = builder.without_card();
        }
        if self.plaintext {
            builder = builder.plaintext();
        }
        if let Some(host) = filled(&self.override_host) {
            builder = builder.override_host(host);
        }
        if let Some(binding) = self.protocol {
            builder = builder.binding(binding);
        }
        if let Some(version) = self.a2a_version {
            builder = builder.version(version);
        }
        if let Some(tenant) = filled(&self.tenant) {
            builder = builder.tenant(tenant);
        }
        for uri in &self.extensions {
            builder = builder.extension(uri.trim());
        }
        if let Some(name) = filled(&self.session_header) {
            builder = builder.session_header(name);
        }
        if let Some(keys) = self.card_keys()? {
            builder = builder.verify_cards(keys);
        }
        if let Some(timeout) = self.timeout {
            builder = builder.timeout(timeout.as_bound());
        }
        if let Some(card_ttl) = self.card_ttl {
            builder = builder.card_max_age(card_ttl.0);
        }
        Ok(builder)
    }

    /// The limits of a client with these settings.
    pub fn limits(&self) -> Limits {
        self.limits_or(Limits::default())
    }

    /// How to watch the agent's tasks. A watch rides out an outage or a freeze as long as `timeout`, if that is set.
    pub fn watch_options(&self) -> WatchOptions {
        let mut options = WatchOptions::default();
        if let Some(timeout) = self.timeout {
            options.patience = timeout.as_bound();
            options.max_silence = timeout.as_bound();
        }
        options
    }

    pub(crate) fn limits_or(&self, mut limits: Limits) -> Limits {
        limits.max_body = self.max_body.map_or(limits.max_body, mebibytes);
        limits.max_output = self.max_output.map_or(limits.max_output, mebibytes);
        limits
    }

    pub(crate) fn parsed_url(&self) -> Result<Url, Error> {
        if self.url.trim().is_empty() {
            return Err(Error::NoAgentNamed);
        }
        let parse = if self.plaintext { address::parse_plaintext } else { address::parse };
        parse(&self.url).map_err(Error::Address)
    }

    /// Checks that these settings make a client once their variables are set, which may be later.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let mut config = self.clone();
        for (_, secret) in config.credentials.secrets_mut() {
            secret.check()?;
            if matches!(secret, Secret::Env(_)) {
                *secret = Secret::Literal("later".into());
            }
        }
        config.into_builder()?.build()?;
        Ok(())
    }

    fn tls(&self) -> Result<Tls, Error> {
        let read = |path: &Path| fs::read(path).map_err(Error::read(path));
        let unusable = |path: &Path, source| Error::Certificate { path: path.to_owned(), source };
        let mut tls = Tls::default();
        if self.verify_tls == Some(false) {
            tls = tls.unchecked();
        }
        if let Some(path) = &self.cacert {
            tls = tls.trust(&read(path)?).map_err(|source| unusable(path, source))?;
        }
        if let Some(path) = &self.cert {
            let chain = read(path)?;
            let key = read(self.cert_key.as_ref().unwrap_or(path))?;
            tls = tls.identity(&chain, &key).map_err(|source| unusable(path, source))?;
        }
        Ok(tls)
    }
}

impl CredentialsConfig {
    fn read(&self, sign_in: Option<Arc<dyn Authorizer>>) -> Result<Credentials, Error> {
        let mut credentials = Credentials::new();
        if let Some(token) = &self.bearer {
            credentials = credentials.bearer(token.read()?);
        }
        if let Some(key) = &self.api_key {
            credentials = credentials.api_key(key.read()?);
        }
        if let Some(name) = filled(&self.api_key_header) {
            credentials = credentials.api_key_header(name);
        }
        for header in &self.headers {
            credentials = credentials.header(&header.name, header.value.read()?);
        }
        if let Some(client) = self.oauth.read()? {
            credentials = credentials.oauth2(client);
        }
        if let Some(authorizer) = self.aws.read()?.or(sign_in) {
            credentials = credentials.authorizer(authorizer);
        }
        for host in &self.allow_hosts {
            credentials = credentials.allow_host(host);
        }
        Ok(credentials)
    }
}

impl OAuthConfig {
    fn read(&self) -> Result<Option<ClientCredentials>, Error> {
        let mut client = match (filled(&self.client_id), &self.client_secret) {
            (Some(id), Some(secret)) => ClientCredentials::new(id, secret.read()?),
            (None, None) => return Ok(None),
            _ => return Err(Error::IncompleteOAuth),
        };
        if let Some(url) = filled(&self.token_url) {
            client = client.token_url(url);
        }
        for scope in &self.scopes {
            client = client.scope(scope);
        }
        if let Some(audience) = filled(&self.audience) {
            client = client.audience(audience);
        }
        if let Some(resource) = filled(&self.resource) {
            client = client.resource(resource);
        }
        if let Some(method) = self.auth_method {
            client = client.auth_method(method);
        }
        Ok(Some(client))
    }
}

/// That many MiB, in bytes.
pub(crate) fn mebibytes(count: u16) -> usize {
    usize::from(count).saturating_mul(1 << 20)
}
