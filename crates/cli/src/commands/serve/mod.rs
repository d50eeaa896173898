//! `a2ax serve` and `a2ax mock`.

mod demo;
mod hub;
mod process;
mod program;
mod settings;

use std::{fs, path::Path};

use a2ax_hub::Command;
use a2ax_server::{Agent, Auth, Server};
use a2ax_testkit::Mock;
pub use demo::demo;
pub use hub::hub;
pub use program::read_card;

use self::process::{Greeting, Signals, callable, in_runtime};
use crate::{
    args::{Hosting, Program, StoreChoice},
    failure::{Exit, Failure},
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
    in_runtime(hosting, output, serve(Mock::default(), hosting, Purpose::Trying, output))
}

pub fn program(given: Program, hosting: &Hosting, output: &Output) -> Result<Exit, Failure> {
    let command = hosting.bounds.max_runs.into_iter().fold(program::agent(given)?, Command::max_runs);
    in_runtime(hosting, output, serve(command, hosting, Purpose::Serving, output))
}

fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    fs::read(path).map_err(|error| Failure::unreadable(path, &error))
}

async fn serve(agent: impl Agent, hosting: &Hosting, purpose: Purpose, output: &Output) -> Result<Exit, Failure> {
    let given_auth = hosting.auth()?;
    let listener = hosting.listener().await?;
    let (bound, name) = (listener.address(), agent.card().name);
    let (auth, held) = match given_auth {
        Some(auth) => (auth, None),
        None if purpose == Purpose::Trying && bound.ip().is_loopback() => (Auth::anonymous(), None),
        None => own_token::hold(callable(bound)).map(|held| (Auth::tokens([(OWNER, &held.token)]), Some(held)))?,
    };
    let store = match purpose {
        Purpose::Serving => hosting.lasting_store(bound)?,
        Purpose::Trying => hosting.store.clone().unwrap_or(StoreChoice::Memory),
    };
    let server = hosting.configure(Server::builder(agent, auth)).shared_store(store.open().await?).build()?;
    let signals = Signals::new()?;
    Greeting { what: &name, path: "", bound, store: &store, held: held.as_ref() }.say(hosting, output);
    Ok(signals.stop(hosting, output, |stop| server.serve(listener, stop)).await)
}

fn io_failure(error: &dyn std::fmt::Display, hint: &str) -> Failure {
    Failure::new(Exit::Error, "io", error, hint)
}
