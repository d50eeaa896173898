//! The tools at a hub's `/mcp`, as a host sees them on the wire. The hubs and their agents run in process.
#![allow(clippy::unwrap_used)]

mod host;
mod questions;
mod reach;
mod transport;
