//! How the connection to an agent is doing, as its calls show.

use std::{fmt, sync::Arc};

use a2ax_client::{Error, Interceptor, Next, Notice};
use a2ax_proto::{Context, Operation, Reply, Request, Timestamp};
use futures_util::future::BoxFuture;
use tokio::sync::{Semaphore, watch};

use crate::{AgentState, AgentStatus, Timeline, timeline::Kind};

/// Thousands of polled tasks must not open a connection each.
const CONCURRENT_READS: usize = 32;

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
        let state = AgentState::after(&result);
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
