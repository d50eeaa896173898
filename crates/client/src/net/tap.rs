//! The wire tap: reports each HTTP request to a listener, without bodies or secrets.

use std::{sync::Arc, time::Duration};

use crate::rt::Instant;

pub(crate) type Tap = Arc<dyn Fn(&Exchange, Phase) + Send + Sync>;

/// One HTTP request. A retry or a redirect is another.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exchange {
    /// Counts a client's requests from 1.
    pub number: u32,
    /// The operation's 1.0 name, `GetAgentCard` or `GetFile`.
    pub method: &'static str,
    /// Where it went, without the query's values.
    pub url: String,
    /// The task that it names.
    pub task_id: Option<String>,
    /// The message that it sends.
    pub message_id: Option<String>,
}

/// How far an [`Exchange`] has come. `Sent` is followed by `Failed`, or by `Answered` and `Ended`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The request is going out.
    Sent {
        /// The size of its body.
        bytes: usize,
    },
    /// No reply came, or the caller stopped waiting.
    Failed {
        /// Since it was sent.
        elapsed: Duration,
    },
    /// The reply's headers are in.
    Answered {
        /// The HTTP status.
        status: u16,
        /// Since it was sent.
        elapsed: Duration,
    },
    /// The reply's body was read, broke off or was dropped.
    Ended {
        /// How much of it was read, after decompression.
        bytes: usize,
        /// Since it was sent.
        elapsed: Duration,
    },
}

/// Reports one exchange, and its end when dropped.
pub(super) struct ExchangeReporter {
    tap: Tap,
    exchange: Exchange,
    sent_at: Instant,
    received: Option<usize>,
}

impl ExchangeReporter {
    pub fn start(tap: Tap, exchange: Exchange, bytes: usize) -> Self {
        tap(&exchange, Phase::Sent { bytes });
        Self { tap, exchange, sent_at: Instant::now(), received: None }
    }

    pub fn answered(&mut self, status: http::StatusCode) {
        self.received = Some(0);
        (self.tap)(&self.exchange, Phase::Answered { status: status.as_u16(), elapsed: self.sent_at.elapsed() });
    }

    pub fn received(&mut self, bytes: usize) {
        *self.received.get_or_insert(0) += bytes;
    }
}

impl Drop for ExchangeReporter {
    fn drop(&mut self) {
        let elapsed = self.sent_at.elapsed();
        let phase = match self.received {
            Some(bytes) => Phase::Ended { bytes, elapsed },
            None => Phase::Failed { elapsed },
        };
        (self.tap)(&self.exchange, phase);
    }
}
