//! `a2ax demo`: a hub of sample agents, and a link that signs in to its dashboard.

use a2ax_hub::Hub;
use a2ax_store::Place;

use super::{
    OWNER,
    hub::{OwnToken, Plan},
    io_failure,
    process::{Greeting, Signals, callable, in_runtime, tell},
};
use crate::{
    args::{DemoOptions, Fronting, Hosting, StoreChoice},
    failure::{Exit, Failure},
    home,
    output::Output,
    samples,
};

pub fn demo(given: DemoOptions, hosting: &Hosting, output: &Output) -> Result<Exit, Failure> {
    if hosting.callers.no_auth {
        return Err(Failure::usage("the dashboard needs signing in", "leave out --no-auth; the printed link signs in"));
    }
    in_runtime(hosting, output, run(given, hosting, output))
}

async fn run(given: DemoOptions, hosting: &Hosting, output: &Output) -> Result<Exit, Failure> {
    let DemoOptions { upstreams, upstream_tokens, operators, empty } = given;
    let members = samples::members().map_err(|error| io_failure(&error, "try again"))?;
    let plan =
        Plan::with(members, &Fronting { upstreams, upstream_tokens, operators, config: None, check: false }, hosting)?;
    let listener = hosting.listener().await?;
    let (bound, names) = (listener.address(), plan.names());
    let mut own = OwnToken { address: callable(bound), held: None };
    let (roster, _) = plan.roster(|| own.token())?;
    // Not the file of `serve`, whose unfinished tasks a hub without their agents would fail.
    let own_file = || home::server_file(bound, "demo.db").map(|file| StoreChoice::At(Place::Sqlite(file)));
    let store = hosting.store.clone().map_or_else(own_file, Ok)?;
    let hub =
        Hub::builder(roster).store(store.open().await?).server(|server| hosting.configure(server)).start().await?;
    let signals = Signals::new()?;
    if !empty && let Err(error) = samples::seed(&hub, OWNER).await {
        tracing::warn!(%error, "cannot send the first tasks");
    }

    let held = own.held.as_ref();
    let greeting = Greeting { what: &names.join(", "), path: "/agents/researcher", bound, store: &store, held };
    greeting.say(hosting, output);
    let sign_in = held.map(|held| format!("#token={}", held.token)).unwrap_or_default();
    tell(hosting, output, &format!("Open the dashboard: {}{sign_in}", greeting.dashboard(hosting)));
    Ok(signals.stop(hosting, output, |stop| hub.serve(listener, stop)).await)
}
