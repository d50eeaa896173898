//! Replicas of the real binary on a throwaway Postgres. Linux only. An argument picks sections:
//! `throughput`, `latency`, `takeover` or `size`.
#![allow(clippy::unwrap_used, reason = "a benchmark that fails should say where")]

#[path = "../../../store/tests/store/postgres/cluster.rs"]
mod cluster;
mod delays;
mod replica;
mod size;
mod throughput;

use std::time::Duration;

fn main() {
    let sections: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if sections == [delays::TICK] {
        return delays::tick();
    }
    let wanted = |name: &str| sections.is_empty() || sections.iter().any(|section| section == name);
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        if wanted("throughput") {
            throughput::report().await;
        }
        if wanted("latency") {
            delays::chunks().await;
        }
        if wanted("takeover") {
            delays::takeover().await;
        }
        if wanted("size") {
            size::report().await;
        }
    });
}

/// In milliseconds.
fn percentile(times: &mut [Duration], percent: usize) -> f64 {
    times.sort();
    times[(times.len() - 1) * percent / 100].as_secs_f64() * 1000.0
}
