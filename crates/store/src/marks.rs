//! What a log records for operators, and no caller sees: the times that A2A has no field for, and the trace.
//!
//! A time is kept in its entry's metadata, so that it needs no entry of its own, and a replica of an earlier
//! release can still read the log.

use a2ax_proto::{Fields, Timestamp};
use serde::{Deserialize, Serialize};

use crate::Entry;

/// Holds microseconds since the Unix epoch.
const TIME_KEY: &str = "urn:a2ax:at";

/// Names a span, as the headers of W3C Trace Context do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TraceContext {
    /// Such as `00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01`.
    pub traceparent: String,
    /// Usually empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub tracestate: String,
}

impl TraceContext {
    /// The id of its trace, in hexadecimal.
    pub fn trace_id(&self) -> Option<&str> {
        self.traceparent.split('-').nth(1)
    }

    /// Whether its trace is recorded.
    pub fn is_sampled(&self) -> bool {
        let flags = self.traceparent.split('-').nth(3).and_then(|flags| u8::from_str_radix(flags, 16).ok());
        flags.is_some_and(|flags| flags & 1 == 1)
    }
}

impl Entry {
    /// When it was written, if the log says. It does for a status and for an answer to a question. A hub's
    /// log also does for a direct reply, and for the first output of each run.
    pub fn time(&self) -> Option<Timestamp> {
        match self {
            Self::Input(input) => input.received,
            Self::Status(update) => update.status.timestamp,
            Self::Artifact(update) => mark_in(&update.metadata),
            Self::Replied(message) => mark_in(&message.metadata),
            _ => None,
        }
    }

    /// When its run began, if it is the first status of a run that took its task from the queue without one.
    pub(crate) fn run_start(&self) -> Option<Timestamp> {
        match self {
            Self::Status(update) => mark_in(&update.metadata),
            _ => None,
        }
    }

    /// Records the [time](Entry::time) of a chunk or a direct reply. For a status, it is when its run began.
    pub fn mark_time(&mut self, at: Timestamp) {
        if let Some(metadata) = self.metadata_mut() {
            metadata.insert(TIME_KEY, serde_json::Value::from(at.as_microsecond()));
        }
    }

    /// Undoes [`Entry::mark_time`].
    pub fn remove_time_mark(&mut self) {
        if let Some(metadata) = self.metadata_mut()
            && metadata.remove(TIME_KEY).is_some()
            && metadata.is_empty()
        {
            *metadata = Fields::default();
        }
    }

    fn metadata_mut(&mut self) -> Option<&mut Fields> {
        match self {
            Self::Status(update) => Some(&mut update.metadata),
            Self::Artifact(update) => Some(&mut update.metadata),
            Self::Replied(message) => Some(&mut message.metadata),
            _ => None,
        }
    }
}

fn mark_in(metadata: &Fields) -> Option<Timestamp> {
    Timestamp::from_microsecond(metadata.parse(TIME_KEY)?).ok()
}
