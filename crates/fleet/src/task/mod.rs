//! One actor for each task that somebody needs, and any number of handles on it.
//!
//! The actor is the only writer of the task's cache entry, and it alone opens the task's prompts
//! and answers them. Handles send it commands through its mailbox. It stops when the last handle is
//! gone, unless it has a reason to keep itself alive.

mod actor;
mod handle;
mod mailbox;
#[cfg(feature = "x402")]
mod pay;
mod policy;
mod prompt;
mod resume;

pub use handle::TaskHandle;
pub(crate) use mailbox::{Answer, Authority, Command, Opened, Target, TaskActorHandle};
