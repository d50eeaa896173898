//! Requests and replies as JSON for a log, without a webhook's secrets or an answer that may be a credential.

use a2ax_client::address;
use a2ax_proto::{
    Context, Event, Fields, Json, Message, Operation, Part, PushConfig, Request, Response, Role, Task, Version,
    codec::Codec,
};

/// The text without the webhook's address and secrets. An agent's refusal may quote the request, as pydantic's errors do.
pub fn without_secrets_of(webhook: Option<&PushConfig>, mut text: String) -> String {
    let Some(webhook) = webhook else { return text };
    let credentials = webhook.authentication.as_ref().and_then(|authentication| authentication.credentials.as_ref());
    for secret in [Some(&webhook.url), webhook.token.as_ref(), credentials].into_iter().flatten() {
        text = text.replace(secret, "…");
    }
    text
}

/// The request as A2A 1.0, whatever the agent speaks.
pub fn request(context: &Context, request: &Request) -> Option<Json> {
    let mut request = request.clone();
    match &mut request {
        Request::CreatePushConfig(config) => redact(config),
        Request::SendMessage(send) | Request::SendStreamingMessage(send) => {
            if let Some(webhook) = &mut send.configuration.push {
                redact(webhook);
            }
            if send.message.task_id.is_some() {
                withhold(&mut send.message);
            }
        }
        _ => {}
    }
    let wire = Codec::JsonRpc(Version::V1_0).encode_request(1, context.tenant.as_deref(), &request).ok()?;
    serde_json::from_slice::<Fields>(&wire.body).ok()?.remove("params")
}

/// The response as A2A 1.0.
pub fn response(operation: Operation, response: &Response) -> String {
    let mut response = response.clone();
    match &mut response {
        Response::Task(task) => withhold_history(task),
        Response::Tasks(page) => {
            for task in &mut page.tasks {
                withhold_history(task);
            }
        }
        Response::PushConfig(config) => redact(config),
        Response::PushConfigs(page) => {
            for config in &mut page.configs {
                redact(config);
            }
        }
        _ => {}
    }
    let mut json = Vec::new();
    let encoded = Codec::Rest(Version::V1_0).encode_response(&Json::default(), operation, &response, &mut json);
    encoded.map_or_else(|error| error.message, |()| String::from_utf8_lossy(&json).into_owned())
}

/// One event of a stream as A2A 1.0.
pub fn event(event: &Event) -> String {
    let mut event = event.clone();
    match &mut event {
        Event::Task(task) => withhold_history(task),
        Event::Message(message) if message.role == Role::User => withhold(message),
        _ => {}
    }
    serde_json::to_string(&event).unwrap_or_default()
}

/// Any answer may be a credential, and a history does not say which messages were answers.
fn withhold_history(task: &mut Task) {
    for message in &mut task.history {
        if message.role == Role::User {
            withhold(message);
        }
    }
}

fn withhold(message: &mut Message) {
    message.parts = vec![Part::text("[withheld]")];
}

fn redact(config: &mut PushConfig) {
    let url = config.url.parse().map(|url| address::shown(&url)).unwrap_or_default();
    *config = PushConfig { url, ..std::mem::take(config).without_secrets() };
}
