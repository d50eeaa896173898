//! Agno 3.1 speaks JSON-RPC 0.3 with one address for each method, and its card names only the one
//! for `message/stream`. It also keeps a task inside its conversation, so it finds none by its id alone.

use a2ax_proto::{
    Binding, Context, ErrorKind, Operation, ProtocolError, Reply, Request, Response,
    codec::{Codec, WireRequest},
};
use http::StatusCode;
use url::Url;

use crate::{
    Error,
    locate::Conversation,
    transport::{Route, Transport},
};

const STREAM_PATH: &str = "/v1/message:stream";
const TASK_NOT_FOUND: &[u8] = br#"{"detail":"Task not found"}"#;
const NO_CONTEXT: &str = "this agent finds a task only with its context id, which is not known here; \
    give it with --task-context ID, or in a program with Client::within";

/// Whether an interface has Agno's shape.
pub(crate) fn is_at(url: &Url, binding: Binding) -> bool {
    binding == Binding::JsonRpc && url.path().ends_with(STREAM_PATH)
}

impl Transport {
    pub(in crate::transport) async fn send_to_agno(
        &self,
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
        }
        self.send(route, codec, context, request).await.map_err(as_a2a_error)
    }

    /// Moves a request from the card's address to its method's, and adds the task's context id.
    pub(in crate::transport) fn address_to_agno(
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

        if request.message().is_some() {
            return Ok(());
        }
        let conversation = context.values.get::<Conversation>();
        match conversation.and_then(|conversation| conversation.locator().context_id) {
            Some(context_id) => add_context_id(wire, context_id),
            // Only an Agno that tells its users apart needs one for a cancel, and it then says so.
            None if operation == Operation::CancelTask => Ok(()),
            None => Err(Error::Setting(NO_CONTEXT.into())),
        }
    }
}

/// Adds `contextId` to an encoded call. A2A has no such parameter, so no codec writes it.
fn add_context_id(wire: &mut WireRequest, context_id: String) -> Result<(), Error> {
    let mut call: serde_json::Value = serde_json::from_str(&String::from_utf8_lossy(&wire.body))
        .map_err(|why| unsendable(format!("cannot add the context id: {why}")))?;
    if let Some(params) = call.get_mut("params").and_then(|params| params.as_object_mut()) {
        params.insert("contextId".into(), context_id.into());
    }
    wire.body = call.to_string().into_bytes();
    Ok(())
}

/// Turns Agno's FastAPI error for a missing task into A2A's. Any other 404 is about the address.
fn as_a2a_error(error: Error) -> Error {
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
