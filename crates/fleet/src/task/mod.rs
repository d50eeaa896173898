//! One actor for each task that somebody needs, and any number of handles on it.
//!
//! The actor is the only writer of the task's cache entry, and the only one who opens its prompts
//! or answers them. Handles send it commands, and it stops when the last sender is gone.

mod actor;
mod handle;
mod mailbox;
mod prompt;
mod resume;

pub use handle::TaskHandle;
pub(crate) use mailbox::{Answer, Command, Opened, Target, TaskActorHandle, WeakActorHandle};
pub(crate) use prompt::{closing_audit_entry, is_ahead, is_same_or_later_pause, overdue};
