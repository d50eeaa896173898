//! The hub in process, between real clients and real servers.
#![allow(clippy::unwrap_used)]

mod app;
#[cfg(unix)]
mod decisions;
mod endings;
mod forwarding;
mod inbox;
mod isolation;
mod merging;
mod notifications;
mod operating;
mod outages;
mod restarts;
mod rig;
mod rules;
mod strangers;
mod tool_calls;
mod unattended;
