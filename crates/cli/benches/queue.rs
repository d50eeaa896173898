//! What the queue costs: the memory of a long one, taking the next message, a polite caller's wait beside a flood,
//! and a send that finds a free slot. Linux only. It fails if a bound is passed.
//!
//! `A2AX_BENCH_QUEUED` sets the length of the long queue, and an argument picks one store: `sqlite` or `postgres`.
//! `A2AX_BENCH_BASELINE` names a binary from before the queue, to compare with in place of `--max-queued 0`.
#![allow(clippy::unwrap_used, reason = "a benchmark that fails should say where")]

#[path = "../../store/tests/store/postgres/cluster.rs"]
mod cluster;
#[path = "../tests/support/mod.rs"]
mod support;

use std::{
    env, fs,
    process::ExitCode,
    time::{Duration, Instant},
};

use a2ax_client::{Client, Credentials, Retry};
use a2ax_proto::{Message, TaskState};
use futures_util::{StreamExt, stream};
use tempfile::TempDir;

use crate::{
    cluster::Cluster,
    support::{BINARY, command, served::Served},
};

const SHORT: usize = 100;
const SENDS_AT_ONCE: usize = 64;
/// A run that keeps its slot until it is canceled.
const BLOCKER: &str = "slow 3000";
const ROUNDS: usize = 3;
const TAKEN_IN_A_ROUND: u32 = 30;

const MOST_MIB: f64 = 20.0;
const MOST_TAKE_RATIO: f64 = 2.0;
const MOST_RUNS_WAITED: f64 = 1.5;
const MOST_SEND_RATIO: f64 = 1.15;

/// A server on a store of its own.
struct Subject {
    served: Served,
    _home: TempDir,
    _cluster: Option<Cluster>,
}

impl Subject {
    async fn start(binary: &str, store: &str, arguments: &[&str]) -> Self {
        let home = tempfile::tempdir().unwrap();
        let cluster = if store == "postgres" { Some(Cluster::start().await) } else { None };
        let file = format!("sqlite:{}", home.path().join("tasks.db").display());
        let mut a2ax = command(binary);
        a2ax.env("A2AX_HOME", home.path()).arg(arguments[0]);
        a2ax.args(["--listen", "127.0.0.1:0", "--store", &cluster.as_ref().map_or(file, Cluster::url)]);
        a2ax.args(["--token", "greedy=token-of-greedy", "--token", "polite=token-of-polite"]);
        Self { served: Served::spawn(a2ax.args(&arguments[1..])).await, _home: home, _cluster: cluster }
    }

    fn client(&self, caller: &str) -> Client {
        let credentials = Credentials::new().bearer(format!("token-of-{caller}"));
        Client::builder(&self.served.url).credentials(credentials).retry(Retry::never()).build().unwrap()
    }

    fn resident_mib(&self) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.served.process.id().unwrap())).unwrap();
        let kib = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB"));
        kib.unwrap().parse::<f64>().unwrap() / 1024.0
    }
}

