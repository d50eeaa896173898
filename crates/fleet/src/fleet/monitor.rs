//! The interceptor that every call of a fleet passes: it keeps the agent's health, and bounds its reads.

use std::sync::Arc;

use a2ax_client::{Error, Interceptor, Next, health::AgentHealth};
use a2ax_proto::{Context, Operation, Reply, Request};
use futures_util::future::BoxFuture;
use tokio::sync::Semaphore;

use crate::timeline::Kind;

/// Thousands of polled tasks must not open a connection each.
const CONCURRENT_READS: usize = 32;

#[derive(Clone)]
pub(crate) struct Monitor {
    health: AgentHealth,
    reads: Arc<Semaphore>,
}

impl Monitor {
    pub fn new(health: AgentHealth) -> Self {
        Self { health, reads: Arc::new(Semaphore::new(CONCURRENT_READS)) }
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
            let operation = request.operation();
            let task_id = request.task_id().map(str::to_owned);
            let _permit = if operation == Operation::GetTask { self.reads.acquire().await.ok() } else { None };
            let reply = self.health.observe(next.call(context, request)).await?;
            if operation == Operation::SendStreamingMessage {
                self.health.timeline().record(self.health.name(), task_id.as_deref(), Kind::Stream { change: "open" });
            }
            Ok(reply)
        })
    }
}
