//! A server's process: its log, its runtime, its first words and its signals.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
};

use futures_util::future::BoxFuture;
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    prelude::*,
};

use super::io_failure;
use crate::{
    args::{Hosting, LogFormat, StoreChoice},
    failure::{Exit, Failure},
    output::Output,
    own_token::Held,
};

pub fn in_runtime(
    hosting: &Hosting,
    output: &Output,
    serve: impl Future<Output = Result<Exit, Failure>>,
) -> Result<Exit, Failure> {
    let level = if output.verbose { LevelFilter::DEBUG } else { LevelFilter::INFO };
    let log = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
    let log = match hosting.log_format {
        Some(LogFormat::Json) => log.json().flatten_event(true).with_span_list(false).boxed(),
        _ => log.boxed(),
    };
    // Only our own events are known to hold no secrets.
    tracing_subscriber::registry().with(log).with(Targets::new().with_target("a2ax", level)).init();
    raise_file_limit();
    let runtime = tokio::runtime::Runtime::new().map_err(no_descriptor)?;
    let result = runtime.block_on(serve);
    // Waits for runs to be dropped, which ends their programs, but not for a name lookup that hangs.
    runtime.shutdown_timeout(std::time::Duration::from_secs(2));
    result
}

fn no_descriptor(error: io::Error) -> Failure {
    io_failure(&error, "check the limit on open files")
}

/// What a server says once it listens.
pub struct Greeting<'a> {
    pub what: &'a str,
    /// Where an agent to try is.
    pub path: &'a str,
    pub bound: SocketAddr,
    pub store: &'a StoreChoice,
    pub held: Option<&'a Held>,
}

impl Greeting<'_> {
    pub fn say(&self, hosting: &Hosting, output: &Output) {
        let Self { what, path, bound, store, held } = self;
        let say = |line: String| tell(hosting, output, &line);
        let url = self.url(hosting);
        let exposed = if bound.ip().is_loopback() { String::new() } else { format!(" (listening on {bound})") };
        say(format!("Serving {what} at {url}{exposed}"));
        say(format!("Tasks are kept in {}", store.describe()));
        if let Some(Held { path, .. }) = held {
            say(format!("Callers need the bearer token in {}; your own a2ax finds it by itself", path.display()));
        }
        // With a public URL, the card leads away from here.
        let flag = if hosting.public_url.is_some() { "--endpoint" } else { "-u" };
        say(format!("Try: a2ax send {flag} {url}{path} hello"));
    }

    pub fn dashboard(&self, hosting: &Hosting) -> String {
        let base = hosting.public_url.clone().unwrap_or_else(|| self.url(hosting));
        format!("{}/dashboard/", base.trim().trim_end_matches('/'))
    }

    fn url(&self, hosting: &Hosting) -> String {
        format!("{}://{}", if hosting.tls_cert.is_some() { "https" } else { "http" }, callable(self.bound))
    }
}

/// A log of JSON lines holds nothing else.
pub fn tell(hosting: &Hosting, output: &Output, line: &str) {
    match hosting.log_format {
        Some(LogFormat::Json) => tracing::info!("{line}"),
        _ => output.aside(line),
    }
}

/// A wildcard is an address to listen on, not to call.
pub fn callable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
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
pub struct Signals {
    #[cfg(unix)]
    both: [tokio::signal::unix::Signal; 2],
}

impl Signals {
    pub fn new() -> Result<Self, Failure> {
        #[cfg(unix)]
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self {
            #[cfg(unix)]
            both: [
                signal(SignalKind::interrupt()).map_err(no_descriptor)?,
                signal(SignalKind::terminate()).map_err(no_descriptor)?,
            ],
        })
    }

    /// Serves until the first signal has stopped the server, or a second has come.
    pub async fn stop<F: Future<Output = ()>>(
        mut self,
        hosting: &Hosting,
        output: &Output,
        serve: impl FnOnce(BoxFuture<'static, ()>) -> F,
    ) -> Exit {
        let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
        let impatience = async {
            self.next().await;
            tell(hosting, output, "Stopping; press Ctrl-C to stop at once");
            drop(stop);
            self.next().await;
        };
        tokio::select! {
            () = serve(Box::pin(async { stopped.await.unwrap_or_default() })) => Exit::Done,
            () = impatience => Exit::Interrupted,
        }
    }

    async fn next(&mut self) {
        #[cfg(unix)]
        futures_util::future::select_all(self.both.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
        #[cfg(not(unix))]
        tokio::signal::ctrl_c().await.ok();
    }
}

/// SIGHUP, caught from the moment that this is made.
pub struct Hangups(#[cfg(unix)] tokio::signal::unix::Signal);

impl Hangups {
    pub fn new() -> Result<Self, Failure> {
        #[cfg(unix)]
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self(
            #[cfg(unix)]
            signal(SignalKind::hangup()).map_err(no_descriptor)?,
        ))
    }

    pub async fn next(&mut self) {
        #[cfg(unix)]
        self.0.recv().await;
        #[cfg(not(unix))]
        std::future::pending::<()>().await;
    }
}
