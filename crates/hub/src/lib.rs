//! Agents that stand for something else. A [`Command`] serves a program as an agent.

mod command;

pub use command::{Command, Mode};
