use std::{ffi::OsString, path::PathBuf, time::Duration};

use clap::{Args, ValueEnum};

use super::{StoreChoice, connection::duration};

/// The program to serve, and how it appears.
#[derive(Args)]
#[command(next_help_heading = "Program", about = None, long_about = None)]
pub struct Program {
    /// The program and its arguments, after --: a message goes to its input, and its output is the answer
    #[arg(last = true, required_unless_present_any = ["upstreams", "config"], value_name = "COMMAND")]
    pub command: Vec<OsString>,
    /// The program reads one JSON object and writes one a line, to send files and data and to ask
    #[arg(long, alias = "jsonl")]
    pub json_lines: bool,
    /// Give the program a variable, or pass one of the server's on (repeatable)
    #[arg(long = "env", value_name = "NAME[=VALUE]")]
    pub environment: Vec<String>,
    /// The agent's name [default: the program's]
    #[arg(long)]
    pub name: Option<String>,
    /// What the agent is for
    #[arg(long, value_name = "TEXT")]
    pub description: Option<String>,
    /// Take the name, skills and media types from this agent card
    #[arg(long, value_name = "FILE")]
    pub card: Option<PathBuf>,
    /// Let callers name this tenant (repeatable)
    #[arg(long = "tenant", value_name = "NAME")]
    pub tenants: Vec<String>,
}

/// The agents of a hub.
#[derive(Args)]
#[command(next_help_heading = "Hub", about = None, long_about = None)]
pub struct Fronting {
    /// Serve the agent at this address under /agents/NAME (repeatable)
    #[arg(long = "upstream", value_name = "NAME=URL", conflicts_with = "Program")]
    pub upstreams: Vec<String>,
    /// Call that upstream with this bearer token (repeatable)
    #[arg(long = "upstream-token", value_name = "NAME=SECRET", env = "A2AX_UPSTREAM_TOKENS", hide_env_values = true)]
    pub upstream_tokens: Vec<String>,
    /// Take agents, callers and settings from this a2ax.toml; SIGHUP reads it again
    #[arg(long, value_name = "FILE", conflicts_with = "Program")]
    pub config: Option<PathBuf>,
    /// Report the mistakes in the file and the flags, and serve nothing
    #[arg(long, conflicts_with = "Program")]
    pub check: bool,
    /// Make this caller an operator, who decides every caller's approvals (repeatable)
    #[arg(long = "operator", value_name = "CALLER", conflicts_with = "Program")]
    pub operators: Vec<String>,
}

/// What the demo has beside its samples.
#[derive(Args)]
#[command(next_help_heading = "Demo", about = None, long_about = None)]
pub struct DemoOptions {
    /// Add your own agent at this address (repeatable)
    #[arg(long = "upstream", value_name = "NAME=URL")]
    pub upstreams: Vec<String>,
    /// Call that agent with this bearer token (repeatable)
    #[arg(long = "upstream-token", value_name = "NAME=SECRET", env = "A2AX_UPSTREAM_TOKENS", hide_env_values = true)]
    pub upstream_tokens: Vec<String>,
    /// With callers of your own, make this one an operator (repeatable)
    #[arg(long = "operator", value_name = "CALLER")]
    pub operators: Vec<String>,
    /// Send no sample tasks on the first start
    #[arg(long)]
    pub empty: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Where and for whom to serve.
#[derive(Args, Clone)]
#[command(next_help_heading = "Server", about = None, long_about = None)]
pub struct Hosting {
    /// The address to listen on; port 0 picks a free one [default: 127.0.0.1:8080]
    #[arg(long, value_name = "HOST:PORT")]
    pub listen: Option<String>,
    /// memory, sqlite:PATH or postgres://… [default: a SQLite file for this address; for mock, memory]
    #[arg(long, env = "A2AX_STORE", hide_env_values = true)]
    pub store: Option<StoreChoice>,
    /// Remove finished and paused tasks after this long, such as 30d [default: never]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub retention: Option<Duration>,
    /// The address that the card gives [default: the one that it was asked for at]
    #[arg(long, value_name = "URL")]
    pub public_url: Option<String>,
    /// List gRPC in the card, for the official gRPC clients; Google's ADK refuses such a card
    #[arg(long)]
    pub list_grpc: bool,
    /// Believe the X-Forwarded headers from this address or network (repeatable)
    #[arg(long = "trust-proxy", value_name = "CIDR")]
    pub proxies: Vec<String>,
    /// Let pages of this origin call from a browser (repeatable)
    #[arg(long = "allow-origin", value_name = "ORIGIN")]
    pub origins: Vec<String>,
    /// Allow webhooks at this private host, address or network (repeatable)
    #[arg(long = "allow-push-to", value_name = "HOST")]
    pub push_hosts: Vec<String>,
    /// Run a repeated message again instead of giving the first one's outcome
    #[arg(long)]
    pub no_dedupe: bool,
    /// Serve TLS with the certificate chain in this PEM file
    #[arg(long, value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's key [default: in the --tls-cert file]
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// How to write the log on stderr [default: text]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    pub log_format: Option<LogFormat>,

