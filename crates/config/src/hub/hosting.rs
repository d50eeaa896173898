//! Where and for whom a server listens: `[server]`, `[tls]` and `[limits]`, and the flags of the same names.
//!
//! The fields' doc comments are also the manual's and the schema's descriptions of these keys.

use std::{
    fs,
    net::SocketAddr,
    num::{NonZeroU16, NonZeroU32, NonZeroUsize},
    path::{Path, PathBuf},
    str::FromStr,
};

use a2ax_server::{Auth, Builder, Limits, Listener, SigningKeys, Tls};
use a2ax_store::Place;
use schemars::JsonSchema;
use serde::{Deserialize, de::value::StrDeserializer};

use super::{ServeError, StoreAddress, StoreOwner, values::TextOrSecret};
use crate::{Error, Period, RetentionPeriod, agent::mebibytes};

const DEFAULT_ADDRESS: &str = "127.0.0.1:8080";

/// The settings of any server, whether it serves a hub, a program or a mock.
///
/// # Examples
///
/// ```
/// use a2ax_config::hub::Hosting;
/// use a2ax_server::{Auth, Builder};
///
/// let mut hosting = Hosting::default();
/// hosting.server.retention = Some("30d".parse()?);
/// hosting.limits.max_rate = Some(50.try_into()?);
/// hosting.configure(Builder::new(Auth::anonymous())).check()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Hosting {
    /// The address, and what the server allows.
    pub server: ServerSettings,
    /// The certificate, if the server speaks TLS itself.
    pub tls: Option<TlsFiles>,
    /// The keys that cards are signed with.
    pub card_keys: Option<SigningKeys>,
    /// The limits.
    pub limits: LimitSettings,
    /// Where tasks are kept.
    pub store: Option<StoreAddress>,
    /// Who may call, beside the callers in a hub's file.
    pub callers: Option<Auth>,
}

/// Where the server listens, and what it allows.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ServerSettings {
    /// The `HOST:PORT` to listen on. Port 0 picks a free one.
    #[schemars(extend("default" = DEFAULT_ADDRESS))]
    pub listen: Option<String>,
    /// Where tasks are kept: `memory`, `sqlite:PATH` or `postgres://…`. With a password it must be a secret.
    /// Without this key, it is a SQLite file in the state folder, for this address and this hub's file.
    pub(super) store: Option<TextOrSecret>,
    /// How long a finished task is kept, and a paused one may wait, such as `30d`. Without it, tasks stay for ever.
    pub retention: Option<RetentionPeriod>,
    /// How long runs get to finish after SIGTERM. Zero cuts them off at once.
    #[schemars(extend("default" = Period(Builder::DEFAULT_DRAIN)))]
    pub drain: Option<Period>,
    /// The address that cards give. Without it, a card gives the address that it was asked for at.
    pub public_url: Option<String>,
    /// A PEM file of private keys, each of which signs every card. It needs `public_url`.
    pub(super) sign_key: Option<PathBuf>,
    /// The addresses and networks of the proxies whose `X-Forwarded` headers are believed.
    pub trust_proxies: Vec<String>,
    /// The origins whose pages may call from a browser.
    pub allow_origins: Vec<String>,
    /// The private hosts, addresses and networks where webhooks may be.
    pub allow_push_to: Vec<String>,
    /// Whether to run a message with a known id again, in place of giving the first one's outcome.
    pub no_dedupe: bool,
    /// Whether cards list gRPC, as the official gRPC clients need. Google's ADK refuses such a card.
    pub list_grpc: bool,
    /// Whether to let anybody in. A file that has it can have no callers, operators or `[jwt]`.
    pub no_auth: bool,
    /// A PEM file with the private key that signs the tokens of `identity = "jwt"`. Of several keys in it the first
    /// signs, and all are published.
    pub identity_key: Option<PathBuf>,
    /// How to write the log on standard error.
    #[serde(deserialize_with = "crate::agent::as_text::deserialize")]
    #[schemars(with = "Option<String>", extend("enum" = LogFormat::NAMES, "default" = "text"))]
    pub log_format: Option<LogFormat>,
}

/// How a server writes its log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum LogFormat {
    /// For people.
    Text,
    /// One JSON object on each line.
    Json,
}

/// The certificate to serve TLS with.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct TlsFiles {
    /// A PEM file with the certificate chain.
    pub cert: PathBuf,
    /// A PEM file with the certificate's key, if that is not in `cert`.
    pub key: Option<PathBuf>,
}

