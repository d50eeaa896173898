//! From the connection flags to a client.

use std::{fs, path::Path, time::Duration};

use a2ax_client::{Client, ClientCredentials, Credentials, Limits, Retry, net::Tls, watch::WatchOptions};
use a2ax_proto::Binding;

use crate::{args::Connection, failure::Failure, output::Output, own_token, verbose};

/// The agent that a command addresses.
pub struct Agent {
    pub client: Client,
    pub limits: Limits,
    pub watching: WatchOptions,
    pub has_card: bool,
    pub deadline: Option<Duration>,
    /// The flags that reach it again, without the secrets.
    flags: Vec<String>,
}

impl Agent {
    pub fn connect(given: &Connection, output: &Output) -> Result<Self, Failure> {
        let address = given.address()?;
        if given.tls.plaintext && given.protocol != Some(Binding::Grpc) {
            return Err(Failure::usage(
                "--plaintext is for gRPC only",
                "add -p grpc, or write http:// before the address",
            ));
        }
        let limits = given.limits();
        let retry = Retry {
            retries: given.retries.unwrap_or(Retry::default().retries),
            resend: given.resend,
            ..Retry::default()
        };
        let notices = output.clone();
        let own = own_token::find(address).filter(|_| given.names_no_credentials());
        let credentials = given.credentials()?;
        let mut builder = Client::builder(own.as_ref().map_or(address, |own| &own.address))
            .credentials(own.iter().fold(credentials, |credentials, own| credentials.bearer(&own.token)))
            .tls(given.tls()?)
            .limits(limits)
            .retry(retry)
            .on_notice(move |notice| notices.notice(notice));
        builder = given.extensions.iter().fold(builder, |builder, uri| builder.extension(uri.trim()));
        builder = given.protocol.into_iter().fold(builder, |builder, binding| builder.binding(binding));
        builder = given.a2a_version.into_iter().fold(builder, |builder, version| builder.version(version));
        builder = given.timeout.into_iter().fold(builder, |builder, timeout| builder.timeout(timeout));
        builder = filled(&given.tenant).into_iter().fold(builder, |builder, tenant| builder.tenant(tenant));
        builder = filled(&given.override_host).into_iter().fold(builder, |builder, host| builder.override_host(host));
        if given.endpoint.is_some() {
            builder = builder.without_card();
        }
        if given.tls.plaintext {
            builder = builder.plaintext();
        }
        let client = if output.verbose { verbose::build(builder, output) } else { builder.build() }?;
        let default = WatchOptions::default();
        Ok(Self {
            client,
            limits,
            watching: WatchOptions { patience: given.timeout.unwrap_or(default.patience), ..default },
            has_card: given.endpoint.is_none(),
            deadline: given.deadline,
            flags: given.public_flags(address),
        })
    }

    /// A command about one of this agent's tasks, to be pasted into a shell.
    pub fn command(&self, verb: &str, task_id: &str) -> String {
        let separator = task_id.starts_with('-').then_some("--");
        let words = self.flags.iter().map(String::as_str).chain(separator).chain([task_id]);
        format!("a2ax task {verb} {}", shlex::Quoter::new().allow_nul(true).join(words).unwrap_or_default())
    }
}

/// A variable that is set but empty counts as unset.
fn filled(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

impl Connection {
    pub fn address(&self) -> Result<&str, Failure> {
        filled(&self.endpoint)
            .or(filled(&self.url))
            .ok_or_else(|| Failure::usage("no agent is named", "add -u URL, or set A2A_SERVER"))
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
            (Some(id), Some(secret)) => {
                let client =
                    auth.oauth_scopes.iter().fold(ClientCredentials::new(id, secret), ClientCredentials::scope);
                Ok(credentials
                    .oauth2(filled(&auth.oauth_token_url).into_iter().fold(client, ClientCredentials::token_url)))
            }
            (None, None) => Ok(credentials),
            _ => Err(Failure::usage(
                "OAuth2 needs a client id and a secret",
                "give both --oauth-client-id and --oauth-client-secret",
            )),
        }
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

    fn public_flags(&self, address: &str) -> Vec<String> {
        let path = |path: &Option<std::path::PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let address = if address.contains(['@', '?']) { "URL" } else { address };
        let valued = [
            (if self.endpoint.is_some() { "--endpoint" } else { "-u" }, Some(address.to_owned())),
            ("--override-host", self.override_host.clone()),
            ("-p", self.protocol.map(|binding| binding.as_str().to_ascii_lowercase().replace("http+json", "rest"))),
            ("--a2a-version", self.a2a_version.map(|version| version.to_string())),
            ("--tenant", self.tenant.clone()),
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
