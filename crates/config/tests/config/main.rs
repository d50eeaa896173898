//! Settings and files without a network or a home folder. What they do to a call is tested through the binary.
#![allow(clippy::unwrap_used)]

mod agent_config;
mod files;
mod generated;
mod keys_page;