    #[command(flatten)]
    pub callers: Callers,
    #[command(flatten)]
    pub bounds: Bounds,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Callers")]
pub struct Callers {
    /// Let a caller in with this bearer token (repeatable)
    #[arg(long = "token", value_name = "CALLER=SECRET", env = "A2AX_TOKENS", hide_env_values = true)]
    pub tokens: Vec<String>,
    /// Let a caller in with this key in X-API-Key (repeatable)
    #[arg(long = "key", value_name = "CALLER=SECRET", env = "A2AX_KEYS", hide_env_values = true)]
    pub keys: Vec<String>,
    /// Let in the holders of JWTs from this OpenID Connect issuer
    #[arg(long, value_name = "URL", requires = "jwt_audience")]
    pub jwt_issuer: Option<String>,
    /// The audience that those JWTs must name
    #[arg(long, value_name = "AUDIENCE", requires = "jwt_issuer")]
    pub jwt_audience: Option<String>,
    /// Where the issuer's keys are [default: where its configuration says]
    #[arg(long, value_name = "URL", requires = "jwt_issuer")]
    pub jwks_url: Option<String>,
    /// Let anybody in
    #[arg(long)]
    pub no_auth: bool,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Limits")]
pub struct Bounds {
    /// The most MiB in a request or an event [default: 32]
    #[arg(long, value_name = "MIB")]
    pub max_body: Option<u16>,
    /// The most MiB of text in a message [default: 8]
    #[arg(long, value_name = "MIB")]
    pub max_text: Option<u16>,
    /// The most parts in a message [default: 1024]
    #[arg(long, value_name = "N")]
    pub max_parts: Option<usize>,
    /// How deep a request's JSON may nest [default: 128]
    #[arg(long, value_name = "N")]
    pub max_depth: Option<usize>,
    /// The most MiB in one task [default: 128]
    #[arg(long, value_name = "MIB")]
    pub max_output: Option<u16>,
    /// How long one run may take; 0 is no bound [default: 1h]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub run_timeout: Option<Duration>,
    /// The most runs at once [default: 32 of a program; for mock, 10000]
    #[arg(long, value_name = "N")]
    pub max_runs: Option<usize>,
    /// The most runs of one caller at once [default: no limit of their own]
    #[arg(long, value_name = "N")]
    pub max_caller_runs: Option<usize>,
    /// The most requests of one caller in a second [default: no limit of their own]
    #[arg(long, value_name = "N")]
    pub max_rate: Option<u32>,
    /// The most open connections [default: 16384]
    #[arg(long, value_name = "N")]
    pub max_connections: Option<std::num::NonZeroUsize>,
    /// How often a quiet stream gets a heartbeat [default: 15s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub heartbeat: Option<Duration>,
}
