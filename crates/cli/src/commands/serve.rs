//! `a2ax serve` and `a2ax mock`.

use std::{
    env, fs, io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::Path,
};

use a2ax_hub::{Command, Mode};
use a2ax_proto::{AgentCard, Fields, codec};
use a2ax_server::{Agent, Auth, Builder, ConfigError, Jwt, Limits, Listener, Server, Tenants, Tls};
use a2ax_store::Place;
use a2ax_testkit::Mock;
use tracing_subscriber::filter::LevelFilter;

use crate::{
    args::{Hosting, Program, StoreChoice},
    failure::{Exit, Failure},
    home,
    output::Output,
    own_token,
};

/// The caller who holds the token that the server makes itself.
const OWNER: &str = "owner";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// Open on loopback, and forgetful.
    Trying,
    Serving,
}

pub fn mock(hosting: &Hosting, output: &Output) -> Result<Exit, Failure> {
    host(Mock::default(), hosting, Purpose::Trying, output)
}

pub fn program(given: Program, hosting: &Hosting, output: &Output) -> Result<Exit, Failure> {
    let mut words = given.command.into_iter();
    let command = Command::new(words.next().unwrap_or_default(), words);
    let mut command = command.map_err(|error| Failure::usage(error, "name the program and its arguments after --"))?;
    for variable in &given.environment {
        let set = variable.split_once('=').map(|(name, value)| (name, value.into()));
        let (name, value) = set.or_else(|| Some((variable, env::var_os(variable)?))).ok_or_else(|| {
            Failure::usage(format_args!("the variable {variable} is not set"), "export it, or write --env NAME=VALUE")
        })?;
        command = command.env(name, value);
    }
    let own = command.card();
    let named =
        a2ax_server::card(given.name.clone().unwrap_or(own.name), given.description.clone().unwrap_or(own.description));
    let mut card = given.card.as_deref().map(|path| read_card(path, &named)).transpose()?.unwrap_or(named);
    (card.name, card.description) = (given.name.unwrap_or(card.name), given.description.unwrap_or(card.description));
    let mode = if given.json_lines { Mode::JsonLines } else { Mode::Text };
    let command = command.with_card(card).mode(mode).tenants(Tenants::Only(given.tenants));
    host(hosting.bounds.max_runs.into_iter().fold(command, Command::max_runs), hosting, Purpose::Serving, output)
}

/// The file need not be a whole card: what it leaves out stays as in `defaults`.
fn read_card(path: &Path, defaults: &AgentCard) -> Result<AgentCard, Failure> {
    let invalid = |why: &dyn std::fmt::Display| {
        Failure::usage(
            format_args!("{} is not an agent card: {why}", path.display()),
            "see docs/serving.md for an example",
        )
    };
    let given: Fields = codec::from_json(&read(path)?, codec::DEFAULT_MAX_DEPTH).map_err(|error| invalid(&error))?;
    let merged = serde_json::to_string(defaults).and_then(|defaults| serde_json::from_str(&defaults)).and_then(
        |mut all: Fields| {
            all.merge(given);
            serde_json::from_str(&serde_json::to_string(&all)?)
        },
    );
    // A position in the merged text would only mislead.
    merged.map_err(|error| invalid(&error.to_string().split(" at line ").next().unwrap_or_default()))
}

fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    fs::read(path).map_err(|error| Failure::unreadable(path, &error))
}

fn host(agent: impl Agent, hosting: &Hosting, purpose: Purpose, output: &Output) -> Result<Exit, Failure> {
    let level = if output.verbose { LevelFilter::DEBUG } else { LevelFilter::INFO };
    tracing_subscriber::fmt().with_writer(io::stderr).with_target(false).with_max_level(level).init();
    raise_file_limit();
    let runtime =
        tokio::runtime::Runtime::new().map_err(|error| io_failure(&error, "check the limit on open files"))?;
    let result = runtime.block_on(serve(agent, hosting, purpose, output));
    // Waits for runs to be dropped, which ends their programs, but not for a name lookup that hangs.
    runtime.shutdown_timeout(std::time::Duration::from_secs(2));
    result
}

