use std::{ffi::OsString, path::PathBuf, time::Duration};

use a2ax_client::ClientAuthMethod;
use a2ax_proto::{Binding, Version};
use clap::{ArgMatches, Args, Command, FromArgMatches, Id, parser::ValueSource};

/// Which agent to call, and how.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Agent", about = None, long_about = None)]
pub struct Connection {
    /// The agent: its base URL, an endpoint, its card's URL, or host:port [env: A2A_SERVER]
    #[arg(short, long, global = true)]
    pub url: Option<String>,
    /// A registered agent: its name, its number in `agent list`, or its URL
    #[arg(short, long, global = true, value_name = "NAME", conflicts_with_all = ["url", "endpoint"])]
    pub agent: Option<String>,
    /// Also use the agents and settings in this project file
    #[arg(long, global = true, value_name = "FILE", env = "A2AX_CONFIG")]
    pub config: Option<OsString>,
    /// Call this address without looking for a card
    #[arg(long, global = true, value_name = "URL", conflicts_with = "override_host")]
    pub endpoint: Option<String>,
    /// Call this host in place of the one in the card
    #[arg(long, global = true, value_name = "HOST[:PORT]")]
    pub override_host: Option<String>,
    /// Use this binding or fail: jsonrpc, rest or grpc
    #[arg(short, long, global = true, value_name = "BINDING")]
    pub protocol: Option<Binding>,
    /// Use this version or fail: 1.0 or 0.3
    #[arg(long, global = true, value_name = "VERSION")]
    pub a2a_version: Option<Version>,
    /// Name this tenant in every call
    #[arg(long, global = true)]
    pub tenant: Option<String>,
    /// Ask for an extension (repeatable)
    #[arg(long = "extension", global = true, value_name = "URI")]
    pub extensions: Vec<String>,
    /// Give each conversation a session of its own in this header [default: what the host is known to need]
    #[arg(long, global = true, value_name = "NAME")]
    pub session_header: Option<String>,
    /// The context id of a task that was sent from elsewhere, for an agent that needs it, such as Agno
    #[arg(long, global = true, value_name = "ID")]
    pub task_context: Option<String>,

    /// Bound connecting and each short call, never a stream or a long task; 0 is no bound [default: 30s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = duration, help_heading = "Limits")]
    pub timeout: Option<Duration>,
    /// Bound the whole command; the task goes on
    #[arg(long, global = true, value_name = "DURATION", value_parser = duration, help_heading = "Limits")]
    pub deadline: Option<Duration>,
    /// How often to repeat a call when that is safe [default: 3]
    #[arg(long, global = true, value_name = "N", help_heading = "Limits")]
    pub retries: Option<u32>,
    /// Also repeat a send that may have arrived; the agent may then run it twice
    #[arg(long, global = true, help_heading = "Limits")]
    pub resend: bool,
    /// The most MiB in a request, a reply or an event [default: 32]
    #[arg(long, global = true, value_name = "MIB", help_heading = "Limits")]
    pub max_body: Option<u16>,
    /// The most MiB in a task's output [default: 128]
    #[arg(long, global = true, value_name = "MIB", help_heading = "Limits")]
    pub max_output: Option<u16>,
    /// Comes from the settings alone.
    #[arg(skip)]
    pub card_ttl: Option<Duration>,
    /// Withholds the token of the user's own server.
    #[arg(skip)]
    pub anonymous: bool,

    #[command(flatten)]
    pub auth: Auth,
    #[command(flatten)]
    pub tls: Tls,
}

/// The credentials that came from variables and not from flags, by their fields' names.
#[derive(Clone, Default, PartialEq)]
pub struct FromEnvironment(Vec<String>);

impl FromEnvironment {
    pub fn has(&self, field: &str) -> bool {
        self.0.iter().any(|name| name == field)
    }
}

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

