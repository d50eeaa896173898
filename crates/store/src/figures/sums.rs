//! The figures of any number of tasks, as counters that can be added up. Pure.
//!
//! A store keeps them as a JSON object from each counter's number to its value, so the numbers must never change.

use std::{collections::BTreeMap, time::Duration};

use a2ax_proto::reading::Tokens;

use crate::TaskFigures;

const TASKS: u16 = 0;
const FAILED: u16 = 1;
const TASKS_WITH_TOKENS: u16 = 2;
const INPUT_TOKENS: u16 = 3;
const OUTPUT_TOKENS: u16 = 4;
/// What an agent can claim for one task, so that a false report cannot fill a counter for good.
const MAX_TOKENS: u64 = 1 << 36;

/// Bin 0 has the times up to a millisecond, and each bin reaches further than the one before by the fourth root of 2.
const BINS_PER_DOUBLING: u16 = 4;
const BINS: u16 = 200;
const HISTOGRAM_BOUNDS: u16 = 12;

/// One of the times that are measured of a task. None includes its pauses.
///
/// Its number is that of the counter for its first bin. After its bins comes the sum, in microseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// All its time in the queue.
    QueueWait = 1000,
    /// From its arrival to its first text.
    FirstText = 2000,
    /// From its arrival to its end.
    Duration = 3000,
}

/// What some tasks came to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Figures(BTreeMap<u16, u64>);

impl Figures {
    /// Those of one task. `measured` is `None` if its log lacks the times.
    pub(crate) fn of_task(has_failed: bool, measured: Option<TaskFigures>) -> Self {
        let mut figures = Self::default();
        figures.count(TASKS, 1);
        figures.count(FAILED, has_failed.into());
        let Some(measured) = measured else { return figures };
        figures.measure(Timing::QueueWait, measured.queue_wait);
        figures.measure(Timing::Duration, measured.duration);
        if let Some(time) = measured.first_text {
            figures.measure(Timing::FirstText, time);
        }
        if let Some(tokens) = measured.tokens {
            figures.count(TASKS_WITH_TOKENS, 1);
            figures.count(INPUT_TOKENS, tokens.input.min(MAX_TOKENS));
            figures.count(OUTPUT_TOKENS, tokens.output.min(MAX_TOKENS));
        }
        figures
    }

    fn count(&mut self, counter: u16, more: u64) {
        if more > 0 {
            let value = self.0.entry(counter).or_default();
            *value = value.saturating_add(more);
        }
    }

    fn measure(&mut self, timing: Timing, time: Duration) {
        let micros = u64::try_from(time.as_micros()).unwrap_or(u64::MAX);
        let doublings = (micros as f64 / 1000.0).max(1.0).log2();
        let bin = (doublings * f64::from(BINS_PER_DOUBLING)).ceil() as u16;
        self.count(timing as u16 + bin.min(BINS - 1), 1);
        self.count(timing as u16 + BINS, micros);
    }

    /// Adds those of other tasks.
    pub fn add(&mut self, other: &Self) {
        for (counter, more) in &other.0 {
            self.count(*counter, *more);
        }
    }

    fn get(&self, counter: u16) -> u64 {
        self.0.get(&counter).copied().unwrap_or_default()
    }

    /// How many tasks and direct replies there are.
    pub fn tasks(&self) -> u64 {
        self.get(TASKS)
    }

    /// How many of them failed or were rejected.
    pub fn failed(&self) -> u64 {
        self.get(FAILED)
    }

    /// `None` if the agent reported none.
    pub fn tokens(&self) -> Option<Tokens> {
        (self.get(TASKS_WITH_TOKENS) > 0)
            .then(|| Tokens { input: self.get(INPUT_TOKENS), output: self.get(OUTPUT_TOKENS) })
    }

    /// Each bin that has tasks, with their number.
    fn bins(&self, timing: Timing) -> impl Iterator<Item = (u16, u64)> {
        let first = timing as u16;
        self.0.range(first..first + BINS).map(move |(counter, tasks)| (counter - first, *tasks))
    }

    /// The time that `percent` of the tasks stayed within, to within a tenth. Up to a millisecond counts as zero.
    pub fn percentile(&self, timing: Timing, percent: u8) -> Option<Duration> {
        let measured: u64 = self.bins(timing).map(|(_, tasks)| tasks).sum();
        let rank = measured.saturating_mul(percent.into()).div_ceil(100);
        let mut passed = 0;
        let (bin, _) = self.bins(timing).find(|(_, tasks)| {
            passed += tasks;
            passed >= rank
        })?;
        let middle_millis = ((f64::from(bin) - 0.5) / f64::from(BINS_PER_DOUBLING)).exp2();
        Some(if bin == 0 { Duration::ZERO } else { Duration::from_secs_f64(middle_millis / 1000.0) })
    }

    /// The times of all the tasks together.
    pub fn sum(&self, timing: Timing) -> Duration {
        Duration::from_micros(self.get(timing as u16 + BINS))
    }

    /// Upper bounds in seconds, each with the number of tasks above the bound before it and within this one. They
    /// go from a millisecond to over an hour by factors of 4, and the last is infinite.
    pub fn histogram(&self, timing: Timing) -> Vec<(f64, u64)> {
        let bounds = (0..HISTOGRAM_BOUNDS).map(|index| 0.001 * 4_f64.powi(index.into())).chain([f64::INFINITY]);
        let mut histogram = Vec::from_iter(bounds.map(|bound| (bound, 0)));
        for (bin, tasks) in self.bins(timing) {
            histogram[usize::from(bin.div_ceil(2 * BINS_PER_DOUBLING).min(HISTOGRAM_BOUNDS))].1 += tasks;
        }
        histogram
    }
}

#[cfg(any(feature = "sqlite", feature = "postgres"))]
impl Figures {
    pub(crate) fn encode(&self) -> String {
        serde_json::to_string(&self.0).unwrap_or_default()
    }

    pub(crate) fn decode(json: &str) -> Result<Self, crate::Error> {
        serde_json::from_str(json).map(Self).map_err(|_| crate::Error::failed("an agent's stored figures are damaged"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn durations(times: impl IntoIterator<Item = Duration>) -> Figures {
        let mut figures = Figures::default();
        for time in times {
            figures.measure(Timing::Duration, time);
        }
        figures
    }

    #[test]
    fn a_percentile_is_within_a_tenth() {
        let figures = durations((1..=1000).map(|step| Duration::from_millis(7 * step)));
        for percent in 1..=100 {
            let estimate = figures.percentile(Timing::Duration, percent).unwrap().as_secs_f64();
            let exact = f64::from(percent) * 0.07;
            assert!((estimate / exact - 1.0).abs() < 0.1, "{percent}: {estimate}");
        }
        assert_eq!(figures.percentile(Timing::QueueWait, 50), None);
        assert_eq!(durations([Duration::ZERO]).percentile(Timing::Duration, 95), Some(Duration::ZERO));
    }

    #[test]
    fn a_histograms_bounds_are_inclusive() {
        let micros = [0, 1000, 1001, 4000, 4001, 4_194_304_000, 4_194_304_001];
        let figures = durations(micros.map(Duration::from_micros).into_iter().chain([Duration::MAX]));
        let (bounds, tasks): (Vec<_>, Vec<_>) = figures.histogram(Timing::Duration).into_iter().unzip();
        assert_eq!(bounds[..3], [0.001, 0.004, 0.016]);
        assert_eq!(tasks, [2, 2, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2]);
    }
}
