//! Sending and canceling. Answering and denying are the inbox's routes.

use a2ax_proto::{
    CancelTask, Context, ErrorKind, Fields, Message, ProtocolError, Reply, Request, Response, Role, SendMessage,
    Service,
};
use a2ax_server::Principal;
use axum::{
    body::Body,
    extract::{Path, State},
    response,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::StatusCode;

use super::{
    SignedIn,
    parts::shown,
    wire::{self, FileSource, Sent},
};
use crate::{
    ApiError, Hub,
    api::{json, parameter},
    inbox::unstored,
};

/// Takes an A2A message, and answers as soon as there is a task.
pub(super) async fn send(
    State(hub): State<Hub>,
    SignedIn(user): SignedIn,
    Path(agent): Path<String>,
    uri: http::Uri,
    body: Body,
) -> Result<response::Response, ApiError> {
    let (message, _room): (Message, _) = hub.server().read_json(body).await?;
    let mut send = SendMessage::from(Message { role: Role::User, ..message });
    send.configuration.return_immediately = true;
    let context = Context { tenant: parameter(&uri, "tenant")?, ..Context::default() };
    let service = hub.server().service(&agent, Principal::clone(&user.caller));
    json(&match service.call(context, Request::SendMessage(send)).await? {
        Reply::Single(Response::Task(task)) => Sent::Task { agent, task_id: task.id },
        Reply::Single(Response::Message(reply)) => {
            let parts = shown(reply.contents(), |_, file| FileSource::Base64(BASE64_STANDARD.encode(file.bytes())));
            let id = reply.message_id;
            Sent::Reply {
                message: wire::Message { id, from_user: false, state: None, withheld: false, parts, order: 0 },
            }
        }
        _ => return Err(ProtocolError::new(ErrorKind::Internal, "the message led to no task").into()),
    })
}

pub(super) async fn cancel(
    State(hub): State<Hub>,
    SignedIn(user): SignedIn,
    Path((agent, id)): Path<(String, String)>,
) -> Result<StatusCode, ApiError> {
    let key = hub.find_task(&user, &agent, &id).await?;
    let mut owner = Principal::clone(&user.caller);
    if owner.id != key.scope.caller {
        // The audit would say that the caller withdrew it.
        if hub.store().load(&key).await.map_err(unstored)?.is_some_and(|now| now.task.status.state.is_paused()) {
            let why = "this is another caller's task, and it waits for a decision; deny it instead";
            return Err(ProtocolError::new(ErrorKind::TaskNotCancelable, why).into());
        }
        tracing::info!(agent, task = id, by = &*owner.id, "an operator cancels a task");
        owner = Principal::new(key.scope.caller.clone());
    }
    let context = Context { tenant: key.scope.tenant().map(str::to_owned), ..Context::default() };
    let request = Request::CancelTask(CancelTask { id, metadata: Fields::default() });
    hub.server().service(&agent, owner).call(context, request).await?;
    Ok(StatusCode::NO_CONTENT)
}
