//! The bounds on what callers and agents can use, and their defaults.

use std::time::Duration;

use crate::ConfigError;

const MIB: usize = 1 << 20;

/// The bounds on what callers and agents can use. A refusal names the limit that caused it.
///
/// The four totals of bytes are the server's memory budgets, and their defaults keep it within 2 GiB. One caller
/// gets at most three quarters of what the others leave of each, and of the subscriptions. Whatever is
/// alone in a budget fits, however large it is.
///
/// # Examples
///
/// Name the limits to change, and take the rest from the defaults, since more may be added.
///
/// ```
/// use a2ax_server::Limits;
/// use a2ax_testkit::{Harness, Script};
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), a2ax_server::AgentError> {
/// let limits = Limits { text_bytes: 10, runs_per_caller: Some(4), ..Limits::default() };
/// let agent = Harness::setup(Script::echo()).server(|server| server.limits(limits)).start()?;
///
/// assert!(agent.client().send("short").await.is_ok());
/// assert!(agent.client().send("more than ten bytes").await.is_err());
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Bytes in a request's body. 32 MiB.
    pub request_bytes: usize,
    /// Bytes in all the bodies over 16 KiB that are being read or stored at one time. 128 MiB.
    pub total_request_bytes: usize,
    /// Bytes of memory for all that is read from the store at one time, in amounts over 256 KiB. A reply or
    /// an event counts three times its size while it is built, and once while it is sent. 512 MiB.
    pub total_reply_bytes: usize,
    /// Bytes of memory for the messages and earlier turns that runs hold, in amounts over 16 KiB. A
    /// message counts three times its size. 384 MiB.
    pub total_run_bytes: usize,
    /// Bytes of memory for the output that runs are reading or have yet to commit, in amounts over
    /// 256 KiB. One run at a time may go beyond it. 128 MiB.
    pub total_output_bytes: usize,
    /// Streams and blocking sends at one time. 16,384.
    pub subscriptions: usize,
    /// How long a body may take. Every 16 KiB that arrives adds a second. 10 seconds.
    pub body_time: Duration,
    /// Parts in a caller's message. 1,024. A request's JSON may have 64 times as many items outside its
    /// data parts, and at least 65,536.
    pub parts: usize,
    /// Bytes of text in a caller's message. 8 MiB.
    pub text_bytes: usize,
    /// How deep a request's JSON may nest. 128.
    pub json_depth: usize,
    /// Bytes in one event of an agent's. 32 MiB.
    pub event_bytes: usize,
    /// Bytes in one task, and so in any reply. 128 MiB.
    pub task_bytes: usize,
    /// How long a run may take, not counting waits for authorization. One hour.
    pub run_time: Duration,
    /// Runs at one time. 10,000.
    pub runs: usize,
    /// One caller's runs at one time. Unset by default. Anonymous callers all count as one.
    pub runs_per_caller: Option<usize>,
    /// Messages that wait for each agent. One caller can have nine tenths of what the others leave. With zero, a
    /// message that finds no free slot is refused. 100,000.
    pub queued: usize,
    /// Bytes in the messages that wait for each agent, shared in the same way. 512 MiB.
    pub queued_bytes: usize,
    /// One caller's requests in a second. Unset by default.
    pub requests_per_second: Option<u32>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_bytes: 32 * MIB,
            total_request_bytes: 128 * MIB,
            total_reply_bytes: 512 * MIB,
            total_run_bytes: 384 * MIB,
            total_output_bytes: 128 * MIB,
            subscriptions: 16_384,
            body_time: Duration::from_secs(10),
            parts: 1024,
            text_bytes: 8 * MIB,
            json_depth: a2ax_proto::codec::DEFAULT_MAX_DEPTH,
            event_bytes: 32 * MIB,
            task_bytes: 128 * MIB,
            run_time: Duration::from_secs(3600),
            runs: 10_000,
            runs_per_caller: None,
            queued: 100_000,
            queued_bytes: 512 * MIB,
            requests_per_second: None,
        }
    }
}

impl Limits {
    /// The sum of the four memory budgets.
    pub fn memory(&self) -> usize {
        let budgets = [self.total_request_bytes, self.total_reply_bytes, self.total_run_bytes, self.total_output_bytes];
        budgets.into_iter().fold(0, usize::saturating_add)
    }

    /// Divides this many bytes among the four memory budgets, in the proportions of their defaults.
    #[must_use]
    pub fn with_memory(self, bytes: usize) -> Self {
        let defaults = Self::default();
        let part = |default: usize| (default as f64 / defaults.memory() as f64 * bytes as f64).round() as usize;
        Self {
            total_request_bytes: part(defaults.total_request_bytes).max(self.request_bytes),
            total_reply_bytes: part(defaults.total_reply_bytes),
            total_run_bytes: part(defaults.total_run_bytes),
            total_output_bytes: part(defaults.total_output_bytes),
            ..self
        }
    }

    pub(crate) fn json_items(&self) -> usize {
        self.parts.max(1024).saturating_mul(64)
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        let zero_checks = [
            ("request_bytes", self.request_bytes == 0),
            ("body_time", self.body_time.is_zero()),
            ("parts", self.parts == 0),
            ("text_bytes", self.text_bytes == 0),
            ("json_depth", self.json_depth == 0),
            ("event_bytes", self.event_bytes == 0),
            ("task_bytes", self.task_bytes == 0),
            ("run_time", self.run_time.is_zero()),
            ("subscriptions", self.subscriptions == 0),
            ("runs", self.runs == 0),
            ("queued_bytes", self.queued_bytes == 0),
            ("runs_per_caller", self.runs_per_caller == Some(0)),
            ("requests_per_second", self.requests_per_second == Some(0)),
        ];
        if let Some((name, _)) = zero_checks.into_iter().find(|(_, is_zero)| *is_zero) {
            return Err(ConfigError::ZeroLimit(name));
        }
        if self.total_request_bytes < self.request_bytes {
            return Err(ConfigError::RequestBudget);
        }
        Ok(())
    }
}
