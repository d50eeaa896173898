//! `trusted.txt`: the unregistered agents that the user has sent secrets from the environment.
//!
//! Only these get such secrets again when a command names one of their tasks but no agent.

use std::path::PathBuf;

use crate::{Error, folders};

fn path() -> Result<PathBuf, Error> {
    Ok(folders::state()?.join("trusted.txt"))
}

pub fn contains(key: &str) -> Result<bool, Error> {
    Ok(folders::read(&path()?)?.is_some_and(|keys| keys.lines().any(|known| known.trim() == key)))
}

#[cfg(feature = "ledger")]
pub fn add(key: &str) -> Result<(), Error> {
    if contains(key)? {
        return Ok(());
    }
    folders::rewrite(&path()?, |keys| Ok(format!("{key}\n{}", keys.unwrap_or_default())))
}
