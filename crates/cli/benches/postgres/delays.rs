//! How long things take to get from one replica to another.

use std::time::{Duration, Instant, SystemTime};

use a2ax_proto::Event;
use futures_util::{StreamExt, future::join_all};
use rustix::process::{Pid, Signal, kill_process};

use crate::{cluster::Cluster, percentile, replica::Replica};

/// With this argument, the benchmark's own binary is the served program.
pub const TICK: &str = "tick";
const STREAMS: usize = 20;
const CHUNKS: usize = 150;
const PAUSE_MS: std::ops::Range<u64> = 25..75;

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap()
}

/// Prints the time, again and again, once the subscribers have had time to come.
pub fn tick() {
    std::thread::sleep(Duration::from_secs(1));
    for _ in 0..CHUNKS {
        println!("{}", now().as_micros());
        std::thread::sleep(Duration::from_millis(fastrand::u64(PAUSE_MS)));
    }
}

pub async fn chunks() {
    println!("\n| Subscriber | Chunks | p50, ms | p99, ms |\n|---|---|---|---|");
    let mut cluster = Cluster::start().await;
    let (direct, pooled, own) = (cluster.url(), cluster.bounce().await, std::env::current_exe().unwrap());
    for (name, url, replicas) in [("on A", &direct, 1), ("on B", &direct, 2), ("on B, behind PgBouncer", &pooled, 2)] {
        cluster.run("DROP SCHEMA IF EXISTS a2ax CASCADE").await;
        let program = ["serve", "--", own.to_str().unwrap(), TICK];
        let servers = join_all((0..replicas).map(|_| Replica::start(url, &program))).await;
        let (a, b) = (servers[0].client(), servers[replicas - 1].client());
        let follow = async |_| {
            let id = a.start("go").await.unwrap().task().unwrap().id.clone();
            let (mut events, mut delays) = (b.subscribe_to_task(id).await.unwrap(), Vec::new());
            while let Some(event) = events.next().await {
                if let Event::Artifact(chunk) = event.unwrap() {
                    let printed = |line: &str| Duration::from_micros(line.parse().unwrap());
                    delays.extend(chunk.artifact.text().lines().map(|line| now() - printed(line)));
                }
            }
            delays
        };
        let mut delays = join_all((0..STREAMS).map(follow)).await.concat();
        let (median, tail) = (percentile(&mut delays, 50), percentile(&mut delays, 99));
        println!("| {name} | {} | {median:.1} | {tail:.1} |", delays.len());
    }
}

/// From a signal to a hub until another hub's subscriber gets chunks of its forwarded task again.
pub async fn takeover() {
    println!("\n| Signal | Longest silence, s |\n|---|---|");
    let (cluster, agent) = (Cluster::start().await, Replica::start("memory", &["mock"]).await);
    let (url, upstream) = (cluster.url(), format!("up=http://{}", agent.address));
    let hub = ["serve", "--upstream", &upstream];
    let b = Replica::start(&url, &hub).await;
    for (name, signal) in [("SIGKILL", Signal::KILL), ("SIGSTOP", Signal::STOP), ("SIGTERM", Signal::TERM)] {
        let a = Replica::start(&url, &hub).await;
        let id = a.client().start("burst 280 8 50").await.unwrap().task().unwrap().id.clone();
        let mut events = b.client().subscribe_to_task(id).await.unwrap();
        events.by_ref().take(20).count().await;
        kill_process(Pid::from_raw(a.process.id().unwrap().try_into().unwrap()).unwrap(), signal).unwrap();
        let (mut last, mut longest) = (Instant::now(), Duration::ZERO);
        while events.next().await.transpose().unwrap().is_some() {
            longest = longest.max(std::mem::replace(&mut last, Instant::now()).elapsed());
        }
        println!("| {name} | {:.1} |", longest.as_secs_f64());
    }
}
