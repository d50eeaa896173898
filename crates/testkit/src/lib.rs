//! Real A2A servers for tests, without sockets.
//!
//! A [`Harness`] puts any agent behind the real server and gives out real clients that reach it in
//! process, through the real codecs. It logs their calls and breaks them on request. A [`Script`]
//! is an agent written as a list of steps, and [`Mock`] one that does what each message says.
//!
//! ```
//! use a2ax_testkit::Script;
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
//! let agent = Script::new().chunk("Hello, ").drop_connections().chunk("world").in_process()?;
//!
//! assert_eq!(agent.client().send("greet me").await?.answer(), "Hello, world");
//! # Ok(())
//! # }
//! ```

mod calls;
mod fault;
mod harness;
mod mock;
mod network;
mod script;
mod tck;

pub use calls::Call;
pub use fault::Fault;
pub use harness::{Harness, Setup};
pub use mock::Mock;
pub use script::{Gate, Script};
