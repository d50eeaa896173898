//! How long a message waits for an agent that has turned it away as busy, and when the hub gives up.

use std::time::Duration;

/// Without a `Retry-After`, the wait doubles from the shortest to the longest.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// What is known when an agent says that it is busy.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::forward) struct BusyAgent {
    pub retry_after: Option<Duration>,
    /// How often it has turned this message away before.
    pub earlier_refusals: u32,
    /// How long ago it first did.
    pub waited: Duration,
    /// How long ago it last took any message, if it ever has.
    pub last_took_one: Option<Duration>,
}

impl BusyAgent {
    /// `None` if the wait would outlast the `patience`. That counts only while the agent takes no message at all,
    /// so a long backlog that moves never fails.
    pub fn wait(self, patience: Duration) -> Option<Duration> {
        let backoff = SHORTEST_WAIT.saturating_mul(2_u32.saturating_pow(self.earlier_refusals)).min(LONGEST_WAIT);
        let wait = self.retry_after.map_or(backoff, |asked| asked.max(SHORTEST_WAIT));
        let stalled = self.waited.min(self.last_took_one.unwrap_or(Duration::MAX));
        (stalled.saturating_add(wait) <= patience).then_some(wait)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_waits_as_asked_until_the_agent_has_taken_nothing_for_the_patience() {
        let seconds = Duration::from_secs;
        let first = BusyAgent::default();
        let cases = [
            (first, Some(1)),
            (BusyAgent { earlier_refusals: 3, ..first }, Some(8)),
            (BusyAgent { earlier_refusals: u32::MAX, ..first }, Some(30)),
            (BusyAgent { retry_after: Some(seconds(0)), ..first }, Some(1)),
            (BusyAgent { retry_after: Some(seconds(600)), ..first }, Some(600)),
            (BusyAgent { retry_after: Some(Duration::MAX), waited: seconds(1), ..first }, None),
            (BusyAgent { waited: seconds(600), ..first }, None),
            (BusyAgent { waited: seconds(9000), last_took_one: Some(seconds(5)), ..first }, Some(1)),
        ];
        for (agent, wait) in cases {
            assert_eq!(agent.wait(seconds(600)), wait.map(seconds), "{agent:?}");
        }
    }
}
