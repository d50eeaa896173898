//! The commands that run a server: `a2ax serve`, `a2ax mock` and `a2ax demo`.

mod hub;
mod process;
mod single;

pub use hub::{demo, hub};
pub use process::survive_signals;
pub use single::{mock, program};
