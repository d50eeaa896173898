//! @voltagent/a2a-server 2.0 grants a cancel, and then completes and stores the task with the text so far.

use a2ax_proto::{Role, Task, TaskState};
use url::Url;

/// Its agents are at `/a2a/ID`.
pub(super) fn may_be_at(url: &Url) -> bool {
    url.path().rsplit('/').nth(1) == Some("a2a")
}

/// It files the caller's message twice and then its own, and gives every whole answer a `finishReason`
/// in the task's metadata.
pub(super) fn restore_cancel(task: &mut Task) {
    let [.., asked, asked_again, said] = &task.history[..] else { return };
    let has_its_history =
        asked.role == Role::User && asked == asked_again && task.status.message.as_ref() == Some(said);
    if task.status.state == TaskState::Completed
        && has_its_history
        && task.artifacts.is_empty()
        && task.metadata.is_empty()
    {
        task.status.state = TaskState::Canceled;
        task.status.message = None;
    }
}
