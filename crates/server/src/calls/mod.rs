//! The eleven operations of A2A, whatever the binding.

mod accept;
mod adk;
mod agno;
mod answer;
mod appends;
pub(crate) mod check;
mod dedupe;
pub(crate) mod end;
mod follow;
mod held_back;
mod send;
mod strangers;
mod tasks;
mod webhooks;

use std::{panic::AssertUnwindSafe, time::Duration};

use a2ax_proto::{ErrorKind, ProtocolError, Reply, Request, Response};
use a2ax_store::Error;
pub(crate) use agno::is_from_agno;
pub(crate) use dedupe::Hasher;
use futures_util::FutureExt;
pub(crate) use strangers::record_of_context;

use crate::{Call, CallFuture, run::INTERNAL_ERROR};

/// How long an agent may take over a cancel or an extended card.
const HOOK_TIME: Duration = Duration::from_secs(30);

const NO_MEMORY: &str = "this server has reached its limit of memory for replies, or you have reached your share";

/// Carries a call out. Only `service` calls this, behind its layers.
pub(crate) fn answer(call: &mut Call, request: Request) -> CallFuture<'_> {
    // Each kind has its own boxed future, so that a send's holds no room for the other operations.
    match request {
        Request::SendMessage(send) => send::blocking(call, Box::new(send)).boxed(),
        Request::SendStreamingMessage(send) => send::streaming(call, Box::new(send)).boxed(),
        other => answer_other(call, other).boxed(),
    }
}

async fn answer_other(call: &Call, request: Request) -> Result<Reply<ProtocolError>, ProtocolError> {
    Ok(Reply::Single(match request {
        Request::SubscribeToTask(id) => return tasks::subscribe(call, id).await.map(Reply::Stream),
        Request::GetTask(get) => Response::Task(tasks::get(call, get).await?),
        Request::ListTasks(list) => Response::Tasks(tasks::list(call, list).await?),
        Request::CancelTask(cancel) => Response::Task(end::end_task(call, cancel, call.decision.clone()).await?),
        Request::CreatePushConfig(config) => Response::PushConfig(webhooks::create(call, config).await?),
        Request::GetPushConfig(id) => Response::PushConfig(webhooks::get(call, id).await?),
        Request::ListPushConfigs(list) => Response::PushConfigs(webhooks::list(call, list).await?),
        Request::DeletePushConfig(id) => webhooks::delete(call, id).await.map(|()| Response::Empty)?,
        Request::GetExtendedAgentCard if call.hosted.card.capabilities.extended_agent_card => {
            Response::Card(Box::new(ask_agent(call.hosted.agent.extended_card(call.caller.principal())).await?))
        }
        _ => return Err(ProtocolError::new(ErrorKind::UnsupportedOperation, "this agent has no extended card")),
    }))
}

/// Awaits one of the agent's hooks, and turns a panic or a timeout into an error.
async fn ask_agent<T>(hook: impl Future<Output = Result<T, ProtocolError>>) -> Result<T, ProtocolError> {
    match tokio::time::timeout(HOOK_TIME, AssertUnwindSafe(hook).catch_unwind()).await {
        Ok(Ok(answer)) => answer,
        Ok(Err(_)) => Err(ProtocolError::new(ErrorKind::Internal, INTERNAL_ERROR)),
        Err(_) => Err(ProtocolError::new(ErrorKind::Unavailable, "the agent did not answer in time")),
    }
}

/// The same error for a task that never existed and for someone else's, so that it reveals nothing.
fn not_found() -> ProtocolError {
    ProtocolError::new(ErrorKind::TaskNotFound, "no such task")
}

pub(crate) fn shutting_down() -> ProtocolError {
    ProtocolError::new(ErrorKind::Unavailable, "the server is shutting down; try again shortly")
}

/// What a caller may know of a store's error. The rest goes to the log.
pub(crate) fn store_failure(error: Error) -> ProtocolError {
    match error {
        Error::Gone => not_found(),
        Error::Exceeds { .. } => ProtocolError::new(ErrorKind::Unavailable, format!("{NO_MEMORY}; try again shortly")),
        Error::TooManyWebhooks | Error::Unstorable(_) => ProtocolError::invalid_params(error.to_string()),
        _ => {
            tracing::error!(%error, "a request failed");
            let why = if matches!(error, Error::Full) { "is full" } else { "is failing" };
            ProtocolError::new(ErrorKind::Unavailable, format!("the server's store {why}; try again later"))
        }
    }
}
