//! Reading, listing and subscribing to tasks.

use std::sync::Arc;

use a2ax_proto::{ErrorKind, EventStream, GetTask, ListTasks, ProtocolError, Task, TaskPage, TaskState};
use a2ax_store::{PageCursor, Query, Snapshot, TaskKey};

use super::{
    follow::{Follower, Until},
    not_found, store_failure,
};
use crate::{Call, Reader};

const DEFAULT_PAGE_SIZE: u32 = 50;
const MAX_PAGE_SIZE: u32 = 100;

pub(super) async fn load_visible(reader: &Reader, key: &TaskKey) -> Result<Arc<Snapshot>, ProtocolError> {
    let found = reader.load(key).await.map_err(store_failure)?;
    found.filter(|snapshot| snapshot.is_visible()).ok_or_else(not_found)
}

pub(super) async fn get(call: &Call, get: GetTask) -> Result<Task, ProtocolError> {
    let snapshot = load_visible(&call.reader, &call.scope.task(get.id)).await?;
    let mut task = snapshot.into_recent(get.history_length).task;
    task.trim_history(get.history_length);
    Ok(task)
}

pub(super) async fn list(call: &Call, list: ListTasks) -> Result<TaskPage, ProtocolError> {
    let page_size = list.page_size.unwrap_or(DEFAULT_PAGE_SIZE);
    if !(1..=MAX_PAGE_SIZE).contains(&page_size) {
        return Err(ProtocolError::invalid_params(format!("pageSize must be from 1 to {MAX_PAGE_SIZE}")));
    }
    if call.caller.is_shared() && list.context_id.is_none() {
        let why = "this agent does not tell its callers apart, so listing tasks needs a contextId";
        return Err(ProtocolError::invalid_params(why));
    }
    if call.caller.is_shared() && !list.context_id.as_deref().is_some_and(super::strangers::looks_issued) {
        return Ok(TaskPage { page_size, ..TaskPage::default() });
    }
    let query = Query {
        context_id: list.context_id,
        state: list.status,
        since: list.status_timestamp_after,
        after: list.page_token.as_deref().map(parse_page_token).transpose()?,
        hidden: false,
        artifacts: list.include_artifacts,
        counted: true,
        limit: page_size as usize,
        max_size: call.core.limits.task_bytes,
        max_bytes: None,
    };
    let page = call.reader.list(&call.scope, query).await.map_err(store_failure)?;
    let mut tasks: Vec<Task> = page.tasks.into_iter().map(|snapshot| snapshot.task).collect();
    for task in &mut tasks {
        task.trim_history(list.history_length);
    }
    Ok(TaskPage {
        tasks,
        next_page_token: page.next.map(|next| format!("{}.{}", next.updated, next.id)),
        page_size,
        total_size: u32::try_from(page.total).unwrap_or(u32::MAX),
    })
}

fn parse_page_token(token: &str) -> Result<PageCursor, ProtocolError> {
    let read =
        token.split_once('.').and_then(|(time, id)| Some(PageCursor { updated: time.parse().ok()?, id: id.into() }));
    read.ok_or_else(|| ProtocolError::invalid_params("pageToken is not one that this agent gave out"))
}

pub(super) async fn subscribe(call: &Call, id: String) -> Result<EventStream<ProtocolError>, ProtocolError> {
    let subscription = call.core.quotas.subscribe(call.reader.holder())?;
    let opened = Follower::open(&call.core, &call.reader, &call.scope.task(id)).await;
    let follower = opened.map_err(store_failure)?.ok_or_else(not_found)?;
    match follower.snapshot.task.status.state {
        TaskState::Unspecified => Err(not_found()),
        state if state.is_terminal() => Err(ProtocolError::new(
            ErrorKind::UnsupportedOperation,
            format!("the task is {state}, so nothing more will happen; get it instead"),
        )),
        _ if call.version.features().streams_end_at_pauses => Ok(follower.into_stream(Until::Settled, subscription)),
        _ => Ok(follower.into_stream(Until::Finished, subscription)),
    }
}
