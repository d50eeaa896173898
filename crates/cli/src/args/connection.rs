//! The flags that say which agent to call and how, and the `Overrides` that they become.

use std::{env, ffi::OsString, path::PathBuf, time::Duration};

use a2ax_client::ClientAuthMethod;
use a2ax_config::{
    AgentCatalog, AgentConfig, CredentialsConfig, Error, Freshness, InvalidPeriod, Overrides, Period, Secret,
    text::filled,
};
use a2ax_proto::{Binding, Version};
use clap::{ArgMatches, Args, Command, FromArgMatches, Id, parser::ValueSource};

/// Which agent to call, and how.
#[derive(Args)]
#[command(next_help_heading = "Agent", about = None, long_about = None)]
pub struct ConnectionFlags {
    /// The agent: its base URL, an endpoint, its card's URL, or host:port [env: A2A_SERVER]
    #[arg(short, long, global = true)]
    pub url: Option<String>,
    /// A registered agent: its name, its number in `agent list`, or its URL
    #[arg(short, long, global = true, value_name = "NAME", conflicts_with_all = ["url", "endpoint"])]
    agent: Option<String>,
    /// Also use the agents and settings in this project file
    #[arg(long, global = true, value_name = "FILE", env = "A2AX_CONFIG")]
    config: Option<OsString>,
    /// Call this address without looking for a card
    #[arg(long, global = true, value_name = "URL", conflicts_with = "override_host")]
    endpoint: Option<String>,
    /// Call this host in place of the one in the card
    #[arg(long, global = true, value_name = "HOST[:PORT]")]
    override_host: Option<String>,
    /// Use this binding or fail: jsonrpc, rest or grpc
    #[arg(short, long, global = true, value_name = "BINDING")]
    protocol: Option<Binding>,
    /// Use this version or fail: 1.0 or 0.3
    #[arg(long, global = true, value_name = "VERSION")]
    a2a_version: Option<Version>,
    /// Name this tenant in every call
    #[arg(long, global = true)]
    tenant: Option<String>,
    /// Ask for an extension (repeatable)
    #[arg(long = "extension", global = true, value_name = "URI")]
    extensions: Vec<String>,
    /// Give each conversation a session of its own in this header [default: what the host is known to need]
    #[arg(long, global = true, value_name = "NAME")]
    session_header: Option<String>,
    /// Refuse a card that none of these public keys has signed: a JWKS or PEM, as a file or an https address
    #[arg(long, global = true, value_name = "KEYS")]
    verify: Option<String>,
    /// The context id of a task that was sent from elsewhere, for an agent that needs it, such as Agno
    #[arg(long, global = true, value_name = "ID")]
    task_context: Option<String>,

    /// Bound connecting and each short call, never a stream or a long task; 0 is no bound [default: 30s]
    #[arg(long, global = true, value_name = "DURATION", help_heading = "Limits")]
    timeout: Option<Period>,
    /// Bound the whole command; the task goes on
    #[arg(long, global = true, value_name = "DURATION", value_parser = bound, help_heading = "Limits")]
    pub deadline: Option<Duration>,
    /// How often to repeat a call when that is safe [default: 3]
    #[arg(long, global = true, value_name = "N", help_heading = "Limits")]
    retries: Option<u32>,
    /// How long a card stays fresh in `chat`; 0 fetches it every time [default: 5m]
    #[arg(long, global = true, value_name = "DURATION", help_heading = "Limits")]
    card_ttl: Option<Period>,
    /// Also repeat a send that may have arrived; the agent may then run it twice
    #[arg(long, global = true, help_heading = "Limits")]
    resend: bool,
    /// The most MiB in a request, a reply or an event [default: 32]
    #[arg(long, global = true, value_name = "MIB", help_heading = "Limits")]
    max_body: Option<u16>,
    /// The most MiB in a task's output [default: 128]
    #[arg(long, global = true, value_name = "MIB", help_heading = "Limits")]
    max_output: Option<u16>,

    #[command(flatten)]
    credentials: CredentialFlags,
    #[command(flatten)]
    tls: TlsFlags,
}

/// The credentials that came from variables and not from flags, by their fields' names.
struct FromEnvironment(Vec<String>);

