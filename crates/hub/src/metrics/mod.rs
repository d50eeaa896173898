//! A hub's Prometheus metrics. Labels hold only names from its roster, so callers cannot raise their
//! cardinality.

mod figures;

use std::{fmt, sync::Arc, time::Duration};

use a2ax_proto::Timestamp;
use a2ax_server::{RunInfo, RunObserver, RunResult};
use a2ax_store::Backlog;
use futures_util::future::join3;
use http::StatusCode;
use prometheus_client::{
    encoding::text::{encode, encode_registry},
    metrics::{
        counter::Counter,
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use tokio::time::timeout;

use self::figures::FigureMetrics;
use crate::{Hub, Roster};

/// The other metrics matter most when the store is silent, so a scrape does not wait long for it.
const STORE_TIME: Duration = Duration::from_secs(2);

type Labels<const N: usize> = [(&'static str, String); N];

pub(crate) struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    request_seconds: Family<Labels<1>, Histogram>,
    runs: Family<Labels<2>, Counter>,
    run_seconds: Family<Labels<1>, Histogram>,
    running: Family<Labels<1>, Gauge>,
    up: Family<Labels<1>, Gauge>,
    workers_up: Family<Labels<1>, Gauge>,
    queue_wait_seconds: Family<Labels<1>, Histogram>,
    tokio_tasks: Gauge,
}

/// Counts and logs the runs of the hub's server.
pub(crate) struct RunMetrics(pub Arc<Metrics>);

fn agent_label(agent: &str) -> Labels<1> {
    [("agent", agent.to_owned())]
}

impl Metrics {
    pub fn new() -> Self {
        // From a millisecond to over an hour.
        let seconds =
            || Family::new_with_constructor((|| Histogram::new(exponential_buckets(0.001, 4.0, 12))) as fn() -> _);
        let mut all = Self {
            registry: Registry::with_prefix("a2ax"),
            requests: Family::default(),
            request_seconds: seconds(),
            runs: Family::default(),
            run_seconds: seconds(),
            running: Family::default(),
            up: Family::default(),
            workers_up: Family::default(),
            queue_wait_seconds: seconds(),
            tokio_tasks: Gauge::default(),
        };
        let registry = &mut all.registry;
        registry.register("http_requests", "Requests, by HTTP status", all.requests.clone());
        registry.register("http_request_seconds", "Time until a reply begins", all.request_seconds.clone());
        registry.register("runs", "Runs that have ended, by outcome", all.runs.clone());
        registry.register("run_seconds", "Time from a message to its outcome", all.run_seconds.clone());
        registry.register("runs_active", "Runs in progress", all.running.clone());
        registry.register("upstream_up", "Whether the last request for the agent's card worked", all.up.clone());
        registry.register("workers_up", "Workers that take runs", all.workers_up.clone());
        registry.register("queue_wait_seconds", "Time in the queue before a run", all.queue_wait_seconds.clone());
        registry.register("tokio_tasks", "Live tasks of the async runtime", all.tokio_tasks.clone());
        all
    }

    pub fn count_request(&self, agent: &str, status: StatusCode, took: Duration) {
        self.requests.get_or_create(&[("agent", agent.into()), ("status", status.as_str().into())]).inc();
        self.request_seconds.get_or_create(&agent_label(agent)).observe(took.as_secs_f64());
    }

    pub fn set_upstream_up(&self, agent: &str, is_up: bool) {
        self.up.get_or_create(&agent_label(agent)).set(is_up.into());
    }

    pub fn forget_upstream(&self, agent: &str) {
        self.up.remove(&agent_label(agent));
        self.workers_up.remove(&agent_label(agent));
    }

    /// Writes the metrics that this process keeps.
    fn write(&self, roster: &Roster, text: &mut String) -> fmt::Result {
        for (agent, member) in &roster.members {
            if let Some(workers) = &member.workers {
                self.workers_up.get_or_create(&agent_label(agent)).set(workers.up().try_into().unwrap_or(i64::MAX));
            }
        }
        let alive = tokio::runtime::Handle::current().metrics().num_alive_tasks();
        self.tokio_tasks.set(alive.try_into().unwrap_or(i64::MAX));
        encode_registry(text, &self.registry)
    }
}

impl Hub {
    /// All metrics, in the OpenMetrics text format. Those from the store are left out while it does not answer.
    pub(crate) async fn metrics_text(&self) -> String {
        let roster = self.roster();
        let store = self.store();
        let (backlogs, totals, unindexed) = join3(
            timeout(STORE_TIME, store.backlogs()),
            timeout(STORE_TIME, store.totals()),
            timeout(STORE_TIME, store.unindexed()),
        )
        .await;
        let mut stored = Registry::with_prefix("a2ax");
        if let Ok(Ok(backlogs)) = backlogs {
            register_queue_gauges(&mut stored, &roster, &backlogs);
        }
        if let Ok(Ok(totals)) = totals {
            stored.register_collector(Box::new(FigureMetrics::new(&roster, totals)));
        }
        if let Ok(Ok(tasks)) = unindexed {
            let gauge = ConstGauge::new(i64::try_from(tasks).unwrap_or(i64::MAX));
            stored.register("unindexed_tasks", "Tasks that the search and the figures have yet to take in", gauge);
        }
        let mut text = String::new();
        // Writing to a string cannot fail.
        self.0.metrics.write(&roster, &mut text).and_then(|()| encode(&mut text, &stored)).ok();
        text
    }
}

/// Every agent has a value, so that an empty queue shows as zero.
fn register_queue_gauges(registry: &mut Registry, roster: &Roster, backlogs: &[Backlog]) {
    let tasks = Family::<Labels<1>, Gauge>::default();
    let oldest_seconds = Family::<Labels<1>, Gauge>::default();
    for agent in roster.members.keys() {
        let backlog = backlogs.iter().find(|backlog| backlog.agent == *agent);
        let depth = backlog.map_or(0, |backlog| backlog.depth.tasks);
        let waited = backlog.map_or(0, |backlog| Timestamp::now().as_second() - backlog.oldest.as_second());
        tasks.get_or_create(&agent_label(agent)).set(depth.try_into().unwrap_or(i64::MAX));
        oldest_seconds.get_or_create(&agent_label(agent)).set(waited.max(0));
    }
    registry.register("queued_tasks", "Tasks that wait for a slot", tasks);
    registry.register("queue_oldest_seconds", "How long the oldest queued task has waited", oldest_seconds);
}

impl RunObserver for RunMetrics {
    fn run_started(&self, run: RunInfo<'_>) {
        self.0.running.get_or_create(&agent_label(run.agent)).inc();
        let waited = run.waited.unwrap_or_default();
        self.0.queue_wait_seconds.get_or_create(&agent_label(run.agent)).observe(waited.as_secs_f64());
    }

    fn run_ended(&self, run: RunInfo<'_>, result: RunResult, took: Duration) {
        let outcome = result.to_string();
        tracing::info!(outcome, ms = took.as_millis(), "run ended");
        let agent = agent_label(run.agent);
        self.0.running.get_or_create(&agent).dec();
        self.0.run_seconds.get_or_create(&agent).observe(took.as_secs_f64());
        let [agent] = agent;
        self.0.runs.get_or_create(&[agent, ("outcome", outcome)]).inc();
    }
}
