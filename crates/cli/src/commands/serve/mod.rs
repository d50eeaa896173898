//! The commands that run a server: `a2ax serve`, `a2ax mock` and `a2ax demo`.

mod hub;
mod mock;
mod process;

pub use hub::{demo, serve};
pub use mock::mock;
pub use process::survive_signals;
