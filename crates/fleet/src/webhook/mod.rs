//! Receives an agent's push notifications.

#[cfg(not(target_family = "wasm"))]
mod route;

use std::sync::Arc;

use a2ax_proto::{
    Event, PushAuthentication, PushConfig, Version,
    codec::{Bounds, Codec},
};
use http::{HeaderMap, StatusCode, header};
use serde_json::{Value, json};
use subtle::ConstantTimeEq;

use crate::{Error, Fleet, timeline::Kind};

type Listener = Arc<dyn Fn(&Event) + Send + Sync>;

/// The receiving end of one agent's push notifications.
///
/// A push only makes the fleet read that task from the agent. Nothing in its body reaches the cache,
/// so one that is late, repeated or forged can do no harm.
///
/// # Examples
///
/// ```
/// use a2ax_fleet::{Fleet, Webhook};
/// use a2ax_proto::{SendMessage, new_id};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
/// let fleet = Fleet::builder().agent("batch", "https://batch.example.com").build()?;
/// let webhook = Webhook::new(&fleet, "batch", &new_id())?;
/// let app = axum::Router::new().route("/push/batch", webhook.route());
///
/// // Serve `app`, and tell the agent where it is with each message.
/// let mut message = SendMessage::from("build the report");
/// message.configuration.push = Some(webhook.config("https://app.example.com/push/batch"));
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Webhook {
    /// The fleet to wake, and the agent's name in it.
    fleet: Option<(Fleet, String)>,
    token: String,
    max_body: usize,
    listener: Option<Listener>,
}

impl Webhook {
    /// A receiver that takes only pushes with this token. Give each agent its own, such as
    /// [`new_id`](a2ax_proto::new_id) makes.
    pub fn new(fleet: &Fleet, agent: &str, token: &str) -> Result<Self, Error> {
        fleet.status(agent)?;
        Ok(Self { fleet: Some((fleet.clone(), agent.to_owned())), ..Self::standalone(token)? })
    }

    /// A receiver that belongs to no fleet, and only calls [`on_push`](Self::on_push).
    pub fn standalone(token: &str) -> Result<Self, Error> {
        if token.trim().is_empty() {
            return Err(Error::Setting("a webhook needs a token"));
        }
        Ok(Self { fleet: None, token: token.trim().to_owned(), max_body: 32 << 20, listener: None })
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
        // Some SDKs send only the token header and others only the bearer, so both are given.
        let authentication = PushAuthentication { scheme: "Bearer".into(), credentials: Some(self.token.clone()) };
        PushConfig {
            id: Some("a2ax".into()),
            token: Some(self.token.clone()),
            authentication: Some(authentication),
            ..PushConfig::new(url)
        }
    }

    /// For a server that is not axum's: the reply to a request that lacks the token. Ask before reading the body.
    pub fn refusal(&self, headers: &HeaderMap) -> Option<(StatusCode, Value)> {
        if self.has_token(headers) {
            return None;
        }
        Some(refuse(StatusCode::UNAUTHORIZED, "the notification token is missing or wrong"))
    }

    /// Takes the body of a request that got no [`refusal`](Self::refusal), and gives the reply.
    pub fn receive(&self, body: &[u8]) -> (StatusCode, Value) {
        if body.len() > self.max_body {
            return self.too_large();
        }
        // This codec reads 1.0's wrapped events and 0.3's bare tasks alike.
        let event = match Codec::Rest(Version::V1_0).decode_event(body, Bounds::for_output(self.max_body)) {
            Ok(event) => event,
            Err(why) => return refuse(StatusCode::BAD_REQUEST, &format!("not an A2A event: {why}")),
        };
        if let Some(listener) = &self.listener {
            listener(&event);
        }
        let Some(task_id) = event.task_id() else {
            return (StatusCode::ACCEPTED, json!({"ok": true, "ignored": true}));
        };
        if let Some((fleet, agent)) = &self.fleet {
            fleet.timeline().record(agent, Some(task_id), Kind::Push);
            if let Err(error) = fleet.wake(agent, task_id) {
                return refuse(StatusCode::GONE, &error.to_string());
            }
        }
        (StatusCode::OK, json!({"ok": true, "taskId": task_id}))
    }

    fn too_large(&self) -> (StatusCode, Value) {
        refuse(StatusCode::PAYLOAD_TOO_LARGE, &format!("the body broke off or is over {} bytes", self.max_body))
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        let bearer = || {
            let (scheme, token) = headers.get(header::AUTHORIZATION)?.as_bytes().split_at_checked("Bearer ".len())?;
            scheme.eq_ignore_ascii_case(b"Bearer ").then_some(token)
        };
        let given = headers.get("x-a2a-notification-token").map(|value| value.as_bytes()).or_else(bearer);
        given.is_some_and(|given| given.ct_eq(self.token.as_bytes()).into())
    }
}

fn refuse(status: StatusCode, why: &str) -> (StatusCode, Value) {
    (status, json!({"ok": false, "error": why}))
}
