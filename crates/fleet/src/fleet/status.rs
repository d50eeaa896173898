//! How the connection to an agent is doing, as its calls show.

use std::{fmt, sync::Arc};

use a2ax_client::{Error, Interceptor, Next, Notice};
use a2ax_proto::{Context, Operation, Reply, Request, Timestamp};
use futures_util::future::BoxFuture;
use serde::Serialize;
use tokio::sync::{Semaphore, watch};

use crate::{Timeline, timeline::Kind};

/// Thousands of polled tasks must not open a connection each.
const CONCURRENT_READS: usize = 32;

/// Where an agent's connection stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum AgentState {
    /// It has not been called yet.
    Idle,
    /// The first call, or the first since it was closed, is under way.
    Connecting,
    /// It answered the last call, if only to refuse it.
    Ready,
    /// A call failed or a stream dropped.
    Degraded,
    /// It could not be reached or has no card, and nothing is being retried.
    Closed,
}

/// An agent's state, with what led to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentStatus {
    /// The state.
    pub state: AgentState,
    /// When it began.
    pub since: Timestamp,
    /// The number of the try that failed last, or 0.
    pub attempt: u32,
    /// When the next is due, if one is.
    pub retry_at: Option<Timestamp>,
    /// What went wrong, until a call succeeds.
    pub last_error: Option<String>,
}

impl AgentStatus {
    /// That of an agent that has not been called yet.
    pub fn idle() -> Self {
        Self { state: AgentState::Idle, since: Timestamp::now(), attempt: 0, retry_at: None, last_error: None }
    }
}

impl fmt::Display for AgentState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Sees an agent's calls and notices, and keeps its status.
#[derive(Clone)]
pub(crate) struct Monitor {
    name: Arc<str>,
    timeline: Timeline,
    pub status: watch::Sender<AgentStatus>,
    reads: Arc<Semaphore>,
}

impl Monitor {
    pub fn new(name: &str, timeline: Timeline) -> Self {
        Self {
            name: name.into(),
            timeline,
            status: watch::Sender::new(AgentStatus::idle()),
            reads: Arc::new(Semaphore::new(CONCURRENT_READS)),
        }
    }

    pub async fn observe<T>(&self, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        if matches!(self.status.borrow().state, AgentState::Idle | AgentState::Closed) {
            self.set(AgentState::Connecting, 0, None, None);
        }
        let result = call.await;
        let state = match &result {
            Err(Error::Unsendable(_)) | Ok(_) => AgentState::Ready,
            Err(error @ Error::Refused(_)) if !error.may_have_run() && !error.is_transient() => AgentState::Ready,
            Err(Error::Unreachable { .. } | Error::NoCard { .. } | Error::NoInterface { .. }) => AgentState::Closed,
            Err(_) => AgentState::Degraded,
        };
        self.set(state, 0, None, result.as_ref().err().filter(|_| state != AgentState::Ready).map(ToString::to_string));
        result
    }

    pub fn notice(&self, notice: &Notice) {
        let (task_id, change) = match notice {
            Notice::Retrying { attempt, delay, error } => return self.retrying(*attempt, *delay, error),
            Notice::StreamDropped { task_id } => {
                self.set(AgentState::Degraded, 0, None, Some(notice.to_string()));
                (task_id, "drop")
            }
            Notice::Resubscribed { task_id } => (task_id, "resubscribe"),
            Notice::Polling { task_id } => (task_id, "fallback"),
            _ => return tracing::warn!(agent = &*self.name, "{notice}"),
        };
        self.timeline.record(&self.name, Some(task_id), Kind::Stream { change });
    }

    pub fn retrying(&self, attempt: u32, delay: std::time::Duration, error: &dyn fmt::Display) {
        self.set(AgentState::Degraded, attempt, Timestamp::now().checked_add(delay).ok(), Some(error.to_string()));
    }

    fn set(&self, state: AgentState, attempt: u32, retry_at: Option<Timestamp>, last_error: Option<String>) {
        let mut entered = false;
        self.status.send_if_modified(|status| {
            entered = status.state != state;
            let next = AgentStatus {
                state,
                since: if entered { Timestamp::now() } else { status.since },
                attempt,
                retry_at,
                last_error,
            };
            std::mem::replace(status, next) != *status
        });
        if entered {
            self.timeline.record(&self.name, None, Kind::Status { state });
        }
    }
}

impl Interceptor for Monitor {
    fn intercept<'a>(
        &'a self,
        context: Context,
        request: Request,
        next: &'a Next,
    ) -> BoxFuture<'a, Result<Reply<Error>, Error>> {
        Box::pin(async move {
            let (operation, task_id) = (request.operation(), request.task_id().map(str::to_owned));
            let _turn = if operation == Operation::GetTask { self.reads.acquire().await.ok() } else { None };
            let reply = self.observe(next.call(context, request)).await?;
            if operation == Operation::SendStreamingMessage {
                self.timeline.record(&self.name, task_id.as_deref(), Kind::Stream { change: "open" });
            }
            Ok(reply)
        })
    }
}
