//! `a2ax serve` and `a2ax mock`.

mod process;
mod program;
mod settings;

use std::{
    fs, io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::Path,
};

use a2ax_hub::Command;
use a2ax_server::{Agent, Auth, Server};
use a2ax_store::Place;
use a2ax_testkit::Mock;
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    prelude::*,
};

use self::process::{Signals, raise_file_limit};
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
    let command = hosting.bounds.max_runs.into_iter().fold(program::agent(given)?, Command::max_runs);
    host(command, hosting, Purpose::Serving, output)
}

fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    fs::read(path).map_err(|error| Failure::unreadable(path, &error))
}

fn host(agent: impl Agent, hosting: &Hosting, purpose: Purpose, output: &Output) -> Result<Exit, Failure> {
    let level = if output.verbose { LevelFilter::DEBUG } else { LevelFilter::INFO };
    // Only our own events are known to hold no secrets.
    let log = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
    tracing_subscriber::registry().with(log).with(Targets::new().with_target("a2ax", level)).init();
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
