//! OpenAI's chat API, in which each agent is a model. It translates onto the server's one service, so callers, limits,
//! the queue, rules and traces apply as they do to A2A.
//!
//! ```text
//! request, sender ─ apps ─ retries ─ bookmarks: find ─ step ─ Server::call ─ reply ─ bookmarks: note ─ respond
//! ```

mod apps;
mod bookmarks;
mod completion;
mod content;
mod digest;
mod error;
mod question;
mod reply;
mod request;
mod respond;
mod retries;
mod sender;
mod step;
mod wire;

use a2ax_proto::{Context, Fields};
use a2ax_server::Principal;
use a2ax_store::Scope;
use axum::{
    Router,
    body::Body,
    extract::{Path, State},
    response::{IntoResponse, Response},
    routing::{any, get, post},
};
use futures_util::FutureExt;
use http::{Method, StatusCode, Uri, request::Parts};
use serde_json::json;

use self::{
    apps::AppPrompt,
    completion::{Begun, Completion, Line},
    error::ChatError,
    request::ChatRequest,
    respond::Responder,
    sender::Sender,
    wire::Envelope,
};
use crate::{Hub, HubUser, inbox::store_failure};

/// What clients of OpenAI's API try besides. They would otherwise get an error that speaks of A2A.
const OTHER_PATHS: [&str; 4] = ["/v1/responses", "/v1/completions", "/v1/embeddings", "/v1/files"];

pub(crate) fn routes() -> Router<Hub> {
    let routes = Router::new()
        .route("/v1/models", get(models).fallback(unsupported))
        .route("/v1/models/{model}", get(model).fallback(unsupported))
        .route("/v1/chat/completions", post(complete).fallback(unsupported));
    OTHER_PATHS.into_iter().fold(routes, |routes, path| routes.route(path, any(unsupported)))
}

async fn identify(hub: &Hub, request: &Parts) -> Result<HubUser, ChatError> {
    hub.server().check_origin(request)?;
    Ok(hub.identify(request).await?)
}

/// The agents that a user may call.
fn models_of(hub: &Hub, user: &HubUser) -> Vec<serde_json::Value> {
    let usable = hub.server().agents().cards().into_iter().filter(|(name, _)| user.caller.may_use(name, None));
    usable.map(|(name, card)| wire::model(&name, &card.description)).collect()
}

async fn models(State(hub): State<Hub>, request: Parts) -> Result<Response, ChatError> {
    let models = models_of(&hub, &identify(&hub, &request).await?);
    Ok((wire::JSON, json!({ "object": "list", "data": models }).to_string()).into_response())
}

async fn model(State(hub): State<Hub>, Path(name): Path<String>, request: Parts) -> Result<Response, ChatError> {
    let model = models_of(&hub, &identify(&hub, &request).await?).into_iter().find(|model| model["id"] == name);
    Ok((wire::JSON, model.ok_or_else(|| no_such_model(&name))?.to_string()).into_response())
}

async fn complete(State(hub): State<Hub>, request: Parts, body: Body) -> Result<Response, ChatError> {
    let user = match identify(&hub, &request).await {
        Ok(user) => user,
        Err(refusal) => {
            hub.server().discard_body(&request, body);
            return Err(refusal);
        }
    };
    let (body, body_memory): (Fields, _) = hub.server().read_json_from(&user.caller, body).await?;
    let ChatRequest { model, chat, stream, include_usage, user: named } = ChatRequest::read(body)?;
    let roster = hub.roster();
    let (agent, member) = match roster.members.get_key_value(&*model) {
        Some(found) if user.caller.may_use(&model, None) => found,
        _ => return Err(no_such_model(&model)),
    };
    let is_chat_server = !user.verified.is_shared() && (roster.access.is_chat_server)(&user.caller);
    let sender = Sender::read(&request.headers, named.as_deref(), user.verified.clone(), is_chat_server)?;

    let responder = Responder { envelope: Envelope::new(model), stream, include_usage };
    if let Some(prompt) = AppPrompt::of(&chat, sender.app_task.as_deref()) {
        return Ok(responder.text(prompt.reply(&chat)?));
    }
    let scope = Scope::new(agent.clone(), "", sender.caller.principal().id.clone());
    let rules = member.rules.clone();
    let (id, agent) = (user.caller.id.clone(), agent.clone());
    drop(roster);
    let is_still_allowed = move |caller: &Principal| caller.id == id && caller.may_use(&agent, None);
    let revoked = hub.server().revoked(&user.verified, &request, is_still_allowed).boxed();
    let line = Line { hub, caller: sender.caller.clone(), scope, context: context_of(&request), rules };
    let begun = Completion::begin(line, &sender, chat, stream, revoked).await?;
    drop((body_memory, request));
    Ok(match begun {
        Begun::Following(completion) => responder.completion(completion).await,
        Begun::Notice(notice) => responder.text(notice.to_owned()),
    })
}

/// The request's trace, and the extensions that it asks for.
fn context_of(request: &Parts) -> Context {
    let mut context = Context::default();
    for (name, value) in &request.headers {
        match name.as_str() {
            "traceparent" | "tracestate" | "baggage" => drop(context.headers.append(name, value.clone())),
            "a2a-extensions" => {
                let uris = value.to_str().unwrap_or_default().split(',');
                context.extensions.extend(uris.map(|uri| uri.trim().to_owned()));
            }
            _ => {}
        }
    }
    context
}

async fn unsupported(method: Method, uri: Uri) -> ChatError {
    let path = uri.path();
    let message =
        format!("{method} {path:.100} is not supported; a hub has GET /v1/models and POST /v1/chat/completions");
    ChatError::new(StatusCode::NOT_FOUND, "unsupported_endpoint", message)
}

/// The same for an agent that does not exist and for one that the caller may not use.
fn no_such_model(name: &str) -> ChatError {
    let message = format!("you have no agent named {name:.100}; GET /v1/models lists yours");
    ChatError::new(StatusCode::NOT_FOUND, "model_not_found", message).about("model")
}

/// For a read that fails before the message is sent.
fn unavailable(error: a2ax_store::Error) -> ChatError {
    store_failure(error).with_nothing_ran().into()
}
