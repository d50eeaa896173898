//! The server through its bindings: in process where that will do, and on loopback for the listener.
#![allow(clippy::unwrap_used)]

mod auth;
mod cards;
mod dedupe;
mod fairness;
mod grpc;
mod jwt;
mod limits;
mod listener;
mod long_tasks;
mod memory;
mod merging;
mod operations;
mod push;
mod push_failures;
mod queue;
mod resource;
mod restarts;
mod retention;
mod revocation;
mod runs;
mod service;
mod strangers;
mod support;
mod tenants;
mod whole_text;