/// The limits on what callers send, and on what runs at once.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LimitSettings {
    /// The most MiB in a request or an event.
    #[schemars(extend("default" = Limits::default().request_bytes >> 20))]
    pub max_body: Option<NonZeroU16>,
    /// The most MiB of text in a message.
    #[schemars(extend("default" = Limits::default().text_bytes >> 20))]
    pub max_text: Option<NonZeroU16>,
    /// The most parts in a message.
    #[schemars(extend("default" = Limits::default().parts))]
    pub max_parts: Option<NonZeroUsize>,
    /// How deep a request's JSON may nest.
    #[schemars(extend("default" = Limits::default().json_depth))]
    pub max_depth: Option<NonZeroUsize>,
    /// The most MiB in one task.
    #[schemars(extend("default" = Limits::default().task_bytes >> 20))]
    pub max_output: Option<NonZeroU16>,
    /// How long one run of a program may take. Zero is no bound.
    #[schemars(extend("default" = Period(Limits::default().run_time)))]
    pub run_timeout: Option<Period>,
    /// The most runs at once, of all agents together.
    #[schemars(extend("default" = Limits::default().runs))]
    pub max_runs: Option<NonZeroUsize>,
    /// The most runs of one caller at once. Without it, a caller has no limit of their own.
    pub max_caller_runs: Option<NonZeroUsize>,
    /// The most messages that wait for a free slot, for each agent. With zero, such a message is refused.
    #[schemars(extend("default" = Limits::default().queued))]
    pub max_queued: Option<usize>,
    /// The most MiB in the messages that wait, for each agent.
    #[schemars(extend("default" = Limits::default().queued_bytes >> 20))]
    pub max_queued_size: Option<NonZeroU16>,
    /// The most requests of one caller in a second. Without it, there is no limit.
    pub max_rate: Option<NonZeroU32>,
    /// The most MiB of memory for large requests, replies, and running tasks' messages and output. Give the process about twice that.
    #[schemars(extend("default" = Limits::default().memory() >> 20))]
    pub max_memory: Option<NonZeroU16>,
    /// The most open connections, and the most streams and blocking sends at once.
    #[schemars(extend("default" = 16_384))]
    pub max_connections: Option<NonZeroUsize>,
    /// How often a quiet stream gets a heartbeat.
    #[schemars(extend("default" = "15s"))]
    pub heartbeat: Option<Period>,
}

/// The address to bind for what a user typed. A port alone is on loopback.
pub fn listen_address(given: &str) -> String {
    let given = given.trim();
    let port = given.strip_prefix(':').unwrap_or(given).parse::<u16>();
    port.map_or(given.to_owned(), |port| format!("127.0.0.1:{port}"))
}

impl Hosting {
    /// Fills in what this leaves open from `fallback`. Lists and callers add up.
    #[must_use]
    pub fn merge(self, fallback: Self) -> Self {
        Self {
            server: self.server.merge(fallback.server),
            tls: self.tls.or(fallback.tls),
            card_keys: self.card_keys.or(fallback.card_keys),
            limits: self.limits.merge(fallback.limits),
            store: self.store.or(fallback.store),
            callers: self.callers.into_iter().chain(fallback.callers).reduce(Auth::or),
        }
    }

    /// Who may call. `None` if these settings do not say.
    pub fn auth(&self) -> Option<Auth> {
        let anybody = self.server.no_auth.then(Auth::anonymous);
        self.callers.clone().into_iter().chain(anybody).reduce(Auth::or)
    }

    /// Starts to listen.
    ///
    /// # Errors
    ///
    /// Fails if the address is wrong or taken, or if the certificate cannot be used.
    pub async fn bind(&self) -> Result<Listener, Error> {
        let address = listen_address(self.server.listen.as_deref().unwrap_or(DEFAULT_ADDRESS));
        let bound = Listener::bind(&address).await;
        let mut listener = bound.map_err(|source| ServeError::Listen { address, source })?;
        if let Some(files) = &self.tls {
            listener = listener.tls(files.read()?);
        }
        if let Some(most) = self.limits.max_connections {
            listener = listener.max_connections(most.get());
        }
        Ok(listener)
    }

    /// The store that is given, or else a SQLite file in the state folder, which only this owner gets at this address.
    ///
    /// # Errors
    ///
    /// Fails if the file is needed and the state folder cannot be used.
    pub async fn store_or_file(&self, bound: SocketAddr, owner: &StoreOwner) -> Result<StoreAddress, Error> {
        match &self.store {
            Some(store) => Ok(store.clone()),
            None => Ok(StoreAddress::Durable(Place::Sqlite(owner.file(bound).await?))),
        }
    }

