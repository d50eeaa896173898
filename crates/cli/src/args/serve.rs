//! The flags of `a2ax serve`, `a2ax mock` and `a2ax demo`, and the settings that they become.

use std::{
    env,
    ffi::OsString,
    num::{NonZeroU8, NonZeroU16, NonZeroU32, NonZeroUsize},
    path::PathBuf,
    str::FromStr,
};

use a2ax_config::{
    AgentConfig, Period, RetentionPeriod, Secret,
    hub::{API_KEY_HEADER, Hosting, HubSources, LimitSettings, LogFormat, ProgramPlan, StoreAddress, TlsFiles},
};
use a2ax_hub::{MAX_TURNS, Mode, WorkerOptions};
use a2ax_server::{Auth, Jwt, Tenants};
use clap::{
    Args,
    builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser},
};

use super::store::StoreParser;
use crate::failure::Failure;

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
    /// The program is a worker, which stays up and takes many messages
    #[arg(long, conflicts_with = "json_lines")]
    pub worker: bool,
    /// Keep this many workers; implies --worker [default: 1]
    #[arg(long, value_name = "N", conflicts_with = "json_lines", value_parser = above_zero::<NonZeroU8>)]
    pub workers: Option<NonZeroU8>,
    /// Start the workers anew when a source file in this folder changes
    #[arg(long, conflicts_with = "json_lines")]
    pub reload: bool,
    /// Give the program this many earlier turns of its conversation [default: 20]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(..=MAX_TURNS as u64))]
    pub turns: Option<usize>,
    /// Run the messages of one conversation at once, and not one after another
    #[arg(long)]
    pub parallel_turns: bool,
    /// Start the program up to N times for one message, if it is cut off or exits with 75
    #[arg(long, value_name = "N", default_value = "1")]
    pub attempts: NonZeroU32,
    /// Give the program a variable, or pass one of the server's on (repeatable)
    #[arg(long = "env", value_name = "NAME[=VALUE]")]
    pub environment: Vec<String>,
    /// Pass all of the server's variables on, apart from A2AX_*
    #[arg(long)]
    pub inherit_env: bool,
    /// Stop when standard input ends, so that the server does not outlive the process that started it
    #[arg(long)]
    pub stop_on_eof: bool,
    /// The agent's name; with one, it keeps its default store when its command changes [default: the program's]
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
pub struct HubFlags {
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
    /// Sign the tokens of identity = "jwt" with the first key in this PEM file, and publish all its keys
    #[arg(long, value_name = "FILE", conflicts_with = "Program")]
    pub identity_key: Option<PathBuf>,
    /// Make this caller an operator, who decides every caller's approvals (repeatable)
    #[arg(long = "operator", value_name = "CALLER")]
    pub operators: Vec<String>,
}

/// What the demo has beside its samples.
#[derive(Args)]
#[command(next_help_heading = "Demo", about = None, long_about = None)]
pub struct DemoFlags {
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

/// Where and for whom to serve.
#[derive(Args)]
#[command(next_help_heading = "Server", about = None, long_about = None)]
pub struct ServerFlags {
    /// The address to listen on; port 0 picks a free one [default: 127.0.0.1:8080]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// memory, sqlite:PATH or postgres://… [default: a SQLite file for this address and program or hub; for mock, memory]
    #[arg(long, env = "A2AX_STORE", hide_env_values = true, value_parser = StoreParser)]
    store: Option<StoreAddress>,
    /// Remove finished tasks, and cancel paused ones, after this long, such as 30d [default: never]
    #[arg(long, value_name = "DURATION")]
    retention: Option<RetentionPeriod>,
    /// How long runs get to finish after SIGTERM; a second signal ends that [default: 10m]
    #[arg(long, value_name = "DURATION")]
    drain: Option<Period>,
    /// The address that the card gives [default: the one that it was asked for at]
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// Sign cards with each private key in this PEM file; it needs a public URL
    #[arg(long, value_name = "FILE")]
    sign_key: Option<PathBuf>,
    /// List gRPC in the card, for the official gRPC clients; Google's ADK refuses such a card
    #[arg(long)]
    list_grpc: bool,
    /// Believe the X-Forwarded headers from this address or network (repeatable)
    #[arg(long = "trust-proxy", value_name = "CIDR")]
    proxies: Vec<String>,
    /// Let pages of this origin call from a browser (repeatable)
    #[arg(long = "allow-origin", value_name = "ORIGIN")]
    origins: Vec<String>,
    /// Allow webhooks at this private host, address or network (repeatable)
    #[arg(long = "allow-push-to", value_name = "HOST")]
    push_hosts: Vec<String>,
    /// Run a repeated message again instead of giving the first one's outcome
    #[arg(long)]
    no_dedupe: bool,
    /// Serve TLS with the certificate chain in this PEM file
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The certificate's key [default: in the --tls-cert file]
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// How to write the log on stderr [default: text]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(LogFormat::NAMES).try_map(|name| name.parse::<LogFormat>()))]
    log_format: Option<LogFormat>,

