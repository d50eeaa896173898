//! Agno 3.1 speaks JSON-RPC 0.3 with one address for each method, and its card names only the one
//! for `message/stream`. It also keeps a task inside its conversation, so it finds none by its id alone.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use a2ax_proto::{
    Binding, Context, ErrorKind, Operation, ProtocolError, Reply, Request, Response,
    codec::{Codec, WireRequest},
};
use futures_util::{StreamExt, TryStreamExt};
use http::StatusCode;
use url::Url;

use super::{Route, Transport};
use crate::{Error, lock};

const STREAM_PATH: &str = "/v1/message:stream";
const TASK_NOT_FOUND: &[u8] = br#"{"detail":"Task not found"}"#;
const MAX_REMEMBERED_TASKS: usize = 10_000;
/// The agent chooses the ids, so their size is bounded as well as their number.
const MAX_REMEMBERED_BYTES: usize = 512;

/// The conversation of the task that a call is about, for an agent that cannot find a task without
/// it, such as Agno. Put it in the call's [`Context::values`]. A client needs none for the recent
/// tasks that it has started itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContextId(pub String);

/// Whether an interface has Agno's shape.
pub(crate) fn is_at(url: &Url, binding: Binding) -> bool {
    binding == Binding::JsonRpc && url.path().ends_with(STREAM_PATH)
}

/// The context ids of the newest tasks.
#[derive(Default)]
pub(super) struct Conversations {
    by_task: HashMap<String, String>,
    oldest_first: VecDeque<String>,
}

impl Conversations {
    fn remember(&mut self, task_id: &str, context_id: &str) {
        let is_too_long = task_id.len() + context_id.len() > MAX_REMEMBERED_BYTES;
        if context_id.is_empty() || is_too_long || self.by_task.contains_key(task_id) {
            return;
        }
        if self.oldest_first.len() == MAX_REMEMBERED_TASKS
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.by_task.remove(&oldest);
        }
        self.by_task.insert(task_id.to_owned(), context_id.to_owned());
        self.oldest_first.push_back(task_id.to_owned());
    }
}

impl Transport {
    pub(super) async fn send_to_agno(
        self: &Arc<Self>,
        route: &Route,
        codec: Codec,
        context: &Context,
        request: &Request,
    ) -> Result<Reply<Error>, Error> {
        if let Request::CancelTask(cancel) = request {
            // Agno answers every cancel with a canceled task, even if the task had long completed.
            let read = Request::GetTask(cancel.id.clone().into());
            if let Ok(Reply::Single(Response::Task(task))) = self.send(route, codec, context, &read).await
                && task.status.state.is_terminal()
            {
                return Ok(Reply::Single(Response::Task(task)));
            }
            // Its answer may make a context id up, so none is remembered from it.
            return self.send(route, codec, context, request).await;
        }
        match self.send(route, codec, context, request).await.map_err(with_verdict)? {
            Reply::Single(response) => {
                if let Response::Task(task) = &response {
                    lock(&self.route.conversations).remember(&task.id, &task.context_id);
                }
                Ok(Reply::Single(response))
            }
            Reply::Stream(events) => {
                let transport = self.clone();
                let events = events.inspect_ok(move |event| {
                    if let (Some(task_id), Some(context_id)) = (event.task_id(), event.context_id()) {
                        lock(&transport.route.conversations).remember(task_id, context_id);
                    }
                });
                Ok(Reply::Stream(events.boxed()))
            }
        }
    }

    /// Moves a request from the card's address to its method's, and adds the task's context id.
    pub(super) fn address_to_agno(
        &self,
        url: &mut Url,
        wire: &mut WireRequest,
        context: &Context,
        request: &Request,
    ) -> Result<(), Error> {
        let operation = request.operation();
        let sibling = match operation {
            Operation::SendStreamingMessage => "message:stream",
            Operation::SendMessage => "message:send",
            Operation::GetTask => "tasks:get",
            Operation::CancelTask => "tasks:cancel",
            _ => return Err(unsendable(format!("this agent has no address for {operation}"))),
        };
        let base = url.path().trim_end_matches(STREAM_PATH).to_owned();
        url.set_path(&format!("{base}/v1/{sibling}"));

        let Some(task_id) = request.task_id().filter(|_| request.message().is_none()) else { return Ok(()) };
        let remembered = lock(&self.route.conversations).by_task.get(task_id).cloned();
        let given = context.values.get::<ContextId>().map(|given| given.0.clone());
        match remembered.or(given) {
            Some(context_id) => add_context_id(wire, context_id),
            // Only an Agno that tells its users apart needs one for a cancel, and it then says so.
            None if operation == Operation::CancelTask => Ok(()),
            None => Err(unsendable("this agent finds a task only with its context id, which is not known here".into())),
        }
    }
}

/// A2A has no such parameter, so no codec writes it.
fn add_context_id(wire: &mut WireRequest, context_id: String) -> Result<(), Error> {
    let mut call: serde_json::Value =
        serde_json::from_slice(&wire.body).map_err(|why| unsendable(format!("cannot add the context id: {why}")))?;
    if let Some(params) = call.get_mut("params").and_then(|params| params.as_object_mut()) {
        params.insert("contextId".into(), context_id.into());
    }
    wire.body = call.to_string().into_bytes();
    Ok(())
}

/// Agno's errors are FastAPI's. Any other 404 is about the address.
fn with_verdict(error: Error) -> Error {
    match &error {
        Error::Http(failure) if failure.status == StatusCode::NOT_FOUND && failure.body == TASK_NOT_FOUND => {
            Error::Refused(ProtocolError::new(ErrorKind::TaskNotFound, "Task not found"))
        }
        _ => error,
    }
}

fn unsendable(why: String) -> Error {
    Error::Unsendable(ProtocolError::new(ErrorKind::UnsupportedOperation, why))
}
