//! The routes by which a page sends a message and cancels a task. Approving and denying are the inbox's.

use a2ax_proto::{
    CancelTask, Context, ErrorKind, Fields, Message, ProtocolError, Reply, Request, Response, Role, SendMessage,
    Timestamp,
};
use a2ax_server::Principal;
use axum::{
    body::Body,
    extract::{Path, Query, State, rejection::QueryRejection},
    response,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::StatusCode;
use serde::Deserialize;

use super::{
    SignedIn,
    parts::wire_parts,
    wire::{self, FileSource, Sent},
};
use crate::{ApiError, Hub, HubUser, api::json};

#[derive(Deserialize)]
pub(super) struct SendQuery {
    tenant: Option<String>,
}

/// Takes an A2A message, and answers as soon as there is a task.
pub(super) async fn send(
    State(hub): State<Hub>,
    SignedIn(user): SignedIn,
    Path(agent): Path<String>,
    query: Result<Query<SendQuery>, QueryRejection>,
    body: Body,
) -> Result<response::Response, ApiError> {
    let Query(query) = query.map_err(|rejection| ProtocolError::invalid_params(rejection.body_text()))?;
    let (message, _reservation): (Message, _) = hub.server().read_json_from(&user.caller, body).await?;
    let send = SendMessage::from(Message { role: Role::User, ..message });
    let context = Context { tenant: query.tenant.filter(|tenant| !tenant.is_empty()), ..Context::default() };
    deliver(&hub, user, agent, context, send).await
}

/// Sends a message, and answers with its task or with the agent's direct reply.
pub(super) async fn deliver(
    hub: &Hub,
    user: HubUser,
    agent: String,
    context: Context,
    mut send: SendMessage,
) -> Result<response::Response, ApiError> {
    send.configuration.return_immediately = true;
    let reply = hub.server().call(user.verified, &agent, context, Request::SendMessage(send)).await?;
    json(&match reply {
        Reply::Single(Response::Task(task)) => Sent::Task { agent, task_id: task.id, context_id: task.context_id },
        Reply::Single(Response::Message(reply)) => {
            let parts =
                wire_parts(reply.contents(), |_, file| FileSource::Base64(BASE64_STANDARD.encode(file.bytes())));
            let id = reply.message_id;
            Sent::Reply {
                context_id: reply.context_id,
                message: wire::Message {
                    id,
                    from_user: false,
                    state: None,
                    withheld: false,
                    decided: None,
                    parts,
                    at: Some(Timestamp::now().to_string()),
                    order: 0,
                },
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
    let owner = if user.caller.id == key.scope.caller {
        user.verified
    } else {
        tracing::info!(agent, task = id, by = &*user.caller.id, "an operator cancels a task");
        user.verified.on_behalf_of(Principal::new(key.scope.caller.clone()))
    };
    let context = Context { tenant: key.scope.tenant().map(str::to_owned), ..Context::default() };
    let request = Request::CancelTask(CancelTask { id, metadata: Fields::default() });
    hub.server().call(owner, &agent, context, request).await?;
    Ok(StatusCode::NO_CONTENT)
}
