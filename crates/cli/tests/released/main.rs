//! Every name that a released manual shows still works.
//!
//! The names come from the README, `docs/`, the examples and the rustdoc of 0.1.0. They are written
//! out here, not read from today's pages, so that a rename cannot pass by changing the manual too.
//! A release adds its new names. Nothing is removed.
#![allow(clippy::unwrap_used)]

mod calling_api;
mod commands;
mod files;
mod hub;
mod outputs;
mod packages;
mod serving_api;
#[path = "../support/mod.rs"]
mod support;
mod variables;

use serde_json::Value;

use crate::support::served::Served;

/// Starts `a2ax mock` on a free port.
async fn mock() -> Served {
    Served::start(&support::home(), &["mock"]).await
}

/// Asserts that a JSON object has each of the keys, which are separated by spaces.
#[track_caller]
fn has_keys(object: &Value, keys: &str) {
    for key in keys.split_whitespace() {
        assert!(object.get(key).is_some(), "no {key:?} in {object:#}");
    }
}
