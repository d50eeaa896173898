//! One keeper for each task that somebody needs, and any number of handles on it.
//!
//! The keeper is the only writer of the task's cache entry, and the only one who opens its prompts
//! or answers them. Handles send it commands, and it stops when the last sender is gone.

mod handle;
mod keeper;
mod line;
mod prompt;
mod resume;

pub use handle::TaskHandle;
pub(crate) use line::{Answer, Command, Opened, Target, WeakLine};
pub(crate) use prompt::{covers, is_ahead, overdue, parting};
