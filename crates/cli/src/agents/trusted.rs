//! The unregistered agents that the user has sent secrets from the environment. Only those get them
//! when a command names one of their tasks and no agent.

use std::path::PathBuf;

use crate::{failure::Failure, home};

fn path() -> Result<PathBuf, Failure> {
    Ok(home::state_folder()?.join("trusted.txt"))
}

pub fn has(key: &str) -> Result<bool, Failure> {
    Ok(home::read(&path()?)?.is_some_and(|keys| keys.lines().any(|known| known.trim() == key)))
}

pub fn add(key: &str) -> Result<(), Failure> {
    if has(key)? { Ok(()) } else { home::rewrite(&path()?, |keys| Ok(format!("{key}\n{}", keys.unwrap_or_default()))) }
}