#[derive(Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Credentials")]
pub struct Auth {
    // First, because parsing each other field takes its value out of the matches.
    #[command(flatten)]
    pub from_environment: FromEnvironment,
    /// Send a bearer token
    #[arg(
        long,
        global = true,
        value_name = "TOKEN",
        env = "A2AX_BEARER",
        hide_env_values = true,
        allow_hyphen_values = true
    )]
    pub bearer: Option<String>,
    /// Send an API key where the card says, or else in X-API-Key
    #[arg(
        long,
        global = true,
        value_name = "KEY",
        env = "A2AX_API_KEY",
        hide_env_values = true,
        allow_hyphen_values = true
    )]
    pub api_key: Option<String>,
    /// Send the API key in this header instead
    #[arg(long, global = true, value_name = "NAME")]
    pub api_key_header: Option<String>,
    /// Send a header (repeatable)
    #[arg(
        short = 'H',
        long = "header",
        global = true,
        value_name = "NAME: VALUE",
        env = "A2AX_HEADER",
        hide_env_values = true
    )]
    pub headers: Vec<String>,
    /// Get tokens with OAuth2 client credentials
    #[arg(long, global = true, value_name = "ID", env = "A2AX_OAUTH_CLIENT_ID", hide_env_values = true)]
    pub oauth_client_id: Option<String>,
    /// The OAuth2 client's secret
    #[arg(
        long,
        global = true,
        value_name = "SECRET",
        env = "A2AX_OAUTH_CLIENT_SECRET",
        hide_env_values = true,
        allow_hyphen_values = true
    )]
    pub oauth_client_secret: Option<String>,
    /// Where tokens are issued [default: what the card says]
    #[arg(long, global = true, value_name = "URL", env = "A2AX_OAUTH_TOKEN_URL", hide_env_values = true)]
    pub oauth_token_url: Option<String>,
    /// Ask for an OAuth2 scope (repeatable) [default: those that the card requires]
    #[arg(long = "oauth-scope", global = true, value_name = "SCOPE")]
    pub oauth_scopes: Vec<String>,
    /// Ask for a token for this audience, as Auth0 requires
    #[arg(long, global = true, value_name = "AUDIENCE")]
    pub oauth_audience: Option<String>,
    /// Ask for a token for this resource (RFC 8707)
    #[arg(long, global = true, value_name = "URI")]
    pub oauth_resource: Option<String>,
    /// Send the client's secret only this way: basic, or post for the body [default: whichever works]
    #[arg(long, global = true, value_name = "METHOD")]
    pub oauth_auth_method: Option<ClientAuthMethod>,
    /// Let the credentials also go to this host if the agent points there (repeatable)
    #[arg(long = "allow-host", global = true, value_name = "HOST")]
    pub allowed_hosts: Vec<String>,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "TLS")]
pub struct Tls {
    /// Also trust the authorities in this PEM file
    #[arg(long, global = true, value_name = "FILE")]
    pub cacert: Option<PathBuf>,
    /// Show the client certificate in this PEM file
    #[arg(long, global = true, value_name = "FILE")]
    pub cert: Option<PathBuf>,
    /// The client certificate's key [default: in the --cert file]
    #[arg(long, global = true, value_name = "FILE", requires = "cert")]
    pub cert_key: Option<PathBuf>,
    /// Accept any certificate
    #[arg(short = 'k', long, global = true)]
    pub insecure: bool,
    /// Speak gRPC without TLS
    #[arg(long, global = true)]
    pub plaintext: bool,
}

/// A bound on a wait. Zero means none.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    length_of_time(text).map(bound)
}

pub fn bound(length: Duration) -> Duration {
    const UNBOUNDED: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
    if length.is_zero() { UNBOUNDED } else { length.min(UNBOUNDED) }
}

/// Takes `1m30s` as Go does, or a number of seconds.
pub fn length_of_time(text: &str) -> Result<Duration, &'static str> {
    let with_units = || {
        let span = text.trim().parse::<jiff::Span>().ok()?;
        span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
    };
    let seconds = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.or_else(with_units).ok_or("expected a duration such as 500ms, 30s or 1m30s")
}
