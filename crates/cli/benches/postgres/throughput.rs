//! What a task costs, in commits, processor time and bytes.

use std::{
    fs,
    time::{Duration, Instant},
};

use futures_util::future::join_all;

use crate::{cluster::Cluster, replica::Replica};

const WARM_UP: Duration = Duration::from_secs(2);
const MEASURE: Duration = Duration::from_secs(5);
const MICROSECONDS_PER_TICK: f64 = 10_000.0;

pub async fn report() {
    println!(
        "\n| Message | Replicas | Callers | Tasks/s | Commits | Postgres CPU, µs | Replica CPU, µs | WAL, bytes | Disk, bytes |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    let streamed = "burst 20 32 20";
    for (text, replicas, callers) in
        [("echo hi", 1, 1), ("echo hi", 1, 64), ("echo hi", 2, 64), (streamed, 1, 128), (streamed, 2, 128)]
    {
        let cluster = Cluster::start().await;
        let url = cluster.url();
        let servers = join_all((0..replicas).map(|_| Replica::start(&url, &["mock"]))).await;
        load(&servers, callers, text, WARM_UP).await;

        let (before, started) = (costs(&cluster, &servers).await, Instant::now());
        let tasks = load(&servers, callers, text, MEASURE).await as f64;
        let rate = tasks / started.elapsed().as_secs_f64();
        let after = costs(&cluster, &servers).await;
        let [commits, postgres, replica, wal, disk] = std::array::from_fn(|at| (after[at] - before[at]) / tasks);
        println!(
            "| `{text}` | {replicas} | {callers} | {rate:.0} | {commits:.2} | {postgres:.0} | {replica:.0} | {wal:.0} | {disk:.0} |"
        );
    }
}

/// Each caller sends one message after another, and they are spread evenly over the servers.
async fn load(servers: &[Replica], callers: usize, text: &str, time: Duration) -> usize {
    let started = Instant::now();
    let call = async |server: &Replica| {
        let (mut connection, mut tasks) = (server.connect().await, 0);
        while started.elapsed() < time {
            connection.send(text).await;
            tasks += 1;
        }
        tasks
    };
    join_all(servers.iter().cycle().take(callers).map(call)).await.into_iter().sum()
}

/// Commits are counted as transaction ids, so notifications and lease renewals count too.
async fn costs(cluster: &Cluster, servers: &[Replica]) -> [f64; 5] {
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", cluster.pid())).unwrap();
    let postgres = children.split_whitespace().map(|child| child.parse().unwrap()).chain([cluster.pid()]);
    [
        cluster.number("SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint").await as f64,
        postgres.map(processor_time).sum(),
        servers.iter().map(|server| processor_time(server.process.id().unwrap())).sum(),
        cluster.number("SELECT (pg_current_wal_lsn() - '0/0')::bigint").await as f64,
        cluster.number("SELECT pg_database_size(current_database())").await as f64,
    ]
}

/// In microseconds, with that of its children that have ended.
fn processor_time(process: u32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    let times = stat.rsplit_once(") ").unwrap_or_default().1.split(' ').skip(11).take(4);
    times.map(|ticks| ticks.parse::<f64>().unwrap() * MICROSECONDS_PER_TICK).sum()
}
