//! What a hub's turn costs as one context grows, on SQLite, with and without rules that guard contexts.
//!
//! `A2AX_BENCH_TURNS` sets the length of the context, which is 5,000 turns by default.

use std::{
    env,
    sync::Arc,
    time::{Duration, Instant},
};

use a2ax_hub::{Access, Forwarder, Hub, Member, Roster, Rules};
use a2ax_proto::{Context, Message, Request, Service};
use a2ax_server::{AgentError, Auth, Principal};
use a2ax_store::Sqlite;
use a2ax_testkit::{Harness, Mock};

/// How many turns are timed at the start, and again at the end.
const SAMPLE: usize = 50;

#[tokio::main]
async fn main() -> Result<(), AgentError> {
    let turns = env::var("A2AX_BENCH_TURNS").map_or(Ok(5000), |turns| turns.parse())?;
    println!(
        "| Rules | Median of the first {SAMPLE} turns | Of the last {SAMPLE} of {turns} | Ratio |\n|---|---|---|---|"
    );
    for (label, rules) in [("None", Rules::default()), ("`operator_only`", Rules::default().operator_only())] {
        let mut times = time_turns(rules, usize::max(turns, SAMPLE)).await?;
        let last = median(&mut times.clone().split_off(times.len() - SAMPLE));
        let first = median(&mut times[..SAMPLE]);
        println!("| {label} | {first:.2?} | {last:.2?} | {:.2} |", last.div_duration_f64(first));
    }
    Ok(())
}

async fn time_turns(rules: Rules, turns: usize) -> Result<Vec<Duration>, AgentError> {
    let folder = tempfile::tempdir()?;
    let store = Arc::new(Sqlite::open(folder.path().join("hub.db")).await?);
    let agent = Harness::start(Mock::default())?;
    let member = Member::upstream(Forwarder::new(agent.client().clone())).approvals(rules);
    let roster = Roster::new(Access::new(Auth::tokens([("ana", "secret")]))).agent("agent", member);
    let hub = Hub::builder(roster).store(store).start().await?;
    let service = hub.server().service("agent", Principal::new("ana"));

    let mut times = Vec::new();
    for _ in 0..turns {
        let message = Message { context_id: Some("long".into()), ..Message::user("hi") };
        let began = Instant::now();
        service.call(Context::default(), Request::SendMessage(message.into())).await?;
        times.push(began.elapsed());
    }
    hub.server().shutdown().await;
    Ok(times)
}

fn median(times: &mut [Duration]) -> Duration {
    times.sort();
    times[times.len() / 2]
}