    #[command(flatten)]
    callers: CallerFlags,
    #[command(flatten)]
    limits: LimitFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Callers")]
struct CallerFlags {
    /// Let a caller in with this bearer token (repeatable)
    #[arg(long = "token", value_name = "CALLER=SECRET", env = "A2AX_TOKENS", hide_env_values = true)]
    tokens: Vec<String>,
    /// Let a caller in with this key in X-API-Key (repeatable)
    #[arg(long = "key", value_name = "CALLER=SECRET", env = "A2AX_KEYS", hide_env_values = true)]
    keys: Vec<String>,
    /// Let in the holders of JWTs from this OpenID Connect issuer
    #[arg(long, value_name = "URL", requires = "jwt_audience")]
    jwt_issuer: Option<String>,
    /// The audience that those JWTs must name; of several, one (repeatable)
    #[arg(long, value_name = "AUDIENCE", requires = "jwt_issuer")]
    jwt_audience: Vec<String>,
    /// A scope that clients are told to ask that issuer for (repeatable)
    #[arg(long = "jwt-scope", value_name = "SCOPE", requires = "jwt_issuer")]
    jwt_scopes: Vec<String>,
    /// Where the issuer's keys are [default: where its configuration says]
    #[arg(long, value_name = "URL", requires = "jwt_issuer")]
    jwks_url: Option<String>,
    /// Let in the callers whom the hub at this public URL names in A2AX-Caller
    #[arg(long, value_name = "URL", requires = "hub_agent")]
    trust_hub: Option<String>,
    /// This agent's name at that hub, which its tokens must have as their audience
    #[arg(long, value_name = "NAME", requires = "trust_hub")]
    hub_agent: Option<String>,
    /// Let anybody in
    #[arg(long)]
    no_auth: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
struct LimitFlags {
    /// The most MiB in a request or an event [default: 32]
    #[arg(long, value_name = "MIB", value_parser = above_zero::<NonZeroU16>)]
    max_body: Option<NonZeroU16>,
    /// The most MiB of text in a message [default: 8]
    #[arg(long, value_name = "MIB", value_parser = above_zero::<NonZeroU16>)]
    max_text: Option<NonZeroU16>,
    /// The most parts in a message [default: 1024]
    #[arg(long, value_name = "N", value_parser = above_zero::<NonZeroUsize>)]
    max_parts: Option<NonZeroUsize>,
    /// How deep a request's JSON may nest [default: 128]
    #[arg(long, value_name = "N", value_parser = above_zero::<NonZeroUsize>)]
    max_depth: Option<NonZeroUsize>,
    /// The most MiB in one task [default: 128]
    #[arg(long, value_name = "MIB", value_parser = above_zero::<NonZeroU16>)]
    max_output: Option<NonZeroU16>,
    /// How long one run may take; 0 is no bound [default: 1h]
    #[arg(long, value_name = "DURATION")]
    run_timeout: Option<Period>,
    /// The most runs at once [default: 32 of a program; what the workers take; for mock, 10000]
    #[arg(long, value_name = "N", value_parser = above_zero::<NonZeroUsize>)]
    max_runs: Option<NonZeroUsize>,
    /// The most runs of one caller at once [default: no limit of their own]
    #[arg(long, value_name = "N", value_parser = above_zero::<NonZeroUsize>)]
    max_caller_runs: Option<NonZeroUsize>,
    /// The most messages that wait for a free slot, for each agent; 0 refuses them [default: 100000]
    #[arg(long, value_name = "N")]
    max_queued: Option<usize>,
    /// The most MiB in the messages that wait, for each agent [default: 512]
    #[arg(long, value_name = "MIB", value_parser = above_zero::<NonZeroU16>)]
    max_queued_size: Option<NonZeroU16>,
    /// The most requests of one caller in a second [default: no limit of their own]
    #[arg(long, value_name = "N", value_parser = above_zero::<NonZeroU32>)]
    max_rate: Option<NonZeroU32>,
    /// The most MiB of memory for large messages and tasks; give the process about twice that [default: 1152]
    #[arg(long, value_name = "MIB", value_parser = above_zero::<NonZeroU16>)]
    max_memory: Option<NonZeroU16>,
    /// The most open connections, and the most streams and blocking sends [default: 16384]
    #[arg(long, value_name = "N", value_parser = above_zero::<NonZeroUsize>)]
    max_connections: Option<NonZeroUsize>,
    /// How often a quiet stream gets a heartbeat [default: 15s]
    #[arg(long, value_name = "DURATION")]
    heartbeat: Option<Period>,
}

impl Program {
    /// `None` if the flags name no program.
    pub fn plan(self, hosting: &Hosting) -> Result<Option<ProgramPlan>, Failure> {
        if self.command.is_empty() {
            return Ok(None);
        }
        let mut plan = ProgramPlan::new(self.command)
            .map_err(|error| Failure::usage(error, "name the program and its arguments after --"))?;
        let mode = if self.json_lines { Mode::JsonLines } else { Mode::Text };
        let mut command = plan.command.mode(mode).attempts(self.attempts).tenants(Tenants::Only(self.tenants));
        command = command.one_turn_at_a_time(!self.parallel_turns);
        if self.inherit_env {
            command = command.inherit_env();
        }
        for given in &self.environment {
            let (name, value) = variable(given)?;
            command = command.env(name, value);
        }
        if let Some(most) = hosting.limits.max_runs {
            command = command.max_runs(most.get());
        }
        if let Some(turns) = self.turns {
            command = command.turns(turns);
        }
        plan.command = command;
        if self.worker || self.workers.is_some() {
            let count = self.workers.map_or(NonZeroUsize::MIN, Into::into);
            plan.workers = Some(WorkerOptions { count, reload: self.reload });
        } else if self.reload {
            return Err(Failure::usage("only a worker can be reloaded", "add --worker, or leave out --reload"));
        }
        plan.name = self.name;
        plan.description = self.description;
        plan.card = self.card;
        Ok(Some(plan))
    }
}

/// Reads `NAME=VALUE`, or a `NAME` among the server's own variables.
fn variable(given: &str) -> Result<(&str, OsString), Failure> {
    let set = given.split_once('=').map(|(name, value)| (name, value.into()));
    set.or_else(|| Some((given, env::var_os(given)?))).ok_or_else(|| {
        Failure::usage(format_args!("the variable {given} is not set"), "export it, or write --env NAME=VALUE")
    })
}

impl HubFlags {
    pub fn sources(self, hosting: Hosting) -> Result<HubSources, Failure> {
        let mut sources = hub_sources(&self.upstreams, &self.upstream_tokens, self.operators, hosting)?;
        sources.file = self.config;
        sources.hosting.server.identity_key = self.identity_key;
        Ok(sources)
    }
}

impl DemoFlags {
    pub fn sources(self, hosting: Hosting) -> Result<HubSources, Failure> {
        hub_sources(&self.upstreams, &self.upstream_tokens, self.operators, hosting)
    }
}

fn hub_sources(
    upstreams: &[String],
    tokens: &[String],
    operators: Vec<String>,
    hosting: Hosting,
) -> Result<HubSources, Failure> {
    let mut sources = HubSources::default();
    sources.hosting = hosting;
    sources.operators = operators;
    for given in upstreams {
        // It is not quoted back, because the URL may hold a password.
        let pair = given.split_once('=').filter(|(name, _)| !name.contains([':', '/']));
        let (name, url) = pair.ok_or_else(|| Failure::usage("an upstream has no name", "write --upstream NAME=URL"))?;
        sources.upstreams.push((name.trim().to_owned(), AgentConfig::new(url)));
    }
    for (name, token) in named_secrets(tokens, "NAME")? {
        let Some((_, config)) = sources.upstreams.iter_mut().find(|(upstream, _)| upstream == name) else {
            let message = format!("there is a token for {name}, but no --upstream of that name");
            return Err(Failure::usage(message, "an agent in a file takes its credentials there"));
        };
        config.credentials.bearer = Some(Secret::Literal(token.to_owned()));
    }
    Ok(sources)
}

impl ServerFlags {
    pub fn hosting(self) -> Result<Hosting, Failure> {
        let mut hosting = Hosting::default();
        hosting.server.listen = self.listen;
        hosting.server.retention = self.retention;
        hosting.server.drain = self.drain;
        hosting.server.public_url = self.public_url;
        hosting.server.trust_proxies = self.proxies;
        hosting.server.allow_origins = self.origins;
        hosting.server.allow_push_to = self.push_hosts;
        hosting.server.no_dedupe = self.no_dedupe;
        hosting.server.list_grpc = self.list_grpc;
        hosting.server.no_auth = self.callers.no_auth;
        hosting.server.log_format = self.log_format;
        hosting.tls = self.tls_cert.map(|cert| TlsFiles::new(cert, self.tls_key));
        hosting.card_keys = self.sign_key.as_deref().map(a2ax_config::hub::read_signing_keys).transpose()?;
        hosting.limits = self.limits.settings();
        hosting.store = self.store;
        hosting.callers = self.callers.auth()?;
        Ok(hosting)
    }
}

impl CallerFlags {
    fn auth(&self) -> Result<Option<Auth>, Failure> {
        let mut methods = Vec::new();
        let tokens = named_secrets(&self.tokens, "CALLER")?;
        if !tokens.is_empty() {
            methods.push(Auth::tokens(tokens));
        }
        let keys = named_secrets(&self.keys, "CALLER")?;
        if !keys.is_empty() {
            methods.push(Auth::api_keys(API_KEY_HEADER, keys));
        }
        if let Some(issuer) = &self.jwt_issuer {
            let mut jwt = Jwt::with_audiences(issuer.trim(), self.jwt_audience.iter().map(|audience| audience.trim()));
            jwt = jwt.ask_for_scopes(self.jwt_scopes.iter().map(|scope| scope.trim()));
            if let Some(url) = &self.jwks_url {
                jwt = jwt.jwks_url(url);
            }
            methods.push(Auth::jwt(jwt));
        }
        if let Some((hub, agent)) = self.trust_hub.as_ref().zip(self.hub_agent.as_ref()) {
            methods.push(Auth::jwt(Jwt::from_hub(hub.trim(), agent.trim())));
        }
        Ok(methods.into_iter().reduce(Auth::or))
    }
}

impl LimitFlags {
    fn settings(self) -> LimitSettings {
        let mut limits = LimitSettings::default();
        limits.max_body = self.max_body;
        limits.max_text = self.max_text;
        limits.max_parts = self.max_parts;
        limits.max_depth = self.max_depth;
        limits.max_output = self.max_output;
        limits.run_timeout = self.run_timeout;
        limits.max_runs = self.max_runs;
        limits.max_caller_runs = self.max_caller_runs;
        limits.max_queued = self.max_queued;
        limits.max_queued_size = self.max_queued_size;
        limits.max_rate = self.max_rate;
        limits.max_memory = self.max_memory;
        limits.max_connections = self.max_connections;
        limits.heartbeat = self.heartbeat;
        limits
    }
}

fn above_zero<T: FromStr>(text: &str) -> Result<T, &'static str> {
    text.parse().or(Err("expected a whole number above 0, and not too large"))
}

/// Reads `NAME=SECRET` pairs. One value may hold several, a line each, which is how a variable gives more than one.
fn named_secrets<'a>(values: &'a [String], holder: &str) -> Result<Vec<(&'a str, &'a str)>, Failure> {
    let lines = values.iter().flat_map(|value| value.trim_start_matches('\u{feff}').lines());
    // The value may be a bare secret in base64, so it is not quoted back, and its padding is no separator.
    let pair = |line| str::split_once(line, '=').filter(|(_, secret)| !secret.trim().trim_matches('=').is_empty());
    let pairs = lines.filter(|line| !line.trim().is_empty()).map(pair);
    let pairs = pairs.map(|pair| pair.map(|(name, secret)| (name.trim(), secret)));
    let lacking = format!("a token or key lacks its {} or its secret", holder.to_lowercase());
    pairs.collect::<Option<_>>().ok_or_else(|| Failure::usage(lacking, format_args!("write {holder}=SECRET")))
}
