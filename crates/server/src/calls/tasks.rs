//! Reading, listing, following and canceling tasks.

use a2ax_proto::{
    CancelTask, ErrorKind, EventStream, GetTask, ListTasks, ProtocolError, Task, TaskPage, TaskState, Version,
};
use a2ax_store::{Append, Appended, Entry, Expect, Lease, PageCursor, Query, Snapshot};

use super::{
    Call, ask_agent,
    follow::{Follower, Until},
    not_found, store_failure,
};
use crate::{Cancel, Principal, outcome::status, run::stamped};

const DEFAULT_PAGE_SIZE: u32 = 50;
const MAX_PAGE_SIZE: u32 = 100;

async fn load(call: &Call, id: &str) -> Result<Snapshot, ProtocolError> {
    let found = call.core.store.load(&call.scope.task(id)).await.map_err(store_failure)?;
    found.filter(Snapshot::is_visible).ok_or_else(not_found)
}

pub(super) async fn get(call: &Call, get: GetTask) -> Result<Task, ProtocolError> {
    let mut task = load(call, &get.id).await?.task;
    task.trim_history(get.history_length);
    Ok(task)
}

pub(super) async fn list(call: &Call, list: ListTasks) -> Result<TaskPage, ProtocolError> {
    let page_size = list.page_size.unwrap_or(DEFAULT_PAGE_SIZE);
    if !(1..=MAX_PAGE_SIZE).contains(&page_size) {
        return Err(ProtocolError::invalid_params(format!("pageSize must be from 1 to {MAX_PAGE_SIZE}")));
    }
    if call.shared && list.context_id.is_none() {
        let why = "this agent does not tell its callers apart, so listing tasks needs a contextId";
        return Err(ProtocolError::invalid_params(why));
    }
    let query = Query {
        context_id: list.context_id,
        state: list.status,
        since: list.status_timestamp_after,
        after: list.page_token.as_deref().map(position).transpose()?,
        hidden: false,
        artifacts: list.include_artifacts,
        counted: true,
        limit: page_size as usize,
        max_size: call.core.limits.task_bytes,
    };
    let page = call.core.store.list(&call.scope, query).await.map_err(store_failure)?;
    let mut tasks: Vec<Task> = page.tasks.into_iter().map(|snapshot| snapshot.task).collect();
    tasks.iter_mut().for_each(|task| task.trim_history(list.history_length));
    Ok(TaskPage {
        tasks,
        next_page_token: page.next.map(|next| format!("{}.{}", next.updated, next.id)),
        page_size,
        total_size: u32::try_from(page.total).unwrap_or(u32::MAX),
    })
}

fn position(token: &str) -> Result<PageCursor, ProtocolError> {
    let read =
        token.split_once('.').and_then(|(time, id)| Some(PageCursor { updated: time.parse().ok()?, id: id.into() }));
    read.ok_or_else(|| ProtocolError::invalid_params("pageToken is not one that this agent gave out"))
}

pub(super) async fn subscribe(call: &Call, id: String) -> Result<EventStream<ProtocolError>, ProtocolError> {
    let follower = Follower::open(&call.core, &call.scope.task(id)).await?;
    match follower.snapshot.task.status.state {
        TaskState::Unspecified => Err(not_found()),
        state if state.is_terminal() => Err(ProtocolError::new(
            ErrorKind::UnsupportedOperation,
            format!("the task is {state}, so nothing more will happen; get it instead"),
        )),
        _ => Ok(follower.into_stream(if call.version == Version::V0_3 { Until::Settled } else { Until::Finished })),
    }
}

/// The final status goes straight into the log. That fences the run, wherever it is, and tells it
/// to stop.
pub(super) async fn cancel(call: &Call, CancelTask { id, metadata }: CancelTask) -> Result<Task, ProtocolError> {
    let too_late = |state| ProtocolError::new(ErrorKind::TaskNotCancelable, format!("the task is {state} already"));
    let Snapshot { task, checkpoint, .. } = load(call, &id).await?;
    if task.status.state.is_terminal() {
        return Err(too_late(task.status.state));
    }
    let context_id = task.context_id.clone();
    let (core, hosted, key) = (call.core.clone(), call.hosted.clone(), call.scope.task(&*id));
    let wish = Cancel { task, checkpoint, caller: Principal::clone(&call.caller), metadata };
    // Apart from the request, so that what the agent has agreed to is recorded.
    let canceling = call.core.lifecycle.runs.spawn(async move {
        ask_agent(hosted.agent.cancel(wish)).await?;
        let canceled = stamped(Entry::Status(status(TaskState::Canceled, None)), &key.id, &context_id);
        core.append(Append::new(key, Expect::Unfinished, [canceled], Lease::Release)).await.map_err(store_failure)
    });
    let appended = canceling.await.map_err(|_| super::shutting_down())??;
    let task = load(call, &id).await?.task;
    match appended {
        // An agent that was told to cancel may have said so itself first.
        Appended::Conflict if task.status.state != TaskState::Canceled => Err(too_late(task.status.state)),
        _ => Ok(task),
    }
}