/// One figure, and the most that it may be.
struct Figure {
    what: String,
    value: f64,
    most: f64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let long: usize = env::var("A2AX_BENCH_QUEUED").map_or(100_000, |given| given.parse().unwrap());
    let chosen = env::args().skip(1).find(|word| !word.starts_with('-'));
    let mut holds = true;
    println!("| Store | Figure | Measured | At most |\n|---|---|---|---|");
    for store in ["sqlite", "postgres"].into_iter().filter(|store| chosen.as_ref().is_none_or(|only| only == store)) {
        let mut figures = Vec::from(long_queue(store, long).await);
        figures.push(beside_a_flood(store).await);
        figures.extend(free_slots(store, (long / 100).max(50)).await);
        for Figure { what, value, most } in figures {
            println!("| {store} | {what} | {value:.2} | {most} |");
            holds &= value <= most;
        }
    }
    if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

async fn begin(client: &Client, text: &str) -> String {
    client.start(text).await.unwrap().task().unwrap().id.clone()
}

async fn flood(client: &Client, text: &str, count: usize) {
    stream::iter(0..count).map(|_| begin(client, text)).buffer_unordered(SENDS_AT_ONCE).count().await;
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

async fn long_queue(store: &str, long: usize) -> [Figure; 2] {
    // SQLite's page cache is part of the server's memory, and takes many tasks to fill.
    let warm_up = if store == "sqlite" { long / 5 } else { long / 50 };
    let (_, take_when_short) = with_depth(store, SHORT, warm_up).await;
    let (added_mib, take_when_long) = with_depth(store, long, warm_up).await;
    let taking = format!("A turn at {long} queued ({take_when_long:.1?}), over one at {SHORT} ({take_when_short:.1?})");
    [
        Figure { what: format!("MiB that {long} queued tasks add"), value: added_mib, most: MOST_MIB },
        Figure { what: taking, value: take_when_long.div_duration_f64(take_when_short), most: MOST_TAKE_RATIO },
    ]
}

/// The memory that so many queued messages add to a server with one slot, and the time to take and run the next.
/// The server first runs `warm_up` tasks, since any use fills its caches.
async fn with_depth(store: &str, depth: usize, warm_up: usize) -> (f64, Duration) {
    let room = (2 * depth.max(warm_up)).to_string();
    let subject = Subject::start(BINARY, store, &["mock", "--max-runs", "1", "--max-queued", &room]).await;
    let client = subject.client("greedy");
    let sends = stream::iter(0..warm_up).map(|_| client.send_message("echo warm"));
    sends.buffer_unordered(SENDS_AT_ONCE).map(Result::unwrap).count().await;
    let before = subject.resident_mib();

    // Each round is a blocker, and the quick messages that run when it is canceled.
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let blocker = begin(&client, BLOCKER).await;
        flood(&client, "echo quick", TAKEN_IN_A_ROUND as usize - 1).await;
        rounds.push((blocker, begin(&client, "echo last").await));
    }
    flood(&client, BLOCKER, depth.saturating_sub(ROUNDS * (TAKEN_IN_A_ROUND as usize + 1))).await;
    let added_mib = subject.resident_mib() - before;

    let mut times = Vec::new();
    for (blocker, last) in rounds {
        let events = client.subscribe_to_task(&last).await.unwrap();
        let began = Instant::now();
        client.cancel_task(&*blocker).await.unwrap();
        events.count().await;
        times.push(began.elapsed() / TAKEN_IN_A_ROUND);
    }
    (added_mib, median(times))
}

async fn beside_a_flood(store: &str) -> Figure {
    let subject = Subject::start(BINARY, store, &["mock", "--max-runs", "8"]).await;
    flood(&subject.client("greedy"), "slow 1", 1000).await;
    let polite = subject.client("polite");
    let mut longest = Duration::ZERO;
    for _ in 0..6 {
        let began = Instant::now();
        polite.send_message("echo polite").await.unwrap();
        longest = longest.max(began.elapsed());
    }
    let what = "A polite caller's longest wait beside a flood, in runs".into();
    Figure { what, value: longest.as_secs_f64(), most: MOST_RUNS_WAITED }
}

/// Compares with a server that has no queue. The two take turns, so that a busy machine slows both alike.
async fn free_slots(store: &str, sends: usize) -> Vec<Figure> {
    let kinds: [(&str, &[&str], Option<&str>); 3] = [
        ("A send to a Rust agent", &["mock"], None),
        ("A send to a program", &["serve", "--", "cat"], None),
        ("A send to a program in a conversation", &["serve", "--", "cat"], Some("chat")),
    ];
    let mut figures = Vec::new();
    for (kind, arguments, context) in kinds {
        let baseline = match env::var("A2AX_BENCH_BASELINE") {
            Ok(binary) => Subject::start(&binary, store, arguments).await,
            Err(_) => {
                let without_a_queue = [&arguments[..1], &["--max-queued", "0"], &arguments[1..]].concat();
                Subject::start(BINARY, store, &without_a_queue).await
            }
        };
        let subjects = [Subject::start(BINARY, store, arguments).await, baseline];
        let mut timed = subjects.each_ref().map(|subject| (subject.client("polite"), Vec::new()));
        for _ in 0..sends {
            for (client, times) in &mut timed {
                let message = Message { context_id: context.map(Into::into), ..Message::user("echo free") };
                let began = Instant::now();
                let sent = client.send_message(message).await.unwrap();
                times.push(began.elapsed());
                assert_eq!(sent.task().unwrap().status.state, TaskState::Completed);
            }
        }
        let [with, without] = timed.map(|(_, times)| median(times));
        let what = format!("{kind} ({with:.1?}), over one without a queue ({without:.1?})");
        figures.push(Figure { what, value: with.div_duration_f64(without), most: MOST_SEND_RATIO });
    }
    figures
}
