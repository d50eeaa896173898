//! `a2ax serve -- COMMAND`, `a2ax mock`, and the flags that every server takes.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use a2ax_hub::{Command, Mode};
use a2ax_proto::{AgentCard, Fields, codec};
use a2ax_server::{Agent, Auth, Builder, ConfigError, Jwt, Limits, Listener, Server, Tenants, Tls};
use a2ax_store::{Memory, Sqlite, Store};
use a2ax_testkit::Mock;
use tracing_subscriber::filter::LevelFilter;

use super::process::{Greeting, Signals, callable, in_runtime};
use crate::{
    args::{Hosting, Program, StoreChoice},
    failure::{Exit, Failure},
    home,
    output::Output,
    own_token,
};

/// The caller who holds the token that the server makes itself.
pub const OWNER: &str = "owner";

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
pub fn read_card(path: &Path, defaults: &AgentCard) -> Result<AgentCard, Failure> {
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
    in_runtime(hosting, output, serve(agent, hosting, purpose, output))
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
    let default_file = || (purpose == Purpose::Serving).then(|| home::server_file(bound, "db")).transpose();
    let (store, kept) = hosting.open_store(default_file).await?;
    let server = hosting.configure(Server::builder(agent, auth)).shared_store(store).build()?;
    let signals = Signals::new()?;
    Greeting { what: &name, path: "", bound, kept: &kept, held: held.as_ref() }.say(hosting, output);
    Ok(signals.stop(hosting, output, |stop| server.serve(listener, stop)).await)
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
    pub async fn listener(&self) -> Result<Listener, Failure> {
        let given = self.listen.as_deref().unwrap_or("127.0.0.1:8080").trim();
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
    pub fn auth(&self) -> Result<Option<Auth>, Failure> {
        let callers = &self.callers;
        let (tokens, keys) = (secrets(&callers.tokens, "CALLER")?, secrets(&callers.keys, "CALLER")?);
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

    /// The store, and the end of a sentence that says where it is.
    pub async fn open_store(
        &self,
        default_file: impl FnOnce() -> Result<Option<PathBuf>, Failure>,
    ) -> Result<(Arc<dyn Store>, String), Failure> {
        let choice = match &self.store {
            Some(choice) => choice.clone(),
            None => default_file()?.map_or(StoreChoice::Memory, StoreChoice::Sqlite),
        };
        let unopened = |error| Failure::new(Exit::Error, "store", error, "--store sqlite:PATH names the file");
        Ok(match choice {
            StoreChoice::Memory => (Arc::new(Memory::new()), "memory".into()),
            StoreChoice::Sqlite(path) => (Arc::new(Sqlite::open(&path).await.map_err(unopened)?), path.display().to_string()),
        })
    }

    pub fn limits(&self) -> Limits {
        let (bounds, default) = (&self.bounds, Limits::default());
        let bytes = |mib: Option<u16>, otherwise| mib.map_or(otherwise, |mib| usize::from(mib).saturating_mul(1 << 20));
        let request_bytes = bytes(bounds.max_body, default.request_bytes);
        Limits {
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
        }
    }

    pub fn configure(&self, mut builder: Builder) -> Builder {
        builder = builder.limits(self.limits());
        builder = self.bounds.heartbeat.into_iter().fold(builder, Builder::heartbeat);
        builder = self.retention.into_iter().fold(builder, Builder::retention);
        builder = self.public_url.iter().fold(builder, |builder, url| builder.public_url(url));
        builder = self.proxies.iter().fold(builder, |builder, network| builder.trust_proxy(network));
        builder = self.origins.iter().fold(builder, |builder, origin| builder.allow_origin(origin));
        builder = self.push_hosts.iter().fold(builder, |builder, host| builder.allow_push_to(host));
        if self.no_dedupe { builder.dedupe(None) } else { builder }
    }
}

/// One value may hold several pairs, a line each, which is how a variable gives more than one.
pub fn secrets<'a>(values: &'a [String], holder: &str) -> Result<Vec<(&'a str, &'a str)>, Failure> {
    let lines = values
        .iter()
        .flat_map(|value| value.trim_start_matches('\u{feff}').lines())
        .filter(|line| !line.trim().is_empty());
    // Nothing is quoted back, and padding is no separator: the value may be a bare secret.
    let pair = |line| str::split_once(line, '=').filter(|(_, secret)| !secret.trim().trim_matches('=').is_empty());
    let pairs = lines.map(|line| pair(line).map(|(caller, secret)| (caller.trim(), secret)));
    pairs
        .collect::<Option<_>>()
        .ok_or_else(|| Failure::usage(format_args!("a token or key lacks its {} or its secret", holder.to_lowercase()), format_args!("write {holder}=SECRET")))
}