async fn serve(agent: impl Agent, hosting: &Hosting, purpose: Purpose, output: &Output) -> Result<Exit, Failure> {
    let given_auth = hosting.auth()?;
    let listener = hosting.listener().await?;
    let (bound, name) = (listener.address(), agent.card().name);
    let address = callable(bound);
    let (auth, held) = match given_auth {
        Some(auth) => (auth, None),
        None if purpose == Purpose::Trying && bound.ip().is_loopback() => (Auth::anonymous(), None),
        None => own_token::hold(address).map(|held| (Auth::tokens([(OWNER, &held.token)]), Some(held)))?,
    };
    let store = match &hosting.store {
        Some(given) => given.clone(),
        None if purpose == Purpose::Serving => StoreChoice::At(Place::Sqlite(home::server_file(bound, "db")?)),
        None => StoreChoice::Memory,
    };
    let server = hosting.configure(Server::builder(agent, auth)).shared_store(store.open().await?).build()?;
    let mut signals = Signals::new().map_err(|error| io_failure(&error, "check the limit on open files"))?;

    let url = format!("{}://{address}", if hosting.tls_cert.is_some() { "https" } else { "http" });
    let exposed = if bound.ip().is_loopback() { String::new() } else { format!(" (listening on {bound})") };
    output.aside(&format!("Serving {name} at {url}{exposed}"));
    output.aside(&format!("Tasks are kept in {}", store.describe()));
    if let Some(held) = &held {
        output.aside(&format!(
            "Callers need the bearer token in {}; your own a2ax finds it by itself",
            held.path.display()
        ));
    }
    // With a public URL, the card leads away from here.
    let flag = if hosting.public_url.is_some() { "--endpoint" } else { "-u" };
    output.aside(&format!("Try: a2ax send {flag} {url} hello"));

    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let impatience = async {
        signals.next().await;
        output.aside("Stopping; press Ctrl-C to stop at once");
        drop(stop);
        signals.next().await;
    };
    tokio::select! {
        () = server.serve(listener, async { stopped.await.unwrap_or_default() }) => Ok(Exit::Done),
        () = impatience => Ok(Exit::Interrupted),
    }
}

/// A wildcard is an address to listen on, not to call.
fn callable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}

fn io_failure(error: &dyn std::fmt::Display, hint: &str) -> Failure {
    Failure::new(Exit::Error, "io", error, hint)
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::usage(error, "see --help")
    }
}

impl Hosting {
    async fn listener(&self) -> Result<Listener, Failure> {
        let given = self.listen.trim();
        let port = given.strip_prefix(':').unwrap_or(given).parse::<u16>();
        let address = port.map_or(given.to_owned(), |port| format!("127.0.0.1:{port}"));
        let mut listener = Listener::bind(&address).await.map_err(|error| {
            let message = format_args!("cannot listen on {address}: {error}");
            match error.kind() {
                io::ErrorKind::InvalidInput => Failure::usage(message, "write --listen HOST:PORT"),
                _ => io_failure(&message, "choose another address with --listen HOST:PORT"),
            }
        })?;
        if let Some(path) = &self.tls_cert {
            listener = listener.tls(Tls::from_pem(&read(path)?, &read(self.tls_key.as_ref().unwrap_or(path))?)?);
        }
        Ok(self.bounds.max_connections.into_iter().map(usize::from).fold(listener, Listener::max_connections))
    }