    /// Gives a server's builder these settings, apart from the store and the callers.
    pub fn configure(&self, mut builder: Builder) -> Builder {
        let server = &self.server;
        builder = builder.limits(self.limits.resolve());
        if let Some(heartbeat) = self.limits.heartbeat {
            builder = builder.heartbeat(heartbeat.as_bound());
        }
        if let Some(retention) = server.retention.and_then(RetentionPeriod::duration) {
            builder = builder.retention(retention);
        }
        if let Some(Period(drain)) = server.drain {
            builder = builder.drain(drain);
        }
        if let Some(url) = &server.public_url {
            builder = builder.public_url(url);
        }
        if let Some(keys) = &self.card_keys {
            builder = builder.sign_cards(keys.clone());
        }
        for network in &server.trust_proxies {
            builder = builder.trust_proxy(network);
        }
        for origin in &server.allow_origins {
            builder = builder.allow_origin(origin);
        }
        for host in &server.allow_push_to {
            builder = builder.allow_push_to(host);
        }
        if server.list_grpc {
            builder = builder.list_grpc();
        }
        if server.no_dedupe {
            builder = builder.dedupe(None);
        }
        builder
    }
}

impl ServerSettings {
    fn merge(self, fallback: Self) -> Self {
        Self {
            listen: self.listen.or(fallback.listen),
            store: self.store.or(fallback.store),
            retention: self.retention.or(fallback.retention),
            drain: self.drain.or(fallback.drain),
            public_url: self.public_url.or(fallback.public_url),
            sign_key: self.sign_key.or(fallback.sign_key),
            trust_proxies: [self.trust_proxies, fallback.trust_proxies].concat(),
            allow_origins: [self.allow_origins, fallback.allow_origins].concat(),
            allow_push_to: [self.allow_push_to, fallback.allow_push_to].concat(),
            no_dedupe: self.no_dedupe || fallback.no_dedupe,
            list_grpc: self.list_grpc || fallback.list_grpc,
            no_auth: self.no_auth || fallback.no_auth,
            identity_key: self.identity_key.or(fallback.identity_key),
            log_format: self.log_format.or(fallback.log_format),
        }
    }
}

impl LogFormat {
    /// The names that it is parsed from.
    pub const NAMES: [&str; 2] = ["text", "json"];
}

impl FromStr for LogFormat {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(StrDeserializer::new(&text.trim().to_ascii_lowercase()))
    }
}

impl TlsFiles {
    /// The chain in `cert`, with the key in `key` or else in the same file.
    pub fn new(cert: PathBuf, key: Option<PathBuf>) -> Self {
        Self { cert, key }
    }

    pub(super) fn read(&self) -> Result<Tls, Error> {
        let read = |path: &Path| fs::read(path).map_err(Error::read(path));
        Ok(Tls::from_pem(&read(&self.cert)?, &read(self.key.as_ref().unwrap_or(&self.cert))?)?)
    }
}

impl LimitSettings {
    fn merge(self, fallback: Self) -> Self {
        Self {
            max_body: self.max_body.or(fallback.max_body),
            max_text: self.max_text.or(fallback.max_text),
            max_parts: self.max_parts.or(fallback.max_parts),
            max_depth: self.max_depth.or(fallback.max_depth),
            max_output: self.max_output.or(fallback.max_output),
            run_timeout: self.run_timeout.or(fallback.run_timeout),
            max_runs: self.max_runs.or(fallback.max_runs),
            max_caller_runs: self.max_caller_runs.or(fallback.max_caller_runs),
            max_queued: self.max_queued.or(fallback.max_queued),
            max_queued_size: self.max_queued_size.or(fallback.max_queued_size),
            max_rate: self.max_rate.or(fallback.max_rate),
            max_memory: self.max_memory.or(fallback.max_memory),
            max_connections: self.max_connections.or(fallback.max_connections),
            heartbeat: self.heartbeat.or(fallback.heartbeat),
        }
    }

    /// The server's default limits, with those that are set here in their place.
    pub(super) fn resolve(&self) -> Limits {
        let bytes = |count: NonZeroU16| mebibytes(count.get());
        let mut limits = Limits::default();
        limits.request_bytes = self.max_body.map_or(limits.request_bytes, bytes);
        limits.event_bytes = self.max_body.map_or(limits.event_bytes, bytes);
        limits.text_bytes = self.max_text.map_or(limits.text_bytes, bytes);
        limits.task_bytes = self.max_output.map_or(limits.task_bytes, bytes);
        limits.parts = self.max_parts.map_or(limits.parts, NonZeroUsize::get);
        limits.json_depth = self.max_depth.map_or(limits.json_depth, NonZeroUsize::get);
        limits.run_time = self.run_timeout.map_or(limits.run_time, Period::as_bound);
        limits.runs = self.max_runs.map_or(limits.runs, NonZeroUsize::get);
        limits.runs_per_caller = self.max_caller_runs.map(NonZeroUsize::get);
        limits.queued = self.max_queued.unwrap_or(limits.queued);
        limits.queued_bytes = self.max_queued_size.map_or(limits.queued_bytes, bytes);
        limits.requests_per_second = self.max_rate.map(NonZeroU32::get);
        limits.subscriptions = self.max_connections.map_or(limits.subscriptions, NonZeroUsize::get);
        let memory = self.max_memory.map_or(limits.memory(), bytes);
        limits.with_memory(memory)
    }
}
