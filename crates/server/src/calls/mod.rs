//! The eleven operations, whatever the binding.

mod adk;
mod agno;
mod appends;
mod check;
mod dedupe;
mod follow;
mod send;
mod tasks;
mod webhooks;

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use a2ax_proto::{DEDUPE_EXTENSION, ErrorKind, ProtocolError, Reply, Request, Response, Version};
use a2ax_store::{Error, Scope};
pub(crate) use agno::is_from_agno;
pub(crate) use dedupe::Hasher;
use futures_util::{FutureExt, future::BoxFuture};
use http::{HeaderMap, HeaderName};

use crate::{Principal, agents::HostedAgent, quota::ByteReservation, server::Core};

const TRACE_HEADERS: [&str; 3] = ["traceparent", "tracestate", "baggage"];
/// How long an agent may think about a cancel or a card.
const HOOK_TIME: Duration = Duration::from_secs(30);

/// Who asks which agent, and how.
pub(crate) struct Call {
    pub core: Arc<Core>,
    pub hosted: Arc<HostedAgent>,
    pub caller: Arc<Principal>,
    pub scope: Scope,
    pub version: Version,
    /// Those that the caller asked for and the agent has.
    pub extensions: Vec<String>,
    pub trace: HeaderMap,
    /// What a caller in this process left for the agent.
    pub values: http::Extensions,
    /// Whether strangers share the caller's identity.
    pub shared: bool,
    /// Whether the client is Agno's, which cannot read an ordinary reply.
    pub is_from_agno: bool,
    /// Held until the message is stored.
    pub share: Option<ByteReservation>,
}

impl Call {
    pub fn new(
        core: &Arc<Core>,
        caller: Arc<Principal>,
        agent: Option<&str>,
        tenant: Option<&str>,
        version: Version,
    ) -> Result<Self, ProtocolError> {
        let (hosted, tenant) = core.agents.resolve(agent, tenant)?;
        check::id("tenant", tenant)?;
        if !caller.may_use(&hosted.name, tenant) {
            return Err(ProtocolError::new(ErrorKind::PermissionDenied, "you may not use this agent or tenant"));
        }
        Ok(Self {
            core: core.clone(),
            scope: Scope::new(hosted.name.clone(), tenant.map(Arc::from).unwrap_or_default(), caller.id.clone()),
            hosted,
            caller,
            version,
            extensions: Vec::new(),
            trace: HeaderMap::new(),
            values: http::Extensions::new(),
            shared: false,
            is_from_agno: false,
            share: None,
        })
    }

    /// Takes what an agent may see of the extensions asked for and of the headers.
    pub fn attach<'a>(&mut self, extensions: impl Iterator<Item = &'a str>, headers: &HeaderMap) {
        for uri in extensions {
            let known =
                self.hosted.card.has_extension(uri) || (uri == DEDUPE_EXTENSION && self.core.dedupe_window.is_some());
            if known && !self.extensions.iter().any(|active| active == uri) {
                self.extensions.push(uri.to_owned());
            }
        }
        let traced = |(name, _): &(&HeaderName, _)| TRACE_HEADERS.contains(&name.as_str());
        self.trace.extend(headers.iter().filter(traced).map(|(name, value)| (name.clone(), value.clone())));
    }
}

/// Boxed by kind, so that a send's future holds no room for the other operations.
pub(crate) fn answer(call: &mut Call, request: Request) -> BoxFuture<'_, Result<Reply<ProtocolError>, ProtocolError>> {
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
        Request::CancelTask(cancel) => Response::Task(tasks::cancel(call, cancel).await?),
        Request::CreatePushConfig(config) => Response::PushConfig(webhooks::create(call, config).await?),
        Request::GetPushConfig(id) => Response::PushConfig(webhooks::get(call, id).await?),
        Request::ListPushConfigs(list) => Response::PushConfigs(webhooks::list(call, list).await?),
        Request::DeletePushConfig(id) => webhooks::delete(call, id).await.map(|()| Response::Empty)?,
        Request::GetExtendedAgentCard if call.hosted.card.capabilities.extended_agent_card => {
            Response::Card(Box::new(ask_agent(call.hosted.agent.extended_card(&call.caller)).await?))
        }
        _ => return Err(ProtocolError::new(ErrorKind::UnsupportedOperation, "this agent has no extended card")),
    }))
}

async fn ask_agent<T>(hook: impl Future<Output = Result<T, ProtocolError>>) -> Result<T, ProtocolError> {
    match tokio::time::timeout(HOOK_TIME, AssertUnwindSafe(hook).catch_unwind()).await {
        Ok(Ok(answer)) => answer,
        Ok(Err(_)) => Err(ProtocolError::new(ErrorKind::Internal, "the agent failed with an internal error")),
        Err(_) => Err(ProtocolError::new(ErrorKind::Unavailable, "the agent did not answer in time")),
    }
}

/// The same for a task that never was and for someone else's.
fn not_found() -> ProtocolError {
    ProtocolError::new(ErrorKind::TaskNotFound, "no such task")
}

fn shutting_down() -> ProtocolError {
    ProtocolError::new(ErrorKind::Unavailable, "the server is shutting down; try again shortly")
}

/// What a caller may know of a store's error.
fn store_failure(error: Error) -> ProtocolError {
    match error {
        Error::Gone => not_found(),
        Error::TooManyWebhooks | Error::Unstorable(_) => ProtocolError::invalid_params(error.to_string()),
        _ => {
            tracing::error!(%error, "a request failed");
            let why = if error == Error::Full { "is full" } else { "is failing" };
            ProtocolError::new(ErrorKind::Unavailable, format!("the server's store {why}; try again later"))
        }
    }
}
