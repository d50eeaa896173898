//! @voltagent/a2a-server 2.0 grants a cancel, and then completes and stores the task with the text so far.

use a2ax_proto::{Role, Task, TaskState, Version, reading::Framework};

use crate::transport::Route;

/// Whether the agent may be VoltAgent. Its agents are at `/a2a/ID`, speak 0.3, take only text, and
/// have their tools as their skills.
pub(in crate::transport) fn may_serve(route: &Route) -> bool {
    let Some(card) = route.card() else { return false };
    route.endpoint.url.path().rsplit('/').nth(1) == Some("a2a")
        && card.default_input_modes == ["text"]
        && card.skills.iter().all(|skill| skill.tags == ["tool"])
        && route.endpoint.codec.version() == Version::V0_3
        && Framework::of_card(card).is_none()
}

/// Marks a completed task as canceled if its answer was cut short. VoltAgent files the caller's message
/// twice and then its own, and gives every whole answer a `finishReason` in the task's metadata.
pub(in crate::transport) fn restore_cancel(task: &mut Task) {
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
