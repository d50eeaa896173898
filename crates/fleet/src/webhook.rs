//! Receives an agent's push notifications.

use std::{sync::Arc, time::Duration};

use a2ax_proto::{
    Event, PushAuthentication, PushConfig, Version,
    codec::{Bounds, Codec},
};
use axum::{
    Router,
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{MethodRouter, post},
};
use serde_json::json;
use subtle::ConstantTimeEq;

use crate::{Error, Fleet, timeline::Kind};

const BODY_TIMEOUT: Duration = Duration::from_secs(30);

type Listener = Arc<dyn Fn(&Event) + Send + Sync>;

/// The receiving end of one agent's push notifications.
///
/// A push only has its task read from the agent. Nothing in its body reaches the cache, so one that
/// is late, repeated or forged can do no harm.
#[derive(Clone)]
#[must_use]
pub struct Webhook {
    /// The fleet to wake, and the agent's name in it.
    watchers: Option<(Fleet, String)>,
    token: String,
    max_body: usize,
    listener: Option<Listener>,
}

impl Webhook {
    /// A receiver that takes only pushes with this token. Give each agent its own, such as
    /// [`new_id`](a2ax_proto::new_id) makes.
    pub fn new(fleet: &Fleet, agent: &str, token: &str) -> Result<Self, Error> {
        fleet.status(agent)?;
        Ok(Self { watchers: Some((fleet.clone(), agent.to_owned())), ..Self::standalone(token)? })
    }

    /// A receiver that belongs to no fleet, and only calls [`on_push`](Self::on_push).
    pub fn standalone(token: &str) -> Result<Self, Error> {
        if token.trim().is_empty() {
            return Err(Error::Setting("a webhook needs a token"));
        }
        Ok(Self { watchers: None, token: token.trim().to_owned(), max_body: 32 << 20, listener: None })
    }

    /// The most bytes in a push. 32 MiB.
    pub fn max_body(self, max_body: usize) -> Self {
        Self { max_body, ..self }
    }

    /// Also hands each push to `listener`, as the sender gave it.
    pub fn on_push(self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..self }
    }

    /// What to give the agent, with a send or through
    /// [`register_push`](crate::TaskHandle::register_push), if the router is reached at `url`.
    pub fn config(&self, url: &str) -> PushConfig {
        // Each SDK sends only one or the other.
        let authentication = PushAuthentication { scheme: "Bearer".into(), credentials: Some(self.token.clone()) };
        PushConfig {
            id: Some("a2ax".into()),
            token: Some(self.token.clone()),
            authentication: Some(authentication),
            ..PushConfig::new(url)
        }
    }

    /// Takes pushes at `/`. Nest it under any path.
    pub fn router(&self) -> Router {
        Router::new().route("/", self.route())
    }

    /// Takes pushes wherever it is mounted.
    pub fn route(&self) -> MethodRouter {
        post(receive).with_state(Arc::new(self.clone()))
    }

    fn admits(&self, headers: &HeaderMap) -> bool {
        let bearer = || {
            let (scheme, token) = headers.get(header::AUTHORIZATION)?.as_bytes().split_at_checked("Bearer ".len())?;
            scheme.eq_ignore_ascii_case(b"Bearer ").then_some(token)
        };
        let given = headers.get("x-a2a-notification-token").map(|value| value.as_bytes()).or_else(bearer);
        given.is_some_and(|given| given.ct_eq(self.token.as_bytes()).into())
    }
}

async fn receive(State(webhook): State<Arc<Webhook>>, request: Request) -> Response {
    let refuse = |status, why: &str| answer(status, &json!({"ok": false, "error": why}));
    if !webhook.admits(request.headers()) {
        return refuse(StatusCode::UNAUTHORIZED, "the notification token is missing or wrong");
    }
    let body =
        match tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(request.into_body(), webhook.max_body)).await {
            Ok(Ok(body)) => body,
            Ok(Err(_)) => {
                return refuse(
                    StatusCode::PAYLOAD_TOO_LARGE,
                    &format!("the body broke off or is over {} bytes", webhook.max_body),
                );
            }
            Err(_) => return refuse(StatusCode::REQUEST_TIMEOUT, "the body came too slowly"),
        };
    // This codec reads 1.0's wrapped events and 0.3's bare tasks alike.
    let event = match Codec::Rest(Version::V1_0).decode_event(&body, Bounds::for_output(webhook.max_body)) {
        Ok(event) => event,
        Err(why) => return refuse(StatusCode::BAD_REQUEST, &format!("not an A2A event: {why}")),
    };
    webhook.listener.iter().for_each(|listener| listener(&event));
    let Some(task_id) = event.task_id() else {
        return answer(StatusCode::ACCEPTED, &json!({"ok": true, "ignored": true}));
    };
    let woken = webhook.watchers.iter().try_for_each(|(fleet, agent)| {
        fleet.timeline().record(agent, Some(task_id), Kind::Push);
        fleet.wake(agent, task_id)
    });
    match woken {
        Ok(()) => answer(StatusCode::OK, &json!({"ok": true, "taskId": task_id})),
        Err(error) => refuse(StatusCode::GONE, &error.to_string()),
    }
}

fn answer(status: StatusCode, body: &serde_json::Value) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], body.to_string()).into_response()
}
