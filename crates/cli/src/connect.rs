//! From the connection flags to a client.

use std::{fs, path::Path, sync::Arc, time::Duration};

use a2ax_client::{
    Client, ClientBuilder, ClientCredentials, Credentials, Limits, Retry, net::Tls, watch::WatchOptions,
};
use a2ax_proto::Binding;

use crate::{
    agents::{Target, WayBack, retypable},
    args::Connection,
    failure::Failure,
    memory::Memory,
    output::Output,
    own_token, verbose,
};

/// The agent that a command addresses.
pub struct Agent {
    pub client: Client,
    pub limits: Limits,
    pub watching: WatchOptions,
    pub has_card: bool,
    pub deadline: Option<Duration>,
    pub memory: Arc<Memory>,
    way_back: WayBack,
}

impl Agent {
    pub fn connect(target: &Target, output: &Output) -> Result<Self, Failure> {
        let (given, notices) = (&target.connection, output.clone());
        let builder = given.builder()?.on_notice(move |notice| notices.notice(notice));
        let memory = Arc::new(Memory::new(target, output)?);
        let client = verbose::build(builder.locators(memory.clone()), output, ClientBuilder::build)?;
        Ok(Self {
            client,
            limits: given.limits(),
            watching: given.watching(),
            has_card: given.endpoint.is_none(),
            deadline: given.deadline,
            memory,
            way_back: WayBack::to(target)?,
        })
    }

    /// A command about one of this agent's tasks, to be pasted into a shell.
    pub fn command(&self, verb: &str, task_id: &str) -> String {
        self.way_back.command(verb, task_id)
    }
}

