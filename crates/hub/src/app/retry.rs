//! The route by which a page sends a failed task's input again, as a new task.

use a2ax_proto::{Context, ErrorKind, ProtocolError, SendMessage};
use a2ax_store::Entry;
use axum::{
    extract::{Path, State},
    response::Response,
};

use super::{SignedIn, commands::deliver, no_such_task};
use crate::{ApiError, Hub, inbox::store_failure};

pub(super) async fn retry(
    State(hub): State<Hub>,
    SignedIn(user): SignedIn,
    Path((agent, id)): Path<(String, String)>,
) -> Result<Response, ApiError> {
    let key = hub.find_task(&user, &agent, &id).await?;
    // The new task would run in its caller's name, and an operator has no such right.
    if key.scope.caller != user.caller.id {
        return Err(ProtocolError::new(ErrorKind::PermissionDenied, "only a task's own caller may retry it").into());
    }
    let reader = hub.server().reader(&user.caller.id);
    let failed = reader.load_outline(&key).await.map_err(store_failure)?.ok_or_else(no_such_task)?;
    let message = failed.task.retry_message();
    let message = message.map_err(|why| ProtocolError::new(ErrorKind::UnsupportedOperation, why.to_string()))?;
    drop(failed);

    let mut send = SendMessage::from(message);
    let mut context = Context { tenant: key.scope.tenant().map(str::to_owned), ..Context::default() };
    // The history has only the message, and the log has what came with it.
    let start = reader.read(&key, 0).await.map_err(store_failure)?;
    if let Some(Entry::Input(first)) = start.as_ref().and_then(|start| start.get(1)) {
        send.metadata = first.metadata.clone();
        send.extra = first.extra.clone();
        send.configuration.accepted_output_modes = first.accepted_output_modes.clone();
        context.extensions = first.extensions.clone();
    }
    drop(start);
    deliver(&hub, user, agent, context, send).await
}
