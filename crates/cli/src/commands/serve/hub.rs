//! Serves a hub: `a2ax serve` and `a2ax demo`. A served program is a hub of one.

use std::{io, panic::resume_unwind, thread};

use a2ax_config::hub::{HubPlan, HubSources, OWNER, StartedHub, StoreOwner};
use futures_util::future::{BoxFuture, select};

use super::process::{Greeting, Process, Signals};
use crate::{
    args::{DemoFlags, HubFlags, Program, ServerFlags},
    failure::{Exit, Failure},
    output::Output,
};

pub fn serve(program: Program, given: HubFlags, flags: ServerFlags, output: &Output) -> Result<Exit, Failure> {
    let only_checks = given.check;
    let stops_on_eof = program.stop_on_eof;
    let mut sources = given.sources(flags.hosting()?)?;
    sources.program = program.plan(&sources.hosting)?;
    let plan = HubPlan::read(&sources, Vec::new())?;
    if only_checks {
        let count = plan.names().len();
        plan.check()?;
        output.aside(&format!("No mistakes found; it would serve {count} agent{}", if count == 1 { "" } else { "s" }));
        return Ok(Exit::Done);
    }
    let process = Process { hosting: plan.hosting.clone(), output };
    process.run(serve_hub(plan, &sources, stops_on_eof, &process))
}

async fn serve_hub(
    plan: HubPlan,
    sources: &HubSources,
    stops_on_eof: bool,
    process: &Process<'_>,
) -> Result<Exit, Failure> {
    let mut hangups = Signals::to_reload()?;
    let names = plan.names();
    let started_with = plan.restart_settings.clone();
    let StartedHub { hub, listener, store, mut own_token, .. } = plan.start().await?;
    let signals = Signals::to_stop()?;
    let bound = listener.address();

    // A hub's only agent also answers at its root.
    let path = if names.len() == 1 { String::new() } else { format!("/agents/{}", names[0]) };
    let what = match (&sources.program, hub.server().agents().cards().pop()) {
        (Some(_), Some((_, card))) => card.name,
        _ => names.join(", "),
    };
    process.greet(Greeting { what: &what, path: &path, bound, store: &store, token: own_token.held() });
    if !process.hosting.server.no_auth {
        process.say(&format!("The dashboard is at {}", process.dashboard(bound)));
    }
    let reloads = async {
        loop {
            hangups.next().await;
            let reloading = async {
                // A file may be slow to read, and on one core this thread also serves.
                let sources = sources.clone();
                let reading = tokio::task::spawn_blocking(move || HubPlan::read(&sources, Vec::new()));
                let plan = reading.await.unwrap_or_else(|failure| resume_unwind(failure.into_panic()))?;
                let restart_settings = plan.restart_settings.clone();
                plan.reload(&hub, &mut own_token).await.map(|()| restart_settings)
            };
            match reloading.await {
                Ok(now) if now == started_with => tracing::info!("reloaded the agents and callers"),
                Ok(_) => tracing::warn!("reloaded the agents and callers; [server], [tls] and [limits] need a restart"),
                Err(error) => tracing::error!(cause = error.to_string(), "cannot reload, so nothing has changed"),
            }
        }
    };
    let mcp = a2ax_mcp::hub::routes(&hub);
    let serve = |stop| hub.serve_with(listener, mcp, if stops_on_eof { or_end_of_input(stop) } else { stop });
    tokio::select! {
        exit = process.until_signal(hub.server(), signals, serve) => Ok(exit),
        never = reloads, if sources.program.is_none() => never,
    }
}

fn or_end_of_input(stop: BoxFuture<'static, ()>) -> BoxFuture<'static, ()> {
    let (reading, ended) = tokio::sync::oneshot::channel::<()>();
    // Not Tokio's standard input, since a runtime that shuts down waits for its read.
    thread::spawn(move || {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        drop(reading);
    });
    Box::pin(async { drop(select(stop, ended).await) })
}

pub fn demo(given: DemoFlags, flags: ServerFlags, output: &Output) -> Result<Exit, Failure> {
    let process = Process { hosting: flags.hosting()?, output };
    if process.hosting.server.no_auth {
        return Err(Failure::usage("the dashboard needs signing in", "leave out --no-auth; the printed link signs in"));
    }
    process.run(serve_demo(given, &process))
}

async fn serve_demo(given: DemoFlags, process: &Process<'_>) -> Result<Exit, Failure> {
    let sends_samples = !given.empty;
    let samples = a2ax_demo::agents().map_err(|error| Failure::io(error, "try again"))?;
    let mut plan = HubPlan::read(&given.sources(process.hosting.clone())?, samples)?;
    plan.store_owner = StoreOwner::Demo;
    let what = &plan.names().join(", ");
    let StartedHub { hub, listener, store, own_token, .. } = plan.start().await?;
    let signals = Signals::to_stop()?;
    if sends_samples && let Err(error) = a2ax_demo::seed(&hub, OWNER).await {
        tracing::warn!(%error, "cannot send the first tasks");
    }
    let bound = listener.address();
    process.greet(Greeting { what, path: "/agents/researcher", bound, store: &store, token: own_token.held() });
    let sign_in = own_token.held().map(|held| format!("#token={}", held.token)).unwrap_or_default();
    process.say(&format!("Open the dashboard: {}{sign_in}", process.dashboard(bound)));
    let mcp = a2ax_mcp::hub::routes(&hub);
    Ok(process.until_signal(hub.server(), signals, |stop| hub.serve_with(listener, mcp, stop)).await)
}