/// A variable that is set but empty counts as unset.
pub fn filled(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

impl Connection {
    pub fn address(&self) -> Result<&str, Failure> {
        filled(&self.endpoint)
            .or(filled(&self.url))
            .ok_or_else(|| Failure::usage("no agent is named", "add -u URL or -a NAME, or set A2A_SERVER"))
    }

    pub fn builder(&self) -> Result<ClientBuilder, Failure> {
        let address = self.address()?;
        if self.tls.plaintext && self.protocol != Some(Binding::Grpc) {
            return Err(Failure::usage(
                "--plaintext is for gRPC only",
                "add -p grpc, or write http:// before the address",
            ));
        }
        let retry = Retry {
            retries: self.retries.unwrap_or(Retry::default().retries),
            resend: self.resend,
            ..Retry::default()
        };
        let own = own_token::find(address).filter(|_| !self.anonymous && self.names_no_credentials());
        let mut builder = Client::builder(own.as_ref().map_or(address, |own| &own.address))
            .credentials(own.iter().fold(self.credentials()?, |credentials, own| credentials.bearer(&own.token)))
            .tls(self.tls()?)
            .limits(self.limits())
            .retry(retry);
        builder = self.extensions.iter().fold(builder, |builder, uri| builder.extension(uri.trim()));
        builder = self.protocol.into_iter().fold(builder, ClientBuilder::binding);
        builder = self.a2a_version.into_iter().fold(builder, ClientBuilder::version);
        builder = self.timeout.into_iter().fold(builder, ClientBuilder::timeout);
        builder = self.card_ttl.into_iter().fold(builder, ClientBuilder::card_max_age);
        builder = filled(&self.tenant).into_iter().fold(builder, ClientBuilder::tenant);
        builder = filled(&self.override_host).into_iter().fold(builder, ClientBuilder::override_host);
        if let Some(name) = filled(&self.session_header) {
            builder = builder.session_header(name);
        }
        if let Some(context_id) = filled(&self.task_context) {
            builder = builder.task_context(context_id);
        }
        if own.is_some() {
            // The server is on this machine, and a proxy would read its token.
            builder = builder.without_proxy();
        }
        if self.endpoint.is_some() {
            builder = builder.without_card();
        }
        Ok(if self.tls.plaintext { builder.plaintext() } else { builder })
    }

    pub fn watching(&self) -> WatchOptions {
        let default = WatchOptions::default();
        WatchOptions { patience: self.timeout.unwrap_or(default.patience), ..default }
    }

    /// The card file that `-u` names, if it names one.
    pub fn card_file(&self) -> Option<&Path> {
        let address = filled(&self.url).filter(|_| self.endpoint.is_none())?;
        let path = Path::new(address);
        let is_a_file = (path.exists() && (!path.is_dir() || address.contains('/')))
            || address.starts_with(['.', '/'])
            || (address.ends_with(".json") && !address.contains(['/', ':']));
        is_a_file.then_some(path)
    }

    pub fn project(&self) -> Option<&Path> {
        self.config.as_ref().filter(|path| !path.is_empty()).map(Path::new)
    }

    pub fn limits(&self) -> Limits {
        let (default, bytes) = (Limits::default(), |mib: u16| usize::from(mib).saturating_mul(1 << 20));
        Limits {
            max_body: self.max_body.map_or(default.max_body, bytes),
            max_output: self.max_output.map_or(default.max_output, bytes),
            ..default
        }
    }

    /// Whether a token of the user's own server may stand in. It goes to no other address.
    fn names_no_credentials(&self) -> bool {
        let is_authorization = |header: &String| header.trim().to_ascii_lowercase().starts_with("authorization:");
        let given = [&self.auth.bearer, &self.auth.api_key, &self.auth.oauth_client_id, &self.override_host];
        given.into_iter().all(|given| filled(given).is_none()) && !self.auth.headers.iter().any(is_authorization)
    }

    fn credentials(&self) -> Result<Credentials, Failure> {
        let auth = &self.auth;
        let mut credentials = auth.allowed_hosts.iter().fold(Credentials::new(), Credentials::allow_host);
        credentials = filled(&auth.bearer).into_iter().fold(credentials, Credentials::bearer);
        credentials = filled(&auth.api_key).into_iter().fold(credentials, Credentials::api_key);
        credentials = filled(&auth.api_key_header).into_iter().fold(credentials, Credentials::api_key_header);
        for header in auth.headers.iter().filter(|header| !header.is_empty()) {
            // It is not quoted back: it may be a bare secret.
            let (name, value) = header
                .split_once(':')
                .ok_or_else(|| Failure::usage("a header has no colon", "write -H 'Name: value'"))?;
            credentials = credentials.header(name, value);
        }
        match (filled(&auth.oauth_client_id), filled(&auth.oauth_client_secret)) {
            (Some(id), Some(secret)) => Ok(credentials.oauth2(self.oauth_client(id, secret))),
            (None, None) => Ok(credentials),
            _ => Err(Failure::usage(
                "OAuth2 needs a client id and a secret",
                "give both --oauth-client-id and --oauth-client-secret",
            )),
        }
    }

    fn oauth_client(&self, id: &str, secret: &str) -> ClientCredentials {
        let mut client = ClientCredentials::new(id, secret);
        for scope in &self.auth.oauth_scopes {
            client = client.scope(scope);
        }
        if let Some(url) = filled(&self.auth.oauth_token_url) {
            client = client.token_url(url);
        }
        if let Some(audience) = filled(&self.auth.oauth_audience) {
            client = client.audience(audience);
        }
        if let Some(resource) = filled(&self.auth.oauth_resource) {
            client = client.resource(resource);
        }
        if let Some(method) = self.auth.oauth_auth_method {
            client = client.auth_method(method);
        }
        client
    }

    fn tls(&self) -> Result<Tls, Failure> {
        let read = |path: &Path| fs::read(path).map_err(|error| Failure::unreadable(path, &error));
        let mut tls = if self.tls.insecure { Tls::default().unchecked() } else { Tls::default() };
        if let Some(path) = &self.tls.cacert {
            tls = tls.trust(&read(path)?)?;
        }
        if let Some(path) = &self.tls.cert {
            tls = tls.identity(&read(path)?, &read(self.tls.cert_key.as_ref().unwrap_or(path))?)?;
        }
        Ok(tls)
    }

    /// The flag that names the agent, as it could be typed again.
    pub fn naming_flags(&self) -> Vec<String> {
        let by_address = if self.endpoint.is_some() { "--endpoint" } else { "-u" };
        match &self.agent {
            Some(name) => vec!["-a".into(), name.clone()],
            None => vec![by_address.into(), retypable(self.address().unwrap_or_default()).into()],
        }
    }

    /// The other flags as they could be typed again, without the secrets.
    pub fn public_flags(&self) -> Vec<String> {
        let path = |path: &Option<std::path::PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let valued = [
            ("--config", self.project().filter(|_| self.agent.is_some()).map(|path| path.display().to_string())),
            ("--override-host", self.override_host.clone()),
            ("-p", self.protocol.map(|binding| binding.as_str().to_ascii_lowercase().replace("http+json", "rest"))),
            ("--a2a-version", self.a2a_version.map(|version| version.to_string())),
            ("--tenant", self.tenant.clone()),
            ("--session-header", self.session_header.clone()),
            ("--task-context", self.task_context.clone()),
            ("--cacert", path(&self.tls.cacert)),
            ("--cert", path(&self.tls.cert)),
            ("--cert-key", path(&self.tls.cert_key)),
        ];
        let valued = valued.into_iter().chain(self.extensions.iter().map(|uri| ("--extension", Some(uri.clone()))));
        let switches =
            [("-k", self.tls.insecure), ("--plaintext", self.tls.plaintext)].into_iter().filter(|(_, on)| *on);
        valued
            .filter_map(|(flag, value)| Some([flag.to_owned(), value?]))
            .flatten()
            .chain(switches.map(|(flag, _)| flag.to_owned()))
            .collect()
    }
}
