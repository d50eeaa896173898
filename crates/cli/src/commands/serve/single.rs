//! Serves one agent: a program, or the mock.

use std::env;

use a2ax_config::{
    hub::{Hosting, OWNER, StoreAddress, StoreOwner, read_card},
    own_token::OwnToken,
};
use a2ax_hub::{Command, Mode};
use a2ax_server::{Agent, Auth, Server, Tenants};
use a2ax_testkit::Mock;

use super::process::{Greeting, Process, Signals};
use crate::{
    args::{Program, ServerFlags},
    failure::{Exit, Failure},
    output::Output,
};

/// What a server does when the flags name neither callers nor a store.
enum Defaults {
    /// It is open on loopback, and keeps tasks in memory.
    ForTrying,
    /// It makes a token, and keeps tasks in this owner's file.
    ForServing(StoreOwner),
}

pub fn mock(flags: ServerFlags, output: &Output) -> Result<Exit, Failure> {
    let process = Process { hosting: flags.hosting()?, output };
    process.run(serve(Mock::default(), Defaults::ForTrying, &process))
}

pub fn program(given: Program, flags: ServerFlags, output: &Output) -> Result<Exit, Failure> {
    let process = Process { hosting: flags.hosting()?, output };
    let owner = match &given.name {
        Some(name) => StoreOwner::NamedProgram(name.clone()),
        None => StoreOwner::Command(given.command.clone()),
    };
    process.run(serve(command(given, &process.hosting)?, Defaults::ForServing(owner), &process))
}

async fn serve(agent: impl Agent, defaults: Defaults, process: &Process<'_>) -> Result<Exit, Failure> {
    let hosting = &process.hosting;
    let listener = hosting.bind().await?;
    let bound = listener.address();
    let mut own_token = OwnToken::new(bound);
    let auth = match hosting.auth() {
        Some(auth) => auth,
        None if matches!(defaults, Defaults::ForTrying) && bound.ip().is_loopback() => Auth::anonymous(),
        None => Auth::tokens([(OWNER, own_token.hold()?)]),
    };
    let store = match &defaults {
        Defaults::ForTrying => hosting.store.clone().unwrap_or(StoreAddress::Memory),
        Defaults::ForServing(owner) => hosting.store_or_file(bound, owner).await?,
    };
    let name = agent.card().name;
    let server = hosting.configure(Server::builder(agent, auth)).shared_store(store.open().await?).build()?;
    let signals = Signals::to_stop()?;
    process.greet(Greeting { what: &name, path: "", bound, store: &store, token: own_token.held() });
    Ok(process.until_signal(&server, signals, |stop| server.serve(listener, stop)).await)
}

fn command(given: Program, hosting: &Hosting) -> Result<Command, Failure> {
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
    if let Some(most) = hosting.limits.max_runs {
        command = command.max_runs(most.get());
    }
    command = command.one_turn_at_a_time(!given.parallel_turns);
    let own = command.card();
    let mut card =
        a2ax_server::card(given.name.clone().unwrap_or(own.name), given.description.clone().unwrap_or(own.description));
    if let Some(path) = &given.card {
        card = read_card(path, &card)?;
        // The flags come before the file.
        card.name = given.name.unwrap_or(card.name);
        card.description = given.description.unwrap_or(card.description);
    }
    let mode = if given.json_lines { Mode::JsonLines } else { Mode::Text };
    Ok(command.with_card(card).mode(mode).attempts(given.attempts).tenants(Tenants::Only(given.tenants)))
}
