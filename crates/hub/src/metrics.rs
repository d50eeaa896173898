//! What a hub counts. Labels hold only names from its roster, so callers cannot multiply them.

use std::{sync::Arc, time::Duration};

use http::StatusCode;
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use tokio::time::Instant;

type Labels<const N: usize> = [(&'static str, String); N];

pub(crate) struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    request_seconds: Family<Labels<1>, Histogram>,
    runs: Family<Labels<2>, Counter>,
    run_seconds: Family<Labels<1>, Histogram>,
    running: Family<Labels<1>, Gauge>,
    up: Family<Labels<1>, Gauge>,
    tokio_tasks: Gauge,
}

/// A run, which counts as ended when this is dropped.
pub(crate) struct Running {
    metrics: Arc<Metrics>,
    agent: Labels<1>,
    pub since: Instant,
    pub outcome: String,
}

fn of(agent: &str) -> Labels<1> {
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
            tokio_tasks: Gauge::default(),
        };
        let registry = &mut all.registry;
        registry.register("http_requests", "Requests, by HTTP status", all.requests.clone());
        registry.register("http_request_seconds", "Time until a reply begins", all.request_seconds.clone());
        registry.register("runs", "Runs that have ended, by outcome", all.runs.clone());
        registry.register("run_seconds", "Time from a message to its outcome", all.run_seconds.clone());
        registry.register("runs_active", "Runs in progress", all.running.clone());
        registry.register("upstream_up", "Whether the last request for the agent's card worked", all.up.clone());
        registry.register("tokio_tasks", "Live tasks of the async runtime", all.tokio_tasks.clone());
        all
    }

    pub fn request(&self, agent: &str, status: StatusCode, took: Duration) {
        self.requests.get_or_create(&[("agent", agent.into()), ("status", status.as_str().into())]).inc();
        self.request_seconds.get_or_create(&of(agent)).observe(took.as_secs_f64());
    }

    pub fn run(self: &Arc<Self>, agent: &str) -> Running {
        self.running.get_or_create(&of(agent)).inc();
        Running { metrics: self.clone(), agent: of(agent), since: Instant::now(), outcome: "stopped".into() }
    }

    /// Says what it was before, if anything.
    pub fn set_up(&self, agent: &str, up: bool) -> Option<bool> {
        let before = self.is_up(agent);
        self.up.get_or_create(&of(agent)).set(up.into());
        before
    }

    pub fn is_up(&self, agent: &str) -> Option<bool> {
        self.up.get(&of(agent)).map(|gauge| gauge.get() == 1)
    }

    pub fn forget_upstream(&self, agent: &str) {
        self.up.remove(&of(agent));
    }

    /// In the OpenMetrics text format.
    pub fn text(&self) -> String {
        let alive = tokio::runtime::Handle::current().metrics().num_alive_tasks();
        self.tokio_tasks.set(alive.try_into().unwrap_or(i64::MAX));
        let mut text = String::new();
        // Writing to a string cannot fail.
        encode(&mut text, &self.registry).ok();
        text
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let Self { metrics, agent, since, outcome } = self;
        metrics.running.get_or_create(agent).dec();
        metrics.run_seconds.get_or_create(agent).observe(since.elapsed().as_secs_f64());
        metrics.runs.get_or_create(&[agent[0].clone(), ("outcome", std::mem::take(outcome))]).inc();
    }
}
