//! Where a2ax keeps what outlives a command.

use std::{env, net::SocketAddr, path::PathBuf};

use etcetera::BaseStrategy;

use crate::failure::Failure;

/// `A2AX_HOME`, or the platform's usual folder. It may not exist yet.
pub fn state_folder() -> Result<PathBuf, Failure> {
    if let Some(home) = env::var_os("A2AX_HOME").filter(|home| !home.is_empty()) {
        return Ok(home.into());
    }
    let folders =
        etcetera::choose_base_strategy().map_err(|error| Failure::usage(error, "set A2AX_HOME to a folder"))?;
    Ok(folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("a2ax"))
}

/// A file of the server that listens at this address.
pub fn server_file(address: SocketAddr, extension: &str) -> Result<PathBuf, Failure> {
    let host = address.ip().to_string().replace(':', "_");
    Ok(state_folder()?.join("servers").join(format!("{host}-{}.{extension}", address.port())))
}