impl FromArgMatches for FromEnvironment {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let is_from_environment = |name: &&str| matches.value_source(name) == Some(ValueSource::EnvVariable);
        Ok(Self(matches.ids().map(Id::as_str).filter(is_from_environment).map(str::to_owned).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Args for FromEnvironment {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

#[derive(Args)]
#[command(next_help_heading = "Credentials")]
struct CredentialFlags {
    // This must come first, because parsing any other field takes its value out of the matches.
    #[command(flatten)]
    from_environment: FromEnvironment,
    /// Send a bearer token
    #[arg(long, global = true, value_name = "TOKEN", allow_hyphen_values = true)]
    #[arg(env = "A2AX_BEARER", hide_env_values = true)]
    bearer: Option<String>,
    /// Send an API key where the card says, or else in X-API-Key
    #[arg(long, global = true, value_name = "KEY", allow_hyphen_values = true)]
    #[arg(env = "A2AX_API_KEY", hide_env_values = true)]
    api_key: Option<String>,
    /// Send the API key in this header instead
    #[arg(long, global = true, value_name = "NAME")]
    api_key_header: Option<String>,
    /// Send a header (repeatable)
    #[arg(short = 'H', long = "header", global = true, value_name = "NAME: VALUE")]
    #[arg(env = "A2AX_HEADER", hide_env_values = true)]
    headers: Vec<String>,
    /// Get tokens with OAuth2 client credentials
    #[arg(long, global = true, value_name = "ID", env = "A2AX_OAUTH_CLIENT_ID", hide_env_values = true)]
    oauth_client_id: Option<String>,
    /// The OAuth2 client's secret
    #[arg(long, global = true, value_name = "SECRET", allow_hyphen_values = true)]
    #[arg(env = "A2AX_OAUTH_CLIENT_SECRET", hide_env_values = true)]
    oauth_client_secret: Option<String>,
    /// Where tokens are issued [default: what the card says]
    #[arg(long, global = true, value_name = "URL", env = "A2AX_OAUTH_TOKEN_URL", hide_env_values = true)]
    oauth_token_url: Option<String>,
    /// Ask for an OAuth2 scope (repeatable) [default: those that the card requires]
    #[arg(long = "oauth-scope", global = true, value_name = "SCOPE")]
    oauth_scopes: Vec<String>,
    /// Ask for a token for this audience, as Auth0 requires
    #[arg(long, global = true, value_name = "AUDIENCE")]
    oauth_audience: Option<String>,
    /// Ask for a token for this resource (RFC 8707)
    #[arg(long, global = true, value_name = "URI")]
    oauth_resource: Option<String>,
    /// Send the client's secret only this way: basic, or post for the body [default: whichever works]
    #[arg(long, global = true, value_name = "METHOD")]
    oauth_auth_method: Option<ClientAuthMethod>,
    /// Sign requests for AWS (SigV4) in this region, with the keys in the AWS_ variables or else the AWS CLI's
    #[arg(long, global = true, value_name = "REGION")]
    aws_region: Option<String>,
    /// The AWS service to sign for [default: bedrock-agentcore]
    #[arg(long, global = true, value_name = "NAME")]
    aws_service: Option<String>,
    /// Sign with the keys that the AWS CLI gives for this profile
    #[arg(long, global = true, value_name = "NAME")]
    aws_profile: Option<String>,
    /// Let the credentials also go to this host if the agent points there (repeatable)
    #[arg(long = "allow-host", global = true, value_name = "HOST")]
    allowed_hosts: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "TLS")]
struct TlsFlags {
    /// Also trust the authorities in this PEM file
    #[arg(long, global = true, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// Show the client certificate in this PEM file
    #[arg(long, global = true, value_name = "FILE")]
    cert: Option<PathBuf>,
    /// The client certificate's key [default: in the --cert file]
    #[arg(long, global = true, value_name = "FILE", requires = "cert")]
    cert_key: Option<PathBuf>,
    /// Accept any certificate
    #[arg(short = 'k', long, global = true)]
    insecure: bool,
    /// Speak gRPC without TLS
    #[arg(long, global = true)]
    plaintext: bool,
}

/// What commands about several agents take in place of the flags for one.
#[derive(Args)]
#[command(next_help_heading = "Agents", about = None, long_about = None)]
pub struct CommonFlags {
    /// Also use the agents and settings in this project file
    #[arg(long, value_name = "FILE", env = "A2AX_CONFIG")]
    config: Option<OsString>,
    /// Bound connecting and each short call, never a stream or a long task; 0 is no bound
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Period>,
    /// How often to repeat a call when that is safe
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// Refuse each card that none of these public keys has signed: a JWKS or PEM, as a file or an https address
    #[arg(long, value_name = "KEYS")]
    verify: Option<String>,
}

/// How far a list is checked with the agents. By default, that takes two seconds at most.
#[derive(Args, Clone, Copy)]
#[command(about = None, long_about = None)]
pub struct FreshnessFlags {
    /// Ask no agent, and show what was last seen
    #[arg(long, conflicts_with = "refresh")]
    offline: bool,
    /// Check every entry with its agent, however long that takes
    #[arg(long)]
    refresh: bool,
}

impl ConnectionFlags {
    pub fn catalog(&self) -> Result<AgentCatalog, Error> {
        AgentCatalog::load(self.overrides()?)
    }

    pub fn overrides(&self) -> Result<Overrides, Error> {
        let mut overrides = Overrides::default();
        overrides.agent = self.agent.clone();
        overrides.address = owned(&self.endpoint).or(self.url.clone());
        overrides.default_address = default_address();
        overrides.project = project_path(self.config.clone());
        overrides.task_context = self.task_context.clone();
        overrides.config = self.config();
        self.credentials.add_to(&mut overrides)?;
        Ok(overrides)
    }

    fn config(&self) -> AgentConfig {
        let mut config = AgentConfig::default();
        config.endpoint = filled(&self.endpoint).is_some();
        // An empty value stays, because it clears a stored one.
        config.override_host = self.override_host.clone();
        config.protocol = self.protocol;
        config.a2a_version = self.a2a_version;
        config.tenant = self.tenant.clone();
        config.extensions = self.extensions.clone();
        config.session_header = self.session_header.clone();
        config.verify = self.verify.clone();
        config.timeout = self.timeout;
        config.retries = self.retries;
        config.card_ttl = self.card_ttl;
        config.resend = self.resend;
        config.max_body = self.max_body;
        config.max_output = self.max_output;
        config.verify_tls = self.tls.insecure.then_some(false);
        config.plaintext = self.tls.plaintext;
        config.cacert = self.tls.cacert.clone();
        config.cert = self.tls.cert.clone();
        config.cert_key = self.tls.cert_key.clone();
        config
    }
}

impl CredentialFlags {
    fn add_to(&self, overrides: &mut Overrides) -> Result<(), Error> {
        let secret = |value: &Option<String>| owned(value).map(Secret::Literal);
        self.source_of("bearer", overrides).bearer = secret(&self.bearer);
        self.source_of("api_key", overrides).api_key = secret(&self.api_key);
        for header in self.headers.iter().filter(|header| !header.is_empty()) {
            self.source_of("headers", overrides).headers.push(header.parse()?);
        }
        self.source_of("oauth_client_id", overrides).oauth.client_id = owned(&self.oauth_client_id);
        self.source_of("oauth_client_secret", overrides).oauth.client_secret = secret(&self.oauth_client_secret);
        self.source_of("oauth_token_url", overrides).oauth.token_url = owned(&self.oauth_token_url);

        let typed = &mut overrides.config.credentials;
        typed.api_key_header = owned(&self.api_key_header);
        typed.oauth.scopes = self.oauth_scopes.clone();
        typed.oauth.audience = owned(&self.oauth_audience);
        typed.oauth.resource = owned(&self.oauth_resource);
        typed.oauth.auth_method = self.oauth_auth_method;
        typed.aws.region = owned(&self.aws_region);
        typed.aws.service = owned(&self.aws_service);
        typed.aws.profile = owned(&self.aws_profile);
        typed.allow_hosts = self.allowed_hosts.clone();
        Ok(())
    }

    /// Where a field's value belongs: with what was typed, or with what came from a variable.
    fn source_of<'a>(&self, field: &str, overrides: &'a mut Overrides) -> &'a mut CredentialsConfig {
        let is_ambient = self.from_environment.0.iter().any(|name| name == field);
        if is_ambient { &mut overrides.ambient } else { &mut overrides.config.credentials }
    }
}

impl CommonFlags {
    pub fn catalog(&self) -> Result<AgentCatalog, Error> {
        let mut overrides = Overrides::default();
        overrides.project = project_path(self.config.clone());
        overrides.config.timeout = self.timeout;
        overrides.config.retries = self.retries;
        overrides.config.verify = self.verify.clone();
        AgentCatalog::load(overrides)
    }
}

impl From<FreshnessFlags> for Freshness {
    fn from(flags: FreshnessFlags) -> Self {
        match flags {
            FreshnessFlags { offline: true, .. } => Self::Offline,
            FreshnessFlags { refresh: true, .. } => Self::Full,
            _ => Self::Quick,
        }
    }
}

fn owned(text: &Option<String>) -> Option<String> {
    filled(text).map(str::to_owned)
}

/// The agent that `A2A_SERVER` names.
pub fn default_address() -> Option<String> {
    owned(&env::var("A2A_SERVER").ok())
}

/// An empty `A2AX_CONFIG` counts as unset.
pub fn project_path(given: Option<OsString>) -> Option<PathBuf> {
    given.filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// Parses a bound on a wait, where zero means none.
pub fn bound(text: &str) -> Result<Duration, InvalidPeriod> {
    text.parse().map(Period::as_bound)
}
