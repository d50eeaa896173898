//! Whether a server can do its work. Every readiness probe, over HTTP or gRPC, gives this answer.

use std::time::Duration;

use a2ax_store::Error;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use tokio::time::timeout;

use crate::{Server, server::Core};

const STORE_ANSWERS_WITHIN: Duration = Duration::from_secs(2);

/// Why a server is not ready. Anybody may read the text, so it holds nothing of the store's own error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NotReady {
    /// It has yet to take over what the last server left.
    #[error("the server is starting")]
    Starting,
    /// It is shutting down.
    #[error("the server is stopping")]
    Stopping,
    /// Its store has no room for writes.
    #[error("the store is full")]
    StoreFull,
    /// Its store fails, or is silent.
    #[error("the store is failing")]
    StoreFailing,
}

impl IntoResponse for NotReady {
    fn into_response(self) -> Response {
        (StatusCode::SERVICE_UNAVAILABLE, format!("{self}\n")).into_response()
    }
}

impl Core {
    /// The agents are left out, because one that is down must not take the others out of service.
    pub async fn readiness(&self) -> Result<(), NotReady> {
        if self.lifecycle.closing.is_cancelled() {
            return Err(NotReady::Stopping);
        }
        if !self.lifecycle.ready.is_cancelled() {
            return Err(NotReady::Starting);
        }
        match timeout(STORE_ANSWERS_WITHIN, self.store.check_writes()).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(Error::Full)) => Err(NotReady::StoreFull),
            Ok(Err(_)) | Err(_) => Err(NotReady::StoreFailing),
        }
    }
}

impl Server {
    /// Asks the store whether it takes writes, as the probe at `/healthz` does.
    ///
    /// # Errors
    ///
    /// Why the server cannot take a message now.
    pub async fn readiness(&self) -> Result<(), NotReady> {
        self.0.readiness().await
    }
}
