//! One bounded record of what happened between this process and its agents, for developer tools. It holds no message, artifact or
//! secret. Each entry is also a `tracing` event at debug level, with the target `a2ax::timeline`.

use std::{collections::VecDeque, sync::Arc};

use a2ax_proto::{TaskState, Timestamp, approval::Verdict};
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use serde::Serialize;
use tokio::sync::watch;

use crate::{
    health::AgentState,
    net::{Exchange, Phase},
};

/// The newest entries. Clones share them.
#[derive(Clone, Debug)]
pub struct Timeline {
    entries: watch::Sender<VecDeque<Arc<Entry>>>,
    capacity: usize,
}

/// One thing that happened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// Counts from 1. A gap means that a reader fell behind the timeline's capacity.
    pub seq: u64,
    /// When.
    pub at: Timestamp,
    /// With which agent.
    pub agent: String,
    /// About which task, if any.
    pub task_id: Option<String>,
    /// What.
    #[serde(flatten)]
    pub kind: Kind,
}

/// What an [`Entry`] tells.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Kind {
    /// A message was taken.
    Send,
    /// A task changed state.
    TaskStatus {
        /// The new one.
        state: TaskState,
    },
    /// An artifact was first seen.
    Artifact {
        /// Which.
        artifact_id: String,
    },
    /// A prompt was opened or decided.
    Gate {
        /// Which.
        approval_id: String,
        /// Unset when it opens.
        outcome: Option<Verdict>,
    },
    /// The card was fetched or confirmed.
    CardRefresh,
    /// A push notification came.
    Push,
    /// The agent's status changed.
    Status {
        /// The new one.
        state: AgentState,
    },
    /// A task's stream changed.
    Stream {
        /// `open`, `drop`, `resubscribe` or `fallback`.
        change: &'static str,
    },
    /// An HTTP request went out, or its reply came.
    Wire {
        /// Pairs the two, for one agent.
        id: u32,
        /// `out` or `in`.
        dir: &'static str,
        /// The operation, or `GetAgentCard`.
        method: &'static str,
        /// The size of the request's body.
        bytes: Option<usize>,
        /// The reply's HTTP status. Unset on the way in if none came.
        status: Option<u16>,
        /// How long the reply took.
        millis: Option<u64>,
    },
}

impl Timeline {
    /// An empty timeline that keeps this many entries.
    pub fn new(capacity: usize) -> Self {
        Self { entries: watch::Sender::default(), capacity: capacity.max(1) }
    }

    /// The entries that are kept, oldest first.
    pub fn entries(&self) -> Vec<Arc<Entry>> {
        self.entries.borrow().iter().cloned().collect()
    }

    /// The entries that are kept, and then each new one.
    pub fn subscribe(&self) -> BoxStream<'static, Arc<Entry>> {
        let next = async |(mut entries, seen): (watch::Receiver<VecDeque<Arc<Entry>>>, u64)| {
            let kept = entries.wait_for(|kept| kept.back().is_some_and(|newest| newest.seq > seen)).await.ok()?;
            let entry = kept.get(kept.partition_point(|entry| entry.seq <= seen))?.clone();
            drop(kept);
            let seq = entry.seq;
            Some((entry, (entries, seq)))
        };
        stream::unfold((self.entries.subscribe(), 0), next).boxed()
    }

    /// Adds an entry.
    pub fn record(&self, agent: &str, task_id: Option<&str>, kind: Kind) {
        tracing::debug!(target: "a2ax::timeline", agent, task_id, "{kind:?}");
        self.entries.send_modify(|entries| {
            let seq = entries.back().map_or(1, |newest| newest.seq + 1);
            if entries.len() == self.capacity {
                entries.pop_front();
            }
            let agent = agent.to_owned();
            let task_id = task_id.map(str::to_owned);
            entries.push_back(Arc::new(Entry { seq, at: Timestamp::now(), agent, task_id, kind }));
        });
    }

    /// Adds what a client's wire tap reports.
    pub fn record_wire(&self, agent: &str, exchange: &Exchange, phase: Phase) {
        let (dir, bytes, status, elapsed) = match phase {
            Phase::Sent { bytes } => ("out", Some(bytes), None, None),
            Phase::Answered { status, elapsed } => ("in", None, Some(status), Some(elapsed)),
            Phase::Failed { elapsed } => ("in", None, None, Some(elapsed)),
            Phase::Ended { .. } => return,
        };
        let millis = elapsed.map(|elapsed| elapsed.as_millis().try_into().unwrap_or(u64::MAX));
        let kind = Kind::Wire { id: exchange.number, dir, method: exchange.method, bytes, status, millis };
        self.record(agent, exchange.task_id.as_deref(), kind);
    }
}
