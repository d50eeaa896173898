//! A webhook as an axum route.

use std::{sync::Arc, time::Duration};

use a2ax_client::rt::timeout;
use axum::{
    Router,
    extract::{Request, State},
    response::{IntoResponse, Response},
    routing::{MethodRouter, post},
};
use http::{StatusCode, header};
use serde_json::Value;

use super::{Webhook, refuse};

const BODY_TIMEOUT: Duration = Duration::from_secs(30);

impl Webhook {
    /// Takes pushes at `/`. Nest it under any path.
    pub fn router(&self) -> Router {
        Router::new().route("/", self.route())
    }

    /// Takes pushes wherever it is mounted.
    pub fn route(&self) -> MethodRouter {
        post(receive).with_state(Arc::new(self.clone()))
    }

    async fn reply_to(&self, request: Request) -> (StatusCode, Value) {
        if let Some(refusal) = self.refusal(request.headers()) {
            return refusal;
        }
        match timeout(BODY_TIMEOUT, axum::body::to_bytes(request.into_body(), self.max_body)).await {
            Ok(Ok(body)) => self.receive(&body),
            Ok(Err(_)) => self.too_large(),
            Err(_) => refuse(StatusCode::REQUEST_TIMEOUT, "the body came too slowly"),
        }
    }
}

async fn receive(State(webhook): State<Arc<Webhook>>, request: Request) -> Response {
    let (status, body) = webhook.reply_to(request).await;
    (status, [(header::CONTENT_TYPE, "application/json")], body.to_string()).into_response()
}
