//! The numbers in the SQL backends' `state` column.
//!
//! A visible task has its state's protobuf number. Queries spell these numbers out rather than bind
//! them, because a planner uses a partial index only if it can see that the index's condition holds.

use a2ax_proto::TaskState;

use crate::head::HeadState;

/// The number of a task that callers cannot see. Every visible task has a greater one.
pub(crate) const HIDDEN: i64 = 0;
/// The paused states.
#[cfg(feature = "postgres")]
pub(crate) const INPUT_REQUIRED: i64 = TaskState::InputRequired as i64;
pub(crate) const AUTH_REQUIRED: i64 = TaskState::AuthRequired as i64;

/// The final states, and that of a log which has ended without a task if its lease is free.
#[cfg(feature = "sqlite")]
pub(crate) const FINISHED: &str = "(0, 3, 4, 5, 7)";

pub(crate) fn encode(state: HeadState) -> i64 {
    state.visible().map_or(HIDDEN, |state| state as i64)
}

pub(crate) fn decode(number: i64) -> HeadState {
    match i32::try_from(number).ok().and_then(TaskState::from_number) {
        Some(state) if number != HIDDEN => HeadState::Visible(state),
        _ => HeadState::Hidden,
    }
}
