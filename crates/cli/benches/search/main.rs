//! Whether a search among 1,000,000 tasks takes under 100 ms, and indexing adds at most a tenth to a send.
//! It fails if a bound is passed.
//!
//! `A2AX_BENCH_TASKS` sets the number of tasks. Arguments pick a store, `sqlite` or `postgres`, and a part, `searches`
//! or `sends`.
#![allow(clippy::unwrap_used, reason = "a benchmark that fails should say where")]

#[path = "../../../store/tests/store/postgres/cluster.rs"]
mod cluster;
mod corpus;
mod database;
mod sends;

use std::{
    future::pending,
    process::ExitCode,
    time::{Duration, Instant},
};

use a2ax_client::{Client, Credentials};
use a2ax_hub::{Access, Hub, HubClient, Member, Roster, Search};
use a2ax_proto::TaskState;
use a2ax_server::{Auth, Listener};
use a2ax_store::{ConversationQuery, FiguresQuery, Grain, Owners};
use a2ax_testkit::Mock;
use futures_util::future::join_all;

use crate::{corpus::SMALL_CALLER, database::Database};

const MOST_MS: f64 = 100.0;
const MOST_RATIO: f64 = 1.1;
const ROUNDS: usize = 15;
/// One task in this many is written for a caller of its own.
const TASKS_PER_CUSTOMER: usize = 100;
/// The newest tasks are left to the real indexer, as they would be after an upgrade.
const BACKLOG: usize = 10_000;

#[tokio::main]
async fn main() -> ExitCode {
    let kinds = chosen(["sqlite", "postgres"]);
    let parts = chosen(["searches", "sends"]);
    let began = Instant::now();
    let mut is_within_bounds = true;
    if parts.contains(&"searches") {
        is_within_bounds &= fill_and_search(&kinds).await;
    }
    if parts.contains(&"sends") {
        println!("\n| Store | Sends | A second | Mean without an index, ms | With one, ms | Ratio | Left unindexed |");
        println!("|---|---|---|---|---|---|---|");
        for kind in kinds {
            is_within_bounds &= sends::report(kind).await <= MOST_RATIO;
        }
    }
    println!("\nThe whole run took {:.0?}.", began.elapsed());
    if is_within_bounds { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Those that the arguments name, or else all.
fn chosen(all: [&str; 2]) -> Vec<&str> {
    let named = Vec::from_iter(all.into_iter().filter(|name| std::env::args().any(|word| word == *name)));
    if named.is_empty() { all.into() } else { named }
}

async fn fill_and_search(kinds: &[&str]) -> bool {
    let tasks: usize = std::env::var("A2AX_BENCH_TASKS").map_or(1_000_000, |given| given.parse().unwrap());
    let backlog = BACKLOG.min(tasks / 2);
    let began = Instant::now();
    let databases = join_all(kinds.iter().map(async |kind| {
        let database = Database::new(kind).await;
        corpus::write_models(&*database.open().await).await;
        database.copy_models(tasks, backlog).await;
        database
    }))
    .await;
    println!("Filled with {tasks} tasks in {:.0?}.", began.elapsed());

    let mut is_quick = true;
    for database in &databases {
        is_quick &= report_searches(database, tasks, backlog).await;
    }
    is_quick
}

/// Each search with its name, who makes it, and whether it finds anything.
fn searches(tasks: usize) -> Vec<(&'static str, &'static str, Search, bool)> {
    let words = |text: &str| Search { text: Some(text.into()), ..Search::default() };
    let early = Some(corpus::time_of(tasks / 100));
    vec![
        ("A word of the five oldest tasks", "olga", words("rare"), true),
        ("A word of no task", "olga", words("nowhere"), false),
        ("A word of every task", "olga", words("always"), true),
        ("A word of one task in a hundred", "olga", words("percent"), true),
        ("Two words of half the tasks each, never together", "olga", words("odd even"), false),
        ("A common word, failed tasks", "olga", Search { states: vec![TaskState::Failed], ..words("always") }, true),
        ("A common word, the oldest hundredth", "olga", Search { until: early, ..words("always") }, true),
        ("No filter", "olga", Search::default(), true),
        ("A rare word, as a caller of five tasks", SMALL_CALLER, words("rare"), true),
        ("A word of every task, as that caller", SMALL_CALLER, words("always"), true),
    ]
}

async fn report_searches(database: &Database, tasks: usize, backlog: usize) -> bool {
    let store = database.open().await;
    let began = Instant::now();
    corpus::index_all(&*store).await;
    let rate = backlog as f64 / began.elapsed().as_secs_f64();
    println!("\n{} indexes a backlog at {rate:.0} tasks a second.", database.name());
    let customers = tasks / TASKS_PER_CUSTOMER;
    corpus::write_customers(&*store, customers).await;
    corpus::index_all(&*store).await;

    let access = Access::new(Auth::tokens(["olga", SMALL_CALLER].map(|name| (name, name))));
    let roster =
        Roster::new(access.operators(|caller| &*caller.id == "olga")).agent("a0", Member::local(Mock::default()));
    let hub = Hub::builder(roster).store(store.clone()).start().await.unwrap();
    let listener = Listener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.address());
    let serving = tokio::spawn(async move { hub.serve(listener, pending()).await });

    println!("\n| Search, over HTTP | Median, ms | Slowest, ms |\n|---|---|---|");
    let mut is_quick = true;
    for (name, caller, search, finds_some) in searches(tasks) {
        let client =
            HubClient::new(Client::builder(&url).credentials(Credentials::new().bearer(caller)).build().unwrap());
        is_quick &= report(name, async || {
            assert_eq!(client.search(&search).await.unwrap().hits.is_empty(), !finds_some, "{name}");
        })
        .await;
    }
    let of_one = Owners { caller: Some(SMALL_CALLER.into()), ..Owners::default() };
    let of_agent = Owners { agents: Some(vec!["a1".into()]), ..Owners::default() };
    for (whose, owners, listed) in
        [("all", Owners::default(), 50), ("one agent", of_agent, 50), ("one caller", of_one, 5)]
    {
        is_quick &= report(&format!("The conversations of {whose}, from the store"), async || {
            let query = ConversationQuery { owners: owners.clone(), after: None, limit: 50 };
            assert_eq!(store.conversations(query).await.unwrap().len(), listed);
        })
        .await;
    }
    // These grow with the number of callers, and have no bound.
    for (caller, callers) in [(Some("customer7"), 1), (None, customers)] {
        report(&format!("A month's figures of {callers} of {customers} callers, from the store"), async || {
            let owners = Owners { caller: caller.map(Into::into), ..Owners::default() };
            let query = FiguresQuery { agent: "a0".into(), owners, grain: Grain::Day, since: 0 };
            assert_eq!(store.figures(query).await.unwrap().by_caller.len(), callers);
        })
        .await;
    }
    serving.abort();
    is_quick
}

async fn report(name: &str, request: impl AsyncFn()) -> bool {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let began = Instant::now();
        request().await;
        times.push(began.elapsed());
    }
    times.sort();
    println!("| {name} | {:.1} | {:.1} |", ms(times[ROUNDS / 2]), ms(times[ROUNDS - 1]));
    ms(times[ROUNDS / 2]) < MOST_MS
}

fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}
