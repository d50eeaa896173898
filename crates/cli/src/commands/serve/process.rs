//! A server's process: its log, its runtime, its greeting and its signals.

use std::{
    io::{self, Write},
    net::SocketAddr,
    pin::pin,
    time::Duration,
};

use a2ax_config::{
    address::callable,
    hub::{Hosting, LogFormat, StoreAddress},
    own_token::HeldToken,
};
use a2ax_otel::Export;
use a2ax_server::{
    Server,
    stderr::{self, NonBlocking},
};
use console::style;
use futures_util::future::BoxFuture;
use tokio::runtime::{Builder, Runtime};
#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    prelude::*,
};

use crate::{
    failure::{Exit, Failure},
    output::Output,
    screen::for_screen,
};

/// How long a server gets after a second signal, to say in its tasks why they ended and to hand the rest over.
const LAST_WRITES: Duration = Duration::from_secs(3);

/// A process that serves with these settings.
pub struct Process<'a> {
    pub hosting: Hosting,
    pub output: &'a Output,
}

/// What a server says once it listens.
pub struct Greeting<'a> {
    pub what: &'a str,
    /// The path of an agent to try.
    pub path: &'a str,
    pub bound: SocketAddr,
    pub store: &'a StoreAddress,
    pub token: Option<&'a HeldToken>,
}

impl Process<'_> {
    /// Sets up the log, the traces and the runtime, and runs the server.
    pub fn run(&self, serve: impl Future<Output = Result<Exit, Failure>>) -> Result<Exit, Failure> {
        let level = if self.output.verbose { LevelFilter::DEBUG } else { LevelFilter::INFO };
        let log = tracing_subscriber::fmt::layer()
            .with_writer(NonBlocking::default)
            .with_target(false)
            .log_internal_errors(false);
        let log =
            if self.logs_json() { log.json().flatten_event(true).with_span_list(false).boxed() } else { log.boxed() };
        // Other crates' events are left out, because only our own are known to hold no secrets.
        let logged = Targets::new().with_target("a2ax", level);
        let export = Export::from_env();
        match &export {
            Ok(Some(export)) => {
                tracing_subscriber::registry().with(log.with_filter(logged)).with(export.layer()).init()
            }
            _ => tracing_subscriber::registry().with(log).with(logged).init(),
        }
        // The variables may be meant for a whole machine, so they do not keep a server from starting.
        if let Err(error) = &export {
            tracing::warn!("no traces are exported: {error}");
        }
        raise_file_limit();
        let runtime = new_runtime().map_err(no_descriptor)?;
        let result = runtime.block_on(async {
            survive_signals()?;
            serve.await
        });
        // This drops the runs, which ends their programs. A name lookup that hangs holds it up for two seconds at most.
        runtime.shutdown_timeout(Duration::from_secs(2));
        drop(export);
        stderr::flush();
        result
    }

    pub fn greet(&self, Greeting { what, path, bound, store, token }: Greeting<'_>) {
        let url = self.url(bound);
        let exposed = if bound.ip().is_loopback() { String::new() } else { format!(" (listening on {bound})") };
        self.say(&format!("Serving {what} at {url}{exposed}"));
        self.say(&format!("Tasks are kept in {store}"));
        if let Some(HeldToken { path, .. }) = token {
            self.say(&format!("Callers need the bearer token in {}; your own a2ax finds it by itself", path.display()));
        }
        // With a public URL, the card would send a local caller there.
        let flag = if self.hosting.server.public_url.is_some() { "--endpoint" } else { "-u" };
        self.say(&format!("Try: a2ax send {flag} {url}{path} hello"));
    }

    /// Tells the user something. With a JSON log it goes into the log, so that every line of stderr is JSON.
    pub fn say(&self, line: &str) {
        if self.logs_json() {
            tracing::info!("{line}");
        } else {
            // The log's queue keeps the order of lines, and takes this even if nobody reads.
            let remark = format!("{}\n", style(for_screen(line)).for_stderr().dim());
            NonBlocking.write_all(remark.as_bytes()).ok();
        }
    }

    pub fn dashboard(&self, bound: SocketAddr) -> String {
        let base = self.hosting.server.public_url.clone().unwrap_or_else(|| self.url(bound));
        format!("{}/dashboard/", base.trim().trim_end_matches('/'))
    }

    /// Serves until a signal, and then drains until its runs have ended or a second signal comes.
    pub async fn until_signal<F: Future<Output = ()>>(
        &self,
        server: &Server,
        mut signals: Signals,
        serve: impl FnOnce(BoxFuture<'static, ()>) -> F,
    ) -> Exit {
        let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
        let mut serving = pin!(serve(Box::pin(async { stopped.await.unwrap_or_default() })));
        let second_signal = async {
            signals.next().await;
            self.say("Stopping once the runs in progress have ended; press Ctrl-C to cut them off");
            drop(stop);
            signals.next().await;
        };
        tokio::select! {
            () = &mut serving => return Exit::Done,
            () = second_signal => server.end_drain(),
        }
        tokio::time::timeout(LAST_WRITES, serving).await.ok();
        Exit::Interrupted
    }

    fn logs_json(&self) -> bool {
        self.hosting.server.log_format == Some(LogFormat::Json)
    }

    fn url(&self, bound: SocketAddr) -> String {
        format!("{}://{}", if self.hosting.tls.is_some() { "https" } else { "http" }, callable(bound))
    }
}

fn no_descriptor(error: io::Error) -> Failure {
    Failure::io(error, "check the limit on open files")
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

/// Keeps a hangup from ending the process, and has a write past `ulimit -f` fail as one to a full disk does.
/// A signal that has been caught once stays caught.
pub fn survive_signals() -> Result<(), Failure> {
    #[cfg(unix)]
    Signals::of(&[SignalKind::hangup(), SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw())])?;
    Ok(())
}

/// Some signals, caught from the moment that this is made.
#[cfg(unix)]
pub struct Signals(Vec<Signal>);

#[cfg(unix)]
impl Signals {
    pub fn to_stop() -> Result<Self, Failure> {
        Self::of(&[SignalKind::interrupt(), SignalKind::terminate()])
    }

    pub fn to_reload() -> Result<Self, Failure> {
        Self::of(&[SignalKind::hangup()])
    }

    fn of(kinds: &[SignalKind]) -> Result<Self, Failure> {
        kinds.iter().map(|kind| signal(*kind).map_err(no_descriptor)).collect::<Result<_, _>>().map(Self)
    }

    pub async fn next(&mut self) {
        futures_util::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }
}

/// Other systems have only Ctrl-C, so nothing asks for a reload there.
#[cfg(not(unix))]
pub enum Signals {
    CtrlC,
    Never,
}

#[cfg(not(unix))]
impl Signals {
    pub fn to_stop() -> Result<Self, Failure> {
        Ok(Self::CtrlC)
    }

    pub fn to_reload() -> Result<Self, Failure> {
        Ok(Self::Never)
    }

    pub async fn next(&mut self) {
        match self {
            Self::CtrlC => tokio::signal::ctrl_c().await.unwrap_or_default(),
            Self::Never => std::future::pending().await,
        }
    }
}

/// On one core, the simpler scheduler runs tasks in the order in which they became ready. Many requests then pass each
/// piece of code together, while it is in the processor's cache, which saves a busy hub a quarter of its time.
fn new_runtime() -> std::io::Result<Runtime> {
    let has_one_core = std::thread::available_parallelism().is_ok_and(|cores| cores.get() == 1);
    let mut builder = if has_one_core { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    builder.enable_all().build()
}
