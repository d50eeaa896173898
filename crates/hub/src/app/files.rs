//! Serves a task's files as downloads, so that none can run as a page of the hub's (cross-site scripting).

use a2ax_proto::{ErrorKind, ProtocolError};
use axum::{
    extract::{Path, State},
    response::{IntoResponse, Response},
};
use http::header;

use super::{SignedIn, task_view::TaskView};
use crate::{ApiError, Hub};

/// Nothing that the agent chose goes into a header. The feed gives the file's name and type.
pub(super) async fn download(
    State(hub): State<Hub>,
    SignedIn(user): SignedIn,
    Path((agent, id, path)): Path<(String, String, String)>,
) -> Result<Response, ApiError> {
    let mut view = TaskView::new(hub.find_task(&user, &agent, &id).await?);
    let reader = hub.server().reader(&user.caller.id);
    view.catch_up(&reader).await?;
    let Some(bytes) = view.file_at(&path) else {
        return Err(ProtocolError::new(ErrorKind::TaskNotFound, "the task has no such file").into());
    };
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream"),
        (header::CONTENT_DISPOSITION, "attachment"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    Ok((headers, reader.hand_over(bytes)).into_response())
}
