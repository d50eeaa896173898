//! The hub in process, between real clients and real servers.
#![allow(clippy::unwrap_used)]

#[cfg(unix)]
mod app;
mod command;
mod forwarding;
mod inbox;
mod isolation;
mod operating;
mod restarts;
mod rig;
mod strangers;
mod unattended;
