//! Serves any program as an A2A agent.
//!
//! A [`Command`] is an [`Agent`](a2ax_server::Agent) that starts its program once for each message. Give
//! it to a server or a hub like any other agent. Its [`Mode`] says how the program talks:
//!
//! - [`Mode::Text`]: the message's text is the program's standard input, and its standard output is
//!   streamed to the caller as the answer.
//! - [`Mode::JsonLines`]: the program reads one JSON object and writes one on each line, so it can also
//!   report progress, send files and data, save state and ask questions.
//!
//! In either mode, an exit status other than zero fails the task, and standard error is the server's own.
//! With [`Command::attempts`], the status 75 asks for another attempt.
//!
//! [`Workers`] start the program once and keep it, and it takes many messages at once.
//!
//! # Environment
//!
//! A program inherits only a few variables, such as `PATH`, `HOME` and the locale, because any other may
//! be one of the server's secrets. [`Command::env`] adds more. Each run also sets these:
//!
//! | Variable | Holds |
//! |---|---|
//! | `A2A_TASK_ID`, `A2A_CONTEXT_ID` | The ids of the task and its conversation |
//! | `TRACEPARENT`, `TRACESTATE` | The span under which to record its own, if there is one |
//! | `A2A_CONTEXT_KEY` | A name for the conversation that no other caller shares |
//! | `A2A_CALLER`, `A2A_TENANT` | The verified caller, and the tenant that they named |
//! | `A2A_ATTEMPT` | The number of this attempt at the message, from 1 |
//! | `A2A_CONVERSATION` | A JSON file with the conversation's earlier messages |
//! | `A2A_FILES` | A private folder with the message's files and data, which is removed after the run |
//!
//! On Unix the program runs in a process group of its own, which is killed when the run ends, even if
//! the server itself is killed.
//!
//! # Examples
//!
//! ```
//! use a2ax_program::Command;
//! use a2ax_testkit::Harness;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), a2ax_server::AgentError> {
//! let shout = Command::new("tr", ["a-z", "A-Z"])?;
//!
//! let agent = Harness::start(shout)?;
//! let outcome = agent.client().send("hello").await?;
//! assert_eq!(outcome.task().ok_or("no task")?.answer(), "HELLO");
//! # Ok(())
//! # }
//! ```

mod attachments;
mod command;
mod environment;
#[cfg(unix)]
mod executable;
mod process;
mod protocol;
mod workers;

pub use command::Command;
pub use protocol::{Mode, input::MAX_TURNS};
pub use workers::{Introduction, StartError, WorkerOptions, Workers};
