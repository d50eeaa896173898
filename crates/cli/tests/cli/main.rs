//! The binary against small servers on loopback, which misbehave as real agents cannot be made to.
#![allow(clippy::unwrap_used)]

mod backups;
mod bad_input;
#[cfg(unix)]
mod blocked_log;
#[cfg(unix)]
mod card_file;
mod catalog;
mod certificates;
mod chat;
mod codegen;
#[cfg(unix)]
mod completion;
#[cfg(unix)]
mod decisions;
#[cfg(unix)]
mod default_stores;
mod demo;
#[cfg(unix)]
mod deploys;
mod discovery;
mod doctor;
#[cfg(unix)]
mod durability;
mod every_setting;
mod files;
mod flags;
mod habits;
mod hints;
#[cfg(unix)]
mod hub;
mod hub_file;
mod identity;
mod large;
#[cfg(unix)]
mod locating;
mod login;
mod modules;
mod network;
#[cfg(unix)]
mod notifications;
mod oauth;
mod output;
mod proxies;
mod questions;
mod queueing;
mod registered;
mod registry;
mod remembered_tasks;
#[cfg(unix)]
mod retention;
#[cfg(unix)]
mod retry;
mod search;
#[cfg(unix)]
mod secrets;
#[cfg(unix)]
mod serving;
mod signed_cards;
mod stored;
mod stub;
#[path = "../support/mod.rs"]
mod support;
mod webhook;
#[cfg(unix)]
mod workers;
