//! Whether a hub with 500 agents, 100,000 paused and 1,000,000 finished tasks idles and answers like one with a
//! hundredth of each. Linux only. It fails if a bound is passed.
//!
//! `A2AX_BENCH_AGENTS` sets the number of agents, and the tasks in proportion. An argument picks one store:
//! `sqlite` or `postgres`.
#![allow(clippy::unwrap_used, reason = "a benchmark that fails should say where")]

#[path = "../../../store/tests/store/postgres/cluster.rs"]
mod cluster;
mod database;
mod hub;
mod process;

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use futures_util::future::join_all;

use crate::{
    database::Database,
    hub::{BigHub, REQUESTS},
    process::Server,
};

const MOST_IDLE_PERCENT: f64 = 1.0;
const MOST_RATIO: f64 = 2.0;
/// As long as the time between two reads of an agent's card.
const IDLE_TIME: Duration = Duration::from_secs(30);
const ROUNDS: usize = 200;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let agents: usize = std::env::var("A2AX_BENCH_AGENTS").map_or(500, |given| given.parse().unwrap());
    let chosen = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    let stores = ["sqlite", "postgres"].into_iter().filter(|store| chosen.as_ref().is_none_or(|only| only == store));
    let home = tempfile::tempdir().unwrap();
    let upstream = Server::start(home.path(), &["mock"]).await;

    let began = Instant::now();
    let sizes = stores.flat_map(|store| [(store, agents.div_ceil(100)), (store, agents)]);
    let start = async |(store, agents)| BigHub::start(Database::new(store).await, agents, &upstream.url).await;
    let hubs = join_all(sizes.map(start)).await;
    println!("Filled and caught up in {:.0?}.", began.elapsed());

    let idles = report_idling(&hubs).await;
    let is_flat = report_requests(&hubs).await;
    println!("\nThe whole run took {:.0?}.", began.elapsed());
    if idles && is_flat { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// The hubs idle side by side, since each one's CPU time is its own.
async fn report_idling(hubs: &[BigHub]) -> bool {
    let alone = join_all(hubs.iter().map(|hub| hub.percent_of_a_core(IDLE_TIME))).await;
    let _pages = join_all(hubs.iter().map(BigHub::open_dashboard)).await;
    let watched = join_all(hubs.iter().map(|hub| hub.percent_of_a_core(IDLE_TIME))).await;

    println!("\n| Store | Agents | Catching up | Idle | With a dashboard | The database beside it, with a dashboard |");
    println!("|---|---|---|---|---|---|");
    for ((hub, alone), watched) in hubs.iter().zip(&alone).zip(&watched) {
        let database = watched.database.map_or(String::new(), |percent| format!("{percent:.2}%"));
        println!(
            "| {} | {} | {} s | {:.2}% | {:.2}% | {database} |",
            hub.database.name(),
            hub.agents,
            hub.caught_up_in.as_secs(),
            alone.hub,
            watched.hub
        );
    }
    alone.iter().chain(&watched).all(|used| used.hub < MOST_IDLE_PERCENT)
}

async fn report_requests(hubs: &[BigHub]) -> bool {
    println!("\n| Store | Request | Median at a hundredth, ms | Median, ms | Ratio |\n|---|---|---|---|---|");
    let mut is_flat = true;
    for [small, big] in hubs.as_chunks().0 {
        for request in REQUESTS {
            // The two take turns, so that whatever else the machine does slows both alike.
            let mut small_times = Vec::new();
            let mut big_times = Vec::new();
            for _ in 0..ROUNDS {
                small_times.push(small.time(request).await);
                big_times.push(big.time(request).await);
            }
            let small_median = median_ms(small_times);
            let big_median = median_ms(big_times);
            let ratio = big_median / small_median;
            println!("| {} | {request:?} | {small_median:.2} | {big_median:.2} | {ratio:.2} |", big.database.name());
            is_flat &= ratio <= MOST_RATIO;
        }
    }
    is_flat
}

fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}
