//! The folders where a2ax keeps what outlives a command, and the private files in them.

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    net::SocketAddr,
    path::{Path, PathBuf},
};

use etcetera::BaseStrategy;

use crate::{Error, text};

/// The folder for state: `A2AX_HOME`, or the platform's usual one. It may not exist yet.
///
/// # Errors
///
/// Fails if `A2AX_HOME` is not set and the user has no home folder.
pub fn state() -> Result<PathBuf, Error> {
    folder(|folders| folders.state_dir().unwrap_or_else(|| folders.data_dir()))
}

/// The folder for settings.
pub(crate) fn settings() -> Result<PathBuf, Error> {
    folder(|folders| folders.config_dir())
}

fn folder(usual: impl FnOnce(&dyn BaseStrategy) -> PathBuf) -> Result<PathBuf, Error> {
    if let Some(home) = env::var_os("A2AX_HOME").filter(|home| !home.is_empty()) {
        return Ok(home.into());
    }
    let folders = etcetera::choose_base_strategy().map_err(Error::NoHome)?;
    Ok(usual(&folders).join("a2ax"))
}

/// A file of the server that listens at this address.
pub(crate) fn server_file(address: SocketAddr, extension: &str) -> Result<PathBuf, Error> {
    let host = address.ip().to_string().replace(':', "_");
    Ok(state()?.join("servers").join(format!("{host}-{}.{extension}", address.port())))
}

/// Opens a file to read and to append to. It and its folders are made if need be, for their owner alone.
///
/// # Errors
///
/// Fails if the file or a folder cannot be made or opened.
pub fn open_private(path: &Path) -> io::Result<File> {
    let mut folders = fs::DirBuilder::new();
    let mut options = File::options();
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
        folders.mode(0o700);
        options.mode(0o600);
    }
    if let Some(folder) = path.parent() {
        folders.recursive(true).create(folder)?;
    }
    options.read(true).append(true).create(true).open(path)
}

/// A file's text, or `None` if there is no such file.
pub(crate) fn read(path: &Path) -> Result<Option<String>, Error> {
    match text::read(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(Error::read(path)(error)),
    }
}

/// Replaces a private file with what `change` makes of its text. A lock file keeps other writers out, and the
/// rename is atomic, so a reader sees either the old text or the new.
pub(crate) fn rewrite(path: &Path, change: impl FnOnce(Option<String>) -> Result<String, Error>) -> Result<(), Error> {
    let lock = open_private(&path.with_extension("lock")).map_err(Error::write(path))?;
    lock.lock().map_err(Error::write(path))?;
    let text = change(read(path)?)?;
    replace(path, &text).map_err(Error::write(path))
}

pub(crate) fn replace(path: &Path, text: &str) -> io::Result<()> {
    // Replacing the target keeps a symbolic link intact, such as one into a folder of dotfiles.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(".".as_ref()))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}
