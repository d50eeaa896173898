//! The agents' figures as metrics. The store has summed them already, so they are written as they are.

use std::{collections::BTreeMap, fmt, sync::Arc};

use a2ax_store::{Figures, Timing};
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, NoLabelSet},
    metrics::MetricType,
};

use super::{Labels, agent_label};
use crate::Roster;

/// A metric's name and help, and how to read it.
type Metric<T> = (&'static str, &'static str, T);
type Count = fn(&Figures) -> Option<u64>;

const COUNTERS: [Metric<Count>; 4] = [
    ("tasks", "Tasks and direct replies that have ended", |figures| Some(figures.tasks())),
    ("tasks_failed", "Tasks that failed or were rejected", |figures| Some(figures.failed())),
    ("input_tokens", "Tokens that the agent's model has read", |figures| Some(figures.tokens()?.input)),
    ("output_tokens", "Tokens that the agent's model has written", |figures| Some(figures.tokens()?.output)),
];
const HISTOGRAMS: [Metric<Timing>; 3] = [
    ("task_queue_wait_seconds", "A task's whole time in the queue", Timing::QueueWait),
    ("task_first_text_seconds", "Time to a task's first text, without its pauses", Timing::FirstText),
    ("task_duration_seconds", "Time to a task's end, without its pauses", Timing::Duration),
];

#[derive(Debug)]
pub(super) struct FigureMetrics(Vec<(Labels<1>, Figures)>);

impl FigureMetrics {
    /// Every agent of the roster has a value, so that a rate has a zero to start from.
    pub fn new(roster: &Roster, mut totals: BTreeMap<Arc<str>, Figures>) -> Self {
        let agents = roster.members.keys();
        Self(agents.map(|agent| (agent_label(agent), totals.remove(agent).unwrap_or_default())).collect())
    }
}

impl Collector for FigureMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        for (name, help, count) in COUNTERS {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Counter)?;
            for (labels, figures) in &self.0 {
                if let Some(count) = count(figures) {
                    family.encode_family(labels)?.encode_counter::<NoLabelSet, _, u64>(&count, None)?;
                }
            }
        }
        for (name, help, timing) in HISTOGRAMS {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Histogram)?;
            for (labels, figures) in &self.0 {
                let buckets = figures.histogram(timing);
                let count = buckets.iter().map(|(_, tasks)| tasks).sum();
                let sum = figures.sum(timing).as_secs_f64();
                family.encode_family(labels)?.encode_histogram::<NoLabelSet>(sum, count, &buckets, None)?;
            }
        }
        Ok(())
    }
}
