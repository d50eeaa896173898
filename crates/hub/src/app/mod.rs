//! The API for applications in a browser, and the dashboard that is built on it.
//!
//! A page names [topics](wire::Topic). The hub works out each one's value from the store, sends it
//! whole, and from then on sends how it differs. So a page folds no A2A event, and loses nothing by
//! reconnecting, whichever replica it gets.

mod board;
mod commands;
mod conversations;
mod dashboard;
mod feed;
mod figures;
mod files;
mod indexer;
mod messages;
mod overview;
mod parts;
mod patch;
mod retry;
mod search;
mod summaries;
mod task_topic;
mod task_view;
mod thread;
mod tool_calls;
#[cfg(test)]
mod typescript;
mod wire;

use a2ax_proto::{ErrorKind, ProtocolError};
use a2ax_store::{Scope, TaskKey};
use axum::{
    Extension, Router,
    extract::FromRequestParts,
    routing::{get, post},
};
pub(crate) use dashboard::{is_browser_at_root, redirect};
use http::request::Parts;
pub(crate) use indexer::keep_indexed;

use crate::{
    ApiError, Hub, HubUser,
    inbox::{position_in, store_failure},
};

pub(crate) fn routes() -> Router<Hub> {
    Router::new()
        .route("/api/feed", post(feed::open).layer(Extension(feed::FeedLimiter::default())))
        .route("/api/search", get(search::get))
        .route("/api/agents/{agent}/messages", post(commands::send))
        .route("/api/agents/{agent}/tasks/{id}/cancel", post(commands::cancel))
        .route("/api/agents/{agent}/tasks/{id}/retry", post(retry::retry))
        .route("/api/agents/{agent}/tasks/{id}/files/{*path}", get(files::download))
        .route("/dashboard", get(dashboard::redirect))
        .route("/dashboard/", get(dashboard::page))
        .route("/dashboard/{file}", get(dashboard::asset))
}

/// A user who has shown a credential. Cookies never count as one, which rules out cross-site request forgery.
struct SignedIn(HubUser);

impl FromRequestParts<Hub> for SignedIn {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, hub: &Hub) -> Result<Self, ApiError> {
        let user = HubUser::from_request_parts(request, hub).await?;
        if user.caller.is_anonymous() {
            let why = "this hub lets anybody in, so nobody can sign in; start it with credentials";
            return Err(ProtocolError::new(ErrorKind::PermissionDenied, why).into());
        }
        Ok(Self(user))
    }
}

impl HubUser {
    /// A user sees their own tasks, and an operator everyone's, of the agents and tenants that they may use.
    fn may_see(&self, scope: &Scope) -> bool {
        (self.operator || scope.caller == self.caller.id) && self.caller.may_use(&scope.agent, scope.tenant())
    }
}

impl Hub {
    pub(crate) async fn find_task(&self, user: &HubUser, agent: &str, id: &str) -> Result<TaskKey, ProtocolError> {
        let found = self.store().find(agent.into(), id.into()).await.map_err(store_failure)?;
        found.filter(|key| user.may_see(&key.scope)).ok_or_else(no_such_task)
    }

    /// The task with this id, at whichever agent. An operator finds the tasks of all callers.
    ///
    /// # Errors
    ///
    /// `TaskNotFound` if there is none that the user may see.
    pub async fn find_task_by_id(&self, user: &HubUser, id: &str) -> Result<TaskKey, ProtocolError> {
        let roster = self.roster();
        for agent in roster.members.keys().filter(|agent| user.may_use(agent)) {
            match self.find_task(user, agent, id).await {
                Err(error) if error.kind == ErrorKind::TaskNotFound => {}
                found => return found,
            }
        }
        Err(no_such_task())
    }

    /// An approval's id names its task but not its agent.
    async fn find_task_of_approval(&self, user: &HubUser, id: &str) -> Result<TaskKey, ProtocolError> {
        let no_such_approval = || ProtocolError::new(ErrorKind::TaskNotFound, "no such approval");
        let task_id = position_in(id).ok_or_else(no_such_approval)?.id;
        let found = self.find_task_by_id(user, &task_id).await;
        found.map_err(|error| if error.kind == ErrorKind::TaskNotFound { no_such_approval() } else { error })
    }
}

/// The same for a task that does not exist and for someone else's, so that ids cannot be probed.
fn no_such_task() -> ProtocolError {
    ProtocolError::new(ErrorKind::TaskNotFound, "no such task")
}
