//! Whether reads slow down as one caller's tasks pile up.

use std::time::Instant;

use crate::{cluster::Cluster, percentile, replica::Replica};

const SIZES: [u64; 2] = [100_000, 1_000_000];
const REQUESTS: usize = 300;
const TASKS_PER_CONTEXT: u64 = 10;

/// Makes a request's line, given how many tasks there are.
type Request = fn(u64) -> String;

const READS: [(&str, Request); 5] = [
    ("Get a random task", |tasks| format!("GET /tasks/{:036}", fastrand::u64(2..=tasks))),
    ("List the first 50, with the total", |_| "GET /tasks".into()),
    ("List 50 from a random page", |tasks| format!("GET /tasks?pageToken={}.0", fastrand::u64(100..=tasks))),
    ("List 50 failed ones (1 in 100)", |_| "GET /tasks?status=TASK_STATE_FAILED".into()),
    ("List a context of 10", |tasks| {
        format!("GET /tasks?contextId={:036}", fastrand::u64(1..tasks / TASKS_PER_CONTEXT))
    }),
];

pub async fn report() {
    let cluster = Cluster::start().await;
    let server = Replica::start(&cluster.url(), &["mock"]).await;
    server.connect().await.send("echo hi").await;

    let (mut cells, mut stored) = (vec![String::new(); READS.len()], 1);
    for size in SIZES {
        fill(&cluster, stored + 1, size).await;
        stored = size;
        let mut connection = server.connect().await;
        assert!(connection.call("GET /tasks", "").await.contains(&format!(r#""totalSize":{size}"#)));
        for ((_, request), cells) in READS.iter().zip(&mut cells) {
            let mut times = Vec::new();
            for _ in 0..REQUESTS {
                let started = Instant::now();
                assert!(connection.call(&request(size), "").await.contains("echo hi"));
                times.push(started.elapsed());
            }
            *cells += &format!(" {:.2} | {:.2} |", percentile(&mut times, 50), percentile(&mut times, 99));
        }
    }
    println!("\n| Request, ms |{}", SIZES.map(|size| format!(" p50 at {size} | p99 |")).concat());
    println!("|---|{}", "---|---|".repeat(SIZES.len()));
    READS.iter().zip(cells).for_each(|((name, _), cells)| println!("| {name} |{cells}"));
}

/// Copies the first task, which was really served, under the numbers from `first` to `last`.
async fn fill(cluster: &Cluster, first: u64, last: u64) {
    let padded = |number: &str| format!("convert_to(lpad(({number})::text, 36, '0'), 'UTF8')");
    // The fold ignores entries that name another task.
    let body = "convert_to(replace(json, old_name, lpad(n::text, 36, '0')), 'UTF8')";
    let (name, context) = (padded("n"), padded(&format!("n / {TASKS_PER_CONTEXT}")));
    let numbers = format!("generate_series({first}::bigint, {last}) AS n");
    cluster
        .run(&format!(
            "INSERT INTO a2ax.tasks (id, updated, seq, state, scope, agent, tenant, caller, name, context)
             SELECT n, n, seq, CASE n % 100 WHEN 0 THEN 4 ELSE 3 END, scope, agent, tenant, caller, {name}, {context}
             FROM (SELECT * FROM a2ax.tasks WHERE id = 1 OFFSET 0) AS model, {numbers};
             INSERT INTO a2ax.entries SELECT n, last, mark, skippable, {body}
             FROM {numbers}, (
                 SELECT entries.*, convert_from(body, 'UTF8') AS json, convert_from(name, 'UTF8') AS old_name
                 FROM a2ax.entries, a2ax.tasks WHERE task = 1 AND id = 1 OFFSET 0
             ) AS model ORDER BY n, last;
             DELETE FROM a2ax.counts;
             INSERT INTO a2ax.counts SELECT scope, state, 0, count(*) FROM a2ax.tasks GROUP BY scope, state"
        ))
        .await;
    // What autovacuum would have done by the time that so many were served.
    cluster.run("VACUUM ANALYZE").await;
    cluster.run("CHECKPOINT").await;
}
