//! The hub in process, between real clients and real servers.
#![allow(clippy::unwrap_used)]

mod addresses;
mod app;
mod busy;
mod catalog;
mod chat;
mod confirming;
mod conversations;
#[cfg(unix)]
mod decisions;
mod endings;
mod forwarding;
mod freezer;
mod identity;
mod idling;
mod inbox;
mod isolation;
mod memory;
mod merging;
mod notifications;
mod operating;
mod outages;
mod queueing;
mod restarts;
mod retention;
mod rig;
mod rules;
mod sign_in;
mod silence;
mod strangers;
mod tool_calls;
mod unattended;