    /// `None` if the flags say nothing about callers.
    fn auth(&self) -> Result<Option<Auth>, Failure> {
        let callers = &self.callers;
        let (tokens, keys) = (secrets(&callers.tokens)?, secrets(&callers.keys)?);
        let jwt = callers.jwt_issuer.as_ref().zip(callers.jwt_audience.as_ref());
        let jwt = jwt.map(|(issuer, audience)| Jwt::new(issuer.trim(), audience.trim()));
        let methods = [
            (!tokens.is_empty()).then(|| Auth::tokens(tokens)),
            (!keys.is_empty()).then(|| Auth::api_keys("X-API-Key", keys)),
            jwt.map(|jwt| Auth::jwt(callers.jwks_url.iter().fold(jwt, Jwt::jwks_url))),
            callers.no_auth.then(Auth::anonymous),
        ];
        Ok(methods.into_iter().flatten().reduce(Auth::or))
    }

    fn configure(&self, mut builder: Builder) -> Builder {
        let (bounds, default) = (&self.bounds, Limits::default());
        let bytes = |mib: Option<u16>, otherwise| mib.map_or(otherwise, |mib| usize::from(mib).saturating_mul(1 << 20));
        let request_bytes = bytes(bounds.max_body, default.request_bytes);
        builder = builder.limits(Limits {
            request_bytes,
            total_request_bytes: default.total_request_bytes.max(request_bytes),
            event_bytes: bytes(bounds.max_body, default.event_bytes),
            text_bytes: bytes(bounds.max_text, default.text_bytes),
            task_bytes: bytes(bounds.max_output, default.task_bytes),
            parts: bounds.max_parts.unwrap_or(default.parts),
            json_depth: bounds.max_depth.unwrap_or(default.json_depth),
            run_time: bounds.run_timeout.unwrap_or(default.run_time),
            runs: bounds.max_runs.unwrap_or(default.runs),
            runs_per_caller: bounds.max_caller_runs,
            requests_per_second: bounds.max_rate,
            ..default
        });
        builder = bounds.heartbeat.into_iter().fold(builder, Builder::heartbeat);
        builder = self.retention.into_iter().fold(builder, Builder::retention);
        builder = self.public_url.iter().fold(builder, |builder, url| builder.public_url(url));
        builder = self.proxies.iter().fold(builder, |builder, network| builder.trust_proxy(network));
        builder = self.origins.iter().fold(builder, |builder, origin| builder.allow_origin(origin));
        builder = self.push_hosts.iter().fold(builder, |builder, host| builder.allow_push_to(host));
        if self.no_dedupe { builder.dedupe(None) } else { builder }
    }
}

/// One value may hold several pairs, a line each, which is how a variable gives more than one.
fn secrets(values: &[String]) -> Result<Vec<(&str, &str)>, Failure> {
    let lines = values
        .iter()
        .flat_map(|value| value.trim_start_matches('\u{feff}').lines())
        .filter(|line| !line.trim().is_empty());
    // Nothing is quoted back, and padding is no separator: the value may be a bare secret.
    let pair = |line| str::split_once(line, '=').filter(|(_, secret)| !secret.trim().trim_matches('=').is_empty());
    let pairs = lines.map(|line| pair(line).map(|(caller, secret)| (caller.trim(), secret)));
    pairs
        .collect::<Option<_>>()
        .ok_or_else(|| Failure::usage("a token or key lacks its caller or its secret", "write CALLER=SECRET"))
}

/// Each connection takes a file descriptor, and the usual soft limit is 1,024.
fn raise_file_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        let wanted = limit.maximum.unwrap_or(u64::MAX).min(65_536);
        setrlimit(Resource::Nofile, Rlimit { current: limit.current.map(|now| now.max(wanted)), ..limit }).ok();
    }
}

/// Ctrl-C and SIGTERM, caught from the moment that this is made.
struct Signals {
    #[cfg(unix)]
    both: [tokio::signal::unix::Signal; 2],
}

impl Signals {
    fn new() -> io::Result<Self> {
        #[cfg(unix)]
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self {
            #[cfg(unix)]
            both: [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?],
        })
    }

    async fn next(&mut self) {
        #[cfg(unix)]
        futures_util::future::select_all(self.both.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
        #[cfg(not(unix))]
        tokio::signal::ctrl_c().await.ok();
    }
}
