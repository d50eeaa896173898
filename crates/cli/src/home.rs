//! Where a2ax keeps what outlives a command.

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    net::SocketAddr,
    path::{Path, PathBuf},
};

use etcetera::BaseStrategy;

use crate::{failure::Failure, text};

/// `A2AX_HOME`, or the platform's usual folder. It may not exist yet.
pub fn state_folder() -> Result<PathBuf, Failure> {
    folder(|folders| folders.state_dir().unwrap_or_else(|| folders.data_dir()))
}

/// The same for settings.
pub fn config_folder() -> Result<PathBuf, Failure> {
    folder(|folders| folders.config_dir())
}

fn folder(usual: impl FnOnce(&dyn BaseStrategy) -> PathBuf) -> Result<PathBuf, Failure> {
    if let Some(home) = env::var_os("A2AX_HOME").filter(|home| !home.is_empty()) {
        return Ok(home.into());
    }
    let folders =
        etcetera::choose_base_strategy().map_err(|error| Failure::usage(error, "set A2AX_HOME to a folder"))?;
    Ok(usual(&folders).join("a2ax"))
}

/// A file of the server that listens at this address.
pub fn server_file(address: SocketAddr, extension: &str) -> Result<PathBuf, Failure> {
    let host = address.ip().to_string().replace(':', "_");
    Ok(state_folder()?.join("servers").join(format!("{host}-{}.{extension}", address.port())))
}

/// Opens a file to read and add to. It and its folders are made if need be, for their owner alone.
pub fn open_private(path: &Path) -> io::Result<File> {
    let (mut folders, mut options) = (fs::DirBuilder::new(), File::options());
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
        folders.mode(0o700);
        options.mode(0o600);
    }
    path.parent().into_iter().try_for_each(|folder| folders.recursive(true).create(folder))?;
    options.read(true).append(true).create(true).open(path)
}

/// A file's text, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>, Failure> {
    match text::read(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(Failure::unreadable(path, &error)),
    }
}

/// Replaces a private file with what `change` makes of it. Writers take turns, and a reader sees
/// the old text or the new.
pub fn rewrite(path: &Path, change: impl FnOnce(Option<String>) -> Result<String, Failure>) -> Result<(), Failure> {
    let unwritable = |error: io::Error| Failure::unwritable(path, &error);
    let turn = open_private(&path.with_extension("lock")).map_err(unwritable)?;
    turn.lock().map_err(unwritable)?;
    let text = change(read(path)?)?;
    // A link, as into a folder of dotfiles, stays one.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(".".as_ref())).map_err(unwritable)?;
    draft.write_all(text.as_bytes()).and_then(|()| draft.as_file().sync_all()).map_err(unwritable)?;
    draft.persist(path).map(drop).map_err(|failure| unwritable(failure.error))
}
