//! Checks the manual against the binary: its examples, its generated page and its links.
#![allow(clippy::unwrap_used)]

#[cfg(unix)]
mod backup;
#[cfg(unix)]
mod console;
#[cfg(unix)]
mod console_examples;
mod flags;
mod help;
mod links;
mod manifest;
mod page;
mod python_example;
mod rust_examples;
#[path = "../support/mod.rs"]
mod support;
#[cfg(unix)]
mod tutorial;
